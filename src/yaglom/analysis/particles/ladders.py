"""One replica of an estimate: runs at three population sizes, and for a diffusion one more at a finer step.

The sizes are a factor of four apart, and a size that is four times smaller is run four times as often. So the rungs
are about equally precise, and each replica is an independent sample of every rung at once.
"""

from concurrent import futures
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from yaglom.analysis.particles.cells import AxisCells, StateCells
from yaglom.analysis.particles.starts import Placement
from yaglom.fast.particle_systems import job_for
from yaglom.fast.replicas import Job, new_control, should_stop
from yaglom.models.entries import Floats
from yaglom.models.limits import MAX_RECORDED_ENTRIES, refuse_above
from yaglom.models.particle_requests import Records, Request, read_request

RATIO = 4
SMALL, MIDDLE, LARGE, FINE = range(4)
_FEWEST_TO_SHRINK_TO = 25
_ENTRIES_AT_ONCE = 1 << 20
_SAMPLE_POINTS = 20_000
_RELAY_SECONDS = 0.05


class Rung(NamedTuple):
    """A system that each replica runs `runs` times."""

    n_min: int
    n_max: int
    dt: float | None
    runs: int


class Rows(NamedTuple):
    """By replica, rung and record. `sizes` are those of a rung's first run, and the rest are means over its runs."""

    log_mass: Floats
    sizes: Any
    means: Floats  # [..., observable], at the record
    averages: Floats  # [..., observable], since the previous record
    law: Any  # [..., cell]
    sample: Floats  # [replica, particle, axis]: some particles of the last rung, at the end


def asked_rung(n_min: int) -> int:
    """The place of the user's own system. The other sizes lie below it as far as they stay large enough."""
    return sum(n_min >= _FEWEST_TO_SHRINK_TO * RATIO**rung for rung in (MIDDLE, LARGE))


class _Run(NamedTuple):
    rung: int
    job: Job
    start_size: int


@dataclass(eq=False)
class Ladder:
    """A `Job`. `request` is the user's own system, with the records that `cells` need."""

    rungs: list[Rung]
    runs: list[_Run]
    cells: StateCells | AxisCells
    shape: tuple[int, int, int]
    observables: int
    sample_shape: tuple[int, int]
    at_once: int

    @classmethod
    def of(cls, request: Request, start: Placement, cells: StateCells | AxisCells) -> Ladder:
        asked, rungs, entries = asked_rung(request.n_min), [], 0
        runs: list[_Run] = []
        for rung in range(FINE + (request.dt is not None)):
            power = min(rung, LARGE) - asked
            hands, count = RATIO ** max(-power, 0), RATIO ** max(LARGE - rung, 0)
            dt = request.dt and request.dt / (RATIO if rung == FINE else 1)
            jobs: dict[bytes, Job] = {}
            for run in range(count):
                share = start.times(RATIO ** max(power, 0)).dealt(hands, run % hands)
                n_min, n_max = (round(limit * share.size / start.size) for limit in (request.n_min, request.n_max))
                if (key := share.counts.tobytes()) not in jobs:
                    own = read_request(
                        request.model, share.for_simulator(), n_min, n_max, request.times, dt=dt, keep=()
                    )
                    own = replace(own, seed=request.seed, observables=request.observables, keep=request.keep)
                    jobs[key] = job_for(own, runs[0].job if runs else None)
                    entries = max(entries, own.layout.entries)
                runs.append(_Run(rung, jobs[key], share.size))
            rungs.append(Rung(n_min, n_max, dt, count))
        shape, observables = (len(rungs), len(request.times), int(cells.counts.sum())), len(request.observables)
        recorded = request.replicas * shape[0] * shape[1] * (2 + 2 * observables + shape[2])
        refuse_above(MAX_RECORDED_ENTRIES, recorded, "recorded numbers (ask for more particles and fewer replicas)")
        axes = len(cells.edges) if isinstance(cells, AxisCells) else 0
        sample = min(rungs[LARGE].n_min, 1 + _SAMPLE_POINTS // request.replicas) if axes else 0
        return cls(rungs, runs, cells, shape, observables, (sample, axes), 1 + _ENTRIES_AT_ONCE // entries)

    def allocate(self, count: int) -> Rows:
        series = count, *self.shape[:2]
        means, averages = np.zeros((2, *series, self.observables))
        law, sample = np.zeros((count, *self.shape), np.float32), np.zeros((count, *self.sample_shape))
        return Rows(np.zeros(series), np.zeros(series, np.int64), means, averages, law, sample)

    def run(self, first: int, rows: Rows, control: Floats) -> int:
        """The simulators count runs, not replicas. So they get a control of their own, to which a stop is relayed."""
        inner, done = new_control(), [0.0]
        with futures.ThreadPoolExecutor(1) as helper:
            work = helper.submit(self._fill, first, rows, inner, done)
            while not futures.wait([work], _RELAY_SECONDS).done:
                if should_stop(control, done[0]):
                    np.copyto(inner, control)
            return work.result()

    def _fill(self, first: int, rows: Rows, control: Floats, done: list[float]) -> int:
        total = len(rows.sizes)
        for begin in range(0, total, self.at_once):
            piece = Rows(*(array[begin : begin + self.at_once] for array in rows))
            count = len(piece.sizes)
            for number, run in enumerate(self.runs):
                records = run.job.allocate(count)
                # Each run of a replica draws from a range of streams that is its own.
                if run.job.run((number << 40) + first + begin, records, control) < count:
                    return begin
                self._add(run, records, piece)
                done[0] += count / (len(self.rungs) * self.rungs[run.rung].runs)
        return total

    def _add(self, run: _Run, records: Records, rows: Rows) -> None:
        rung, runs = run.rung, self.rungs[run.rung].runs
        rows.log_mass[:, rung] += (records.log_weight + np.log(records.sizes / run.start_size)) / runs
        rows.law[:, rung] += self.cells.shares(records) / runs
        if self.observables:
            rows.means[:, rung] += records.observables / runs
            rows.averages[:, rung] += records.averages / runs
        if not rows.sizes[:, rung].any():
            rows.sizes[:, rung] = records.sizes
        count, axes = self.sample_shape
        if count and rung == len(self.rungs) - 1:
            chosen = np.arange(count) * records.sizes[:, -1:] // count
            rows.sample[:] = np.take_along_axis(records.positions[:, -1, :, :axes], chosen[..., None], axis=1)
