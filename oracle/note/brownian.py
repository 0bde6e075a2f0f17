"""Theorem 4 on Brownian motion in a domain, and Lemma 5, on which it rests."""

import math
from functools import cache
from typing import Annotated, Any

import numpy as np

from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ZERO, Rational
from yaglom.oracle.balls import ExactPolynomial, Real, exact_number, real
from yaglom.oracle.checks.arguments import Array, Count, Law, Scalar, Shape, Vector, Whole
from yaglom.oracle.checks.comparisons import at_most, at_most_with_slack
from yaglom.oracle.checks.enclosures import enclose
from yaglom.oracle.checks.premises import positive, probability
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Statement
from yaglom.oracle.note.instances import accurate, smallest_constant, within_limits

MAX_KNOTS = 5_000
type Size = Annotated[int, Whole(0, math.inf)]


@statement("thm-brownian-uniform-bound", "theorem", "The scale of the error for Brownian motion in a domain")
def brownian_uniform_bound(
    rho: Vector,
    N_min: Size,
    N_max: Size,
    estimates: Annotated[Array, Shape("replicas")],
    target: Scalar,
    f_sup: Scalar = 1,
    C: Scalar | None = None,
) -> Statement:
    """At all times the L2 error is at most C |f| (sqrt(N_max)/N_min + sqrt(N_0)/sum(rho)), for some unknown C.

    `rho` holds each particle's distance from the boundary at the start, and `estimates` the mean of f over the
    particles in each replica of a simulation. The error is then a sample's, and so is the smallest C. The note's C
    cannot be had from its text, so the error is held against a bound only if you claim a C.
    """
    N_0 = len(rho)

    @cache
    def values() -> dict[str, Any]:
        error = real(((estimates - target) ** 2).sum() / len(estimates)).sqrt()
        scale = real(f_sup) * (Real(N_max).sqrt() / N_min + Real(N_0).sqrt() / real(rho.sum()))
        return {"sample error": error, "scale": scale, "smallest C for the sample": smallest_constant(error, scale)}

    def conclusions() -> Claims:
        per_depth, root = real(f_sup * N_0 / rho.sum()), Real(N_min).sqrt()
        simpler = (real(f_sup) * real(Rational(N_max, N_min)).sqrt() + per_depth) / root
        slack = ZERO if N_min == N_0 else per_depth * (1 / root - 1 / Real(N_0).sqrt())
        name = "scale <= |f| (sqrt(N_max/N_min) + 1/mean(rho)) / sqrt(N_min)"
        claims = {name: at_most_with_slack(values()["scale"], simpler, slack)}
        if C is not None:
            claims["sample error <= C scale"] = at_most(values()["sample error"], real(C) * values()["scale"])
        return claims

    hypotheses = {
        "2 <= N_min <= N_0 <= N_max": within_limits(N_min, N_0, N_max),
        "rho > 0": positive(rho),
        "f_sup bounds the estimates and the target": at_most(abs(np.append(estimates, target)), f_sup),
    }
    return Statement(hypotheses, conclusions, values)


def _inverse_moment(p: Array, a: Rational, N: int, power: int) -> Real:
    """E[S^−power] for the sum S of N copies, where power is 1 or 2, and below N.

    The density of S is a spline. Its N-th derivative is the N-fold convolution of the jumps of one density, so N
    integrations by parts leave an N-th antiderivative of x^−power at the knots.
    """
    width, degree = a / len(p), N - power
    jumps = ExactPolynomial([exact_number(jump / width) for jump in np.diff([ZERO, *p, ZERO])])
    knots = [(Real(jump), real(place * width)) for place, jump in enumerate((jumps**N).coeffs()) if place]
    return (-1) ** (degree + 1) * sum(jump * x**degree * x.log() for jump, x in knots) / math.factorial(degree)


@statement("lem-inverse-moment", "lemma", "The inverse moments of a sum of variables with a bounded density")
def inverse_moment(p: Law, N_min: Count, a: Scalar = 1) -> Statement:
    """For N_min independent R with a density below M on [0, a], E[1/sum R] <= 1/(c (N_min - 1)), with c = 1/(2M).

    The density is constant on equal bins, whose probabilities are p. The note prints N_min + 1, which is false. The
    corrected Theorem 1 needs the second inverse moment, which is bounded from N_min = 3 on.
    """
    refuse_above(MAX_KNOTS, N_min * len(p), "as N_min times the number of bins")

    @cache
    def values() -> dict[str, Any]:
        c, mean = a / (2 * len(p) * max(p)), accurate(lambda: _inverse_moment(p, a, N_min, 1))
        return {"c": c, "E[1/sum R]": mean, "printed bound": 1 / (c * (N_min + 1)), "smallest C": N_min * mean}

    def conclusions() -> Claims:
        c = values()["c"]
        claims = {
            "E[1/sum R] <= 1/(c (N_min - 1))": at_most(values()["E[1/sum R]"], 1 / (c * (N_min - 1))),
            "smallest C <= 2/c": at_most(values()["smallest C"], enclose(2 / c)),
        }
        if N_min >= 3:
            second = accurate(lambda: _inverse_moment(p, a, N_min, 2))
            claims["E[1/(sum R)^2] <= 1/(c^2 (N_min - 1)(N_min - 2))"] = at_most(
                second, 1 / (c**2 * (N_min - 1) * (N_min - 2))
            )
        return claims

    hypotheses = {"p is a probability": probability(p), "a > 0": positive(a), "N_min >= 2": at_most(2, N_min)}
    return Statement(hypotheses, conclusions, values)
