"""Statistics of a sample of replicas, each held against its exact law by Chernoff's bound.

For n independent copies of a statistic with rate function I, the chance that n·I(mean) exceeds x is at most 2·exp(−x),
at every n. So `false_alarm` is a bound, and no approximation.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import rel_entr
lazy from scipy.optimize import minimize_scalar

from yaglom.conformance.replicas.laws import TOTALS, ReplicaLaw
from yaglom.models.entries import Floats, Indices

# Where the best tilt is sought, as the logarithm of its product with the range of values. Any tilt gives a valid bound.
_LOG_TILTS = (-12, 8)
# Above the rounding of a sum of probabilities. Adding it to one can only make an outcome less surprising.
_ROUNDING = 1e-13


class Statistic(NamedTuple):
    """`surprise` is n·I(observed), or less. An indirect statistic is the last to be reported."""

    name: str
    observed: float
    expected: float
    surprise: float
    is_indirect: bool = False

    def __str__(self) -> str:
        gap = self.observed - self.expected
        is_comparable = 0 <= self.observed < 10 * self.expected
        off = f"{gap / self.expected:+.1%}" if is_comparable else f"{gap:+.3g}"
        return f"{self.name} is {self.observed:.5g}, not {self.expected:.5g} ({off})"


def departures(law: ReplicaLaw, counts: Any, totals: Mapping[str, Any], false_alarm: float) -> list[str]:
    """What refutes the law, plainest first. For a right simulator that is nothing, except with chance `false_alarm`.

    `counts` is an integer array by replica and state, and `totals` has one by replica for each of `TOTALS`.
    """
    places = _places(law, counts)
    if impossible := list(_impossible(law, places, counts, totals)):
        return impossible
    if repeat := _repeated_stretch(law, counts, totals, false_alarm / 2):
        return [repeat]
    found = sorted(statistics(law, places, totals), key=lambda one: (one.is_indirect, -one.surprise))
    limit = threshold(len(found), false_alarm)
    return [str(one) for one in found if one.surprise > limit]


def threshold(statistics: int, false_alarm: float) -> float:
    """Half of the false alarms are shared equally among the two tails of each statistic."""
    return math.log(2 * statistics / (false_alarm / 2))


def telling_length(law: ReplicaLaw, chance: float) -> float:
    """Two independent lists of this many replicas are equal with at most this chance. Infinite for a certain law."""
    coincidence = min(np.square(joint).sum() for joint in law.joint.values()) + _ROUNDING
    return math.ceil(math.log(chance) / math.log(coincidence)) if coincidence < 1 else math.inf


def statistics(law: ReplicaLaw, places: Indices, totals: Mapping[str, Any]) -> Iterator[Statistic]:
    """Which ones there are depends on the law alone."""
    size, replicas = len(law.vectors), len(places)
    cells = {name: np.minimum(totals[name], len(joint) - 1) * size + places for name, joint in law.joint.items()}
    seen = {name: np.bincount(cells[name], minlength=law.joint[name].size).reshape(-1, size) for name in TOTALS}
    for is_indirect, family in ((False, means), (True, _second_moments)):
        for name, total, values in family(law):
            observed, expected = (values * seen[total]).sum() / replicas, (values * law.joint[total]).sum()
            surprise = replicas * rate_function(values, law.joint[total], observed)
            yield Statistic(name, observed, expected, surprise, is_indirect)
    for vector, hits, chance in zip(law.vectors, seen[TOTALS[0]].sum(axis=0), law.probability, strict=True):
        yield _share(f"the share of replicas with counts {vector.tolist()}", hits, replicas, chance)
    pairs = replicas // 2
    for name, joint in law.joint.items():
        chances, hits = joint.sum(axis=1).cumsum(), seen[name].sum(axis=1).cumsum()
        for k in range(len(joint) - 1):
            yield _share(f"the share of replicas with at most {k} {name}", hits[k], replicas, chances[k])
        ties, chance = (cells[name][: 2 * pairs : 2] == cells[name][1::2]).sum(), np.square(joint).sum()
        what = f"the share of neighbouring replicas with equal counts and {name}"
        yield _share(what, ties, pairs, chance)


def means(law: ReplicaLaw) -> Iterator[tuple[str, str, Any]]:
    """A name, the total whose joint law is needed, and the value at each [total, vector]."""
    if law.vectors.shape[1] > 1:
        yield "the mean size", TOTALS[0], law.vectors.sum(axis=1)
    for state, counts in enumerate(law.vectors.T):
        yield f"the mean count in state {state}", TOTALS[0], counts
    for name, joint in law.joint.items():
        yield f"the mean number of {name} (counted up to {len(joint) - 1})", name, np.arange(len(joint))[:, None]


def _second_moments(law: ReplicaLaw) -> Iterator[tuple[str, str, Any]]:
    """Like `means`. They are taken about the exact means, so a wrong mean moves them too."""
    for state, centred in enumerate((law.vectors - law.probability @ law.vectors).T):
        yield f"the mean square deviation of the count in state {state}", TOTALS[0], centred**2
        for name, joint in law.joint.items():
            k = np.arange(len(joint))[:, None]
            yield f"the covariance of {name} with the count in state {state}", name, (k - (k * joint).sum()) * centred


def rate_function(values: Any, chances: Floats, mean: float) -> float:
    """A lower bound on I(mean) for a statistic that takes these values with these chances."""
    values, chances = np.broadcast_to(values, chances.shape)[chances > 0], chances[chances > 0]
    if np.ptp(values) == 0:
        return 0.0
    excess = (values - mean) * np.sign(mean - values @ chances) / np.ptp(values)

    def log_bound(log_tilt: float) -> float:
        return np.logaddexp.reduce(math.exp(log_tilt) * excess + np.log(chances))

    return -minimize_scalar(log_bound, bounds=_LOG_TILTS, options={"xatol": 1e-3}).fun - _ROUNDING


def _share(name: str, hits: int, trials: int, chance: float) -> Statistic:
    share = hits / max(trials, 1)
    divergence = rel_entr(share, chance + _ROUNDING) + rel_entr(1 - share, 1 - chance + _ROUNDING)
    return Statistic(name, share, chance, trials * divergence)


def _places(law: ReplicaLaw, counts: Any) -> Indices:
    """The position of each replica's counts in `law.vectors`, or -1."""
    known = {tuple(vector): place for place, vector in enumerate(law.vectors.tolist())}
    return np.array([known.get(vector, -1) for vector in zip(*counts.T.tolist(), strict=True)])


