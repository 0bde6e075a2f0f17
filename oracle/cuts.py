"""How many states it takes to cut a graph in two."""

from collections.abc import Collection, Sequence

import numpy as np
import pymetis
from scipy import sparse
from scipy.sparse import csgraph


def cut_size(rows: Sequence[Collection[int]]) -> int:
    """For the halves that METIS finds in the largest strong component, given each state's targets."""
    starts, targets = np.cumsum([0, *map(len, rows)]), np.array([*row for row in rows])
    graph = sparse.csr_array((np.ones(len(targets)), targets, starts), shape=(len(rows),) * 2)
    components = csgraph.connected_components(graph, connection="strong")[1]
    members = np.flatnonzero(components == np.bincount(components).argmax())
    jumps = graph[members][:, members]
    jumps.setdiag(0)
    jumps.eliminate_zeros()
    if not jumps.nnz:
        return 0
    either_way = jumps + jumps.T
    adjacency = pymetis.CSRAdjacency(either_way.indptr.astype(np.int64), either_way.indices.astype(np.int64))
    is_first = np.array(pymetis.part_graph(2, adjacency).vertex_part) == 0
    # Without the states that cover all jumps in one direction, the halves no longer fill each other in. By König's
    # theorem, the fewest that do are as many as the largest matching.
    matchings = (csgraph.maximum_bipartite_matching(jumps[side][:, ~side]) for side in (is_first, ~is_first))
    return min(int(np.count_nonzero(matching >= 0)) for matching in matchings)
