"""The fast path against the oracle on generated chains: the same numbers, or the same reason for having none."""

from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.comparing import assert_agree
from tests.strategies import chains, with_start
from yaglom import AccuracyError, Chain, NoLimitError, NoQSDError, SeveralQSDsError, fast, oracle
from yaglom.fast.small_chains import small_qsd


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except (NoLimitError, NoQSDError, SeveralQSDsError) as error:
        return error


def hold_against_oracle(name, cases, scale=1.0, least_answered=0.3, most_declined=0.03):
    """Declining to answer is allowed, but must be rare, and enough cases must have had an answer to compare."""
    tally = Counter()

    @settings(max_examples=int(settings().max_examples * 2 * scale))
    @given(cases)
    def compare(arguments):
        true = outcome(getattr(oracle, name), *arguments)
        try:
            found = outcome(getattr(fast, name), *arguments)
        except AccuracyError:
            tally["declined"] += 1
            return
        if isinstance(true, NoLimitError) and not isinstance(found, Exception):
            # A cycle smaller than the tolerance is invisible to floats, so the law must then be right at any late time.
            late = oracle.evolve(*arguments, 10**200).distribution.astype(float)
            np.testing.assert_allclose(found.distribution, late, rtol=2e-10, atol=1e-300)
            return
        if isinstance(true, Exception):
            assert type(found) is type(true)
            assert str(found) == str(true)
            tally["no answer"] += 1
            return
        for one, other in zip(found, true, strict=True) if isinstance(true, list) else [(found, true)]:
            assert_agree(one, other)
        tally["answered"] += 1

    compare()
    assert tally["answered"] >= least_answered * tally.total()
    assert tally["declined"] <= most_declined * tally.total()


def test_qsd():
    hold_against_oracle("qsd", st.tuples(chains()))


def test_the_shortcut_for_small_chains():
    answered = []

    @settings(max_examples=3 * settings().max_examples)
    @given(chains(most_states=30, shapes=("dense", "line", "cycle", "periodic")))
    def compare(chain):
        answered.append(found := small_qsd(chain))
        if found:
            assert_agree(found, oracle.qsd(chain))

    compare()
    assert sum(map(bool, answered)) > len(answered) / 5


def test_qsd_of_larger_chains():
    hold_against_oracle("qsd", st.tuples(chains(most_states=70, shapes=("dense", "line", "cycle"))), scale=0.25)


def test_qsd_from_a_start():
    hold_against_oracle("qsd", with_start(chains()))


def test_qsds():
    hold_against_oracle("qsds", st.tuples(chains()))


def test_eigenfunction():
    hold_against_oracle("eigenfunction", st.tuples(chains()))


def test_stationary():
    hold_against_oracle("stationary", st.tuples(chains(deaths=(0,))))


def test_stationary_from_a_start():
    hold_against_oracle("stationary", with_start(chains(deaths=(0, 0.1))))


def test_absorption():
    hold_against_oracle("absorption", st.tuples(chains(most_states=25, deaths=(0, 0.1, 0.5))), most_declined=0)


def test_absorption_from_a_start():
    hold_against_oracle("absorption", with_start(chains(most_states=25, deaths=(0, 0.1, 0.5))), most_declined=0)


def test_evolve():
    moments = st.sampled_from([0, 1, 2, 7, 300, 10**4, 10**9, 10**30, 10**70])
    cases = st.tuples(with_start(chains(most_states=8)), moments | st.lists(moments, min_size=1, max_size=3))
    hold_against_oracle("evolve", cases.map(lambda case: (*case[0], case[1])), most_declined=0.1)


def test_evolve_over_short_times():
    cases = st.tuples(with_start(chains(times=("continuous",))), st.sampled_from([1e-40, 1e-3, 0.7, "1/3", 123.456]))
    hold_against_oracle("evolve", cases.map(lambda case: (*case[0], case[1])), scale=0.5, most_declined=0)


@st.composite
def branching_chains(draw):
    rng, size = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(1, 6))
    rates, kill, branch = (rng.random(shape) * (rng.random(shape) < 0.7) for shape in ((size, size), size, size))
    return Chain.from_rates(rates, kill=kill, branch=branch)


def test_branching():
    hold_against_oracle("qsds", st.tuples(branching_chains()), scale=0.3)
    hold_against_oracle("evolve", st.tuples(branching_chains(), st.just(0), st.sampled_from([0.5, 40])), scale=0.2)
