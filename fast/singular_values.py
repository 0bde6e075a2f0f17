"""Singular values by LAPACK. Where it cannot tell a small one from zero, exact arithmetic decides."""

from itertools import count
from typing import Any

import mpmath
import numpy as np

from yaglom.fast.finite_floats import exactly, finite_floats, out_of_range, rounded
from yaglom.models.errors import InputError
from yaglom.models.rationals import exact
from yaglom.models.sensitivities import Array, Conditioning, SingularDirections, at_grid_point, read_tolerance

# LAPACK's values are off by up to about this share of the largest. One above `_TRUSTED` so keeps 8 digits or more.
_ROUNDING = 2.0**-48
_TRUSTED = 2.0**-20


def _exact_rank(matrix: Array) -> int:
    rows, rank = exactly(matrix), 0
    while len(rows := rows[(rows != 0).any(axis=1)]):
        column = np.flatnonzero(rows[0])[0]
        rows, rank = rows[1:] - np.outer(rows[1:, column] / rows[0, column], rows[0]), rank + 1
    return rank


def _careful_values(matrix: Array, rough: Array, tolerance: float, where: str) -> Array:
    rank = _exact_rank(matrix)
    values = [exact(value) for value in rough[:rank]]
    if rough[rank - 1] < _TRUSTED * rough[0] or rough[rank - 1] < np.finfo(float).tiny:
        context = mpmath.MPContext()
        for doublings in count():
            context.prec = 160 << doublings
            found = context.svd_r(context.matrix(matrix.tolist()), compute_uv=False)
            values = sorted(map(exact, found), reverse=True)[:rank]
            if values[-1] * 2 ** (context.prec - 80) > values[0]:
                break
    kept = [rounded(value, f"a singular value{where}") for value in values if value > exact(tolerance) * values[0]]
    return np.array(kept + [0.0] * (len(rough) - len(kept)))


def _settled(matrices: Array, rough: Array, tolerance: Any) -> tuple[Array, Array]:
    """The ranks and the singular values, from LAPACK's."""
    largest, cut = rough[..., :1], float(read_tolerance(tolerance))
    if not np.isfinite(largest).all():
        raise out_of_range("a singular value")
    shares = rough / np.where(largest > 0, largest, 1.0)
    trusted = (shares > max(_TRUSTED, cut + _ROUNDING)) & (rough >= np.finfo(float).tiny)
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
    rank, values = _settled(matrices, np.linalg.svd(matrices, compute_uv=False), tolerance)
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
    left, rough, right = np.linalg.svd(matrix, full_matrices=len(matrix) < matrix.shape[1])
    rank, values = _settled(matrix, rough, tolerance)
    r = int(rank)
    return SingularDirections(values[:r], left.T[:r], right[:r], right[r:])
