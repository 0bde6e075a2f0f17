"""Gaussian elimination on an M-matrix at the working precision. It gives guesses: certificates.py judges them."""

import heapq
from collections.abc import Sequence

from yaglom.models.limits import refuse_above
from yaglom.oracle.balls import Real, RealMatrix
from yaglom.oracle.blocks import Vector, midpoints
from yaglom.oracle.refinement import ImpreciseError
lazy from yaglom.oracle.cuts import cut_size

type Dense = list[list[Real]]
MAX_DENSE_STATES = 2_500
_LEAST_DENSE_STATES = 24
_DENSE_STATES = "states in a dense elimination by the oracle"


class PivotError(ImpreciseError):
    """A pivot is not positive: the shift is too large, or too near the decay rate for this precision."""


class Inverse:
    """States are eliminated one by one, least fill first, and what is left once it is dense is inverted whole."""

    def __init__(self, rows: list[dict[int, Real]]) -> None:
        if len(rows) > 2 * MAX_DENSE_STATES and sum(map(len, rows)) > 3 * len(rows):
            # The states of a cut end up joined to one another, which would otherwise take minutes to find.
            refuse_above(MAX_DENSE_STATES, cut_size(rows), _DENSE_STATES)
        self._steps: list[tuple[int, Real, dict[int, Real], dict[int, Real]]] = []
        remaining = dict(enumerate(rows))
        sources: dict[int, set[int]] = {state: set() for state in remaining}
        for state, row in remaining.items():
            for to in row:
                sources[to].add(state)

        def fill(state: int) -> int:
            return len(remaining[state]) * len(sources[state])

        queue = sorted((fill(state), state) for state in remaining)
        while remaining:
            cost, state = heapq.heappop(queue)
            if state not in remaining or cost != fill(state):
                continue
            if len(remaining) > _LEAST_DENSE_STATES and cost > len(remaining) ** 2 / 16:
                break
            row = remaining.pop(state)
            pivot = _positive(row.pop(state))
            row = {to: value.mid() for to, value in row.items()}
            column = {source: (remaining[source].pop(state) / pivot).mid() for source in sources.pop(state) - {state}}
            for source, factor in column.items():
                changed = remaining[source]
                for to, value in row.items():
                    changed[to] = changed.get(to, 0) - factor * value
            for to in row:
                sources[to].discard(state)
                sources[to].update(column)
            for neighbour in {*row, *column}:
                heapq.heappush(queue, (fill(neighbour), neighbour))
            self._steps.append((state, pivot, row, column))
        self._rest = list(remaining)
        refuse_above(MAX_DENSE_STATES, len(remaining), _DENSE_STATES)
        if remaining:
            zero = Real(0)
            self._inverse = RealMatrix(
                _invert([[row.get(to, zero) for to in self._rest] for row in remaining.values()])
            )

    def solve(self, b: Sequence[Real], left: bool) -> Vector:
        """About b·M⁻¹ or M⁻¹·b, as points."""
        x = midpoints(b)
        for state, pivot, row, column in self._steps:
            value = x[state] = (x[state] / pivot if left else x[state]).mid()
            for other, entry in (row if left else column).items():
                x[other] -= value * entry
        if self._rest:
            part = RealMatrix([[x[state].mid() for state in self._rest]])
            solved = part * self._inverse if left else self._inverse * part.transpose()
            for state, value in zip(self._rest, solved.entries(), strict=True):
                x[state] = value.mid()
        for state, pivot, row, column in reversed(self._steps):
            value = x[state] - sum(x[other] * entry for other, entry in (column if left else row).items())
            x[state] = (value if left else value / pivot).mid()
        return x


def _positive(pivot: Real) -> Real:
    if not pivot.mid() > 0:
        raise PivotError("a pivot is not positive")
    return pivot.mid()


def _invert(matrix: Dense) -> Dense:
    """By Schur complements. Unlike a pivoting solver, this keeps the signs, the zeros and the small entries."""
    if len(matrix) == 1:
        return [[(1 / _positive(matrix[0][0])).mid()]]
    half = len(matrix) // 2
    first = RealMatrix(_invert([row[:half] for row in matrix[:half]]))
    beside = RealMatrix([row[half:] for row in matrix[:half]]).mid()
    below = RealMatrix([row[:half] for row in matrix[half:]]).mid()
    into, out_of = (first * beside).mid(), (below * first).mid()
    second = RealMatrix(_invert((RealMatrix([row[half:] for row in matrix[half:]]) - below * into).mid().tolist()))
    top_right, bottom_left = (-into * second).mid(), (-second * out_of).mid()
    top_left = (first - top_right * out_of).mid()
    return [
        a + b
        for one, other in ((top_left, top_right), (bottom_left, second))
        for a, b in zip(one.tolist(), other.tolist(), strict=True)
    ]
