"""Many steps: of one swarm until it dies, or of a population of swarms in which the dead are replaced."""

import math
from typing import Any

import numpy as np
from numba import uint64

from yaglom.fast.euclidean_gas import swarm as codes
from yaglom.fast.euclidean_gas.columns import (
    centre,
    copy,
    first_beyond,
    in_place,
    spliced,
    sum_of_squares,
    total,
)
from yaglom.fast.euclidean_gas.companions import draw_companions
from yaglom.fast.euclidean_gas.potentials import box_barrier
from yaglom.fast.euclidean_gas.stages import blame, clone_and_move, find_living, measure
from yaglom.fast.euclidean_gas.swarm import FINE, STOPPED, Swarm
from yaglom.fast.euclidean_gas.trees import Tree
from yaglom.fast.randomness import Key, Stream, below, normal, replica_stream, uniform
from yaglom.fast.replicas import should_stop
from yaglom.fast.user_functions import Program, evaluate
from yaglom.models.entries import Floats
from yaglom.models.gas_requests import ALIVE, BEST, CLONING, E_V, V_V, V_X, W_B, GasRecords


@in_place
def _place(starts: tuple[Floats, Floats], replica: int, box: Floats, x: Floats, v: Floats, stream: Stream) -> Stream:
    """`starts` has positions and velocities for each replica, or one for all. Positions that it lacks are drawn."""
    positions, velocities = starts
    for i in range(x.shape[1]):
        for axis in range(len(x)):
            low, high = box[0, axis], box[1, axis]
            v[axis, i] = velocities[replica % len(velocities), i, axis] if len(velocities) else 0.0
            if len(positions):
                x[axis, i] = positions[replica % len(positions), i, axis]
            elif math.isfinite(low) and math.isfinite(high):
                share, stream = uniform(stream)
                x[axis, i] = min(max((1 - share) * low + share * high, low), high)
            else:
                z, stream = normal(stream)
                x[axis, i] = low + abs(z) if math.isfinite(low) else high - abs(z) if math.isfinite(high) else z
    return stream


@in_place
def observe(swarm: Swarm, k: int, U: Program, barrier: Program, record: Floats) -> int:
    """Measure a living swarm, and add its moments and its count to `record`."""
    (d, N), living, centred = swarm.x.shape, swarm.living, swarm.scratch[0]
    fault = measure(swarm, k, U)
    if fault:
        return fault
    far = first_beyond(swarm.points, k, codes.LARGEST_COORDINATE)
    if far >= 0:
        return blame(swarm.culprit, living[far], codes.FAR)
    fault = blame(swarm.culprit, first_beyond(swarm.v, N, codes.LARGEST_COORDINATE), codes.FAR)
    if fault:
        return fault
    for axis in range(d):
        centre(swarm.points[axis], k, centred)
        record[V_X] += sum_of_squares(centred, k) / N
        for i in range(k):
            swarm.scratch[1, i] = swarm.v[axis, uint64(living[i])]
        record[E_V] += centre(swarm.scratch[1], k, centred) ** 2
        record[V_V] += sum_of_squares(centred, k) / N
        if not swarm.settings[0].has_barrier:
            record[W_B] += box_barrier(swarm.points[axis], k, swarm.box[0, axis], swarm.box[1, axis]) / N
    if swarm.settings[0].has_barrier:
        failed = evaluate(barrier, swarm.points, swarm.values, k)
        if failed >= 0:
            return blame(swarm.culprit, living[failed], codes.BARRIER_FAILED)
        for i in range(k):
            if not swarm.values[0, i] >= 0:
                return blame(swarm.culprit, living[i], codes.BARRIER)
        record[W_B] += total(swarm.values[0], k) / N
    record[ALIVE] += k
    return FINE


@spliced
def advance(
    swarm: Swarm, tree: Tree, k: int, F: Program, stream: Stream, control: Floats, done: float
) -> tuple[int, Stream]:
    """Draw and take the step from a swarm that has been observed."""
    gas, (d, N) = swarm.settings[0], swarm.x.shape
    together = 2 if gas.rate_d == gas.rate_c else 1
    for draw in range(0, 2, together):
        rate, chosen = gas.rate_c if draw else gas.rate_d, swarm.chosen[draw : draw + together]
        stream = draw_companions(swarm.points, k, rate, chosen, tree, stream, control, done)
    if should_stop(control, done):
        return STOPPED, stream
    passed = 0
    for i in range(N if k < N else 0):
        if passed < k and swarm.living[passed] == i:
            passed += 1
        else:
            donor, stream = below(stream, k)
            swarm.companion[i] = swarm.living[donor]
    for i in range(N):
        swarm.u_gate[i], stream = uniform(stream)
    for kind in range(2 + gas.is_euler):
        for axis in range(d):
            noise = swarm.noise[kind, axis]
            for i in range(N):
                noise[i], stream = normal(stream)
    return clone_and_move(swarm, k, F), stream


