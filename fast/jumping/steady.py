"""A fixed number of particles whose clocks all ring at one rate, as in most Moran and Fleming–Viot systems.

The number of rings in a stretch of time is then Poisson, and the states do not depend on when they fall.
"""

import math
from typing import Any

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
from yaglom.fast.jumping.rate_classes import Crowd
from yaglom.fast.jumping.shared import (
    RINGS_BETWEEN_POLLS,
    death_or_birth,
    period_before,
    should_stop_at,
    uncounted,
)
from yaglom.fast.jumping.tables import KILL, Tables
from yaglom.fast.randomness import Stream, bits, exponential, high_product, poisson, replica_stream
from yaglom.fast.tallies import write_tallies
from yaglom.models.entries import Floats
from yaglom.models.particle_requests import Records

# After picking one of this many particles, a word has 53 bits left for the outcome.
_FEW = 1 << 11


@uncounted
def simulate_steady(
    tables: Tables, plan: Plan, first: int, crowd: Crowd, words: Any, rows: Records, control: Floats
) -> int:
    start, values, times, size, _, key = plan
    particles, places = crowd.particles, words[0]
    is_averaging = rows.occupation.shape[2] + rows.averages.shape[2] > 0
    is_few = size <= _FEW and not outgrows_cache(tables, size)
    for replica in range(len(rows.sizes)):
        stream = replica_stream(key, first + replica)
        # The moments of the rings have a stream of their own, so that asking for averages does not change the path.
        clock = replica_stream(key, ~(first + replica)) if is_averaging else stream
        place_start(start, particles)
        resamplings = selections = 0
        for record in range(len(times)):
            period = period_before(times, replica, record)
            occupation, averages = rows.occupation[replica, record], rows.averages[replica, record]
            mean = size * tables.class_rates[0] * period.span
            stretches = max(1, math.ceil(mean / RINGS_BETWEEN_POLLS))
            for stretch in range(stretches):
                if should_stop_at(control, period, period.span * stretch / stretches):
                    return replica
                rings, stream = poisson(stream, mean / stretches)
                exposure, scale = stretch / stretches / size, 0.0
                if is_averaging:
                    # The gaps between uniform points are exponentials over their sum, so these are drawn twice.
                    scale = 1 / (_sum_of_exponentials(clock, rings + 1) * stretches * size)
                for ring in range(rings):
                    if is_few:
                        word, stream = bits(stream)
                        place, word = int64(high_product(word, uint64(size))), word * uint64(size)
                    else:
                        if ring % BLOCK == 0:
                            stream = _draw_ahead(tables, particles, size, places, stream)
                        place = int64(places[uint64(ring) % uint64(BLOCK)])
                        word, stream = bits(stream)
                    new = outcome(tables, int64(particles[uint64(place)]), word)
                    if new < 0:
                        event = death_or_birth(new == KILL, particles, place, size, size, size, stream)
                        place, new, resampled, selected, stream = event
                        resamplings, selections = resamplings + resampled, selections + selected
                    if is_averaging:
                        gap, clock = exponential(clock)
                        exposure += gap * scale
                        hand_over(occupation, averages, values, int64(particles[uint64(place)]), new, exposure)
                    particles[uint64(place)] = new
                if is_averaging:
                    _, clock = exponential(clock)
            write_states(particles[:size], values, 1 / size, rows, replica, record)
            write_tallies(rows, replica, record, size, resamplings, selections, size, size)
    return len(rows.sizes)


@uncounted
def _sum_of_exponentials(stream: Stream, count: int) -> float:
    total = 0.0
    for _ in range(count):
        gap, stream = exponential(stream)
        total += gap
    return total


@inlined
def _draw_ahead(tables: Tables, particles: Any, size: int, places: Any, stream: Stream) -> Stream:
    for ring in range(BLOCK):
        word, stream = bits(stream)
        places[ring] = high_product(word, uint64(size))
    fetch_ahead(tables, particles, places)
    return stream
