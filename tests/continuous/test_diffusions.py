"""Diffusions against closed forms. Each answer must be close, and within its own estimate of the error."""

import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, special

from yaglom import (
    AccuracyError,
    Ball,
    Box,
    Diffusion,
    Ellipsoid,
    InputError,
    Region,
    SeveralQSDsError,
    SizeError,
    fast,
    oracle,
)
from yaglom.models.continuous.grids import meshes

PI = math.pi
DISC, L_SHAPE = 5.783185962946784, 9.6397238440219
UNIT = Box((0, 1))
THREE_SQUARES = Region([(-1, 1), (-1, 1)], level="max(-x, -y)")


def assert_covered(result, name, truth, within):
    error = np.abs(np.array(getattr(result, name) / truth, dtype=float) - 1).max()
    assert error <= result.errors[name]
    assert error <= within


def turned(level, angle=0.4321, center=(0.123, -0.217)):
    """A shape at an angle and an offset that no grid suits, in bounds with room to spare."""
    cos, sin = math.cos(angle), math.sin(angle)

    def moved(point):
        x, y = point[0] - center[0], point[1] - center[1]
        return level(cos * x + sin * y, cos * y - sin * x)

    return Region([(-2.1, 2.3), (-1.9, 2)], level=moved)


@pytest.fixture(scope="module")
def disc():
    return fast.qsd(Diffusion(Ball()))


def test_the_disc_to_six_decimals(disc):
    assert abs(2 * disc.decay_rate - DISC) < 1e-6
    assert abs(2 * disc.decay_rate / DISC - 1) <= disc.discretisation_error <= 1e-6
    assert disc.chain.states[-1] == "boundary"


def test_the_density_in_the_disc_up_to_its_edge(disc):
    zero, angles = math.sqrt(DISC), np.linspace(0, 6, 50)
    for radius, within in [(0, 1e-5), (0.55, 1e-5), (0.98, 2e-3), (1 - 1e-9, 2e-3)]:
        truth = zero * special.j0(zero * radius) / (2 * PI * special.j1(zero))
        points = radius * np.column_stack([np.cos(angles), np.sin(angles)])
        assert disc.density(points) == pytest.approx(truth, rel=within, abs=0)
    assert disc.density((0.8, 0.7)) == 0
    value, error = disc.expectation("x^2 + y^2")
    assert abs(value - (1 - 4 / DISC)) <= error < 1e-5


def test_the_l_shape_to_four_decimals():
    found = fast.qsd(Diffusion(THREE_SQUARES))
    assert abs(2 * found.decay_rate - L_SHAPE) < 1e-4
    assert_covered(found, "decay_rate", L_SHAPE / 2, 1e-6)


def test_flat_walls_are_found_wherever_they_stand():
    shifted = Region(
        [(-3, 3), (-2, 4)], level="min(min(1 - abs(x - 0.137), 1 - abs(y - 0.71)), max(0.137 - x, y - 0.71))"
    )
    assert_covered(fast.qsd(Diffusion(shifted)), "decay_rate", L_SHAPE / 2, 1e-6)


