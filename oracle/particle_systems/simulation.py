"""Simulating the particle system literally, in plain Python."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.entries import Floats
from yaglom.models.fields import Field
from yaglom.models.jump_processes import JumpProcess
from yaglom.models.limits import refuse_above
from yaglom.models.particle_requests import Records, Request, read_request
from yaglom.models.particle_runs import ParticleRun
from yaglom.oracle.particle_systems.motions import Diffusing, OnChain, OnLattice, values_on
from yaglom.oracle.particle_systems.system import Motion, System
from yaglom.oracle.replicas import run_replicas

# Every event visits every particle.
MAX_LITERAL_PARTICLES = 10_000


def particles(
    model: Any,
    start: Any,
    n_min: int,
    n_max: int,
    times: Any,
    *,
    dt: float | None = None,
    replicas: int = 1,
    seed: int | None = None,
    observables: Any = None,
    keep: Any = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: Callable[[float, int], object] | None = None,
) -> ParticleRun:
    """Particles move, branch and die by exponential clocks. A death at `n_min` is made good by copying another
    particle, and a birth at `n_max` is followed by removing one.

    The arguments and the law are those of `fast.particles`, but not the random numbers. Replicas run one after another
    unless there is an `executor`: plain Python gains nothing from `threads`.
    """
    request = read_request(
        model, start, n_min, n_max, times, dt=dt, replicas=replicas, seed=seed, observables=observables, keep=keep
    )
    refuse_above(MAX_LITERAL_PARTICLES, request.n_max, "particles (n_max) for the oracle")
    records = request.layout.allocate(request.replicas)

    def result(done: int) -> ParticleRun:
        return ParticleRun.of(request, Records(*(record[:done] for record in records)), range(done))

    return run_replicas(_Replica.of(request), records, request.replicas, result, executor, progress)


@dataclass(frozen=True)
class _Replica:
    request: Request
    motion: Motion
    start: Sequence[Any]
    max_events: float = math.inf

    @classmethod
    def of(cls, request: Request) -> _Replica:
        model, start = request.model, request.start
        if isinstance(model, Chain):
            states = np.repeat(np.arange(len(model)), start).tolist()
            return cls(request, OnChain(model), states)
        if isinstance(model, JumpProcess):
            return cls(request, OnLattice(model), list(map(tuple, start.tolist())), model.max_events)
        assert request.dt is not None
        return cls(request, Diffusing(model, request.dt), list(start))

    def __call__(self, number: int) -> Records:
        request, rows, now = self.request, self.request.layout.allocate(1), 0.0
        rng = np.random.default_rng([request.seed, number])
        system = System(self.motion, self.start, request.n_min, request.n_max, rng)
        for place, time in enumerate(request.times.tolist()):
            row = Records(*(record[0, place, ...] for record in rows))
            left, span, moves = time - now, time - now, 0
            if not span:
                self._add_to_averages(row, system.positions, 1)
            while left > 0:
                positions, duration = system.positions, system.move(left)
                self._add_to_averages(row, positions, duration / span)
                list(system.settle())
                left, moves = left - duration, moves + 1
                refuse_above(
                    self.max_events, moves // request.n_max, "events a particle (max_events; does it explode?)"
                )
            self._record(row, system)
            now = time
        return rows

    def _add_to_averages(self, row: Records, positions: list[Any], share: float) -> None:
        if row.occupation.size:
            np.add.at(row.occupation, positions, share / len(positions))
        if row.averages.size:
            row.averages[:] += share * self._observed(positions)

    def _record(self, row: Records, system: System) -> None:
        positions = system.positions
        row.sizes[()], row.log_weight[()] = len(positions), system.log_weight
        row.resamplings[()], row.selections[()] = system.resamplings, system.selections
        row.observables[:] = self._observed(positions)
        if row.counts.size:
            np.add.at(row.counts, positions, 1)
        if row.positions.size:
            row.positions[: len(positions)] = positions

    def _observed(self, positions: list[Any]) -> Floats:
        points, observables = np.array(positions), self.request.observables.values()
        return np.array([(values_on(f, points) if isinstance(f, Field) else f[points]).mean() for f in observables])
