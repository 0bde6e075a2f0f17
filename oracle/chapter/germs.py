"""Derivatives from their definition, with no rule of calculus, so that the text's formulas have a rival."""

import functools
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.oracle.balls import ExactPolynomial, exact_number
from yaglom.oracle.checks.algebraic import rational


def _operator(combine: Callable[[Germ, Germ], Any]) -> Callable[[Germ, Any], Any]:
    def method(self: Germ, other: Any) -> Any:
        if isinstance(other, numbers.Rational):
            other = line(other, ZERO)
        return combine(self, other) if isinstance(other, Germ) else NotImplemented

    return method


def _reduced(top: ExactPolynomial, bottom: ExactPolynomial) -> Germ:
    if bottom.is_zero():
        raise ZeroDivisionError("division by zero")
    common = top.gcd(bottom)
    return Germ(top // common, bottom // common)


@functools.total_ordering
@dataclass(frozen=True, eq=False)
class Germ:
    """A rational function of t. One is below another if it is so for all small t > 0, so `min` is exact there."""

    top: ExactPolynomial
    bottom: ExactPolynomial

    __add__ = __radd__ = _operator(lambda a, b: _reduced(a.top * b.bottom + b.top * a.bottom, a.bottom * b.bottom))
    __sub__ = _operator(lambda a, b: a + Germ(-b.top, b.bottom))
    __rsub__ = _operator(lambda a, b: b - a)
    __mul__ = __rmul__ = _operator(lambda a, b: _reduced(a.top * b.top, a.bottom * b.bottom))
    __truediv__ = _operator(lambda a, b: _reduced(a.top * b.bottom, a.bottom * b.top))
    __rtruediv__ = _operator(lambda a, b: b / a)
    __eq__ = _operator(lambda a, b: (a - b).top.is_zero())
    __lt__ = _operator(lambda a, b: (a - b).is_negative())

    def __pow__(self, power: int) -> Germ:
        return Germ(self.top**power, self.bottom**power) if power >= 0 else 1 / self**-power

    def is_negative(self) -> bool:
        """Near zero, the lowest power of t sets the sign."""
        return bool(next((c for c in (self.top * self.bottom).coeffs() if c != 0), 0) < 0)

    def limit(self) -> Rational:
        return rational(self.top[0]) / rational(self.bottom[0])


def line(start: Any, speed: Any) -> Germ:
    """start + t speed."""
    return Germ(ExactPolynomial([exact_number(start), exact_number(speed)]), ExactPolynomial([1]))


def ray(point: Mapping[str, Rational], direction: Mapping[str, Rational]) -> dict[str, Any]:
    """point + t direction. A parameter that the direction leaves out stays where it is."""
    return {name: line(value, direction[name]) if name in direction else value for name, value in point.items()}


def slope(value: Any) -> Any:
    """The limit of the difference quotient as t falls to zero, entry by entry for an array."""
    if isinstance(value, np.ndarray):
        return np.frompyfunc(slope, 1, 1)(value)
    return ((value - value.limit()) / line(ZERO, ONE)).limit() if isinstance(value, Germ) else ZERO


def derivatives(function: Callable[[Mapping[str, Any]], Any], point: Mapping[str, Rational], names: Any = None) -> Any:
    """The partial derivatives in `names`, or in every parameter, along a new last axis."""
    columns = [np.array(slope(function(ray(point, {name: ONE}))), dtype=object) for name in names or point]
    return np.stack(columns, axis=-1)
