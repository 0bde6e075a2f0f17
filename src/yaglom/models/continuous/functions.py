"""Results that are functions of the starting point: the eigenfunction, and how and when the process ends."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from yaglom.models.continuous.ladders import Errors, Rung
from yaglom.models.continuous.log_chains import log_sum
from yaglom.models.continuous.results import ContinuousResult, as_given
from yaglom.models.display import MOST_ROWS, Table
from yaglom.models.entries import Floats
from yaglom.models.fields import spell_point
from yaglom.models.numbers import Numbers
from yaglom.models.results import log_field, value_field


@dataclass(frozen=True, eq=False, repr=False)
class ContinuousFunction(ContinuousResult):
    """Functions of the starting point. The fields hold them at `points`, or for the start if one was given."""

    where: tuple[Floats, tuple[int, ...]] | None = None

    def at(self, x: Any) -> Any:
        """The same result at a point, or at each of an array of points, with an error estimate of its own."""
        return type(self)(self.ladder, self.ladder.model.read_points(x, "x"))

    @property
    def has_start(self) -> bool:
        return self.where is None and self.ladder.finest.found.get("start") is not None

    @property
    def _places(self) -> tuple[Floats, tuple[int, ...]]:
        probes = self.ladder.finest.mesh.probes
        return self.where or (probes, (len(probes),))

    @property
    def points(self) -> Floats:
        """Where the fields are evaluated."""
        return as_given(self.ladder.finest.found["start"].points if self.has_start else self._places[0])

    def _read_logs(self, rung: Rung, name: Any) -> Any:
        function = rung.found["functions"][name]
        if self.has_start:
            return log_sum(function(rung.found["start"].points), rung.found["start"].weights)
        return function(self._places[0]).reshape(self._places[1])

    def _estimate(self) -> Mapping[Any, tuple[Numbers, float]]:
        names = self.ladder.finest.found["functions"]
        return {name: self._from_ladder(name) for name in names}

    def judge(self) -> Errors:
        first, *others = self._estimates
        worst = max([self._estimates[first][1], *(self._weighed(name) for name in others)])
        small = max((self._estimates[name][1] for name in others), default=0.0)
        return Errors(worst, 0.0, small) if self.has_start else Errors(0.0, worst, small)

    def _is_small(self, name: Any) -> bool:
        return bool(name != next(iter(self._estimates)))

    def columns(self) -> dict[str, Any]:
        return {name: name for name in self._estimates}

    def tables(self) -> list[Table]:
        columns = {title: self.texts(name) for title, name in self.columns().items()}
        if self.has_start:
            return [Table([], [[title, texts[0]] for title, texts in columns.items()])]
        points = self._places[0]
        shown = np.linspace(0, len(points) - 1, len(points) if len(points) <= MOST_ROWS else 5).astype(int)
        rows = [[spell_point(points[row]), *(texts[row] for texts in columns.values())] for row in shown]
        return [Table(["point", *columns], rows)]

    _tables = tables


class ContinuousEigenfunction(ContinuousFunction):
    """The right eigenfunction h, with ν·h = 1: from x, survival to t goes as h(x)·e^(−rate·t)."""

    values = value_field("values", "h at `points`.")
    log_values = log_field("values")


class ContinuousAbsorption(ContinuousFunction):
    """How and when the process ends. `matrix` is the result from every state of the finest chain."""

    mean_time = value_field("mean_time", "The mean time to end. In discrete time the last step counts.")
    killed = value_field("killed", "The probability of ending by killing inside the domain.")
    log_mean_time, log_killed = log_field("mean_time"), log_field("killed")

    @property
    def probability(self) -> dict[str, Any]:
        """The probability of leaving by each way out: "lower" and "upper" for an interval, and else "boundary"."""
        return {name: self.quantity(name).values("probability") for name in self.matrix.absorbing_states}

    @property
    def log_probability(self) -> dict[str, Any]:
        """The logarithms of `probability`."""
        return {name: self.quantity(name).logs() for name in self.matrix.absorbing_states}

    def columns(self) -> dict[str, Any]:
        endings = {f"ends at {name}": name for name in self.matrix.absorbing_states}
        endings |= {"killed": "killed"} if self.unvouched("killed").any() else {}
        return {"mean_time": "mean_time", **(endings if len(endings) > 1 else {})}
