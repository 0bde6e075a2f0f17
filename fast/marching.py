"""Carrying a vector on by steps or by leaps, whichever is cheaper, until squaring would be cheaper than both."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse

from yaglom.fast.blocks import Block
from yaglom.fast.leaping import MOST_TERMS, Leaper
from yaglom.fast.squaring import MAX_SQUARED_STATES, power_of_two_below
from yaglom.fast.stepping import Stepper
from yaglom.fast.wide import Scalar, Wide, scalar, scalars
from yaglom.models.chain import Chain
from yaglom.models.errors import SizeError
from yaglom.models.rationals import ZERO, Rational

# Each step may lose half a unit in the last place, always in the same direction.
MAX_STEPS = 1_000_000
MAX_WORK = 1e11
_MOST_SCOUTING_STEPS = 20_000_000
_STEPS_IN_A_LEAP = 50
_MOST_FACTOR_ENTRIES = 20_000_000
_FIRST_STRIDE = 256
# A series this short would still end in time over twice the length.
_FEW_TERMS = 29
# While all entries shrink by a factor e, leaps need at least this many terms.
_TERMS_IN_A_FOLD = 12


def sparse_if_cheaper(chain: Chain) -> Chain:
    jumps = chain.entries.jumps
    if not chain.entries.is_dense or len(chain) < 100 or np.count_nonzero(jumps) > jumps.size / 16:
        return chain
    return replace(chain, entries=replace(chain.entries, jumps=sparse.csr_array(jumps)))


class March:
    """The `vector` at time `now`, on its way to the time `last`. It is a law, or `backward` a function."""

    def __init__(self, block: Block, vector: Wide, last: Rational, backward: bool = False) -> None:
        self.stepper, self.vector, self.now, self.last = Stepper(block, backward), vector, ZERO, last
        self._leaper: Leaper | None = None
        self._before = vector, ZERO
        self._can_leap, self._leaps, self._length, self._patience = not block.is_dense, 0, ZERO, 0

    @property
    def work(self) -> float:
        return self.stepper.work + (self._leaper.work if self._leaper else 0)

    @property
    def steps_ahead(self) -> Scalar:
        return self.stepper.rate * scalar(self.last - self.now)

    @property
    def work_ahead(self) -> Scalar:
        """What steps alone would cost."""
        return self.steps_ahead * self.stepper.step_work

    def move(self, until: Rational) -> bool:
        """Go some way towards `until`. False if that is past the budget."""
        if not self.vector[:-1].positive.any():
            self.now = until
            return True
        steps_left = MAX_STEPS - self.stepper.steps - _STEPS_IN_A_LEAP * self._leaps
        if steps_left < 0 or (work_left := self._budget(steps_left) - self.work) < 0:
            return False
        remaining, most_steps = until - self.now, min(steps_left, work_left / self.stepper.step_work)
        # A function does not settle, so past the limit for squaring it must get all the way.
        needs_leaps = self.stepper.backward and self.stepper.block.size > MAX_SQUARED_STATES
        if needs_leaps and self.steps_ahead > most_steps and not self._leaps_may_arrive(steps_left, work_left):
            return False
        self._before = self.vector, self.now
        return self._leap(remaining) or self._stride(remaining, most_steps)

    def scout(self, until: Rational) -> Iterator[Wide]:
        """Later vectors before `until`, by more steps than `move` trusts. The march itself stays where it is."""
        stepper, vector, now = self.stepper, self.vector, self.now
        stride, most_work = power_of_two_below(MAX_STEPS / 8 / stepper.rate), stepper.work + MAX_WORK
        while (now := now + stride) <= until and stepper.steps < _MOST_SCOUTING_STEPS:
            if (
                moved := stepper.advance(vector, scalar(stride), (most_work - stepper.work) / stepper.step_work)
            ) is None:
                return
            yield (vector := moved)

    def _leaps_may_arrive(self, steps_left: float, work_left: float) -> bool:
        """Whatever factor all entries have just shrunk by, they will do so again, and that keeps leaps short."""
        if not self._leaps and (self.work > MAX_WORK / 16 or not (self._can_leap or self._leaper)):
            return False
        before, then = self._before
        if then == self.now or not before[:-1].positive.all():
            return True
        # The margin keeps rounding from posing as decay.
        shrinking = -scalars.log((self.vector[:-1] / before[:-1]).max() + 1e-9)
        terms = _TERMS_IN_A_FOLD * shrinking * scalar((self.last - self.now) / (self.now - then))
        term_work = self._leaper.term_work if self._leaper else self.stepper.step_work
        return terms <= min(steps_left * MOST_TERMS / _STEPS_IN_A_LEAP, work_left / term_work)

    def _budget(self, steps_left: float) -> float:
        """The cost of squaring, or part of that if steps cannot get there and only wait for the law to settle."""
        size = self.stepper.block.size
        if size > MAX_SQUARED_STATES:
            return MAX_WORK
        # A square costs between size³/8 on floats and size³ past their range.
        squaring = (float(scalars.log(2 + self.steps_ahead, 2)) + 14) * (size**3 / 3 + 200_000)
        if not self._leaps and (self.work_ahead > squaring or self.steps_ahead > steps_left):
            squaring /= 8
        return min(MAX_WORK, squaring + 500 * self.stepper.step_work)

    def _stride(self, remaining: Rational, most_steps: float) -> bool:
        """Strides grow with the time, as each has a tail of steps past its mean."""
        duration = power_of_two_below(max(_FIRST_STRIDE / self.stepper.rate, scalar(self.now) / 2))
        if remaining < 2 * duration or self.steps_ahead < 8 * _FIRST_STRIDE:
            duration = remaining
        if (moved := self.stepper.advance(self.vector, scalar(duration), most_steps)) is None:
            return False
        self.vector, self.now = moved, self.now + duration
        return True

    def _leap(self, remaining: Rational) -> bool:
        """The length doubles after a short series, and halves after a failure, until steps would be cheaper."""
        if (leaper := self._ready_leaper()) is None:
            return False
        shortest = 2 * power_of_two_below(MOST_TERMS * leaper.term_work / self.stepper.step_work / self.stepper.rate)
        self._length = max(self._length, shortest)
        while min(self._length, remaining) >= shortest:
            duration = min(self._length, remaining)
            if found := leaper.leap(self.vector, self._length, duration):
                self.vector, self.now, self._leaps = found[0], self.now + duration, self._leaps + 1
                self._patience -= 1
                if found[1] <= _FEW_TERMS and self._patience <= 0 and duration < remaining:
                    self._length *= 2
                return True
            self._length, self._patience = self._length / 2, 8
        return False

    def _ready_leaper(self) -> Leaper | None:
        """A plan, and then factors, are worth having once the steps behind and those ahead each cost as much."""
        block, affordable = self.stepper.block, min(self.work, self.work_ahead / 4)
        if self._can_leap and affordable > 2_000 * self.stepper.step_work and affordable > block.width**3:
            self._can_leap = False
            with suppress(SizeError):
                self._leaper = Leaper(self.stepper) if block.plan.offsets[-1] <= _MOST_FACTOR_ENTRIES else None
        return self._leaper if self._leaper and affordable > self._leaper.factor_work else None
