"""A tree of boxes over the walkers, and covers of the swarm by its nodes.

A cover lists runs of places, each with a floor. It counts a run's walkers whose squared distance is at least that
floor, and so counts each walker once.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numba import uint64

from yaglom.fast.arithmetic import fused, inlined
from yaglom.fast.euclidean_gas.columns import BLOCK, in_place, least, squared_distances
from yaglom.fast.euclidean_gas.sweeps import Sweep
from yaglom.models.entries import Floats, Indices

# Across a box this small, in units of 2 eps², the weights vary too little for a cut to pay.
_FLAT = 1.0
# A node whose weight is at most e^-this of what lies nearest stays whole in a cover.
_SLIGHT_FOR_LEAF, _SLIGHT_FOR_WALKER = 2.5, -1.5
_MOST_SINGLED_OUT = 12


class Tree(NamedTuple):
    """Node n holds the `size[n]` places from `first[n]` on. Its children are `child[n]` and the next, or it is a leaf.

    `order` is the walker at each place. `columns` and `rows` are the points by place, in both layouts. `sweep` is
    the room for doing without the tree.
    """

    order: Indices
    columns: Floats
    rows: Floats
    first: Indices
    size: Indices
    child: Indices
    low: Floats
    high: Floats
    log_size: Floats
    stack: Indices
    stack_floors: Floats
    cover: Indices  # [entry, first place or size]
    floors: Floats
    shares: Floats
    aliases: Indices
    queue: Indices
    squares: Floats
    sweep: Sweep

    @classmethod
    def allocate(cls, N: int, dim: int) -> Self:
        """Room for a leaf a walker. Most of it is never touched."""

        def indices(*shape: int) -> Any:
            return np.empty((2 * N, *shape), np.int64)

        def floats(*shape: int) -> Any:
            return np.empty((2 * N, *shape))

        points = indices(), np.zeros((dim, N + BLOCK)), np.empty((N, dim))
        nodes = indices(), indices(), indices(), floats(dim), floats(dim), floats()
        cover = indices(2), floats(), floats(), indices(), indices()
        return cls(*points, *nodes, indices(), floats(), *cover, np.empty(N + BLOCK), Sweep.allocate(N, dim))


@in_place
def _fit_box(tree: Tree, node: int, points: Floats) -> None:
    for axis in range(len(points)):
        low, high = np.inf, -np.inf
        for place in range(tree.first[node], tree.first[node] + tree.size[node]):
            value = points[axis, uint64(tree.order[uint64(place)])]
            low, high = min(low, value), max(high, value)
        tree.low[node, axis], tree.high[node, axis] = low, high


@inlined
def _partition(order: Indices, first: int, size: int, values: Floats, cut: float) -> int:
    """Move the walkers under `cut` to the front, without a branch, and count them."""
    front = first
    for place in range(first, first + size):
        walker = order[uint64(place)]
        order[uint64(place)] = order[uint64(front)]
        order[uint64(front)] = walker
        front += values[uint64(walker)] < cut
    return front - first


@in_place
def build(tree: Tree, points: Floats, k: int, rate: float) -> int:
    """Halve boxes along their longest side until they are flat or hold few walkers. Returns the number of nodes."""
    dim, low, high = len(points), tree.low, tree.high
    leaf_size = 24 if dim <= 3 else 64 if dim <= 6 else 192
    for i in range(k):
        tree.order[i] = i
    tree.first[0], tree.size[0] = 0, k
    node, nodes = 0, 1
    _fit_box(tree, node, points)
    while node < nodes:
        first, size, longest, diagonal = tree.first[node], tree.size[node], 0, 0.0
        for axis in range(dim):
            diagonal += (high[node, axis] - low[node, axis]) ** 2
            if high[node, axis] - low[node, axis] > high[node, longest] - low[node, longest]:
                longest = axis
        tree.child[node], tree.log_size[node] = 0, math.log(size)
        if size > leaf_size and diagonal * rate > _FLAT:
            cut = (low[node, longest] + high[node, longest]) / 2
            cut = cut if cut > low[node, longest] else high[node, longest]
            under = _partition(tree.order, first, size, points[longest], cut)
            if under == 0 or under == size:
                # A fitted box has a walker on each face, so the next cut divides it.
                _fit_box(tree, node, points)
                continue
            tree.child[node] = nodes
            tree.first[nodes], tree.size[nodes] = first, under
            tree.first[nodes + 1], tree.size[nodes + 1] = first + under, size - under
            for axis in range(dim):
                low[nodes, axis] = low[nodes + 1, axis] = low[node, axis]
                high[nodes, axis] = high[nodes + 1, axis] = high[node, axis]
            high[nodes, longest] = low[nodes + 1, longest] = cut
            nodes += 2
        node += 1
    for node in range(nodes - 1, -1, -1):
        child = tree.child[node]
        if not child:
            _fit_box(tree, node, points)
        for axis in range(dim if child else 0):
            low[node, axis] = min(low[child, axis], low[child + 1, axis])
            high[node, axis] = max(high[child, axis], high[child + 1, axis])
    for axis in range(dim):
        for place in range(k):
            tree.columns[axis, place] = tree.rows[place, axis] = points[axis, uint64(tree.order[place])]
    return nodes


@inlined
def _floor(tree: Tree, node: int, low: Floats, high: Floats) -> float:
    """The squared distance between two boxes. Rounding is monotone, so no pair of their walkers comes out closer."""
    square, at = 0.0, uint64(node)
    for axis in range(len(low)):
        gap = max(tree.low[at, axis] - high[axis], low[axis] - tree.high[at, axis], 0.0)
        square = fused(gap, gap, square)
    return square


@inlined
def _single_out(tree: Tree, first: int, size: int, floor: float, raised: float, length: int) -> tuple[float, int]:
    """If few of a measured leaf's walkers are under a raised floor, each gets an entry, and the rest that floor."""
    under = 0
    for j in range(size):
        under += tree.squares[j] < raised
    if under > _MOST_SINGLED_OUT:
        return floor, length
    for j in range(size):
        if tree.squares[j] < raised:
            tree.cover[length, 0], tree.cover[length, 1], tree.floors[length] = first + j, 1, tree.squares[j]
            length += 1
    return raised, length


