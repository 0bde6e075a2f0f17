"""Markov kernels on an interval, whose ends kill or hold."""

import copy
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, Literal, Self

import numpy as np

from yaglom.models.continuous import panels, windows
from yaglom.models.continuous.cells import CellMesh
from yaglom.models.continuous.landmarks import find_breaks
from yaglom.models.continuous.lines import Frame, NodeMesh
from yaglom.models.continuous.meshes import Continuum, Mesh, read_tolerance
from yaglom.models.continuous.steps import GaussianStep, GivenStep, Step
from yaglom.models.domains import read_interval
from yaglom.models.entries import Floats, Mask
from yaglom.models.errors import InputError, SizeError
from yaglom.models.fields import Field
from yaglom.models.rationals import brief

type End = Literal["kill", "hold"]

MAX_POINTS = 8_192
_ORDERS = (16, 20, 28)
_FEWEST_CELLS = 64
# Cells serve only where no step is likelier than this to end in one of them.
_MOST_IN_A_CELL = 0.4


class Kernel(Continuum):
    """A chain on `interval` in discrete time. From x, the next point has the distribution `law(x)`.

    That is any object with `pdf`, `cdf` and `sf`, such as `scipy.stats.t(3, loc=x)`. A step past an end that is "kill"
    dies, and one past an end that is "hold" stays at that end. An end may be infinite if steps come back from it.
    `kill` is a probability of dying before each step: a number, a formula or a function of x. `tolerance` is the
    relative discretisation error to refine to: by default 1e-10, or 1e-6 if the density has a kink or jump that moves.
    """

    dim, time = 1, "discrete"

    def __init__(
        self,
        law: Callable[[Any], Any] | Step,
        interval: Any,
        lower: End = "kill",
        upper: End = "kill",
        *,
        kill: Any = 0,
        tolerance: Any = None,
    ) -> None:
        if not callable(law) and not isinstance(law, Step):
            raise InputError(f"law must be a function of x, such as lambda x: stats.norm(x, 1), not {brief(law)}")
        self.step = law if isinstance(law, Step) else GivenStep(law)
        self.interval, self.tolerance = read_interval(interval, "interval"), read_tolerance(tolerance)
        self.lower, self.upper = _read_end(lower, "lower"), _read_end(upper, "upper")
        self.kill = Field.read(kill, "kill", 1, takes_number=True)
        self.restart: float | None = None

    @staticmethod
    def from_functions(density: Any, cdf: Any, sf: Any, interval: Any, **options: Any) -> Kernel:
        """From functions of (x, y) that take arrays: the density of a step from x to y, and its tails at y."""

        def law(x: Any) -> SimpleNamespace:
            return SimpleNamespace(pdf=lambda y: density(x, y), cdf=lambda y: cdf(x, y), sf=lambda y: sf(x, y))

        return Kernel(law, interval, **options)

    def restarted_at(self, x: Any) -> Self:
        """The kernel that goes to x instead of dying. Its stationary law is a control chart's cyclical steady state."""
        points, shape = self.read_points(x, "x")
        if shape:
            raise InputError(f"x must be one point, not {brief(x)}")
        restarted = copy.copy(self)
        restarted.restart = float(points[0, 0])
        return restarted

    def holds(self, points: Floats) -> Mask:
        return (points[:, 0] >= self.interval[0]) & (points[:, 0] <= self.interval[1])

    def meshes(self, starts: Floats) -> Iterator[Mesh]:
        kept = np.append(starts, [] if self.restart is None else self.restart)
        window, span = windows.cut_off(self.step, self.kill, self.interval, kept)
        shapers, cells = self.step.shapers(window)
        breaks = find_breaks(shapers, window, self.tolerance, cells, are_rates=False)
        frame = Frame(self, span, breaks.joined(find_breaks([self.kill], window, self.tolerance)))
        edges = panels.smooth_panels(self.step, self.kill, window, frame.breaks.places)
        if edges is None:
            panels.require_matching_density(self.step, window)
            yield from self._cell_meshes(frame, window)
            return
        yield from (NodeMesh(frame, edges, order) for order in _ORDERS)
        while len(edges := panels.halved(edges)) * _ORDERS[-1] <= MAX_POINTS:
            yield NodeMesh(frame, edges, _ORDERS[-1])

    def _cell_meshes(self, frame: Frame, window: Floats) -> Iterator[Mesh]:
        starts, breaks = np.linspace(window[0], window[1], 19)[1:-1], frame.breaks.places
        corners = panels.corners(self.step, window, breaks)
        fewest = np.clip(_FEWEST_CELLS // len(corners), 1, 4) if len(breaks) else 1
        counts = np.maximum(fewest, (_FEWEST_CELLS * np.diff(corners) / np.diff(window)).astype(int))
        grids = [np.unique(np.concatenate(list(map(np.linspace, corners[:-1], corners[1:], counts + 1, strict=True))))]
        while 2 * (len(grids[-1]) - 1) <= MAX_POINTS:
            grids.append(panels.halved(grids[-1]))
        grids = [edges for edges in grids if self.step.masses(starts, edges)[0].max() <= _MOST_IN_A_CELL]
        if len(grids) < 3:
            raise SizeError(
                "the steps are too narrow for the interval from {:.6g} to {:.6g}: ".format(*window)
                + f"a mesh would pass the limit of {MAX_POINTS:,} points"
            )
        return (CellMesh(frame, edges) for edges in grids)

    def __repr__(self) -> str:
        ends = zip(self.interval, (self.lower, self.upper), strict=True)
        low, high = (f"{place:g}" + f" ({end}s)" * bool(np.isfinite(place)) for place, end in ends)
        restart = "" if self.restart is None else f", restarted at {self.restart:g}"
        return f"<{type(self).__name__} from {low} to {high}{restart}>"


class GaussianKernel(Kernel):
    """A `Kernel` with a normal step. `mean` and `sd` are numbers, formulas in x or functions of x."""

    def __init__(
        self,
        mean: Any,
        sd: Any,
        interval: Any,
        lower: End = "kill",
        upper: End = "kill",
        *,
        kill: Any = 0,
        tolerance: Any = None,
    ) -> None:
        step = GaussianStep(Field.read(mean, "mean", 1, takes_number=True), Field.read(sd, "sd", 1, takes_number=True))
        super().__init__(step, interval, lower, upper, kill=kill, tolerance=tolerance)


def _read_end(end: Any, name: str) -> str:
    if not isinstance(end, str) or end.strip().lower() not in ("kill", "hold"):
        raise InputError(f"{name} must be 'kill' or 'hold', not {brief(end)}")
    return end.strip().lower()
