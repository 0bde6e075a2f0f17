"""Concentration from a logarithmic Sobolev inequality, on correlated Gaussians, where both sides have closed forms."""

import math
from typing import Annotated, Any

import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.oracle.balls import Real
from yaglom.oracle.chapter.coefficients import dobrushin_coefficient, total_variation
from yaglom.oracle.chapter.displacement import no_longer_than
from yaglom.oracle.chapter.harris import count_invariant_laws, invariant_law
from yaglom.oracle.checks.arguments import Array, Count, Grouped, Matrix, PositiveCount, Scalar, Shape, Vector
from yaglom.oracle.checks.comparisons import all_of, at_most, below, equal
from yaglom.oracle.checks.enclosures import enclose, exp
from yaglom.oracle.checks.limits import MAX_KERNEL_STATES
from yaglom.oracle.checks.matrices import identity, largest_real_eigenvalue, matrix_power, squared_norms
from yaglom.oracle.checks.premises import positive
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement


def gaussian_lsi_constant(Sigma: Array) -> Any:
    """The largest rho for which N(0, Sigma) satisfies the inequality: the inverse of its largest variance."""
    largest = largest_real_eigenvalue(Sigma)
    return 1 / largest if largest > 0 else math.inf


def gaussian_tail(variance: Rational, t: Rational) -> Real | Rational:
    """The chance that a centred Gaussian is at least t > 0 from zero."""
    return enclose(t**2 / (2 * variance)).sqrt().erfc() if variance else ZERO


def concentration_bound(rho: Rational, N: int, L: Rational, t: Rational) -> Real:
    return 2 * exp(-rho * N * t**2 / (2 * L**2))


@statement("thm-convergence-lsi-concentration", "theorem", "A joint LSI concentrates swarm averages")
def lsi_concentration(
    Sigma: Matrix,
    N: PositiveCount,
    rho: Scalar,
    L: Scalar,
    t: Scalar,
    gradient: Grouped[Vector] = None,
    slope: Annotated[Array, Shape("d")] | None = None,
    clip: Scalar | None = None,
) -> Statement:
    """Under N(0, Sigma) with LSI constant rho, an observable with |grad F|^2 <= L^2/N has Gaussian tails.

    F is linear with the given `gradient`, or is the average over N walkers of a linear function with the given `slope`.
    `clip` bounds it to [-clip, clip]; without that, F is the limit of its clipped forms.
    """
    refuse_above(MAX_KERNEL_STATES, len(Sigma), "coordinates in Sigma")
    if (gradient is None) == (slope is None):
        raise InputError("give either gradient or slope")
    if slope is not None and N * len(slope) != len(Sigma):
        raise InputError(f"Sigma must have N d = {N * len(slope)} rows, not {len(Sigma)}")
    direction = gradient if slope is None else np.tile(slope, N) / N
    variance = direction @ Sigma @ direction

    def conclusions() -> Claims:
        tail = ZERO if clip is not None and t > clip else gaussian_tail(variance, t)
        claims = {"tail bound": at_most(tail, concentration_bound(rho, N, L, t))}
        if clip is None:
            claims["log-MGF over theta^2 <= L^2/(2 rho N)"] = at_most(variance / 2, L**2 / (2 * rho * N))
        if slope is not None:
            claims["an average has |grad F|^2 <= L^2/N"] = at_most(squared_norms(direction), L**2 / N)
        return claims

    hypotheses: Hypotheses = {
        "Sigma is symmetric": equal(Sigma, Sigma.T),
        "Sigma has no negative eigenvalue": lambda: at_most(largest_real_eigenvalue(-Sigma), 0),
        "the joint law has LSI constant rho": lambda: at_most(rho, gaussian_lsi_constant(Sigma)),
        "rho, L, t, clip > 0": positive(rho, L, t, ONE if clip is None else clip),
    }
    if slope is None:
        hypotheses["|grad F|^2 <= L^2/N"] = at_most(squared_norms(direction), L**2 / N)
    else:
        hypotheses["|slope| <= L"] = no_longer_than(slope, abs(L))
    return Statement(hypotheses, conclusions)


def _order_of_limits(N: int, n: int) -> Claims:
    """At each step one of the N walkers draws a fair sign. This follows a single walker, which starts at plus."""

    def kernel(chance_to_draw: Rational) -> Array:
        return (1 - chance_to_draw) * identity(2) + chance_to_draw / 2

    P, start = kernel(ONE / N), identity(2)[0]
    return {
        "in n steps a walker's law moves by at most n/2N": at_most(
            total_variation(matrix_power(P, n)[0], start), Rational(n, 2 * N)
        ),
        "yet at each N it mixes, and ends 1/2 away": all_of(
            below(dobrushin_coefficient(P), 1), equal(total_variation(invariant_law(P), start), ONE / 2)
        ),
        "the limit in N has two invariant laws": equal(count_invariant_laws(kernel(ZERO)), 2),
    }


@statement("rem-convergence-concentration-inputs", "remark", "One walker's LSI constant does not serve for the swarm")
def marginal_constant_fails(N: PositiveCount = 100, t: Scalar = "1/2", n: Count = 10) -> Statement:
    """N copies of one standard Gaussian each have LSI constant 1, yet their clipped average does not concentrate.

    In a second swarm, a walker's law after n steps has one limit as N grows first, and another as n grows first.
    """
    refuse_above(MAX_KERNEL_STATES, N, "walkers")
    Sigma, average = np.full((N, N), ONE), np.full(N, ONE / N)

    def conclusions() -> Claims:
        tail, marginal = gaussian_tail(average @ Sigma @ average, t), gaussian_lsi_constant(Sigma[:1, :1])
        return {
            "the bound with the marginal constant is below the tail": below(
                concentration_bound(marginal, N, ONE, t), tail
            ),
            "the joint constant is only 1/N": equal(gaussian_lsi_constant(Sigma), ONE / N),
            **_order_of_limits(N, n),
        }

    hypotheses = {
        "0 < t <= 1, where F is clipped": all_of(positive(t), at_most(t, 1)),
        "N t^2 >= 4": at_most(4, N * t**2),
    }
    return Statement(hypotheses, conclusions)
