"""Bounds on the chance and the time of extinction."""

import math
from itertools import combinations
from typing import Annotated, Any

import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.oracle.chapter.eigenmeasures import find_qsd
from yaglom.oracle.chapter.quasi_stationarity import mean_lifetimes, qsd_hypotheses
from yaglom.oracle.chapter.swarms import indicators
from yaglom.oracle.checks.arguments import (
    Array,
    Count,
    Flags,
    Grouped,
    Kernel,
    Law,
    PositiveCount,
    Probabilities,
    Scalar,
    StateSet,
    given_together,
)
from yaglom.oracle.checks.comparisons import all_of, at_most, below, is_true
from yaglom.oracle.checks.exponentials import Term, exponential_sum, sum_at_most
from yaglom.oracle.checks.limits import MAX_SUBSET_WALKERS
from yaglom.oracle.checks.matrices import identity, matrix_power, reachable, refuse_long_power
from yaglom.oracle.checks.premises import positive, probability, sub_markov
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement


class _LawPerState(Probabilities):
    """A row for each state. A single state may give its row alone."""

    def complete(self, given: Array) -> Array:
        return given[None] if given.ndim == 1 else given


def _chance(chances: Array, event: Any) -> Array:
    return chances[:, event].sum(axis=1, initial=ZERO)


@statement("prop-convergence-survival-bound", "proposition", "Joint failure bounds make extinction rare")
def survival_bound(
    dead: Annotated[Array, Flags("outcomes", "m")],
    chances: Annotated[Array, _LawPerState("n", "outcomes")],
    p: Scalar,
    G: StateSet | None = None,
    Q: Grouped[Kernel] = None,
    a: Grouped[Scalar] = None,
    nu: Law | None = None,
    N: Grouped[PositiveCount] = None,
    q: Grouped[Scalar] = None,
    A: Grouped[Scalar] = None,
    b: Grouped[Scalar] = None,
) -> Statement:
    """If any k of m identified walkers all die with probability at most p^k, a step is fatal with at most m p^(m-1).

    Each outcome of a step says which of the m are dead, and has a chance from each state. G is all states unless
    given. With the kernel Q and a >= nu(not G), the bound passes to the QSD; with N, q, A and b it is exponential in N.
    """
    m = dead.shape[1]
    refuse_above(MAX_SUBSET_WALKERS, m, "identified walkers")
    good = indicators(G, len(chances))
    subsets = [list(subset) for size in range(1, m + 1) for subset in combinations(range(m), size)]
    all_die = np.array([_chance(chances, dead[:, subset].all(axis=1)) for subset in subsets])
    too_few = _chance(chances, (~dead).sum(axis=1) < 2)
    hazard = too_few if Q is None else 1 - Q.sum(axis=1)
    bound = m * p ** (m - 1)
    scaling = given_together(N=N, q=q, A=A, b=b)
    if (Q is None and a is not None) or (a is None and (scaling or nu is not None)):
        raise InputError("the bounds under the QSD need both Q and a")

    def conclusions() -> Claims:
        claims = {"1 - Q1 <= m p^(m-1) on G": at_most(np.where(good, hazard, ZERO), bound)}
        if a is not None:
            qsd = find_qsd(Q, nu)
            loss = qsd.nu @ qsd.lift(hazard)  # This is 1 - alpha, without the cancellation.
            claims["1 - alpha <= a + m p^(m-1)"] = at_most(loss, a + bound)
            if loss > 0:
                claims["mean lifetime >= 1/(a + m p^(m-1))"] = at_most(1 / (a + bound), 1 / loss)
            if scaling:
                exponential = exponential_sum([Term(A, -b * N), Term(m * p ** (math.ceil(q * N) - 1))])
                claims["1 - alpha <= A exp(-bN) + m p^(qN-1)"] = at_most(loss, exponential)
        return claims

    def mass_outside() -> Rational:
        qsd = find_qsd(Q, nu)
        return qsd.nu[~good].sum()

    hypotheses: Hypotheses = {
        "m >= 2": at_most(2, m),
        "0 < p < 1": all_of(positive(p), below(p, 1)),
        "the chances are probabilities": probability(chances),
        "every set I dies with chance <= p^|I|": at_most(
            np.where(good, all_die, ZERO), np.array([[p ** len(subset)] for subset in subsets])
        ),
    }
    if Q is not None:
        hypotheses["Q is sub-Markov"] = sub_markov(Q)
        hypotheses["two survivors keep the swarm alive"] = at_most(hazard, np.where(good, too_few, ONE))
    if a is not None:
        hypotheses |= qsd_hypotheses(Q, nu)
        hypotheses["nu(not G) <= a"] = lambda: at_most(mass_outside(), a)
    if scaling:
        hypotheses["q, b > 0"] = positive(q, b)
        hypotheses["m >= qN"] = at_most(q * N, m)
        hypotheses["a <= A exp(-bN)"] = sum_at_most([Term(a)], [Term(A, -b * N)])
    return Statement(hypotheses, conclusions)


@statement("rem-extinction-inevitable", "proposition", "Absorption from a uniform hazard")
def block_hazard(
    Q: Kernel,
    m: Grouped[PositiveCount] = None,
    delta: Grouped[Scalar] = None,
    k: Count = 3,
    delta_upper: Grouped[Scalar] = None,
    n: Count = 3,
    mu: Law | None = None,
) -> Statement:
    """If each block of m steps kills with probability at least delta, the lifetime has a geometric tail.

    Conversely, if no step kills with more than `delta_upper`, death within n steps is unlikely. Give m and delta, or
    delta_upper, or both. The start is `mu`, or else every state.
    """
    lower, upper = given_together(m=m, delta=delta), delta_upper is not None
    if not lower and not upper:
        raise InputError("give m and delta, or delta_upper")
    starts = identity(len(Q)) if mu is None else mu

    def survival(steps: int) -> Array:
        return starts @ matrix_power(Q, steps).sum(axis=1)

    def conclusions() -> Claims:
        claims = {}
        if lower:
            refuse_long_power(delta, k)
            claims["P(T > km) <= (1 - delta)^k"] = at_most(survival(k * m), (1 - delta) ** k)
            can_die = (reachable(Q) & (Q.sum(axis=1) < 1)).any(axis=1)
            claims["absorption is certain"] = is_true(can_die.all())
            if can_die.all():
                claims["mean lifetime <= m/delta"] = at_most(starts @ mean_lifetimes(Q), m / delta)
        if upper:
            refuse_long_power(delta_upper, n)
            claims["P(T <= n) <= n delta"] = at_most(1 - survival(n), n * delta_upper)
            claims["P(T <= n) <= 1 - (1 - delta)^n"] = at_most(1 - survival(n), 1 - max(1 - delta_upper, ZERO) ** n)
        return claims

    hypotheses: Hypotheses = {"Q is sub-Markov": sub_markov(Q)}
    if lower:
        hypotheses["delta > 0"] = positive(delta)
        hypotheses["Q^m 1 <= 1 - delta"] = at_most(matrix_power(Q, m).sum(axis=1), 1 - delta)
    if upper:
        hypotheses["1 - Q1 <= delta_upper"] = at_most(1 - Q.sum(axis=1), delta_upper)
    if mu is not None:
        hypotheses["mu is a probability"] = probability(mu)
    return Statement(hypotheses, conclusions)
