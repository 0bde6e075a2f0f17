"""Many formulas over a grid of parameters. An entry that floats cannot be trusted with is done again in rationals."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import uint64

from yaglom.fast.arithmetic import compiled, inlined
from yaglom.fast.batches import lie_within
from yaglom.fast.finite_floats import GREATEST_FLOAT, LEAST_FLOAT, finite_floats, is_float_array, out_of_range, rounded
from yaglom.models.errors import AccuracyError
from yaglom.models.formulas import Formula, Monomial, Polynomial
from yaglom.models.rationals import ONE, Rational, exact_at
from yaglom.models.sensitivities import Array, at_grid_point, divides_by_zero, grid_shape

_BLOCK = 256
# A sum is trusted while it keeps this share of the size of its terms, which leaves about 11 digits.
_LEAST_SHARE = 2.0**-14
# While monomials and coefficients stay within 2 to the ± these powers, no sum or quotient leaves the float range.
_MONOMIAL_BITS, _COEFFICIENT_BITS = 340, 140


@dataclass(frozen=True)
class Grid:
    """The parameters that are one number, held exactly, and in `table` a row of floats for each of the `varying`."""

    shape: tuple[int, ...]
    fixed: dict[str, Rational]
    varying: tuple[str, ...]
    table: Array
    is_table_positive: bool

    @staticmethod
    def read(P: Mapping[str, Any], entries_per_point: int, name: str = "P") -> Grid:
        shape, fixed, varying = grid_shape(P, entries_per_point, name), {}, {}
        for key, values in P.items():
            if np.ndim(values):
                varying[key] = values if is_float_array(values) else finite_floats(values, f"{name}[{key!r}]")
            else:
                fixed[key] = exact_at(np.asarray(values, dtype=object).item(), f"{name}[{key!r}]")
        table = np.empty((len(varying), *shape))
        for row, values in enumerate(varying.values()):
            table[row] = values
        if not (is_positive := lie_within(table.ravel(), LEAST_FLOAT, GREATEST_FLOAT)):
            for key, values in varying.items():
                finite_floats(values, f"{name}[{key!r}]")
        return Grid(shape, fixed, tuple(varying), table.reshape(len(table), math.prod(shape)), is_positive)

    def place(self, index: int) -> tuple[Any, ...]:
        return np.unravel_index(index, self.shape)

    def point(self, index: int) -> dict[str, Rational]:
        return self.fixed | dict(zip(self.varying, map(Rational, self.table[:, index].tolist()), strict=True))

    def leading(self, rows: Array) -> Array:
        """A view in which the last axis, over the points, has become the grid's axes in front."""
        return rows.transpose(-1, *range(rows.ndim - 1)).reshape(self.shape + rows.shape[:-1])


@inlined
def _divide_sum(work: Array, terms: Array, factors: Array, span: Any, width: int, out: Array, at: int) -> int:
    """Write a sum of terms times an inverse to out[at:], with NaN where too much cancels, and count the NaNs.

    `span` is the first term, the last, and the row of the inverse. The last two rows of `work` hold running sums.
    """
    (first, last, inverse), total, size, doubts = span, len(work) - 2, len(work) - 1, 0
    factor, row = factors[last], terms[last]
    if first == last:
        for t in range(width):
            value = out[uint64(at + t)] = factor * work[row, t] * work[inverse, t]
            doubts += value != value
        return doubts
    first_factor, first_row = factors[first], terms[first]
    for t in range(width):
        term = first_factor * work[first_row, t]
        work[total, t], work[size, t] = term, abs(term)
    for slot in range(first + 1, last):
        next_factor, next_row = factors[slot], terms[slot]
        for t in range(width):
            term = next_factor * work[next_row, t]
            work[total, t] += term
            work[size, t] += abs(term)
    for t in range(width):
        term = factor * work[row, t]
        whole = work[total, t] + term
        value = whole * work[inverse, t] if abs(whole) >= _LEAST_SHARE * (work[size, t] + abs(term)) else np.nan
        out[uint64(at + t)] = value
        doubts += value != value
    return doubts


@inlined
def _inverse(value: float) -> float:
    return 1 / value if value != 0 else np.nan


@compiled
def _evaluate(
    table: Array, limit: float, inverted: Array, products: Array, terms: Array, factors: Array, sums: Array, out: Array
) -> int:
    """Fill a row of `out` for each of the last `sums`, with NaN where in doubt, and count those places.

    The sums before those are denominators. The rows of `work` are 1, each parameter and its inverse, the products, and
    the inverse of each denominator. A slice would cost a reference count, so there are none.
    """
    count, points, bottoms, doubts = len(table), out.shape[1], len(sums) - len(out), 0
    monomials, block = 1 + 2 * count + len(products), min(_BLOCK, points)
    work, flat = np.empty((monomials + bottoms + 2, block)), out.ravel()
    denominator = np.empty(block)
    for t in range(block):
        work[0, t] = 1.0
    for first in range(0, points, _BLOCK):
        width = min(_BLOCK, points - first)
        for k in range(count):
            for t in range(width):
                value = table[k, uint64(first + t)]
                is_tame = (value == 0) | ((abs(value) < limit) & (abs(value) > 1 / limit))
                work[1 + 2 * k, t] = value if is_tame else np.nan
            for t in range(width if inverted[k] else 0):
                work[2 + 2 * k, t] = _inverse(work[1 + 2 * k, t])
        for k in range(len(products)):
            product, left, right = 1 + 2 * count + k, products[k, 0], products[k, 1]
            for t in range(width):
                work[product, t] = work[left, t] * work[right, t]
        for k in range(len(sums)):
            span = sums[k, 0], sums[k, 1], monomials + sums[k, 2] - 1 if sums[k, 2] else 0
            if k >= bottoms:
                doubts += _divide_sum(work, terms, factors, span, width, flat, (k - bottoms) * points + first)
                continue
            _divide_sum(work, terms, factors, span, width, denominator, 0)
            for t in range(width):
                work[monomials + k, t] = _inverse(denominator[t])
    return doubts


