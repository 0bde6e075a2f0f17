"""Composed drift bounds and their weighted rates, over grids of comparison matrices.

A point with a negative entry, where terms may cancel, or with one near the ends of the floats, is done in rationals.
"""

from typing import Any

import numpy as np

from yaglom.fast.arithmetic import compiled
from yaglom.fast.batches import RUN, Batch, are_tame, positive_floats, row_of
from yaglom.fast.finite_floats import finite_floats, rounded, unchecked_floats
from yaglom.models.constants import ComposedDrift
from yaglom.models.entries import Floats
from yaglom.models.limits import MAX_RESULT_ENTRIES, refuse_above

# From this many components on, BLAS multiplies faster than a plain loop.
_FEWEST_FOR_BLAS = 7
_DRIFTS = (("A_C", "qq"), ("b_C", "q"), ("A_K", "qq"), ("b_K", "q"))


@compiled
def _compose(A_C: Floats, b_C: Floats, A_K: Floats, b_K: Floats, M: Floats, b: Floats, axis: Any) -> bool:
    """Fill M and b, and say whether every entry was tame."""
    q, is_plain = len(axis), True
    for start in range(0, len(M), RUN):
        is_plain &= are_tame(A_C, start) & are_tame(b_C, start) & are_tame(A_K, start) & are_tame(b_K, start)
        for point in range(start, min(start + RUN, len(M))):
            cloning, motion = row_of(A_C, point), row_of(A_K, point)
            first, second = row_of(b_C, point), row_of(b_K, point)
            for i in range(q):
                source = b_K[second, i]
                for j in range(q):
                    entry = 0.0
                    for k in range(q):
                        entry += A_K[motion, i * q + k] * A_C[cloning, k * q + j]
                    M[point, i * q + j] = entry
                    source += A_K[motion, i * q + j] * b_C[first, j]
                b[point, i] = source
    return is_plain


def compose_drifts(A_C: Any, b_C: Any, A_K: Any, b_K: Any) -> ComposedDrift:
    """The bound for cloning followed by motion. Leading axes broadcast, and M and b both have all of them."""
    given = {"A_C": A_C, "b_C": b_C, "A_K": A_K, "b_K": b_K}
    batch = Batch(_DRIFTS, *map(unchecked_floats, given.values(), given, strict=True))
    q, rows = batch.lengths["q"], batch.rows
    refuse_above(MAX_RESULT_ENTRIES, batch.size * q * q, "entries in M")
    M, b = np.empty((batch.size, q * q)), np.empty((batch.size, q))
    if q < _FEWEST_FOR_BLAS:
        is_plain = _compose(*rows, M, b, batch.axis("q"))
    else:
        is_plain, motion = False, rows[2].reshape(-1, q, q)
        with np.errstate(all="ignore"):
            np.matmul(motion, rows[0].reshape(-1, q, q), out=M.reshape(-1, q, q))
            np.add((motion @ rows[1][..., None])[..., 0], rows[3], out=b)
    if not is_plain and len(points := batch.wild_points()):
        for name, value in given.items():
            finite_floats(value, name)
        for point in points:
            cloning, first, motion, second = (batch.exactly(name, point) for name in given)
            M[point] = [rounded(entry, f"M{batch.place(point)}") for entry in (motion @ cloning).flat]
            b[point] = [rounded(entry, f"b{batch.place(point)}") for entry in motion @ first + second]
    return ComposedDrift(batch.shaped(M, q, q), batch.shaped(b, q))


@compiled
def _rates(M: Floats, w: Floats, rates: Floats, axis: Any) -> bool:
    """Fill `rates`, and say whether every entry was tame and every weight positive."""
    q, is_plain = len(axis), True
    for start in range(0, len(rates), RUN):
        is_plain &= are_tame(M, start) & are_tame(w, start)
        for point in range(start, min(start + RUN, len(rates))):
            matrix, weights, rate = row_of(M, point), row_of(w, point), 0.0
            for j in range(q):
                image = 0.0
                for i in range(q):
                    image += w[weights, i] * M[matrix, i * q + j]
                rate = max(rate, image / w[weights, j])
                is_plain &= w[weights, j] > 0
            rates[point] = rate
    return is_plain


def weighted_rate(M: Any, w: Any) -> Any:
    """r(w), the least r with wM <= rw. Leading axes broadcast."""
    batch = Batch((("M", "qq"), ("w", "q")), unchecked_floats(M, "M"), unchecked_floats(w, "w"))
    rates = np.empty(batch.size)
    if not _rates(*batch.rows, rates, batch.axis("q")):
        finite_floats(M, "M")
        positive_floats(w, "w")
        for point in batch.wild_points():
            weights = batch.exactly("w", point)
            rates[point] = rounded(max(weights @ batch.exactly("M", point) / weights), f"the rate{batch.place(point)}")
    return batch.shaped(rates)