@in_place
def find_cover(tree: Tree, leaf: int, place: int, rate: float) -> tuple[int, int]:
    """A cover for all the walkers of a leaf, or if `place` is not -1, a tight one for the walker at that place.

    The tight one measures the nearest walker of each leaf that matters. Returns its length and the distances measured.
    """
    is_tight = place >= 0
    low, high = (tree.rows[place], tree.rows[place]) if is_tight else (tree.low[leaf], tree.high[leaf])
    slight = _SLIGHT_FOR_WALKER if is_tight else _SLIGHT_FOR_LEAF - tree.log_size[leaf]
    nearest = np.inf if is_tight else 0.0
    tree.stack[0], tree.stack_floors[0] = 0, 0.0
    waiting, length, measured = 1, 0, 0
    while waiting:
        waiting -= 1
        node, floor = tree.stack[waiting], tree.stack_floors[waiting]
        child = tree.child[node]
        matters = (floor - nearest) * rate <= max(tree.log_size[node] + slight, 0.0)
        if matters and child:
            one, other = _floor(tree, child, low, high), _floor(tree, child + 1, low, high)
            tree.stack[waiting], tree.stack_floors[waiting] = child + (one <= other), max(one, other)
            tree.stack[waiting + 1], tree.stack_floors[waiting + 1] = child + (one > other), min(one, other)
            waiting, measured = waiting + 2, measured + 16
            continue
        first, size = tree.first[node], tree.size[node]
        if matters and is_tight:
            floor = least(tree.squares, squared_distances(tree.columns, place, first, size, tree.squares))
            nearest, measured = min(nearest, floor), measured + size
            raised = nearest + tree.log_size[node] / rate
            if floor < raised:
                floor, length = _single_out(tree, first, size, floor, raised, length)
        tree.cover[length, 0], tree.cover[length, 1], tree.floors[length] = first, size, floor
        length += 1
    return length, measured
