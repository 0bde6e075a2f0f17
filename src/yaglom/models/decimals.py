"""Many short decimals, held exactly in integer arrays. A rational for each would take ten times the time and memory."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from yaglom.models.entries import Floats, Indices, Mask, Rationals
from yaglom.models.rationals import Rational
from yaglom.models.scaled import PLAIN_BITS, Scaled
lazy from yaglom.models import decimal_kernels as kernels

MOST_DIGITS = 19
MOST_POWER = 1_200
# Sums reach a little past the powers of their terms. The kernels need a multiple of 9 here.
_TABLE_REACH = MOST_POWER + 60
# Within this power of ten, no product or error term leaves the range of floats.
_PLAIN_POWER = 200


class Rounding(NamedTuple):
    """The numbers `mantissa * 2**exponent * (1 + errors)`, to about 31 digits."""

    mantissa: Floats
    exponent: NDArray[np.int64]
    errors: Floats

    @classmethod
    def zeros(cls, count: int) -> Rounding:
        return cls(np.zeros(count), np.zeros(count, dtype=np.int64), np.zeros(count))

    def select(self, slots: Indices | Mask) -> Rounding:
        return Rounding(self.mantissa[slots], self.exponent[slots], self.errors[slots])

    def scaled(self) -> Scaled:
        """With an exponent only where a float cannot do without one."""
        far = np.flatnonzero(self.exponent)
        if not len(far):
            return Scaled(self.mantissa, self.exponent)
        mantissa, exponent = self.mantissa.copy(), self.exponent.copy()
        fractions, shifts = np.frexp(mantissa[far])
        bits = exponent[far] + shifts
        exponent[far] = np.where(np.abs(bits) < PLAIN_BITS, 0, bits)
        mantissa[far] = np.ldexp(fractions, bits - exponent[far])
        return Scaled(mantissa, exponent)

    def clipped(self) -> Floats:
        """Floats to compare with. A number outside their range keeps its sign, and stops at the end of the range."""
        scaled = self.scaled()
        if not scaled.exponent.any():
            return scaled.mantissa
        return np.ldexp(scaled.mantissa, scaled.exponent.clip(-PLAIN_BITS, PLAIN_BITS))


@dataclass(frozen=True, eq=False)
class Decimals:
    """The numbers `signs * digits * 10**powers`."""

    signs: NDArray[np.int8]
    digits: NDArray[np.uint64]
    powers: NDArray[np.int16]

    @classmethod
    def ones(cls, count: int) -> Self:
        return cls(np.ones(count, np.int8), np.ones(count, np.uint64), np.zeros(count, np.int16))

    def __len__(self) -> int:
        return len(self.signs)

    def __getitem__(self, slots: Indices | Mask | slice) -> Decimals:
        return Decimals(self.signs[slots], self.digits[slots], self.powers[slots])

    def followed_by(self, other: Decimals) -> Decimals:
        return Decimals(*(np.append(mine, its) for mine, its in zip(self._parts, other._parts, strict=True)))

    def rationals(self) -> Rationals:
        triples = zip(*(part.tolist() for part in self._parts), strict=True)
        values = (sign * digits * _ten_to(power) for sign, digits, power in triples)
        return np.fromiter(values, dtype=object, count=len(self))

    def rounded(self) -> Rounding:
        return _filled(len(self), kernels.round_each, *self._parts)

    def defects(self, starts: Indices, total: int) -> Rounding:
        """`total` less the sum of each run between two `starts`. Only the result is rounded, so nothing cancels."""
        return _filled(len(starts) - 1, kernels.round_defects, *self._parts, starts, total)

    def sums(self, starts: Indices) -> Rounding:
        negated = self.defects(starts, 0)
        return negated._replace(mantissa=0 - negated.mantissa)

    @property
    def _parts(self) -> tuple[NDArray[Any], ...]:
        return self.signs, self.digits, self.powers


def _filled(count: int, kernel: Callable[..., None], *arguments: Any) -> Rounding:
    result = Rounding.zeros(count)
    kernel(*arguments, _tens(), *result)
    return result


@cache
def _ten_to(power: int) -> Rational:
    return mpq(10) ** power


@cache
def _tens() -> Floats:
    """Each power of ten, from the lowest, as (head + tail) * 2**exponent."""
    table = []
    for power in range(-_TABLE_REACH, _TABLE_REACH + 1):
        exponent = 0 if abs(power) <= _PLAIN_POWER else round(power * math.log2(10))
        value = _ten_to(power) / mpq(2) ** exponent
        table.append((float(value), float(value - mpq(float(value))), exponent))
    return np.array(table)
