"""What the meshes of an interval share, and Gauss–Legendre nodes for a smooth kernel."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.continuous import panels
from yaglom.models.continuous.extrapolation import Scheme
from yaglom.models.continuous.landmarks import Breaks, find_breaks
from yaglom.models.continuous.log_chains import LEAST_FLOAT_LOG, LEAST_LOG, MARGIN, chain_from_logs, log_sum
from yaglom.models.continuous.meshes import Measure, Mesh, pieces
from yaglom.models.continuous.results import ContinuousLaw
from yaglom.models.continuous.steps import GivenStep, Step
from yaglom.models.entries import Floats
from yaglom.models.errors import AccuracyError, InputError
from yaglom.models.fields import Field
from yaglom.models.limits import refuse_above
lazy from yaglom.models.continuous.kernels import Kernel

SMOOTH = Scheme("Gauss–Legendre quadrature", 1e-10)
NEARLY_SMOOTH = Scheme("Gauss–Legendre quadrature", 1e-6, gain=16, slack=100)

MAX_WIDE_POINTS = 2_000
_PROBES = 65


class Frame(NamedTuple):
    """What the meshes of one kernel share. A start must be in `span`."""

    kernel: Kernel
    span: Floats
    breaks: Breaks


class LineMesh(Mesh):
    """The states are `nodes`, then `places` for the ends that hold and for a restart, then the ends that kill."""

    delay = 1
    _last_entry = np.empty((0, 0)), np.empty((0, 0))

    def __init__(self, frame: Frame, edges: Floats, nodes: Floats) -> None:
        self.frame, self.edges, self.nodes, self.window = frame, edges, nodes, edges[[0, -1]]
        self.kernel = kernel = frame.kernel
        self.width, self.probes = 1 / len(nodes), np.linspace(frame.span[0], frame.span[1], _PROBES)[:, None]
        self.holds = np.array([kernel.lower == "hold", kernel.upper == "hold"]) | np.isinf(kernel.interval)
        self.places = np.append(self.window[self.holds], [] if kernel.restart is None else kernel.restart)
        self.points = np.append(nodes, self.places)[:, None]
        self.exits = [] if kernel.restart is not None else np.array(["lower", "upper"])[~self.holds].tolist()
        self._assemble(LEAST_FLOAT_LOG)
        classes, size = self.chain.classes, len(self.points)
        # Underflow may have cut the chain in pieces, or left nobody alive.
        if self.floor > -np.inf and (len(self.chain.live) < size or (~classes.fleeting).sum() != 1):
            self._assemble(LEAST_LOG)
        for state in np.flatnonzero(self.chain.absorbing[:size])[:1]:
            raise InputError(f"the process never leaves x = {self.points[state, 0]:.10g}; let that end kill instead")

    @abstractmethod
    def _log_inside(self, x: Floats) -> Floats:
        """For each x, the logarithm of the weight of a step to each node."""

    def _own_rows(self) -> Floats:
        return self.log_rows(self.points[:, 0])

    def _assemble(self, least: float) -> None:
        if least < LEAST_FLOAT_LOG:
            refuse_above(MAX_WIDE_POINTS, len(self.points), "points for probabilities under the range of floats")
        logs, size = self._own_rows(), len(self.points)
        self.least, self.can_die = least, bool((logs[:, size:] > -np.inf).any())
        self.floor = least + MARGIN if ((logs < least) & (logs > -np.inf)).any() else -np.inf
        with np.errstate(under="ignore"):
            self.defect = float(np.abs(np.exp(logs).sum(axis=1) - 1).max()) + self.frame.breaks.blur
        self.chain = chain_from_logs(logs, [*range(size), *self.exits], least)

    def widened(self) -> Mesh:
        if self.least == LEAST_LOG:
            return super().widened()
        wider = copy.copy(self)
        wider._assemble(LEAST_LOG)
        return wider

    def log_rows(self, x: Floats, inside: Callable[[Floats], Floats] | None = None) -> Floats:
        """`enter`, in logarithms."""
        parts = pieces(x, 4 * len(self.nodes))
        rows = np.empty((len(x), len(self.points) + len(self.exits) + 1))
        np.concatenate([(inside or self._log_inside)(piece) for piece in parts], out=rows[:, : len(self.nodes)])
        rows[:, : len(self.nodes)] += self._log_spared(x)[:, None]
        rows[:, len(self.nodes) :] = self._log_outside(x)
        return rows

    def _log_spared(self, x: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log1p(-self.kernel.kill.on(x[:, None], least=0, most=1))

    def _log_outside(self, x: Floats) -> Floats:
        """The columns after the nodes."""
        tails = self.kernel.step.log_tails(x, self.window) + self._log_spared(x)[:, None]
        with np.errstate(divide="ignore"):
            deaths = np.column_stack([tails[:, ~self.holds], np.log(self.kernel.kill.on(x[:, None]))])
        if self.kernel.restart is not None:
            deaths = np.column_stack([np.logaddexp.reduce(deaths, axis=1), np.full(len(x), -np.inf)])
        return np.column_stack([tails[:, self.holds], deaths])

    def _entering(self, points: Floats) -> Floats:
        for x in points[(points < self.probes[0]) | (points > self.probes[-1])][:1]:
            span = "{:.6g} to {:.6g}".format(*self.frame.span)
            raise InputError(f"{x:.10g} is past the part of the line that was solved, {span}; give it as start=")
        # Each function of the start asks for the same rows in turn.
        last, rows = self._last_entry
        if not np.array_equal(last, points):
            # A law may be degenerate at an end that is never reached, such as a standard deviation of √x at 0.
            nudge = np.where(self.holds, 0, 1e-15 * np.diff(self.window)) * [1, -1]
            rows = self.log_rows(points[:, 0].clip(*(self.window + nudge)))
            self._last_entry = points.copy(), rows
        return rows

    def enter(self, points: Floats) -> Floats:
        with np.errstate(under="ignore"):
            return np.exp(self._entering(points))

    def carry(self, points: Floats, logs: Floats) -> Floats:
        found = []
        for piece in pieces(points, len(logs)):
            rows = self._entering(piece)
            with np.errstate(invalid="ignore"):
                found.append(log_sum(np.where(rows > -np.inf, rows + logs, -np.inf).T))
        return np.concatenate(found)

    def _survivors(self, before: Measure) -> tuple[Floats, Floats]:
        """Where `before` has mass, and logarithms of the weights that make the next step's survivors a probability."""
        x, weights = before.points[before.weights > 0, 0], np.log(before.weights[before.weights > 0])
        alive = self._log_alive[before.weights > 0] if before.points is self.points else self._alive_from(x)
        return x, weights - log_sum(weights + alive)

    def _alive_from(self, x: Floats) -> Floats:
        return log_sum(self.log_rows(x)[:, : len(self.points)].T)

    @cached_property
    def _log_alive(self) -> Floats:
        dead = np.exp(log_sum(self._log_outside(self.points[:, 0])[:, len(self.places) :].T))
        alive = np.log1p(-dead.clip(max=0.5))
        alive[dead > 0.5] = self._alive_from(self.points[dead > 0.5, 0]) if dead.max() > 0.5 else 0
        return alive

    def density(self, before: Measure, points: Floats) -> Floats:
        if np.isinf(self.kernel.interval).any():
            self.atoms(before)
        x, weights = self._survivors(before)
        weights = weights + self._log_spared(x)
        parts = pieces(points[:, 0], len(x))
        with np.errstate(under="ignore"):
            return np.concatenate([np.exp(self._log_density(x, y) + weights[:, None]).sum(axis=0) for y in parts])

    def _log_density(self, x: Floats, y: Floats) -> Floats:
        return self.kernel.step.log_density(x, y)

    def atoms(self, before: Measure) -> dict[float, float]:
        x, weights = self._survivors(before)
        masses = np.exp(log_sum(self._log_outside(x)[:, : len(self.places)] + weights[:, None]))
        cut_off = self.window[np.isinf(self.kernel.interval)]
        for place in self.places[np.isin(self.places, cut_off) & (masses > 1e-13)][:1]:
            raise AccuracyError(
                f"the survivors reach {place:.6g}, where an infinite end is cut off; give it a finite one"
            )
        return {
            place: float(masses[self.places == place].sum()) for place in np.setdiff1d(self.places, cut_off).tolist()
        }

    def cdf(self, before: Measure, points: Floats) -> Floats:
        y = points[:, 0]
        edges = np.union1d(self.edges, y.clip(*self.window))
        # The density is integrated, because a difference of tails may underflow where few survive.
        nodes, weights = self._rule(edges)
        masses = (self.density(before, nodes[:, None]) * weights).reshape(len(edges) - 1, -1).sum(axis=1)
        below = np.append(0, masses.cumsum())[np.searchsorted(edges, y.clip(*self.window))]
        return below + sum(mass * (y >= place) for place, mass in self.atoms(before).items())

    @abstractmethod
    def _rule(self, edges: Floats) -> tuple[Floats, Floats]:
        """This mesh's quadrature on other edges."""

    def spread(self, law: Any) -> Measure:
        if not isinstance(law, ContinuousLaw):
            return self._spread_given(GivenStep(lambda _: law))
        source = law.ladder.finest.mesh
        if not isinstance(source, NodeMesh):
            return law.measure()
        # The other kernel's nodes may be too far apart for this one's functions.
        nodes, weights = self._rule(np.union1d(source.edges, self.edges.clip(*source.window)))
        atoms = law.atoms
        return Measure(
            np.append(nodes, list(atoms))[:, None], np.append(weights * law.density(nodes), [*atoms.values()])
        )

    def _spread_given(self, law: Step) -> Measure:
        outside = np.exp(law.log_tails(np.zeros(1), self.window)).sum()
        if outside > 1e-13:
            span = "{:.6g} to {:.6g}".format(*self.window)
            raise InputError(f"start: this law has probability {outside:.3g} outside {span}")
        edges = panels.panels_for_density(law, self.edges)
        if edges is None:
            raise InputError("start: the density of this law does not match its tails, or is too rough to integrate")
        nodes, weights = self._rule(edges)
        masses = law.masses(np.zeros(1), edges)[0][0]
        shape = (weights * np.exp(law.log_density(np.zeros(1), nodes)[0].clip(-700, 700))).reshape(len(masses), -1)
        return Measure(nodes[:, None], (shape * (masses / shape.sum(axis=1))[:, None]).ravel())


