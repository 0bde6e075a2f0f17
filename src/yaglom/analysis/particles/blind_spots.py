"""What a run cannot see, but the rates of a finite chain show once they are held against the estimated law."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from yaglom.analysis.particles.subjects import jump_rates
from yaglom.models.chain import Chain
from yaglom.models.entries import Floats, Mask

_SELDOM_PARTICLES, _NEGLIGIBLE_MASS = 30, 0.01
_MOST_ELIMINATION = 3e10


def has_bottleneck(chain: Chain, law: Floats, until: float) -> bool:
    """Whether the occupied states fall into two parts that trade mass too slowly to find their balance in the run.

    Parts A and B approach it at the rate flow(B → A)/law(A) + flow(A → B)/law(B). The cuts that are tried lie along
    the order of the states, and along one that keeps together the states that quick jumps join.
    """
    rates = jump_rates(chain).tocoo()
    sources, targets, flows = rates.row, rates.col, law[rates.row] * rates.data * until
    is_quick = (flows > 0) & (flows * np.bincount(sources)[sources] > law[sources] / 10)
    quick = sparse.csr_array((flows[is_quick], (sources[is_quick], targets[is_quick])), shape=rates.shape)
    for order in (np.arange(len(law)), csgraph.reverse_cuthill_mckee(quick)):
        ranks, before = np.argsort(order), np.cumsum(law[order])
        cuts = np.flatnonzero((before > _NEGLIGIBLE_MASS) & (before < 1 - _NEGLIGIBLE_MASS))
        pace = np.zeros(len(cuts))
        for ends, mass in (((sources, targets), 1 - before), ((targets, sources), before)):
            low, high = (ranks[end] for end in ends)
            # A flow this large settles any cut, and a larger one would cost the running sum its small terms.
            crossing = np.minimum(flows, 10) * (low < high)
            across = np.cumsum(np.bincount(low, crossing, len(law)) - np.bincount(high, crossing, len(law)))
            pace += across[cuts] / mass[cuts]
        if (pace < 2).any():
            return True
    return False


def hides_states(chain: Chain, start: Mask, law: Floats, rate: float, window: float, unit: float) -> bool | None:
    """Whether states that the particles seldom or never visited matter in the long run. None if that is too costly.

    With A the generator on those states U, a QSD with this rate has ν_U = ν·A_{·U}·(−A − rate)⁻¹. They matter if that
    inverse is not positive, for then they outlast the rest, or if they hold mass that is slower to gather than a run.
    """
    order = np.argsort(law, kind="stable")
    is_seldom = np.zeros(len(law), dtype=bool)
    is_seldom[order[np.cumsum(law[order]) <= min(_SELDOM_PARTICLES * unit, _NEGLIGIBLE_MASS)]] = True
    seldom = np.flatnonzero(is_seldom & (chain.classes.reached_from(start) | chain.absorbing))
    if not len(seldom):
        return False
    rates = jump_rates(chain)
    loss = rates.sum(axis=1) + chain.entries.kill.floats() - chain.entries.branch.floats()
    seldom = seldom[csgraph.reverse_cuthill_mckee(rates[seldom][:, seldom])]
    matrix = (sparse.diags_array(loss[seldom] - rate) - rates[seldom][:, seldom]).tocoo()
    if len(seldom) * float(np.abs(matrix.row - matrix.col).max(initial=0)) ** 2 > _MOST_ELIMINATION:
        return None
    try:
        # Without pivoting, the inverse is positive just if all pivots are.
        factors = linalg.splu(matrix.tocsc(), "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:
        return True
    if (factors.U.diagonal() <= 0).any():
        return True
    mass = factors.solve((np.where(is_seldom, 0, law) @ rates)[seldom], "T")
    with np.errstate(over="ignore", invalid="ignore"):
        is_quick = factors.solve(mass, "T").sum() <= mass.sum() * window / 2
        return not (np.isfinite(mass.sum()) and (is_quick or mass.sum() <= 2 * unit))
