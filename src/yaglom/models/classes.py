"""The communicating classes of a chain's live states, and what their graph alone decides."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from yaglom.models.entries import Entries, Indices, Mask, row_pieces


@dataclass(frozen=True, eq=False)
class Classes:
    """Classes are numbered so that every jump between two of them goes to the higher number.

    `of` gives each state's class, and −1 for an absorbing state. `links` is the CSR graph of the classes.
    """

    entries: Entries
    is_discrete: bool
    of: Indices
    links: Any

    def __len__(self) -> int:
        return int(self.links.shape[0])

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.of[self.of >= 0], minlength=len(self))

    @cached_property
    def starts(self) -> Indices:
        """Where each class begins in `order`, and last where they all end."""
        return np.append(0, np.cumsum(self.sizes))

    @cached_property
    def order(self) -> Indices:
        """The live states, class by class."""
        return np.argsort(self.of, kind="stable")[len(self.of) - self.starts[-1] :]

    def members(self, number: int) -> Indices:
        return self.order[self.starts[number] : self.starts[number + 1]]

    def is_last(self, number: int) -> bool:
        """Whether no other class can be reached from this one."""
        return bool(self.links.indptr[number] == self.links.indptr[number + 1])

    def holding(self, states: Indices | Mask) -> Mask:
        """The classes that hold any of `states`."""
        numbers = self.of[states]
        return np.bincount(numbers[numbers >= 0], minlength=len(self)) > 0

    def by_state(self, chosen: Mask) -> Mask:
        """Whether each state is in a `chosen` class. An absorbing state is in none."""
        return np.append(chosen, False)[self.of]

    def states_in(self, chosen: Mask) -> Indices:
        return np.flatnonzero(self.by_state(chosen))

    def reached_from(self, states: Indices | Mask) -> Mask:
        """The live states that `states` can reach."""
        return self.by_state(self.downstream(self.holding(states)))

    def reaching(self, states: Indices | Mask) -> Mask:
        """The states that can reach any of the live `states`."""
        return self.by_state(self.upstream(self.holding(states)))

    @cached_property
    def leaks(self) -> Mask:
        """The classes with killing, or with a jump to an absorbing state."""
        absorbing = (self.of < 0).astype(np.float64)
        leaving = self.entries.kill.nonzero
        if absorbing.any():
            leaving = leaving | (self.entries.jumps @ absorbing > 0)
        return self.holding(leaving)

    @cached_property
    def closed(self) -> Mask:
        """The classes that nothing leaves."""
        return ~self.leaks & (np.diff(self.links.indptr) == 0)

    @cached_property
    def fleeting(self) -> Mask:
        """The classes that are left at once: single states with no self-loop, in discrete time."""
        return (self.sizes == 1) & ~self.holding(self.entries.stay.nonzero) & self.is_discrete

    def downstream(self, seeds: Mask) -> Mask:
        """The classes that `seeds` can reach, themselves included."""
        return _reachable(self.links, seeds)

    def upstream(self, seeds: Mask) -> Mask:
        """The classes that can reach `seeds`, themselves included."""
        return _reachable(self.links.T, seeds)

    def phases(self, number: int) -> tuple[int, Indices]:
        """A class's period, and the place of each member in its cycle."""
        members = self.members(number)
        if not self.is_discrete or len(members) == 1 or self.entries.stay.nonzero[members].any():
            return 1, np.zeros(len(members), dtype=np.int64)
        levels = np.full(len(self.of), -1)
        levels[members] = self._levels(members)
        period = 0
        for jumps in self.entries.jumps_from(members):
            inside = levels[jumps.targets] >= 0
            period = np.gcd.reduce(levels[jumps.sources[inside]] + 1 - levels[jumps.targets[inside]], initial=period)
            if period == 1:
                break
        return int(period), levels[members] % period

    def period(self, number: int) -> int:
        return self.phases(number)[0]

    def _levels(self, members: Indices) -> Indices:
        """The fewest jumps from the first member to each."""
        jumps = self.entries.jumps
        if not self.entries.is_dense:
            return csgraph.dijkstra(jumps[members][:, members], indices=0, unweighted=True).astype(np.int64)
        levels, queue = np.full(len(members), -1), [0]
        levels[0] = 0
        for member in queue:
            if len(queue) == len(members):
                break
            found = np.flatnonzero((jumps[members[member], members] > 0) & (levels < 0))
            levels[found] = levels[member] + 1
            queue.extend(found.tolist())
        return levels


