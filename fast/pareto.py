"""The Pareto optimal rows of a table. With up to three objectives it takes n log n steps."""

from typing import Any

import numpy as np

from yaglom.fast.arithmetic import compiled, inlined
from yaglom.fast.finite_floats import finite_floats
from yaglom.models.errors import InputError
from yaglom.models.sensitivities import Array, read_directions, read_mask

# The best rows of a sample this large rule out most of a typical table before anything is sorted.
_SAMPLE, _SIEVES = 1024, 32


@inlined
def _improves(table: Array, signs: Array, one: int, other: int) -> bool:
    gains, losses = False, False
    for column in range(table.shape[1]):
        a, b = signs[column] * table[one, column], signs[column] * table[other, column]
        gains, losses = gains | (a > b), losses | (a < b)
    return gains and not losses


@compiled
def _sift(table: Array, signs: Array, allowed: Array, sieves: Array) -> None:
    """Strike out the rows that a sieve improves on. A sieve that succeeds moves towards the front."""
    for row in range(len(table)):
        for slot in range(len(sieves) if allowed[row] else 0):
            if _improves(table, signs, sieves[slot], row):
                allowed[row] = False
                if slot:
                    sieves[slot - 1], sieves[slot] = sieves[slot], sieves[slot - 1]
                break


@compiled
def _sweep_three(levels: Array, last: Array) -> Array:
    """A Fenwick tree holds the best last gain so far among the rows at each level of the middle gain or above."""
    best, optimal = np.full(len(last) + 1, -np.inf), np.ones(len(last), dtype=np.bool_)
    for row in range(len(last)):
        node = levels[row] + 1
        while node and optimal[row]:
            optimal[row] = best[node] < last[row]
            node -= node & -node
        node = levels[row] + 1
        while node < len(best) and optimal[row]:
            best[node] = max(best[node], last[row])
            node += node & -node
    return optimal


@compiled
def _sweep_many(gains: Array) -> Array:
    """Each row against the front so far, a stretch at a time so that the comparisons vectorise."""
    rows, columns = gains.shape
    front, optimal, size = np.empty((columns, rows)), np.ones(rows, dtype=np.bool_), 0
    margins = np.empty(128)
    for row in range(rows):
        for first in range(0, size, len(margins)):
            width, ahead = min(len(margins), size - first), 0
            margins[:] = 0.0
            for column in range(1, columns):
                known, gain = front[column, first:], gains[row, column]
                for t in range(width):
                    margins[t] += known[t] < gain
            for t in range(width):
                ahead += margins[t] == 0
            if ahead:
                optimal[row] = False
                break
        if optimal[row]:
            front[:, size] = gains[row]
            size += 1
    return optimal


def _front(table: Array, signs: Array, rows: Array) -> Array:
    """The optimal ones among `rows`. In falling order, a distinct row can be improved on only by an earlier one."""
    if len(rows) < 2:
        return rows
    gains = table[rows] * signs
    order = np.argsort(-gains[:, 0])
    if (gains[order[1:], 0] == gains[order[:-1], 0]).any():
        order = np.lexsort(-gains.T[::-1])
    gains = gains[order]
    is_new = np.concatenate([[True], (gains[1:] != gains[:-1]).any(axis=1)])
    distinct = gains[is_new]
    if len(signs) <= 2:
        optimal = np.concatenate([[True], distinct[1:, -1] > np.maximum.accumulate(distinct[:-1, -1])])
    elif len(signs) == 3:
        optimal = _sweep_three(np.unique(-distinct[:, 1], return_inverse=True)[1], distinct[:, 2].copy())
    else:
        optimal = _sweep_many(distinct)
    return rows[order[optimal[np.cumsum(is_new) - 1]]]


def pareto_optimal(objectives: Any, directions: Any, feasible: Any = None) -> Array:
    """For each row, whether it is feasible and no feasible row improves on it without a loss."""
    table = np.ascontiguousarray(finite_floats(objectives, "objectives"))
    if table.ndim != 2:
        raise InputError(f"objectives must have shape (n, k), not {np.shape(objectives)}")
    signs = np.array(read_directions(directions, table.shape[1]), dtype=np.float64)
    allowed = read_mask(feasible, "feasible", len(table))
    if len(table) <= _SIEVES:
        _sift(table, signs, allowed, allowed.nonzero()[0].copy())
        return allowed
    if len(table) > 2 * _SAMPLE:
        sample = np.arange(0, len(table), len(table) // _SAMPLE)
        sample = sample[allowed[sample]]
        leaders = _front(table, signs, sample)
        # Where much of the sample is optimal, sifting would remove too little to pay.
        if 2 * len(leaders) < len(sample):
            _sift(table, signs, allowed, leaders[:: -(-len(leaders) // _SIEVES)].copy())
    optimal = np.zeros(len(table), dtype=bool)
    optimal[_front(table, signs, np.flatnonzero(allowed))] = True
    return optimal
