"""Kernels as dense matrices, and their powers. They hold wide numbers where floats would lose entries."""

from functools import cache
from typing import Any

import numpy as np

from yaglom.fast.arithmetic import WIDE_ZERO, inlined, summing
from yaglom.fast.batches import lie_within, nonnegative_floats
from yaglom.fast.blocks import Block
from yaglom.fast.finite_floats import is_float_array, refuse_where, unchecked_floats
from yaglom.fast.products import Matrix, as_floats, is_wide, narrowest, product
from yaglom.fast.wide import Wide
from yaglom.models.arguments import dense_array, kernel_states, place_name
from yaglom.models.chain import Chain
from yaglom.models.continuous.meshes import as_matrix
from yaglom.models.entries import Floats, Indices
from yaglom.models.errors import InputError
from yaglom.models.exact_input import as_array
from yaglom.models.limits import MAX_DENSE_STATES, refuse_above
from yaglom.models.queries import read_count
from yaglom.models.rationals import approximately, exact, exact_at, float_rounding
from yaglom.models.scaled import Scaled

# The relative error of a power grows in step with its exponent.
MAX_BLOCK_LENGTH = 1_000_000


def read_kernel(given: Any, name: str, keep_absorbing: bool) -> Matrix:
    """A square matrix whose values are still to go through `require_masses`."""
    if not is_float_array(given):
        given = as_matrix(given)
        if isinstance(given, Chain):
            return _chain_matrix(given, kernel_states(given, name, keep_absorbing, MAX_DENSE_STATES))
        given = as_array(dense_array(given, name, MAX_DENSE_STATES**2), name)
    if given.ndim != 2 or len(given) != given.shape[1] or not given.size:
        raise InputError(f"{name} must have shape (n, n) with n > 0, not {given.shape}")
    if not given.dtype.hasobject:
        return np.ascontiguousarray(unchecked_floats(given, name))
    values = np.array([exact_at(entry, place_name(name, at)) for at, entry in np.ndenumerate(given)], dtype=object)
    refuse_where(values.reshape(given.shape) < 0, given, name, "is negative")
    refuse_where(values.reshape(given.shape) > 2, given, name, "is more than 1")
    return narrowest(Wide.of(Scaled.from_rationals(values)).data.reshape(given.shape))


def read_block_length(m: Any) -> int:
    steps = read_count(m, "m")
    refuse_above(MAX_BLOCK_LENGTH, steps, "as m")
    return steps


def one_for_each_state(values: Floats, name: str, size: int) -> Floats:
    if values.shape != (size,):
        raise InputError(f"{name} must have shape (n), not {values.shape}: n is {size} in P")
    return values.ravel()


def _chain_matrix(chain: Chain, kept: Indices) -> Matrix:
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


@cache
def mass_slack(states: int) -> float:
    """How far rounding may take the sum of a row past 1."""
    return float(float_rounding(states))


@summing
def _row_masses(rows: Floats) -> tuple[Floats, bool]:
    """Also whether any entry has a minus sign, as -0.0 has too."""
    masses, bits, signs = np.empty(len(rows)), rows.view(np.int64), 0
    for x in range(len(rows)):
        total = 0.0
        for z in range(rows.shape[1]):
            total += rows[x, z]
            signs |= bits[x, z]
        masses[x] = total
    return masses, signs < 0


def require_masses(matrix: Matrix, name: str, may_kill: bool) -> None:
    """Each row is nonnegative and sums to 1 up to rounding, or to less if it may kill."""
    rows, slack = as_floats(matrix), mass_slack(matrix.shape[-1])
    masses, has_signs = _row_masses(rows.ravel().reshape(-1, rows.shape[-1]))
    least = 0.0 if may_kill else 1 - slack
    if not has_signs and lie_within(masses, least, 1 + slack):
        return
    nonnegative_floats(rows, name)
    # A long sum can round by more than the slack, so the doubtful ones are added again exactly.
    for place in np.argwhere(((masses < least) | (masses > 1 + slack)).reshape(rows.shape[:-1])).tolist():
        excess = sum(map(exact, rows[tuple(place)].tolist())) - 1
        if excess > slack or (excess < -slack and not may_kill):
            side = "more" if excess > 0 else "less"
            raise InputError(f"{place_name(name, place)} sums to {side} than 1, by {approximately(abs(excess))}")


def matrix_power(matrix: Matrix, m: int) -> Matrix:
    """Of a checked kernel. An entry is zero only if no path of m steps leads there."""
    power = matrix
    for bit in f"{m:b}"[1:]:
        power = product(power, power)
        if bit == "1":
            power = product(power, matrix)
    return power
