"""`simulate`: planning the runs, and making them."""

import itertools
import math
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from yaglom.analysis.particles.cells import MOST_AXES, AxisCells, StateCells
from yaglom.analysis.particles.estimates import mean_and_error, quantile
from yaglom.analysis.particles.findings import Experiment, conclude
from yaglom.analysis.particles.ladders import FINE, LARGE, RATIO, Ladder, Rows, asked_rung
from yaglom.analysis.particles.reports import Simulation
from yaglom.analysis.particles.settling import RECORDS
from yaglom.analysis.particles.starts import Placement, place
from yaglom.analysis.particles.subjects import axis_names, killing_at_absorption, observables_for
from yaglom.fast.particle_systems import particles
from yaglom.fast.replicas import Progress, run_replicas
from yaglom.models.chain import Chain
from yaglom.models.diffusions import Diffusion
from yaglom.models.entries import Floats
from yaglom.models.errors import InputError, Interrupted
from yaglom.models.expressions import read_float, read_positive
from yaglom.models.jump_processes import JumpProcess
from yaglom.models.particle_requests import Request, read_limits, read_request
from yaglom.models.queries import read_count
from yaglom.models.rationals import brief

# In units of the simulator's own default step, which is a thousandth of the model's time scale.
_DEFAULT_STEP, _LONGEST_STEP = 10, 100
_MOST_CHANGE_WITH_STEP, _MOST_REFINEMENTS = 0.05, 4
_SCOUTS = 256
_MOST_POSITIONS = 50_000_000


