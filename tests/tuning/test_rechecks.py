"""The oracle's re-check, against mpmath, against the floats, and against floats that lie."""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import product

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tuning.problems import cloning_only, with_moment
from yaglom import tune
from yaglom.analysis.tuning.ascent import screen_point
from yaglom.fast.tuning import Screen
from yaglom.models.expressions import FUNCTIONS, OPERATIONS, Expression, Step, read_expression
from yaglom.models.rationals import exact
from yaglom.models.tuning.axes import read_axes
from yaglom.models.tuning.bounds import read_bound
from yaglom.models.tuning.problems import read_problem
from yaglom.oracle.chapter.rechecks import recheck
from yaglom.oracle.checks.formula_ranges import formula_range
from yaglom.oracle.checks.formula_values import NoValue, enclose_formula


def enclosed(text, **point):
    return enclose_formula(read_expression(text, "test"), {name: exact(value) for name, value in point.items()})


@pytest.mark.parametrize("name", FUNCTIONS)
@given(p=st.fractions(-5, 5, max_denominator=20))
def test_every_function_is_enclosed_tightly(name, p):
    context = mpmath.MPContext()
    context.prec = 600
    function = {"abs": abs, "min": min, "max": max}.get(name) or getattr(context, name)
    more = [1] * (FUNCTIONS[name].nin - 1)
    true = function(context.mpf(p.numerator) / p.denominator * context.pi / 3, *more)
    text = f"{name}(p*pi/3{', 1' * len(more)})"
    if isinstance(true, context.mpc) or not abs(true) < 1e100:
        with pytest.raises(NoValue):
            enclosed(text, p=p)
    else:
        low, high = enclosed(text, p=p)
        assert low - Fraction(1, 10**170) <= exact(true) <= high + Fraction(1, 10**170)
        assert high - low < 1e-65


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.1 + 0.2", "0.3"),
        ("sqrt(1/100)", "0.1"),
        ("exp(0)/3", "1/3"),
        ("0^0", 1),
        ("0^0.5", 0),
        ("min(1/3, pi)", "1/3"),
    ],
)
def test_rational_values_stay_exact(text, value):
    assert enclosed(text) == (exact(value), exact(value))


@pytest.mark.parametrize(
    "text", ["1/0", "0^-1", "log(0)", "(-1)^0.5", "1/sin(pi)", "exp(1e9)", "9^9^9^9", "min(1, 1/0)"]
)
def test_no_value_is_never_a_number(text):
    with pytest.raises(NoValue):
        enclosed(text)


def test_what_cannot_be_told_is_left_open():
    low, high = enclosed("sin(pi) > 0")
    assert low <= 0 < 1 <= high
    low, high = enclosed("exp(-1e9)")
    assert 0 == low < high < Fraction(1, 10**5000)


@pytest.fixture(scope="module")
def problem():
    bound = {
        "A_C": [["1 - p", "abs(q - 1)/8"], ["q/32", "max(p, 1/3)"]],
        "A_K": [["exp(-q/5)", "q/10"], [0, "1/sqrt(1 + q)"]],
        "b_C": ["p^q", "log(1 + q)"],
        "b_K": ["1/10", "tanh(p)"],
        "alpha": "1 - exp(-3 - q)",
        "rho_N": "1/(1 + p)",
    }
    return tune(bound, {"p": [0.01, 1.5], "q": [0.01, 9]}, constraints=["moment <= 7"], cost="p + q").problem


@given(*(st.fractions(Fraction(1, 100), top, max_denominator=100) for top in (Fraction(3, 2), 9, 1)))
def test_floats_agree_with_the_oracle(problem, p, q, weight):
    P = {"p": exact(p), "q": exact(q), "w[0]": exact(1), "w[1]": exact(weight)}
    checked, screened = recheck(problem, P), screen_point(Screen(problem), P)
    assert screened.feasible[0] == (not checked.failed)
    for name, value in checked.quantities.items():
        assert screened.quantities[name][0] == pytest.approx(float(value), rel=1e-9, abs=1e-13)