def find_classes(entries: Entries, absorbing: Mask, is_discrete: bool) -> Classes:
    of = np.where(absorbing, -1, 0)
    if absorbing.all() or (entries.is_dense and all(_spans(m, ~absorbing) for m in (entries.jumps, entries.jumps.T))):
        count = int(not absorbing.all())
        return Classes(entries, is_discrete, of, _no_links(count))
    count, components = csgraph.connected_components(_graph(entries.jumps), connection="strong")
    # SciPy's algorithm (Pearce's) finishes a component after all that it reaches, so its numbers run against the jumps.
    is_live = np.ones(count, dtype=bool)
    is_live[components[absorbing]] = False
    count = int(is_live.sum())
    of = np.where(is_live, count - np.cumsum(is_live), -1)[components]
    return Classes(entries, is_discrete, of, _no_links(1) if count == 1 else _links(entries, of, count))


def _links(entries: Entries, of: Indices, count: int) -> Any:
    ends = []
    for jumps in entries.jumps_from(np.flatnonzero(of >= 0)):
        sources, targets = of[jumps.sources], of[jumps.targets]
        pairs = np.sort((sources * count + targets)[(sources != targets) & (targets >= 0)])
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        ends.append(np.array(np.divmod(pairs, count), dtype=np.int32))
    sources, targets = np.concatenate(ends, axis=1)
    del ends
    if (sources > targets).any():
        raise RuntimeError("this SciPy does not number strong components in topological order")
    return sparse.csr_array((np.ones(len(sources), dtype=bool), (sources, targets)), shape=(count, count))


@lru_cache(2)
def _no_links(count: int) -> Any:
    empty = np.zeros(0, dtype=np.int32)
    return sparse.csr_array((empty.astype(bool), empty, np.zeros(count + 1, dtype=np.int32)), shape=(count, count))


def _spans(matrix: np.ndarray, live: Mask) -> bool:
    """Whether the first live state reaches every other. On a full matrix this reads only a few rows."""
    stack = [int(np.argmax(live))]
    unseen = live.copy()
    unseen[stack[0]] = False
    left = int(unseen.sum())
    while stack and left:
        found = np.flatnonzero((matrix[stack.pop()] > 0) & unseen)
        unseen[found] = False
        left -= len(found)
        stack.extend(found.tolist())
    return not left


def pattern(starts: Indices, targets: Indices) -> Any:
    """A graph from the arrays of a CSR matrix. SciPy wants float weights, which need take no memory."""
    size = len(starts) - 1
    return sparse.csr_array((np.broadcast_to(1.0, len(targets)), targets, starts), shape=(size, size))


def _graph(matrix: Any) -> Any:
    if isinstance(matrix, np.ndarray):
        matrix = sparse.vstack([sparse.csr_array(matrix[rows] > 0) for rows in row_pieces(*matrix.shape)], "csr")
    return pattern(matrix.indptr, matrix.indices)


def _reachable(graph: Any, seeds: Mask) -> Mask:
    """One search from a new node that leads to every seed."""
    if not graph.nnz or not seeds.any() or seeds.all():
        return seeds.copy()
    graph, size = graph.tocsr(), len(seeds)
    targets = np.concatenate([graph.indices, np.flatnonzero(seeds).astype(graph.indices.dtype)])
    starts = np.append(graph.indptr, graph.indptr.dtype.type(len(targets)))
    reached = np.zeros(size + 1, dtype=bool)
    reached[csgraph.breadth_first_order(pattern(starts, targets), size, return_predecessors=False)] = True
    return reached[:size]
