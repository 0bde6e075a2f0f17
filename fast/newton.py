"""The principal vector of a sparse block that elimination would fill in, kept only if a bound shows that it sufficed.

Scaled by a guess w, the block is the generator L of a Markov chain plus the Collatz–Wielandt ratios ρ on its diagonal.
Newton's step for log w solves Lδ = constant − ρ. The guess is off by at most the range of ρ times that chain's longest
mean time to reach a pin, and any h with Lh ≥ 1 away from the pin bounds that time.
"""

import numpy as np

from yaglom.fast.arithmetic import ROUNDOFF, dot
from yaglom.fast.blocks import Block
from yaglom.fast.residuals import PRECISION, excess_rates
from yaglom.fast.shifts import Eigenvector
from yaglom.fast.sparse_products import Solver
from yaglom.fast.wide import Wide, scalars
from yaglom.models.entries import Floats

_WANTED = 1e-11
_ROUNDING = 32 * ROUNDOFF
_SAFE = 1e-100
# Ratios that differ by less, beside the rates, are near enough for one last step from the exact residual.
_NEAR = 3e-10


def principal_by_newton(block: Block, left: bool, budget: int) -> Eigenvector | None:
    """None if `budget` products do not reach it."""
    if not _SAFE < block.inside.min() <= block.outflow.max() < 1 / _SAFE:
        return None
    with np.errstate(all="ignore"):
        return _Iteration(block, left, budget).run()


class _Iteration:
    """Rates are counted from `base`, the killing that all states share, or `from_one` from 1 + `base`."""

    def __init__(self, block: Block, left: bool, budget: int) -> None:
        self.block, self.left, self.solver = block, left, Solver(block, left, budget)
        self.from_one = block.chain.is_discrete and block.leak.min() > 0.5
        loss = -(block.stay + block.inside).floats() if self.from_one else block.leak.floats()
        self.base = float(loss.min())
        self.loss = loss - self.base
        self.diagonal, self.ones = block.inside.floats() + self.loss, np.ones(block.size)
        self.weights = Wide.full(block.size, 1)

    def run(self) -> Eigenvector | None:
        self._smooth(self.loss, 6)
        while self.solver.budget > 0:
            # Scaled so, the rows add up to nearly 1.
            steps = self._scaled(self.diagonal)
            sums = self.solver.normalise(steps)
            rates = (sums * self.diagonal).clip(_SAFE, 1 / _SAFE)
            ratios, stays = self.diagonal - rates, 1 / rates
            centre = dot(ratios, stays) / stays.sum()
            excess = (centre - ratios) * stays
            spread = (np.abs(excess) - _ROUNDING * self.diagonal * stays).max()
            if not (spread < 0.3 and sums.min() > 1e-13):
                self._smooth(ratios, 10)
                continue
            deflation = stays / stays.mean()
            if spread < _NEAR:
                if found := self._finish(steps, rates, centre, deflation):
                    return found
                continue
            allowed = np.full(len(rates), max(spread * min(spread, 0.03), _NEAR / 4))
            change = self.solver.solve(steps, excess, allowed, deflation)
            if change is None:
                return None
            change -= change.max()
            self.weights *= Wide.of(np.exp(change * min(1, 10 / -change.min())))
        return None

    def _scaled(self, rates: Floats) -> Floats:
        self.solver.budget -= 8
        return self.solver.scaled(self.weights, self.weights * Wide.of(rates))

    def _smooth(self, ratios: Floats, count: int) -> None:
        """Jacobi's iteration, which gives far tails their rough size. The last step is lazy, against a period."""
        mass, slowest = self.weights.floats(self.weights.top_exponent()), self.diagonal.argmin()
        rate = np.average(self.loss, weights=mass) if self.left else np.average(ratios, weights=mass / self.diagonal)
        # The rate is below every entry of the diagonal. If it seems not to be, the rest must first follow that state.
        ceiling = max(min(ratios[slowest], self.diagonal[slowest] * (1 - 1e-13)), self.diagonal[slowest] / 2)
        steps, x = self._scaled(self.diagonal - max(0, min(rate, ceiling))), self.ones
        for _ in range(count):
            x, previous = self.solver.times(steps, x), x
            if rate > ceiling > self.diagonal[slowest] / 2:
                x[slowest] = 1
        self.weights *= Wide.of(np.nan_to_num(x + previous).clip(_SAFE**2, _SAFE**-2))

    def _finish(self, steps: Floats, rates: Floats, centre: float, deflation: Floats) -> Eigenvector | None:
        """One more step, whose outcome is known to far more digits than a product with floats would show."""
        solver = self.solver
        heights, pin, time = self._heights(steps, rates, deflation)
        if heights is None:
            solver.budget = 0
            return None
        ratios = excess_rates(self.block, self.weights, self.left, self.base + centre, self.from_one).floats()
        change = solver.solve(steps, -ratios / rates, _WANTED / (8 * time * rates), deflation)
        if change is None or not np.abs(change).max() < 1e-3:
            solver.budget = 0
            return None
        # The mean only carries the error in the rate.
        change -= change.mean()
        moved = solver.times(steps, change)
        noise = (_ROUNDING * np.abs(change).max() + PRECISION) * rates.max() + PRECISION * abs(self.base)
        spread = np.ptp(ratios + rates * (change - moved) / (1 + change)) + noise + _ROUNDING * np.abs(ratios).max()
        # The corrected vector has a chain of its own, on which the heights must serve too.
        slopes = heights * (1 + moved) - solver.times(steps, heights * (1 + change))
        error = spread * _time_to_pin(heights, slopes / (1 + change), rates, pin) + 4 * ROUNDOFF
        self.weights *= Wide.of(1 + change)
        solver.budget -= 30 + solver.budget // 2
        return Eigenvector(self.weights, error, scalars.mpf(spread)) if error <= _WANTED else None

    def _pin(self, steps: Floats, rates: Floats, count: int) -> int:
        """A state that the scaled chain often visits."""
        flux = self.weights.floats(self.weights.top_exponent()) * rates
        for _ in range(count):
            flux = self.solver.times_from_left(steps, flux)
        return int((flux + self.solver.times_from_left(steps, flux)).argmax())

    def _heights(self, steps: Floats, rates: Floats, deflation: Floats) -> tuple[Floats | None, int, float]:
        """Nearly a multiple of the mean times to reach a pin, the pin, and the bound on those times."""
        for share, count in ((0.3, 0), (0.1, self.block.levels), (1e-4, 3 * self.block.levels)):
            pin, source = self._pin(steps, rates, count), np.zeros(len(rates))
            # The deflation takes this up, however much of the time is spent at the pin.
            source[pin] = -max(1, deflation[pin])
            heights = self.solver.solve(steps, source, deflation * (share / len(rates)), deflation)
            if heights is None:
                break
            heights -= heights[pin]
            time = _time_to_pin(heights, heights - self.solver.times(steps, heights), rates, pin)
            if time < np.inf:
                return heights, pin, time
        return None, 0, np.inf


def _time_to_pin(heights: Floats, slopes: Floats, rates: Floats, pin: int) -> float:
    """A bound on the mean time, from how far the heights fall on average in one jump."""
    speeds = (slopes - _ROUNDING * np.abs(heights).max()) * rates
    speeds[pin] = np.inf
    return float(np.ptp(heights) / speeds.min()) if speeds.min() > 0 else np.inf
