"""The step counts that the two convergence theorems give."""

from functools import cache
from typing import Any

import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import Rational
from yaglom.oracle.balls import RealMatrix, working_bits
from yaglom.oracle.chapter.blocks import block_hypotheses
from yaglom.oracle.chapter.coefficients import variation
from yaglom.oracle.chapter.eigenmeasures import distances_to_qsd, find_qsd, is_qsd
from yaglom.oracle.chapter.harris import count_invariant_laws, invariant_law
from yaglom.oracle.chapter.step_counts import birkhoff_mixing_steps, block_mixing_steps, geometric_steps
from yaglom.oracle.checks.arguments import (
    Array,
    ConservativeKernel,
    Count,
    Grouped,
    Kernel,
    Law,
    PositiveCount,
    Scalar,
    Vector,
    given_together,
)
from yaglom.oracle.checks.comparisons import all_of, at_most, below, equal
from yaglom.oracle.checks.enclosures import enclose
from yaglom.oracle.checks.limits import MAX_COUNT, PRECISIONS
from yaglom.oracle.checks.matrices import orbit, refuse_long_power
from yaglom.oracle.checks.premises import contracting, nonnegative, positive, probability
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Hypotheses, Statement

_EXACT_STEPS = 100


def _killed(epsilon: Rational, n: int | None, Q: Array, m: Any, c: Any, C: Any, eta: Any, nu: Any) -> Statement:
    def steps() -> int:
        return m * geometric_steps(1 - c / C, epsilon)

    def distances() -> Array:
        return distances_to_qsd(Q, find_qsd(Q, nu), steps() if n is None else n)

    hypotheses = block_hypotheses(Q, m, c, C, eta)
    if nu is not None:
        hypotheses["nu is a QSD"] = is_qsd(Q, nu)
    return Statement(
        hypotheses,
        lambda: {"TV <= epsilon from every start": at_most(distances(), epsilon)},
        lambda: {"steps": steps()},
    )


def _conservative(
    epsilon: Rational, n: int | None, P: Array, mu: Array, B_mu: Any, rho_H: Any, weight: Any
) -> Statement:
    def steps() -> int:
        return geometric_steps(rho_H, epsilon, B_mu)

    @cache
    def distances_and_bounds() -> tuple[list[Any], list[Any]]:
        """Late steps are enclosed, since exact numbers grow with each. A check that keeps asking has met a tie."""
        last, pi = max(steps(), n or 0), invariant_law(P)
        refuse_above(MAX_COUNT, last, "steps at which to test the bound")
        last_exact = min(last, _EXACT_STEPS) if working_bits() <= PRECISIONS[1] else last
        refuse_long_power(rho_H, last_exact, last_exact)
        excesses = orbit(P.T, mu - pi, last_exact)
        distances, bounds = list(variation(excesses, weight)), [B_mu * rho_H**k for k in range(last_exact + 1)]
        excess, kernel = (RealMatrix(enclose(rows).tolist()) for rows in (excesses[-1:], P))
        weights, rate = enclose(weight), enclose(rho_H)
        for _ in range(last - last_exact):
            excess *= kernel
            distances.append(variation(np.array(excess.entries(), dtype=object), weights))
            bounds.append(enclose(bounds[-1]) * rate)
        return distances, bounds

    hypotheses: Hypotheses = {
        "P and mu are probabilities": probability(P, mu),
        "there is one invariant law": lambda: equal(count_invariant_laws(P), 1),
        "0 <= rho_H < 1": contracting(rho_H),
        "B_mu >= 0": nonnegative(B_mu),
        "distance <= B_mu rho_H^k at each step": lambda: at_most(*distances_and_bounds()),
    }
    return Statement(
        hypotheses,
        lambda: {"distance <= epsilon": at_most(distances_and_bounds()[0][-1], epsilon)},
        lambda: {"steps": steps()},
    )


@statement(
    "prop-mixing-time-explicit",
    "proposition",
    "Mixing time from a proved contraction",
    geometric_steps,
    block_mixing_steps,
    birkhoff_mixing_steps,
)
def mixing_time(
    epsilon: Scalar,
    Q: Grouped[Kernel] = None,
    m: Grouped[PositiveCount] = None,
    c: Grouped[Scalar] = None,
    C: Grouped[Scalar] = None,
    eta: Grouped[Law] = None,
    nu: Law | None = None,
    P: Grouped[ConservativeKernel] = None,
    mu: Grouped[Law] = None,
    B_mu: Grouped[Scalar] = None,
    rho_H: Grouped[Scalar] = None,
    V: Grouped[Vector] = None,
    beta: Grouped[Scalar] = None,
    n: Count | None = None,
    h: Scalar = 1,
) -> Statement:
    """Solving a geometric bound for the number of steps brings the true distance under epsilon.

    Give Q with block bounds m, c, C and eta, or P with a start mu and a bound B_mu rho_H^n. That bound is on total
    variation, or with V and beta on Harris' norm. `n` is a later step to check instead. A step takes time h.
    """
    killed = given_together(Q=Q, m=m, c=c, C=C, eta=eta)
    conservative, weighted = given_together(P=P, mu=mu, B_mu=B_mu, rho_H=rho_H), given_together(V=V, beta=beta)
    if killed == conservative or (killed and weighted) or (conservative and nu is not None):
        raise InputError("give either Q, m, c, C, eta and perhaps nu, or P, mu, B_mu, rho_H and perhaps V and beta")
    hypotheses: Hypotheses = {"0 < epsilon < 1": all_of(positive(epsilon), below(epsilon, 1)), "h > 0": positive(h)}
    if weighted:
        hypotheses["V, beta >= 0"] = nonnegative(V, beta)
    if killed:
        inner = _killed(epsilon, n, Q, m, c, C, eta, nu)
    else:
        inner = _conservative(epsilon, n, P, mu, B_mu, rho_H, 1 + beta * V if weighted else Rational(1, 2))
    hypotheses |= inner.hypotheses
    if n is not None:
        hypotheses["n is at least the step count"] = lambda: at_most(inner.values()["steps"], n)
    return Statement(hypotheses, inner.conclusions, lambda: inner.values() | {"time": inner.values()["steps"] * h})