def _impossible(law: ReplicaLaw, places: Indices, counts: Any, totals: Mapping[str, Any]) -> Iterator[str]:
    for replica in np.flatnonzero(places < 0)[:1]:
        yield f"replica {replica} has the counts {counts[replica].tolist()}, which the start cannot lead to"
    for name, joint in law.joint.items():
        chances = joint[np.minimum(totals[name], len(joint) - 1), places]
        for replica in np.flatnonzero((chances == 0) & (places >= 0))[:1]:
            outcome = f"the counts {counts[replica].tolist()} after {totals[name][replica]} {name}"
            yield f"replica {replica} has {outcome}, which cannot happen"


def _repeated_stretch(law: ReplicaLaw, counts: Any, totals: Mapping[str, Any], false_alarm: float) -> str | None:
    """Whether the first replicas come again, as they do if several start from one seed."""
    length = telling_length(law, false_alarm / len(counts))
    if 2 * length > len(counts):
        return None
    rows = np.column_stack([counts, *(totals[name] for name in TOTALS)])
    starts = np.arange(length, len(rows) - length + 1, dtype=np.int64)
    for offset in range(int(length)):
        starts = starts[(rows[starts + offset] == rows[offset]).all(axis=1)]
    if not len(starts):
        return None
    if (rows == rows[0]).all():
        return (
            "all are identical, though the law is random; does each start from the same seed, or does nothing happen?"
        )
    again = f"{starts[0]} to {starts[0] + length - 1}"
    return f"replicas {again} repeat replicas 0 to {length - 1}, so they are not independent"
