"""Markov processes that can die: quasi-stationary distributions, extinction times and mixing bounds."""

lazy from yaglom import conformance, fast, oracle
lazy from yaglom.analysis.auditing.audit import audit
lazy from yaglom.analysis.chains import analyze
lazy from yaglom.analysis.convergence import mixing
lazy from yaglom.analysis.kinetic.cells import kinetic_chain
lazy from yaglom.analysis.kinetic.pairs import pair_kernels
lazy from yaglom.analysis.kinetic.refinement import kinetic_qsd
lazy from yaglom.analysis.particles.convergence import particle_error
lazy from yaglom.analysis.particles.estimates import Estimate
lazy from yaglom.analysis.particles.reports import Simulation
lazy from yaglom.analysis.particles.simulation import simulate
lazy from yaglom.analysis.swarms.quasi_stationary import swarm_qsd
lazy from yaglom.analysis.swarms.reports import plot_gas, record_gas
lazy from yaglom.analysis.tuning.jobs import tune
lazy from yaglom.formats import load, save
lazy from yaglom.formats.gas_json import load_gas
lazy from yaglom.formats.recorder import Recorder
lazy from yaglom.formats.trace_json import load_trace
lazy from yaglom.models.chain import Chain
lazy from yaglom.models.continuous.boxes.kernels import BoxKernel, GaussianBoxKernel
lazy from yaglom.models.continuous.boxes.products import ProductKernel
lazy from yaglom.models.continuous.kernels import GaussianKernel, Kernel
lazy from yaglom.models.diffusions import Diffusion
lazy from yaglom.models.domains import Ball, Box, Ellipsoid, Region
lazy from yaglom.models.errors import (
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
lazy from yaglom.models.gas import Gas
lazy from yaglom.models.gas_runs import GasRun
lazy from yaglom.models.gas_steps import Draws
lazy from yaglom.models.jump_processes import JumpProcess
lazy from yaglom.models.particle_runs import ParticleRun
lazy from yaglom.models.ready import birth_death, killed_walk, sis

__version__ = "0.3.0"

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
