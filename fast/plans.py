"""The plan of a sparse elimination: an order of the states, and the tree of dense fronts that it gives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import uint64
from scipy import sparse

from yaglom.fast.arithmetic import compiled
from yaglom.fast.orders import fill_reducing_order
from yaglom.models.entries import Floats, Indices
from yaglom.models.errors import SizeError

MAX_FACTOR_ENTRIES = 800_000_000
_BAND_PIVOTS = 64


class Plan(NamedTuple):
    """States go by their place in `order`.

    Front f eliminates states `pivots[f]` to `pivots[f + 1]`. The later states that it touches are
    `tails[tail_starts[f]:tail_starts[f + 1]]`, and its factors begin at `offsets[f]`. The entries that enter at
    state s are `entry_starts[s]` to `entry_starts[s + 1]` of `entries`, `sources` and `targets`.
    """

    order: Indices
    pivots: Indices
    tails: Indices
    tail_starts: Indices
    offsets: Indices
    children: Indices
    entries: Indices
    entry_starts: Indices
    sources: Indices
    targets: Indices
    largest_front: int
    stack_size: int


def dense_plan(size: int) -> Plan:
    """One front that holds every state."""
    none, ends = np.zeros(0, dtype=np.int64), np.array([0, 1])
    return Plan(np.arange(size), size * ends, none, 0 * ends, size * size * ends, none, none, none, none, none, size, 0)


def band_plan(matrix: Floats, members: Indices, negligible: float) -> tuple[Plan, float]:
    """Fronts that move down the diagonal of a dense block, and the largest of the `negligible` entries they miss."""
    size, (reach, missed) = len(members), _band(matrix, members, negligible)
    pivots = np.append(np.arange(0, size, _BAND_PIVOTS), size)
    widths, ends = np.diff(pivots), np.maximum.accumulate(reach)[pivots[1:] - 1] + 1
    rests = ends - pivots[1:]
    plan = dense_plan(size)._replace(
        pivots=pivots,
        tails=np.concatenate(list(map(np.arange, pivots[1:], ends, strict=True))),
        tail_starts=np.append(0, np.cumsum(rests)),
        offsets=np.append(0, np.cumsum(widths * (widths + 2 * rests))),
        largest_front=int((widths + rests).max()),
    )
    return plan, missed


@compiled
def _band(matrix: Floats, members: Indices, negligible: float) -> tuple[Indices, float]:
    """The last state that each is joined to, either way, and the largest entry that was passed over."""
    size, missed = len(members), 0.0
    reach = np.arange(size)
    for state in range(size):
        row, first, last = matrix[members[state]], 0, size - 1
        while first < state and row[uint64(members[uint64(first)])] <= negligible:
            missed, first = max(missed, row[uint64(members[uint64(first)])]), first + 1
        while last > state and row[uint64(members[uint64(last)])] <= negligible:
            missed, last = max(missed, row[uint64(members[uint64(last)])]), last - 1
        reach[state] = last
        reach[first] = max(reach[first], state)
    return reach, missed


def sparse_plan(size: int, sources: Indices, targets: Indices, width: Callable[[], float]) -> Plan:
    order = fill_reducing_order(size, sources, targets, width)
    early, late = _ends(_inverse(order), sources, targets)
    by_late, late_starts = _bucket(late, size)
    parent, counts = _elimination_tree(early[by_late], late_starts, MAX_FACTOR_ENTRIES // 2)
    if counts.sum() - size > MAX_FACTOR_ENTRIES // 2:
        raise SizeError(
            f"eliminating these {size:,} states would fill more than the limit of {MAX_FACTOR_ENTRIES:,} entries"
        )
    postorder = _postorder(parent)
    order, parent, counts = order[postorder], np.append(_inverse(postorder), -1)[parent[postorder]], counts[postorder]
    place = _inverse(order)
    early, late = _ends(place, sources, targets)
    entries, entry_starts = _bucket(early, size)

    pivots = _group_pivots(parent, counts)
    widths, rests = np.diff(pivots), counts[pivots[1:] - 1] - 1
    front_of = np.repeat(np.arange(len(widths)), widths)
    parents = parent[pivots[1:] - 1]
    children = np.bincount(front_of[parents[parents >= 0]], minlength=len(widths))
    tail_starts = np.append(0, np.cumsum(rests))
    tails, stack_size = _front_tails(pivots, tail_starts, children, late[entries], entry_starts)
    # Sorted tails keep a front's pivots first when its parent takes it in.
    by_front = sparse.csr_array((np.ones(len(tails), dtype=bool), tails, tail_starts), shape=(len(widths), size))
    by_front.sort_indices()
    offsets = np.append(0, np.cumsum(widths * (widths + 2 * rests)))
    return Plan(
        order,
        pivots,
        by_front.indices.astype(np.int64),
        tail_starts,
        offsets,
        children,
        entries,
        entry_starts,
        place[sources[entries]],
        place[targets[entries]],
        int((widths + rests).max()),
        stack_size,
    )


def multiplications(plan: Plan) -> float:
    widths, rests = np.diff(plan.pivots), np.diff(plan.tail_starts)
    return float(np.sum(widths * (widths * widths + 3 * rests * (widths + rests)), dtype=float) / 3)


def _inverse(permutation: Indices) -> Indices:
    inverse = np.empty(len(permutation), dtype=np.int64)
    inverse[permutation] = np.arange(len(permutation))
    return inverse


def _ends(place: Indices, sources: Indices, targets: Indices) -> tuple[Indices, Indices]:
    first, second = place[sources], place[targets]
    return np.minimum(first, second), np.maximum(first, second)


def _bucket(keys: Indices, count: int) -> tuple[Indices, Indices]:
    """The order that sorts `keys`, and where each value begins in it. Building a CSR array is a counting sort."""
    items = np.arange(len(keys))
    buckets = sparse.csr_array((np.ones(len(keys), dtype=bool), (keys, items)), shape=(count, max(len(keys), 1)))
    return buckets.indices.astype(np.int64), buckets.indptr.astype(np.int64)


@compiled
def _elimination_tree(earlier: Indices, starts: Indices, most_fill: int) -> tuple[Indices, Indices]:
    """Each state's parent and the size of its row of U, given its earlier neighbours. Stops past `most_fill`."""
    size = len(starts) - 1
    parent, counts, seen = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int64)
    fill = 0
    for state in range(size):
        parent[state], counts[state], seen[state] = -1, 1, state
        for slot in range(starts[state], starts[state + 1] if fill <= most_fill else 0):
            node = earlier[slot]
            while seen[node] != state:
                seen[node] = state
                counts[node] += 1
                fill += 1
                if parent[node] < 0:
                    parent[node] = state
                node = parent[node]
    return parent, counts