@pytest.mark.parametrize(
    ("model", "rate", "within"),
    [
        (Diffusion(UNIT), PI**2 / 2, 1e-11),
        (Diffusion(Ball(1, 2, [5]), drift=-3, sigma=0.5, kill=2), PI**2 / 128 + 18 + 2, 1e-10),
        (Diffusion(Region((-9, 9), level="2 - x^2")), PI**2 / 16, 1e-11),
        (Diffusion(UNIT, drift="1/x"), PI**2 / 2, 1e-10),
        (Diffusion(UNIT, branch=7), PI**2 / 2 - 7, 1e-10),
        (Diffusion(Box([(0, 1), (-1, 1.3)]), drift=[1, -2]), PI**2 * (1 + 1 / 2.3**2) / 2 + 2.5, 1e-9),
        (Diffusion(Box([(0, 1), (0, 1), (0, 2)]), tolerance=1e-4), PI**2 * 9 / 8, 1e-6),
        (Diffusion(Ball(3), tolerance=1e-2), PI**2 / 2, 1e-3),
        (Diffusion(Ball(2, 2, (3, 1)), drift=[1, 1], tolerance=1e-4), DISC / 8 + 1, 1e-4),
        # A swirl has no potential, and leaves the radius alone.
        (Diffusion(Ball(), drift=lambda p: [-3 * p[1], 3 * p[0]], tolerance=1e-4), DISC / 2, 1e-4),
        (Diffusion(turned(lambda x, y: 1 - x * x - y * y)), DISC / 2, 2e-7),
        (Diffusion(turned(lambda x, y: np.minimum(1 - abs(x), 0.5 - abs(y))), tolerance=1e-4), PI**2 * 5 / 8, 1e-4),
        (
            Diffusion(
                turned(lambda x, y: np.minimum(1 - np.maximum(abs(x), abs(y)), -np.minimum(x, y))), tolerance=1e-2
            ),
            L_SHAPE / 2,
            2e-3,
        ),
    ],
    ids=repr,
)
def test_rates(model, rate, within):
    assert_covered(fast.qsd(model), "decay_rate", rate, within)


def ornstein_uhlenbeck_rate(sigma, dim):
    """In the unit ball with drift −x, the eigenfunction is Kummer's M(−rate/2, dim/2, r²/σ²)."""
    with mpmath.workdps(150):
        z, b = 1 / mpmath.mpf(sigma) ** 2, mpmath.mpf(dim) / 2
        return float(mpmath.findroot(lambda rate: mpmath.hyp1f1(-rate / 2, b, z), (0, mpmath.exp(-z)), verify=False))


@pytest.mark.parametrize(
    ("domain", "sigma", "copies", "dim", "tolerance"),
    [
        (Box((-1, 1)), 1, 1, 1, None),
        (Box((-1, 1)), 0.16, 1, 1, None),
        (Box((-1, 1)), 0.08, 1, 1, None),
        (Box([(-1, 1)] * 2), 0.16, 2, 1, 1e-4),
        (Ball(), 0.16, 1, 2, 1e-2),
    ],
)
def test_a_well_however_deep(domain, sigma, copies, dim, tolerance):
    found = fast.qsd(Diffusion(domain, lambda p: -p, sigma=sigma, tolerance=tolerance))
    assert_covered(found, "decay_rate", copies * ornstein_uhlenbeck_rate(sigma, dim), tolerance or 1e-10)


def test_killing_that_jumps():
    def mismatch(rate):
        left, right = math.sqrt(2 * rate), math.sqrt(2 * (rate - 2))
        return left / math.tan(0.37 * left) + right / math.tan(0.63 * right)

    found = fast.qsd(Diffusion(UNIT, kill="2 * (x > 0.37)"))
    assert_covered(found, "decay_rate", optimize.brentq(mismatch, 5, 7, xtol=1e-14), 1e-8)


def test_functions_on_an_interval():
    model, x = Diffusion(UNIT, drift=2), np.array([1e-9, 0.123, 0.5, 0.99999])
    qsd, mass = fast.qsd(model), PI * (1 + math.e**2) / (4 + PI**2)
    assert qsd.density(x) == pytest.approx(np.exp(2 * x) * np.sin(PI * x) / mass, rel=1e-8, abs=0)
    below = integrate.quad(lambda y: math.exp(2 * y) * math.sin(PI * y) / mass, 0, 0.4)[0]
    assert qsd.cdf([-1, 0.4, 2]) == pytest.approx([0, below, 1], abs=1e-10)
    assert_covered(fast.eigenfunction(model).at(x), "values", 2 * mass * np.exp(-2 * x) * np.sin(PI * x), 1e-8)
    assert_covered(fast.absorption(model).at(x), "mean_time", (np.expm1(-4 * x) / math.expm1(-4) - x) / 2, 1e-8)


