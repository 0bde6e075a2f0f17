"""The compiled mirror of the oracle: the same names and result types, in floats."""

lazy from yaglom.fast.absorbing import absorption
lazy from yaglom.fast.coefficients import birkhoff_coefficient, dobrushin_coefficient, weighted_coefficient
lazy from yaglom.fast.companion_geometry import companion_law, companion_odds
lazy from yaglom.fast.composition import compose_drifts, weighted_rate
lazy from yaglom.fast.distances import total_variation, weighted_distance
lazy from yaglom.fast.euclidean_gas.runs import gas
lazy from yaglom.fast.euclidean_gas.step import gas_step
lazy from yaglom.fast.evolution import evolve
lazy from yaglom.fast.kernel_constants import best_block_bounds, best_minorisation, least_drift_source
lazy from yaglom.fast.mixing import birkhoff_mixing_steps, block_mixing_steps, true_mixing_steps
lazy from yaglom.fast.pareto import pareto_optimal
lazy from yaglom.fast.particle_systems import particles
lazy from yaglom.fast.quasi_stationary import eigenfunction, qsd, qsds, stationary
lazy from yaglom.fast.semigroups import semigroup
lazy from yaglom.fast.sensitivities import (
    comparison_sensitivity,
    equilibrium_sensitivity,
    rate_changes,
    rate_sensitivity,
)
lazy from yaglom.fast.singular_values import conditioning, singular_directions
lazy from yaglom.fast.swarms import capped_displacement_bound, swarm_moments
lazy from yaglom.fast.wasserstein import squared_wasserstein
lazy from yaglom.fast.weights import drift_weights, spectral_radius

__all__ = [
    "absorption",
    "best_block_bounds",
    "best_minorisation",
    "birkhoff_coefficient",
    "birkhoff_mixing_steps",
    "block_mixing_steps",
    "capped_displacement_bound",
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
    "least_drift_source",
    "pareto_optimal",
    "particles",
    "qsd",
    "qsds",
    "rate_changes",
    "rate_sensitivity",
    "semigroup",
    "singular_directions",
    "spectral_radius",
    "squared_wasserstein",
    "stationary",
    "swarm_moments",
    "total_variation",
    "true_mixing_steps",
    "weighted_coefficient",
    "weighted_distance",
    "weighted_rate",
]
