"""The sampler against the exact softmax law. A right sampler fails each case with a chance under FALSE_ALARM."""

import math
from functools import cache

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from yaglom import Gas
from yaglom.fast.euclidean_gas import sweeps
from yaglom.fast.euclidean_gas.companions import draw_companions
from yaglom.fast.euclidean_gas.runs import replay
from yaglom.fast.euclidean_gas.trees import Tree, build, find_cover
from yaglom.fast.replicas import new_control
from yaglom.models.gas_requests import read_gas_request
from yaglom.oracle.euclidean_gas.cloning import softmax_weights, squared_distance

FALSE_ALARM = 1e-6
EDGES = np.array([0, 1e-4, 1e-3, 0.01, *np.linspace(0.1, 0.9, 9), 0.99, 0.999, 1 - 1e-4, 1])


def uniform(N, d):
    return np.random.default_rng(N + d).uniform(-2, 2, (N, d))


def clusters(N, d):
    rng = np.random.default_rng(1)
    return uniform(5, d)[rng.integers(5, size=N)] + rng.standard_normal((N, d)) * rng.choice([0, 0.02, 0.3], (N, 1))


def with_lone_walker(N, distance):
    """It faces a wall of walkers, so that many are about as near, though every plain weight underflows."""
    x = uniform(N, 2) * [0.01 / distance, 0.5]
    x[0] = distance, 0
    return x


def for_the_tree(x):
    """One walker so far out that single precision is too rough for a sweep."""
    return np.vstack([x[1:], np.full(x.shape[1], 1e4)])


CASES = {
    "short range": (uniform(600, 2), 0.1),
    "middle range": (uniform(600, 2), 0.3),
    "long range": (uniform(600, 2), 1),
    "no range": (uniform(600, 2), math.inf),
    "a line": (uniform(600, 1), 0.01),
    "few walkers": (uniform(50, 2), 0.3),
    "clusters": (clusters(600, 2), 0.1),
    "ten dimensions, short": (uniform(600, 10), 0.3),
    "ten dimensions, long": (uniform(600, 10), 1),
    "clusters in ten dimensions": (clusters(600, 10), 0.1),
    "lone walker": (with_lone_walker(600, 50), 0.1),
    "lone walker beside few": (with_lone_walker(30, 1e4), 0.1),
    "a tree that gives way to sweeps": (uniform(1000, 10), 0.7),
}
TREES = ["short range", "middle range", "a line", "clusters", "ten dimensions, short", "clusters in ten dimensions"]
CASES |= {f"{name}, by the tree": (for_the_tree(CASES[name][0]), CASES[name][1]) for name in [*TREES, "lone walker"]}


def exact_law(gas, x, v, eps):
    walkers = np.arange(len(x))
    q = squared_distance(gas, x, v, walkers[:, None], walkers)
    np.fill_diagonal(q, 1e300)
    weights = softmax_weights(q, eps) * (1 - np.eye(len(x))) if eps < math.inf else 1 - np.eye(len(x))
    return weights / weights.sum(axis=1, keepdims=True)


def sample(x, eps, repeats):
    """[repeat, draw, walker]."""
    points, tree, chosen = x.T.copy(), Tree.allocate(*x.shape), np.empty((repeats, 2, len(x)), np.int64)
    for rows, words in zip(chosen, np.random.SFC64(1).random_raw((repeats, 4)), strict=True):
        draw_companions(points, len(x), 1 / (2 * eps**2), rows, tree, tuple(words), new_control(), 0.0)
    return chosen


def p_value(law, chosen):
    """Ranking each choice within its walker's law gives independent uniforms, if the sampler is right.

    They are counted in bins: ranked by weight and by index, for all and for walker 0, and in pairs of two draws and of
    two walkers. Each count gets an exact binomial test, and Bonferroni's bound joins them.
    """
    rng, walkers, tests = np.random.default_rng(0), np.arange(len(law)), []
    if not (law[walkers, chosen] > 0).all():
        return 0.0
    for order in (np.argsort(law, axis=1), np.broadcast_to(walkers, law.shape)):
        sums = np.empty_like(law)
        np.put_along_axis(sums, order, np.take_along_axis(law, order, axis=1).cumsum(axis=1), axis=1)
        ranks = sums[walkers, chosen] - rng.random(chosen.shape) * law[walkers, chosen]
        for part in (ranks, ranks[..., 0]):
            tests.append((np.histogram(part, EDGES)[0], part.size, np.diff(EDGES)))
            tests.append((np.histogram(part, EDGES)[0].cumsum()[:-1], part.size, EDGES[1:-1]))
        for one, other in ((ranks[:, 0], ranks[:, 1]), (ranks[..., :-1:2], ranks[..., 1::2])):
            tests.append((np.histogram2d(one.ravel(), other.ravel(), 3, [[0, 1]] * 2)[0].ravel(), one.size, 1 / 9))
    tails = np.concatenate([np.minimum(stats.binom.cdf(k, n, p), stats.binom.sf(k - 1, n, p)) for k, n, p in tests])
    return 2 * len(tails) * tails.min()


