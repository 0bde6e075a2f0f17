"""Sensitivity matrices and finite changes of declared rates, over grids of parameters."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from yaglom.fast.arithmetic import compiled, fused, inlined, normalised, power_of_two
from yaglom.fast.batches import lie_within
from yaglom.fast.finite_floats import LEAST_FLOAT
from yaglom.fast.formula_grids import Formulas, Grid
from yaglom.models.errors import InputError
from yaglom.models.formulas import Formula
from yaglom.models.rationals import Rational
from yaglom.models.sensitivities import (
    Array,
    Declared,
    RateChanges,
    Sensitivities,
    not_positive,
    positive_values,
    read_comparison,
    read_coordinates,
    read_declared,
    read_point,
    read_sources_and_gaps,
    require_known,
)

# Nearer to -1 than this, an excess has lost too many digits of the ratio.
_FALLEN = -0.999
_VAST = 2.0**1000
_ATANH_SERIES = tuple(2 / k for k in range(21, 0, -2))
_ROOT_2, _LOG_2 = math.sqrt(2), math.log(2)

type Named = tuple[tuple[str, Formula], ...]
# Algebra on formulas costs far more than a small grid does.
_remembered = functools.lru_cache(maxsize=32)
_formulas = _remembered(Formulas)


def _elasticity(formula: Formula, name: str) -> Formula:
    """d log f/d log p. Terms that cancel do so here, exactly, and not later in floats."""
    top, bottom, p = Formula(formula.top), Formula(formula.bottom), Formula.variable(name)
    if name not in bottom.names:
        return p * top.partial(name) / top
    return p * (top.partial(name) * bottom - top * bottom.partial(name)) / (top * bottom)


@_remembered
def _with_slopes(rates: Named, names: tuple[str, ...]) -> Formulas:
    slopes = [(f"the sensitivity of {row} to {p}", _elasticity(rate, p)) for row, rate in rates for p in names]
    return Formulas([*rates, *slopes])


def _require_positive(names: Sequence[str], values: Array, grid: Grid) -> None:
    if not lie_within(values.ravel(), LEAST_FLOAT, math.inf):
        for index, row in np.argwhere(values.T <= 0):
            raise not_positive(names[row], grid.place(index))


def _positive_values(formulas: Mapping[str, Formula], grid: Grid) -> Array:
    values = _formulas(tuple(formulas.items())).over(grid)
    _require_positive(list(formulas), values, grid)
    return values


def _sensitivities(rates: Mapping[str, Formula], grid: Grid, names: tuple[str, ...]) -> Sensitivities:
    for name in names:
        if name in grid.fixed and grid.fixed[name] <= 0:
            raise not_positive(name, grid.place(0))
        if name not in grid.fixed and not grid.is_table_positive:
            _require_positive([name], grid.table[None, grid.varying.index(name)], grid)
    try:
        found = _with_slopes(tuple(rates.items()), names).over(grid)
    except InputError:
        # A rate of zero shows first as a slope that divides by it. Name the cause.
        _positive_values(rates, grid)
        raise
    values, matrix = found[: len(rates)], found[len(rates) :].reshape(len(rates), len(names), -1)
    _require_positive(list(rates), values, grid)
    return Sensitivities(tuple(rates), names, grid.leading(values), grid.leading(matrix))


def rate_sensitivity(kappa: Declared, P: Mapping[str, Any], coordinates: Sequence[str] | None = None) -> Sensitivities:
    """The matrix of (p_j/kappa_i) d kappa_i/d p_j, at a point or over a grid."""
    rates, names = read_declared(kappa, "kappa"), read_coordinates(coordinates, P)
    return _sensitivities(rates, Grid.read(P, len(rates) * len(names)), names)


def equilibrium_sensitivity(
    b: Declared, r: Declared, P: Mapping[str, Any], alpha: Any = 1, coordinates: Sequence[str] | None = None
) -> Sensitivities:
    """The same matrix for the bounds b_i/(alpha - r_i)."""
    (sources, gaps), names = read_sources_and_gaps(b, r, alpha), read_coordinates(coordinates, P)
    grid = Grid.read(P, len(sources) * len(names))
    _positive_values(sources | gaps, grid)
    return _sensitivities(_quotients(tuple(sources.items()), tuple(gaps.values())), grid, names)


@_remembered
def _quotients(sources: Named, gaps: tuple[Formula, ...]) -> dict[str, Formula]:
    return {name: source / gap for (name, source), gap in zip(sources, gaps, strict=True)}


def comparison_sensitivity(
    A_C: Any, A_K: Any, w: Declared, P: Mapping[str, Any], coordinates: Sequence[str] | None = None
) -> Sensitivities:
    """The sensitivities of the component rates of M = A_K A_C. The weights may depend on the parameters."""
    (cloning, motion, weights), names = read_comparison(A_C, A_K, w), read_coordinates(coordinates, P)
    grid = Grid.read(P, len(weights) * len(names))
    _positive_values(weights, grid)
    return _sensitivities(_component_rates((*cloning.flat,), (*motion.flat,), (*weights.values(),)), grid, names)


@_remembered
def _component_rates(A_C: tuple[Formula, ...], A_K: tuple[Formula, ...], w: tuple[Formula, ...]) -> dict[str, Formula]:
    row, cloning, motion = (np.array(entries).reshape(-1, len(w)) for entries in (w, A_C, A_K))
    return read_declared(((row - row @ motion @ cloning) / row)[0], "kappa")


@_remembered
def _excesses(rates: Named, start: tuple[tuple[str, Rational], ...]) -> tuple[Formulas, Array, int]:
    """Each rate over its own value at the start, then the others over the slowest's, less 1.

    Also the logarithms of those values, and the place of the slowest.
    """
    before = list(positive_values(dict(rates), dict(start)))
    slowest = before.index(min(before))
    pairs = [*zip(rates, before, strict=True), *((rate, min(before)) for rate in rates if rate is not rates[slowest])]
    logs = np.array([[math.log(int(base.numerator)) - math.log(int(base.denominator))] for base in before])
    return Formulas([(f"the change in {name}", rate / base - 1) for (name, rate), base in pairs]), logs, slowest


@inlined
def _log1p(excess: float) -> float:
    """From `_FALLEN` to `_VAST`. Unlike the library's, it vectorises."""
    doublings = normalised((1 + excess) * _ROOT_2, 0.0).imag
    rest = (1 + excess) * power_of_two(-doublings) - 1 if doublings else excess
    ratio, series = rest / (2 + rest), 0.0
    for coefficient in _ATANH_SERIES:
        series = fused(series, ratio * ratio, coefficient)
    return fused(doublings, _LOG_2, ratio * series)