def test_a_point_outside_its_range_is_refused(problem):
    P = {"p": exact("0.5"), "q": exact(10), "w[0]": exact(1), "w[1]": exact(1)}
    assert recheck(problem, P).failed == ["q is an allowed value"]


@pytest.fixture
def careless_floats(monkeypatch):
    """The fast path finds every point feasible, and every moment half of what it is."""
    honest = Screen.at

    def at(self, *arguments, **named):
        found = honest(self, *arguments, **named)
        everywhere = np.ones_like(found.feasible)
        quantities = found.quantities | {"moment": np.nan_to_num(found.quantities["moment"]) / 2}
        margins = dict.fromkeys(found.margins, 1.0 * everywhere)
        return replace(found, quantities=quantities, margins=margins, feasible=everywhere)

    monkeypatch.setattr(Screen, "at", at)


def test_wrong_proposals_from_a_list_are_caught(careless_floats):
    found = tune(cloning_only(["p"], ["3 - p*p*10"]), choices={"p": [0, 0.25, 0.5, 0.6, -1]}, constraints=["p <= 0.3"])
    assert (found.parameters, found.quantities["moment"].value) == ({"p": 0}, 3)
    assert found.refusals.keys() == {"p <= 0.3", "b_C[0] >= 0", "A_C[0, 0] >= 0"}
    found = tune(cloning_only(["p"], [1]), choices={"p": [0.5, 1, 2]})
    assert (found.parameters, found.refusals) == ({"p": 0.5}, {"rho(M) < alpha": 2})


def test_wrong_proposals_of_the_ascent_and_the_front_are_caught(careless_floats):
    found = tune(with_moment("2 - p"), {"p": [0, 1]}, constraints=["p <= 0.9"], cost="1 + p", pareto=["cost", "moment"])
    assert found.refusals["p <= 0.9"] > 0
    assert len(found.front) > 10
    for P, quantities in [(found.parameters, found.quantities), *found.front]:
        assert P["p"] <= Fraction(9, 10)
        assert quantities["moment"].value == 2 - P["p"]


def test_the_oracle_decides_where_floats_cannot():
    bound = with_moment("2 - p")
    assert tune(bound, choices={"p": [0, 0.1]}, constraints=["p + 0.2 <= 0.3"]).parameters["p"] == Fraction(1, 10)
    found = tune(bound, choices={"p": [0, 1]}, constraints=["p + 1e-30 <= 1"])
    assert (found.parameters, found.refusals) == ({"p": 0}, {"p + 1e-30 <= 1": 1})
    assert tune(with_moment("2 - p/1e30"), choices={"p": [0, 2, 1]}).parameters == {"p": 2}


def test_printed_bounds_are_rounded_outwards():
    found = tune(cloning_only(["1/3"], ["2/9"])).quantities
    assert (found["moment"].text(), found["decrement"].text()) == ("<= 0.333334", ">= 0.666666")


def worked(bound, constraints=None, w=None, cost=None, is_conditioned=False, observable=None):
    axes, read = read_axes({"p": [0, 1]}, None, None), read_bound(bound)
    read = replace(read, assumptions=dict.fromkeys([*read.components, "rho_N"], ()))
    return read_problem(read, axes, {}, constraints, observable, w, 0, cost, is_conditioned)


def test_every_quantity_of_a_worked_bound():
    """alpha I - M = diag(1/4, 1/2), and the weights (1/4, 3/4) leave a diagonal M its own rates."""
    bound = cloning_only(["p", "1/4"], [3, 5], alpha="3/4", rho_N="1/9", m=2)
    found = recheck(worked(bound, w=[1, 3], cost=7, is_conditioned=True, observable=[2, 3]), {"p": exact("1/2")})
    assert (found.failed, found.w, found.rates, found.source) == ([], [0.25, 0.75], [0.5, 0.75], 4.5)
    assert found.residuals["rho(M) < alpha"] == 0.25
    *exact_ones, rate, mixing, cost = found.quantities.values()
    assert (exact_ones, cost) == ([0.5, 54, 12, 10, 4], 7)
    assert [float(rate), float(mixing)] == pytest.approx([np.log(3), np.log(3) / 7])


