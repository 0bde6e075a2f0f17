"""Qₜ for ever: its leading terms exactly, and enclosures of infima over all times.

With λ the top eigenvalue of A and B = A − λ, exp(sB) = exp(sB)·Π + E(s). The first part is a polynomial in s, and the
remainder E is a semigroup that decays. So v(s) = exp(sB)·1 is known to any accuracy from some time on.
"""

import math
from collections import deque
from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from yaglom.models.errors import AccuracyError
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.oracle.balls import Real, between, exact_matrix, give_or_take, real
from yaglom.oracle.checks.algebraic import Exact, coefficients, divided
from yaglom.oracle.checks.arguments import Array
from yaglom.oracle.checks.enclosures import enclose, matrix_exp
from yaglom.oracle.checks.matrices import identity, largest_real_eigenvalue, ones, polynomial_at
from yaglom.oracle.refinement import ImpreciseError, refine

INFIMUM_TOLERANCE = Rational(1, 10**10)
MAX_INTERVALS = 20_000
_TWO = Rational(2)
_ORDER = 6
_NEGLIGIBLE = Real(2) ** -(2**14)


class LongRun:
    """`projector` is Π. `terms` are the coefficients of exp(sB)·Π·1, from the constant up to the last that is not 0."""

    def __init__(self, A: Array) -> None:
        self.A, self.rate, self.multiplicity = A, largest_real_eigenvalue(A), 0
        self.B = A - identity(len(A)) * self.rate
        self._others = coefficients(exact_matrix(A.tolist()).charpoly())
        while (division := divided(self._others, self.rate))[1] == 0:
            self._others, self.multiplicity = division[0], self.multiplicity + 1

    @cached_property
    def projector(self) -> Array:
        """q(A)·r(B), where q has the other eigenvalues as its roots, and r(z) = 1/q(λ + z) up to z^multiplicity."""
        quotient, taylor = self._others, []
        inverse: list[Exact] = []
        for order in range(self.multiplicity):
            quotient, coefficient = divided(quotient, self.rate)
            taylor.append(coefficient)
            inverse.append((int(not order) - sum(taylor[order - k] * inverse[k] for k in range(order))) / taylor[0])
        return polynomial_at(self.A, self._others) @ polynomial_at(self.B, inverse)

    @cached_property
    def terms(self) -> list[Array]:
        terms = [self.projector @ ones(len(self.A))]
        while ((following := self.B @ terms[-1] / len(terms)) != 0).any():
            terms.append(following)
        return terms

    @property
    def keeps_up(self) -> bool:
        """Whether the mass from every state grows like that from the best. This is inf h > 0."""
        return bool((self.terms[-1] != 0).all())

    def forgets(self, f: Array) -> bool:
        """Given `keeps_up`, whether Qₜf/Qₜ1 has one limit on all states. It then gets there exponentially fast."""
        return len(self.A) == 1 or bool(np.all((limits := self.projector @ f / self.terms[0]) == limits[0]))

    def infima(self, rows: Callable[[], Array]) -> Array:
        """For each row μ ≥ 0 of a matrix of balls, the infimum over t ≥ 0 of μQₜ1/‖Qₜ1‖."""
        return refine(lambda: _Search(self, rows()).run(), 40)


class _Span(NamedTuple):
    """The times from `start` to `start` + 2^`level`, or on for ever if `last` is None. v is known at the ends."""

    start: Rational
    level: int
    first: Array
    last: Array | None


def _largest(balls: Array) -> Real:
    return max(ball.upper() for ball in balls.flat)


def _norm(matrix: Array) -> Real:
    return _largest(abs(matrix).sum(axis=1))


