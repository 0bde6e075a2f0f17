"""Each statistical check here has a false-alarm rate of 10^-7."""

import numba
import numpy as np
import pytest
from scipy import stats

from yaglom.fast import randomness
from yaglom.fast.randomness import below, bits, exponential, gamma, normal, poisson, replica_stream, seed_key, uniform

FALSE_ALARM = 1e-7


@numba.njit
def fill(values, draw, key, *arguments):
    stream = replica_stream(key, 0)
    for place in range(len(values)):
        values[place], stream = draw(stream, *arguments)
    return values


def fits(values, law, edges):
    """Pearson's test on the bins (edges[k], edges[k + 1]] and the two ends."""
    observed = np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)
    return stats.chisquare(observed, len(values) * np.diff([0, *law.cdf(edges), 1])).pvalue > FALSE_ALARM


@pytest.mark.parametrize("seed", [0, 1, 2**100 + 7])
def test_replica_zero_has_the_bits_of_numpy(seed):
    assert np.array_equal(fill(np.empty(999, np.uint64), bits, seed_key(seed)), np.random.SFC64(seed).random_raw(999))
    assert np.array_equal(
        fill(np.empty(999), uniform, seed_key(seed)), np.random.Generator(np.random.SFC64(seed)).random(999)
    )


@pytest.mark.parametrize("count", [7, 2**33, 3 * 2**61])
def test_bounded_integers_reject_as_lemires_method_does(count):
    products = [int(word) * count for word in np.random.SFC64(4).random_raw(2000)]
    accepted = [product >> 64 for product in products if product % 2**64 >= 2**64 % count]
    assert fill(np.empty(1000, np.int64), below, seed_key(4), count).tolist() == accepted[:1000]


@pytest.mark.parametrize(("draw", "law"), [(normal, stats.norm()), (exponential, stats.expon())])
def test_the_ziggurats_have_their_laws_far_into_the_tails(draw, law):
    values, tails = fill(np.empty(10**7), draw, seed_key(1)), np.geomspace(3e-6, 5e-3, 9)
    edges = law.ppf([*tails, *np.linspace(0.01, 0.99, 50), *(1 - tails[::-1])])
    assert fits(values, law, edges)
    assert not fits(values * 1.005, law, edges)


@pytest.mark.parametrize("shape", [1.0, 2.0, 17.0, 769.0])
def test_gamma_times(shape):
    law, values = stats.gamma(shape), fill(np.empty(10**6), gamma, seed_key(3), shape)
    edges = law.ppf([1e-4, 1e-3, *np.linspace(0.01, 0.99, 50), 1 - 1e-3, 1 - 1e-4])
    assert fits(values, law, edges)
    assert not fits(values + 0.03 * shape**0.5, law, edges)


@pytest.mark.parametrize("name", ["NORMAL", "EXPONENTIAL"])
def test_the_layers_have_equal_areas_up_to_the_peak(name):
    areas = getattr(randomness, f"{name}_WIDTHS")[:-1] * np.diff(getattr(randomness, f"{name}_HEIGHTS"))
    assert np.allclose(areas, areas[0], rtol=1e-10, atol=0)


@pytest.mark.parametrize("mean", [0.3, 9.9, 10.0, 47.5, 32768.0])
def test_poisson_counts(mean):
    law, values = stats.poisson(mean), fill(np.empty(10**6, np.int64), poisson, seed_key(2), mean)
    edges = np.unique(law.ppf([1e-4, *np.linspace(0.001, 0.999, 200), 1 - 1e-4]))
    assert fits(values, law, edges)
    assert not fits(values, stats.poisson(mean + 0.03 * mean**0.5), edges)


@numba.njit
def first_draws(key, count):
    return np.array([uniform(replica_stream(key, replica))[0] for replica in range(count)])


def test_neighbouring_replicas_and_seeds_begin_independently():
    first, second = (first_draws(seed_key(seed), 10**6) for seed in (1, 2))
    assert len(np.unique([first, second])) == 2 * 10**6
    for left, right in [(first[::2], first[1::2]), (first, second)]:
        assert fits(np.floor(30 * left) * 30 + np.floor(30 * right), stats.randint(0, 900), np.arange(899))
