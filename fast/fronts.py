"""Elimination on one dense front, without subtraction (Grassmann, Taksar and Heyman).

A front is an M-matrix, flat and by rows: its off-diagonal entries are ≤ 0, and `kill` holds its row sums. A pivot is
not read from the diagonal but rebuilt as kill − Σ off-diagonal, so every step adds numbers of one sign. With
`signed`, pivots are read from the diagonal as usual, and one that is not positive rejects a trial shift.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types, uint64
from numba.extending import overload

from yaglom.fast.arithmetic import compiled, minus, minus_dot, minus_product, over, subtract_multiple, summing
from yaglom.fast.blas import update_after_block
from yaglom.models.entries import Floats

_BLOCK = 96
# Below so many multiplications, a call to BLAS costs more than it saves.
_LEAST_BLAS_WORK = 40_000
_ROWS_TOGETHER = 8


@compiled
def _eliminate_rows(front: Any, stride: int, first: int, last: int, end: int, kill: Any, signed: bool) -> bool:
    """Eliminate pivots `first` to `last` in the square from `first` to `end`. `kill` counts from `first`."""
    # Several rows share each pass over the finished ones, which keeps a large front from waiting on memory.
    for top in range(first, end, _ROWS_TOGETHER):
        bottom = min(top + _ROWS_TOGETHER, end)
        for pivot in range(first, min(bottom, last)):
            diagonal = pivot * stride + pivot
            if pivot >= top:
                if not signed:
                    total = kill[uint64(pivot - first)]
                    for step in range(1, end - pivot):
                        total = minus(total, front[uint64(diagonal + step)])
                    front[uint64(diagonal)] = total
                if not front[uint64(diagonal)].real > 0:
                    return False
            for row in range(max(top, pivot + 1), bottom):
                place = row * stride + pivot
                if front[uint64(place)].real != 0:
                    factor = front[uint64(place)] = over(front[uint64(place)], front[uint64(diagonal)])
                    subtract_multiple(front, place + 1, front, diagonal + 1, end - pivot - 1, factor)
                    kill[uint64(row - first)] = minus_product(
                        kill[uint64(row - first)], factor, kill[uint64(pivot - first)]
                    )
    return True


@compiled
def _eliminate_blocks(front: Floats, size: int, pivots: int, kill: Floats, signed: bool) -> bool:
    outside, scratch = np.empty(_BLOCK), np.empty(3, dtype=np.int32)
    width = _BLOCK if size > 600 else _BLOCK // 3
    for first in range(0, pivots, width):
        last = min(first + width, pivots)
        # To the diagonal block, a jump to any later state is as good as killing.
        for row in range(first, last):
            outside[row - first] = kill[row] - _sum(front, row * size + last, size - last)
        if not _eliminate_rows(front, size, first, last, last, outside, signed):
            return False
        if last < size:
            update_after_block(front, size, first, last, scratch)
        for row in range(first + 1, size):
            kill[row] = minus_dot(kill[row], front, row * size + first, kill, first, min(row, last) - first)
    return True


@summing
def _sum(values: Floats, first: int, count: int) -> float:
    total = 0.0
    for step in range(count):
        total += values[uint64(first + step)]
    return total


def eliminate(front: Any, size: int, pivots: int, kill: Any, signed: bool) -> bool:
    """Overwrite a front with the LU factors of its first `pivots` states and the chain left on the others."""
    return _eliminate_rows(front, size, 0, pivots, size, kill, signed)


def _eliminate_floats(front: Floats, size: int, pivots: int, kill: Floats, signed: bool) -> bool:
    if pivots < 4 or pivots * size * size < _LEAST_BLAS_WORK:
        return _eliminate_rows(front, size, np.int64(0), pivots, size, kill, signed)
    return _eliminate_blocks(front, size, pivots, kill, signed)


@overload(eliminate, strict=False, jit_options={"forceinline": True})
def _choose_elimination(front: Any, size: Any, pivots: Any, kill: Any, signed: Any) -> Callable[..., bool]:
    return eliminate if isinstance(front.dtype, types.Complex) else _eliminate_floats
