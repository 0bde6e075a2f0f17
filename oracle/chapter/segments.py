"""Claims about g = log kappa at every point between x and x + u.

Bisection with balls settles a claim that has room to spare. At a tie, the rates are written as rational functions of
one exponential, and the roots of polynomials settle it.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import gmpy2
import numpy as np

from yaglom.models.formulas import Formula, Polynomial
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.models.verdicts import Comparison
from yaglom.oracle.balls import ExactPolynomial, Real, between
from yaglom.oracle.chapter.germs import Germ, line
from yaglom.oracle.chapter.singular_values import squared_spectral_norm
from yaglom.oracle.checks.arguments import Array
from yaglom.oracle.checks.comparisons import at_most, is_true
from yaglom.oracle.checks.enclosures import enclose
from yaglom.oracle.checks.matrices import identity

_MAX_HALVINGS = 24
_MAX_PIECES = 256
# A tie is left unsettled if the rates' degrees in the one exponential add up to more than this.
MAX_EXACT_DEGREE = 60


@dataclass(frozen=True)
class _Sum:
    """A polynomial along x + tu. Up to a factor that is never zero, it is the sum of `sizes` times exp(t `speeds`)."""

    sizes: Array
    powers: Array
    speeds: Array

    @staticmethod
    def along(polynomial: Polynomial, P: Mapping[str, Rational], u: Array) -> _Sum:
        # Measuring from the largest term, which comes first, keeps the balls narrow.
        terms = sorted(polynomial, key=lambda term: -abs(Formula((term,)).at(P)))
        sizes = np.array([Formula((term,)).at(P) for term in terms], dtype=object)
        powers = np.array([[dict(monomial).get(name, 0) for name in P] for monomial, _ in terms], dtype=object)
        return _Sum(sizes / sizes.sum(), powers, (powers - powers[0]) @ u)

    def terms(self, growth: Callable[[Rational], Any], lift: Callable[[Any], Any]) -> Array:
        return lift(self.sizes) * np.array([growth(speed) for speed in self.speeds])

    def log_derivatives(self, growth: Callable[[Rational], Any], lift: Callable[[Any], Any]) -> Array:
        """The gradient of the logarithm in x, and that gradient's derivative in t."""
        terms, speeds, offsets = self.terms(growth, lift), lift(self.speeds), self.powers - self.powers[0]
        shares = terms / terms.sum()
        return np.array([self.powers[0] + shares @ offsets, (shares * (speeds - shares @ speeds)) @ offsets])


def _by_bisection(claim: Callable[[Callable[[Rational], Real]], bool | None]) -> bool | None:
    """Whether a claim holds for all t in [0, 1]. It is given speed -> exp(speed t) for a whole ball of t."""

    def on(low: Rational, high: Rational) -> bool | None:
        t = between(enclose(low), enclose(high))
        return claim(lambda speed: (enclose(speed) * t).exp())

    if on(ONE, ONE) is False:
        return False
    pieces = [(ZERO, ONE)]
    for _ in range(_MAX_HALVINGS):
        unsettled = [(low, (low + high) / 2, high) for low, high in pieces if not on(low, high)]
        if any(on(middle, middle) is False for _, middle, _ in unsettled):
            return False
        pieces = [half for low, middle, high in unsettled for half in ((low, middle), (middle, high))]
        if not pieces or len(pieces) > _MAX_PIECES:
            break
    return None if pieces else True


def _is_semidefinite(
    matrix: Array, is_zero: Callable[[Any], bool], is_positive: Callable[[Any], bool | None]
) -> bool | None:
    """By elimination. A pivot that is zero needs a row of zeros."""
    while len(matrix):
        if is_zero(pivot := matrix[0, 0]):
            if not all(map(is_zero, matrix[0])):
                return False if any(is_positive(entry * entry) for entry in matrix[0]) else None
            matrix = matrix[1:, 1:]
        elif answer := is_positive(pivot):
            matrix = matrix[1:, 1:] - np.outer(matrix[0, 1:], matrix[0, 1:]) / pivot
        else:
            return answer
    return True


