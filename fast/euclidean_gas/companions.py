"""Softmax companions, with exactly their law and, as a rule, far fewer than N² distances.

A walker tries up to three ways, each exact by itself, so that giving one up for the next changes only the cost:

1. Propose any walker, and accept it with its weight. This serves long ranges.
2. Propose from a cover that its leaf of a tree shares, and accept with the weight over the cover's ceiling.
3. The same from a cover of its own, scaled to its nearest neighbour. This serves a walker far from all others.

Where few walkers are left after the first, they weigh all the others instead. `rate` is 1/(2 eps²).
"""

import math

import numpy as np
from numba import int64, uint64

from yaglom.fast.arithmetic import inlined
from yaglom.fast.euclidean_gas.columns import (
    exp,
    in_place,
    least,
    spliced,
    squared_distance,
    squared_distances,
    total,
)
from yaglom.fast.euclidean_gas.trees import Tree, build, find_cover
from yaglom.fast.randomness import Stream, below, exponential, uniform
from yaglom.fast.replicas import should_stop
from yaglom.models.entries import Floats, Indices

_PENDING = -1
# The tree costs about this many uniform proposals a draw, and pays from this many walkers on.
_TREE_PROPOSALS, _FEWEST_FOR_TREE, _FEWEST_PENDING = 16, 200, 16
# One proposal from a cover takes as long as this many distances in a row.
_DISTANCES_A_PROPOSAL = 16
_UNLIMITED = 2**62


@in_place
def weigh(columns: Floats, k: int, walker: int, rate: float, weights: Floats, is_literal: bool) -> float:
    """The walker's weights, of which the largest is 1, and their sum. Only the literal ones can be subnormal."""
    padded = squared_distances(columns, walker, 0, k, weights)
    nearest = least(weights, padded)
    if is_literal:
        for j in range(padded):
            weights[j] = math.exp((nearest - weights[j]) * rate) if weights[j] < np.inf else 0.0
    else:
        for j in range(padded):
            weights[j] = exp((nearest - weights[j]) * rate)
    return total(weights, padded)


@inlined
def invert(weights: Floats, k: int, target: float) -> int:
    """The first place whose partial sum exceeds `target`, or if rounding leaves none, the last with weight."""
    partial_sum = 0.0
    for j in range(k):
        partial_sum += weights[j]
        if partial_sum > target:
            return j
    last = k - 1
    while not weights[last] > 0:
        last -= 1
    return last


@inlined
def _is_pending(chosen: Indices, walker: int) -> bool:
    return chosen[0, walker] == _PENDING or chosen[len(chosen) - 1, walker] == _PENDING


