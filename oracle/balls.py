"""Ball arithmetic: the one module that touches python-flint. Every verdict and enclosure rests on it or on rationals.

A `Real` is a midpoint and a radius that certainly hold the true value. A comparison of two is true only if it is
certain, so `not a < b` does not mean `a >= b`.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import flint
import mpmath

from yaglom.models.rationals import Rational, binary_rational

Real: TypeAlias = flint.arb
RealMatrix: TypeAlias = flint.arb_mat
RealPolynomial: TypeAlias = flint.arb_poly
ExactNumber: TypeAlias = flint.fmpq
ExactMatrix: TypeAlias = flint.fmpq_mat
ExactPolynomial: TypeAlias = flint.fmpq_poly

_precision_lock = threading.RLock()


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Work with so many bits, then restore the caller's precision. It is global in flint, so threads take turns."""
    with _precision_lock:
        before = flint.ctx.prec
        flint.ctx.prec = bits
        try:
            yield
        finally:
            flint.ctx.prec = before


def working_bits() -> int:
    return int(flint.ctx.prec)


def exact_number(value: Any) -> ExactNumber:
    """flint's form of an integer, a `Fraction` or a `Rational`."""
    return flint.fmpq(int(value.numerator), int(value.denominator))


def is_ball(value: Any) -> bool:
    return isinstance(value, flint.arb)


def real(value: Any) -> Real:
    """A ball around an integer, a `Fraction` or a `Rational`. A ball stays as it is."""
    return value if is_ball(value) else Real(int(value.numerator)) / int(value.denominator)


def between(low: Real, high: Real) -> Real:
    """A ball that holds both balls and all that lies between them."""
    return low.union(high)


def give_or_take(centre: Real, radius: Real) -> Real:
    return centre + Real(0, radius.abs_upper())


def to_rational(point: Real) -> Rational:
    """The exact midpoint of a finite ball."""
    mantissa, exponent = point.mid().man_exp()
    return binary_rational(int(mantissa), int(exponent))


def to_mpf(point: Real) -> mpmath.mpf:
    """The exact midpoint of a ball, whatever mpmath's precision is."""
    if not point.mid().is_finite():
        return mpmath.mpf(float(point))
    mantissa, exponent = point.mid().man_exp()
    return mpmath.mp.make_mpf(mpmath.libmp.from_man_exp(int(mantissa), int(exponent)))


def exact_matrix(rows: Sequence[Sequence[Any]]) -> ExactMatrix:
    return flint.fmpq_mat([[exact_number(value) for value in row] for row in rows])
