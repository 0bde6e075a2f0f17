"""Singular values in floats. Where those cannot tell a small one from zero, exact arithmetic decides."""

from itertools import count
from typing import Any

import mpmath
import numpy as np
from scipy.linalg.lapack import dgesdd

from yaglom.fast.arithmetic import compiled
from yaglom.fast.finite_floats import LEAST_FLOAT, exactly, finite_floats, out_of_range, rounded
from yaglom.models.errors import AccuracyError, InputError
from yaglom.models.rationals import exact
from yaglom.models.sensitivities import Array, Conditioning, SingularDirections, at_grid_point, read_tolerance

# Rough values are off by less than this share of the largest. One above `_TRUSTED` so keeps 8 digits or more.
_ROUNDING = 2.0**-46
_TRUSTED = 2.0**-20
# On many small matrices, LAPACK spends its time in setting up. Rotating `_LANES` of them in step vectorises.
_FEWEST_ROTATED, _MOST_ROTATED_ENTRIES, _LANES = 256, 64, 64
_MOST_SWEEPS = 100
_UNSETTLED = "the singular values do not converge in floats; the oracle's function of this name can find them"


@compiled
def _rotate(rows: Array, i: int, j: int, work: Array) -> int:
    """Make rows i and j orthogonal in each lane, and count the lanes in which they were not."""
    turning = 0
    for t in range(_LANES):
        work[0, t] = work[1, t] = work[2, t] = 0.0
    for z in range(rows.shape[1]):
        for t in range(_LANES):
            a, b = rows[i, z, t], rows[j, z, t]
            work[0, t], work[1, t], work[2, t] = work[0, t] + a * a, work[1, t] + b * b, work[2, t] + a * b
    for t in range(_LANES):
        aa, bb, ab = work[0, t], work[1, t], work[2, t]
        turns = (ab * ab > 2.0**-96 * aa * bb) & (abs(ab) > 2.0**-160)
        tangent = 2 * ab / (bb - aa + np.copysign(np.sqrt((bb - aa) ** 2 + 4 * ab * ab), bb - aa)) if turns else 0.0
        work[0, t], work[1, t] = 1 / np.sqrt(1 + tangent * tangent), tangent
        turning += turns
    for z in range(rows.shape[1] if turning else 0):
        for t in range(_LANES):
            a, b, cosine, tangent = rows[i, z, t], rows[j, z, t], work[0, t], work[1, t]
            rows[i, z, t], rows[j, z, t] = cosine * (a - tangent * b), cosine * (b + tangent * a)
    return turning


@compiled
def _rotated_values(matrices: Array) -> Array:
    """By one-sided Jacobi, in no order. The matrices have no more rows than columns."""
    size, q, s = matrices.shape
    values, rows, work, tops = np.empty((size, q)), np.zeros((q, s, _LANES)), np.empty((3, _LANES)), np.empty(_LANES)
    for first in range(0, size, _LANES):
        for t in range(min(_LANES, size - first)):
            top = LEAST_FLOAT
            for i in range(q):
                for z in range(s):
                    top = max(top, abs(matrices[first + t, i, z]))
            tops[t] = top
            for i in range(q):
                for z in range(s):
                    rows[i, z, t] = matrices[first + t, i, z] / top
        for _ in range(_MOST_SWEEPS):
            turning = 0
            for i in range(q):
                for j in range(i + 1, q):
                    turning += _rotate(rows, i, j, work)
            if not turning:
                break
        else:
            raise AccuracyError(_UNSETTLED)
        for t in range(min(_LANES, size - first)):
            for i in range(q):
                squares = 0.0
                for z in range(s):
                    squares += rows[i, z, t] ** 2
                values[first + t, i] = np.sqrt(squares) * tops[t]
    return values


def _decomposed(matrix: Array, with_vectors: bool) -> tuple[Array, Array, Array]:
    """The left vectors by row, the values, and all the right vectors by row. The transpose is in LAPACK's order."""
    right, values, left, failure = dgesdd(matrix.T, with_vectors, len(matrix) < matrix.shape[1])
    if failure:
        raise AccuracyError(_UNSETTLED)
    return left, values, right.T


def _rough_values(matrices: Array) -> Array:
    *grid, q, s = matrices.shape
    if not grid:
        return _decomposed(matrices, with_vectors=False)[1]
    if q * s > _MOST_ROTATED_ENTRIES or matrices.size < _FEWEST_ROTATED * q * s:
        return np.linalg.svd(matrices, compute_uv=False)
    wide = np.ascontiguousarray(matrices if q <= s else matrices.mT).reshape(-1, min(q, s), max(q, s))
    return np.sort(_rotated_values(wide))[:, ::-1].reshape(*grid, -1)


