"""The principal vectors of a small irreducible block, in one compiled call on plain floats.

B⁻¹ comes from an elimination that never subtracts, and is squared until its rows are multiples of one another. Rounding
moves each entry of its m-th power by about m times its own error, so the answer is kept only if a low power sufficed.
"""

import numpy as np

from yaglom.fast.arithmetic import ROUNDOFF, compiled, dot
from yaglom.models.entries import Floats

MOST_STATES = 96
# Products of three numbers in this range are far from underflow.
_TINY = 1e-80


@compiled
def principal_pair(rates: Floats, leak: Floats, kept: Floats, is_closed: bool, vectors: Floats, wanted: float) -> tuple:
    """Put the law and the right vector in the rows of `vectors`, and use up `rates`.

    Gives their relative error, which is infinite if it is not under `wanted`, the law's means of `leak` and `kept`, and
    the relative error of the first of those.
    """
    size, law, right, failure = len(leak), vectors[0], vectors[1], (np.inf, 0.0, 0.0, 0.0)
    error, dying = 4 * size * ROUNDOFF, leak.copy()
    if is_closed:
        # Die only at one state: the time spent in each from there is a multiple of the stationary law.
        dying[0] = kept[0]
    for row in range(size):
        if not kept[row] + leak[row] < 1 / _TINY:
            return failure
        law[row], right[row] = row == 0, 1
    inverse = inverse_of(rates, dying)
    if not is_tame(inverse.ravel(), False):
        return failure
    if not is_closed:
        error = _square_to_rank_one(inverse.copy(), rates, vectors, error, wanted)
    before, total = law.copy(), 0.0
    _times(before, inverse, law)
    least, most = np.inf, 0.0
    for row in range(size):
        least, most = min(least, before[row] / law[row]), max(most, before[row] / law[row])
        total += law[row]
    for row in range(size):
        law[row] /= total
    return error, dot(law, leak), dot(law, kept), 0.0 if is_closed else most / least - 1 + (8 + size) * ROUNDOFF


@compiled
def _square_to_rank_one(power: Floats, spare: Floats, vectors: Floats, error: float, wanted: float) -> float:
    size, law, right = len(power), vectors[0], vectors[1]
    while error < wanted:
        spread = _spread_of_rows(power, right)
        if spread < 1e-8:
            # One more square, of the first row and column, leaves the square of that spread.
            _times(power[0], power, law)
            for row in range(size):
                spare[0, row] = power[row, 0]
            for row in range(size):
                right[row] = dot(power[row], spare[0])
            return error
        for row in range(size):
            _times(power[row], power, spare[row])
        power, spare, scale = spare, power, 1 / spare[0, 0]
        for row in range(size):
            for column in range(size):
                power[row, column] *= scale
        if not is_tame(power.ravel(), False):
            break
        # Once the rows are close, a square forgets earlier errors instead of doubling them.
        error *= 2 if spread > 0.1 else 1.2
    return np.inf


@compiled
def inverse_of(rates: Floats, leak: Floats) -> Floats:
    """(diag(row sums + leak) − rates)⁻¹, by Gauss–Jordan with each pivot as a sum. It uses up its arguments."""
    size = len(leak)
    inverse = np.zeros((size, size))
    for row in range(size):
        inverse[row, row] = 1
    for pivot in range(size):
        total = leak[pivot]
        for column in range(pivot + 1, size):
            total += rates[pivot, column]
        leak[pivot] /= total
        for column in range(size):
            rates[pivot, column] /= total
            inverse[pivot, column] /= total
        for row in range(size):
            weight = rates[row, pivot]
            if row != pivot and weight != 0:
                leak[row] += weight * leak[pivot]
                for column in range(pivot + 1, size):
                    rates[row, column] += weight * rates[pivot, column]
                for column in range(pivot + 1):
                    inverse[row, column] += weight * inverse[pivot, column]
    return inverse


@compiled
def is_tame(values: Floats, allows_zero: bool) -> bool:
    """An inverse has a zero unless the chain is irreducible."""
    count = 0
    for value in values:
        count += int(((value > _TINY) & (value < 1 / _TINY)) | (allows_zero & (value == 0)))
    return count == len(values)


@compiled
def _spread_of_rows(matrix: Floats, first: Floats) -> float:
    """How far, relatively, any row is from a multiple of the first, which is left in `first`."""
    spread = 0.0
    for column in range(len(first)):
        first[column] = matrix[0, column]
    for row in range(1, len(first)):
        scale = first[0] / matrix[row, 0]
        for column in range(len(first)):
            ratio = matrix[row, column] * scale / first[column]
            spread = max(spread, abs(ratio - 1) / min(ratio, 1.0))
        if spread > 0.1:
            break
    return spread


@compiled
def _times(vector: Floats, matrix: Floats, product: Floats) -> None:
    for column in range(len(product)):
        product[column] = 0
    for row in range(len(vector)):
        weight = vector[row]
        for column in range(len(product)):
            product[column] += weight * matrix[row, column]
