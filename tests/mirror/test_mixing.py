"""The search for mixing constants, against the oracle's exhaustive counts and its checks of the theorems."""

import json
from collections import Counter
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from tests.strategies import SHAPES, chains
from yaglom import AccuracyError, Chain, InputError, SizeError, analyze, fast, killed_walk, mixing, oracle, save, sis
from yaglom.cli.main import main
from yaglom.models.mixing import Bound
from yaglom.oracle.chapter.harris import hairer_mattingly_rate
from yaglom.oracle.mixing import Powers, certify_bound, certify_true_steps

WALK = killed_walk(10, "1/4", "1/4")


def switches(stay):
    """Twenty switches: one that is on stays on with probability `stay`, and one that is off turns on with 1/20."""
    counts = np.arange(21)
    rows = [np.convolve(binom.pmf(counts[: k + 1], k, stay), binom.pmf(counts[: 21 - k], 20 - k, 0.05)) for k in counts]
    return Chain.from_probabilities(rows)


def test_step_counts_agree_with_the_oracle():
    tally, compared = Counter(), []

    @given(
        chains(most_states=5, orders=(0, 1), shapes=(*SHAPES, "periodic", "layers"), times=("discrete",)),
        st.sampled_from(["1e-2", "1e-6"]),
    )
    def compare(chain, epsilon):
        if not len(chain.live):
            return
        for name in ("block_mixing_steps", "birkhoff_mixing_steps"):
            found, true = (getattr(side, name)(chain, epsilon, max_m=40) for side in (fast, oracle))
            assert (found is None) == (true is None)
            tally[true is None] += 1
            if true is not None:
                # The search stops once nothing could be better by a part in 10^5.
                assert found.steps == pytest.approx(true.steps, rel=2e-5)
                assert found.rho == pytest.approx(
                    float(getattr(oracle, name)(chain, epsilon, m=found.m).rho), abs=1e-12
                )
        if true is not None:
            with suppress(AccuracyError):
                assert fast.true_mixing_steps(chain, epsilon) == oracle.true_mixing_steps(chain, epsilon)
                compared.append(chain)

    compare()
    assert min(tally[True], tally[False]) > tally.total() / 5
    assert len(compared) >= 0.95 * tally[False] / 2


