"""Singular values and directions of a sensitivity matrix. Their squares are algebraic, so the checks are exact."""

import functools
from itertools import dropwhile
from typing import Annotated, Any

import mpmath
import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ONE, ZERO
from yaglom.models.sensitivities import Conditioning, SingularDirections, read_tolerance
from yaglom.oracle.balls import ExactPolynomial, Real, exact_matrix, precision, to_mpf
from yaglom.oracle.chapter.declarations import Functions, PerParameter, Point, values_at
from yaglom.oracle.chapter.germs import ray, slope
from yaglom.oracle.chapter.sensitivity import positive_rates, rate_sensitivity
from yaglom.oracle.checks.algebraic import Exact, coefficients, divided, largest_real_root
from yaglom.oracle.checks.arguments import Array, Grouped, Reading, Shape, exact_arguments, given_together
from yaglom.oracle.checks.comparisons import all_of, at_most, equal
from yaglom.oracle.checks.enclosures import enclose, reported
from yaglom.oracle.checks.limits import RESULT_BITS
from yaglom.oracle.checks.matrices import identity, largest_real_eigenvalue, polynomial_at, rank, squared_norms
from yaglom.oracle.checks.premises import positive
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Statement

# The cost of exact singular vectors climbs steeply with their length.
MAX_EXACT_COORDINATES = 40
type SensitivityMatrix = Annotated[Array, Shape("q", "s")]


class _Matrices(Shape):
    """One matrix, or a grid of them on leading axes."""

    def __init__(self) -> None:
        super().__init__("q", "s")

    def complete(self, given: Array) -> Array:
        self.axes = (*(f"grid axis {axis}" for axis in range(given.ndim - 2)), "q", "s")
        return given


def _smaller_gram(M: Array) -> Array:
    """MM' and M'M have the same positive eigenvalues."""
    return M @ M.T if len(M) < M.shape[1] else M.T @ M


def _squares_polynomial(M: Array) -> ExactPolynomial:
    """Its roots are the squares of the positive singular values."""
    characteristic = exact_matrix(_smaller_gram(M).tolist()).charpoly()
    return ExactPolynomial(list(dropwhile(lambda coefficient: coefficient == 0, characteristic.coeffs())))


def squared_spectral_norm(M: Array) -> Exact:
    return largest_real_eigenvalue(_smaller_gram(M))


def _least_positive_square(M: Array) -> Exact:
    return -largest_real_root(_squares_polynomial(M)(ExactPolynomial([0, -1])))


def _singular_values(M: Array, tolerance: Any = ZERO) -> list[Real]:
    """Balls around those that are certainly above `tolerance` times the largest, in falling order."""
    roots = [root.real.sqrt() for root, times in _squares_polynomial(M).complex_roots() for _ in range(times)]
    roots.sort(key=lambda root: root.mid(), reverse=True)
    return [root for root in roots if root > enclose(tolerance) * roots[0]]


def conditioning(M_kappa: Any, tolerance: Any = 0) -> Conditioning:
    """The rank, the enclosed singular values and cond_+ of a matrix, or of each one in a grid.

    Singular values up to `tolerance` times the largest count as zero, which suits a matrix that has been rounded.
    """
    matrices, cut = _Matrices().read(M_kappa, "M_kappa", Reading()), read_tolerance(tolerance)
    grid = matrices.shape[:-2]
    ranks, numbers = np.zeros(grid, dtype=np.int64), np.full(grid, ONE, dtype=object)
    values = np.full((*grid, min(matrices.shape[-2:])), ZERO, dtype=object)
    with precision(RESULT_BITS):
        for place in np.ndindex(grid):
            sigma = _singular_values(matrices[place], cut)
            ranks[place] = len(sigma)
            for i, value in enumerate(sigma):
                values[(*place, i)] = reported(value)
            if sigma:
                numbers[place] = reported(sigma[0] / sigma[-1])
    return Conditioning(ranks[()], values, numbers[()])


@exact_arguments
def singular_directions(M_kappa: SensitivityMatrix, tolerance: Any = 0) -> SingularDirections:
    """The decomposition in mpmath numbers, with ‖Mv - sigma u‖ below 1e-40 of the least sigma. The rank is exact."""
    with precision(RESULT_BITS):
        sigma = _singular_values(M_kappa, read_tolerance(tolerance))
        spread = int(mpmath.mag(to_mpf(sigma[0] / sigma[-1]))) if sigma else 0
    context = mpmath.MPContext()
    context.prec = RESULT_BITS + spread
    rounded = [[context.fdiv(int(entry.numerator), int(entry.denominator)) for entry in row] for row in M_kappa]
    U, S, V = context.svd_r(context.matrix(rounded), full_matrices=True)
    detached = np.frompyfunc(lambda entry: mpmath.mp.make_mpf(entry._mpf_), 1, 1)
    left, right = (detached(np.array(rows.tolist(), dtype=object)) for rows in (U.T, V))
    values, r = detached(np.array(list(S), dtype=object)), len(sigma)
    return SingularDirections(values[:r], left[:r], right[:r], right[r:])


