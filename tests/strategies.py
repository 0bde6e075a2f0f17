"""Generated chains, with rates spread over 60 orders of magnitude."""

from fractions import Fraction

import numpy as np
from hypothesis import strategies as st
from scipy import sparse

from yaglom import Chain

SHAPES = ("dense", "scattered", "line", "cycle", "layers", "periodic")


def _pairs(rng, shape, size):
    everything = [(i, j) for i in range(size) for j in range(size) if i != j]
    line = [(i, i + 1) for i in range(size - 1)]
    some = [pair for pair in everything if rng.random() < 2 / size]
    if shape == "layers":
        layer = np.sort(rng.integers(0, 4, size))
        return [(i, j) for i, j in everything if layer[i] <= layer[j] and rng.random() < 0.6]
    if shape == "periodic":
        period = rng.integers(2, 4)
        return [(i, j) for i, j in everything if (j - i) % period == 1 and rng.random() < 0.8]
    return {
        "dense": everything,
        "scattered": some,
        "line": line + [(j, i) for i, j in line],
        "cycle": [*line, (size - 1, 0)][: size * (size > 1)] + some[:1],
    }[shape]


def random_chain(seed, shape, size, time, orders, form, deaths):
    """`form` is how the numbers are handed over, and `deaths` the share of states with killing."""
    rng = np.random.default_rng(seed)

    def rate():
        return Fraction(int(rng.integers(1, 1000)), 997) * Fraction(10) ** int(rng.integers(-orders, 1))

    matrix, kill = np.zeros((size, size), dtype=object), np.zeros(size, dtype=object)
    for pair in _pairs(rng, shape, size):
        matrix[pair] = rate()
    for state in range(size):
        kill[state] = rate() if rng.random() < deaths else 0
        if time == "discrete":
            matrix[state, state] = rate() if shape != "periodic" and rng.random() < 0.5 else 0
            total = matrix[state].sum() + kill[state]
            if total:
                matrix[state], kill[state] = matrix[state] / total, kill[state] / total
    order = rng.permutation(size)
    matrix, kill = matrix[np.ix_(order, order)], kill[order]
    if form != "exact":
        matrix, kill = matrix.astype(float), kill.astype(float)
    build = Chain.from_probabilities if time == "discrete" else Chain.from_rates
    return build(sparse.csr_array(matrix) if form == "sparse" else matrix, kill=kill)


def chains(
    most_states=12, orders=(0, 3, 20, 60), shapes=SHAPES, times=("discrete", "continuous"), deaths=(0.2, 0.5, 1)
):
    return st.builds(
        random_chain,
        seed=st.integers(0, 2**32),
        shape=st.sampled_from(shapes),
        size=st.integers(1, most_states),
        time=st.sampled_from(times),
        orders=st.sampled_from(orders),
        form=st.sampled_from(["exact", "dense", "sparse"]),
        deaths=st.sampled_from(deaths),
    )


@st.composite
def with_start(draw, chains):
    """A chain and a start: one state, or weights of any size on some states."""
    chain = draw(chains)
    weights = st.dictionaries(st.integers(0, len(chain) - 1), st.sampled_from([1, 0.3, 1e-30]), min_size=1)
    return chain, draw(st.integers(0, len(chain) - 1) | weights)
