"""The swarm's own QSD, found by running whole swarms as Fleming–Viot particles."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from yaglom.analysis.particles.estimates import Estimate
from yaglom.analysis.sections import Section, Sectioned
from yaglom.analysis.swarms.bounds import Bound, chapter_bounds, never_dies, read_assumptions
from yaglom.analysis.swarms.estimates import Findings, estimate
from yaglom.fast.euclidean_gas.runs import PopulationJob
from yaglom.fast.replicas import Progress, run_replicas
from yaglom.models.display import Table
from yaglom.models.errors import AccuracyError, InputError
from yaglom.models.expressions import read_float
from yaglom.models.gas import MAX_SWARM_COORDINATES, Gas
from yaglom.models.gas_requests import MOMENTS, W_B, read_gas_request
from yaglom.models.limits import refuse_above
from yaglom.models.queries import read_count

_FIRST_STEPS, _FEWEST_STEPS = 400, 16
# Small swarms are cheap and die often, so a population begins with about this many coordinates.
_FIRST_COORDINATES, _FEWEST_SWARMS = 200, 8
MOST_AUTOMATIC_STEPS, MOST_AUTOMATIC_GROWTH = 25_600, 256


@dataclass(frozen=True, eq=False, repr=False)
class SwarmQSD(Sectioned):
    """Measured means under the QSD, each an `Estimate`, and the chapter's `bounds`.

    `hazard` is 1 - alpha, the chance of dying in a step, and `mean_lifetime` its inverse. If no swarm died, their
    `value` is None. `doubts` is empty unless the `steps` or `swarms` that were asked for proved too few.
    """

    V_x: Estimate
    V_v: Estimate
    E_v: Estimate
    W_b: Estimate
    alive: Estimate
    cloning_frequency: Estimate
    hazard: Estimate
    bounds: list[Bound]
    doubts: tuple[str, ...]
    confidence: float
    deaths: int
    steps: int
    swarms: int
    replicas: int
    seed: int

    @property
    def mean_lifetime(self) -> Estimate:
        return self.hazard.inverted()

    def _measured(self) -> dict[str, Estimate]:
        return {name: getattr(self, name) for name in (*MOMENTS, "alive", "cloning_frequency", "mean_lifetime")}

    def is_contradicted(self, bound: Bound) -> bool:
        """Whether the whole confidence interval is on the wrong side of the bound."""
        if bound.value is None:
            return False
        found = getattr(self, bound.quantity)
        return bool(found.high < bound.value if bound.quantity == "mean_lifetime" else found.low > bound.value)

    def sections(self) -> list[Section]:
        def line(bound: Bound) -> list[str]:
            status = (bound.status or "") + ", but the runs contradict it" * self.is_contradicted(bound)
            return [bound.quantity, bound.text(), status, bound.reason]

        effort = f"{self.replicas:,} populations of {self.swarms:,} swarms ran {self.steps:,} steps, seed {self.seed}."
        deaths = f"Deaths in the second half: {self.deaths:,}."
        texts = {name: repr(interval) for name, interval in self._measured().items()}
        if self.hazard.value is None:
            texts["mean_lifetime"] = f"at least {self.mean_lifetime.low:,.0f}: too few deaths for an estimate"
        measured = Table([], list(map(list, texts.items())))
        title = f"Under the swarm's QSD: measured, with {100 * self.confidence:.10g}% confidence limits"
        doubts = [f"Not to be relied on: {doubt}." for doubt in self.doubts]
        bounds = Table([], list(map(line, self.bounds)))
        return [Section(title, [measured, f"{effort} {deaths}", *doubts]), Section("The chapter's bounds", [bounds])]

    def to_json(self) -> dict[str, Any]:
        """Computed numbers are decimal strings, and what could not be told is null."""

        def text(value: float | None) -> str | None:
            return None if value is None else repr(float(value))

        intervals = self._measured() | {"hazard": self.hazard}
        measured = {
            name: {end: text(getattr(each, end)) for end in ("value", "low", "high")}
            for name, each in intervals.items()
        }
        bounds = [b._asdict() | {"value": text(b.value), "contradicted": self.is_contradicted(b)} for b in self.bounds]
        effort = {name: getattr(self, name) for name in ("confidence", "deaths", "steps", "swarms", "replicas")}
        return {"measured": measured, "bounds": bounds, "doubts": list(self.doubts), **effort, "seed": str(self.seed)}


def swarm_qsd(
    gas: Gas,
    x: Any = None,
    v: Any = None,
    *,
    steps: int | None = None,
    swarms: int | None = None,
    replicas: int = 16,
    confidence: float = 0.95,
    drifts: Any = None,
    failures: Any = None,
    seed: int | None = None,
    barrier: Any = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> SwarmQSD:
    """Estimate the swarm's moments given long survival, and its mean lifetime from there, beside the chapter's bounds.

    Each of the `replicas` is a population of `swarms` swarms, in which one that dies becomes a copy of another.
    Unless they are given, `steps` grows until the means settle, and `swarms` until their bias can be removed;
    if that fails, `AccuracyError` is raised. `drifts`, such as {"W_b": (r, b)} for QV <= rV + b, and `failures`, the
    survival proposition's (m, p, a), are assumptions to draw bounds from. The rest is as for `fast.gas`.
    """
    request = read_gas_request(gas, x, v, _FIRST_STEPS if steps is None else steps, seed, replicas, barrier)
    size = max(_FIRST_COORDINATES // (request.N * request.d), _FEWEST_SWARMS)
    size, confidence = read_count(size if swarms is None else swarms, "swarms"), read_float(confidence, "confidence")
    most_work = MOST_AUTOMATIC_GROWTH * size * request.steps
    assumed = read_assumptions(drifts, failures)
    for name, holds, need in (
        ("steps", request.steps >= _FEWEST_STEPS, f"at least {_FEWEST_STEPS}"),
        ("swarms", size >= 2, "at least 2, so that a swarm that dies has another to copy"),
        ("replicas", request.replicas >= 2, "at least 2, to give confidence limits"),
        ("confidence", 0 < confidence < 1, "between 0 and 1"),
        ("x", (gas.contains(request.x).sum(axis=1) >= 2).all(), "a living swarm, with two walkers in the box"),
    ):
        if not holds:
            raise InputError(f"{name} must be {need}")
    while True:
        refuse_above(MAX_SWARM_COORDINATES, size * request.N * request.d, "coordinates (swarms times N times d)")
        outcome = run_replicas(PopulationJob.of(request, size), request.replicas, threads, executor, progress)
        if outcome.is_interrupted:
            raise KeyboardInterrupt
        if not np.isfinite(outcome.rows.series[:, request.steps // 4 :, W_B]).all():
            raise AccuracyError("the barrier is infinite at a living walker late in the run, so W_b has no finite mean")
        found = estimate(outcome.rows.series, outcome.rows.deaths, size, confidence)
        doubts = _doubts(found, request.steps, size)
        if swarms is None and "swarms" in doubts:
            size *= 4
        elif steps is None and "steps" in doubts:
            request = replace(request, steps=2 * request.steps)
        else:
            break
        if (steps is None and request.steps > MOST_AUTOMATIC_STEPS) or size * request.steps > most_work:
            raise AccuracyError(
                f"no estimate of the QSD: {'; '.join(doubts.values())}. Give steps and swarms to go further"
            )
    if never_dies(gas, request.d):
        found.intervals["hazard"] = Estimate(0.0, 0.0, 0.0)
    alpha = 1 - found.intervals["hazard"].high
    return SwarmQSD(
        **found.intervals,
        bounds=chapter_bounds(gas, request.N, request.d, alpha, assumed, barrier is not None),
        doubts=tuple(doubts.values()),
        confidence=confidence,
        deaths=found.deaths,
        steps=request.steps,
        swarms=size,
        replicas=request.replicas,
        seed=request.seed,
    )


def _doubts(found: Findings, steps: int, swarms: int) -> dict[str, str]:
    """By the argument that is too small."""
    doubts = {}
    if found.lag < steps // 16:
        doubts["swarms"] = f"swarms die too fast for the bias of a population of {swarms:,} to be removed"
    if found.drifting:
        doubts["steps"] = f"{', '.join(found.drifting)} still drifted after {steps:,} steps"
    elif found.stuck:
        names = ", ".join(found.stuck)
        doubts["steps"] = f"the populations still differed in {names} after {steps:,} steps, as if in separate wells"
    return doubts
