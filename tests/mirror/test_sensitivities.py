"""The fast sensitivities, singular values, Pareto fronts and companion laws against the oracle's."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from gmpy2 import mpq
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.chapter.formula_strategies import NAMES, points, polynomials, positive_formulas, rows_of
from tests.chapter.strategies import positives
from yaglom.fast import companion_geometry, pareto, sensitivities
from yaglom.fast import singular_values as fast_singular_values
from yaglom.models.errors import AccuracyError, InputError
from yaglom.models.numbers import Interval
from yaglom.oracle.chapter import companions, objectives, perturbation, sensitivity, singular_values


def gathered(*modules):
    return SimpleNamespace(**{name: value for module in modules for name, value in vars(module).items()})


fast = gathered(sensitivities, fast_singular_values, pareto, companion_geometry)
oracle = gathered(sensitivity, perturbation, singular_values, objectives, companions)
some = settings(max_examples=settings.default.max_examples // 4)


def floats(values):
    middle = np.frompyfunc(lambda value: float(value.low if isinstance(value, Interval) else value), 1, 1)
    return float(values.low) if isinstance(values, Interval) else np.array(middle(values), dtype=float)


def agree(name, *arguments, rtol=1e-10, atol=0.0, **named):
    """Every field matches. With no absolute tolerance, a zero must be a true zero."""
    found, expected = (getattr(path, name)(*arguments, **named) for path in (fast, oracle))
    assert type(found) is type(expected)
    for field, value in vars(expected).items():
        if type(value) is tuple:
            assert getattr(found, field) == value
        else:
            assert np.shape(getattr(found, field)) == np.shape(floats(value))
            np.testing.assert_allclose(getattr(found, field), floats(value), rtol=rtol, atol=atol, err_msg=field)
    return found


magnitudes = st.floats(1e-6, 1e6) | st.sampled_from([0.5, 1.0, 2.0])
grids = st.fixed_dictionaries(
    {
        "gamma": arrays(float, (2, 1), elements=magnitudes),
        "h": arrays(float, 3, elements=magnitudes),
        "lambda": positives,
    }
)
rate_lists = st.lists(positive_formulas, min_size=1, max_size=3)
entries = st.integers(-3, 3).map(float) | st.floats(-100, 100).filter(lambda value: abs(value) > 1e-9)


@some
@given(rate_lists, grids | points, st.none() | st.lists(st.sampled_from(NAMES), min_size=1, unique=True))
def test_rate_sensitivity(kappa, P, coordinates):
    agree("rate_sensitivity", kappa, P, coordinates)


@some
@given(rows_of(positive_formulas, 2), rows_of(positive_formulas, 2), grids)
def test_equilibrium_sensitivity(b, gaps, P):
    agree("equilibrium_sensitivity", b, [f"1/(1 + h) - ({gap})" for gap in gaps], P, alpha="1/(1 + h)")


@some
@given(rows_of(polynomials(positives, terms=1), 2), rows_of(positives, 2), grids)
def test_comparison_sensitivity(w, sizes, P):
    # Each stage keeps less than half of the weighted mass, so the rates are positive.
    A_C = [[f"1/(5 + {sizes[0]}*lambda)", f"({w[1]})/({w[0]})/5"], [0, "h/(1 + 5*h)"]]
    A_K = [["1/4", 0], [f"({w[0]})/({w[1]})/5", f"1/(4 + {sizes[1]}*gamma)"]]
    agree("comparison_sensitivity", A_C, A_K, w, P)


@some
@given(rate_lists, points, grids | points)
def test_rate_changes(kappa, P, P_new):
    agree("rate_changes", kappa, P, P_new)


def test_a_grid_longer_than_a_block():
    P = {"p": np.linspace(0.1, 3, 300), "q": np.linspace(-1, 1, 300)}
    agree("rate_sensitivity", ["p^3 - 2*p + 3 + q"], P, ["p"])


@pytest.mark.parametrize(
    ("kappa", "p"),
    [
        ("(p - 1)^6", [1 + 2.0**-30, 1.01]),
        ("p/(1 + p)", [1e20, 1e150]),
        ("(1 + p^4)/(1 + 2*p^4)*p", [1e200, 1e-200]),
        ("1e-400*p^2", [1e200, 1e100]),
        ("p*(2 - p)", [1.0, 1 + 2.0**-52]),
    ],
)
def test_cancellation_and_range_cost_no_accuracy(kappa, p):
    agree("rate_sensitivity", [kappa], {"p": p})


def test_tiny_and_huge_changes_keep_their_digits():
    agree("rate_changes", ["1 + p", "q", "3*p"], {"p": 1, "q": 2}, {"p": [1, 1 + 2.0**-52, 1e-250, 1e250]})
    agree("rate_changes", ["p"], {"p": 1}, {"p": [1e-250, 1e305]})
    moves = [*np.geomspace(2.0**-9, 1e300, 40), *np.linspace(0.6, 1.5, 40), 1 - 2.0**-53]
    agree("rate_changes", ["p"], {"p": 1}, {"p": moves}, rtol=1e-15)


def test_a_value_beyond_floats_is_refused_and_not_rounded_to_zero():
    with pytest.raises(AccuracyError, match=r"kappa\[0\] at grid point \[1\] is outside the range"):
        fast.rate_sensitivity(["p^2"], {"p": [1, 1e-200]})
    with pytest.raises(AccuracyError, match="condition number"):
        fast.conditioning(np.diag([1e200, 1e-200]))
    with pytest.raises(AccuracyError, match="logarithm"):
        fast.companion_law([0, 1, 1e200], [0, 0, 0], 0, 1)
    with pytest.raises(AccuracyError, match=r"triples\[0\]"):
        fast.companion_odds([0, 1e-200, 2e-200], [0, 0, 0], [[0, 1, 2]], 0, 1)


@st.composite
def matrices(draw, grid=()):
    q, middle, s = (draw(st.integers(1, 4)) for _ in range(3))
    return draw(arrays(float, (*grid, q, middle), elements=entries)) @ draw(
        arrays(float, (middle, s), elements=entries)
    )


@some
@given(matrices() | matrices(grid=(2, 2)), st.sampled_from([0, 1.234e-9, 0.1234]))
def test_conditioning(M, tolerance):
    agree("conditioning", M, tolerance, rtol=1e-8)


@pytest.mark.parametrize("M", [[[1, 1], [1, 1 + 2.0**-52]], np.diag([1, 1e-200]), [[1, 2], [2, 4]], np.zeros((2, 3))])
def test_the_rank_is_exact(M):
    agree("conditioning", M)


@pytest.mark.parametrize("shape", [(1, 3), (4, 6), (6, 2), (8, 8)])
def test_a_long_grid_of_small_matrices(shape):
    random = np.random.default_rng(shape)
    M = random.normal(size=(2, 150, *shape)) * 10.0 ** random.integers(-200, 200, (2, 150, 1, 1))
    M[0, 0], M[0, 1], M[0, 2], M[0, 3, -1] = 0, np.eye(*shape), 1, M[0, 3, 0]
    found = fast.conditioning(M, 1e-9)
    for place in [(0, 0), (0, 1), (0, 2), (0, 3), (1, 149)]:
        expected = oracle.conditioning(M[place] / (scale := 2.0 ** np.frexp(M[place][0, 0])[1]), 1e-9)
        assert found.rank[place] == expected.rank
        np.testing.assert_allclose(found.singular_values[place] / scale, floats(expected.singular_values), rtol=1e-10)
    lapack = np.linalg.svd(M, compute_uv=False)
    assert (abs(found.singular_values - lapack) <= 2.0**-46 * lapack[..., :1]).all()


@some
@given(matrices())
def test_singular_directions(M):
    found, expected = (path.singular_directions(M, 1.234e-4) for path in (fast, oracle))
    np.testing.assert_allclose(found.singular_values, floats(expected.singular_values), rtol=1e-10)
    # Signs, and bases for equal singular values, are free. These products do not depend on them.
    for left, right in (("left", "right"), ("kernel", "kernel")):
        one, other = (floats(getattr(it, left)).T @ floats(getattr(it, right)) for it in (found, expected))
        np.testing.assert_allclose(one, other, atol=1e-8)


@given(st.data(), st.integers(1, 8) | st.integers(30, 45), st.integers(1, 5))
def test_pareto_optimal(data, rows, columns):
    table = data.draw(arrays(float, (rows, columns), elements=entries, fill=st.nothing()))
    directions = data.draw(rows_of(st.sampled_from(["max", "min"]), columns))
    feasible = data.draw(st.none() | arrays(bool, rows))
    found, expected = (path.pareto_optimal(table, directions, feasible) for path in (fast, oracle))
    assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("columns", [2, 3, 5])
@pytest.mark.parametrize("trade_off", [0, 1])
def test_pareto_on_tables_large_enough_to_be_sifted(columns, trade_off):
    random = np.random.default_rng(columns)
    table, feasible = random.integers(0, 60, (2500, columns)), random.random(2500) < 0.9
    table[:, -1] = table[:, -1] // 20 - trade_off * table[:, :-1].sum(axis=1)
    rivals = table[feasible]
    beaten = [((rivals >= row).all(axis=1) & (rivals > row).any(axis=1)).any() for row in table]
    assert (fast.pareto_optimal(table, ["max"] * columns, feasible) == feasible & ~np.array(beaten)).all()


@st.composite
def swarms(draw):
    shape = draw(st.integers(2, 7)), draw(st.integers(1, 3))
    x, v = (draw(arrays(float, shape, elements=entries, fill=st.nothing())) for _ in range(2))
    return {"x": x, "v": v, "lambda_alg": draw(st.sampled_from([0, 0.3, 2])), "epsilon_c": draw(st.floats(1e-3, 1e3))}


@settings(max_examples=settings.default.max_examples // 2)
@given(swarms(), st.data())
def test_companions(swarm, data):
    walkers = len(swarm["x"])
    alive = data.draw(st.none() | arrays(bool, walkers).filter(lambda mask: mask.sum() >= 2))
    agree("companion_law", **swarm, alive=alive, atol=1e-10)
    triples = [(0, first, second) for first in range(1, walkers) for second in range(1, walkers)]
    agree("companion_odds", **swarm, triples=triples)


def test_a_lone_far_walker_still_tells_its_neighbours_apart():
    x, v = [[1e7, 0], [0, 0], [1e-9, 0], [0, 0.1], [-1, 0]], np.zeros((5, 2))
    found = agree("companion_law", x, v, 0, "1/10", atol=1e-10)
    assert found.log_probabilities[0, 2] - found.log_probabilities[0, 1] == pytest.approx(1)


def test_odds_survive_cancellation_and_extreme_scales():
    agree("companion_odds", [[0, 0], [0.3, 0.4], [0.5, 0]], [[0, 0], [3, 4], [5, 0]], [[0, 1, 2]], 1, 1)
    agree("companion_odds", [0, 1e-200, 3e-200], [0, 0, 0], [[0, 1, 2]], 0, mpq(1, 10**200))
    agree("companion_odds", [0, 1e-30, 3e-30], [0, 0, 0], [[0, 1, 2]], 0, mpq(1, 10**170))


LINE = {"x": [0, 1, 2], "v": [0, 0, 0], "lambda_alg": 0, "epsilon_c": 1}


@pytest.mark.parametrize("path", [fast, oracle], ids=["fast", "oracle"])
@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("rate_sensitivity", {"kappa": ["1 - p"], "P": {"p": [0.5, 1]}}, r"kappa\[0\] must be positive.*\[1\]"),
        ("rate_sensitivity", {"kappa": {"slow": "1/(1 - p)"}, "P": {"p": [0.5, 1]}}, r"slow divides by zero.*\[1\]"),
        ("rate_sensitivity", {"kappa": ["p/q"], "P": {"p": [1], "q": 0}, "coordinates": ["p"]}, "divides by zero"),
        ("rate_sensitivity", {"kappa": ["1 + p"], "P": {"p": [1, 0]}}, r"p must be positive.*\[1\]"),
        ("rate_sensitivity", {"kappa": ["p"], "P": {"p": [1, math.nan]}}, r"P\['p'\]\[1\]: nan is not a finite"),
        ("rate_sensitivity", {"kappa": ["p*q"], "P": {"p": [1]}}, "uses q, which has no value"),
        ("rate_sensitivity", {"kappa": ["p"], "P": {"p": [1, 2], "q": [1, 2, 3]}}, "do not broadcast"),
        ("rate_sensitivity", {"kappa": ["p"], "P": {"p": []}}, "empty"),
        ("rate_sensitivity", {"kappa": "p", "P": {"p": 1}}, "kappa must be a list"),
        ("rate_sensitivity", {"kappa": ["p"], "P": [1]}, "P must map"),
        ("rate_sensitivity", {"kappa": ["p"], "P": {"p": 1}, "coordinates": ["q"]}, r"coordinates\[0\]"),
        (
            "equilibrium_sensitivity",
            {"b": [1], "r": ["p"], "P": {"p": 0.5}, "alpha": 0.5},
            r"alpha - r\[0\] must be positive",
        ),
        ("equilibrium_sensitivity", {"b": [1, 1], "r": ["p"], "P": {"p": 0.5}}, "b has 2 entries and r has 1"),
        ("comparison_sensitivity", {"A_C": [[1, 0]], "A_K": [[1]], "w": [1], "P": {"p": 1}}, "A_C must have shape"),
        ("comparison_sensitivity", {"A_C": [[0]], "A_K": [[1]], "w": [0], "P": {"p": 1}}, r"w\[0\] must be positive"),
        ("rate_changes", {"kappa": ["p"], "P": {"p": 1}, "P_new": {"q": 2}}, "P_new names 'q'"),
        ("rate_changes", {"kappa": ["p"], "P": {"p": 1}, "P_new": {"p": [1, -1]}}, r"must be positive.*\[1\]"),
        ("conditioning", {"M_kappa": [1, 2]}, "M_kappa must have shape"),
        ("conditioning", {"M_kappa": [[1, math.inf]]}, r"M_kappa\[0, 1\]"),
        ("conditioning", {"M_kappa": [[1]], "tolerance": 1}, "tolerance"),
        ("singular_directions", {"M_kappa": [[1], [1, 2]]}, "differ in length"),
        ("pareto_optimal", {"objectives": [[1, 2]], "directions": ["max"]}, "each of 2 objectives"),
        ("pareto_optimal", {"objectives": [[1]], "directions": ["up"]}, r"directions\[0\]"),
        ("pareto_optimal", {"objectives": [[1]], "directions": ["max"], "feasible": [1, 1]}, "feasible must be 1"),
        ("companion_law", dict(LINE, v=[0, 0]), "shape"),
        ("companion_law", dict(LINE, alive=[1, 0, 0]), "cemetery"),
        ("companion_law", dict(LINE, epsilon_c=0), "epsilon_c must be positive"),
        ("companion_odds", dict(LINE, triples=[[0, 1, 3]]), r"triples\[0\] holds a position outside"),
        ("companion_odds", dict(LINE, triples=[[0, -1, 2]]), r"triples\[0\] holds a position outside"),
        ("companion_odds", dict(LINE, triples=[[0, 0, 1]]), "not its own candidate"),
    ],
)
def test_both_paths_name_bad_input(path, name, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(path, name)(**arguments)
