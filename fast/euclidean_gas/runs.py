"""Runs of the gas, as jobs for the replica runner."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from yaglom.fast.euclidean_gas import loops
from yaglom.fast.euclidean_gas.stages import find_living
from yaglom.fast.euclidean_gas.swarm import STOPPED, Problem, Swarm, step_taken
from yaglom.fast.euclidean_gas.trees import Tree
from yaglom.fast.randomness import Key, Stream, seed_key
from yaglom.fast.replicas import Progress, new_control, run_replicas, writable
from yaglom.models.entries import Floats, Indices
from yaglom.models.errors import Interrupted
from yaglom.models.gas import Gas
from yaglom.models.gas_requests import SERIES, GasRecords, GasRequest, failure_place, read_gas_request
from yaglom.models.gas_runs import GasRun
from yaglom.models.gas_steps import GasStep


def gas(
    gas: Gas,
    x: Any = None,
    v: Any = None,
    steps: int = 100,
    *,
    seed: int | None = None,
    replicas: int = 1,
    barrier: Any = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> GasRun:
    """Run the swarm for `steps` steps, or until fewer than two walkers are alive.

    x and v have shape (N, d), or (replicas, N, d) to give each replica its own. Without x, each replica draws `gas.N`
    walkers uniformly from the box; without v, they start at rest. `barrier` is the formula or function that W_b
    averages, by default the box's logarithmic barrier.

    A seed gives the same bits on any number of `threads` and on any `executor`. `progress(done, replicas)` is called
    about ten times a second. Ctrl-C raises `Interrupted`, whose `finished` holds the replicas that were complete.
    """
    request = read_gas_request(gas, x, v, steps, seed, replicas, barrier)
    outcome = run_replicas(_SwarmJob.of(request), request.replicas, threads, executor, progress)
    run = GasRun(gas, outcome.rows, request.seed, outcome.numbers)
    if outcome.is_interrupted:
        raise Interrupted(run, run.replicas, request.replicas)
    return run


@dataclass(frozen=True)
class _Job:
    problem: Problem
    starts: tuple[Floats, Floats]
    key: Key
    N: int
    d: int
    steps: int
    replicas: int

    @classmethod
    def of(cls, request: GasRequest, *more: Any) -> Self:
        problem = Problem.of(request.gas, request.d, request.barrier)
        sizes = request.N, request.d, request.steps, request.replicas
        return cls(problem, (request.x, request.v), seed_key(request.seed), *sizes, *more)

    def room(self) -> tuple[Swarm, Tree, Any]:
        swarm = self.problem.allocate(self.N)
        return swarm, Tree.allocate(self.N, len(swarm.points)), self.problem.programs

    def origin(self) -> tuple[Any, Key]:
        return tuple(map(writable, self.starts)), writable(self.key)

    def raise_on(self, fault: int, swarm: Swarm, replica: int, step: int) -> None:
        if fault > STOPPED:
            raise self.problem.error(fault, swarm, failure_place(replica, self.replicas, step))


class _SwarmJob(_Job):
    def allocate(self, count: int) -> GasRecords:
        return GasRecords.allocate(count, self.steps, self.N, self.d)

    def run(self, first: int, rows: GasRecords, control: Floats) -> int:
        swarm, tree, programs = self.room()
        finished, fault, step = loops.run_swarms(swarm, tree, programs, *self.origin(), first, rows, control)
        self.raise_on(fault, swarm, first + finished, step)
        return finished


class Populations(NamedTuple):
    """For each population and step: the sums of `SERIES` over its swarms before the step, and the swarms lost in it."""

    series: Floats
    deaths: Indices


@dataclass(frozen=True)
class PopulationJob(_Job):
    """Each replica is a Fleming–Viot population of whole swarms, which must start alive."""

    swarms: int

    def allocate(self, count: int) -> Populations:
        return Populations(np.zeros((count, self.steps, len(SERIES))), np.zeros((count, self.steps), np.int64))

    def run(self, first: int, rows: Populations, control: Floats) -> int:
        swarm, tree, programs = self.room()
        states, survivors = np.empty((2, self.swarms, self.d, self.N)), np.empty(self.swarms, np.int64)
        origin = self.origin()
        for row, (series, deaths) in enumerate(zip(*rows, strict=True)):
            stream = _as_words(loops.begin(*origin, first + row, swarm.box, *states))
            population = states, survivors, stream, series, deaths
            fault, step = loops.run_population(swarm, tree, programs, *population, control, row)
            self.raise_on(fault, swarm, first + row, step)
            if fault:
                return row
        return len(rows.deaths)


def _as_words(stream: Stream) -> Any:
    """A stream comes back from compiled code as Python's integers, which would go in again as signed."""
    return tuple(map(np.uint64, stream))


class TakenStep(NamedTuple):
    """A step in full: the state before it, the draws other than the companions' by name, and the outcome."""

    x: Floats
    v: Floats
    draws: dict[str, Floats]
    step: GasStep


def replay(request: GasRequest, replica: int = 0) -> Iterator[TakenStep]:
    """The steps that one replica of `gas` takes, bit for bit."""
    job, control = _Job.of(request), new_control()
    swarm, tree, (U, F, barrier) = job.room()
    stream = loops.begin(*job.origin(), replica, swarm.box, swarm.x[None], swarm.v[None])
    for step in range(request.steps):
        x, v = swarm.x.T.copy(), swarm.v.T.copy()
        if (k := find_living(swarm.x, swarm.box, swarm.living)) < 2:
            return
        job.raise_on(loops.observe(swarm, k, U, barrier, np.zeros(len(SERIES))), swarm, replica, step)
        fault, stream = loops.advance(swarm, tree, k, F, _as_words(stream), control, 0.0)
        job.raise_on(fault, swarm, replica, step)
        drawn = ("zeta", "xi", "chi") if request.gas.integrator == "euler" else ("zeta", "xi")
        noise = dict(zip(drawn, swarm.noise.transpose(0, 2, 1).copy(), strict=False))
        taken = step_taken(request.gas, swarm, request.gas.contains(x))
        yield TakenStep(x, v, {"u_gate": swarm.u_gate.copy(), **noise}, taken)
