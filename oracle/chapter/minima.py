"""The minimum of several rates: its one-sided derivatives, and where it can be largest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, Any

import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.formulas import Formula
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ONE, ZERO, Rational, exact
from yaglom.models.sensitivities import require_known
from yaglom.oracle.chapter.declarations import (
    Box,
    Functions,
    PerParameter,
    Point,
    differentiable,
    gradients_at,
    values_at,
)
from yaglom.oracle.chapter.germs import derivatives, line, ray, slope
from yaglom.oracle.chapter.singular_values import kernel_basis
from yaglom.oracle.checks.arguments import Array, Probabilities, Scalar, exact_arguments
from yaglom.oracle.checks.comparisons import all_of, at_most, below, equal, exactly_when, is_true
from yaglom.oracle.checks.matrices import identity, largest_real_eigenvalue, ones, rank, solve
from yaglom.oracle.checks.premises import nonnegative, positive, probability, require
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement

# The test for a local maximum goes through the subsets of the active branches.
MAX_ACTIVE_BRANCHES = 12


def _minimum(f: Mapping[str, Formula], x: Mapping[str, Any]) -> Any:
    return min(values_at(f, x))


def _along(x: Mapping[str, Rational], d: Any) -> dict[str, Any]:
    return ray(x, dict(zip(x, d, strict=True)))


@exact_arguments
def active_branches(f: Functions, x: Point) -> dict[str, Formula]:
    """I(x): the branches that attain the minimum."""
    require({"each f_i to be differentiable at x": differentiable(x, f)})
    least = _minimum(f, x)
    return {name: branch for name, branch in f.items() if branch.at(x) == least}


def _minimum_and_active_set(f: Mapping[str, Formula], x: Mapping[str, Rational]) -> dict[str, Any]:
    return {"f": _minimum(f, x), "active": list(active_branches(f, x))}


@exact_arguments
def directional_derivative(f: Functions, x: Point, d: PerParameter) -> Rational:
    """f'(x; d) for f = min f_i: the least slope of an active branch."""
    return min(gradients_at(active_branches(f, x), x) @ d)


@statement(
    "thm-subgradient-min", "theorem", "Directional derivatives of a minimum", active_branches, directional_derivative
)
def derivative_of_minimum(
    f: Functions,
    x: Point,
    d: PerParameter,
    y: PerParameter | None = None,
    theta: Annotated[Array, Probabilities("q")] | None = None,
) -> Statement:
    """The slope of min f_i along d is the least slope of an active branch.

    With a second point y, the branches must be affine. Then the mixture `theta` of their gradients, or else each active
    gradient, is a supergradient.
    """
    if theta is not None and (y is None or len(theta) != len(f)):
        raise InputError(f"theta needs y, and one entry for each of the {len(f)} branches of f")

    def conclusions() -> Claims:
        claims = {"f'(x; d)": equal(slope(_minimum(f, _along(x, d))), directional_derivative(f, x, d))}
        if y is not None:
            start = np.array(list(x.values()))
            f_x, f_y, f_middle = (_minimum(f, dict(zip(x, z, strict=True))) for z in (start, y, (start + y) / 2))
            g = gradients_at(active_branches(f, x), x) if theta is None else theta @ gradients_at(f, x)
            claims["f is concave between x and y"] = at_most((f_x + f_y) / 2, f_middle)
            claims["f(y) <= f(x) + g(y - x)"] = at_most(f_y, f_x + g @ (y - start))
        return claims

    hypotheses: Hypotheses = {"each f_i is differentiable at x": differentiable(x, f)}
    if y is not None:
        hypotheses["each f_i is affine"] = is_true(all(branch.degree <= 1 for branch in f.values()))
    if theta is not None:
        hypotheses["theta is a probability"] = probability(theta)
        hypotheses["theta is on the active set"] = lambda: equal(theta[values_at(f, x) > _minimum(f, x)], 0)
    return Statement(hypotheses, conclusions, lambda: _minimum_and_active_set(f, x))


def _shortest_mixtures(gradients: Array) -> Iterator[tuple[list[int], Array]]:
    """The faces of the gradients' convex hull that hold their own nearest point to zero, each with its weights."""
    for size in range(1, min(len(gradients), gradients.shape[1] + 1) + 1):
        for face in map(list, combinations(range(len(gradients)), size)):
            # Adding 1 to every product leaves the minimiser alone, and is singular only for a degenerate face.
            gram = gradients[face] @ gradients[face].T + 1
            if rank(gram) == size and min(weights := solve(gram, ones(size))) > 0:
                yield face, weights / weights.sum()


def _curvature(mixture: Formula, x: Mapping[str, Rational]) -> Array:
    return gradients_at(np.array([mixture.partial(name) for name in x]), x)


