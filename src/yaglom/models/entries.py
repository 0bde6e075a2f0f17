"""How a chain's numbers are held: rounded for the fast path, with a way back to their exact values."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray
from scipy import sparse

from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.models.scaled import Scaled

Time = Literal["discrete", "continuous"]
Floats = NDArray[np.float64]
Indices = NDArray[np.integer]
Mask = NDArray[np.bool_]
Rationals = NDArray[np.object_]

_CHUNK_ENTRIES = 1 << 15


class Row(NamedTuple):
    """One state's exact numbers. `stay` is the self-loop probability, and 0 in continuous time."""

    jumps: dict[int, Rational]
    stay: Rational
    kill: Rational
    branch: Rational


class Jumps(NamedTuple):
    """Off-diagonal entries in row order. `slots` are their places in sparse storage, or None if it is dense."""

    sources: Indices
    targets: Indices
    values: Scaled
    slots: Indices | slice | None


@dataclass(eq=False)
class Entries(ABC):
    """Off-diagonal entries, with the rest in vectors: a float diagonal would lose a small rate of killing.

    `jumps` is a dense array or a CSR array. Sparse values are `jumps.data * 2**jump_exponents`. `jump_sums` are its
    row sums, if checking the input happened to need them.
    """

    jumps: Any
    jump_exponents: NDArray[np.int64] | None
    stay: Scaled
    kill: Scaled
    branch: Scaled
    moves: Mask
    jump_sums: Floats | None

    @property
    def is_dense(self) -> bool:
        return isinstance(self.jumps, np.ndarray)

    @abstractmethod
    def row(self, state: int) -> Row:
        """The exact numbers of one state."""

    @abstractmethod
    def jump_errors(self, jumps: Jumps) -> Floats:
        """The e for which the exact jumps are the rounded ones times 1 + e."""

    @abstractmethod
    def vector_errors(self, name: Literal["stay", "kill"]) -> Floats:
        """The same for one of the vectors."""

    def net_kill(self, state: int) -> Rational:
        """One state's exact killing less its branching."""
        row = self.row(state)
        return row.kill - row.branch

    def has_plain_kill(self, states: Indices) -> bool:
        """Whether the floats in `kill` are known to be exact at `states`."""
        return False

    def jumps_from(self, states: Indices) -> Iterator[Jumps]:
        """The jumps out of `states`, in pieces that are small beside a dense matrix."""
        if self.is_dense:
            for piece in row_pieces(len(states), len(self.jumps)):
                block = self.jumps[states[piece]]
                rows, targets = np.nonzero(block)
                yield Jumps(states[piece][rows], targets, Scaled.from_floats(block[rows, targets]), None)
            return
        first, counts = self.jumps.indptr[states], self.jumps.indptr[states + 1] - self.jumps.indptr[states]
        slots: Indices | slice
        if len(states) and (first[1:] == (first + counts)[:-1]).all():
            slots = slice(first[0], first[-1] + counts[-1])
        else:
            slots = np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        data = self.jumps.data[slots]
        values = Scaled.from_floats(data) if self.jump_exponents is None else Scaled(data, self.jump_exponents[slots])
        yield Jumps(np.repeat(states, counts), self.jumps.indices[slots], values, slots)


@dataclass(eq=False)
class ExactEntries(Entries):
    """Entries that were given as rationals."""

    exact_jumps: Rationals
    exact: dict[str, Rationals]

    @classmethod
    def build(cls, sources: Indices, targets: Indices, values: Rationals, **exact: Rationals) -> ExactEntries:
        """From positive off-diagonal entries in row order, and the vectors `stay`, `kill` and `branch`."""
        size = len(exact["kill"])
        rounded = Scaled.from_rationals(values)
        counts = np.bincount(sources, minlength=size)
        jumps = sparse.csr_array((rounded.mantissa, targets, np.append(0, np.cumsum(counts))), shape=(size, size))
        stay, kill, branch = (_round_sparse(exact[name]) for name in ("stay", "kill", "branch"))
        exponents = rounded.exponent if rounded.exponent.any() else None
        return cls(jumps, exponents, stay, kill, branch, counts > 0, None, values, exact)

    def row(self, state: int) -> Row:
        span = slice(self.jumps.indptr[state], self.jumps.indptr[state + 1])
        jumps = dict(zip(self.jumps.indices[span].tolist(), self.exact_jumps[span], strict=True))
        return Row(jumps, self.exact["stay"][state], self.exact["kill"][state], self.exact["branch"][state])

    def net_kill(self, state: int) -> Rational:
        return self.exact["kill"][state] - self.exact["branch"][state]

    @cached_property
    def _errors(self) -> dict[str, Floats]:
        (everything,) = self.jumps_from(np.arange(len(self.moves)))
        return {
            "jumps": everything.values.errors_from(self.exact_jumps),
            "stay": self.stay.errors_from(self.exact["stay"]),
            "kill": self.kill.errors_from(self.exact["kill"]),
        }

    def jump_errors(self, jumps: Jumps) -> Floats:
        return self._errors["jumps"][jumps.slots]

    def vector_errors(self, name: Literal["stay", "kill"]) -> Floats:
        return self._errors[name]


