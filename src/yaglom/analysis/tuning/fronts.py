"""A Pareto front: floats refine a sample, and the oracle confirms each point and compares them again."""

import numpy as np

from yaglom import fast, oracle
from yaglom.analysis.tuning.search import SAMPLE_POINTS, Referee, Sample, floats, screened_sample
from yaglom.models.entries import Floats, Indices
from yaglom.oracle.chapter.rechecks import Recheck

MOST_FRONT_POINTS = 40
_PARENTS = 400
# The spread of each generation around its parents, in widths of the ranges.
_SPREADS = 0.2 * 0.65 ** np.arange(14)


def _spaced(table: Floats, count: int) -> Indices:
    """The best row in each column, and then again and again the row farthest from those chosen."""
    if len(table) <= count:
        return np.arange(len(table))
    scaled = (table - table.min(axis=0)) / np.maximum(np.ptp(table, axis=0), 1e-300)
    chosen, distance = list(scaled.argmax(axis=0)), np.full(len(table), np.inf)
    for index in range(count):
        if index == len(chosen):
            chosen.append(distance.argmax())
        distance = np.minimum(distance, ((scaled - scaled[chosen[index]]) ** 2).sum(axis=1))
    return np.unique(chosen)


def _optimal(sample: Sample, signs: dict[str, int], count: int) -> Indices:
    rows = np.flatnonzero(sample.screened.feasible)
    if not len(rows):
        return rows
    table = np.column_stack([sample.screened.quantities[name][rows] for name in signs])
    direction = np.array(list(signs.values()))
    # In a continuum, a gain past the fifth digit is not worth a point of the front.
    mantissas, exponents = np.frexp(table)
    compared = table if sample.is_complete else np.ldexp(mantissas.round(5), exponents)
    optimal = fast.pareto_optimal(compared * direction, ["max"] * len(signs))
    table, first = np.unique(table[optimal], axis=0, return_index=True)
    # Points are spaced as they will be drawn.
    for column in table.T:
        column[:] = np.log(column) if needs_logarithms(column) else column
    return rows[optimal][first[_spaced(table * direction, count)]]


def needs_logarithms(values: Floats) -> bool:
    return bool(0 < 30 * values.min() < values.max())


def _refined(referee: Referee, sample: Sample, signs: dict[str, int], best: Recheck | None) -> Sample:
    axes, rng = referee.screen.problem.axes, np.random.default_rng(0)
    for spread in _SPREADS:
        rows, points = _optimal(sample, signs, _PARENTS), {}
        size = len(rows) + (best is not None)
        if not size:
            break
        first, second = rng.integers(size, size=(2, SAMPLE_POINTS))
        # Half of the children also move along a line through two parents, which follows an active constraint.
        second = np.where(rng.random(SAMPLE_POINTS) < 0.5, first, (first + 1 + second % 8) % size)
        mix, noise = rng.uniform(-0.5, 1.5, SAMPLE_POINTS), spread * rng.random(SAMPLE_POINTS) ** 2
        for name, axis in axes.items():
            parents = np.append(sample.points[name][rows], [] if best is None else floats(best.P)[name])
            shares = axis.share(parents)
            moved = shares[first] + mix * (shares[second] - shares[first]) + noise * rng.standard_normal(SAMPLE_POINTS)
            points[name] = np.append(parents, axis.snapped(axis.along(moved.clip(0, 1))))
        sample = screened_sample(referee.screen, points, size + SAMPLE_POINTS)
    return sample


def pareto_front(referee: Referee, sample: Sample, names: list[str], best: Recheck | None) -> list[Recheck]:
    """Confirmed points of which none improves on another, by the first quantity. `best` competes with them."""
    signs = {name: referee.screen.problem.quantities[name].direction for name in names}
    if not sample.is_complete:
        sample = _refined(referee, sample, signs, best)
    confirmed = [] if best is None else [best]
    for row in _optimal(sample, signs, MOST_FRONT_POINTS):
        attempts = (referee.check(sample.point(row), digits) for digits in (5, 17))
        confirmed += [found] if (found := next((each for each in attempts if not each.failed), None)) else []
    by_values = {tuple(found.quantities[name] for name in names): found for found in reversed(confirmed)}
    if not by_values:
        return []
    optimal = oracle.pareto_optimal(list(by_values), ["max" if sign > 0 else "min" for sign in signs.values()])
    return [by_values[values] for values in sorted(v for v, keep in zip(by_values, optimal, strict=True) if keep)]
