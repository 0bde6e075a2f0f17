"""Kernels on a box, against closed forms and against kernels on an interval."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from yaglom import (
    AccuracyError,
    BoxKernel,
    GaussianBoxKernel,
    GaussianKernel,
    InputError,
    Kernel,
    ProductKernel,
    SizeError,
    fast,
    oracle,
)

SQUARE = [(0, 1), (0, 1)]
CUSUM = GaussianKernel("x - 0.5", 1, (0, 4), lower="hold")
AUTOREGRESSION = "exp(-(y1 - x1/2)^2/2 - (y2 - 0.3*x2)^2/2.42) / (2.2*pi)"


def assert_covered(result, name, truth, within):
    error = np.abs(getattr(result, name) / truth - 1).max()
    assert error <= min(result.errors[name], within)


def independent_pair(half):
    return GaussianKernel("x/2", 1, (-half, half)), GaussianKernel("0.3*x", 1.1, (-half, half + 1))


def three_ways(half):
    bounds = [(-half, half), (-half, half + 1)]

    def leave(x):
        first = stats.norm.sf(half - x[0] / 2) + stats.norm.sf(half + x[0] / 2)
        second = stats.norm.sf((half + 1 - 0.3 * x[1]) / 1.1) + stats.norm.sf((half + 0.3 * x[1]) / 1.1)
        return first + second - first * second

    return [
        ProductKernel(*independent_pair(half)),
        GaussianBoxKernel(["x/2", "0.3*y"], [1, 1.1], bounds),
        BoxKernel(AUTOREGRESSION, bounds, leave=leave),
    ]


@pytest.mark.parametrize("kernel", [*three_ways(3), BoxKernel(AUTOREGRESSION, [(-3, 3), (-3, 4)])], ids=repr)
def test_independent_coordinates_multiply(kernel):
    one, other = independent_pair(3)
    qsd, first, second = fast.qsd(kernel), fast.qsd(one), fast.qsd(other)
    assert_covered(qsd, "decay_rate", first.decay_rate + second.decay_rate, 1e-10)
    assert qsd.density((1, 4)) == pytest.approx(first.density(1) * second.density(4), rel=1e-8)
    assert qsd.expectation("x^2 * y").value == pytest.approx(first.expectation("x^2")[0] * second.expectation("x")[0])
    h = fast.eigenfunction(one).at(1).values * fast.eigenfunction(other).at(-2).values
    assert_covered(fast.eigenfunction(kernel).at((1, -2)), "values", h, 1e-9)

    times = [0, 1, 2, 50]
    survival = fast.evolve(one, 0.5, times).survival * fast.evolve(other, 2, times).survival
    found = fast.evolve(kernel, (0.5, 2), times)
    assert_covered(found, "survival", survival, 1e-9)
    assert found.extinction == pytest.approx(1 - survival, rel=1e-8)
    density = fast.evolve(one, 0.5, 2).density(1) * fast.evolve(other, 2, 2).density(0)
    assert fast.evolve(kernel, (0.5, 2), 2).density((1, 0)) == pytest.approx(density, rel=1e-8)

    curves = [fast.evolve(factor, x, range(61)).survival for factor, x in ((one, 0.5), (other, 2))]
    curve = curves[0] * curves[1]
    assert_covered(
        fast.absorption(kernel, (0.5, 2)), "mean_time", curve[:-1].sum() + curve[-1] * qsd.mean_lifetime, 1e-9
    )
    assert_covered(fast.absorption(kernel, qsd), "mean_time", qsd.mean_lifetime, 1e-9)


@pytest.mark.parametrize("kernel", three_ways(9), ids=repr)
def test_a_long_lifetime_is_as_accurate(kernel):
    rate = sum(fast.qsd(factor).decay_rate for factor in independent_pair(9))
    assert rate < 1e-14
    assert_covered(fast.qsd(kernel), "decay_rate", rate, 1e-9)


def test_a_long_lifetime_needs_the_chance_of_leaving():
    with pytest.raises(AccuracyError, match="leave="):
        fast.qsd(BoxKernel(AUTOREGRESSION, [(-8, 8), (-8, 9)]))


@pytest.mark.parametrize("dim", [2, 3])
def test_a_coupled_kernel_of_rank_one(dim):
    """With density f(x)·g(y), survival is ∫fg and the QSD is g, scaled."""
    kernel = BoxKernel(lambda x, y: np.exp(-x[0] - x[-1]) * (y[0] + y[-1]) / 2, [(0, 1)] * dim)
    found, survival = fast.qsd(kernel), (1 - 2 / math.e) * (1 - 1 / math.e)
    assert_covered(found, "survival", survival, 1e-10)
    assert found.density([0.2] * dim) == pytest.approx(0.4, rel=1e-9)


def test_a_rotating_autoregression_has_a_normal_law():
    found = fast.qsd(GaussianBoxKernel(["0.3*x - 0.4*y", "0.4*x + 0.3*y"], 1, [(-9, 9)] * 2))
    assert found.density((1, -0.5)) == pytest.approx(stats.norm(0, 0.75**-0.5).pdf([1, -0.5]).prod(), rel=1e-8)


def test_three_dimensions():
    one = fast.qsd(GaussianKernel("x/2", 1, (-2.5, 2.5)))
    # Handing the coordinates round changes no lifetime.
    found = fast.qsd(GaussianBoxKernel(lambda p: [p[1] / 2, p[2] / 2, p[0] / 2], 1, [(-2.5, 2.5)] * 3))
    assert_covered(found, "decay_rate", 3 * one.decay_rate, 1e-6)


def test_killing_comes_before_the_step():
    inside = (stats.norm.cdf(1) - 0.5) ** 2
    line = GaussianKernel(0, 1, (0, 1), kill=0.5)
    for kernel in (GaussianBoxKernel([0, 0], 1, SQUARE, kill=0.75), ProductKernel([line, line])):
        found = fast.absorption(kernel, (0.5, 0.5))
        assert_covered(found, "mean_time", 1 / (1 - inside / 4), 1e-10)
        assert_covered(found, "killed", 0.75 / (1 - inside / 4), 1e-10)
        assert found.probability["boundary"] == pytest.approx(1 - found.killed)


def test_a_product_is_solved_by_factors_where_the_joint_matrix_would_not_fit():
    narrow, rough = GaussianKernel("x", 0.05, (0, 3)), Kernel(lambda x: stats.uniform(x - 1, 2), (0, 3))
    factors = [narrow, rough, CUSUM]
    found = fast.qsd(ProductKernel(*factors))
    assert found.decay_rate == pytest.approx(sum(fast.qsd(factor).decay_rate for factor in factors), rel=1e-12)
    assert 1e-12 < found.discretisation_error < 1e-6
    assert "points" in str(found)
    with pytest.raises(SizeError, match="joint matrix"):
        _ = found.chain
    with pytest.raises(SizeError, match="kink or jump"):
        fast.absorption(ProductKernel(*factors))


def test_the_joint_matrix_of_a_product_has_its_rate():
    found = fast.qsd(ProductKernel(CUSUM, CUSUM))
    assert fast.qsd(found.chain).decay_rate == pytest.approx(found.decay_rate, rel=1e-10)
    assert [each.decay_rate for each in fast.qsds(ProductKernel(CUSUM, CUSUM))] == [found.decay_rate]


def test_a_product_that_never_dies():
    held = GaussianKernel("x/2", 1, (-math.inf, math.inf))
    found = fast.stationary(ProductKernel(held, held))
    assert found.density((0, 1)) == pytest.approx(stats.norm(0, 0.75**-0.5).pdf([0, 1]).prod(), rel=1e-9)


def test_a_kink_gets_an_honest_estimate():
    kernel = BoxKernel("exp(-abs(y1 - x1) - abs(y2 - x2)) / 4", [(0, 2)] * 2, tolerance=0.05)
    one = fast.qsd(Kernel(lambda x: stats.laplace(x), (0, 2)))
    assert_covered(fast.qsd(kernel), "decay_rate", 2 * one.decay_rate, 0.05)


@pytest.mark.parametrize(
    ("build", "error", "words"),
    [
        (lambda: BoxKernel("y1 - x2", SQUARE), InputError, r"density is -0\.\d+ at y = \(.*\), from x = \("),
        (lambda: BoxKernel("log(y1 - 0.5)^2", SQUARE), InputError, "density is nan at y"),
        (lambda: BoxKernel("0.5 + x1", SQUARE), InputError, r"from x = \(0\.999999, .*1\.499999 .* above 1"),
        (lambda: BoxKernel(0.5, SQUARE, leave=0.25), InputError, "leave is 0.25; they must add up to 1"),
        (lambda: BoxKernel(0.5, SQUARE, leave=-1), InputError, "leave is -1"),
        (lambda: BoxKernel(0, SQUARE), InputError, "density is 0 wherever"),
        (lambda: BoxKernel("x * y", SQUARE), InputError, "uses x, which has no value"),
        (lambda: BoxKernel(0.5, SQUARE, kill=2), InputError, "kill is 2"),
        (lambda: BoxKernel(0.5, [(0, 1), (1, 1)]), InputError, r"bounds\[1\] is empty"),
        (lambda: BoxKernel(0.5, [(0, 1), (0, math.inf)]), InputError, "unbounded"),
        (lambda: BoxKernel(0.5, (0, 1)), InputError, "use Kernel"),
        (lambda: BoxKernel(0.5, SQUARE * 2), SizeError, "4 dimensions"),
        (lambda: GaussianBoxKernel(["x", "y"], "x - 0.5", SQUARE), InputError, "must be positive"),
        (lambda: GaussianBoxKernel(["x"], 1, SQUARE), InputError, "list of 2"),
        (lambda: GaussianBoxKernel(["x", "y"], 1e-3, SQUARE), SizeError, "too narrow"),
        (lambda: ProductKernel(CUSUM), InputError, "two or three factors"),
        (lambda: ProductKernel(CUSUM, "x"), InputError, r"factors\[1\] must be a Kernel"),
    ],
)
def test_bad_kernels(build, error, words):
    with pytest.raises(error, match=words):
        fast.qsd(build())


@settings(max_examples=8)
@given(pull=st.floats(-0.5, 0.5), sd=st.floats(1, 2), kill=st.sampled_from([0, 0.1]), is_product=st.booleans())
def test_fast_against_the_oracle(pull, sd, kill, is_product):
    line = GaussianKernel(lambda x: pull * x, sd, (0, 1), kill=kill)
    coupled = GaussianBoxKernel(lambda p: pull * p[::-1], sd, SQUARE, kill=kill)
    kernel = ProductKernel(line, line) if is_product else coupled
    found, true = fast.qsd(kernel), oracle.qsd(kernel, digits=15)
    assert found.decay_rate == pytest.approx(true.decay_rate, rel=1e-10)
    assert found.density((0.1, 0.7)) == pytest.approx(true.density((0.1, 0.7)), rel=1e-10)
    assert true.enclosure is not None
    found, true = fast.absorption(kernel, (0, 1)), oracle.absorption(kernel, (0, 1), digits=15)
    assert found.mean_time == pytest.approx(true.mean_time, rel=1e-10)
