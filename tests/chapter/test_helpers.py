"""The pieces that the statements are made of, each against a value that is known by hand."""

import math

import numpy as np
import pytest
from gmpy2 import mpq
from scipy import linalg

from tests.chapter.cases.entropy import FLIPS
from tests.chapter.harness import HAIR
from tests.chapter.strategies import exactly
from tests.note.systems import number
from yaglom.models.errors import NoLimitError
from yaglom.oracle import check
from yaglom.oracle.balls import Real, precision
from yaglom.oracle.chapter import (
    companions,
    composition,
    concentration,
    couplings,
    displacement,
    entropy,
    germs,
    harris,
    minima,
    perturbation,
    pitfalls,
    powers_of_e,
    recurrence,
    segments,
    sensitivity,
    singular_values,
    step_counts,
    velocity,
)
from yaglom.oracle.checks.enclosures import enclose

LAZY = [["3/4", "1/4"], ["1/4", "3/4"]]  # After n steps it is 2^-(n+1) from its limit.


def test_plain_formulas():
    assert couplings.least_cloning_frequency(c=2, B_0=3, B_1=5, sigma_x=3, V_star=7) == mpq(24, 7)
    assert displacement.capped_displacement_bound(V_x=2, theta=3, h=3, v_max=5) == 308
    assert composition.diagonal_cloning_matrix("1/3", "1/5", "1/7").diagonal().tolist() == [
        mpq(2, 3),
        1,
        mpq(1, 5),
        mpq(6, 7),
    ]
    assert concentration.gaussian_lsi_constant(exactly([[0]])) == math.inf
    assert entropy.chi_squared_decay_rate(exactly([[0]]), exactly([1])) == math.inf


def test_the_best_betas_of_harris_rates():
    assert harris.harris_rate(r="1/2", b=3, R=14, epsilon="1/3").beta == mpq(1, 39)
    assert harris.harris_rate(r="1/2", b=0, R=14, epsilon="1/3").beta == mpq(1, 21)
    # The branches meet where 18 beta^2 = 8/5.
    found = harris.hairer_mattingly_rate(r="1/5", b=2, R=9, epsilon="4/5")
    assert float(found.beta) == pytest.approx(math.sqrt(4 / 45))
    assert found.rho == mpq(1, 5) + 2 * found.beta
    assert harris.hairer_mattingly_rate(r="1/5", b=0, R=9, epsilon="1/2").beta == mpq(10, 27)


def test_step_counts_at_their_limits():
    assert step_counts.geometric_steps("1/2", "1/8") == 3
    assert [step_counts.true_mixing_steps(LAZY, epsilon) for epsilon in ("1/2", "1/4", "1/8", "1/64")] == [0, 1, 2, 5]
    assert step_counts.true_mixing_steps(LAZY, "1/16", max_steps=3) == 3
    with pytest.raises(NoLimitError, match="after 3 steps"):
        step_counts.true_mixing_steps(LAZY, "1/32", max_steps=3)
    with pytest.raises(NoLimitError, match="after 1,073,741,824 steps"):
        step_counts.true_mixing_steps([[0, 1], [1, 0]], "1/4")


@pytest.mark.parametrize("count", [step_counts.block_mixing_steps, step_counts.birkhoff_mixing_steps])
def test_the_longest_block_is_tried_and_no_longer_one(count):
    """This path needs two steps to reach every state."""
    walk = [["1/2", "1/2", 0], ["1/4", "1/2", "1/4"], [0, "1/2", "1/2"]]
    assert (count(walk, "1/2", max_m=1), count(walk, "1/2", max_m=2).m) == (None, 2)


def test_of_two_blocks_with_one_step_count_the_shorter_is_kept():
    """Birkhoff's coefficient of m steps is 2^-m, so every block that divides 4 needs 4 steps."""
    assert step_counts.birkhoff_mixing_steps(LAZY, "1/16").m == 1


def test_germs_have_the_arithmetic_of_functions():
    t = germs.line(3, 5)
    assert [germs.slope(value) for value in (t**0, t**-2, 7 - t, 7 / t, mpq(2))] == [
        0,
        mpq(-10, 27),
        -5,
        mpq(-35, 9),
        0,
    ]
    assert not (t - t).is_negative()
    s = germs.line(2, 1)
    assert [germs.slope(value) for value in ((1 / t) * (1 / s), t / (1 / s))] == [mpq(-13, 36), 13]
    assert (t == 5 * s - 7, t == 7 - 5 * s) == (True, False)


