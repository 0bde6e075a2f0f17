"""A chain seen from a set of its states, for which leaving the set is death."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from yaglom.fast.arithmetic import compiled, summing
from yaglom.fast.plans import Plan, band_plan, dense_plan, multiplications, sparse_plan
from yaglom.fast.wide import Packed, Wide
from yaglom.models.chain import Chain
from yaglom.models.classes import pattern
from yaglom.models.entries import Floats, Indices, Jumps

_LEAST_BAND_STATES = 300
_NEGLIGIBLE = 1e-40


class Edges(NamedTuple):
    """Jumps between members, which go by their place in the block."""

    sources: Indices
    targets: Indices
    rates: Wide


class Rows(NamedTuple):
    """The same jumps as a CSR matrix. Unsigned columns spare compiled code the check for negative ones."""

    starts: Indices
    columns: Indices
    rates: Packed


class Block:
    """The M-matrix B = diag(inside + leak) − R on `members`: minus the generator, or I − Q in discrete time."""

    def __init__(self, chain: Chain, members: Indices) -> None:
        self.chain, self.members, self.size = chain, members, len(members)
        self.is_dense = chain.entries.is_dense
        self.kill, self.stay = Wide.of(chain.entries.kill[members]), Wide.of(chain.entries.stay[members])
        # Once floats have proved too narrow for this block, they are not tried again.
        self.needs_wide = False

    def places(self, states: Indices) -> Indices:
        """Each state's place among the members, or −1."""
        if self.size == len(self.chain):
            return states.astype(np.int64, copy=False)
        first, last = self.members[0], self.members[-1]
        if last - first + 1 == self.size:
            return np.where((states >= first) & (states <= last), states - np.int64(first), -1)
        if 20 * len(states) > len(self.chain):
            places = np.full(len(self.chain), -1)
            places[self.members] = np.arange(self.size)
            return places[states]
        places = np.searchsorted(self.members, states).clip(max=self.size - 1)
        return np.where(self.members[places] == states, places, -1)

    def pieces(self) -> Iterator[tuple[Jumps, Edges]]:
        """All jumps out of the members, by state and by place. A jump that leaves has target place −1."""
        for jumps in self.chain.entries.jumps_from(self.members):
            yield jumps, Edges(self.places(jumps.sources), self.places(jumps.targets), Wide.of(jumps.values))

    @cached_property
    def _sparse_parts(self) -> tuple[Edges, Wide]:
        ((_, edges),) = self.pieces()
        leaving = edges.targets < 0
        if not leaving.any():
            return edges, Wide.full(self.size, 0)
        inner = Edges(edges.sources[~leaving], edges.targets[~leaving], edges.rates[~leaving])
        return inner, edges.rates[leaving].sums_by(edges.sources[leaving], self.size)

    @property
    def edges(self) -> Edges:
        """The jumps inside a sparse block."""
        return self._sparse_parts[0]

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """R of a sparse block: floats if the chain has no others, and otherwise wide numbers."""
        entries = self.chain.entries
        if self.size == len(self.chain) and entries.jump_exponents is None:
            return entries.jumps
        sources, targets, rates = self.edges
        starts = np.append(0, np.cumsum(np.bincount(sources, minlength=self.size)))
        values = rates.scaled().floats() if entries.jump_exponents is None else rates.data
        return sparse.csr_array((values, targets, starts), shape=(self.size, self.size))

    def rows(self, left: bool) -> Rows:
        """R, or its transpose for a product from the `left`."""
        matrix = self.matrix.tocsc() if left else self.matrix
        rates = matrix.data if matrix.dtype == np.complex128 else Wide.of(matrix.data).data
        return Rows(matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype(np.uint32), rates)

    @cached_property
    def leak(self) -> Wide:
        """The rate of killing and of leaving."""
        if self.size == len(self.chain):
            return self.kill
        if not self.is_dense:
            return self.kill + self._sparse_parts[1]
        return self.kill + self._dense_sums(np.flatnonzero(self.places(np.arange(len(self.chain))) < 0))

    @cached_property
    def inside(self) -> Wide:
        """The rate of jumping to another member."""
        sums = self.chain.entries.jump_sums
        if sums is not None and self.size == len(self.chain) and np.isfinite(sums).all():
            return Wide.of(sums)
        if self.is_dense:
            return self._dense_sums(self.members)
        return self.edges.rates.sums_by(self.edges.sources, self.size)

    @cached_property
    def outflow(self) -> Wide:
        """The diagonal of B."""
        return self.inside + self.leak

    def _dense_sums(self, columns: Indices) -> Wide:
        sums = _sum_rows(self.chain.entries.jumps, self.members, columns)
        if np.isfinite(sums).all():
            return Wide.of(sums)
        wanted = np.isin(np.arange(len(self.chain)), columns)
        total = Wide.full(self.size, 0)
        for jumps, edges in self.pieces():
            total += edges.rates[wanted[jumps.targets]].sums_by(edges.sources[wanted[jumps.targets]], self.size)
        return total

    @cached_property
    def band(self) -> tuple[Plan, float] | None:
        """A much cheaper plan for a dense block, and the largest entry that it leaves out. Dropped if that matters."""
        if not self.is_dense or self.size < _LEAST_BAND_STATES:
            return None
        plan, missed = band_plan(self.chain.entries.jumps, self.members, float(_NEGLIGIBLE * self.inside.max()))
        return (plan, missed) if multiplications(plan) < self.size**3 / 8 else None

    @cached_property
    def full_plan(self) -> Plan:
        return dense_plan(self.size) if self.is_dense else sparse_plan(self.size, *self.edges[:2], lambda: self.width)

    @property
    def plan(self) -> Plan:
        return self.band[0] if self.band else self.full_plan

    @cached_property
    def graph(self) -> sparse.csr_array:
        """The pattern of a sparse block."""
        return pattern(self.matrix.indptr, self.matrix.indices)

    @cached_property
    def tree(self) -> tuple[Indices, Indices]:
        """A breadth-first search of a sparse block from its largest class: the order of visits, and the parents."""
        classes = self.chain.classes
        root = int(classes.sizes[classes.of[self.members]].argmax()) if len(classes) > 1 else 0
        order, parents = csgraph.breadth_first_order(self.graph, root)
        return order.astype(np.int64), parents.astype(np.int64)

    @cached_property
    def levels(self) -> int:
        return int(_steps_to_root(self.tree[1], int(self.tree[0][-1])))

    @property
    def width(self) -> float:
        """About how many states it takes to cut a sparse block in two."""
        return len(self.tree[0]) / self.levels

    @property
    def depth(self) -> float:
        """About how many jumps in a row can compound their rounding errors."""
        return min(self.size, 2_000) if self.size <= 2_000 or self.is_dense else self.levels + self.size**0.5


@compiled
def _steps_to_root(parents: Indices, node: int) -> int:
    steps = 0
    while node >= 0:
        node, steps = parents[node], steps + 1
    return steps


@summing
def _sum_rows(matrix: Floats, rows: Indices, columns: Indices) -> Floats:
    sums = np.empty(len(rows))
    for place in range(len(rows)):
        row, total = matrix[rows[place]], 0.0
        if len(columns) == len(row):
            for column in range(len(row)):
                total += row[column]
        else:
            for column in columns:
                total += row[column]
        sums[place] = total
    return sums
