"""An order of the states in which elimination fills in little."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
lazy import pymetis
lazy from scipy.sparse.linalg import spilu

from yaglom.models.entries import Indices

# METIS takes about as long for each jump as elimination does for so many multiplications.
_DISSECTION_WORK = 10_000


def fill_reducing_order(size: int, sources: Indices, targets: Indices, width: Callable[[], float]) -> Indices:
    """Minimum degree is the quicker to find, but it stalls on many jumps a state and fills in more on wide graphs.

    Hubs come last, because they make either method quadratic. `width` gives the size of a cut through the graph.
    """
    if not len(sources) or np.abs(sources - targets).max() <= 2:
        return np.arange(size)
    degree = np.bincount(sources, minlength=size) + np.bincount(targets, minlength=size)
    hubs = degree > max(200, 4 * np.sqrt(size))
    early, late = np.minimum(sources, targets), np.maximum(sources, targets)
    if hubs.any():
        kept = ~(hubs[sources] | hubs[targets])
        early, late = early[kept], late[kept]
    jumps, band_work = len(early), _band_work(size, early, late)
    if band_work <= 30 * size:
        order: Indices = np.arange(size)
    elif jumps <= 16 * size and (jumps <= 2.5 * size or size < 2_000 or width() ** 3 < 200 * jumps):
        order = _minimum_degree(size, early, late)
    else:
        order = np.arange(size) if band_work <= _DISSECTION_WORK * jumps else _nested_dissection(size, early, late)
    return np.concatenate([order[~hubs[order]], np.flatnonzero(hubs)])


def _band_work(size: int, early: Indices, late: Indices) -> float:
    """A bound on the multiplications in the given order: a state is in every front from its first neighbour on."""
    first = np.arange(size)
    np.minimum.at(first, late, early)
    return float(np.square(np.cumsum(np.bincount(first, minlength=size) - 1.0)).sum())


def _minimum_degree(size: int, early: Indices, late: Indices) -> Indices:
    rows, columns = (np.append(ends, np.arange(size)).astype(np.int32) for ends in (early, late))
    pattern = sparse.csc_array((np.where(rows == columns, 1.0, 1e-9), (rows, columns)), shape=(size, size))
    # SciPy offers SuperLU's order only with a factorisation, so ask for one that drops everything.
    factors = spilu(
        pattern,
        drop_tol=1e9,
        fill_factor=1,
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        relax=1,
        panel_size=1,
        options={"SymmetricMode": True},
    )
    order = np.empty(size, dtype=np.int64)
    order[factors.perm_c] = np.arange(size)
    return order


def _nested_dissection(size: int, early: Indices, late: Indices) -> Indices:
    ends = (np.append(early, late), np.append(late, early))
    graph = sparse.csr_array((np.ones(len(ends[0]), dtype=bool), ends), shape=(size, size))
    adjacency = pymetis.CSRAdjacency(graph.indptr.astype(np.int64), graph.indices.astype(np.int64))
    return np.asarray(pymetis.nested_dissection(adjacency, options=pymetis.Options(niter=2))[0], dtype=np.int64)
