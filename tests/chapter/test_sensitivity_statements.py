"""Known values for the sensitivity and tuning statements, and misreadings of them that a witness refutes."""

import json
import math

import mpmath
import numpy as np
import pytest
from click.testing import CliRunner
from gmpy2 import mpq

from tests.chapter.cases import sensitivity, tuning
from tests.chapter.harness import HAIR
from tests.chapter.strategies import exactly
from yaglom.cli.statements import check_command
from yaglom.models.errors import InputError
from yaglom.models.formulas import Formula
from yaglom.oracle.chapter import companions, couplings, minima, singular_values
from yaglom.oracle.chapter.parameters import analysis_parameters
from yaglom.oracle.chapter.sensitivity import comparison_sensitivity, equilibrium_sensitivity, rate_sensitivity
from yaglom.oracle.checks.registry import check, conclusions_regardless

each_label = pytest.mark.parametrize("cases", sensitivity.CASES + tuning.CASES, ids=lambda cases: cases.label)
VECTOR = dict(
    lambda_="1/2", sigma_x=0, alpha_rest=1, lambda_alg=0, epsilon_c=1, epsilon_d=2, gamma=1, sigma_v=1, h=1, N=5
)


@each_label
def test_every_check_can_be_given_as_json(cases):
    text = json.dumps(cases.example, default=lambda value: value.tolist() if np.ndim(value) else str(value))
    result = CliRunner().invoke(check_command, [cases.label, "-", "--json"], input=text, catch_exceptions=False)
    assert json.loads(result.output)["verdict"] == "holds"


def disturbances(value):
    yield from (None, [], {}, "p +", "unknown", 0, -1)
    if isinstance(value, dict):
        yield from ({**value, name: changed} for name in value for changed in (0, -1, 3, "1/7", None, [0, 1]))
    elif np.ndim(value):
        yield from (value[::-1], value[:1], [value], np.zeros(np.shape(value)), -np.ones(np.shape(value)))
    else:
        yield from (f"-({value})", f"-{value}", 2, "1/9")


@each_label
def test_a_disturbed_instance_is_refused_or_judged_but_never_violated(cases):
    verdicts = set()
    for name, value in cases.example.items():
        for changed in disturbances(value):
            try:
                verdicts.add(check(cases.label, **{**cases.example, name: changed}).verdict)
            except InputError:
                verdicts.add("refused")
    assert verdicts == {"holds", "not_applicable", "refused"}


def test_only_positive_continuous_parameters_have_logarithms():
    P = analysis_parameters(**VECTOR, d_safe="1/4")
    assert P.log_coordinates() == ["lambda", "alpha_rest", "epsilon_c", "epsilon_d", "gamma", "sigma_v", "h", "d_safe"]
    found = rate_sensitivity(["lambda/N + sigma_x"], P.point(), P.log_coordinates(relax_N=True))
    assert dict(zip(found.coordinates, found.matrix[0], strict=True))["N"] == -1


@pytest.mark.parametrize(
    "change", [dict(alpha_rest=1 + HAIR), dict(gamma=0), dict(lambda_alg=-HAIR), dict(N=1), dict(N="5/2")], ids=str
)
def test_a_parameter_out_of_range_is_named(change):
    with pytest.raises(InputError, match=next(iter(change))):
        analysis_parameters(**VECTOR | change)


def test_one_parameter_can_act_through_every_channel():
    values = check("prop-parameter-classification", **sensitivity.COEFFICIENTS).values
    assert values == {"gamma affects": ["damping", "source"], "h affects": ["damping", "source", "survival"]}


def test_known_sensitivities():
    assert rate_sensitivity(**sensitivity.RATES).matrix.tolist() == [[1, 1, 0], [0, 0, mpq(1, 2)]]
    # h/(gamma h - h^2) = 1/(gamma - h). The conservative bound 1/gamma would not depend on h.
    found = equilibrium_sensitivity(["h"], ["1 - gamma*h"], {"gamma": 1, "h": "1/4"}, alpha="1 - h^2")
    assert (found.values.tolist(), found.matrix.tolist()) == ([mpq(4, 3)], [[mpq(-4, 3), mpq(1, 3)]])


