"""Single steps of the three algorithms, followed by hand. A search with a wrong step may still end well."""

import math
from types import SimpleNamespace

import pytest
from gmpy2 import mpq

from tests.chapter.harness import HAIR
from tests.chapter.test_tuning_algorithms import COUPLED, SCALAR
from yaglom.models.errors import InputError
from yaglom.oracle.chapter.ascent import Climb, ascend_bound, projected_ascent
from yaglom.oracle.chapter.empirical_tuning import SampleMean, adaptive_tuning
from yaglom.oracle.chapter.objectives import assess_parameters, mixing_objective
from yaglom.oracle.chapter.selection import analytic_inputs, select_parameters


def path(f, start, box, *more, **options):
    return [float(value) for value in projected_ascent(f, {"p": start}, {"p": box}, *more, **options).path]


def test_a_step_starts_at_a_quarter_of_the_box_and_doubles():
    assert path(["p"], 3, [3, 11]) == [3, 5, 9, 11]
    assert path(["-p"], 11, [3, 11]) == [-11, -9, -5, -3]
    assert path(["p"], 3, [3, 11], steps=2) == [3, 5, 9]


def test_no_step_is_longer_than_the_box():
    radii = []
    always_up = SimpleNamespace(propose=lambda P, radius: radii.append(radius) or P, improves=lambda *_: True)
    Climb.climb(always_up, {"p": 0}, steps=4, tolerance=HAIR)
    assert radii == [1 / 4, 1 / 2, 1, 1]


def test_a_refused_step_is_quartered_until_it_is_under_the_tolerance():
    """From 0 the step of 4 gains nothing, and the step of 1 does."""
    assert (
        path(["4*p - p^2"], 0, [0, 16], steps=1) == path(["4*p - p^2"], 0, [0, 16], steps=1, tolerance="1/16") == [0, 3]
    )
    stopped = projected_ascent(["4*p - p^2"], {"p": 0}, {"p": [0, 16]}, tolerance=mpq(1, 16) + HAIR)
    assert (stopped.path, stopped.stop) == ([0], "step below tolerance")


def test_a_step_stops_where_two_branches_cross():
    assert path(["3*p", "7 - 4*p", "100 - p"], 0, [0, 8], steps=1) == pytest.approx([0, 3])


def test_a_step_leaves_a_constraint_a_twentieth_of_its_gain():
    """The step s, in units of 2, has s + s/20 = 1/2."""
    assert path(["5*p"], 0, [0, 8], ["3 - 3*p"], steps=1) == pytest.approx([0, 5 / 1.05])


def test_a_step_ends_at_the_box_and_the_other_parameters_make_do():
    """p can move by 1, so q stops at the tie of p + q with 5 - q."""
    for sign in (1, -1):
        box = {"p": sorted([-7 * sign, sign]), "q": [0, 16]}
        found = projected_ascent([f"{sign}*p + q", "5 - q"], {"p": 0, "q": 0}, box, steps=1)
        assert [float(value) for value in found.P.values()] == pytest.approx([sign, 2])


def test_a_parameter_that_changes_nothing_stays():
    found = projected_ascent(["p"], {"q": 5, "p": 0}, {"q": [3, 9], "p": [0, 1]})
    assert found.P == {"p": 1, "q": 5}
    assert projected_ascent(["7"], {"p": 0}, {"p": [0, 1]}).stop == "no feasible ascent"


def test_a_constraint_is_active_within_ten_tolerances():
    """A move of 10/1000 widths changes 3p by 6/25."""
    constraints = {"near": "3*p - 15 + 6/25", "far": f"3*p - 15 + {mpq(6, 25) + HAIR}"}
    found = projected_ascent(["1"], {"p": 5}, {"p": [3, 11]}, constraints, tolerance="1/1000")
    assert found.active_constraints == ["near"]
    assert (found.residuals["p >= 3"], found.residuals["p <= 11"]) == (2, 6)


def test_the_default_search_stops_at_a_billionth_of_the_box():
    constraints = {"near": "p + 1e-8", "far": "p + 1.00001e-8"}
    assert projected_ascent(["1"], {"p": 0}, {"p": [-1, 0]}, constraints).active_constraints == ["near", "p <= 0"]


def test_the_weights_of_an_ascent_are_positive_and_scaled_to_sum_to_one():
    problem = dict(P={"p": "1/2"}, box={"p": [0, 1]}, steps=0)
    found = ascend_bound(COUPLED | dict(w_min="1/8"), [2, 6], **problem).residuals
    assert [found[name] for name in ("w[0] >= w_min", "w[1] >= w_min", "w[0] > 0")] == [mpq(1, 8), mpq(5, 8), mpq(1, 2)]
    for w in ([0, 1], [1, -1]):
        with pytest.raises(InputError, match="w > 0"):
            ascend_bound(COUPLED, w, **problem)


