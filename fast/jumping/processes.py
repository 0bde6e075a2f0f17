"""The particle system on a jump process, exact in law.

As for a chain, particles are sorted by the rate of their clocks. Here the classes are powers of two that are opened
as they are met, and an entry of the crowd is a row of `points`. The rows of absent particles wait in its free places.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numba import int64, uint64

from yaglom.fast.arithmetic import inlined
from yaglom.fast.jumping.known_states import DEAD, FAULTY, Known, Programs, StateFunctions, look_up
from yaglom.fast.jumping.rate_classes import Crowd, add_up, move, new_crowd, next_to_ring
from yaglom.fast.jumping.shared import (
    NOBODY,
    RANG,
    RINGS_BETWEEN_POLLS,
    STOPPED,
    Watch,
    death_or_birth,
    period_before,
    uncounted,
    wait_for_ring,
    write_observable,
)
from yaglom.fast.randomness import Key, bits, replica_stream, seed_key, uniform
from yaglom.fast.replicas import should_stop
from yaglom.fast.tallies import write_tallies
from yaglom.models.entries import Floats
from yaglom.models.errors import SizeError
from yaglom.models.fields import spell_point
from yaglom.models.particle_requests import Layout, Records, Request

_MOST_CLASSES = 2048
_BAD_STATE, _EXPLOSION = -1, -2
# An event may call the user's functions, at a cost of many rings.
_EVENT_COST = 8


class Plan(NamedTuple):
    """Particle i starts from `start[i]`, or all do from the only row."""

    changes: Any
    start: Any
    start_size: int
    times: Floats
    n_min: int
    n_max: int
    max_events: int
    key: Key


class Work(NamedTuple):
    """The last row of `points` is where a jump would lead, and after a failure the state at fault."""

    points: Any
    events: Any
    class_rates: Floats


@dataclass(frozen=True, eq=False)
class ProcessJob:
    layout: Layout
    functions: StateFunctions
    plan: Plan

    @classmethod
    def of(cls, request: Request) -> Self:
        process, start = request.model, request.start
        plan = Plan(
            process.changes,
            np.array(start if start.strides[0] else start[:1]),
            len(start),
            request.times,
            request.n_min,
            request.n_max,
            min(process.max_events, 2**62),
            seed_key(request.seed),
        )
        return cls(request.layout, StateFunctions(process, request.observables.values()), plan)

    def allocate(self, count: int) -> Records:
        return self.layout.allocate(count)

    def run(self, first: int, rows: Records, control: Floats) -> int:
        plan, functions = self.plan, self.functions
        crowd = new_crowd(plan.n_max, _MOST_CLASSES)
        crowd.particles[:] = np.arange(len(crowd.particles), dtype=np.uint32)
        points = np.empty((plan.n_max + 1, functions.dim), np.int64)
        work = Work(points, np.empty(plan.n_max, np.int64), np.empty(_MOST_CLASSES))
        finished = _simulate(plan, functions.new_table(), functions.programs(), first, crowd, work, rows, control)
        if finished == _BAD_STATE:
            raise functions.fault(points[-1])
        if finished == _EXPLOSION:
            raise SizeError(
                f"a particle had more than {plan.max_events:,} events between two records and reached "
                f"{spell_point(points[-1])}, so the process seems to explode; if it does not, raise max_events"
            )
        return finished


@uncounted
def _simulate(
    plan: Plan, known: Known, programs: Programs, first: int, crowd: Crowd, work: Work, rows: Records, control: Floats
) -> int:
    changes, start, _, times, n_min, n_max, max_events, key = plan
    points, events, class_rates = work
    particles, jumps, spare, watch = crowd.particles, len(changes), n_max, Watch(0.0, 0.0, 0)
    for replica in range(len(rows.sizes)):
        stream = replica_stream(key, first + replica)
        size = class_count = resamplings = selections = crowd.edges[0] = 0
        while size < plan.start_size:
            if size % RINGS_BETWEEN_POLLS == 0 and should_stop(control, replica):
                return replica
            entry = particles[size]
            _copy(points, spare, start, min(size, len(start) - 1))
            _copy(points, entry, points, spare)
            clock = known.clocks[look_up(known, programs, points, spare)]
            if clock < 0:
                return _BAD_STATE
            class_count, events[entry] = _reclass(crowd, class_rates, class_count, size, entry, clock), 0
            size += 1
        total = add_up(crowd, class_rates, class_count)
        for record in range(len(times)):
            period, watch = period_before(times, replica, record), Watch(0.0, 0.0, watch.until_poll - size)
            averages = rows.averages[replica, record]
            mean_wait, share = 1 / total, 1 / size
            while True:
                status, watch, stream = wait_for_ring(period, watch, mean_wait, share, _EVENT_COST, control, stream)
                if status != RANG:
                    break
                class_word, stream = bits(stream)
                place_word, stream = bits(stream)
                ringing, place = next_to_ring(crowd, class_count, total, class_word, place_word)
                entry = int64(particles[uint64(place)])
                row = look_up(known, programs, points, entry)
                level, stream = uniform(stream)
                level *= class_rates[uint64(ringing)]
                kind = 0
                for column in range(jumps + 2):
                    kind += known.values[row, column] <= level
                if kind == jumps + 2:
                    continue

                parent, clock = spare, DEAD
                if kind < jumps:
                    for axis in range(changes.shape[1]):
                        points[uint64(spare), axis] = points[uint64(entry), axis] + changes[uint64(kind), axis]
                    clock = known.clocks[look_up(known, programs, points, spare)]
                    if clock == FAULTY:
                        return _BAD_STATE
                history = events[uint64(entry)]
                if clock == DEAD:
                    event = death_or_birth(kind <= jumps, particles, place, size, n_min, n_max, stream)
                    place, parent, resampled, selected, stream = event
                    resamplings, selections = resamplings + resampled, selections + selected
                    entry = int64(particles[place])
                    if parent != NOBODY:
                        clock, history = known.clocks[look_up(known, programs, points, parent)], events[parent]
                if len(averages) and place < size:
                    _credit(averages, known, programs, points, entry, watch.exposure / period.span)
                if parent != NOBODY:
                    _copy(points, entry, points, parent)
                    events[uint64(entry)] = history + 1
                    if history >= max_events:
                        _copy(points, spare, points, entry)
                        return _EXPLOSION
                    if len(averages):
                        _credit(averages, known, programs, points, entry, -watch.exposure / period.span)
                if parent != spare or clock != class_rates[uint64(ringing)]:
                    class_count = _reclass(crowd, class_rates, class_count, place, entry, clock)
                    size, total = crowd.edges[class_count], add_up(crowd, class_rates, class_count)
                    mean_wait, share = 1 / total, 1 / size
            if status == STOPPED:
                return replica
            _record(particles[:size], known, programs, work, watch.exposure, rows, replica, record)
            write_tallies(rows, replica, record, size, resamplings, selections, n_min, n_max)
    return len(rows.sizes)


@inlined
def _copy(points: Any, row: int, sources: Any, source: int) -> None:
    for axis in range(points.shape[1]):
        points[uint64(row), axis] = sources[uint64(source), axis]


@inlined
def _reclass(crowd: Crowd, class_rates: Floats, class_count: int, place: int, entry: int, clock: float) -> int:
    """Take `entry` from `place` to the class of its clock, or to the free places. Returns the number of classes."""
    edges, source, target = crowd.edges, 0, 0
    while target < class_count and class_rates[target] > clock:
        target += 1
    if clock != DEAD and (target == class_count or class_rates[target] != clock):
        for index in range(class_count, target - 1, -1):
            edges[index + 1], class_rates[index + 1] = edges[index], class_rates[index]
        class_rates[target] = clock
        class_count += 1
    while source < class_count and edges[source + 1] <= place:
        source += 1
    crowd.particles[move(crowd, place, source, target)] = entry
    return class_count


@inlined
def _credit(averages: Floats, known: Known, programs: Programs, points: Any, entry: int, exposure: float) -> None:
    """A stay counts for the exposure at its end less that at its beginning."""
    row, first = look_up(known, programs, points, entry), known.values.shape[1] - len(averages)
    for observable in range(len(averages)):
        averages[observable] += exposure * known.values[row, first + observable]


@uncounted
def _record(
    entries: Any,
    known: Known,
    programs: Programs,
    work: Work,
    exposure: float,
    rows: Records,
    replica: int,
    record: int,
) -> None:
    positions, sums = rows.positions[replica, record], rows.observables[replica, record]
    for place, entry in enumerate(entries):
        work.events[entry] = 0
        if len(positions):
            _copy(positions, place, work.points, entry)
        if len(sums):
            _credit(sums, known, programs, work.points, entry, 1.0)
    for observable in range(len(sums)):
        write_observable(rows, replica, record, observable, sums[observable], len(entries), exposure)
