"""Kernels on an interval, against published run lengths, closed forms and a quadrature in mpmath."""

import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

from yaglom import AccuracyError, GaussianKernel, InputError, Kernel, NoQSDError, SizeError, fast, mixing, oracle

either_side = pytest.mark.parametrize("side", [fast, oracle], ids=["fast", "oracle"])


def cusum(h, shift=0, **options):
    return GaussianKernel(lambda x: x + shift - 0.5, 1, (0, h), lower="hold", upper="kill", **options)


def ewma(limit, shift=0):
    return GaussianKernel(lambda x: (x + shift) / 2, 0.5, (-limit, limit))


def shiryaev_roberts(shift):
    return Kernel(lambda r: stats.lognorm(1, scale=(1 + r) * math.exp(shift - 0.5)), (0, 560.37))


def printed(text):
    """Equal to within half a unit in the last digit."""
    figures, _, power = text.partition("e")
    return pytest.approx(float(text), abs=0.51 * 10.0 ** (int(power or 0) - len(figures.partition(".")[2])), rel=0)


def covers(found, name, truth, within):
    """The estimate of the error is above the true error, and within the tolerance."""
    return abs(getattr(found, name) / truth - 1) <= found.errors[name] <= within


LUCAS_SACCUCCI = 3.071 / math.sqrt(3)


@either_side
@pytest.mark.parametrize(
    ("kernel", "run_length"),
    [
        (cusum(3), "117.59570423"),
        (cusum(3, 1.5), "3.7491084072"),
        (cusum(4), "335.36757763"),
        (cusum(4, 1), "8.38320213"),
        (ewma(LUCAS_SACCUCCI), "499.90601391"),
        (ewma(LUCAS_SACCUCCI, 0.5), "88.795393208"),
        (ewma(LUCAS_SACCUCCI, 1), "17.476629406"),
        (ewma(LUCAS_SACCUCCI, 2), "3.6279993082"),
        (ewma(2 / math.sqrt(3)), "26.451941589"),
        (ewma(2 / math.sqrt(3), 1.25), "3.5901950075"),
    ],
)
def test_run_lengths_from_zero(side, kernel, run_length):
    assert side.absorption(kernel, start=0).mean_time == printed(run_length)


@pytest.mark.parametrize(
    ("shift", "conditional", "cyclical"),
    [
        # These two were found to 30 digits with mpmath. The others are rounded from double precision.
        (0, "498.769974525", "498.773109276"),
        (0.5, "88.413253814", "88.414284318"),
        (1, "17.317610247", "17.318030291"),
        (2, "3.5765414707", "3.5766735764"),
    ],
)
def test_steady_state_run_lengths_of_the_ewma(shift, conditional, cyclical):
    control, shifted = ewma(LUCAS_SACCUCCI), ewma(LUCAS_SACCUCCI, shift)
    assert fast.absorption(shifted, fast.qsd(control)).mean_time == printed(conditional)
    assert fast.absorption(shifted, fast.stationary(control.restarted_at(0))).mean_time == printed(cyclical)


def test_steady_state_delays_of_shiryaev_roberts():
    control, shifted = shiryaev_roberts(0), shiryaev_roberts(1)
    assert fast.absorption(shifted, fast.qsd(control)).mean_time == printed("9.6381726454")
    assert fast.absorption(shifted, fast.stationary(control.restarted_at(0))).mean_time == printed("9.6435586782")


@either_side
def test_the_cusum_from_its_qsd(side):
    steady = side.qsd(cusum(4))
    assert steady.mean_lifetime == printed("331.14362704")
    assert side.absorption(cusum(4, 1), start=steady).mean_time == printed("7.72186162")


@either_side
def test_a_long_lifetime_keeps_its_digits(side):
    assert side.qsd(cusum(30)).mean_lifetime == printed("6.80635105e13")


def test_a_lifetime_of_1e40_grows_by_e_for_each_unit_of_the_limit():
    """With k = 1/2 the run length is a constant times e^h, less a linear term."""
    assert covers(fast.qsd(cusum(91)), "mean_lifetime", fast.qsd(cusum(50)).mean_lifetime * math.exp(41), 1e-10)


