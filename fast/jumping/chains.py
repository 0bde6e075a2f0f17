"""The particle system on a finite chain, exact in law.

The particles' states lie in one array, sorted by rate class. An event draws a class by its share of the total rate, a
particle in it uniformly, and an outcome from that state's alias table. None of this depends on the number of particles.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numba import int64, uint64

from yaglom.fast.arithmetic import inlined
from yaglom.fast.jumping.rate_classes import Crowd, add_up, move, new_crowd, next_to_ring
from yaglom.fast.jumping.shared import (
    NOBODY,
    RINGS_BETWEEN_POLLS,
    death_or_birth,
    uncounted,
    write_observable,
    write_tallies,
)
from yaglom.fast.jumping.tables import KILL, OTHER_CLASS, Tables, chain_tables
from yaglom.fast.randomness import (
    Key,
    Stream,
    bits,
    exponential,
    high_product,
    replica_stream,
    seed_key,
)
from yaglom.fast.replicas import should_stop
from yaglom.models.entries import Floats
from yaglom.models.limits import MAX_PARTICLE_EVENTS, refuse_above
from yaglom.models.particle_requests import Layout, Records, Request


@dataclass(frozen=True, eq=False)
class ChainJob:
    """`start` has a row (state, count) for each occupied state, by class. `values` is [state, observable]."""

    layout: Layout
    tables: Tables
    start: Any
    values: Floats
    times: Floats
    n_min: int
    n_max: int
    key: Key

    @classmethod
    def of(cls, request: Request) -> Self:
        tables = chain_tables(request.model)
        least_events = request.n_min * float(tables.class_rates[-1]) * float(request.times[-1])
        refuse_above(MAX_PARTICLE_EVENTS, least_events, "events in one replica")
        occupied = np.flatnonzero(request.start)
        occupied = occupied[np.argsort(tables.classes[occupied], kind="stable")]
        start = np.column_stack([occupied, request.start[occupied]])
        values = np.reshape(list(request.observables.values()), (-1, len(request.model))).T.copy()
        limits = request.n_min, request.n_max
        return cls(request.layout, tables, start, values, request.times, *limits, seed_key(request.seed))

    def allocate(self, count: int) -> Records:
        return self.layout.allocate(count)

    def run(self, first: int, rows: Records, control: Floats) -> int:
        crowd = new_crowd(self.n_max, len(self.tables.class_rates))
        plan = self.start, self.values, self.times, self.n_min, self.n_max, self.key
        return _simulate(self.tables, *plan, first, crowd, rows, control)


@uncounted
def _simulate(
    tables: Tables,
    start: Any,
    values: Floats,
    times: Floats,
    n_min: int,
    n_max: int,
    key: Key,
    first: int,
    crowd: Crowd,
    rows: Records,
    control: Floats,
) -> int:
    offsets, slots, classes, class_rates = tables
    particles = crowd.particles
    is_averaging = rows.occupation.shape[2] + rows.averages.shape[2] > 0
    outside, until_poll = len(class_rates), 0
    for replica in range(len(rows.sizes)):
        stream = replica_stream(key, first + replica)
        size = _place(start, classes, outside, crowd)
        total = add_up(crowd, class_rates, outside)
        resamplings = selections = 0
        for record in range(len(times)):
            began = times[record - 1] if record else 0.0
            span = times[record] - began
            occupation, averages = rows.occupation[replica, record], rows.averages[replica, record]
            # `exposure` is the integral of 1/size: what one particle has added to a time average.
            elapsed, exposure, mean_wait, share = 0.0, 0.0, 1 / total, 1 / size
            until_poll -= size
            while True:
                until_poll -= 1
                if until_poll < 0:
                    until_poll = RINGS_BETWEEN_POLLS
                    if should_stop(control, replica + ((began + elapsed) / times[-1] if span else 0.0)):
                        return replica
                wait, stream = exponential(stream)
                wait *= mean_wait
                if not elapsed + wait < span:
                    break
                elapsed += wait
                exposure += wait * share
                _, place, stream = next_to_ring(crowd, total, stream)
                old = int64(particles[uint64(place)])
                new, stream = _outcome(offsets, slots, old, stream)
                if new >= 0:
                    particles[uint64(place)] = new
                    if is_averaging:
                        _hand_over(occupation, averages, values, old, new, exposure / span)
                    continue

                if new <= OTHER_CLASS:
                    new = OTHER_CLASS - new
                else:
                    event = death_or_birth(new == KILL, particles, place, size, n_min, n_max, stream)
                    place, new, resampled, selected, stream = event
                    old = NOBODY if place == size else int64(particles[place])
                    size += (old == NOBODY) - (new == NOBODY)
                    resamplings, selections = resamplings + resampled, selections + selected
                source = outside if old == NOBODY else classes[old]
                target = outside if new == NOBODY else classes[new]
                if source != target:
                    place = move(crowd, place, source, target)
                    total = add_up(crowd, class_rates, outside)
                    mean_wait, share = 1 / total, 1 / size
                particles[place] = new
                if is_averaging:
                    _hand_over(occupation, averages, values, old, new, exposure / span)
            exposure = (exposure + (span - elapsed) * share) / span if span else share
            _record(particles[:size], values, exposure, rows, replica, record)
            write_tallies(rows, replica, record, size, resamplings, selections, n_min, n_max)
    return len(rows.sizes)


@inlined
def _place(start: Any, classes: Any, class_count: int, crowd: Crowd) -> int:
    size = 0
    crowd.edges[: class_count + 1] = 0
    for row in range(len(start)):
        state, count = start[row, 0], start[row, 1]
        crowd.particles[size : size + count] = state
        crowd.edges[classes[state] + 1] += count
        size += count
    for edge in range(class_count):
        crowd.edges[edge + 1] += crowd.edges[edge]
    return size


@inlined
def _outcome(offsets: Any, slots: Any, state: int, stream: Stream) -> tuple[int, Stream]:
    """The upper half of one product picks the slot, and the lower half picks between its two outcomes."""
    word, stream = bits(stream)
    first = uint64(offsets[uint64(state)])
    count = uint64(offsets[uint64(state + 1)]) - first
    slot = slots[first + high_product(word, count)]
    # Arithmetic in place of a branch, which the processor could not predict.
    return slot.second + (word * count < slot.threshold) * (int64(slot.first) - slot.second), stream


@inlined
def _hand_over(occupation: Floats, averages: Floats, values: Floats, old: int, new: int, exposure: float) -> None:
    """A stay counts for the exposure at its end less that at its beginning."""
    if old != NOBODY:
        _credit(occupation, averages, values, old, exposure)
    if new != NOBODY:
        _credit(occupation, averages, values, new, -exposure)


@inlined
def _credit(occupation: Floats, averages: Floats, values: Floats, state: int, exposure: float) -> None:
    if len(occupation):
        occupation[uint64(state)] += exposure
    for observable in range(len(averages)):
        averages[observable] += exposure * values[uint64(state), observable]


@uncounted
def _record(particles: Any, values: Floats, exposure: float, rows: Records, replica: int, record: int) -> None:
    counts, occupation = rows.counts[replica, record], rows.occupation[replica, record]
    if len(counts):
        for state in particles:
            counts[state] += 1
    if len(occupation):
        for state in particles:
            occupation[state] += exposure
        for state in range(len(occupation)):
            occupation[state] = min(max(occupation[state], 0.0), 1.0)
    for observable in range(values.shape[1]):
        total = 0.0
        for state in particles:
            total += values[state, observable]
        write_observable(rows, replica, record, observable, total, len(particles), exposure)
