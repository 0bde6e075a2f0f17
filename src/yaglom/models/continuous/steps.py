"""The law of one step on the line. Each function takes starts x and ends y, and gives a row for each x."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from yaglom.models.entries import Floats
from yaglom.models.errors import InputError
from yaglom.models.fields import Field

# Under this a float may have lost digits, or be 0 for a value that exists.
TINY = 1e-300
SCAN_CELLS = 20_000
_SLOW_SCAN_CELLS = 1_000


class Step(ABC):
    @abstractmethod
    def shapers(self, window: Floats) -> tuple[list[Field], int]:
        """Cheap functions of x that change wherever the law does, and how many cells a scan of them may have."""

    @abstractmethod
    def log_density(self, x: Floats, y: Floats) -> Floats: ...

    @abstractmethod
    def tails(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The probabilities of ending under y and over it, each accurate where it is small."""

    @abstractmethod
    def log_tails(self, x: Floats, ends: Floats) -> Floats:
        """Two columns: the logarithms of the probabilities of ending under `ends[0]` and over `ends[1]`."""

    def masses(self, x: Floats, edges: Floats) -> tuple[Floats, Floats]:
        """The probability of each cell between the edges, and the tail that it is a difference of."""
        below, above = self.tails(x, edges)
        is_low = below[:, 1:] <= above[:, :-1]
        masses = np.where(is_low, below[:, 1:] - below[:, :-1], above[:, :-1] - above[:, 1:])
        for row, cell in np.argwhere(masses < -1e-12)[:1]:
            raise InputError(
                f"from x = {x[row]:.10g} the tails give the negative probability {masses[row, cell]:.3g} "
                f"between {edges[cell]:.10g} and {edges[cell + 1]:.10g}; is the density negative?"
            )
        return masses.clip(0), np.where(is_low, below[:, 1:], above[:, :-1])