def test_powers_of_e_are_ordered_however_close():
    one, e_to_the = powers_of_e.e_to_the(mpq(0)), powers_of_e.e_to_the
    with precision(64):
        assert [powers_of_e.order(e_to_the(step), one) for step in (-HAIR, mpq(0), HAIR)] == [-1, 0, 1]
        assert powers_of_e.logarithm((e_to_the(mpq(5)) + e_to_the(mpq(2))) / (e_to_the(mpq(3)) + one)) == 2


def test_small_and_large_changes_of_a_rate_keep_their_digits():
    found = perturbation.rate_changes(
        ["p", "q", "r", "s"], dict(p=1, q=1, r=2, s=3), dict(p=1 + HAIR**2, q=HAIR**2, r=2)
    )
    assert [number(change) for change in found.change] == pytest.approx(
        [1e-120, -120 * math.log(10), 0, 0], rel=1e-14, abs=0
    )


def test_a_zero_matrix_has_no_rank_and_the_condition_one():
    found = singular_values.conditioning([[[0, 0, 0], [0, 0, 0]], [[0, 3, 0], [0, 0, 0]]])
    assert found.rank.tolist() == [0, 1]
    assert singular_values.conditioning([np.eye(2)]).singular_values.shape == (1, 2)
    assert [[number(value) for value in row] for row in found.singular_values] == [[0, 0], [3, 0]]
    assert [number(value) for value in found.condition_number] == [1, 1]
    assert [singular_values.conditioning(np.diag([8, 2]), cut).rank for cut in ("0.249", "0.25")] == [2, 1]
    directions = singular_values.singular_directions(np.diag([8, 2, 0]), "0.25")
    assert (directions.singular_values.tolist(), len(directions.kernel)) == ([8], 2)


def test_the_gap_of_a_differential_bound_is_least_at_its_vertex():
    """With y = 3u - 5u^2, gamma = 1 and a = 3, y' + a y = 6u - 5u^2 peaks at u = 3/5, where y = 0."""
    claim = velocity._differential_bound(exactly([0, 3, -5]), mpq(1), mpq(3), mpq(2))
    assert (claim.left, claim.right) == (mpq(9, 5), 2)
    # A vertex outside [0, 1] is no time.
    for y, slack in (([0, 9, -5], -11), ([1, -3, -5], -1), ([1, -3, 0], -1)):
        assert velocity._differential_bound(exactly(y), mpq(1), mpq(3), mpq(2)).slack == slack


def test_the_ring_moves_by_the_new_velocity():
    assert np.flatnonzero(pitfalls._kinetic_ring(3)[3]).tolist() == [2, 3, 7]
    assert len(pitfalls._kinetic_ring(17)) == 289  # The largest that the limit allows.


def test_nobody_clones_among_equals():
    assert not pitfalls._cloning_claims(exactly([2, 2]))["it copies none, though others do copy"].holds


@pytest.mark.parametrize(
    ("matrix", "answer"),
    [
        ([[0, 0], [0, 1]], True),
        ([[0, 0], [0, -1]], False),
        ([[0, 1], [1, 5]], False),
        ([[2, 4], [4, 8]], True),
        ([[2, 4], [4, 7]], False),
        ([[0, Real(0, 1)], [Real(0, 1), 1]], None),
        ([[0, 0, 0], [0, 4, 2], [0, 2, "1/2"]], False),
        ([[1, 0], [0, Real("1/2", 1)]], None),
        ([["1/2", 0], [0, "1/2"]], True),
    ],
    ids=str,
)
def test_semidefinite_matrices(matrix, answer):
    balls = np.array([[Real(entry) for entry in row] for row in matrix])
    assert segments._is_semidefinite(balls, Real.is_zero, segments._ball_is_positive) is answer


