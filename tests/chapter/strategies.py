"""Small exact inputs, with many zeros and ties."""

import numpy as np
from gmpy2 import mpq
from hypothesis import strategies as st

from yaglom.models.rationals import exact

sizes = st.integers(1, 4)


def exactly(values):
    """An array of rationals from nested lists of numbers or strings."""
    return np.frompyfunc(exact, 1, 1)(np.array(values, dtype=object))


def rationals(low=0, high=4, denominator=12):
    """Multiples of 1/denominator from `low` to `high`, both included."""
    steps = st.integers(int(exact(low) * denominator), int(exact(high) * denominator))
    return steps.map(lambda numerator: mpq(numerator, denominator))


positives = rationals("1/12", 4)
signed = rationals(-3, 3)
rates = rationals(0, "11/12")
proper_fractions = rationals("1/12", "11/12")
slacks = st.just(mpq(0)) | rationals(0, 1)


def arrays(*shape, entries=None):
    size = int(np.prod(shape))
    flat = st.lists(rationals() if entries is None else entries, min_size=size, max_size=size)
    return flat.map(lambda values: np.array(values, dtype=object).reshape(shape))


@st.composite
def laws(draw, size, positive=False):
    weights = draw(arrays(size, entries=rationals(int(positive), 4, 1)))
    if not weights.any():
        weights[draw(st.integers(0, size - 1))] = mpq(1)
    return weights / weights.sum()


@st.composite
def kernels(draw, size, columns=None, conservative=False, positive=False):
    """Sub-Markov kernels, among them reducible and periodic ones and ones with rows of zeros."""
    masses = st.just(mpq(1)) if conservative else st.just(mpq(1)) | rationals("1/4" if positive else 0, 1, 4)
    return np.array([draw(masses) * draw(laws(columns or size, positive)) for _ in range(size)], dtype=object)


@st.composite
def sources(draw, moment, bound):
    """A nonnegative b with moment <= bound + b: the least one, or a little more."""
    return max(mpq(0), *(moment - bound)) + draw(slacks)


def subsets(size, least=0):
    return st.lists(st.integers(0, size - 1), min_size=least, unique=True)


def some_of(items):
    return st.lists(st.sampled_from(items), unique=True) if items else st.just([])


def length_bound(vectors):
    """A rational that is at least the length of each vector along the last axis, and equal to it in one dimension."""
    return max(abs(vectors).sum(axis=-1).flat)


@st.composite
def kernels_with_one_qsd(draw, size):
    """Irreducible kernels, some of them periodic."""
    cycle = np.roll(np.eye(size, dtype=object), 1, axis=1) * draw(rationals("1/4", 1, 4))
    share = draw(rationals("1/4", 1, 4))
    return share * cycle + (1 - share) * draw(kernels(size))


@st.composite
def block_bounded(draw):
    """A kernel with two-sided bounds. It may have a state that nothing enters, or need two steps to fill in."""
    size, m = draw(sizes), draw(st.integers(1, 2))
    Q = draw(kernels(size, positive=True))
    if size > 1 and draw(st.booleans()):
        Q[:, 0] = mpq(0)
    elif size > 1 and m == 2:
        Q[0, 0] = mpq(0)
    block = np.linalg.matrix_power(Q, m)
    eta = block.sum(axis=0) / block.sum()
    ratios = block[:, eta != 0] / eta[eta != 0]
    return dict(Q=Q, m=m, c=ratios.min(), C=ratios.max() + draw(slacks), eta=eta)
