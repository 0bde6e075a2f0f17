"""Each route of the fast path, on chains too large to generate, against closed forms or the oracle."""

import subprocess
import sys

import mpmath
import numpy as np
import pytest
from scipy import sparse

from tests.comparing import all_close, assert_agree, is_close
from yaglom import AccuracyError, Chain, RangeWarning, SizeError, birth_death, fast, killed_walk, oracle, sis
from yaglom.fast import krylov
from yaglom.fast.blocks import Block


def walk_logs(size, up, down):
    sites = np.arange(1, size + 1)
    return sites * float(mpmath.log(mpmath.fdiv(up, down, prec=100))) / 2 + np.log(
        np.sin(np.pi * np.minimum(sites, size + 1 - sites) / (size + 1))
    )


def assert_law(found, logs):
    logs = logs - logs.max()
    np.testing.assert_allclose(found.log_distribution, logs - np.log(np.exp(logs).sum()), rtol=1e-15, atol=1e-10)


def autoregression(size, pull, spread, edge):
    x = np.linspace(-edge, edge, size)
    kernel = np.exp(-(((x - pull * x[:, None]) / spread) ** 2) / 2)
    return Chain.from_probabilities(0.999 * kernel / kernel.sum(axis=1).max())


@pytest.mark.parametrize(("up", "down"), [(1, 1), (1, 2), (0.3, 0.3003)])
def test_long_walks(up, down):
    assert_law(fast.qsd(killed_walk(200_000, up, down, time="continuous")), walk_logs(200_000, up, down))


def test_long_stationary_law_and_mean_times():
    size = 1_000_000
    queue = Chain.from_rates(sparse.diags_array([0.3003, 0.3], offsets=[-1, 1], shape=(size, size)))
    assert_law(fast.stationary(queue), np.arange(size) * np.log1p((0.3 - 0.3003) / 0.3003))
    sites = np.arange(1.0, size + 1)
    times = fast.absorption(killed_walk(size, 0.3, 0.3)).mean_time
    np.testing.assert_allclose(times, sites * (size + 1 - sites) / 0.6, rtol=1e-12)


@pytest.mark.parametrize("down", [1, 3, 1e12])
def test_grids(down):
    line = walk_logs(120, 1, down)
    assert_law(fast.qsd(killed_walk((120, 120), 1, down, time="continuous")), np.add.outer(line, line).ravel())


def test_drift_without_reversibility():
    size = 1500
    rates = sparse.diags_array([3.0, 0.5, 0.2], offsets=[-1, 1, 2], shape=(size, size))
    chain = Chain.from_rates(rates, kill=3.0 * (np.arange(size) == 0))
    found = fast.qsd(chain)
    assert_agree(found, oracle.qsd(chain, guess=found))


def test_two_wells_deeper_than_the_range_of_floats():
    ups, downs = (
        np.repeat([1e-9, 1.0, 1.0, 1e-9], [60, 60, 30, 30]),
        np.repeat([1.0, 1e-9, 1e-9, 1.0], [60, 60, 30, 30]),
    )
    for form in (sparse.csr_array, np.array):
        rates = form(np.diag(ups[:-1], 1) + np.diag(downs[1:], -1) + 1e-300 * np.eye(180, k=2))
        assert_agree(fast.stationary(Chain.from_rates(rates)), oracle.stationary(Chain.from_rates(rates)))


@pytest.mark.parametrize(
    ("shape", "uses_products"),
    [((0.8, 1, 4), True), ((0.5, 1, 25), True), ((1, 0.05, 4), False), ((0.9, 0.1, 6), False)],
)
def test_dense_kernels(shape, uses_products):
    chain = autoregression(260, *shape)
    assert (krylov.principal_by_products(Block(chain, chain.live), left=True) is not None) == uses_products
    assert_agree(fast.qsd(chain), oracle.qsd(chain, digits=15))


def test_products_are_not_trusted_on_a_nearly_decoupled_chain():
    """Its residual is at rounding level long before the two halves have their right weights."""
    rates = np.random.default_rng(0).random((200, 200))
    rates[:100, 100:] *= 1e-18
    rates[100:, :100] *= 1e-17
    chain = Chain.from_rates(rates, kill=1e-25 * (np.arange(200) == 0))
    assert krylov.principal_by_products(Block(chain, chain.live), left=True) is None
    assert_agree(fast.qsd(chain), oracle.qsd(chain, digits=15))
    assert_agree(fast.eigenfunction(chain), oracle.eigenfunction(chain, digits=15))


def test_a_large_random_graph_is_solved_by_products():
    """A sum of permutations has the uniform stationary law, and dividing its rows by weights multiplies that law."""
    rng, size = np.random.default_rng(1), 30_000
    weights = rng.uniform(1, 3, size)
    targets = np.concatenate([np.roll(np.arange(size), 1), *(rng.permutation(size) for _ in range(3))])
    sources = np.tile(np.arange(size), 4)
    chain = Chain.from_rates(sparse.coo_array((1 / weights[sources], (sources, targets))), kill=0)
    assert_law(fast.stationary(chain), np.log(weights))