@dataclass(eq=False)
class FloatEntries(Entries):
    """Entries that were given as floats, and are exact as they stand.

    A row's numbers must add up to its `total`. Where `derived` is set, the vector named `remainder` takes what is
    missing, with relative error `remainder_errors`. Elsewhere a row of probabilities is divided by its sum, which
    multiplies it by 1 + `row_errors`.
    """

    total: Floats
    remainder: Literal["stay", "kill"]
    derived: Mask
    remainder_errors: Floats
    row_errors: Floats
    is_discrete: bool

    def row(self, state: int) -> Row:
        if self.is_dense:
            targets = np.flatnonzero(self.jumps[state])
            values = self.jumps[state, targets]
        else:
            span = slice(self.jumps.indptr[state], self.jumps.indptr[state + 1])
            targets, values = self.jumps.indices[span], self.jumps.data[span]
        jumps = dict(zip(targets.tolist(), map(mpq, values.tolist()), strict=True))
        rest = {"stay": mpq(float(self.stay.mantissa[state])), "kill": mpq(float(self.kill.mantissa[state]))}
        mass = sum(jumps.values(), ZERO) + rest["stay"] + rest["kill"]
        if self.derived[state]:
            rest[self.remainder] += mpq(float(self.total[state])) - mass
        elif self.is_discrete and mass != ONE:
            jumps = {target: value / mass for target, value in jumps.items()}
            rest = {name: value / mass for name, value in rest.items()}
        return Row(jumps, rest["stay"], rest["kill"], mpq(float(self.branch.mantissa[state])))

    def net_kill(self, state: int) -> Rational:
        if self.derived[state] or self.is_discrete:
            return super().net_kill(state)
        return mpq(float(self.kill.mantissa[state])) - mpq(float(self.branch.mantissa[state]))

    def has_plain_kill(self, states: Indices) -> bool:
        derived = self.derived[states]
        return bool(
            derived.all() if self.is_discrete and self.remainder == "stay" else not (self.is_discrete or derived.any())
        )

    def jump_errors(self, jumps: Jumps) -> Floats:
        return self.row_errors[jumps.sources]

    def vector_errors(self, name: Literal["stay", "kill"]) -> Floats:
        return self.row_errors + self.remainder_errors if name == self.remainder else self.row_errors


def row_order(sources: Indices, targets: Indices, size: int) -> Indices | slice:
    """What sorts entries by row and then by column. Those at one place keep their order."""
    keys = sources.astype(np.int64, copy=False) * size + targets
    if (keys[1:] >= keys[:-1]).all():
        return slice(None)
    bits = len(keys).bit_length()
    if size * size << bits >= 2**63:
        return np.argsort(keys, kind="stable")
    # Sorting numbers that carry their own slot is several times as fast as a stable `argsort`.
    return np.sort(keys << bits | np.arange(len(keys))) & (2**bits - 1)


def repeated_places(sources: Indices, targets: Indices) -> Indices:
    """Among entries in row order, those at the same place as the one before."""
    return np.flatnonzero((targets[1:] == targets[:-1]) & (sources[1:] == sources[:-1])) + 1


def row_pieces(rows: int, width: int) -> Iterator[slice]:
    """Runs of rows of a dense matrix that fit in the processor's cache."""
    step = max(1, _CHUNK_ENTRIES // max(width, 1))
    return (slice(first, first + step) for first in range(0, rows, step))


def _round_sparse(values: Rationals) -> Scaled:
    rounded = Scaled(np.zeros(len(values)), np.zeros(len(values), dtype=np.int64))
    present = np.flatnonzero(values)
    part = Scaled.from_rationals(values[present])
    rounded.mantissa[present], rounded.exponent[present] = part.mantissa, part.exponent
    return rounded
