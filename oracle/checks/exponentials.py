"""Sums of rational multiples of exponentials of rationals.

By the Lindemann–Weierstrass theorem such a sum is zero only if its terms cancel exponent by exponent. So a bound
between two of them that is attained can be confirmed exactly, and any other is settled at some precision.
"""

from collections import defaultdict
from typing import Any, NamedTuple

from yaglom.models.rationals import ZERO, Rational
from yaglom.models.verdicts import Comparison
from yaglom.oracle.checks.comparisons import at_most_with_slack
from yaglom.oracle.checks.enclosures import enclose


class Term(NamedTuple):
    coefficient: Rational
    exponent: Rational = ZERO


def exponential_sum(terms: list[Term]) -> Any:
    """A rational if no exponential is left after cancelling, and otherwise a ball."""
    merged: dict[Rational, Rational] = defaultdict(lambda: ZERO)
    for coefficient, exponent in terms:
        merged[exponent] += coefficient
    if not any(coefficient and exponent for exponent, coefficient in merged.items()):
        return merged[ZERO]
    return sum(enclose(coefficient) * enclose(exponent).exp() for exponent, coefficient in merged.items())


def sum_at_most(left: list[Term], right: list[Term]) -> Comparison:
    slack = exponential_sum([*right, *(Term(-coefficient, exponent) for coefficient, exponent in left)])
    return at_most_with_slack(exponential_sum(left), exponential_sum(right), slack)
