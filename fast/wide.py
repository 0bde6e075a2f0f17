"""Vectors of wide numbers, for the Python side of the fast path. Single values are `Scalar`s."""

import math
from typing import Any

import mpmath
import numpy as np
from numpy.typing import NDArray

from yaglom.fast.arithmetic import (
    WIDE_ZERO,
    compiled,
    exceeds,
    minus,
    narrowed,
    over,
    plus,
    times,
    widened,
)
from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.numbers import Rounded
from yaglom.models.rationals import Rational
from yaglom.models.scaled import Scaled

# A context of our own, so the caller's mpmath precision neither changes nor matters.
scalars = mpmath.MPContext()
scalars.prec = 64
type Scalar = Any
Packed = NDArray[np.complex128]

_PLUS, _MINUS, _TIMES, _OVER = range(4)


class Wide:
    """A vector whose entries have a float's precision and no limit on range."""

    __slots__ = ("data",)

    def __init__(self, data: Packed) -> None:
        self.data = data

    @staticmethod
    def of(values: Scaled | Floats) -> Wide:
        if not isinstance(values, Scaled):
            floats = np.array(values, dtype=np.float64, ndmin=1, order="C", copy=None)
            # A read-only array would be compiled for afresh.
            return Wide(_widen(floats if floats.flags.writeable else floats.copy()))
        wide = Wide.of(values.mantissa)
        if not values.is_plain:
            wide.data.imag += values.exponent
        return wide

    @staticmethod
    def full(size: int, value: Scalar) -> Wide:
        return Wide(np.full(size, packed(value)))

    @staticmethod
    def unit(size: int, position: int) -> Wide:
        vector = Wide.full(size, 0)
        vector.data[position] = 1
        return vector

    @staticmethod
    def listing(values: list[Scalar]) -> Wide:
        return Wide(np.array([packed(value) for value in values], dtype=np.complex128))

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Indices | Mask | slice) -> Wide:
        return Wide(self.data[index])

    def __setitem__(self, index: Any, values: Wide | Scalar) -> None:
        self.data[index] = values.data if isinstance(values, Wide) else packed(values)

    def at(self, position: int) -> Scalar:
        return _unpacked(self.data[position])

    def copy(self) -> Wide:
        return Wide(self.data.copy())

    def _combined(self, operation: int, other: Wide | Scalar) -> Wide:
        operand = other.data if isinstance(other, Wide) else np.array([packed(other)])
        return Wide(_combine(operation, self.data, operand))

    def __add__(self, other: Wide | Scalar) -> Wide:
        return self._combined(_PLUS, other)

    def __sub__(self, other: Wide | Scalar) -> Wide:
        return self._combined(_MINUS, other)

    def __mul__(self, other: Wide | Scalar) -> Wide:
        return self._combined(_TIMES, other)

    def __truediv__(self, other: Wide | Scalar) -> Wide:
        return self._combined(_OVER, other)

    def __abs__(self) -> Wide:
        result = self.copy()
        np.abs(result.data.real, out=result.data.real)
        return result

    @property
    def positive(self) -> Mask:
        return self.data.real > 0

    def argmax(self) -> int:
        return int(_extremes(self.data)[1])

    def argmin(self) -> int:
        return int(_extremes(self.data)[0])

    def extremes(self) -> tuple[Scalar, Scalar]:
        least, most = _extremes(self.data)
        return self.at(least), self.at(most)

    def max(self) -> Scalar:
        return self.at(self.argmax())

    def min(self) -> Scalar:
        return self.at(self.argmin())

    def top_exponent(self) -> float:
        return float(self.data.imag.max())

    def sum(self) -> Scalar:
        if not self.data.real.any():
            return scalars.zero
        top = self.top_exponent()
        return scalars.ldexp(float(self.floats(top).sum()), int(top))

    def sums_by(self, groups: Indices, count: int) -> Wide:
        return Wide(_sum_groups(self.data, groups.astype(np.int64, copy=False), count))

    def normalised(self) -> Wide:
        return self / self.sum()

    def floats(self, exponent: float = 0.0) -> Floats:
        """The entries over 2^exponent as floats: 0 or inf outside the normal range."""
        return _narrow(self.data, exponent)

    def scaled(self) -> Scaled:
        mantissa = self.data.real.copy()
        return Scaled(mantissa, np.where(mantissa == 0, 0, self.data.imag))

    def rounded(self) -> Rounded:
        return Rounded(self.scaled())


def widened_floats(values: Floats, exponent: float | Floats) -> Wide:
    """The inverse of `Wide.floats`."""
    wide = Wide(_widen(values))
    wide.data.imag += exponent
    return wide


def rounded(value: Scalar) -> Rounded:
    """A single value as a result holds it."""
    mantissa, exponent = scalars.frexp(value) if scalars.isfinite(value) else (value, 0)
    return Rounded(Scaled(np.array(float(mantissa)), np.array(int(exponent))))


def scalar(value: Rational) -> Scalar:
    return scalars.mpf(int(value.numerator)) / int(value.denominator)


def packed(value: Scalar) -> complex:
    if not value:
        return WIDE_ZERO
    mantissa, exponent = math.frexp(value) if isinstance(value, int | float) else scalars.frexp(value)
    # Rounding to a float may carry into the next power of two.
    mantissa, carry = math.frexp(float(mantissa))
    return complex(2 * mantissa, exponent + carry - 1)


def _unpacked(value: complex) -> Scalar:
    return scalars.ldexp(float(value.real), int(value.imag))


@compiled
def _widen(values: Floats) -> Packed:
    result = np.empty(len(values), dtype=np.complex128)
    for i in range(len(values)):
        result[i] = widened(values[i])
    return result


@compiled
def _narrow(values: Packed, exponent: float) -> Floats:
    result = np.empty(len(values))
    for i in range(len(values)):
        result[i] = narrowed(complex(values[i].real, values[i].imag - exponent))
    return result


@compiled
def _combine(operation: int, a: Packed, b: Packed) -> Packed:
    result = np.empty(len(a), dtype=np.complex128)
    single = len(b) == 1
    for i in range(len(a)):
        other = b[0] if single else b[i]
        if operation == _TIMES:
            result[i] = times(a[i], other)
        elif operation == _OVER:
            result[i] = over(a[i], other)
        elif operation == _PLUS:
            result[i] = plus(a[i], other)
        else:
            result[i] = minus(a[i], other)
    return result


@compiled
def _extremes(values: Packed) -> tuple[int, int]:
    least = most = 0
    low = high = values[0]
    for i in range(1, len(values)):
        value = values[i]
        if exceeds(value, high):
            most, high = i, value
        elif exceeds(low, value):
            least, low = i, value
    return least, most


@compiled
def _sum_groups(values: Packed, groups: Indices, count: int) -> Packed:
    result = np.empty(count, dtype=np.complex128)
    for group in range(count):
        result[group] = WIDE_ZERO
    for i in range(len(values)):
        result[groups[i]] = plus(result[groups[i]], values[i])
    return result