@cache
def law_and_sample(name):
    x, eps = CASES[name]
    return exact_law(Gas(), x, 0 * x, eps), sample(x, eps, 120_000 // len(x))


@pytest.mark.parametrize("name", CASES)
def test_the_sampler_has_the_softmax_law(name):
    assert p_value(*law_and_sample(name)) > FALSE_ALARM


@pytest.mark.parametrize("name", ["short range", "long range", "clusters, by the tree", "ten dimensions, short"])
def test_a_range_that_is_two_percent_off_is_caught(name):
    x, eps = CASES[name]
    assert p_value(law_and_sample(name)[0], sample(x, 1.02 * eps, 500)) < FALSE_ALARM


def test_planted_shortcuts_are_caught():
    law, chosen = law_and_sample("middle range")
    walkers, nearest = np.arange(len(law)), law.argmax(axis=1)
    is_far = law[walkers, chosen] < math.exp(-8) * law.max(axis=1)
    assert p_value(law, np.where(is_far, nearest, chosen)) < FALSE_ALARM, "a cut-off at four ranges"
    assert p_value(law, chosen[:, [0, 0]]) < FALSE_ALARM, "one companion for both purposes"
    law, chosen = law_and_sample("lone walker")
    for mistaken in (law[0].argmax(), np.random.default_rng(1).integers(1, len(law), chosen.shape[:2])):
        planted = chosen.copy()
        planted[..., 0] = mistaken
        assert p_value(law, planted) < FALSE_ALARM, "the nearest, or anyone, where weights underflow"


@pytest.mark.parametrize(("eps_d", "eps_c"), [(0.2, 0.2), (0.1, 1), (math.inf, 0.3)])
def test_a_run_weighs_velocities_and_passes_over_the_dead(eps_d, eps_c):
    gas, x, v = Gas(lambda_alg=3, eps_d=eps_d, eps_c=eps_c), 1.1 * uniform(400, 2), uniform(401, 2)[1:] / 3
    alive, request = gas.contains(x), read_gas_request(gas, x, v, 1, 1, 100, None)
    chosen = np.array([next(replay(request, replica)).step.cloning.companions for replica in range(100)])
    assert alive[chosen[:, 1]].all()
    among_living = (np.cumsum(alive) - 1)[chosen]
    for draw, eps in enumerate((eps_d, eps_c)):
        law = exact_law(gas, x[alive], v[alive], eps)
        assert p_value(law, among_living[:, draw, alive].reshape(50, 2, -1)) > FALSE_ALARM / 3
    assert (
        stats.chisquare(np.bincount(among_living[:, 1, ~alive].ravel(), minlength=alive.sum())).pvalue > FALSE_ALARM / 3
    )


@given(st.integers(2, 400), st.sampled_from([1, 2, 7]), st.integers(-90, 2), st.integers(-12, 100), st.integers(0, 99))
def test_covers_count_each_walker_once_and_sampling_ends_at_any_scale(N, d, range_power, spread_power, seed):
    rng = np.random.default_rng(seed)
    # Whole numbers, so that every way of summing squares rounds alike. Many coincide, and a few lie far out.
    x = np.rint(rng.standard_normal((N, d)) * rng.choice([0, 3, 1e5], (N, 1))) * 2.0**spread_power
    eps, tree = 10.0**range_power, Tree.allocate(N, d)
    rate = 1 / (2 * eps**2)
    for leaf in np.flatnonzero(tree.child[: build(tree, x.T.copy(), N, rate)] == 0)[:4]:
        place = tree.first[leaf]
        squares = ((tree.rows - tree.rows[place]) ** 2).sum(axis=1)
        for own in (-1, place):
            counts = np.zeros(N, int)
            length, _ = find_cover(tree, leaf, own, rate)
            for (first, size), floor in zip(tree.cover[:length], tree.floors, strict=False):
                counts[first : first + size] += squares[first : first + size] >= floor
            assert (np.delete(counts, place) == 1).all()
    chosen, q = sample(x, eps, 1), ((x[:, None] - x) ** 2).sum(axis=2) + np.diag(np.full(N, np.inf))
    assert (q[np.arange(N), chosen] - q.min(axis=1) <= 60 / rate).all()


@given(st.integers(2, 200), st.sampled_from([1, 2, 10, 60]), st.floats(-3, 2.5), st.integers(0, 99))
def test_no_weight_is_above_its_ceiling(N, d, spread_power, seed):
    """The spreads reach those at which single precision is refused."""
    x = 1e6 + np.random.default_rng(seed).standard_normal((N, d)) * 10**spread_power / d
    sweep, walkers = sweeps.Sweep.allocate(N, d), np.arange(min(N, sweeps.TILE))
    slack = sweeps.prepare(sweep, x.T.copy(), N, 0.5)
    assume(slack < math.inf)
    sweeps.score(sweep, N, walkers)
    for walker, ceilings in zip(walkers, sweep.scores, strict=False):
        offset = sweeps.find_ceilings(ceilings, N, sweep.sums, sweep.norms[walker], slack)
        weights = np.exp(offset - 0.5 * np.delete(((x - x[walker]) ** 2).sum(axis=1), walker))
        assert (weights <= np.delete(ceilings[:N], walker)).all()
        assert weights.sum() > 0.45 * sweep.sums[-1] == 0.45 * ceilings.sum()
