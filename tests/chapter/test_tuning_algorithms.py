"""The optimisation problem, Pareto comparison and the three algorithms, on problems with known answers."""

import math
from itertools import pairwise

import numpy as np
import pytest
from gmpy2 import mpq
from hypothesis import given, settings

from tests.chapter.harness import HAIR
from tests.chapter.strategies import positives
from yaglom.models.errors import InputError
from yaglom.oracle.chapter.ascent import ascend_bound, projected_ascent
from yaglom.oracle.chapter.empirical_tuning import adaptive_tuning
from yaglom.oracle.chapter.minima import balanced_allocation
from yaglom.oracle.chapter.objectives import assess_parameters, best_decrement, mixing_objective, pareto_optimal
from yaglom.oracle.chapter.selection import analytic_inputs, select_parameters

# The factor is 1 - p and the source 1 + 4p^2, so the moment bound 1/p + 4p is least at p = 1/2.
SCALAR = dict(A_C=[["1 - p"]], A_K=[[1]], b_C=["4*p^2"], b_K=[1])
COUPLED = dict(A_C=[["1 - p", "1/8"], ["1/32", "p"]], A_K=[[1, 0], [0, 1]], b_C=[1, 0], b_K=[0, 1])
QUARTERS = {"p": [0, "1/4", "1/2", "3/4", "5/4"]}


def test_the_objective_composes_motion_after_cloning_and_normalises_the_weights():
    bound = dict(A_C=[[0, 0], ["p", 0]], A_K=[[0, "1/2"], [0, 0]], b_C=[0, 4], b_K=[1, 0])
    found = assess_parameters(bound, {"p": "1/2"}, [1, 3])
    assert (found.objective, found.b, found.moment, found.failed) == (mpq(3, 4), mpq(3, 4), 1, [])


@pytest.mark.parametrize(("extra", "moment"), [({}, 4), (dict(alpha="3/4"), 8)], ids=["conservative", "qsd"])
def test_the_source_constraint_is_exact(extra, moment):
    assert not assess_parameters(SCALAR | extra | dict(B_max=moment), {"p": "1/2"}, [1]).failed
    assert assess_parameters(SCALAR | extra | dict(B_max=moment - HAIR), {"p": "1/2"}, [1]).failed


def test_the_supremum_over_weights_need_not_be_attained():
    M = [["1/2", 1], [0, "1/2"]]
    bound = dict(COUPLED, A_C=M)
    assert best_decrement(M) == mpq(1, 2)
    assert assess_parameters(bound, {"p": 1}, [HAIR, 1]).objective == mpq(1, 2) - HAIR
    assert assess_parameters(bound | dict(w_min="1/10"), {"p": 1}, [HAIR, 1]).failed == ["w[0] >= w_min"]


def test_the_mixing_objective_is_per_step_and_per_cost():
    assert float(mixing_objective("1/4", 2, cost=5).low) == pytest.approx(math.log(2) / 5)
    assert float(mixing_objective(1 - HAIR, 1).low / 1e-60) == pytest.approx(1)
    assert mixing_objective(0, 1) == math.inf


def test_pareto_keeps_ties_and_ignores_infeasible_rivals():
    table = [[2, 5], [2, 5], [2, 5 + HAIR], [1, 1], [9, 0]]
    assert pareto_optimal(table, ["max", "min"], [1, 1, 1, 1, 0]).tolist() == [True, True, False, True, False]
    assert pareto_optimal(table, ["max", "min"]).tolist() == [False] * 4 + [True]


def test_selection_ranks_by_the_target_and_gives_reasons():
    found = select_parameters(SCALAR, QUARTERS)
    assert [choice.score for choice in found.feasible] == [4, mpq(13, 3), 5]
    assert [reasons for _, reasons in found.rejected] == [["rho(M) < alpha"], ["A_C[0, 0] >= 0"]]
    assert {"p": mpq(3, 4)} == select_parameters(SCALAR, QUARTERS, target="decrement").best.assessment.P
    assert select_parameters(SCALAR | dict(B_max=3), QUARTERS).best is None


