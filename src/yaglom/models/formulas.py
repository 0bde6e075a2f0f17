"""Functions of named parameters, held as data: quotients of polynomials with rational coefficients.

They are read from text such as "1 - gamma*h/(1 + h^2)" by the grammar of `expressions`.
"""

import functools
import math
import numbers
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from yaglom.models.errors import InputError
from yaglom.models.expressions import Expression, Step, read_expression
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ONE, ZERO, Rational, brief, exact

MAX_TERM_PRODUCTS = 100_000
MAX_POWER = 200
MAX_COEFFICIENT_BITS = 1_000_000

# Names with their powers, which may be negative, in the order of the names.
type Monomial = tuple[tuple[str, Any], ...]
type Polynomial = tuple[tuple[Monomial, Rational], ...]
_UNIT: Polynomial = (((), ONE),)


def _collected(pairs: Iterable[tuple[Any, Any]]) -> tuple[tuple[Any, Any], ...]:
    """The sum for each key, in order and without zeros. It adds both coefficients and powers."""
    totals: dict[Any, Any] = defaultdict(int)
    for key, value in pairs:
        totals[key] += value
    return tuple(sorted(pair for pair in totals.items() if pair[1]))


def _product(left: Polynomial, right: Polynomial) -> Polynomial:
    if _UNIT in (left, right):
        return right if left == _UNIT else left
    refuse_above(MAX_TERM_PRODUCTS, len(left) * len(right), "terms in a product of formulas")
    return _collected((_collected(one + other), a * b) for one, a in left for other, b in right)


def _quotient(top: Polynomial, bottom: Polynomial) -> Formula:
    if not bottom:
        raise ZeroDivisionError("division by zero")
    if len(bottom) > 1:
        return Formula(top, bottom)
    ((monomial, coefficient),) = bottom
    return Formula(_product(top, ((tuple((name, -power) for name, power in monomial), 1 / coefficient),)))


def _sum(a: Formula, b: Formula) -> Formula:
    if a.bottom == b.bottom:
        return Formula(_collected(a.top + b.top), a.bottom)
    return Formula(_collected(_product(a.top, b.bottom) + _product(b.top, a.bottom)), _product(a.bottom, b.bottom))


def _times(a: Formula, b: Formula) -> Formula:
    return Formula(_product(a.top, b.top), _product(a.bottom, b.bottom))


def _over(a: Formula, b: Formula) -> Formula:
    if a.bottom == b.bottom:
        return _quotient(a.top, b.top)
    return _quotient(_product(a.top, b.bottom), _product(a.bottom, b.top))


def _operator(combine: Callable[[Formula, Formula], Formula]) -> Callable[[Formula, Any], Any]:
    def method(self: Formula, other: Any) -> Any:
        if isinstance(other, numbers.Rational):
            other = Formula.constant(exact(other))
        return combine(self, other) if isinstance(other, Formula) else NotImplemented

    return method


