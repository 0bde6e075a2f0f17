"""Plausible misreadings of the statements, each refuted on a witness.

On its witness the true statement holds while the measured side exceeds the broken bound, so code with the misreading
would fail here. Where the misreading drops a hypothesis, that hypothesis is named and the conclusion fails without it.
"""

import math

import numpy as np
import pytest
from gmpy2 import mpq

from tests.chapter.cases.composition import EXCHANGE
from tests.chapter.cases.entropy import FLIPS, HALF
from tests.chapter.cases.observables import NEGATIVE_SOURCE, TWO_STAGES
from tests.chapter.cases.quasi_stationarity import KILLED_CYCLE, MOMENT, NEGATIVE_MATRIX, independent_deaths
from tests.chapter.strategies import exactly
from tests.chapter.witnesses import Q_STAR, TWO_QSDS
from yaglom.models.verdicts import approximate
from yaglom.oracle.chapter.coefficients import best_block_bounds, weighted_coefficient
from yaglom.oracle.chapter.eigenmeasures import count_qsds
from yaglom.oracle.chapter.swarms import swarm_moments
from yaglom.oracle.chapter.weights import spectral_radius
from yaglom.oracle.checks.registry import check, conclusions_regardless


def sides(label, claim, **arguments):
    """Both sides of a conclusion, on an instance where the statement holds."""
    result = check(label, **arguments)
    assert result.verdict == "holds", result
    return result.conclusions[claim].left, result.conclusions[claim].right


def sides_without(hypothesis, label, claim, **arguments):
    """Both sides of a conclusion that fails on an instance which breaks only this hypothesis."""
    assert check(label, **arguments).failed == [hypothesis]
    conclusion = conclusions_regardless(label, **arguments)[claim]
    assert conclusion.holds is False
    return conclusion.left, conclusion.right


def near(value, expected, digits):
    return float(approximate(value)) == pytest.approx(expected, rel=10**-digits, abs=0)


def test_variance_over_the_living_instead_of_over_n():
    step = dict(x=[-1, 0, 1], Delta=[0, 0, 0], B=[0, 2], h=1, v_max=0, theta="1/4")
    after, bound = sides("lem-convergence-capped-displacement", "position variance", **step)
    assert (after, bound) == (mpq(2, 3), mpq(5, 6))
    assert after * 3 / 2 > bound


def test_revival():
    step = dict(x=[0, 0, 1], Delta=[0, 0, 0], A=[0, 1], B=[0, 1, 2], h=1, v_max=0, theta=1)
    label = "lem-convergence-capped-displacement"
    assert sides_without("nobody is revived", label, "position variance", **step) == (mpq(2, 9), 0)


def test_linearised_friction():
    swarm = dict(v=[-1, 1], gamma=1, epsilon="1/2", h="1/2", F_max=0, sigma_max=0)
    after, bound = sides("prop-velocity-rate-explicit", "V_v after time h", **swarm)
    assert near(after, math.exp(-1), 14)
    assert near(bound, math.exp(-3 / 4), 14)
    assert after.low > 1 - 1.5 * 0.5


def test_boundary_source_in_the_wrong_order_and_added_decrements():
    result = check("prop-boundary-rate-explicit", **TWO_STAGES)
    assert result.values == {"kappa_b_step": mpq(7, 8), "source": mpq(5, 16)}
    QW = exactly(TWO_STAGES["P_C"]) @ exactly(TWO_STAGES["P_K"]) @ [0, 1]
    assert QW[0] == result.conclusions["QW_b <= r_K r_C W_b + r_K b_C + b_K"].left > mpq(3, 16)
    assert QW[1] > 1 - mpq(5, 4) + mpq(5, 16)


def test_negative_kinetic_source():
    claim = "QW_b <= r_K r_C W_b + r_K b_C + b_K"
    assert sides_without("b_K >= 0", "prop-boundary-rate-explicit", claim, **NEGATIVE_SOURCE) == (mpq(1, 4), 0)