@exact_arguments
def is_local_maximum(f: Functions, x: Point) -> bool | None:
    """Whether min f_i has a local maximum at x. None if neither second derivatives nor the rays tried settle it."""
    active = active_branches(f, x)
    refuse_above(MAX_ACTIVE_BRANCHES, len(active), "active branches")
    x = {name: value for name, value in x.items() if any(name in branch.names for branch in active.values())}
    if not x:
        return True
    branches, gradients, rays = np.array(list(active.values())), gradients_at(active, x), list(identity(len(x)))
    for face, weights in _shortest_mixtures(gradients):
        if (direction := weights @ gradients[face]).any():
            rays.append(direction)
            continue
        # The minimum is below this mixture and equal to it at x. Off the tangent space it falls to first order.
        mixture, tangent = weights @ branches[face], kernel_basis(gradients[face])
        hessian = _curvature(mixture, x)
        if not len(tangent) or largest_real_eigenvalue(bend := tangent @ hessian @ tangent.T) < 0:
            return True
        if mixture.degree <= 2 and largest_real_eigenvalue(hessian) <= 0:
            return True
        steepest = np.linalg.eigh((bend / (abs(bend).max() or 1)).astype(float))[1][:, -1]
        rays.append(np.array([exact(entry) for entry in steepest]) @ tangent)
    if any(_minimum(active, _along(x, sign * d)) > _minimum(active, x) for d in rays for sign in (1, -1)):
        return False
    return True if len(x) == 1 else None


@statement("thm-balanced-optimality", "theorem", "When a maximum must balance two rates", is_local_maximum)
def balancing(f: Functions, x: Point, box: Box | None = None) -> Statement:
    """At an interior local maximum of min f_i, two branches tie or the active one is stationary.

    `box` gives the ends of the range of any parameter that has them.
    """
    require_known(box or (), x, "box")

    def conclusions() -> Claims:
        active = active_branches(f, x)
        gradients = derivatives(lambda at: values_at(active, at), x)
        claims = {}
        if len(active) == 1:
            claims["a lone active branch has zero gradient"] = equal(gradients, 0)
        if (gradients != 0).any(axis=1).all():
            claims["nonzero gradients force a tie"] = at_most(2, len(active))
        return claims

    hypotheses: Hypotheses = {"each f_i is differentiable at x": differentiable(x, f)}
    if box is not None:
        hypotheses["x is interior"] = all_of(*(below([low, x[p]], [x[p], high]) for p, (low, high) in box.items()))
    hypotheses["x is a local maximum"] = lambda: is_true(is_local_maximum(f, x))
    return Statement(hypotheses, conclusions, lambda: _minimum_and_active_set(f, x))


@dataclass(frozen=True)
class Allocation:
    lambda_: Rational
    gamma: Rational
    kappa: Rational


@exact_arguments
def balanced_allocation(a: Scalar, b: Scalar, B: Scalar) -> Allocation:
    """The split lambda + gamma = B that makes min(a lambda, b gamma) largest, and that value."""
    require({"a > 0": positive(a), "b > 0": positive(b), "B > 0": positive(B)})
    return Allocation(b * B / (a + b), a * B / (a + b), a * b * B / (a + b))


@statement("thm-closed-form-optimum", "theorem", "The best split of a budget between two rates", balanced_allocation)
def two_rate_optimum(a: Scalar, b: Scalar, B: Scalar, lambda_: Scalar | None = None) -> Statement:
    """The balanced split is the only best one. `lambda` is a rival share to compare with it."""

    def objective(share: Any) -> Any:
        return min(a * share, b * (B - share))

    def conclusions() -> Claims:
        best = balanced_allocation(a, b, B)
        # The objective is concave, so a fall on both sides rules out every other point.
        slopes = [slope(objective(line(best.lambda_, side))) for side in (ONE, -ONE)]
        claims = {
            "the split is feasible": all_of(nonnegative(best.lambda_, best.gamma), equal(best.lambda_ + best.gamma, B)),
            "it attains kappa_*": equal(objective(best.lambda_), best.kappa),
            "the objective falls on both sides": below(slopes, ZERO),
        }
        if lambda_ is not None:
            claims["the rival is no better"] = at_most(objective(lambda_), best.kappa)
            claims["only the optimiser ties"] = exactly_when(objective(lambda_) == best.kappa, lambda_ == best.lambda_)
        return claims

    def constants() -> dict[str, Any]:
        best = balanced_allocation(a, b, B)
        return {"lambda_*": best.lambda_, "gamma_*": best.gamma, "kappa_*": best.kappa}

    hypotheses = {"a, b, B > 0": positive(a, b, B)}
    if lambda_ is not None:
        hypotheses["0 <= lambda <= B"] = at_most([ZERO, lambda_], [lambda_, B])
    return Statement(hypotheses, conclusions, constants)
