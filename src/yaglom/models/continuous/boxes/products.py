"""Kernels whose coordinates move independently. Most questions about them are answered one coordinate at a time."""

import copy
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.continuous import panels, questions
from yaglom.models.continuous.boxes import tensors
from yaglom.models.continuous.boxes.steps import log_any, log_complement
from yaglom.models.continuous.extrapolation import Scheme
from yaglom.models.continuous.kernels import MAX_POINTS, Kernel
from yaglom.models.continuous.ladders import Ladder, Rung
from yaglom.models.continuous.lines import LineMesh, NodeMesh
from yaglom.models.continuous.meshes import Continuum, Measure, Mesh, crossings, read_tolerance
from yaglom.models.continuous.results import ContinuousLaw, ContinuousResult, from_logs, log_dying_in_a_step
from yaglom.models.entries import Floats, Mask
from yaglom.models.errors import InputError, SizeError
from yaglom.models.limits import refuse_above
from yaglom.models.numbers import Numbers
from yaglom.models.rationals import brief

_ORDERS = (8, 10, 12, 14, 16, 18, 20, 24, 28)


class ProductKernel(Continuum):
    """Two or three one-dimensional kernels that run side by side, until one of them dies.

    Give them one by one, or as a list. `tolerance` takes the place of their own.
    """

    time = "discrete"

    def __init__(self, factors: Any, second: Any = None, third: Any = None, *, tolerance: Any = None) -> None:
        given = [*(factors if isinstance(factors, list | tuple) else [factors]), second, third]
        self.factors: list[Kernel] = [copy.copy(factor) for factor in given if factor is not None]
        self.dim, self.tolerance = len(self.factors), read_tolerance(tolerance)
        if self.dim not in (2, 3):
            raise InputError(f"a ProductKernel has two or three factors, not {self.dim}")
        for index, factor in enumerate(self.factors):
            if not isinstance(factor, Kernel):
                raise InputError(f"factors[{index}] must be a Kernel or a GaussianKernel, not {brief(factor)}")
            if self.tolerance:
                factor.tolerance = self.tolerance / self.dim

    def with_tolerance(self, tolerance: float) -> Self:
        model = super().with_tolerance(tolerance)
        model.factors = [factor.with_tolerance(tolerance / self.dim) for factor in self.factors]
        return model

    def holds(self, points: Floats) -> Mask:
        return np.all([factor.holds(points[:, [axis]]) for axis, factor in enumerate(self.factors)], axis=0)

    def meshes(self, starts: Floats) -> Iterator[Mesh]:
        coarsest = (next(factor.meshes(starts[:, [axis]])) for axis, factor in enumerate(self.factors))
        firsts = [mesh for mesh in coarsest if isinstance(mesh, NodeMesh)]
        if len(firsts) < self.dim:
            raise SizeError(f"a factor's density has a kink or jump, so a joint mesh would pass {MAX_POINTS:,} points")

        def candidates() -> Iterator[tuple[list[NodeMesh], list[int]]]:
            edges = [mesh.edges for mesh in firsts]
            for step in itertools.count():
                edges = edges if step < len(_ORDERS) else list(map(panels.halved, edges))
                order = _ORDERS[min(step, len(_ORDERS) - 1)]
                lines = [NodeMesh(mesh.frame, each, order) for mesh, each in zip(firsts, edges, strict=True)]
                yield lines, [len(line.points) for line in lines]

        return (ProductMesh(lines, scheme).assembled() for lines, scheme in tensors.fitting(candidates()))

    def answer(self, question: Callable[..., Any], solve: Any, *given: Any, **named: Any) -> Any:
        # The time at which the first of them dies is no product, so absorption needs the joint chain.
        if question is questions.absorption:
            return question(solve, self, *given, **named)
        if question is questions.qsds:
            found = [question(solve, factor, *given, **named) for factor in self.factors]
            return [self._joined(results) for results in itertools.product(*found)]
        start = given[0] if given else named.pop("start", None)
        starts = [()] * self.dim if start is None and not given else [(each,) for each in self._split(start)]
        pairs = zip(self.factors, starts, strict=True)
        return self._joined([question(solve, factor, *begin, *given[1:], **named) for factor, begin in pairs])

    def _split(self, start: Any) -> Sequence[Any]:
        if start is None:
            return [None] * self.dim
        if isinstance(start, ContinuousLaw):
            results = start.ladder.finest.found.get("factors", ())
            if len(results) != self.dim:
                raise InputError(f"start: this law must come from a ProductKernel of {self.dim} factors too")
            return results
        points, shape = self.read_points(start, "start")
        if shape:
            raise InputError("start must be one point or a law")
        return points[0].tolist()

    def _joined(self, results: Sequence[ContinuousResult]) -> Any:
        """The factors' last meshes go together. One that needed fewer repeats its coarsest."""
        ladders = [result.ladder for result in results]
        slowest = max(ladders, key=lambda ladder: (len(ladder.scheme.orders), ladder.scheme.least_meshes))
        count = min(len(slowest.rungs), slowest.scheme.least_meshes + len(slowest.scheme.orders))
        rungs = []
        for back in range(count, 0, -1):
            parts = [ladder.rungs[max(len(ladder.rungs) - back, 0)] for ladder in ladders]
            rungs.append(_joined_rung(parts, slowest.scheme, slowest.widths[-back]))
        rungs[-1].found["factors"] = results
        return type(results[0])(Ladder(self, rungs, slowest.scheme, sum(ladder.inherited for ladder in ladders)))

    def __repr__(self) -> str:
        return f"<ProductKernel of {' and '.join(repr(factor).strip('<>') for factor in self.factors)}>"


