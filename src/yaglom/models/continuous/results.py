"""What the oracle and the fast path give back about a continuous model.

Two errors are kept apart. `discretisation_error` is an estimate of how far the numbers are from the continuum's.
`enclosure` is rigorous, but holds the answer for the finest matrix, `chain`, and says nothing of the continuum.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.continuous.extrapolation import Extrapolated
from yaglom.models.continuous.ladders import Errors, Ladder, Rung
from yaglom.models.continuous.meshes import Measure
from yaglom.models.display import Displayed, Table
from yaglom.models.entries import Floats
from yaglom.models.errors import AccuracyError, InputError, NoQSDError
from yaglom.models.fields import Field
from yaglom.models.numbers import Numbers, Rounded
from yaglom.models.results import log_field, value_field
from yaglom.models.scaled import Scaled

MOST_DIGITS = 12
_NO_DIGIT = 0.3


@dataclass(frozen=True, eq=False, repr=False)
class ContinuousResult(Displayed):
    """`errors` holds the estimated relative discretisation error of each field, by name."""

    ladder: Ladder

    is_certified = False

    @cached_property
    def _estimates(self) -> Mapping[Any, tuple[Numbers, float]]:
        return self._estimate()

    def _estimate(self) -> Mapping[Any, tuple[Numbers, float]]:
        return {}

    def judge(self) -> Errors:
        """The errors that refinement must bring within the tolerance."""
        return Errors(max(error for _, error in self._estimates.values()))

    def _read_logs(self, rung: Rung, name: Any) -> Any:
        return rung.found[name]

    def _logs(self, name: Any) -> Extrapolated:
        return self.ladder.estimate_logs(lambda rung: self._read_logs(rung, name))

    def _from_ladder(self, name: Any) -> tuple[Numbers, float]:
        logs, errors = self._logs(name)
        with np.errstate(over="ignore"):
            return from_logs(logs), float(np.expm1(errors.max(initial=0)))

    def _weighed(self, name: Any) -> float:
        """A scheme of low order finds a tiny probability to fewer digits, so its absolute error is what counts."""
        if not self.ladder.scheme.orders:
            return self._estimates[name][1]
        with np.errstate(under="ignore"):
            return float(self.ladder.estimate(lambda rung: np.exp(self._read_logs(rung, name))).error.max(initial=0))

    def quantity(self, name: Any) -> Numbers:
        numbers, error = self._estimates[name]
        if error > _NO_DIGIT and self._is_small(name) and not numbers.rough_logs().shape:
            raise AccuracyError(
                f"the probability {name!r} is {self.texts(name)[0]}, and no mesh within reach gives a digit of it"
            )
        return numbers

    def unvouched(self, name: Any) -> Numbers:
        """`quantity`, even with no right digit, for a file that gives its error beside it."""
        return self._estimates[name][0]

    def _is_small(self, name: Any) -> bool:
        """Whether this is a probability that may be too small for the tolerance to hold its relative error."""
        return False

    @property
    def errors(self) -> dict[Any, float]:
        return {name: float(error + self.ladder.inherited) for name, (_, error) in self._estimates.items()}

    @property
    def discretisation_error(self) -> float:
        """An estimate, and not a bound, of the relative error from the mesh."""
        errors = self.judge()
        return float((errors.numbers or errors.functions) + self.ladder.inherited)

    @property
    def digits(self) -> int:
        """How many significant digits the estimated error leaves."""
        return _digits(self.discretisation_error)

    @property
    def chain(self) -> Chain:
        """The finest discretisation."""
        return self.ladder.finest.mesh.chain

    @property
    def matrix(self) -> Any:
        """The result for `chain` itself, with no extrapolation."""
        return self.ladder.finest.matrix

    @property
    def enclosure(self) -> Any:
        """From the oracle, rigorous intervals for `matrix`, and not for the continuum. From the fast path, None."""
        return self.matrix.enclosure

    def texts(self, name: Any) -> list[str]:
        """A field, to the digits that its error leaves. An entry with none is "under" an estimated ceiling."""
        if not self._is_small(name) or self.errors[name] <= _NO_DIGIT:
            return self.quantity(name).texts(_digits(self.errors[name]))
        logs, errors = map(np.ravel, self._logs(name))
        with np.errstate(under="ignore"):
            ceilings = np.ravel(np.add(*np.abs(self.ladder.estimate(lambda rung: np.exp(self._read_logs(rung, name))))))
        return [
            from_logs(log).text(_digits(error))
            if math.expm1(min(error, 1)) <= _NO_DIGIT
            else f"under 1e{math.ceil(math.log10(min(max(ceiling, 1e-300), 1)))}"
            for log, error, ceiling in zip(logs, errors, ceilings, strict=True)
        ]

    def _footnote(self) -> str:
        size = self.ladder.finest.mesh.size
        enclosed = "; only the answer for that matrix is enclosed" * self.matrix.is_certified
        return f"estimated discretisation error {self.discretisation_error:.0e}, on {size:,} points{enclosed}"


class ContinuousLaw(ContinuousResult):
    """A result that can be the start of another question. Each rung has found a "law", and the law "before" it."""

    def _read(self, name: str) -> Callable[[Rung], Measure]:
        return lambda rung: rung.found[name]

    def measure(self) -> Measure:
        """Weights on points that integrate smooth functions against the law."""
        return self.ladder.measure(self._read("law"))

    def _density(self, points: Floats) -> Extrapolated:
        before = self._read("before")
        return self.ladder.estimate(lambda rung: rung.mesh.density(before(rung), points))

    def density(self, x: Any) -> Any:
        """The density at a point, or at each of an array of points. It is 0 outside the domain, and omits `atoms`."""
        points, shape = self.ladder.model.read_points(x, "x", must_hold=False)
        values, inside = np.zeros(len(points)), self.ladder.model.holds(points)
        values[inside] = np.maximum(self._density(points[inside]).value, 0) if inside.any() else 0
        return values.reshape(shape) if shape else float(values[0])

    @cached_property
    def density_error(self) -> float:
        """The estimated error of `density`, as a share of its peak."""
        values, errors = self._density(self.ladder.finest.mesh.probes)
        finite = np.isfinite(values)
        peak = values.max(initial=0, where=finite)
        return float(errors.max(initial=0, where=finite) / peak) if peak else 0.0

    @property
    def _held_density_error(self) -> float:
        return self.density_error if self.ladder.scheme.holds_density else 0.0

    def cdf(self, x: Any) -> Any:
        """In one dimension, the probability of being at or under x."""
        (points, shape), before = self.ladder.model.read_points(x, "x", must_hold=False), self._read("before")
        values = self.ladder.estimate(lambda rung: rung.mesh.cdf(before(rung), points)).value.clip(0, 1)
        return values.reshape(shape) if shape else float(values[0])

    @property
    def atoms(self) -> dict[float, float]:
        """The probability of each place that holds mass of its own, such as an end that holds."""
        before = self._read("before")
        values = self.ladder.estimate(lambda rung: list(rung.mesh.atoms(before(rung)).values())).value
        places = self.ladder.finest.mesh.atoms(before(self.ladder.finest))
        return dict(zip(places, values.clip(0, 1).tolist(), strict=True))

    def expectation(self, f: Any) -> Extrapolated:
        """The mean of a function or formula, with its estimated error. Only for a smooth `Kernel` may it jump."""
        dim, law, before = self.ladder.model.dim, self._read("law"), self._read("before")
        function = Field.read(f, "f", dim, takes_number=dim == 1)

        def mean(rung: Rung) -> Any:
            points, weights = rung.mesh.resolving(law(rung), before(rung), function)
            return weights @ function.on(points)

        value, error = self.ladder.estimate(mean)
        points, weights = law(self.ladder.finest)
        size = np.abs(weights) @ np.abs(function.on(points))
        return Extrapolated(float(value), float(error + (self.ladder.noise + self.ladder.inherited) * size))

    @property
    def points(self) -> Floats:
        """The points of the finest mesh."""
        return as_given(self._read("law")(self.ladder.finest).points)

    @property
    def distribution(self) -> Floats:
        """The probability that the finest mesh puts on each of `points`."""
        return self._read("law")(self.ladder.finest).weights.copy()


class ContinuousQSD(ContinuousLaw):
    """A quasi-stationary distribution on a continuous space."""

    decay_rate = value_field("decay_rate", "−log(`survival`): per step or per unit time. Negative if branching wins.")
    survival = value_field("survival", "The probability of surviving one step, or one unit of time, from the QSD.")
    mean_lifetime = value_field("mean_lifetime", "The mean time to die from the QSD.")
    log_mean_lifetime, log_survival = log_field("mean_lifetime"), log_field("survival")

    @property
    def log_decay_rate(self) -> Any:
        """The logarithm of `decay_rate`, or None if that is negative."""
        return None if self.decay_rate < 0 else self.quantity("decay_rate").logs()

    def _estimate(self) -> Mapping[Any, tuple[Numbers, float]]:
        if self.ladder.model.branches:
            rate, absolute = map(float, self.ladder.estimate(lambda rung: rung.leading))
            log_rate, error = math.log(rate) if rate > 0 else -math.inf, absolute / max(abs(rate), 1e-300)
            decay = Rounded(Scaled.from_floats(rate))
        else:
            log_rate, error = map(float, self.ladder.estimate_logs(lambda rung: rung.found["log_rate"]))
            rate, decay = math.exp(log_rate), from_logs(log_rate)
        log_dying = log_dying_in_a_step(rate, log_rate) if self.ladder.model.time == "discrete" else log_rate
        return {
            "decay_rate": (decay, error),
            "survival": (from_logs(-rate), error * abs(rate) + 2e-16),
            "mean_lifetime": (from_logs(-log_dying), error),
        }

    def judge(self) -> Errors:
        rate, error = abs(float(self.decay_rate)), self._estimates["decay_rate"][1]
        scale = self.ladder.finest.mesh.rate_scale
        return Errors(error * (rate / scale if rate < scale else 1), self._held_density_error)

    def _tables(self) -> list[Table]:
        names = ["decay_rate", "mean_lifetime"] + ["survival"] * (self.ladder.model.time == "discrete")
        atoms = [[f"atom at {place:g}", f"{mass:.{self.digits}g}"] for place, mass in self.atoms.items()]
        return [Table([], [[name, self.texts(name)[0]] for name in names] + atoms)]


class ContinuousEvolution(ContinuousLaw):
    """The process at a time, or at a list of times. The law given survival is there for a single time after 0."""

    survival = value_field("survival", "The probability of being alive. With branching, the expected mass.")
    extinction = value_field("extinction", "The probability of being dead, accurate even where survival is near 1.")
    log_survival, log_extinction = log_field("survival"), log_field("extinction")

    @property
    def time(self) -> Any:
        return self.ladder.finest.found["time"]

    def _read(self, name: str) -> Callable[[Rung], Measure]:
        if not all(name in rung.found for rung in self.ladder.rungs):
            raise InputError("the law is given for a single time after 0, at which somebody survives")
        return super()._read(name)

    def quantity(self, name: Any) -> Numbers:
        if name not in self._estimates:
            raise NoQSDError("the model branches, and its expected mass does not give a probability of extinction")
        return super().quantity(name)

    def _estimate(self) -> Mapping[Any, tuple[Numbers, float]]:
        names = ["survival"] + ["extinction"] * (not self.ladder.model.branches)
        return {name: self._from_ladder(name) for name in names}

    def judge(self) -> Errors:
        has_law = all("before" in rung.found for rung in self.ladder.rungs)
        errors = [self._weighed("extinction")] if "extinction" in self._estimates else []
        logs, error = self.ladder.estimate_logs(lambda rung: rung.found["survival"])
        # A diffusion's error grows with the time, and so does the cost of a finer mesh. Its logarithm is held instead.
        scale = np.nan_to_num(np.abs(logs)).clip(1) if self.ladder.model.time == "continuous" else 1
        small = self._estimates["extinction"][1] if errors else 0.0
        return Errors(max([float(np.max(error / scale)), *errors]), self._held_density_error if has_law else 0.0, small)

    def _is_small(self, name: Any) -> bool:
        return bool(name == "extinction")

    @property
    def discretisation_error(self) -> float:
        return max(super().discretisation_error, self.errors["survival"])

    def _tables(self) -> list[Table]:
        times = map(str, self.time if isinstance(self.time, list) else [self.time])
        rows = zip(times, *map(self.texts, self._estimates), strict=True)
        return [Table(["time", *self._estimates], [list(row) for row in rows][:30])]


def from_logs(logs: Any) -> Rounded:
    return Rounded(Scaled.from_logs(logs))


def log_dying_in_a_step(rate: float, log_rate: float) -> float:
    """log(1 − e^(−rate)), also for a rate under the range of floats."""
    return math.log(-math.expm1(-rate)) if rate > 1e-17 else log_rate


def _digits(error: float) -> int:
    return int(np.clip(-math.log10(min(max(error, 1e-300), 1)), 1, MOST_DIGITS))


def as_given(points: Floats) -> Floats:
    return points[:, 0].copy() if points.shape[1] == 1 else points.copy()
