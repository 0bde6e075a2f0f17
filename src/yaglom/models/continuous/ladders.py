"""Solving on finer and finer meshes until the estimated error is within the tolerance."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from yaglom.models.continuous.extrapolation import Extrapolated, Scheme
from yaglom.models.continuous.meshes import Continuum, Measure, Mesh
from yaglom.models.entries import Floats
from yaglom.models.errors import AccuracyError

# Rounding in the entries of a matrix and in its solution is not seen by comparing meshes, so it is added.
ROUNDING = 2e-13


@dataclass(eq=False)
class Rung:
    """One mesh, and the solver's result for its chain. What follows from them is kept in `found`.

    `leading` is the main number, and `least_log` the logarithm of the smallest that underflow could have spoiled.
    """

    mesh: Mesh
    matrix: Any
    leading: float
    least_log: float
    found: dict[str, Any] = field(default_factory=dict)


class Errors(NamedTuple):
    """The worst relative error among single numbers, and among the values of functions.

    Where a small probability counts in those by its absolute error, `small` has its relative one.
    """

    numbers: float
    functions: float = 0.0
    small: float = 0.0


@dataclass(frozen=True, eq=False)
class Ladder:
    """`inherited` is the error of a start that was itself computed."""

    model: Continuum
    rungs: list[Rung]
    scheme: Scheme
    inherited: float

    @property
    def finest(self) -> Rung:
        return self.rungs[-1]

    @property
    def widths(self) -> list[float]:
        return [rung.mesh.width for rung in self.rungs]

    @property
    def noise(self) -> float:
        return ROUNDING + self.finest.mesh.defect

    def estimate(self, read: Callable[[Rung], Any]) -> Extrapolated:
        value, error = self.scheme.estimate(self.widths, [read(rung) for rung in self.rungs])
        return Extrapolated(value, error + self.noise * np.abs(value))

    def estimate_logs(self, read: Callable[[Rung], Any]) -> Extrapolated:
        """For a quantity that is read as a logarithm, so that its error comes out relative."""
        logs, error = self.scheme.estimate(self.widths, [read(rung) for rung in self.rungs])
        return Extrapolated(logs, error + self.noise + 4e-16 * np.abs(np.where(np.isfinite(logs), logs, 0)))

    def measure(self, read: Callable[[Rung], Measure]) -> Measure:
        pairs = zip(self.scheme.weights(self.widths), self.rungs, strict=True)
        parts = [(read(rung).points, weight * read(rung).weights) for weight, rung in pairs if weight]
        return Measure(*map(np.concatenate, zip(*parts, strict=True)))


def climb(
    model: Continuum, starts: Floats, solve: Callable[[Mesh], Rung], judge: Callable[[Ladder], Errors], inherited: float
) -> Ladder:
    rungs: list[Rung] = []
    passed = None
    errors, tolerance, slack = Errors(np.inf), model.tolerance, 1.0
    for mesh in model.meshes(starts):
        rung = solve(mesh)
        while rung.least_log < rung.mesh.floor:
            rung = solve(rung.mesh.widened())
        rungs = [*rungs, rung]
        scheme = mesh.scheme.fitted([each.mesh.width for each in rungs], np.array([each.leading for each in rungs]))
        if len(rungs) >= scheme.least_meshes:
            ladder = Ladder(model, rungs, scheme, inherited)
            errors, tolerance, slack = judge(ladder), model.tolerance or scheme.tolerance, scheme.slack
            if errors.numbers <= tolerance and errors.functions <= slack * tolerance:
                passed = ladder
                if errors.small <= max(model.tolerance or 0, mesh.small_aim):
                    break
        if passed and mesh.small_aim == np.inf:
            break
    if passed:
        return passed
    worst = max(errors.numbers, errors.functions / slack)
    reached = f"the estimated relative error is {worst:.1e}" if worst < 1 else "the answer is still changing"
    size = f"{len(rungs[-1].mesh.points):,} points" if rungs else "no mesh"
    advice = f"; ask for a tolerance above {worst:.1e}" * (worst < 0.1)
    goal = f" to {tolerance:g}" if tolerance else ""
    raise AccuracyError(f"refinement did not converge{goal}: on {size}, the most allowed, {reached}{advice}")
