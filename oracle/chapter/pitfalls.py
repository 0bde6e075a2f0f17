"""The remarks on drift and mixing, each as the counterexample that it warns of. All run without arguments."""

import math
from itertools import product

import numpy as np

from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.models.verdicts import approximate
from yaglom.oracle.balls import Real
from yaglom.oracle.chapter.coefficients import best_block_bounds, best_minorisation, total_variation
from yaglom.oracle.chapter.companions import companion_law
from yaglom.oracle.chapter.concentration import gaussian_tail
from yaglom.oracle.chapter.eigenmeasures import count_qsds
from yaglom.oracle.chapter.harris import invariant_law
from yaglom.oracle.chapter.swarms import Walkers, barycentre, indicators, mean_barrier, variance
from yaglom.oracle.checks.arguments import Array, Kernel, PositiveCount, Scalar, Vector
from yaglom.oracle.checks.comparisons import all_of, at_most, below, equal, is_true
from yaglom.oracle.checks.enclosures import enclose
from yaglom.oracle.checks.limits import MAX_KERNEL_STATES
from yaglom.oracle.checks.matrices import rank
from yaglom.oracle.checks.premises import positive, sub_markov
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Statement

_PAIR, _BARRIERS, _FITNESS = np.array([-1, 1]), np.array([2, 3]), np.array([2, 3, 1])
_UNEVEN_KILLING = np.array([["1/2", "1/4"], ["1/8", "3/8"]])


def _reciprocal_barrier_mean(log_delta: Real) -> Real:
    """The integral of 1/x over x > delta against the standard Gaussian density."""
    return ((2 * log_delta).exp() / 2).expint(1) / (8 * Real.pi()).sqrt()


def _metric_claims(stretch: Rational) -> Claims:
    """A step swaps the two axes and halves them. The second metric counts the second axis `stretch` times."""
    swarm, everybody = ONE * np.array([[-1, 0], [1, 0]]), indicators(None, 2)
    states = swarm, swarm[:, ::-1] / 2
    plain = np.array([variance(z, everybody) for z in states])
    stretched = np.array([variance(z[:, :1], everybody) + stretch * variance(z[:, 1:], everybody) for z in states])
    return {
        "two metrics agree within the factor stretch": all_of(
            at_most(plain, stretched), at_most(stretched, stretch * plain)
        ),
        "a step lowers V_x in one": below(plain[1], plain[0]),
        "and raises it in the other": below(stretched[0], stretched[1]),
    }


@statement("rem-prerequisite-drifts", "remark", "What the moments do not control")
def drift_inputs_fail(
    x: Walkers = _PAIR,
    phi: Vector = _BARRIERS,
    H: Scalar = 1,
    radius: Scalar = 1000,
    C_b: Scalar = 1000,
    stretch: Scalar = 9,
) -> Statement:
    """Variance does not confine a swarm, an unoccupied interior set contracts nothing, and 1/x has no Gaussian mean.

    The swarm x is moved past `radius`. `phi` holds the barrier at each walker of another swarm, and the interior set is
    where it is below H. C_b is a claimed bound on the mean of the barrier 1/x. Nor does a drift carry over to a metric
    that is within a factor `stretch`.
    """
    everybody = indicators(None, len(x))

    def conclusions() -> Claims:
        moved = x + (radius + 1 - barycentre(x, everybody)[0])
        all_copy_the_best = np.full(len(phi), min(phi))
        return {
            "a translated swarm has the same variance": equal(variance(moved, everybody), variance(x, everybody)),
            "its barycentre is outside the radius": below(radius, barycentre(moved, everybody)[0]),
            "no cloning brings W_b below H": at_most(H, mean_barrier(all_copy_the_best, indicators(None, len(phi)))),
            "the mean of 1/x is above C_b": below(C_b, _reciprocal_barrier_mean(enclose(-3 * C_b - 1))),
            **_metric_claims(stretch),
        }

    hypotheses = {
        "N >= 2": at_most(2, [len(x), len(phi)]),
        "stretch > 4": below(4, stretch),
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


def _cloning_claims(fitness: Array) -> Claims:
    """Walkers stand in a row. One copies its companion with a chance equal to the relative gain, cut to [0, 1]."""
    refuse_above(MAX_KERNEL_STATES, len(fitness), "walkers")
    row, fittest = np.arange(len(fitness)), int(fitness.argmax())
    logs = np.delete(companion_law(row, 0 * row, 0, 1).log_probabilities[fittest], fittest)
    gates = np.clip(fitness[None, :] / fitness[:, None] - 1, ZERO, ONE)
    return {
        "the fittest walker can draw every companion": is_true(all(approximate(log) > -math.inf for log in logs)),
        "it copies none, though others do copy": all_of(positive(gates.max()), equal(gates[fittest], 0)),
    }


def _cap_claims(density: Rational) -> Claims:
    """A standard Gaussian velocity is capped at 1. A thin shell under the cap shows whether an atom sits there."""
    width = 1 / (8 * (density + 1))
    edge = 1 - width
    # The hard cap leaves slower velocities alone, and the smooth cap v/(1 + |v|) sends edge/width to the edge.
    hard, smooth = gaussian_tail(ONE, edge), gaussian_tail(ONE, edge / width)
    return {
        "a hard cap gives a thin shell more than the density allows": below(2 * width * density, hard),
        "a smooth cap does not": at_most(smooth, 2 * width * density),
    }


@statement("rem-convergence-block-verification", "remark", "Noise and a lower bound do not give the block bounds")
def block_bounds_fail(
    sites: PositiveCount = 3,
    inner: Scalar = "1/4",
    outer: Scalar = "1/2",
    leak: Scalar = "1/4",
    fitness: Vector = _FITNESS,
    density: Scalar = 1000,
) -> Statement:
    """Noise in every velocity gives no one-step bounds in phase space, and a lower bound alone leaves two QSDs.

    The first example is a walker on a ring of `sites`. The second is the kernel [[inner, 0], [leak, outer]]. Two more
    show why a swarm may lack the bounds: a walker of the highest `fitness` never clones, and a hard cap on the speed
    makes an atom, which no reference measure with a density below `density` can dominate.
    """
    ring, Q = _kinetic_ring(sites), np.array([[inner, ZERO], [leak, outer]])

    def conclusions() -> Claims:
        return {
            "one noisy step has no two-sided bounds": is_true(best_block_bounds(ring, 1) is None),
            "two steps have them": is_true(best_block_bounds(ring, 2) is not None),
            "the two-state kernel has a lower bound": is_true(best_minorisation(Q) is not None),
            "yet it has two QSDs": equal(count_qsds(Q), 2),
            **_cloning_claims(fitness),
            **_cap_claims(density),
        }

    hypotheses = {
        "sites >= 2": at_most(2, sites),
        "0 < inner < outer": all_of(positive(inner), below(inner, outer)),
        "0 < leak <= 1 - outer": all_of(positive(leak), at_most(leak, 1 - outer)),
        "fitness is positive and varies": positive(fitness, max(fitness) - min(fitness)),
        "density >= 1": at_most(1, density),
    }
    return Statement(hypotheses, conclusions)
