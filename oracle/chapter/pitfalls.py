"""The remarks on drift and mixing, each as the counterexample that it warns of. All run without arguments."""

from itertools import product

import numpy as np

from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ONE, ZERO
from yaglom.oracle.balls import Real
from yaglom.oracle.chapter.coefficients import best_block_bounds, best_minorisation, total_variation
from yaglom.oracle.chapter.eigenmeasures import count_qsds
from yaglom.oracle.chapter.harris import invariant_law
from yaglom.oracle.chapter.swarms import PerWalker, Walkers, barycentre, indicators, mean_barrier, variance
from yaglom.oracle.checks.arguments import Array, Kernel, PositiveCount, Scalar
from yaglom.oracle.checks.comparisons import all_of, at_most, below, equal, is_true
from yaglom.oracle.checks.enclosures import enclose
from yaglom.oracle.checks.limits import MAX_KERNEL_STATES
from yaglom.oracle.checks.matrices import rank
from yaglom.oracle.checks.premises import positive, sub_markov
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Statement

_PAIR, _BARRIERS = np.array([-1, 1]), np.array([2, 3])
_UNEVEN_KILLING = np.array([["1/2", "1/4"], ["1/8", "3/8"]])


def _reciprocal_barrier_mean(log_delta: Real) -> Real:
    """The integral of 1/x over x > delta against the standard Gaussian density."""
    return ((2 * log_delta).exp() / 2).expint(1) / (8 * Real.pi()).sqrt()


@statement("rem-prerequisite-drifts", "remark", "What the moments do not control")
def drift_inputs_fail(
    x: Walkers = _PAIR, phi: PerWalker = _BARRIERS, H: Scalar = 1, radius: Scalar = 1000, C_b: Scalar = 1000
) -> Statement:
    """Variance does not confine a swarm, an unoccupied interior set contracts nothing, and 1/x has no Gaussian mean.

    The swarm x is moved past `radius`. `phi` holds the barrier at each walker, and the interior set is where it is
    below H. C_b is a claimed bound on the mean of the barrier 1/x.
    """
    everybody = indicators(None, len(x))

    def conclusions() -> Claims:
        moved = x + (radius + 1 - barycentre(x, everybody)[0])
        all_copy_the_best = np.full(len(phi), min(phi))
        return {
            "a translated swarm has the same variance": equal(variance(moved, everybody), variance(x, everybody)),
            "its barycentre is outside the radius": below(radius, barycentre(moved, everybody)[0]),
            "no cloning brings W_b below H": at_most(H, mean_barrier(all_copy_the_best, everybody)),
            "the mean of 1/x is above C_b": below(C_b, _reciprocal_barrier_mean(enclose(-3 * C_b - 1))),
        }

    hypotheses = {
        "N >= 2": at_most(2, len(x)),
        "radius, C_b > 0": positive(radius, C_b),
        "the interior set is unoccupied": at_most(H, phi),
    }
    return Statement(hypotheses, conclusions)


@statement("rem-convergence-harris-inputs", "remark", "Normalising each row is not conditioning on survival")
def row_normalisation_fails(Q: Kernel = _UNEVEN_KILLING) -> Statement:
    """Dividing each row of Q by its sum gives a chain with other laws and another limit than Q given survival."""
    survival = Q.sum(axis=1)

    def normalised() -> Array:
        return Q / survival[:, None]

    def conclusions() -> Claims:
        P, two_steps = normalised(), Q @ Q
        pi = invariant_law(P)
        gaps = [total_variation(row / row.sum(), other) for row, other in zip(two_steps, P @ P, strict=True)]
        return {
            "after two steps the laws differ, from every state": positive(gaps),
            "the limit of the normalised chain is no QSD": positive(total_variation(pi @ Q / (pi @ survival), pi)),
        }

    hypotheses = {
        "Q is sub-Markov": sub_markov(Q),
        "Q > 0": positive(Q),
        "Q is invertible": equal(rank(Q), len(Q)),
        "survival depends on the state": below(min(survival), max(survival)),
    }
    return Statement(hypotheses, conclusions, lambda: {"normalised_limit": invariant_law(normalised())})


def _kinetic_ring(sites: int) -> Array:
    """A walker on a ring draws a fresh uniform velocity and moves by it. A state is a position and a velocity."""
    refuse_above(MAX_KERNEL_STATES, sites**2, "states of position and velocity")
    states = list(product(range(sites), repeat=2))
    return np.array([[ONE / sites if y == (x + v) % sites else ZERO for y, v in states] for x, _ in states])


@statement("rem-convergence-block-verification", "remark", "Noise and a lower bound do not give the block bounds")
def block_bounds_fail(
    sites: PositiveCount = 3, inner: Scalar = "1/4", outer: Scalar = "1/2", leak: Scalar = "1/4"
) -> Statement:
    """Noise in every velocity gives no one-step bounds in phase space, and a lower bound alone leaves two QSDs.

    The first example is a walker on a ring of `sites`. The second is the kernel [[inner, 0], [leak, outer]].
    """
    ring, Q = _kinetic_ring(sites), np.array([[inner, ZERO], [leak, outer]])

    def conclusions() -> Claims:
        return {
            "one noisy step has no two-sided bounds": is_true(best_block_bounds(ring, 1) is None),
            "two steps have them": is_true(best_block_bounds(ring, 2) is not None),
            "the two-state kernel has a lower bound": is_true(best_minorisation(Q) is not None),
            "yet it has two QSDs": equal(count_qsds(Q), 2),
        }

    hypotheses = {
        "sites >= 2": at_most(2, sites),
        "0 < inner < outer": all_of(positive(inner), below(inner, outer)),
        "0 < leak <= 1 - outer": all_of(positive(leak), at_most(leak, 1 - outer)),
    }
    return Statement(hypotheses, conclusions)
