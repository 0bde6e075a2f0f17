"""Contraction coefficients: the worst pair of rows of a kernel."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from yaglom.fast.arithmetic import ROUNDOFF, compiled, summing
from yaglom.fast.batches import nonnegative_floats
from yaglom.fast.finite_floats import LEAST_FLOAT, one_float, out_of_range
from yaglom.fast.kernel_constants import range_of_power
from yaglom.fast.kernel_matrices import four_rows, one_for_each_state, read_block_length, read_kernel, require_masses
from yaglom.fast.products import Matrix, as_floats, as_wide, is_wide, scaled_rows
from yaglom.models.entries import Floats

# So many rows stay in the cache while all the others pass by them.
_BAND = 32
# Past this cross ratio, Birkhoff's coefficient rounds to 1.
_VAST = 2.0**120


@intrinsic
def _larger(_context: Any, _a: Any, _b: Any) -> Any:
    """A maximum that assumes no NaN, so that a running one vectorises."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        flags = ("nnan", "nsz")
        return builder.select(builder.fcmp_ordered(">", *arguments, flags=flags), *arguments, flags=flags)

    return types.float64(types.float64, types.float64), generate


@compiled
def largest_cross_ratio(T: Floats) -> float:
    """The most, over pairs of rows, of their largest ratio over their least.

    The entries must be positive normal floats, and are not checked. A result past the range of floats is infinite.
    """
    size, inverse = len(T), 1 / T
    ratios = np.empty((size, size))
    for band in range(0, size, _BAND):
        for first in range(0, size, 2):
            x, w = first, min(first + 1, size - 1)
            for group in range(band, min(band + _BAND, size), 4):
                a, b, c, d = four_rows(group, size)
                xa = xb = xc = xd = wa = wb = wc = wd = 0.0
                for z in range(T.shape[1]):
                    xa, wa = _larger(xa, T[x, z] * inverse[a, z]), _larger(wa, T[w, z] * inverse[a, z])
                    xb, wb = _larger(xb, T[x, z] * inverse[b, z]), _larger(wb, T[w, z] * inverse[b, z])
                    xc, wc = _larger(xc, T[x, z] * inverse[c, z]), _larger(wc, T[w, z] * inverse[c, z])
                    xd, wd = _larger(xd, T[x, z] * inverse[d, z]), _larger(wd, T[w, z] * inverse[d, z])
                ratios[x, a], ratios[x, b], ratios[x, c], ratios[x, d] = xa, xb, xc, xd
                ratios[w, a], ratios[w, b], ratios[w, c], ratios[w, d] = wa, wb, wc, wd
    largest = 1.0
    for x in range(size):
        for y in range(x):
            largest = max(largest, ratios[x, y] * ratios[y, x])
    return largest


@summing
def pair_contraction(P: Floats, weight: Floats) -> float:
    """The most, over x ≠ y, of sum_z weight_z |P_xz − P_yz| / (weight_x + weight_y).

    The entries must be finite and the weights positive, and only the shapes are checked.
    """
    size, largest = len(P), 0.0
    if P.shape[1] != size or len(weight) != size:
        raise ValueError("P must be square, with a weight for each row")
    for band in range(0, size, _BAND):
        for first in range(band, size, 2):
            x, w = first, min(first + 1, size - 1)
            for group in range(band, min(band + _BAND, w), 4):
                a, b, c, d = four_rows(group, size)
                xa = xb = xc = xd = wa = wb = wc = wd = 0.0
                for z in range(size):
                    own, other, scale = P[x, z], P[w, z], weight[z]
                    xa, wa = xa + scale * abs(own - P[a, z]), wa + scale * abs(other - P[a, z])
                    xb, wb = xb + scale * abs(own - P[b, z]), wb + scale * abs(other - P[b, z])
                    xc, wc = xc + scale * abs(own - P[c, z]), wc + scale * abs(other - P[c, z])
                    xd, wd = xd + scale * abs(own - P[d, z]), wd + scale * abs(other - P[d, z])
                for y, from_x, from_w in ((a, xa, wa), (b, xb, wb), (c, xc, wc), (d, xd, wd)):
                    largest = max(largest, from_x / (weight[x] + weight[y]), from_w / (weight[w] + weight[y]))
    return largest


def _contraction(kernel: Matrix, weight: Floats) -> float:
    require_masses(kernel, "P", may_kill=False)
    found = pair_contraction(as_floats(kernel), weight)
    # Entries below the range of floats were read as 0, and their weights could have made them count.
    least = LEAST_FLOAT * (float(weight.max()) * len(weight) / ROUNDOFF if is_wide(kernel) else 1)
    if found < least and (kernel != kernel[0]).any():
        raise out_of_range("the coefficient, or a term of it,")
    return found


def dobrushin_coefficient(P: Any) -> float:
    """The least factor by which P contracts total variation."""
    kernel = read_kernel(P, "P", keep_absorbing=True)
    return _contraction(kernel, np.ones(len(kernel)))


def weighted_coefficient(P: Any, V: Any, beta: Any) -> float:
    """The least factor by which P contracts Harris' norm, whose weight is 1 + beta V."""
    kernel = read_kernel(P, "P", keep_absorbing=True)
    values = one_for_each_state(nonnegative_floats(V, "V"), "V", len(kernel))
    factor = one_float(nonnegative_floats(beta, "beta"), "beta")
    if 4 * (factor * float(values.max())) == math.inf:
        raise out_of_range("the weight 1 + beta V, summed over a pair of rows,")
    return _contraction(kernel, 1 + factor * values)


def birkhoff_coefficient(Q: Any, m: int = 1) -> float:
    """The tau with TV <= tau^floor(n/m) between conditional laws. It is 1 if Q^m has no two-sided bounds.

    The error is absolute. A tau that is lost in rounding comes as 2^-53, so that 0 always means 0.
    """
    kernel, steps = read_kernel(Q, "Q", keep_absorbing=False), read_block_length(m)
    T, lowest, highest = range_of_power(kernel, "Q", steps)
    used = lowest.real > 0
    count = np.count_nonzero(used)
    if not count or count < np.count_nonzero(highest.real):
        return 1.0
    if count == 1 or not np.count_nonzero(kernel != kernel[0]):
        return 0.0
    columns = np.ascontiguousarray(T if count == len(T) else T[:, used])
    if is_wide(T) or lowest[used].min() < 1 / _VAST:
        # Cross ratios ignore a scaling of rows and of columns. After both, one small entry makes one of them vast.
        wide = as_wide(columns).copy()
        wide.imag -= wide.imag.max(axis=0)
        columns, _ = scaled_rows(wide)
        if columns.min() == 0:
            return 1.0
    root = math.sqrt(min(largest_cross_ratio(columns), _VAST))
    return max((root - 1) / (root + 1), ROUNDOFF)
