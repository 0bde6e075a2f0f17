"""Each route of `evolve` and `semigroup`, with the others shut off, against the oracle or a closed form."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, sparse, stats

from tests.comparing import ask_both, assert_agree
from tests.strategies import chains
from yaglom import Chain, SizeError, birth_death, fast, killed_walk, oracle, sis
from yaglom.fast import evolution, late_times, leaping, marching, semigroups, small_evolution
from yaglom.fast.products import product
from yaglom.fast.spectrum import Spectrum
from yaglom.fast.wide import Wide, widened_floats


@pytest.fixture
def only(monkeypatch):
    """Shuts off the routes that are not named. Steps remain, as many as `most_steps`."""

    def keep(*routes, most_steps=marching.MAX_STEPS):
        monkeypatch.setattr(small_evolution, "plain_jumps", lambda _: None)
        monkeypatch.setattr(marching, "MAX_STEPS", most_steps)
        if "squares" not in routes:
            monkeypatch.setattr(marching, "MAX_SQUARED_STATES", 0)
            monkeypatch.delattr(evolution, "squares")
            monkeypatch.delattr(semigroups, "squares")
        if "leaps" not in routes:
            monkeypatch.setattr(leaping.Leaper, "leap", lambda *_: None)
        if "late" not in routes:
            monkeypatch.setattr(late_times.LateTimes, "settling_time", np.inf)
        if "settling" not in routes:
            monkeypatch.setattr(evolution._Flow, "_has_settled", lambda *_: False)

    return keep


def assert_right(name, *arguments):
    assert_agree(getattr(fast, name)(*arguments), getattr(oracle, name)(*arguments, digits=15))


def two_wells(time, size=70):
    """A change of well takes some 10⁹ jumps."""
    climbs = np.diff(20 * (np.linspace(-1.2, 1.2, size) ** 2 - 1) ** 2)
    jumps = sparse.diags_array([np.exp(-climbs / 2) / 9, np.exp(climbs / 2) / 9], offsets=[1, -1])
    return (Chain.from_rates if time == "continuous" else Chain.from_probabilities)(
        jumps, 1e-9 * (np.arange(size) == 0)
    )


def one_way_ring(size, kill):
    """Far from reversible, and with jumps on no common diagonal."""
    rng = np.random.default_rng(size)
    order, chords = rng.permutation(size), rng.integers(size, size=(2, size // 4))
    ends = np.append(order, chords[0]), np.append(np.roll(order, 1), chords[1])
    return Chain.from_rates(sparse.coo_array((10 ** rng.uniform(-3, 0, len(ends[0])), ends)), kill * rng.random(size))


def dense_kernel(orders):
    """Its columns span so many orders of magnitude."""
    rng = np.random.default_rng(0)
    return Chain.from_probabilities(rng.random((70, 70)) * 10 ** rng.uniform(-orders, 0, 70) / 70)


@settings(max_examples=settings().max_examples // 2)
@given(chains(most_states=6), st.sampled_from([0, 3, 200, [1, 10**5], 10**12]))
def test_the_general_route_on_small_chains(chain, time):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(small_evolution, "plain_jumps", lambda _: None)
        ask_both("evolve", chain, 0, time)
        ask_both("semigroup", chain, np.minimum(time, 300), np.arange(len(chain)))


def test_a_small_chain_needs_no_block(monkeypatch):
    monkeypatch.delattr(evolution, "Block")
    monkeypatch.delattr(semigroups, "Block")
    for chain in (sis(10, 3), killed_walk(9, 0.3, 0.2)):
        assert_right("evolve", chain, 2, [0, 1, 1_000])
        assert_right("semigroup", chain, [0, 7], np.arange(len(chain)))
        assert_right("semigroup", chain, 7, np.arange(len(chain)), {1: 2, 3: 5})


def test_steps_on_floats_keep_tails_past_their_range(only):
    only()
    assert_right("evolve", killed_walk(300, 1e-3, 1, time="continuous"), 1, [1, 40])
    assert_right("evolve", killed_walk(300, 1e-3, 0.9), 1, [7, 400])


def test_steps_on_a_graph_a_lattice_and_a_dense_kernel(only):
    only()
    for chain in (one_way_ring(70, 0.1), killed_walk((5, 4, 4), 0.1, 0.05), dense_kernel(300)):
        assert_right("evolve", chain, chain.live_states[3], [1, 30])
        assert_right("semigroup", chain, 30, np.arange(len(chain)) % 3)


def test_a_dense_matrix_of_few_jumps_is_taken_as_sparse():
    jumps = np.diag(np.full(99, 0.3), 1) + np.diag(np.full(99, 0.2), -1)
    generator = jumps - np.diag(np.full(100, 0.6))
    for chain in (Chain.from_probabilities(jumps), Chain.from_rates(generator, branch=np.linspace(0, 1, 100))):
        assert not marching.sparse_if_cheaper(chain).entries.is_dense
        assert_right("evolve", chain, 4, 9)


def test_steps_along_diagonals_longer_than_a_tile(only):
    only()
    found = fast.evolve(birth_death(2_500, 0, np.arange(1, 2_501)), 2_500, 0.5)
    np.testing.assert_allclose(
        found.log_distribution, stats.binom.logpmf(range(1, 2_501), 2_500, np.exp(-0.5)), 0, 1e-10
    )


@pytest.mark.parametrize("time", ["continuous", "discrete"])
def test_leaps_cross_between_two_wells(only, time):
    only("leaps", most_steps=100_000)
    chain = two_wells(time)
    assert_right("evolve", chain, 69, [10**6 + 1, 10**11])
    assert_right("semigroup", chain, 10**9, {0: 1})


def test_leaps_keep_a_tail_that_falls_steadily(only):
    only("leaps", most_steps=20_000)
    assert_right("evolve", sis(40, 30), 1, 60)


def test_a_settled_law_needs_no_more_steps(only):
    only("settling", most_steps=20_000)
    assert_right("evolve", sis(70, 3), 1, [1, 1e4])


@pytest.mark.parametrize(
    ("chain", "start"),
    [(sis(30, 8), 1), (sis(30, 8), 25), (one_way_ring(30, 1e-20), 0), (two_wells("discrete"), 69)],
    ids=["half die at once", "hardly any die", "irreversible", "discrete"],
)
def test_late_times_need_no_steps(only, chain, start):
    only("late", most_steps=0)
    assert_right("evolve", chain, start, [10**14, 10**16] if chain.is_discrete else 10**8)


@pytest.mark.parametrize("chain", [sis(70, 3), one_way_ring(70, 0.01), dense_kernel(2)])
def test_the_bound_on_relaxation_is_above_the_true_time(chain):
    late = late_times.LateTimes(Spectrum(chain), 0, Wide.unit(70, 0))
    jumps = sparse.csr_array(chain.entries.jumps).toarray()[np.ix_(chain.live, chain.live)]
    flows = late.law.floats()[:, None] * jumps * late.right.floats()
    flows, root = (flows + flows.T) / 2, np.sqrt(late.occupation.floats())
    gap = linalg.eigvalsh((np.diag(flows.sum(axis=1)) - flows) / np.outer(root, root))[1]
    assert 1 <= late_times.relaxation_bound(late.block, late.law, late.right) * gap < 1_000


def test_squares_on_floats_and_past_their_range(only):
    only("squares", most_steps=0)
    for chain, times in ((two_wells("discrete"), [5, 10**9]), (sis(70, 1e-6), [1e-9, 3.7])):
        assert_right("evolve", chain, 1, times)
        assert_right("semigroup", chain, times, {2: 1})


def test_squares_of_several_panels(only):
    only("squares", most_steps=0)
    found = fast.evolve(birth_death(200, 0, np.arange(1, 201)), 200, 10)
    logs = stats.binom.logpmf(range(1, 201), 200, np.exp(-10))
    np.testing.assert_allclose(found.log_distribution + found.log_survival, logs, 0, 1e-10)


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.sampled_from([1, 33, 200]), st.sampled_from([300, 3_000, 10**9]))
def test_a_product_loses_no_entry(seed, size, spread):
    rng = np.random.default_rng(seed)
    values, exponents = rng.random((2, size**2)) * (rng.random((2, size**2)) < 0.2), rng.integers(spread, size=size**2)
    a, b = (widened_floats(own, -1.0 * rng.permutation(exponents)).data.reshape(size, size) for own in values)
    found, row = product(a, b), rng.integers(size)
    for column in range(size):
        true = (Wide(a[row]) * Wide(b[:, column].copy())).sum()
        assert abs(Wide(found[row]).at(column) - true) <= 1e-14 * true


def test_untrusted_steps_can_show_that_the_law_has_settled(only, monkeypatch):
    only("settling", most_steps=2_000)
    monkeypatch.setattr(evolution, "MAX_SQUARED_STATES", 0)
    chain = killed_walk(40, 1, 1, time="continuous")
    assert_right("evolve", chain, 3, [4_000, 10**5])
    # The law has not settled by this time, so only squares, which are shut off, could give it.
    with pytest.raises(NameError, match="squares"):
        fast.evolve(chain, 3, 1_200)


def test_a_large_chain_that_neither_settles_nor_leaps_is_refused(monkeypatch):
    monkeypatch.setattr(marching, "MAX_STEPS", 1_000)
    with pytest.raises(SizeError, match="earlier time"):
        fast.evolve(killed_walk(3_001, 0.5, 0.5), 1_500, 10**6)


@pytest.mark.parametrize("up", [1, 2])
def test_a_function_that_leaps_cannot_carry_is_refused_early(monkeypatch, up):
    marches = []
    monkeypatch.setattr(semigroups, "March", lambda *a, **k: marches.append(marching.March(*a, **k)) or marches[0])
    with pytest.raises(SizeError, match="give start="):
        fast.semigroup(birth_death(3_001, up, 2), 1e13)
    assert marches[0].work < marching.MAX_WORK / 50


def test_leaps_carry_a_large_function_that_does_not_decay():
    size = 3_001
    walk = Chain.from_rates(sparse.diags_array([np.ones(size - 1)] * 2, offsets=[1, -1]))
    np.testing.assert_allclose(fast.semigroup(walk, 1e20, np.arange(size) + 1.0).values, 1_501, 1e-10)


@pytest.mark.parametrize("start", [0, 1])
def test_rare_deaths_at_a_late_time_need_no_elimination(only, monkeypatch, start):
    """Two copies of a random graph, of which one kills, lump to two states."""
    only("late", most_steps=0)
    monkeypatch.delattr(late_times, "Resolvent")
    size, rng = 1_500, np.random.default_rng(1)
    graph = sparse.random_array((size, size), density=4 / size, rng=rng) + sparse.eye_array(size, k=1)
    graph, swap = graph + graph.T, sparse.eye_array(size)
    chain = Chain.from_rates(sparse.block_array([[graph, swap], [swap, graph]]), kill=np.repeat([1e-12, 0], size))
    true = oracle.evolve(Chain.from_rates([[0, 1], [1, 0]], kill=[1e-12, 0]), start, 1e9)
    assert fast.evolve(chain, start * size, 1e9).extinction == pytest.approx(float(true.extinction), rel=1e-10, abs=0)