def _ball_is_positive(ball: Real) -> bool | None:
    return True if ball > 0 else False if ball < 0 else None


def _all(answers: list[bool | None]) -> bool | None:
    return False if False in answers else None if None in answers else True


def _unchanged(value: Any) -> Any:
    return value


class Segment:
    """The points x + tu for t in [0, 1], which are all of the neighbourhood that the perturbation bounds use."""

    def __init__(self, kappa: Mapping[str, Formula], P: Mapping[str, Rational], u: Array) -> None:
        self.quotients = [(_Sum.along(f.top, P, u), _Sum.along(f.bottom, P, u)) for f in kappa.values()]
        self.moving = [part for quotient in self.quotients for part in quotient if part.speeds.any()]
        speeds = [speed for part in self.moving for speed in part.speeds]
        # Every speed is a whole multiple of this one, so every exponential is a power of exp(unit t).
        self.unit = Rational(gmpy2.gcd(*(a.numerator for a in speeds)), gmpy2.lcm(*(a.denominator for a in speeds)))
        self.has_low_degree = sum(np.ptp(part.speeds) for part in self.moving) <= MAX_EXACT_DEGREE * self.unit

    def _exact_growth(self, speed: Rational) -> Germ:
        """exp(speed t) as a function of exp(unit t) - 1."""
        return line(ONE, ONE) ** int(speed / self.unit)

    def _has_no_root(self, polynomial: ExactPolynomial) -> bool | None:
        """Past t = 0. The other end is transcendental, so some precision tells it from every root."""
        end = enclose(self.unit).expm1()
        roots = [root.real for root, _ in polynomial.complex_roots() if root.imag.is_zero() and not root.is_zero()]
        return _all([_ball_is_positive(root * (root - end)) for root in roots])

    def _is_positive(self, function: Germ) -> bool | None:
        """Except at finitely many points, which continuity then covers."""
        factors = (function.top * function.bottom).factor_squarefree()[1]
        crossings = math.prod((factor for factor, times in factors if times % 2), start=ExactPolynomial([1]))
        return not function.is_negative() and self._has_no_root(crossings)

    def keeps_signs(self) -> Comparison:
        """No numerator or denominator of a rate vanishes."""

        def keeps_sign(part: _Sum) -> bool | None:
            found = _by_bisection(lambda growth: _ball_is_positive(part.terms(growth, enclose).sum()))
            if found is None and self.has_low_degree:
                return self._has_no_root(part.terms(self._exact_growth, _unchanged).sum().top)
            return found

        return is_true(_all([keeps_sign(part) for part in self.moving if min(part.sizes) < 0]))

    def norm_within(self, derivative: int, square: Rational) -> Comparison:
        """The squared spectral norm of Dg, or of its first derivative in t, is at most `square` throughout."""

        def matrix(growth: Callable[[Rational], Any], lift: Callable[[Any], Any] = _unchanged) -> Array:
            rows = [
                top.log_derivatives(growth, lift) - low.log_derivatives(growth, lift) for top, low in self.quotients
            ]
            return np.array(rows)[:, derivative]

        def room(growth: Callable[[Rational], Any], lift: Callable[[Any], Any] = _unchanged) -> Array:
            A = matrix(growth, lift)
            return lift(square * identity(len(A))) - A @ A.T

        at_start = at_most(squared_spectral_norm(matrix(lambda _: ONE)), square)
        if not self.moving or not at_start.holds:
            return at_start
        found = _by_bisection(lambda growth: _is_semidefinite(room(growth, enclose), Real.is_zero, _ball_is_positive))
        if found is None and self.has_low_degree:
            found = _is_semidefinite(room(self._exact_growth), lambda entry: entry == 0, self._is_positive)
        return is_true(found)
