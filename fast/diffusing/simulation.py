"""Whole replicas: steps, their refinement, and the records.

Drawing a step again because everyone died in it would condition on survival, and bias the weights upwards. So no
decision to halve a step looks at draws that it then replaces:

- At the start, and while steps are crowded with events, a trial is drawn and always thrown away. It decides the length.
- If all particles but the last die, their deaths stand. The last one's draw is dropped whatever it was, and it takes
  the step in two halves, with its copies. So there is always a survivor.
"""

import math

from numba import int64

from yaglom.fast.diffusing.moves import move
from yaglom.fast.diffusing.plans import (
    DOOMED,
    FIRST_OBSERVABLE,
    MAX_PIECES,
    STOPPED,
    TOO_FINE,
    Functions,
    Plan,
    Work,
    entry_kernel,
    fill,
    inline_kernel,
    report,
    spliced,
)
from yaglom.fast.diffusing.populations import Census, settle, swap
from yaglom.fast.randomness import Key, Stream, replica_stream
from yaglom.fast.replicas import should_stop
from yaglom.fast.tallies import write_tallies
from yaglom.models.entries import Floats, Indices
from yaglom.models.particle_requests import Records


@entry_kernel
def simulate(
    plan: Plan,
    functions: Functions,
    work: Work,
    start: Floats,
    times: Floats,
    step_counts: Indices,
    key: Key,
    first: int,
    rows: Records,
    control: Floats,
) -> int:
    """Returns the number of finished replicas. If that is not all, `work.fault` says why."""
    pieces, is_averaging = work.pieces, rows.averages.shape[2] > 0
    for replica in range(len(rows.sizes)):
        stream, census = replica_stream(key, first + replica), Census(_load(plan, work, start), 0, 0, 0)
        record, steps_left, now, h = int64(0), step_counts[0], 0.0, times[0] / step_counts[0]
        # A first step of no length finds the distances and rates at the start.
        pieces[0], depth, used, is_crowded, is_tried = 0.0, 1, 0, False, False
        while record < len(times):
            if depth:
                length, is_trial = pieces[depth - 1], is_crowded and not is_tried
                done = replica + (now / times[-1] if now else 0.0)
                census, is_busy, is_halved, stream = _step(
                    plan, functions, work, census, length, is_trial, now > 0, control, done, stream
                )
                is_tried, is_crowded = is_trial and not is_halved, is_busy or depth > 1 or length == 0
                if is_halved:
                    pieces[depth - 1] = pieces[depth] = length / 2
                    depth, used, is_crowded = depth + 1, used + 1, True
                    if depth == len(pieces) or used == MAX_PIECES:
                        report(work.fault, TOO_FINE, depth, work.particles[0], 0)
                elif not is_trial:
                    depth, now, is_crowded = depth - 1, now + length, is_crowded or used > 0
                    if is_averaging and not work.fault[0]:
                        _observe(functions, work, census.size)
                        for which in range(work.means.shape[1]):
                            mean = 0.5 * work.means[0, which] + 0.5 * work.means[1, which]
                            rows.averages[replica, record, which] += length * mean
            elif steps_left:
                pieces[0], depth, used, steps_left = h, 1, 0, steps_left - 1
            else:
                _record(plan, functions, work, census, times, rows, replica, record)
                now, record = times[record], record + 1
                if record < len(times):
                    steps_left, h = step_counts[record], (times[record] - now) / step_counts[record]
            if work.fault[0]:
                return replica
    return len(rows.sizes)


@inline_kernel
def _load(plan: Plan, work: Work, start: Floats) -> int:
    """A single point stands for `n_min` particles."""
    size, width = max(len(start), plan.n_min), work.particles.shape[2]
    for first in range(0, size, width):
        block = work.particles[first // width]
        for row in range(len(block)):
            for place in range(min(width, size - first)):
                block[row, place] = start[(first + place) * (len(start) > 1), row] if row < plan.dim else 1.0
    return size


@spliced
def _step(
    plan: Plan,
    functions: Functions,
    work: Work,
    census: Census,
    h: float,
    is_trial: bool,
    has_moved: bool,
    control: Floats,
    done: float,
    stream: Stream,
) -> tuple[Census, bool, bool, Stream]:
    """Also says whether there were more events than half the particles, and whether the step is to be halved."""
    particles, width = work.particles, work.particles.shape[2]
    size = min(census.size, width) if is_trial else census.size
    first, index, waiting, deaths, events, is_halved = 0, 0, int64(0), 0, 0, False
    while first < size and not _is_over(work, control, done):
        block, count = particles[index], min(width, size - first)
        found, stream = move(plan, functions, work, block, count, h, has_moved, is_trial, stream)
        for event in range(found):
            place = work.chosen[event]
            events += abs(work.fates[place])
            deaths += work.fates[place] == DOOMED and first + place < size - 1
        if is_trial:
            return census, 2 * events > size, 2 * events > size, stream
        if first + count == size and deaths == size - 1:
            count, found, is_halved = count - 1, count - 1, True
        for row in range(len(block)):
            for place in range(count):
                block[row, place] = work.moved[row, place]
        for event in range(found):
            swap(particles, first + work.chosen[event], waiting)
            work.pending[waiting] = work.fates[work.chosen[event]]
            waiting += 1
        first, index = first + width, index + 1
    census = Census(census.size, waiting, census.resamplings, census.selections)
    while census.waiting and not _is_over(work, control, done):
        census, stream = settle(particles, work.pending, census, plan.n_min, plan.n_max, stream)
    return census, 2 * events > size, is_halved, stream


@inline_kernel
def _is_over(work: Work, control: Floats, done: float) -> bool:
    if should_stop(control, done):
        work.fault[0] = STOPPED
    return work.fault[0] != 0


@inline_kernel
def _observe(functions: Functions, work: Work, size: int) -> None:
    width = work.particles.shape[2]
    for which in range(work.means.shape[1]):
        mean = 0.0
        for first in range(0, size, width):
            block, count, total = work.particles[first // width], min(width, size - first), 0.0
            fill(functions, FIRST_OBSERVABLE + which, -math.inf, block, count, work.values, work.fault)
            for place in range(count):
                total += work.values[0, place]
            mean += total
        work.means[0, which], work.means[1, which] = mean / size, work.means[0, which]


@spliced
def _record(
    plan: Plan,
    functions: Functions,
    work: Work,
    census: Census,
    times: Floats,
    rows: Records,
    replica: int,
    record: int,
) -> None:
    width, size = work.particles.shape[2], census.size
    write_tallies(rows, replica, record, size, census.resamplings, census.selections, plan.n_min, plan.n_max)
    for first in range(0, census.size if rows.positions.shape[2] else 0, width):
        block = work.particles[first // width]
        for place in range(min(width, census.size - first)):
            for axis in range(plan.dim):
                rows.positions[replica, record, first + place, axis] = block[axis, place]
    _observe(functions, work, census.size)
    span = times[record] - (times[record - 1] if record else 0.0)
    for which in range(work.means.shape[1]):
        rows.observables[replica, record, which] = mean = work.means[0, which]
        if rows.averages.shape[2]:
            rows.averages[replica, record, which] = rows.averages[replica, record, which] / span if span else mean
