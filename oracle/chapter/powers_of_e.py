"""Exact numbers made from rationals and their exponentials, as formulas in the one symbol e.

As e is transcendental, such a number is zero only if its terms cancel, and otherwise some precision shows its sign.
"""

from itertools import count
from typing import Any

from yaglom.models.formulas import Formula, Polynomial
from yaglom.models.rationals import ZERO, Rational
from yaglom.oracle.balls import Real, precision, working_bits
from yaglom.oracle.checks.enclosures import enclose
from yaglom.oracle.checks.exponentials import Term, exponential_sum


def e_to_the(exponent: Rational) -> Formula:
    return Formula.variable("e", exponent)


def _terms(polynomial: Polynomial) -> list[Term]:
    return [Term(coefficient, dict(monomial).get("e", ZERO)) for monomial, coefficient in polynomial]


def _ball(number: Formula) -> Real:
    return enclose(exponential_sum(_terms(number.top))) / enclose(exponential_sum(_terms(number.bottom)))


def order(one: Formula, other: Formula) -> int:
    """The sign of one - other."""
    difference = one - other
    for doublings in count():
        with precision(working_bits() << doublings):
            ball = _ball(difference)
        if not difference.top or ball > 0 or ball < 0:
            break
    return int(ball > 0) - int(ball < 0)


def logarithm(number: Formula) -> Any:
    """The rational exponent if the number is a power of e, and otherwise a ball."""
    exponent = max(term.exponent for term in _terms(number.top)) - max(term.exponent for term in _terms(number.bottom))
    return enclose(_ball(number)).log() if (number - e_to_the(exponent)).top else exponent
