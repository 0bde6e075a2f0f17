"""The transition matrix over a long time, by squaring a stochastic matrix that includes the cemetery.

Each square has its rows scaled back to sum 1. Rounding on the diagonal then cannot pose as killing, which is what
ruins a general matrix exponential on a stiff chain.
"""

import copy
from typing import Any

import numpy as np
from scipy.linalg.blas import dgemm

from yaglom.fast.arithmetic import WIDE_ZERO, compiled, negated, over, plus, subtract_multiple
from yaglom.fast.blocks import Block
from yaglom.fast.wide import Packed, Scalar, Wide, scalars
from yaglom.models.entries import row_pieces
from yaglom.models.rationals import ONE, Rational

# Products of two entries above 2 to this power are normal floats.
_SAFE_EXPONENT = -500
_ROWS_TOGETHER = 8


class Power:
    """Starts as I − `step`·B, which is Q itself in discrete time. Held as floats whenever they lose nothing."""

    def __init__(self, block: Block, step: Scalar) -> None:
        self.size = size = block.size + 1
        stay = block.stay if block.chain.is_discrete else Wide.full(block.size, 1) - (block.inside + block.leak) * step
        self.matrix: Any = np.zeros(size * size)
        places = np.arange(block.size)
        self._store(places * size + places, stay)
        self._store(places * size + block.size, block.leak * step)
        self._store(np.array([size * size - 1]), Wide.full(1, 1))
        for _, (sources, targets, rates) in block.pieces():
            inside = targets >= 0
            self._store(sources[inside] * size + targets[inside], rates[inside] * step)

    @property
    def _is_wide(self) -> bool:
        return bool(self.matrix.dtype == np.complex128)

    def _store(self, places: Any, values: Wide) -> None:
        if not self._is_wide and not _fits(values):
            self.matrix = Wide.of(self.matrix).data
        self.matrix[places] = values.data if self._is_wide else values.floats()

    def applied_to(self, vector: Wide) -> Wide:
        image, size = Wide.full(self.size, 0), self.size
        for piece in row_pieces(size, size):
            rows = self.matrix[piece.start * size : piece.stop * size]
            _add_product(image.data, vector.data[piece], rows if self._is_wide else Wide.of(rows).data, 1, size)
        return image

    def square(self) -> None:
        self.matrix = self._product(self)

    def times(self, other: "Power") -> "Power":
        product = copy.copy(self)
        product.matrix = self._product(other)
        return product

    def least_exponent(self) -> float:
        return _least_exponent(Wide(self.matrix)) if self._is_wide else _SAFE_EXPONENT

    def alive(self) -> Wide:
        """The matrix without the cemetery."""
        return Wide(self._widened().reshape(self.size, self.size)[:-1, :-1])

    def _widened(self) -> Packed:
        return self.matrix if self._is_wide else Wide.of(self.matrix).data

    def _product(self, other: "Power") -> Any:
        size = self.size
        if self._is_wide or other._is_wide:
            wide = Wide.full(size * size, 0)
            _add_product(wide.data, self._widened(), other._widened(), size, size)
            _normalise_rows(wide.data, size)
            return wide.floats() if _fits(wide) else wide.data
        product = dgemm(1.0, other.matrix.reshape(size, size).T, self.matrix.reshape(size, size).T).T
        product /= product.sum(axis=1, keepdims=True)
        flat = product.ravel()
        return flat if flat.min(initial=1.0, where=flat > 0) >= 2.0**_SAFE_EXPONENT else Wide.of(flat).data


def euler_step(fastest_rate: Scalar, duration: Scalar, size: int) -> Rational:
    """A power of two so short that I − step·B is exact to rounding, for the fastest rate and for the longest path."""
    return power_of_two_below(min(1 / fastest_rate, duration / size**2)) / 2**48


def power_of_two_below(value: Scalar) -> Rational:
    return (2 * ONE) ** (int(scalars.frexp(value)[1]) - 1)


def _fits(values: Wide) -> bool:
    return _least_exponent(values) >= _SAFE_EXPONENT


def _least_exponent(values: Wide) -> float:
    return float(values.data.imag.min(initial=0.0, where=values.positive))


@compiled
def _add_product(result: Packed, a: Packed, b: Packed, rows: int, columns: int) -> None:
    inner = len(b) // columns
    for top in range(0, rows, _ROWS_TOGETHER):
        for middle in range(inner):
            for row in range(top, min(top + _ROWS_TOGETHER, rows)):
                if a[row * inner + middle].real != 0:
                    factor = negated(a[row * inner + middle])
                    subtract_multiple(result, row * columns, b, middle * columns, columns, factor)


@compiled
def _normalise_rows(matrix: Packed, size: int) -> None:
    for row in range(size):
        total = WIDE_ZERO
        for place in range(row * size, (row + 1) * size):
            total = plus(total, matrix[place])
        for place in range(row * size, (row + 1) * size):
            matrix[place] = over(matrix[place], total)
