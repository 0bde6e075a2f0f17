"""Distances between laws, and the best constants of a finite kernel, all exact."""

from itertools import combinations
from typing import Any

import numpy as np
from gmpy2 import mpq

from yaglom.models.constants import BlockBounds, Minorisation
from yaglom.models.errors import InputError
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.oracle.checks.algebraic import Exact, exact_root
from yaglom.oracle.checks.arguments import (
    Array,
    ConservativeKernel,
    ExactScalar,
    Kernel,
    Law,
    PositiveCount,
    Scalar,
    StateSet,
    Vector,
    exact_arguments,
)
from yaglom.oracle.checks.matrices import matrix_power
from yaglom.oracle.checks.premises import nonnegative, probability, require, sub_markov


def variation(difference: Array, weight: Any = 1) -> Any:
    """The weighted sum of absolute values along the last axis, for numbers of any kind."""
    return (abs(difference) * weight).sum(axis=-1)


@exact_arguments
def total_variation(mu: Law, zeta: Law) -> Rational:
    """The largest difference between the masses that two probabilities give one set."""
    require({"mu and zeta to be probabilities": probability(mu, zeta)})
    return variation(mu - zeta) / 2


@exact_arguments
def weighted_distance(mu: Law, zeta: Law, V: Vector, beta: Scalar) -> Rational:
    """Harris' norm of mu - zeta, with weight 1 + beta V. At beta = 0 it is twice the total variation."""
    require({"V, beta >= 0": nonnegative(V, beta)})
    return variation(mu - zeta, 1 + beta * V)


@exact_arguments
def least_drift_source(P: ConservativeKernel, V: Vector, r: Scalar) -> Rational:
    """The least b >= 0 with PV <= rV + b. The kernel may kill."""
    require({"P to be sub-Markov": sub_markov(P)})
    return max(ZERO, *(P @ V - r * V))


@exact_arguments
def best_minorisation(P: ConservativeKernel, C: StateSet | None = None, m: PositiveCount = 1) -> Minorisation | None:
    """The largest epsilon with P^m(x, .) >= epsilon eta on C, or on all states. None if the rows share nothing."""
    require({"P to be sub-Markov": sub_markov(P)})
    if C == []:
        raise InputError("C is empty")
    common = matrix_power(P, m)[slice(None) if C is None else C].min(axis=0)
    return Minorisation(common.sum(), common / common.sum()) if common.any() else None


@exact_arguments
def weighted_coefficient(P: ConservativeKernel, V: Vector, beta: ExactScalar) -> Exact:
    """The least factor by which P contracts Harris' norm. A pair of point masses attains it."""
    require({"P to be a probability kernel": probability(P), "V, beta >= 0": nonnegative(V, beta)})
    weight = 1 + beta * V
    pairs = combinations(range(len(P)), 2)
    return max((variation(P[x] - P[y], weight) / (weight[x] + weight[y]) for x, y in pairs), default=ZERO)


@exact_arguments
def dobrushin_coefficient(P: ConservativeKernel) -> Rational:
    """The least factor by which P contracts total variation."""
    return weighted_coefficient(P, [0] * len(P), 0)


def positive_columns(T: Array) -> Array | None:
    """The columns of a block that are not all zero. None if one of them holds a zero, or if there are none."""
    used = T[:, (T != 0).any(axis=0)]
    return used if used.size and (used != 0).all() else None


def column_spread(columns: Array) -> Rational:
    """The least C/c: the largest ratio of two entries of one column."""
    return max(mpq(max(column), min(column)) for column in columns.T)


def hopf_coefficient(columns: Array) -> Exact:
    """(sqrt X - 1)/(sqrt X + 1), where X is the largest cross ratio of two rows and two columns."""
    ratios = ([mpq(*pair) for pair in zip(*rows, strict=True)] for rows in combinations(columns, 2))
    root = exact_root(max((max(ratio) / min(ratio) for ratio in ratios), default=ONE))
    return (root - 1) / (root + 1)


@exact_arguments
def best_block_bounds(Q: Kernel, m: PositiveCount = 1) -> BlockBounds | None:
    """c eta <= Q^m(x, .) <= C eta with the least C/c, and then the largest c. None if there are no such bounds."""
    require({"Q to be sub-Markov": sub_markov(Q)})
    T = matrix_power(Q, m)
    if (columns := positive_columns(T)) is None:
        return None
    lowest = np.min(T, axis=0)
    c = lowest.sum()
    return BlockBounds(m, c, column_spread(columns) * c, lowest / c)


@exact_arguments
def birkhoff_coefficient(Q: Kernel, m: PositiveCount = 1) -> Exact:
    """The tau with TV <= tau^floor(n/m) between conditional laws. It is 1 if Q^m has no two-sided bounds."""
    require({"Q to be sub-Markov": sub_markov(Q)})
    columns = positive_columns(matrix_power(Q, m))
    return ONE if columns is None else hopf_coefficient(columns)
