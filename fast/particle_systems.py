"""The N_min–N_max particle system, for each kind of model."""

from concurrent.futures import Executor
from typing import Any

from yaglom.fast.replicas import Job, Progress, run_replicas
from yaglom.models.chain import Chain
from yaglom.models.diffusions import Diffusion
from yaglom.models.errors import Interrupted
from yaglom.models.jump_processes import JumpProcess
from yaglom.models.particle_requests import Request, read_request
from yaglom.models.particle_runs import ParticleRun
lazy from yaglom.fast.diffusing.jobs import DiffusionJob
lazy from yaglom.fast.jumping.chains import ChainJob
lazy from yaglom.fast.jumping.processes import ProcessJob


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
    progress: Progress | None = None,
) -> ParticleRun:
    """Simulate particles that move, branch and die as `model` says, with their number held from `n_min` to `n_max`.

    `start` is the number of particles in each state of a `Chain`, and the points for a `JumpProcess` or a `Diffusion`.
    `observables` maps names to functions of the state, whose means over the particles are recorded at `times`.
    `keep` lists what else to record: "counts" or "positions" (the default), "occupation" and "averages".

    A seed gives the same bits on any number of `threads` and on any `executor`. `progress(done, replicas)` is called
    about ten times a second. Ctrl-C raises `Interrupted`, whose `finished` holds the replicas that were complete.
    """
    request = read_request(
        model, start, n_min, n_max, times, dt=dt, replicas=replicas, seed=seed, observables=observables, keep=keep
    )
    outcome = run_replicas(job_for(request), request.replicas, threads, executor, progress)
    run = ParticleRun.of(request, outcome.rows, outcome.numbers)
    if outcome.is_interrupted:
        raise Interrupted(run, run.replicas, request.replicas)
    return run


def job_for(request: Request, like: Any = None) -> Job:
    """`like` is an earlier job on the same model, with which a chain shares its tables."""
    if isinstance(request.model, Diffusion):
        return DiffusionJob(request)
    if isinstance(request.model, JumpProcess):
        return ProcessJob.of(request)
    assert isinstance(request.model, Chain)
    return ChainJob.of(request, like)
