"""Kernels as dense matrices, and their powers. They hold wide numbers where floats would lose entries."""

from typing import Any, TypeAlias

import numba
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from yaglom.fast.arithmetic import WIDE_ZERO, compiled, inlined, minus_dot, narrowed, negated, normalised
from yaglom.fast.batches import LEAST_FLOAT, nonnegative_floats, refuse_where, unchecked_floats
from yaglom.fast.blocks import Block
from yaglom.fast.wide import Packed, Wide
from yaglom.models.chain import Chain
from yaglom.models.entries import Floats
from yaglom.models.errors import InputError
from yaglom.models.exact_input import as_array
from yaglom.models.limits import MAX_DENSE_STATES, refuse_above
from yaglom.models.rationals import approximately, exact, exact_at, float_rounding
from yaglom.models.scaled import Scaled
from yaglom.models.sensitivities import place_name

Matrix: TypeAlias = NDArray[Any]

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
summing = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"}, forceinline=True)

# Products of two entries above this are normal floats.
_SAFE = 2.0**-500
# A sum above this does not miss its terms below `_SAFE`.
_TRUSTED = 2.0**-420


def is_wide(matrix: Matrix) -> bool:
    return bool(matrix.dtype == np.complex128)


def as_wide(matrix: Matrix) -> Packed:
    return matrix if is_wide(matrix) else Wide.of(matrix.ravel()).data.reshape(matrix.shape)


def as_floats(matrix: Matrix) -> Floats:
    """Entries below the range of floats become 0."""
    return Wide(matrix.ravel()).floats().reshape(matrix.shape) if is_wide(matrix) else matrix


def _narrowest(matrix: Packed) -> Matrix:
    floats = as_floats(matrix)
    return floats if np.count_nonzero(floats) == np.count_nonzero(matrix.real) else matrix


def read_kernel(given: Any, name: str, keep_absorbing: bool) -> Matrix:
    """A square matrix whose values are still to go through `require_masses`."""
    if isinstance(given, Chain):
        return _chain_matrix(given, name, keep_absorbing)
    if sparse.issparse(given):
        refuse_above(MAX_DENSE_STATES, max(given.shape), f"states in {name}")
        given = given.toarray()
    array = as_array(given, name)
    if array.ndim != 2 or array.shape[0] != array.shape[1] or not array.size:
        raise InputError(f"{name} must have shape (n, n) with n > 0, not {array.shape}")
    if array.dtype != object:
        return np.ascontiguousarray(unchecked_floats(array, name))
    values = np.array([exact_at(entry, place_name(name, at)) for at, entry in np.ndenumerate(array)], dtype=object)
    refuse_where(values.reshape(array.shape) < 0, array, name, "is negative")
    refuse_where(values.reshape(array.shape) > 2, array, name, "is more than 1")
    return _narrowest(Wide.of(Scaled.from_rationals(values)).data.reshape(array.shape))


def _chain_matrix(chain: Chain, name: str, keep_absorbing: bool) -> Matrix:
    if not chain.is_discrete:
        raise InputError(f"{name} must be a chain in discrete time, and this one is in continuous time")
    kept = np.arange(len(chain)) if keep_absorbing else chain.live
    if not len(kept):
        raise InputError(f"{name} is empty: every state of the chain is absorbing")
    refuse_above(MAX_DENSE_STATES, len(kept), f"states in {name}")
    block = Block(chain, kept)
    stay = block.stay.copy()
    stay[chain.absorbing[kept]] = 1
    if block.is_dense and not is_wide(diagonal := _narrowest(stay.data)):
        floats = chain.entries.jumps.take(kept, axis=0).take(kept, axis=1)
        np.fill_diagonal(floats, diagonal)
        return floats
    matrix = np.full((len(kept), len(kept)), WIDE_ZERO)
    for _, (sources, targets, rates) in block.pieces():
        inside = targets >= 0
        matrix[sources[inside], targets[inside]] = rates.data[inside]
    np.fill_diagonal(matrix, stay.data)
    return _narrowest(matrix)


@inlined
def four_rows(first: int, size: int) -> tuple[int, int, int, int]:
    """The last row stands in for those past the end."""
    return first, min(first + 1, size - 1), min(first + 2, size - 1), min(first + 3, size - 1)


