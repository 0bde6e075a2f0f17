"""Worked instances of the note's statements, and a counterexample to each claim that is wrong as printed."""

import contextlib
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import linalg

from tests.chapter.test_disturbed_instances import disturbances
from tests.note.cases import bounds, brownian, examples
from tests.note.cases.bounds import MODEL, QUESTION
from tests.note.cases.examples import FROZEN, SINK
from tests.note.systems import models, number, value
from yaglom import Chain, InputError, oracle
from yaglom.oracle import check
from yaglom.oracle.checks.matrices import reachable
from yaglom.oracle.checks.registry import conclusions_regardless
from yaglom.oracle.note.counterexamples import printed_constant_floor
from yaglom.oracle.note.definitions import conditional_spread, least_survival_ratio
from yaglom.oracle.particle_systems import counts

YULE = dict(L=[[0, 1], [0, 0]], b=[0, 6])


def test_h_in_closed_form_and_at_an_interior_time():
    assert [number(h) for h in least_survival_ratio(**YULE)] == pytest.approx([math.exp(6) / 7, math.exp(6)], rel=1e-9)
    # The ratio is 0.13758 at t = 1 and tends to 0.13534.
    interior = least_survival_ratio([[-5, 2, 2], ["1/4", "-9/4", 0], [0, 2, -6]])[1]
    assert number(interior) == pytest.approx(0.12449, abs=1e-5)
    assert interior.high - interior.low < 2e-11


def test_h_vanishes_exactly_where_the_polynomial_order_is_lower():
    first, *rest = least_survival_ratio(np.eye(4, k=1) - np.eye(4))
    assert (number(first), rest) == (pytest.approx(math.exp(-1), rel=1e-9), [0, 0, 0])


def test_h_of_a_chain_with_rates_34_orders_apart():
    h = least_survival_ratio([[0, "1e9", 0], [1, 0, "1e-20"], ["1e-25", 0, 0]], kappa=["1e-20", 0, "1e-22"])
    assert [number(entry) for entry in h] == pytest.approx([1, 1, 0.99], abs=1e-6)


