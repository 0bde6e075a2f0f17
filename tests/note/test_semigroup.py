"""Qₜf: the oracle against closed forms, and the fast path against the oracle."""

from collections import Counter

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from tests.comparing import LARGEST_LOG, TOLERANCE, is_close
from tests.note.systems import BAND, systems
from tests.strategies import chains, with_start
from yaglom import AccuracyError, Chain, InputError, SizeError, fast, oracle

each_path = pytest.mark.parametrize("path", [oracle, fast], ids=["oracle", "fast"])
FLIP = Chain.from_rates([[0, 1], [1, 0]])


@each_path
def test_branching_against_a_closed_form(path):
    chain = Chain.from_rates([[0, 1], [0, 0]], kill=0, branch=[0, 6], states=["u", "v"])
    with mpmath.workdps(50):
        u, v = (mpmath.exp(12) + 6 * mpmath.exp(-2)) / 7, mpmath.exp(12)
        expected = {"u": u, "v": v, "both": 2 * u + 3 * v, "still at u": mpmath.exp(-2)}
    found = dict(zip("uv", path.semigroup(chain, 2).values, strict=True))
    found["both"] = path.semigroup(chain, 2, start={"u": 2, "v": 3}).values
    found["still at u"] = path.semigroup(chain, 2, lambda state: state == "u", "u").values
    assert all(is_close(found[name], expected[name], 1e-30 if path is oracle else TOLERANCE) for name in expected)


@each_path
def test_an_absorbing_state_is_kept_and_is_a_cemetery_where_f_vanishes(path):
    kept, killed = Chain.from_rates([[0, 3], [0, 0]]), Chain.from_rates([[0]], kill=3)
    assert all(is_close(value, 1) for value in path.semigroup(kept, 1).values)
    assert is_close(path.semigroup(kept, 1, [1, 0]).values[0], path.semigroup(killed, 1).values[0])


@each_path
def test_a_discrete_chain_that_dies_out(path):
    chain = Chain.from_probabilities([[0, "1/2"], [0, 0]])
    assert path.semigroup(chain, [0, 1, 2], [1, -4]).values.tolist() == [[1, -4], [-2, 0], [0, 0]]
    assert path.semigroup(chain, [0, 1, 2], [1, -4], start=0).values.tolist() == [1, -2, 0]


def test_the_oracle_keeps_its_digits_through_cancellation():
    with mpmath.workdps(50):
        assert is_close(oracle.semigroup(FLIP, 100, [1, -1]).values[0], mpmath.exp(-200), 1e-30)
    cancelled = oracle.semigroup(FLIP, 1, [1, -1], start=[1, 1])
    assert cancelled.values == 0
    assert -mpmath.mpf("1e-500") < cancelled.enclosure.values.low < 0 < cancelled.enclosure.values.high


def test_the_reference_value():
    found = oracle.semigroup(BAND["chain"], 5, [1, 0], BAND["start"], digits=40)
    assert is_close(found.values, "18.68543992069840690818687311696448071956", 1e-39)
    assert "18.6854399206984" in repr(found)


def hold_against_oracle(cases, examples, most_declined):
    tally = Counter()

    @settings(max_examples=examples * settings.default.max_examples // 100)
    @given(cases, st.booleans(), st.data())
    def compare(case, from_start, data):
        (chain, start), time = case
        f = np.array(
            data.draw(st.lists(st.sampled_from([0, 1, -1, 0.3, 1e-30]), min_size=(n := len(chain)), max_size=n))
        )
        start = start if from_start else None
        try:
            found = fast.semigroup(chain, time, f, start).quantity("values").texts(17)
        except AccuracyError:
            tally["declined"] += 1
            return
        tally["answered"] += 1
        parts = (oracle.semigroup(chain, time, np.maximum(g, 0), start, digits=15).values for g in (f, -f))
        for text, gain, loss in zip(found, *map(np.ravel, parts), strict=True):
            value, size = mpmath.mpf(text), gain + loss
            if size and abs(mpmath.log(size)) > LARGEST_LOG:
                assert (gain and loss) or abs(mpmath.log(abs(value)) / mpmath.log(size) - 1) < TOLERANCE
            else:
                assert abs(value - (gain - loss)) <= TOLERANCE * size

    compare()
    assert tally["declined"] <= most_declined * tally.total()


def test_stiff_chains_agree_with_the_oracle():
    moments = st.sampled_from([0, 1, 7, 300, 10**4, 10**9, 10**30])
    times = moments | st.lists(moments, min_size=1, max_size=3)
    hold_against_oracle(st.tuples(with_start(chains(most_states=7)), times), 120, most_declined=0.1)


def test_branching_chains_agree_with_the_oracle():
    branching = systems.map(lambda system: (system["chain"], system["start"]))
    hold_against_oracle(st.tuples(branching, st.sampled_from([1e-30, 0.7, [40, "1/3"]])), 40, most_declined=0)


def test_a_large_sparse_chain_is_stepped_and_a_late_time_refused(monkeypatch):
    size = 5000
    chain = Chain.from_rates(sparse.eye_array(size, k=1, format="csr"), kill=0)
    poisson = fast.semigroup(chain, 3, {size - 2: 1}).log_values[0]
    assert poisson == pytest.approx(float((size - 2) * mpmath.log(3) - 3 - mpmath.loggamma(size - 1)), rel=1e-12)
    np.testing.assert_allclose(fast.semigroup(chain, 1e9).values, 1, rtol=1e-10)
    monkeypatch.setattr("yaglom.fast.marching.MAX_STEPS", 20_000)
    with pytest.raises(SizeError, match="give start="):
        fast.semigroup(chain, 1e9, {size - 2: 1})


@each_path
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (dict(time=-1), "negative"),
        (dict(time=1, f=[1, 2, 3]), "f must hold one value for each of the 2 states"),
        (dict(time=1, f=[1, np.nan]), "f of state 1: nan is not a finite number"),
        (dict(time=1, f=["1/2", "half"]), "f of state 1: 'half'"),
        (dict(time=1, start=7), "unknown state 7"),
    ],
)
def test_bad_input_is_named(path, arguments, message):
    with pytest.raises(InputError, match=message):
        path.semigroup(FLIP, **arguments)


@each_path
def test_a_negative_value_has_no_logarithm(path):
    with pytest.raises(InputError, match="negative"):
        _ = path.semigroup(FLIP, 1, [1, -1]).log_values
