"""The compiled loops of a `Stepper`.

Each moves `vector` in place, leaves in `before` what it was one step earlier, and adds every step to `total`, times its
weight, unless there are no `weights`.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from yaglom.fast.arithmetic import (
    WIDE_ZERO,
    compiled,
    dot,
    inlined,
    minus_product,
    narrowed,
    negated,
    normalised,
    plus,
    times,
    widened,
)
from yaglom.fast.wide import Packed
from yaglom.models.entries import Floats, Indices

# On floats, each entry of the vector stays within this factor of its own scale. Entries of the matrix are held between
# `_LEAST_ENTRY` and its inverse, which then changes no sum that is in range, and keeps every product a normal float.
_RANGE = 2.0**300
_LEAST_ENTRY = 2.0**-700
_TILE = 1024


class SparseStep(NamedTuple):
    """The probabilities of one step. Jumps go by source, since a loop that scatters them has no branch to mispredict.

    If they lie on a few diagonals, as on a lattice, `offsets` has each target less source, and `lanes` each jump's
    place in that list. Loops along diagonals vectorise.
    """

    sources: Indices
    targets: Indices
    jumps: Packed
    stay: Packed
    leak: Packed
    offsets: Indices
    lanes: Indices


@compiled
def float_steps(vector: Packed, before: Packed, count: int, step: SparseStep, total: Packed, weights: Packed) -> int:
    """Up to `count` steps with each state on a scale of its own, until one leaves its range. Gives the number taken."""
    size, least = len(step.stay), np.inf
    x, y, sums, scales = np.empty(size + 1), np.empty(size + 1), np.zeros(size + 1), np.empty(size + 1)
    for state in range(size + 1):
        least = min(least, vector[state].imag if vector[state].real else np.inf)
    for state in range(size + 1):
        x[state], scales[state] = vector[state].real, max(vector[state].imag, least if least < np.inf else 0.0)
    jumps, stay, leak = _scaled(step, scales)
    taken, exponent = 0, weights[0].imag if len(weights) else 0.0
    while taken < count and not (len(weights) and abs(weights[taken].imag - exponent) > 600):
        if len(step.offsets):
            _along_diagonals(x, y, jumps, stay, step.offsets)
        else:
            _scatter(x, y, jumps, stay, step.sources, step.targets)
        y[size], outside = x[size] + dot(leak, x), 0
        for state in range(size + 1):
            outside += (y[state] > _RANGE) | ((y[state] < 1 / _RANGE) & (y[state] != 0))
        if outside:
            break
        x, y = y, x
        if len(weights):
            weight = narrowed(complex(weights[taken].real, weights[taken].imag - exponent))
            for state in range(size + 1):
                sums[state] += weight * x[state]
        taken += 1
    for state in range(size + 1):
        vector[state], before[state] = normalised(x[state], scales[state]), normalised(y[state], scales[state])
        if len(weights):
            total[state] = plus(total[state], normalised(sums[state], scales[state] + exponent))
    return taken


@inlined
def _clamped(value: complex, exponent: float) -> float:
    scaled = narrowed(complex(value.real, value.imag + exponent))
    return min(max(scaled, _LEAST_ENTRY), 1 / _LEAST_ENTRY) if value.real else 0.0


@compiled
def _scaled(step: SparseStep, scales: Floats) -> tuple[Floats, Floats, Floats]:
    """The jumps, by diagonal and target if there are diagonals, and the chances of staying and of dying."""
    size, has_diagonals = len(step.stay), len(step.offsets) > 0
    jumps = np.zeros(len(step.offsets) * size if has_diagonals else len(step.jumps))
    for slot in range(len(step.jumps)):
        source, target = step.sources[slot], step.targets[slot]
        place = step.lanes[slot] * size + target if has_diagonals else slot
        jumps[uint64(place)] = _clamped(step.jumps[slot], scales[source] - scales[target])
    stay, leak = np.empty(size), np.empty(size)
    for state in range(size):
        stay[state] = _clamped(step.stay[state], 0.0)
        leak[state] = _clamped(step.leak[state], scales[state] - scales[size])
    return jumps, stay, leak


@compiled
def _along_diagonals(x: Floats, y: Floats, jumps: Floats, stay: Floats, offsets: Indices) -> None:
    size = len(stay)
    for first in range(0, size, _TILE):
        last = min(first + _TILE, size)
        for place in range(last - first):
            state = uint64(first + place)
            y[state] = stay[state] * x[state]
        for lane in range(len(offsets)):
            offset = offsets[lane]
            begin = max(first, offset)
            for place in range(min(last, size + offset) - begin):
                target = begin + place
                y[uint64(target)] += jumps[uint64(lane * size + target)] * x[uint64(target - offset)]


@compiled
def _scatter(x: Floats, y: Floats, jumps: Floats, stay: Floats, sources: Indices, targets: Indices) -> None:
    for state in range(len(stay)):
        y[state] = stay[state] * x[state]
    for slot in range(len(jumps)):
        y[targets[slot]] += jumps[slot] * x[sources[slot]]


@compiled
def wide_steps(vector: Packed, before: Packed, count: int, step: SparseStep, total: Packed, weights: Packed) -> None:
    size = len(step.stay)
    for taken in range(count):
        for state in range(size + 1):
            before[state] = vector[state]
        for state in range(size):
            vector[state] = times(before[state], step.stay[state])
        for state in range(size):
            if step.leak[state].real:
                vector[size] = plus(vector[size], times(before[state], step.leak[state]))
        for slot in range(len(step.jumps)):
            target = step.targets[slot]
            vector[target] = minus_product(vector[target], negated(before[step.sources[slot]]), step.jumps[slot])
        for state in range(size + 1 if len(weights) else 0):
            total[state] = plus(total[state], times(vector[state], weights[taken]))


@compiled
def dense_steps(
    vector: Packed,
    before: Packed,
    count: int,
    matrix: Floats,
    members: Indices,
    rest: tuple[Packed, Packed, complex],
    total: Packed,
    weights: Packed,
) -> None:
    stay, leak, per_step = rest
    size = len(stay)
    inflow, floats = np.empty(size, dtype=np.complex128), np.empty(len(matrix))
    for step in range(count):
        dying = WIDE_ZERO
        for state in range(size):
            if leak[state].real != 0:
                dying = plus(dying, times(vector[state], leak[state]))
        if not _float_inflow(vector, matrix, members, per_step, floats, inflow):
            for state in range(size):
                inflow[state] = WIDE_ZERO
            for state in range(size):
                row, mass = matrix[members[state]], negated(vector[state])
                for target in range(size if mass.real else 0):
                    inflow[target] = minus_product(inflow[target], mass, widened(row[uint64(members[target])]))
        for state in range(size + 1):
            before[state] = vector[state]
        for state in range(size):
            vector[state] = plus(times(vector[state], stay[state]), times(inflow[state], per_step))
        vector[size] = plus(vector[size], dying)
        for state in range(size + 1 if len(weights) else 0):
            total[state] = plus(total[state], times(vector[state], weights[step]))


@compiled
def _float_inflow(
    vector: Packed, matrix: Floats, members: Indices, per_step: complex, sums: Floats, inflow: Packed
) -> bool:
    """The product on floats. False unless each of its entries is far above what underflow could take from it."""
    top = WIDE_ZERO.imag
    for state in range(len(members)):
        top = max(top, vector[state].imag)
    for target in range(len(sums)):
        sums[target] = 0.0
    for state in range(len(members)):
        row, mass = matrix[members[state]], narrowed(complex(vector[state].real, vector[state].imag - top))
        for target in range(len(sums) if mass else 0):
            sums[target] += mass * row[target]
    least = 1e-280 * max(1.0, 1 / narrowed(per_step))
    for state in range(len(members)):
        if not least < sums[members[state]] < np.inf:
            return False
        inflow[state] = normalised(sums[members[state]], top)
    return True