@settings(max_examples=20 * settings.default.max_examples // 100)
@given(models(most_states=4))
def test_h_is_the_least_ratio_on_a_fine_grid_of_times(model):
    A = model["L"].astype(float) + np.diag((model["b"] - model["kappa"]).astype(float))
    # The mask takes SciPy's rounding errors off the entries that are zero.
    step, mass, masses = linalg.expm(A / 256) * reachable(A), np.ones(len(A)), []
    for _ in range(14):
        for _ in range(256):
            masses.append(mass := mass / mass.max())
            mass = step @ mass
        step = np.linalg.matrix_power(step / step.max(), 2)
    least = (np.array(masses) @ (linalg.expm(A) * reachable(A)).T).min(axis=0)
    found = np.array([number(h) for h in least_survival_ratio(**model)])
    assert (found <= least * (1 + 1e-9)).all()
    np.testing.assert_allclose(found, least, atol=1e-3 * least.max())


def test_alpha_in_closed_form_however_small():
    g = 7 / (6 + math.exp(210))
    assert number(conditional_spread(**YULE, f=[1, 0], t=30)) == pytest.approx(g / 2, rel=1e-12, abs=0)
    assert number(conditional_spread(**YULE, f=[1, 0], t=30, nu=[0, 1])) == pytest.approx(g, rel=1e-12, abs=0)
    assert conditional_spread(**YULE, f=["1/3", "1/3"], t=1) == 0


def test_a_chain_brings_its_own_rates():
    chain = Chain.from_rates(MODEL["L"], kill=MODEL["kappa"], branch=MODEL["b"])
    whole = {**QUESTION, "L": chain, "b": None, "kappa": None}
    assert check("thm-l2-bound", **whole).values["error"] == check("thm-l2-bound", **QUESTION).values["error"]
    with pytest.raises(InputError, match="L: row 0, column 1: -1 is negative"):
        check("thm-l2-bound", **{**QUESTION, "L": [[0, -1], [1, 0]]})


def test_hard_killing_alone_enters_assumption_2():
    instance = dict(L=[[-3]], kappa=[5], m_0=[2], N_min=2, N_max=2, t=1)
    found = value("def-particle-assumptions", "least chance to escape hard killing", **instance)
    assert found == pytest.approx(math.exp(-3), rel=1e-12)


def without_idle_counts(events, before):
    return [event._replace(resamplings=0, selections=0) if event.counts == before else event for event in events]


def with_self_copies(events, before):
    share = Fraction(sum(before) - 1, sum(before))
    copies = [event._replace(rate=event.rate * share) for event in events if event.resamplings]
    idle = counts.Event(sum(event.rate for event in copies) * (1 / share - 1), before, resamplings=1)
    return [event for event in events if not event.resamplings] + copies + [idle]


def with_a_shielded_newborn(events, before):
    moving = [event for event in events if event.selections and event.counts != before]
    extra = [event._replace(rate=event.rate / sum(before)) for event in moving]
    return [*events, *extra, counts.Event(-sum(event.rate for event in extra), before, selections=1)]


@pytest.mark.parametrize(
    ("bug", "residual"), [(without_idle_counts, "15/2"), (with_self_copies, "3/8"), (with_a_shielded_newborn, "3/10")]
)
def test_three_slips_in_the_dynamics_break_the_identity(monkeypatch, bug, residual):
    right = counts.events
    monkeypatch.setattr(counts, "events", lambda rows, before, *limits: bug(list(right(rows, before, *limits)), before))
    result = check("thm-many-to-one", **{**QUESTION, "N_max": 5})
    assert result.failed == list(result.conclusions)
    assert abs(result.conclusions["W m drifts as m A at every vector of counts"].slack) == Fraction(residual)


@pytest.mark.parametrize("label", ["thm-exponential-l2-bound", "thm-l2-bound"])
def test_the_smallest_constant_is_the_threshold(label):
    smallest = value(label, "smallest C", **QUESTION)
    assert [check(label, **QUESTION, C=smallest * (1 + by)).verdict for by in (1e-8, -1e-8)] == ["holds", "violated"]


def test_theorem_1_needs_a_constant_of_at_least_1():
    fast_flips = dict(L=[[0, 50], [50, 0]], m_0=[2, 2], N_min=4, N_max=4, T=1, f=[1, -1])
    assert value("thm-l2-bound", "smallest C", **fast_flips) == pytest.approx(1, rel=1e-9)
    assert value("thm-l2-bound", "C", **fast_flips) == 2


def test_theorem_1_as_printed_needs_a_growing_constant():
    early, late = (check("thm-l2-bound", **YULE, m_0=[2, 0], N_min=2, N_max=20, T=T, f=[1, 0]).values for T in (1, 3))
    printed = "smallest C for the printed form"
    assert number(late["smallest C"]) < number(early["smallest C"])
    assert number(late[printed]) > 2 * number(early[printed])
    assert printed_constant_floor(1, 20) < number(early[printed])
    assert printed_constant_floor(3, 20) < number(late[printed])
    floors = [printed_constant_floor(T, 55**T) for T in (10, 20)]
    assert floors[1] > 20_000 * floors[0] > 100 * number(late["C"])


def test_the_sum_is_infinite_where_the_particles_can_all_have_h_zero():
    result = check("thm-l2-bound", **FROZEN, kappa=[1, 2], m_0=[1, 1], N_min=2, N_max=2, T=2, f=[1, 0])
    assert (result.verdict, result.values["sum"], result.values["smallest C"]) == ("holds", math.inf, 0)


def test_zero_times_infinity_is_zero():
    result = check("thm-l2-bound", **FROZEN, kappa=[1, 2], m_0=[0, 2], N_min=2, N_max=2, T=2, f=[3, 3])
    assert (result.verdict, result.values["sum"]) == ("holds", 0)


def test_the_linear_bound_fails_for_short_times():
    flips = dict(L=[[0, 1], [1, 0]], m_0=[2, 0], N_min=2, N_max=2, f=[1, 0])
    claims = conclusions_regardless("cor-linear-uniform-bounds", **flips, T="1/100")
    assert claims["sqrt(N_min) error <= C T |f|"].holds is False


def test_the_uniform_bound_is_claimed_only_for_a_function_that_is_forgotten():
    frozen = dict(FROZEN, m_0=[1, 1], N_min=2, N_max=2, T=1)
    names = [list(check("cor-linear-uniform-bounds", **frozen, f=f).conclusions) for f in ([1, 0], [1, 1])]
    assert list(map(len, names)) == [1, 2]


def test_the_best_constants_of_example_1():
    instance = dict(L=[[0, 1], [0, 0]], t_0=1, t=2)
    assert value("ex-uniform-convergence", "c_1", **instance) == pytest.approx(1 - math.exp(-1), rel=1e-9)
    assert check("ex-uniform-convergence", **instance).values["c_2"] == 1
    assert check("ex-uniform-convergence", **instance, c_1="0.633").failed == ["(A1)"]
    assert value("ex-uniform-convergence", "c_2", **YULE, nu=[0, 1], t_0=1, t=2) == pytest.approx(1, rel=1e-9)


def test_example_2_with_a_growing_exponential_admits_example_4():
    """Two frozen copies with equal rates keep E[G d] = d, which is below exp(+gamma t) d."""
    assert check("ex-wasserstein", **FROZEN, kappa=[1, 1]).failed == ["E[G d] decays exponentially"]
    assert not conclusions_regardless("ex-wasserstein", **FROZEN, kappa=[1, 1])[
        "alpha(f) is summable for every f"
    ].holds


def test_example_2_with_the_printed_weight_admits_a_chain_with_two_qsds():
    """The printed weight is the right one with b and kappa exchanged."""
    assert value("ex-wasserstein", "supremum of gamma", L=SINK["L"], b=SINK["kappa"]) == 1
    assert len(oracle.qsds(Chain.from_rates(SINK["L"], kill=SINK["kappa"]))) == 2
    assert least_survival_ratio(**SINK)[1] == 0


def test_the_coupling_decides_the_rate():
    """On a cycle of three, copies that always turn together never meet."""
    turn = np.roll(np.eye(3, dtype=int), 1, axis=1)
    together = np.kron(turn, turn) - np.eye(9, dtype=int)
    assert value("ex-wasserstein", "supremum of gamma", L=turn) == 1
    assert check("ex-wasserstein", L=turn, coupling=together).failed == ["E[G d] decays exponentially"]


def test_the_factor_in_11():
    found = value("ex-wasserstein", "smallest C exp(-alpha t)", L=[[0, 1], [2, 0]], f=[5, 0], d=[[0, 7], [7, 0]], t=40)
    assert found == pytest.approx(math.exp(-120), rel=1e-12, abs=0)


@pytest.mark.parametrize(("N", "error"), [(2, 0.23765625), (10, 0.432049895), (100, 0.492870634)])
def test_example_3_rises_to_one_half(N, error):
    found = check("ex-vanishing-h", N=N).values
    assert number(found["mean-square error"]) == pytest.approx(error, abs=1e-9)
    assert found["printed lower bound"] > 1


def test_example_4_stays_below_the_printed_quarter():
    claim = check("ex-no-uniform-bound", N=4, T=300).conclusions["1/4 - mean-square error > 0"]
    assert number(claim.slack) == pytest.approx(math.exp(-200) / 4, rel=1e-12, abs=0)


@pytest.mark.parametrize("cases", [*bounds.CASES, *examples.CASES, *brownian.CASES], ids=lambda cases: cases.label)
def test_a_disturbed_example_is_refused_or_judged_but_never_violated(cases):
    """A short run takes one disturbance of each argument, and a long one takes them all."""
    stride = 10 if settings.default.max_examples <= 100 else 1
    for first, (name, given_value) in enumerate(cases.example.items()):
        for changed in list(disturbances(given_value))[first % stride :: stride]:
            with contextlib.suppress(InputError):
                assert check(cases.label, **{**cases.example, name: changed}).verdict in ("holds", "not_applicable")
