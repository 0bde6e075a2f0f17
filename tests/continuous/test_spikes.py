"""Spikes that every plain mesh steps over, and probabilities far under the tolerance, against closed forms."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from yaglom import (
    AccuracyError,
    Box,
    Diffusion,
    GaussianBoxKernel,
    GaussianKernel,
    Kernel,
    NoQSDError,
    SizeError,
    fast,
)
from yaglom.models.continuous.ranges import ranges
from yaglom.models.fields import Field

AT, LINE, UNIT = 0.777, (-math.inf, math.inf), Box((0, 1))


def assert_covered(result, name, truth, within):
    assert abs(result.quantity(name).values(name) / truth - 1) <= result.errors[name] <= within


@pytest.mark.parametrize(
    ("kernel", "half"),
    [
        (GaussianKernel(0, 1, LINE, kill=f"(x > {AT} - 1e-9) * (x < {AT} + 1e-9)"), 1e-9),
        (GaussianKernel(0, 1, LINE, kill=lambda x: abs(x - AT) < 2e-5), 2e-5),
        (GaussianKernel(f"100 * (abs(x - {AT}) < 1e-6)", 1, (-12, 12)), 1e-6),
        (Kernel(lambda x: stats.norm(100 * (abs(x - AT) < 2e-5)), (-12, 12)), 2e-5),
    ],
)
def test_a_band_that_kills(kernel, half):
    """Outside the band steps do not depend on the start, so a lifetime is 1 over the chance of landing in it."""
    assert_covered(fast.qsd(kernel), "mean_lifetime", 1 / (2 * half * stats.norm.pdf(AT)), 1e-14 / half)


@pytest.mark.parametrize("kill", [f"exp(-((x - {AT})/1e-5)^2)", lambda x: math.exp(-(((x - AT) / 1e-5) ** 2))])
def test_a_smooth_spike(kill):
    chance = 1e-5 / math.sqrt(2 + 1e-10) * math.exp(-(AT**2) / (2 + 1e-10))
    assert_covered(fast.qsd(GaussianKernel(0, 1, LINE, kill=kill)), "mean_lifetime", 1 / chance, 1e-9)


def test_killing_past_the_cut_of_an_infinite_end():
    assert_covered(fast.qsd(GaussianKernel(0, 1, LINE, kill="x > 12")), "mean_lifetime", 1 / stats.norm.sf(12), 1e-10)


def test_rounding_in_a_formula_is_no_spike():
    assert len(fast.qsd(GaussianKernel("x/2", 1, (-30, 30), kill="1 - tanh(x)^2")).points) < 400


def test_spikes_past_the_limits_are_refused():
    with pytest.raises(AccuracyError, match=r"spike at 0\.777 that is 2\.0e-12 wide"):
        fast.qsd(GaussianKernel(0, 1, (-3, 3), kill=f"abs(x - {AT}) < 1e-12"))
    with pytest.raises(SizeError, match="more jumps and spikes"):
        fast.qsd(GaussianKernel(0, 1, (-3, 3), kill="sin(1000*x) > 0"))


def test_a_thin_patch_that_kills_a_diffusion():
    """The patch acts as a point, up to a share of about its width."""
    found = fast.absorption(Diffusion(Box((-1, 1)), kill="1e7 * (abs(x - 0.1234) < 1e-8)"), 0)
    assert_covered(found, "killed", 0.2 * (1 - 0.1234) / (1 + 0.2 * (1 - 0.1234**2)), 1e-6)


@pytest.mark.parametrize("kill", ["x < 1e-6", "x > 1 - 1e-6", lambda p: p[0] < 1e-6, lambda p: p[0] > 1 - 1e-6])
def test_a_thin_patch_against_a_wall(kill):
    """From the middle, the time spent at a distance d from a wall has the density d."""
    assert_covered(fast.absorption(Diffusion(UNIT, kill=kill), 0.5), "killed", 1e-12 / 2, 1e-6)


def test_a_thin_patch_of_drift():
    """Across the patch the slope of the mean time falls by a factor e, and elsewhere its curvature is −2."""
    slope = (0.3**2 + 0.7**2 + 2 * 0.3 * 0.7 / math.e) / (0.3 + 0.7 / math.e)
    found = fast.absorption(Diffusion(UNIT, drift="2.5e7 * (abs(x - 0.3) < 1e-8)"), 0.2)
    assert_covered(found, "mean_time", slope * 0.2 - 0.2**2, 1e-6)


def test_a_kink_in_a_rate_costs_no_digits():
    rate = -special.ai_zeros(1)[1][0] / 2 ** (1 / 3)
    assert_covered(fast.qsd(Diffusion(Box((-13, 17)), kill="abs(x)")), "decay_rate", rate, 1e-10)


DOT = "((x - 0.5)^2 + (y - 0.3)^2 < 1e-7)"


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (Diffusion(Box([(0, 1)] * 2), kill=f"1e6 * {DOT}"), "kill"),
        (GaussianBoxKernel([0, 0], 1, [(-5, 5)] * 2, kill=DOT), "kill"),
        (GaussianBoxKernel([f"50 * {DOT}", 0], 1, [(-5, 5)] * 2), "mean"),
    ],
)
def test_a_dot_in_the_plane_is_refused_with_its_place(model, name):
    with pytest.raises(AccuracyError, match=rf"{name} has a spike near \(0\.(50|49)\d*, 0\.(30|29)"):
        fast.qsd(model)


@given(
    text=st.sampled_from(
        ["sin(3*x)*cos(x)", "abs(x)^1.5 - x^3", "tan(x)/(x - 1)", "(x > 1)*exp(-x^2)", "max(x, x^-2)"]
    ),
    low=st.floats(-5, 5),
    width=st.floats(0, 4),
)
def test_ranges_hold_every_value(text, low, width):
    field = Field.read(text, "f", 1)
    (least,), (most,) = ranges(field.formulas[0], np.array([[low]]), np.array([[low + width]]))
    values = field.unchecked(np.linspace(low, low + width, 200)[:, None])
    values = values[np.isfinite(values)]
    slack = 1e-12 * (1 + np.abs(values))
    assert ((least <= values + slack) & (values - slack <= most)).all()


def test_an_early_extinction_has_relative_digits():
    truth = 2 * (stats.norm.sf(0.4 / 0.005**0.5) + stats.norm.sf(0.6 / 0.005**0.5))
    assert_covered(fast.evolve(Diffusion(UNIT), 0.4, 0.005), "extinction", truth, 1e-6)


def test_an_extinction_with_no_right_digit_is_not_given():
    found = fast.evolve(Diffusion(UNIT), 0.4, 0.0005)
    assert found.survival == pytest.approx(1)
    assert "under 1e-" in repr(found)
    with pytest.raises(AccuracyError, match="gives a digit"):
        _ = found.extinction


def test_a_rare_way_out_has_relative_digits():
    found = fast.absorption(Diffusion(Box((-1, 1)), kill=45_000), 0.3)
    assert_covered(found, "boundary", math.cosh(90) / math.cosh(300), 1e-6)


@pytest.mark.parametrize("law", [stats.uniform, stats.expon])
def test_a_walk_that_only_rises_has_no_qsd(law):
    kernel = Kernel(law, (0, 4))
    assert fast.qsds(kernel) == []
    for question in fast.qsd, fast.eigenfunction:
        with pytest.raises(NoQSDError, match="never lead back"):
            question(kernel)


@pytest.mark.parametrize("slope", [-0.99, 0.99])
def test_a_slow_autoregression_with_an_infinite_end(slope):
    found = fast.qsd(GaussianKernel(f"{slope}*x", 1, (-math.inf, 20)))
    assert len(found.points) < 500
    far = fast.qsd(GaussianKernel(f"{slope}*x", 1, (-90, 20), "hold"))
    assert found.mean_lifetime == pytest.approx(far.mean_lifetime, rel=1e-10)


def test_a_functions_own_rounding_is_no_spike():
    def single(x):
        return np.float32(x) / 2

    truth = fast.qsd(GaussianKernel("x / 2", 1, (0, 4))).decay_rate
    assert fast.qsd(GaussianKernel(single, 1, (0, 4), tolerance=1e-5)).decay_rate == pytest.approx(truth, rel=1e-6)
    truth = fast.qsd(GaussianKernel("x / 2", 1, (0, 4), kill="2 * (sin(x / 2) / x)^2")).decay_rate
    assert_covered(fast.qsd(GaussianKernel("x / 2", 1, (0, 4), kill="(1 - cos(x)) / x^2")), "decay_rate", truth, 1e-4)


def test_two_kinks_side_by_side_cost_no_digits():
    truth = fast.qsd(Diffusion(UNIT, kill="2 * abs(x - 0.3)")).decay_rate
    assert_covered(fast.qsd(Diffusion(UNIT, kill="abs(x - 0.3) + abs(x - 0.3 - 1e-12)")), "decay_rate", truth, 1e-9)


def test_a_tall_sliver_counts_on_any_background():
    with pytest.raises(AccuracyError, match="floats cannot place"):
        fast.qsd(Diffusion(UNIT, kill="1 + 1e13 * (abs(x - 0.3) < 1e-13)"))
    with pytest.raises(AccuracyError, match="floats cannot place"):
        fast.qsd(GaussianKernel("x / 2 + 20 * (abs(x - 0.3) < 1e-13)", 1, (-10, 10)))
