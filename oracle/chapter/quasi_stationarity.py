"""What a QSD is, and what follows from its equation alone."""

from typing import Annotated, Any

import numpy as np

from yaglom.oracle.chapter.eigenmeasures import Eigenmeasure, count_qsds, exact_qsd, is_qsd
from yaglom.oracle.checks.arguments import Array, Count, Kernel, Law, Positions, Vector
from yaglom.oracle.checks.comparisons import at_most, equal, exactly_when, is_true
from yaglom.oracle.checks.matrices import identity, matrix_power, ones, solve
from yaglom.oracle.checks.premises import sub_markov
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement


def qsd_hypotheses(Q: Array, nu: Array | None) -> Hypotheses:
    return {"Q is sub-Markov": sub_markov(Q), "nu is a QSD": lambda: is_qsd(Q, nu)}


def mean_lifetimes(Q: Array) -> Array:
    """From each state of a kernel whose absorption is certain."""
    return solve(identity(len(Q)) - Q, ones(len(Q)))


def _constants(qsd: Eigenmeasure) -> dict[str, Any]:
    return {"alpha": qsd.alpha, "nu": qsd.nu}


@statement(
    "def-qsd",
    "definition",
    "Conditional evolution and quasi-stationary distributions",
    "yaglom.oracle.evolve",
    "yaglom.oracle.qsd",
    "yaglom.oracle.eigenfunction",
)
def quasi_stationarity(Q: Kernel, nu: Law | None = None, n: Count = 3) -> Statement:
    """A law with nu Q = alpha nu does not move given survival, and survives n steps with probability alpha^n."""

    def conclusions() -> Claims:
        qsd = exact_qsd(Q, nu)
        surviving = qsd.nu @ matrix_power(Q, n)
        can_die = ((qsd.nu > 0) & (Q.sum(axis=1) < 1)).any()
        return {
            "alpha <= 1": at_most(qsd.alpha, 1),
            "Phi_n(nu) = nu": equal(surviving * (1 / surviving.sum()), qsd.nu),
            "P(T > n) = alpha^n": equal(surviving.sum(), qsd.alpha**n),
            "alpha < 1 exactly when nu can die": exactly_when(qsd.alpha < 1, can_die),
        }

    return Statement(qsd_hypotheses(Q, nu), conclusions, lambda: _constants(exact_qsd(Q, nu)))


@statement("prop-qsd-properties", "proposition", "Lifetime, symmetry and marginals of a QSD")
def qsd_properties(
    Q: Kernel,
    nu: Law | None = None,
    n: Count = 3,
    g: Annotated[list[int], Positions(distinct=False)] | None = None,
    coordinate: Vector | None = None,
) -> Statement:
    """From a QSD the lifetime is geometric. A unique QSD has the kernel's symmetries.

    The symmetry sends state x to g[x]. `coordinate` is a function of the state, whose marginal equation is checked.
    """

    def conclusions() -> Claims:
        qsd = exact_qsd(Q, nu)
        claims = {"nu Q^n = alpha^n nu": equal(qsd.nu @ matrix_power(Q, n), qsd.nu * qsd.alpha**n)}
        if qsd.alpha < 1:
            charged = qsd.nu > 0
            lifetime = qsd.nu[charged] @ mean_lifetimes(Q[np.ix_(charged, charged)])
            claims["mean lifetime = 1/(1 - alpha)"] = equal(lifetime, 1 / (1 - qsd.alpha))
        if g is not None:
            claims["nu has the symmetry"] = equal(qsd.nu[g], qsd.nu)
        if coordinate is not None:
            projection = (coordinate[:, None] == np.unique(coordinate)).astype(object)
            claims["the marginal solves the projected equation"] = equal(
                qsd.nu @ (Q @ projection), (qsd.nu @ projection) * qsd.alpha
            )
        return claims

    hypotheses = qsd_hypotheses(Q, nu)
    if g is not None:
        hypotheses["g is a permutation"] = is_true(sorted(g) == list(range(len(Q))))
        hypotheses["Q commutes with g"] = lambda: equal(Q[np.ix_(g, g)], Q)
        hypotheses["the QSD is unique"] = lambda: equal(count_qsds(Q), 1)
    return Statement(hypotheses, conclusions, lambda: _constants(exact_qsd(Q, nu)))
