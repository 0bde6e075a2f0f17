"""Moving a law forward one step at a time, or one uniformised jump at a time. Nothing is subtracted."""

import numpy as np
from numba import uint64

from yaglom.fast.arithmetic import WIDE_ZERO, compiled, minus_product, negated, plus, times, widened
from yaglom.fast.blocks import Block
from yaglom.fast.wide import Packed, Scalar, Wide, packed, scalars
from yaglom.models.entries import Floats, Indices

_TAIL = 2.0**-56


class Stepper:
    """The stochastic matrix I − B/`rate`. Vectors have one more entry than the block: the dead mass."""

    def __init__(self, block: Block) -> None:
        self.block = block
        if block.chain.is_discrete:
            self.rate, self.stay = scalars.one, block.stay
        else:
            self.rate = block.outflow.max() * 1.0625 or scalars.one
            self.stay = (Wide.full(block.size, self.rate) - block.outflow) / self.rate
        self.leak = block.leak / self.rate
        self.work = block.size**2 / 4 if block.is_dense else len(block.edges.rates) + 3 * block.size
        self.steps_taken = 0

    def step(self, vector: Wide, count: int, total: Wide | None = None, weights: Wide | None = None) -> Wide:
        """The vector `count` steps on. Each one on the way is added to `total`, times its weight."""
        block, none = self.block, np.zeros(0, dtype=np.int64)
        sources, targets, rates = (none, none, Wide.full(0, 0)) if block.is_dense else block.edges
        matrix = block.chain.entries.jumps if block.is_dense else _NO_MATRIX
        self.steps_taken += count
        moved = vector.copy()
        _steps(
            moved.data,
            count,
            (matrix, block.members, sources, targets, rates.data),
            (self.stay.data, self.leak.data, packed(1 / self.rate)),
            (rates if total is None else total).data,
            (rates[:0] if weights is None else weights).data,
        )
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


_NO_MATRIX = np.zeros((0, 0))
_NO_MATRIX.flags.writeable = False


@compiled
def _running_products(factors: Packed) -> Packed:
    for index in range(1, len(factors)):
        factors[index] = times(factors[index - 1], factors[index])
    return factors


@compiled
def _steps(
    vector: Packed,
    count: int,
    jumps: tuple[Floats, Indices, Indices, Indices, Packed],
    rest: tuple[Packed, Packed, complex],
    total: Packed,
    weights: Packed,
) -> None:
    matrix, members, sources, targets, rates = jumps
    stay, leak, per_step = rest
    size = len(stay)
    inflow = np.empty(size, dtype=np.complex128)
    for step in range(count):
        dying = WIDE_ZERO
        for state in range(size):
            inflow[state] = WIDE_ZERO
            if leak[state].real != 0:
                dying = plus(dying, times(vector[state], leak[state]))
        for state in range(size if len(matrix) else 0):
            row, mass = matrix[members[state]], negated(vector[state])
            for target in range(size):
                inflow[target] = minus_product(inflow[target], mass, widened(row[uint64(members[target])]))
        for edge in range(len(rates)):
            target = uint64(targets[edge])
            inflow[target] = minus_product(inflow[target], negated(vector[uint64(sources[edge])]), rates[edge])
        for state in range(size):
            vector[state] = plus(times(vector[state], stay[state]), times(inflow[state], per_step))
        vector[size] = plus(vector[size], dying)
        for state in range(size + 1 if len(weights) else 0):
            total[state] = plus(total[state], times(vector[state], weights[step]))
