"""Products of nonnegative matrices, on floats or wide numbers, in which no entry is lost to underflow."""

from typing import Any

import numpy as np
from numba import uint64
from numpy.typing import NDArray
from scipy.linalg.blas import dgemm

from yaglom.fast.arithmetic import ZERO_EXPONENT, compiled, narrowed, normalised, power_of_two
from yaglom.fast.wide import Packed, Wide, widened_floats
from yaglom.models.caching import cached_njit
from yaglom.models.entries import Floats, Mask

type Matrix = NDArray[Any]

# Products of two entries above this are normal floats.
_SAFE = 2.0**-500
# A sum above this does not miss its terms below `_SAFE`.
_TRUSTED = 2.0**-420
_PANEL = 192
_CHUNK = 32
_NEGLIGIBLE_BITS = 80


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


def panels(size: int) -> list[slice]:
    return [slice(first, first + _PANEL) for first in range(0, size, _PANEL)]


def product(a: Matrix, b: Matrix) -> Matrix:
    """BLAS does what it can on each scaled tile. An entry that it cannot settle is summed from its largest terms."""
    if not (is_wide(a) or is_wide(b)) and _least_positive(a) * _least_positive(b) >= _SAFE**2:
        return _float_product(a, b)
    result = np.empty((len(a), b.shape[1]), dtype=np.complex128)
    for columns in panels(b.shape[1]):
        right = as_wide(np.ascontiguousarray(b[:, columns].T))
        # Moving the size of each row of b over to a lets floats hold any product that is near rank one.
        sizes = right.imag.max(axis=0)
        right_floats, right_tops = scaled_rows(right - 1j * np.where(sizes > ZERO_EXPONENT / 2, sizes, 0))
        right_floats, right_chunks = np.ascontiguousarray(right_floats.T), None
        for rows in panels(len(a)):
            left = as_wide(np.ascontiguousarray(a[rows]))
            left_floats, left_tops = scaled_rows(left + 1j * sizes)
            scaled = _float_product(left_floats, right_floats)
            tops = np.add.outer(left_tops, right_tops)
            tile = widened_floats(scaled.ravel(), tops.ravel()).data.reshape(scaled.shape)
            if (unsettled := scaled < _TRUSTED).any():
                right_chunks = right_chunks or _in_chunks(right)
                _settle(tile, unsettled, _in_chunks(left), right_chunks)
            result[rows, columns] = tile
    return result


def _float_product(a: Floats, b: Floats) -> Floats:
    """SciPy's BLAS, like the rest of the fast path: NumPy's own would leave a second set of threads spinning."""
    return dgemm(1.0, b.T, a.T).T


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
    floats, tops = np.empty(matrix.shape), np.full(len(matrix), ZERO_EXPONENT)
    for x in range(len(matrix)):
        for z in range(matrix.shape[1]):
            tops[x] = max(tops[x], matrix[x, z].imag)
        for z in range(matrix.shape[1]):
            value = narrowed(complex(matrix[x, z].real, matrix[x, z].imag - tops[x]))
            floats[x, z] = value if value >= _SAFE else 0.0
    return floats, tops


@cached_njit(nogil=True, fastmath=True)
def _in_chunks(matrix: Packed) -> tuple[Floats, Floats, Floats]:
    """The mantissas and the exponents of rows that are padded to whole chunks, and each chunk's largest exponent."""
    rows, size = matrix.shape
    count = -(-size // _CHUNK)
    mantissas, exponents = np.empty((rows, count * _CHUNK)), np.empty((rows, count * _CHUNK))
    tops = np.empty((rows, count))
    for row in range(rows):
        for place in range(size):
            mantissas[row, place], exponents[row, place] = matrix[row, place].real, matrix[row, place].imag
        for place in range(size, count * _CHUNK):
            mantissas[row, place], exponents[row, place] = 0.0, ZERO_EXPONENT
        for chunk in range(count):
            top = ZERO_EXPONENT
            for step in range(_CHUNK):
                top = max(top, exponents[row, uint64(chunk * _CHUNK + step)])
            tops[row, chunk] = top
    return mantissas, exponents, tops


@cached_njit(nogil=True, fastmath={"nnan", "nsz"})
def _settle(tile: Packed, unsettled: Mask, left: tuple, right: tuple) -> None:
    """Each entry starts from the chunk that promises most, and passes over those that cannot matter beside it."""
    (a, a_exponents, a_tops), (b, b_exponents, b_tops) = left, right
    count, lanes = a_tops.shape[1], np.empty(_CHUNK)
    for row in range(len(a)):
        for column in range(len(b)):
            if not unsettled[row, column]:
                continue
            best, most = 0, ZERO_EXPONENT / 2
            for chunk in range(count):
                if a_tops[row, chunk] + b_tops[column, chunk] > most:
                    best, most = chunk, a_tops[row, chunk] + b_tops[column, chunk]
            top = ZERO_EXPONENT / 2
            for step in range(_CHUNK):
                lanes[step] = 0.0
            for turn in range(count if most > top else 0):
                chunk = uint64(best + turn if best + turn < count else best + turn - count)
                if a_tops[row, chunk] + b_tops[column, chunk] < top - _NEGLIGIBLE_BITS:
                    continue
                first, earlier = chunk * uint64(_CHUNK), top
                for step in range(_CHUNK):
                    place = first + uint64(step)
                    top = max(top, a_exponents[row, place] + b_exponents[column, place])
                shrink = power_of_two(earlier - top)
                for step in range(_CHUNK):
                    place = first + uint64(step)
                    scale = power_of_two(a_exponents[row, place] + b_exponents[column, place] - top)
                    lanes[step] = lanes[step] * shrink + a[row, place] * b[column, place] * scale
            total = 0.0
            for step in range(_CHUNK):
                total += lanes[step]
            tile[row, column] = normalised(total, top)
