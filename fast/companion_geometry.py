"""The softmax companion law of a whole swarm, and the odds between companions."""

import math
from typing import Any

import numpy as np

from yaglom.fast.arithmetic import compiled, fused, inlined, power_of_two
from yaglom.fast.finite_floats import exactly, out_of_range, read_two_swarms, rounded
from yaglom.models.caching import cached_njit
from yaglom.models.limits import MAX_RESULT_ENTRIES, refuse_above
from yaglom.models.rationals import Rational
from yaglom.models.sensitivities import (
    Array,
    CompanionLaw,
    CompanionOdds,
    read_alive,
    read_companion_scales,
    read_triples,
)

_LOG_2 = math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
# Rounding an exponent above this would cost a probability more than 1e-11 of itself.
_FAR = 2.0**14
# A difference is trusted while it keeps this share of the size of its terms.
_LEAST_SHARE = 2.0**-17
# Products of six numbers within this factor of 1, or of their differences, stay in the float range.
_TAME = 2.0**130


def _read_swarm(x: Any, v: Any) -> Array:
    """A row for each walker: its position, then its velocity."""
    return np.concatenate(read_two_swarms(x=x, v=v), axis=1)


@inlined
def _decay(exponent: float) -> float:
    """exp(-exponent) for a term of a sum that is at least 1. Unlike the library's, it vectorises."""
    halvings = np.rint(min(exponent, 200.0) * (1 / _LOG_2))
    rest, value = fused(halvings, _LOG_2, -min(exponent, 200.0)), 0.0
    for coefficient in _EXP_SERIES:
        value = fused(value, rest, coefficient)
    return value * power_of_two(-halvings)


@cached_njit(nogil=True, error_model="numpy", fastmath={"reassoc"})
def _total_weight(exponents: Array, least: float) -> float:
    total = 0.0
    for j in range(len(exponents)):
        total += _decay(exponents[j] - least)
    return total


@compiled
def _law(axes: Array, scales: Array, barred: Array, logs: Array, nearest: Array) -> int:
    """Fill each living row, note its least exponent, and count the exponents that overflow."""
    overflows = 0
    for i in range(len(barred)):
        row = logs[i]
        if barred[i]:
            row[:], nearest[i] = -np.inf, 0.0
            continue
        row[:] = 0.0
        for axis in range(len(axes)):
            z, own, scale = axes[axis], axes[axis, i], scales[axis]
            for j in range(len(row)):
                row[j] += ((z[j] - own) * scale) ** 2
        for j in range(len(row)):
            overflows += (row[j] == np.inf) & (barred[j] == 0)
            row[j] += barred[j]
        row[i] = np.inf
        # Nonnegative floats order as their bits do, and a minimum of integers vectorises.
        bits = row.view(np.int64)
        lowest = bits[i]
        for j in range(len(row)):
            lowest = min(lowest, bits[j])
        nearest.view(np.int64)[i] = lowest
        least = nearest[i]
        log_total = math.log(_total_weight(row, least))
        for j in range(len(row)):
            row[j] = (least - row[j]) - log_total
    return overflows


def _repair_far_row(row: Array, nearest: float, swarm: Array, i: int, weights: Array) -> None:
    """Far from everyone, the exponents nearly cancel. Those that come close to the least are taken exactly."""
    close = np.flatnonzero(row > -nearest / _FAR - 60)
    exponents = (exactly(swarm[close]) - exactly(swarm[i])) ** 2 @ weights
    excess = (exponents - exponents.min()).astype(np.float64)
    log_total = math.log(np.exp(-np.minimum(excess, 200.0)).sum())
    row += -log_total - row.max()
    row[close] = -excess - log_total