def test_the_two_ways_to_end():
    found = fast.absorption(Diffusion(Box((-1, 1)), kill=2), 0.3)
    leaves = math.cosh(0.6) / math.cosh(2)
    assert found.probability["boundary"] == pytest.approx(leaves, rel=1e-10)
    assert_covered(found, "killed", 1 - leaves, 1e-10)
    assert_covered(found, "mean_time", (1 - leaves) / 2, 1e-10)


@pytest.mark.parametrize("point", [(1, 2), (1.31, 1.77), (2.19999, 2.39999)])
def test_the_mean_time_in_an_ellipse(point):
    ellipse = Ellipsoid((2, 0.5), (1, 2))
    truth = ellipse.level(np.array([point]))[0] / (1 / 4 + 4)
    assert fast.absorption(Diffusion(ellipse), point).mean_time == pytest.approx(truth, rel=1e-9, abs=0)


def test_the_mean_time_in_a_triangle():
    def sides(x, y):
        return np.array([y + 0.5, 0.5 - y / 2 + x * 0.75**0.5, 0.5 - y / 2 - x * 0.75**0.5])

    model = Diffusion(turned(lambda x, y: sides(x, y).min(axis=0), angle=0, center=(0, 0)), tolerance=1e-4)
    for point in [(0.1, 0.2), (0.3, -0.4999)]:
        assert_covered(fast.absorption(model, point), "mean_time", sides(*point).prod() * 4 / 3, 1e-4)


def interval_survival(x, time):
    k = PI * np.arange(1, 400, 2)
    return (4 / k * np.sin(k * x) * np.exp(-k * k * time / 2)).sum()


@pytest.mark.parametrize("x", [0.3141, 1e-6])
def test_a_survival_curve_on_an_interval(x):
    times = [0.05, 0.3, 1]
    found, truth = fast.evolve(Diffusion(UNIT), x, times), np.array([interval_survival(x, t) for t in times])
    assert_covered(found, "survival", truth, 1e-8)
    assert_covered(found, "extinction", 1 - truth, 1e-8)


def test_the_law_at_a_time():
    k, y = PI * np.arange(1, 60)[:, None], np.array([0.01, 0.4, 0.9])
    truth = (2 * np.sin(0.3 * k) * np.sin(k * y) * np.exp(-k * k * 0.05)).sum(axis=0) / interval_survival(0.3, 0.1)
    assert fast.evolve(Diffusion(UNIT), 0.3, 0.1).density(y) == pytest.approx(truth, rel=1e-8)


def test_a_survival_curve_in_the_disc():
    zeros, times = special.jn_zeros(0, 60)[:, None], np.array([0.01, 0.1, 0.3])
    truth = (2 / (zeros * special.j1(zeros)) * special.j0(zeros / 2) * np.exp(-(zeros**2) * times / 2)).sum(axis=0)
    assert_covered(fast.evolve(Diffusion(Ball()), (0.3, 0.4), times), "survival", truth, 2e-4)


def test_the_mass_of_a_branching_diffusion():
    found = fast.evolve(Diffusion(UNIT, branch=6), 0.5, 0.4)
    assert_covered(found, "survival", interval_survival(0.5, 0.4) * math.exp(2.4), 1e-8)


def test_one_models_qsd_starts_another():
    inner = fast.qsd(Diffusion(Ball(), tolerance=1e-4))
    assert_covered(fast.absorption(Diffusion(Ball(radius=2)), inner), "mean_time", (3 + 4 / DISC) / 2, 1e-5)
    own = fast.qsd(Diffusion(UNIT, drift=1))
    assert_covered(fast.evolve(Diffusion(UNIT, drift=1), own, 0.2), "survival", math.exp(-0.1 * (PI**2 + 1)), 1e-8)
    with pytest.raises(InputError, match="is outside"):
        fast.absorption(Diffusion(Ball(radius=0.5)), inner)


