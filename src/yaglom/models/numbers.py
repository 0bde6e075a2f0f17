"""Computed numbers: rounded ones from the fast path and enclosed ones from the oracle, behind one interface."""

import math
import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import gmpy2
import mpmath
import numpy as np
from numpy.typing import NDArray

from yaglom.models.errors import RangeWarning
from yaglom.models.rationals import Rational, binary_rational, exact
from yaglom.models.scaled import Scaled

Rounding = Literal["nearest", "down", "up"]


_TINY = 2.0**-1022


class Interval(NamedTuple):
    """Exact binary numbers between which a value certainly lies. `in` compares exactly."""

    low: Any
    high: Any

    def __contains__(self, value: object) -> bool:
        if isinstance(value, float | mpmath.mpf):
            return bool(self.low <= value <= self.high)
        number = exact(value)
        low, high = (mpmath.fmul(end, int(number.denominator), exact=True) for end in self)
        return bool(low <= int(number.numerator) <= high)


class Numbers(ABC):
    """One number or a vector of them."""

    @abstractmethod
    def values(self, name: str) -> Any:
        """What a user gets for the field `name`."""

    @abstractmethod
    def logs(self) -> Any:
        """Natural logarithms, which hold any size."""

    @abstractmethod
    def texts(self, digits: int) -> list[str]:
        """Each number to so many significant digits."""

    @abstractmethod
    def binary(self) -> list[tuple[int, int]]:
        """Each finite number as integers (m, e), for m·2^e."""

    def rationals(self) -> list[Rational]:
        return [binary_rational(mantissa, exponent) for mantissa, exponent in self.binary()]

    @abstractmethod
    def __getitem__(self, index: Any) -> Numbers: ...

    def rough_logs(self) -> NDArray[np.float64]:
        """Logarithms as floats, to sort or plot by."""
        return np.asarray(self.logs(), dtype=np.float64)

    def any(self) -> bool:
        return bool((self.rough_logs() > -np.inf).any())

    def text(self, digits: int) -> str:
        return self.texts(digits)[0]


@dataclass(frozen=True, eq=False)
class Rounded(Numbers):
    """Floats, except that a single number outside their range comes as an `mpmath.mpf`."""

    scaled: Scaled

    def _out_of_range(self, floats: NDArray[np.float64]) -> NDArray[np.bool_]:
        exists = self.scaled.nonzero & np.isfinite(self.scaled.mantissa)
        return exists & ((np.abs(floats) < _TINY) | np.isinf(floats))

    def values(self, name: str) -> Any:
        floats = self.scaled.floats()
        if self.scaled.is_plain and floats.size and (floats.min() if floats.ndim else abs(float(floats))) >= _TINY:
            return floats if floats.ndim else float(floats)
        lost = self._out_of_range(floats)
        if not floats.ndim:
            return _to_mpf(float(self.scaled.mantissa), int(self.scaled.exponent)) if lost else float(floats)
        if lost.any():
            message = f"{lost.sum():,} entries of {name} are outside the range of floats; log_{name} holds them"
            warnings.warn(message, RangeWarning, stacklevel=3)
        return floats

    def logs(self) -> Any:
        floats = self.scaled.floats()
        with np.errstate(divide="ignore"):
            far = np.log(self.scaled.mantissa) + np.asarray(self.scaled.exponent, dtype=np.float64) * math.log(2)
            logs = np.where(self._out_of_range(floats), far, np.log(floats))
        return logs if logs.ndim else float(logs)

    def texts(self, digits: int) -> list[str]:
        floats = self.scaled.floats()
        texts = [f"{value:.{digits}g}" for value in floats.ravel().tolist()]
        mantissas, exponents = self.scaled.mantissa.ravel(), self.scaled.exponent.ravel()
        for index in np.flatnonzero(self._out_of_range(floats)).tolist():
            texts[index] = _spell(gmpy2.mpfr(float(mantissas[index]), 53), int(exponents[index]), digits, "nearest")
        return texts

    def binary(self) -> list[tuple[int, int]]:
        fractions, shifts = np.frexp(self.scaled.mantissa.ravel())
        triples = zip(fractions.tolist(), shifts.tolist(), self.scaled.exponent.ravel().tolist(), strict=True)
        return [(int(fraction * 2**53), shift - 53 + int(exponent)) for fraction, shift, exponent in triples]

    def __getitem__(self, index: Any) -> Rounded:
        return Rounded(self.scaled[index])


