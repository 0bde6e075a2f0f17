import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tuning.problems import INPUTS, cloning_only, with_moment
from yaglom import oracle, tune
from yaglom.oracle.chapter.selection import select_parameters

COUPLED = {
    "A_C": [["1 - p", "1/8"], ["q/32", "p"]],
    "A_K": [[1, "q/10"], [0, "1/(1 + q)"]],
    "b_C": ["p^2", "q"],
    "b_K": ["1/10", 1],
}


def values(found):
    return {name: float(value) for name, value in found.parameters.items()}


@pytest.mark.parametrize(
    "bound",
    [cloning_only(["1 - a*lambda", "1 - b*gamma"], [1, 1]), cloning_only(["1 - min(a*lambda, b*gamma)"], [1])],
    ids=["two rates", "a kink in one entry"],
)
def test_the_allocation_model_ends_at_its_closed_form(bound):
    a, b, budget = 0.3, 0.07, 2
    box = {"lambda": [0, 3], "gamma": [0, 3]}
    found = tune(bound, box, parameters={"a": a, "b": b}, constraints=["lambda + gamma <= 2"], target="decrement")
    assert values(found) == pytest.approx({"lambda": b * budget / (a + b), "gamma": a * budget / (a + b)}, abs=1e-7)
    assert 0 <= Fraction(21, 185) - found.quantities["decrement"].value < 1e-9
    assert found.active == ["lambda + gamma <= 2"]
    assert found.effort.stop != "step limit"
    assert "search is local" in str(found)


def test_weights_are_tuned_up_to_the_spectral_radius_or_down_to_their_floor():
    found = tune(cloning_only([["1 - p", "1/8"], ["1/32", "p"]], [1, 1]), {"p": [0, 1]}, target="decrement")
    assert float(found.quantities["decrement"]) == pytest.approx(1 / 2 - 1 / 16, abs=1e-8)
    assert float(found.weights["V1"] / found.weights["V0"]) == pytest.approx(2, abs=1e-3)
    # No weights attain 1 - rho(M) here, so the floor binds.
    found = tune(cloning_only([["1/2", 1], [0, "1/2"]], [1, 1]), target="decrement", w_min="1/10")
    assert float(found.quantities["decrement"]) == pytest.approx(1 / 2 - 1 / 9, abs=1e-8)
    assert found.active == ["w[0] >= w_min"]
    found = tune(cloning_only([["1/2", 1], [0, "1/2"]], [1, 1]), target="decrement", w_min="2/5")
    assert (found.parameters, found.effort.failures) == (None, {"decrement > 0": 1})


def test_weights_may_be_formulas():
    bound = cloning_only([["1/2", "1/8"], ["1/32", "1/2"]], [1, 1])
    found = tune(bound, {"omega": [0.1, 10]}, w=[1, "omega"], target="decrement")
    assert found.parameters == {"omega": 2}
    assert found.quantities["decrement"].value == Fraction(7, 16)


def test_a_smooth_optimum_with_functions():
    found = tune(with_moment("exp(p) - 3*p + 2 + sqrt(q) + 2/sqrt(q)"), {"p": [-2, 5], "q": [0.01, 1000]})
    assert values(found) == pytest.approx({"p": math.log(3), "q": 2}, rel=1e-4)
    assert float(found.quantities["moment"]) == pytest.approx(5 - 3 * math.log(3) + math.sqrt(8), rel=1e-9)
    assert found.active == []


def test_a_curved_constraint_is_followed():
    found = tune(with_moment("10 - p - 2*q"), {"p": [0, 2], "q": [0, 2]}, constraints={"disc": "p^2 + q^2 <= 1"})
    assert float(found.quantities["moment"]) == pytest.approx(10 - math.sqrt(5), abs=1e-7)
    assert found.parameters["p"] ** 2 + found.parameters["q"] ** 2 <= 1
    assert found.active == ["disc"]