def test_selection_under_a_qsd_needs_a_survival_gap():
    found = select_parameters(SCALAR | dict(alpha="3/4"), QUARTERS, study="qsd")
    assert [choice.score for choice in found.feasible] == [mpq(13, 2), 8]
    assert {"survival eigenvalue", "QSD integrability"} < set(found.unverified)


def test_selection_for_mixing_pays_for_each_step():
    problem = dict(bound=SCALAR, ranges={"p": ["1/2"], "N": [2, 3, 4, 8]}, target="mixing", rho_N="1/N", cost="N")
    proved = analytic_inputs("conservative", "moment")
    found = select_parameters(**problem, verified=proved)
    assert (found.best.assessment.P["N"], found.unverified) == (3, ["minorisation"])
    assert select_parameters(**problem, study="mean_field", verified=proved).unverified == ["entropy dissipation"]


def test_selected_weights_are_nearly_the_best_and_bound_the_fixed_point():
    M = np.array([[mpq(1, 2), mpq(1, 8)], [mpq(1, 32), mpq(1, 2)]])
    best = select_parameters(COUPLED, QUARTERS, target="decrement").best
    assert (best.assessment.w @ M <= best.assessment.r * best.assessment.w).all()
    assert 0.999 * best_decrement(M) < best.score <= best_decrement(M)
    fixed_point = np.linalg.solve(np.eye(2) - M.astype(float), [1, 1])
    assert select_parameters(COUPLED, {"p": ["1/2"]}, observable=[1, 3]).best.score >= fixed_point @ [1, 3]


@settings(max_examples=10)
@given(positives, positives, positives)
def test_ascent_finds_the_closed_form_optimum(a, b, B):
    box = {"lambda": [0, 5], "gamma": [0, 5]}
    found = projected_ascent(
        [f"{a}*lambda", f"{b}*gamma"], dict.fromkeys(box, 0), box, {"budget": f"{B} - lambda - gamma"}
    )
    assert 0 <= 1 - found.objective / balanced_allocation(a, b, B).kappa < 1e-6
    assert found.active_constraints == ["budget"]
    assert min(found.residuals.values()) >= 0
    assert all(before < after for before, after in pairwise(found.path))


def test_ascent_follows_a_curved_boundary():
    found = projected_ascent(["3*p + 4*q"], {"p": 1, "q": 0}, {"p": [0, 2], "q": [0, 2]}, ["1 - p^2 - q^2"])
    assert 5 - mpq(1, 10**6) < found.objective <= 5


def test_ascent_leaves_a_tie_that_no_single_gradient_can():
    found = projected_ascent(["2*p - q", "2*q - p"], {"p": 0, "q": 0}, {"p": [0, 1], "q": [0, 1]})
    assert (found.objective, found.active_constraints, found.stop) == (1, ["p <= 1", "q <= 1"], "no feasible ascent")


def test_ascent_is_local_and_ignores_the_scale_of_the_rates():
    ends = [projected_ascent([f"{scale}*p^2"], {"p": "-1/2"}, {"p": [-1, 3]}).P["p"] for scale in ("1", "1e-400")]
    assert ends == [-1, -1]
    assert projected_ascent(["p"], {"p": 0}, {"p": [0, 1]}, steps=1).stop == "step limit"


def test_ascent_compares_integers_outside_and_skips_infeasible_ones():
    found = projected_ascent(["p*N", "6 - N - p"], {"p": 0}, {"p": [0, 1]}, ["5 - N"], integers={"N": range(1, 9)})
    assert found.P["N"] == 3
    assert float(found.objective) == pytest.approx(9 / 4)


def test_ascent_tunes_weights_with_the_parameters():
    problem = dict(w=[1, "omega"], P={"p": "1/4", "omega": 1}, box={"p": [0, 1], "omega": [0, 10]})
    assert float(ascend_bound(COUPLED, **problem).objective) == pytest.approx(7 / 16, abs=1e-7)


def test_ascent_stops_where_the_source_would_pass_its_cap():
    found = ascend_bound(SCALAR | dict(B_max="13/3"), [1], {"p": "1/2"}, {"p": [0, 1]})
    assert 0 <= mpq(3, 4) - found.P["p"] < 1e-7
    assert found.active_constraints == ["b <= B_max (alpha - r[0])"]


