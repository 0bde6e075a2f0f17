"""Passing between exact numbers, balls and the values that a result shows."""

import dataclasses
import math
import numbers
from typing import Any

import mpmath
import numpy as np

from yaglom.models.numbers import Interval
from yaglom.oracle.balls import Real, RealMatrix, real, to_mpf, to_rational
from yaglom.oracle.checks.algebraic import Algebraic


def enclose(value: Any) -> Any:
    """A ball at the working precision around an exact number, or an array of them for an array.

    Balls and rationals do not mix in arithmetic: enclose the rational first.
    """
    if isinstance(value, np.ndarray):
        return np.frompyfunc(enclose, 1, 1)(value)
    return value.ball() if isinstance(value, Algebraic) else real(value)


def exp(value: Any) -> Any:
    """A ball around the exponential, or exactly 1 at exactly 0."""
    return 1 if isinstance(value, numbers.Rational) and value == 0 else enclose(value).exp()


def matrix_exp(matrix: Any) -> Any:
    """Balls around the entries of the exponential of a square matrix."""
    return np.array(RealMatrix(enclose(matrix).tolist()).exp().tolist(), dtype=object)


def log(value: Any) -> Any:
    """A ball around the natural logarithm, which has no width at exactly 1."""
    return enclose(value).log()


def reported(value: Any) -> Any:
    """`value` with every ball and algebraic number in it replaced by an `Interval`, or by a rational if it is one."""
    if isinstance(value, Real | Algebraic):
        ball = enclose(value)
        if not ball.is_finite():
            return Interval(mpmath.mpf(-math.inf), mpmath.mpf(math.inf))
        if ball.is_exact():
            return to_rational(ball)
        return Interval(to_mpf(ball.lower()), to_mpf(ball.upper()))
    if isinstance(value, np.ndarray):
        return np.frompyfunc(reported, 1, 1)(value)
    if isinstance(value, list):
        return [reported(entry) for entry in value]
    if isinstance(value, dict):
        return {name: reported(entry) for name, entry in value.items()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.replace(
            value, **{f.name: reported(getattr(value, f.name)) for f in dataclasses.fields(value)}
        )
    return value
