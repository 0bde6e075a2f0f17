"""The weighted particles are unbiased, and their variance gives a bound that grows exponentially in time."""

from functools import cache
from typing import Any

import numpy as np

from yaglom.models.rationals import Rational
from yaglom.oracle.balls import Real, real
from yaglom.oracle.checks.arguments import Array, Count, Scalar, Vector
from yaglom.oracle.checks.comparisons import at_most, equal, is_true
from yaglom.oracle.checks.enclosures import enclose
from yaglom.oracle.checks.premises import nonnegative
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Statement
from yaglom.oracle.note.instances import Model, Population, Process, smallest_constant

_VARIANCE_FACTOR, _VARIANCE_RATE = Rational(21, 10), Rational(5, 2)


def variance_constant(model: Model, T: Rational) -> Real:
    """K = 1 + 2.1(exp(2.5‖b‖T) − 1), for which Var(W m_T(g)) ≤ K·N₀·sup‖Qₜg‖² over t ≤ T."""
    return 1 + real(_VARIANCE_FACTOR) * real(_VARIANCE_RATE * max(model.b) * T).expm1()


def weighted_drift(population: Population) -> Array:
    """The rate at which the mean of W·m changes, per unit of W: [vector of counts, state]."""
    counts, rows = population.system.counts, population.system.generator(1)
    return np.array([np.array(list(row.values()), dtype=object) @ counts[list(row)] for row in rows])


@statement("thm-many-to-one", "theorem", "The weighted particles have the mean of the semigroup")
def many_to_one(
    L: Process,
    m_0: Vector,
    N_min: Count,
    N_max: Count,
    T: Scalar,
    f: Vector,
    b: Vector | None = None,
    kappa: Vector | None = None,
) -> Statement:
    """E[W m_T(f)] = m_0 Q_T f, where a resampling multiplies W by 1 - 1/N_min and a selection by 1 + 1/N_max.

    The first conclusion is exact, and gives the identity on this model for every T and f.
    """
    population = Population(model := Model(L, b, kappa), m_0, N_min, N_max)

    @cache
    def values() -> dict[str, Any]:
        weighted = population.system.laws([T], power=1)[0] @ enclose(population.system.counts @ f)
        return {"E[W m_T(f)]": weighted, "m_0 Q_T f": enclose(m_0) @ model.Q(T) @ enclose(f)}

    def conclusions() -> Claims:
        return {
            "W m drifts as m A at every vector of counts": equal(
                weighted_drift(population), population.system.counts @ model.A
            ),
            "the enclosures of both sides overlap": is_true(Real.overlaps(*values().values())),
        }

    return Statement({**population.premises, "T >= 0": nonnegative(T)}, conclusions, values)


@statement("thm-exponential-l2-bound", "theorem", "An L2 error bound that is exponential in time")
def exponential_l2_bound(
    L: Process,
    m_0: Vector,
    N_min: Count,
    N_max: Count,
    T: Scalar,
    f: Vector,
    b: Vector | None = None,
    kappa: Vector | None = None,
    C: Scalar | None = None,
    c: Scalar | None = None,
) -> Statement:
    """The L2 error of m_T(f)/N_T is at most C exp(c |b| T) |f| sqrt(N_0) / m_0 Q_T 1.

    The note gives no constants. The variance of the weighted particles yields C = 2 sqrt(2.1) and c = 9/4, which are
    used unless you claim others. The values hold the smallest C that this instance needs at that c.
    """
    population = Population(model := Model(L, b, kappa), m_0, N_min, N_max)

    @cache
    def values() -> dict[str, Any]:
        rate, mass = _VARIANCE_RATE / 2 + 1 if c is None else c, (enclose(m_0) @ model.Q(T)).sum()
        scale = real(rate * max(model.b) * T).exp() * real(max(abs(f))) * real(m_0.sum()).sqrt() / mass
        error, constant = population.error(f, T), 2 * real(_VARIANCE_FACTOR).sqrt() if C is None else C
        return {"error": error, "scale": scale, "C": constant, "c": rate, "smallest C": smallest_constant(error, scale)}

    def conclusions() -> Claims:
        return {"error <= C scale": at_most(values()["error"], enclose(values()["C"]) * values()["scale"])}

    return Statement({**population.premises, "T >= 0": nonnegative(T)}, conclusions, values)