@in_place
def _cloning_frequency(will_clone: Any, k: int) -> float:
    """The share of the living that cloned. The dead always do."""
    count = 0
    for i in range(len(will_clone)):
        count += will_clone[i]
    return (count - (len(will_clone) - k)) / k


@in_place
def begin(starts: tuple[Floats, Floats], key: Key, replica: int, box: Floats, x: Floats, v: Floats) -> Stream:
    """Place a replica's swarms, and give its stream."""
    stream = replica_stream(key, replica)
    for member in range(len(x)):
        stream = _place(starts, replica, box, x[member], v[member], stream)
    return stream


@in_place
def run_swarms(
    swarm: Swarm, tree: Tree, programs: Any, starts: Any, key: Key, first: int, rows: GasRecords, control: Floats
) -> tuple[int, int, int]:
    """Returns the number of finished replicas, and the fault that ended the next one, with its step."""
    (d, N), steps = swarm.x.shape, rows.series.shape[1] - 1
    for row in range(len(rows.series)):
        stream = _place(starts, first + row, swarm.box, swarm.x, swarm.v, replica_stream(key, first + row))
        series, best, k = rows.series[row], np.inf, N
        for step in range(steps + 1):
            k = find_living(swarm.x, swarm.box, swarm.living) if k >= 2 else 0
            if k >= 2:
                fault = observe(swarm, k, programs[0], programs[2], series[step])
                if fault:
                    return row, fault, step
                for i in range(k):
                    if swarm.measures[0, i] < best:
                        best = swarm.measures[0, i]
                        for axis in range(d):
                            rows.best_x[row, axis] = swarm.points[axis, i]
            series[step, BEST] = best
            if k >= 2 and step < steps:
                fault, stream = advance(swarm, tree, k, programs[1], stream, control, row + step / steps)
                if fault:
                    return row, fault, step
                series[step, CLONING] = _cloning_frequency(swarm.will_clone, k)
        for i in range(N):
            for axis in range(d):
                rows.x[row, i, axis], rows.v[row, i, axis] = swarm.x[axis, i], swarm.v[axis, i]
    return len(rows.series), FINE, 0


@in_place
def run_population(
    swarm: Swarm,
    tree: Tree,
    programs: Any,
    states: Floats,
    survivors: Any,
    stream: Stream,
    series: Floats,
    deaths: Any,
    control: Floats,
    done: int,
) -> tuple[int, int]:
    """Fleming–Viot in discrete time: all swarms step, and each that died becomes a copy of a random survivor.

    `states` is [x or v, swarm, axis, walker]. `series` gets sums over the swarms before each step, and `deaths` those
    lost in it. If all are lost, the step is tried again from where it began. Returns a fault and its step.
    """
    size, steps = states.shape[1], len(series)
    for step in range(steps):
        count = 0
        for member in range(size):
            copy(states[0, member], swarm.x)
            copy(states[1, member], swarm.v)
            k = find_living(swarm.x, swarm.box, swarm.living)
            fault = observe(swarm, k, programs[0], programs[2], series[step])
            if not fault:
                fault, stream = advance(swarm, tree, k, programs[1], stream, control, done + step / steps)
            if fault:
                return fault, step
            series[step, CLONING] += _cloning_frequency(swarm.will_clone, k)
            if find_living(swarm.x, swarm.box, swarm.living) >= 2:
                copy(swarm.x, states[0, member])
                copy(swarm.v, states[1, member])
                survivors[count] = member
                count += 1
        deaths[step], passed = size - count, 0
        for member in range(size if count else 0):
            if passed < count and survivors[passed] == member:
                passed += 1
            else:
                parent, stream = below(stream, count)
                for part in range(2):
                    copy(states[part, survivors[parent]], states[part, member])
    return FINE, 0
