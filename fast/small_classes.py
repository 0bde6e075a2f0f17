"""The small classes of a chain, many in one compiled call. Those that floats cannot settle are left to the caller."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from yaglom.fast.arithmetic import compiled
from yaglom.fast.principal import Principal
from yaglom.fast.shifts import Eigenvector
from yaglom.fast.small_matrices import MOST_STATES, inverse_of, is_tame, principal_pair
from yaglom.fast.wide import Wide, scalars
from yaglom.models.chain import Chain
from yaglom.models.entries import Floats, Indices, Mask

# Errors add up along a path of classes, so each must leave room.
_WANTED = 3e-13
_ENTRIES_AT_ONCE = 1 << 20


class Inverses(NamedTuple):
    """Class c has the states `order[starts[c]:starts[c + 1]]`, and if `pending` a matrix at `entries[offsets[c]:]`."""

    pending: Mask
    order: Indices
    starts: Indices
    offsets: Indices
    entries: Floats


class SmallClasses:
    """`rates` holds each solved class's decay, its survival in discrete time, and the absolute error of those."""

    def __init__(self, chain: Chain) -> None:
        self.chain, self.classes = chain, chain.classes
        self.is_small = (self.classes.sizes > 1) & (self.classes.sizes <= MOST_STATES)
        self.rates, self._errors = np.zeros((len(self.classes), 3)), np.where(self.is_small, np.nan, np.inf)
        self._vectors = np.zeros((2, len(self.classes.order)))

    def solve(self, numbers: Indices) -> Mask:
        """Which of these classes have been settled."""
        for batch, matrices, leaks, kept in self._batches(numbers[np.isnan(self._errors[numbers])]):
            found = _principals(
                matrices, leaks, kept, self.classes.closed[batch], self.classes.starts[batch], self._vectors
            )
            errors, decay, survival, relative = found.T
            self.rates[batch] = np.column_stack([decay, survival * self.chain.is_discrete, relative * decay])
            # The general route gives a small probability of survival more closely.
            self._errors[batch] = np.where(self.chain.is_discrete & (decay > 0.9), np.inf, errors)
        return self._errors[numbers] < np.inf

    def principal(self, number: int) -> Principal | None:
        if not self.solve(np.array([number]))[0]:
            return None
        decay, survival, error = map(scalars.mpf, self.rates[number].tolist())
        survival = survival if self.chain.is_discrete else scalars.inf
        return Principal(self._vector(number, 0), self._errors[number], decay, survival, error, 0.0)

    def right_vector(self, number: int) -> Eigenvector | None:
        if not self.solve(np.array([number]))[0]:
            return None
        return Eigenvector(self._vector(number, 1), self._errors[number], scalars.inf)

    def _vector(self, number: int, side: int) -> Wide:
        return Wide.of(self._vectors[side, self.classes.starts[number] : self.classes.starts[number + 1]])

    def inverses(self, chosen: Mask, gaps: Floats | None, left: bool) -> Inverses:
        """(B − θ)⁻¹ for `chosen` classes, which decay faster than θ by `gaps`, or without those B⁻¹.

        It is transposed for a product from the `left`.
        """
        classes, pending = self.classes, chosen & self.is_small
        if gaps is not None:
            pending[pending] = self.solve(np.flatnonzero(pending)) & (gaps[pending] > 0)
        offsets = np.append(0, np.cumsum(pending * classes.sizes**2))
        entries = np.empty(offsets[-1])
        for batch, matrices, leaks, _ in self._batches(np.flatnonzero(pending)):
            if gaps is not None:
                # Scaled by its own law and transposed, the shifted class leaks at the rate of its gap.
                laws = self._vectors[0, classes.starts[batch, None] + np.arange(leaks.shape[1])]
                scales, leaks[:] = laws[:, None, :] / laws[:, :, None], gaps[batch, None]
                matrices = np.ascontiguousarray(matrices.transpose(0, 2, 1) * scales)
            pending[batch] = is_settled = _invert(matrices, leaks)
            batch, matrices = batch[is_settled], matrices[is_settled]
            if gaps is not None:
                matrices /= scales[is_settled]
            if left == (gaps is None):
                matrices = matrices.transpose(0, 2, 1)
            entries[offsets[batch, None] + np.arange(leaks.shape[1] ** 2)] = matrices.reshape(-1, leaks.shape[1] ** 2)
        return Inverses(pending, classes.order, classes.starts, offsets, entries)

    def _batches(self, numbers: Indices) -> Iterator[tuple[Indices, Floats, Floats, Floats]]:
        """Classes of one size, their jumps, and each state's rates of leaking and of not leaking."""
        classes, entries = self.classes, self.chain.entries
        for size in np.flatnonzero(np.bincount(classes.sizes[numbers])).tolist():
            alike, step = numbers[classes.sizes[numbers] == size], _ENTRIES_AT_ONCE // size**2
            for batch in (alike[first : first + step] for first in range(0, len(alike), step)):
                states = classes.order[(classes.starts[batch, None] + np.arange(size)).ravel()]
                matrices, leaks = np.zeros((len(states), size)), entries.kill[states].floats()
                kept, place = entries.stay[states].floats(), 0
                for jumps in entries.jumps_from(states):
                    ends = (jumps.sources, jumps.targets.astype(np.int64))
                    place = _gather(states, place, classes.of, *ends, jumps.values.floats(), matrices, leaks, kept)
                yield batch, matrices.reshape(-1, size, size), leaks.reshape(-1, size), kept.reshape(-1, size)


@compiled
def _gather(
    states: Indices,
    place: int,
    of: Indices,
    sources: Indices,
    targets: Indices,
    rates: Floats,
    matrices: Floats,
    leaks: Floats,
    kept: Floats,
) -> int:
    """Add jumps, which come in the order of `states` from `place` on, to their rows. Gives the last place."""
    for jump in range(len(rates)):
        while states[place] != sources[jump]:
            place += 1
        if of[targets[jump]] != of[sources[jump]]:
            leaks[place] += rates[jump]
            continue
        first, column = place - place % matrices.shape[1], 0
        while states[first + column] != targets[jump]:
            column += 1
        matrices[place, column] = rates[jump]
        kept[place] += rates[jump]
    return place


@compiled
def _principals(
    matrices: Floats, leaks: Floats, kept: Floats, closed: Mask, starts: Indices, vectors: Floats
) -> Floats:
    found, pair = np.empty((len(matrices), 4)), np.empty((2, leaks.shape[1]))
    for index in range(len(matrices)):
        values = principal_pair(matrices[index], leaks[index], kept[index], closed[index], pair, _WANTED)
        found[index, 0], found[index, 1], found[index, 2], found[index, 3] = values
        for state in range(leaks.shape[1]):
            vectors[0, starts[index] + state], vectors[1, starts[index] + state] = pair[0, state], pair[1, state]
    return found


@compiled
def _invert(matrices: Floats, leaks: Floats) -> Mask:
    """Overwrite the jumps with the inverses, and tell which of those floats hold safely."""
    is_settled = np.empty(len(matrices), dtype=np.bool_)
    for index in range(len(matrices)):
        inverse = inverse_of(matrices[index], leaks[index])
        is_settled[index] = is_tame(inverse.ravel(), False)
        for row in range(len(inverse)):
            for column in range(len(inverse)):
                matrices[index, row, column] = inverse[row, column]
    return is_settled