def test_against_a_quadrature_that_shares_no_code():
    with mpmath.workdps(40):
        rule = mpmath.calculus.quadrature.GaussLegendre(mpmath.mp).get_nodes(-2, 3, 5, 140)
        matrix = mpmath.matrix([[w * mpmath.npdf(y, mpmath.sin(x), 0.75) for y, w in rule] for x, _ in rule])
        times = mpmath.lu_solve(mpmath.eye(len(rule)) - matrix, mpmath.ones(len(rule), 1))
        truth = 1 + sum(w * mpmath.npdf(y, mpmath.sin(1), 0.75) * t for (y, w), t in zip(rule, times, strict=True))
    assert covers(fast.absorption(GaussianKernel("sin(x)", 0.75, (-2, 3)), start=1), "mean_time", truth, 1e-10)


@either_side
@pytest.mark.parametrize("barrier", [1, 8, 13.5, 40])
def test_independent_draws_die_by_their_tails(side, barrier):
    with mpmath.workdps(30):
        truth = 1 / mpmath.ncdf(-barrier)
    found = side.qsd(GaussianKernel(0, 1, (barrier - 3, barrier), lower="hold"))
    assert covers(found, "mean_lifetime", truth, 1e-10)


def test_survival_under_the_range_of_floats():
    with mpmath.workdps(30):
        truth = -mpmath.log(mpmath.ncdf(-46) - mpmath.ncdf(-50))
    assert covers(fast.qsd(GaussianKernel(50, 1, (0, 4))), "decay_rate", truth, 1e-10)


def test_an_unlikely_exit_is_not_lost():
    found = fast.absorption(GaussianKernel(0, 1, (-40, 1)), start=0)
    assert found.log_probability["lower"] == pytest.approx(stats.norm.logsf(40) - stats.norm.logsf(1), rel=1e-13)


@either_side
def test_the_stationary_autoregression_on_the_whole_line(side):
    law, truth = (
        side.stationary(GaussianKernel("500 + x/2", 1, (-math.inf, math.inf))),
        stats.norm(1000, (4 / 3) ** 0.5),
    )
    x = np.linspace(995, 1005, 7)
    assert np.abs(law.density(x) - truth.pdf(x)).max() <= law.density_error * truth.pdf(1000) * 2
    assert law.cdf(x) == pytest.approx(truth.cdf(x), abs=1e-10)
    variance = law.expectation("(x - 1000)^2")
    assert abs(variance.value - 4 / 3) <= variance.error < 1e-10
    assert law.atoms == {}


def test_mehlers_kernel_with_killing_inside():
    """Survival e^(−x²/2) and a step N(x, 1) have the eigenfunction e^(−ax²/2), with a = 1 + a/(1 + a)."""
    a = (1 + 5**0.5) / 2
    kernel = GaussianKernel("x", 1, (-12, 12), "hold", "hold", kill="-expm1(-x^2/2)")
    assert covers(fast.qsd(kernel), "survival", (1 + a) ** -0.5, 1e-10)
    h = fast.eigenfunction(kernel)
    assert h.at(1.5).values / h.at(0).values == pytest.approx(math.exp(-a * 1.5**2 / 2), rel=1e-10)


@pytest.mark.parametrize("threshold", [0.3, 0.0, 1e-4, 1.4999])
def test_a_jump_in_the_mean_is_found(threshold):
    """Only the side of the threshold matters, so the chain has two states."""
    cells = np.diff(stats.norm(np.array([[-1], [0.5]])).cdf([-3, threshold, 3]))
    kernel = GaussianKernel(lambda x: 0.5 if x > threshold else -1, 1, (-3, 3))
    assert covers(fast.qsd(kernel), "survival", np.linalg.eigvals(cells).max(), 1e-10)


@pytest.mark.parametrize("width", [1.0, 3.7])
def test_laplace_steps_against_their_closed_form(width):
    """The eigenfunction is cos ωx with ω tan(ω·width/2) = 1, and the mean time is a parabola."""
    omega = optimize.brentq(lambda w: w * math.tan(w * width / 2) - 1, 1e-9, math.pi / width - 1e-9, xtol=1e-15)
    kernel, half = Kernel(stats.laplace, (-width / 2, width / 2)), width / 2
    assert covers(fast.qsd(kernel), "survival", 1 / (1 + omega**2), 1e-6)
    assert covers(fast.absorption(kernel, start=0.3), "mean_time", 1 + half + (half**2 - 0.09) / 2, 1e-6)


