"""The Wasserstein distance between two swarms."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from yaglom.fast.arithmetic import compiled
from yaglom.fast.finite_floats import LEAST_FLOAT, out_of_range, read_two_swarms
from yaglom.models.entries import Floats, Indices
from yaglom.models.limits import MAX_DENSE_STATES, refuse_above

_FEWEST_FOR_AUCTION = 64
_BIDS_A_WALKER = 200
# Prices round the costs. They are used only if the result is at least this share of them.
_LEAST_SHARE = 2.0**-14


@compiled
def _costs(x: Floats, y: Floats, prices: Floats) -> Floats:
    axes, costs = np.ascontiguousarray(y.T), np.empty((len(x), len(y)))
    for i in range(len(x)):
        row = costs[i]
        for j in range(len(y)):
            row[j] = prices[j]
        for axis in range(len(axes)):
            own = x[i, axis]
            for j in range(len(y)):
                row[j] += (own - axes[axis, j]) ** 2
    return costs


@compiled
def _auction_prices(costs: Floats) -> Floats:
    """Prices on the columns at which nearly every row prefers another one.

    Any prices leave the best matching as it is, and these leave an exact solver little to do.
    """
    N = len(costs)
    prices, offers, owners = np.zeros(N), np.empty(N), np.empty(N, dtype=np.int64)
    # Nonnegative floats order as their bits do. With a column's number in the last bits, one minimum finds both.
    keys, mask, top = offers.view(np.int64), (1 << 15) - 1, np.iinfo(np.int64).max
    step, bids = costs[0].mean() / 8, _BIDS_A_WALKER * N
    last_step = step / (4 * N)
    while step > last_step:
        owners[:] = -1
        for first in range(N):
            bidder = first
            while bidder >= 0 and bids:
                row, best, second = costs[bidder], top, top
                for j in range(N):
                    offers[j] = row[j] + prices[j]
                for j in range(N):
                    best = min(best, (keys[j] & ~mask) | j)
                choice = best & mask
                keys[choice] = top
                for j in range(N):
                    second = min(second, keys[j])
                keys[choice] = second
                prices[choice] = max(offers[choice] - row[choice], prices[choice]) + step
                bidder, owners[choice], bids = owners[choice], bidder, bids - 1
        prices -= prices.min()
        step /= 5
    return prices


def _mean_cost(x: Floats, y: Floats) -> float:
    gaps = (x - y).ravel()
    return float(gaps @ gaps) / len(x)


def _partners(x: Floats, y: Floats) -> Indices:
    """The best matching."""
    refuse_above(MAX_DENSE_STATES, len(x), "walkers in a matching")
    if len(x) >= _FEWEST_FOR_AUCTION:
        # Moving a swarm leaves the best matching as it is too.
        near_x, near_y = (z - z[0] - (z - z[0]).mean(axis=0) for z in (x, y))
        costs = _costs(near_x, near_y, np.zeros(len(x)))
        if costs.max() < 2.0**900:
            prices = _auction_prices(costs)
            partners = linear_sum_assignment(np.add(costs, prices, out=costs))[1]
            if _mean_cost(x, y[partners]) >= _LEAST_SHARE * max(prices.max(), _LEAST_SHARE * near_x.var()):
                return partners
    try:
        return linear_sum_assignment(_costs(x, y, np.zeros(len(x))))[1]
    except ValueError:
        raise out_of_range("the distance, or a term of it,") from None


def squared_wasserstein(x: Any, y: Any) -> float:
    """W_2^2 between the empirical measures of two swarms of shape (N, d)."""
    first, second = map(np.ascontiguousarray, read_two_swarms(x=x, y=y))
    with np.errstate(all="ignore"):
        if first.shape[1] == 1:
            distance = _mean_cost(np.sort(first, axis=0), np.sort(second, axis=0))
        else:
            distance = _mean_cost(first, second[_partners(first, second)])
    if not LEAST_FLOAT <= distance < np.inf:
        if (first[np.lexsort(first.T)] != second[np.lexsort(second.T)]).any():
            raise out_of_range("the distance, or a term of it,")
        return 0.0
    return distance
