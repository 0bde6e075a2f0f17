"""The QSD that a statement speaks of: the caller's, or else the kernel's only one."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.errors import InputError
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import Rational, exact
from yaglom.models.verdicts import Comparison
from yaglom.oracle import quasi_stationary
from yaglom.oracle.balls import RealMatrix, between, exact_matrix, working_bits
from yaglom.oracle.chapter.coefficients import variation
from yaglom.oracle.checks.algebraic import coefficients, divided, largest_real_root
from yaglom.oracle.checks.arguments import Array
from yaglom.oracle.checks.comparisons import all_of, equal, is_true
from yaglom.oracle.checks.enclosures import enclose
from yaglom.oracle.checks.limits import MAX_ALGEBRAIC_STATES, MAX_ENCLOSED_STEPS, PRECISIONS
from yaglom.oracle.checks.matrices import largest_real_eigenvalue, matrix_power, ones, orbit, reachable
from yaglom.oracle.checks.premises import positive, probability


@dataclass(frozen=True)
class Eigenmeasure:
    """nu Q = alpha nu, in exact numbers or in balls."""

    alpha: Any
    nu: Array
    is_exact: bool = True

    def lift(self, value: Any) -> Any:
        """Rationals in the form that does arithmetic with alpha and nu."""
        return value if self.is_exact else enclose(value)


def count_qsds(Q: Array) -> int:
    """The number of extreme QSDs: one for each class that survives longer than every class that it leads to."""
    paths = reachable(Q)
    together = paths & paths.T
    # One state stands for each class that can be stayed in.
    leaders = [x for x in range(len(Q)) if together[x].argmax() == x and Q[x, together[x]].any()]

    @cache
    def survival(x: int) -> Any:
        return largest_real_eigenvalue(Q[np.ix_(together[x], together[x])])

    return sum(all(survival(x) > survival(y) for y in leaders if y != x and paths[x, y]) for x in leaders)


def is_qsd(Q: Array, nu: Array | None) -> Comparison:
    """Whether `nu` is a QSD of the sub-Markov kernel Q, or without it, whether Q has one."""
    if nu is None:
        if (count := count_qsds(Q)) > 1:
            raise InputError(f"missing argument nu: Q has {count} extreme QSDs")
        return is_true(count == 1)
    alpha = (nu @ Q).sum()
    return all_of(probability(nu), positive(alpha), equal(nu @ Q, alpha * nu))


def exact_qsd(Q: Array, nu: Array | None) -> Eigenmeasure:
    """`nu` with its eigenvalue, or else the only QSD in algebraic numbers."""
    if nu is not None:
        return Eigenmeasure((nu @ Q).sum(), nu)
    refuse_above(MAX_ALGEBRAIC_STATES, len(Q), "states for an exact QSD (give nu instead)")
    minimal = exact_matrix(Q.tolist()).minpoly()
    alpha = largest_real_root(minimal)
    # With q(x) = minimal(x)/(x - alpha), the row 1 q(Q) is an eigenvector. It is the column sum of the leading term
    # of the resolvent at alpha, so it is nonnegative and not zero.
    quotient, _ = divided(coefficients(minimal), alpha)
    vector = np.array(quotient, dtype=object) @ orbit(Q.T, ones(len(Q)), len(quotient) - 1)
    return Eigenmeasure(alpha, vector * (1 / vector.sum()))


def enclosed_qsd(Q: Array) -> Eigenmeasure:
    """The only QSD, in balls at the working precision."""
    # A chain takes a state that is never left for the cemetery. Half of Q has no such state, and has the same QSD.
    enclosure = quasi_stationary.qsd(Chain.from_probabilities(Q / 2), digits=working_bits() * 3 // 10).enclosure
    alpha, *nu = (
        between(*(enclose(exact(end)) for end in ends)) for ends in (enclosure.survival, *enclosure.distribution)
    )
    return Eigenmeasure(2 * alpha, np.array(nu, dtype=object), is_exact=False)


def find_qsd(Q: Array, nu: Array | None) -> Eigenmeasure:
    """`nu`, or else an enclosure. A check that asks again has met a near tie, and gets exact numbers if it can."""
    return exact_qsd(Q, nu) if nu is not None else _only_qsd(tuple(map(tuple, Q)), working_bits())


@lru_cache(maxsize=len(PRECISIONS))
def _only_qsd(rows: tuple[tuple[Rational, ...], ...], bits: int) -> Eigenmeasure:
    Q = np.array(rows, dtype=object)
    return exact_qsd(Q, None) if bits > PRECISIONS[0] and len(Q) <= MAX_ALGEBRAIC_STATES else enclosed_qsd(Q)


def distances_to_qsd(Q: Array, qsd: Eigenmeasure, n: int, mu: Array | None = None) -> Array:
    """The total variation between Phi_n and the QSD, from `mu` or else from each state, and 0 if nothing survives.

    Phi_n of a mixture is a mixture of the Phi_n of its states, so the worst state is the worst of all starts.
    """
    if qsd.is_exact:
        power = matrix_power(Q, n)
    else:
        refuse_above(MAX_ENCLOSED_STEPS, n, "steps")
        power = np.array((RealMatrix(enclose(Q).tolist()) ** n).tolist(), dtype=object)
    rows = power if mu is None else [qsd.lift(mu) @ power]
    return np.array([0 if row.sum() == 0 else variation(row / row.sum() - qsd.nu) / 2 for row in rows], dtype=object)
