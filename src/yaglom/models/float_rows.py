"""Compiled passes over the rows of a matrix of floats, which copy, check and sum them.

Adding and removing a number above a row's total rounds each entry to a grid on which sums are exact. What that rounding
leaves is 16 orders smaller, so its own sum is good to about 30 digits of the total.
"""

import math

import numpy as np

from yaglom.models.caching import cached_njit
from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.rationals import float_rounding

# The rows of a table that has a column for each state. SUM is first the sum on the grid, and FINE what that leaves out.
DIAGONAL, COUNT, SUM, FINE, TOTAL, REMAINDER_ERROR, ROW_ERROR = range(TABLE_ROWS := 7)

# Only the sums may be reordered, and a function without a setting of its own takes its caller's.
_strict = cached_njit(nogil=True, error_model="numpy", fastmath=False, forceinline=True)
_summing = cached_njit(nogil=True, error_model="numpy", fastmath={"reassoc"})
_float_rounding = _strict(float_rounding)


@_summing
def split_dense(matrix: Floats, jumps: Floats, is_discrete: bool, table: Floats) -> int:
    """Copy all but the diagonal to `jumps`. Gives how many those are, or −1 if one is not a finite number ≥ 0."""
    size, stored = len(matrix), 0
    for row in range(size):
        diagonal = table[DIAGONAL, row] = matrix[row, row]
        total = table[TOTAL, row] = 1.0 if is_discrete else -diagonal
        coarse_sum, fine_sum, count, sound = 0.0, 0.0, 0, 0
        for column in range(size):
            value = matrix[row, column]
            value = jumps[row, column] = 0.0 if column == row else value
            coarse, fine = _on_grid(value, total)
            coarse_sum, fine_sum = coarse_sum + coarse, fine_sum + fine
            count, sound = count + (value > 0), sound + _is_sound(value)
        if sound < size:
            return -1
        table[COUNT, row], table[SUM, row], table[FINE, row] = count, coarse_sum, fine_sum
        stored += count
    return stored


@_strict
def split_sparse(values: Floats, columns: Indices, starts: Indices, is_discrete: bool, table: Floats) -> int:
    """The same in place, for the arrays of a CSR matrix with no duplicates. Zeros go too."""
    stored = end = np.uint64(0)
    for row in range(len(starts) - 1):
        first, end, diagonal = end, np.uint64(starts[row + 1]), 0.0
        for slot in range(first, end):
            diagonal = values[slot] if columns[slot] == row else diagonal
        total = table[TOTAL, row] = 1.0 if is_discrete else -diagonal
        coarse_sum = fine_sum = 0.0
        for slot in range(first, end):
            value = 0.0 if columns[slot] == row else values[slot]
            if not _is_sound(value):
                return -1
            coarse, fine = _on_grid(value, total)
            coarse_sum, fine_sum = coarse_sum + coarse, fine_sum + fine
            values[stored], columns[stored] = value, columns[slot]
            stored += np.uint64(value > 0)
        starts[row + 1] = stored
        table[DIAGONAL, row], table[COUNT, row] = diagonal, starts[row + 1] - starts[row]
        table[SUM, row], table[FINE, row] = coarse_sum, fine_sum
    return starts[-1]


@_strict
def complete_rows(
    table: Floats, stay: Floats, kill: Floats, has_kill: bool, is_discrete: bool, epsilon: float, derived: Mask
) -> tuple[int, float]:
    """Put what each row lacks, unless that is only rounding, in `kill`, or if that was given in `stay`.

    Gives the first state for which that cannot be done, or −1, and what it lacks: NaN if its diagonal is at fault.
    """
    has_totals = is_discrete or (not has_kill and np.count_nonzero(table[DIAGONAL]) > 0)
    for row in range(len(stay)):
        diagonal, total = table[DIAGONAL, row], table[TOTAL, row]
        coarse_sum, fine_sum = table[SUM, row], table[FINE, row]
        table[SUM, row] = coarse_sum + fine_sum
        if not has_totals:
            continue
        if not _is_sound(diagonal if is_discrete else abs(diagonal)):
            return row, math.nan
        stay[row] = diagonal if is_discrete else 0.0
        for value in (stay[row], kill[row], -total):
            coarse, fine = _on_grid(abs(value), total)
            coarse_sum, fine_sum = coarse_sum + np.sign(value) * coarse, fine_sum + np.sign(value) * fine
        defect = -coarse_sum - fine_sum
        if abs(defect) <= total * _float_rounding(table[COUNT, row] + 1, epsilon):
            table[ROW_ERROR, row] = defect / (1 - defect) if is_discrete else 0.0
            continue
        if not defect > 0 or (has_kill and stay[row] != 0):
            return row, -math.inf if math.isnan(defect) else defect
        if has_kill:
            stay[row] = defect
        else:
            kill[row] = defect
        derived[row], table[REMAINDER_ERROR, row] = True, ((-coarse_sum - defect) - fine_sum) / defect
    return -1, 0.0


@_strict
def _on_grid(value: float, total: float) -> tuple[float, float]:
    grid = min(2 * total, 2.0**1023) if total > 0 else 0.0
    coarse = (value + grid) - grid
    return coarse, value - coarse


@_strict
def _is_sound(value: float) -> bool:
    return (value >= 0) & (value < math.inf)