class _ProductLaw:
    """Stands for a `Measure`, which is multiplied out only if it is read."""

    def __init__(self, factors: list[Measure]) -> None:
        self.factors = factors

    @cached_property
    def _whole(self) -> Measure:
        return tensors.product_measure(self.factors)

    points = property(lambda self: self._whole.points)
    weights = property(lambda self: self._whole.weights)

    def __iter__(self) -> Iterator[Floats]:
        return iter(self._whole)


class FactorResults(list[Any]):
    """Stands for the result on the joint matrix: the result on each factor's, with `enclosure` a list likewise."""

    @property
    def is_certified(self) -> bool:
        return self[0].is_certified

    @property
    def digits(self) -> int:
        return self[0].digits

    @property
    def enclosure(self) -> list[Any] | None:
        return [result.enclosure for result in self] if self.is_certified else None

    def quantity(self, name: str) -> Numbers:
        """A rate of the joint matrix, in floats."""
        log_rate = np.logaddexp.reduce([result.quantity("decay_rate").rough_logs() for result in self])
        rate = math.exp(log_rate)
        log_dying = log_dying_in_a_step(rate, log_rate)
        return from_logs({"decay_rate": log_rate, "survival": -rate, "mean_lifetime": -log_dying}[name])


def _joined_rung(parts: list[Rung], scheme: Scheme, width: float) -> Rung:
    mesh = ProductMesh([part.mesh for part in parts], scheme)
    mesh.width, names = width, set(_JOINS).intersection(*(part.found for part in parts))
    found = {name: _JOINS[name]([part.found[name] for part in parts]) for name in names}
    return Rung(mesh, FactorResults(part.matrix for part in parts), sum(part.leading for part in parts), 0.0, found)


def _joined_functions(factors: list[dict[str, Any]]) -> dict[str, Any]:
    return {"values": lambda points: sum(each["values"](points[:, [axis]]) for axis, each in enumerate(factors))}


# Numbers other than the time are held as logarithms.
_JOINS: dict[str, Callable[[Any], Any]] = {
    "law": _ProductLaw,
    "before": _ProductLaw,
    "log_rate": np.logaddexp.reduce,
    "survival": sum,
    "extinction": log_any,
    "functions": _joined_functions,
    "time": lambda times: times[0],
}


class ProductMesh(tensors.TensorMesh):
    """The joint points and chain are built only if they are asked for."""

    def __init__(self, lines: Sequence[Any], scheme: Scheme) -> None:
        self.lines: Sequence[LineMesh] = lines
        self.scheme, self.orders = scheme, [len(line.points) for line in lines]
        self.bounds = np.array([line.window for line in lines])
        self.probes = tensors.box_probes(np.array([line.frame.span for line in lines]))
        self.can_die, self.defect = any(line.can_die for line in lines), sum(line.defect for line in lines)
        self.has_density = not any(len(line.places) for line in lines)

    @property
    def size(self) -> int:
        return math.prod(self.orders)

    @cached_property
    def points(self) -> Floats:  # type: ignore[override]
        return crossings([line.points[:, 0] for line in self.lines])

    def assembled(self) -> ProductMesh:
        refuse_above(MAX_POINTS, self.size, "points in the joint matrix of a product")
        self.assemble()
        return self

    @cached_property
    def chain(self) -> Chain:  # type: ignore[override]
        return copy.copy(self).assembled().chain

    def log_rows(self, points: Floats) -> Floats:
        def outer(one: Floats, other: Floats) -> Floats:
            return (one[:, :, None] + other[:, None, :]).reshape(len(points), -1)

        moves, exits, kills = [], [], []
        for line, x in zip(self.lines, points.T, strict=True):
            distinct, places = np.unique(x, return_inverse=True)
            with np.errstate(divide="ignore"):
                rows = np.log(line.enter(distinct[:, None]))[places]
            moves.append(rows[:, : len(line.points)])
            kills.append(rows[:, -1])
            leaving = np.logaddexp.reduce(rows[:, len(line.points) : -1], axis=1, initial=-np.inf)
            exits.append(leaving - np.maximum(log_complement(kills[-1]), -1e300))
        # Killing comes before the step, so only those whom every factor spares can leave.
        spared = sum(map(log_complement, kills))
        return np.column_stack([functools.reduce(outer, moves), log_any(exits) + spared, log_any(kills)])

    def density(self, before: Measure, points: Floats) -> Floats:
        assert isinstance(before, _ProductLaw)
        values = np.ones(len(points))
        for line, law, x in zip(self.lines, before.factors, points.T, strict=True):
            distinct, places = np.unique(x, return_inverse=True)
            values *= line.density(law, distinct[:, None])[places]
        return values

    def spread(self, law: Any) -> Measure:
        results = law.ladder.finest.found.get("factors") if isinstance(law, ContinuousLaw) else None
        if results is None:
            return super().spread(law)
        return tensors.product_measure([line.spread(each) for line, each in zip(self.lines, results, strict=True)])
