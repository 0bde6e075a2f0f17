"""The values that an `Expression` can take when some names are known only to lie in intervals."""

import math
from collections import deque
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from yaglom.models.expressions import OPERATIONS, Expression, Step
from yaglom.models.rationals import ONE, ZERO, Rational, exact
from yaglom.oracle.checks.formula_values import NoValue, enclose_formula

# Each end is a rational, or an infinite float.
type Range = tuple[Any, Any]
_MOST_PIECES = 200
_ORDERING = {"min": min, "max": max}


def _enclosed(operation: str, *values: Rational) -> Range:
    return enclose_formula(Expression((*(Step("number", value) for value in values), Step(operation))), {})


def _corner(operation: str, *ends: Any) -> tuple[Any, ...]:
    """The value at one end of each argument. Forms such as inf - inf give none, as the other corners cover them."""
    if operation in _ORDERING:
        return (_ORDERING[operation](ends),)
    is_finite = all(abs(end) != math.inf for end in ends)
    if is_finite:
        try:
            return _enclosed(operation, *ends)
        except NoValue:
            pass
    # A limit at a pole or at infinity depends only on where each finite argument stands among -1, 0 and 1.
    alike = [
        float(end) if abs(end) in (0, 1, math.inf) else (2.0 if abs(end) > 1 else 0.5) * (1 if end > 0 else -1)
        for end in ends
    ]
    with np.errstate(all="ignore"):
        limit = float(OPERATIONS[operation](*alike))
    if math.isinf(limit):
        return (limit,)
    if math.isnan(limit) and operation in ("+", "-", "*", "/"):
        return ()
    if is_finite or math.isnan(limit):
        raise NoValue
    return exact(math.floor(limit)), exact(math.ceil(limit))


def _hull(values: list[Any]) -> Range:
    if not values or min(values) == math.inf or max(values) == -math.inf:
        raise NoValue
    return min(values), max(values)


def _negated(a: Range) -> Range:
    return -a[1], -a[0]


def _range(operation: str, *parts: Range) -> Range:
    a, b = parts[0], parts[-1]
    if operation == "tan":
        return _range("/", _range("sin", a), _range("cos", a))
    if operation in ("sin", "cos"):
        if not (width := a[1] - a[0]) < 2:
            return -ONE, ONE
        low, high = _enclosed(operation, a[0])
        return max(low - width, -ONE), min(high + width, ONE)
    if operation in ("abs", "^") and a[0] < 0 < a[1]:
        return _hull([*_range(operation, (a[0], ZERO), *parts[1:]), *_range(operation, (ZERO, a[1]), *parts[1:])])
    if operation == "^" and a[0] < 0:
        if b[0] != b[1] or b[0].denominator != 1:
            raise NoValue
        sizes = _range("^", _negated(a), b)
        return _negated(sizes) if b[0] % 2 else sizes
    if operation == "/" and b[0] < 0:
        return (-math.inf, math.inf) if b[1] > 0 else _negated(_range("/", a, _negated(b)))
    # What is left is monotone in each argument.
    return _hull([value for ends in product(*map(set, parts)) for value in _corner(operation, *ends)])


def formula_range(formula: Expression, ranges: Mapping[str, Range]) -> Range:
    """Ends between which every value lies. They are the best if no name with a wide range is written twice."""

    def leaf(step: Step) -> Range:
        return ranges[step.value] if step.value in ranges else enclose_formula(Expression((step,)), {})

    return formula.fold(leaf, _range)


def nonnegative_floor(formula: Expression, ranges: Mapping[str, Range]) -> Any:
    """A lower bound of at least 0, or else -inf. The ranges of names that are written twice are halved to find one."""
    repeated = sorted(n for n in formula.names if ranges[n][0] < ranges[n][1] and formula.steps.count(("name", n)) > 1)
    pieces, least = deque([(dict(ranges), 0)]), math.inf
    for _ in range(_MOST_PIECES):
        piece, depth = pieces.popleft()
        low, high = formula_range(formula, piece)
        if low >= 0:
            least = min(least, low)
            if not pieces:
                return least
        elif high < 0 or not repeated:
            return -math.inf
        else:
            start, end = piece[name := repeated[depth % len(repeated)]]
            middle = (start + end) / 2 if end < math.inf else 2 * abs(start) + 1
            pieces += [(piece | {name: half}, depth + 1) for half in ((start, middle), (middle, end))]
    return -math.inf
