"""Logarithmic sensitivities of rates and of moment bounds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from yaglom.models.formulas import Formula
from yaglom.models.rationals import Rational
from yaglom.models.sensitivities import (
    Declared,
    Sensitivities,
    grid_shape,
    positive_values,
    read_comparison,
    read_coordinates,
    read_declared,
    read_sources_and_gaps,
)
from yaglom.models.verdicts import Comparison
from yaglom.oracle.chapter.declarations import (
    FunctionMatrix,
    FunctionVector,
    Point,
    differentiable,
    gradients_at,
    grid_points,
    partials_at,
    values_at,
)
from yaglom.oracle.chapter.germs import derivatives
from yaglom.oracle.checks.arguments import Array, given_together
from yaglom.oracle.checks.comparisons import all_of, equal
from yaglom.oracle.checks.premises import positive
from yaglom.oracle.checks.registry import define, statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement


def positive_rates(kappa: Mapping[str, Formula], P: Mapping[str, Rational]) -> Comparison:
    """As a hypothesis: the rates have values at P, and these are positive."""
    defined = differentiable(P, kappa)
    return all_of(defined, positive(values_at(kappa, P))) if defined.holds else defined


def rate_sensitivity(kappa: Declared, P: Mapping[str, Any], coordinates: Sequence[str] | None = None) -> Sensitivities:
    """The matrix of (p_j/kappa_i) d kappa_i/d p_j, at a point or over a grid."""
    rates, names = read_declared(kappa, "kappa"), read_coordinates(coordinates, P)
    shape = grid_shape(P, len(rates) * len(names))
    values, matrix = np.empty((*shape, len(rates)), object), np.empty((*shape, len(rates), len(names)), object)
    for place, point in grid_points(P):
        p = positive_values({name: Formula.variable(name) for name in names}, point, place)
        values[place] = positive_values(rates, point, place)
        matrix[place] = p / values[place][:, None] * derivatives(lambda at: values_at(rates, at), point, names)
    return Sensitivities(tuple(rates), names, values, matrix)


def equilibrium_sensitivity(
    b: Declared, r: Declared, P: Mapping[str, Any], alpha: Any = 1, coordinates: Sequence[str] | None = None
) -> Sensitivities:
    """The same matrix for the bounds b_i/(alpha - r_i). It describes the bounds, and not the moments under them."""
    source, gap = (rate_sensitivity(part, P, coordinates) for part in read_sources_and_gaps(b, r, alpha))
    return Sensitivities(source.rows, source.coordinates, source.values / gap.values, source.matrix - gap.matrix)


define("def-rate-sensitivity-matrix", "definition", "The sensitivity matrix of rates", rate_sensitivity, Sensitivities)
define("def-equilibrium-sensitivity-matrix", "definition", "The sensitivity matrix of bounds", equilibrium_sensitivity)


def component_rates(M: Array, w: Array) -> Array:
    """kappa_i = 1 - (wM)_i/w_i, of numbers or of formulas."""
    return 1 - w @ M / w


def comparison_sensitivity(
    A_C: Any, A_K: Any, w: Declared, P: Mapping[str, Any], coordinates: Sequence[str] | None = None
) -> Sensitivities:
    """The sensitivities of the component rates of M = A_K A_C. The weights may depend on the parameters."""
    cloning, motion, weights = read_comparison(A_C, A_K, w)
    for place, point in grid_points(P):
        positive_values(weights, point, place)
    rates = component_rates(motion @ cloning, np.array(list(weights.values())))
    return rate_sensitivity(rates, P, coordinates)


@statement(
    "thm-explicit-rate-sensitivity",
    "theorem",
    "Sensitivities from the comparison matrix",
    component_rates,
    comparison_sensitivity,
)
def explicit_sensitivity(
    A_C: FunctionMatrix,
    A_K: FunctionMatrix,
    w: FunctionVector,
    P: Point,
    b_C: FunctionVector | None = None,
    b_K: FunctionVector | None = None,
) -> Statement:
    """The sensitivity of each positive component rate is a weighted column sum of the derivative of M = A_K A_C.

    Weights that depend on the parameters add a term. With b_C and b_K the source is differentiated too.
    """
    sources = [b_C, b_K] if given_together(b_C=b_C, b_K=b_K) else []

    def M(at: Mapping[str, Any]) -> Array:
        return values_at(A_K, at) @ values_at(A_C, at)

    def b(at: Mapping[str, Any]) -> Array:
        return values_at(A_K, at) @ values_at(b_C, at) + values_at(b_K, at)

    def kappa(at: Mapping[str, Any]) -> Array:
        return component_rates(M(at), values_at(w, at))

    def logarithmic(slopes: Array) -> Array:
        """p_j/kappa_i times the slopes, for the components with kappa_i > 0."""
        rows = kappa(P) > 0
        return np.array(list(P.values())) / kappa(P)[rows, None] * slopes[rows]

    def product_rule(right: Any, p: str) -> Array:
        return partials_at(A_K, P, p) @ values_at(right, P) + values_at(A_K, P) @ partials_at(right, P, p)

    def conclusions() -> Claims:
        weights, dw = values_at(w, P), gradients_at(w, P)
        dM = np.stack([product_rule(A_C, p) for p in P], axis=-1)
        M_kappa = logarithmic(derivatives(kappa, P))
        fixed = logarithmic(-np.tensordot(weights, dM, 1) / weights[:, None])
        claims = {"product rule for M": equal(derivatives(M, P), dM)}
        if dw.any():
            moving = logarithmic(((1 - kappa(P))[:, None] * dw - M(P).T @ dw) / weights[:, None])
            claims["sensitivity with moving weights"] = equal(M_kappa, fixed + moving)
        else:
            claims["sensitivity with fixed weights"] = equal(M_kappa, fixed)
        if sources:
            db = np.stack([product_rule(b_C, p) + partials_at(b_K, P, p) for p in P], axis=-1)
            claims["product rule for b"] = equal(derivatives(b, P), db)
        return claims

    hypotheses: Hypotheses = {
        "P > 0": positive(list(P.values())),
        "the entries are differentiable at P": differentiable(P, A_C, A_K, w, *sources),
        "w > 0": lambda: positive(values_at(w, P)),
        "some kappa_i > 0": lambda: positive(max(kappa(P))),
    }
    return Statement(
        hypotheses, conclusions, lambda: {"kappa": kappa(P), "M_kappa": logarithmic(derivatives(kappa, P))}
    )