def _orthogonal_basis(vectors: Array) -> Array:
    """Gram–Schmidt without the square roots."""
    basis: list[tuple[Array, Any]] = []
    for vector in vectors:
        for known, inverse_square in basis:
            vector = vector - known * ((vector @ known) * inverse_square)
        if (square := vector @ vector) != 0:
            basis.append((vector, 1 / square))
    return np.array([vector for vector, _ in basis], dtype=object).reshape(len(basis), vectors.shape[1])


def kernel_basis(M: Array) -> Array:
    """Orthogonal rational rows that span the kernel: what the axes add to the rows of M."""
    rows = _orthogonal_basis(M)
    return _orthogonal_basis(np.vstack([rows, identity(M.shape[1])]))[len(rows) :]


def _eigenspaces(G: Array) -> list[tuple[Exact, Array, int]]:
    """For each irreducible factor but x of the minimal polynomial: a root, its orthogonal eigenvectors, the degree.

    An identity that is rational in one root holds at the other roots of its factor too.
    """
    minimal, spaces = exact_matrix(G.tolist()).minpoly(), []
    for factor, _ in minimal.factor()[1]:
        if (root := largest_real_root(factor)) != 0:
            # The rows of minimal(G)/(G - root) span the eigenspace.
            quotient, _ = divided(coefficients(minimal), root)
            spaces.append((root, _orthogonal_basis(polynomial_at(G, quotient)), factor.degree()))
    return spaces


@statement("thm-svd-rate-matrix", "theorem", "What each direction does to the rates", singular_directions)
def singular_decomposition(
    M_kappa: SensitivityMatrix | None = None, kappa: Grouped[Functions] = None, P: Grouped[Point] = None
) -> Statement:
    """A matrix of rank r has r orthogonal pairs with Mv = sigma u, and a kernel of dimension s - r.

    Give the matrix, or the rates `kappa` and a point P. Then the rates are also moved along the kernel.
    """
    has_rates = given_together(kappa=kappa, P=P)
    if has_rates == (M_kappa is not None):
        raise InputError("give either M_kappa, or kappa and P")

    @functools.cache
    def matrix() -> Any:
        return rate_sensitivity(kappa, P).matrix if has_rates else M_kappa

    def conclusions() -> Claims:
        M = matrix()
        refuse_above(MAX_EXACT_COORDINATES, M.shape[1], "columns in an exact decomposition")
        (q, s), r, kernel = M.shape, rank(M), kernel_basis(M)
        # Each row of v is a multiple of a right singular vector, and its row of `image` that multiple of sigma u.
        spaces = [(square, v, v @ M.T, conjugates) for square, v, conjugates in _eigenspaces(M.T @ M)]
        claims = {
            "there are r singular pairs": equal(sum(len(v) * conjugates for _, v, _, conjugates in spaces), r),
            "dim ker = s - r": all_of(equal(kernel @ M.T, 0), equal(len(kernel), s - r)),
            "s - r >= s - q": at_most(s - q, len(kernel)),
        }
        if spaces:
            claims["sigma > 0"] = all_of(*(positive(square) for square, *_ in spaces))
            claims["Mv = sigma u and M'u = sigma v"] = all_of(
                *(equal(image @ M, v * square) for square, v, image, _ in spaces)
            )
            claims["the u are orthonormal when the v are"] = all_of(
                *(equal(image @ image.T, np.diag(squared_norms(v) * square)) for square, v, image, _ in spaces)
            )
        if has_rates and len(kernel):
            # p(1 + tv) and p exp(tv) agree to first order.
            moves = [ray(P, {name: P[name] * step for name, step in zip(P, v, strict=True)}) for v in kernel]
            changes = np.array([slope(values_at(kappa, moved)) for moved in moves])
            claims["the kernel leaves the rates still to first order"] = equal(changes, 0)
        return claims

    def constants() -> dict[str, Any]:
        return {"rank": rank(matrix()), "sigma": _singular_values(matrix()), "kernel": kernel_basis(matrix())}

    hypotheses = {"P > 0": positive(list(P.values())), "kappa > 0": positive_rates(kappa, P)} if has_rates else {}
    return Statement(hypotheses, conclusions, constants)


@statement("prop-condition-number-rate", "proposition", "Conditioning away from the kernel", conditioning)
def restricted_conditioning(M_kappa: SensitivityMatrix, v: PerParameter) -> Statement:
    """A change v that is orthogonal to the kernel is stretched by a factor between sigma_r and sigma_1."""
    kernel = kernel_basis(M_kappa)

    def conclusions() -> Claims:
        stretched, length = squared_norms(M_kappa @ v), squared_norms(v)
        claims = {
            "sigma_r^2 |v|^2 <= |Mv|^2": at_most(_least_positive_square(M_kappa) * length, stretched),
            "|Mv|^2 <= sigma_1^2 |v|^2": at_most(stretched, squared_spectral_norm(M_kappa) * length),
        }
        if len(kernel):
            claims["another change moves the rates alike"] = equal(M_kappa @ (v + kernel[0]), M_kappa @ v)
        return claims

    def constants() -> dict[str, Any]:
        sigma = _singular_values(M_kappa)
        return {"sigma_1": sigma[0], "sigma_r": sigma[-1], "cond_+": sigma[0] / sigma[-1]}

    hypotheses = {"r >= 1": at_most(1, rank(M_kappa)), "v is orthogonal to the kernel": equal(kernel @ v, 0)}
    return Statement(hypotheses, conclusions, constants)