@dataclass(frozen=True, repr=False)
class Formula:
    """`top` over `bottom`. A common factor of several terms is kept, so its zeros stay outside the domain."""

    top: Polynomial
    bottom: Polynomial = _UNIT

    __add__ = __radd__ = _operator(_sum)
    __sub__ = _operator(lambda a, b: _sum(a, -b))
    __rsub__ = _operator(lambda a, b: _sum(b, -a))
    __mul__ = __rmul__ = _operator(_times)
    __truediv__ = _operator(_over)
    __rtruediv__ = _operator(lambda a, b: _over(b, a))

    @staticmethod
    def constant(value: Rational) -> Formula:
        return Formula(_collected([((), value)]))

    @staticmethod
    def variable(name: str, power: Any = 1) -> Formula:
        return Formula(((_collected([(name, power)]), ONE),))

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        return hash((self.top, self.bottom))

    def __neg__(self) -> Formula:
        return Formula(tuple((monomial, -coefficient) for monomial, coefficient in self.top), self.bottom)

    def __pow__(self, power: int) -> Formula:
        if power < 0:
            return _quotient(self.bottom, self.top) ** -power
        return math.prod([self] * power, start=Formula(_UNIT))

    @functools.cached_property
    def names(self) -> frozenset[str]:
        return frozenset(name for monomial, _ in self.top + self.bottom for name, _ in monomial)

    @property
    def degree(self) -> float:
        """The total degree of a polynomial, and infinity if a parameter divides."""
        if self.bottom != _UNIT or any(power < 0 for monomial, _ in self.top for _, power in monomial):
            return math.inf
        return max((sum(power for _, power in monomial) for monomial, _ in self.top), default=0)

    def require_values(self, given: Mapping[str, Any]) -> None:
        if missing := sorted(self.names.difference(given)):
            known = ", ".join(given) or "none"
            raise InputError(f"{brief(str(self))} uses {missing[0]}, which has no value; the parameters are {known}")

    def at(self, point: Mapping[str, Any]) -> Any:
        """The value, in whatever exact arithmetic the point has. Outside the domain it raises `ZeroDivisionError`."""
        self.require_values(point)
        top, bottom = (
            sum((math.prod((point[name] ** power for name, power in monomial), start=c) for monomial, c in part), ZERO)
            for part in (self.top, self.bottom)
        )
        return top / bottom

    def partial(self, name: str) -> Formula:
        """The derivative in one parameter, by the power and quotient rules."""
        top_slope, bottom_slope = (
            Formula(_collected((_collected([*term, (name, -1)]), c * dict(term).get(name, 0)) for term, c in part))
            for part in (self.top, self.bottom)
        )
        top, bottom = Formula(self.top), Formula(self.bottom)
        return (top_slope * bottom - top * bottom_slope) / bottom**2 if bottom_slope.top else top_slope / bottom

    def __repr__(self) -> str:
        return _spell(self.top) if self.bottom == _UNIT else f"({_spell(self.top)})/({_spell(self.bottom)})"


def _spell(polynomial: Polynomial) -> str:
    def term(monomial: Monomial, coefficient: Rational) -> str:
        factors = [name if power == 1 else f"{name}^{power}" for name, power in monomial]
        shown = [str(abs(coefficient))] * (abs(coefficient) != 1 or not factors)
        return "-" * (coefficient < 0) + "*".join(shown + factors)

    return " + ".join(term(*pair) for pair in polynomial).replace("+ -", "- ") or "0"


def _power(base: Formula, exponent: Formula) -> Formula:
    if exponent.names or exponent.at({}).denominator != 1:
        raise InputError(f"the power {exponent} is not a whole number; give a root a parameter of its own")
    power, terms = int(exponent.at({})), base.top + base.bottom
    highest = max((abs(inner) for monomial, _ in terms for _, inner in monomial), default=1)
    bits = max(c.numerator.bit_length() + c.denominator.bit_length() for _, c in terms)
    refuse_above(MAX_POWER, abs(power) * highest, "as a power")
    refuse_above(MAX_COEFFICIENT_BITS, abs(power) * bits, "bits in a coefficient")
    return base**power


_ARITHMETIC: dict[str, Callable[..., Formula]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": _power,
    "negative": operator.neg,
}


def _expanded(expression: Expression) -> Formula:
    def leaf(step: Step) -> Formula:
        return (Formula.variable if step.operation == "name" else Formula.constant)(step.value)

    def apply(operation: str, *arguments: Formula) -> Formula:
        if operation not in _ARITHMETIC:
            raise InputError(f"{operation} is not arithmetic; give its value a parameter of its own")
        return _ARITHMETIC[operation](*arguments)

    return expression.fold(leaf, apply)


def read_formula(value: Any, place: str = "formula") -> Formula:
    """A `Formula` from text or from a number, with `place` named in any error."""
    if isinstance(value, Formula):
        return value
    return (_remembered if isinstance(value, str | int | float) else _read)(value, place)


def _read(value: Any, place: str) -> Formula:
    expression = read_expression(value, place)
    try:
        return _expanded(expression)
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None
    except ZeroDivisionError:
        raise InputError(f"{place}: {brief(value)} divides by zero") from None


_remembered = functools.lru_cache(maxsize=1024, typed=True)(_read)