class _Program:
    """The tables that `_evaluate` reads. Monomials and sums that several formulas share are computed once."""

    def __init__(self, formulas: Sequence[Formula], fixed: Mapping[str, Rational], names: Sequence[str]) -> None:
        self.fixed, self.degree = fixed, 1
        self.rows: dict[Monomial, int] = {(): 0}
        for name in names:
            self.rows |= {((name, 1),): len(self.rows), ((name, -1),): len(self.rows) + 1}
        self.products: list[tuple[int, int]] = []
        self.terms: list[tuple[int, float]] = []
        # The first denominator is 1, and needs no work.
        denominators = list(dict.fromkeys([Formula.constant(ONE).bottom, *(formula.bottom for formula in formulas)]))
        bottoms = [(*self.span(bottom), 0) for bottom in denominators[1:]]
        tops = [(*self.span(formula.top), denominators.index(formula.bottom)) for formula in formulas]
        used = {row for row, _ in self.terms}.union(*self.products)
        self.tables = (
            2.0 ** (_MONOMIAL_BITS / self.degree),
            np.array([self.rows[((name, -1),)] in used for name in names], dtype=bool),
            np.array(self.products, dtype=np.uint64).reshape(-1, 2),
            np.array([row for row, _ in self.terms], dtype=np.uint64),
            np.array([factor for _, factor in self.terms]),
            np.array(bottoms + tops, dtype=np.int64),
        )

    def span(self, polynomial: Polynomial) -> tuple[int, int]:
        """Append the terms of a sum, and give the places of its first and its last."""
        start = len(self.terms)
        self.terms.extend((self.fold(polynomial) or {0: 0.0}).items())
        return start, len(self.terms) - 1

    def row(self, monomial: Monomial) -> int:
        if monomial not in self.rows:
            (name, power), half = monomial[0], int(monomial[0][1] / 2)
            halves = (monomial[:1], monomial[1:]) if len(monomial) > 1 else (((name, half),), ((name, power - half),))
            self.products.append((self.row(halves[0]), self.row(halves[1])))
            self.rows[monomial] = len(self.rows)
            self.degree = max(self.degree, sum(abs(power) for _, power in monomial))
        return self.rows[monomial]

    def fold(self, polynomial: Polynomial) -> dict[int, float]:
        """The coefficient of each row, once the fixed parameters have been put in exactly."""
        totals: dict[int, Rational] = {}
        for monomial, coefficient in polynomial:
            row = self.row(tuple(pair for pair in monomial if pair[0] not in self.fixed))
            if any(power < 0 and self.fixed.get(name) == 0 for name, power in monomial):
                return {0: math.nan}
            factors = (self.fixed[name] ** power for name, power in monomial if name in self.fixed)
            totals[row] = totals.get(row, 0) + math.prod(factors, start=coefficient)
        limit = (2 * ONE) ** _COEFFICIENT_BITS
        return {row: float(c) if not c or 1 / limit < abs(c) < limit else math.nan for row, c in totals.items()}


@dataclass(frozen=True, eq=False)
class Formulas:
    """Formulas with the name of each. Keep the object, and its program is kept too."""

    named: Sequence[tuple[str, Formula]]

    def over(self, grid: Grid) -> Array:
        """A row for each formula and a column for each point, all to a relative error of about 1e-11."""
        program = _program(self, tuple(grid.fixed.items()), grid.varying)
        out = np.empty((len(self.named), grid.table.shape[1]))
        if _evaluate(grid.table, *program.tables, out):
            doubtful = (divmod(place, out.shape[1]) for place in np.flatnonzero(np.isnan(out)).tolist())
            for row, index in sorted(doubtful, key=lambda place: place[1]):
                out[row, index] = _exact_value(self.named[row][0], self.named[row][1], grid, index)
        return out


@functools.lru_cache(maxsize=32)
def _program(formulas: Formulas, fixed: tuple[Any, ...], names: tuple[str, ...]) -> _Program:
    for _, formula in formulas.named:
        formula.require_values(dict(fixed) | dict.fromkeys(names))
    return _Program([formula for _, formula in formulas.named], dict(fixed), names)


def _exact_value(name: str, formula: Formula, grid: Grid, index: int) -> float:
    try:
        return rounded(formula.at(grid.point(index)), name)
    except ZeroDivisionError:
        raise divides_by_zero(name, grid.place(index)) from None
    except AccuracyError:
        raise out_of_range(name + at_grid_point(grid.place(index))) from None