def test_an_exponential_cusum_against_its_closed_form():
    h, k, x = 2, 2.5, 0.77
    kernel = Kernel(lambda x: stats.expon(x - k), (0, h), lower="hold")
    assert covers(fast.absorption(kernel, x), "mean_time", math.exp(h) * (1 + math.exp(k) - h) - math.exp(x), 1e-6)


def test_uniform_steps_that_only_go_up():
    kernel = Kernel(stats.uniform, (0, 1.7))
    assert covers(fast.absorption(kernel, 0), "mean_time", math.exp(1.7) - 0.7 * math.exp(0.7), 1e-6)


def test_each_way_to_give_a_law_agrees():
    expected, ends = fast.qsd(cusum(4)).decay_rate, {"interval": (0, 4), "lower": "hold"}
    norm = stats.norm(-0.5)
    for kernel in [
        GaussianKernel("x - 1/2", "1", **ends),
        Kernel(lambda x: stats.norm(x - 0.5), **ends),
        Kernel(lambda x: stats.Normal(mu=x - 0.5), **ends),
        Kernel(lambda x: stats.Normal(mu=math.fsum([x, -0.5])), **ends),
        Kernel.from_functions(*(lambda x, y, f=f: f(y - x) for f in (norm.pdf, norm.cdf, norm.sf)), **ends),
    ]:
        assert fast.qsd(kernel).decay_rate == pytest.approx(expected, rel=1e-12)


@either_side
def test_survival_sums_to_the_mean_time_and_starts_with_the_tails(side):
    kernel = cusum(4, 1)
    found = side.evolve(kernel, 1, range(150))
    assert found.survival.sum() == pytest.approx(side.absorption(kernel, 1).mean_time, rel=1e-11)
    assert found.extinction[:2] == pytest.approx([0, stats.norm.sf(2.5)], rel=1e-12)
    first, second, late = (side.evolve(cusum(4), 1, time) for time in (1, 2, 200))
    assert first.density(2) == pytest.approx(stats.norm.pdf(1.5) / stats.norm.cdf(3.5), rel=1e-11)
    assert second.cdf(4) == pytest.approx(1, rel=1e-11)
    assert late.atoms[0] == pytest.approx(side.qsd(cusum(4)).atoms[0], rel=1e-10)


@pytest.mark.parametrize("law", [stats.uniform(1, 1.3), stats.triang(0.3, 0, 4), stats.norm(2, 0.01)])
def test_a_start_from_scipy_is_the_average_over_points(law):
    times = fast.absorption(cusum(4))
    low, high = law.ppf([1e-15, 1 - 1e-15])
    truth = integrate.quad(lambda x: times.at(x).mean_time * law.pdf(x), low, high, points=[1.2], epsrel=1e-12)[0]
    assert fast.absorption(cusum(4), law).mean_time == pytest.approx(truth, rel=1e-10)


def test_a_wide_qsd_starts_a_narrow_kernel():
    wide, narrow = fast.qsd(GaussianKernel(0, 3, (-1, 1))), GaussianKernel("x", 0.03, (-1, 1))
    truth = fast.absorption(narrow, stats.truncnorm(-1 / 3, 1 / 3, scale=3)).mean_time
    assert covers(fast.absorption(narrow, wide), "mean_time", truth, 1e-10)


def test_the_enclosure_is_of_the_matrix_and_says_so():
    found = oracle.qsd(cusum(4), digits=40)
    assert oracle.qsd(found.chain, digits=60).decay_rate in found.enclosure.decay_rate
    assert (found.matrix.digits, found.is_certified, fast.qsd(cusum(4)).enclosure) == (40, False, None)
    assert "estimated discretisation error" in repr(found)
    assert "only the answer for that matrix is enclosed" in repr(found)


