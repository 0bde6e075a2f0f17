"""The routes that spare an elimination, or a call for each class, against the oracle or closed forms."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given, settings
from scipy import linalg, sparse

from tests.comparing import assert_agree, is_close, worst_error
from tests.strategies import chains
from yaglom import Chain, analyze, fast, killed_walk, load, oracle
from yaglom.fast import absorbing, orders, plans, spectrum
from yaglom.fast.blocks import Block
from yaglom.fast.newton import principal_by_newton
from yaglom.fast.shifts import ShiftSearch
from yaglom.fast.small_chains import small_absorption
from yaglom.fast.sparse_solves import IterativeInverse
from yaglom.fast.wide import Wide
from yaglom.models.derived import without_branching


def random_graph(seed, size, orders, killing, time="continuous"):
    rng = np.random.default_rng(seed)
    sources = np.tile(np.arange(size), 4)
    targets = np.append(np.roll(np.arange(size), 1), (sources[size:] + rng.integers(1, size, 3 * size)) % size)
    rates, kill = 10 ** rng.uniform(-orders, 0, 4 * size), killing * rng.random(size)
    if time == "continuous":
        return Chain.from_rates(sparse.coo_array((rates, (sources, targets))), kill)
    totals = np.bincount(sources, rates) + kill
    return Chain.from_probabilities(sparse.coo_array((rates / totals[sources], (sources, targets))), kill / totals)


GRAPHS = [
    (seed, 100, orders, killing, time)
    for seed, (orders, killing) in enumerate([(1, 0.1), (1, 1e-30), (3, 1e-3), (1, 30), (1, 1e9), (12, 1e-9), (30, 1)])
    for time in ("continuous", "discrete")
]


def test_newton_is_within_its_own_error_or_declines():
    answered = 0
    for chain in (random_graph(*graph) for graph in GRAPHS):
        block = Block(chain, chain.live)
        for left, solver, name in ((True, oracle.qsd, "distribution"), (False, oracle.eigenfunction, "values")):
            if found := principal_by_newton(block, left, 1_500):
                ratios = found.vector / Wide.of(getattr(solver(chain, digits=18), name).astype(float))
                assert ratios.max() / ratios.min() - 1 < found.error + 1e-15 < 2e-11
                answered += 1
    assert answered >= len(GRAPHS)


def test_products_are_not_trusted_on_two_graphs_that_hardly_meet():
    half = random_graph(0, 100, 1, 0).entries.jumps
    bridges = sparse.coo_array(([1e-18, 3e-18], ([0, 100], [100, 0])), shape=(200, 200))
    chain = Chain.from_rates(sparse.block_diag([half, half]) + bridges, kill=1e-25 * (np.arange(200) == 0))
    block = Block(chain, chain.live)
    assert principal_by_newton(block, True, 3_000) is None
    assert IterativeInverse(block, False, 3_000).solve(Wide.full(200, 1), None) is None


def test_iterative_solves_are_right_or_decline():
    answered = 0
    for chain in (random_graph(*graph) for graph in GRAPHS):
        block = Block(chain, chain.live)
        if times := IterativeInverse(block, False, 1_000).solve(Wide.full(100, 1), None):
            assert worst_error(times.rounded(), oracle.absorption(chain).numbers["mean_time"]) < 3e-11
            answered += 1
    assert answered >= len(GRAPHS) / 2


def test_a_cube_needs_no_elimination(monkeypatch):
    monkeypatch.delattr(Block, "plan")
    chain, line = killed_walk((20, 20, 20), 1, 1, time="continuous"), np.sin(np.pi * np.arange(1, 21) / 21)
    shape = np.einsum("i,j,k->ijk", line, line, line).ravel()
    found = fast.qsd(chain)
    np.testing.assert_allclose(found.distribution, shape / shape.sum(), rtol=1e-10)
    lifetime = 1 / (12 * np.sin(np.pi / 42) ** 2)
    assert is_close(found.mean_lifetime, lifetime)
    assert is_close(fast.absorption(chain).mean_time @ shape / shape.sum(), lifetime)
    assert is_close(fast.absorption(chain, shape).mean_time, lifetime)


def test_absorption_by_products_agrees_with_elimination(monkeypatch):
    jumps = random_graph(1, 1_500, 1, 0).entries.jumps.tolil()
    jumps[[3, 700]] = 0
    chain = Chain.from_rates(jumps.tocsr(), kill=1e-5 * (np.arange(1_500) == 9))
    with monkeypatch.context() as patch:
        patch.delattr(Block, "plan")
        found = [fast.absorption(chain), fast.absorption(chain, 5)]
    monkeypatch.setattr(IterativeInverse, "of", lambda block, left: None)
    assert_agree(found[0], fast.absorption(chain))
    assert_agree(found[1], fast.absorption(chain, 5))


def three_species(side, pull):
    """Three coupled logistic populations. The chain ends when any of them does, in the state for that one."""

    def moves(counts):
        for axis in range(3) if isinstance(counts, tuple) else ():
            here, up, down = counts[axis], list(counts), list(counts)
            up[axis], down[axis] = here + 1, here - 1
            yield tuple(up), pull * (here + counts[axis - 1] / (5 + axis)) * (1 - here / side)
            yield tuple(down) if here > 1 else f"lost {axis}", here * (1.0 if here > side / 2 else 1 / pull)

    return Chain.explore(moves, (1, 1, 1))


@pytest.mark.parametrize("build", [lambda: random_graph(1, 1_500, 1, 1e-25), lambda: three_species(14, 20)])
def test_a_rare_death_needs_no_elimination(build, monkeypatch):
    chain = build()
    with monkeypatch.context() as patch:
        patch.delattr(Block, "plan")
        found = [fast.absorption(chain), fast.absorption(chain, chain.states[0])]
    assert found[1].mean_time > 1e18
    monkeypatch.setattr(IterativeInverse, "of", lambda block, left: None)
    assert_agree(found[0], fast.absorption(chain))
    assert_agree(found[1], fast.absorption(chain, chain.states[0]))


@given(chains(most_states=8))
def test_both_routes_of_absorption_agree_with_the_oracle(chain):
    assume(not chain.branches)
    expected = oracle.absorption(chain, digits=15)
    if small := small_absorption(chain):
        assert_agree(small, expected)
    with mock.patch.object(absorbing, "small_absorption", return_value=None):
        assert_agree(fast.absorption(chain), expected)


def test_the_small_route_declines_a_chance_that_would_underflow():
    assert small_absorption(killed_walk(5, 1e-10, 1, time="continuous"))
    rates = np.diag([1e-70] * 6, k=1)
    chain = Chain.from_rates(rates, kill=[1] * 6 + [0])
    assert small_absorption(chain) is None
    assert is_close(fast.absorption(chain).log_probability[6][0], 6 * np.log(1e-70))


def test_a_very_long_cycle_is_refined_with_its_own_factors(monkeypatch):
    monkeypatch.delattr(ShiftSearch, "run")
    rates, states = np.random.default_rng(0).uniform(1, 9, 200_000), np.arange(200_000)
    found = fast.stationary(Chain.from_rates(sparse.coo_array((rates, (states, np.roll(states, -1)))), kill=0))
    np.testing.assert_allclose(found.distribution, 1 / rates / (1 / rates).sum(), rtol=2e-15)


def test_nested_dissection(monkeypatch):
    monkeypatch.setattr(orders, "_DISSECTION_WORK", 0)
    monkeypatch.delattr(orders, "_minimum_degree")
    rng = np.random.default_rng(0)
    weights = sparse.random_array((400, 400), density=0.03, rng=rng)
    weights, holds = weights + weights.T, rng.uniform(1, 9, 400)
    chain = Chain.from_rates(sparse.diags_array(1 / holds) @ weights, kill=0)
    np.testing.assert_allclose(fast.stationary(chain).distribution, holds / holds.sum(), rtol=1e-12)


@pytest.mark.parametrize(("pull", "drift", "keeps_band"), [(1, 0, True), (1, 0.004, True), (0.9, 0, False)])
def test_a_band_is_kept_only_if_what_it_leaves_out_cannot_matter(pull, drift, keeps_band):
    x = np.linspace(-4, 4, 320)
    kernel = np.exp(-(((x - pull * x[:, None] - drift) / 0.06) ** 2) / 2)
    chain = Chain.from_probabilities(0.999 * kernel / kernel.sum(axis=1).max())
    solved = spectrum.Spectrum(chain)
    assert solved.block(0).band
    solved.principal(0)
    assert bool(solved.block(0).band) == keeps_band
    assert_agree(found := fast.qsd(chain), oracle.qsd(chain, digits=15, guess=found))


def test_a_band_does_not_hide_a_bridge():
    states = np.arange(320)
    rates = np.where(np.abs(states - states[:, None]) < 20, np.where(states < states[:, None], 1.0, 1e-6), 0)
    rates[0, -1] = 1e-45
    chain = Chain.from_rates(rates, kill=1.0 * (states == 319))
    assert Block(chain, chain.live).band
    assert_agree(fast.absorption(chain), oracle.absorption(chain, digits=15))


def test_a_tree_of_small_classes():
    rng, sizes = np.random.default_rng(0), [2, 3, 5, 1] * 10
    starts = np.cumsum([0, *sizes])
    rates = linalg.block_diag(*(rng.random((size, size)) for size in sizes))
    for number in range(1, len(sizes)):
        rates[starts[number // 2], starts[number]] += 0.1
    for slowest in (0, starts[-3]):
        kill = rng.uniform(1, 2, len(rates))
        kill[slowest : slowest + 2] = 0
        chain = Chain.from_rates(rates, kill)
        assert spectrum.Spectrum(chain).small.solve(np.flatnonzero(chain.classes.sizes > 1)).all()
        assert_agree(fast.qsd(chain, 0), oracle.qsd(chain, 0))
        assert_agree(fast.eigenfunction(chain), oracle.eigenfunction(chain))


@settings(max_examples=settings().max_examples // 2)
@given(chains(most_states=8))
def test_the_rebated_killing_is_rounded_from_the_exact_one(chain):
    rates = np.array([[float(chain.row(x).jumps.get(y, 0)) for y in range(len(chain))] for x in range(len(chain))])
    kill = chain.entries.kill.floats()
    generator = rates - np.diag(rates.sum(axis=1) + kill)
    for branch in (0.3, kill + 0.1, np.arange(len(chain)) / 7):
        for branching in (Chain.from_rates(generator, None, branch), Chain.from_rates(rates, kill, branch)):
            dying, growth = without_branching(branching)
            rows = [branching.row(state) for state in range(len(chain))]
            assert growth == max(0, *(row.branch - row.kill for row in rows))
            for state in branching.live.tolist():
                assert dying.row(state).kill == rows[state].kill - rows[state].branch + growth
                assert is_close(dying.entries.kill[state].rationals()[0], dying.row(state).kill, 3e-16)


def test_analyze_solves_each_class_once(monkeypatch):
    solved, principal = [], spectrum.principal
    monkeypatch.setattr(spectrum, "principal", lambda block: solved.append(block.size) or principal(block))
    jumps = sparse.block_diag([random_graph(0, size, 1, 0).entries.jumps for size in (120, 130)])
    analyze(Chain.from_rates(jumps, kill=np.linspace(0, 1, 250)), 3, certify=False)
    assert sorted(solved) == [120, 130]


def test_analyze_answers_for_a_graph_that_is_too_full_to_eliminate(monkeypatch):
    monkeypatch.setattr(plans, "MAX_FACTOR_ENTRIES", 1_000)
    report = analyze(random_graph(0, 3_000, 1, 0.1))
    (found,) = report.qsds
    assert is_close(found.distribution @ report.absorption.mean_time, found.mean_lifetime)


@pytest.mark.parametrize("kind", ["DTMC", "CTMC"])
def test_states_that_a_prism_file_never_names(tmp_path, kind):
    (path := tmp_path / "few.tra").write_text(f"# Transitions ({kind})\n9 3\n4 2 0.25\n4 7 0.75\n7 4 1\n")
    stays = [(state, state, 1) for state in range(9) if kind == "DTMC" and state not in (4, 7)]
    chain = load(path)
    expected = Chain.from_transitions(chain.time, 9, [(4, 2, "1/4"), (4, 7, "3/4"), (7, 4, 1), *stays])
    assert [chain.row(state) for state in range(9)] == [expected.row(state) for state in range(9)]
    assert_agree(fast.absorption(chain), oracle.absorption(expected))