@pytest.mark.parametrize(
    ("kappa", "u", "verdict"),
    [
        # p runs from 1 to exp(u). Each rate vanishes just outside that range, or just inside.
        ("2.72 - p", 1, "holds"),
        ("2.71 - p", 1, "not_applicable"),
        ("p - 0.36", -1, "holds"),
        ("p - 0.37", -1, "not_applicable"),
        ("1/(2.71 - p)", 1, "not_applicable"),
        ("(p - 1.01)^2", 1, "not_applicable"),
        ("(p - 0.99)^2", 1, "holds"),
        ("(p - 2)^2 + 1e-30", 1, "holds"),
        ("((p - 2)^2 + 1e-30)*(2.72 - p)*(p - 0.9)", 1, "holds"),
        ("(p - 1.6)^2", "1/2", "not_applicable"),
        ("(p - 0.7)^2", "-1/2", "not_applicable"),
    ],
)
def test_a_rate_must_keep_its_sign_on_the_segment_and_nowhere_else(kappa, u, verdict):
    assert check("thm-error-propagation", kappa=[kappa], P={"p": 1}, u=[u]).verdict == verdict


@pytest.mark.parametrize(("degree", "verdict"), [(60, "not_applicable"), (61, "undecided")])
def test_a_tie_is_settled_up_to_the_documented_degree(degree, verdict):
    kappa = ["(p - 1.01)^2", f"1 + p^{degree - 2}"]
    assert check("thm-error-propagation", kappa=kappa, P={"p": 1}, u=["1/30"]).verdict == verdict


@pytest.mark.parametrize(
    ("f", "answer"),
    [
        (["-p^2 - q^2 + p^3"], True),
        (["-p^2 + q^3"], False),
        (["-p^2 - q^3"], False),
        (["-(p - q)^2 + (p + q)^3"], False),
        (["-(p - q)^2/9 + (p + q)^2/99"], False),
        (["p + q", "p - q"], False),
        (["3*p - q", "2*q - p"], False),
        (["2*p - 2*q + q^2", "q - p + q^2"], False),
        (["2*p - 2*q - q^2", "q - p - q^2 + q^3"], True),
        (["-p^2 - q^4"], None),
        (["-p^2*q^2"], None),
        (["1e400*p*q"], False),
    ],
    ids=str,
)
def test_more_local_maxima(f, answer):
    assert minima.is_local_maximum(f, {"p": 0, "q": 0}) is answer


def test_reported_minima():
    found = check("thm-subgradient-min", f=["p + 2", "3*p", "9"], x={"p": 1}, d=[1]).values
    assert (found["f"], len(found["active"])) == (3, 2)


def test_only_the_states_that_cloning_reaches_need_the_kinetic_bound():
    parts = dict(P_K=[[1, 0], [0, 1]], V=[[0], [9]], A_C=[[1]], b_C=[9], A_K=[[0]], b_K=[0])
    verdicts = [check("prop-complete-drift-summary", P_C=[[1, 0], [1 - p, p]], **parts).verdict for p in (0, HAIR)]
    assert verdicts == ["holds", "not_applicable"]


def test_the_level_set_of_harris_includes_its_edge():
    chain = dict(P=[[1, 0], ["1/4", "3/4"]], r="3/4", b=0, R=2, epsilon="1/2", eta=[1, 0], beta="1/4")
    failed = [check("thm-convergence-conservative-harris", **chain, V=[0, top]).failed for top in (2, 2 + HAIR)]
    assert failed == [["P >= epsilon eta where V <= R"], []]


def test_a_start_that_cannot_survive_is_at_no_distance():
    assert step_counts.true_mixing_steps([["1/2", 0], [0, 0]], "1/2") == 1


def test_a_walker_is_not_its_own_companion_and_the_dead_are_nobodys():
    logs = companions.companion_law([0, 1, 3], [0, 0, 0], 0, 1, alive=[1, 0, 1]).log_probabilities
    assert [[number(entry) for entry in row] for row in logs] == [
        [-math.inf] * 2 + [0],
        [-math.inf] * 3,
        [0] + [-math.inf] * 2,
    ]
    swarm = dict(x=[0, 1, 3], v=[0, 0, 0], i=0, l=1, lambda_alg=0, epsilon_c=1)
    assert check("prop-phase-space-pairing", **swarm, j=0).failed == ["j and l are candidates"]


def test_a_bound_without_killing_has_alpha_one():
    assert sensitivity.equilibrium_sensitivity(["3*h"], ["1 - h"], {"h": "1/4"}).values.tolist() == [3]


def test_a_tie_under_the_qsd_is_decided_up_to_thirty_states():
    block = dict(Q=np.full((30, 30), mpq(1, 90)), m=1, c="1/3", C="1/3", eta=[mpq(1, 30)] * 30)
    assert check("thm-main-convergence", **block).verdict == "holds"