def test_a_sphere_in_six_dimensions_is_followed():
    names = [f"p{i}" for i in range(1, 7)]
    bound = with_moment("20 - " + " - ".join(f"{name[1]}*{name}" for name in names))
    found = tune(bound, dict.fromkeys(names, (0, 2)), constraints="^2 + ".join(names) + "^2 <= 1")
    assert float(found.quantities["moment"]) == pytest.approx(20 - math.sqrt(91), abs=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_an_end_that_rounding_leaves_outside_a_budget_loses_nothing(seed):
    costs = np.random.default_rng(seed).uniform(0.1, 1, 4).round(3)
    bound = with_moment(" + ".join(f"{c}/p{i}" for i, c in enumerate(costs)) + " + 1/N")
    box = {f"p{i}": [0.01, 1] for i in range(4)} | {"N": [2, 90]}
    found = tune(bound, box, constraints="p0 + p1 + p2 + p3 + N/100 <= 1.3")
    best = min(np.sqrt(costs).sum() ** 2 / (1.3 - N / 100) + 1 / N for N in range(2, 91))
    assert float(found.quantities["moment"]) == pytest.approx(best, rel=1e-8)


def test_a_curved_valley_is_followed():
    found = tune(with_moment("1 + (1 - p)^2 + 100*(q - p^2)^2"), {"p": [-2, 2.3], "q": [-2, 2.1]})
    assert values(found) == pytest.approx({"p": 1, "q": 1}, abs=1e-3)


@pytest.mark.parametrize("top", [9, 100_000])
def test_the_outer_search_finds_the_best_whole_number(top):
    bound = with_moment("1 + 700/(N*p) + N/50 + p")
    found = tune(bound, {"N": [2, top], "p": [0.01, 100]})
    by_hand = {N: 1 + 2 * math.sqrt(700 / N) + N / 50 for N in range(2, top + 1)}
    assert found.parameters["N"] == min(by_hand, key=by_hand.get)
    assert float(found.quantities["moment"]) == pytest.approx(min(by_hand.values()), rel=1e-9)


def test_a_feasible_set_that_the_sample_misses_is_reached():
    box = {name: [0, 1] for name in "pqs"}
    found = tune(with_moment("1 + p"), box, constraints=["(p - 0.31)^2 + (q - 0.77)^2 + (s - 0.4)^2 <= 1e-6"])
    assert found.effort.failures[found.problem.constraints[0]] == found.effort.screened
    assert values(found)["p"] == pytest.approx(0.309, abs=1e-6)
    found = tune(cloning_only(["0.999 + 100*((p - 0.31)^2 + (q - 0.77)^2 + (s - 0.4)^2)"], [1]), box)
    assert float(found.quantities["moment"]) == pytest.approx(1000, rel=1e-4)


def test_a_start_reaches_a_basin_that_the_sample_misses():
    bound = with_moment("2 + p/100 - exp(-1e10*(p - 0.12345)^2)")
    assert tune(bound, {"p": [0, 1]}).parameters == {"p": 0}
    assert values(tune(bound, {"p": [0, 1]}, start={"p": 0.12346}))["p"] == pytest.approx(0.12345, abs=1e-8)


def test_selection_agrees_with_the_literal_algorithm():
    choices = {"p": ["1/10", "1/4", "1/2", "3/4", "5/4"], "q": [0, 1, 3, 40]}
    literal = select_parameters(COUPLED, choices, target="decrement", w=[1, 2]).best
    found = tune(COUPLED, choices=choices, target="decrement", w=[1, 2])
    assert (found.parameters, found.quantities["decrement"].value) == (literal.assessment.P, literal.score)
    assert found.drift["b"].value == literal.assessment.b
    assert found.effort.is_exhaustive
    assert "local" not in str(found)
    # The bound on the vector of moments is never worse than one through weights.
    assert tune(COUPLED, choices=choices).quantities["moment"].value <= select_parameters(COUPLED, choices).best.score


def test_the_qsd_bound_is_attained_by_a_two_state_kernel():
    # [[1/2, 1/4], [1/8, 3/8]] has the QSD (1/2, 1/2) and alpha = 5/8, and V is the indicator of its first state.
    bound = cloning_only(["3/8"], ["1/8"], alpha="5/8")
    assert tune(bound).quantities["moment"].value == Fraction(1, 2)
    assert tune(bound).quantities["lifetime"].value == Fraction(8, 3)
    assert tune(bound, study="unconditioned").quantities["moment"].value == Fraction(1, 5)


def test_mixing_per_cost():
    found = tune(cloning_only([0], [1], rho_N="exp(-p)", m=4), {"p": [0.1, 10]}, cost="4 + p^2", target="mixing")
    assert found.parameters == {"p": 2}
    assert 0 <= Fraction(1, 16) - found.quantities["mixing"].value < 1e-60


def test_a_lifetime_beyond_the_floats_keeps_its_digits():
    found = tune(cloning_only([0], [1], alpha="1 - 1/10^N"), {"N": [2, 400]}, target="lifetime")
    assert (found.parameters["N"], found.quantities["lifetime"].value) == (400, 10**400)
    assert found.to_json()["quantities"]["lifetime"]["value"] == "1e+400"
    found.plot()


def test_only_what_rests_on_nothing_unverified_is_proved():
    bound = cloning_only(["1 - p"], [1], alpha="0.99", rho_N="1/2")

    def proved(verified):
        found = tune(bound, choices={"p": ["1/2"]}, verified=verified, cost=2)
        return {name for name, each in found.quantities.items() if each.mark == "proved"}, found.unverified

    rest = ["survival eigenvalue", "QSD integrability", "killed block"]
    assert proved(None) == (set(), INPUTS + rest)
    assert proved(INPUTS[1:]) == (set(), INPUTS[:1] + rest)
    assert proved(INPUTS) == ({"decrement"}, rest)
    assert proved(INPUTS + rest[:1]) == ({"decrement", "lifetime"}, rest[1:])
    assert proved(INPUTS + rest) == ({"decrement", "lifetime", "moment", "V0", "mixing_rate"}, [])


def test_an_infeasible_problem_names_its_conditions():
    found = tune(cloning_only(["1 + p"], [1]), {"p": [0, 1]}, constraints="p >= 2")
    assert (found.parameters, found.quantities) == (None, {})
    assert found.effort.failures == {"rho(M) < alpha": 4096, "p >= 2": 4096}
    assert tune(with_moment("log(p)"), {"p": [-2, -1]}).effort.failures == {"the bound has a value": 4096}


def test_the_front_of_two_parabolas():
    bound = cloning_only([0, 0], ["1 + p^2 + q^2", "1 + (p - 1)^2 + q^2"])
    front = tune(bound, {"p": [-3, 4], "q": [-1, 2]}, pareto=["V0", "V1"]).front
    p, q = np.array([[float(value) for value in choice.parameters.values()] for choice in front]).T
    assert np.abs(q).max() < 0.02
    assert np.abs([p[0], p[-1] - 1]).max() < 0.02
    assert 0 < np.diff(p).min() <= np.diff(p).max() < 0.06
    for P, quantities in front:
        assert quantities["V0"].value == 1 + P["p"] ** 2 + P["q"] ** 2


def test_the_front_of_a_list_is_exact():
    pairs = [(p, q) for p in range(1, 6) for q in range(1, 6) if p + q != 6]
    optimal = oracle.pareto_optimal([(Fraction(1, p * q), p + 2 * q) for p, q in pairs], ["min", "min"])
    found = tune(
        with_moment("1/(p*q)"),
        integers={"p": [1, 5], "q": [1, 5]},
        constraints=["abs(p + q - 6) > 0"],
        cost="p + 2*q",
        pareto=["cost", "moment"],
    )
    expected = {(p + 2 * q, p * q) for (p, q), keep in zip(pairs, optimal, strict=True) if keep}
    assert [(each["cost"].value, 1 / each["moment"].value) for _, each in found.front] == sorted(expected)


@settings(max_examples=10)
@given(st.integers(2, 7), st.integers(1, 9))
def test_sensitivities_agree_with_the_oracle(p, q):
    p, q = Fraction(p, 10), Fraction(q, 10)
    found = tune(COUPLED, choices={"p": [p, 2], "q": [q, -1]}, w=[1, 2]).sensitivity
    exact = oracle.comparison_sensitivity(COUPLED["A_C"], COUPLED["A_K"], [1, 2], {"p": p, "q": q})
    assert found.rows[:2] == ("kappa[V0]", "kappa[V1]")
    np.testing.assert_allclose(found.matrix[:2], exact.matrix.astype(float), rtol=1e-11, atol=1e-14)
    found = tune(cloning_only(["1 - p*q"], ["1 + p^2"]), choices={"p": [p, 0], "q": [q, 0]}).sensitivity
    exact = oracle.equilibrium_sensitivity(["1 + p^2"], ["1 - p*q"], {"p": p, "q": q})
    np.testing.assert_allclose(found.matrix[found.rows.index("moment")], exact.matrix[0].astype(float), rtol=1e-11)