def test_the_block_bound_is_the_ratio_of_densities_at_the_corners():
    """From x and x' the densities at y differ most at the ends, by e^(2ρ)/1 when ρ ≤ 1."""
    kernel = GaussianKernel("x/2", 1, (-1, 1))
    for side in (fast, oracle):
        bounds = side.best_block_bounds(kernel, 1)
        assert float(bounds.C / bounds.c) == pytest.approx(math.e, rel=1e-9)
    found = mixing(kernel)
    assert found.true_steps <= found.bounds["block"].steps <= fast.block_mixing_steps(kernel, "1e-6", m=1).steps
    assert "only estimate the continuum" in repr(found)


@settings(max_examples=15)
@given(st.floats(-0.9, 1), st.floats(-1, 1), st.floats(0.5, 2), st.floats(0.5, 5), st.sampled_from(["kill", "hold"]))
def test_fast_agrees_with_the_oracle(slope, shift, sd, width, lower):
    kernel = GaussianKernel(lambda x: slope * x + shift, sd, (-1, width), lower)
    for ask, name in [
        (lambda side: side.qsd(kernel), "decay_rate"),
        (lambda side: side.absorption(kernel), "mean_time"),
        (lambda side: side.eigenfunction(kernel), "values"),
        (lambda side: side.evolve(kernel, 0, 5), "extinction"),
    ]:
        assert getattr(ask(fast), name) == pytest.approx(getattr(ask(oracle), name), rel=1e-10)


def with_density(density):
    return Kernel.from_functions(density, lambda x, y: stats.norm.cdf(y), lambda x, y: stats.norm.sf(y), (-4, 4))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: GaussianKernel("x", 1, (2, 2)), "interval is empty"),
        (lambda: GaussianKernel("x", 1, (0, math.nan)), "interval must be a finite number"),
        (lambda: GaussianKernel("x", 1, (0, 1), lower="reflect"), "lower must be 'kill' or 'hold'"),
        (lambda: GaussianKernel("x + k", 1, (0, 1)), "mean: .* uses k"),
        (lambda: GaussianKernel("log(x)", 1, (-1, 1)), "mean is nan at -"),
        (lambda: GaussianKernel("x", "x", (-1, 1)), "sd is -.* must be positive"),
        (lambda: GaussianKernel("x", 1, (0, 1), kill=2), "kill is 2 at .* at most 1"),
        (lambda: GaussianKernel("x", 1, (0, 1), tolerance=0), "tolerance must be at least"),
        (lambda: GaussianKernel("x", 1, (-math.inf, 1)), "lower end is infinite, but steps do not come back"),
        (lambda: Kernel(stats.poisson, (1, 4)), "makes a Chain"),
        (lambda: with_density(lambda x, y: stats.norm.pdf(y) - 0.01), "the density is -0.00.* at y = "),
        (lambda: with_density(lambda x, y: np.sqrt(y)), "the density is nan"),
        (lambda: with_density(lambda x, y: 1.2 * stats.norm.pdf(y)), "integrates to 1.1999.* above 1"),
        (lambda: with_density(lambda x, y: 0.9999 * stats.norm.pdf(y)), "where its tails give"),
    ],
)
def test_bad_kernels_are_named(build, message):
    with pytest.raises(InputError, match=message):
        fast.qsd(build())


def test_bad_questions_are_named():
    for start, message in [
        (5, "5 is outside"),
        ([1, 2], "one point"),
        (stats.norm(), "outside 0 to 4"),
        ("a", "be a point"),
    ]:
        with pytest.raises(InputError, match=message):
            fast.absorption(cusum(4), start)
    with pytest.raises(NoQSDError, match="can die"):
        fast.stationary(cusum(4))
    with pytest.raises(SizeError, match="too narrow"):
        fast.qsd(GaussianKernel("x", 1e-5, (0, 1)))


def test_refinement_that_does_not_converge_raises(monkeypatch):
    monkeypatch.setattr("yaglom.models.continuous.kernels.MAX_POINTS", 256)
    with pytest.raises(AccuracyError, match=r"did not converge to 1e-11: on 256 points.* estimated relative error is"):
        fast.qsd(Kernel(stats.laplace, (0, 3), tolerance=1e-11))