@summing
def checked_mass(total: float, signs: int, row: Floats) -> float:
    """The total, or NaN if the row has a negative entry. `signs` is the union of its bits, which -0.0 also marks."""
    if signs < 0:
        for z in range(len(row)):
            if row[z] < 0:
                return np.nan
    return total


@summing
def row_masses(rows: Floats) -> Floats:
    masses, bits = np.empty(len(rows)), rows.view(np.int64)
    for x in range(len(rows)):
        total, signs = 0.0, 0
        for z in range(rows.shape[1]):
            total += rows[x, z]
            signs |= bits[x, z]
        masses[x] = checked_mass(total, signs, rows[x])
    return masses


def require_masses(rows: Floats, masses: Floats, name: str, may_kill: bool) -> None:
    """Each row is nonnegative and sums to 1 up to rounding, or to less if it may kill."""
    slack = float_rounding(rows.shape[-1])
    if masses.max() <= 1 + slack and (may_kill or masses.min() >= 1 - slack):
        return
    nonnegative_floats(rows, name)
    # A long sum can round by more than the slack, so the doubtful ones are added again exactly.
    for place in np.argwhere(~(masses <= 1 + slack) | ((masses < 1 - slack) & (not may_kill))).tolist():
        excess = sum(map(exact, rows[tuple(place)].tolist())) - 1
        if excess > slack or (excess < -slack and not may_kill):
            side = "more" if excess > 0 else "less"
            raise InputError(f"{place_name(name, place)} sums to {side} than 1, by {approximately(abs(excess))}")


def checked(matrix: Matrix, name: str, may_kill: bool) -> Floats:
    floats = as_floats(matrix)
    require_masses(floats, row_masses(floats), name, may_kill)
    return floats


def matrix_power(matrix: Matrix, m: int) -> Matrix:
    """Of a checked kernel. An entry is zero only if no path of m steps leads there."""
    power = matrix
    for bit in f"{m:b}"[1:]:
        power = _product(power, power)
        if bit == "1":
            power = _product(power, matrix)
    return power


def _product(a: Matrix, b: Matrix) -> Matrix:
    if not (is_wide(a) or is_wide(b)) and _least_positive(a) * _least_positive(b) >= LEAST_FLOAT:
        return a @ b
    rows, columns = as_wide(a), np.ascontiguousarray(as_wide(b).T)
    (left, left_tops), (right, right_tops) = scaled_rows(rows), scaled_rows(columns)
    paths = (rows.real != 0).astype(np.float32) @ (columns.real != 0).astype(np.float32).T
    return _completed(left @ right.T, left_tops, right_tops, paths, rows.ravel(), columns.ravel())


@compiled
def _least_positive(matrix: Floats) -> float:
    # Positive floats order as their bits do, and taking 1 away sends zero to the top.
    least, one = np.full(1, 1.0), np.uint64(1)
    bits, lowest = matrix.ravel().view(np.uint64), least.view(np.uint64)[0]
    for place in range(len(bits)):
        lowest = min(lowest, bits[place] - one)
    least.view(np.uint64)[0] = lowest + one
    return least[0]


@compiled
def scaled_rows(matrix: Packed) -> tuple[Floats, Floats]:
    """Each row over its largest power of two, less the entries that this leaves below `_SAFE`, and the exponents."""
    floats, tops = np.empty(matrix.shape), np.full(len(matrix), WIDE_ZERO.imag)
    for x in range(len(matrix)):
        for z in range(matrix.shape[1]):
            tops[x] = max(tops[x], matrix[x, z].imag)
        for z in range(matrix.shape[1]):
            value = narrowed(complex(matrix[x, z].real, matrix[x, z].imag - tops[x]))
            floats[x, z] = value if value >= _SAFE else 0.0
    return floats, tops


@compiled
def _completed(scaled: Floats, left: Floats, right: Floats, paths: Matrix, rows: Packed, columns: Packed) -> Packed:
    """Undo the scaling, and work out in wide numbers the entries that floats could not settle."""
    size = len(scaled)
    product = np.empty((size, size), dtype=np.complex128)
    for x in range(size):
        for z in range(size):
            if scaled[x, z] >= _TRUSTED or paths[x, z] == 0:
                product[x, z] = normalised(scaled[x, z], left[x] + right[z])
            else:
                product[x, z] = negated(minus_dot(WIDE_ZERO, rows, x * size, columns, z * size, size))
    return product
