"""Tuning by repeated runs. No run is made at a point that the oracle has not confirmed."""

import numbers
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import count, islice
from typing import Any

from yaglom import fast
from yaglom.analysis.tuning.search import SAMPLE_POINTS, Referee, spread_points
from yaglom.models.errors import InputError
from yaglom.models.gas import Gas
from yaglom.models.gas_requests import MOMENTS
from yaglom.models.limits import refuse_above
from yaglom.models.queries import read_count
from yaglom.models.rationals import Rational, brief
from yaglom.models.sensitivities import read_directions
from yaglom.models.tuning.axes import read_mapping, read_value
from yaglom.models.tuning.gas_bounds import TUNABLE, gas_at
from yaglom.oracle.chapter.empirical_tuning import Diverged, Experiment, Round, SampleMean
from yaglom.oracle.chapter.rechecks import Recheck

MAX_RUNS = 10_000_000
_DEFAULTS = {"steps": 200, "replicas": 16, "screen": 64, "rounds": 3, "step": "1/2", "errors": 2, "seed": 0}
_DIGITS = 6
# The gas's records, and which way each is better unless the user says.
RECORDS = {
    "best_U": "min",
    **dict.fromkeys(MOMENTS, "min"),
    "alive_share": "max",
    "cloning_frequency": None,
    "steps_survived": "max",
    "walker_steps": "min",
}


@dataclass(frozen=True, eq=False)
class Measurements:
    """All but `rounds` come from seeds that had no part in choosing the point, so the choice does not flatter them.

    `gain` is the improvement of the target over the start, from pairs of runs that share a seed. `slopes[p][name]` is
    the slope of a record in log p. `steps` is None for a user's own runs. `diverged` says what went wrong at each
    point that was ruled out by its runs. If the start is one of them, there is no `at_start` and no `gain`.
    """

    start: dict[str, Rational]
    records: dict[str, SampleMean]
    at_start: dict[str, SampleMean] | None
    gain: SampleMean | None
    slopes: dict[str, dict[str, SampleMean]]
    rounds: list[Round]
    screened: int
    replicas: int
    runs: int
    steps: int | None
    diverged: list[str]