def test_the_residuals_of_an_assessment():
    found = assess_parameters(SCALAR | dict(alpha="3/4", B_max=9, w_min=1), {"p": "1/2"}, [7])
    assert (found.failed, found.residuals["alpha <= 1"]) == ([], mpq(1, 4))
    assert found.residuals["b <= B_max (alpha - r[0])"] == mpq(1, 4)
    assert assess_parameters(SCALAR, {"p": 0}, [1]).failed == ["r < alpha"]
    assert assess_parameters(dict(SCALAR, b_K=[-HAIR]), {"p": 1}, [1]).failed == ["b_K[0] >= 0"]
    assert "b_K[0] >= 0" not in assess_parameters(dict(SCALAR, b_K=[0]), {"p": 1}, [1]).residuals
    assert float(mixing_objective("1/9", 2).low) == pytest.approx(math.log(3))


def test_an_estimate_is_clear_only_past_so_many_errors():
    assert SampleMean.of([mpq(1), mpq(1), mpq(1), mpq(13)]) == SampleMean(4, 3)
    assert [SampleMean(mean, 3).clear_sign(mpq(2)) for mean in (-6.1, -6, 6, 6.1)] == [-1, 0, 0, 1]


def test_a_round_of_empirical_tuning():
    """The slope of p^2 in log p, between 3/1.5 and 3 * 1.5, is (81/4 - 4)/(5/6)."""
    run = dict(run=lambda P, _: {"y": P["p"] ** 2}, P={"p": 3}, box={"p": [1, 9]}, objective="y", step="1/2", rounds=1)
    for direction, end, gain in (("max", mpq(9, 2), 45 / 4), ("min", 2, 5)):
        (found,) = adaptive_tuning(**run, direction=direction).rounds
        assert found.sensitivities["p"]["y"] == SampleMean(19.5, 0)
        assert (found.proposal, found.gain, found.accepted) == ({"p": end}, SampleMean(gain, 0), True)


def test_a_step_that_gains_nothing_is_halved():
    found = adaptive_tuning(
        lambda P, _: {"y": -abs(P["p"] - 5)}, {"p": 6}, {"p": [1, 99]}, "y", "max", step=1, rounds=3
    )
    assert [(each.proposal["p"], each.accepted) for each in found.rounds] == [
        (3, False),
        (4, False),
        (mpq(24, 5), True),
    ]


def test_the_default_experiment():
    """Ten rounds of a tenth. Each has two comparisons on 16 fresh seeds, and 16 more seeds measure the end."""
    seeds = []

    def run(P, seed):
        seeds.append(seed)
        return {"y": P["p"]}

    assert {"p": mpq(11, 10) ** 10} == adaptive_tuning(run, {"p": 1}, {"p": [1, 9]}, "y", "max").P
    assert sorted(set(seeds)) == list(range(21 * 16))


def test_a_slope_is_clear_at_two_standard_errors_by_default():
    """On two seeds the slopes go as 1 and 1 + spread, so their mean is 1 + 2/spread standard errors."""

    def end(spread):
        def run(P, seed):
            return {"y": P["p"] * (1 + spread * (seed % 2))}

        return adaptive_tuning(run, {"p": 2}, {"p": [1, 9]}, "y", "max", replicas=2, rounds=1).P["p"]

    assert [end(mpq(19, 10)), end(mpq(21, 10))] == [mpq(11, 5), 2]


def test_the_scores_of_a_selection():
    """With w = (1/4, 3/4) the rate is 19/32 and the source 1, and V_0 + 6 V_1 is at most 8 wV."""
    problem = dict(bound=COUPLED, ranges={"p": ["1/2"]}, w=[1, 3])
    moment = select_parameters(**problem, observable=[1, 6]).best
    assert (moment.score, moment.cost) == (8 * mpq(32, 13), 1)
    assert select_parameters(**problem, target="decrement").best.score == mpq(13, 32)
    mixing = select_parameters(**problem, target="mixing", rho_N="1/9", cost=5).best
    assert float(mixing.score.low) == pytest.approx(math.log(9) / 5)


def test_a_selection_needs_a_price_and_a_contraction():
    ranges = {"p": [1], "rho": [-HAIR, 0, 1 - HAIR, 1]}
    found = select_parameters(SCALAR, ranges, target="mixing", rho_N="rho")
    assert [(P["rho"], reasons) for P, reasons in found.rejected] == [(rho, ["0 <= rho_N < 1"]) for rho in (-HAIR, 1)]
    found = select_parameters(SCALAR, {"p": [1], "c": [0, HAIR, 1]}, cost="c/(1 - c)")
    assert [(P["c"], reasons) for P, reasons in found.rejected] == [(c, ["cost > 0"]) for c in (0, 1)]
    assert "survival eigenvalue" not in analytic_inputs("qsd", "decrement")


def test_a_selection_tries_weights_to_within_a_4096th_of_the_gap():
    """At the rate r the weights of this M are the sums of (M/r)^k, and they leave a decrement just above 1 - r."""
    bound = dict(COUPLED, A_C=[["1/2", 1], [0, "1/2"]])
    score = select_parameters(bound, {"p": [0]}, target="decrement").best.score
    r = mpq(1, 2) + mpq(1, 2) / 4096
    assert score == mpq(1, 2) - 1 / (1 + 1 / (r - mpq(1, 2)))


def test_a_selection_says_why_the_given_weights_fail():
    found = select_parameters(SCALAR | dict(B_max=3), {"p": ["1/2"]}, w=[1])
    assert found.rejected == [({"p": mpq(1, 2)}, ["b <= B_max (alpha - r[0])"])]
