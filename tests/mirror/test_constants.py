"""The fast drift and contraction constants against the oracle's."""

import math

import numpy as np
import pytest
from gmpy2 import mpq
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from yaglom import Chain
from yaglom.fast import coefficients, composition, distances, kernel_constants, swarms, wasserstein, weights
from yaglom.models.errors import AccuracyError, InputError, RangeWarning
from yaglom.models.rationals import exact
from yaglom.oracle.chapter import coefficients as exact_coefficients
from yaglom.oracle.chapter import composition as exact_composition
from yaglom.oracle.chapter import displacement as exact_displacement
from yaglom.oracle.chapter import swarms as exact_swarms
from yaglom.oracle.chapter import wasserstein as exact_wasserstein
from yaglom.oracle.chapter import weights as exact_weights

FAST = coefficients, composition, distances, kernel_constants, swarms, wasserstein, weights
ORACLE = exact_coefficients, exact_composition, exact_displacement, exact_swarms, exact_wasserstein, exact_weights
some = settings(max_examples=settings.default.max_examples // 2)


def find(modules, name):
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def is_record(result):
    return type(result).__module__ == "yaglom.models.constants"


def fields(result):
    return vars(result) if is_record(result) else {"value": result}


def match(found, expected, atol=0.0):
    """To 11 digits, in rationals so that any size will do. With no absolute tolerance, a zero must be a true zero."""
    for name, values in fields(expected).items():
        assert np.shape(found[name]) == np.shape(values), name
        for own, value in zip(np.ravel(found[name]), np.ravel(values), strict=True):
            true = exact(value if isinstance(value, mpq) else float(value))
            assert abs(exact(own) - true) <= abs(true) / 10**11 + exact(atol), (name, own, float(true))


def agree(name, *arguments, atol=0.0, **named):
    found, expected = (find(path, name)(*arguments, **named) for path in (FAST, ORACLE))
    assert (found is None) == (expected is None)
    if expected is not None:
        assert type(found) is (type(expected) if is_record(expected) else float)
        match(fields(found), expected, atol)
    return found


def agree_in_batch(name, *arguments, every=1, atol=0.0):
    """Each argument has one leading axis, which may have length 1."""
    found = fields(find(FAST, name)(*arguments))
    for point in range(0, max(map(len, arguments)), every):
        own = {field: values[point] for field, values in found.items()}
        expected = find(ORACLE, name)(*(values[point % len(values)] for values in arguments))
        if expected is None:
            assert all(np.isnan(values).all() for values in own.values())
        else:
            match(own, expected, atol)


def random(*shape):
    return np.random.default_rng(shape).random(shape)


def stochastic(rows):
    return rows / rows.sum(axis=-1, keepdims=True)


sizes = st.integers(1, 6)
shares = st.sampled_from([0.0, 0.25, 0.5, 1.0]) | st.floats(1e-9, 1)
signed = st.integers(-3, 3).map(float) | st.floats(1e-9, 100) | st.floats(-100, -1e-9)
scales = st.floats(1e-6, 1e6)


def batch_of(draw, shape, elements):
    return draw(arrays(float, (draw(st.sampled_from([1, 3])), *shape), elements=elements))


def laws(draw, count, size, elements=shares):
    rows = draw(arrays(float, (count, size), elements=elements, fill=st.nothing()))
    rows[rows.sum(axis=1) == 0, 0] = 1
    return stochastic(rows)


@st.composite
def kernels(draw, may_kill):
    size = draw(sizes)
    P = laws(draw, size, size, draw(st.sampled_from([shares, st.floats(1e-3, 1)])))
    return P * draw(arrays(float, (size, 1), elements=st.sampled_from([1, 0.9, 1e-3]))) if may_kill else P


@st.composite
def forms(draw, matrix):
    """The same kernel as a user may hold it."""
    return draw(st.sampled_from([np.asfortranarray, np.ndarray.tolist, sparse.csr_array, Chain.from_probabilities]))(
        matrix
    )


@some
@given(st.data(), sizes, st.integers(1, 3), st.sampled_from([0, 1e9, -1e15]))
def test_swarm_moments(data, N, d, offset):
    x, v = (batch_of(data.draw, (N, d), signed) for _ in "xv")
    alive, phi = data.draw(arrays(bool, (3, N), fill=st.nothing())), batch_of(data.draw, (N,), shares)
    agree_in_batch("swarm_moments", x + offset, v, alive, phi)
    agree("swarm_moments", x[0, :, 0], v[0, :, 0] + offset)


def test_large_swarms_keep_their_digits_far_off_and_when_centred():
    x, v = random(2, 8, 150, 2)
    alive = random(8, 150) < 0.8
    x = np.where(alive[..., None], x + 1e13, -1e300)
    agree_in_batch("swarm_moments", x, v - v.mean(axis=1, keepdims=True), alive, random(8, 150))
    assert 0 < agree("swarm_moments", v[0], v[0] - v[0].mean(axis=0)).E_v < 1e-28
    assert agree("swarm_moments", [0] * 5, [1e40, 1e20, 5, -1e40, -1e20]).E_v == 1


def test_a_first_walker_far_from_the_rest_costs_no_digits():
    x = random(20_000)
    x[0] = 1e6
    assert swarms.swarm_moments(x, x).V_x == pytest.approx(x.var(), rel=2e-14)


def test_a_swarm_of_clones_keeps_its_digits():
    """The roundings of equal terms add up, where those of random terms would cancel."""
    x = np.repeat([0, 0.1], [170, 9830])
    assert swarms.swarm_moments(x, x).V_x == pytest.approx(0.017 * 0.983 * 0.01, rel=2e-13, abs=0)


def test_a_dead_walker_may_have_a_negative_barrier():
    assert agree("swarm_moments", [0, 2, 9], [1, 3, 9], [1, 1, 0], [1, 2, -5]).W_b == 1


@some
@given(st.data())
def test_capped_displacement_bound(data):
    agree_in_batch("capped_displacement_bound", *(batch_of(data.draw, (), z) for z in (shares, scales, shares, scales)))


@some
@given(st.data(), sizes, st.integers(1, 3), st.sampled_from([0, 1e9]))
def test_squared_wasserstein(data, N, d, offset):
    agree("squared_wasserstein", *(data.draw(arrays(float, (N, d), elements=signed)) + offset for _ in "xy"))


@pytest.mark.parametrize("move", [lambda x: random(150, 3), lambda x: x[::-1] + 1e-12, np.round, lambda x: x**2 + 1e6])
def test_prices_leave_the_best_matching_alone(move):
    x = 3 * random(1, 150, 3)[0]
    costs = cdist(x, move(x), "sqeuclidean")
    assert wasserstein.squared_wasserstein(x, move(x)) == pytest.approx(
        costs[linear_sum_assignment(costs)].mean(), rel=1e-12, abs=0
    )
    assert wasserstein.squared_wasserstein(x, x[::-1]) == 0


@some
@given(st.data(), st.sampled_from([1, 2, 4, 7]), st.sampled_from([shares, signed]))
def test_compose_drifts_and_weighted_rate(data, q, entries):
    A_C, b_C, A_K, b_K = (batch_of(data.draw, shape, entries) for shape in [(q, q), (q,)] * 2)
    agree_in_batch("compose_drifts", A_C, b_C, A_K, b_K)
    agree_in_batch("weighted_rate", A_C, batch_of(data.draw, (q,), scales))


@some
@given(st.data(), sizes, st.sampled_from([1, 0.5, 0.2, 1e-12]))
def test_drift_weights_and_spectral_radius(data, q, scale):
    entries = data.draw(st.sampled_from([shares, st.sampled_from([0, 0, 0, 0.5, 1])]))
    M = scale * data.draw(arrays(float, (2, q, q), elements=entries, fill=st.nothing()))
    for name in ("drift_weights", "spectral_radius"):
        agree_in_batch(name, M)
        agree(name, M[0])


def test_long_grids():
    M, b = 0.7 * random(2100, 3, 3), random(2100, 3)
    M[2000, 0, 1] = 1e-200
    agree_in_batch("compose_drifts", M, b, M[:1], b, every=100)
    agree_in_batch("weighted_rate", M, b, every=100)
    agree_in_batch("drift_weights", M, every=100)
    agree_in_batch("spectral_radius", M, every=100)
    agree_in_batch("capped_displacement_bound", b[:, 0], b[:1, 1], b[:, 2], b[:, 1], every=100)


def test_leading_axes_broadcast():
    M, w = random(2, 1, 3, 3), random(4, 3)
    rates = composition.weighted_rate(M, w)
    assert rates.shape == (2, 4)
    match({"value": rates[1, 2]}, exact_weights.weighted_rate(M[1, 0], w[2]))


@pytest.mark.parametrize(
    "M",
    [
        [["1/3", "2/3"], ["2/3", "1/3"]],
        [["0.99999999999999999999999"]],
        [[0.5, 0.5], [0.5, 0.5 - 2.0**-53]],
        [[0.5, 1e250], [1e-251, 0.5]],
        [[0, 1e-200, 0], [0, 0, 1e-200], [1e-200, 0, 0]],
        [[0, 1e150, 0], [0, 0, 1e150], [0, 0, 0]],
        np.kron(np.eye(3) + np.eye(3, k=1), [[0.1, 0.2], [0.3, 0.4]]),
    ],
)
def test_hard_comparison_matrices(M):
    found = agree("drift_weights", M)
    assert found is None or found.r < 1
    agree("spectral_radius", M)


@some
@given(st.data(), sizes)
def test_distances(data, n):
    mu, zeta = laws(data.draw, 3, n), laws(data.draw, 1, n)
    V, beta = batch_of(data.draw, (n,), shares), batch_of(data.draw, (), shares)
    # The oracle divides a law of floats by its sum, which moves it by a rounding.
    agree_in_batch("total_variation", mu, zeta, atol=1e-15)
    agree_in_batch("weighted_distance", mu, zeta, V, beta, atol=2e-15)


@some
@given(st.data(), kernels(may_kill=True), st.integers(1, 6))
def test_drift_source_and_minorisation(data, P, m):
    V, held = data.draw(arrays(float, len(P), elements=signed)), data.draw(forms(P))
    agree("least_drift_source", held, V, data.draw(shares), atol=1e-15 * abs(V).max())
    C = data.draw(st.none() | st.sets(st.integers(0, len(P) - 1), min_size=1))
    agree("best_minorisation", held, C, m)
    agree("best_minorisation", held, V[0] <= V)


@some
@given(st.data(), kernels(may_kill=False), scales)
def test_contraction_coefficients(data, P, beta):
    held, V = data.draw(forms(P)), data.draw(arrays(float, len(P), elements=st.floats(0.5, 2)))
    agree("dobrushin_coefficient", held, atol=1e-15)
    agree("weighted_coefficient", held, V, beta, atol=2e-15)


@some
@given(st.data(), kernels(may_kill=True), st.integers(1, 6), st.sampled_from([1, 1e-120]))
def test_block_bounds_and_birkhoff(data, Q, m, scale):
    held = data.draw(forms(Q * scale))
    if isinstance(held, Chain) and not len(held.live):
        held = Q
    agree("best_block_bounds", held, m)
    agree("birkhoff_coefficient", held, m, atol=2e-15)


@pytest.mark.parametrize("size", [2, 31, 33, 70])
def test_pair_loops_meet_every_pair(size):
    for x, y in {(0, size - 1), (size - 2, size - 1), (size // 2 - 1, size // 2), (0, 1)}:
        T = np.ones((size, size))
        T[x, 0], T[y, -1] = 4, 8
        assert coefficients.largest_cross_ratio(T) == 32
        assert coefficients.pair_contraction(T, np.ones(size)) == 5


def test_absorbing_states_stay_in_P_and_leave_Q():
    chain = Chain.from_probabilities([["1/2", "1/4", "1/4"], ["1/3", "1/2", "1/6"], [0, 0, 1]])
    assert agree("best_minorisation", chain).eta.tolist() == [0, 0, 1]
    assert len(agree("best_block_bounds", chain).eta) == 2
    assert agree("birkhoff_coefficient", chain) < 1


@pytest.mark.filterwarnings("ignore::yaglom.models.errors.RangeWarning")
@pytest.mark.parametrize("hold", [list, Chain.from_probabilities])
@pytest.mark.parametrize("rare", [1e-200, "1e-400"])
def test_an_underflow_is_not_a_structural_zero(hold, rare):
    Q = hold([["1/2", rare, 0], [rare, "1/2", rare], [0, rare, "1/2"]])
    assert agree("best_block_bounds", Q) is None
    for name, arguments in ("best_block_bounds", (Q, 2)), ("best_minorisation", (Q, None, 2)):
        found, expected = (vars(find(path, name)(*arguments)) for path in (FAST, ORACLE))
        for field in expected.keys() - {"eta"}:
            assert abs(exact(found[field]) / expected[field] - 1) < 1e-14
    assert agree("birkhoff_coefficient", Q, 2) == 1


def test_entries_of_eta_below_the_floats_are_announced():
    with pytest.warns(RangeWarning, match="1 entries of eta"):
        assert kernel_constants.best_minorisation([["1/2", "1e-400"]] * 2).eta.tolist() == [1, 0]


def test_birkhoff_ignores_scales_and_is_zero_only_when_it_is():
    assert 0.1 < agree("birkhoff_coefficient", [["1/2", "1e-400"], ["1e-500", "4e-900"]]) < 0.9
    assert 0 < agree("birkhoff_coefficient", [[0.5, 0.25], [0.25, 0.5]], 200, atol=1e-15) < 1e-15
    assert agree("birkhoff_coefficient", [[0.5, 0.25], [0.5, 0.25]], 3) == 0


HALVES, NAN = np.full((2, 2), 0.5), np.array([[0.5, 0.5], [math.nan, 0.5]])
NEGATIVE, HEAVY = np.array([[0.5, 0.5], [-0.5, 1.5]]), np.array([[0.5, 0.5], [0.75, 0.5]])
TAKING_A_KERNEL = {
    "least_drift_source": ([0, 1], 0.5),
    "best_minorisation": (),
    "dobrushin_coefficient": (),
    "weighted_coefficient": ([0, 1], 1),
    "best_block_bounds": (2,),
    "birkhoff_coefficient": (),
}


@pytest.mark.parametrize("name", TAKING_A_KERNEL)
@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (NAN, r"\[1, 0\]: nan is not a finite"),
        (NEGATIVE, r"\[1, 0\]: -0.5 is negative"),
        ([["1/2", "-1e-400"], [0, 1]], r"\[0, 1\]: -1e-400 is negative"),
        (HEAVY, r"\[1\] sums to more than 1, by 0.25"),
        (np.ones((2, 3)), r"shape \(n, n\)"),
        ([[1], [0, 1]], "differ in length"),
        (Chain.from_rates([[0, 1], [1, 0]]), "continuous time"),
    ],
)
def test_bad_kernels(name, kernel, message):
    for path, words in (FAST, message), (ORACLE, None):
        with pytest.raises(InputError, match=words):
            find(path, name)(kernel, *TAKING_A_KERNEL[name])


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("swarm_moments", (NAN, HALVES, [1, 0]), r"x\[1, 0\]: nan"),
        ("swarm_moments", (HALVES, np.array([[0, 0], [0, math.inf]])), r"v\[1, 1\]: inf"),
        ("swarm_moments", (HALVES, np.ones((3, 2))), "v must have shape .* N = 2"),
        ("swarm_moments", (1, 1), "x must have shape"),
        ("swarm_moments", (HALVES, HALVES, [1, 2]), r"alive\[1\] must be true or false, not 2"),
        ("swarm_moments", (HALVES, HALVES, None, [1, -1]), r"phi\[1\]: -1.0 is negative"),
        ("capped_displacement_bound", (1, [1, 0], 1, 1), r"theta\[1\]: 0.0 is not positive"),
        ("capped_displacement_bound", (1, 1, NAN, 1), r"h\[1, 0\]: nan"),
        ("capped_displacement_bound", ([1, 2], 1, [1, 2, 3], 1), "do not broadcast"),
        ("squared_wasserstein", (HALVES, [1, 2]), "must both have shape"),
        ("compose_drifts", (HALVES, [1, 1], NAN, [1, 1]), r"A_K\[1, 0\]: nan"),
        ("compose_drifts", (HALVES, [1], HALVES, [1, 1]), "b_C must have shape"),
        ("weighted_rate", (HALVES, [1, 0]), r"w\[1\]: 0.0 is not positive"),
        ("drift_weights", (NEGATIVE,), r"M\[1, 0\]: -0.5 is negative"),
        ("spectral_radius", (np.ones((2, 3)),), "M must have shape"),
        ("total_variation", (HALVES, HEAVY), r"zeta\[1\] sums to more"),
        ("total_variation", ([0.5, 0.25], HALVES), "mu sums to less than 1, by 0.25"),
        ("total_variation", (NEGATIVE, HALVES), r"mu\[1, 0\]: -0.5 is negative"),
        ("weighted_distance", (HALVES, NAN, [0, 1], 1), r"zeta\[1, 0\]: nan"),
        ("weighted_distance", (HALVES, HALVES, [0, 1], -1), "beta: -1.0 is negative"),
        ("least_drift_source", (HALVES, [1, 2, 3], 1), "V must have shape"),
        ("weighted_rate", (np.ma.masked_less(HEAVY, 0.6), [1, 1]), "M has masked entries"),
        ("least_drift_source", (HALVES, np.array([0, -math.inf]), -1), r"V\[1\]: -inf"),
        ("best_minorisation", (HALVES, []), "C is empty"),
        ("best_minorisation", (HALVES, [2]), r"C\[0\] is 2, which .* outside 0 to 1"),
        ("best_minorisation", (HALVES, [1, 1]), "position 1 twice"),
        ("best_minorisation", (NEGATIVE, [0]), "is negative"),
        ("dobrushin_coefficient", (HALVES / 2,), r"P\[0\] sums to less"),
        ("best_block_bounds", (HALVES, 0), "m must be a positive"),
    ],
)
def test_bad_input_names_the_place_and_the_cause(name, arguments, message):
    with pytest.raises(InputError, match=message):
        find(FAST, name)(*arguments)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("swarm_moments", ([0, 1e-200], [0, 0])),
        ("swarm_moments", ([0, 1e200], [0, 0])),
        ("swarm_moments", ([0, 0], [1e-200, 1e-200])),
        ("capped_displacement_bound", (0, 1, 1e-200, 1)),
        ("capped_displacement_bound", (0, 1, 1e200, 1)),
        ("squared_wasserstein", ([[0, 0]], [[0, 1e-200]])),
        ("squared_wasserstein", ([[0, 0]], [[0, 1e200]])),
        ("compose_drifts", ([[1e-200]], [0], [[1e-200]], [0])),
        ("weighted_rate", ([[0, 1e200], [0, 0]], [1e200, 1])),
        ("drift_weights", ([[0, 1e200, 0], [0, 0, 1e200], [0, 0, 0]],)),
        ("spectral_radius", (np.full((2, 2), 1e308),)),
        ("weighted_distance", ([1, 0], [0, 1], [0, 1e200], 1e200)),
        ("least_drift_source", ([[0, "1e-400"], [0, 0]], [0, 1], 0)),
        ("least_drift_source", ([[0, 1e-200], [0, 0]], [0, 1e-200], 0)),
        ("dobrushin_coefficient", ([[1, 0], [1 - mpq(1, 10**400), "1e-400"]],)),
    ],
)
def test_a_value_outside_the_floats_is_refused(name, arguments):
    with pytest.raises(AccuracyError, match="outside the range of floats"):
        find(FAST, name)(*arguments)