def noisy_run(P, seed):
    """Its moment has the mean 1/p + 4p, and does not depend on q."""
    shared, own = np.random.default_rng(seed).normal(), np.random.default_rng([seed, int(P["p"] * 10**6)]).normal()
    return {"moment": float(1 / P["p"] + 4 * P["p"]) + shared + own / 100, "cost": P["q"]}


EXPERIMENT = dict(P={"p": 2, "q": 1}, box={"p": ["1/10", 4], "q": ["1/2", 2]}, objective="moment", direction="min")


def test_empirical_tuning_finds_the_optimum_through_noise():
    found = adaptive_tuning(noisy_run, **EXPERIMENT, step="1/2")
    assert (abs(found.P["p"] - mpq(1, 2)) < 0.05, found.P["q"]) == (True, 1)
    slope, moment = found.rounds[0].sensitivities["p"]["moment"], found.records["moment"]
    assert abs(slope.mean - 7.5) < 4 * slope.standard_error < 0.03
    assert abs(moment.mean - 4) < 4 * moment.standard_error
    assert moment.standard_error == pytest.approx(1 / 4, rel=0.5)


def test_empirical_tuning_never_runs_an_infeasible_point():
    seen = []

    def run(P, seed):
        seen.append(P["p"] + P["q"])
        return {"rate": P["p"] * P["q"]}

    found = adaptive_tuning(run, {"p": 1, "q": 1}, dict.fromkeys("pq", (1, 9)), "rate", "max", ["3 - p - q"], 2, step=1)
    assert 2.9 < found.P["p"] + found.P["q"] <= max(seen) <= 3
    assert (found.rounds[0].violated, found.rounds[0].gain) == (["constraints[0]"], None)


def test_empirical_tuning_rejects_a_step_that_overshoots():
    found = adaptive_tuning(
        lambda P, _: {"y": -abs(P["p"] - 5)}, {"p": 6}, {"p": [1, 99]}, "y", "max", step=1, rounds=1
    )
    assert (found.rounds[0].proposal, found.rounds[0].accepted, found.P) == ({"p": 3}, False, {"p": 6})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: assess_parameters(SCALAR, {"p": 1}, [1, 1]), r"w must have shape .* q is 1 in bound"),
        (lambda: ascend_bound(SCALAR, [1, 1], {"p": 1}, {"p": [0, 1]}), r"w must have shape .* q is 1 in bound"),
        (lambda: select_parameters(SCALAR, {"p": [2]}, w=[1, 1]), r"w must have shape .* q is 1 in bound"),
        (lambda: select_parameters(SCALAR, {"p": [1]}, observable=[1, 1]), "observable must have shape"),
        (lambda: assess_parameters(SCALAR, {"q": 1}, [1]), "uses p, which has no value"),
        (lambda: assess_parameters(dict(SCALAR, b_K=[1, 1]), {"p": 1}, [1]), "b_K must have shape"),
        (lambda: select_parameters(SCALAR, {"p": []}), r"ranges\['p'\] must be a list"),
        (lambda: select_parameters(SCALAR, QUARTERS, study="qsd"), "declares alpha"),
        (lambda: select_parameters(SCALAR, QUARTERS, target="mixing"), "rho_N"),
        (lambda: select_parameters(SCALAR, QUARTERS, verified=["all"]), "verified must list"),
        (lambda: projected_ascent(["p"], {"p": 0}, {"p": [1, 0]}), r"box\['p'\] must be a lower end"),
        (lambda: projected_ascent(["p"], {"p": 0}, {"q": [0, 1]}), "box names 'q'"),
        (lambda: projected_ascent(["p"], {"p": 0}, {"p": [0, 1]}, {"wall": "p - 1"}), "not feasible.*wall"),
        (lambda: projected_ascent(["p"], {"p": 0}, {"p": [0, 1]}, integers={"N": [1.5]}), "whole numbers"),
        (lambda: adaptive_tuning(lambda P, seed: {"moment": math.nan}, **EXPERIMENT), "failed: moment is nan"),
        (lambda: adaptive_tuning(lambda P, seed: {"cost": 1}, **EXPERIMENT), "objective names 'moment'"),
        (lambda: adaptive_tuning(noisy_run, **EXPERIMENT, replicas=1), "replicas"),
    ],
)
def test_bad_problems_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
