"""Moving a law forward one step at a time, or one uniformised jump at a time. Nothing is subtracted."""

import numpy as np

from yaglom.fast.arithmetic import compiled, narrowed, over, times
from yaglom.fast.blocks import Block
from yaglom.fast.step_kernels import SparseStep, dense_steps, float_steps, wide_steps
from yaglom.fast.wide import Packed, Scalar, Wide, packed, scalars

_TAIL = 2.0**-56
_LEAST_FLOAT_STEPS = 4


class Stepper:
    """The stochastic matrix I − B/`rate`, on laws or `backward` on functions. Vectors end with the dead mass.

    Work is counted in units of about half a nanosecond: `step_work` for a step on floats, and `work` for all so far.
    """

    def __init__(self, block: Block, backward: bool = False) -> None:
        self.block, self.backward, self.steps, self.work = block, backward, 0, 0.0
        if block.chain.is_discrete:
            self.rate, self.stay = scalars.one, block.stay
        else:
            self.rate = block.outflow.max() * 1.0625 or scalars.one
            self.stay = (Wide.full(block.size, self.rate) - block.outflow) / self.rate
        self.leak = Wide.full(block.size, 0) if backward else block.leak / self.rate
        if block.is_dense:
            jumps = block.chain.entries.jumps
            self._matrix = np.ascontiguousarray(jumps.T if backward else jumps).view()
            self._matrix.flags.writeable = False
            self.step_work = block.size * (len(block.chain) / 2 + 30)
        else:
            self._sparse = self._sparse_step()
            diagonals = len(self._sparse.offsets)
            self.step_work = 0.5 * (diagonals or 5 * len(self._sparse.jumps) / block.size) * block.size + block.size

    def _sparse_step(self) -> SparseStep:
        size, (starts, targets, rates) = self.block.size, self.block.rows(left=self.backward)
        sources = np.repeat(np.arange(size, dtype=np.uint32), np.diff(starts))
        shifts = targets + np.uint32(size) - sources
        is_used = np.zeros(2 * size, dtype=bool)
        is_used[shifts] = True
        offsets = lanes = np.zeros(0, dtype=np.int64)
        if np.count_nonzero(is_used) * size <= 3 * len(targets):
            offsets, lanes = np.flatnonzero(is_used) - size, (np.cumsum(is_used) - 1)[shifts]
        jumps = (Wide(rates) / self.rate).data
        return SparseStep(sources, targets, jumps, self.stay.data, self.leak.data, offsets, lanes.astype(np.uint32))

    def step(self, vector: Wide, count: int, total: Wide | None = None, weights: Wide | None = None) -> Wide:
        """The vector `count` steps on. Each one on the way is added to `total`, times its weight."""
        return self._last_two(vector, count, total, weights)[1]

    def _last_two(self, vector: Wide, count: int, total: Wide | None, weights: Wide | None) -> tuple[Wide, Wide]:
        before, moved = vector.copy(), vector.copy()
        sums, factors = (moved.data, moved.data[:0]) if total is None or weights is None else (total.data, weights.data)
        self.steps, self.work = self.steps + count, self.work + count * self.step_work + 100_000
        if self.block.is_dense:
            rest = (self.stay.data, self.leak.data, packed(1 / self.rate))
            dense_steps(moved.data, before.data, count, self._matrix, self.block.members, rest, sums, factors)
            return before, moved
        # Scaling the matrix for floats costs about as much as a wide step.
        done, pause, wide_work = 0, _LEAST_FLOAT_STEPS, 8 * len(self._sparse.jumps) + 12 * len(vector)
        while done < count:
            taken = float_steps(moved.data, before.data, count - done, self._sparse, sums, factors[done:])
            done, more = done + taken, 0
            pause = _LEAST_FLOAT_STEPS if taken >= _LEAST_FLOAT_STEPS else 2 * pause
            if taken < _LEAST_FLOAT_STEPS and (more := min(pause, count - done)):
                wide_steps(moved.data, before.data, more, self._sparse, sums, factors[done:])
            done, self.work = done + more, self.work + (1 + more) * wide_work
        return before, moved

    def advance(self, vector: Wide, duration: Scalar, most_steps: float) -> Wide | None:
        """The vector after `duration`, or None if that takes more than `most_steps`."""
        mean = self.rate * duration
        if mean > most_steps:
            return None
        if self.block.chain.is_discrete:
            return self.step(vector, int(duration))
        # A Poisson number of steps. The weights are normalised at the end, so e^(−mean) is never formed.
        total, weight, weight_sum, taken = vector.copy(), scalars.one, scalars.one, 0
        count = int(mean + 9 * scalars.sqrt(mean)) + 16
        while taken + count <= most_steps:
            weights = poisson_weights(mean, taken, count) * weight
            before, vector = self._last_two(vector, count, total, weights)
            taken, weight, weight_sum = taken + count, weights.at(count - 1), weight_sum + weights.sum()
            # No later step multiplies an entry by more than this one did at most, as the matrix is nonnegative.
            ratio = mean / (taken + 1) * max(1, _largest_ratio(vector.data, before.data))
            if ratio < 1 and _largest_ratio((vector * (weight / (1 - ratio))).data, total.data) <= _TAIL:
                return total / weight_sum
            count = max(16, taken // 8)
        return None


def poisson_weights(mean: Scalar, taken: int, count: int) -> Wide:
    """The probabilities of the next `count` numbers of jumps, over that of `taken` jumps."""
    return Wide(_running_products((Wide.full(count, mean) / Wide.of(np.arange(taken + 1.0, taken + count + 1))).data))


@compiled
def _largest_ratio(a: Packed, b: Packed) -> float:
    """Of the entries where a is positive."""
    largest = 0.0
    for index in range(len(a)):
        if a[index].real:
            largest = max(largest, narrowed(over(a[index], b[index])) if b[index].real else np.inf)
    return largest


@compiled
def _running_products(factors: Packed) -> Packed:
    for index in range(1, len(factors)):
        factors[index] = times(factors[index - 1], factors[index])
    return factors
