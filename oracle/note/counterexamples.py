"""Examples 3 and 4, where the bounds fail, and the instances that refute two of the note's printed claims."""

import math
from functools import cache
from typing import Annotated, Any

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.oracle.balls import Real, give_or_take, precision, real, to_rational
from yaglom.oracle.checks.arguments import Array, Scalar, Whole, exact_arguments
from yaglom.oracle.checks.comparisons import all_of, at_most, below, equal, is_true
from yaglom.oracle.checks.enclosures import enclose, reported
from yaglom.oracle.checks.limits import RESULT_BITS
from yaglom.oracle.checks.premises import nonnegative, positive, require
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Statement
from yaglom.oracle.note.instances import Model, Population

MAX_EXAMPLE_PARTICLES = 1_000
type Size = Annotated[int, Whole(0, MAX_EXAMPLE_PARTICLES)]
_AT_A = np.array([ONE, ZERO])


def _frozen(kappa: list[int], at_a: int, N: int) -> Population:
    """N particles on two states a and b, which never move by themselves."""
    model = Model(Chain.from_rates([[0, 0], [0, 0]]), kappa=ONE * np.array(kappa))
    return Population(model, ONE * np.array([at_a, N - at_a]), N, N)


def _shares(population: Population) -> Array:
    """m̂(a) at each vector of counts."""
    return population.system.counts @ _AT_A / population.N_min


@statement("ex-vanishing-h", "example", "Where h vanishes, the linear bound fails")
def vanishing_h(N: Size = 10) -> Statement:
    """One particle starts at a and N - 1 at b, where they die twice as fast. At T = 2 log N the error is of order 1.

    The note's last display has a wrong sign, which puts its lower bound on the mean-square error above 1.
    """

    @cache
    def values() -> dict[str, Any]:
        population, T = _frozen([1, 2], 1, N), 2 * Real(N).log()
        # No probability moves faster than 2N, the largest rate of events.
        law = np.frompyfunc(give_or_take, 2, 1)(population.system.laws([to_rational(T)])[0], 2 * N * T.rad())
        masses = population.m_0 * [(ONE / N**2) ** int(rate) for rate in population.model.kill]
        target, shares = masses[0] / masses.sum(), _shares(population)
        error = law @ enclose((shares - target) ** 2)
        return {
            "h": population.model.h,
            "target": target,
            "mean estimate": law @ enclose(shares),
            "mean-square error": error,
            "printed lower bound": 1 / (1 + ONE / N) - ONE / N**6 + (1 - ONE / N**6) * 2 / 3,
            "smallest C in (9)": (N * error).sqrt() / T,
        }

    def conclusions() -> Claims:
        found, no_event = values(), ONE / N**6
        return {
            "h(b) = 0": equal(found["h"][1], 0),
            "target >= 1 / (1 + 1/N)": at_most(1 / (1 + ONE / N), found["target"]),
            "mean estimate <= N^-6 + 2 (1 - N^-6) / 3": at_most(
                found["mean estimate"], no_event + (1 - no_event) * 2 / 3
            ),
            "mean-square error >= target^2 (1 - N^-6) / 3": at_most(
                found["target"] ** 2 * (1 - no_event) / 3, found["mean-square error"]
            ),
            "the printed lower bound is too high": below(found["mean-square error"], found["printed lower bound"]),
        }

    return Statement({"N >= 2": at_most(2, N)}, conclusions, values)


@statement("ex-no-uniform-bound", "example", "Where the start is never forgotten, the uniform bound fails")
def no_uniform_bound(N: Size = 10, T: Scalar = 20) -> Statement:
    """Half of N particles start at a and half at b, and all die at rate 1. The share at a drifts to 0 or to 1.

    The mean-square error is (1 - exp(-2T/(N - 1)))/4. It tends to the 1/4 that the note prints, and never reaches it.
    """
    population = _frozen([1, 1], N // 2, N)

    @cache
    def values() -> dict[str, Any]:
        error = population.error(_AT_A, T)
        return {"h": population.model.h, "mean-square error": error * error, "smallest C_f": error * Real(N).sqrt()}

    def conclusions() -> Claims:
        system, long_run, rate = population.system, population.model.long_run, Rational(-2, N - 1)
        mixed = _shares(population) * (1 - _shares(population))
        drift = [sum(value * mixed[to] for to, value in row.items()) for row in system.generator()]
        return {
            "inf h > 0": is_true(long_run.keeps_up),
            "alpha is not summable": is_true(not long_run.forgets(_AT_A)),
            "x(1 - x) decays at the rate 2/(N - 1)": equal(drift, rate * mixed),
            "the enclosure of the error meets its formula": is_true(
                values()["mean-square error"].overlaps(-real(rate * T).expm1() / 4)
            ),
            "1/4 - mean-square error > 0": positive(system.laws([T])[0] @ enclose(mixed)),
        }

    hypotheses = {"N is even and at least 2": all_of(at_most(2, N), equal(N % 2, 0)), "T >= 0": nonnegative(T)}
    return Statement(hypotheses, conclusions, values)


@exact_arguments
def printed_constant_floor(T: Annotated[int, Whole(1, 10_000)], N_max: Annotated[int, Whole(2, math.inf)]) -> Any:
    """A lower bound on the C that Theorem 1 needs as printed. With N_max ≥ exp(4T) it grows like exp(T).

    Two particles start at u, and move at rate 1 to v, where they branch at rate 6. N_min = 2 and f is 1 at u. Then
    Qₜf/Qₜ1 is g(t) = 7/(6 + exp(7t)) at u and 0 at v, so that alpha_t = g(t)/2, and h = exp(6)·(1/7, 1).
    """
    with precision(RESULT_BITS):
        g = [7 / (6 + Real(7 * t).exp()) for t in range(T + 1)]
        # Nobody moves with probability exp(−2T).
        least_error = Real(-T).exp() * (1 - g[T])
        # After the first move N is above a capped Yule process, and a geometric(p) law has E Y^(−1/2) ≤ √(πp).
        inverse_roots = [1 / Real(N_max).sqrt() + (1 + 2 * Real.pi().sqrt()) * Real(-2 * s).exp() for s in range(T)]
        most_sum = 7 * Real(-6).exp() * sum(g[T - s - 1] / 2 * inverse_roots[s] for s in range(T))
        return reported(least_error / most_sum).low


@exact_arguments
def boundary_survival_ceiling(rho: Scalar, t: Scalar) -> Any:
    """erf(rho/√(2t)) bounds the chance that Brownian motion stays in a convex domain, from rho inside its boundary.

    The domain lies in a half-space at that distance. The bound tends to 0 with rho, so Assumption 2 fails.
    """
    require({"rho > 0": positive(rho), "t > 0": positive(t)})
    with precision(RESULT_BITS):
        return reported((real(rho) / real(2 * t).sqrt()).erf()).high
