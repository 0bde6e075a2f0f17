"""Products of nonnegative matrices, on floats or wide numbers, in which no entry is lost to underflow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import dgemm

from yaglom.fast.arithmetic import WIDE_ZERO, compiled, narrowed, negated, subtract_multiple
from yaglom.fast.wide import Packed, Wide, widened_floats
from yaglom.models.entries import Floats

type Matrix = NDArray[Any]

# Products of two entries above this are normal floats.
_SAFE = 2.0**-500
# A sum above this does not miss its terms below `_SAFE`.
_TRUSTED = 2.0**-420
_ROWS_TOGETHER = 8


def is_wide(matrix: Matrix) -> bool:
    return bool(matrix.dtype == np.complex128)


def as_wide(matrix: Matrix) -> Packed:
    return matrix if is_wide(matrix) else Wide.of(matrix.ravel()).data.reshape(matrix.shape)


def as_floats(matrix: Matrix) -> Floats:
    """Entries below the range of floats become 0."""
    return Wide(matrix.ravel()).floats().reshape(matrix.shape) if is_wide(matrix) else matrix


def narrowest(matrix: Packed) -> Matrix:
    """Floats, if they hold every entry."""
    floats = as_floats(matrix)
    return floats if np.count_nonzero(floats) == np.count_nonzero(matrix.real) else matrix


def product(a: Matrix, b: Matrix) -> Matrix:
    """BLAS does what it can on scaled rows and columns. A row that it cannot settle is done in wide numbers."""
    if not (is_wide(a) or is_wide(b)) and _least_positive(a) * _least_positive(b) >= _SAFE**2:
        return _float_product(a, b)
    a, b = as_wide(a), as_wide(b)
    (left, left_tops), (right, right_tops) = scaled_rows(a), scaled_rows(np.ascontiguousarray(b.T))
    scaled = _float_product(left, right.T)
    result = widened_floats(scaled.ravel(), np.add.outer(left_tops, right_tops).ravel()).data.reshape(scaled.shape)
    has_path = _float_product(np.sign(a.real), np.sign(b.real)) > 0
    unsettled = ((scaled < _TRUSTED) & has_path).any(axis=1)
    result[unsettled] = wide_product(a[unsettled], b)
    return result


def wide_product(a: Packed, b: Packed) -> Packed:
    result = np.full((len(a), b.shape[1]), WIDE_ZERO)
    _add_product(result.ravel(), a.ravel(), b.ravel(), len(a), b.shape[1])
    return result


def _float_product(a: Floats, b: Floats) -> Floats:
    """SciPy's BLAS, like the rest of the fast path: NumPy's own would leave a second set of threads spinning."""
    return dgemm(1.0, b.T, a.T).T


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
def _least_positive(matrix: Floats) -> float:
    # Positive floats order as their bits do, and taking 1 away sends zero to the top.
    least, one = np.full(1, 1.0), np.uint64(1)
    bits, lowest = matrix.ravel().view(np.uint64), least.view(np.uint64)[0]
    for place in range(len(bits)):
        lowest = min(lowest, bits[place] - one)
    least.view(np.uint64)[0] = lowest + one
    return least[0]


@compiled
def scaled_rows(matrix: Packed) -> tuple[Floats, Floats]:
    """Each row over its largest power of two, less the entries that this leaves below `_SAFE`, and the exponents."""
    floats, tops = np.empty(matrix.shape), np.full(len(matrix), WIDE_ZERO.imag)
    for x in range(len(matrix)):
        for z in range(matrix.shape[1]):
            tops[x] = max(tops[x], matrix[x, z].imag)
        for z in range(matrix.shape[1]):
            value = narrowed(complex(matrix[x, z].real, matrix[x, z].imag - tops[x]))
            floats[x, z] = value if value >= _SAFE else 0.0
    return floats, tops
