"""Softmax companions, with exactly their law and, as a rule, far fewer than N² distances.

A walker tries up to four ways, each exact by itself, so that giving one up for the next changes only the cost:

1. Propose any walker, and accept it with its weight. This serves long ranges.
2. Propose from a cover that its leaf of a tree shares, and accept with the weight over the cover's ceiling.
3. The same from a cover of its own, scaled to its nearest neighbour. This serves a walker far from all others.
4. Sweep over all the others. This serves small swarms, and those in many dimensions, where the tree costs more.

`rate` is 1/(2 eps²).
"""

import numpy as np
from numba import int64, uint64

from yaglom.fast.arithmetic import inlined
from yaglom.fast.euclidean_gas.columns import exp, in_place, least, spliced, squared_distance, total
from yaglom.fast.euclidean_gas.sweeps import TILE, draw_by_ceilings, find_ceilings, prepare, score
from yaglom.fast.euclidean_gas.trees import Tree, build, find_cover
from yaglom.fast.randomness import Stream, below, exponential, uniform
from yaglom.fast.replicas import should_stop
from yaglom.models.entries import Floats, Indices

_PENDING = -1
# Costs are counted in proposals. A draw from the tree is worth so many uniform ones.
_TREE_PROPOSALS = 16
# For each walker, in proposals from a cover: building the tree, and at best drawing from it.
_BUILDING_COST, _LEAST_TREE_COST = 4, 9
# One proposal from a cover takes as long as this many distances in a row.
_DISTANCES_A_PROPOSAL = 16
_UNLIMITED = 2**62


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
    tree: Tree,
    leaf: int,
    rate: float,
    chosen: Indices,
    search_cost: int,
    sweep_cost: float,
    lead: float,
    stream: Stream,
) -> tuple[int, float, Stream]:
    """`search_cost` is what a walker's own cover took of late, and `lead` what the tree has saved over sweeps.

    Both are returned, brought up to date. Once the lead is lost, the walkers that are left stay pending.
    """
    for is_tight in range(2):
        length, credit = 0, 2 * search_cost
        for place in range(tree.first[leaf], tree.first[leaf] + tree.size[leaf]):
            walker = tree.order[place]
            if not _is_pending(chosen, walker) or not (is_tight or credit > 0) or lead < 0:
                continue
            if is_tight or not length:
                length, measured = find_cover(tree, leaf, place if is_tight else -1, rate)
                _build_aliases(tree, length, rate)
                lead -= length + measured // _DISTANCES_A_PROPOSAL
                if is_tight:
                    search_cost = (3 * search_cost + 16 + measured // _DISTANCES_A_PROPOSAL) // 4
            for draw in range(len(chosen)):
                if chosen[draw, walker] == _PENDING:
                    patience = _UNLIMITED if is_tight else max(min(credit, search_cost), 0)
                    other, tried, stream = _propose_from_cover(tree, length, place, rate, patience, stream)
                    chosen[draw, walker] = other
                    credit += (other != _PENDING) * search_cost // 2 - tried
                    lead -= tried
            lead += 0 if _is_pending(chosen, walker) else sweep_cost
    return search_cost, lead, stream


@inlined
def _list_pending(chosen: Indices, k: int, walkers: Indices) -> int:
    count = 0
    for walker in range(k):
        walkers[uint64(count)] = walker
        count += _is_pending(chosen, walker)
    return count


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
            tree.rows[walker, axis] = points[axis, walker]
        for draw in range(len(chosen)):
            chosen[draw, walker] = _PENDING
    stream = _propose_uniformly(tree.rows, k, rate, chosen, stream)
    sweep, walkers = tree.sweep, tree.queue
    pending = _list_pending(chosen, k, walkers)
    if not pending:
        return stream
    slack = prepare(sweep, points, k, rate)
    sweep_cost = 4 + k * (len(points) + 5) / 1000 if slack < np.inf else np.inf
    if pending * (sweep_cost - _LEAST_TREE_COST) > k * _BUILDING_COST:
        # The head start keeps a few costly walkers from deciding for all.
        search_cost, lead = int64(64), pending * sweep_cost / 32
        for node in range(build(tree, points, k, rate)):
            if not tree.child[node] and not should_stop(control, done):
                search_cost, lead, stream = _draw_in_leaf(
                    tree, node, rate, chosen, search_cost, sweep_cost, lead, stream
                )
        pending = _list_pending(chosen, k, walkers)
    for first in range(0, pending, TILE):
        if should_stop(control, done):
            break
        tile = walkers[first : min(first + TILE, pending)]
        score(sweep, k, tile)
        for row, walker in enumerate(tile):
            ceilings = sweep.scores[row]
            offset = find_ceilings(ceilings, k, sweep.sums, sweep.norms[walker], slack)
            for draw in range(len(chosen)):
                if chosen[draw, walker] == _PENDING:
                    other, stream = draw_by_ceilings(ceilings, sweep.sums, points, k, walker, rate, offset, stream)
                    chosen[draw, walker] = other
    return stream
