"""Weights that turn a comparison matrix into one contraction rate."""

from typing import Annotated, Any

from yaglom.models.constants import DriftWeights
from yaglom.models.errors import InputError
from yaglom.models.rationals import Rational
from yaglom.oracle.checks.algebraic import Exact
from yaglom.oracle.checks.arguments import Array, Scalar, Shape, exact_arguments, given_together
from yaglom.oracle.checks.comparisons import all_of, at_most, below, equal, exactly_when
from yaglom.oracle.checks.matrices import identity, largest_real_eigenvalue, ones, rank, solve
from yaglom.oracle.checks.premises import contracting, nonnegative, positive, require
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement

# The axis q runs over the components of a vector of observables.
type ComparisonMatrix = Annotated[Array, Shape("q", "q")]
type PerComponent = Annotated[Array, Shape("q")]


@exact_arguments
def weighted_rate(M: ComparisonMatrix, w: PerComponent) -> Rational:
    """r(w), the least r with wM <= rw."""
    require({"w > 0": positive(w)})
    return max(w @ M / w)


@exact_arguments
def drift_weights(M: ComparisonMatrix) -> DriftWeights | None:
    """The weights 1 + 1M + 1M^2 + ... and their rate, which is below 1. None if no weights give a rate below 1."""
    require({"M >= 0": nonnegative(M)})
    gap = identity(len(M)) - M
    if rank(gap) < len(M):
        return None
    w = solve(gap.T, ones(len(M)))
    return DriftWeights(w, max(1 - 1 / w)) if min(w) > 0 else None


@exact_arguments
def spectral_radius(M: ComparisonMatrix) -> Exact:
    """Of a nonnegative matrix, as a rational or an algebraic number."""
    require({"M >= 0": nonnegative(M)})
    return largest_real_eigenvalue(M)


def _two_components(M: Array, omega: Rational) -> Claims:
    delta_x, a, b, delta_v = 1 - M[0, 0], M[0, 1], M[1, 0], 1 - M[1, 1]
    decrement = 1 - weighted_rate(M, [1, omega])
    claims = {
        "(1, omega) works exactly when both decrements are positive": exactly_when(
            decrement > 0, delta_x - omega * b > 0 and delta_v - a / omega > 0
        ),
        "the decrement is the smaller of the two": equal(decrement, min(delta_x - omega * b, delta_v - a / omega)),
    }
    if a > 0 and b > 0:
        claims["weights exist exactly when ab < delta_x delta_v"] = exactly_when(
            drift_weights(M) is not None, a * b < delta_x * delta_v
        )
        claims["omega works exactly between a/delta_v and delta_x/b"] = exactly_when(
            decrement > 0, a / delta_v < omega < delta_x / b
        )
    return claims


@statement(
    "thm-synergistic-rate-derivation", "theorem", "Weights exist when the spectral radius is below 1", drift_weights
)
def spectral_criterion(
    M: ComparisonMatrix, w: PerComponent | None = None, r: Scalar | None = None, omega: Scalar | None = None
) -> Statement:
    """Some w > 0 and r < 1 have wM <= rw exactly when rho(M) < 1.

    Give w and r to check weights of your own, or `omega` for the weights (1, omega) of a 2 by 2 matrix.
    """
    weighted = given_together(w=w, r=r)
    if omega is not None and len(M) != 2:
        raise InputError(f"omega needs M of shape (2, 2), not {M.shape}")

    def constants() -> dict[str, Any]:
        found = drift_weights(M)
        return {"spectral_radius": spectral_radius(M), **({"w": found.w, "r": found.r} if found else {})}

    def conclusions() -> Claims:
        rho, found = spectral_radius(M), drift_weights(M)
        claims = {"weights exist exactly when rho(M) < 1": exactly_when(found is not None, rho < 1)}
        if found:
            claims["the Neumann weights work"] = all_of(
                at_most(1, found.w), below(found.r, 1), at_most(found.w @ M, found.r * found.w)
            )
        if weighted:
            claims["rho(M) <= r"] = at_most(rho, r)
        return claims if omega is None else claims | _two_components(M, omega)

    hypotheses: Hypotheses = {"M >= 0": nonnegative(M)}
    if weighted:
        hypotheses |= weight_hypotheses(M, w, r)
    if omega is not None:
        hypotheses["delta_x, delta_v > 0"] = positive(1 - M.diagonal())
        hypotheses["omega > 0"] = positive(omega)
    return Statement(hypotheses, conclusions, constants)


def weight_hypotheses(M: Array, w: Any, r: Rational) -> Claims:
    return {"w > 0": positive(w), "0 <= r < 1": contracting(r), "wM <= rw": at_most(w @ M, r * w)}
