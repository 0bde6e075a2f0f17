"""The conditional law and the probability of survival at given times, however stiff the chain."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from yaglom.fast.arithmetic import WIDE_ZERO
from yaglom.fast.blocks import Block
from yaglom.fast.late_times import LateTimes
from yaglom.fast.marching import March, sparse_if_cheaper
from yaglom.fast.quasi_stationary import decay_rate, eigenfunction, long_run, qsd, spread
from yaglom.fast.small_evolution import small_laws
from yaglom.fast.spectrum import Spectrum
from yaglom.fast.squaring import MAX_SQUARED_STATES, refuse_past_range, squares
from yaglom.fast.wide import Scalar, Wide, scalar, scalars
from yaglom.models.chain import Chain
from yaglom.models.continuous import questions
from yaglom.models.derived import without_branching
from yaglom.models.entries import Indices
from yaglom.models.errors import AccuracyError, YaglomError
from yaglom.models.numbers import Rounded
from yaglom.models.queries import Start, read_chain, read_start, read_times
from yaglom.models.rationals import Rational
from yaglom.models.results import FAST_DIGITS, FAST_TOLERANCE, Evolution
from yaglom.models.scaled import Scaled

# Rounding a rate moves e^(−rate·t) by rate·t units in the last place, which this keeps under the tolerance.
_LEAST_LOG = -1e4


@questions.also_continuous(questions.evolve, qsd, eigenfunction)
def evolve(chain: Chain, start: Any, time: Any) -> Evolution:
    """The law from `start` given survival, and the probability of survival, at a time or a list of times."""
    begin, (times, is_single) = read_start(read_chain(chain), start), read_times(chain, time)
    asked = 0 if is_single else slice(None)
    if (small := small_laws(chain, begin, times)) is not None:
        numbers = {name: Rounded(Scaled.from_floats(values[asked])) for name, values in small.items()}
    else:
        numbers = {name: values.rounded()[asked] for name, values in wide_laws(chain, begin, times).items()}
    return Evolution(chain.live_states, numbers, FAST_DIGITS, time if is_single else list(time))


def wide_laws(chain: Chain, start: Start, times: list[Rational]) -> dict[str, Wide]:
    """The fields of an `Evolution`, with a first axis that runs over the times."""
    moments = moments_at(chain, start, times)
    found = {"survival": Wide.listing([moment.mass for moment in moments])}
    if not chain.branches:
        found["extinction"] = Wide.listing([moment.dead for moment in moments])
    if all(moment.mass for moment in moments):
        found["distribution"] = Wide(np.array([moment.law.data for moment in moments]))
    return found


def moments_at(chain: Chain, start: Start, times: list[Rational]) -> list[Moment]:
    """With laws on the live states."""
    dying, growth = without_branching(sparse_if_cheaper(chain))
    is_reached, law, distinct = dying.classes.reached_from(start.support), spread(start), sorted(set(times))
    vector = Wide(np.append(law[is_reached].data, Wide.full(1, law[chain.absorbing].sum()).data))
    found = [_split(vector)] * len(distinct)
    if is_reached.any():
        found = _Flow(Block(dying, np.flatnonzero(is_reached)), start, vector, distinct[-1]).at(distinct)
    by_time, places = {}, is_reached[chain.live]
    for time, moment in zip(distinct, found, strict=True):
        law = Wide.full(len(places), 0)
        law[places] = moment.law
        by_time[time] = Moment(law, grown(moment.mass, growth * time), moment.dead)
    return [by_time[time] for time in times]


class Moment(NamedTuple):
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


def _split(vector: Wide) -> Moment:
    mass = vector[:-1].sum()
    # A huge exponent of the mass is itself rounded, so the first division may leave a power of two behind.
    return Moment((vector[:-1] / mass).normalised() if mass else vector[:-1], mass, vector.at(-1))


class _Flow:
    """Marches while that is cheaper than squaring would be, then squares. A law that has settled needs neither."""

    def __init__(self, block: Block, start: Start, vector: Wide, last: Rational) -> None:
        self.block, self.start, self.begin, self.march = block, start, vector, March(block, vector, last)
        self.stepper = self.march.stepper

    def at(self, times: list[Rational]) -> list[Moment]:
        march, found, next_look = self.march, list[Moment](), 0.0
        # Finding the QSD costs about as much as a few thousand steps.
        qsd_work = max(5_000 * self.stepper.step_work, 1e7)
        late = self._late(times) if march.work_ahead > 4 * qsd_work else []
        times = times[: len(times) - len(late)]
        march.last = max(times, default=march.now)
        while len(found) < len(times):
            if march.now == times[len(found)]:
                found.append(_split(march.vector))
                continue
            is_stuck = not march.move(times[len(found)])
            if is_stuck or (march.work >= next_look and march.work_ahead > qsd_work):
                next_look, durations = 1.1 * march.work, [time - march.now for time in times[len(found) :]]
                if self._has_settled(march.vector):
                    found += [self._decayed(march.vector, duration) for duration in durations]
                elif is_stuck:
                    found += self._by_scouting(times[len(found) :]) or self._by_squaring(march.vector, durations)
        return found + late

    def _late(self, times: list[Rational]) -> list[Moment]:
        """The last of the times, as many as are provably past the mixing of a single class."""
        late = self._late_times
        return self._settled([time for time in times if scalar(time) >= late.settling_time]) if late else []

    def _by_scouting(self, times: list[Rational]) -> list[Moment]:
        """All the times or none. Steps too many to trust for ten digits can still show that the law has settled."""
        late = self._late_times if self.block.size > MAX_SQUARED_STATES else None
        found = self._settled(times) if late and late.error <= FAST_TOLERANCE / 2 else []
        # A slow mode too faint to see could still outweigh a small extinction.
        if len(found) < len(times) or found[0].mass > 0.99 * self.begin[:-1].sum():
            return []
        return found if any(map(self._has_settled, self.march.scout(times[0]))) else []

    def _settled(self, times: list[Rational]) -> list[Moment]:
        """The last of the times, as many as the eigenvectors can give."""
        late, found = self._late_times, list[Moment]()
        assert late is not None
        for time in map(scalar, reversed(times)):
            if (masses := late.masses(time)) is None:
                break
            found.append(Moment(late.law, masses[0], self.begin.at(-1) + masses[1]))
        return found[::-1]

    @cached_property
    def _late_times(self) -> LateTimes | None:
        classes = self.block.chain.classes
        number = int(classes.of[self.block.members[0]])
        if not classes.sizes[number] == self.block.size > 1 or self._limit is None or self._limit.period > 1:
            return None
        return LateTimes(self._spectrum, number, self.begin[:-1])

    def _by_squaring(self, vector: Wide, durations: list[Rational]) -> list[Moment]:
        for power, elapsed, done in squares(self.stepper, vector, durations):
            if len(done) < len(durations) and self.stepper.rate * scalar(elapsed) >= 1:
                probe = Wide(power.applied_to(vector.data[None])[0])
                if self._has_settled(probe):
                    settled = [self._decayed(probe, duration - elapsed) for duration in durations[len(done) :]]
                    return list(map(self._checked, done, durations, strict=False)) + settled
        return list(map(self._checked, done, durations, strict=True))

    @cached_property
    def _spectrum(self) -> Spectrum:
        return Spectrum(self.block.chain)

    @cached_property
    def _limit(self) -> _Limit | None:
        spectrum = self._spectrum
        try:
            leading, law = long_run(spectrum, self.start)
        except YaglomError:
            return None
        first = leading.winners[0]
        is_alone = spectrum.classes.sizes[first] == self.block.size
        period, phases = spectrum.classes.phases(first) if is_alone else (1, np.zeros(self.block.size, dtype=np.int64))
        return _Limit(law[self.block.members], decay_rate(spectrum.principal(first)), period, phases)

    def _has_settled(self, vector: Wide) -> bool:
        """A nonnegative matrix never widens Hilbert's projective distance, so a law this near the limit stays so."""
        law, mass, _ = _split(vector)
        return bool(mass) and self._is_near_limit(law, FAST_TOLERANCE / 8, 0)

    def _is_near_limit(self, law: Wide, relative: float, absolute: Scalar) -> bool:
        if self._limit is None:
            return False
        nearest = self._limit.nearest(law)
        return not (abs(law - nearest) - nearest * relative - absolute).positive.any()

    def _decayed(self, vector: Wide, duration: Rational) -> Moment:
        """Whole periods only scale a settled law."""
        assert self._limit is not None
        limit, (law, mass, dead) = self._limit, _split(vector)
        spare = int(duration % limit.period) if limit.period > 1 else 0
        exponent = -limit.rate * scalar(duration - spare)
        refuse_past_range(exponent)
        mass, dead = mass * scalars.exp(exponent), dead - mass * scalars.expm1(exponent)
        last = _split(self.stepper.step(Wide(np.append(limit.nearest(law).data, WIDE_ZERO)), spare))
        return Moment(last.law, mass * last.mass, dead + mass * last.dead)

    def _checked(self, vector: Wide, duration: Rational) -> Moment:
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


def grown(mass: Scalar, log_growth: Rational) -> Scalar:
    """The dying chain's mass has an error in proportion to its logarithm, which the growth does not cancel."""
    growth = scalar(log_growth)
    refuse_past_range(growth)
    grown = mass * scalars.exp(growth)
    size = abs(scalars.log(grown or 1))
    if growth > -_LEAST_LOG * (1 if size < 745 else size):
        raise AccuracyError("branching and killing cancel too closely for floats to give the mass; use the oracle")
    return grown
