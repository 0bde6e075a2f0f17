"""The principal vector of a quickly mixing dense block from products, kept only if a bound shows that it sufficed.

Scale the nonnegative kernel K by a guess w, and its rows become those of a Markov chain P times factors 1 + ε. The
guess is then off by at most Σ osc(Pᵏε) in every entry, and a Doeblin condition on P bounds the tail of that sum.
"""

from functools import partial

import numpy as np
from scipy.linalg.blas import dgemv

from yaglom.fast.arithmetic import ROUNDOFF
from yaglom.fast.arnoldi import SmallGapError, perron_vector
from yaglom.fast.blocks import Block
from yaglom.fast.residuals import excess_rates
from yaglom.fast.wide import Wide
from yaglom.models.entries import Floats

_WANTED = 2e-11
_SAFE_RANGE = 1e-100
_REGENERATING_STATES = 32


def suits(block: Block) -> bool:
    """Whether products may well beat elimination."""
    return block.is_dense and block.size >= 150 and 2 * block.size >= len(block.chain) and not block.band


def principal_by_products(block: Block, left: bool) -> tuple[Wide, float] | None:
    """The vector and its relative error, or None if this method does not reach it."""
    kernel = _Kernel(block, left)
    if not _SAFE_RANGE < kernel.scale < 1 / _SAFE_RANGE:
        return None
    weights, spread = np.ones(block.size), np.inf
    while spread > 2e-14:
        if kernel.budget < 10:
            return None
        steps = min(kernel.budget - 5, 40)
        try:
            weights = weights * perron_vector(
                partial(kernel.scaled, weights), block.size, steps, 1e-15, 3 / kernel.budget
            )
        except SmallGapError:
            return None
        spread, previous = np.inf, np.inf
        while spread > 1e-14 and spread <= previous / 5 and kernel.budget > 0:
            image = kernel.apply(weights)
            if not image.min() > _SAFE_RANGE**2 * image.max() > 0:
                return None
            ratios = image / weights
            weights, value = image / image.max(), float(ratios.mean())
            spread, previous = float(np.ptp(ratios) / ratios.min()), spread
    spread += 4 * ROUNDOFF
    steps_to_regenerate = kernel.steps_to_regenerate(weights, value, _WANTED / spread)
    error = steps_to_regenerate * spread
    if _WANTED < error < 1e-3:
        error = kernel.error_from_exact_residual(weights, value, steps_to_regenerate)
    return (Wide.of(weights), error) if error <= _WANTED else None


class _Kernel:
    """The one-step matrix of a block, or in continuous time its uniformisation."""

    def __init__(self, block: Block, left: bool) -> None:
        self.block, self.left = block, left
        self.budget = 25 + block.size // 20
        if block.chain.is_discrete:
            self.diagonal = block.stay.floats()
            self.scale = float((block.stay + block.inside).max())
        else:
            self.scale = float(block.outflow.max()) * 1.0625
            self.diagonal = (Wide.full(block.size, block.outflow.max() * 1.0625) - block.outflow).floats()

    def apply(self, vector: Floats) -> Floats:
        self.budget -= 1
        block = self.block
        padded = np.zeros(len(block.chain))
        padded[block.members] = vector
        product = dgemv(1.0, block.chain.entries.jumps.T, padded, trans=not self.left)
        return product[block.members] + self.diagonal * vector

    def scaled(self, weights: Floats, vector: Floats) -> Floats:
        return self.apply(weights * vector) / weights

    def steps_to_regenerate(self, weights: Floats, value: float, enough: float) -> float:
        """A bound on Σ osc(Pᵏf) / osc(f): k over the least chance of a common fate within k steps."""
        chances, best, steps = self._regeneration_chances(weights, value), np.inf, 1
        while True:
            bound = steps / chances.min() if chances.min() > _SAFE_RANGE else np.inf
            if bound <= enough or self.budget <= 0 or best * 0.8 < bound < np.inf:
                return min(best, bound)
            best, steps = min(best, bound), steps + 1
            chances = self.scaled(weights, chances) / value

    def _regeneration_chances(self, weights: Floats, value: float) -> Floats:
        """For a set of states near the mode, the mass that all their rows of P share. Elsewhere 0."""
        block, chances, mode = self.block, np.zeros(self.block.size), int(np.argmax(weights))
        jumps = block.chain.entries.jumps if self.left else block.chain.entries.jumps.T
        nearness = jumps[block.members[mode], block.members]
        nearness[mode] = np.inf
        near = np.argsort(-nearness)[:_REGENERATING_STATES]
        rows = jumps[:, block.members[near]][block.members]
        rows[near, np.arange(len(near))] = self.diagonal[near]
        shared = np.einsum("i,ij->j", weights, np.minimum.accumulate(rows / weights[near], axis=1)) / value
        last = np.argmax(shared * np.cumsum(weights[near]))
        chances[near[: last + 1]] = shared[last]
        return chances

    def error_from_exact_residual(self, weights: Floats, value: float, steps_to_regenerate: float) -> float:
        """Follow ε itself, free of the rounding of products, until the Doeblin bound can take the rest."""
        discrete = self.block.chain.is_discrete
        shift = -value if discrete else self.scale - value
        residual = excess_rates(self.block, Wide.of(weights), self.left, shift, discrete).floats() / value
        error = steps_to_regenerate * 16 * ROUNDOFF * np.abs(residual).max()
        while np.ptp(residual) * steps_to_regenerate > _WANTED / 2 and self.budget > 0:
            error += np.ptp(residual)
            residual = self.scaled(weights, residual) / value
        return float(error + np.ptp(residual) * steps_to_regenerate)
