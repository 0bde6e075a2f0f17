"""The range of a formula over boxes, by interval arithmetic. It shows a spike that no sample has hit."""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from yaglom.models.entries import Floats, Mask
from yaglom.models.expressions import OPERATIONS, Expression, Step
from yaglom.models.fields import coordinate_names

type Range = tuple[Floats, Floats]

_RISING = {"+", "atan", "exp", "expm1", "max", "min", "sign", "tanh"}
# These rise too, from the least argument that they take.
_LEAST_ARGUMENT = {"log": 0.0, "log1p": -1.0, "sqrt": 0.0}


def ranges(formula: Expression, lows: Floats, highs: Floats) -> Range:
    """Bounds, up to rounding, over each box from a row of `lows` to one of `highs`. They may be far from tight."""
    sides = dict(zip(coordinate_names(lows.shape[1]), zip(lows.T, highs.T, strict=True), strict=True))

    def leaf(step: Step) -> Range:
        if step.value in sides:
            return sides[step.value]
        constant = np.asarray(Expression((step,)).at({}))
        return constant, constant

    with np.errstate(all="ignore"):
        low, high = formula.fold(leaf, _apply)
    return np.broadcast_to(np.fmax(low, -np.inf), len(lows)), np.broadcast_to(np.fmin(high, np.inf), len(lows))


def can_spike(formula: Expression) -> bool:
    """Sums and products alone make a polynomial of too low a degree."""
    return bool(formula.names) and any(
        step.operation not in ("name", "number", "+", "-", "*", "negative")
        and not (step.operation == "/" and before.operation == "number")
        and not (step.operation == "^" and before.operation == "number" and before.value in (2, 3, 4))
        for before, step in zip(formula.steps, formula.steps[1:], strict=False)
    )


def _apply(operation: str, a: Range, *others: Range) -> Range:
    function = OPERATIONS[operation]
    if operation in _RISING:
        return function(a[0], *(b[0] for b in others)), function(a[1], *(b[1] for b in others))
    if operation in _LEAST_ARGUMENT:
        return _at_corners(function, (np.maximum(a[0], _LEAST_ARGUMENT[operation]), a[1]))
    low, high = _at_corners(function, a, *others)
    if operation == "abs":
        return np.where(_holds_zero(a), 0, low), high
    if operation in ("sin", "cos"):
        peak = np.pi / 2 * (operation == "sin")
        return np.where(_meets(a, peak + np.pi, 2 * np.pi), -1, low), np.where(_meets(a, peak, 2 * np.pi), 1, high)
    if operation == "^":
        return _power(a, others[0], low, high)
    if operation in ("tan", "/"):
        has_pole = _meets(a, np.pi / 2, np.pi) if operation == "tan" else _holds_zero(others[0])
        return np.where(has_pole, -np.inf, low), np.where(has_pole, np.inf, high)
    return low, high


def _at_corners(function: Callable[..., Floats], *arguments: Range) -> Range:
    corners = itertools.product(*(ends[:1] if ends[0] is ends[1] else ends for ends in arguments))
    values = [np.asarray(function(*corner), np.float64) for corner in corners]
    return functools.reduce(np.fmin, values), functools.reduce(np.fmax, values)


def _power(base: Range, exponent: Range, low: Floats, high: Floats) -> Range:
    """From the range at the corners. Between them a power turns only where its base is 0, on either side."""
    crosses = _holds_zero(base)
    if not np.any(crosses):
        return low, high
    least, most = _at_corners(np.power, (np.array(-0.0), np.array(0.0)), exponent)
    return np.where(crosses, np.fmin(low, least), low), np.where(crosses, np.fmax(high, most), high)


def _holds_zero(a: Range) -> Mask:
    return (a[0] <= 0) & (a[1] >= 0)


def _meets(a: Range, place: float, period: float) -> Mask:
    return ~(np.ceil((a[0] - place) / period) > (a[1] - place) / period)
