from decimal import Decimal
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from tests.comparing import all_close, fraction
from tests.strategies import chains
from yaglom import Chain, InputError, SizeError, birth_death, fast, killed_walk, oracle, sis
from yaglom.models.numbers import decimal

FORMS = {"dense": np.array, "sparse": sparse.csr_array, "objects": lambda rows: np.array(rows, dtype=object)}
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
NAN = float("nan")


def rows(chain):
    return [chain.row(state) for state in range(len(chain))]


def test_every_kind_of_number_is_read_exactly():
    row = Chain.from_rates([[0, "1/3", Decimal("0.1"), 0.1, "1e-400", 10**30 + 1]] + [[0] * 6] * 5).row(0)
    assert list(row.jumps.values()) == [
        Fraction(1, 3),
        Fraction(1, 10),
        Fraction(0.1),
        Fraction(1, 10**400),
        10**30 + 1,
    ]


@each_form
def test_a_defect_within_float_rounding_is_not_killing(form):
    chain = Chain.from_probabilities(form([[0, 0.1, 0.9], [1 / 3] * 3, [0.5, 0.5 - 2.0**-40, 0]]))
    assert [row.kill for row in rows(chain)] == [0, 0, Fraction(1, 2**40)]
    assert all(sum(row.jumps.values()) + row.stay + row.kill == 1 for row in rows(chain))
    assert chain.row(0).stay == 0
    assert not Chain.from_rates(form([[-0.3, 0.1, 0.2], [0.7, -0.8, 0.1], [1, 1, -2]])).entries.kill.nonzero.any()


def test_exact_input_keeps_the_smallest_defect():
    assert Chain.from_probabilities([[1 - Fraction(1, 10**60)]]).row(0).kill == Fraction(1, 10**60)


def test_single_precision_rows():
    weights = np.random.default_rng(0).random((50, 50), dtype=np.float32)
    assert fast.qsd(Chain.from_probabilities(weights / weights.sum(axis=1, keepdims=True))).decay_rate == 0


@each_form
def test_kill_and_the_diagonal(form):
    assert rows(Chain.from_rates(form([[-7, 1], [2, 5]]), kill=[3, 0])) == rows(
        Chain.from_rates(form([[-4, 1], [2, -2]]))
    )
    assert Chain.from_probabilities(form([[0, 0.25], [0.5, 0.5]]), kill={0: 0.25}).row(0).stay == Fraction(1, 2)


@each_form
@pytest.mark.parametrize(
    ("build", "matrix", "options", "message"),
    [
        (Chain.from_probabilities, [[0.5, NAN], [0, 1]], {}, "row 0, column 1: nan is not a finite"),
        (Chain.from_probabilities, [[0.5, 0], [0, NAN]], {}, "row 1, column 1: nan is not a finite"),
        (Chain.from_rates, [[0, 1], [np.inf, 0]], {"states": ["a", "b"]}, "row 'b', column 'a': inf is not a finite"),
        (Chain.from_probabilities, [[0.5, 0], [-0.25, 1]], {}, "row 1, column 0: -0.25 is negative"),
        (Chain.from_probabilities, [[-1, 1], [1, -1]], {}, "row 0, column 0: -1.* is negative"),
        (Chain.from_probabilities, [[0.5, 0.5, 0]], {}, "must be square"),
        (Chain.from_probabilities, [[0, 1e308], [1e308, 1e308]], {}, "row 0 sums to more than 1"),
        (Chain.from_probabilities, [[0.5, 0.5], [0, 1]], {"kill": [0.1, 0]}, "row 0 with its kill sums to more"),
        (Chain.from_probabilities, [[0.5, 0.25], [0, 1]], {"kill": [0.1, 0]}, "row 0 with its kill sums to less"),
        (Chain.from_rates, [[-1, 2], [1, -1]], {}, "row 0 sums to 1, but a generator"),
        (Chain.from_rates, [[0, 1], [1, 0]], {"kill": [1, -1]}, "kill of state 1: -1.* is negative"),
        (Chain.from_rates, [[0, 1], [1, 0]], {"kill": [1]}, "one value for each of the 2 states"),
        (Chain.from_rates, [[0, 1], [1, 0]], {"branch": {"x": 1}}, "branch: unknown state 'x'"),
        (Chain.from_rates, [[0, 1], [1, 0]], {"states": ["a", "a"]}, "'a' appears twice"),
        (Chain.from_rates, [[0, 1], [1, 0]], {"states": ["a"]}, "1 labels for the 2 rows"),
    ],
)
def test_bad_matrices(form, build, matrix, options, message):
    with pytest.raises(InputError, match=message):
        build(form(matrix), **options)


@pytest.mark.parametrize("value", ["1e999999999", "1/0", "abc", "", None, 1j, "1" * 20_000, mpmath.inf])
def test_bad_numbers(value):
    with pytest.raises(InputError):
        Chain.from_rates([[0, value], ["1", 0]])


