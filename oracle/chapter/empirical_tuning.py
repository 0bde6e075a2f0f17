"""Tuning by repeated runs. What is measured proposes a point, and only the declared constraints can admit it."""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Annotated, Any, Literal

import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.rationals import Rational, approximately, brief, exact_at
from yaglom.models.sensitivities import require_known, require_parameters
from yaglom.oracle.chapter.ascent import project, violated
from yaglom.oracle.chapter.declarations import Box, Functions, Point
from yaglom.oracle.checks.arguments import Count, Scalar, Whole, exact_arguments
from yaglom.oracle.checks.premises import nonnegative, positive, require
from yaglom.oracle.checks.registry import define

# One run at fixed parameters with a seed. It returns named records: cloning frequency, moments, alive counts, cost.
type Run = Callable[[dict[str, Rational], int], Mapping[str, Any]]
_TENTH = Rational(1, 10)
# Differences of floats past this could overflow.
_LARGEST_RECORD = 1e300


class Diverged(InputError):
    """A run gave no finite records, so its point is ruled out."""


@dataclass(frozen=True)
class SampleMean:
    """A mean over independent seeds. It is measured, and proves nothing of the kernel."""

    mean: float
    standard_error: float

    @staticmethod
    def of(samples: list[Rational]) -> SampleMean:
        values = [float(sample) for sample in samples]
        return SampleMean(statistics.fmean(values), statistics.stdev(values) / math.sqrt(len(values)))

    def clear_sign(self, errors: Rational) -> int:
        """The sign of the mean if it is more than so many standard errors from zero, and otherwise 0."""
        return int(math.copysign(1, self.mean)) if abs(self.mean) > errors * self.standard_error else 0


@dataclass(frozen=True, eq=False)
class Round:
    """`sensitivities[p][name]` is the slope of a record in log p. `gain` is None unless the proposal's runs ended."""

    P: dict[str, Rational]
    sensitivities: dict[str, dict[str, SampleMean]]
    proposal: dict[str, Rational]
    violated: list[str]
    gain: SampleMean | None
    accepted: bool


@dataclass(frozen=True, eq=False)
class EmpiricalTuning:
    """The last accepted point, its records on seeds that had no part in choosing it, and its exact residuals."""

    P: dict[str, Rational]
    records: dict[str, SampleMean]
    residuals: dict[str, Rational]
    rounds: list[Round]


