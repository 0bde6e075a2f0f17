"""The semigroup, the dynamics, their assumptions, and the two quantities that the bounds are made of."""

from functools import cache, reduce
from typing import Any

from yaglom.models.rationals import ONE
from yaglom.oracle.balls import Real, precision
from yaglom.oracle.checks.arguments import Count, Law, Scalar, Vector, exact_arguments
from yaglom.oracle.checks.comparisons import at_most
from yaglom.oracle.checks.enclosures import reported
from yaglom.oracle.checks.limits import RESULT_BITS
from yaglom.oracle.checks.premises import nonnegative, positive, probability, require
from yaglom.oracle.checks.registry import define, statement
from yaglom.oracle.checks.statement import Claims, Statement
from yaglom.oracle.flows import carried, generator_rows
from yaglom.oracle.note.instances import Model, Population, Process


@exact_arguments
def least_survival_ratio(L: Process, b: Vector | None = None, kappa: Vector | None = None) -> Any:
    """h(x), the infimum over t >= 1 of Q_t 1(x) / max Q_(t-1) 1: an interval of ten digits for each state, or 0."""
    model = Model(L, b, kappa)
    require(model.premises)
    with precision(RESULT_BITS):
        return reported(model.h)


@exact_arguments
def conditional_spread(
    L: Process, f: Vector, t: Scalar, b: Vector | None = None, kappa: Vector | None = None, nu: Law | None = None
) -> Any:
    """alpha_t(f), the largest gap between Q_t f / Q_t 1 and nu(f). Without `nu`, the law that makes it least."""
    model = Model(L, b, kappa)
    require({**model.premises, "t >= 0": nonnegative(t), **({} if nu is None else {"a law nu": probability(nu)})})
    with precision(RESULT_BITS):
        return reported(model.alpha(f, t, nu))


define("def-feynman-kac-semigroup", "definition", "The Feynman-Kac semigroup", "yaglom.oracle.semigroups.semigroup")
define(
    "def-nmin-nmax-model",
    "definition",
    "The N_min-N_max particle system",
    "yaglom.oracle.particle_systems.simulation.particles",
    "yaglom.oracle.particle_systems.law.particle_law",
)
define(
    "def-h-alpha", "definition", "The survival ratio h and the spread alpha", least_survival_ratio, conditional_spread
)


@statement("def-particle-assumptions", "definition", "Bounded branching, no certain death, and no explosion")
def particle_assumptions(
    L: Process, m_0: Vector, N_min: Count, N_max: Count, t: Scalar, b: Vector | None = None, kappa: Vector | None = None
) -> Statement:
    """A finite chain meets Assumptions 1 to 3: b is bounded, hard killing is never certain, and events do not pile up.

    Its time of hard killing has a density, and so no atom.
    """
    population = Population(model := Model(L, b, kappa), m_0, N_min, N_max)

    @cache
    def values() -> dict[str, Any]:
        unweighted = [row._replace(kill=hard, branch=0) for row, hard in zip(model.rows, model.hard, strict=True)]
        survival = [sum(carried(generator_rows(unweighted), {state: ONE}, [t])[0]) for state in range(model.size)]
        _, resamplings, selections, *_ = population.system.event_moments([t])[0]
        return {
            "sup b": max(model.b),
            "least chance to escape hard killing": reduce(Real.min, survival),
            "mean resamplings and selections": resamplings + selections,
        }

    def conclusions() -> Claims:
        # One particle more than there can be, since enclosures cannot confirm a bound that is attained.
        most_events = t * (N_max + 1) * max(model.b + model.kill)
        return {
            "inf P(no hard killing by t) > 0": positive(values()["least chance to escape hard killing"]),
            "mean resamplings and selections <= t (N_max + 1) sup(b + kappa + hard)": at_most(
                values()["mean resamplings and selections"], most_events
            ),
        }

    return Statement({**population.premises, "t >= 0": nonnegative(t)}, conclusions, values)
