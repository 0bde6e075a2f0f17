"""The plain functions: def-cemetery-state, def-tv-lyapunov, coefficients, rates and step counts."""

import math
from itertools import permutations

import numpy as np
import pytest
from gmpy2 import mpq
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg

from tests.chapter.cases.composition import DIAGONAL, EXCHANGE
from tests.chapter.cases.mixing import harris_chains
from tests.chapter.cases.motion import BALANCED, NOISY
from tests.chapter.harness import HAIR
from tests.chapter.strategies import (
    arrays,
    block_bounded,
    exactly,
    kernels,
    kernels_with_one_qsd,
    laws,
    proper_fractions,
    signed,
    sizes,
)
from tests.chapter.witnesses import Q_GOLDEN, Q_STAR, TWO_QSDS, killed_walk
from yaglom.models.constants import SwarmMoments
from yaglom.models.errors import InputError, NoLimitError, NoQSDError, SeveralQSDsError, SizeError
from yaglom.models.verdicts import approximate
from yaglom.oracle.balls import precision
from yaglom.oracle.chapter import coefficients, composition, harris, step_counts, swarms, weights
from yaglom.oracle.chapter.displacement import capped_displacement_bound
from yaglom.oracle.chapter.eigenmeasures import count_qsds, distances_to_qsd, enclosed_qsd, exact_qsd
from yaglom.oracle.chapter.recurrence import longest_cycle_of_classes
from yaglom.oracle.chapter.velocity import langevin_moments
from yaglom.oracle.chapter.wasserstein import squared_wasserstein
from yaglom.oracle.checks.algebraic import exact_root
from yaglom.oracle.checks.enclosures import enclose
from yaglom.oracle.checks.registry import check