@compiled
def _postorder(parent: Indices) -> Indices:
    size = len(parent)
    weight, free, order = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int64)
    for node in range(size):
        weight[node] = 1
    for node in range(size):
        if parent[node] >= 0:
            weight[parent[node]] += weight[node]
    # Hand out places from the end: each node takes the last of its subtree's, and its children share the rest.
    last = size - 1
    for node in range(size - 1, -1, -1):
        if parent[node] < 0:
            place, last = last, last - weight[node]
        else:
            place = free[parent[node]]
            free[parent[node]] -= weight[node]
        order[place], free[node] = node, place - 1
    return order


@compiled
def _group_pivots(parent: Indices, counts: Indices) -> Indices:
    """Join a state to the front before it where that stores few zeros."""
    pivots = np.empty(len(parent) + 1, np.int64)
    fronts = zeros = 0
    for state in range(len(parent)):
        if state and parent[state - 1] == state:
            width = state - pivots[fronts - 1]
            zeros += width * (counts[state] - counts[state - 1] + 1)
            if zeros <= max(3.0, 0.1 * width * (width / 2 + counts[state])):
                continue
        pivots[fronts], zeros = state, 0
        fronts += 1
    pivots[fronts] = len(parent)
    return pivots[: fronts + 1]


@compiled
def _front_tails(
    pivots: Indices, tail_starts: Indices, children: Indices, later: Indices, starts: Indices
) -> tuple[Indices, int]:
    """The later states of each front, and the most room that fronts waiting for their parent take."""
    tails, seen = np.empty(tail_starts[-1], np.int64), np.empty(pivots[-1], np.int64)
    waiting = np.empty(len(children), np.int64)
    for state in range(len(seen)):
        seen[state] = -1
    depth = room = most_room = 0
    for front in range(len(children)):
        end, last = tail_starts[front], pivots[front + 1]
        depth -= children[front]
        for turn in range(children[front] + 1):
            if turn < children[front]:
                child = waiting[depth + turn]
                neighbours = tails[tail_starts[child] : tail_starts[child + 1]]
                room -= len(neighbours) ** 2
            else:
                neighbours = later[starts[pivots[front]] : starts[last]]
            for state in neighbours:
                if state >= last and seen[state] != front:
                    seen[state], tails[end] = front, state
                    end += 1
        if end > tail_starts[front]:
            waiting[depth] = front
            depth += 1
            room += (end - tail_starts[front]) ** 2
            most_room = max(most_room, room)
    return tails, most_room
