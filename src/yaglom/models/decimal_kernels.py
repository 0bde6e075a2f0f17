"""The compiled arithmetic of `Decimals`. A number of about 31 digits is a pair of floats, a head and a tail."""

from typing import Any

import numpy as np
from numba import njit

from yaglom.models.caching import cached_njit

# Exact sums are kept in limbs of nine decimal digits, which leaves room to add billions of them.
_LIMB_DIGITS = 9
_LIMB = 10**_LIMB_DIGITS
_SHIFTS = 10 ** np.arange(_LIMB_DIGITS, dtype=np.uint64)
_LIMBS_ROUNDED = 5


@njit
def _two_product(a: float, b: float) -> tuple[float, float]:
    """The product, and exactly what its rounding lost, by Dekker's splitting."""
    wide_a, wide_b = 134217729.0 * a, 134217729.0 * b
    high_a, high_b = wide_a - (wide_a - a), wide_b - (wide_b - b)
    low_a, low_b, product = a - high_a, b - high_b, a * b
    return product, ((high_a * high_b - product) + high_a * low_b + low_a * high_b) + low_a * low_b


@njit
def _times(head: float, tail: float, other_head: float, other_tail: float) -> tuple[float, float]:
    product, lost = _two_product(head, other_head)
    lost += head * other_tail + tail * other_head
    rounded = product + lost
    return rounded, lost - (rounded - product)


@cached_njit(nogil=True, error_model="numpy")
def round_each(signs: Any, digits: Any, powers: Any, tens: Any, mantissa: Any, exponent: Any, errors: Any) -> None:
    for slot in range(len(signs)):
        if signs[slot]:
            place = np.uint64(powers[slot] + len(tens) // 2)
            high = float(np.int64(digits[slot] >> np.uint64(11))) * 2048.0
            low = float(np.int64(digits[slot] & np.uint64(2047)))
            head = high + low
            head, tail = _times(head, low - (head - high), tens[place, 0], tens[place, 1])
            mantissa[slot], errors[slot] = signs[slot] * head, tail / head
            if tens[place, 2]:
                exponent[slot] = tens[place, 2]


@cached_njit(nogil=True, error_model="numpy")
def round_defects(
    signs: Any, digits: Any, powers: Any, starts: Any, total: int, tens: Any, mantissa: Any, exponent: Any, errors: Any
) -> None:
    reach, base = len(tens) // 2, np.uint64(_LIMB)
    # The reach is a whole number of limbs, so one limb starts at the units.
    limbs, units = np.zeros(len(tens) // _LIMB_DIGITS + 1, np.int64), reach // _LIMB_DIGITS
    for run in range(len(starts) - 1):
        limbs[units] = total
        lowest, highest = (units, units) if total else (len(limbs), -1)
        for slot in range(starts[run], starts[run + 1]):
            place = np.uint64(powers[slot] + reach)
            first, shift = int(np.int64(place // np.uint64(_LIMB_DIGITS))), _SHIFTS[place % np.uint64(_LIMB_DIGITS)]
            low = digits[slot] % base * shift
            high = digits[slot] // base * shift + low // base
            limbs[first] -= signs[slot] * np.int64(low % base)
            limbs[first + 1] -= signs[slot] * np.int64(high % base)
            limbs[first + 2] -= signs[slot] * np.int64(high // base)
            lowest, highest = min(lowest, first), max(highest, first + 3)

        # Carry until each limb is within half the base of 0. Then the leading one decides the sign and the size.
        for limb in range(lowest, highest):
            carry = (limbs[limb] + _LIMB // 2) // _LIMB
            limbs[limb] -= carry * _LIMB
            limbs[limb + 1] += carry
        while highest >= lowest and not limbs[highest]:
            highest -= 1
        if highest < lowest:
            continue

        last, head, tail = max(lowest, highest - _LIMBS_ROUNDED + 1), 0.0, 0.0
        for limb in range(highest, lowest - 1, -1):
            if limb >= last:
                shifted, lost = _two_product(head, float(_LIMB))
                head = shifted + limbs[limb]
                tail = tail * _LIMB + (lost + (limbs[limb] - (head - shifted)))
            limbs[limb] = 0
        ten = last * _LIMB_DIGITS
        head, tail = _times(head, tail, tens[ten, 0], tens[ten, 1])
        mantissa[run], exponent[run], errors[run] = head, tens[ten, 2], tail / head


@cached_njit(nogil=True, error_model="numpy")
def divide_rows(mantissa: Any, errors: Any, rows: Any, chosen: Any, divisors: Any, divisor_errors: Any) -> None:
    """Divide in place each number whose row is `chosen` by the divisor of that row."""
    for slot in range(len(rows)):
        row = rows[slot]
        if chosen[row]:
            quotient = mantissa[slot] / divisors[row]
            product, lost = _two_product(quotient, divisors[row])
            error = (mantissa[slot] - product - lost) / product + errors[slot] - divisor_errors[row]
            mantissa[slot], tail = _times(quotient, quotient * error, 1.0, 0.0)
            errors[slot] = tail / mantissa[slot]
