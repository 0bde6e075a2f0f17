"""Sensitivity matrices and finite changes of declared rates, over grids of parameters."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from yaglom.fast.formula_grids import Grid, evaluate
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


@functools.lru_cache(maxsize=4096)
def _elasticity(formula: Formula, name: str) -> Formula:
    """d log f/d log p. Terms that cancel do so here, exactly, and not later in floats."""
    top, bottom, p = Formula(formula.top), Formula(formula.bottom), Formula.variable(name)
    if name not in bottom.names:
        return p * top.partial(name) / top
    return p * (top.partial(name) * bottom - top * bottom.partial(name)) / (top * bottom)


def _require_positive(names: Sequence[str], values: Array, grid: Grid) -> None:
    if values.min() <= 0:
        index, row = np.argwhere(values.T <= 0)[0]
        raise not_positive(names[row], grid.place(index))


def _positive_values(formulas: Mapping[str, Formula], grid: Grid) -> Array:
    values = evaluate(list(formulas.items()), grid)
    _require_positive(list(formulas), values, grid)
    return values


def _sensitivities(rates: Mapping[str, Formula], grid: Grid, names: tuple[str, ...]) -> Sensitivities:
    for name in names:
        _require_positive([name], np.atleast_2d(grid.varying[name] if name in grid.varying else grid.fixed[name]), grid)
    slopes = [(f"the sensitivity of {row} to {p}", _elasticity(rate, p)) for row, rate in rates.items() for p in names]
    try:
        values, matrix = np.split(evaluate([*rates.items(), *slopes], grid), [len(rates)])
    except InputError:
        # A rate of zero shows first as a slope that divides by it. Name the cause.
        _positive_values(rates, grid)
        raise
    _require_positive(list(rates), values, grid)
    matrix = matrix.reshape(len(rates), len(names), -1)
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
    bounds = {name: source / gap for (name, source), gap in zip(sources.items(), gaps.values(), strict=True)}
    return _sensitivities(bounds, grid, names)


def comparison_sensitivity(
    A_C: Any, A_K: Any, w: Declared, P: Mapping[str, Any], coordinates: Sequence[str] | None = None
) -> Sensitivities:
    """The sensitivities of the component rates of M = A_K A_C. The weights may depend on the parameters."""
    (cloning, motion, weights), names = read_comparison(A_C, A_K, w), read_coordinates(coordinates, P)
    grid, row = Grid.read(P, len(weights) * len(names)), np.array(list(weights.values()))
    _positive_values(weights, grid)
    return _sensitivities(read_declared((row - row @ motion @ cloning) / row, "kappa"), grid, names)


@functools.lru_cache(maxsize=4096)
def _excess(rate: Formula, base: Rational) -> Formula:
    return rate / base - 1


def _logarithms(excess: Array, values: Callable[[], Array], bases: Sequence[Rational]) -> Array:
    """log(value/base), from the excess over the base unless the value has fallen far below it."""
    if excess.min() > _FALLEN:
        return np.log1p(excess, out=excess)
    log_bases = np.array([[math.log(int(base.numerator)) - math.log(int(base.denominator))] for base in bases])
    return np.log1p(excess, out=np.log(values()) - log_bases, where=excess > _FALLEN)


def rate_changes(kappa: Declared, P: Mapping[str, Any], P_new: Mapping[str, Any]) -> RateChanges:
    """From the point P to a point or a grid `P_new`, which need only list the parameters that move."""
    rates, start = read_declared(kappa, "kappa"), read_point(P)
    grid = Grid.read(P_new, len(rates), "P_new")
    require_known(P_new, start, "P_new")
    grid = replace(grid, fixed={name: value for name, value in start.items() if name not in P_new} | grid.fixed)
    before = list(positive_values(rates, start))
    bases = [*before, *[min(before)] * len(rates)]
    pairs = zip([*rates.items()] * 2, bases, strict=True)
    excess = evaluate([(f"the change in {name}", _excess(rate, base)) for (name, rate), base in pairs], grid)
    # Only a rate that has fallen far can have stopped being positive.
    after = functools.cache(lambda: _positive_values(rates, grid))
    change = _logarithms(excess[: len(rates)], after, before)
    least = excess[len(rates) :].min(axis=0, keepdims=True)
    of_minimum = _logarithms(least, lambda: after().min(axis=0), [min(before)])[0]
    return RateChanges(tuple(rates), grid.leading(change), grid.leading(of_minimum)[()])