@in_place
def _propose_uniformly(rows: Floats, k: int, rate: float, chosen: Indices, stream: Stream) -> Stream:
    """Stops for good once proposals have cost more than the other ways would have."""
    worth = min(_TREE_PROPOSALS, 2 + k // 16)
    credit = worth * (2 + min(k // 64, 16))
    for walker in range(k):
        for draw in range(len(chosen)):
            for _ in range(min(credit, 8 * worth)):
                other, stream = below(stream, k - 1)
                other += other >= walker
                allowance, stream = exponential(stream)
                credit -= 1
                if squared_distance(rows, walker, other) * rate <= allowance:
                    chosen[draw, walker] = other
                    credit += worth
                    break
        if credit <= 0:
            break
    return stream


@in_place
def _build_aliases(tree: Tree, length: int, rate: float) -> None:
    """Walker's alias table for the cover's ceilings. The queue has small shares first, then large ones."""
    shares, queue, nearest = tree.shares, tree.queue, least(tree.floors, length)
    for entry in range(length):
        shares[entry] = exp((nearest - tree.floors[entry]) * rate) * tree.cover[entry, 1]
    scale, small, large = length / total(shares, length), 0, length
    for entry in range(length):
        shares[entry] *= scale
        tree.aliases[entry] = queue[uint64(small)] = queue[uint64(large - 1)] = entry
        small, large = small + (shares[entry] < 1), large - (shares[entry] >= 1)
    for place in range(length):
        if place >= large or large == length:
            break
        taker, giver = uint64(queue[place]), uint64(queue[uint64(large)])
        tree.aliases[taker] = giver
        shares[giver] -= 1 - shares[taker]
        large += shares[giver] < 1


@inlined
def _propose_from_cover(
    tree: Tree, length: int, place: int, rate: float, patience: int, stream: Stream
) -> tuple[int, int, Stream]:
    """The walker that was accepted, if any, and the number of proposals."""
    for tried in range(patience):
        slot, stream = below(stream, length)
        share, stream = uniform(stream)
        entry = uint64(slot + (share >= tree.shares[uint64(slot)]) * (tree.aliases[uint64(slot)] - slot))
        other, stream = below(stream, tree.cover[entry, 1])
        other += tree.cover[entry, 0]
        allowance, stream = exponential(stream)
        excess = squared_distance(tree.rows, place, other) - tree.floors[entry]
        if (excess * rate <= allowance) & (excess >= 0) & (other != place):
            return tree.order[other], tried + 1, stream
    return _PENDING, patience, stream


@spliced
def _draw_in_leaf(
    tree: Tree, leaf: int, rate: float, chosen: Indices, search_cost: int, stream: Stream
) -> tuple[int, Stream]:
    """`search_cost` is what a walker's own cover took of late, in proposals. It is returned, brought up to date."""
    for is_tight in range(2):
        length, credit = 0, 2 * search_cost
        for place in range(tree.first[leaf], tree.first[leaf] + tree.size[leaf]):
            walker = tree.order[place]
            if not _is_pending(chosen, walker) or not (is_tight or credit > 0):
                continue
            if is_tight or not length:
                length, measured = find_cover(tree, leaf, place if is_tight else -1, rate)
                _build_aliases(tree, length, rate)
                if is_tight:
                    search_cost = (3 * search_cost + 16 + measured // _DISTANCES_A_PROPOSAL) // 4
            for draw in range(len(chosen)):
                if chosen[draw, walker] == _PENDING:
                    patience = _UNLIMITED if is_tight else max(min(credit, search_cost), 0)
                    other, tried, stream = _propose_from_cover(tree, length, place, rate, patience, stream)
                    chosen[draw, walker] = other
                    credit += (other != _PENDING) * search_cost // 2 - tried
    return search_cost, stream


@in_place
def draw_companions(
    points: Floats,
    k: int,
    rate: float,
    chosen: Indices,
    tree: Tree,
    stream: Stream,
    control: Floats,
    done: float,
) -> Stream:
    """Fill each of the one or two rows of `chosen` with independent companions for the first k columns of `points`.

    If `should_stop(control, done)`, some may be left out.
    """
    for walker in range(k):
        for axis in range(len(points)):
            tree.rows[walker, axis] = tree.columns[axis, walker] = points[axis, walker]
        for draw in range(len(chosen)):
            chosen[draw, walker] = _PENDING
    stream = _propose_uniformly(tree.rows, k, rate, chosen, stream)
    pending = 0
    for walker in range(k):
        pending += _is_pending(chosen, walker)
    if k >= _FEWEST_FOR_TREE and pending >= _FEWEST_PENDING:
        search_cost = int64(64)
        for node in range(build(tree, points, k, rate)):
            if not tree.child[node] and not should_stop(control, done):
                search_cost, stream = _draw_in_leaf(tree, node, rate, chosen, search_cost, stream)
        return stream
    for walker in range(k):
        if _is_pending(chosen, walker):
            weight = weigh(tree.columns, k, walker, rate, tree.squares, np.bool_(False))
            for draw in range(len(chosen)):
                if chosen[draw, walker] == _PENDING:
                    share, stream = uniform(stream)
                    chosen[draw, walker] = invert(tree.squares, k, share * weight)
    return stream
