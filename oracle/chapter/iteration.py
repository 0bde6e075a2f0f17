"""Iterating a drift inequality."""

from yaglom.models.rationals import Rational
from yaglom.oracle.checks.arguments import Count, Kernel, Law, Scalar, Vector
from yaglom.oracle.checks.comparisons import at_most
from yaglom.oracle.checks.matrices import ones, orbit, refuse_long_power
from yaglom.oracle.checks.premises import contracting, nonnegative, positive, probability, sub_markov
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement


def geometric_bound(start: Vector | Rational, r: Rational, b: Rational, n: int) -> Vector | Rational:
    """Where n steps of y -> r y + b lead."""
    refuse_long_power(r, n)
    return r**n * start + b * (1 - r**n) / (1 - r)


@statement("lem-convergence-drift-iteration", "lemma", "Iterating a drift bound, with or without killing")
def drift_iteration(Q: Kernel, V: Vector, r: Scalar, b: Scalar, n: Count, mu: Law | None = None) -> Statement:
    """Iterating QV <= rV + b bounds every later moment, and with `mu` the moment given survival."""
    survival = orbit(Q, ones(len(Q)), n)

    def conclusions() -> Claims:
        refuse_long_power(r, n, n * len(Q))
        moment = orbit(Q, V, n)[n]
        killed = r**n * V + b * sum(r ** (n - 1 - j) * survival[j] for j in range(n))
        claims = {
            "moment under the survival-weighted bound": at_most(moment, killed),
            "killing only lowers the bound": at_most(killed, geometric_bound(V, r, b, n)),
        }
        if mu is not None:
            surviving = orbit(Q.T, mu, n)[n]
            conditional = surviving / surviving.sum()
            bound = geometric_bound(mu @ V, r, b, n) / (mu @ survival[n])
            claims["conditional moment"] = at_most(conditional @ V, bound)
        return claims

    hypotheses: Hypotheses = {
        "Q is sub-Markov": sub_markov(Q),
        "0 <= r < 1": contracting(r),
        "b >= 0": nonnegative(b),  # Tacit in the text; all but the first bound need it.
        "QV <= rV + b": at_most(Q @ V, r * V + b),
    }
    if mu is not None:
        hypotheses["mu is a probability"] = probability(mu)
        hypotheses["mu can survive n steps"] = positive(mu @ survival[n])
    return Statement(hypotheses, conclusions)
