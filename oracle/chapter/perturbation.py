"""Finite changes of the parameters, and what they do to the logarithms of the rates."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from yaglom.models.formulas import Formula
from yaglom.models.rationals import ZERO, Rational
from yaglom.models.sensitivities import (
    Declared,
    RateChanges,
    grid_shape,
    positive_values,
    read_declared,
    read_point,
    require_known,
)
from yaglom.models.verdicts import Comparison
from yaglom.oracle.balls import Real, precision
from yaglom.oracle.chapter.declarations import Functions, PerParameter, Point, grid_points, values_at
from yaglom.oracle.chapter.powers_of_e import e_to_the, logarithm, order
from yaglom.oracle.chapter.segments import Segment
from yaglom.oracle.chapter.sensitivity import positive_rates, rate_sensitivity
from yaglom.oracle.checks.arguments import Array, Scalar
from yaglom.oracle.checks.comparisons import all_of, at_most, at_most_with_slack
from yaglom.oracle.checks.enclosures import enclose, reported
from yaglom.oracle.checks.limits import RESULT_BITS
from yaglom.oracle.checks.matrices import squared_norms
from yaglom.oracle.checks.premises import nonnegative, positive
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement


def _log(ratio: Rational) -> Any:
    if ratio == 1:
        return ZERO
    return reported(enclose(ratio - 1).log1p() if 2 * ratio > 1 else enclose(ratio).log())


def rate_changes(kappa: Declared, P: Mapping[str, Any], P_new: Mapping[str, Any]) -> RateChanges:
    """From the point P to a point or a grid `P_new`, which need only list the parameters that move."""
    rates, start = read_declared(kappa, "kappa"), read_point(P)
    shape = grid_shape(P_new, len(rates), "P_new")
    require_known(P_new, start, "P_new")
    before = positive_values(rates, start)
    change, of_minimum = np.empty((*shape, len(rates)), dtype=object), np.empty(shape, dtype=object)
    with precision(RESULT_BITS):
        for place, moved in grid_points(P_new, "P_new"):
            after = positive_values(rates, start | moved, place)
            change[place] = np.frompyfunc(_log, 1, 1)(after / before)
            of_minimum[place] = _log(min(after) / min(before))
    return RateChanges(tuple(rates), change, of_minimum[()])


def _squared_length(entries: Array, less: Array) -> Any:
    """|entries - less|^2, as a rational unless an entry is a ball."""
    if Real in map(type, entries):
        return squared_norms(enclose(entries) - enclose(less))
    return squared_norms(entries - less)


def _minimum_moves_least(before: Array, after: list[Formula]) -> Comparison:
    """Both sides are logarithms of exact numbers, which are compared before the logarithm is taken."""
    by_size = functools.cmp_to_key(order)
    of_minimum = min(after, key=by_size) / min(before)
    left = max(of_minimum, 1 / of_minimum, key=by_size)
    right = max(
        (ratio for new, old in zip(after, before, strict=True) for ratio in (new / old, old / new)), key=by_size
    )
    return at_most_with_slack(logarithm(left), logarithm(right), logarithm(right / left))


@statement("thm-error-propagation", "theorem", "Finite perturbations and the least rate", rate_changes)
def error_propagation(
    kappa: Functions, P: Point, u: PerParameter, L: Scalar | None = None, L_1: Scalar | None = None
) -> Statement:
    """Multiplying P = exp(x) by exp(u) moves log kappa by at most L|u|, and by Dg u to within L_1 |u|^2/2.

    The log of the least rate moves no further than that of some rate. Norms are compared through their squares.
    """
    length = squared_norms(u)

    def conclusions() -> Claims:
        moved = {name: e_to_the(step) * P[name] for name, step in zip(P, u, strict=True)}
        before, after = values_at(kappa, P), [e_to_the(ZERO) * rate for rate in values_at(kappa, moved)]
        change = np.array([logarithm(new / old) for new, old in zip(after, before, strict=True)], dtype=object)
        claims = {}
        if L is not None:
            claims["|g(x+u) - g(x)|^2 <= L^2 |u|^2"] = at_most(
                _squared_length(change, np.zeros_like(before)), L**2 * length
            )
        if L_1 is not None:
            remainder = _squared_length(change, rate_sensitivity(kappa, P).matrix @ u)
            claims["|g(x+u) - g(x) - Dg u|^2 <= L_1^2 |u|^4/4"] = at_most(remainder, (L_1 * length / 2) ** 2)
        return claims | {"log kappa_min moves no further than log kappa": _minimum_moves_least(before, after)}

    hypotheses: Hypotheses = {
        "P > 0": positive(list(P.values())),
        "kappa > 0 at x": positive_rates(kappa, P),
        "kappa stays positive and finite up to x + u": lambda: Segment(kappa, P, u).keeps_signs(),
    }
    if L is not None:
        hypotheses["|Dg| <= L up to x + u"] = lambda: all_of(nonnegative(L), Segment(kappa, P, u).norm_within(0, L**2))
    if L_1 is not None:
        hypotheses["Dg is L_1-Lipschitz up to x + u"] = lambda: all_of(
            nonnegative(L_1), Segment(kappa, P, u).norm_within(1, L_1**2 * length)
        )
    return Statement(hypotheses, conclusions)
