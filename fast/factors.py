"""LU factors of an M-matrix, front by front, and solves with them. All of it runs on floats or on wide numbers.

A front with k pivots and r later states keeps k full rows (both triangles, then U's tail), then L's tail as k rows.
"""

from typing import Any

import numpy as np
from numba import uint64

from yaglom.fast.arithmetic import (
    compiled,
    converted_like,
    inlined,
    minus_dot,
    minus_product,
    narrowed,
    negated,
    over,
    plus,
    subtract_multiple,
    times,
    widened,
    zero_like,
)
from yaglom.fast.fronts import eliminate
from yaglom.fast.plans import Plan
from yaglom.fast.wide import Packed
from yaglom.models.entries import Floats, Indices

_TILE = 32
_LEAST_NORMAL = 2.0**-1022


@compiled
def factor_dense(
    factors: Any, matrix: Floats, members: Indices, left: Packed, right: Packed, flip: bool, rest: Any, signed: bool
) -> bool:
    """Factor the matrix whose off-diagonal part is −diag(left)·R·diag(right).

    R is `matrix` or, with `flip`, its transpose. `rest` holds the row sums, or with `signed` the diagonal.
    """
    _fill(factors, np.int64(0), matrix, members, left, right, flip, rest)
    return eliminate(factors, len(members), len(members), rest, signed)


@compiled
def _fill(
    front: Any, known: int, matrix: Floats, members: Indices, left: Packed, right: Packed, flip: bool, rest: Any
) -> None:
    """All but the square of the first `known` states."""
    size, scales, is_plain = len(members), np.empty(len(members)), zero_like(rest[0]) == 0
    for place in range(size):
        # Such scales multiply as floats, several times as fast.
        is_plain &= max(abs(left[place].imag), abs(right[place].imag)) < 500
        scales[place] = narrowed(right[place])
    width = _TILE if flip else size
    for top in range(0, size, _TILE):
        for first in range(0, size, width):
            for row in range(top, min(top + _TILE, size)):
                source, scale = uint64(members[row]), narrowed(left[row])
                for column in range(max(first, known if row < known else 0), min(first + width, size)):
                    target, cell = uint64(members[uint64(column)]), uint64(row * size + column)
                    rate = matrix[target, source] if flip else matrix[source, target]
                    if is_plain:
                        value = rate * (scale * scales[uint64(column)])
                        front[cell] = -value if value >= _LEAST_NORMAL else 0.0
                    else:
                        entry = times(times(widened(-rate), left[row]), right[uint64(column)])
                        front[cell] = converted_like(rest[0], entry)
    for row in range(known, size):
        front[row * size + row] = rest[row]


@compiled
def factor_band(
    factors: Floats,
    plan: Plan,
    matrix: Floats,
    members: Indices,
    left: Packed,
    right: Packed,
    flip: bool,
    rest: Floats,
    signed: bool,
) -> bool:
    """The same, without the entries outside a band. Each front is a run of states that begins with the last tail."""
    front, stack, known = np.empty(plan.largest_front**2), np.empty(plan.largest_front**2), np.int64(0)
    for number in range(len(plan.pivots) - 1):
        first, later = plan.pivots[number], plan.tail_starts[number + 1] - plan.tail_starts[number]
        pivots = plan.pivots[number + 1] - first
        size, run = pivots + later, slice(first, first + pivots + later)
        for row in range(known):
            for column in range(known):
                front[uint64(row * size + column)] = stack[uint64(row * known + column)]
        _fill(front, known, matrix, members[run], left[run], right[run], flip, rest[run])
        has_pivots = eliminate(front, size, pivots, rest[run], signed)
        # After a failure too, since the caller looks there for an overflow.
        _put_away(front, pivots, later, factors, plan.offsets[number], stack, np.int64(0))
        if not has_pivots:
            return False
        known = later
    return True


@inlined
def _put_away(front: Any, pivots: int, later: int, factors: Any, offset: int, stack: Any, height: int) -> None:
    """The factors of an eliminated front go to their place, and the chain left on its tail goes on the stack."""
    size = pivots + later
    for place in range(pivots * size):
        factors[uint64(offset + place)] = front[place]
    offset += pivots * size
    for row in range(later):
        start = (pivots + row) * size
        for step in range(pivots):
            factors[uint64(offset + step * later + row)] = front[uint64(start + step)]
        for step in range(later):
            stack[uint64(height + row * later + step)] = front[uint64(start + pivots + step)]