class NodeMesh(LineMesh):
    """Nyström's method: a step to a node has the density there times the node's weight."""

    def __init__(self, frame: Frame, edges: Floats, order: int, extra: Floats | None = None) -> None:
        nodes, weights = panels.quadrature(edges, order)
        if extra is not None:
            nodes, weights = np.append(nodes, extra), np.append(weights, np.full(len(extra), 1e-20 * weights.min()))
        self.order, self.log_weights = order, np.log(weights)
        super().__init__(frame, edges, nodes)
        # Rounding the nodes of a very narrow panel shows in the answer.
        is_narrow = len(frame.breaks.places) and np.diff(edges).min() < 1e9 * panels.grain(edges)
        is_limited = frame.breaks.blur > 1e-11 or (order > 24 and (self.defect > 1e-11 or is_narrow))
        scheme = NEARLY_SMOOTH if is_limited else SMOOTH
        self.scheme = replace(scheme, tolerance=frame.breaks.loosened(scheme.tolerance)) if is_limited else scheme

    def _log_inside(self, x: Floats) -> Floats:
        return self.kernel.step.log_density(x, self.nodes) + self.log_weights

    def _rule(self, edges: Floats) -> tuple[Floats, Floats]:
        return panels.quadrature(edges, self.order)

    def resolving(self, law: Measure, before: Measure, function: Field) -> Measure:
        breaks = find_breaks([function], self.window, None)
        edges = panels.panels_for_function(function, np.union1d(self.edges, breaks.places))
        if edges is None or len(edges) == len(self.edges):
            return law
        (nodes, weights), atoms = self._rule(edges), self.atoms(before)
        masses = weights * self.density(before, nodes[:, None])
        return Measure(np.append(nodes, list(atoms))[:, None], np.append(masses, [*atoms.values()]))

    def with_starts(self, points: Floats) -> Chain:
        """They come as nodes of no weight to speak of, so that the density at them counts too."""
        return NodeMesh(self.frame, self.edges, self.order, points[:, 0]).chain