def test_negative_source_in_the_iteration():
    drift = dict(Q=[["1/2"]], V=[1], r="3/4", b="-1/4", n=2)
    found = sides_without("b >= 0", "lem-convergence-drift-iteration", "killing only lowers the bound", **drift)
    assert found == (mpq(1, 4), mpq(1, 8))


def test_comparison_matrices_in_the_wrong_order():
    M, swapped = (
        check("thm-foster-lyapunov-main", **EXCHANGE).values["M"],
        exactly(EXCHANGE["A_C"]) @ exactly(EXCHANGE["A_K"]),
    )
    assert sides("thm-foster-lyapunov-main", "QV <= MV + b", **EXCHANGE) == (mpq(1, 4), mpq(1, 4))
    assert (M[0, 0], swapped[0, 0]) == (mpq(1, 4), 0)
    assert spectral_radius(M) == spectral_radius(swapped)


def test_harris_level_without_its_factor_two():
    P, V = np.eye(4, dtype=int)[[2, 3, 2, 2]], [0, "7/4", 1, 1]
    chain = dict(P=P, V=V, r=0, b=1, R="3/2", epsilon=1, eta=[0, 0, 1, 0], beta="1/2")
    assert check("thm-convergence-conservative-harris", **chain).failed == ["R > 2b/(1-r)"]
    for beta in (mpq(1, 100), mpq(1, 2)):
        assert weighted_coefficient(P, V, beta) == (2 + 2 * beta) / (2 + 7 * beta / 4) > 1


def test_row_normalisation():
    assert list(check("rem-convergence-harris-inputs", Q=Q_STAR).values["normalised_limit"]) == [mpq(3, 7), mpq(4, 7)]
    assert list(check("def-qsd", Q=Q_STAR).values["nu"]) == [mpq(1, 2), mpq(1, 2)]


def test_lower_block_bound_alone():
    assert check("thm-main-convergence", Q=TWO_QSDS, m=1, c="1/4", C=10**9, eta=[1, 0]).failed == ["Q^m <= C eta"]
    assert count_qsds(TWO_QSDS) == 2
    assert all(check("def-qsd", Q=TWO_QSDS, nu=nu).verdict == "holds" for nu in ([1, 0], HALF))


def test_block_count_without_its_floor():
    chain = dict(Q=np.eye(3, dtype=int)[[1, 2, 2]], m=2, c=1, C=1, eta=[0, 0, 1])
    assert sides("thm-main-convergence", "TV <= rho^floor(n/m)", **chain, n=1) == (1, 1)
    assert sides("thm-main-convergence", "TV <= rho^floor(n/m)", **chain, n=2) == (0, 0)


def test_block_rate_is_nearly_attained():
    e = mpq(1, 100)
    Q = (1 - e) * np.eye(2, dtype=object) + e * np.array([e, 1 - e])
    best = best_block_bounds(Q)
    chain = dict(Q=Q, m=1, c=best.c, C=best.C, eta=best.eta, n=1, nu=[e, 1 - e])
    distance, bound = sides("thm-main-convergence", "TV <= rho^floor(n/m)", **chain)
    assert distance == mpq(9801, 10000)
    assert near(bound, 0.9999, 5)


def test_equilibrium_bound_that_forgets_survival():
    moment, bound = sides("thm-equilibrium-variance-bounds", "nu V <= b/(alpha - r)", **MOMENT)
    assert moment == bound == mpq(1, 2) > mpq(1, 8) / (1 - mpq(3, 8))


def test_equilibrium_bound_with_a_negative_matrix():
    label, claim = "thm-equilibrium-variance-bounds", "nu V <= (alpha I - M)^-1 b"
    assert sides_without("M >= 0", label, claim, **NEGATIVE_MATRIX) == (1, 0)


@pytest.mark.parametrize("size", [5, 10, 20])
def test_equilibrium_bound_without_integrability(size):
    """The countdown has QV <= V/2 for V = 2^n, and a geometric QSD of infinite mean that no finite section accepts."""
    Q, V = np.eye(size, k=-1, dtype=object), np.array([2**n for n in range(1, size + 1)], dtype=object)
    geometric = np.array([mpq(1, 4) * mpq(3, 4) ** n for n in range(size)])
    assert ((geometric @ Q)[:-1] == mpq(3, 4) * geometric[:-1]).all()
    assert geometric @ V == mpq(3, 2) ** size - 1
    section = check("thm-equilibrium-variance-bounds", Q=Q, V=V, r="1/2", b=0, nu=geometric / geometric.sum())
    assert section.failed == ["nu is a QSD"]