def simulate(
    model: Chain | JumpProcess | Diffusion,
    *,
    n_min: int,
    n_max: int | None = None,
    until: Any,
    start: Any = None,
    observables: Any = None,
    replicas: int = 20,
    seed: int | None = None,
    dt: Any = None,
    burn_in: Any = None,
    confidence: Any = 0.95,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Simulation:
    """Estimate the decay rate, the QSD, `observables` and the semigroup, with `n_min` to `n_max` particles.

    Entering an absorbing state counts as death. Each replica also runs two other population sizes and a finer step,
    so that the estimates are corrected for both biases. The burn-in is chosen from the data unless it is given.

    `start` is a state or a point, weights or counts by state, or a point for each particle. `observables` are
    formulas, or a mapping from names to formulas, functions or values by state. A seed gives the same bits on any
    `threads` or `executor`. Ctrl-C raises `Interrupted`, whose `finished` is the result from the complete replicas,
    or None if there were fewer than two.
    """
    dying, notes = killing_at_absorption(model)
    (n_min, n_max), until = read_limits(n_min, n_min if n_max is None else n_max), read_positive(until, "until")
    if read_count(replicas, "replicas") < 2:
        raise InputError("replicas must be at least 2, since the intervals come from how they differ")
    if not 0.5 <= (level := read_float(confidence, "confidence")) < 1:
        raise InputError(f"confidence must be at least 0.5 and below 1, such as 0.95, not {level:g}")
    skipped, placement = _records_to_skip(burn_in, until), place(model, dying, start, n_min, n_max)
    if isinstance(dying, Chain) and np.count_nonzero(placement.counts) > 1:
        occupied = np.flatnonzero(placement.counts)
        listed = ", ".join(f"{placement.counts[state]:,} in {brief(dying.states[state])}" for state in occupied[:4])
        notes.append(
            f"The semigroup is from the start in whole particles: {listed}{', and so on' * (len(occupied) > 4)}."
        )
    largest = n_max * RATIO ** (LARGE - asked_rung(n_min))
    has_law = isinstance(dying, Chain) or RECORDS * largest * dying.dim <= _MOST_POSITIONS
    if not has_law:
        notes.append("The histograms are left out, because the positions of so many particles take too much memory.")
    if observables is None and not isinstance(dying, Chain) and (isinstance(dying, JumpProcess) or not has_law):
        observables = axis_names(dying)[:MOST_AXES]
    options = {"dt": dt, "seed": seed, "observables": observables_for(model, observables), "keep": ()}
    times = np.linspace(0, until, RECORDS + 1)[1:]
    request = read_request(dying, placement.for_simulator(), n_min, n_max, times, **options)
    keep = ["occupation" if isinstance(dying, Chain) else "positions"] * has_law
    keep += ["averages"] * bool(request.observables)
    request = replace(request, replicas=int(replicas), keep=frozenset(keep))
    notes = [*getattr(model, "notes", ()), *notes]
    unit = _simulator_step(request, placement)
    if unit is not None:
        request = replace(request, dt=_step(request, unit, dt is not None, notes))
    try:
        cells, ranges = _survey(request, placement)
    except Interrupted:
        raise Interrupted(None, 0, replicas) from None
    for refinements in itertools.count():
        ladder = Ladder.of(request, placement, cells if has_law else AxisCells([]))
        outcome = run_replicas(ladder, request.replicas, threads, executor, progress)
        count = len(outcome.numbers)
        if count < 2:
            raise Interrupted(None, count, replicas)
        is_coarse = unit is not None and _hangs_on_step(outcome.rows, until, unit)
        if not is_coarse or not request.dt or outcome.is_interrupted or refinements == _MOST_REFINEMENTS:
            break
        request = replace(request, dt=request.dt / RATIO)
    if refinements:
        notes.append(f"The rate changed too much with the step, so the step was divided by {RATIO**refinements}.")
    if outcome.is_interrupted:
        notes.append(f"Interrupted: these results are from the {count:,} of {replicas:,} replicas that were finished.")
    found = conclude(Experiment(request, placement, ladder, ranges, skipped, level, is_coarse, notes), outcome.rows)
    if outcome.is_interrupted:
        raise Interrupted(found, count, replicas)
    return found


def _records_to_skip(burn_in: Any, until: float) -> int | None:
    if burn_in is None:
        return None
    time, most = read_float(burn_in, "burn_in"), RECORDS - 4
    if not 0 <= time / until * RECORDS <= most + 1e-9:
        raise InputError(f"burn_in must be from 0 to {until * most / RECORDS:g}, four fifths of until, not {time:g}")
    return math.ceil(time / until * RECORDS - 1e-9)


def _simulator_step(request: Request, start: Placement) -> float | None:
    """The default of `fast.particles`, which is None unless the model is a diffusion."""
    if request.dt is None:
        return None
    return read_request(request.model, start.for_simulator(), request.n_min, request.n_max, request.times, keep=()).dt


def _step(request: Request, unit: float, is_given: bool, notes: list[str]) -> float:
    """One that divides the time between records, and is short enough for the bias to be in proportion to it."""
    gap = float(request.times[0])
    wanted = request.dt if is_given and request.dt else _DEFAULT_STEP * unit
    step = gap / math.ceil(gap / min(wanted, _LONGEST_STEP * unit) * (1 - 1e-12))
    if is_given and step < wanted / 2:
        notes.append(f"A step of {wanted:g} is too coarse to extrapolate from, so it was cut to {step:g}.")
    return step


def _hangs_on_step(rows: Rows, until: float, unit: float) -> bool:
    """Whether the finer step moves the rate too far to extrapolate from, as when steps leap a thin zone of killing."""
    rates = (rows.log_mass[:, :, RECORDS // 2 - 1] - rows.log_mass[:, :, -1]) / (until / 2)
    change, error = mean_and_error(rates[:, FINE] - rates[:, LARGE])
    # Births may cancel the deaths, so the rate counts as at least one in ten of the model's time scales.
    scale = max(abs(rates[:, FINE].mean()), 1e-4 / unit)
    return bool(abs(change) - quantile(len(rates), 0.1) * error > _MOST_CHANGE_WITH_STEP * scale)


def _survey(request: Request, start: Placement) -> tuple[StateCells | AxisCells, Floats]:
    """The cells, and the range of each observable. Where states cannot be listed, a few particles scout them."""
    model = request.model
    if isinstance(model, Chain):
        return StateCells(len(model)), np.array([np.ptp(values) for values in request.observables.values()])
    count = max(2, min(_SCOUTS, _MOST_POSITIONS // (10 * RECORDS * model.dim)))
    chosen = np.searchsorted(np.cumsum(start.counts), np.arange(count) * start.size // count, side="right")
    seed = request.seed + 1 << 128
    run = particles(model, start.points[chosen], count, count, request.times, dt=request.dt, seed=seed, threads=1)
    points = run.positions[0, RECORDS // 4 :].reshape(-1, model.dim)
    bounds = model.domain.bounds if isinstance(model, Diffusion) else np.tile([-np.inf, np.inf], (model.dim, 1))
    values = [field.on(points if field.function else points.astype(float)) for field in request.observables.values()]
    # One that did not vary is likely the indicator of something rare.
    return AxisCells.around(points, bounds), np.array([np.ptp(seen) or max(1, abs(seen[0])) for seen in values])
