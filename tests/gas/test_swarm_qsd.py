"""Intervals are taken at 1 - 1e-4, so a right estimate misses the truth with about that chance."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from yaglom import AccuracyError, Gas, GaussianKernel, InputError, fast, swarm_qsd
from yaglom.analysis.swarms import estimates, quasi_stationary
from yaglom.analysis.swarms.bounds import Bound, chapter_bounds, read_assumptions

SURE = 1 - 1e-4
FRAIL = Gas(N=4, d=1, D=(-0.5, 0.5), h=0.2, T=4, sigma_x=0.3, eps_d=1, eps_c=1, integrator="euler", sigma_pos=0.6)
# Fitness is constant and nothing has a velocity, so these are two independent Gaussian walks, which both must live.
PAIR = Gas(N=2, d=1, D=(-1, 1), U="flat", alpha_fit=0, beta_fit=0, T=0, h=1, integrator="euler", sigma_pos=0.25)


def pair_lifetime():
    walk = GaussianKernel(mean="x", sd=0.25, interval=(-1, 1), lower="kill", upper="kill")
    return 1 / (1 - float(fast.qsd(walk).survival) ** 2)


def test_small_populations_find_a_known_lifetime_only_because_their_bias_is_removed(monkeypatch):
    def lifetime():
        return swarm_qsd(PAIR, swarms=4, steps=400, replicas=800, confidence=SURE, seed=1).mean_lifetime

    truth, found = pair_lifetime(), lifetime()
    assert truth in found
    assert found.high - found.low < 0.06 * truth
    monkeypatch.setattr(estimates, "_longest_lag", lambda *_: 0)
    assert truth not in lifetime()


def test_it_agrees_with_swarms_that_are_simply_left_to_die():
    found = swarm_qsd(FRAIL, steps=1600, confidence=SURE, seed=1)
    run, settled = fast.gas(FRAIL, steps=400, replicas=6000, seed=2), 10
    assert run.died.all()
    assert not found.doubts
    survivors = run.alive[:, settled] > 0
    direct = {name: getattr(run, name)[survivors, settled] for name in ("V_x", "V_v", "E_v", "W_b", "alive")}
    for name, values in (direct | {"mean_lifetime": run.lifetime.data[survivors] - settled}).items():
        interval, margin = getattr(found, name), 4 * stats.sem(values)
        assert interval.low - margin < values.mean() < interval.high + margin
        assert interval.high - interval.low < 0.1 * interval.value


def test_bounds_say_what_they_rest_on_and_a_false_assumption_is_contradicted():
    found = swarm_qsd(FRAIL, seed=1, drifts={"V_x": (0.5, 0.001), "V_v": (1, 1)}, failures=(4, 0.01, 0))
    bounds = {(bound.quantity, bound.status): bound for bound in reversed(found.bounds)}
    alpha = 1 - found.hazard.high
    assert bounds["V_x", "proved"].value == 0.25
    source = (math.sqrt(0.25 + 0.75 * 0.3**2) + math.sqrt(0.2**2 + 0.2 * 0.6**2)) ** 2
    assert bounds["V_x", "measured"].value == pytest.approx(source / alpha)
    assert bounds["V_x", "assumed"].value == pytest.approx(0.001 / (alpha - 0.5))
    assert bounds["mean_lifetime", "assumed"].value == pytest.approx(250_000)
    assert bounds["V_v", None].value is None
    assert {("W_b", "measured"), ("mean_lifetime", "proved")} <= set(bounds)
    assert all(found.is_contradicted(bound) == (bound.status == "assumed") for bound in found.bounds)
    assert repr(found).count("the runs contradict it") == 2


def test_with_no_death_the_lifetime_has_a_lower_limit_and_no_estimate():
    found = swarm_qsd(Gas(N=10, eps_c=1), steps=200, swarms=2, replicas=3, seed=1)
    assert (found.deaths, found.mean_lifetime.value) == (0, None)
    assert found.mean_lifetime.low == pytest.approx(600 / math.log(20))
    assert "at least 200: too few deaths" in repr(found)


def test_a_swarm_that_never_settles_gets_no_estimate(monkeypatch):
    wandering = replace(PAIR, N=20, D=(-math.inf, math.inf))
    monkeypatch.setattr(quasi_stationary, "MOST_AUTOMATIC_STEPS", 400)
    with pytest.raises(AccuracyError, match="V_x still drifted after 400 steps"):
        swarm_qsd(wandering, swarms=4, seed=1)
    assert "Not to be relied on: V_x" in repr(swarm_qsd(wandering, steps=400, swarms=4, seed=1))


def test_populations_that_stay_in_separate_wells_are_doubted():
    gas = Gas(N=6, d=1, U="rastrigin", D=(-5.12, 5.12), sigma_x=0.02, eps_c=2)
    assert "separate wells" in swarm_qsd(gas, steps=800, swarms=2, seed=1).doubts[0]


def test_a_slow_swarm_is_given_more_steps():
    assert swarm_qsd(Gas(N=6, d=1), swarms=4, seed=1).steps > 400


def test_swarms_that_die_at_once_get_no_estimate():
    with pytest.raises(AccuracyError, match="die too fast"):
        swarm_qsd(replace(PAIR, d=40, sigma_pos=50), steps=16, replicas=2, seed=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"swarms": 1}, "swarms must be at least 2"),
        ({"replicas": 1}, "replicas must be at least 2"),
        ({"confidence": 95}, "confidence must be between"),
        ({"x": np.full((4, 1), 3.0)}, "living swarm"),
        ({"drifts": {"V": (0, 1)}}, "drifts"),
        ({"failures": (1, 0.5, 0)}, "m >= 2"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        swarm_qsd(FRAIL, **arguments)


def proved_bounds(gas):
    found = chapter_bounds(gas, gas.N, gas.d, 0.5, read_assumptions(None, None), False)
    return {bound.quantity: bound for bound in reversed(found) if bound.status == "proved"}


def test_a_proved_bound_is_rounded_outwards():
    bounds = proved_bounds(Gas(d=1, D=(0, 0.70264), v_max=0.7))
    assert bounds["V_x"].text() == "<= 0.1235"  # Two walkers on opposite faces have 0.123426.
    assert (bounds["V_v"].text(), Fraction(bounds["V_v"].value) >= Fraction(49, 100)) == ("<= 0.49", True)
    assert Bound("mean_lifetime", 1.99999, "proved", "").text() == ">= 1.999"


@pytest.mark.parametrize("d", range(20, 40))
def test_a_tiny_proved_survival_is_not_rounding_noise(d):
    gas = Gas(N=50, d=d, integrator="euler", sigma_pos=1)
    most_survival = math.comb(50, 2) * (0.5 - math.sqrt(gas.h / (2 * math.pi))) ** (2 * d)
    barrier = d * (1 + math.log(4 / math.sqrt(2 * math.pi * gas.h)))
    assert proved_bounds(gas)["W_b"].value == pytest.approx(barrier / most_survival, rel=1e-4)
