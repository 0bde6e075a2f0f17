"""Products with a sparse block on plain floats, and a linear solver that needs nothing else."""

import numpy as np
from numba import uint64

from yaglom.fast.arithmetic import compiled, dot, inlined, narrowed, summing, wide_form
from yaglom.fast.blocks import Block, Rows
from yaglom.fast.wide import Packed, Wide
from yaglom.models.entries import Floats, Indices

# The state of each row, where the rows start, and their columns.
type Pattern = tuple[Indices, Indices, Indices]

_LEAST_STATES = 500
_MOST_PRODUCTS = 20_000


def product_budget(block: Block) -> int:
    """How many products would take about as long as elimination, or 0 if so few are unlikely to do."""
    if block.is_dense or block.size < _LEAST_STATES:
        return 0
    jumps = block.matrix.nnz
    products = (1000 * jumps + 4 * block.width**3) / (0.7 * jumps + 4 * block.size)
    return int(min(products, _MOST_PRODUCTS, 1000 + 200 * block.levels)) if products > 10 * block.levels else 0


class Solver:
    """BiCGSTAB for x − Px + mean(x)·`deflation` = b. It promises nothing, so the caller must verify the answer.

    Gauss–Seidel preconditions it, which saves a third of the products at no cost. P has the pattern of R, or from
    the `left` of its transpose, and is given by its entries in the order of `scaled`.
    """

    def __init__(self, block: Block, left: bool, budget: int) -> None:
        matrix = block.matrix.T.tocsr() if left else block.matrix
        self.budget, self.lengths = budget, np.diff(matrix.indptr)
        # Rows of one length go together, so that the end of each is predicted. Then the odd follow the even, so that
        # no row waits for its neighbour.
        keys = 2 * self.lengths.clip(max=127).astype(np.uint8)
        keys[1::2] += 1
        self.order = np.argsort(keys, kind="stable")
        matrix = matrix[self.order]
        self.rows = Rows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data)
        self._pattern = (self.order.astype(np.uint32), *self.rows[:2])
        self._shadow = np.random.default_rng(0).random(block.size) - 0.5

    def scaled(self, by_column: Wide, by_row: Wide) -> Floats:
        return scaled_entries(self.rows, by_column.data, by_row.data[self.order], 0.0)

    def times(self, P: Floats, x: Floats) -> Floats:
        image = np.empty(len(x))
        self.budget -= 1
        _sweep(self._pattern, P, x, image, self._shadow, 0.0)
        return image

    def times_from_left(self, P: Floats, x: Floats) -> Floats:
        return _from_left(self._pattern, P, x)

    def normalise(self, P: Floats) -> Floats:
        """Divide each row by its sum, and give the sums."""
        self.budget -= 1
        return _normalise(self._pattern, P)

    def solve(self, P: Floats, b: Floats, allowed: Floats, deflation: Floats | None = None) -> Floats | None:
        """A solution whose residual seems to be within `allowed` in each entry, or None if the budget runs out."""
        deflation = np.zeros(len(b)) if deflation is None else deflation
        x, products = _bicgstab(self._pattern, P, deflation, b, 2 / allowed, self._shadow, self.budget)
        self.budget -= products
        return x if self.budget > 0 and np.isfinite(x).all() else None


@inlined
def row_product(starts: Indices, columns: Indices, values: Floats, x: Floats, row: int) -> float:
    total = 0.0
    for slot in range(uint64(starts[row]), uint64(starts[row + 1])):
        total += values[slot] * x[columns[slot]]
    return total


@compiled
def scaled_entries(rows: Rows, by_column: Packed, by_row: Packed, least: float) -> Floats:
    """Each rate times `by_column` over `by_row`, as a float between `least` and 1e210."""
    starts, columns, rates = rows
    values = np.empty(len(rates))
    for row in range(len(by_row)):
        inverse, exponent = 1 / by_row[row].real, by_row[row].imag
        for slot in range(uint64(starts[row]), uint64(starts[row + 1])):
            rate, weight = wide_form(rates[slot]), by_column[columns[slot]]
            value = narrowed(complex(rate.real * weight.real * inverse, rate.imag + weight.imag - exponent))
            values[slot] = min(max(value, least), 1e210)
    return values


@compiled
def _sweep(pattern: Pattern, P: Floats, x: Floats, image: Floats, source: Floats, weight: float) -> None:
    """image = Px + weight·source. If the image is x itself, that is a sweep of Gauss–Seidel."""
    order, starts, columns = pattern
    for row in range(len(order)):
        image[order[row]] = row_product(starts, columns, P, x, row) + weight * source[order[row]]


@compiled
def _from_left(pattern: Pattern, P: Floats, x: Floats) -> Floats:
    (order, starts, columns), image = pattern, np.zeros(len(x))
    for row in range(len(order)):
        for slot in range(uint64(starts[row]), uint64(starts[row + 1])):
            image[columns[slot]] += x[order[row]] * P[slot]
    return image


@compiled
def _normalise(pattern: Pattern, P: Floats) -> Floats:
    (order, starts, _), sums = pattern, np.empty(len(pattern[0]))
    for row in range(len(order)):
        total = 0.0
        for slot in range(uint64(starts[row]), uint64(starts[row + 1])):
            total += P[slot]
        for slot in range(uint64(starts[row]), uint64(starts[row + 1])):
            P[slot] /= total
        sums[order[row]] = total
    return sums


@summing
def _copy_and_sum(x: Floats, copy: Floats) -> float:
    total = 0.0
    for state in range(len(x)):
        copy[state] = x[state]
        total += x[state]
    return total


@compiled
def _apply(pattern: Pattern, P: Floats, deflation: Floats, x: Floats, image: Floats) -> None:
    _sweep(pattern, P, image, image, deflation, -_copy_and_sum(x, image) / len(x))
    for state in range(len(x)):
        image[state] = x[state] - image[state]


@compiled
def _bicgstab(
    pattern: Pattern, P: Floats, deflation: Floats, b: Floats, strictness: Floats, shadow: Floats, budget: int
) -> tuple[Floats, int]:
    size = len(b)
    x, r, v, t = np.zeros(size), np.zeros(size), np.empty(size), np.empty(size)
    _sweep(pattern, P, r, r, b, 1.0)
    p, rho = r.copy(), dot(shadow, r)
    for products in range(3, budget, 2):
        _apply(pattern, P, deflation, p, v)
        alpha = rho / dot(shadow, v) if rho else 0.0
        for i in range(size):
            r[i] -= alpha * v[i]
        _apply(pattern, P, deflation, r, t)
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