def test_freezing_moving_weights_or_swapping_the_stages_changes_the_sensitivity():
    A_C, A_K, w, P = (sensitivity.MOVING_WEIGHTS[name] for name in ("A_C", "A_K", "w", "P"))
    true = check("thm-explicit-rate-sensitivity", **sensitivity.MOVING_WEIGHTS).values["M_kappa"]
    assert (comparison_sensitivity(A_C, A_K, w, P).matrix == true).all()
    assert (comparison_sensitivity(A_C, A_K, [1, 3], P).matrix != true).any()
    assert (comparison_sensitivity(A_K, A_C, w, P).matrix != true).any()


def test_singular_values_are_not_eigenvalues():
    found = singular_values.conditioning(**sensitivity.SHEAR)
    low, high = exactly(list(found.singular_values[0]))
    assert low**2 - low < 1 < high**2 - high < 1 + mpq(1, 10**50)
    # Both eigenvalues are 1, and would give |Mv|^2 <= 2.
    assert check("prop-condition-number-rate", **sensitivity.SHEAR, v=[1, 1]).verdict == "holds"


def test_singular_directions_resolve_a_tiny_singular_value():
    M = exactly([[1, 1, 0], [1, 1 + HAIR, 0]])
    found = singular_values.singular_directions(M)
    sigma, u, v = (exactly(part) for part in (found.singular_values, found.left, found.right))
    assert abs(v @ M.T - sigma[:, None] * u).max() < HAIR / 10**40
    assert abs(sigma[1] / HAIR - mpq(1, 2)) < mpq(1, 10**40)
    assert singular_values.conditioning(M, tolerance="1e-50").rank == 1


def test_repeated_and_conjugate_singular_values_are_all_counted():
    M = np.kron(np.eye(2, dtype=int), [[1, 1, 0], [0, 1, 1], [0, 0, 1]])
    assert check("thm-svd-rate-matrix", M_kappa=M).conclusions["there are r singular pairs"].left == 6


def test_a_kernel_direction_keeps_the_rates_only_to_first_order():
    kappa, P = ["p + q"], {"p": 1, "q": 1}
    (v,) = check("thm-svd-rate-matrix", kappa=kappa, P=P).values["kernel"]
    assert v[0] == -v[1]
    moved = check("thm-error-propagation", kappa=kappa, P=P, u=v)
    assert moved.conclusions["log kappa_min moves no further than log kappa"].left.low > 0


