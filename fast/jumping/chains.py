"""The particle system on a finite chain, exact in law.

The particles' states lie in one array, sorted by rate class. An event draws a class by its share of the total rate, a
particle in it uniformly, and an outcome from that state's alias table. None of this depends on the number of particles.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numba import int64, uint64

from yaglom.fast.arithmetic import inlined
from yaglom.fast.jumping.chain_steps import (
    BLOCK,
    Plan,
    fetch_ahead,
    hand_over,
    outcome,
    outgrows_cache,
    place_start,
    write_states,
)
from yaglom.fast.jumping.leap_tables import Leaps, leaps_if_quicker
from yaglom.fast.jumping.leaps import Diary, simulate_leaps
from yaglom.fast.jumping.rate_classes import Crowd, add_up, move, new_crowd, next_to_ring
from yaglom.fast.jumping.shared import (
    NOBODY,
    RANG,
    STOPPED,
    Watch,
    death_or_birth,
    period_before,
    uncounted,
    wait_for_ring,
)
from yaglom.fast.jumping.steady import simulate_steady
from yaglom.fast.jumping.tables import KILL, OTHER_CLASS, Tables, chain_tables
from yaglom.fast.randomness import Stream, bits, replica_stream, seed_key
from yaglom.fast.tallies import write_tallies
from yaglom.models.entries import Floats
from yaglom.models.limits import MAX_PARTICLE_EVENTS, refuse_above
from yaglom.models.particle_requests import Layout, Records, Request


@dataclass(frozen=True, eq=False)
class ChainJob:
    layout: Layout
    tables: Tables
    plan: Plan
    leaps: Leaps | None

    @classmethod
    def of(cls, request: Request, like: Self | None = None) -> Self:
        tables = like.tables if like else chain_tables(request.model, request.n_min == request.n_max)
        least_events = request.n_min * float(tables.class_rates[-1]) * float(request.times[-1])
        refuse_above(MAX_PARTICLE_EVENTS, least_events, "events in one replica")
        occupied = np.flatnonzero(request.start)
        occupied = occupied[np.argsort(tables.classes[occupied], kind="stable")]
        start = np.column_stack([occupied, request.start[occupied]])
        values = np.reshape(list(request.observables.values()), (-1, len(request.model))).T.copy()
        plan = Plan(start, values, request.times, request.n_min, request.n_max, seed_key(request.seed))
        return cls(request.layout, tables, plan, leaps_if_quicker(request, tables.class_rates))

    def allocate(self, count: int) -> Records:
        return self.layout.allocate(count)

    def run(self, first: int, rows: Records, control: Floats) -> int:
        if self.leaps:
            size = self.plan.n_max
            particles, diary = np.empty(size, np.uint32), Diary.allocate(size, len(self.tables.classes))
            return simulate_leaps(self.leaps, self.plan, first, particles, diary, rows, control)
        class_count = len(self.tables.class_rates)
        loop = simulate_steady if class_count == 1 and self.plan.n_min == self.plan.n_max else _simulate
        crowd, words = new_crowd(self.plan.n_max, class_count), np.empty((4, BLOCK), np.uint64)
        return loop(self.tables, self.plan, first, crowd, words, rows, control)


@uncounted
def _simulate(tables: Tables, plan: Plan, first: int, crowd: Crowd, words: Any, rows: Records, control: Floats) -> int:
    start, values, times, n_min, n_max, key = plan
    classes, class_rates, particles = tables.classes, tables.class_rates, crowd.particles
    # Small systems draw no words ahead, since a short replica would waste them.
    block = BLOCK if outgrows_cache(tables, n_max) else 0
    is_averaging = rows.occupation.shape[2] + rows.averages.shape[2] > 0
    outside, watch = len(class_rates), Watch(0.0, 0.0, 0)
    for replica in range(len(rows.sizes)):
        stream = replica_stream(key, first + replica)
        size = place_start(start, particles)
        _find_edges(start, classes, crowd.edges[: outside + 1])
        total = add_up(crowd, class_rates, outside)
        resamplings = selections = ahead = 0
        for record in range(len(times)):
            period, watch = period_before(times, replica, record), Watch(0.0, 0.0, watch.until_poll - size)
            occupation, averages = rows.occupation[replica, record], rows.averages[replica, record]
            mean_wait, share = 1 / total, 1 / size
            while True:
                status, watch, stream = wait_for_ring(period, watch, mean_wait, share, 1, control, stream)
                if status != RANG:
                    break
                if block and not ahead:
                    ahead, stream = block, _draw_ahead(tables, crowd, total, words, stream)
                if block:
                    ahead -= 1
                    class_word, place_word = words[0, uint64(ahead)], words[1, uint64(ahead)]
                else:
                    class_word, stream = bits(stream)
                    place_word, stream = bits(stream)
                _, place = next_to_ring(crowd, outside, total, class_word, place_word)
                old = int64(particles[uint64(place)])
                word, stream = bits(stream)
                new = outcome(tables, old, word)
                if new >= 0:
                    particles[uint64(place)] = new
                    if is_averaging:
                        hand_over(occupation, averages, values, old, new, watch.exposure / period.span)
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
                    hand_over(occupation, averages, values, old, new, watch.exposure / period.span)
            if status == STOPPED:
                return replica
            write_states(particles[:size], values, watch.exposure, rows, replica, record)
            write_tallies(rows, replica, record, size, resamplings, selections, n_min, n_max)
    return len(rows.sizes)


@inlined
def _find_edges(start: Any, classes: Any, edges: Any) -> None:
    edges[:] = 0
    for row in range(len(start)):
        edges[classes[start[row, 0]] + 1] += start[row, 1]
    for edge in range(1, len(edges)):
        edges[edge] += edges[edge - 1]


@inlined
def _draw_ahead(tables: Tables, crowd: Crowd, total: float, words: Any, stream: Stream) -> Stream:
    """The words for a block of rings. The places that they pick will shift by then, but seldom by a cache line."""
    for ring in range(BLOCK):
        words[0, ring], stream = bits(stream)
        words[1, ring], stream = bits(stream)
        words[2, ring] = next_to_ring(crowd, len(tables.class_rates), total, words[0, ring], words[1, ring])[1]
    fetch_ahead(tables, crowd.particles, words[2])
    return stream
