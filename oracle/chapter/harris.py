"""Harris' theorem: drift and a minorised level set make a conservative kernel contract."""

from typing import Any

import numpy as np

from yaglom.models.constants import HarrisRate
from yaglom.models.errors import InputError
from yaglom.models.rationals import Rational
from yaglom.oracle.balls import ExactPolynomial, exact_number
from yaglom.oracle.chapter.coefficients import variation, weighted_coefficient, weighted_distance
from yaglom.oracle.checks.algebraic import Exact, largest_real_root
from yaglom.oracle.checks.arguments import (
    Array,
    ConservativeKernel,
    Count,
    Law,
    PositiveCount,
    Scalar,
    Vector,
    exact_arguments,
)
from yaglom.oracle.checks.comparisons import all_of, at_most, below, equal
from yaglom.oracle.checks.matrices import identity, matrix_power, ones, rank, refuse_long_power, solve
from yaglom.oracle.checks.premises import contracting, nonnegative, positive, probability, require
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement


def count_invariant_laws(P: Array) -> int:
    """The number of extreme invariant laws of a probability kernel."""
    return len(P) - rank(identity(len(P)) - P)


def invariant_law(P: Array) -> Array:
    """Of a probability kernel that has only one. Then pi (I - P) = 0 and a total mass of 1 add up to one system."""
    system = identity(len(P)) - P + 1
    return solve(system.T, ones(len(P)))


def _far_pair_rate(r: Rational, b: Rational, R: Rational, beta: Exact) -> Exact:
    """rho_1, for two states with V(x) + V(y) >= R."""
    return max(r, (2 + beta * (r * R + 2 * b)) / (2 + beta * R))


def _require_harris_constants(r: Rational, b: Rational, R: Rational, epsilon: Rational) -> None:
    require(
        {
            "0 <= r < 1": contracting(r),
            "b >= 0": nonnegative(b),
            "R > 2b/(1-r)": below(2 * b, (1 - r) * R),
            "0 < epsilon <= 1": all_of(positive(epsilon), at_most(epsilon, 1)),
        }
    )


@exact_arguments
def harris_rate(r: Scalar, b: Scalar, R: Scalar, epsilon: Scalar, beta: Scalar | None = None) -> HarrisRate:
    """The chapter's rho_H, at `beta` or else at the best beta that the theorem allows."""
    _require_harris_constants(r, b, R, epsilon)
    if beta is None:
        # With r = b = 0 every beta is allowed, and this is the least at which rho_H reaches 1 - epsilon/2.
        beta = epsilon / (r * R + 2 * b) if r or b else 2 * epsilon / ((2 - epsilon) * R)
    require({"beta > 0": positive(beta), "beta (rR + 2b) <= epsilon": at_most(beta * (r * R + 2 * b), epsilon)})
    return HarrisRate(beta, max(_far_pair_rate(r, b, R, beta), 1 - epsilon / 2))


@exact_arguments
def hairer_mattingly_rate(r: Scalar, b: Scalar, R: Scalar, epsilon: Scalar, beta: Scalar | None = None) -> HarrisRate:
    """A rate that is valid at every beta > 0 and never above rho_H. The best beta is where its two branches meet."""
    _require_harris_constants(r, b, R, epsilon)
    if beta is None:
        if b == 0 and 1 - epsilon <= r:
            raise InputError(
                "give beta: with b = 0 and r >= 1 - epsilon the rate falls towards r and has no least value"
            )
        crossing = (-2 * epsilon, (1 - epsilon - r) * R, b * R)
        beta = largest_real_root(ExactPolynomial([exact_number(coefficient) for coefficient in crossing]))
    require({"beta > 0": positive(beta)})
    return HarrisRate(beta, max(_far_pair_rate(r, b, R, beta), 1 - epsilon + beta * b))


@statement("thm-convergence-conservative-harris", "theorem", "Harris' theorem in a weighted norm", harris_rate)
def conservative_harris(
    P: ConservativeKernel,
    V: Vector,
    r: Scalar,
    b: Scalar,
    R: Scalar,
    epsilon: Scalar,
    eta: Law,
    beta: Scalar,
    n: Count = 3,
    mu: Law | None = None,
    zeta: Law | None = None,
    m: PositiveCount = 1,
) -> Statement:
    """P contracts the norm with weight 1 + beta V by rho_H < 1, so it has one invariant law and converges to it.

    The contraction is decided for all pairs of laws at once. Convergence is checked after n steps, from `mu` or else
    from every state. With `zeta` too, the contraction is also shown on that pair. With `m`, the theorem is applied
    to blocks of m steps.
    """
    if zeta is not None and mu is None:
        raise InputError("missing argument mu: zeta is compared with it")
    one_step, P = P, matrix_power(P, m)
    weight = 1 + beta * V
    starts = identity(len(P)) if mu is None else mu

    def constants() -> dict[str, Any]:
        rho_1 = _far_pair_rate(r, b, R, beta)
        return {"rho_1": rho_1, "rho_H": harris_rate(r, b, R, epsilon, beta).rho}

    def conclusions() -> Claims:
        rho_H, pi = constants()["rho_H"], invariant_law(P)
        refuse_long_power(rho_H, n)
        claims = {
            "rho_H < 1": below(rho_H, 1),
            "every pair of laws contracts by rho_H": at_most(weighted_coefficient(P, V, beta), rho_H),
            "there is one invariant law": equal(count_invariant_laws(P), 1),
            "convergence to it in n steps": at_most(
                variation(starts @ matrix_power(P, n) - pi, weight), rho_H**n * variation(starts - pi, weight)
            ),
        }
        if zeta is not None:
            claims["mu and zeta contract by rho_H"] = at_most(
                weighted_distance(starts @ P, zeta @ P, V, beta), rho_H * weighted_distance(mu, zeta, V, beta)
            )
        return claims

    hypotheses: Hypotheses = {
        "0 <= r < 1": contracting(r),
        "R > 2b/(1-r)": lambda: below(2 * b / (1 - r), R),
        "P is a probability kernel": probability(one_step),
        "V >= 0": nonnegative(V),
        "PV <= rV + b": at_most(P @ V, r * V + b),
        "0 < epsilon <= 1": all_of(positive(epsilon), at_most(epsilon, 1)),
        "eta is a probability": probability(eta),
        "P >= epsilon eta where V <= R": at_most(epsilon * eta, np.where((V <= R)[:, None], P, np.inf)),
        "beta > 0": positive(beta),
        "beta (rR + 2b) <= epsilon": at_most(beta * (r * R + 2 * b), epsilon),
    }
    if mu is not None:
        hypotheses["the starts are probabilities"] = probability(*(law for law in (mu, zeta) if law is not None))
    return Statement(hypotheses, conclusions, constants)
