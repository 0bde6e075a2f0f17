from .absorbing import absorption
from .chapter.coefficients import (
    best_block_bounds,
    best_minorisation,
    birkhoff_coefficient,
    dobrushin_coefficient,
    least_drift_source,
    total_variation,
    weighted_coefficient,
    weighted_distance,
)
from .chapter.companions import companion_law, companion_odds
from .chapter.composition import compose_drifts
from .chapter.displacement import capped_displacement_bound
from .chapter.harris import hairer_mattingly_rate, harris_rate
from .chapter.objectives import pareto_optimal
from .chapter.perturbation import rate_changes
from .chapter.sensitivity import comparison_sensitivity, equilibrium_sensitivity, rate_sensitivity
from .chapter.singular_values import conditioning, singular_directions
from .chapter.step_counts import birkhoff_mixing_steps, block_mixing_steps, geometric_steps, true_mixing_steps
from .chapter.swarms import swarm_moments
from .chapter.wasserstein import squared_wasserstein
from .chapter.weights import drift_weights, spectral_radius, weighted_rate
from .checks.registry import check, statements
from .euclidean_gas.runs import gas
from .euclidean_gas.step import gas_step
from .evolution import evolve
from .judging import judge
from .particle_systems.law import particle_law
from .particle_systems.simulation import particles
from .quasi_stationary import eigenfunction, qsd, qsds, stationary
from .semigroups import semigroup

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