@dataclass
class Experiment:
    """`refusals` lists the conditions that a point breaks, and `settle` gives the allowed point nearest to one.

    `diverged` has the cause for each point at which a run failed.
    """

    run: Run
    objective: str
    replicas: int
    unused_seeds: Iterator[int]
    box: dict[str, list[Rational]]
    refusals: Callable[[dict[str, Rational]], list[str]]
    settle: Callable[[dict[str, Rational]], dict[str, Rational]] = dict
    names: tuple[str, ...] = ()
    diverged: dict[tuple[Rational, ...], str] = field(default_factory=dict)

    def has_diverged(self, P: dict[str, Rational]) -> bool:
        return tuple(P.values()) in self.diverged

    def broken(self, P: dict[str, Rational]) -> list[str]:
        return self.refusals(P) + ["no run diverges"] * self.has_diverged(P)

    def _rule_out(self, P: dict[str, Rational], seed: int, cause: Any) -> Diverged:
        point = "".join(f", {name} = {float(value):g}" for name, value in P.items())
        return Diverged(self.diverged.setdefault(tuple(P.values()), f"the run with seed {seed}{point} failed: {cause}"))

    def first_to_finish[Result](self, points: Iterable[dict[str, Rational]], job: Callable[..., Result]) -> Result:
        """job(P) for the first of the points at which it does not diverge."""
        for P in points:
            if not self.has_diverged(P):
                with suppress(Diverged):
                    return job(P)
        raise Diverged(f"runs diverged at every point that was left; {next(iter(self.diverged.values()))}")

    def record(self, P: dict[str, Rational], seed: int) -> dict[str, Rational]:
        place = f"the run with seed {seed}"
        try:
            found = self.run(dict(P), seed)
        except (ArithmeticError, InputError) as error:
            raise self._rule_out(P, seed, error) from None
        require_parameters(found, f"the result of {place}")
        require_known([self.objective], found, "objective")
        self.names = self.names or tuple(found)
        if set(found) != set(self.names):
            raise InputError(f"{place} recorded {', '.join(found)}, and an earlier one {', '.join(self.names)}")
        for name, value in found.items():
            if isinstance(value, float | np.floating) and not np.isfinite(value):
                raise self._rule_out(P, seed, f"{name} is {value}")
        records = {name: exact_at(value, f"{name} in {place}") for name, value in found.items()}
        for name, value in records.items():
            if abs(value) >= _LARGEST_RECORD:
                raise self._rule_out(P, seed, f"{name} is {approximately(value)}")
        return records

    def measure(self, P: dict[str, Rational]) -> dict[str, SampleMean]:
        runs = [self.record(P, seed) for seed in islice(self.unused_seeds, self.replicas)]
        return {name: SampleMean.of([run[name] for run in runs]) for name in self.names}

    def compare(self, old: dict[str, Rational], new: dict[str, Rational], per: Rational) -> dict[str, SampleMean]:
        """Each difference is between two runs with one seed, so that much of the noise cancels. Empty if one fails."""
        if self.has_diverged(old) or self.has_diverged(new):
            return {}
        seeds = islice(self.unused_seeds, self.replicas)
        try:
            pairs = [(self.record(old, seed), self.record(new, seed)) for seed in seeds]
        except Diverged:
            return {}
        return {name: SampleMean.of([(b[name] - a[name]) / per for a, b in pairs]) for name in self.names}

    def scaled(self, P: dict[str, Rational], signs: Mapping[str, int], step: Rational) -> dict[str, Rational]:
        return self.settle(project(P | {name: P[name] * (1 + step) ** sign for name, sign in signs.items()}, self.box))

    def sensitivities(self, P: dict[str, Rational], step: Rational) -> dict[str, dict[str, SampleMean]]:
        """Central differences, one-sided at an edge. A parameter with no feasible neighbour is left out."""
        found: dict[str, dict[str, SampleMean]] = {}
        for name in self.box:
            while name not in found and not self.has_diverged(P):
                probes = (self.scaled(P, {name: sign}, step) for sign in (-1, 1))
                low, high = (P if self.broken(probe) else probe for probe in probes)
                if low == high:
                    break
                if slopes := self.compare(low, high, (high[name] - low[name]) / P[name]):
                    found[name] = slopes
        return found

    def improve(
        self, P: dict[str, Rational], better: int, rounds: int, step: Rational, errors: Rational
    ) -> tuple[list[dict[str, Rational]], list[Round]]:
        """The accepted points from the last back to P, and the rounds. `better` is 1 to raise the objective, or -1."""
        path, history = [P], []
        for _ in range(rounds):
            slopes = self.sensitivities(P, step)
            signs = {name: better * records[self.objective].clear_sign(errors) for name, records in slopes.items()}
            proposal = self.scaled(P, signs, step)
            is_run = proposal != P and not self.broken(proposal)
            gain = self.compare(P, proposal, Rational(better)).get(self.objective) if is_run else None
            accepted = gain is not None and gain.clear_sign(errors) > 0
            history.append(Round(P, slopes, proposal, self.broken(proposal), gain, accepted))
            path, step = ([proposal, *path], step) if accepted else (path, step / 2)
            P = next((point for point in path if not self.has_diverged(point)), P)
        return path, history


@exact_arguments
def adaptive_tuning(
    run: Run,
    P: Point,
    box: Box,
    objective: str,
    direction: Literal["max", "min"],
    constraints: Functions | None = None,
    replicas: Annotated[int, Whole(2)] = 16,
    rounds: Count = 10,
    step: Scalar = _TENTH,
    errors: Scalar = 2,
    seed: Annotated[int, Whole(0, 2**62)] = 0,
) -> EmpiricalTuning:
    """Improve the record `objective` of `run(P, seed)` by scaling the positive parameters in `box`.

    A round multiplies or divides by 1 + step each parameter whose slope is clear by `errors` standard errors. A
    proposal that breaks a constraint, diverges, or shows no clear gain on fresh seeds halves the step. No run leaves
    the feasible set, and the parameters never change within a run.
    """
    if not callable(run) or not isinstance(objective, str):
        raise InputError(f"run must be a function and objective a name, not {brief(run)} and {brief(objective)}")
    require_known(box, P, "box")
    require({"step > 0": positive(step), "errors >= 0": nonnegative(errors)})
    require({f"box[{name!r}] > 0": positive(low) for name, (low, _) in box.items()})
    limits, better, P = constraints or {}, 1 if direction == "max" else -1, project(P, box)
    if broken := violated(limits, P):
        raise InputError(f"the start P is not feasible (false: {'; '.join(broken)})")
    experiment = Experiment(run, objective, replicas, count(seed), box, lambda point: violated(limits, point))
    path, history = experiment.improve(P, better, rounds, step, errors)
    P, records = experiment.first_to_finish(path, lambda point: (point, experiment.measure(point)))
    return EmpiricalTuning(P, records, {name: limit.at(P) for name, limit in limits.items()}, history)


define("alg-adaptive-tuning", "algorithm", "Empirical tuning with analytic checks", adaptive_tuning, SampleMean)
