"""Moment bounds under a QSD."""

from typing import Any

import gmpy2
import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.rationals import Rational
from yaglom.oracle.chapter.blocks import block_hypotheses
from yaglom.oracle.chapter.composition import Observables
from yaglom.oracle.chapter.eigenmeasures import Eigenmeasure, find_qsd
from yaglom.oracle.chapter.quasi_stationarity import qsd_hypotheses
from yaglom.oracle.chapter.weights import ComparisonMatrix, PerComponent, spectral_radius
from yaglom.oracle.checks.arguments import Array, Grouped, Kernel, Law, PositiveCount, Scalar, Vector, given_together
from yaglom.oracle.checks.comparisons import at_most, below
from yaglom.oracle.checks.enclosures import enclose
from yaglom.oracle.checks.matrices import identity
from yaglom.oracle.checks.premises import nonnegative
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Statement


def _resolvent_bound(qsd: Eigenmeasure, M: Array, b: Array) -> Array:
    """(alpha I - M)^-1 b. No pivot vanishes, because M >= 0 and rho(M) < alpha."""
    rows = np.column_stack([qsd.lift(identity(len(M))) * qsd.alpha - qsd.lift(M), qsd.lift(b)])
    for pivot in range(len(M)):
        rows[pivot] = rows[pivot] * (1 / rows[pivot, pivot])
        for other in set(range(len(M))) - {pivot}:
            rows[other] = rows[other] - rows[pivot] * rows[other, pivot]
    return rows[:, -1]


def _checkable_bound(r: Rational, b: Rational, c: Rational, m: int) -> Any:
    """b/(c^(1/m) - r), as a rational if the root is one."""
    (top, top_is_exact), (bottom, bottom_is_exact) = gmpy2.iroot(c.numerator, m), gmpy2.iroot(c.denominator, m)
    if top_is_exact and bottom_is_exact:
        return b / (gmpy2.mpq(top, bottom) - r)
    return enclose(b) / (enclose(c).root(m) - enclose(r))


@statement("thm-equilibrium-variance-bounds", "theorem", "Moments under a QSD")
def equilibrium_moments(
    Q: Kernel,
    V: Grouped[Vector] = None,
    r: Grouped[Scalar] = None,
    b: Grouped[Scalar] = None,
    nu: Law | None = None,
    V_vector: Grouped[Observables] = None,
    M: Grouped[ComparisonMatrix] = None,
    b_vector: Grouped[PerComponent] = None,
    m: Grouped[PositiveCount] = None,
    c: Grouped[Scalar] = None,
    C: Grouped[Scalar] = None,
    eta: Grouped[Law] = None,
) -> Statement:
    """A drift bound at a rate r below the survival alpha gives nu V <= b/(alpha - r).

    Give V, r and b, or V_vector, M and b_vector for several observables at once, or both. With block bounds m, c, C
    and eta, and V >= 0, the root of c can stand in for alpha.
    """
    scalar, vector = given_together(V=V, r=r, b=b), given_together(V_vector=V_vector, M=M, b_vector=b_vector)
    blocks = given_together(m=m, c=c, C=C, eta=eta)
    if not scalar and not vector:
        raise InputError("give V, r and b, or V_vector, M and b_vector")

    def conclusions() -> Claims:
        qsd, claims = find_qsd(Q, nu), {}
        lift = qsd.lift
        if scalar:
            claims["nu V <= b/(alpha - r)"] = at_most(qsd.nu @ lift(V), lift(b) / (qsd.alpha - lift(r)))
        if vector:
            claims["nu V <= (alpha I - M)^-1 b"] = at_most(qsd.nu @ lift(V_vector), _resolvent_bound(qsd, M, b_vector))
        if blocks:
            claims["nu <= C eta / alpha^m"] = at_most(qsd.nu, lift(C * eta) * (1 / qsd.alpha**m))
        if blocks and scalar and min(V) >= 0 and (r < 0 or r**m < c):
            claims["nu V <= b/(c^(1/m) - r)"] = at_most(qsd.nu @ lift(V), _checkable_bound(r, b, c, m))
        return claims

    hypotheses = qsd_hypotheses(Q, nu)
    if scalar:
        hypotheses["r < alpha"] = lambda: below(r, find_qsd(Q, nu).alpha)
        hypotheses["QV <= rV + b"] = at_most(Q @ V, r * V + b)
    if vector:
        hypotheses["M >= 0"] = nonnegative(M)  # Not restated in the text; iterating the inequality needs it.
        hypotheses["rho(M) < alpha"] = lambda: below(spectral_radius(M), find_qsd(Q, nu).alpha)
        hypotheses["QV <= MV + b"] = at_most(Q @ V_vector, V_vector @ M.T + b_vector)
    if blocks:
        hypotheses |= block_hypotheses(Q, m, c, C, eta)
    return Statement(hypotheses, conclusions, lambda: {"alpha": find_qsd(Q, nu).alpha})