@pytest.mark.parametrize(
    ("label", "arguments", "conclusion"),
    [
        ("prop-condition-number-rate", dict(sensitivity.WIDE, v=[4, -3, 0]), "sigma_r^2 |v|^2 <= |Mv|^2"),
        # Constants that are right at x alone.
        ("thm-error-propagation", dict(kappa=["1 + p"], P={"p": 1}, u=[1], L="1/2"), "|g(x+u) - g(x)|^2 <= L^2 |u|^2"),
        (
            "thm-error-propagation",
            dict(kappa=["1 + p"], P={"p": "1/9"}, u=[2], L_1="9/100"),
            "|g(x+u) - g(x) - Dg u|^2 <= L_1^2 |u|^4/4",
        ),
        # The largest entry of Dg in place of its spectral norm.
        ("thm-error-propagation", dict(sensitivity.MONOMIAL, L=4), "|g(x+u) - g(x)|^2 <= L^2 |u|^2"),
        ("thm-subgradient-min", dict(f=["p^2"], x={"p": 0}, d=[1], y=[1]), "f(y) <= f(x) + g(y - x)"),
        ("thm-subgradient-min", dict(tuning.KINK, theta=[0, 0, 1]), "f(y) <= f(x) + g(y - x)"),
        # The best point of this box is on its edge.
        (
            "thm-balanced-optimality",
            dict(tuning.CROSSING, x={"p": "1/2"}, box={"p": [0, "1/2"]}),
            "nonzero gradients force a tie",
        ),
        # Walker 1 is in two groups, and the second overwrites what the first gave it.
        (
            "prop-restitution-friction-coupling",
            dict(v=[0, 1, 1], alpha_rest=0, v_after=["1/2", 1, 1]),
            "the mean velocity is conserved",
        ),
        ("prop-restitution-friction-coupling", dict(tuning.GROUP, r_v=2), "nu V_v <= b_v/(alpha_N - r_v)"),
        # With c < 0 the threshold is met, as -1/4 >= -1/2, and the bound is still above the target.
        (
            "prop-jitter-cloning-coupling",
            dict(tuning.JITTER, c=-2, lambda_="-1/4", V_star="1/4"),
            "the bound is at most V_*",
        ),
    ],
)
def test_a_dropped_hypothesis_lets_a_conclusion_fail(label, arguments, conclusion):
    assert check(label, **arguments).verdict == "not_applicable"
    assert conclusions_regardless(label, **arguments)[conclusion].holds is False


def slope_of_first_active(f, x, d):
    return next(iter(minima.active_branches(f, x).values())).partial("p").at(x) * d[0]


def slope_of_all_branches(f, x, d):
    return min(minima.gradients_at(f, x) @ d)


@pytest.mark.parametrize(
    ("label", "arguments", "owner", "name", "wrong"),
    [
        ("prop-parameter-classification", sensitivity.COEFFICIENTS, Formula, "partial", lambda f, name: f),
        ("thm-explicit-rate-sensitivity", sensitivity.STAGES, Formula, "partial", lambda f, name: f),
        ("thm-svd-rate-matrix", sensitivity.WIDE | dict(v=None), singular_values, "kernel_basis", lambda M: M[:1]),
        ("thm-svd-rate-matrix", dict(M_kappa=[[1, 2], [2, 4]]), singular_values, "rank", len),
        ("thm-subgradient-min", tuning.KINK, minima, "directional_derivative", slope_of_first_active),
        ("thm-subgradient-min", tuning.KINK, minima, "directional_derivative", slope_of_all_branches),
        (
            "thm-closed-form-optimum",
            tuning.BUDGET,
            minima,
            "balanced_allocation",
            lambda a, b, B: minima.Allocation(a * B / (a + b), b * B / (a + b), a * a * B / (a + b)),
        ),
        (
            "prop-restitution-friction-coupling",
            dict(v=[0, 1, 5], alpha_rest="1/2"),
            couplings,
            "collide",
            lambda v, alpha_rest: alpha_rest * v,
        ),
        ("prop-restitution-friction-coupling", tuning.GROUP, couplings, "moment_bound", lambda r, b, _: b / (1 - r)),
        (
            "prop-jitter-cloning-coupling",
            dict(tuning.JITTER, V_star="1/4"),
            couplings,
            "least_cloning_frequency",
            lambda c, B_0, B_1, sigma_x, V_star: B_0 / (c * V_star),
        ),
        (
            "prop-phase-space-pairing",
            tuning.SWARM,
            companions,
            "_log_weight",
            lambda x, v, i, j, weight, scale: ((x[i] - x[j]) ** 2 + weight * (v[i] - v[j]) ** 2).sum() / (-2 * scale),
        ),
    ],
)
def test_a_wrong_formula_is_found_violated(label, arguments, owner, name, wrong, monkeypatch):
    arguments = {key: value for key, value in arguments.items() if value is not None}
    assert check(label, **arguments).verdict != "violated"
    monkeypatch.setattr(owner, name, wrong)
    assert check(label, **arguments).verdict == "violated"


