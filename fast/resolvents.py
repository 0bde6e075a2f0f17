"""Solving with a shifted block, to relative accuracy in every entry."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from yaglom.fast.blas import single_threaded
from yaglom.fast.blocks import Block
from yaglom.fast.factors import factor_band, factor_dense, factor_sparse, substitute
from yaglom.fast.wide import Wide, scalars, widened_floats
from yaglom.models.entries import Floats, Mask

# Underflow moves each scaled entry by at most about 1e-308 for each operation on it. This leaves 28 orders for the
# number of operations and for the accuracy wanted.
_UNDERFLOW_MARGIN = 1e-280
# An entry that a band leaves out acts in the same way. This is for the accuracy wanted.
_BAND_MARGIN = 1e14
_LEAST_THREADED_FRONT = 2_500


class ShiftTooLargeError(ArithmeticError):
    """The shift is not below the block's decay rate. Only a trial shift can raise this."""


@dataclass(frozen=True)
class Shifted:
    """The matrix B − λ, told by what keeps it accurate and not by λ.

    `weights` is a positive vector on the `left` or right, or None for all ones. `rest` is their image under B − λ,
    over the weights, and is ≥ 0. With `signed`, `rest` is the diagonal instead, and the weights only scale.
    """

    block: Block
    rest: Wide
    weights: Wide | None = None
    left: bool = False
    signed: bool = False


class Resolvent:
    """(B − λ)⁻¹, on floats and BLAS until underflow could matter, and from then on wide numbers."""

    def __init__(self, matrix: Shifted) -> None:
        self.matrix, self.block = matrix, matrix.block
        self._exponent = max(matrix.rest.top_exponent(), self.block.inside.top_exponent())
        self._probes: dict[bool, Floats] = {}
        self._factors: Any = None
        self._factor_safely()

    def solve(self, source: Wide, left: bool, support: Mask | None = None) -> Wide:
        """source·(B − λ)⁻¹ or (B − λ)⁻¹·source, for a source ≥ 0. It is positive on `support`, or everywhere."""
        return self._solve(source, left, True, support)

    def solve_roughly(self, source: Wide, left: bool) -> Wide:
        """The same for any source, where entries far below the largest do not matter."""
        return self._solve(source, left, False, None)

    def refine(self, x: Wide, residual: Wide, left: bool) -> float:
        """Correct a solution by its exact residual, which undoes the rounding that compounds along a very long path.

        The correction has rounding of its own, so it goes only where that is less. Gives the share of the error left.
        """
        noise = self.solve_roughly(abs(residual), left)
        is_quiet = (x - noise).positive
        np.copyto(x.data, (x + self.solve_roughly(residual, left)).data, where=is_quiet)
        return float((noise / x).max()) if is_quiet.all() else 1.0

    def _solve(self, source: Wide, left: bool, strict: bool, support: Mask | None) -> Wide:
        weights = self.matrix.weights
        from_left = left != self.matrix.left
        if weights is not None:
            source = source * weights if from_left else source / weights
        while self._factors.dtype == np.float64:
            exponent = source.top_exponent()
            narrow = source.floats(exponent)
            x = self._substituted(narrow, from_left)
            if np.isfinite(x).all() and (not strict or self._is_clear_of_underflow(narrow, x, from_left, support)):
                result = widened_floats(x, exponent - self._exponent)
                break
            self._take_more_care()
            self._factor_safely()
        if self._factors.dtype != np.float64:
            result = Wide(self._substituted(source.data, from_left))
            result.data.imag -= self._exponent
        if weights is None:
            return result
        return result / weights if from_left else result * weights

    def _substituted(self, source: Any, from_left: bool) -> Any:
        plan = self._plan
        x = source[plan.order]
        substitute(self._factors, plan, x, from_left, np.empty(plan.largest_front, dtype=x.dtype))
        result = np.empty_like(x)
        result[plan.order] = x
        return result

    def _is_clear_of_underflow(self, source: Floats, x: Floats, from_left: bool, support: Mask | None) -> bool:
        """Underflow acts as a small source at every state, so compare the answer with that to a source of ones."""
        noise = self._margin * max(x.max(), 1.0)
        if source.min() >= noise:
            return True
        if from_left not in self._probes:
            self._probes[from_left] = self._substituted(np.ones(len(x)), from_left)
        with np.errstate(over="ignore"):
            clear = x > noise * self._probes[from_left]
        return bool(clear.all() if support is None else clear[support].all())

    def _failed_on_a_pivot(self) -> bool:
        """Whether a trial shift failed for its size, and not for the range of floats."""
        if not self.matrix.signed or self.matrix.rest.data.imag.min() < self._exponent - 300:
            return False
        return bool(np.isfinite(self._factors.min()) and np.isfinite(self._factors.max()))

    def _take_more_care(self) -> None:
        """From a band to the whole matrix, and from there to wide numbers."""
        self.block.needs_wide |= not self._is_band
        self.block.band, self._probes = None, {}

    def _factor_safely(self) -> None:
        while not self._factor():
            if self.block.needs_wide or self._failed_on_a_pivot():
                raise ShiftTooLargeError
            self._take_more_care()

    def _factor(self) -> bool:
        block, matrix, plan = self.block, self.matrix, self.block.plan
        self._plan, self._is_band, self._margin = plan, bool(block.band), _UNDERFLOW_MARGIN
        weights = matrix.weights if matrix.weights is not None else Wide.full(block.size, 1)

        def stored(values: Wide) -> Any:
            if not block.needs_wide:
                return values.floats(self._exponent)
            return values.data - complex(0, self._exponent)

        rest = stored(matrix.rest)[plan.order]
        self._factors = None
        self._factors = np.zeros(plan.offsets[-1], dtype=rest.dtype)
        threads = single_threaded() if 30 < plan.largest_front < _LEAST_THREADED_FRONT else nullcontext()
        if block.is_dense:
            inverses = (Wide.full(block.size, 1) / weights).data - complex(0, self._exponent)
            given = (block.chain.entries.jumps, block.members, inverses, weights.data, matrix.left, rest, matrix.signed)
            if not block.band:
                return factor_dense(self._factors, *given)
            missed = scalars.ldexp(block.band[1], -int(self._exponent)) * weights.max() / weights.min()
            self._margin += float(min(1e100, _BAND_MARGIN * block.size * missed))
            with threads:
                return factor_band(self._factors, plan, *given)
        sources, targets, rates = block.edges
        if matrix.weights is not None:
            ratios = weights[sources] / weights[targets]
            rates = rates * ratios if matrix.left else rates / ratios
        space = np.empty(plan.largest_front * (plan.largest_front + 1) + plan.stack_size, dtype=rest.dtype)
        with threads:
            return factor_sparse(self._factors, plan, stored(rates), matrix.left, rest, matrix.signed, space)
