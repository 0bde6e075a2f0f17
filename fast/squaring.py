"""The transition matrix over a long time, by squaring a stochastic matrix that includes the cemetery.

Each square has its rows scaled back to sum 1. Rounding on the diagonal then cannot pose as killing, which is what
ruins a general matrix exponential on a stiff chain.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from yaglom.fast.arithmetic import WIDE_ZERO, compiled, over, plus
from yaglom.fast.products import Matrix, as_floats, as_wide, is_wide, panels, product
from yaglom.fast.stepping import Stepper, poisson_weights
from yaglom.fast.wide import Packed, Scalar, Wide, scalar, scalars
from yaglom.models.errors import SizeError
from yaglom.models.rationals import ONE, Rational

MAX_SQUARED_STATES = 3_000
MAX_LOG = 1e280
# Over a time in which any path that matters makes this share of a jump, this many jumps are exact to rounding.
SHARE_OF_A_JUMP, SERIES_JUMPS = 2.0**-8, 6


@dataclass(frozen=True)
class Power:
    """The probabilities of moving between the members of a block, as floats if they lose nothing, and of dying."""

    matrix: Matrix
    dead: Wide

    @staticmethod
    def first(stepper: Stepper, step: Rational) -> Power:
        """Q itself, or in continuous time the kernel over a `step` as short as `first_step` gives."""
        jump, size = _one_jump(stepper), stepper.block.size
        if stepper.block.chain.is_discrete:
            return jump
        weights = poisson_weights(stepper.rate * scalar(step), 0, SERIES_JUMPS)
        matrix, dead = np.empty((size, size), dtype=np.complex128), Wide.full(size, 0)
        for rows in panels(size):
            term = as_wide(np.eye(len(matrix[rows]), size + 1, rows.start))
            total = Wide(term.ravel())
            for place in range(SERIES_JUMPS):
                term = jump.applied_to(term)
                total += Wide(term.ravel()) * weights.at(place)
            sums = total.data.reshape(term.shape)
            matrix[rows], dead.data[rows] = sums[:, :-1], sums[:, -1]
        del jump
        return _stochastic(matrix, dead)

    def applied_to(self, vectors: Packed, backward: bool = False) -> Packed:
        """The images of rows that end with the dead mass. They are laws, or `backward` functions."""
        images, alive = vectors.copy(), _narrowed(np.ascontiguousarray(vectors[:, :-1]))
        if backward:
            images[:, :-1] = as_wide(product(self.matrix, np.ascontiguousarray(alive.T))).T
        else:
            images[:, :-1] = as_wide(product(alive, self.matrix))
            images[:, -1] = self._dead_after(alive, Wide(vectors[:, -1].copy())).data
        return images

    def times(self, other: Power) -> Power:
        return _stochastic(product(self.matrix, other.matrix), other._dead_after(self.matrix, self.dead))

    def _dead_after(self, laws: Matrix, before: Wide) -> Wide:
        return before + Wide(as_wide(product(laws, _narrowed(self.dead.data[:, None]))).ravel())

    def top_exponent(self) -> float:
        """The power of two in the largest entry."""
        if is_wide(self.matrix):
            return float(self.matrix.imag.max())
        return Wide.of(self.matrix.max()).top_exponent()


def squares(stepper: Stepper, vector: Wide, durations: list[Rational]) -> Iterator[tuple[Power, Rational, list[Wide]]]:
    """Each square in turn, its time, and the vector after the increasing `durations` that are under twice that."""
    block, step = stepper.block, ONE
    if block.size > MAX_SQUARED_STATES:
        raise SizeError(
            f"this time is too many steps away, and {block.size:,} states are past the limit of "
            f"{MAX_SQUARED_STATES:,} for squaring; ask for an earlier time" + ", or give start=" * stepper.backward
        )
    if not block.chain.is_discrete:
        step = first_step(stepper.rate, scalar(durations[0]), block.size)
    power, counts = Power.first(stepper, step), [int(duration // step) for duration in durations]
    results = np.array([_nudged(stepper, vector, duration % step).data for duration in durations])
    for bit in range(counts[-1].bit_length()):
        if bit:
            power = power.times(power)
            if is_wide(power.matrix):
                refuse_past_range(_largest_exponent(power.matrix.ravel()))
        if due := [place for place, count in enumerate(counts) if count >> bit & 1]:
            results[due] = power.applied_to(results[due], stepper.backward)
        yield power, step * 2**bit, [Wide(row) for row, count in zip(results, counts, strict=True) if count >> bit < 2]


def first_step(fastest_rate: Scalar, duration: Scalar, size: int) -> Rational:
    """A power of two that is short enough for the series, both for the fastest rate and for the longest path."""
    return power_of_two_below(SHARE_OF_A_JUMP * min(1 / fastest_rate, duration / size))


def power_of_two_below(value: Scalar) -> Rational:
    return (2 * ONE) ** (int(scalars.frexp(value)[1]) - 1)


def refuse_past_range(log: Scalar) -> None:
    if abs(log) > MAX_LOG:
        raise SizeError(f"a number at this time has a logarithm past the limit of ±{MAX_LOG:g}")


def _nudged(stepper: Stepper, vector: Wide, duration: Rational) -> Wide:
    """The vector after less than a first step."""
    if not duration:
        return vector
    total, weights = vector.copy(), poisson_weights(stepper.rate * scalar(duration), 0, SERIES_JUMPS)
    stepper.step(vector, SERIES_JUMPS, total, weights)
    return total / (1 + weights.sum())


def _one_jump(stepper: Stepper) -> Power:
    block = stepper.block
    matrix = np.full((block.size, block.size), WIDE_ZERO)
    np.fill_diagonal(matrix, stepper.stay.data)
    for _, (sources, targets, rates) in block.pieces():
        inside = targets >= 0
        matrix[sources[inside], targets[inside]] = (rates[inside] / stepper.rate).data
    return Power(_narrowed(matrix), block.leak / stepper.rate)


def _stochastic(matrix: Matrix, dead: Wide) -> Power:
    """Scales the rows of `matrix` in place."""
    if is_wide(matrix):
        _normalise_rows(matrix, dead.data)
        return Power(_narrowed(matrix), dead)
    totals = matrix.sum(axis=1) + dead.floats()
    matrix /= totals[:, None]
    return Power(matrix, dead / Wide.of(totals))


def _narrowed(matrix: Packed) -> Matrix:
    """Floats, if their products are floats too."""
    return as_floats(matrix) if _largest_exponent(matrix.ravel()) < 490 else matrix


@compiled
def _largest_exponent(entries: Packed) -> float:
    """In absolute value, of the entries that are not zero."""
    largest = 0.0
    for entry in entries:
        largest = max(largest, abs(entry.imag) if entry.real else 0.0)
    return largest


@compiled
def _normalise_rows(matrix: Packed, dead: Packed) -> None:
    for row in range(len(matrix)):
        total = dead[row]
        for entry in matrix[row]:
            total = plus(total, entry)
        dead[row] = over(dead[row], total)
        for place in range(matrix.shape[1]):
            matrix[row, place] = over(matrix[row, place], total)
