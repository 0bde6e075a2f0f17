"""From the decay of entropy to convergence in total variation."""

import math
from typing import Annotated, Any

import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.rationals import ZERO, Rational
from yaglom.models.verdicts import Comparison
from yaglom.oracle.balls import Real, working_bits
from yaglom.oracle.chapter.coefficients import variation
from yaglom.oracle.checks.arguments import Array, Count, Generator, Grouped, Kernel, Law, Scalar, Shape, given_together
from yaglom.oracle.checks.comparisons import all_of, at_most, equal
from yaglom.oracle.checks.enclosures import enclose, matrix_exp
from yaglom.oracle.checks.exponentials import Term, exponential_sum
from yaglom.oracle.checks.matrices import diagonal, identity, inverse, largest_real_eigenvalue, orbit, refuse_long_power
from yaglom.oracle.checks.premises import nonnegative, positive, probability, sub_markov
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement


def _entropy_density(u: Any) -> Real:
    """(1 + u) log(1 + u) - u. Near zero the terms cancel, and Taylor's remainder keeps the digits."""
    if u == -1:
        return Real(1)
    ball = enclose(u)
    if abs(ball) < Real(2) ** -(working_bits() // 2):
        return ball * ball / (2 * (1 + ball.union(Real(0))))
    return enclose(1 + u) * enclose(1 + u).log() - ball


def relative_entropy(excess: Array, nu: Array) -> Real:
    """H(nu + excess | nu) in natural logarithms, for an excess of total mass zero that lives where nu does."""
    return sum(enclose(q) * _entropy_density(d / q) for d, q in zip(excess, nu, strict=True) if q != 0)


def chi_squared(mu: Array, nu: Array) -> Rational:
    """It is at least the relative entropy, and rational."""
    return sum((p - q) ** 2 / q for p, q in zip(mu, nu, strict=True) if q != 0)


def chi_squared_decay_rate(L: Array, nu: Array) -> Any:
    """The largest lambda with E' <= -lambda E along every evolution under L, where E is chi-squared from nu."""
    if len(L) == 1:
        return math.inf
    # In this basis of the differences mu - nu, E and E' are two quadratic forms.
    basis, metric = identity(len(L))[1:] - identity(len(L))[0], diagonal(1 / nu)
    E, derivative = basis @ metric @ basis.T, basis @ (L @ metric + metric @ L.T) @ basis.T
    return -largest_real_eigenvalue(inverse(E) @ derivative)


def _in_discrete_time(mu: Array, nu: Array, A: Rational, Q: Array, r_E: Rational, n: int, E: Any) -> Statement:
    if E is not None and len(E) != n + 1:
        raise InputError(f"E must hold a value for each of the steps 0 to {n}, not {len(E)} values")
    surviving = orbit(Q.T, mu, n)
    laws = [row / row.sum() if row.sum() else row for row in surviving]
    E = np.array([chi_squared(law, nu) for law in laws], dtype=object) if E is None else E

    def conclusions() -> Claims:
        refuse_long_power(r_E, n)
        return {"TV^2 <= A E_0 r_E^n / 2": at_most((variation(laws[n] - nu) / 2) ** 2, A * E[0] * r_E**n / 2)}

    hypotheses: Hypotheses = {
        "Q is sub-Markov": sub_markov(Q),
        "mu can survive n steps": positive(surviving[n].sum()),
        "mu_k << nu": equal(np.where(nu == 0, laws, ZERO), 0),
        "E, r_E >= 0": nonnegative(E, r_E),
        "H <= A E": lambda: at_most([relative_entropy(law - nu, nu) for law in laws], A * E),
        "E_(k+1) <= r_E E_k": at_most(E[1:], r_E * E[:-1]),
    }
    return Statement(hypotheses, conclusions)


def _in_continuous_time(mu: Array, nu: Array, A: Rational, L: Array, lambda_: Rational, t: Rational) -> Statement:
    # An invariant law's support is never left, so nothing outside it matters.
    support = nu != 0
    inside, limit = L[np.ix_(support, support)], nu[support]

    def excess_and_limit() -> tuple[Array, Array]:
        """mu_t - nu and nu, as numbers of one kind."""
        start = mu[support] - limit
        if t == 0 or not start.any():
            return start, limit
        # An excess has no mass, so it ignores this term. The term moves the eigenvalue 0 below all the others, where
        # its rounding cannot drown a late excess.
        deflated = inside + 2 * min(inside.diagonal()) * limit
        return enclose(start) @ matrix_exp(t * deflated), enclose(limit)

    def conclusions() -> Claims:
        distance = variation(excess_and_limit()[0]) / 2
        bound = exponential_sum([Term(A * chi_squared(mu, nu) / 2, -lambda_ * t)])
        return {"TV^2 <= A E(0) exp(-lambda t) / 2": at_most(distance * distance, bound)}

    def entropy_bound() -> Comparison:
        excess, law = excess_and_limit()
        return at_most(relative_entropy(excess, law), enclose(A) * enclose((excess * excess / law).sum()))

    hypotheses: Hypotheses = {
        "L is a conservative generator": all_of(nonnegative(L - diagonal(L.diagonal())), equal(L.sum(axis=1), 0)),
        "nu is invariant": equal(nu @ L, 0),
        "mu << nu": equal(np.where(support, ZERO, mu), 0),
        "t >= 0": nonnegative(t),
        "lambda > 0": positive(lambda_),
        "E' <= -lambda E": lambda: at_most(lambda_, chi_squared_decay_rate(inside, limit)),
        "H <= A E": entropy_bound,
    }
    return Statement(hypotheses, conclusions)


@statement("thm-convergence-entropy-to-tv", "theorem", "Entropy decay gives convergence in total variation")
def entropy_to_total_variation(
    mu: Law,
    nu: Law,
    A: Scalar,
    Q: Grouped[Kernel] = None,
    r_E: Grouped[Scalar] = None,
    n: Grouped[Count] = None,
    E: Annotated[Array, Shape("steps")] | None = None,
    L: Grouped[Generator] = None,
    lambda_: Grouped[Scalar] = None,
    t: Grouped[Scalar] = None,
) -> Statement:
    """If H <= A E and the functional E decays exponentially, total variation decays at half that rate.

    In discrete time give Q, r_E and n: the evolution is conditioned on survival, and E lists the functional at the
    steps 0 to n. In continuous time give a generator L, lambda and t. Without E, the functional is chi-squared.
    """
    discrete, continuous = given_together(Q=Q, r_E=r_E, n=n), given_together(L=L, lambda_=lambda_, t=t)
    if discrete == continuous or (continuous and E is not None):
        raise InputError("give either Q, r_E, n and perhaps E, or L, lambda and t")
    inner = _in_discrete_time(mu, nu, A, Q, r_E, n, E) if discrete else _in_continuous_time(mu, nu, A, L, lambda_, t)
    return Statement({"mu and nu are probabilities": probability(mu, nu), **inner.hypotheses}, inner.conclusions)
