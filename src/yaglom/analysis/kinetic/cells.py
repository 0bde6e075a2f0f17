"""The chance that one BAOAB step ends in each cell.

One normal variable xi drives both coordinates, so a step ends on a curve. The values of xi at which the curve crosses
an edge cut the line into pieces, each inside one cell, and the normal's tails give the chance of each piece.
"""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.optimize.elementwise import find_root
from scipy.special import ndtr

from yaglom.models.chain import Chain
from yaglom.models.entries import Floats, Indices
from yaglom.models.errors import AccuracyError, InputError
from yaglom.models.gas import Gas, read_gas
from yaglom.models.limits import refuse_above
from yaglom.models.queries import read_count
from yaglom.models.rationals import brief
from yaglom.oracle.euclidean_gas.motion import cap, half_drift, half_kick, uncap

MAX_CROSSINGS = 30_000_000
# The normal's tail beyond this is 5e-308, at the end of the range of floats.
_LARGEST_NOISE = 37.5
_CROSSINGS_AT_ONCE = 200_000


@dataclass(frozen=True, eq=False)
class Mesh:
    """The points that stand for the cells, and the cells' edges. Cell (i, j) has the number i·len(v) + j."""

    x: Floats
    v: Floats
    x_edges: Floats
    v_edges: Floats

    @classmethod
    def of(cls, gas: Gas, cells: Any) -> Self:
        require_bounded_step(gas)
        if not isinstance(cells, tuple | list) or len(cells) != 2:
            raise InputError(f"cells must be a pair: how many in position, and in velocity; not {brief(cells)}")
        across, up = (read_count(count, "each count in cells") for count in cells)
        if up < 2:
            raise InputError("cells: at least 2 are needed in velocity")
        refuse_above(MAX_CROSSINGS, crossings(gas, across, up), "crossings of cell edges")
        low, high = np.ravel(gas.D)
        x_edges = np.linspace(low, high, across + 1)
        if gas.cap == "hard":
            # The law has atoms at the two extreme velocities, so those are points of the mesh.
            v = np.linspace(-gas.v_max, gas.v_max, up)
            return cls(_middles(x_edges), v, x_edges, np.concatenate([v[:1], _middles(v), v[-1:]]))
        v_edges = np.linspace(-gas.v_max, gas.v_max, up + 1)
        return cls(_middles(x_edges), _middles(v_edges), x_edges, v_edges)

    @property
    def points(self) -> Floats:
        """A row (x, v) for each cell."""
        return np.column_stack([np.repeat(self.x, len(self.v)), np.tile(self.v, len(self.x))])

    def velocity_cell(self, v: Floats) -> Indices:
        return np.searchsorted(self.v_edges[1:-1], v)


class Curves:
    """Where a step from each row (x, v) of `starts` ends, as its noise varies. Tables have a row for each start."""

    def __init__(self, gas: Gas, starts: Floats) -> None:
        momenta = half_kick(gas, starts[:, 1:], starts[:, :1])
        self.gas, self.halfway, self.mean = gas, half_drift(gas, starts[:, :1], momenta), gas.c1 * momenta

    def noise_at(self, positions: Floats) -> Floats:
        """The noise with which the step passes each position."""
        return (_momentum_at(self.gas, (positions - self.halfway) * 2 / self.gas.h) - self.mean) / self.gas.c2

    def ends(self, noise: Floats, walls: Floats) -> tuple[Floats, Floats]:
        """Positions and velocities. The force is not asked about a position past the walls."""
        momenta = (self.mean + self.gas.c2 * noise).reshape(-1, 1)
        x = half_drift(self.gas, np.repeat(self.halfway, noise.shape[1], axis=0), momenta).clip(*walls)
        return x.reshape(noise.shape), cap(self.gas, half_kick(self.gas, momenta, x)).reshape(noise.shape)


def kinetic_chain(gas: Gas, cells: tuple[int, int]) -> Chain:
    """One walker's capped BAOAB step in one dimension, killed outside D, on `cells` = (in x, in v) equal cells.

    Each state is labelled with its point (x, v), and its row is the law of the cell that a step from there ends in.
    """
    mesh = Mesh.of(gas, cells)
    moves, kill = step_probabilities(gas, mesh, mesh.points)
    chain = Chain.from_probabilities(moves, kill, states=list(map(tuple, mesh.points.tolist())))
    if chain.classes.closed.any() or chain.absorbing.any():
        raise AccuracyError(
            f"on {len(mesh.x)} × {len(mesh.v)} cells some walkers can never die, though under the step itself all do. "
            f"The cells are too wide for moves under h v_max = {gas.h * gas.v_max:g}, or the noise is too weak"
        )
    return chain


def crossings(gas: Gas, across: int, up: int) -> float:
    """About how many edges the curves from all cells cross."""
    return across * up * (up + _edges_in_reach(gas, across))


def normal_mass(low: Floats, high: Floats) -> Floats:
    """The standard normal's mass between two points, from the nearer tail."""
    return np.abs(np.where(low > 0, ndtr(-low) - ndtr(-high), ndtr(high) - ndtr(low)))