def test_a_hub():
    spokes, rates = np.arange(1, 5000), np.random.default_rng(2).uniform(0.1, 1, (2, 4999))
    chain = Chain.from_positions("continuous", 5000, [*0 * spokes, *spokes], [*spokes, *0 * spokes], rates.ravel())
    assert_law(fast.stationary(chain), np.log(np.append(1, rates[0] / rates[1])))


@pytest.mark.parametrize("kill", [["1", "1.00000000000000000001"], ["1", "1.0000000000000003"]])
def test_raises_when_rounding_decides_the_answer(kill):
    chain = Chain.from_rates([[0, "1e-30"], ["1e-30", 0]], kill=kill)
    with pytest.raises(AccuracyError, match="oracle"):
        fast.qsd(chain)
    assert is_close(oracle.qsd(chain).distribution[0], 1, 1e-9)


def test_raises_when_rounding_decides_which_class_is_slower():
    chain = Chain.from_rates([[0, 1], [0, 0]], kill=[0, "1.00000000000000000001"])
    with pytest.raises(AccuracyError, match="cannot tell apart"):
        fast.qsds(chain)
    assert len(oracle.qsds(chain)) == 2
    with pytest.raises(AccuracyError):
        fast.evolve(Chain.from_rates(np.zeros((2, 2)), kill=["1", "1.00000000000000000001"]), [1, 1], 1e20)


@pytest.mark.parametrize("orders", range(2, 22))
def test_ill_conditioned_chains_are_right_or_refused(orders):
    swap = f"1e-{orders}"
    chain = Chain.from_rates([[0, swap], [swap, 0]], kill=["0.3", "0.3" + "0" * (orders - 2) + "7"])
    try:
        found = fast.qsd(chain)
    except AccuracyError:
        assert orders > 10
    else:
        assert_agree(found, oracle.qsd(chain))


def test_values_outside_the_range_of_floats_are_never_silent():
    found = fast.qsd(sis(2000, 3))
    assert is_close(found.decay_rate, "1.558903376021899e-374")
    with pytest.warns(RangeWarning, match="log_distribution"):
        assert found.distribution[0] == 0
    assert is_close(found.log_distribution[0], found.log_decay_rate)


def test_an_epidemic_over_its_whole_life():
    chain = sis(1000, 1.5)
    rate, start = fast.qsd(chain).decay_rate, fast.eigenfunction(chain).values[0]
    assert all_close(fast.evolve(chain, 1, [1e3, 1e31]).survival, [start, start * np.exp(-rate * 1e31)])


def test_a_lifetime_past_the_range_of_floats():
    chain = sis(2000, 3)
    share = fast.eigenfunction(chain).values[0]
    assert is_close(fast.evolve(chain, 1, fast.qsd(chain).mean_lifetime).survival, share / np.e)


def test_a_periodic_chain_settles_into_its_cycle():
    chain, times = killed_walk((7, 8), 0.25, 0.25), [10**7, 10**7 + 1]
    assert_agree(fast.evolve(chain, (3, 3), times), oracle.evolve(chain, (3, 3), times))


def test_branching_that_cancels_killing_is_refused():
    chain = Chain.from_rates([[0, 1], [0, 0]], kill=[0, 1e-9], branch=[0.3, 0])
    assert_agree(fast.evolve(chain, 0, 1e3), oracle.evolve(chain, 0, 1e3))
    with pytest.raises(AccuracyError, match="cancel"):
        fast.evolve(chain, 0, 1e9)


def test_killing_that_all_states_share_costs_no_accuracy():
    chain = Chain.from_rates([[0, 1e-30], [2e-30, 0]], kill=[1, 1 + 2.0**-52])
    assert_agree(fast.qsd(chain), oracle.qsd(chain))


def test_evolution_of_a_dense_chain():
    chain = autoregression(60, 1, 0.1, 4)
    assert_agree(fast.evolve(chain, 3, [5, 3000, 10**6]), oracle.evolve(chain, 3, [5, 3000, 10**6]))


def test_many_small_classes():
    chain = birth_death(100_000, 0, np.arange(1, 100_001))
    assert fast.qsd(chain, start=100_000).distribution[0] == 1
    np.testing.assert_allclose(fast.absorption(chain).mean_time, np.cumsum(1 / np.arange(1, 100_001)), rtol=1e-11)
    with pytest.raises(SizeError, match="most="):
        fast.qsds(birth_death(100_000, 0, np.arange(100_000, 0, -1)))


def test_compiled_code_is_cached_between_runs():
    program = (
        "from yaglom import fast, sis; from yaglom.fast.factors import factor_sparse as f;"
        "fast.qsd(sis(150, 2)); print(len(f.stats.cache_hits), len(f.stats.cache_misses))"
    )
    runs = [
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True) for _ in range(2)
    ]
    assert runs[1].stdout.split() == ["1", "0"]
