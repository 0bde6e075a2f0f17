from .absorbing import absorption
from .coefficients import birkhoff_coefficient, dobrushin_coefficient, weighted_coefficient
from .companion_geometry import companion_law, companion_odds
from .composition import compose_drifts, weighted_rate
from .distances import total_variation, weighted_distance
from .euclidean_gas.runs import gas
from .euclidean_gas.step import gas_step
from .evolution import evolve
from .kernel_constants import best_block_bounds, best_minorisation, least_drift_source
from .mixing import birkhoff_mixing_steps, block_mixing_steps, true_mixing_steps
from .pareto import pareto_optimal
from .particle_systems import particles
from .quasi_stationary import eigenfunction, qsd, qsds, stationary
from .semigroups import semigroup
from .sensitivities import comparison_sensitivity, equilibrium_sensitivity, rate_changes, rate_sensitivity
from .singular_values import conditioning, singular_directions
from .swarms import capped_displacement_bound, swarm_moments
from .wasserstein import squared_wasserstein
from .weights import drift_weights, spectral_radius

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