def gas_records(gas: Gas, steps: int, seed: int) -> dict[str, float]:
    """Means over the second half of the swarm's life. The cemetery's zeros would make dying look like contracting."""
    run = fast.gas(gas, steps=steps, seed=seed, threads=1)
    states = int((run.alive[0] > 0).sum())
    late, taken = slice(states // 2, states), min(states, steps)
    return {
        "best_U": run.best_U[0],
        **{name: getattr(run, name)[0, late].mean() for name in MOMENTS},
        "alive_share": run.alive[0, late].mean() / gas.N,
        "cloning_frequency": run.cloning_frequency[0, taken // 2 : taken].mean(),
        "steps_survived": states - 1,
        "walker_steps": taken * gas.N,
    }


def _read_settings(given: Any, gas: Gas | None, target: str) -> dict[str, Any]:
    own = read_mapping({} if given is True else given, "measure", (*_DEFAULTS, "direction", "run"))
    settings: dict[str, Any] = _DEFAULTS | own
    if not callable(own["run"]) if "run" in own else gas is None:
        raise InputError("measure needs the gas, or in Python a function run(parameters, seed) that returns records")
    if "run" not in own and target not in RECORDS:
        raise InputError(f"with measure, target must be one of {', '.join(RECORDS)}, not {brief(target)}")
    direction = own.get("direction", None if "run" in own else RECORDS[target])
    if direction not in ("max", "min"):
        raise InputError(f"measure.direction must say whether {target} is to be 'max' or 'min'")
    settings |= {name: read_count(settings[name], f"measure.{name}") for name in ("steps", "replicas")}
    settings |= {name: read_value(settings[name], f"measure.{name}") for name in ("step", "errors")}

    def is_whole(name: str, limit: int) -> bool:
        return isinstance(value := settings[name], numbers.Integral) and 0 <= int(value) <= limit

    for name, holds, need in (
        ("replicas", settings["replicas"] >= 2, "at least 2, to give a standard error"),
        ("step", settings["step"] > 0, "positive"),
        ("errors", settings["errors"] >= 0, "at least 0"),
        ("seed", is_whole("seed", 2**32), "a whole number from 0 to 2^32"),
        ("screen", is_whole("screen", SAMPLE_POINTS), f"a whole number from 0 to {SAMPLE_POINTS}"),
        ("rounds", is_whole("rounds", 1000), "a whole number from 0 to 1000"),
    ):
        if not holds:
            raise InputError(f"measure.{name} must be {need}, not {own[name]}")
    return settings | {"better": read_directions([direction], 1)[0]}


def _race(experiment: Experiment, points: list[dict[str, Rational]], better: int) -> list[dict[str, Rational]]:
    """From the winner down. Run all on the same seeds, keep the better half, and go on with more seeds."""
    totals, seeds_each = dict.fromkeys(range(len(points)), Rational(0)), max(experiment.replicas // 8, 1)
    beaten: list[int] = []
    while len(totals) > 1:
        for seed in islice(experiment.unused_seeds, seeds_each):
            for index in list(totals):
                try:
                    totals[index] += better * experiment.record(points[index], seed)[experiment.objective]
                except Diverged:
                    del totals[index]
        order, kept = sorted(totals, key=lambda index: -totals[index]), (len(totals) + 1) // 2
        totals, beaten = {index: totals[index] for index in order[:kept]}, order[kept:] + beaten
        seeds_each = min(seeds_each + (seeds_each + 1) // 2, experiment.replicas)
    return [points[index] for index in (*totals, *beaten)]


def tune_by_runs(
    referee: Referee, gas: Gas | None, start: dict[str, Any], target: str, given: Any, progress: Callable[[str], None]
) -> tuple[Recheck, Measurements]:
    settings, axes = _read_settings(given, gas, target), referee.screen.problem.axes
    replicas, rounds, own = settings["replicas"], settings["rounds"], settings.get("run")
    box = {name: [a.low, a.high] for name, a in axes.items() if a.low < a.high and (own or name in TUNABLE)}
    refuse_above(MAX_RUNS, replicas * (2 * (rounds + 2) * (len(box) + 1) + settings["screen"]), "runs")
    for name in (name for name, (low, _) in box.items() if low <= 0):
        raise InputError(f"the range of {name} must be positive, since measuring scales each parameter")
    runs = count()

    def settle(P: dict[str, Any]) -> dict[str, Rational]:
        return {name: axis.nearest(P[name], _DIGITS) for name, axis in axes.items()}

    @cache
    def checked(*values: Rational) -> Recheck:
        return referee.check(referee.with_weights(dict(zip(axes, values, strict=True))))

    def run(P: dict[str, Rational], seed: int) -> Any:
        next(runs)
        if own is None and gas is not None:
            return gas_records(gas_at(gas, P), settings["steps"], seed)
        return settings["run"](
            {name: (int if value.denominator == 1 else float)(value) for name, value in P.items()}, seed
        )

    def refusals(P: dict[str, Rational]) -> list[str]:
        return checked(*P.values()).failed

    first, better = settle(start), settings["better"]
    if broken := refusals(first):
        raise InputError(f"measuring needs a feasible start, and this one breaks: {'; '.join(broken)}. Give start")
    columns = spread_points({name: axes[name] for name in box}, SAMPLE_POINTS)
    spread = (settle(first | dict(zip(box, row, strict=True))) for row in zip(*columns.values(), strict=True))
    feasible = islice((P for P in spread if not refusals(P)), settings["screen"])
    entrants = list({tuple(P.values()): P for P in (first, *feasible)}.values())
    # Each seed has a stretch of its own, so that two seeds share no runs.
    seeds = count(int(settings["seed"]) << 24)
    experiment = Experiment(run, target, replicas, seeds, box, refusals, settle)

    def gain_at(P: dict[str, Rational]) -> SampleMean | None:
        return SampleMean(0.0, 0.0) if first == P else experiment.compare(first, P, Rational(better)).get(target)

    def follow(winner: dict[str, Rational]) -> tuple[Recheck, Measurements]:
        gain = gain_at(winner)
        P = first if gain is not None and gain.clear_sign(settings["errors"]) <= 0 else winner
        progress("measuring slopes and trying steps")
        path, history = experiment.improve(P, better, rounds, settings["step"], settings["errors"])
        progress("measuring the chosen point on fresh seeds")
        return experiment.first_to_finish(path, lambda point: conclude(point, history))

    def conclude(P: dict[str, Rational], history: list[Round]) -> tuple[Recheck, Measurements]:
        records, at_start = experiment.measure(P), None
        with suppress(Diverged):
            at_start = records if first == P else experiment.first_to_finish([first], experiment.measure)
        gain, slopes = gain_at(P), experiment.sensitivities(P, settings["step"])
        if experiment.has_diverged(P):
            raise Diverged
        counts = len(entrants), replicas, next(runs), None if own else settings["steps"]
        diverged = list(experiment.diverged.values())
        found = Measurements(first, records, at_start if gain else None, gain, slopes, history, *counts, diverged)
        return checked(*P.values()), found

    progress("screening the ranges with short series of runs")
    return experiment.first_to_finish(_race(experiment, entrants, better), follow)
