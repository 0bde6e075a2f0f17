"""Arnoldi's method for the Perron vector of an operator whose vector is near all ones."""

from collections.abc import Callable

import numpy as np

from yaglom.fast.arithmetic import compiled, minus_dot, subtract_multiple
from yaglom.models.entries import Floats


class SmallGapError(ArithmeticError):
    """The operator mixes too slowly for products alone."""


def perron_vector(
    apply: Callable[[Floats], Floats], size: int, most_steps: int, tolerance: float, least_gap: float = 0.0
) -> Floats:
    """A positive guess, which the caller must verify: a small residual in norm says nothing of small entries.

    Raises `SmallGapError` as soon as a second eigenvalue shows within the relative `least_gap` of the first.
    """
    basis, hessenberg = np.empty((most_steps + 1, size)), np.zeros((most_steps + 1, most_steps))
    basis[0] = size**-0.5
    coefficients = np.ones(1)
    for step in range(1, most_steps + 1):
        basis[step] = apply(basis[step - 1])
        hessenberg[: step + 1, step - 1] = _orthonormalise(basis.ravel(), size, step)
        if not np.isfinite(hessenberg[: step + 1, step - 1]).all():
            break
        values, vectors = np.linalg.eig(hessenberg[:step, :step])
        best = np.argmax(values.real)
        coefficients = vectors[:, best].real
        if np.count_nonzero(np.abs(values - values[best]) < least_gap * abs(values[best])) > 1:
            raise SmallGapError
        if hessenberg[step, step - 1] * abs(vectors[-1, best]) <= tolerance * abs(values[best]):
            break
    vector = np.abs(np.einsum("i,ij->j", coefficients, basis[: len(coefficients)]))
    return np.maximum(vector, 1e-20 * vector.max())


@compiled
def _orthonormalise(basis: Floats, size: int, count: int) -> Floats:
    """Gram–Schmidt on the vector after the first `count`, twice over. Gives its column of the Hessenberg matrix."""
    column, new = np.zeros(count + 1), count * size
    for _ in range(2):
        for old in range(count):
            overlap = -minus_dot(0.0, basis, old * size, basis, new, size)
            subtract_multiple(basis[new:], 0, basis[:new], old * size, size, overlap)
            column[old] += overlap
    norm = column[count] = np.sqrt(-minus_dot(0.0, basis, new, basis, new, size))
    if norm > 0:
        for place in range(new, new + size):
            basis[place] /= norm
    return column