def test_near_misses_get_advice():
    with pytest.raises(InputError, match="from_transitions"):
        Chain.from_rates({"a": {"b": 1}})
    with pytest.raises(InputError, match="masked"):
        Chain.from_rates(np.ma.masked_equal([[0, 1], [2, 0]], 2))
    with pytest.raises(InputError, match=r"moves\(0\) must give"):
        Chain.explore(lambda state: None, 0)
    assert Chain.explore(lambda state: {1 - state: 1}, 0, kill=0.5).row(1).kill == 0.5


def test_limits():
    with pytest.raises(SizeError, match="1,000,000,000,000 states"):
        Chain.from_transitions("discrete", 10**12, [])
    with pytest.raises(SizeError, match="more than 50 states are reachable"):
        Chain.explore(lambda n: {n + 1: 1}, 0, max_states=50)


def test_the_chain_keeps_its_own_copy():
    matrix = np.array([[0.5, 0.25], [0.125, 0.375]])
    chain = Chain.from_probabilities(matrix)
    matrix[:] = 0
    assert all_close(fast.qsd(chain).distribution, [0.5, 0.5])


def test_exploring_agrees_with_the_ready_model():
    chain = Chain.explore(lambda i: {i + 1: Fraction(2 * i * (30 - i), 30), i - 1: i}, start=1)
    assert [chain.states[state] for state in np.flatnonzero(chain.absorbing)] == [0]
    assert chain.live_states == range(1, 31)
    assert all_close(oracle.qsd(chain).distribution, oracle.qsd(sis(30, 2)).distribution, 1e-30)


def test_ready_models():
    assert birth_death(3, "1/4", ["1/2", "1/3", "1/5"], time="discrete").row(0)[:3] == ({1: 0.25}, 0.25, 0.5)
    box = killed_walk((2, 3), up=[1, 2], down=[3, 4], kill=10, time="continuous")
    assert box.row(box.states.find((0, 2)))[:3] == ({1: 4, 5: 1}, 0, 15)
    with pytest.raises(InputError, match="r0"):
        sis(10, -1)


def test_every_way_to_give_a_start(side):
    chain = Chain.from_probabilities([[0.5, 0.25, 0.25], [0, 0.75, 0.25], [0, 0, 1]], states=["a", "b", "dead"])
    for start in ("a", {"a": 2}, [1, 0], [1, 0, 0], np.array([5.0, 0]), side.evolve(chain, "a", 0)):
        assert all_close(side.evolve(chain, start, 1).distribution, ["2/3", "1/3"])
    assert all_close([side.evolve(chain, {"a": 1, "dead": 1}, 0).survival], [0.5])
    for start, message in (("c", "unknown state 'c'"), ([1], "shape"), ([0, 0], "zero"), ([1, -1], "negative")):
        with pytest.raises(InputError, match=message):
            side.qsd(chain, start)
    for time, message in ((-1, "negative"), (0.5, "whole number"), (NAN, "finite"), ([], "shape")):
        with pytest.raises(InputError, match=message):
            side.evolve(chain, "a", time)
    with pytest.raises(InputError, match="expected a Chain"):
        side.qsd(np.eye(2))


@given(chains(most_states=20))
def test_classes_are_the_strong_components_in_order(chain):
    links = np.array([[i == j or j in row.jumps for j in range(len(chain))] for i, row in enumerate(rows(chain))])
    reaches, of = np.linalg.matrix_power(links.astype(float), len(chain)) > 0, chain.classes.of
    for i in chain.live:
        for j in chain.live:
            assert (of[i] == of[j]) == (reaches[i, j] and reaches[j, i])
            assert of[i] <= of[j] or not reaches[i, j]


@given(st.integers(-(10**30), 10**30), st.integers(-3000, 3000), st.integers(1, 25))
def test_printed_bounds_are_rounded_outward(mantissa, exponent, digits):
    value = mpmath.ldexp(mpmath.mpf(mantissa), exponent)
    low, middle, high = (fraction(decimal(value, digits, way)) for way in ("down", "nearest", "up"))
    assert low <= fraction(value) <= high
    assert middle in (low, high)
    assert high - low <= abs(fraction(value)) * Fraction(10) ** (1 - digits)


@pytest.mark.parametrize("store", [np.array, np.asfortranarray, sparse.csr_array, sparse.coo_array])
def test_a_deficit_of_floats_is_found_to_thirty_digits(store):
    rng = np.random.default_rng(0)
    rows = 10 ** rng.uniform(-9, 0, (70, 70))
    rows *= (1 - 10 ** rng.uniform(-13, -1, (70, 1))) / rows.sum(axis=1, keepdims=True)
    given = store(rows)
    entries = Chain.from_probabilities(given).entries
    for row, kill, error in zip(rows, entries.kill.floats(), entries.vector_errors("kill"), strict=True):
        assert abs(Fraction(kill) * (1 + Fraction(error)) - 1 + sum(map(Fraction, row))) < 1e-29
    assert (given == rows).all()


def test_repeated_small_integers_do_not_wrap():
    chain = Chain.from_positions("continuous", 2, [0, 0], [1, 1], np.array([200, 100], dtype=np.uint8))
    assert chain.row(0).jumps == {1: 300}
