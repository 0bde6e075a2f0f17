"""Checking and completing a chain that is given as floats, without a Python loop over its entries."""

from typing import Any

import numpy as np
from scipy import sparse

from yaglom.models.entries import FloatEntries, Floats, Time, row_pieces
from yaglom.models.exact_input import bad_float, cell_name, missing_mass, read_vector, too_much_mass
from yaglom.models.labels import Labels
from yaglom.models.rationals import exact, float_rounding
from yaglom.models.scaled import Scaled

# A dense array with a smaller share of nonzero entries is stored as a sparse one.
_SPARSE_SHARE = 0.05


def float_entries(time: Time, states: Labels, matrix: Any, kill: Any, branch: Any) -> FloatEntries:
    size, discrete = len(states), time == "discrete"
    epsilon = max(float(np.finfo(matrix.dtype).eps) if matrix.dtype.kind == "f" else 0.0, 2.0**-52)
    kills, branches = _checked_vector(kill, states, "kill"), _checked_vector(branch, states, "branch")
    jumps, diagonal, counts = _split_diagonal(matrix, states)
    for state in _where(~np.isfinite(diagonal) | (diagonal < 0) if discrete else ~np.isfinite(diagonal)):
        if discrete or kill is None:
            raise bad_float(cell_name(states, state, state), diagonal[state])
    stay = diagonal if discrete else np.zeros(size)
    total = np.ones(size) if discrete else -diagonal
    derived, remainder_errors, row_errors = np.zeros(size, dtype=bool), np.zeros(size), np.zeros(size)
    jump_sums = None
    remainder = kills if kill is None else stay

    if discrete or (kill is None and np.count_nonzero(diagonal)):
        defect, defect_tail, jump_sums = _defects(total, jumps, [stay] * discrete + [kills] * (kill is not None))
        rounded = np.abs(defect) <= total * float_rounding(counts + 1, epsilon)
        derived = ~rounded
        for state in _where(derived & ~(defect > 0)):
            raise too_much_mass(time, states[state], exact(np.nan_to_num(-defect[state], nan=np.inf)), kill is not None)
        for state in _where(derived & (remainder != 0)) if kill is not None else ():
            raise missing_mass(states[state], exact(defect[state]))
        remainder[derived] = defect[derived]
        remainder_errors[derived] = defect_tail[derived] / defect[derived]
        if discrete:
            row_errors[rounded] = defect[rounded] / (1 - defect[rounded])
            if epsilon > 2.0**-52:
                # Narrow floats miss 1 by more than the fast path may ignore, so divide their rows out now.
                scaled = sparse.diags_array(1 + row_errors) @ matrix.astype(np.float64)
                return float_entries(time, states, scaled, None if kill is None else kills * (1 + row_errors), None)

    stays, kills_, branches_ = (Scaled.from_floats(vector) for vector in (stay, kills, branches))
    return FloatEntries(
        jumps=jumps,
        jump_exponents=None,
        stay=stays,
        kill=kills_,
        branch=branches_,
        moves=counts > 0,
        jump_sums=jump_sums,
        total=total,
        remainder="kill" if kill is None else "stay",
        derived=derived,
        remainder_errors=remainder_errors,
        row_errors=row_errors,
        is_discrete=discrete,
    )


def _where(mask: np.ndarray) -> list[int]:
    return list(mask.nonzero()[0].tolist())


def _checked_vector(given: Any, states: Labels, name: str) -> Floats:
    return np.zeros(len(states)) if given is None else read_vector(given, states, name)


def _split_diagonal(matrix: Any, states: Labels) -> tuple[Any, Floats, np.ndarray]:
    """A checked copy of the off-diagonal part, the diagonal, and the number of jumps in each row."""
    size = len(states)
    diagonal = np.array(matrix.diagonal(), dtype=np.float64)
    if not sparse.issparse(matrix):
        jumps, counts = np.empty((size, size)), np.empty(size, dtype=np.int64)
        for piece in row_pieces(size, size):
            block = jumps[piece]
            block[:] = matrix[piece]
            on_diagonal = block.ravel()[piece.start :: size + 1]
            on_diagonal[:] = 1
            least = block.min()
            if not (least >= 0 and block.max() < np.inf):
                row, column = np.argwhere(~(np.isfinite(block) & (block >= 0)))[0]
                raise bad_float(cell_name(states, piece.start + row, column), block[row, column])
            on_diagonal[:] = 0
            counts[piece] = size - 1 if least > 0 else np.einsum("ij->i", (block > 0).view(np.uint8), dtype=np.int32)
        jumps.flags.writeable = False
        return (jumps if counts.sum() >= _SPARSE_SHARE * size * size else sparse.csr_array(jumps)), diagonal, counts

    jumps = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    jumps.sum_duplicates()
    sources = np.repeat(np.arange(size), np.diff(jumps.indptr))
    jumps.data[sources == jumps.indices] = 0
    for slot in np.flatnonzero(~(np.isfinite(jumps.data) & (jumps.data >= 0))):
        raise bad_float(cell_name(states, sources[slot], jumps.indices[slot]), jumps.data[slot])
    jumps.eliminate_zeros()
    return jumps, diagonal, np.diff(jumps.indptr)


def _defects(total: Floats, jumps: Any, vectors: list[Floats]) -> tuple[Floats, Floats, Floats]:
    """`total` less each row's mass, as a float and the part that the float drops, and the sums of the jumps alone.

    Adding and removing a number above the total rounds each entry to a grid on which sums are exact. What that rounding
    leaves is 16 orders smaller, so its own sum is good to about 30 digits of the total.
    """
    size = len(total)
    with np.errstate(over="ignore", invalid="ignore"):
        grid = np.ldexp(1.0, np.minimum(np.frexp(total)[1] + 1, 1023))
        coarse_sum, fine_sum = np.empty(size), np.empty(size)
        if sparse.issparse(jumps):
            sources = np.repeat(np.arange(size), np.diff(jumps.indptr))
            coarse = (jumps.data + grid[sources]) - grid[sources]
            coarse_sum[:] = np.bincount(sources, coarse, size)
            fine_sum[:] = np.bincount(sources, jumps.data - coarse, size)
        else:
            is_even = not np.count_nonzero(grid != grid[0])
            for piece in row_pieces(size, size):
                # NumPy adds one number much faster than a column of them.
                level = grid[0] if is_even else grid[piece, None]
                coarse = jumps[piece] + level
                coarse -= level
                coarse_sum[piece] = np.einsum("ij->i", coarse)
                fine_sum[piece] = np.einsum("ij->i", np.subtract(jumps[piece], coarse, out=coarse))
        jump_sums = coarse_sum + fine_sum
        for vector in vectors:
            coarse = (vector + grid) - grid
            coarse_sum += coarse
            fine_sum += vector - coarse
        coarse_total = (total + grid) - grid
        head, tail = coarse_total - coarse_sum, (total - coarse_total) - fine_sum
        defect = head + tail
        return defect, (head - defect) + tail, jump_sums