def test_no_certified_bound_is_below_the_truth():
    tally, declined = Counter(), []

    @settings(max_examples=settings().max_examples * 2 // 3)
    @given(chains(most_states=6, orders=(0, 3, 20), deaths=(0, 0, 0.5)))
    def compare(chain):
        try:
            found, proposed = mixing(chain), mixing(chain, certify=False)
        except AccuracyError:
            declined.append(chain)
            return
        assert found.is_certified
        assert (found.true_steps is None) == (found.no_limit is not None)
        assert (found.true_steps or 0) == pytest.approx(proposed.true_steps or 0, rel=1e-6)
        for name, bound in found.bounds.items():
            assert (bound.steps is None) == (bound.fails is not None) == (proposed.bounds[name].steps is None)
            if bound.steps is not None:
                tally[name] += 1
                assert bound.steps >= found.true_steps
                assert bound.steps == pytest.approx(proposed.bounds[name].steps, rel=1e-3, abs=bound.m)

    compare()
    assert len(declined) <= settings().max_examples / 25
    assert len(tally) == 5
    assert min(tally.values()) >= 8


@pytest.mark.parametrize(
    ("chain", "counts"),
    [
        (Chain.from_probabilities([["1/2", "1/4"], ["1/8", "3/8"]]), (49, 16, 15)),
        (killed_walk(5, "1/4", "1/4"), (336, 69, 63)),
        (WALK, (2576, 243, 222)),
    ],
)
def test_known_counts(chain, counts):
    found = mixing(chain)
    assert (found.bounds["block"].steps, found.bounds["birkhoff"].steps, found.true_steps) == counts


def test_certified_block_constants_meet_the_theorem_exactly():
    bound = mixing(WALK).bounds["block"]
    assert oracle.check("thm-main-convergence", Q=WALK, m=bound.m, **bound.constants).verdict == "holds"
    tighter = {**bound.constants, "C": bound.constants["C"] * (1 - Fraction(1, 10**20))}
    assert oracle.check("thm-main-convergence", Q=WALK, m=bound.m, **tighter).verdict == "not_applicable"


@pytest.mark.parametrize(("stay", "rates"), [(0.5, (0.9572, 0.8973)), (0.8, (0.99961, 0.99718))])
def test_harris_constants_for_a_given_lyapunov_function(stay, rates):
    chain = switches(stay)
    plain, sharp, weighted = (
        mixing(chain, V=range(21), m=1).bounds[name] for name in ("harris", "hairer_mattingly", "weighted")
    )
    assert [float(plain.rho), float(sharp.rho)] == pytest.approx(rates, abs=1e-5 if stay > 0.5 else 1e-4)
    assert oracle.check("thm-convergence-conservative-harris", P=chain, **plain.constants).verdict == "holds"
    assert sharp.rho == hairer_mattingly_rate(*(sharp.constants[k] for k in ("r", "b", "R", "epsilon", "beta"))).rho
    exact = oracle.weighted_coefficient(chain, **weighted.constants)
    assert stay - 0.05 < exact <= weighted.rho < min(sharp.rho, exact + Fraction(1, 10**25))


def test_a_lyapunov_function_is_proposed():
    """One step has no common mass across all states, so V = 0 would not do."""
    rows = np.zeros((12, 12))
    for state in range(12):
        rows[state, state // 4] += 0.75
        rows[state, min(state + 1, 11)] += 0.25
    chain = Chain.from_probabilities(rows)
    assert "not under 1" in mixing(chain, V=0, m=1).bounds["weighted"].fails
    assert mixing(chain, m=1).bounds["weighted"].constants["V"].any()


def test_a_bad_proposal_is_not_certified():
    chain = switches(0.5)
    proposal = Bound(10, 1, 0.5, constants={"V": np.arange(21.0), "r": 0.1, "R": 3.0, "beta": 0.1})
    assert certify_bound("harris", Powers(chain, None), proposal, Fraction(1, 10**6)).fails
    doeblin = Bound(1, 1, 0.5, constants={"V": np.zeros(10), "beta": 1})
    assert "probability kernel" in certify_bound("weighted", Powers(WALK, None), doeblin, Fraction(1, 10**6)).fails
    assert certify_bound("block", Powers(WALK, None), Bound(10, 3, 0.5), Fraction(1, 10**6)).fails


@pytest.mark.parametrize("proposal", [0, 221, 222, 223])
def test_a_proposed_true_count_is_only_a_hint(proposal):
    assert certify_true_steps(Powers(WALK, None), Fraction(1, 10**6), proposal) == 222


@pytest.mark.parametrize("m", [9, 40, 400])
def test_the_certified_cross_ratio_is_just_above_the_exact_one(m):
    Q = np.array([[Fraction(2 - abs(x - z), 4) * (abs(x - z) < 2) for z in range(10)] for x in range(10)])
    T = np.linalg.matrix_power(Q, m)
    true = max(max(one / other) / min(one / other) for one in T for other in T)
    X = certify_bound("birkhoff", Powers(WALK, None), Bound(1, m), Fraction(1, 10**6)).constants["X"]
    assert 0 < (X - true) / (true - 1) < 1e-15


def test_continuous_time_against_a_closed_form():
    """Two states that swap at rate 1 are at a distance of e^(−2t)/2."""
    found = mixing(Chain.from_rates([[0, 1], [1, 0]]))
    assert found.true_steps == np.ceil(np.log(5e5) / 2 / float(found.h))


def test_a_distance_equal_to_the_tolerance_counts():
    chain = Chain.from_probabilities([["0.55", "0.45"], ["0.45", "0.55"]])
    assert mixing(chain, "5e-4").true_steps == 3
    large = Chain.from_probabilities(np.eye(32) / 2 + 1 / 64)
    with pytest.raises(AccuracyError, match="change the tolerance"):
        mixing(large, "31/128")


def test_the_scale_of_a_lyapunov_function_does_not_matter():
    chain = Chain.from_probabilities([[0.9, 0.1], [0.2, 0.8]])
    counts = [[bound.steps for bound in mixing(chain, V=[0, top]).bounds.values()] for top in (1, 1e300, "1e400")]
    assert counts[0] == counts[1] == counts[2]


@pytest.mark.parametrize(
    ("rows", "name", "said"),
    [
        ([[0, 1], [1, 0]], "block", "period 2"),
        ([[0, 1], [1, 0]], "harris", "period 2"),
        ([[0.3, 0.2], [0, 0.6]], "birkhoff", "state 1 cannot reach state 0"),
        ([[0, 0.5], [0, 0]], "block", "nobody survives"),
        ([[0.5, 0.25], [0.5, 0.5]], "harris", "probability kernel"),
        (np.kron(np.eye(2), np.full((2, 2), 0.5)), "weighted", "never meet"),
    ],
)
def test_the_failing_hypothesis_is_named(rows, name, said):
    assert said in mixing(Chain.from_probabilities(rows)).bounds[name].fails


def test_a_bound_past_the_range_of_floats():
    """Survival from the two states differs by 400 orders for ever, and so C/c does."""
    report = analyze(Chain.from_probabilities([["1/2", "1/4"], ["1e-400", "1e-400"]]))
    assert 10**399 < report.mixing.bounds["block"].steps < 10**402
    assert report.mixing.bounds["birkhoff"].steps < 20
    assert "e+40" in str(report)
    assert report.plot()._repr_png_()


def test_bad_input():
    for options, said in (
        ({"tolerance": 0}, "tolerance"),
        ({"V": [1]}, "V must"),
        ({"V": -1}, "negative"),
        ({"m": 0}, "m must"),
    ):
        with pytest.raises(InputError, match=said):
            mixing(WALK, **options)
    with pytest.raises(SizeError, match="1,000"):
        mixing(sis(1001, 2))
    stages = []
    with pytest.raises(SizeError, match="1,000"):
        analyze(sis(1001, 2), mixing=True, progress=stages.append)
    assert not stages
    assert "--mixing" in analyze(sis(101, 2)).notes[-1]


def test_the_command(tmp_path):
    save(WALK, path := str(tmp_path / "walk.json"))
    text = CliRunner().invoke(main, ["analyze", path, "--plot", str(tmp_path / "walk.png")]).stdout
    assert all(f" {count} " in text.replace("\n", " ") for count in (2576, 243, 222))
    found = json.loads(CliRunner().invoke(main, ["analyze", path, "--json", "--tolerance", "1e-6"]).stdout)["mixing"]
    assert (found["bounds"]["block"]["steps"], found["true"]["steps"], found["certified"]) == ("2576", "222", True)
    labels = [line.get_label() for line in analyze(WALK).plot().axes[-1].lines]
    assert labels[:3] == ["true distance", "two-sided block bound", "Birkhoff's coefficient"]
