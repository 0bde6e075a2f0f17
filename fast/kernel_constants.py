"""The best drift source, minorisation and block bounds of a finite kernel."""

import warnings
from typing import Any

import numpy as np

from yaglom.fast.arithmetic import ROUNDOFF, inlined
from yaglom.fast.batches import LEAST_FLOAT, nonnegative_floats, refuse_where
from yaglom.fast.finite_floats import finite_floats, out_of_range
from yaglom.fast.kernel_matrices import (
    checked,
    checked_mass,
    four_rows,
    matrix_power,
    read_kernel,
    require_masses,
    summing,
)
from yaglom.fast.products import Matrix, as_floats, is_wide
from yaglom.fast.wide import Scalar, Wide, rounded
from yaglom.models.constants import BlockBounds, Minorisation
from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.errors import InputError, RangeWarning
from yaglom.models.limits import refuse_above
from yaglom.models.queries import read_count

# The relative error of a power grows in step with its exponent.
MAX_BLOCK_LENGTH = 1_000_000


def read_block_length(m: Any) -> int:
    steps = read_count(m, "m")
    refuse_above(MAX_BLOCK_LENGTH, steps, "as m")
    return steps


def one_number(value: Floats, name: str) -> float:
    if value.ndim:
        raise InputError(f"{name} must be one number, not of shape {value.shape}")
    return float(value)


def per_state(values: Floats, name: str, size: int) -> Floats:
    if values.shape != (size,):
        raise InputError(f"{name} must have shape (n), not {values.shape}: n is {size} in P")
    return np.ascontiguousarray(values)


def _read_set(C: Any, size: int) -> Mask:
    """From positions or from a mask."""
    if C is None:
        return np.ones(size, dtype=bool)
    given = list(C) if isinstance(C, set | frozenset) else C
    if np.asarray(given, dtype=object).ndim != 1:
        raise InputError("C must be a list of positions")
    if len(given) == size and all(isinstance(entry, bool | np.bool_) for entry in given):
        given = np.flatnonzero(given)
    positions = finite_floats(given, "C")
    is_bad = (positions < 0) | (positions >= size) | (positions % 1 != 0)
    refuse_where(is_bad, positions, "C", f"is not a position from 0 to {size - 1}")
    counts = np.bincount(positions.astype(np.int64), minlength=size)
    if counts.max() > 1:
        raise InputError(f"C holds position {counts.argmax()} twice")
    return counts > 0


@summing
def _means(P: Floats, V: Floats) -> tuple[Floats, Floats]:
    """PV and the mass of each row, in one pass."""
    means, masses, bits = np.empty(len(P)), np.empty(len(P)), P.view(np.int64)
    for x in range(len(P)):
        mean, total, signs = 0.0, 0.0, 0
        for z in range(len(V)):
            mean += P[x, z] * V[z]
            total += P[x, z]
            signs |= bits[x, z]
        means[x], masses[x] = mean, checked_mass(total, signs, P[x])
    return means, masses


def least_drift_source(P: Any, V: Any, r: Any) -> float:
    """The least b >= 0 with PV <= rV + b. The kernel may kill."""
    kernel = read_kernel(P, "P", keep_absorbing=True)
    values, rate = per_state(finite_floats(V, "V"), "V", len(kernel)), one_number(finite_floats(r, "r"), "r")
    floats = as_floats(kernel)
    means, masses = _means(floats, values)
    require_masses(floats, masses, "P", may_kill=True)
    with np.errstate(over="ignore", invalid="ignore"):
        allowed = rate * values
        source = float(np.max(means - allowed, initial=0.0))
    # Below this, underflow may have taken a term that counts.
    least = LEAST_FLOAT * (max(float(abs(values).max()), 1) * len(values) / ROUNDOFF if is_wide(kernel) else 1)
    if source < least:
        faint = (abs(means) < least) & (abs(allowed) < least)
        if kernel.real[faint][:, values != 0].any() or (rate and values[faint].any()):
            raise out_of_range("the source b, or a term of it,")
    if not np.isfinite(source):
        raise out_of_range("the source b, or a term of it,")
    return source