@dataclass(frozen=True, eq=False)
class Enclosed(Numbers):
    """`mpmath.mpf` values, each between a low and a high bound."""

    middle: NDArray[np.object_]
    low: NDArray[np.object_]
    high: NDArray[np.object_]
    bits: int

    def values(self, name: str) -> Any:
        return self.middle.copy() if self.middle.ndim else self.middle.item()

    def logs(self) -> Any:
        def log(value: Any) -> Any:
            return mpmath.mp.make_mpf(mpmath.libmp.mpf_log(value._mpf_, self.bits, "n"))

        return np.frompyfunc(log, 1, 1)(self.middle)

    def rough_logs(self) -> NDArray[np.float64]:
        return np.asarray(replace(self, bits=53).logs(), dtype=np.float64)

    def texts(self, digits: int) -> list[str]:
        return [decimal(value, digits) for value in self.middle.ravel()]

    def binary(self) -> list[tuple[int, int]]:
        parts = (value._mpf_ for value in self.middle.ravel())
        return [((-1) ** sign * int(mantissa), int(exponent)) for sign, mantissa, exponent, _ in parts]

    def intervals(self) -> Any:
        if self.middle.ndim > 1:
            return [self[index].intervals() for index in range(len(self.middle))]
        pairs = list(map(Interval, self.low.ravel(), self.high.ravel(), strict=True))
        return pairs if self.middle.ndim else pairs[0]

    def interval_texts(self, digits: int) -> list[list[str]]:
        """The bounds, rounded outward."""
        pairs = zip(self.low.ravel(), self.high.ravel(), strict=True)
        return [[decimal(low, digits, "down"), decimal(high, digits, "up")] for low, high in pairs]

    def __getitem__(self, index: Any) -> Enclosed:
        middle, low, high = (np.array(part[index], dtype=object) for part in (self.middle, self.low, self.high))
        return Enclosed(middle, low, high, self.bits)


def decimal(value: Any, digits: int, rounding: Rounding = "nearest") -> str:
    """An `mpmath.mpf` in the style of the format "g", rounded in the given direction."""
    sign, mantissa, exponent, bits = value._mpf_
    if not mantissa:
        return f"{float(value):g}"
    return _spell(gmpy2.mpfr(gmpy2.mpz(-mantissa if sign else mantissa), max(bits, 2)), exponent, digits, rounding)


def _to_mpf(mantissa: float, exponent: int) -> Any:
    return mpmath.mp.make_mpf(mpmath.libmp.mpf_shift(mpmath.libmp.from_float(mantissa), exponent))


def _spell(mantissa: Any, exponent: int, digits: int, rounding: Rounding) -> str:
    """mantissa · 2^exponent in decimal."""
    direction = {"nearest": "N", "down": "D", "up": "U"}[rounding]
    tens = 0
    if abs(exponent) > 2**29:
        # MPFR's exponents end near here, so take out a power of ten, and step past the error of that.
        bits = mantissa.precision + 4 * digits + 2 * exponent.bit_length()
        with gmpy2.context(precision=bits + exponent.bit_length() + 16):
            power = exponent * gmpy2.log10(2)
            tens = int(gmpy2.floor(power))
            mantissa, exponent = mantissa * gmpy2.exp10(power - tens), 0
            mantissa += {"nearest": 0, "down": -1, "up": 1}[rounding] * gmpy2.mul_2exp(abs(mantissa), -bits)
    with gmpy2.context(precision=mantissa.precision):
        value = gmpy2.mul_2exp(mantissa, exponent) if exponent >= 0 else gmpy2.div_2exp(mantissa, -exponent)
        head, _, power_text = f"{value:.{digits - 1}{direction}e}".partition("e")
    sign, figures = "-" * head.startswith("-"), head.strip("-").replace(".", "").rstrip("0")
    point = int(power_text) + tens + 1
    if not -4 < point <= digits:
        return f"{sign}{figures[0]}{'.' * (len(figures) > 1)}{figures[1:]}e{point - 1:+03d}"
    if point <= 0:
        return f"{sign}0.{'0' * -point}{figures}"
    return sign + figures[:point].ljust(point, "0") + "." * (len(figures) > point) + figures[point:]
