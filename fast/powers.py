"""Powers of a chain's kernel, and searches over them."""

import heapq
import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from yaglom.fast.arithmetic import ROUNDOFF
from yaglom.fast.blocks import Block
from yaglom.fast.products import is_wide
from yaglom.fast.quasi_stationary import qsd
from yaglom.fast.squaring import Power, first_step
from yaglom.fast.stepping import Stepper
from yaglom.fast.wide import Scalar, scalar, scalars
from yaglom.models.chain import Chain
from yaglom.models.entries import Floats
from yaglom.models.errors import AccuracyError
from yaglom.models.limits import MAX_MIXING_STATES, refuse_above
from yaglom.models.rationals import ONE, Rational
from yaglom.models.results import QSD

_MOST_DOUBLINGS = 900


class Powers:
    """The kernel on the live states, over one step or in continuous time over `h`, and its repeated squares."""

    def __init__(self, chain: Chain, h: Rational = ONE, limit: QSD | None = None) -> None:
        """`limit` is the chain's QSD, if the caller has it already."""
        refuse_above(MAX_MIXING_STATES, len(chain.live), "live states for mixing bounds")
        self.chain, self._limit, block = chain, limit, Block(chain, chain.live)
        step, self._jumps = ONE, 1
        if not chain.is_discrete:
            self._jumps = fastest_rate(block) * scalar(h)
            step = first_step(self._jumps, scalar(ONE), block.size)
        first = Power.first(Stepper(block), step * h)
        for _ in range(int(step.denominator).bit_length() - 1):
            first = first.times(first)
        self._squares = [first]

    def square(self, doublings: int) -> Power:
        while len(self._squares) <= doublings:
            self._squares.append(self._squares[-1].times(self._squares[-1]))
        return self._squares[doublings]

    def power(self, steps: int) -> Power:
        first, *others = (self.square(bit) for bit in range(steps.bit_length()) if steps >> bit & 1)
        for other in others:
            first = first.times(other)
        return first

    @cached_property
    def _law(self) -> Floats:
        return np.exp((self._limit or qsd(self.chain)).log_distribution)

    def distance(self, power: Power | None) -> float:
        """The greatest total variation between the QSD and the law given survival. None stands for no steps."""
        if power is None:
            return float(1 - self._law.min())
        entries = logs(power)
        entries = entries[entries.max(axis=1) > -np.inf]
        rows = np.exp(entries - entries.max(axis=1, keepdims=True))
        return float(np.abs(rows / rows.sum(axis=1, keepdims=True) - self._law).sum(axis=1).max() / 2)

    def doublings_to(self, tolerance: float) -> int:
        """Each square doubles the rounding error of a dying chain, so give up once that nears the tolerance."""
        for doublings in range(_MOST_DOUBLINGS):
            power = self.square(doublings)
            if min(2.0**doublings * self._jumps, -power.top_exponent()) * ROUNDOFF > tolerance / 1e3:
                break
            if self.distance(power) <= tolerance:
                return doublings
        raise AccuracyError("this chain mixes too slowly, beside the rate at which it dies, for floats to follow it")

    def true_steps(self, tolerance: float) -> int:
        """The distance never rises, so the last step above the tolerance can be built bit by bit."""
        if self.distance(None) <= tolerance:
            return 0
        bits = self.doublings_to(tolerance)
        steps, power = 0, None
        for bit in reversed(range(bits)):
            longer = self.square(bit) if power is None else power.times(self.square(bit))
            if self.distance(longer) > tolerance:
                steps, power = steps + 2**bit, longer
        return steps + 1

    def best_block(self, blocks: Callable[[Power], Scalar], longest: int, most_tries: int) -> int | None:
        """The m that makes m·blocks(Qᵐ) least, where `blocks` does not rise with m. None if it is always infinite.

        Between a and b the product is at least (a + 1)·blocks(Qᵇ), so only such stretches as could win are halved.
        """
        best, best_m = math.inf, None
        stretches: list[tuple[Scalar, int, int, Scalar]] = []

        def attempt(m: int, power: Power) -> Scalar:
            nonlocal best, best_m
            count = scalars.mpf(blocks(power))
            if m <= longest and (m * count, m) < (best, best_m or 0):
                best, best_m = m * count, m
            return count

        previous = math.inf
        for bit in range(max(longest - 1, 0).bit_length() + 1):
            if 2 ** (bit - 1) >= best:
                break
            count = attempt(2**bit, self.square(bit))
            if bit > 1 and count < previous:
                heapq.heappush(stretches, ((2 ** (bit - 1) + 1) * count, 2 ** (bit - 1), bit - 1, count))
            # A count that has stopped falling has reached its floor, and longer blocks only cost more.
            if previous < math.inf and count > 0.9 * previous and 2**bit * count > 64 * best:
                break
            previous = count
        for _ in range(most_tries):
            if not stretches or stretches[0][0] >= best * (1 - 1e-5):
                break
            _, first, bits, last_count = heapq.heappop(stretches)
            middle = first + 2 ** (bits - 1)
            count = attempt(middle, self.power(middle))
            for start, end_count in ((first, count), (middle, last_count)):
                if bits > 1 and start < longest and end_count < math.inf:
                    heapq.heappush(stretches, ((start + 1) * end_count, start, bits - 1, end_count))
        return best_m


def fastest_rate(block: Block) -> Scalar:
    return block.outflow.max() or scalar(ONE)


def logs(power: Power) -> Floats:
    """The logarithms of the entries between live states, less a constant that keeps them small."""
    entries, top = power.matrix, power.top_exponent()
    with np.errstate(divide="ignore"):
        if is_wide(entries):
            return np.log(entries.real) + (entries.imag - top) * math.log(2)
        return np.log(entries * 2.0 ** -max(top, -1022))
