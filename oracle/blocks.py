"""A chain seen from a set of its states, for which leaving the set is death."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.entries import Indices
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ZERO, Rational
from yaglom.oracle.balls import Real, RealMatrix, real, working_bits

type Vector = list[Real]
MAX_TRANSITIONS = 5_000_000
_FEW_STATES = 99


class Block:
    """The exact M-matrix B = diag(inside + leak) − R on `members`: minus the generator, or I − Q in discrete time.

    States go by their place among the members.
    """

    def __init__(self, chain: Chain, members: Indices) -> None:
        self.chain, self.members, self.size = chain, members, len(members)
        # A chain may have very many small classes, and counting takes a pass over all its states.
        if self.size > _FEW_STATES:
            jumps = chain.entries.jumps
            count = self.size**2 if chain.entries.is_dense else int(np.diff(jumps.indptr)[members].sum())
            refuse_above(MAX_TRANSITIONS, count, "transitions for the oracle")
        places = {state: place for place, state in enumerate(members.tolist())}
        self.rows = [chain.row(state) for state in places]
        self.jumps = [{places[to]: rate for to, rate in row.jumps.items() if to in places} for row in self.rows]
        self.leak: list[Rational] = [
            sum((rate for to, rate in row.jumps.items() if to not in places), row.kill) for row in self.rows
        ]
        self.diagonal = [sum(jumps.values(), leak) for jumps, leak in zip(self.jumps, self.leak, strict=True)]
        self._bits = 0

    @cached_property
    def entry_count(self) -> int:
        return self.size + sum(map(len, self.jumps))

    def _round(self) -> None:
        if self._bits != working_bits():
            self._bits = working_bits()
            self._jumps = [{to: real(rate) for to, rate in jumps.items()} for jumps in self.jumps]
            self._diagonal = [real(value) for value in self.diagonal]
            self._matrix = None
            if self.size > 16 and self.entry_count > self.size**2 / 8:
                self._matrix = RealMatrix([[jumps.get(to, 0) for to in range(self.size)] for jumps in self._jumps])

    def shifted(self, shift: Real) -> list[dict[int, Real]]:
        """The rows of B − shift."""
        self._round()
        return [
            {**{to: -rate for to, rate in jumps.items()}, state: diagonal - shift}
            for state, (jumps, diagonal) in enumerate(zip(self._jumps, self._diagonal, strict=True))
        ]

    def flow(self, x: Sequence[Real], left: bool) -> Vector:
        """x·R or R·x."""
        self._round()
        if self._matrix is not None:
            product = RealMatrix(1, self.size, x) * self._matrix if left else self._matrix * RealMatrix(self.size, 1, x)
            return product.entries()
        if not left:
            return [sum((rate * x[to] for to, rate in jumps.items()), Real(0)) for jumps in self._jumps]
        inflow = [Real(0)] * self.size
        for mass, jumps in zip(x, self._jumps, strict=True):
            for to, rate in jumps.items():
                inflow[to] += mass * rate
        return inflow

    def image(self, x: Sequence[Real], left: bool, shift: Real | int = 0) -> Vector:
        """x·(B − shift) or (B − shift)·x."""
        flows = self.flow(x, left)
        return [
            value * (diagonal - shift) - flow for value, diagonal, flow in zip(x, self._diagonal, flows, strict=True)
        ]

    def exact_matrix(self) -> list[list[Rational]]:
        return [
            [self.diagonal[state] if to == state else -jumps.get(to, ZERO) for to in range(self.size)]
            for state, jumps in enumerate(self.jumps)
        ]


def dot(a: Sequence[Real], b: Sequence[Real]) -> Real:
    return sum((x * y for x, y in zip(a, b, strict=True)), Real(0))


def normalised(x: Sequence[Real]) -> Vector:
    total = sum(x, Real(0))
    return [value / total for value in x]


def midpoints(x: Sequence[Real]) -> Vector:
    return [value.mid() for value in x]


def unit(size: int, place: int) -> Vector:
    return [Real(int(other == place)) for other in range(size)]
