"""The transition matrix over a long time, by squaring a stochastic matrix that includes the cemetery.

Each square has its rows scaled back to sum 1. Rounding on the diagonal then cannot pose as killing, which is what
ruins a general matrix exponential on a stiff chain.
"""

from typing import Any

import numpy as np
from scipy.linalg.blas import dgemm

from yaglom.fast.arithmetic import WIDE_ZERO, compiled, negated, over, plus, subtract_multiple
from yaglom.fast.blocks import Block
from yaglom.fast.wide import Packed, Scalar, Wide
from yaglom.models.entries import row_pieces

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
        size = self.size
        if self._is_wide:
            square = Wide.full(size * size, 0)
            _add_product(square.data, self.matrix, self.matrix, size, size)
            _normalise_rows(square.data, size)
            self.matrix = square.floats() if _fits(square) else square.data
            return
        flipped = self.matrix.reshape(size, size).T
        product = dgemm(1.0, flipped, flipped).T
        product /= product.sum(axis=1, keepdims=True)
        self.matrix = product.ravel()
        if self.matrix.min(initial=1.0, where=self.matrix > 0) < 2.0**_SAFE_EXPONENT:
            self.matrix = Wide.of(self.matrix).data


def _fits(values: Wide) -> bool:
    return bool(values.data.imag.min(initial=0.0, where=values.positive) >= _SAFE_EXPONENT)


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
