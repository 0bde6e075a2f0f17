"""What an audit can claim of a step, and how a claim's record builds up over a run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.gas import Gas

type Role = Literal["rule", "hypothesis", "conclusion"]
type Kind = Literal["pathwise", "expectation"]

# Past this, only some evenly spaced walkers are compared with all, so that a step's cost stays linear.
MOST_PAIR_COORDINATES = 4_000_000
_STAKES = np.array([0.9, *0.5 ** np.arange(1, 11)])


class Cases(NamedTuple):
    """Which of a step's cases fail a path-wise claim, and perhaps each one's walker and its size over its bound."""

    failed: Mask
    walkers: Indices | None = None
    ratios: Floats | None = None


@dataclass(frozen=True, eq=False)
class Claim:
    """`test` takes a `Scene` that has all of `needs`. A claim in expectation gives scores, and any other `Cases`.

    Scores have a row for each independent case. If the claim is true, each is at least -1 and has mean at most 0.
    `excluded` says why the parameters rule the claim out, if they do. `may_fail` marks a hypothesis that a faultless
    run can break, and `is_optional` a claim whose `needs` a right program may have no way to record.
    """

    test: Callable[[Any], Any]
    label: str
    role: Role
    text: str
    needs: tuple[str, ...]
    unit: str = "walkers"
    kind: Kind = "pathwise"
    excluded: Callable[[Gas], str | None] = lambda gas: None
    may_fail: bool = False
    is_optional: bool = False


def claim(label: str, role: Role, text: str, needs: str, **options: Any) -> Callable[[Callable[[Any], Any]], Claim]:
    return lambda test: Claim(test, label, role, text, tuple(needs.split()), **options)


def among(chosen: Mask, failed: Mask, ratios: Floats | None = None) -> Cases:
    return Cases(failed[chosen], chosen.nonzero()[0], None if ratios is None else ratios[chosen])


def thinned(walkers: Indices, coordinates_each: int, step: int) -> Any:
    """The choice moves on with the step, so that each walker has its turn."""
    stride = min(len(walkers) * coordinates_each // MOST_PAIR_COORDINATES + 1, len(walkers) or 1)
    return walkers[step % stride :: stride]


def whole_step(failed: Any, walker: int | None = None) -> Cases:
    return Cases(np.array([failed], dtype=bool), None if walker is None else np.array([walker]))


def both_ways(*scores: Floats) -> Floats:
    """Scores between -1 and 1 whose mean should be exactly 0."""
    return np.column_stack([*scores, *(-score for score in scores)])


def mean_at_most(value: float, bound: float) -> Floats:
    """The score of a nonnegative value whose mean should be at most `bound`."""
    return np.array([[value / bound - 1]])


class Place(NamedTuple):
    step: int
    walker: int | None


@dataclass(eq=False)
class Tally:
    """A claim's record. A conclusion that is false where a hypothesis failed is `excused`, and is not a failure."""

    claim: Claim
    checked: int = 0
    failures: int = 0
    excused: int = 0
    first: Place | None = None
    worst_ratio: float | None = None
    missing: tuple[str, ...] = ()
    excluded: str | None = None
    _log_wealth: Any = 0.0

    def add_cases(self, step: int, cases: Cases, is_excused: bool) -> bool:
        """Whether any of them is a failure."""
        self.checked += len(cases.failed)
        if not (count := int(np.count_nonzero(cases.failed))):
            return False
        if is_excused:
            self.excused += count
            return False
        self.failures += count
        self.first = self.first or Place(step, None if cases.walkers is None else int(cases.walkers[cases.failed][0]))
        if cases.ratios is not None:
            self.worst_ratio = max(self.worst_ratio or 0.0, float(cases.ratios[cases.failed].max()))
        return True

    def add_scores(self, step: int, scores: Floats, false_alarm: float) -> None:
        """Bet a fixed share of a unit of wealth on each score, at several stakes.

        If the claim is true, the mean wealth is a nonnegative supermartingale. By Ville's inequality the chance that it
        ever reaches 1/false_alarm is at most false_alarm, whatever the run's length and its dependence on the past.
        """
        self.checked += len(scores)
        if self.failures:
            return
        self._log_wealth = self._log_wealth + np.log1p(scores[..., None] * _STAKES).sum(axis=0)
        if np.exp(self._log_wealth).mean() * false_alarm >= 1:
            self.failures, self.first = 1, Place(step, None)
