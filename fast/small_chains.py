"""The QSD of a small irreducible chain in one compiled call, since the general route costs a millisecond to set up.

B⁻¹ comes from an elimination that never subtracts, and is squared until its rows are multiples of one another. Rounding
moves each entry of its m-th power by about m times its own error, so the answer is kept only if a low power sufficed.
"""

import math

import numpy as np

from yaglom.fast.arithmetic import ROUNDOFF, compiled
from yaglom.models.chain import Chain
from yaglom.models.entries import Floats, Indices
from yaglom.models.numbers import Rounded
from yaglom.models.results import FAST_DIGITS, QSD
from yaglom.models.scaled import Scaled

MOST_STATES = 96
_WANTED = 2e-11
# Products of three numbers in this range are far from underflow.
_TINY = 1e-80


def small_qsd(chain: Chain) -> QSD | None:
    """The only QSD, or None if the general route is needed."""
    entries, live = chain.entries, chain.live
    if not (1 < len(live) <= len(chain) <= MOST_STATES) or entries.jump_exponents is not None or chain.branches:
        return None
    if entries.kill.exponent.any() or entries.stay.exponent.any():
        return None
    jumps = entries.jumps if entries.is_dense else entries.jumps.toarray()
    law, decay, survival = _principal(jumps, entries.kill.mantissa, entries.stay.mantissa, live)
    if not decay > 0:
        return None
    if not chain.is_discrete:
        if decay > 700:
            return None
        rate, survival, period = decay, math.exp(-decay), 1
    else:
        rate, survival = (-math.log1p(-decay), 1 - decay) if decay < 0.5 else (-math.log(survival), survival)
        period = 1 if entries.stay.mantissa[live].any() else chain.classes.period(0)
    values = {"decay_rate": rate, "survival": survival, "mean_lifetime": 1 / decay, "distribution": law}
    numbers = {name: Rounded(Scaled.from_floats(value)) for name, value in values.items()}
    return QSD(chain.live_states, numbers, FAST_DIGITS, chain.time, period)


@compiled
def _principal(jumps: Floats, kill: Floats, stay: Floats, live: Indices) -> tuple[Floats, float, float]:
    """The law, and its mean rates of leaking and of not leaking. The first rate is 0 if there is no answer."""
    size = len(live)
    rates, leak, kept, law = np.empty((size, size)), np.empty(size), np.empty(size), np.zeros(size)
    for row in range(size):
        leak[row], kept[row], column = kill[live[row]], stay[live[row]], 0
        for state in range(len(jumps)):
            rate = jumps[live[row], state]
            if column < size and live[column] == state:
                rates[row, column] = rate
                kept[row] += rate
                column += 1
            else:
                leak[row] += rate
        if kept[row] + leak[row] > 1 / _TINY:
            return law, 0.0, 0.0

    power, spare = _inverse(rates, leak.copy()), rates
    if not _is_tame(power):
        return law, 0.0, 0.0
    error = 4 * size * ROUNDOFF
    while error < _WANTED:
        spread = _spread_of_rows(power, law)
        if spread < 1e-7:
            # One more square, of the first row, leaves the square of that spread.
            _times(law.copy(), power, law)
            law /= _dot(law, np.ones(size))
            return law, _dot(law, leak), _dot(law, kept)
        for row in range(size):
            _times(power[row], power, spare[row])
        power, spare, scale = spare, power, 1 / spare[0, 0]
        for row in range(size):
            for column in range(size):
                power[row, column] *= scale
        if not _is_tame(power):
            break
        # Once the rows are close, a square forgets earlier errors instead of doubling them.
        error *= 2 if spread > 0.1 else 1.2
    return law, 0.0, 0.0


@compiled
def _inverse(rates: Floats, leak: Floats) -> Floats:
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
def _is_tame(matrix: Floats) -> bool:
    """False for a zero too, which the inverse has unless the chain is irreducible."""
    count = 0
    for value in matrix.ravel():
        count += (value > _TINY) & (value < 1 / _TINY)
    return count == matrix.size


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


@compiled
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total
