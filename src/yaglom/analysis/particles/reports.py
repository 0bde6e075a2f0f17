"""What `simulate` gives back: the estimates, as attributes, text, JSON and a table."""

import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import mpmath
import numpy as np

from yaglom.analysis.particles.cells import AxisCells, StateCells
from yaglom.analysis.particles.estimates import Estimate, spell
from yaglom.analysis.particles.ladders import Rung
from yaglom.analysis.particles.starts import Placement
from yaglom.analysis.particles.subjects import axis_names, branches
from yaglom.analysis.sections import Section, Sectioned
from yaglom.models.display import MOST_ROWS, Table
from yaglom.models.entries import Floats
from yaglom.models.errors import AccuracyError, InputError
from yaglom.models.labels import Labels, plain_label
from yaglom.models.particle_requests import Request
from yaglom.models.rationals import brief
lazy from yaglom.analysis.particles.plots import draw

_FILE_DIGITS = 12


class Limits(NamedTuple):
    decay_rate: Estimate
    law: Estimate
    observables: dict[str, Estimate]


class Histogram(NamedTuple):
    """The probability between each two neighbouring `edges`. An outer edge may be infinite."""

    edges: Floats
    probability: Estimate


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Sectioned):
    """Estimates with confidence intervals. Those of the long-time limit raise `AccuracyError` unless `is_settled`.

    `log_mass` and `means` run over `times`: the logarithm of the expected mass per starting particle, and each
    observable's mean under the normalised law. `running_rate` and `sizes[replica, time]` are uncorrected records of
    the system that was asked for. `rungs` lists all that were run, and `sample` holds some final positions.
    """

    request: Request
    start: Placement
    rungs: list[Rung]
    cells: StateCells | AxisCells
    confidence: float
    burn_in: float
    limits: Limits | str
    log_mass: Estimate
    means: dict[str, Estimate]
    running_rate: Floats
    sizes: Any
    sample: Floats
    notes: tuple[str, ...]

    @property
    def times(self) -> Floats:
        return self.request.times

    @property
    def seed(self) -> int:
        return self.request.seed

    @property
    def dt(self) -> float | None:
        return self.request.dt

    @property
    def replicas(self) -> int:
        return len(self.sizes)

    @property
    def is_settled(self) -> bool:
        return isinstance(self.limits, Limits)

    @property
    def _limits(self) -> Limits:
        if isinstance(self.limits, str):
            raise AccuracyError(f"the run has not settled: {self.limits}")
        return self.limits

    @property
    def decay_rate(self) -> Estimate:
        return self._limits.decay_rate

    @property
    def growth_rate(self) -> Estimate:
        return -self.decay_rate

    @property
    def mean_lifetime(self) -> Estimate:
        """From the QSD."""
        if branches(self.request.model):
            raise InputError("a mean lifetime is defined for one path, and this model branches; see growth_rate")
        return self.decay_rate.inverted()

    @property
    def observables(self) -> dict[str, Estimate]:
        """Their means under the QSD."""
        return self._limits.observables

    @property
    def states(self) -> Labels | None:
        """The live states of a chain. If it is huge, the first of each run of states that share a cell."""
        if isinstance(self.cells, AxisCells):
            return None
        return self.request.model.states.select(np.arange(0, self.cells.states, self.cells.width))

    @property
    def distribution(self) -> Estimate:
        """The QSD of a chain, over `states`."""
        if isinstance(self.cells, AxisCells):
            raise AttributeError("only a chain's QSD is given state by state; this one has marginals and a sample")
        return self._limits.law

    @property
    def marginals(self) -> dict[str, Histogram]:
        """The QSD of each coordinate. A chain has none."""
        if isinstance(self.cells, StateCells):
            return {}
        found, first = {}, 0
        for name, edges in zip(axis_names(self.request.model), self.cells.edges, strict=False):
            found[name] = Histogram(edges, self._limits.law[first : first + len(edges) - 1])
            first += len(edges) - 1
        return found

    def semigroup(self, observable: str | None = None, record: int = -1) -> Estimate:
        """μQₜf for the starting law μ and t = `times[record]`, with f = 1 unless an observable is named.

        A number outside the range of floats comes as an `mpmath.mpf`.
        """
        if observable is not None and observable not in self.means:
            raise InputError(f"{brief(observable)} is not one of the observables {brief(list(self.means))}")
        logs, mean = self.log_mass[record], Estimate(1, 1, 1) if observable is None else self.means[observable][record]
        with mpmath.workprec(53):
            ends = [mpmath.exp(log) * factor for log in (logs.low, logs.high) for factor in (mean.low, mean.high)]
            found = mpmath.exp(logs.value) * mean.value, min(ends), max(ends)
        value, low, high = (
            float(x) if not x or sys.float_info.min <= abs(x) <= sys.float_info.max else x for x in found
        )
        return Estimate(value, low, high)

    def plot(self) -> Any:
        """A matplotlib figure of the law, the rate over time, the mass and the population size."""
        return draw(self)

    def sections(self) -> list[Section]:
        request, interval = self.request, f"{100 * self.confidence:.10g}% interval"
        step = "" if self.dt is None else f", in steps of {self.dt:g}"
        opening = (
            f"{self.replicas:,} replicas of {_size(request)} particles until {self.times[-1]:g}{step}, starting "
            f"{self.start.describe(request.model)}. Seed {self.seed}."
        )
        found = [Section("Simulation", [opening])]
        if self.is_settled:
            found += self._limit_sections(interval)
        else:
            found.append(Section("In the long run", ["No estimate: the run has not settled. The notes say why."]))
        rows = [["mass" if branches(request.model) else "survival", *self.semigroup().texts()]]
        for name, mean in self.means.items():
            rows += [[f"mean of {name}", *mean[-1].texts()], [f"semigroup on {name}", *self.semigroup(name).texts()]]
        found.append(Section(f"At time {self.times[-1]:g}", [Table(["", "estimate", interval], rows)]))
        return found + [Section("Notes", list(self.notes))] * bool(self.notes)

    def _limit_sections(self, interval: str) -> list[Section]:
        is_branching = branches(self.request.model)
        name, rate = ("growth rate", self.growth_rate) if is_branching else ("decay rate", self.decay_rate)
        named = [(name, rate), *((f"mean of {name}", mean) for name, mean in self.observables.items())]
        rows = [[name, *estimate.texts()] for name, estimate in named]
        rows[1:1] = [] if is_branching else [["mean lifetime", *self.mean_lifetime.texts()]]
        parts = [["uncorrected", *(f"{estimate.uncorrected:.6g}" for _, estimate in named)]]
        parts += [[f"{_words(key)} bias, taken off", *(f"{e.bias[key]:+.2g}" for _, e in named)] for key in rate.bias]
        parts.append(["statistical error", *(f"±{estimate.statistical:.2g}" for _, estimate in named)])
        for key in rate.allowance:
            parts.append([f"allowance for {_words(key)}", *(f"±{e.allowance[key]:.2g}" for _, e in named)])
        others = ", ".join(_size(rung) for rung in self.rungs[:3])
        source = f"from systems of {others} particles" + ("" if self.dt is None else f", and a step of {self.dt / 4:g}")
        found = [
            Section(f"In the long run, after a burn-in of {self.burn_in:g}", [Table(["", "estimate", interval], rows)]),
            Section("Errors: estimates, not bounds", [Table(["", *(name for name, _ in named)], parts, source)]),
        ]
        if (states := self.states) is not None:
            law, is_long = self.distribution, len(states) > MOST_ROWS
            shown = np.sort(np.argsort(-law.value, kind="stable")[: 5 if is_long else None])
            rows = [[str(states[place]), *law[place].texts()] for place in shown]
            caption = f"the 5 likeliest of {len(states):,} states" * is_long
            found.append(Section("QSD", [Table(["state", "estimate", interval], rows, caption)]))
        return found

    def to_json(self) -> dict[str, Any]:
        """Plain lists and dictionaries, with every computed number as a decimal string."""
        request, states = self.request, self.states
        limits: dict[str, Any] = dict.fromkeys(
            ["decay_rate", "growth_rate", "mean_lifetime", "observables", "distribution", "marginals"]
        )
        if self.is_settled:
            limits |= {"decay_rate": self.decay_rate, "growth_rate": self.growth_rate, "observables": self.observables}
            limits["mean_lifetime"] = None if branches(request.model) else self.mean_lifetime
            limits |= {"marginals": self.marginals} if states is None else {"distribution": self.distribution}
        semigroup = {"mass": self.semigroup(), "observables": {name: self.semigroup(name) for name in self.means}}
        computed = {"dt": self.dt, "until": self.times[-1], "confidence": self.confidence, "burn_in": self.burn_in}
        computed |= limits | {"semigroup": semigroup, "times": self.times, "log_mass": self.log_mass}
        return {
            "n_min": request.n_min,
            "n_max": request.n_max,
            "replicas": self.replicas,
            "seed": str(self.seed),
            "settled": self.is_settled,
            "why_not_settled": None if self.is_settled else self.limits,
            "states": states and [plain_label(label) for label in states],
            **_texts(computed | {"means": self.means, "mean_size": self.sizes.mean(axis=0)}),
            "notes": list(self.notes),
        }

    def table(self) -> tuple[list[str], list[list[Any]]]:
        """The header and rows of the CSV file: every estimate, one a row."""
        listed: list[tuple[str, Any, Estimate]] = []
        if self.is_settled:
            listed += [("decay rate", "", self.decay_rate)]
            listed += [] if branches(self.request.model) else [("mean lifetime", "", self.mean_lifetime)]
            listed += [(f"mean of {name}", "", mean) for name, mean in self.observables.items()]
            listed += [("qsd", state, self.distribution[place]) for place, state in enumerate(self.states or ())]
            for name, (edges, law) in self.marginals.items():
                cells = (f"({edges[k]:.10g}, {edges[k + 1]:.10g}]" for k in range(len(edges) - 1))
                listed += [(f"qsd of {name}", cell, law[place]) for place, cell in enumerate(cells)]
        for f in (None, *self.means):
            quantity = "mass" if f is None else f"semigroup on {f}"
            listed += [(quantity, f"{time:.12g}", self.semigroup(f, k)) for k, time in enumerate(self.times)]
        rows = [
            [
                quantity,
                at,
                *_texts([e.value, e.low, e.high, e.statistical, *map(e.bias.get, ("population", "time_step"))]),
            ]
            for quantity, at, e in listed
        ]
        return ["quantity", "at", "estimate", "low", "high", "statistical", "population bias", "time step bias"], rows


def _size(system: Request | Rung) -> str:
    return f"{system.n_min:,}" + f"–{system.n_max:,}" * (system.n_max > system.n_min)


def _words(key: str) -> str:
    return key.replace("_", "-")


def _texts(value: Any) -> Any:
    if isinstance(value, Estimate | Histogram):
        value = value._asdict() if isinstance(value, Histogram) else vars(value)
    if isinstance(value, dict):
        return {key: _texts(part) for key, part in value.items()}
    if isinstance(value, list | np.ndarray):
        return [_texts(part) for part in value]
    return None if value is None else spell(value, _FILE_DIGITS)