def test_without_conditioning_or_a_cost_both_are_one():
    found = recheck(worked(cloning_only(["p"], [3], alpha="3/4", rho_N="1/9")), {"p": exact("1/2")}).quantities
    assert (found["moment"], found["mixing"]) == (6, found["mixing_rate"])
    conditioned = recheck(worked(cloning_only(["p"], [3]), is_conditioned=True), {"p": exact("1/2")})
    assert conditioned.quantities["moment"] == 6


def test_the_gap_to_alpha_is_the_better_of_two_weightings():
    """Even weights give the rate 9/8. M/alpha has the Neumann weights (6/5, 22/5), whose rate is 17/22."""
    bound = cloning_only([["1/8", "3/4"], [0, "3/8"]], [1, 1], alpha="3/4")
    found = recheck(worked(bound, is_conditioned=True), {"p": exact(0), "w[0]": exact(1), "w[1]": exact(1)})
    assert found.residuals["rho(M) < alpha"] == Fraction(3, 4) * Fraction(5, 22)


def test_a_lifetime_is_between_one_step_and_the_longest_that_is_claimed():
    problem = worked(cloning_only([0], [1], alpha="p"))
    assert [recheck(problem, {"p": exact(p)}).quantities["lifetime"] for p in (1, "1e-9")] == [
        10**4000,
        1 / (1 - exact("1e-9")),
    ]


@pytest.mark.parametrize(
    ("p", "constraint", "failed"),
    [(0, "p >= 0", []), (0, "p > 0", ["p > 0"]), (1, "p > 0.9", []), (-1e-9, "p < 1", ["p is an allowed value"])],
)
def test_the_ends_of_a_range_are_allowed_and_a_strict_condition_is_strict(p, constraint, failed):
    assert recheck(worked(with_moment(1), [constraint]), {"p": exact(p)}).failed == failed


def test_nothing_contracts_under_a_survival_of_zero():
    problem = worked(cloning_only([0], [1], alpha="p"), is_conditioned=True)
    assert recheck(replace(problem, conditions={}), {"p": exact(0)}).failed == ["rho(M) < alpha"]


def test_good_weights_give_a_wider_gap_than_neumanns():
    problem = worked(cloning_only([["1/2", 1], [0, "1/2"]], [1, 1]), w=[1, 100])
    assert recheck(problem, {"p": exact(0)}).residuals["rho(M) < alpha"] == Fraction(49, 100)


@pytest.mark.parametrize("constraint", ["(p - 1.5)*moment >= 0.1", "sign(moment - 1) >= 1", "(moment > 1) + p >= 2.5"])
def test_no_constraint_rests_on_the_wrong_side_of_a_bound(constraint):
    assert tune(with_moment("p"), choices={"p": [1, 1.75, 2]}, constraints=[constraint]).best is None


@pytest.mark.parametrize(
    "constraint",
    [
        "(p - 1)*moment <= 6",
        "log(moment/3) <= 0",
        "9/moment >= p",
        "moment/(1 + moment) <= 3/4",
        "(moment > 3) <= 0",
        "abs(moment - 1) <= 2",
    ],
)
def test_a_constraint_on_the_right_side_is_reached(constraint):
    found = tune(with_moment("p"), {"p": [1, 9]}, constraints=[constraint], cost="1/p", target="cost")
    assert 2.99 < found.parameters["p"] <= 3


def test_a_constraint_is_not_refused_for_values_outside_the_ranges():
    assert tune(with_moment("p"), {"p": [3000, 4000]}, constraints=["(p - 2000)*moment <= 4e6"]).best


