"""Products with a sparse block on plain floats, and a linear solver that needs nothing else."""

from typing import Any

import numpy as np
from numba import uint64

from yaglom.fast.arithmetic import compiled, dot, inlined, narrowed, summing
from yaglom.fast.blocks import Block, Rows
from yaglom.fast.wide import Packed
from yaglom.models.entries import Floats, Indices

_LEAST_STATES = 500
_MOST_PRODUCTS = 20_000


def product_budget(block: Block) -> int:
    """How many products would take about as long as elimination, or 0 if so few are unlikely to do."""
    if block.is_dense or block.size < _LEAST_STATES:
        return 0
    jumps = len(block.edges.rates)
    products = (1000 * jumps + 4 * block.width**3) / (0.7 * jumps + 4 * block.size)
    return int(min(products, _MOST_PRODUCTS, 1000 + 200 * block.levels)) if products > 10 * block.levels else 0


class Solver:
    """BiCGSTAB for x − Px + mean(x)·`deflation` = b. It promises nothing, so the caller must verify the answer."""

    def __init__(self, rows: Rows, budget: int) -> None:
        self.rows, self.budget = rows, budget
        self._shadow = np.random.default_rng(0).random(len(rows.starts) - 1) - 0.5

    def times(self, P: Floats, x: Floats) -> Floats:
        self.budget -= 1
        return _product(self.rows.starts, self.rows.columns, P, x)

    def solve(self, P: Floats, b: Floats, allowed: Floats, deflation: Floats | None = None) -> Floats | None:
        """A solution whose residual seems to be within `allowed` in each entry, or None if the budget runs out."""
        matrix = (self.rows.starts, self.rows.columns, P, np.zeros(len(b)) if deflation is None else deflation)
        x, products = _bicgstab(matrix, b, 1 / allowed, self._shadow, self.budget)
        self.budget -= products
        return x if self.budget > 0 and np.isfinite(x).all() else None


@inlined
def row_product(starts: Indices, columns: Indices, values: Floats, x: Floats, row: int) -> float:
    total = 0.0
    for slot in range(uint64(starts[row]), uint64(starts[row + 1])):
        total += values[slot] * x[columns[slot]]
    return total


@compiled
def _product(starts: Indices, columns: Indices, values: Floats, x: Floats) -> Floats:
    image = np.empty(len(x))
    for row in range(len(x)):
        image[row] = row_product(starts, columns, values, x, row)
    return image


@compiled
def scaled_entries(rows: tuple[Indices, Indices, Packed], by_column: Packed, by_row: Packed, least: float) -> Floats:
    """Each rate times `by_column` over `by_row`, as a float between `least` and 1e210."""
    starts, columns, rates = rows
    values = np.empty(len(rates))
    for row in range(len(by_row)):
        inverse, exponent = 1 / by_row[row].real, by_row[row].imag
        for slot in range(uint64(starts[row]), uint64(starts[row + 1])):
            rate, weight = rates[slot], by_column[columns[slot]]
            value = narrowed(complex(rate.real * weight.real * inverse, rate.imag + weight.imag - exponent))
            values[slot] = min(max(value, least), 1e210)
    return values


@compiled
def _apply(matrix: Any, x: Floats, image: Floats) -> None:
    starts, columns, values, deflation = matrix
    mean = _total(x) / len(x)
    for row in range(len(x)):
        image[row] = x[row] - row_product(starts, columns, values, x, row) + mean * deflation[row]


@summing
def _total(x: Floats) -> float:
    total = 0.0
    for index in range(len(x)):
        total += x[index]
    return total


@compiled
def _bicgstab(matrix: Any, b: Floats, strictness: Floats, shadow: Floats, budget: int) -> tuple[Floats, int]:
    size = len(b)
    x, r, p, v, t = np.zeros(size), b.copy(), b.copy(), np.empty(size), np.empty(size)
    rho = dot(shadow, r)
    for products in range(2, budget, 2):
        _apply(matrix, p, v)
        alpha = rho / dot(shadow, v) if rho else 0.0
        for i in range(size):
            r[i] -= alpha * v[i]
        _apply(matrix, r, t)
        square = dot(t, t)
        omega, too_large = dot(t, r) / square if square else 0.0, 0
        for i in range(size):
            x[i] += alpha * p[i] + omega * r[i]
            r[i] -= omega * t[i]
            too_large += abs(r[i]) * strictness[i] > 1
        if not too_large:
            return x, products
        rho, previous = dot(shadow, r), rho
        beta = rho / previous * alpha / omega
        for i in range(size):
            p[i] = r[i] + beta * (p[i] - omega * v[i])
    return x, max(budget, 0)
