"""The value of an `Expression` at a rational point: exact while it can be, and then enclosed."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import gmpy2

from yaglom.models.expressions import Expression, Step
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.oracle.balls import Real, between, is_ball, precision, real, to_rational

_BITS = 256
_MOST_EXACT_BITS = 8192
# An end of an enclosure is moved outwards to a size between this and its reciprocal, or to zero.
_TINY = Rational(1, 2**20_000)
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "negative": operator.neg,
    "abs": abs,
}
_ORDERS = {
    "<": (operator.lt, operator.ge),
    "<=": (operator.le, operator.gt),
    ">": (operator.gt, operator.le),
    ">=": (operator.ge, operator.lt),
}


class NoValue(ArithmeticError):
    """The formula is undefined at the point, or too near such a point or too large to be enclosed."""


def _bits(value: Rational) -> int:
    return int(max(value.numerator.bit_length(), value.denominator.bit_length()))


def _power(base: Any, exponent: Any) -> Any:
    if is_ball(base) or is_ball(exponent):
        return real(base) ** real(exponent)
    if exponent.denominator == 1 and _bits(base) * abs(exponent) <= _MOST_EXACT_BITS:
        return base ** int(exponent)
    return ZERO if base == 0 and exponent > 0 else real(base) ** real(exponent)


def _operate(operation: str, *given: Any) -> Any:
    is_exact = not any(is_ball(value) for value in given)
    values = given if is_exact else tuple(map(real, given))
    if operation in _ARITHMETIC:
        return _ARITHMETIC[operation](*values)
    if operation in _ORDERS:
        is_true, is_false = (relation(*values) for relation in _ORDERS[operation])
        return ONE if is_true else ZERO if is_false else between(Real(0), Real(1))
    if operation in ("min", "max"):
        first, second = given if operation == "min" else given[::-1]
        a, b = values
        return first if a <= b else second if b <= a else getattr(a, operation)(b)
    if operation == "sign":
        return _operate("-", _operate(">", *given, ZERO), _operate("<", *given, ZERO))
    if operation == "^":
        return _power(*given)
    if operation == "sqrt" and is_exact and gmpy2.is_square(square := given[0].numerator * given[0].denominator):
        return Rational(gmpy2.isqrt(square), given[0].denominator)
    return getattr(real(given[0]), operation)()


def _apply(operation: str, *given: Any) -> Any:
    try:
        value = _operate(operation, *given)
    except ZeroDivisionError:
        raise NoValue from None
    if not is_ball(value):
        return value if _bits(value) <= _MOST_EXACT_BITS else real(value)
    if not value.is_finite():
        raise NoValue
    return Rational(int(value.unique_fmpz())) if value.is_integer() and abs(value) < 2**_BITS else value


def _upper_end(ball: Real) -> Rational:
    end = ball.upper()
    if abs(end) < real(_TINY):
        return _TINY if end > 0 else ZERO
    if end > real(1 / _TINY):
        raise NoValue
    return -1 / _TINY if end < real(-1 / _TINY) else to_rational(end)


def enclose_formula(formula: Expression, point: Mapping[str, Rational]) -> tuple[Rational, Rational]:
    """Rationals between which the value certainly lies. They are equal if rational arithmetic sufficed."""

    def leaf(step: Step) -> Any:
        return step.value if step.operation == "number" else Real.pi() if step.value == "pi" else point[step.value]

    with precision(_BITS):
        value = formula.fold(leaf, _apply)
        return (-_upper_end(-value), _upper_end(value)) if is_ball(value) else (value, value)
