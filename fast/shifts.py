"""The principal vector of an irreducible block, by inverse iteration with shifts that approach the rate from below.

Each round factors B − λ and restarts from a pinned state, which gives far tails their right size at once. The next
matrix comes in one of three ways, and `drift` follows how far rounding has moved its diagonal:

- from the last solve, without subtraction (Noda's shift, in the form of Alfa, Xue and Ye);
- from the diagonal, as a trial, where those shifts only creep, as they do under a strong drift;
- from the exact chain in double-double, which wipes out the drift so far.

The error is that drift, and what the iteration has left, times the mean time to reach the pin.
"""

from dataclasses import dataclass

import numpy as np

from yaglom.fast.arithmetic import ROUNDOFF
from yaglom.fast.arnoldi import perron_vector
from yaglom.fast.balancing import balanced_guess
from yaglom.fast.blocks import Block
from yaglom.fast.plans import multiplications
from yaglom.fast.residuals import PRECISION, exact_image, excess_rates
from yaglom.fast.resolvents import Resolvent, Shifted, ShiftTooLargeError
from yaglom.fast.wide import Scalar, Wide, scalars
from yaglom.models.entries import Floats
from yaglom.models.ties import leaks_exactly

_WANTED = 1e-11
_ROUNDING = 8 * ROUNDOFF
# Past this, the vector would hang on digits of the input that floats do not have.
_WORST_CONDITION = 1e14
_MOST_REFRESHES = 4


@dataclass(frozen=True)
class Eigenvector:
    """A vector, its relative error in the worst entry, and the absolute error of its Collatz–Wielandt ratios."""

    vector: Wide
    error: float
    rate_error: Scalar


