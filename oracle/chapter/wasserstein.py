"""Wasserstein distance between two coupled swarms."""

from functools import cache
from typing import Annotated

import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ZERO, Rational
from yaglom.oracle.chapter.iteration import geometric_bound
from yaglom.oracle.chapter.swarms import Swarms, Walkers
from yaglom.oracle.checks.arguments import (
    Array,
    ConservativeKernel,
    Count,
    Matrix,
    Scalar,
    Transitions,
    exact_arguments,
)
from yaglom.oracle.checks.comparisons import all_of, at_most, equal
from yaglom.oracle.checks.limits import MAX_SUBSET_WALKERS
from yaglom.oracle.checks.matrices import orbit, squared_norms
from yaglom.oracle.checks.premises import contracting, probability
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Statement


@exact_arguments
def squared_wasserstein(x: Walkers, y: Walkers) -> Rational:
    """W_2^2 between the empirical measures of two swarms. Some one-to-one matching attains it."""
    refuse_above(MAX_SUBSET_WALKERS, len(x), "walkers in an exact matching")
    costs = squared_norms(x[:, None] - y[None, :])

    @cache
    def cheapest(partners: frozenset[int]) -> Rational:
        """The least cost of matching the first walkers of x with these of y."""
        return min((costs[len(partners) - 1, j] + cheapest(partners - {j}) for j in partners), default=ZERO)

    return cheapest(frozenset(range(len(y)))) / len(x)


@statement("prop-wasserstein-rate-explicit", "proposition", "Wasserstein control from a coupling", squared_wasserstein)
def wasserstein_rate(
    x: Swarms,
    P: ConservativeKernel,
    P_hat: Annotated[Array, Transitions("pairs", "pairs", keep_absorbing=True)],
    D: Matrix,
    r_D: Scalar,
    b_D: Scalar,
    n: Count,
    P_tilde: ConservativeKernel | None = None,
) -> Statement:
    """A drift bound on an observable D above W_2^2 bounds the mean of W_2^2 after n coupled steps.

    State s is the swarm x[s]. P_hat moves pairs of states, in the order (0, 0), (0, 1), and so on, and couples P with
    P_tilde, which is P unless given.
    """
    size = len(x)
    if len(P_hat) != size**2:
        raise InputError(f"P_hat must have a row for each of the {size**2} pairs of states, not {len(P_hat)}")
    other = P if P_tilde is None else P_tilde
    coupled = P_hat.reshape(size, size, size, size)
    distances = np.array([[squared_wasserstein(first, second) for second in x] for first in x])

    def conclusions() -> Claims:
        expected = orbit(P_hat, distances.ravel(), n)[n].reshape(size, size)
        return {"mean of W_2^2 after n steps": at_most(expected, geometric_bound(D, r_D, b_D, n))}

    hypotheses = {
        "P_hat is a probability kernel": probability(P_hat),
        "P_hat couples P and P_tilde": all_of(
            equal(coupled.sum(axis=3), P[:, None, :]), equal(coupled.sum(axis=2), other[None, :, :])
        ),
        "W_2^2 <= D": at_most(distances, D),
        "0 <= r_D < 1": contracting(r_D),
        "P_hat D <= r_D D + b_D": at_most((P_hat @ D.ravel()).reshape(size, size), r_D * D + b_D),
    }
    return Statement(hypotheses, conclusions)
