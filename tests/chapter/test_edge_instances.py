"""Instances at the edge of what a statement covers, and the other ways to write one."""

import math

import mpmath
import numpy as np
import pytest
from gmpy2 import mpq

from tests.chapter.cases.entropy import FLIPS, HALF
from tests.chapter.cases.observables import TWO_STAGES
from tests.chapter.harness import HAIR
from tests.chapter.witnesses import Q_STAR
from yaglom import Chain, mixing
from yaglom.models.errors import InputError
from yaglom.models.verdicts import approximate
from yaglom.oracle import check
from yaglom.oracle.checks.registry import conclusions_regardless

ENTROPY, MIXING_TIME = "thm-convergence-entropy-to-tv", "prop-mixing-time-explicit"
TV_BOUND = "TV^2 <= A E(0) exp(-lambda t) / 2"


def test_letters_may_keep_their_subscripts():
    block = check("thm-main-convergence", Q=Q_STAR, m=1, c_N="3/8", C_N="3/2", eta_N=["1/3", "2/3"], nu_N=HALF)
    assert block.values["rho"] == mpq(3, 4)
    subscripted = {f"{name}_b" if name[0] in "rb" else name: value for name, value in TWO_STAGES.items()}
    assert check("prop-boundary-rate-explicit", **subscripted).values["source"] == mpq(5, 16)


def test_two_spellings_of_one_argument_are_refused():
    with pytest.raises(InputError, match="lambda and lambda_ are one argument"):
        check(ENTROPY, **FLIPS, **{"lambda": 1})


@pytest.mark.parametrize("t", [50, 10**4, 10**9])
def test_entropy_is_decided_long_after_mixing(t):
    result = check(ENTROPY, **dict(FLIPS, t=t))
    assert result.verdict == "holds"
    assert float(mpmath.log(result.conclusions[TV_BOUND].left.low)) == pytest.approx(math.log(0.01) - 2 * t, rel=1e-14)
    # This close to nu, the entropy is half of chi-squared.
    assert check(ENTROPY, **dict(FLIPS, t=t, A="0.499")).failed == ["H <= A E"]
    assert check(ENTROPY, **dict(FLIPS, t=t, A="0.501")).verdict == "holds"


def test_a_generator_may_be_a_chain_with_a_transient_state():
    chain = Chain.from_rates([[0, "1/2", 0], ["1/2", 0, 0], [3, 0, 0]], kill=[0, 0, 0])
    result = check(ENTROPY, **dict(FLIPS, L=chain, mu=["3/5", "2/5", 0], nu=[*HALF, 0]))
    assert result.verdict == "holds"
    assert float(approximate(result.conclusions[TV_BOUND].left)) == pytest.approx(0.01 * math.exp(-10), rel=1e-13)


def test_a_chain_that_kills_or_is_discrete_is_no_conservative_generator():
    killed = Chain.from_rates([[0, 1], [1, 0]], kill=[1, 0])
    assert "L is a conservative generator" in check(ENTROPY, **dict(FLIPS, L=killed)).failed
    with pytest.raises(InputError, match="L must be a chain in continuous time"):
        check(ENTROPY, **dict(FLIPS, L=Chain.from_probabilities(Q_STAR)))


def test_equilibrium_bound_is_attained_by_an_observable_of_either_sign():
    result = check("thm-equilibrium-variance-bounds", Q=Q_STAR, V=[-1, 0], r="3/8", b="-1/8")
    claim = result.conclusions["nu V <= b/(alpha - r)"]
    assert (result.verdict, claim.left, claim.right) == ("holds", mpq(-1, 2), mpq(-1, 2))


def test_harris_accepts_the_constants_certified_for_a_block():
    chain = Chain.from_probabilities([["0.9", "0.1", 0], ["0.2", "0.7", "0.1"], [0, "0.3", "0.7"]])
    label, bound = "thm-convergence-conservative-harris", mixing(chain, m=4).bounds["harris"]
    result = check(label, P=chain, m=4, **bound.constants)
    assert (result.verdict, result.values["rho_H"]) == ("holds", bound.rho)
    assert check(label, P=chain, **bound.constants).verdict == "not_applicable"


def test_a_slow_harris_rate_is_followed_to_its_step_count():
    slow = dict(P=[["0.9995", "0.0005"], ["0.0005", "0.9995"]], mu=[1, 0], B_mu="1/2", epsilon="1e-6")
    result = check(MIXING_TIME, **slow, rho_H="0.9991")
    assert (result.verdict, result.values["steps"]) == ("holds", math.ceil(math.log(2e-6) / math.log(0.9991)))
    distance = float(approximate(result.conclusions["distance <= epsilon"].left))
    assert distance == pytest.approx(0.999 ** result.values["steps"] / 2, rel=1e-10)


def test_a_geometric_bound_that_is_attained_at_late_steps_holds():
    attained = dict(P=[["0.95", "0.05"], ["0.05", "0.95"]], mu=[1, 0], B_mu="1/2", epsilon="1e-6", n=200)
    assert check(MIXING_TIME, **attained, rho_H="0.9").verdict == "holds"
    assert check(MIXING_TIME, **attained, rho_H=mpq(9, 10) - HAIR).verdict == "not_applicable"


def test_a_geometric_bound_that_first_fails_at_a_late_step_is_caught():
    chain = dict(P=[["0.95", "0.05"], ["0.05", "0.95"]], mu=[1, 0], B_mu=5, rho_H="0.89", epsilon="1e-6")
    assert check(MIXING_TIME, **chain, n=206).verdict == "holds"
    assert check(MIXING_TIME, **chain, n=207).failed == ["distance <= B_mu rho_H^k at each step"]


def test_the_velocity_rate_becomes_exact_as_epsilon_vanishes():
    swarm = dict(v=[-1, 1], gamma=1, h=1, F_max=0, sigma_max=0)
    claim = check("prop-velocity-rate-explicit", **swarm, epsilon=HAIR).conclusions["V_v after time h"]
    assert claim.holds
    assert 0 < claim.slack.low < claim.slack.high < 1e-60


def test_a_milder_metric_does_not_reverse_the_drift():
    assert conclusions_regardless("rem-prerequisite-drifts", stretch=4)["and raises it in the other"].holds is False
    assert check("rem-prerequisite-drifts", x=np.arange(3), stretch=4 + HAIR).verdict == "holds"


def test_the_shell_under_a_hard_cap_keeps_the_whole_atom():
    claims = check("rem-convergence-block-verification", density="1e30").conclusions
    shell = claims["a hard cap gives a thin shell more than the density allows"].right
    assert float(approximate(shell)) == pytest.approx(math.erfc(math.sqrt(0.5)), rel=1e-14)
