"""Raising the precision until every enclosure is narrow enough."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from yaglom.models.errors import AccuracyError
from yaglom.models.numbers import Enclosed
from yaglom.oracle.balls import Real, precision, to_mpf, working_bits

_GUARD_BITS = 80
_MOST_BITS = 2**19


class ImpreciseError(ArithmeticError):
    """This precision does not settle the question. A higher one may."""


def refine[T](attempt: Callable[[], T], digits: int) -> T:
    bits = _bits_for(digits) + _GUARD_BITS
    most_bits = max(_MOST_BITS, 4 * bits)
    while True:
        try:
            with precision(bits):
                return attempt()
        except ImpreciseError as reason:
            if bits > most_bits:
                raise AccuracyError(f"{bits:,} bits of precision were not enough: {reason}") from None
        bits *= 2


def enclosed(values: Any, digits: int) -> Enclosed:
    """A ball or nested lists of balls as a result, if each has `digits` and two more to round them by."""
    balls, needed = np.array(values, dtype=object), _bits_for(digits + 2)
    if not all(ball.is_exact() or ball.rel_accuracy_bits() >= needed for ball in balls.flat):
        raise ImpreciseError("an enclosure is too wide")
    middle, low, high = (
        np.array([to_mpf(point(ball)) for ball in balls.flat], dtype=object).reshape(balls.shape)
        for point in (Real.mid, Real.lower, Real.upper)
    )
    return Enclosed(middle, low, high, working_bits())


def _bits_for(digits: int) -> int:
    return math.ceil(digits * math.log2(10))