few = settings(max_examples=settings.default.max_examples // 3)


def test_moments_divide_by_n_and_barycentres_by_k():
    moments = swarms.swarm_moments([[0, 0], [2, 2], [9, 9]], [[1, 0], [3, 0], [9, 9]], [True, True, False], [1, 2, 50])
    assert (moments.V_x, moments.V_v, moments.E_v, moments.W_b) == (mpq(4, 3), mpq(2, 3), 4, 1)
    assert SwarmMoments(V_x=1, V_v=2, E_v=4, W_b=5).observable(c_V=2, c_mu=10, c_B=100) == 546


def test_the_killed_kernel_drops_states_with_fewer_than_two_alive():
    P = [["1/2", "1/4", "1/4"], [1, 0, 0], [0, "1/3", "2/3"]]
    Q = swarms.killed_kernel(P, alive=[[1, 1, 1], [0, 1, 0], [1, 0, 1]])
    assert [swarms.is_cemetery(alive) for alive in ([0, 0, 0], [0, 1, 0], [1, 0, 1])] == [True, True, False]
    assert Q.tolist() == [[mpq(1, 2), mpq(1, 4)], [0, mpq(2, 3)]]


def test_position_noise_adds_its_variance():
    claim = check("cor-convergence-displacement-moment", **NOISY).conclusions["mean position variance"]
    assert claim.left == mpq(9, 4) + mpq(1, 2) * mpq(1, 2)
    assert capped_displacement_bound(1, "1/2", "1/2", 1) == mpq(9, 4)


def test_langevin_moments_agree_with_a_numerical_solution():
    """The moment equations of the mean, the covariance and a constant are linear, so `expm` solves them."""
    v, F, noise, gamma, t = np.array([1.0, -2.0, 4.0]), np.array([0.5, 1.0, -1.0]), np.array([1.0, 0.5, 2.0]), 1.5, 0.7
    means = [linalg.expm(t * np.array([[-gamma, f], [0, 0]]))[0] @ [start, 1] for start, f in zip(v, F, strict=True)]
    variances = [linalg.expm(t * np.array([[-2 * gamma, s * s], [0, 0]]))[0, 1] for s in noise]
    second, average = np.outer(means, means) + np.diag(variances), np.full(3, 1 / 3)
    expected = [second.trace() / 3 - average @ second @ average, average @ second @ average]
    found = langevin_moments(exactly(v)[:, None], exactly(F)[:, None], exactly(noise)[:, None, None], mpq(3, 2))
    assert found.astype(float) @ np.exp(-gamma * t * np.arange(3)) == pytest.approx(expected, rel=1e-13)


def test_rates_in_time():
    split = check("prop-velocity-rate-explicit", **BALANCED, eta_v="1/100").values["split_decrement"]
    assert float(approximate(split)) == pytest.approx(0.99 - math.exp(-1), rel=1e-14)
    physical = check("thm-total-rate-explicit", **DIAGONAL).values["physical_rate"]
    assert float(approximate(physical)) == pytest.approx(10 * math.log(4), rel=1e-14)
    forgetful = dict(EXCHANGE, A_K=np.zeros((2, 2)), b_K=[1, 1], w=[1, 1])
    assert check("thm-total-rate-explicit", **forgetful).values["physical_rate"] == math.inf


@few
@given(arrays(2, 4, 2, entries=signed))
def test_wasserstein_is_the_cheapest_matching(pair):
    x, y = pair
    assert squared_wasserstein(x, y) == min(((x - y[list(order)]) ** 2).sum() for order in permutations(range(4))) / 4


def test_composition_and_weights():
    A_C = composition.diagonal_cloning_matrix(kappa_x="1/4", r_mu="1/2", kappa_b="1/3")
    assert A_C.diagonal().tolist() == [mpq(3, 4), 1, mpq(1, 2), mpq(2, 3)]
    drift = composition.compose_drifts(A_C=[[1, 2], [0, 1]], b_C=[1, 1], A_K=[[1, 0], [3, 1]], b_K=[10, 20])
    assert (drift.M.tolist(), drift.b.tolist()) == ([[1, 2], [3, 7]], [11, 24])
    found = weights.drift_weights([["1/2", 1], [0, "1/2"]])
    assert (found.w.tolist(), found.r) == ([2, 6], mpq(5, 6))
    assert [weights.drift_weights([[0, 2], [mpq(1, 2) + shift, 0]]) is None for shift in (-HAIR, 0, HAIR)] == [0, 1, 1]
    assert weights.spectral_radius([[0, 2], [1, 0]]) == exact_root(mpq(2))


@few
@given(sizes.flatmap(lambda size: st.tuples(kernels(size, conservative=True), arrays(size), laws(size), laws(size))))
def test_coefficients_bound_every_pair_and_are_attained(drawn):
    P, V, mu, zeta = drawn
    pairs = [(mu, zeta), *permutations(np.eye(len(P), dtype=object), 2)]
    for distance, coefficient in (
        (coefficients.total_variation, coefficients.dobrushin_coefficient(P)),
        (lambda a, b: coefficients.weighted_distance(a, b, V, "1/3"), coefficients.weighted_coefficient(P, V, "1/3")),
    ):
        assert max((distance(a @ P, b @ P) / distance(a, b) for a, b in pairs if any(a != b)), default=0) == coefficient
    assert coefficients.weighted_distance(mu, zeta, V, 0) == 2 * coefficients.total_variation(mu, zeta)


def test_least_source_and_best_minorisation():
    assert coefficients.least_drift_source(Q_STAR, [1, 0], "3/8") == mpq(1, 8)
    assert coefficients.least_drift_source([["1/2"]], [1], "3/4") == 0
    P = [["1/2", "1/2", 0], ["1/4", "1/4", "1/2"], [0, 0, 1]]
    best = coefficients.best_minorisation(P, C=np.array([True, True, False]))
    assert (best.epsilon, best.eta.tolist()) == (mpq(1, 2), [mpq(1, 2), mpq(1, 2), 0])
    assert coefficients.best_minorisation(P) is None
    assert coefficients.best_minorisation(P, m=2).epsilon == mpq(1, 4)


@few
@given(harris_chains())
def test_hairer_mattingly_lies_between_the_truth_and_harris(chain):
    P, V, beta = chain["P"], chain["V"], chain["beta"]
    constants = {name: chain[name] for name in ("r", "b", "R", "epsilon")}
    plain, sharp = harris.harris_rate(**constants, beta=beta), harris.hairer_mattingly_rate(**constants, beta=beta)
    assert coefficients.weighted_coefficient(P, V, beta) <= sharp.rho <= plain.rho
    assert coefficients.weighted_coefficient(P, V, 9) <= harris.hairer_mattingly_rate(**constants, beta=9).rho
    assert harris.harris_rate(**constants).rho <= plain.rho
    if chain["b"]:
        assert harris.hairer_mattingly_rate(**constants).rho <= sharp.rho


def test_best_betas():
    best = harris.harris_rate(r=0, b=1, R=6, epsilon="1/2")
    assert (best.beta, best.rho) == (mpq(1, 4), mpq(3, 4))
    assert harris.harris_rate(r=0, b=0, R=1, epsilon=1).rho == mpq(1, 2)
    best = harris.hairer_mattingly_rate(r=0, b=1, R=6, epsilon="1/2")
    assert 6 * best.beta**2 + 3 * best.beta == 1
    assert best.rho == best.beta + mpq(1, 2)
    assert coefficients.weighted_coefficient([[1, 0], ["1/2", "1/2"]], [0, 2], best.beta) == mpq(1, 2)
    assert coefficients.weighted_coefficient([[1, 0, 0], [0, 0, 1], [1, 0, 0]], [0, 0, 2], best.beta) == 1 + best.beta
    with pytest.raises(InputError, match="beta must be rational"):
        harris.harris_rate(r=0, b=1, R=6, epsilon="1/2", beta=best.beta)


@few
@given(block_bounded(), st.integers(0, 6))
def test_best_block_bounds_are_valid_and_birkhoff_is_sharper(chain, n):
    Q, m = chain["Q"], chain["m"]
    best, tau = coefficients.best_block_bounds(Q, m), coefficients.birkhoff_coefficient(Q, m)
    assert best.C / best.c <= chain["C"] / chain["c"]
    assert check("thm-main-convergence", Q=Q, m=m, c=best.c, C=best.C, eta=best.eta).verdict == "holds"
    assert tau <= (best.C - best.c) / (best.C + best.c) <= best.rho
    assert float(max(distances_to_qsd(Q, exact_qsd(Q, None), n))) <= float(tau ** (n // m))


def test_kernels_without_block_bounds():
    assert coefficients.best_block_bounds(TWO_QSDS, 5) is None
    assert coefficients.best_block_bounds([[0]]) is None
    assert coefficients.birkhoff_coefficient(TWO_QSDS) == 1
    assert step_counts.block_mixing_steps(TWO_QSDS, "1e-6") is None


@pytest.mark.parametrize(
    ("Q", "count"),
    [([[0, 1], [0, 0]], 0), (Q_GOLDEN, 1), (TWO_QSDS.T, 1), ([["1/2", "1/2"], [0, "1/2"]], 1), (np.eye(3), 3)],
)
def test_qsds_are_counted(Q, count):
    assert count_qsds(exactly(Q)) == count


@few
@given(sizes.flatmap(kernels_with_one_qsd))
def test_the_algebraic_qsd_lies_in_the_solvers_enclosure(Q):
    with precision(128):
        found, balls = exact_qsd(Q, None), enclosed_qsd(Q)
        assert all(ball.overlaps(enclose(value)) for ball, value in zip(balls.nu, found.nu, strict=True))
        assert balls.alpha.overlaps(enclose(found.alpha))
        assert balls.alpha.rad() < 1e-30


def test_a_chain_too_large_for_exact_algebra_is_decided_by_enclosures():
    Q, V = killed_walk(40), [1] + [0] * 39
    assert check("thm-equilibrium-variance-bounds", Q=Q, V=V, r="1/2", b="1/4").verdict == "holds"
    with pytest.raises(SizeError, match="give nu"):
        check("def-qsd", Q=Q)


def test_millions_of_steps_are_checked():
    best = coefficients.best_block_bounds(killed_walk(10), 9)
    result = check("prop-mixing-time-explicit", Q=killed_walk(10), **vars(best), epsilon="1e-6", h="1/2")
    assert (result.verdict, result.values) == ("holds", {"steps": 3132558, "time": 1566279})


def test_cyclic_classes_are_found():
    assert [longest_cycle_of_classes(exactly(np.eye(4)[to])) for to in ([1, 2, 0, 0], [1, 2, 3, 3])] == [3, 1]


@pytest.mark.parametrize(
    ("Q", "least_m", "expected"),
    [
        (Q_STAR, 1, (49, 49, 16, 15)),
        (killed_walk(5), 4, (2628, 336, 69, 63)),
        (killed_walk(10), 9, (3132558, 2576, 243, 222)),
    ],
    ids=["two states", "5 sites", "10 sites"],
)
def test_steps_to_one_in_a_million(Q, least_m, expected):
    assert expected == (
        step_counts.block_mixing_steps(Q, "1e-6", m=least_m).steps,
        step_counts.block_mixing_steps(Q, "1e-6").steps,
        step_counts.birkhoff_mixing_steps(Q, "1e-6").steps,
        step_counts.true_mixing_steps(Q, "1e-6"),
    )


@pytest.mark.parametrize(
    ("rho", "epsilon", "B", "steps"),
    [
        ("1/5", "1/125", 1, 3),
        ("1/5", mpq(1, 125) - HAIR, 1, 4),
        ("1/5", mpq(1, 125) + HAIR, 1, 3),
        (exact_root(mpq(1, 2)), "1/8", 1, 6),
        (0, "1/2", 1, 1),
        ("1/2", "1/2", 0, 0),
        (1 - HAIR, 1 - 3 * HAIR, 1, 4),
    ],
)
def test_step_counts_are_exact(rho, epsilon, B, steps):
    assert step_counts.geometric_steps(rho, epsilon, B) == steps


@given(proper_fractions, proper_fractions, proper_fractions)
def test_step_count_is_the_least(rho, epsilon, B):
    steps = step_counts.geometric_steps(rho, epsilon, 9 * B)
    assert [9 * B * rho**k <= epsilon for k in range(steps + 1)] == [False] * steps + [True]


def test_true_steps_at_an_exact_tie():
    lazy = [["3/8", "1/8"], ["1/8", "3/8"]]
    assert [step_counts.true_mixing_steps(lazy, epsilon) for epsilon in ("1/2", "1/16", mpq(1, 16) - HAIR)] == [0, 3, 4]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: step_counts.true_mixing_steps([[0, 1], [1, 0]], "1/4"), NoLimitError, "periodic"),
        (lambda: step_counts.true_mixing_steps(TWO_QSDS, "1/4"), SeveralQSDsError, "2 extreme"),
        (lambda: step_counts.true_mixing_steps([[0]], "1/4"), NoQSDError, "no QSD"),
        (lambda: step_counts.geometric_steps(1, "1/4"), InputError, "0 <= rho < 1"),
        (lambda: harris.harris_rate(0, 1, 2, 1), InputError, "R > 2b"),
        (lambda: harris.hairer_mattingly_rate("1/2", 0, 1, 1), InputError, "give beta"),
        (lambda: coefficients.dobrushin_coefficient(Q_STAR), InputError, r"probability kernel, which fails at \[1\]"),
        (lambda: coefficients.best_minorisation(Q_STAR, []), InputError, "C is empty"),
        (lambda: weights.weighted_rate([[1]], [0]), InputError, "w > 0"),
    ],
)
def test_questions_without_an_answer_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()