@compiled
def _take_logarithms(excess: Array) -> None:
    for place in range(len(excess)):
        excess[place] = _log1p(excess[place])


def rate_changes(kappa: Declared, P: Mapping[str, Any], P_new: Mapping[str, Any]) -> RateChanges:
    """From the point P to a point or a grid `P_new`, which need only list the parameters that move."""
    rates, start = read_declared(kappa, "kappa"), read_point(P)
    grid, count = Grid.read(P_new, len(rates), "P_new"), len(rates)
    require_known(P_new, start, "P_new")
    if len(P_new) < len(start):
        grid = replace(grid, fixed={name: value for name, value in start.items() if name not in P_new} | grid.fixed)
    formulas, before, slowest = _excesses(tuple(rates.items()), tuple(start.items()))
    excess = formulas.over(grid)
    # A row for each rate and one for the least, which with one rate is that rate's own.
    changes = excess[: count + 1]
    for row in (slowest, *range(count + 1, len(excess))):
        np.minimum(changes[-1], excess[row], out=changes[-1])
    if lie_within(changes.ravel(), _FALLEN, _VAST):
        _take_logarithms(changes.ravel())
    else:
        # Only a rate that has fallen far can have stopped being positive.
        after = np.log(_positive_values(rates, grid))
        from_values = np.vstack([after - before, after.min(axis=0) - before[slowest]])[: len(changes)]
        changes = np.log1p(changes, out=from_values, where=changes > _FALLEN)
    return RateChanges(tuple(rates), grid.leading(changes[:count]), grid.leading(changes[-1])[()])