def _has_full_rank(rough: Array, cut: float) -> bool:
    """Plainly, for every matrix."""
    largest, least = rough.T[0], rough.T[-1]
    return not np.count_nonzero(least <= max(_TRUSTED, cut + _ROUNDING) * largest + LEAST_FLOAT)


def _exact_rank(matrix: Array) -> int:
    rows, rank = exactly(matrix), 0
    while len(rows := rows[(rows != 0).any(axis=1)]):
        column = np.flatnonzero(rows[0])[0]
        rows, rank = rows[1:] - np.outer(rows[1:, column] / rows[0, column], rows[0]), rank + 1
    return rank


def _careful_values(matrix: Array, rough: Array, tolerance: float, where: str) -> Array:
    rank = _exact_rank(matrix)
    values = [exact(value) for value in rough[:rank]]
    if rough[rank - 1] < _TRUSTED * rough[0] or rough[rank - 1] < LEAST_FLOAT:
        context = mpmath.MPContext()
        for doublings in count():
            context.prec = 160 << doublings
            found = context.svd_r(context.matrix(matrix.tolist()), compute_uv=False)
            values = sorted(map(exact, found), reverse=True)[:rank]
            if values[-1] * 2 ** (context.prec - 80) > values[0]:
                break
    kept = [rounded(value, f"a singular value{where}") for value in values if value > exact(tolerance) * values[0]]
    return np.array(kept + [0.0] * (len(rough) - len(kept)))


def _settled(matrices: Array, rough: Array, cut: float) -> tuple[Array, Array]:
    """The ranks and the singular values, from the rough ones."""
    largest = rough[..., :1]
    if not np.isfinite(largest).all():
        raise out_of_range("a singular value")
    shares = rough / np.where(largest > 0, largest, 1.0)
    trusted = (shares > max(_TRUSTED, cut + _ROUNDING)) & (rough >= LEAST_FLOAT)
    settled = trusted | (shares < cut - _ROUNDING) | (largest == 0)
    values = np.where(trusted, rough, 0.0)
    for place in map(tuple, np.argwhere(~settled.all(axis=-1))):
        values[place] = _careful_values(matrices[place], rough[place], cut, at_grid_point(place))
    return np.asarray(np.count_nonzero(values, axis=-1)), values


def conditioning(M_kappa: Any, tolerance: Any = 0) -> Conditioning:
    """The rank, the singular values and cond_+ of a matrix, or of each one in a grid.

    Singular values up to `tolerance` times the largest count as zero. Rounding a matrix usually fills its rank, so
    give a computed one a tolerance such as 1e-9, which is faster too.
    """
    matrices = finite_floats(M_kappa, "M_kappa")
    if matrices.ndim < 2:
        raise InputError(f"M_kappa must have shape (q, s), not {matrices.shape}")
    rough, cut = _rough_values(matrices), float(read_tolerance(tolerance))
    if _has_full_rank(rough, cut):
        return Conditioning(np.full(rough.shape[:-1], rough.shape[-1])[()], rough, (rough.T[0] / rough.T[-1]).T)
    rank, values = _settled(matrices, rough, cut)
    least = np.take_along_axis(values, np.maximum(rank - 1, 0)[..., None], axis=-1)[..., 0]
    with np.errstate(over="ignore"):
        numbers = np.divide(values[..., 0], least, out=np.ones(rank.shape), where=rank > 0)
    if np.isinf(numbers).any():
        raise out_of_range("the condition number" + at_grid_point(np.argwhere(np.isinf(numbers))[0].tolist()))
    return Conditioning(rank[()], values, numbers[()])


def singular_directions(M_kappa: Any, tolerance: Any = 0) -> SingularDirections:
    """The decomposition of one matrix, with ‖Mv - sigma u‖ within rounding of the largest sigma."""
    matrix = finite_floats(M_kappa, "M_kappa")
    if matrix.ndim != 2:
        raise InputError(f"M_kappa must have shape (q, s), not {matrix.shape}")
    (left, rough, right), cut = _decomposed(matrix, with_vectors=True), float(read_tolerance(tolerance))
    values = rough if _has_full_rank(rough, cut) else _settled(matrix, rough, cut)[1]
    rank = np.count_nonzero(values)
    return SingularDirections(values[:rank], left[:rank], right[:rank], right[rank:])
