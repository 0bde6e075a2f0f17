"""Instances on which a claim only just holds, or is false, and that ordinary instances never come near."""

import math

import numpy as np
import pytest
from gmpy2 import mpq

from tests.chapter.cases.composition import COUPLED
from tests.chapter.cases.entropy import HALF, INDEPENDENT, LAZY
from tests.chapter.cases.mixing import HALVING
from tests.chapter.cases.observables import FLIP
from tests.chapter.cases.observables import INDEPENDENT as COUPLED_SWARMS
from tests.chapter.harness import HAIR
from tests.chapter.strategies import exactly
from tests.chapter.test_tuning_algorithms import SCALAR
from tests.chapter.test_worked_claims import UNEVEN_RATES, assert_sides
from tests.chapter.witnesses import Q_GOLDEN
from tests.note.systems import number
from yaglom.models.errors import SizeError
from yaglom.oracle import check
from yaglom.oracle.balls import precision
from yaglom.oracle.chapter import (
    coefficients,
    companions,
    eigenmeasures,
    perturbation,
    selection,
    sensitivity,
    velocity,
)
from yaglom.oracle.checks.registry import conclusions_regardless

STAYS = dict(Q=np.eye(2), C=[0], m=1, epsilon=1)


@pytest.mark.parametrize(
    ("label", "arguments", "claim"),
    [
        (
            "thm-main-convergence",
            dict(Q=[["3/2"]], m=1, c=1, C=2, eta=[1], nu=[1]),
            "alpha <= 1 and alpha^m <= C",
        ),
        ("thm-phi-irreducibility", dict(STAYS, eta=[1, 0]), "every state reaches all that eta charges"),
        ("rem-extinction-inevitable", dict(Q=[[1, 0], [0, "1/2"]], m=1, delta="1/2"), "absorption is certain"),
    ],
)
def test_a_conclusion_can_be_false_without_the_hypotheses(label, arguments, claim):
    assert conclusions_regardless(label, **arguments)[claim].holds is False


@pytest.mark.parametrize(
    "row",
    [
        (
            "thm-convergence-lsi-concentration",
            dict(INDEPENDENT, slope=None, gradient=["1/2", 0, 0, 0]),
            "|grad F|^2 <= L^2/N",
            1 / 4,
            1 / 4,
        ),
        # The bound 2^-n needs four steps, and the true distance is half of it.
        ("prop-mixing-time-explicit", dict(HALVING, B_mu=1), "distance <= epsilon", 1 / 32, 1 / 16),
        ("rem-prerequisite-drifts", {}, "a translated swarm has the same variance", 1, 1),
        *(
            (
                "thm-synergistic-rate-derivation",
                dict(COUPLED, omega=end),
                "omega works exactly between a/delta_v and delta_x/b",
                0,
                0,
            )
            for end in ("1/2", 2)
        ),
        # Nothing leads to state 1, and eta does not charge it.
        (
            "thm-phi-irreducibility",
            dict(STAYS, Q=[[1, 0], [1, 0]], eta=[1, 0]),
            "every state reaches all that eta charges",
            1,
            1,
        ),
        # A state that neither law charges adds nothing to the entropy.
        (
            "thm-convergence-entropy-to-tv",
            dict(LAZY, Q=np.eye(3), mu=[1, 0, 0], nu=[*HALF, 0], n=0),
            "H <= A E",
            math.log(2),
            1,
        ),
    ],
    ids=lambda row: row[2],
)
def test_both_sides(row):
    assert_sides(*row)


def test_entropy_is_decided_long_after_the_excess_has_left_any_working_precision():
    """The excess is exp(-40000), and the bound is 16/3 times its square."""
    assert check("thm-convergence-entropy-to-tv", **dict(UNEVEN_RATES, lambda_=8, t=10**4)).verdict == "holds"


