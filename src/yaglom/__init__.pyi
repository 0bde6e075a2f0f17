from . import conformance, fast, oracle
from .analysis.auditing.audit import audit
from .analysis.chains import analyze
from .analysis.convergence import mixing
from .analysis.kinetic.cells import kinetic_chain
from .analysis.kinetic.pairs import pair_kernels
from .analysis.kinetic.refinement import kinetic_qsd
from .analysis.particles.convergence import particle_error
from .analysis.particles.estimates import Estimate
from .analysis.particles.reports import Simulation
from .analysis.particles.simulation import simulate
from .analysis.swarms.quasi_stationary import swarm_qsd
from .analysis.swarms.reports import plot_gas, record_gas
from .analysis.tuning.jobs import tune
from .formats import load, save
from .formats.gas_json import load_gas
from .formats.recorder import Recorder
from .formats.trace_json import load_trace
from .models.chain import Chain
from .models.continuous.boxes.kernels import BoxKernel, GaussianBoxKernel
from .models.continuous.boxes.products import ProductKernel
from .models.continuous.kernels import GaussianKernel, Kernel
from .models.diffusions import Diffusion
from .models.domains import Ball, Box, Ellipsoid, Region
from .models.errors import (
    AccuracyError,
    InputError,
    Interrupted,
    NoLimitError,
    NoQSDError,
    RangeWarning,
    SeveralQSDsError,
    SizeError,
    YaglomError,
)
from .models.gas import Gas
from .models.gas_runs import GasRun
from .models.gas_steps import Draws
from .models.jump_processes import JumpProcess
from .models.particle_runs import ParticleRun
from .models.ready import birth_death, killed_walk, sis

__all__ = [
    "AccuracyError",
    "Ball",
    "Box",
    "BoxKernel",
    "Chain",
    "Diffusion",
    "Draws",
    "Ellipsoid",
    "Estimate",
    "Gas",
    "GasRun",
    "GaussianBoxKernel",
    "GaussianKernel",
    "InputError",
    "Interrupted",
    "JumpProcess",
    "Kernel",
    "NoLimitError",
    "NoQSDError",
    "ParticleRun",
    "ProductKernel",
    "RangeWarning",
    "Recorder",
    "Region",
    "SeveralQSDsError",
    "Simulation",
    "SizeError",
    "YaglomError",
    "analyze",
    "audit",
    "birth_death",
    "conformance",
    "fast",
    "killed_walk",
    "kinetic_chain",
    "kinetic_qsd",
    "load",
    "load_gas",
    "load_trace",
    "mixing",
    "oracle",
    "pair_kernels",
    "particle_error",
    "plot_gas",
    "record_gas",
    "save",
    "simulate",
    "sis",
    "swarm_qsd",
    "tune",
]
