"""Exact linear algebra on arrays of rationals."""

from itertools import accumulate
from typing import Any

import numpy as np

from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ONE, ZERO
from yaglom.oracle.balls import ExactMatrix, exact_matrix
from yaglom.oracle.checks.algebraic import Exact, largest_real_root, rational
from yaglom.oracle.checks.arguments import Array
from yaglom.oracle.checks.limits import MAX_EXACT_BITS


def ones(size: int) -> Array:
    return np.full(size, ONE, dtype=object)


def diagonal(entries: Any) -> Array:
    matrix = np.full((len(entries), len(entries)), ZERO, dtype=object)
    np.fill_diagonal(matrix, entries)
    return matrix


def identity(size: int) -> Array:
    return diagonal(ones(size))


def from_flint(matrix: ExactMatrix) -> Array:
    return np.array([[rational(entry) for entry in row] for row in matrix.tolist()], dtype=object)


def refuse_long_power(base: Any, exponent: int, entries: int = 1) -> None:
    """Refuse to make so many entries of that power of a rational or a matrix, if they would be too long."""
    numerators, denominator = exact_matrix(np.atleast_2d(base).tolist()).numer_denom()
    bits = sum(int(part).bit_length() for part in (denominator, max(map(abs, numerators.entries()))))
    refuse_above(MAX_EXACT_BITS, bits * exponent * entries, f"bits of exact arithmetic for {exponent:,} steps")


def matrix_power(matrix: Array, exponent: int) -> Array:
    refuse_long_power(matrix, exponent, matrix.size)
    # Whole numbers over one denominator spare a greatest common divisor at every product.
    numerators, denominator = exact_matrix(matrix.tolist()).numer_denom()
    return from_flint(ExactMatrix(numerators**exponent) / denominator**exponent)


def orbit(matrix: Array, start: Array, steps: int) -> Array:
    """The stack of `start`, `matrix @ start`, and so on to the power `steps`. For a law, pass the transpose."""
    refuse_long_power(matrix, steps, start.size * steps)
    found = [start]
    for _ in range(steps):
        found.append(matrix @ found[-1])
    return np.array(found, dtype=object)


def polynomial_at(matrix: Array, coefficients: list[Exact]) -> Array:
    """The sum of coefficients[k] matrix^k."""
    powers = accumulate([matrix] * (len(coefficients) - 1), np.matmul, initial=identity(len(matrix)))
    return np.sum([power * coefficient for power, coefficient in zip(powers, coefficients, strict=True)], axis=0)


def solve(matrix: Array, right: Array) -> Array:
    """The vector x with `matrix @ x = right`. A singular matrix raises `ZeroDivisionError`."""
    return from_flint(exact_matrix(matrix.tolist()).solve(exact_matrix(right[:, None].tolist())))[:, 0]


def inverse(matrix: Array) -> Array:
    return from_flint(exact_matrix(matrix.tolist()).inv())


def rank(matrix: Array) -> int:
    return int(exact_matrix(matrix.tolist()).rank())


def largest_real_eigenvalue(matrix: Array) -> Exact:
    """For a nonnegative matrix this is the spectral radius, by the Perron–Frobenius theorem."""
    return largest_real_root(exact_matrix(matrix.tolist()).charpoly())


def reachable(kernel: Array) -> Array:
    """True at (x, y) if some power of the kernel, the zeroth included, has mass there."""
    paths = (kernel != 0) | np.eye(len(kernel), dtype=bool)
    for via in range(len(kernel)):
        paths |= np.outer(paths[:, via], paths[via])
    return paths


def squared_norms(vectors: Array) -> Any:
    """Along the last axis."""
    return (vectors * vectors).sum(axis=-1)