def companion_law(x: Any, v: Any, lambda_alg: Any, epsilon_c: Any, alive: Any = None) -> CompanionLaw:
    """log P_i(j) for all pairs, to about 1e-11 of the larger of 1 and its size. Logarithms hold any probability."""
    swarm, (weight, scale) = _read_swarm(x, v), read_companion_scales(lambda_alg, epsilon_c)
    walkers, d = len(swarm), swarm.shape[1] // 2
    barred = np.where(read_alive(alive, walkers), 0.0, np.inf)
    refuse_above(MAX_RESULT_ENTRIES, walkers**2, "pairs of walkers")
    swarm = swarm if weight else swarm[:, :d]
    factor = 1 / (2 * scale**2)
    weights = ([factor] * d + [weight * factor] * d)[: swarm.shape[1]]
    scales = np.sqrt([rounded(entry, "a weight in the distance") for entry in weights])
    logs, nearest = np.empty((walkers, walkers)), np.empty(walkers)
    if _law(np.ascontiguousarray(swarm.T), scales, barred, logs, nearest):
        raise out_of_range("the logarithm of a companion's probability")
    for i in (nearest > _FAR).nonzero()[0].tolist():
        _repair_far_row(logs[i], nearest[i], swarm, i, np.array(weights, dtype=object))
    return CompanionLaw(logs)


@inlined
def _gap(swarm: Array, walker: int, first: int, second: int, start: int, stop: int) -> tuple[Any, Any]:
    """The difference of two squared distances, in a factored form, and the size of its terms."""
    gap, size = 0, 0
    for axis in range(start, stop):
        own, one, other = swarm[walker, axis], swarm[first, axis], swarm[second, axis]
        gap += (other - one) * ((own - one) + (own - other))
        size += abs(other - one) * (abs(own - one) + abs(own - other))
    return gap, size


@compiled
def _odds(given: Array, triples: Array, weight: float, scale: float, out: Array, doubtful: Array) -> None:
    """A NaN in place of a number of extreme size makes every triple that uses it doubtful."""
    d, swarm = given.shape[1] // 2, np.empty(given.shape)
    for walker in range(len(given)):
        for axis in range(2 * d):
            value = given[walker, axis]
            swarm[walker, axis] = value if value == 0 or 1 / _TAME < abs(value) < _TAME else np.nan
    for row in range(len(triples)):
        walker, first, second = triples[row, 0], triples[row, 1], triples[row, 2]
        gap_x, size_x = _gap(swarm, walker, first, second, 0, d)
        gap_v, size_v = _gap(swarm, walker, first, second, d, 2 * d)
        gap = gap_x + weight * gap_v
        out[0, row], out[1, row], out[2, row] = -gap * scale, -gap_v * scale, 2 * gap * scale
        doubtful[row] = not (
            abs(gap) >= _LEAST_SHARE * (size_x + weight * size_v) and abs(gap_v) >= _LEAST_SHARE * size_v and scale > 0
        )


def _tame(value: Rational) -> float:
    return float(value) if not value or 1 / _TAME < value < _TAME else math.nan


def companion_odds(x: Any, v: Any, triples: Any, lambda_alg: Any, epsilon_c: Any) -> CompanionOdds:
    """For each row (i, j, l), how walker i weighs j against l, and how the two scales change that."""
    swarm, (weight, scale) = _read_swarm(x, v), read_companion_scales(lambda_alg, epsilon_c)
    rows, d, factor = read_triples(triples, len(swarm)), swarm.shape[1] // 2, 1 / (2 * scale**2)
    out, doubtful = np.empty((3, len(rows))), np.empty(len(rows), dtype=bool)
    _odds(np.ascontiguousarray(swarm), rows, _tame(weight), _tame(factor), out, doubtful)
    for row in doubtful.nonzero()[0].tolist():
        three = exactly(swarm[rows[row]])
        gap_x, gap_v = (_gap.py_func(three, 0, 1, 2, start, start + d)[0] for start in (0, d))
        log_odds = -(gap_x + weight * gap_v) * factor
        out[:, row] = [
            rounded(value, f"the odds of triples[{row}]") for value in (log_odds, -gap_v * factor, -2 * log_odds)
        ]
    return CompanionOdds(*out)
