"""What a minorisation says about the graph of a kernel: irreducibility and aperiodicity."""

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.rationals import ONE, ZERO
from yaglom.oracle.chapter.coefficients import dobrushin_coefficient
from yaglom.oracle.chapter.swarms import indicators
from yaglom.oracle.checks.arguments import Array, ConservativeKernel, Count, Kernel, Law, Scalar, StateSet, Vector
from yaglom.oracle.checks.comparisons import all_of, at_most, equal
from yaglom.oracle.checks.matrices import matrix_power, orbit, reachable
from yaglom.oracle.checks.premises import nonnegative, positive, probability, sub_markov
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Statement


@statement("thm-phi-irreducibility", "theorem", "An accessible minorised set gives irreducibility")
def irreducibility(Q: Kernel, C: StateSet, m: Count, epsilon: Scalar, eta: Vector) -> Statement:
    """If every state can reach C, and Q^m >= epsilon eta on C, then every state can reach all that eta charges."""
    in_C, block, paths = indicators(C, len(Q)), matrix_power(Q, m), reachable(Q)

    def conclusions() -> Claims:
        # A shortest path to C has fewer steps than there are states.
        hitting = orbit(Q, np.where(in_C, ONE, ZERO), len(Q) - 1)
        first = (hitting != 0).argmax(axis=0)
        powers = {n: matrix_power(Q, int(n)) for n in set(first)}
        later = np.array([powers[n][x] @ block for x, n in enumerate(first)])
        return {
            "every state reaches all that eta charges": at_most(eta > 0, paths),
            "Q^(n+m)(x, .) >= epsilon Q^n(x, C) eta": at_most(
                epsilon * np.outer(hitting[first, range(len(Q))], eta), later
            ),
        }

    hypotheses = {
        "Q is sub-Markov": sub_markov(Q),
        "epsilon > 0": positive(epsilon),
        "eta is a nonzero measure": all_of(nonnegative(eta), positive(eta.sum())),
        "Q^m >= epsilon eta on C": at_most(epsilon * eta, np.where(in_C[:, None], block, np.inf)),
        "every state reaches C": positive((paths & in_C).any(axis=1)),
    }
    return Statement(hypotheses, conclusions)


def longest_cycle_of_classes(P: Array) -> int:
    """The most cyclic classes that a probability kernel has: the largest period of a closed class."""
    classes = Chain.from_probabilities(P).classes
    return max((classes.period(int(number)) for number in np.flatnonzero(classes.closed)), default=1)


@statement("thm-aperiodicity", "theorem", "Mass common to all rows excludes a period", dobrushin_coefficient)
def aperiodicity(P: ConservativeKernel, epsilon: Scalar, eta: Law) -> Statement:
    """If every row of P is at least epsilon eta, P has no cyclic classes and contracts total variation."""

    def conclusions() -> Claims:
        return {
            "there are no cyclic classes": equal(longest_cycle_of_classes(P), 1),
            "every pair of laws contracts by 1 - epsilon": at_most(dobrushin_coefficient(P), 1 - epsilon),
        }

    hypotheses = {
        "P is a probability kernel": probability(P),
        "epsilon > 0": positive(epsilon),
        "eta is a probability": probability(eta),
        "P >= epsilon eta": at_most(epsilon * eta, P),
    }
    return Statement(hypotheses, conclusions)
