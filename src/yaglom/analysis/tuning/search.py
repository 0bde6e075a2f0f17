"""Finding the best point: a sample of the ranges, an ascent from its best, and an outer search over whole values."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
lazy from scipy.stats import qmc

from yaglom.analysis.tuning.ascent import Ascent, Landscape, Point, ascend
from yaglom.fast.tuning import Screen, Screened
from yaglom.models.entries import Floats
from yaglom.models.rationals import Rational
from yaglom.models.tuning.axes import Axis
from yaglom.models.tuning.problems import HAS_VALUE
from yaglom.oracle.chapter.rechecks import Recheck, recheck

SAMPLE_POINTS = 4096
MOST_COMPARED = 100_000
_MOST_REFUSALS = 1_000
_FEW_COMBINATIONS = 12
_BLOCK = 8192
# A point with fewer digits is preferred if it gives up less than this share of the target.
_NEGLIGIBLE = Rational(1, 10**10)


@dataclass(frozen=True, eq=False)
class Sample:
    """Points by column, and what floats make of them. It `is_complete` if it holds every allowed point."""

    points: dict[str, Floats]
    screened: Screened
    is_complete: bool = False

    def __len__(self) -> int:
        return len(self.screened.feasible)

    def point(self, row: int) -> Point:
        return {name: float(column[row]) for name, column in self.points.items()}


def screened_sample(screen: Screen, points: Mapping[str, Floats], count: int, is_complete: bool = False) -> Sample:
    """With weights for each point. Blocks keep the memory small."""
    weights, parts = [], []
    for first in range(0, count, _BLOCK):
        block, size = (
            {name: column[first : first + _BLOCK] for name, column in points.items()},
            min(_BLOCK, count - first),
        )
        weights.append(screen.weights(block, size))
        parts.append(screen.at(block | weights[-1], size))

    def joined(groups: list[dict[str, Any]]) -> dict[str, Any]:
        return {name: np.concatenate([group[name] for group in groups]) for name in groups[0]}

    quantities, margins, holds = (
        joined([getattr(part, name) for part in parts]) for name in ("quantities", "margins", "holds")
    )
    found = Screened(quantities, margins, holds, np.concatenate([part.feasible for part in parts]))
    return Sample({**points, **joined(weights)}, found, is_complete)


def spread_points(axes: Mapping[str, Axis], count: int) -> dict[str, Floats]:
    """Points that fill the ranges evenly, faces included. So do the first of them, however few."""
    shares = (1.1 * qmc.Sobol(len(axes), scramble=False).random(count) - 0.05).clip(0, 1)
    return {name: axis.spread(column) for (name, axis), column in zip(axes.items(), shares.T, strict=True)}


def first_sample(screen: Screen) -> Sample:
    """Every combination if there are few enough, and otherwise an even spread."""
    axes = screen.problem.axes
    count = math.prod(len(axis.values) if axis.values else MOST_COMPARED + 1 for axis in axes.values())
    if count <= MOST_COMPARED:
        grids = np.meshgrid(*(np.array(axis.values, dtype=float) for axis in axes.values()), indexing="ij")
        return screened_sample(
            screen, {name: grid.ravel() for name, grid in zip(axes, grids, strict=True)}, count, True
        )
    return screened_sample(screen, spread_points(axes, SAMPLE_POINTS), SAMPLE_POINTS)


def failures(sample: Sample) -> dict[str, int]:
    """How many of the points break each condition, and how many have no value and no other fault."""
    margins, holds = sample.screened.margins, sample.screened.holds
    broken = {name: ~holds[name] & ~np.isnan(margins[name]) for name in holds}
    broken[HAS_VALUE] = ~np.any([sample.screened.feasible, *broken.values()], axis=0)
    return {name: int(mask.sum()) for name, mask in broken.items() if mask.any()}


@dataclass(eq=False)
class Referee:
    """Nothing that floats propose is reported until the oracle has confirmed it here."""

    screen: Screen
    checked: int = 0
    reasons: Counter[str] = field(default_factory=Counter)

    def check(self, P: Mapping[str, Any], digits: int = 17) -> Recheck:
        problem = self.screen.problem
        found = recheck(problem, {name: axis.nearest(P[name], digits) for name, axis in problem.all_axes.items()})
        self.checked += 1
        self.reasons.update(found.failed)
        return found

    def with_weights(self, P: Mapping[str, Any]) -> dict[str, Any]:
        columns = {name: np.array([float(P[name])]) for name in self.screen.problem.axes}
        return {**P, **{name: float(weight[0]) for name, weight in self.screen.weights(columns, 1).items()}}


@dataclass(eq=False)
class Search:
    referee: Referee
    target: str
    progress: Callable[[str], None]
    best: Recheck | None = None
    stop: str | None = None
    ascents: int = 0

    def __post_init__(self) -> None:
        self.screen, self.problem = self.referee.screen, self.referee.screen.problem
        self.weights = list(self.problem.weight_axes) * self.problem.needs_decrement
        self.continuous = [name for name, axis in self.problem.axes.items() if axis.values is None] + self.weights
        self.discrete = {name: axis for name, axis in self.problem.axes.items() if axis.values and axis.low < axis.high}
        self.tried: set[tuple[Any, ...]] = set()

    def score(self, found: Recheck) -> Any:
        """Of two points with one value of the target, the cheaper is better."""
        direction = self.problem.quantities[self.target].direction
        return direction * found.quantities[self.target], -found.quantities.get("cost", 0)

    def offer(self, ascent: Ascent) -> bool:
        """Keep the last point of the path that the oracle confirms, if it is the best so far."""

        def candidates() -> Iterator[tuple[Point, str]]:
            *earlier, end = ascent.path
            yield end, ascent.stop
            yield from ((P, ascent.stop) for P in Landscape(self.screen, end, self.continuous, None).nudges())
            yield from ((P, "refused by the oracle") for P in reversed(earlier))

        for P, stop in candidates():
            if not (found := self.referee.check(P)).failed:
                if is_best := self.best is None or self.score(found) > self.score(self.best):
                    self.best, self.stop = found, stop
                return is_best
        return False

    def ascend_from(self, start: Point) -> bool:
        """With the discrete parameters held at their nearest values. Each combination of them is tried once."""
        held = {name: float(axis.nearest(start[name])) for name, axis in self.discrete.items()}
        if (key := tuple(held.values())) in self.tried:
            return False
        self.tried.add(key)
        self.ascents += 1
        return self.offer(ascend(self.screen, start | held, self.continuous, self.target))

    def ranked(self, sample: Sample) -> Any:
        """The feasible rows from the best on, and then the others from the nearest to feasible."""
        found = sample.screened
        gain = self.problem.quantities[self.target].direction * found.quantities[self.target]
        shortfall = sum(
            (np.nan_to_num(-margin, nan=1e6).clip(0, 1e6) for margin in found.margins.values()), np.zeros(len(gain))
        )
        shortfall = np.where(found.feasible, -1, np.nan_to_num(shortfall, nan=1e12))
        return np.lexsort((found.quantities.get("cost", gain), -gain, shortfall))

    def select(self, sample: Sample, order: Any) -> None:
        """The first of the rows that the oracle confirms, and those that floats cannot tell from it."""
        gains, reached = sample.screened.quantities[self.target], math.nan
        for row in order[sample.screened.feasible[order]][:_MOST_REFUSALS]:
            if self.best is not None and not abs(gains[row] - reached) <= 1e-13 * abs(reached):
                return
            if self.offer(Ascent([sample.point(row)], "no feasible ascent")):
                reached = gains[row]

    def walk(self) -> None:
        """Move each discrete parameter in strides that double, until neither neighbour of any is better."""
        has_moved = True
        while has_moved and self.best is not None:
            has_moved = False
            for (name, axis), sign in product(self.discrete.items(), (-1, 1)):
                values, stride = axis.values or (), 1
                while stride:
                    place = min(max(axis.place(self.best.P[name]) + sign * stride, 0), len(values) - 1)
                    is_better = self.ascend_from(floats(self.best.P | {name: values[place]}))
                    has_moved, stride = has_moved or is_better, 2 * stride if is_better else int(stride > 1)

    def explore(self, start: Point) -> None:
        """Few combinations of discrete values are all tried. Many are relaxed to intervals, and rounded after."""
        self.tried.clear()
        lists = [axis.values or () for axis in self.discrete.values()]
        if math.prod(map(len, lists)) <= _FEW_COMBINATIONS:
            for values in product(*lists):
                self.ascend_from(start | floats(dict(zip(self.discrete, values, strict=True))))
            return
        relaxed = ascend(self.screen, start, [*self.continuous, *self.discrete], self.target).path[-1]
        self.progress("trying whole values")
        self.ascend_from(relaxed)
        for (name, axis), sign in product(self.discrete.items(), (-1, 1)):
            allowed = axis.values or ()
            place = min(max(axis.place(relaxed[name]) + sign, 0), len(allowed) - 1)
            self.ascend_from(relaxed | {name: float(allowed[place])})
        self.walk()

    def tidy(self) -> None:
        """Prefer even weights and short decimals, where the oracle finds them as good."""
        if self.best is None:
            return
        least = self.score(self.best)[0] - _NEGLIGIBLE * abs(self.score(self.best)[0])
        for digits in range(2, 18):
            rounded = {name: axis.nearest(self.best.P[name], digits) for name, axis in self.problem.all_axes.items()}
            for P in (self.referee.with_weights(rounded), rounded)[: 1 + bool(self.weights)]:
                if (
                    not (found := self.referee.check(P, digits if self.weights else 17)).failed
                    and self.score(found)[0] >= least
                ):
                    self.best = found
                    return

    def run(self, sample: Sample, start: Point | None) -> None:
        order = self.ranked(sample)
        self.select(sample, order)
        first = sample.point(order[0]) if self.best is None else floats(self.best.P)
        if not sample.is_complete:
            self.progress("ascending from the best point")
            for point in (first, *([self.referee.with_weights(start)] if start else [])):
                self.explore(point)
        elif self.weights:
            self.ascend_from(first)
        self.tidy()


def floats(P: Mapping[str, Any]) -> Point:
    return {name: float(value) for name, value in P.items()}