def test_a_domain_in_pieces():
    two_discs = Region([(-3, 3), (-2, 2)], level="max(1 - (x + 1.01)^2 - y^2, 0.64 - (x - 0.81)^2 - y^2)")
    model = Diffusion(two_discs, tolerance=1e-3)
    with pytest.raises(SeveralQSDsError, match="give start="):
        fast.qsd(model)
    smaller = fast.qsd(model, (0.02, 0))
    assert_covered(smaller, "decay_rate", DISC / 1.28, 1e-3)
    assert smaller.density((-0.02, 0)) == 0
    assert fast.absorption(model).at([(-1.01, 0), (0.81, 0)]).mean_time == pytest.approx([0.5, 0.32], rel=1e-3)


def test_a_neck_that_coarse_meshes_cut_does_not_make_pieces():
    level = "max(max(1 - (x + 1.3)^2 - y^2, 0.25 - (x - 1)^2 - y^2), min(0.04 - abs(y - 0.1), 1 - abs(x)))"
    found = fast.qsd(Diffusion(Region([(-3, 3), (-2, 2)], level=level), tolerance=1e-2))
    assert 0.99 * DISC < 2 * found.decay_rate < DISC


@pytest.mark.parametrize(
    ("model", "error", "words"),
    [
        (Diffusion(Region([(0, 1)] * 2, level="x - 2")), InputError, "is empty"),
        (Diffusion(Box((0, math.inf))), InputError, "unbounded"),
        (Diffusion(Box((1e9, 1e9 + 1))), InputError, "shift it"),
        (Diffusion(Ball(4)), SizeError, "4 dimensions"),
        (Diffusion(Ball(), drift=[1, 0], sigma=1e-4), SizeError, "drift is so strong"),
        (Diffusion(UNIT, sigma=1e-200), SizeError, "rescale"),
        (Diffusion(UNIT, kill="x - 0.5"), InputError, r"kill is -0\.\d+ at 0\.\d+; it must be at least 0"),
        (Diffusion(Ball(), branch="log(x)^2"), InputError, "branch is nan at"),
        (Diffusion(Ball(), drift=["sqrt(y)", 0]), InputError, r"drift is \(nan, 0\) at"),
    ],
)
def test_bad_models(model, error, words):
    with pytest.raises(error, match=words):
        fast.qsd(model)


def test_a_start_outside():
    with pytest.raises(InputError, match=r"start: \(0.5, 0.5\) is outside"):
        fast.absorption(Diffusion(THREE_SQUARES), (0.5, 0.5))


def test_a_tolerance_out_of_reach(monkeypatch):
    monkeypatch.setitem(meshes.EFFORTS, 2, meshes.EFFORTS[2]._replace(most=6_000))
    with pytest.raises(AccuracyError, match="did not converge to 1e-10"):
        fast.qsd(Diffusion(Ball(), tolerance=1e-10))


@settings(max_examples=6)
@given(
    domain=st.sampled_from([UNIT, Box([(0, 1), (0, 1)]), Ellipsoid((0.6, 0.5), (0.5, 0.4))]),
    pull=st.floats(-2, 2),
    sigma=st.floats(0.8, 2),
    kill=st.integers(0, 3),
    x=st.floats(0.2, 0.7),
)
def test_fast_against_the_oracle(domain, pull, sigma, kill, x):
    tolerance = None if domain.dim == 1 else 1e-2
    model = Diffusion(domain, lambda p: pull * p[::-1], sigma=sigma, kill=f"{kill} * x^2", tolerance=tolerance)
    point = np.full(domain.dim, x)
    found, true = fast.qsd(model), oracle.qsd(model, digits=15)
    assert found.decay_rate == pytest.approx(true.decay_rate, rel=1e-10)
    assert found.density(point) == pytest.approx(true.density(point), rel=1e-9)
    assert true.enclosure is not None
    assert found.enclosure is None
    found, true = fast.absorption(model, point), oracle.absorption(model, point, digits=15)
    assert found.mean_time == pytest.approx(true.mean_time, rel=1e-10)
