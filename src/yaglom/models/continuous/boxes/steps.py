"""The law of one step in a box. Starts and ends are rows of coordinates, and tables have a row for each start."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import special

from yaglom.models.entries import Floats
from yaglom.models.errors import InputError
from yaglom.models.expressions import Expression, Step, read_expression
from yaglom.models.fields import Field, coordinate_names, spell_point
from yaglom.models.rationals import brief


class BoxStep(ABC):
    # The functions of the start alone that make up the law.
    shapers: list[Field]

    @abstractmethod
    def log_density(self, x: Floats, y: Floats) -> Floats: ...

    @abstractmethod
    def log_leaving(self, x: Floats) -> Floats | None:
        """The logarithm of the probability of ending outside the box, if the law says."""


class GaussianBoxStep(BoxStep):
    def __init__(self, mean: Any, sd: Any, bounds: Floats) -> None:
        self.bounds, dim = bounds, len(bounds)
        is_shared = not callable(sd) and not isinstance(sd, list | tuple | np.ndarray)
        self.mean = Field.read(mean, "mean", dim, dim)
        self.sd = Field.read([sd] * dim if is_shared else sd, "sd", dim, dim)
        self.shapers = [self.mean, self.sd]

    def _moments(self, x: Floats) -> tuple[Floats, Floats]:
        sd = self.sd.on(x)
        for row in np.flatnonzero((sd <= 0).any(axis=1))[:1]:
            raise InputError(f"sd is {spell_point(sd[row])} at {spell_point(x[row])}; it must be positive")
        return self.mean.on(x), sd

    def log_density(self, x: Floats, y: Floats) -> Floats:
        (mean, sd), squares = self._moments(x), np.zeros((len(x), len(y)))
        with np.errstate(over="ignore"):
            for axis in range(len(self.bounds)):
                squares += ((y[:, axis] - mean[:, axis, None]) / sd[:, axis, None]) ** 2
        return -squares / 2 - np.log(sd * math.sqrt(2 * math.pi)).sum(axis=1, keepdims=True)

    def log_leaving(self, x: Floats) -> Floats:
        mean, sd = self._moments(x)
        tails = (special.log_ndtr(gap / sd) for gap in (self.bounds[:, 0] - mean, mean - self.bounds[:, 1]))
        return log_any(np.logaddexp(*tails).T)


class GivenBoxStep(BoxStep):
    """The density is held as one field of the start's coordinates and then the end's."""

    def __init__(self, density: Any, leave: Any, dim: int) -> None:
        self.leave = None if leave is None else Field.read(leave, "leave", dim)
        self.shapers = [] if self.leave is None else [self.leave]
        if callable(density):
            self.density = Field.read(lambda both: density(both[:dim], both[dim:]), "density", 2 * dim)
            return
        formula, starts = read_expression(density, "density"), coordinate_names(dim)
        ends = {f"y{axis + 1}": Expression((Step("name", f"x{dim + axis + 1}"),)) for axis in range(dim)}
        for unknown in sorted(formula.names.difference(starts, ends))[:1]:
            raise InputError(
                f"density: {brief(formula.text)} uses {unknown}, which has no value; "
                f"a step goes from {', '.join(starts)} to {', '.join(ends)}"
            )
        self.density = Field.read(formula.given(ends), "density", 2 * dim)

    def log_density(self, x: Floats, y: Floats) -> Floats:
        pairs = np.hstack([np.repeat(x, len(y), axis=0), np.tile(y, (len(x), 1))])
        values = self.density.unchecked(pairs).reshape(len(x), len(y))
        for row, column in np.argwhere(~((values >= 0) & (values < np.inf)))[:1]:
            raise InputError(
                f"the density is {values[row, column]:.10g} at y = {spell_point(y[column])}, "
                f"from x = {spell_point(x[row])}"
            )
        with np.errstate(divide="ignore"):
            return np.log(values)

    def log_leaving(self, x: Floats) -> Floats | None:
        with np.errstate(divide="ignore"):
            return None if self.leave is None else np.log(self.leave.on(x, least=0, most=1))


def log_complement(logs: Any) -> Floats:
    with np.errstate(divide="ignore", under="ignore"):
        return np.log1p(-np.exp(np.minimum(logs, 0)))


def log_any(logs: Any) -> Floats:
    """From the logarithms of the chances of independent events, that of at least one, without subtracting."""
    total = logs[0]
    for log in logs[1:]:
        total = np.logaddexp(total, log + log_complement(total))
    return np.minimum(total, 0)
