"""Reading numbers exactly."""

import math
import numbers
import re
from collections.abc import Collection, Iterator
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from typing import Any, TypeAlias

import numpy as np
from gmpy2 import mpq, mpz

from yaglom.models.errors import InputError
from yaglom.models.limits import MAX_DECIMAL_EXPONENT, MAX_NUMBER_LENGTH, MAX_RATIONAL_BITS, refuse_above

Rational: TypeAlias = mpq
ZERO, ONE = mpq(0), mpq(1)

_DECIMAL = re.compile(r"([+-]?)(?=\.?\d)(\d*)\.?(\d*)(?:[eE]([+-]?\d+))?", re.ASCII)
# Such a number is far inside every limit, so gmpy2 may read it unchecked, which is three times as fast.
_SHORT_NUMBER = re.compile(r"-?[0-9]{1,80}(?:/[1-9][0-9]{0,80}|(?:\.[0-9]{1,40})?(?:[eE][+-]?[0-9]{1,3})?)")


def exact(value: Any) -> Rational:
    """The rational that `value` stands for: a float's binary value, or a string such as "1/3" or "1e-400"."""
    if isinstance(value, str) and _SHORT_NUMBER.fullmatch(value):
        return mpq(value)
    if isinstance(value, mpq):
        return value
    if isinstance(value, str | Decimal):
        return _parse(str(value).strip())
    if isinstance(value, float | np.floating):
        if not math.isfinite(value):
            raise InputError(f"{value} is not a finite number")
        return mpq(*value.as_integer_ratio())
    if isinstance(value, numbers.Rational) and not isinstance(value, bool):
        return mpq(int(value.numerator), int(value.denominator))
    if hasattr(value, "_mpf_"):
        sign, mantissa, exponent, _ = value._mpf_
        if mantissa or not exponent:
            return binary_rational((-1) ** sign * mantissa, int(exponent))
    raise InputError(f"{brief(value)} is not a finite real number")


def short_numbers(texts: Collection[str]) -> Iterator[Rational] | None:
    """What `exact` would give, much sooner, if all are plain decimals or fractions."""
    return map(mpq, texts) if all(map(_SHORT_NUMBER.fullmatch, texts)) else None


def binary_rational(mantissa: Any, exponent: int) -> Rational:
    """mantissa · 2^exponent. GMP ends the process if a number is too long, so that is refused first."""
    if mantissa:
        refuse_above(MAX_RATIONAL_BITS, abs(exponent), "bits in one exact number")
    return mpq(mantissa) * mpq(2) ** exponent if mantissa and exponent else mpq(mantissa)


def exact_at(value: Any, place: str) -> Rational:
    """Like `exact`, with `place` named in the error."""
    try:
        return exact(value)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def float_rounding(terms: Any, epsilon: float = 2.0**-52) -> Any:
    """How far float rounding can move a sum of so many terms, relative to that sum."""
    return 4 * epsilon * np.sqrt(terms)


def brief(value: object) -> str:
    """A user's value, quoted and cut short for a message."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else text[:57] + "..."


def approximately(value: Rational, digits: int = 10) -> str:
    """A rational of any size in a few digits, for a message."""
    context = Context(prec=digits, Emin=MIN_EMIN, Emax=MAX_EMAX)
    rounded = context.divide(Decimal(int(value.numerator)), Decimal(int(value.denominator))).normalize(context)
    return f"{rounded:f}" if -7 < rounded.adjusted() < 10 else f"{rounded:e}"


def _parse(text: str) -> Rational:
    if len(text) > MAX_NUMBER_LENGTH:
        raise InputError(f"{brief(text)} is longer than the limit of {MAX_NUMBER_LENGTH:,} characters")
    numerator, slash, denominator = text.partition("/")
    if not slash:
        return _parse_decimal(text, text)
    divisor = _parse_decimal(denominator.strip(), text)
    if not divisor:
        raise InputError(f"{brief(text)} divides by zero")
    return _parse_decimal(numerator.strip(), text) / divisor


def _parse_decimal(text: str, whole: str) -> Rational:
    match = _DECIMAL.fullmatch(text)
    if not match:
        raise InputError(f"{brief(whole)} is not a finite number")
    sign, integer, fraction, exponent = match.groups()
    power = mpz(exponent) if exponent else 0
    if abs(power) > MAX_DECIMAL_EXPONENT:
        raise InputError(f"{brief(whole)} has an exponent past the limit of ±{MAX_DECIMAL_EXPONENT}")
    power -= len(fraction)
    digits = mpz(sign + integer + fraction, 10)
    return mpq(digits * mpz(10) ** power) if power >= 0 else mpq(digits, mpz(10) ** -power)
