"""The best drift source, minorisation and block bounds of a finite kernel.

Each loop also notes whether its input is plainly a kernel, so a large one is read from memory only once.
"""

import math
import warnings
from typing import Any

import numpy as np

from yaglom.fast.arithmetic import ROUNDOFF, compiled, inlined, summing
from yaglom.fast.finite_floats import LEAST_FLOAT, finite_floats, one_float, out_of_range, unchecked_floats
from yaglom.fast.kernel_matrices import (
    four_rows,
    mass_slack,
    matrix_power,
    one_for_each_state,
    read_block_length,
    read_kernel,
    require_masses,
)
from yaglom.fast.products import Matrix, as_floats, as_wide, is_wide
from yaglom.fast.wide import Wide, rounded
from yaglom.models.arguments import read_positions
from yaglom.models.constants import BlockBounds, Minorisation
from yaglom.models.entries import Floats, Indices
from yaglom.models.errors import InputError, RangeWarning

_EVERY_ROW = np.empty(0, dtype=np.int64)


@summing
def _drift_source(P: Floats, V: Floats, r: float, most_mass: float) -> tuple[float, bool]:
    """Also whether the input is plainly allowed, with no term near the ends of the floats."""
    size, bits, source, faintest, signs, is_plain = len(V), P.view(np.int64), 0.0, np.inf, 0, True
    for first in range(0, size, 4):
        a, b, c, d = four_rows(first, size)
        a_mean = b_mean = c_mean = d_mean = a_mass = b_mass = c_mass = d_mass = 0.0
        for z in range(size):
            p, q, s, t, value = P[a, z], P[b, z], P[c, z], P[d, z], V[z]
            a_mean, b_mean = a_mean + p * value, b_mean + q * value
            c_mean, d_mean = c_mean + s * value, d_mean + t * value
            a_mass, b_mass, c_mass, d_mass = a_mass + p, b_mass + q, c_mass + s, d_mass + t
            signs |= (bits[a, z] | bits[b, z]) | (bits[c, z] | bits[d, z])
        for x, mean, mass in ((a, a_mean, a_mass), (b, b_mean, b_mass), (c, c_mean, c_mass), (d, d_mean, d_mass)):
            source, terms = max(source, mean - r * V[x]), abs(mean) + abs(r * V[x])
            faintest = min(faintest, terms)
            is_plain &= (mass <= most_mass) & (terms < np.inf)
    return source, is_plain and signs >= 0 and max(source, faintest) >= 2 * LEAST_FLOAT


def least_drift_source(P: Any, V: Any, r: Any) -> float:
    """The least b >= 0 with PV <= rV + b. The kernel may kill."""
    kernel = read_kernel(P, "P", keep_absorbing=True)
    values, rate = one_for_each_state(unchecked_floats(V, "V"), "V", len(kernel)), one_float(r, "r")
    floats = as_floats(kernel)
    source, is_plain = _drift_source(floats, values, rate, 1 + mass_slack(len(values)))
    if is_plain and floats is kernel:
        return source
    finite_floats(values, "V")
    require_masses(floats, "P", may_kill=True)
    # Below this, underflow may have taken a term that counts.
    least = LEAST_FLOAT * (max(float(abs(values).max()), 1) * len(values) / ROUNDOFF if is_wide(kernel) else 1)
    with np.errstate(over="ignore"):
        means, allowed = floats @ values, rate * values
    faint = (abs(means) < least) & (abs(allowed) < least) & (source < least)
    is_lost = kernel.real[faint][:, values != 0].any() or (rate and values[faint].any())
    if is_lost or source == math.inf or np.isinf(means).any():
        raise out_of_range("the source b, or a term of it,")
    return source


@summing
def _scan_columns(T: Floats, rows: Indices, needs_highest: bool, most_mass: float) -> tuple[Floats, Floats, bool]:
    """The least and the largest of each column, four rows a pass, and whether those rows are plainly a kernel's."""
    size, count, is_plain = len(T), len(rows) or len(T), True
    lowest, highest = np.empty(size), np.zeros(size)
    for z in range(size):
        lowest[z] = np.inf
    for first in range(0, count, 4):
        a, b, c, d = four_rows(first, count)
        if len(rows):
            a, b, c, d = rows[a], rows[b], rows[c], rows[d]
        a_mass = b_mass = c_mass = d_mass = 0.0
        for z in range(size):
            p, q, r, s = T[a, z], T[b, z], T[c, z], T[d, z]
            a_mass, b_mass, c_mass, d_mass = a_mass + p, b_mass + q, c_mass + r, d_mass + s
            # With the old value compared last, the compiler would use a masked store, which is slow.
            lowest[z] = _lower(_lower(lowest[z], p), _lower(q, _lower(r, s)))
            if needs_highest:
                highest[z] = _higher(_higher(highest[z], p), _higher(q, _higher(r, s)))
        is_plain &= (a_mass <= most_mass) & (b_mass <= most_mass) & (c_mass <= most_mass) & (d_mass <= most_mass)
    for z in range(size):
        is_plain &= lowest[z] >= 0
    return lowest, highest if needs_highest else lowest, is_plain


