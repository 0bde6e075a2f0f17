"""Slow, literal and rigorous: exact rationals, and enclosures at any precision."""

lazy from yaglom.oracle.absorbing import absorption
lazy from yaglom.oracle.chapter.coefficients import (
    best_block_bounds,
    best_minorisation,
    birkhoff_coefficient,
    dobrushin_coefficient,
    least_drift_source,
    total_variation,
    weighted_coefficient,
    weighted_distance,
)
lazy from yaglom.oracle.chapter.companions import companion_law, companion_odds
lazy from yaglom.oracle.chapter.composition import compose_drifts
lazy from yaglom.oracle.chapter.displacement import capped_displacement_bound
lazy from yaglom.oracle.chapter.harris import hairer_mattingly_rate, harris_rate
lazy from yaglom.oracle.chapter.objectives import pareto_optimal
lazy from yaglom.oracle.chapter.perturbation import rate_changes
lazy from yaglom.oracle.chapter.sensitivity import comparison_sensitivity, equilibrium_sensitivity, rate_sensitivity
lazy from yaglom.oracle.chapter.singular_values import conditioning, singular_directions
lazy from yaglom.oracle.chapter.step_counts import (
    birkhoff_mixing_steps,
    block_mixing_steps,
    geometric_steps,
    true_mixing_steps,
)
lazy from yaglom.oracle.chapter.swarms import swarm_moments
lazy from yaglom.oracle.chapter.wasserstein import squared_wasserstein
lazy from yaglom.oracle.chapter.weights import drift_weights, spectral_radius, weighted_rate
lazy from yaglom.oracle.checks.registry import check, statements
lazy from yaglom.oracle.euclidean_gas.runs import gas
lazy from yaglom.oracle.euclidean_gas.step import gas_step
lazy from yaglom.oracle.evolution import evolve
lazy from yaglom.oracle.judging import judge
lazy from yaglom.oracle.particle_systems.law import particle_law
lazy from yaglom.oracle.particle_systems.simulation import particles
lazy from yaglom.oracle.quasi_stationary import eigenfunction, qsd, qsds, stationary
lazy from yaglom.oracle.semigroups import semigroup

__all__ = [
    "absorption",
    "best_block_bounds",
    "best_minorisation",
    "birkhoff_coefficient",
    "birkhoff_mixing_steps",
    "block_mixing_steps",
    "capped_displacement_bound",
    "check",
    "companion_law",
    "companion_odds",
    "comparison_sensitivity",
    "compose_drifts",
    "conditioning",
    "dobrushin_coefficient",
    "drift_weights",
    "eigenfunction",
    "equilibrium_sensitivity",
    "evolve",
    "gas",
    "gas_step",
    "geometric_steps",
    "hairer_mattingly_rate",
    "harris_rate",
    "judge",
    "least_drift_source",
    "pareto_optimal",
    "particle_law",
    "particles",
    "qsd",
    "qsds",
    "rate_changes",
    "rate_sensitivity",
    "semigroup",
    "singular_directions",
    "spectral_radius",
    "squared_wasserstein",
    "statements",
    "stationary",
    "swarm_moments",
    "total_variation",
    "true_mixing_steps",
    "weighted_coefficient",
    "weighted_distance",
    "weighted_rate",
]