@summing
def _scan_columns(T: Floats, rows: Indices) -> tuple[Floats, Floats, Floats]:
    """The least and the largest of each column over some rows, and the masses of those rows, four rows a pass."""
    size = len(T)
    lowest, highest, masses = np.full(size, np.inf), np.zeros(size), np.empty(len(rows))
    for first in range(0, len(rows), 4):
        i, j, k, last = four_rows(first, len(rows))
        a, b, c, d = T[rows[i]], T[rows[j]], T[rows[k]], T[rows[last]]
        a_mass = b_mass = c_mass = d_mass = 0.0
        for z in range(size):
            p, q, r, s = a[z], b[z], c[z], d[z]
            a_mass, b_mass, c_mass, d_mass = a_mass + p, b_mass + q, c_mass + r, d_mass + s
            lowest[z] = _lower(lowest[z], _lower(_lower(p, q), _lower(r, s)))
            highest[z] = _higher(highest[z], _higher(_higher(p, q), _higher(r, s)))
        masses[i], masses[j], masses[k], masses[last] = a_mass, b_mass, c_mass, d_mass
    return lowest, highest, masses


@inlined
def _lower(a: float, b: float) -> float:
    return a if a < b else b


@inlined
def _higher(a: float, b: float) -> float:
    return a if a > b else b


def column_range(T: Matrix, chosen: Mask) -> tuple[Wide, Wide]:
    """The least and the largest entry of each column, over the chosen rows."""
    if not is_wide(T):
        lowest, highest, _ = _scan_columns(T, np.flatnonzero(chosen))
        return Wide.of(lowest), Wide.of(highest)
    # Complex numbers order by their real part first, so put the exponent there.
    keys = T[chosen].imag + 1j * T[chosen].real
    low, high = (Wide(key.imag + 1j * key.real) for key in (keys.min(axis=0), keys.max(axis=0)))
    return low, high


def _range_of_power(kernel: Matrix, name: str, m: int, chosen: Mask) -> tuple[Wide, Wide]:
    if m > 1 or is_wide(kernel) or not chosen.all():
        checked(kernel, name, may_kill=True)
        return column_range(matrix_power(kernel, m), chosen)
    lowest, highest, masses = _scan_columns(kernel, np.arange(len(kernel)))
    if lowest.min() < 0:
        nonnegative_floats(kernel, name)
    require_masses(kernel, masses, name, may_kill=True)
    return Wide.of(lowest), Wide.of(highest)


def _number(value: Scalar) -> Any:
    return rounded(value).values("the constant")


def _law(lowest: Wide, mass: Scalar) -> Floats:
    eta = (lowest / mass).floats()
    if lost := np.count_nonzero(lowest.positive) - np.count_nonzero(eta):
        message = f"{lost:,} entries of eta are below the range of floats and read 0; the oracle can hold them"
        warnings.warn(message, RangeWarning, stacklevel=3)
    return eta


def best_minorisation(P: Any, C: Any = None, m: int = 1) -> Minorisation | None:
    """The largest epsilon with P^m(x, .) >= epsilon eta on C, or on all states. None if the rows share nothing.

    An epsilon below the range of floats comes as an `mpmath.mpf`.
    """
    kernel = read_kernel(P, "P", keep_absorbing=True)
    common, _ = _range_of_power(kernel, "P", read_block_length(m), _read_set(C, len(kernel)))
    epsilon = common.sum()
    return Minorisation(_number(epsilon), _law(common, epsilon)) if epsilon else None


def best_block_bounds(Q: Any, m: int = 1) -> BlockBounds | None:
    """c eta <= Q^m(x, .) <= C eta with the least C/c, and then the largest c. None if there are no such bounds.

    A c or C outside the range of floats comes as an `mpmath.mpf`.
    """
    kernel, steps = read_kernel(Q, "Q", keep_absorbing=False), read_block_length(m)
    lowest, highest = _range_of_power(kernel, "Q", steps, np.ones(len(kernel), dtype=bool))
    used = lowest.positive
    if not used.any() or (used != highest.positive).any():
        return None
    c = lowest.sum()
    return BlockBounds(steps, _number(c), _number((highest[used] / lowest[used]).max() * c), _law(lowest, c))
