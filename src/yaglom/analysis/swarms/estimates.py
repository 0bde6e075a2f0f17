"""Estimates under the swarm's QSD, from the records of Fleming–Viot populations.

A population of M swarms is biased by order 1/M. Weighting each step by the share that survived each of the `lag` steps
before it turns the population's mean law mu into mu Q^lag, normalised, which tends to the QSD as the lag grows.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from yaglom.analysis.particles.estimates import Estimate, quantile
from yaglom.models.entries import Floats, Indices
from yaglom.models.gas_requests import BEST, MOMENTS, SERIES

QUANTITIES = (*SERIES[:BEST], "hazard")
# The chance that a settled quantity is taken for a drifting one.
_FALSE_DRIFT = 0.002
_LEAST_EFFECTIVE_SHARE = 0.5


class Findings(NamedTuple):
    """`drifting` names the quantities that were still changing, and `stuck` those on which the populations differ."""

    intervals: dict[str, Estimate]
    drifting: tuple[str, ...]
    stuck: tuple[str, ...]
    lag: int
    deaths: int


def lagged_weights(shares_lost: Floats, lag: int, first: int) -> Floats:
    """For the steps from `first` on, scaled so that the largest is 1. A step that lost every swarm gives weight 0."""

    def over_window(terms: Floats) -> Floats:
        sums = np.pad(np.cumsum(terms, axis=1), [(0, 0), (1, 0)])
        return sums[:, first:-1] - sums[:, first - lag : -1 - lag]

    is_wiped_out = shares_lost == 1
    logs = over_window(np.log1p(-np.where(is_wiped_out, 0, shares_lost)))
    logs[over_window(is_wiped_out.astype(float)) > 0] = -np.inf
    return np.exp(logs - logs.max()) if np.isfinite(logs.max()) else np.zeros_like(logs)


def _longest_lag(shares_lost: Floats, first: int) -> int:
    """Longer lags have less bias, but leave the weight on fewer steps."""
    lag = shares_lost.shape[1] // 8
    while lag:
        weights = lagged_weights(shares_lost, lag, first)
        if weights.sum() ** 2 > _LEAST_EFFECTIVE_SHARE * weights.size * (weights**2).sum():
            break
        lag = lag * 3 // 4
    return lag


def _weighted_means(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The pooled means, and their standard errors from the spread between populations."""
    sums, totals = np.einsum("rt,rtq->rq", weights, values), weights.sum(axis=1)
    means = sums.sum(axis=0) / totals.sum()
    return means, (sums - totals[:, None] * means).std(axis=0, ddof=1) * math.sqrt(len(sums)) / totals.sum()


def _drifting(second_quarter: Floats, second_half: Floats) -> tuple[str, ...]:
    """By a paired t test over the populations."""
    replicas, early, late = len(second_half), second_quarter.mean(axis=1), second_half.mean(axis=1)
    noise = quantile(replicas, _FALSE_DRIFT) * (late - early).std(axis=0, ddof=1) / replicas**0.5
    has_moved = np.abs((late - early).mean(axis=0)) > noise + 1e-12 * late.mean(axis=0)
    return tuple(name for name, moved in zip(QUANTITIES, has_moved, strict=True) if moved)


def _stuck(second_half: Floats) -> tuple[str, ...]:
    """By an F test of the spread between populations against each one's own change. Separate wells show here."""
    replicas = len(second_half)
    early, late = (part[..., : len(MOMENTS)].mean(axis=1) for part in np.array_split(second_half, 2, axis=1))
    noise = special.fdtri(replicas - 1, replicas, 1 - _FALSE_DRIFT) * ((late - early) ** 2).mean(axis=0)
    differs = (late + early).var(axis=0, ddof=1) > noise + (1e-12 * late.mean(axis=0)) ** 2
    return tuple(name for name, is_stuck in zip(MOMENTS, differs, strict=True) if is_stuck)


def _hazard(found: Estimate, deaths: int, exposure: int, confidence: float) -> Estimate:
    """A few deaths are too skewed for a t interval, so it is widened to hold Poisson's."""
    if not deaths or not found.value:
        return Estimate(None, 0.0, min(float(special.gammaincinv(deaths + 1, confidence)) / exposure, 1.0))
    low, high = special.gammaincinv([deaths, deaths + 1], [(1 - confidence) / 2, (1 + confidence) / 2]) / deaths
    # The t interval is mirrored on the log scale, so that a hazard that was seen is never put at 0.
    least = min(found.value**2 / found.high, low * found.value)
    return Estimate(found.value, float(least), min(max(found.high, float(high) * found.value), 1.0))


def estimate(series: Floats, deaths: Indices, swarms: int, confidence: float) -> Findings:
    """From the second half of the steps. Each interval is widened by what the last halving of the lag would change."""
    replicas, steps = deaths.shape
    first, shares_lost = steps // 2, deaths / swarms
    values = np.dstack([series[..., :BEST] / swarms, shares_lost])[:, steps // 4 :]
    kept, lag = values[:, first - steps // 4 :], _longest_lag(shares_lost, first)
    means, errors = _weighted_means(kept, lagged_weights(shares_lost, lag, first))
    rougher, _ = _weighted_means(kept, lagged_weights(shares_lost, lag // 2, first))
    margins = quantile(replicas, 1 - confidence) * errors + np.abs(means - rougher)
    intervals = {
        name: Estimate(mean, max(mean - margin, 0.0), mean + margin)
        for name, mean, margin in zip(QUANTITIES, means.tolist(), margins.tolist(), strict=True)
    }
    seen = int(deaths[:, first:].sum())
    intervals["hazard"] = _hazard(intervals["hazard"], seen, swarms * replicas * (steps - first), confidence)
    return Findings(intervals, _drifting(values[:, : first - steps // 4], kept), _stuck(kept), lag, seen)