class ShiftSearch:
    """Shifts count from 0, or `from_one` from 1, which keeps a tiny probability of survival."""

    def __init__(self, block: Block, left: bool) -> None:
        self.block, self.left = block, left
        self.from_one, self.refreshes, self.is_fresh = False, 0, False
        self.pin: int | None = None
        self.matrix, self.shift, self.drift = Shifted(block, block.leak), scalars.zero, scalars.zero
        self.lower, self.upper = scalars.zero, block.leak.max()
        # Killing that all states share only shifts the rate. Where its floats are exact, taking it off loses nothing.
        self.common = scalars.zero
        if block.leak.min() > self.upper / 2 and leaks_exactly(block.chain, block.members):
            self.common = self.shift = self.lower = block.leak.min()
            self.matrix = Shifted(block, block.leak - self.common)
        self.is_costly = block.size > 100 and multiplications(block.plan) > 8 * block.plan.offsets[-1]
        if block.chain.is_discrete and block.leak.min() > 0.5:
            self.from_one, self.common = True, scalars.zero
            self.upper, self.lower = (-value for value in (block.stay + block.inside).extremes())
            self.lower *= 1 + 1e-9
            self._try_shift(self.lower, None)

    def run(self, guess: Eigenvector | None = None) -> Eigenvector:
        """The best estimate found. Its error is infinite if floats do not determine the vector."""
        best = guess
        if guess is not None:
            self._refresh(guess.vector, self.block.leak.at(0))
        elif not self.block.is_dense and self.block.size > 100:
            self._start_balanced()
        for _ in range(self._most_rounds()):
            try:
                resolvent = Resolvent(self.matrix)
                source, vector = self._from_pin(resolvent)
                vector, ratios = self._iterate(resolvent, source, vector)
                low, high = ratios.extremes()
                self.drift += _ROUNDING * low
                estimate, has_converged = self._judge(resolvent, source, vector, low, high)
                del resolvent
            except ShiftTooLargeError:
                if self.shift <= self.lower:
                    break
                self.upper = self.shift
                self._try_shift(self._midpoint(), self.matrix.weights)
                continue
            if best is None or (estimate.error, estimate.rate_error) < (best.error, best.rate_error):
                best = estimate
            if estimate.error <= _WANTED:
                break
            if not (has_converged or low < 128 * self.drift):
                self._advance(vector, ratios, low, high)
            elif self.refreshes < _MOST_REFRESHES:
                self._refresh(vector, self.shift + low)
            else:
                break
        return best or Eigenvector(Wide.full(self.block.size, 1), np.inf, self.block.outflow.max())

    def _start_balanced(self) -> None:
        guess, bound = balanced_guess(self.block, self.left) or (None, 0)
        if guess is not None and bound - self.from_one > self.lower + 1e-13 * self.block.outflow.max():
            self._refresh(guess, bound - self.from_one)

    def _most_rounds(self) -> int:
        return int(max(200, min(40 * self.block.size, 1e10 / (multiplications(self.block.plan) + 1e6))))

    def _from_pin(self, resolvent: Resolvent) -> tuple[Wide, Wide]:
        """One and two steps from the pin, after moving it to where the slowest path from it spends most time."""
        size = self.block.size
        if self.pin is None:
            ones, weights = Wide.full(size, 1), self.matrix.weights
            if weights is None:
                self.pin = resolvent.solve_roughly(ones, self.left).argmax()
            else:
                self.pin = (resolvent.solve_roughly(ones / weights, not self.left) * weights).argmax()
        for moves_left in range(4, -1, -1):
            source = resolvent.solve(Wide.unit(size, self.pin), self.left)
            vector = resolvent.solve(source, self.left)
            times = vector / source
            slowest = times.argmax()
            if not moves_left or times.at(slowest) < 2 * times.at(self.pin):
                break
            solve = resolvent.solve_roughly if self.is_costly else resolvent.solve
            visits = source * solve(Wide.unit(size, slowest), not self.left)
            if visits.max() < 2 * visits.at(self.pin):
                break
            self.pin = visits.argmax()
        return source, vector

    def _iterate(self, resolvent: Resolvent, source: Wide, vector: Wide) -> tuple[Wide, Wide]:
        """Go on with these factors while that pays. Gives the vector and its image under B − λ, over the vector."""
        ratios = source / vector
        spread = _spread(ratios)
        if spread > 100:
            return vector, ratios
        if self.is_costly and spread > 1e-3:
            weights, scale = vector, ratios.min()

            def scaled_solve(x: Floats) -> Floats:
                return (resolvent.solve_roughly(weights * Wide.of(x), self.left) / weights * scale).floats()

            vector, spread = weights * Wide.of(perron_vector(scaled_solve, len(weights), 25, 1e-14)), np.inf
        previous = np.inf
        while spread > 8 * ROUNDOFF and spread <= previous / 5:
            source, vector = vector, resolvent.solve(vector, self.left)
            ratios = source / vector
            spread, previous = _spread(ratios), spread
            if self.is_costly and spread < 2e-13:
                break
            if not self.is_costly and spread < 1e-3 and spread * (spread / previous) ** 8 > 1e-14:
                # A closer shift costs less than the steps that are left.
                break
        return vector, ratios

    def _judge(
        self, resolvent: Resolvent, source: Wide, vector: Wide, low: Scalar, high: Scalar
    ) -> tuple[Eigenvector, bool]:
        """The estimate, and whether rounding rather than the iteration now limits it."""
        # A step that meets the pin ends as if it had begun there, which is a Doeblin condition.
        meetings = source / vector
        steps = meetings.at(self.pin or 0) / meetings.min()
        left_over = steps * (high / low - 1)
        time_to_pin = (steps - 1 + 1e-14) / low
        condition = time_to_pin * abs(self.shift - self.common + low)
        along_paths = ROUNDOFF * self.block.depth
        has_converged = left_over < _WANTED / 4 or (steps < 2 and left_over < along_paths)
        error = left_over + along_paths * (1 if self.is_fresh else 1 + scalars.sqrt(condition) / 2)
        if has_converged and error > _WANTED / 2 and steps < 2 and self.block.outflow.max() < low / ROUNDOFF**1.5:
            corrected, change = self._corrected(resolvent, vector, low)
            if steps * change < _WANTED / 2:
                vector, error = corrected, steps * change
        error += self.drift * time_to_pin
        if left_over > 0.1 or condition > _WORST_CONDITION:
            error = np.inf
        return Eigenvector(vector, float(error), high - low + self.drift), has_converged

    def _corrected(self, resolvent: Resolvent, vector: Wide, low: Scalar) -> tuple[Wide, Scalar]:
        """Solve for the error itself, which a long path builds from steps too small to show in any one entry.

        Gives the corrected vector and the size of the last correction.
        """
        near, change = _as_float(self.shift + low), scalars.inf
        for _ in range(6):
            residual = exact_image(self.block, vector, self.left, near, self.from_one)
            errors = resolvent.solve_roughly(residual, self.left) / vector
            if abs(errors.at(self.pin or 0)) > 1e-6:
                # What is common to all entries is an error in the rate, and would swamp the rest.
                residual -= vector * (errors.at(self.pin or 0) * low)
                errors = resolvent.solve_roughly(residual, self.left) / vector
            errors -= errors.at(self.pin or 0)
            change, previous = abs(errors).max(), change
            if change > min(previous / 2, 1e-3):
                break
            vector -= vector * errors
            if change < _WANTED / 4:
                break
        return vector, change

    def _advance(self, vector: Wide, ratios: Wide, low: Scalar, high: Scalar) -> None:
        step = low - 32 * self.drift
        self.lower, self.upper = self.shift + step, min(self.upper, self.shift + high + 32 * self.drift)
        if self.block.chain.is_discrete and not self.from_one and self.lower > 0.5:
            self.from_one, self.lower, self.upper, self.common = True, self.lower - 1, self.upper - 1, scalars.zero
        width = self.upper - self.lower
        creeps = 3 * step < width or (self.from_one and self.upper > self.lower / 4)
        if creeps and width > 1e4 * self._diagonal_drift(self.lower):
            self._try_shift(self._midpoint(), vector)
        elif self._diagonal_drift(self.lower) < self.drift / 2:
            self._try_shift(self.lower, vector)
        else:
            self.matrix, self.shift = Shifted(self.block, ratios - step, vector, self.left), self.lower

    def _midpoint(self) -> Scalar:
        if not self.from_one or self.upper < self.lower / 4:
            return (self.lower + self.upper) / 2
        # The survival probability may be smaller by any number of orders, so bisect its logarithm.
        least = max(-self.upper, min(self.lower**2, -self.lower * 1e-20))
        return -scalars.sqrt(-self.lower * least)

    def _diagonal_drift(self, shift: Scalar) -> Scalar:
        return _ROUNDING * (abs(shift) if self.from_one else self.block.outflow.max())

    def _try_shift(self, shift: Scalar, weights: Wide | None) -> None:
        block = self.block
        diagonal = Wide.full(block.size, -shift) - block.stay if self.from_one else self.block.outflow - shift
        self.matrix = Shifted(block, diagonal, weights, self.left and weights is not None, signed=True)
        self.shift, self.drift, self.is_fresh = shift, self._diagonal_drift(shift), False

    def _refresh(self, vector: Wide, near: Scalar) -> None:
        near = _as_float(near)
        excess = excess_rates(self.block, vector, self.left, near, self.from_one)
        least = excess.min()
        scale = abs(near) if self.from_one else self.block.outflow.max()
        self.drift = _ROUNDING * abs(least) + PRECISION * scale
        margin = 256 * self.drift
        self.matrix = Shifted(self.block, excess - least + margin, vector, self.left)
        self.shift = self.lower = near + least - margin
        self.refreshes, self.is_fresh = self.refreshes + 1, True


def _as_float(value: Scalar) -> Scalar:
    """Rounded to the precision of a wide number."""
    return Wide.full(1, value).at(0)


def _spread(ratios: Wide) -> Scalar:
    low, high = ratios.extremes()
    return high / low - 1
