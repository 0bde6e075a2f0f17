"""Many formulas over a grid of parameters. An entry that floats cannot be trusted with is done again in rationals."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from yaglom.fast.arithmetic import inlined
from yaglom.fast.finite_floats import finite_floats, rounded
from yaglom.models.caching import cached_njit
from yaglom.models.formulas import Formula, Monomial, Polynomial
from yaglom.models.rationals import ONE, Rational, exact_at
from yaglom.models.sensitivities import Array, at_grid_point, divides_by_zero, grid_shape

_BLOCK = 256
# A sum is trusted while it keeps this share of the size of its terms, which leaves about 11 digits.
_LEAST_SHARE = 2.0**-14
# While monomials and coefficients stay within 2 to the ± these powers, no sum or quotient leaves the float range.
_MONOMIAL_BITS, _COEFFICIENT_BITS = 340, 140


def _read_only(row: Array) -> Array:
    view = row.view()
    view.flags.writeable = False
    return view


@dataclass(frozen=True)
class Grid:
    """The parameters that are one number, held exactly, and a row of floats for each of the others."""

    shape: tuple[int, ...]
    fixed: dict[str, Rational]
    varying: dict[str, Array]

    @staticmethod
    def read(P: Mapping[str, Any], entries_per_point: int, name: str = "P") -> Grid:
        shape, fixed, varying = grid_shape(P, entries_per_point, name), {}, {}
        for key, values in P.items():
            if np.ndim(values):
                varying[key] = np.broadcast_to(finite_floats(values, f"{name}[{key!r}]"), shape).ravel()
            else:
                fixed[key] = exact_at(np.asarray(values, dtype=object).item(), f"{name}[{key!r}]")
        return Grid(shape, fixed, varying)

    def columns(self) -> tuple[Array, ...]:
        """numba compiles afresh for each length and kind of tuple, so this one is padded and read-only."""
        rows = [*self.varying.values(), *[np.empty(0)] * (16 - len(self.varying) % 16)]
        return tuple(map(_read_only, rows))

    def place(self, index: int) -> tuple[Any, ...]:
        return np.unravel_index(index, self.shape)

    def point(self, index: int) -> dict[str, Rational]:
        return self.fixed | {name: Rational(row.item(index)) for name, row in self.varying.items()}

    def leading(self, rows: Array) -> Array:
        """A view in which the last axis, over the points, has become the grid's axes in front."""
        return np.moveaxis(rows, -1, 0).reshape(self.shape + rows.shape[:-1])


@inlined
def _divide_sum(monomials: Array, terms: Array, factors: Array, inverse: Array, work: Array, out: Array) -> int:
    """out = inverse times a sum of terms, with NaN where too much cancels. It counts the NaNs."""
    last, doubts = len(terms) - 1, 0
    factor, row = factors[last], terms[last]
    if not last:
        for t in range(len(out)):
            value = factor * monomials[row, t] * inverse[t]
            out[t] = value
            doubts += value != value
        return doubts
    first_factor, first_row = factors[0], terms[0]
    for t in range(len(out)):
        term = first_factor * monomials[first_row, t]
        work[0, t], work[1, t] = term, abs(term)
    for slot in range(1, last):
        next_factor, next_row = factors[slot], terms[slot]
        for t in range(len(out)):
            term = next_factor * monomials[next_row, t]
            work[0, t] += term
            work[1, t] += abs(term)
    for t in range(len(out)):
        term = factor * monomials[row, t]
        total = work[0, t] + term
        value = total * inverse[t] if abs(total) >= _LEAST_SHARE * (work[1, t] + abs(term)) else np.nan
        out[t] = value
        doubts += value != value
    return doubts


@inlined
def _invert(values: Array, inverses: Array) -> None:
    for t in range(len(values)):
        inverses[t] = 1 / values[t] if values[t] != 0 else np.nan


