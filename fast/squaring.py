"""The transition matrix over a long time, by squaring a stochastic matrix that includes the cemetery.

Each square has its rows scaled back to sum 1. Rounding on the diagonal then cannot pose as killing, which is what
ruins a general matrix exponential on a stiff chain.
"""

import copy

import numpy as np

from yaglom.fast.arithmetic import WIDE_ZERO, compiled, over, plus
from yaglom.fast.blocks import Block
from yaglom.fast.products import Matrix, as_wide, is_wide, narrowest, product, wide_product
from yaglom.fast.wide import Packed, Scalar, Wide, scalars
from yaglom.models.entries import Indices, row_pieces
from yaglom.models.rationals import ONE, Rational


class Power:
    """Starts as I − `step`·B, which is Q itself in discrete time. Held as floats whenever they lose nothing."""

    def __init__(self, block: Block, step: Scalar) -> None:
        self.matrix: Matrix = np.zeros((block.size + 1, block.size + 1))
        self.matrix[-1, -1] = 1
        stay = block.stay if block.chain.is_discrete else Wide.full(block.size, 1) - block.outflow * step
        places = np.arange(block.size)
        self._store(places, places, stay)
        self._store(places, np.full(block.size, -1), block.leak * step)
        for _, (sources, targets, rates) in block.pieces():
            inside = targets >= 0
            self._store(sources[inside], targets[inside], rates[inside] * step)

    def _store(self, rows: Indices, columns: Indices, values: Wide) -> None:
        stored = narrowest(values.data)
        if is_wide(stored) or is_wide(self.matrix):
            self.matrix, stored = as_wide(self.matrix), values.data
        self.matrix[rows, columns] = stored

    def applied_to(self, vector: Wide) -> Wide:
        image = Wide.full(len(vector), 0)
        for piece in row_pieces(*self.matrix.shape):
            image += Wide(wide_product(vector.data[None, piece], as_wide(self.matrix[piece]))[0])
        return image

    def square(self) -> None:
        self.matrix = self.times(self).matrix

    def times(self, other: Power) -> Power:
        result, matrix = copy.copy(self), product(self.matrix, other.matrix)
        if is_wide(matrix):
            _normalise_rows(matrix)
            matrix = narrowest(matrix)
        else:
            matrix /= matrix.sum(axis=1, keepdims=True)
        result.matrix = matrix
        return result

    def least_exponent(self) -> float:
        """Of the entries that floats cannot hold, or 0."""
        return float(self.matrix.imag.min(initial=0.0, where=self.matrix.real > 0)) if is_wide(self.matrix) else 0.0

    def alive(self) -> Wide:
        """The matrix without the cemetery."""
        return Wide(as_wide(self.matrix)[:-1, :-1])


def euler_step(fastest_rate: Scalar, duration: Scalar, size: int) -> Rational:
    """A power of two so short that I − step·B is exact to rounding, for the fastest rate and for the longest path."""
    return power_of_two_below(min(1 / fastest_rate, duration / size**2)) / 2**48


def power_of_two_below(value: Scalar) -> Rational:
    return (2 * ONE) ** (int(scalars.frexp(value)[1]) - 1)


@compiled
def _normalise_rows(matrix: Packed) -> None:
    for row in matrix:
        total = WIDE_ZERO
        for entry in row:
            total = plus(total, entry)
        for place in range(len(row)):
            row[place] = over(row[place], total)
