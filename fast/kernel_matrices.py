"""Kernels as dense matrices, and their powers. They hold wide numbers where floats would lose entries."""

from typing import Any

import numpy as np
from scipy import sparse

from yaglom.fast.arithmetic import WIDE_ZERO, inlined
from yaglom.fast.batches import nonnegative_floats, refuse_where, unchecked_floats
from yaglom.fast.blocks import Block
from yaglom.fast.products import Matrix, as_floats, is_wide, narrowest, product
from yaglom.fast.wide import Wide
from yaglom.models.caching import cached_njit
from yaglom.models.chain import Chain
from yaglom.models.continuous.meshes import as_matrix
from yaglom.models.entries import Floats
from yaglom.models.errors import InputError
from yaglom.models.exact_input import as_array
from yaglom.models.limits import MAX_DENSE_STATES, refuse_above
from yaglom.models.rationals import approximately, exact, exact_at, float_rounding
from yaglom.models.scaled import Scaled
from yaglom.models.sensitivities import place_name

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
summing = cached_njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"}, forceinline=True)


def read_kernel(given: Any, name: str, keep_absorbing: bool) -> Matrix:
    """A square matrix whose values are still to go through `require_masses`."""
    given = as_matrix(given)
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
    return narrowest(Wide.of(Scaled.from_rationals(values)).data.reshape(array.shape))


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
    if block.is_dense and not is_wide(diagonal := narrowest(stay.data)):
        floats = chain.entries.jumps.take(kept, axis=0).take(kept, axis=1)
        np.fill_diagonal(floats, diagonal)
        return floats
    matrix = np.full((len(kept), len(kept)), WIDE_ZERO)
    for _, (sources, targets, rates) in block.pieces():
        inside = targets >= 0
        matrix[sources[inside], targets[inside]] = rates.data[inside]
    np.fill_diagonal(matrix, stay.data)
    return narrowest(matrix)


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
        power = product(power, power)
        if bit == "1":
            power = product(power, matrix)
    return power
