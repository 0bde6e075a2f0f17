"""Tuning by repeated runs. What is measured proposes a point, and only the declared constraints can admit it."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count, islice
from typing import Annotated, Any, Literal

from yaglom.models.errors import InputError
from yaglom.models.rationals import Rational, brief, exact_at
from yaglom.models.sensitivities import require_known, require_parameters
from yaglom.oracle.chapter.ascent import project, violated
from yaglom.oracle.chapter.declarations import Box, Functions, Point
from yaglom.oracle.checks.arguments import Count, Scalar, Whole, exact_arguments
from yaglom.oracle.checks.premises import nonnegative, positive, require
from yaglom.oracle.checks.registry import define

# One run at fixed parameters with a seed. It returns named records: cloning frequency, moments, alive counts, cost.
type Run = Callable[[dict[str, Rational], int], Mapping[str, Any]]
_TENTH = Rational(1, 10)


@dataclass(frozen=True)
class Estimate:
    """A mean over independent seeds. It is measured, and proves nothing of the kernel."""

    mean: float
    standard_error: float

    @staticmethod
    def of(samples: list[Rational]) -> Estimate:
        values = [float(sample) for sample in samples]
        return Estimate(statistics.fmean(values), statistics.stdev(values) / math.sqrt(len(values)))

    def clear_sign(self, errors: Rational) -> int:
        """The sign of the mean if it is more than so many standard errors from zero, and otherwise 0."""
        return int(math.copysign(1, self.mean)) if abs(self.mean) > errors * self.standard_error else 0


@dataclass(frozen=True, eq=False)
class Round:
    """`sensitivities[p][name]` is the slope of a record in log p. `gain` is None if the proposal was never run."""

    P: dict[str, Rational]
    sensitivities: dict[str, dict[str, Estimate]]
    proposal: dict[str, Rational]
    violated: list[str]
    gain: Estimate | None
    accepted: bool


@dataclass(frozen=True, eq=False)
class EmpiricalTuning:
    """The last accepted point, its records on seeds that had no part in choosing it, and its exact residuals."""

    P: dict[str, Rational]
    records: dict[str, Estimate]
    residuals: dict[str, Rational]
    rounds: list[Round]


@dataclass
class Experiment:
    """`refusals` lists the conditions that a point breaks, and `settle` gives the allowed point nearest to one."""

    run: Run
    objective: str
    replicas: int
    unused_seeds: Iterator[int]
    box: dict[str, list[Rational]]
    refusals: Callable[[dict[str, Rational]], list[str]]
    settle: Callable[[dict[str, Rational]], dict[str, Rational]] = dict
    names: tuple[str, ...] = ()

    def record(self, P: dict[str, Rational], seed: int) -> dict[str, Rational]:
        found, place = self.run(dict(P), seed), f"the run with seed {seed}"
        require_parameters(found, f"the result of {place}")
        require_known([self.objective], found, "objective")
        self.names = self.names or tuple(found)
        if set(found) != set(self.names):
            raise InputError(f"{place} recorded {', '.join(found)}, and an earlier one {', '.join(self.names)}")
        return {name: exact_at(value, f"{name} in {place}") for name, value in found.items()}

    def measure(self, P: dict[str, Rational]) -> dict[str, Estimate]:
        runs = [self.record(P, seed) for seed in islice(self.unused_seeds, self.replicas)]
        return {name: Estimate.of([run[name] for run in runs]) for name in self.names}

    def compare(self, old: dict[str, Rational], new: dict[str, Rational], per: Rational) -> dict[str, Estimate]:
        """Each difference is between two runs with one seed, so that much of the noise cancels."""
        pairs = [(self.record(old, seed), self.record(new, seed)) for seed in islice(self.unused_seeds, self.replicas)]
        return {name: Estimate.of([(b[name] - a[name]) / per for a, b in pairs]) for name in self.names}

    def scaled(self, P: dict[str, Rational], signs: Mapping[str, int], step: Rational) -> dict[str, Rational]:
        return self.settle(project(P | {name: P[name] * (1 + step) ** sign for name, sign in signs.items()}, self.box))

    def sensitivities(self, P: dict[str, Rational], step: Rational) -> dict[str, dict[str, Estimate]]:
        """Central differences, one-sided at an edge. A parameter with no feasible neighbour is left out."""
        found = {}
        for name in self.box:
            probes = (self.scaled(P, {name: sign}, step) for sign in (-1, 1))
            low, high = (P if self.refusals(probe) else probe for probe in probes)
            if low != high:
                found[name] = self.compare(low, high, (high[name] - low[name]) / P[name])
        return found

    def improve(
        self, P: dict[str, Rational], better: int, rounds: int, step: Rational, errors: Rational
    ) -> tuple[dict[str, Rational], list[Round]]:
        """The last accepted point and the rounds that led to it. `better` is 1 to raise the objective, or else -1."""
        history = []
        for _ in range(rounds):
            slopes = self.sensitivities(P, step)
            signs = {name: better * records[self.objective].clear_sign(errors) for name, records in slopes.items()}
            proposal = self.scaled(P, signs, step)
            broken = self.refusals(proposal)
            gain = None if broken or proposal == P else self.compare(P, proposal, Rational(better))[self.objective]
            accepted = gain is not None and gain.clear_sign(errors) > 0
            history.append(Round(P, slopes, proposal, broken, gain, accepted))
            P, step = (proposal, step) if accepted else (P, step / 2)
        return P, history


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
    proposal that breaks a constraint, or shows no clear gain on fresh seeds, halves the step. No run leaves the
    feasible set, and the parameters never change within a run.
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
    P, history = experiment.improve(P, better, rounds, step, errors)
    return EmpiricalTuning(P, experiment.measure(P), {name: limit.at(P) for name, limit in limits.items()}, history)


define("alg-adaptive-tuning", "algorithm", "Empirical tuning with analytic checks", adaptive_tuning, Estimate)