@compiled
def factor_sparse(factors: Any, plan: Plan, rates: Any, flip: bool, rest: Any, signed: bool, space: Any) -> bool:
    """The same for sparse `rates`, scaled already. `space` holds the largest front, a vector, and the stack."""
    zero = zero_like(rest[0])
    front, kill = space, space[plan.largest_front**2 :]
    stack = kill[plan.largest_front :]
    local, waiting = np.empty(len(rest), np.int64), np.empty(len(plan.children), np.int64)
    places = np.empty(plan.largest_front, np.int64)
    rows, columns = (plan.targets, plan.sources) if flip else (plan.sources, plan.targets)
    # Each use of a field of the plan would count a reference.
    tails, tail_starts, firsts, offsets = plan.tails, plan.tail_starts, plan.pivots, plan.offsets
    children, entries, entry_starts = plan.children, plan.entries, plan.entry_starts
    depth = height = 0
    for number in range(len(children)):
        first, tail = firsts[number], tail_starts[number]
        pivots, later = firsts[number + 1] - first, tail_starts[number + 1] - tail
        size = pivots + later
        for place in range(size * size):
            front[place] = zero
        for place in range(size):
            state = first + place if place < pivots else tails[tail + place - pivots]
            local[state], kill[place] = place, rest[state]
            if signed and place < pivots:
                front[place * size + place] = rest[state]
        for entry in range(entry_starts[first], entry_starts[first + pivots]):
            front[local[rows[entry]] * size + local[columns[entry]]] = negated(rates[entries[entry]])

        for _ in range(children[number]):
            depth -= 1
            child_tail = tail_starts[waiting[depth]]
            count = tail_starts[waiting[depth] + 1] - child_tail
            height -= count * count
            for step in range(count):
                places[step] = local[tails[child_tail + step]]
            for row in range(count):
                into, out_of = places[row] * size, height + row * count
                for step in range(count):
                    cell = uint64(into + places[step])
                    front[cell] = plus(front[cell], stack[uint64(out_of + step)])

        if not eliminate(front, size, pivots, kill, signed):
            return False

        _put_away(front, pivots, later, factors, offsets[number], stack, height)
        height += later * later
        for row in range(0 if signed else later):
            rest[tails[tail + row]] = kill[pivots + row]
        if later:
            waiting[depth] = number
            depth += 1
    return True


@compiled
def substitute(factors: Any, plan: Plan, x: Any, from_left: bool, spare: Any) -> None:
    """Overwrite x with (LU)⁻¹x, or `from_left` with x(LU)⁻¹. `spare` is as long as the largest front."""
    tails, tail_starts, firsts, offsets = plan.tails, plan.tail_starts, plan.pivots, plan.offsets
    zero = zero_like(x[0])
    for number in range(len(offsets) - 1):
        first, tail, offset = firsts[number], tail_starts[number], offsets[number]
        pivots, later = firsts[number + 1] - first, tail_starts[number + 1] - tail
        size = pivots + later
        if pivots == 1:
            if from_left:
                x[uint64(first)] = over(x[uint64(first)], factors[uint64(offset)])
            value, row = x[uint64(first)], offset + (1 if from_left else size)
            for step in range(later):
                state = uint64(tails[uint64(tail + step)])
                x[state] = minus_product(x[state], value, factors[uint64(row + step)])
            continue
        for step in range(later):
            spare[step] = zero
        for pivot in range(pivots):
            row, state = offset + pivot * size, uint64(first + pivot)
            if from_left:
                value = x[state] = over(x[state], factors[uint64(row + pivot)])
                subtract_multiple(x, first + pivot + 1, factors, row + pivot + 1, pivots - pivot - 1, value)
                subtract_multiple(spare, 0, factors, row + pivots, later, value)
            else:
                value = x[state] = minus_dot(x[state], factors, row, x, first, pivot)
                subtract_multiple(spare, 0, factors, offset + pivots * size + pivot * later, later, value)
        for step in range(later):
            state = uint64(tails[uint64(tail + step)])
            x[state] = plus(x[state], spare[step])

    for number in range(len(offsets) - 2, -1, -1):
        first, tail, offset = firsts[number], tail_starts[number], offsets[number]
        pivots, later = firsts[number + 1] - first, tail_starts[number + 1] - tail
        size = pivots + later
        if pivots == 1:
            value, row = x[uint64(first)], offset + (size if from_left else 1)
            for step in range(later):
                value = minus_product(value, factors[uint64(row + step)], x[uint64(tails[uint64(tail + step)])])
            x[uint64(first)] = value if from_left else over(value, factors[uint64(offset)])
            continue
        for step in range(later):
            spare[step] = x[uint64(tails[uint64(tail + step)])]
        for pivot in range(pivots - 1, -1, -1):
            row, state = offset + pivot * size, uint64(first + pivot)
            if from_left:
                value = x[state] = minus_dot(x[state], factors, offset + pivots * size + pivot * later, spare, 0, later)
                subtract_multiple(x, first, factors, row, pivot, value)
            else:
                value = minus_dot(x[state], factors, row + pivots, spare, 0, later)
                value = minus_dot(value, factors, row + pivot + 1, x, first + pivot + 1, pivots - pivot - 1)
                x[state] = over(value, factors[uint64(row + pivot)])
