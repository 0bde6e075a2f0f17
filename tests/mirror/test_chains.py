"""The fast path against the oracle on generated chains: the same numbers, or the same reason for having none."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.campaign.chains import branching_chain
from tests.comparing import ask_both, assert_agree
from tests.strategies import chains, with_start
from yaglom import oracle
from yaglom.fast.small_chains import small_qsd


def hold_against_oracle(name, cases, scale=1.0, least_answered=0.3, most_declined=0.03):
    """Declining to answer is allowed, but must be rare, and enough cases must have had an answer to compare."""
    tally = Counter()

    @settings(max_examples=int(settings().max_examples * 2 * scale))
    @given(cases)
    def compare(arguments):
        tally[ask_both(name, *arguments)] += 1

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


def branching_chains():
    return st.builds(branching_chain, st.integers(0, 2**32))


def test_branching():
    hold_against_oracle("qsds", st.tuples(branching_chains()), scale=0.3)
    hold_against_oracle("evolve", st.tuples(branching_chains(), st.just(0), st.sampled_from([0.5, 40])), scale=0.2)
