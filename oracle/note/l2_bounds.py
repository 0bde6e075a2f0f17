"""Theorem 1, and the bounds that are linear and uniform in time."""

import math
from functools import cache, reduce
from typing import Any

import numpy as np

from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.oracle.balls import Real, real
from yaglom.oracle.checks.arguments import Array, Count, Scalar, Vector
from yaglom.oracle.checks.comparisons import all_of, at_most, equal, is_true
from yaglom.oracle.checks.enclosures import enclose
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement
from yaglom.oracle.note.instances import Model, Population, Process, smallest_constant
from yaglom.oracle.note.many_to_one import variance_constant

MAX_HORIZON = 200


def one_step_constant(model: Model) -> Real:
    """2·exp(g)·√K, where g bounds the growth of the mass and K the variance over one unit of time."""
    return 2 * real(max(ZERO, *(model.b - model.kill))).exp() * variance_constant(model, ONE).sqrt()


def _alphas(model: Model, f: Array, T: Rational) -> list[Real]:
    """alpha_t(f) at the whole times before T."""
    refuse_above(MAX_HORIZON, T, "as T")
    return [model.alpha(f, Rational(t)) for t in range(math.ceil(T))]


def _sums(population: Population, f: Array, T: Rational) -> tuple[Any, Any]:
    """The sum in (5) with the L² norm of 1/(√Nₛ·m̂ₛ(h)), and with its mean. A term 0·∞ is 0."""
    system, alphas = population.system, _alphas(population.model, f, T)
    if all(alpha == 0 for alpha in alphas):
        return ZERO, ZERO
    laws, masses = system.laws([Rational(s) for s in range(int(T))]), system.counts @ population.model.h
    occurs = ~(laws == 0).all(axis=0)
    if (masses[occurs] == 0).any():
        return math.inf, math.inf
    inverse = np.sqrt(enclose(system.sizes[occurs])) / masses[occurs]
    return alphas[::-1] @ np.sqrt(laws[:, occurs] @ np.square(inverse)), alphas[::-1] @ (laws[:, occurs] @ inverse)


@statement("thm-l2-bound", "theorem", "An L2 error bound that sums over time")
def l2_bound(
    L: Process,
    m_0: Vector,
    N_min: Count,
    N_max: Count,
    T: Scalar,
    f: Vector,
    b: Vector | None = None,
    kappa: Vector | None = None,
    C: Scalar | None = None,
) -> Statement:
    """The L2 error is at most C times the sum over s < T of alpha_(T-s-1)(f) times the L2 norm of sqrt(N_s)/m_s(h).

    The note prints the mean in place of that norm, which is false for any C free of N_max, and gives no C. Unless you
    claim another, C is the one that the variance of the weighted particles yields: 2 without branching.
    """
    population = Population(model := Model(L, b, kappa), m_0, N_min, N_max)

    @cache
    def values() -> dict[str, Any]:
        (total, as_printed), error = _sums(population, f, T), population.error(f, T)
        return {
            "h": model.h,
            "error": error,
            "sum": total,
            "C": one_step_constant(model) if C is None else C,
            "smallest C": smallest_constant(error, total),
            "smallest C for the printed form": smallest_constant(error, as_printed),
        }

    def conclusions() -> Claims:
        total = values()["sum"]
        bound = total if isinstance(total, float) else enclose(values()["C"]) * enclose(total)
        return {"error <= C sum": at_most(values()["error"], bound)}

    hypotheses = {**population.premises, "T is a whole number from 1 up": all_of(at_most(1, T), equal(T % 1, 0))}
    return Statement(hypotheses, conclusions, values)


@statement("cor-linear-uniform-bounds", "corollary", "Error bounds that are linear and uniform in time")
def linear_and_uniform_bounds(
    L: Process,
    m_0: Vector,
    N_min: Count,
    N_max: Count,
    T: Scalar,
    f: Vector,
    b: Vector | None = None,
    kappa: Vector | None = None,
) -> Statement:
    """If inf h > 0, the L2 error is at most C T |f| / sqrt(N_min), and if alpha(f) is summable, C_f / sqrt(N_min).

    The note claims every T > 0, but the first bound fails as T tends to 0. The constants come from Theorem 1. C_f is
    checked with the terms of its series before T alone, which asks for more.
    """
    population = Population(model := Model(L, b, kappa), m_0, N_min, N_max)

    @cache
    def values() -> dict[str, Any]:
        error, unit = population.error(f, T), 1 / Real(N_min).sqrt()
        per_step = one_step_constant(model) / reduce(Real.min, model.h)
        # There are ceil(T) steps, which is below 2T.
        found = {
            "error": error,
            "C": 2 * per_step,
            "smallest C": smallest_constant(error, real(T * max(abs(f))) * unit),
        }
        if model.long_run.forgets(f):
            found |= {"C_f up to T": per_step * sum(_alphas(model, f, T)), "smallest C_f": error / unit}
        return found

    def conclusions() -> Claims:
        found = values()
        scaled = found["error"] * Real(N_min).sqrt()
        claims = {"sqrt(N_min) error <= C T |f|": at_most(scaled, found["C"] * real(T * max(abs(f))))}
        if "C_f up to T" in found:
            claims["sqrt(N_min) error <= C_f"] = at_most(scaled, found["C_f up to T"])
        return claims

    hypotheses: Hypotheses = {
        **population.premises,
        "T >= 1": at_most(1, T),
        "inf h > 0": lambda: is_true(model.long_run.keeps_up),
    }
    return Statement(hypotheses, conclusions, values)
