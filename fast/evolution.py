"""The conditional law and the probability of survival at given times, however stiff the chain."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from yaglom.fast.arithmetic import WIDE_ZERO
from yaglom.fast.blocks import Block
from yaglom.fast.late_times import lasting_weight, mixing_bound
from yaglom.fast.quasi_stationary import decay_rate, eigenfunction, long_run, qsd, spread
from yaglom.fast.spectrum import Spectrum
from yaglom.fast.squaring import Power, euler_step, power_of_two_below
from yaglom.fast.stepping import Stepper
from yaglom.fast.wide import Scalar, Wide, scalar, scalars
from yaglom.models.chain import Chain
from yaglom.models.continuous import questions
from yaglom.models.derived import without_branching
from yaglom.models.entries import Indices
from yaglom.models.errors import AccuracyError, SizeError, YaglomError
from yaglom.models.queries import Start, read_chain, read_start, read_times
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.models.results import FAST_DIGITS, FAST_TOLERANCE, Evolution

MAX_SQUARED_STATES = 3_000
# Each step may lose half a unit in the last place, always in the same direction.
MAX_STEPS = 1_000_000
_MOST_SETTLING_STEPS = 20_000_000
MAX_STEPPING_WORK = 1e11
MAX_LOG = 1e280
# Rounding a rate moves e^(−rate·t) by rate·t units in the last place, which this keeps under the tolerance.
_LEAST_LOG = -1e4


@questions.also_continuous(questions.evolve, qsd, eigenfunction)
def evolve(chain: Chain, start: Any, time: Any) -> Evolution:
    """The law from `start` given survival, and the probability of survival, at a time or a list of times."""
    dying, growth = without_branching(read_chain(chain))
    begin, (times, is_single) = read_start(chain, start), read_times(chain, time)
    reached = np.flatnonzero(dying.classes.reached_from(begin.support))
    law = spread(begin)
    vector = Wide(np.append(law[reached].data, Wide.full(1, law[chain.absorbing].sum()).data))
    distinct = sorted(set(times))
    found = (
        _Flow(Block(dying, reached), begin).at(vector, distinct) if len(reached) else [_split(vector)] * len(distinct)
    )
    by_time = dict(zip(distinct, found, strict=True))
    moments = [by_time[moment] for moment in times]

    masses = [grown(moment.mass, growth * t) for moment, t in zip(moments, times, strict=True)]
    numbers = {"survival": Wide.listing(masses).rounded()}
    if not chain.branches:
        numbers["extinction"] = Wide.listing([moment.dead for moment in moments]).rounded()
    if all(masses):
        laws = np.full((len(times), len(chain)), WIDE_ZERO)
        laws[:, reached] = [moment.law.data for moment in moments]
        numbers["distribution"] = Wide(laws[:, dying.live]).rounded()
    if is_single:
        return Evolution(dying.live_states, {name: values[0] for name, values in numbers.items()}, FAST_DIGITS, time)
    return Evolution(dying.live_states, numbers, FAST_DIGITS, list(time))


class _Moment(NamedTuple):
    """The law is kept apart from the mass, whose exponent may be too large to hold every digit."""

    law: Wide
    mass: Scalar
    dead: Scalar


class _Limit(NamedTuple):
    """A QSD. On one periodic class, any weighting of its phases comes back after each period too."""

    law: Wide
    rate: Scalar
    period: int
    phases: Indices

    def nearest(self, law: Wide) -> Wide:
        weights = law.sums_by(self.phases, self.period) / self.law.sums_by(self.phases, self.period)
        return self.law * weights[self.phases]


def _split(vector: Wide) -> _Moment:
    mass = vector[:-1].sum()
    # A huge exponent of the mass is itself rounded, so the first division may leave a power of two behind.
    return _Moment((vector[:-1] / mass).normalised() if mass else vector[:-1], mass, vector.at(-1))


class _Flow:
    """Steps while that is cheaper than squaring would be, then squares. Once the law is the QSD, neither is needed."""

    def __init__(self, block: Block, start: Start) -> None:
        self.block, self.start, self.stepper, self.spectrum = block, start, Stepper(block), Spectrum(block.chain)

    def at(self, vector: Wide, times: list[Rational]) -> list[_Moment]:
        late = []
        if self.stepper.rate * scalar(times[-1]) > 1e9 and self._class is not None:
            late = self._late(vector, times, mixing_bound(self.spectrum, self._class))
        return self._by_stepping(vector, times[: len(times) - len(late)]) + late

    @cached_property
    def _class(self) -> int | None:
        """The block's number, if it is one class in continuous time, and has a QSD."""
        block, classes = self.block, self.block.chain.classes
        number = int(classes.of[block.members[0]])
        is_plain = not block.chain.is_discrete and classes.sizes[number] == block.size > 1
        return number if is_plain and self._limit is not None else None

    def _settling_time(self, vector: Wide, now: Rational, last: Rational) -> Scalar:
        """Steps too many to trust for ten digits can still show when the law has settled, or else this is infinite."""
        stepper = self.stepper
        most_steps = step_budget(stepper, _MOST_SETTLING_STEPS)
        stride = MAX_STEPS // 8 * power_of_two_below(1 / stepper.rate)
        while self._class is not None and (now := now + stride) <= last:
            if (moved := stepper.advance(vector, scalar(stride), most_steps)) is None:
                break
            if self._has_settled(vector := moved):
                return scalar(now)
        return scalars.inf

    def _late(self, vector: Wide, times: list[Rational], settled: Scalar) -> list[_Moment]:
        """The times after the law has `settled`, where the eigenvectors alone give the answer."""
        if settled > scalar(times[-1]) or self._class is None or self._limit is None:
            return []
        if (weight := lasting_weight(self.spectrum, self._class, vector[:-1])) is None:
            return []
        found: list[_Moment] = []
        for time in map(scalar, reversed(times)):
            refuse_past_range(self._limit.rate * time)
            mass = weight * scalars.exp(-self._limit.rate * time)
            # Extinction comes from a subtraction here, so it must not be small.
            if time < settled or mass > 0.99:
                break
            found.append(_Moment(self._limit.law, mass, 1 - mass))
        return found[::-1]

    def _by_stepping(self, vector: Wide, times: list[Rational]) -> list[_Moment]:
        stepper, now, begin = self.stepper, ZERO, vector
        most_steps = step_budget(stepper)
        stride = 256 * power_of_two_below(1 / stepper.rate)
        found: list[_Moment] = []
        while len(found) < len(times):
            remaining = [moment - now for moment in times[len(found) :]]
            if not remaining[0] or not vector[:-1].positive.any():
                found.append(_split(vector))
                continue
            # Finding the QSD costs about as much as a few thousand steps.
            is_far = stepper.rate * scalar(remaining[-1]) > max(3_000, 1e7 / stepper.work)
            is_far = is_far or stepper.steps_taken > most_steps / 4
            if is_far and self._has_settled(vector):
                return found + [self._decayed(vector, duration) for duration in remaining]
            duration = min(remaining[0], max(stride, now // (2 * stride) * stride))
            is_allowed = stepper.steps_taken + stepper.rate * scalar(duration) <= most_steps
            moved = stepper.advance(vector, scalar(duration), most_steps) if is_allowed else None
            if moved is None:
                late = self._late(begin, times[len(found) :], self._settling_time(vector, now, times[-1]))
                early = remaining[: len(remaining) - len(late)]
                return found + (self._by_squaring(vector, early) if early else []) + late
            vector, now = moved, now + duration
        return found

    def _by_squaring(self, vector: Wide, durations: list[Rational]) -> list[_Moment]:
        block, step = self.block, ONE
        if block.size > MAX_SQUARED_STATES:
            raise SizeError(
                f"the law has not settled after {self.stepper.steps_taken:,} steps, and {block.size:,} states are past "
                f"the limit of {MAX_SQUARED_STATES:,} for squaring; ask for an earlier time"
            )
        if not block.chain.is_discrete:
            step = euler_step(self.stepper.rate, scalar(durations[0]), block.size)
        power, counts = Power(block, scalar(step)), [int(duration // step) for duration in durations]
        results = [vector] * len(durations)
        for bit in range(counts[-1].bit_length()):
            if bit:
                power.square()
                refuse_past_range(power.least_exponent())
            results = [power.applied_to(x) if count >> bit & 1 else x for x, count in zip(results, counts, strict=True)]
            elapsed = step * 2**bit
            if self.stepper.rate * scalar(elapsed) >= 1 and self._has_settled(probe := power.applied_to(vector)):
                pairs = zip(results, durations, strict=True)
                return [
                    self._decayed(probe, time - elapsed) if time >= elapsed else self._checked(x, time)
                    for x, time in pairs
                ]
        return list(map(self._checked, results, durations, strict=True))

    @cached_property
    def _limit(self) -> _Limit | None:
        spectrum = self.spectrum
        try:
            leading, law = long_run(spectrum, self.start)
        except YaglomError:
            return None
        first = leading.winners[0]
        is_alone = spectrum.classes.sizes[first] == self.block.size
        period, phases = spectrum.classes.phases(first) if is_alone else (1, np.zeros(self.block.size, dtype=np.int64))
        return _Limit(law[self.block.members], decay_rate(spectrum.principal(first)), period, phases)

    def _has_settled(self, vector: Wide) -> bool:
        """A law that is this near a repeating one in every entry stays so for ever."""
        law, mass, _ = _split(vector)
        return bool(mass) and self._is_near_limit(law, FAST_TOLERANCE / 8, 0)

    def _is_near_limit(self, law: Wide, relative: float, absolute: Scalar) -> bool:
        if self._limit is None:
            return False
        nearest = self._limit.nearest(law)
        return not (abs(law - nearest) - nearest * relative - absolute).positive.any()

    def _decayed(self, vector: Wide, duration: Rational) -> _Moment:
        """Whole periods only scale a settled law."""
        assert self._limit is not None
        limit, (law, mass, dead) = self._limit, _split(vector)
        spare = int(duration % limit.period) if limit.period > 1 else 0
        exponent = -limit.rate * scalar(duration - spare)
        refuse_past_range(exponent)
        mass, dead = mass * scalars.exp(exponent), dead - mass * scalars.expm1(exponent)
        last = _split(self.stepper.step(Wide(np.append(limit.nearest(law).data, WIDE_ZERO)), spare))
        return _Moment(last.law, mass * last.mass, dead + mass * last.dead)

    def _checked(self, vector: Wide, duration: Rational) -> _Moment:
        """When survival is too small to have ten digits, so is every ratio, unless the limit vouches for it."""
        moment = _split(vector)
        log_mass = scalars.log(moment.mass or 1)
        if max(log_mass, -self.stepper.rate * scalar(duration)) >= _LEAST_LOG:
            return moment
        if self._is_near_limit(moment.law, FAST_TOLERANCE / 2, scalars.exp(min(_LEAST_LOG, log_mass / 1000))):
            return moment
        raise AccuracyError(
            f"survival to this time is about e^{scalars.nstr(log_mass, 3)}, so rounding the rates to floats "
            "could move the conditional law; use the oracle"
        )


def step_budget(stepper: Stepper, trusted: int = MAX_STEPS) -> float:
    """The steps past which squaring is cheaper, or rounding errors could add up."""
    most_steps, size = min(trusted, MAX_STEPPING_WORK / stepper.work), stepper.block.size
    return min(most_steps, max(500, 10 * size**3 / stepper.work)) if size <= MAX_SQUARED_STATES else most_steps


def refuse_past_range(log: Scalar) -> None:
    if abs(log) > MAX_LOG:
        raise SizeError(f"a number at this time has a logarithm past the limit of ±{MAX_LOG:g}")


def grown(mass: Scalar, log_growth: Rational) -> Scalar:
    """The dying chain's mass has an error in proportion to its logarithm, which the growth does not cancel."""
    growth = scalar(log_growth)
    refuse_past_range(growth)
    grown = mass * scalars.exp(growth)
    size = abs(scalars.log(grown or 1))
    if growth > -_LEAST_LOG * (1 if size < 745 else size):
        raise AccuracyError("branching and killing cancel too closely for floats to give the mass; use the oracle")
    return grown
