"""Particles sorted by the rate at which their clocks ring, so that the next to ring is found in constant time."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64

from yaglom.fast.arithmetic import inlined
from yaglom.fast.randomness import fraction, high_product
from yaglom.models.entries import Floats

# No clock that rings at all is slower, which keeps total rates among the normal floats.
SLOWEST_CLOCK = 1e-300


class Crowd(NamedTuple):
    """Class k is `particles[edges[k]:edges[k + 1]]`, and the classes up to it ring at the rate `cumulative[k]`.

    Classes go from fast to slow. The free places at the end count as one more.
    """

    particles: Any
    edges: Any
    cumulative: Floats


def new_crowd(n_max: int, class_count: int) -> Crowd:
    """The slack keeps each thread's hottest memory off the cache lines of another's."""
    return Crowd(np.empty(n_max + 32, np.uint32), np.empty(class_count + 17, np.int64), np.empty(class_count + 16))


@inlined
def add_up(crowd: Crowd, class_rates: Floats, class_count: int) -> float:
    """The total rate, from the counts each time: a running sum would lose the slow classes to rounding."""
    total = 0.0
    for index in range(uint64(class_count)):
        total += class_rates[index] * (crowd.edges[index + uint64(1)] - crowd.edges[index])
        crowd.cumulative[index] = total
    return total


@inlined
def next_to_ring(crowd: Crowd, class_count: int, total: float, class_word: Any, place_word: Any) -> tuple[int, int]:
    """A class by its share of the rate, and a place in it uniformly, from two random words."""
    ringing, level = uint64(0), fraction(class_word) * total
    # Counting has no branch to mispredict.
    for index in range(uint64(class_count - 1)):
        ringing += uint64(crowd.cumulative[index] <= level)
    first = crowd.edges[ringing]
    return int64(ringing), first + int64(high_product(place_word, uint64(crowd.edges[ringing + uint64(1)] - first)))


@inlined
def move(crowd: Crowd, hole: int, source: int, target: int) -> int:
    """Pass a free place from one class to another, across those between, and say where it ends up."""
    particles, edges, _ = crowd
    is_down = source < target
    step = 1 if is_down else -1
    edge = source + is_down
    while edge != target + is_down:
        filler = edges[uint64(edge)] - is_down
        particles[uint64(hole)] = particles[uint64(filler)]
        edges[uint64(edge)] -= step
        hole, edge = filler, edge + step
    return hole
