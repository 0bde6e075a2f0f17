"""Floats with a separate binary exponent, for values past the float range."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from gmpy2 import mpq
from numpy.typing import ArrayLike, NDArray

from yaglom.models.rationals import Rational, binary_rational

# Rationals within 2 to the ± this power become plain floats.
PLAIN_BITS = 1000
# One read-only exponent for every plain float. `broadcast_to` does the same, ten times as slowly.
_ZERO = bytes(8)


def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The sum of floats or arrays, and exactly what its rounding lost."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@lru_cache(64)
def _zero_exponents(shape: tuple[int, ...]) -> NDArray[np.int64]:
    return np.ndarray(shape, np.int64, _ZERO, strides=(0,) * len(shape))


@dataclass(frozen=True, eq=False)
class Scaled:
    """The array `mantissa * 2**exponent`. The exponents are whole numbers of any type."""

    mantissa: NDArray[np.float64]
    exponent: NDArray[Any]

    @classmethod
    def from_floats(cls, values: ArrayLike) -> Self:
        mantissa = np.asarray(values, dtype=np.float64)
        return cls(mantissa, _zero_exponents(mantissa.shape))

    @classmethod
    def from_logs(cls, logs: ArrayLike) -> Self:
        logs = np.asarray(logs, dtype=np.float64)
        is_far = np.isfinite(logs) & (np.abs(logs) > PLAIN_BITS * np.log(2))
        exponent = np.where(is_far, np.rint(logs / np.log(2)), 0)
        rest = logs - exponent * np.log(2)
        # Past 2^53 the logarithm holds no digit of the mantissa, and the rest is only rounding.
        return cls(np.asarray(np.exp(np.where(is_far, np.clip(rest, -1, 1), rest))), exponent)

    @classmethod
    def from_rationals(cls, values: NDArray[np.object_]) -> Self:
        """Round each rational to 53 bits."""
        try:
            mantissa = values.astype(np.float64)
        except OverflowError:
            mantissa = np.zeros(len(values))
        exponent, sizes = np.zeros(len(values), dtype=np.int64), np.abs(mantissa)
        for index in np.flatnonzero((sizes < 2.0 ** (2 - PLAIN_BITS)) | (sizes > 2.0 ** (PLAIN_BITS - 2))).tolist():
            value = values[index]
            bits = value.numerator.bit_length() - value.denominator.bit_length()
            if abs(bits) >= PLAIN_BITS:
                exponent[index], value = bits, value / mpq(2) ** bits
            mantissa[index] = value
        return cls(mantissa, exponent)

    def __getitem__(self, index: Any) -> Scaled:
        if self.is_plain:
            return Scaled.from_floats(self.mantissa[index])
        return Scaled(np.asarray(self.mantissa[index]), np.asarray(self.exponent[index]))

    @property
    def is_plain(self) -> bool:
        """True if the mantissas are known to be the numbers themselves."""
        return self.exponent.base is _ZERO

    @property
    def nonzero(self) -> NDArray[np.bool_]:
        return self.mantissa != 0

    def floats(self) -> NDArray[np.float64]:
        """The nearest floats: 0 or inf outside their range."""
        if self.is_plain:
            return self.mantissa.copy()
        with np.errstate(over="ignore", under="ignore"):
            return np.ldexp(self.mantissa, np.asarray(self.exponent.clip(-5000, 5000), dtype=np.int32))

    def rationals(self) -> list[Rational]:
        pairs = zip(self.mantissa.ravel().tolist(), self.exponent.ravel().tolist(), strict=True)
        return [binary_rational(mantissa, int(exponent)) for mantissa, exponent in pairs]

    def errors_from(self, values: NDArray[np.object_]) -> NDArray[np.float64]:
        """The e for which the rationals `values` are these numbers times 1 + e."""
        pairs = zip(values, self.rationals(), strict=True)
        return np.array([float(value / rounded - 1) if rounded else 0.0 for value, rounded in pairs])
