"""Weights and spectral radii of comparison matrices, over grids.

Both rest on one fact: rho(M) < s exactly when elimination on sI − M meets only positive pivots. Apart from the pivots
it only adds, so it is accurate for reducible, defective and badly scaled matrices too.
"""

from typing import Any

import numpy as np

from yaglom.fast.arithmetic import compiled, inlined, minus, over, plus, times
from yaglom.fast.batches import Batch, is_tame, nonnegative_floats
from yaglom.fast.finite_floats import LEAST_FLOAT, exactly, out_of_range, rounded
from yaglom.fast.wide import Wide, packed, scalars
from yaglom.models.constants import DriftWeights
from yaglom.models.entries import Floats
from yaglom.models.errors import AccuracyError
from yaglom.models.rationals import ONE

# Rounding is magnified by no more than the largest weight, nor by more than one over the product of the pivots.
_MOST_MAGNIFIED = 2.0**18
_CLOSE = 1 - 2.0**-48
_STEPS_BEFORE_HALVING = 8
_BELOW_ONE = 1 - 2.0**-53
_UNSETTLED = -1.0
_MOST_EXACT_COMPONENTS = 64


@inlined
def _eliminate(work: Any, shift: Any, q: int) -> int:
    """Turn a flat M into the factors of shift·I − M, without their signs. Stop at a pivot that is not positive.

    Returns the number of positive pivots. The numbers may be floats or wide, or rationals if it runs uncompiled.
    """
    for k in range(q):
        pivot = work[k * q + k] = minus(shift, work[k * q + k])
        if not pivot.real > 0:
            return k
        for i in range(k + 1, q):
            factor = work[i * q + k] = over(work[i * q + k], pivot)
            for j in range(k + 1, q):
                place = np.uint64(i * q + j)
                work[place] = plus(work[place], times(factor, work[np.uint64(k * q + j)]))
    return q


@inlined
def _solve(factors: Any, u: Any, q: int) -> None:
    """Replace the row vector u by u (shift·I − M)⁻¹."""
    for k in range(q):
        u[k] /= factors[k * q + k]
        for j in range(k + 1, q):
            u[j] += u[k] * factors[k * q + j]
    for k in range(q - 1, 0, -1):
        for j in range(k):
            u[j] += u[k] * factors[k * q + j]


@inlined
def _stayed_tame(values: Floats, count: int) -> bool:
    are_tame = True
    for place in range(count):
        are_tame &= is_tame(abs(values[place]))
    return are_tame


@compiled
def _weights(M: Floats, w: Floats, r: Floats, axis: Any, is_rounded: bool) -> None:
    """Solve for w − 1, which keeps the digits of a small rate."""
    q = len(axis)
    work, excess = np.empty(q * q), np.empty(q)
    for point in range(len(M)):
        for j in range(q):
            total = 0.0
            for i in range(q):
                work[i * q + j] = M[point, i * q + j]
                total += M[point, i * q + j]
            excess[j] = total
        pivots, determinant, top = _eliminate(work, 1.0, q), 1.0, 0.0
        for k in range(pivots):
            determinant *= work[k * q + k]
        if pivots == q:
            _solve(work, excess, q)
            is_modest = True
            for j in range(q):
                w[point, j], top = 1 + excess[j], max(top, excess[j])
                is_modest &= excess[j] < _MOST_MAGNIFIED
            rate = min(top / (1 + top), _BELOW_ONE)
            is_sure = is_modest and is_tame(top)
            is_clear = determinant * _MOST_MAGNIFIED > 1 and _stayed_tame(excess, q)
        else:
            for j in range(q):
                w[point, j] = np.nan
            rate, last = np.nan, pivots * (q + 1)
            is_sure = M[point, last] > 1 or (M[point, last] == 1 and not is_rounded)
            is_clear = determinant * min(-work[last], 1.0) * _MOST_MAGNIFIED**2 > 1
        r[point] = rate if is_sure or (is_clear and _stayed_tame(work, q * q)) else _UNSETTLED


def _read_matrices(M: Any) -> Batch:
    return Batch((("M", "qq"),), nonnegative_floats(M, "M"))


def _exact_weights(M: Any, where: str) -> tuple[Any, float]:
    if len(M) > _MOST_EXACT_COMPONENTS:
        raise AccuracyError(f"floats cannot settle the weights{where}; the oracle's function of this name can")
    work, excess = M.flatten(), M.sum(axis=0)
    if _eliminate.py_func(work, ONE, len(M)) < len(M):
        return np.nan, np.nan
    _solve.py_func(work, excess, len(M))
    rate = rounded(max(excess) / (1 + max(excess)), f"the rate{where}")
    return [rounded(1 + entry, f"a weight{where}") for entry in excess], min(rate, _BELOW_ONE)


