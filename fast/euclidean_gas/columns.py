"""Small loops over walkers, written so that they vectorise."""

import math

import numpy as np
from numba import uint64

from yaglom.fast.arithmetic import fused, inlined, power_of_two
from yaglom.models.caching import cached_njit
from yaglom.models.entries import Floats

# These functions allocate nothing, so they need not count references to their many arrays.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
in_place = cached_njit(**_OPTIONS)
# numba optimises all that a function calls once more with each caller, so a level that only passes on is spliced in.
spliced = cached_njit(**_OPTIONS, inline="always")
_reduction = cached_njit(**_OPTIONS, fastmath={"reassoc", "nsz"})

# A vectorised loop finishes one entry at a time unless its length is a multiple of this.
BLOCK = 32

_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471805599453, 2.3190468138462996e-17


@inlined
def exp(exponent: float) -> float:
    """Within two roundings for exponents up to 709, and 0 below the normal floats."""
    exponent = max(exponent, -720.0)
    twos = np.rint(exponent / _LOG_2_HIGH)
    rest = fused(-twos, _LOG_2_LOW, fused(-twos, _LOG_2_HIGH, exponent))
    series = 0.0
    for coefficient in _TAYLOR:
        series = fused(series, rest, coefficient)
    return series * power_of_two(twos)


@_reduction
def total(values: Floats, count: int) -> float:
    result = 0.0
    for i in range(count):
        result += values[i]
    return result


@_reduction
def sum_of_squares(values: Floats, count: int) -> float:
    result = 0.0
    for i in range(count):
        result += values[i] * values[i]
    return result


@inlined
def least(squares: Floats, count: int) -> float:
    """Floats from +0 up are ordered as their bits are, and a minimum of integers vectorises."""
    words = squares.view(np.int64)
    lowest = words[0]
    for i in range(count):
        lowest = min(lowest, words[i])
    return np.int64(lowest).view(np.float64)


@inlined
def centre(values: Floats, count: int, centred: Floats) -> float:
    """Subtract the mean, and return it. Measuring from the first value keeps every digit, however far off they sit."""
    origin = values[0]
    for i in range(count):
        centred[i] = values[i] - origin
    offset = total(centred, count) / count
    for i in range(count):
        centred[i] -= offset
    return origin + offset


@in_place
def first_beyond(values: Floats, count: int, limit: float) -> int:
    """The first column with an entry that is NaN or not under `limit` in size, or -1."""
    faults = 0
    for row in range(len(values)):
        for i in range(count):
            faults += not abs(values[row, i]) < limit
    for i in range(count if faults else 0):
        for row in range(len(values)):
            if not abs(values[row, i]) < limit:
                return i
    return -1


@in_place
def copy(source: Floats, target: Floats) -> None:
    for row in range(len(source)):
        for i in range(source.shape[1]):
            target[row, i] = source[row, i]


@inlined
def squared_distances(columns: Floats, walker: int, first: int, count: int, squares: Floats) -> int:
    """From one column to `count` others, infinite for itself. The sums round as those of `squared_distance` do.

    Both arrays need room for a `BLOCK` more. The squares are padded with infinities, and their new count is returned.
    """
    padded = (count + BLOCK - 1) // BLOCK * BLOCK
    for j in range(padded):
        squares[j] = 0.0 if (j < count) & (j != walker - first) else np.inf
    # Four axes at a time, so that a sum is stored a quarter as often.
    for axis in range(0, len(columns) - 3, 4):
        a, b, c, d = columns[axis], columns[axis + 1], columns[axis + 2], columns[axis + 3]
        own = a[walker], b[walker], c[walker], d[walker]
        for j in range(padded):
            at, square = uint64(first + j), squares[j]
            for gap in (a[at] - own[0], b[at] - own[1], c[at] - own[2], d[at] - own[3]):
                square = fused(gap, gap, square)
            squares[j] = square
    for axis in range(len(columns) // 4 * 4, len(columns)):
        row, mine = columns[axis, first:], columns[axis, walker]
        for j in range(padded):
            gap = row[j] - mine
            squares[j] = fused(gap, gap, squares[j])
    return padded


@inlined
def squared_distance(rows: Floats, i: int, j: int) -> float:
    """Here a point is a row, so that one picked at random lies in one cache line."""
    square = 0.0
    for axis in range(rows.shape[1]):
        gap = rows[uint64(j), axis] - rows[uint64(i), axis]
        square = fused(gap, gap, square)
    return square
