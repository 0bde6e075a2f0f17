"""The intervals of `simulate` cover the truth, and would not with a bias left in. All seeds are fixed.

A check of one interval asks for 99.99% confidence, so that all of them would together fail a sound
simulator for about 1 in 100 other seeds.
"""

import math

import numpy as np
import pytest
from scipy import optimize, stats

from tests.particles.small_models import BRANCHING, KILLED, LINE, exact_rate, surely
from yaglom import (
    Box,
    Diffusion,
    JumpProcess,
    simulate,
)
from yaglom.analysis.particles import estimates, findings, simulation

SEEDS, MOST_MISSES = 20, 5
SLICE = {
    "killed": (KILLED, {"n_min": 10, "until": 20}, exact_rate(KILLED)),
    "branching": (BRANCHING, {"n_min": 10, "n_max": 15, "until": 20}, exact_rate(BRANCHING)),
    "line": (LINE, {"n_min": 10, "until": 10, "dt": 0.05, "replicas": 10}, math.pi**2 / 8),
}


def misses(name, seeds):
    """A refusal counts as a miss."""
    model, options, truth = SLICE[name]
    runs = (simulate(model, seed=seed, **options) for seed in range(seeds))
    return sum(not (run.is_settled and truth in run.decay_rate) for run in runs)


@pytest.mark.parametrize("name", SLICE)
def test_intervals_cover_the_rate(name):
    """If the coverage were just 95%, each case would fail for 1 in 3,000 sets of seeds."""
    assert stats.binom.sf(MOST_MISSES, SEEDS, 0.05) < 1 / 3000
    assert misses(name, SEEDS) <= MOST_MISSES


def leave_in(left_in, monkeypatch):
    """Switch off the correction for one bias, and its allowance."""
    sound, widened = estimates.biases, estimates.Estimate.widened

    def blind(samples, asked):
        return {kind: bias * (kind != left_in) for kind, bias in sound(samples, asked).items()}

    monkeypatch.setattr(estimates, "biases", blind)
    monkeypatch.setattr(estimates.Estimate, "widened", lambda e, kind, by: widened(e, kind, by * (kind != left_in)))


@pytest.mark.parametrize("name", SLICE)
def test_the_same_check_fails_with_the_population_bias_left_in(name, monkeypatch):
    leave_in("population", monkeypatch)
    assert misses(name, SEEDS // 2) > MOST_MISSES


def test_the_time_step_bias_is_found_and_must_be_taken_off(monkeypatch):
    """dX = −X dt + dW has variance 1/2, and Euler's steps have 1/(2 − dt)."""
    spring = Diffusion(Box((-math.inf, math.inf)), "-x")
    options = {"n_min": 400, "replicas": 80, "until": 30, "dt": 0.05, "observables": "x^2", "confidence": 0.999}
    variance = surely(spring, **options).observables["x^2"]
    assert 0.5 in variance
    assert variance.bias["time_step"] == pytest.approx(1 / 1.95 - 0.5, abs=variance.statistical)
    leave_in("time_step", monkeypatch)
    assert 0.5 not in surely(spring, **options).observables["x^2"]


def test_a_thin_zone_of_killing_gets_a_finer_step(monkeypatch):
    """The zone acts as killing at the rate 2δ₀, for which the eigenfunction is sin k(1 − |x|), with tan k = −k/2."""
    model, options = Diffusion(Box((-1, 1)), kill="100 * (abs(x) < 0.01)"), {"n_min": 10, "until": 4, "start": 0.5}
    found = simulate(model, seed=1, **options)
    assert optimize.brentq(lambda k: math.tan(k) + k / 2, 2, 3) ** 2 / 2 in found.decay_rate
    assert "step was divided" in found.notes[0]
    monkeypatch.setattr(simulation, "_MOST_REFINEMENTS", 0)
    assert "give a smaller dt" in simulate(model, seed=1, **options).notes[-1]


def test_a_queue_which_converges_slowly_in_size_and_in_time(monkeypatch):
    queue, rate = JumpProcess([1, -1], [0.5, 1], alive="x > 0"), (1 - math.sqrt(0.5)) ** 2

    def covers():
        return rate in simulate(queue, n_min=100, until=200, seed=3).decay_rate

    assert covers()
    monkeypatch.setattr(findings._Findings, "_is_unbounded", lambda _: False)
    assert not covers()


def test_a_bias_that_falls_slowly_widens_the_interval_and_one_that_stays_is_refused():
    noise, sizes = np.random.default_rng(1).normal(0, 1e-4, (20, 3)), np.array([25, 100, 400])
    for bias in (1 / sizes, sizes**-0.5, np.log(sizes) ** -2.0):
        assert 0 in estimates.extrapolate(noise + bias, 0, 0.9999, 0)
        assert not estimates.has_stalled(noise + bias, 0)
    assert estimates.has_stalled(noise + np.log(sizes), 0)
