"""Diffusions against closed forms and against the literal simulator.

Each comparison allows five standard errors, which in the normal approximation is a false alarm once in 1.7 million.
There are under 150, and a dozen decay rates also carry a bias of up to one standard error, so fresh seeds would fail
about once in 2,000 runs.
"""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import jn_zeros

from yaglom import Ball, Box, Diffusion, Ellipsoid, Region, fast, oracle
from yaglom.fast.diffusing import jobs

INTERVAL, LINE, SQUARE = Box((-1, 1)), Box((-math.inf, math.inf)), [(-1, 1), (-1, 1)]
DISC_RATE = jn_zeros(0, 1)[0] ** 2 / 2


def standard_error(values):
    return values.std(ddof=1) / math.sqrt(len(values))


def has_mean(values, mean):
    return abs(values.mean() - mean) <= 5 * standard_error(values)


def decay_rates(model, start, dt, particles=1000, settled=1.0, until=3.0):
    """One estimate from each of 100 replicas."""
    run = fast.particles(model, start, particles, particles, [settled, until], dt=dt, replicas=100, seed=1, keep=())
    return -np.diff(run.log_weight)[:, 0] / (until - settled)


@pytest.mark.parametrize(
    ("model", "start", "rate"),
    [
        (Diffusion(INTERVAL), 0, math.pi**2 / 8),
        (Diffusion(Ball()), [0, 0], DISC_RATE),
        (Diffusion(Ball(3, 2, [5, 0, 1]), sigma=2), [5, 0, 1], math.pi**2 / 2),
        (Diffusion(Ball(), lambda x: (0.5, 0), kill=1, branch=3), [0, 0], DISC_RATE + 1 / 8 - 2),
        (Diffusion(Ellipsoid([2, 1]), sigma=1.5), [0, 0], 1.5**2 * 3.5667266 / 2),  # From Mathieu functions.
        (Diffusion(Region(SQUARE, distance="1 - sqrt(x^2 + y^2)")), [0, 0], DISC_RATE),
        (Diffusion(Region(SQUARE, level="1 - x^2 - y^2")), [0, 0], DISC_RATE),
        (Diffusion(Region((-3, 3), level=lambda x: (1 - x[0] ** 2) ** 3)), 0, math.pi**2 / 8),
        (Diffusion(Region((-1, 1), level="sqrt(1 - x^2)")), 0, math.pi**2 / 8),
        (Diffusion(LINE, kill="2*x^2 + 1 + sin(x)", branch="1 + sin(x)"), 0, 1),
    ],
)
def test_decay_rates(model, start, rate):
    assert has_mean(decay_rates(model, start, 0.02, settled=1.6, until=3.6), rate)


def test_a_missing_bridge_is_caught(monkeypatch):
    """A distance that is a billion times too large turns the bridge off, once the check on distances is disarmed."""
    monkeypatch.setattr(jobs, "_REACH_IN_DEVIATIONS", 1e30)
    rates = decay_rates(Diffusion(Region((-9, 9), distance="1e9*(1 - abs(x))")), 0, 0.01)
    assert not has_mean(rates, math.pi**2 / 8)
    assert has_mean(rates, math.pi**2 / 8 / (1 + 0.5826 * math.sqrt(0.01)) ** 2)


def test_the_bias_is_of_first_order():
    """Between the zeros of 2x² − 1, an Ornstein–Uhlenbeck process decays at rate 2."""
    model = Diffusion(Box(("-sqrt(1/2)", "sqrt(1/2)")), "-x")
    coarse, fine = (decay_rates(model, 0, dt, particles=4000) for dt in (0.04, 0.01))
    assert not has_mean(coarse, 2)
    assert 0.7 < math.log((coarse.mean() - 2) / (fine.mean() - 2), 4) < 1.3


def test_ornstein_uhlenbeck_moments_and_time_averages():
    times, x = np.array([0, 0.3333, 1.25]), "x"
    run = fast.particles(
        Diffusion(LINE, lambda x: -x),
        1,
        50,
        50,
        times,
        replicas=200,
        seed=2,
        observables={x: x},
        keep=["positions", "averages"],
    )
    assert np.allclose(run.observables[x], run.positions[..., 0].mean(axis=2), rtol=0, atol=1e-14)
    assert (run.averages[x][:, 0] == 1).all()
    for k in (1, 2):
        assert has_mean(run.observables[x][:, k], math.exp(-times[k]))
        assert has_mean(run.positions[:, k].ravel() ** 2, (1 + math.exp(-2 * times[k])) / 2)
        assert has_mean(run.averages[x][:, k], -np.diff(np.exp(-times))[k - 1] / np.diff(times)[k - 1])


