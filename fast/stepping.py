"""Moving a law forward one step at a time, or one uniformised jump at a time. Nothing is subtracted."""

import numpy as np
from numba import uint64

from yaglom.fast.arithmetic import (
    WIDE_ZERO,
    compiled,
    minus_product,
    narrowed,
    negated,
    normalised,
    plus,
    times,
    widened,
)
from yaglom.fast.blocks import Block, Rows
from yaglom.fast.sparse_products import row_product, scaled_entries
from yaglom.fast.wide import Packed, Scalar, Wide, packed, scalars
from yaglom.models.entries import Floats, Indices

_TAIL = 2.0**-56
# On floats, each entry of the vector stays within this factor of its own scale. Entries of the matrix are held between
# `_LEAST_ENTRY` and its inverse, which then changes no sum that is in range, and keeps every product a normal float.
_RANGE = 2.0**300
_LEAST_ENTRY = 2.0**-700
_LEAST_FLOAT_STEPS = 8


class Stepper:
    """The stochastic matrix I − B/`rate`, on laws or `backward` on functions. Vectors end with the dead mass."""

    def __init__(self, block: Block, backward: bool = False) -> None:
        self.block = block
        if block.chain.is_discrete:
            self.rate, self.stay = scalars.one, block.stay
        else:
            self.rate = block.outflow.max() * 1.0625 or scalars.one
            self.stay = (Wide.full(block.size, self.rate) - block.outflow) / self.rate
        self.leak = Wide.full(block.size, 0) if backward else block.leak / self.rate
        self.work = block.size**2 / 4 if block.is_dense else len(block.edges.rates) + 3 * block.size
        self.steps_taken = 0
        if block.is_dense:
            jumps = block.chain.entries.jumps
            self._matrix = np.ascontiguousarray(jumps.T if backward else jumps).view()
            self._matrix.flags.writeable = False
        else:
            self._rows = self._with_cemetery(block.rows(left=not backward))

    def _with_cemetery(self, rows: Rows) -> Rows:
        leaking = np.flatnonzero(self.leak.positive).astype(np.uint32)
        starts = np.append(rows.starts, rows.starts[-1] + len(leaking))
        rates = np.append((Wide(rows.rates) / self.rate).data, self.leak.data[leaking])
        return Rows(starts, np.append(rows.columns, leaking), rates)

    def step(self, vector: Wide, count: int, total: Wide | None = None, weights: Wide | None = None) -> Wide:
        """The vector `count` steps on. Each one on the way is added to `total`, times its weight."""
        self.steps_taken += count
        moved = vector.copy()
        sums, factors = (moved.data, moved.data[:0]) if total is None or weights is None else (total.data, weights.data)
        if self.block.is_dense:
            rest = (self.stay.data, self.leak.data, packed(1 / self.rate))
            _dense_steps(moved.data, count, self._matrix, self.block.members, rest, sums, factors)
            return moved
        stay, done, pause = np.append(self.stay.data, 1), 0, _LEAST_FLOAT_STEPS
        while done < count:
            taken = 0
            if count - done >= _LEAST_FLOAT_STEPS:
                taken = _float_steps(moved.data, count - done, self._rows, stay, sums, factors[done:])
            pause = _LEAST_FLOAT_STEPS if taken >= _LEAST_FLOAT_STEPS else 2 * pause
            if taken < _LEAST_FLOAT_STEPS:
                more = min(pause, count - done - taken)
                _wide_steps(moved.data, more, self._rows, stay, sums, factors[done + taken :])
                taken += more
            done += taken
        return moved

    def advance(self, vector: Wide, duration: Scalar, most_steps: float) -> Wide | None:
        """The vector after `duration`, or None if the steps taken would pass `most_steps`."""
        if self.block.chain.is_discrete:
            return self.step(vector, int(duration))
        # A Poisson number of steps. The weights are normalised at the end, so e^(−mean) is never formed.
        mean, total, weight, weight_sum, taken = self.rate * duration, vector.copy(), scalars.one, scalars.one, 0
        count = int(mean + 8 * scalars.sqrt(mean)) + 16
        while self.steps_taken + count <= most_steps:
            factors = Wide.full(count, mean) / Wide.of(np.arange(taken + 1.0, taken + count + 1))
            weights = Wide(_running_products(factors.data)) * weight
            vector = self.step(vector, count, total, weights)
            taken, weight, weight_sum = taken + count, weights.at(count - 1), weight_sum + weights.sum()
            tail = weight * mean / (taken + 1 - mean)
            alive, can_die = vector[:-1].sum(), self.leak.positive.any()
            if tail * alive <= _TAIL * total[:-1].min() and (not can_die or tail <= _TAIL * total.at(-1)):
                return total / weight_sum
            count = max(16, taken // 8)
        return None


@compiled
def _running_products(factors: Packed) -> Packed:
    for index in range(1, len(factors)):
        factors[index] = times(factors[index - 1], factors[index])
    return factors


@compiled
def _float_steps(vector: Packed, count: int, rows: Rows, stay: Packed, total: Packed, weights: Packed) -> int:
    """Up to `count` steps with each state on a scale of its own, until one leaves its range. Gives the number taken."""
    starts, columns, _ = rows
    size, least = len(vector), np.inf
    x, y, sums, diagonal = np.empty(size), np.empty(size), np.zeros(size), np.empty(size)
    scales = np.empty(size, dtype=np.complex128)
    for state in range(size):
        least = min(least, vector[state].imag if vector[state].real else np.inf)
    if least == np.inf:
        return count
    for state in range(size):
        x[state], scales[state] = vector[state].real, complex(1, max(vector[state].imag, least))
        diagonal[state] = max(narrowed(stay[state]), _LEAST_ENTRY) if stay[state].real else 0.0
    values, exponent = scaled_entries(rows, scales, scales, _LEAST_ENTRY), weights[0].imag if len(weights) else 0.0
    taken = 0
    while taken < count and not (len(weights) and abs(weights[taken].imag - exponent) > 600):
        outside = 0
        for state in range(size):
            y[state] = row_product(starts, columns, values, x, state)
        for state in range(size):
            y[state] += diagonal[state] * x[state]
            outside += (y[state] > _RANGE) | ((y[state] < 1 / _RANGE) & (y[state] != 0))
        if outside:
            break
        x, y = y, x
        if len(weights):
            weight = narrowed(complex(weights[taken].real, weights[taken].imag - exponent))
            for state in range(size):
                sums[state] += weight * x[state]
        taken += 1
    for state in range(size):
        vector[state] = normalised(x[state], scales[state].imag)
        if len(weights):
            total[state] = plus(total[state], normalised(sums[state], scales[state].imag + exponent))
    return taken


@compiled
def _wide_steps(vector: Packed, count: int, rows: Rows, stay: Packed, total: Packed, weights: Packed) -> None:
    starts, columns, rates = rows
    inflow = np.empty(len(vector), dtype=np.complex128)
    for step in range(count):
        for state in range(len(vector)):
            inflow[state] = WIDE_ZERO
            for slot in range(uint64(starts[state]), uint64(starts[state + 1])):
                inflow[state] = minus_product(inflow[state], negated(vector[columns[slot]]), rates[slot])
        for state in range(len(vector)):
            vector[state] = plus(times(vector[state], stay[state]), inflow[state])
        for state in range(len(vector) if len(weights) else 0):
            total[state] = plus(total[state], times(vector[state], weights[step]))


@compiled
def _dense_steps(
    vector: Packed,
    count: int,
    matrix: Floats,
    members: Indices,
    rest: tuple[Packed, Packed, complex],
    total: Packed,
    weights: Packed,
) -> None:
    stay, leak, per_step = rest
    size = len(stay)
    inflow = np.empty(size, dtype=np.complex128)
    for step in range(count):
        dying = WIDE_ZERO
        for state in range(size):
            inflow[state] = WIDE_ZERO
            if leak[state].real != 0:
                dying = plus(dying, times(vector[state], leak[state]))
        for state in range(size):
            row, mass = matrix[members[state]], negated(vector[state])
            for target in range(size):
                inflow[target] = minus_product(inflow[target], mass, widened(row[uint64(members[target])]))
        for state in range(size):
            vector[state] = plus(times(vector[state], stay[state]), times(inflow[state], per_step))
        vector[size] = plus(vector[size], dying)
        for state in range(size + 1 if len(weights) else 0):
            total[state] = plus(total[state], times(vector[state], weights[step]))