@pytest.mark.parametrize("kernels", [dict(P=2 * FLIP, P_tilde=FLIP), dict(P=FLIP, P_tilde=2 * FLIP)])
def test_each_marginal_of_a_coupling_must_be_all_of_its_kernel(kernels):
    assert check("prop-wasserstein-rate-explicit", **COUPLED_SWARMS | kernels).failed == ["P_hat couples P and P_tilde"]


def test_a_component_without_a_positive_rate_has_no_sensitivity():
    """The rates are p/2 and 0."""
    found = check("thm-explicit-rate-sensitivity", A_C=[["1 - p/2", 0], [0, 1]], A_K=np.eye(2), w=[1, 1], P={"p": 1})
    assert (found.verdict, found.values["M_kappa"].tolist()) == ("holds", [[1]])


def test_block_bounds_pass_over_a_state_that_is_never_entered():
    found = coefficients.best_block_bounds([[1, 0], [1, 0]])
    assert (found.c, found.C, found.eta.tolist()) == (1, 1, [1, 0])


def test_birkhoffs_coefficient_is_of_one_step_by_default():
    """The cross ratio is 9."""
    assert coefficients.birkhoff_coefficient(FLIP) == mpq(1, 2)


def test_a_far_walker_does_not_blur_the_odds_of_a_near_one():
    near = companions.companion_law([0, 1, 10**40], [0, 0, 0], 0, 1).log_probabilities[0, 1]
    assert -1e-50 < near.low <= 0 <= near.high < 1e-50


def test_a_doubled_rate_changes_by_log_two():
    assert number(perturbation.rate_changes(["p"], {"p": 3}, {"p": 6}).change[0]) == pytest.approx(math.log(2))


def test_a_qsd_is_enclosed_at_first_and_exact_when_asked_again():
    with precision(128):
        assert not eigenmeasures.find_qsd(Q_GOLDEN, None).is_exact
    with precision(512):
        alpha = eigenmeasures.find_qsd(Q_GOLDEN, None).alpha
        assert 4 * alpha**2 == 2 * alpha + 1


def test_an_enclosed_qsd_has_the_working_precision():
    with precision(8192):
        assert eigenmeasures.enclosed_qsd(Q_GOLDEN).alpha.rel_accuracy_bits() > 8100


def test_the_gap_of_a_differential_bound_may_be_least_in_the_long_run():
    """With y = 1 - 3u + 4u^2, gamma = 1 and a = 3, y' + a y = 3 - 6u + 4u^2 is convex, and largest at u = 0."""
    assert velocity._differential_bound(exactly([1, -3, 4]), mpq(1), mpq(3), mpq(2)).slack == -1


def test_the_weights_that_a_selection_tries():
    """At the rate 1/2 + 2^-(k+1) the Neumann weights of this Jordan block go as 1 to 1 + 2^(k+1)."""
    tried = selection._weights(exactly([["1/2", 1], [0, "1/2"]]), mpq(1))
    assert [w[1] / w[0] for w in tried] == [3, 5, 9, 33, 257, 8193]


def test_no_weights_are_sought_under_a_survival_of_zero():
    found = selection.select_parameters(SCALAR | dict(alpha=0), {"p": [1]}, study="qsd")
    assert found.rejected == [({"p": 1}, ["rho(M) < alpha"])]


def test_a_power_is_sized_by_its_blocks_and_not_by_its_steps():
    block = dict(Q=[[1]], m=10**4, c=1, C=1 / HAIR, eta=[1], nu=[1], n=10**4)
    assert check("thm-main-convergence", **block).verdict == "holds"


def test_sizes_are_counted_over_every_axis():
    with pytest.raises(SizeError, match="bits of exact arithmetic for 1,200 steps"):
        check("lem-convergence-drift-iteration", Q=np.zeros((2, 2)), V=[0, 0], r=1 - HAIR, b=0, n=1200)
    with pytest.raises(SizeError, match="60,000,000"):
        sensitivity.rate_sensitivity(["p", "q"], {"p": np.zeros((3000, 1)), "q": np.zeros(5000)})
    with pytest.raises(SizeError, match="324 states of position and velocity"):
        check("rem-convergence-block-verification", sites=18)