@inlined
def _lower(a: float, b: float) -> float:
    return a if a < b else b


@inlined
def _higher(a: float, b: float) -> float:
    return a if a > b else b


def range_of_power(
    kernel: Matrix, name: str, m: int, rows: Indices = _EVERY_ROW, needs_highest: bool = True
) -> tuple[Matrix, Matrix, Matrix]:
    """The power of an unchecked kernel, and the least and largest of each of its columns over some rows.

    Unless it `needs_highest`, the least stand in for the largest.
    """
    is_checked = m > 1 or len(rows) > 0 or is_wide(kernel)
    if is_checked:
        require_masses(kernel, name, may_kill=True)
    T = matrix_power(kernel, m) if m > 1 else kernel
    if is_checked and is_wide(T):
        # Complex numbers order by their real part first, so put the exponent there.
        keys = (T.imag + 1j * T.real)[rows if len(rows) else slice(None)]
        lowest, highest = (key.imag + 1j * key.real for key in (keys.min(axis=0), keys.max(axis=0)))
        return T, lowest, highest if needs_highest else lowest
    lowest, highest, is_plain = _scan_columns(T, rows, needs_highest, 1 + mass_slack(len(T)))
    if not (is_plain or is_checked):
        require_masses(kernel, name, may_kill=True)
    return T, lowest, highest


@compiled
def _float_bounds(lowest: Floats, highest: Floats) -> tuple[float, float, Floats]:
    """C is infinite if some column's least entry is zero, or all but zero, and its largest is not zero."""
    c, ratio, eta = 0.0, 1.0, np.empty(len(lowest))
    for z in range(len(lowest)):
        c += lowest[z]
        if highest[z] > 0:
            ratio = max(ratio, highest[z] / lowest[z] if lowest[z] >= LEAST_FLOAT else np.inf)
    for z in range(len(lowest)):
        eta[z] = lowest[z] / c
    return c, c * ratio, eta


def _bounds(lowest: Matrix, highest: Matrix) -> tuple[Any, Any, Floats] | None:
    """The c, C and eta with c eta = `lowest` and `highest` <= C eta."""
    if not is_wide(lowest) and 0 < (found := _float_bounds(lowest, highest))[1] < math.inf:
        return found
    used = lowest.real > 0
    if not used.any() or (used != (highest.real > 0)).any():
        return None
    low, high = Wide(as_wide(lowest)), Wide(as_wide(highest))
    c = low.sum()
    eta = (low / c).floats()
    if lost := np.count_nonzero(used) - np.count_nonzero(eta):
        message = f"{lost:,} entries of eta are below the range of floats and read 0; the oracle can hold them"
        warnings.warn(message, RangeWarning, stacklevel=3)
    C = (high[used] / low[used]).max() * c
    return rounded(c).values("the constant"), rounded(C).values("the constant"), eta


def best_minorisation(P: Any, C: Any = None, m: int = 1) -> Minorisation | None:
    """The largest epsilon with P^m(x, .) >= epsilon eta on C, or on all states. None if the rows share nothing.

    An epsilon below the range of floats comes as an `mpmath.mpf`.
    """
    kernel, steps = read_kernel(P, "P", keep_absorbing=True), read_block_length(m)
    rows = _EVERY_ROW if C is None else read_positions(C, "C", len(kernel))
    if C is not None and not len(rows):
        raise InputError("C is empty")
    found = _bounds(*range_of_power(kernel, "P", steps, rows, needs_highest=False)[1:])
    return None if found is None else Minorisation(found[0], found[2])


def best_block_bounds(Q: Any, m: int = 1) -> BlockBounds | None:
    """c eta <= Q^m(x, .) <= C eta with the least C/c, and then the largest c. None if there are no such bounds.

    A c or C outside the range of floats comes as an `mpmath.mpf`.
    """
    kernel, steps = read_kernel(Q, "Q", keep_absorbing=False), read_block_length(m)
    found = _bounds(*range_of_power(kernel, "Q", steps)[1:])
    return None if found is None else BlockBounds(steps, *found)
