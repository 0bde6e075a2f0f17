"""Solving with a sparse block by products, kept only if a bound shows that every entry is right.

If Bz ≥ g > 0, then a residual r leaves an error of at most z·max(|r|/g), because B⁻¹ has no negative entry.
"""

from functools import cached_property

import numpy as np

from yaglom.fast.arithmetic import ROUNDOFF
from yaglom.fast.blocks import Block
from yaglom.fast.residuals import exact_image
from yaglom.fast.sparse_products import Solver, product_budget
from yaglom.fast.wide import Wide, widened_floats
from yaglom.models.entries import Floats, Mask

_WANTED = 2e-11
_SAFE = 1e-100


class IterativeInverse:
    """B = D(I − P), or its transpose does from the `left`. All solves share one budget of products."""

    @staticmethod
    def of(block: Block, left: bool) -> IterativeInverse | None:
        budget = product_budget(block)
        if not budget or not _SAFE < block.outflow.min() <= block.outflow.max() < 1 / _SAFE:
            return None
        return IterativeInverse(block, left, budget)

    def __init__(self, block: Block, left: bool, budget: int) -> None:
        self.block, self.left, self.solver = block, left, Solver(block, left, budget)
        self.diagonal = block.outflow.floats()
        self.steps = self.solver.scaled(Wide.full(block.size, 1), block.outflow)
        self.rounding = ROUNDOFF * (4 + np.sqrt(self.solver.lengths))

    def solve(self, source: Wide, support: Mask | None, beside: Wide | None = None) -> Wide | None:
        """The solution for a source ≥ 0, which is positive on `support` or everywhere. None if it is not reached.

        If it is to be added to something, it need only be accurate `beside` that.
        """
        exponent = source.top_exponent()
        given, floor = source.floats(exponent), 0.0 if beside is None else beside.floats(exponent).clip(max=1 / _SAFE)
        with np.errstate(all="ignore"):
            x = self._verified(given, np.ones(len(given), dtype=bool) if support is None else support, floor)
        return None if x is None else widened_floats(x, exponent)

    def _rough(self, source: Floats, allowed: float) -> Floats | None:
        return self.solver.solve(self.steps, source / self.diagonal, allowed / self.diagonal)

    def _residual(self, source: Floats, x: Floats) -> Floats:
        """A bound on its size, given the rounding of floats."""
        moved = self.solver.times(self.steps, x)
        sizes = x + moved if x.min() >= 0 else np.abs(x) + self.solver.times(self.steps, np.abs(x))
        return np.abs(source - self.diagonal * (x - moved)) + self.rounding * (self.diagonal * sizes + np.abs(source))

    @cached_property
    def _bound(self) -> Floats | None:
        """A vector z with Bz ≥ 1."""
        ones = np.ones(self.block.size)
        z = self._rough(ones, 0.1)
        return 2 * z if z is not None and self._residual(ones, z).max() < 0.5 else None

    def _verified(self, source: Floats, support: Mask, floor: Floats | float) -> Floats | None:
        x = self._rough(source, _WANTED / 8)
        if x is None:
            return None
        residual = self._residual(source, x)
        # Where the source is positive, the solution is its own z.
        if (residual <= _WANTED * source).all() and source.min() > 0:
            return x
        if (bound := self._bound) is None:
            return None
        for _ in range(3):
            remainder = source - exact_image(self.block, Wide.of(x), self.left, 0).floats()
            allowed = max(_WANTED / 4 * ((x + floor) / bound)[support].min(), 1e-14 * np.abs(remainder).max(), _SAFE)
            if (change := self._rough(remainder, allowed)) is None:
                return None
            # The subtraction above rounds by a share of the source, which moves the solution by that share only.
            error = bound * (self._residual(remainder, change) + ROUNDOFF**2 * 8 * self.diagonal * np.abs(x)).max()
            x = x + change
            if (error + _SAFE <= _WANTED * (x + floor))[support].all():
                return np.where(support, x, 0)
        return None
