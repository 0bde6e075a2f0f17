"""Entrywise comparisons that keep both sides. They are exact unless a side is a ball."""

import dataclasses
import math
import numbers
from typing import Any, Literal

import numpy as np
from gmpy2 import mpq

from yaglom.models.verdicts import Comparison, approximate
from yaglom.oracle.balls import Real
from yaglom.oracle.checks.algebraic import Algebraic
from yaglom.oracle.checks.enclosures import enclose, reported

type Relation = Literal["<=", "<", "="]
_WORST_FIRST = {False: 0, None: 1, True: 2}


def at_most(left: Any, right: Any) -> Comparison:
    return _compare(left, "<=", right)


def below(left: Any, right: Any) -> Comparison:
    return _compare(left, "<", right)


def equal(left: Any, right: Any) -> Comparison:
    """Balls of any width can refute an equality but never confirm it."""
    return _compare(left, "=", right)


def is_true(fact: bool | np.bool_ | None) -> Comparison:
    """A claim that compares no numbers. None leaves it unsettled."""
    holds = None if fact is None else bool(fact)
    return Comparison(holds, failures=int(holds is False))


def all_of(*claims: Comparison) -> Comparison:
    """Several claims under one name. It shows the first that is false, or else unsettled, or else the last."""
    return min((*claims[-1:], *claims), key=lambda claim: _WORST_FIRST[claim.holds])


def exactly_when(one: bool | np.bool_, other: bool | np.bool_) -> Comparison:
    """An equivalence. Its sides are 1 for true and 0 for false."""
    return equal(int(one), int(other))


def at_most_with_slack(left: Any, right: Any, slack: Any) -> Comparison:
    """left <= right for two numbers, decided by a form of right - left in which shared terms have cancelled."""
    return dataclasses.replace(at_most(0, slack), left=reported(left), right=reported(right))


def _compare(left: Any, relation: Relation, right: Any) -> Comparison:
    lefts, rights = np.broadcast_arrays(np.asarray(left, dtype=object), np.asarray(right, dtype=object))
    if not lefts.size:
        return Comparison(True)
    slacks = {place: _slack(_number(lefts[place]), _number(rights[place])) for place in np.ndindex(lefts.shape)}
    truths = {place: _truth(relation, slack) for place, slack in slacks.items()}
    worst = min(truths.values(), key=_WORST_FIRST.__getitem__)
    candidates = [place for place, truth in truths.items() if truth is worst]
    place = min(candidates, key=lambda place: _margin(relation, slacks[place]))
    sides = reported([_number(lefts[place]), _number(rights[place]), slacks[place]])
    return Comparison(worst, relation, sides[0], sides[1], sides[2], place, list(truths.values()).count(False))


def _number(value: Any) -> Any:
    if type(value) in (mpq, Real, Algebraic) or (isinstance(value, float) and math.isinf(value)):
        return value
    if isinstance(value, numbers.Rational):
        return mpq(int(value.numerator), int(value.denominator))
    raise TypeError(f"{value!r} is neither exact nor an enclosure, so no verdict can rest on it")


def _slack(left: Any, right: Any) -> Any:
    if isinstance(left, float) or isinstance(right, float):
        low, high = (side if isinstance(side, float) else 0.0 for side in (left, right))
        return mpq(0) if low == high else high - low
    on_two_roots = isinstance(left, Algebraic) and isinstance(right, Algebraic) and not left.shares_root_with(right)
    if on_two_roots or Real in (type(left), type(right)):
        slack = enclose(right) - enclose(left)
        return mpq(0) if slack.is_zero() else slack
    return right - left


def _truth(relation: Relation, slack: Any) -> bool | None:
    # A ball's comparison is true only if it is certain, so the claim and its negation are asked separately.
    if relation == "<=":
        certain, refuted = slack >= 0, slack < 0
    elif relation == "<":
        certain, refuted = slack > 0, slack <= 0
    else:
        certain, refuted = slack == 0, slack < 0 or slack > 0
    return True if certain else False if refuted else None


def _margin(relation: Relation, slack: Any) -> Any:
    """A key that orders entries from the worst. It only picks the entry to show, so a rounded value will do."""
    size = approximate(reported(slack))
    return -abs(size) if relation == "=" else size
