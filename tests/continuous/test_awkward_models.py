"""Poles, spikes, vanishing noise and late times, against closed forms."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import optimize, special, stats

from yaglom import (
    AccuracyError,
    Box,
    Diffusion,
    GaussianBoxKernel,
    GaussianKernel,
    InputError,
    Kernel,
    ProductKernel,
    Region,
    analyze,
    fast,
    oracle,
)
from yaglom.cli.main import main
from yaglom.models.continuous import kernels
from yaglom.models.fields import Field

CUSUM = GaussianKernel("x - 0.5", 1, (0, 4), lower="hold")
SQUARE = Box([(0, 1), (0, 1)])


def assert_covered(result, name, truth, within):
    assert np.abs(getattr(result, name) / truth - 1).max() <= result.errors[name] <= within


@pytest.mark.parametrize("c", [-0.5, 0.25, 0.5, 1])
def test_a_bessel_process_dies_at_zero_just_when_it_can_get_there(c):
    zero = optimize.brentq(lambda z: special.jv(abs(0.5 - c), z), 2, 4.5)
    assert_covered(fast.qsd(Diffusion(Box((0, 1)), drift=f"{c}/x")), "decay_rate", zero**2 / 2, 1e-10)


def test_a_pole_at_an_end_that_is_not_zero():
    found = fast.absorption(Diffusion(Box((2, 3)), drift="-0.25/(3 - x)"), 2.7)
    assert_covered(found, "mean_time", (0.3**0.5 - 0.3**2) / 1.5, 1e-10)


def test_a_narrow_patch_that_kills_is_not_missed():
    # Survivors' chance is linear outside the patch, and hyperbolic in it.
    middle, half, k = 0.1234, 1e-3, 200**0.5
    left, right, tanh = 1 + middle - half, 1 - middle - half, math.tanh(k * half)
    sides = [[1 + left * k * tanh, -tanh - left * k], [1 + right * k * tanh, tanh + right * k]]
    even, odd = np.linalg.solve(sides, [1, 1])
    found = fast.absorption(Diffusion(Box((-1, 1)), kill=f"100*(abs(x - {middle}) < {half})"), 0)
    assert_covered(found, "killed", (1 - even + odd * tanh) / left, 1e-4)


def test_a_spike_beside_a_node_of_every_mesh_is_not_put_on_it():
    mass, at = 0.1 * math.pi**0.5, 0.1234
    found = fast.absorption(Diffusion(Box((-1, 1)), kill=f"1000*exp(-((x - {at})/1e-4)^2)"), 0)
    assert found.killed == pytest.approx(mass * (1 - at) / (1 + mass * (1 - at**2)), rel=5e-5)


@pytest.mark.parametrize("side", [fast, oracle], ids=["fast", "oracle"])
def test_each_piece_of_a_domain_has_a_qsd(side):
    longer, shorter = side.qsds(Diffusion(Region([(-2, 3)], level="abs(x) - 1"), tolerance=1e-4))
    assert_covered(longer, "decay_rate", math.pi**2 / 8, 1e-4)
    assert_covered(shorter, "decay_rate", math.pi**2 / 2, 1e-4)
    assert longer.density(-1.5) == shorter.density(2) == 0


def test_a_late_time_is_as_good_as_the_rate():
    found = fast.evolve(Diffusion(SQUARE), (0.25, 0.5), 50)
    assert_covered(found, "survival", 16 / math.pi**2 * 0.5**0.5 * math.exp(-50 * math.pi**2), 1e-5)
    assert found.density((0.5, 0.5)) == pytest.approx(math.pi**2 / 4, rel=1e-6)


def test_a_time_that_remembers_the_start_is_not_taken_for_late():
    odd = np.arange(1, 20, 2)
    line = 4 / math.pi * (np.sin(odd * math.pi / 4) / odd) @ np.exp(-0.1 * (odd * math.pi) ** 2 / 2)
    assert_covered(fast.evolve(Diffusion(SQUARE), (0.25, 0.25), 0.1), "survival", line**2, 1e-4)


def test_expectations_of_functions_that_jump_or_kink():
    steady = fast.qsd(CUSUM)
    assert steady.expectation("x > 1.3").value == pytest.approx(1 - steady.cdf(1.3), rel=1e-11)
    value, error = fast.stationary(GaussianKernel("x/2", 1, (-math.inf, math.inf))).expectation("abs(x)")
    assert abs(value - (8 / 3 / math.pi) ** 0.5) <= error < 1e-10


@pytest.mark.parametrize(
    ("mean", "sd", "interval"),
    [(lambda x: x / 2 + 1, lambda x: 0.3 * x, (0, 4)), (lambda x: 0.9 * x + 0.1, lambda x: (1 - x) ** 0.5, (-3, 1))],
)
def test_noise_that_vanishes_at_an_end(mean, sd, interval):
    """Against simulation, with a false alarm once in 15,000."""
    rng, x, steps = np.random.default_rng(4), np.full(20_000, 0.5), []
    while len(x):
        moved = rng.normal(mean(x), sd(x))
        steps.append(len(x))
        x = moved[(moved > interval[0]) & (moved < interval[1])]
    times = np.repeat(np.arange(1, len(steps) + 1), -np.diff(steps, append=0))
    found = fast.absorption(GaussianKernel(mean, sd, interval), 0.5)
    assert found.mean_time == pytest.approx(times.mean(), abs=4 * stats.sem(times))


def test_a_variance_chart_settles_before_its_mesh_is_huge():
    found = fast.absorption(Kernel(lambda x: stats.chi2(4, loc=0.9 * x, scale=0.025), (0, 1.45)), 1)
    assert len(found.chain) < 2_100
    assert found.discretisation_error < 1e-5


def test_a_law_that_fails_is_named():
    with pytest.raises(InputError, match=r"law failed at x = .*'df'"):
        fast.qsd(Kernel(lambda x: stats.t(loc=x), (0, 4)))


def test_digits_refine_the_mesh():
    disc = str(Path(__file__).parents[2] / "examples" / "disc.json")
    (qsd,) = json.loads(CliRunner().invoke(main, ["analyze", disc, "--json", "--digits", "2"]).stdout)["qsds"]
    assert 1e-5 < float(qsd["estimated_discretisation_error"]["decay_rate"]) < 1e-2
    product = ProductKernel(CUSUM, CUSUM)
    assert [factor.tolerance for factor in product.with_tolerance(1e-4).factors] == [5e-5, 5e-5]
    assert product.factors[0].tolerance is None


def test_digits_that_no_mesh_gives_are_noted(monkeypatch):
    monkeypatch.setattr(kernels, "MAX_POINTS", 256)
    rough = Kernel(lambda x: stats.laplace(x / 2), (-3, 3), tolerance=1e-2)
    assert "No mesh gives 12 digits" in str(analyze(rough, digits=12, mixing=False))


def test_a_field_in_many_dimensions():
    field = Field.read([f"-x{axis + 1}" for axis in range(3_000)], "drift", 3_000, 3_000)
    assert field.on(np.arange(3_000.0)[None]).tolist() == [(-np.arange(3_000.0)).tolist()]


def test_a_narrow_band_of_starts_that_die():
    """Steps do not depend on the start outside the band, so a lifetime is 1 over the chance of landing in it."""
    band, lifetime = "(abs(x - 0.777) < 0.02)", 1 / np.diff(stats.norm.cdf([0.757, 0.797]))[0]
    for kernel in GaussianKernel(0, 1, (-3, 3), "hold", "hold", kill=band), GaussianKernel(f"100*{band}", 1, (-9, 9)):
        assert fast.qsd(kernel).mean_lifetime == pytest.approx(lifetime, rel=1e-10)


def test_a_patch_that_no_mesh_of_a_box_resolves_is_refused():
    with pytest.raises(AccuracyError, match="jump or a spike"):
        fast.qsd(GaussianBoxKernel([0, 0], 1, [(-3, 3)] * 2, kill="(x - 0.5)^2 + (y - 0.3)^2 < 0.01"))