ENDS = [-math.inf, *map(exact, ["-3", "-2", "-1", "-1/3", "0", "1/2", "1", "2", "3"]), math.inf]


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_range_holds_every_value(operation):
    names = "ab"[: OPERATIONS[operation].nin]
    formula = Expression((*(Step("name", name) for name in names), Step(operation)))
    inner = np.array([-1e3, -3, -2.5, -2, -1.5, -1, -0.5, -1 / 3, -1e-3, 0, 1e-3, 0.5, 0.7, 1, 1.6, 2, 3, 1e3])
    intervals = [(low, high) for low in ENDS[:-1] for high in ENDS[1:] if low <= high]
    enclosed_count = 0
    for box in product(intervals, repeat=len(names)):
        try:
            low, high = formula_range(formula, dict(zip(names, box, strict=True)))
        except NoValue:
            continue
        points = np.meshgrid(*(inner[(inner >= float(start)) & (inner <= float(end))] for start, end in box))
        values = formula.at(dict(zip(names, points, strict=True)))
        values = values[np.isfinite(values)]
        slack = 1e-15 * abs(values)
        assert ((float(low) <= values + slack) & (values - slack <= float(high))).all(), box
        enclosed_count += 1
    assert enclosed_count >= 10


def test_a_residual_errs_downwards_on_either_side():
    found = recheck(worked(with_moment(1), ["sqrt(2) >= p", "p + 1 >= sqrt(2)"]), {"p": exact(1)}).residuals
    assert 2 - 1e-15 < (found["sqrt(2) >= p"] + 1) ** 2 < 2 < (2 - found["p + 1 >= sqrt(2)"]) ** 2 < 2 + 1e-15


def test_a_listed_parameter_takes_only_its_values():
    problem = replace(worked(with_moment(1)), axes=read_axes(None, None, {"p": [0, 1]}))
    assert [recheck(problem, {"p": exact(p)}).failed for p in (1, "1/2")] == [[], ["p is an allowed value"]]


@pytest.mark.parametrize(
    ("constraint", "is_met"),
    [
        ("moment <= 6", True),
        ("moment <= 5.9", False),
        ("decrement >= 1/2", True),
        ("decrement >= 0.6", False),
        ("lifetime >= 4", True),
        ("lifetime >= 4.1", False),
        ("cost >= 7", True),
        ("cost >= 7.1", False),
    ],
)
def test_a_condition_on_a_quantity_is_held_to_all_that_its_bound_allows(constraint, is_met):
    problem = worked(cloning_only(["p"], [3], alpha="3/4"), [constraint], cost=7)
    assert recheck(problem, {"p": exact("1/2")}).failed == ([] if is_met else [constraint])


def test_no_quantity_is_worked_out_where_a_plain_condition_fails():
    found = recheck(worked(with_moment(1), ["p <= 1/2"]), {"p": exact(1)})
    assert (found.failed, found.quantities) == (["p <= 1/2"], {})


def test_a_hazard_above_one_leaves_a_lifetime_of_one_step():
    problem = replace(worked(cloning_only([0], [1], alpha="p - 1/2")), conditions={})
    assert recheck(problem, {"p": exact(0)}).quantities["lifetime"] == 1


@pytest.mark.parametrize(
    ("constraint", "residual"),
    [("(1 - 2*p)*moment <= 6", 6), ("(1 - 2*p)*decrement >= -5", 4), ("(1 - 2*p)*lifetime >= -5", None)],
)
def test_on_its_unbounded_side_a_quantity_takes_the_worst_value_there_is(constraint, residual):
    """A moment may be 0, a decrement 1, and a lifetime as long as you like."""
    found = recheck(worked(cloning_only(["p/2"], [3], alpha="3/4"), [constraint]), {"p": exact(1)})
    assert (found.residuals.get(constraint), found.failed) == (residual, [] if residual else [constraint])
