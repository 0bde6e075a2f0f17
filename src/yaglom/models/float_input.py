"""Checking and completing a chain that is given as floats."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from yaglom.models import float_rows as rows
from yaglom.models.entries import FloatEntries, Floats, Time, row_pieces
from yaglom.models.errors import InputError
from yaglom.models.exact_input import bad_float, cell_name, missing_mass, read_vector, too_much_mass
from yaglom.models.labels import Labels
from yaglom.models.rationals import exact
from yaglom.models.scaled import Scaled

# A dense array with a smaller share of nonzero entries is stored as a sparse one.
_SPARSE_SHARE = 0.05
_EPSILON = 2.0**-52


def float_entries(time: Time, states: Labels, matrix: Any, kill: Any, branch: Any) -> FloatEntries:
    size, discrete, has_kill = len(states), time == "discrete", kill is not None
    is_narrow = matrix.dtype.kind == "f" and matrix.dtype.itemsize < 8
    epsilon = float(np.finfo(matrix.dtype).eps) if is_narrow else _EPSILON
    kills, branches = _checked_vector(kill, states, "kill"), _checked_vector(branch, states, "branch")
    table, stay, derived = np.zeros((rows.TABLE_ROWS, size)), np.zeros(size), np.zeros(size, dtype=bool)
    jumps = _jumps(matrix, states, discrete, table)
    state, defect = rows.complete_rows(table, stay, kills, has_kill, discrete, epsilon, derived)
    if math.isnan(defect):
        raise bad_float(cell_name(states, state, state), table[rows.DIAGONAL, state])
    if defect > 0:
        raise missing_mass(states[state], exact(defect))
    if state >= 0:
        raise too_much_mass(time, states[state], exact(np.nan_to_num(-defect)), has_kill)
    if discrete and is_narrow:
        # Narrow floats miss 1 by more than the fast path may ignore, so divide their rows out now.
        scales = 1 + table[rows.ROW_ERROR]
        scaled = sparse.diags_array(scales) @ matrix.astype(np.float64)
        return float_entries(time, states, scaled, kills * scales if has_kill else None, None)
    return FloatEntries(
        jumps=jumps,
        jump_exponents=None,
        stay=Scaled.from_floats(stay),
        kill=Scaled.from_floats(kills),
        branch=Scaled.from_floats(branches),
        moves=table[rows.COUNT] > 0,
        jump_sums=table[rows.SUM],
        total=table[rows.TOTAL],
        remainder="stay" if has_kill else "kill",
        derived=derived,
        remainder_errors=table[rows.REMAINDER_ERROR],
        row_errors=table[rows.ROW_ERROR],
        is_discrete=discrete,
    )


def _checked_vector(given: Any, states: Labels, name: str) -> Floats:
    return np.zeros(len(states)) if given is None else read_vector(given, states, name)


def _jumps(matrix: Any, states: Labels, discrete: bool, table: Floats) -> Any:
    """A checked copy of the off-diagonal part."""
    if not isinstance(matrix, np.ndarray):
        if matrix.format == "coo":
            # SciPy would add up duplicates in their own type, where small integers wrap.
            matrix = sparse.coo_array((matrix.data, matrix.coords), shape=matrix.shape, dtype=np.float64)
        jumps = sparse.csr_array(matrix, dtype=np.float64, copy=True)
        jumps.sum_duplicates()
        if rows.split_sparse(jumps.data, jumps.indices, jumps.indptr, discrete, table) < 0:
            raise _bad_jump(sparse.csr_array(matrix.tocoo(), dtype=np.float64), states)
        jumps.prune()
        return jumps
    if matrix.dtype == np.float64 and matrix.flags.carray:
        given, jumps = matrix, np.empty(matrix.shape)
    else:
        given = jumps = np.array(matrix, dtype=np.float64, order="C")
    if (stored := rows.split_dense(given, jumps, discrete, table)) < 0:
        raise _bad_jump(matrix, states)
    jumps.flags.writeable = False
    return jumps if stored >= _SPARSE_SHARE * jumps.size else sparse.csr_array(jumps)


def _bad_jump(matrix: Any, states: Labels) -> InputError:
    size = len(states)
    for piece in row_pieces(size, size) if isinstance(matrix, np.ndarray) else [slice(0, size)]:
        part = sparse.coo_array(matrix[piece].astype(np.float64))
        is_bad = ~(np.isfinite(part.data) & (part.data >= 0)) & (part.row + piece.start != part.col)
        for slot in np.flatnonzero(is_bad):
            return bad_float(cell_name(states, piece.start + part.row[slot], part.col[slot]), part.data[slot])
    raise AssertionError("a bad entry was met")