def test_a_ball_has_a_sign_only_if_it_excludes_zero():
    assert [segments._ball_is_positive(Real(middle)) for middle in ("-1/2", 0, "1/2")] == [False, None, True]


@pytest.mark.parametrize(("dead", "chance"), [([1, 0, 0], "1/2"), ([1, 1, 0], "1/4"), ([1, 1, 1], "1/8")])
def test_every_set_of_walkers_is_held_to_its_power_of_p(dead, chance):
    laws = [[mpq(chance) + by, 1 - mpq(chance) - by] for by in (0, HAIR)]
    found = [check("prop-convergence-survival-bound", dead=[dead, [0] * 3], chances=law, p="1/2") for law in laws]
    assert [result.verdict for result in found] == ["holds", "not_applicable"]


@pytest.mark.parametrize(
    ("gradients", "expected"),
    [
        ([[3], [-1]], [([0], [1]), ([1], [1]), ([0, 1], [mpq(1, 4), mpq(3, 4)])]),
        ([[3], [1]], [([0], [1]), ([1], [1])]),
        ([[1, 0], [1, 2]], [([0], [1]), ([1], [1])]),
    ],
)
def test_a_face_counts_if_its_nearest_point_to_zero_is_inside_it(gradients, expected):
    assert [(face, list(weights)) for face, weights in minima._shortest_mixtures(exactly(gradients))] == expected


@pytest.mark.parametrize("u", [mpq(1, 2**70), mpq(-1, 2**70), mpq(1, 2**50), mpq(-1, 3)])
def test_the_entropy_density_is_enclosed_with_half_the_bits_or_more(u):
    with precision(1024):
        true = enclose(1 + u) * enclose(1 + u).log() - enclose(u)
    with precision(128):
        found = entropy._entropy_density(u)
    assert found.contains(true)
    assert found.rel_accuracy_bits() > 64


def test_entropy_at_time_zero_is_decided_in_rationals():
    claim = check("thm-convergence-entropy-to-tv", **dict(FLIPS, t=0)).conclusions["TV^2 <= A E(0) exp(-lambda t) / 2"]
    assert claim.left == mpq(1, 100)


def test_chi_squared_decays_at_twice_the_gap_of_a_reversible_chain():
    """The eigenvalues of -L are 0 and 3 -+ sqrt 2. The start agrees with nu in one state."""
    L, nu, excess = np.array([[-2, 2, 0], [1, -3, 2], [0, 1, -1]]), exactly([1, 2, 4]) / 7, exactly([1, 0, -1]) / 7
    found = check("thm-convergence-entropy-to-tv", L=L, mu=nu + excess, nu=nu, A=1, lambda_=1, t=1)
    assert number(found.hypotheses["E' <= -lambda E"].right) == pytest.approx(6 - 2 * math.sqrt(2))
    distance = abs(excess.astype(float) @ linalg.expm(L)).sum() / 2
    assert number(found.conclusions["TV^2 <= A E(0) exp(-lambda t) / 2"].left) == pytest.approx(distance**2)


def test_the_least_rate_may_change_hands():
    found = perturbation.rate_changes(["p", "q"], dict(p=3, q=7), dict(p=11))
    assert number(found.change_of_minimum) == pytest.approx(math.log(7 / 3))


def test_every_true_step_count_is_found():
    assert [step_counts.true_mixing_steps(LAZY, mpq(1, 2 ** (n + 1))) for n in range(12)] == list(range(12))


def test_the_longest_of_several_cycles_counts():
    assert recurrence.longest_cycle_of_classes(exactly(np.eye(5, dtype=int)[[1, 0, 3, 4, 2]])) == 3


def test_a_constant_rate_has_the_lipschitz_constant_zero():
    assert check("thm-error-propagation", kappa=[3], P={"p": 1}, u=[1], L=0).verdict == "holds"


def test_a_mean_squared_displacement_is_per_walker():
    step = dict(x=[[0, 1, 2], [1, 3, 5]], P_C=np.eye(2), P_K=[[0, 1], [0, 1]], r_C=0, b_C=3, theta=1, D_h_squared=5)
    claim = check("prop-position-rate-explicit", **step).hypotheses["mean squared displacement <= D_h^2"]
    assert claim.left == mpq(14, 3)
