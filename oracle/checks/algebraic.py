"""Exact arithmetic with one irrational root. An enclosure cannot confirm an equality, and this can."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, count
from typing import Any

import numpy as np
from gmpy2 import mpq

from yaglom.models.rationals import Rational
from yaglom.oracle.balls import ExactPolynomial, Real, exact_number, precision, real, working_bits


def rational(value: Any) -> Rational:
    """A `Rational` from flint's form of one."""
    return mpq(int(value.p), int(value.q))


@dataclass(frozen=True, eq=False)
class Root:
    """The largest real root of a monic irreducible polynomial."""

    polynomial: ExactPolynomial
    _balls: dict[int, Real]

    def ball(self) -> Real:
        bits = working_bits()
        if bits not in self._balls:
            self._balls[bits] = max(_real_roots(self.polynomial), key=lambda root: root.mid())
        return self._balls[bits]


def _real_roots(polynomial: ExactPolynomial) -> list[Real]:
    roots = polynomial.complex_roots()
    # flint's first guesses can leave a floating-point flag raised, which NumPy would report against an array loop that
    # led here. Any NumPy operation lowers the flags.
    np.negative(np.zeros(1))
    # The real roots come with an imaginary part of exactly zero.
    return [root.real for root, _ in roots if root.imag.is_zero()]


def _operator(combine: Callable[..., ExactPolynomial]) -> Callable[[Algebraic, Any], Any]:
    def method(self: Algebraic, other: Any) -> Any:
        if isinstance(other, numbers.Rational):
            operand = ExactPolynomial([exact_number(other)])
        elif isinstance(other, Algebraic) and self.shares_root_with(other):
            operand = other.polynomial
        else:
            return NotImplemented
        return _at_root(combine(self.polynomial, operand, self.root.polynomial), self.root)

    return method


def _inverse(value: ExactPolynomial, modulus: ExactPolynomial) -> ExactPolynomial:
    if value.is_zero():
        raise ZeroDivisionError("division by zero")
    return value.xgcd(modulus)[1]


@dataclass(frozen=True, eq=False)
class Algebraic:
    """An irrational number: a rational polynomial at a `Root`. A result that is rational comes back as a `Rational`.

    It does arithmetic with rationals and with numbers on the same root, and compares with those and with any bare root.
    """

    polynomial: ExactPolynomial
    root: Root

    __add__ = __radd__ = _operator(lambda a, b, _: a + b)
    __sub__ = _operator(lambda a, b, _: a - b)
    __rsub__ = _operator(lambda a, b, _: b - a)
    __mul__ = __rmul__ = _operator(lambda a, b, _: a * b)
    __truediv__ = _operator(lambda a, b, modulus: a * _inverse(b, modulus))
    __rtruediv__ = _operator(lambda a, b, modulus: b * _inverse(a, modulus))

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return self * self.compare(0)

    def __pow__(self, exponent: int) -> Any:
        if exponent <= 0:
            return 1 / self**-exponent if exponent else mpq(1)
        half = self ** (exponent // 2)
        return half * half * (self if exponent % 2 else 1)

    def shares_root_with(self, other: Algebraic) -> bool:
        return bool(self.root.polynomial == other.root.polynomial)

    def ball(self) -> Real:
        """An enclosure that is accurate to the working precision, however much cancels."""
        wanted = working_bits()
        for doublings in count(1):
            with precision(wanted << doublings):
                value, root = Real(0), self.root.ball()
                for coefficient in reversed(self.polynomial.coeffs()):
                    value = value * root + Real(coefficient)
            if value.rel_accuracy_bits() >= wanted:
                break
        return value

    def compare(self, other: Any) -> int:
        """The sign of `self - other`."""
        if isinstance(other, Algebraic) and not self.shares_root_with(other):
            return self._compare_roots(other)
        difference = self - other
        if isinstance(difference, Algebraic):
            return 1 if difference.ball() > 0 else -1
        return int(difference > 0) - int(difference < 0)

    def _compare_roots(self, other: Algebraic) -> int:
        if not (self.polynomial.is_gen() and other.polynomial.is_gen()):
            raise TypeError("numbers on different roots compare only as enclosures")
        # Different irreducible polynomials share no root, so this ends.
        for doublings in count():
            with precision(64 << doublings):
                difference = self.ball() - other.ball()
            if not difference.contains(real(0)):
                break
        return 1 if difference > 0 else -1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Algebraic) and self.compare(other) == 0

    def __lt__(self, other: Any) -> bool:
        return self.compare(other) < 0

    def __le__(self, other: Any) -> bool:
        return self.compare(other) <= 0

    def __gt__(self, other: Any) -> bool:
        return self.compare(other) > 0

    def __ge__(self, other: Any) -> bool:
        return self.compare(other) >= 0

    def __float__(self) -> float:
        with precision(64):
            return float(self.ball())

    def __repr__(self) -> str:
        return f"<algebraic number near {float(self)!r}>"


type Exact = Rational | Algebraic


def _at_root(polynomial: ExactPolynomial, root: Root) -> Exact:
    remainder = polynomial % root.polynomial
    return Algebraic(remainder, root) if remainder.degree() > 0 else rational(remainder[0])


def largest_real_root(polynomial: ExactPolynomial) -> Exact:
    """The largest real root of a rational polynomial that has one."""
    factors = [factor / factor.leading_coefficient() for factor, _ in polynomial.factor()[1]]
    return max(_at_root(ExactPolynomial([0, 1]), Root(factor, {})) for factor in factors if _real_roots(factor))


def exact_root(value: Rational, degree: int = 2) -> Exact:
    """The nonnegative root of a nonnegative rational."""
    return largest_real_root(ExactPolynomial([exact_number(-value), *[0] * (degree - 1), 1]))


def coefficients(polynomial: ExactPolynomial) -> list[Exact]:
    """From the constant up."""
    return [rational(coefficient) for coefficient in polynomial.coeffs()]


def divided(polynomial: list[Exact], root: Exact) -> tuple[list[Exact], Exact]:
    """The quotient and the remainder by x - root. Coefficients run from the constant up."""
    horner = list(accumulate(reversed(polynomial), lambda partial, term: partial * root + term, initial=mpq(0)))
    return horner[-2:0:-1], horner[-1]