class GaussianStep(Step):
    def __init__(self, mean: Field, sd: Field) -> None:
        self.mean, self.sd = mean, sd

    def shapers(self, window: Floats) -> tuple[list[Field], int]:
        return [self.mean, self.sd], SCAN_CELLS

    def _scores(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        sd = self.sd.on(x[:, None])[:, None]
        for row in np.flatnonzero(sd <= 0)[:1]:
            raise InputError(f"sd is {sd[row, 0]:g} at {x[row]:.10g}; it must be positive")
        with np.errstate(over="ignore"):
            return ((y - self.mean.on(x[:, None])[:, None]) / sd).clip(-1e150, 1e150), sd

    def log_density(self, x: Floats, y: Floats) -> Floats:
        scores, sd = self._scores(x, y)
        return -0.5 * scores * scores - np.log(sd * math.sqrt(2 * math.pi))

    def tails(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        scores, _ = self._scores(x, y)
        small = special.ndtr(-np.abs(scores))
        return np.where(scores < 0, small, 1 - small), np.where(scores < 0, 1 - small, small)

    def log_tails(self, x: Floats, ends: Floats) -> Floats:
        return special.log_ndtr(self._scores(x, ends)[0] * [1, -1])


@dataclass(frozen=True)
class FamilyLaw:
    """A family of distributions, with a function of x for each of its parameters."""

    family: Callable[..., Any]
    fields: dict[str, Field]

    def __call__(self, x: Any) -> Any:
        return self.family(**{key: field.on(np.reshape(x, (-1, 1)))[:, None] for key, field in self.fields.items()})


class GivenStep(Step):
    """`law(x)` has the methods of a distribution in scipy.stats, of the old kind (`sf`) or the new (`ccdf`)."""

    def __init__(self, law: Callable[[Any], Any]) -> None:
        self.law, self._takes_arrays = law, True

    def shapers(self, window: Floats) -> tuple[list[Field], int]:
        if isinstance(self.law, FamilyLaw):
            return list(self.law.fields.values()), SCAN_CELLS
        places = window[0] + np.diff(window) * np.linspace(0, 1, 4)
        self.tails(places[1:3], places)
        has_parameters = self._takes_arrays and hasattr(self.law(places[1:3, None]), "kwds")

        def columns(given: Any) -> Any:
            x = np.atleast_1d(given)
            if not has_parameters:
                return self._values(x, places, lambda law, y: law.cdf(y))[0].T
            law = self.law(x[:, None])
            return [np.broadcast_to(each, (len(x), 1)) for each in (*law.args, *law.kwds.values()) or [0]]

        field = Field.read(columns, "law", 1, len(columns(places[1:3])), takes_number=True)
        return [field], SCAN_CELLS if self._takes_arrays else _SLOW_SCAN_CELLS

    def _values(self, x: Floats, y: Floats, *methods: Callable[[Any, Floats], Any]) -> list[Floats]:
        def table(given: Any, rows: int) -> list[Floats]:
            law = self.law(given)
            if not hasattr(law, "cdf") or not hasattr(law, "pdf") or not (hasattr(law, "sf") or hasattr(law, "ccdf")):
                hint = "; a law on whole numbers makes a Chain" * hasattr(law, "pmf")
                raise InputError(f"law(x) must have pdf, cdf and sf, and a {type(law).__name__} does not{hint}")
            return [np.broadcast_to(np.asarray(method(law, y), np.float64), (rows, len(y))) for method in methods]

        def row(start: float) -> list[Floats]:
            try:
                return table(start, 1)
            except InputError:
                raise
            except Exception as error:
                raise InputError(f"law failed at x = {start:.10g}: {type(error).__name__}: {error}") from error

        with np.errstate(all="ignore"):
            try:
                return table(x[:, None], len(x))
            except Exception:
                # A law written with `if` or `math` takes one number at a time.
                self._takes_arrays = False
                return [np.concatenate(rows) for rows in zip(*map(row, x.tolist()), strict=True)]

    def log_density(self, x: Floats, y: Floats) -> Floats:
        (density,) = self._values(x, y, lambda law, y: law.pdf(y))
        _refuse(~(density >= 0), "the density", density, x, y)
        return self._logs(density, x, y, "logpdf")

    def tails(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        below, above = self._values(x, y, lambda law, y: law.cdf(y), lambda law, y: _method(law, "sf", "ccdf")(y))
        for name, tail in (("cdf", below), ("sf", above)):
            _refuse(~((tail >= 0) & (tail <= 1 + 1e-9)), name, tail, x, y)
        _refuse(np.abs(below + above - 1) > 1e-9, "cdf + sf, which must be 1,", below + above, x, y)
        return below, above

    def log_tails(self, x: Floats, ends: Floats) -> Floats:
        below, above = self.tails(x, ends)
        lower, upper = self._logs(below[:, :1], x, ends[:1], "logcdf"), above[:, 1:]
        return np.hstack([lower, self._logs(upper, x, ends[1:], "logsf", "logccdf")])

    def _logs(self, values: Floats, x: Floats, y: Floats, *names: str) -> Floats:
        """Logarithms of the values. Where those underflow, the law's own are used if it has them."""
        with np.errstate(divide="ignore"):
            logs = np.log(values)
        if (rows := (values < TINY).any(axis=1)).any():
            (own,) = self._values(x[rows], y, lambda law, y: (_method(law, *names) or (lambda y: np.nan))(y))
            logs[rows] = np.where((values[rows] < TINY) & ~np.isnan(own), own, logs[rows])
        return logs


def _method(law: Any, *names: str) -> Any:
    return next((getattr(law, name) for name in names if hasattr(law, name)), None)


def _refuse(is_bad: Any, name: str, values: Floats, x: Floats, y: Floats) -> None:
    if is_bad.any():
        row, column = np.argwhere(is_bad)[0]
        raise InputError(f"{name} is {values[row, column]:.10g} at y = {y[column]:.10g}, from x = {x[row]:.10g}")