@pytest.mark.parametrize(
    ("kappa", "u", "name", "best"),
    [
        # The second derivative of log(1 + e^x) peaks at a point of the segment that no bisection reaches.
        (["1 + 3*p"], [-2, 0], "L_1", mpq(1, 4)),
        (["1 + p"], [-1, 0], "L", mpq(1, 2)),
        (["(1 + p)^3", "(1 + p)^4"], ["-1/3", 0], "L", mpq(5, 2)),
        (["1 + p", "q^3"], [1, "1/7"], "L", mpq(3)),
    ],
)
def test_the_best_constant_on_a_segment_is_exactly_the_boundary(kappa, u, name, best):
    instance = dict(kappa=kappa, P={"p": 1, "q": 1}, u=u)
    verdicts = [check("thm-error-propagation", **instance, **{name: best + gap}).verdict for gap in (HAIR, 0, -HAIR)]
    assert verdicts == ["holds", "holds", "not_applicable"]


def test_a_rate_that_touches_zero_on_the_segment_is_not_applicable():
    result = check("thm-error-propagation", kappa=["(p - 2)^2"], P={"p": 1}, u=[1])
    assert result.failed == ["kappa stays positive and finite up to x + u"]


def test_a_tie_along_incommensurate_speeds_is_left_undecided():
    instance = dict(kappa=["1 + p", "1 + q"], P={"p": 1, "q": 1}, u=[-1, "-1/1001"])
    verdicts = [check("thm-error-propagation", **instance, L=L).verdict for L in ("0.51", "0.5", "0.49")]
    assert verdicts == ["holds", "undecided", "not_applicable"]


def test_the_remainder_bound_is_nearly_attained():
    result = check("thm-error-propagation", kappa=["1 + p"], P={"p": 1}, u=["1/100"], L_1="0.25001")
    claim = result.conclusions["|g(x+u) - g(x) - Dg u|^2 <= L_1^2 |u|^4/4"]
    assert 0.9999 < float(claim.left.low) / float(claim.right) < 1


def test_the_least_rate_can_move_less_than_every_rate():
    result = check("thm-error-propagation", kappa=["p", "q"], P={"p": 1, "q": 2}, u=[1, -1])
    claim = result.conclusions["log kappa_min moves no further than log kappa"]
    assert (float(claim.left.low), claim.right) == (pytest.approx(1 - math.log(2)), 1)


@pytest.mark.parametrize(
    ("f", "answer"),
    [
        (["p", "q", "-p - q"], True),
        (["p + 3*p^2 - q^2 + q^3", "-p"], True),
        (["-(p - q)^2"], True),
        (["-p^4"], True),
        (["7", "8 + p"], True),
        (["p^3"], False),
        (["p", "q"], False),
        (["-p^2 - q^2 + 3*p*q"], False),
        # No ray goes uphill here, but a parabola does.
        (["-(q - p^2)*(q - 2*p^2)"], None),
    ],
    ids=str,
)
def test_local_maxima_are_never_guessed(f, answer):
    assert minima.is_local_maximum(f, {"p": 0, "q": 0}) is answer


def test_the_odds_are_those_of_the_normalised_law():
    x, v, step = tuning.SWARM["x"], tuning.SWARM["v"], mpq(1, 10**25)

    def log_odds(lambda_alg, epsilon_c):
        row = companions.companion_law(x, v, lambda_alg, epsilon_c).log_probabilities[0]
        assert sum(mpmath.exp(entry.low) for entry in row[1:]) == pytest.approx(1, abs=1e-15)
        return exactly(row[1].low) - exactly(row[2].low)

    odds, here = companions.companion_odds(x, v, [[0, 1, 2]], 1, 2), log_odds(1, 2)
    measured = [here, (log_odds(1 + step, 2) - here) / step, (log_odds(1, 2 + 2 * step) - here) / step]
    assert abs(measured - np.hstack([odds.log_odds, odds.by_lambda_alg, odds.by_log_epsilon_c])).max() < 10 * step