def test_marginal_failure_bounds_only():
    shock = dict(dead=[[1, 1, 1], [0, 0, 0]], chances=["1/10", "9/10"], p="1/10")
    hypothesis, claim = "every set I dies with chance <= p^|I|", "1 - Q1 <= m p^(m-1) on G"
    assert sides_without(hypothesis, "prop-convergence-survival-bound", claim, **shock) == (mpq(1, 10), mpq(3, 100))


def test_extinction_that_needs_everybody_to_die():
    p = mpq(1, 10)
    hazard, _ = sides("prop-convergence-survival-bound", "1 - Q1 <= m p^(m-1) on G", **independent_deaths(3, p))
    assert hazard == 3 * p**2 - 2 * p**3 > p**3


def test_block_hazard_read_as_a_hazard_per_step():
    label = "rem-extinction-inevitable"
    assert sides(label, "mean lifetime <= m/delta", **KILLED_CYCLE) == (12, 12)
    survives_two_steps = 1 - sides(label, "P(T <= n) <= n delta", **KILLED_CYCLE, delta_upper="1/4", n=2)[0]
    assert survives_two_steps**3 > mpq(3, 4) ** 2


def test_hazard_that_is_not_uniform():
    result = check("rem-extinction-inevitable", Q=[["1/2", 0], [0, 1]], m=5, delta="1e-60")
    assert (result.failed, result.hypotheses["Q^m 1 <= 1 - delta"].place) == (["Q^m 1 <= 1 - delta"], (1,))


@pytest.mark.parametrize(("d", "ratio"), [(0.1, 0.99663), (0.01, 0.999967)])
def test_pinsker_is_nearly_attained_so_l1_cannot_replace_tv(d, ratio):
    entropy = sum(p * math.log(2 * p) for p in (0.5 + d, 0.5 - d))
    start = dict(mu=[0.5 + d, 0.5 - d], nu=HALF, Q=np.eye(2), n=0, A=1, r_E=1, E=[entropy * (1 + 1e-9)])
    squared, bound = sides("thm-convergence-entropy-to-tv", "TV^2 <= A E_0 r_E^n / 2", **start)
    assert math.sqrt(squared / bound) == pytest.approx(ratio, abs=5e-6)
    assert 4 * squared > bound


def test_total_variation_at_the_full_entropy_rate():
    squared, bound = sides("thm-convergence-entropy-to-tv", "TV^2 <= A E(0) exp(-lambda t) / 2", **FLIPS)
    assert near(squared, (0.1 * math.exp(-5)) ** 2, 13)
    assert squared.low > bound.high * math.exp(-2 * 5)


def test_gaussian_tail_against_its_bound():
    swarm = dict(Sigma=np.eye(4), N=4, rho=1, L=1, t=5, slope=[1])
    tail, bound = sides("thm-convergence-lsi-concentration", "tail bound", **swarm)
    assert near(tail, math.erfc(10 / math.sqrt(2)), 12)
    assert near(bound, 2 * math.exp(-50), 12)


def test_marginal_lsi_constant_for_the_joint_one():
    swarm = dict(Sigma=np.ones((100, 100)), N=100, L=1, t="1/2", slope=[1], clip=1)
    label = "thm-convergence-lsi-concentration"
    tail, bound = sides_without("the joint law has LSI constant rho", label, "tail bound", **swarm, rho=1)
    assert near(tail, 0.617, 3)
    assert near(bound, 7.5e-6, 2)
    assert check(label, **swarm, rho="1/100").verdict == "holds"


def test_a_lone_walker_is_not_a_swarm():
    moments = swarm_moments([0, 5], [3, 3], alive=[1, 0], phi=[7, 7])
    assert (moments.V_x, moments.V_v, moments.E_v, moments.W_b) == (0, 0, 0, 0)
