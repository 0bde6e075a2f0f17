"""The search for the constants of Harris' theorem and of its sharper forms, on one probability kernel."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from yaglom.fast.coefficients import pair_contraction
from yaglom.models.entries import Floats

_ZOOMS = 3


@dataclass(frozen=True, eq=False)
class Proposal:
    """The distance after k uses of the kernel is at most B·(1 − gap)ᵏ, which is within the tolerance at `blocks`."""

    blocks: float = math.inf
    gap: float = 0.0
    B: float = 1.0
    constants: Any = None


def blocks_needed(gap: Any, B: Any, tolerance: float) -> Any:
    """Not yet rounded up. Infinite where nothing contracts."""
    with np.errstate(all="ignore"):
        return np.where(gap > 1e-300, np.log(B / tolerance) / -np.log1p(-np.minimum(gap, 1 - 1e-16)), np.inf)


def search_harris(P: Floats, V: Floats, tolerance: float, is_sharp: bool) -> Proposal:
    """Try each level set of V against a grid of r. `is_sharp` takes Hairer and Mattingly's rate for the chapter's."""
    order, top = np.argsort(V), V.max()
    levels = V[order]
    is_whole = np.append(levels[1:] > levels[:-1] * (1 + 1e-6), True)
    epsilon = np.minimum.accumulate(P[order], axis=0).sum(axis=1).clip(max=1)[is_whole]
    # The largest R that keeps each level set as it is.
    R = np.append(levels[1:] * (1 - 1e-9), 1e9 * (top or 1))[is_whole]
    PV, best = P @ V, Proposal()
    grid = np.unique(np.append(np.linspace(0, 0.98, 50), 1 - np.geomspace(1e-12, 0.02, 20)))
    for _ in range(_ZOOMS if top else 1):
        r = grid[:, None]
        b = np.maximum((PV - r * V).max(axis=1, keepdims=True) * (1 + 1e-12), 1e-15 * (top or 1))
        with np.errstate(all="ignore"):
            beta = _meeting_point(b * R, (1 - epsilon - r) * R, 2 * epsilon) if is_sharp else epsilon / (r * R + 2 * b)
            near = epsilon - beta * b if is_sharp else epsilon / 2
            gap = np.nan_to_num(np.minimum(beta * ((1 - r) * R - 2 * b) / (2 + beta * R), near))
            B = 1 + beta * (top + np.minimum(b / (1 - r), top)) / 2
        blocks = blocks_needed(gap, B, tolerance)
        at = row, level = divmod(int(np.argmin(blocks)), len(R))
        if not blocks[at] < best.blocks:
            break
        found = {"r": grid[row], "b": b[row, 0], "R": R[level], "epsilon": epsilon[level], "beta": beta[at], "V": V}
        best = Proposal(float(blocks[at]), float(gap[at]), float(B[at]), found)
        grid = np.linspace(grid[max(row - 1, 0)], grid[min(row + 1, len(grid) - 1)], 21)
    return best


def _meeting_point(a: Floats, b: Floats, c: Floats) -> Floats:
    """The positive root of a·x² + b·x − c, without cancellation."""
    root = np.sqrt(b * b + 4 * a * c)
    return np.where(b > 0, 2 * c / (root + b), (root - b) / (2 * a))


def search_weighted(P: Floats, V: Floats, tolerance: float) -> Proposal:
    """The exact coefficient of Harris' norm, over a grid of beta."""
    top, best = V.max(), Proposal()
    grid = np.geomspace(1e-3, 1e5, 9) / top if top else np.zeros(1)
    for _ in range(_ZOOMS if top else 1):
        # What rounding can take off a coefficient of 1 must not pass for a contraction.
        gaps = np.array([1 - pair_contraction(P, 1 + beta * V) - 1e-13 for beta in grid])
        blocks = blocks_needed(gaps, 1 + grid * top, tolerance)
        at = int(np.argmin(blocks))
        if not blocks[at] < best.blocks:
            break
        best = Proposal(float(blocks[at]), float(gaps[at]), 1 + grid[at] * top, {"beta": grid[at], "V": V})
        grid = np.geomspace(grid[max(at - 1, 0)], grid[min(at + 1, len(grid) - 1)], 8) if top else grid
    return best