@pytest.mark.parametrize(
    ("n_min", "n_max", "start", "dt", "kill", "branch"),
    [
        (10, 10, [0], 100, 0, 0),
        (2, 2, [0.9, 0], 100, 0, 0),
        (2, 2, [0, 0.9], 0.4, 1, 2),
        (3, 6, [-0.5, 0, 0.2, 0.99], 0.5, 0.5, 3),
        (10, 10, [0.999], 0.3, 0, 1),
        (300, 320, np.linspace(-0.9, 0.9, 310), 100, 2, 4),
    ],
)
def test_many_to_one_is_exact_for_any_step_in_an_interval(n_min, n_max, start, dt, kill, branch):
    """With a constant drift and rates every step is exact, so only a wrong rule or refinement could move the mean."""
    times, start = [0.7, 1.5], np.resize(start, max(n_min, len(start)))
    eigenfunction, growth = "exp(-x/2) * cos(pi*x/2)", branch - kill - math.pi**2 / 8 - 1 / 8
    run = fast.particles(
        Diffusion(INTERVAL, 0.5, kill=kill, branch=branch),
        *(start, n_min, n_max, times),
        dt=dt,
        replicas=400_000 // n_max,
        seed=3,
        observables={"f": eigenfunction},
        keep=(),
    )
    assert ((n_min <= run.sizes) & (run.sizes <= n_max)).all()
    weights = (1 - 1 / n_min) ** run.resamplings * (1 + 1 / n_max) ** run.selections
    assert np.allclose(np.exp(run.log_weight), weights, rtol=1e-10, atol=0)
    for time, sums in zip(times, (weights * run.sizes * run.observables["f"]).T, strict=True):
        expected = math.exp(growth * time) * (np.exp(-start / 2) * np.cos(np.pi * start / 2)).sum()
        assert has_mean(sums, expected)
        assert standard_error(sums) < 0.04 * expected


def test_both_faces_of_a_thin_box_kill():
    """One step as wide as the box. The chance to survive is a Fourier series."""
    slab, odd = Box([(0, 0.01), (-math.inf, math.inf)]), np.arange(1, 20, 2)
    run = fast.particles(Diffusion(slab), [0.005, 0], 1000, 1000, 1.8e-5, dt=1, replicas=4000, seed=4, keep=())
    survival = 4 / np.pi * np.sin(odd * np.pi / 2) / odd @ np.exp(-0.09 * (odd * np.pi) ** 2)
    assert has_mean(np.exp(run.log_weight[:, 0]), survival)


def test_steps_far_wider_than_the_domain_still_give_the_rate_roughly():
    run = fast.particles(Diffusion(INTERVAL), 0, 10, 10, 1000, dt=1000, replicas=20, seed=5)
    assert (np.abs(run.positions) < 1).all()
    assert np.allclose(-run.log_weight / 1000, math.pi**2 / 8, rtol=0.25)


_DOMAINS = [Ball(), Box([(-1, 0.7), (-0.8, math.inf)]), Ellipsoid([1.5, 0.7]), Region(SQUARE, level="0.8 - x - y^2")]
_RATES = st.sampled_from([0, 3, "4*x^2 + 2*(y > 0)"])


@settings(max_examples=8)
@given(
    st.sampled_from(_DOMAINS),
    st.sampled_from([None, ["1 - x", "2*x"]]),
    _RATES,
    _RATES,
    st.integers(2, 3),
    st.integers(0, 2),
)
def test_the_literal_simulator_has_the_same_law(domain, drift, kill, branch, n_min, slack):
    """The oracle's time step moves these means by far less than its standard error."""
    arguments = Diffusion(domain, drift, kill=kill, branch=branch), [0.2, 0.1], n_min, n_min + slack, 0.25
    options = {"seed": 6, "observables": {"x": "x", "square": "x^2 + y^2"}, "keep": ()}
    runs = (
        oracle.particles(*arguments, dt=0.01, replicas=100, **options),
        fast.particles(*arguments, dt=0.002, replicas=10_000, **options),
    )
    for slow, quick in zip(
        *([r.sizes, r.resamplings, r.selections, *r.observables.values()] for r in runs), strict=True
    ):
        assert abs(slow.mean() - quick.mean()) <= 5 * max(slow.std(), quick.std()) * math.sqrt(1 / 100 + 1 / 10_000)
