"""Hypothesis strategies for chains, swarms, drift inputs and particle models."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
from hypothesis import strategies as st
from scipy import sparse

from yaglom.models.chain import Chain
from yaglom.models.entries import Time

SHAPES = ("dense", "scattered", "line", "cycle", "layers", "periodic")
TIMES: tuple[Time, ...] = ("discrete", "continuous")


def _pairs(rng: np.random.Generator, shape: str, size: int) -> list[tuple[int, int]]:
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


def random_chain(seed: int, shape: str, size: int, time: str, orders: int, form: str, deaths: float) -> Chain:
    """`form` is how the numbers are handed over, and `deaths` the share of states with killing."""
    rng = np.random.default_rng(seed)

    def rate() -> Fraction:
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
    most_states: int = 12,
    orders: Sequence[int] = (0, 3, 20, 60),
    shapes: Sequence[str] = SHAPES,
    times: Sequence[Time] = TIMES,
    deaths: Sequence[float] = (0.2, 0.5, 1),
) -> st.SearchStrategy[Chain]:
    """Chains whose rates span one of `orders` orders of magnitude, and a share `deaths` of whose states kill."""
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
def with_start(draw: st.DrawFn, chains: st.SearchStrategy[Chain]) -> tuple[Chain, Any]:
    """A chain and a start: one state, or weights of any size on some states."""
    chain = draw(chains)
    weights = st.dictionaries(st.integers(0, len(chain) - 1), st.sampled_from([1, 0.3, 1e-30]), min_size=1)
    return chain, draw(st.integers(0, len(chain) - 1) | weights)


def eighths(least: int = 0, most: int = 8) -> st.SearchStrategy[Fraction]:
    """Multiples of 1/8, which are short in a report and exact as doubles. They shrink to whole numbers."""
    values = [Fraction(count, 8) for count in range(least, most + 1)]
    return st.sampled_from(sorted(values, key=lambda value: (value.denominator, abs(value), value < 0)))


def arrays(elements: st.SearchStrategy[Any], *shape: int) -> st.SearchStrategy[Any]:
    """Nested lists of this shape."""
    return st.lists(arrays(elements, *shape[1:]), min_size=shape[0], max_size=shape[0]) if shape else elements


@st.composite
def laws(draw: st.DrawFn, size: int, least: int = 0) -> list[Fraction]:
    """Probabilities that are exact as doubles. With `least=1` all are positive."""
    return _completed(draw(arrays(eighths(least), size)), draw(st.integers(0, size - 1)))


def _completed(weights: list[Fraction], taker: int) -> list[Fraction]:
    """Halved until their sum is at most 1. Then the one at `taker` gets the rest."""
    while sum(weights) > 1:
        weights = [weight / 2 for weight in weights]
    return [weight + (1 - sum(weights)) * (place == taker) for place, weight in enumerate(weights)]


@st.composite
def simple_chains(
    draw: st.DrawFn,
    most_states: int = 5,
    *,
    times: Sequence[Time] = TIMES,
    irreducible: bool = False,
    killing: bool = True,
    branching: bool = False,
    absorbing: bool = False,
    stiff: bool = False,
) -> Chain:
    """Small chains that shrink value by value. Without `stiff`, every value is a short double.

    `absorbing` allows absorbing states. With `stiff`, moves span eight orders of magnitude, and killing is far rarer.
    """
    size, time = draw(st.integers(1 if killing else 2, most_states)), draw(st.sampled_from(times))
    order, density = draw(st.permutations(range(size))), draw(st.integers(0, 2))
    skeleton = list(pairwise(order))
    skeleton += [(j, i) for i, j in skeleton] if draw(st.booleans()) else [(order[-1], order[0])]

    def rate(needed: bool, orders: Sequence[int]) -> Fraction:
        if not needed and draw(st.integers(0, 2)) < 2 - density // 2:
            return Fraction(0)
        return draw(eighths(1)) / 10 ** (draw(st.sampled_from(orders)) if stiff else 0)

    rows = []
    for i in range(size):
        needed = [j != i and irreducible and (i, j) in skeleton for j in range(size)]
        possible = [needed[j] or (j != i and (density > 0 or not irreducible)) for j in range(size)]
        row = [rate(needed[j], (0, 4, 8)) if possible[j] else Fraction(0) for j in range(size)]
        row.append(rate(irreducible and i == order[0], (40, 100)) if killing else Fraction(0))
        if not any(row) and not absorbing:
            row[-1 if killing else (i + 1) % size] = rate(True, (40,) if killing else (0,))
        if time == "discrete":
            moves = [j for j in range(size) if row[j]]
            row = _completed([value / 2 for value in row], moves[0] if len(moves) > 0 and draw(st.booleans()) else i)
        rows.append(row)
    matrix, kill = [row[:-1] for row in rows], [row[-1] for row in rows]
    if time == "discrete":
        return Chain.from_probabilities(matrix, kill)
    return Chain.from_rates(matrix, kill, draw(arrays(eighths(), size)) if branching else None)


@st.composite
def kernels(draw: st.DrawFn, most_states: int = 4, *, killing: bool = False) -> list[list[Fraction]]:
    """Matrices of one-step probabilities. With `killing`, a row may sum to less than 1."""
    size, least = draw(st.integers(1, most_states)), draw(st.integers(0, 1))
    return [row[:size] for row in draw(arrays(laws(size + killing, least), size))]


@st.composite
def swarms(draw: st.DrawFn, most_walkers: int = 6, most_dimensions: int = 3) -> dict[str, Any]:
    """The arguments of `swarm_moments`: x, v, alive and phi."""
    N, d = draw(st.integers(2, most_walkers)), draw(st.integers(1, most_dimensions))
    x, v = draw(arrays(eighths(-16, 16), 2, N, d))
    alive = draw(arrays(st.sampled_from([True, True, False]), N))
    return {"x": x, "v": v, "alive": alive, "phi": draw(arrays(eighths(0, 24), N))}


@st.composite
def drift_inputs(draw: st.DrawFn, most_components: int = 4) -> dict[str, Any]:
    """The arguments of `compose_drifts`: A_C, b_C, A_K and b_K."""
    q = draw(st.integers(1, most_components))
    shapes = {"A_C": (q, q), "b_C": (q,), "A_K": (q, q), "b_K": (q,)}
    return {name: draw(arrays(eighths(), *shape)) for name, shape in shapes.items()}


@st.composite
def particle_models(draw: st.DrawFn, most_states: int = 3, most_particles: int = 5) -> dict[str, Any]:
    """The first arguments of `particles`: model, start, n_min and n_max. Their exact law is within reach."""
    model = draw(simple_chains(most_states, times=["continuous"], branching=draw(st.booleans()), absorbing=True))
    n_min, size, n_max = sorted(draw(arrays(st.integers(2, most_particles), 3)))
    places = draw(arrays(st.integers(0, len(model) - 1), size))
    start = [places.count(state) for state in range(len(model))]
    return {"model": model, "start": start, "n_min": n_min, "n_max": n_max}
