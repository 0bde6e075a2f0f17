"""What a run cannot see, but the rates of a finite chain show once they are held against the estimated law."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from yaglom import fast
from yaglom.fast.jumping.tables import jump_rates
from yaglom.models.chain import Chain
from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.limits import refuse_above

_SELDOM_PARTICLES, _NEGLIGIBLE_MASS = 30, 0.01
_MOST_ELIMINATION, _MOST_SCREENING = 3e10, 8e9
_CORE_MASS, _RATE_MARGIN, _MASS_MARGIN = 0.1, 0.05, 1.25


class Well(NamedTuple):
    """A set of states around `centre`, with its mass under the QSD and among the particles."""

    centre: int
    mass: float
    seen: float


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


def hides_states(chain: Chain, start: Mask, law: Floats, rate: float, window: float, unit: float) -> bool:
    """Whether states that the particles seldom or never visited matter in the long run. May raise `SizeError`.

    With A the generator on those states U, a QSD with this rate has ν_U = ν·A_{·U}·(−A − rate)⁻¹. They matter if that
    inverse is not positive, for then they outlast the rest, or if they hold mass that is slower to gather than a run.
    """
    is_seldom = _is_seldom(law, unit)
    seldom = np.flatnonzero(is_seldom & (chain.classes.reached_from(start) | chain.absorbing))
    if not len(seldom):
        return False
    rates = jump_rates(chain)
    factors = _positive_inverse(chain, rates, seldom, rate, _MOST_ELIMINATION)
    if factors is None:
        return True
    mass = factors.solve((np.where(is_seldom, 0, law) @ rates)[seldom], "T")
    with np.errstate(over="ignore", invalid="ignore"):
        is_quick = factors.solve(mass, "T").sum() <= mass.sum() * window / 2
        return not (np.isfinite(mass.sum()) and (is_quick or mass.sum() <= 2 * unit))


def starved_well(chain: Chain, start: Mask, law: Floats, rate: float, window: float, unit: float) -> Well | None:
    """A part of the QSD, cut off by a dip, that has clearly too few of the particles. May raise `SizeError`.

    The QSD is computed only if the states away from the particles' mode could hold one for as long as the window.
    `AccuracyError` then means that they last so nearly as well as the rest that floats cannot weigh the two.
    """
    rates = jump_rates(chain)
    nearby = csgraph.breadth_first_order(rates, law.argmax(), return_predecessors=False)
    is_away = chain.classes.reached_from(start).copy()
    is_away[nearby[: 1 + np.searchsorted(np.cumsum(law[nearby]), _CORE_MASS)]] = False
    lasting = rate + _RATE_MARGIN * abs(rate) + 1 / window
    if not is_away.any() or _positive_inverse(chain, rates, np.flatnonzero(is_away), lasting, _MOST_SCREENING):
        return None
    qsd = np.zeros(len(chain))
    # Between classes that last equally well, the particles have chosen. One that lasts better need only be in reach.
    qsd[chain.live] = np.exp(fast.qsd(chain, start=law + unit * start / len(law)).log_distribution)
    bulk = np.flatnonzero(~_is_seldom(qsd, unit))
    parts = csgraph.connected_components(rates[bulk][:, bulk], directed=False)[1]
    mass, seen = np.bincount(parts, qsd[bulk]), np.bincount(parts, law[bulk])
    worst = np.argmax(lack := mass - _MASS_MARGIN * seen)
    if lack[worst] <= _negligible(unit):
        return None
    return Well(bulk[np.argmax(qsd[bulk] * (parts == worst))], mass[worst], seen[worst])


def _negligible(unit: float) -> float:
    return min(_SELDOM_PARTICLES * unit, _NEGLIGIBLE_MASS)


def _is_seldom(law: Floats, unit: float) -> Mask:
    order, is_seldom = np.argsort(law, kind="stable"), np.zeros(len(law), dtype=bool)
    is_seldom[order[np.cumsum(law[order]) <= _negligible(unit)]] = True
    return is_seldom


def _positive_inverse(chain: Chain, rates: Any, states: Indices, rate: float, most_work: float) -> Any:
    """The factors of −A − rate on these states, or None if they keep their mass as well as that rate or better."""
    loss = rates.sum(axis=1) + chain.entries.kill.floats() - chain.entries.branch.floats()
    matrix = (sparse.diags_array(loss[states] - rate) - rates[states][:, states]).tocsc()
    ranks = np.argsort(csgraph.reverse_cuthill_mckee(matrix))
    band = np.abs(np.subtract(*(ranks[ends] for ends in matrix.nonzero()))).max(initial=0)
    refuse_above(int(most_work), len(states) * float(band) ** 2, "operations in an elimination")
    try:
        # With pivots on the diagonal, the inverse is positive just if they all are.
        factors = linalg.splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:
        return None
    return factors if (factors.U.diagonal() > 0).all() else None
