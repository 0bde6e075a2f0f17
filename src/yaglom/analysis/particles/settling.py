"""Choosing the burn-in, and finding out when a run cannot speak for the long-time limit."""

from dataclasses import dataclass

import numpy as np

from yaglom.analysis.particles.estimates import beyond_noise, mean_and_error, quantile
from yaglom.models.entries import Floats

RECORDS = 20
_HALF = RECORDS // 2
_CHANCE_TO_WAIT, _CHANCE_TO_REFUSE = 0.02, 0.001
# The variance of a time average over that of one record, if the window is 1.2 or 4 correlation times long.
_FROZEN, _SLUGGISH = 0.7, 0.38
_GROUPS = 12


@dataclass(frozen=True)
class Settling:
    """`skipped` records are the burn-in. `is_tight` if more were wanted. `doubt` says why no limit can be given."""

    skipped: int
    is_tight: bool
    doubt: str | None

    def allowance(self, series: Floats, is_unbounded: bool) -> Floats:
        """For what is left of the start, from the change between the halves of the window of [replica, record, ...]."""
        middle = (self.skipped + RECORDS) // 2
        change = series[:, self.skipped : middle].mean(axis=1) - series[:, middle:].mean(axis=1)
        mean, error = mean_and_error(change)
        left = 1.5 * (np.abs(mean) + error) if self.is_tight else beyond_noise(change)
        if not is_unbounded or self.skipped <= _HALF // 2:
            return left
        # With no bound on the states the start may fade only as 1/t, as in a queue. The second half of the run then
        # keeps what it has lost since the second quarter, which is three times the change within it.
        lost, lost_error = mean_and_error(series[:, _HALF // 2 : _HALF].mean(axis=1) - series[:, _HALF:].mean(axis=1))
        return np.maximum(left, np.minimum(1.5 * (np.abs(lost) + lost_error), 3 * (np.abs(mean) + 2 * error)))


def grouped(law: Floats) -> Floats:
    """The last axis summed into runs of cells of about equal mass, few enough to test one by one."""
    mass = law.mean(axis=tuple(range(law.ndim - 1)), dtype=float)
    groups = np.floor(_GROUPS * (np.cumsum(mass) - mass / 2))
    firsts = np.flatnonzero(np.diff(groups, prepend=-1))
    return np.stack([np.add.reduceat(one, firsts, axis=-1, dtype=float) for one in law]) if len(mass) else law


def settle(features: Floats, units: Floats, skipped: int | None) -> Settling:
    """`features` are by replica, rung, record and kind. `skipped` is the user's own burn-in, if there is one."""
    pooled = features.mean(axis=1)
    calm = next((first for first in range(1, _HALF) if not _drifts(pooled, units, first, _CHANCE_TO_WAIT)), _HALF)
    # What the start adds has shrunk to the noise by `calm`, and shrinks by as much again in the same time.
    wanted, memory = 2 * calm, _memory(features[:, :, _HALF:])
    wanted = max(wanted, int(RECORDS * memory)) if memory < _SLUGGISH else RECORDS
    first = min(wanted, _HALF) if skipped is None else skipped
    doubt = None
    if _drifts(pooled, units, _HALF if skipped is None else skipped, _CHANCE_TO_REFUSE):
        where = "in the second half of the run" if skipped is None else "after the burn-in that was given"
        doubt = f"the law is still changing {where}"
    elif memory > _FROZEN:
        doubt = "the particles do not forget where they were within half of the run"
    return Settling(first, first < wanted, doubt)


def _drifts(series: Floats, units: Floats, first: int, chance: float) -> bool:
    """Whether the first record, quarter or half of the window differs from the rest, in any feature."""
    length = RECORDS - first
    cuts = sorted({first + max(1, length // parts) for parts in (RECORDS, 4, 2)})
    changes = np.stack([series[:, first:cut].mean(axis=1) - series[:, cut:].mean(axis=1) for cut in cuts], axis=1)
    mean, error = mean_and_error(changes)
    return bool((np.abs(mean) > quantile(len(series), chance / mean.size) * np.hypot(error, units)).any())


def _memory(features: Floats) -> float:
    """The largest share of a feature's variance across replicas that averaging over time leaves."""
    noise = features - features.mean(axis=0)
    scale = np.abs(noise).max(axis=(0, 1, 2))
    # Shares are held in single precision, and a constant may wobble in its last bits.
    varies = scale > 1e-6 * np.abs(features).max(axis=(0, 1, 2))
    noise = noise[..., varies] / scale[varies]
    return float(((noise.mean(axis=2) ** 2).mean(axis=(0, 1)) / (noise**2).mean(axis=(0, 1, 2))).max(initial=0))