def drift_weights(M: Any) -> DriftWeights | None:
    """The weights 1 + 1M + 1M^2 + ... and their rate, which is below 1, for M of shape (..., q, q).

    Where rho(M) >= 1 there are none: one matrix gives None, and a point of a grid has NaN in `w` and in `r`.
    Points that floats cannot settle are decided in rationals.
    """
    batch = _read_matrices(M)
    q, rows = batch.lengths["q"], batch.rows[0]
    w, r = np.empty((batch.size, q)), np.empty(batch.size)
    _weights(rows, w, r, batch.axis("q"), np.asarray(M).dtype.kind not in "fiu")
    unsettled = (r == _UNSETTLED).nonzero()[0]
    # Fractions may sit exactly on the boundary, and their floats on either side of it.
    given = np.asarray(M, dtype=None if isinstance(M, np.ndarray) else object) if len(unsettled) else rows
    for point in unsettled:
        if _radius(rows[point], q) > 1 + 1 / _MOST_MAGNIFIED:
            w[point] = r[point] = np.nan
        else:
            matrix = exactly(given[np.unravel_index(point, batch.shape)])
            w[point], r[point] = _exact_weights(matrix, batch.place(point))
    return DriftWeights(batch.shaped(w, q), batch.shaped(r)) if batch.shape or r[0] < 1 else None


@compiled
def _cycle_floor(M: Floats, q: int) -> float:
    """The least positive entry if the graph has a cycle, which is at most rho(M). Otherwise 0, which is rho(M)."""
    remains, is_shrinking = np.ones(q, dtype=np.bool_), True
    while is_shrinking:
        is_shrinking, least = False, np.inf
        for i in range(q):
            leads_on = False
            for j in range(q):
                if remains[j] and M[i * q + j] > 0:
                    leads_on, least = True, min(least, M[i * q + j])
            is_shrinking |= remains[i] and not leads_on
            remains[i] &= leads_on
    return least if least < np.inf else 0.0


@compiled
def _radii(M: Floats, axis: Any) -> Floats:
    """Noda's iteration, which converges quadratically, inside a bracket that is halved whenever it is slow."""
    q, radii = len(axis), np.empty(len(M))
    work, u = np.empty(q * q), np.empty(q)
    for point in range(len(M)):
        low, high, step, is_new = 0.0, np.inf, 0, True
        for k in range(q):
            low, u[k] = max(low, M[point, k * q + k]), 1.0
        if low == 0:
            low = _cycle_floor(M[point], q)
            high = high if low else 0.0
        floor, is_plain = low, _stayed_tame(M[point], q * q)
        while is_plain:
            if is_new:
                # The ratios of uM to u enclose the radius.
                least, most = np.inf, 0.0
                for j in range(q):
                    image = 0.0
                    for i in range(q):
                        image += u[i] * M[point, i * q + j]
                    least, most = min(least, image / u[j]), max(most, image / u[j])
                low, high = max(low, least), min(high, most)
            if low >= high * _CLOSE:
                break
            step += 1
            shift = np.sqrt(low * high) if step > _STEPS_BEFORE_HALVING and step % 2 else high * _CLOSE
            for place in range(q * q):
                work[place] = M[point, place]
            is_new = _eliminate(work, shift, q) == q
            is_plain = _stayed_tame(work, q * q)
            if not is_new:
                low = shift
                continue
            high, top = shift, 0.0
            _solve(work, u, q)
            for j in range(q):
                top = max(top, u[j])
            for j in range(q):
                share = u[j] / top
                u[j] = share if share > 2.0**-300 else 2.0**-300
        # If the first lower bound is this near, it is an entry of M and very likely the exact answer.
        radii[point] = (floor if floor >= high * _CLOSE else high) if is_plain else _UNSETTLED
    return radii


def _wide_radius(M: Floats, q: int) -> Any:
    """By bisection alone, in numbers with no limit on range."""
    entries, low, high = Wide.of(M).data, scalars.mpf(_cycle_floor(M, q)), scalars.mpf(M.max()) * q
    while low and low < high * _CLOSE:
        shift = scalars.sqrt(low * high)
        low, high = (low, shift) if _eliminate(entries.copy(), packed(shift), q) == q else (shift, high)
    return low


def _radius(M: Floats, q: int) -> Any:
    found = _radii(M[None], np.empty(q))[0]
    return _wide_radius(M, q) if found == _UNSETTLED else found


def spectral_radius(M: Any) -> Any:
    """Of nonnegative matrices of shape (..., q, q)."""
    batch = _read_matrices(M)
    rows = batch.rows[0]
    radii = _radii(rows, batch.axis("q"))
    for point in (radii == _UNSETTLED).nonzero()[0]:
        radius = _wide_radius(rows[point], batch.lengths["q"])
        if radius and not LEAST_FLOAT <= float(radius) < np.inf:
            raise out_of_range(f"the spectral radius{batch.place(point)}")
        radii[point] = radius
    return batch.shaped(radii)