def step_probabilities(gas: Gas, mesh: Mesh, starts: Floats) -> tuple[sparse.csr_array, Floats]:
    """For each row (y, w) of `starts`, inside D or not, the chance of each cell and the chance of ending outside D."""
    size = max(1, _CROSSINGS_AT_ONCE // (len(mesh.v) + _edges_in_reach(gas, len(mesh.x))))
    try:
        parts = [_probabilities(gas, mesh, starts[first : first + size]) for first in range(0, len(starts), size)]
    except InputError as error:
        # The stages name a row as a walker, and here it is a point of a curve.
        raise InputError(re.sub(r"^walker \d+: ", "", str(error))) from error.__cause__
    return sparse.vstack([moves for moves, _ in parts], format="csr"), np.concatenate([kill for _, kill in parts])


def _probabilities(gas: Gas, mesh: Mesh, starts: Floats) -> tuple[sparse.csr_array, Floats]:
    curves = Curves(gas, starts)
    y1, mean = curves.halfway, curves.mean

    # Pieces run from `low` to `high`. Cut them first where x' meets an edge, which has a closed form.
    first = np.searchsorted(mesh.x_edges, y1 - gas.h * gas.v_max / 2) - 1
    edge = first + np.arange(_edges_in_reach(gas, len(mesh.x)) + 1)
    padded = np.concatenate([[-np.inf], mesh.x_edges, [np.inf]])
    position = padded[np.clip(edge + 1, 0, len(padded) - 1)]
    cuts = curves.noise_at(position)
    cuts[:, 0], cuts[:, -1] = -np.inf, np.inf
    low, high, x_cell = cuts[:, :-1], cuts[:, 1:], edge[:, :-1]
    inside = (x_cell >= 0) & (x_cell < len(mesh.x))
    kill = np.where(inside, 0, normal_mass(low, high)).sum(axis=1)
    low, high = np.maximum(low, -_LARGEST_NOISE), np.minimum(high, _LARGEST_NOISE)
    kept = inside & (low < high)
    source, low, high, x_cell = np.nonzero(kept)[0], low[kept], high[kept], x_cell[kept]

    def last_momentum(xi: Floats, start: Indices) -> Floats:
        p2 = mean[start] + gas.c2 * xi[:, None]
        return half_kick(gas, p2, half_drift(gas, y1[start], p2))[:, 0]

    # Then cut each piece where v' meets an edge.
    levels = _momentum_at(gas, mesh.v_edges[1:-1])
    at_low, at_middle, at_high = (last_momentum(xi, source) for xi in (low, (low + high) / 2, high))
    _require_rising(gas, at_low, at_middle, at_high, y1[source, 0])
    bottom, top = np.searchsorted(levels, at_low), np.searchsorted(levels, np.maximum(at_low, at_high))
    piece = np.repeat(np.arange(len(source)), top - bottom + 1)
    v_cell = bottom[piece] + np.arange(len(piece)) - np.searchsorted(piece, piece)
    is_cut = v_cell < top[piece]
    cut, begins, ends = piece[is_cut], low[piece], high[piece]
    if len(cut):
        ends[is_cut] = begins[np.flatnonzero(is_cut) + 1] = find_root(
            lambda xi, start, level: last_momentum(xi, start.astype(int)) - level,
            (low[cut], high[cut]),
            args=(source[cut], levels[v_cell[is_cut]]),
            tolerances={"xatol": 1e-15},
        ).x
    places = source[piece], x_cell[piece] * len(mesh.v) + v_cell
    return sparse.csr_array((normal_mass(begins, ends), places), shape=(len(starts), len(mesh.x) * len(mesh.v))), kill


def _momentum_at(gas: Gas, level: Floats) -> Floats:
    """The momentum at which the capped velocity passes each level. It never passes one at or beyond the cap."""
    is_reached = np.abs(level) < gas.v_max
    return np.where(
        is_reached, uncap(gas, np.where(is_reached, level, 0)[..., None])[..., 0], np.copysign(np.inf, level)
    )


def _require_rising(gas: Gas, low: Floats, middle: Floats, high: Floats, near: Floats) -> None:
    rounding = 1e-12 * (np.abs(low) + np.abs(high) + gas.c2)
    for piece in np.flatnonzero((middle < low - rounding) | (high < middle - rounding))[:1]:
        raise InputError(
            f"h = {gas.h:g} is too long for the force near x = {near[piece]:.4g}: more noise gives a lower final "
            "velocity there. Cells need a continuous force with h^2 U'' < 4, which is also BAOAB's limit of stability"
        )


def require_bounded_step(gas: Gas) -> None:
    needs = {
        "integrator='baoab'": read_gas(gas).integrator == "baoab",
        "a cap, 'smooth' or 'hard', to bound the velocity": gas.cap != "none",
        "D to be one finite interval": np.size(gas.D) == 2 and np.isfinite(gas.D).all(),
        "noise: gamma and T above 0": gas.c2 > 0,
    }
    for need in (need for need, is_met in needs.items() if not is_met):
        raise InputError(f"a step on cells needs {need}")


def _edges_in_reach(gas: Gas, across: int) -> int:
    """A second half drift ranges over a length of h v_max. One more edge on each side brackets it."""
    return int(min(gas.h * gas.v_max / np.ptp(gas.box(1)), 1) * across) + 3


def _middles(values: Floats) -> Floats:
    return (values[1:] + values[:-1]) / 2