class _Search:
    """Branch and bound. Samples bound the infimum from above, and a span is split until it cannot lower that."""

    def __init__(self, long_run: LongRun, rows: Array) -> None:
        self.rows, self.B, self.terms = rows, enclose(long_run.B), [enclose(term) for term in long_run.terms]
        self.base = -math.ceil(float(_norm(self.B).log()) / math.log(2)) if _norm(self.B) > 0 else 0
        self.step, self.reach = cache(self._step), cache(self._reach)
        self.rest = enclose(identity(len(self.B)) - long_run.projector)
        self.remainders = self._remainders()

    def _step(self, level: int) -> Array:
        """exp(2^level·B)."""
        if level > self.base:
            return self.step(level - 1) @ self.step(level - 1)
        return matrix_exp(self.B * real(_TWO**level))

    def _reach(self, level: int) -> Array:
        """A bound on each entry of exp(sB) for s up to 2^level."""
        if level > self.base:
            return np.frompyfunc(Real.max, 2, 1)(self.reach(level - 1), self.step(level - 1) @ self.reach(level - 1))
        return self.step(level) * (_norm(self.B) * real(_TWO**level)).exp()

    def _remainders(self) -> dict[int, Real]:
        """For each level, a bound on ‖E(s)‖ for all s ≥ 2^level. Once ‖E‖ is below 1, it never passes its record."""
        E, record = self.step(self.base) @ self.rest, _norm(self.reach(self.base)) * _norm(self.rest)
        level, norms = self.base, dict[int, Real]()
        while _norm(E) > _NEGLIGIBLE or not norms:
            self.reach(level)  # In order, so that the recursion stays shallow.
            # A chord's sag multiplies rounding errors by a power of its width.
            if not max(entry.rad() for entry in self.step(level).flat) * 2 ** (_ORDER * (level - self.base)) < 2.0**-60:
                raise ImpreciseError("the chain mixes too slowly")
            norms[level] = _norm(E)
            record *= norms[level].max(1)
            E, level = E @ E, level + 1
        return {level: record * norm for level, norm in {**norms, level: _norm(E)}.items()}

    def _ratios_above(self, v: Array) -> Array:
        return np.array([(ball / max(entry.lower() for entry in v)).upper() for ball in self.rows @ v])

    def _gaps(self, v: Array, floor: Array) -> Array:
        """Linear in v. All are nonnegative exactly when each ratio is above its floor."""
        return (self.rows @ v)[:, None] - np.outer(floor, v)

    def _by_chord(self, span: _Span, floor: Array) -> Array:
        """A gap is within width²/8·max|gap″| of its chord. Taylor's formula bounds gap″, keeping what cancels."""
        assert span.last is not None
        width, derivative, bend = real(_TWO**span.level), self.B @ (self.B @ span.first), Real(0)
        for order in range(1, _ORDER - 1):
            bend = bend + abs(self._gaps(derivative, floor))
            derivative = self.B @ derivative * (width / order)
        sag = (bend + self._gaps(self.reach(span.level) @ abs(derivative), -floor)) * (width * width / 8)
        return np.all([self._gaps(end, floor) >= sag for end in (span.first, span.last)], axis=(0, 2))

    def _by_terms(self, span: _Span, floor: Array) -> Array:
        """v(s)/s^degree is a polynomial in 1/s, plus a remainder."""
        nearest = real(1 / span.start)
        inverse = between(Real(0) if span.last is None else real(1 / (span.start + _TWO**span.level)), nearest)
        level = span.start.numerator.bit_length() - span.start.denominator.bit_length()
        remainder, v = self.remainders[min(level, max(self.remainders))], self.terms[0]
        for term in self.terms[1:]:
            remainder, v = remainder * nearest, v * inverse + term
        return np.all(self._gaps(np.frompyfunc(give_or_take, 2, 1)(v, remainder), floor) >= 0, axis=1)

    def run(self) -> Array:
        origin, earliest = enclose(ones(len(self.B))), _TWO**self.base
        high = np.minimum(self._ratios_above(origin), self._ratios_above(self.terms[-1]))
        first = self.step(self.base) @ origin
        spans = deque([_Span(ZERO, self.base, origin, first), _Span(earliest, self.base, first, None)])
        for _ in range(MAX_INTERVALS):
            floor = high * real(ONE - INFIMUM_TOLERANCE)
            if not spans:
                return np.frompyfunc(between, 2, 1)(floor, high)
            start, level, first, last = span = spans.popleft()
            is_clear = (high == 0) | (start >= earliest and self._by_terms(span, floor))
            if is_clear.all() or (last is not None and (is_clear | self._by_chord(span, floor)).all()):
                continue
            half = level if last is None else level - 1
            middle = self.step(half) @ first
            high = np.minimum(high, self._ratios_above(middle))
            spans += _Span(start, half, first, middle), _Span(start + _TWO**half, half + (last is None), middle, last)
        raise AccuracyError(f"an infimum over all times is still open after {MAX_INTERVALS:,} intervals of time")
