import numpy as np
import pytest

from tests.comparing import assert_agree, fraction, is_close
from tests.hard_chains import EXPECTED, hard_chains
from yaglom import Chain, fast, oracle

pytestmark = pytest.mark.parametrize("name", EXPECTED)


def test_oracle_reproduces_the_known_digits(name):
    found, expected = oracle.qsd(hard_chains()[name], digits=45), EXPECTED[name]
    assert is_close(found.decay_rate, expected.decay_rate, "1e-39")
    assert is_close(found.distribution[0], expected.first, "1e-19")
    assert is_close(found.distribution[-1], expected.last, "1e-19")


def test_enclosures_are_narrow_and_hold_a_more_precise_answer(name):
    chain = hard_chains()[name]
    rough, precise = oracle.qsd(chain, digits=12).enclosure, oracle.qsd(chain, digits=120)
    pairs = [(rough.decay_rate, precise.decay_rate), *zip(rough.distribution, precise.distribution, strict=True)]
    for interval, value in pairs:
        assert value in interval
        assert fraction(interval.high) - fraction(interval.low) <= fraction(value) / 10**12


def test_fast_is_right_in_every_entry(name):
    chain = hard_chains()[name]
    assert_agree(fast.qsd(chain), oracle.qsd(chain))


def test_fast_is_right_in_any_order_of_the_states(name):
    chain = hard_chains()[name]
    rows, order = [chain.row(state) for state in range(len(chain))], np.random.default_rng(7).permutation(len(chain))
    moves = [(i, j, value) for i, row in enumerate(rows) for j, value in (*row.jumps.items(), (i, row.stay))]
    shuffled = Chain.from_transitions(chain.time, order, moves, kill={i: row.kill for i, row in enumerate(rows)})
    found, true = fast.qsd(shuffled), oracle.qsd(chain)
    assert is_close(found.decay_rate, EXPECTED[name].decay_rate)
    np.testing.assert_allclose(found.log_distribution, true.log_distribution[order].astype(float), rtol=0, atol=1e-10)
