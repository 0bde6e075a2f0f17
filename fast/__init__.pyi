from .absorbing import absorption
from .companion_geometry import companion_law, companion_odds
from .evolution import evolve
from .mixing import birkhoff_mixing_steps, block_mixing_steps, true_mixing_steps
from .pareto import pareto_optimal
from .quasi_stationary import eigenfunction, qsd, qsds, stationary
from .sensitivities import comparison_sensitivity, equilibrium_sensitivity, rate_changes, rate_sensitivity
from .singular_values import conditioning, singular_directions

__all__ = [
    "absorption",
    "birkhoff_mixing_steps",
    "block_mixing_steps",
    "companion_law",
    "companion_odds",
    "comparison_sensitivity",
    "conditioning",
    "eigenfunction",
    "equilibrium_sensitivity",
    "evolve",
    "pareto_optimal",
    "qsd",
    "qsds",
    "rate_changes",
    "rate_sensitivity",
    "singular_directions",
    "stationary",
    "true_mixing_steps",
]