# It allocates nothing, so it can do without the reference counts that would slow each slice.
@cached_njit(nogil=True, error_model="numpy", _nrt=False)
def _evaluate(
    columns: Any,
    limit: float,
    inverted: Array,
    products: Array,
    terms: Array,
    factors: Array,
    bottoms: Array,
    tops: Array,
    monomials: Array,
    inverses: Array,
    work: Array,
    out: Array,
) -> int:
    """Fill a row of `out` for each numerator, with NaN where in doubt, and count those places."""
    count, points, doubts = len(inverted), out.shape[1], 0
    for first in range(0, points, _BLOCK):
        width = min(_BLOCK, points - first)
        for k in range(count):
            given, plain = columns[k][first:], monomials[1 + 2 * k, :width]
            for t in range(width):
                size = abs(given[t])
                plain[t] = given[t] if (size == 0) | ((size < limit) & (size > 1 / limit)) else np.nan
            if inverted[k]:
                _invert(plain, monomials[2 + 2 * k])
        for k in range(len(products)):
            product, left, right = monomials[1 + 2 * count + k], monomials[products[k, 0]], monomials[products[k, 1]]
            for t in range(width):
                product[t] = left[t] * right[t]
        for k in range(len(bottoms)):
            span, total = slice(bottoms[k, 0], bottoms[k, 1]), work[2, :width]
            _divide_sum(monomials, terms[span], factors[span], inverses[0], work, total)
            _invert(total, inverses[1 + k])
        for k in range(len(tops)):
            span, row = slice(tops[k, 0], tops[k, 1]), out[k, first : first + width]
            doubts += _divide_sum(monomials, terms[span], factors[span], inverses[tops[k, 2]], work, row)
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
        bottoms = [self.span(bottom) for bottom in denominators[1:]]
        tops = [(*self.span(formula.top), denominators.index(formula.bottom)) for formula in formulas]
        used = {row for row, _ in self.terms}.union(*self.products)
        self.scratch_rows = (len(self.rows), len(denominators), 3)
        self.tables = (
            2.0 ** (_MONOMIAL_BITS / self.degree),
            np.array([self.rows[((name, -1),)] in used for name in names], dtype=bool),
            np.array(self.products, dtype=np.uint64).reshape(-1, 2),
            np.array([row for row, _ in self.terms], dtype=np.uint64),
            np.array([factor for _, factor in self.terms]),
            np.array(bottoms, dtype=np.int64).reshape(-1, 2),
            np.array(tops, dtype=np.int64),
        )

    def span(self, polynomial: Polynomial) -> tuple[int, int]:
        """Append the terms of a sum, and say where they lie."""
        start = len(self.terms)
        self.terms.extend((self.fold(polynomial) or {0: 0.0}).items())
        return start, len(self.terms)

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


@functools.lru_cache(maxsize=32)
def _program(formulas: tuple[Formula, ...], fixed: tuple[Any, ...], names: tuple[str, ...]) -> _Program:
    for formula in formulas:
        formula.require_values(dict(fixed) | dict.fromkeys(names))
    return _Program(formulas, dict(fixed), names)


def _scratch(rows: int) -> Array:
    """Rows of ones that start on cache lines."""
    flat = np.ones(rows * _BLOCK + 8)
    return flat[-flat.ctypes.data // 8 % 8 :][: rows * _BLOCK].reshape(rows, _BLOCK)


def evaluate(formulas: Sequence[tuple[str, Formula]], grid: Grid) -> Array:
    """A row for each named formula and a column for each point, all to a relative error of about 1e-11."""
    program = _program(tuple(formula for _, formula in formulas), tuple(grid.fixed.items()), tuple(grid.varying))
    out = np.empty((len(formulas), math.prod(grid.shape)))
    if _evaluate(grid.columns(), *program.tables, *map(_scratch, program.scratch_rows), out):
        doubtful = np.isnan(out)
        for index in np.flatnonzero(doubtful.any(axis=0)).tolist():
            point, place = grid.point(index), grid.place(index)
            for row in np.flatnonzero(doubtful[:, index]).tolist():
                name, formula = formulas[row]
                try:
                    out[row, index] = rounded(formula.at(point), name + at_grid_point(place))
                except ZeroDivisionError:
                    raise divides_by_zero(name, place) from None
    return out
