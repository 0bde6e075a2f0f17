"""A projected search for a large minimum of declared rates. Floats propose each step, and rationals accept it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
lazy from scipy.optimize import linprog

from yaglom.models.errors import InputError
from yaglom.models.formulas import Formula
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ONE, Rational, exact
from yaglom.models.sensitivities import require_known
from yaglom.oracle.chapter.declarations import (
    Box,
    Choices,
    Functions,
    FunctionVector,
    Point,
    differentiable,
    gradients_at,
    values_at,
)
from yaglom.oracle.chapter.minima import directional_derivative
from yaglom.oracle.chapter.objectives import Bound
from yaglom.oracle.chapter.sensitivity import component_rates
from yaglom.oracle.checks.arguments import Array, Count, Scalar, exact_arguments
from yaglom.oracle.checks.limits import MAX_COUNT
from yaglom.oracle.checks.premises import positive, require
from yaglom.oracle.checks.registry import define

type Stop = Literal["no feasible ascent", "step below tolerance", "step limit"]
# A step must leave each constraint this share of its gain as room, or a curved boundary would refuse every step.
_INWARD = 0.05
_DEFAULT_TOLERANCE = Rational(1, 10**9)


@dataclass(frozen=True, eq=False)
class Ascent:
    """Where a local search ended. `path` is the objective at each accepted point, and every residual is at least 0.

    A constraint is active if, to first order, a move of ten times the tolerance could break it.
    """

    P: dict[str, Rational]
    objective: Rational
    rates: dict[str, Rational]
    active_constraints: list[str]
    residuals: dict[str, Rational]
    path: list[Rational]
    stop: Stop


def project(P: Mapping[str, Rational], box: Mapping[str, list[Rational]]) -> dict[str, Rational]:
    """The nearest point of the box."""
    return {**P, **{name: min(max(P[name], low), high) for name, (low, high) in box.items()}}


def violated(constraints: Mapping[str, Formula], P: Mapping[str, Rational]) -> list[str]:
    """The constraints that are negative at P, or have no value there."""
    return [name for name, formula in constraints.items() if not differentiable(P, formula).holds or formula.at(P) < 0]


class Climb(ABC):
    """The search itself, whatever the branches and the constraints are made of. Slopes are per width of the box."""

    box: dict[str, list[Rational]]

    @abstractmethod
    def branches(self, P: Mapping[str, Rational]) -> tuple[Array, Array]:
        """The value and the slopes of each function under the minimum."""

    @abstractmethod
    def conditions(self, P: Mapping[str, Rational]) -> Iterable[tuple[Rational, Array]]:
        """The value and the slopes of each function that must stay at least zero."""

    @abstractmethod
    def improves(self, P: dict[str, Rational], proposal: dict[str, Rational]) -> bool:
        """Whether the proposal is feasible, and its objective is higher."""

    def propose(self, P: Mapping[str, Rational], radius: Rational) -> dict[str, Rational] | None:
        """The step of at most `radius` widths that raises the linearised minimum most, or None if none raises it."""
        values, slopes = self.branches(P)
        gaps = (values - min(values)) / radius
        # A branch that stays above some other one throughout the step would only spoil the scaling.
        reach = abs(slopes).sum(axis=1)
        near = gaps - reach <= min(gaps + reach)
        unit = min(gaps + reach)
        if not unit:
            return None
        rows = [[*(-slope / unit), 1, gap / unit] for slope, gap in zip(slopes[near], gaps[near], strict=True)]
        for value, slope in self.conditions(P):
            if (room := value / radius) < 2 * (size := abs(slope).sum()):
                rows.append([*(-slope / size), _INWARD, room / size])
        table = np.array(rows, dtype=object).clip(-1e12, 1e12).astype(float)
        # The solver would send a parameter that changes nothing to an end of its range.
        limits = [
            (
                float(max(-1, (low - P[name]) / (high - low) / radius)) * matters,
                float(min(1, (high - P[name]) / (high - low) / radius)) * matters,
            )
            for (name, (low, high)), matters in zip(self.box.items(), np.ravel(table.any(axis=0)), strict=False)
        ]
        best = linprog([0] * len(limits) + [-1], table[:, :-1], table[:, -1], bounds=[*limits, (0, 1)])
        if best.success and best.x[-1] <= 0:
            return None
        # If the solver fails, the empty step is refused and a shorter one is tried.
        shares = best.x if best.success else np.zeros(len(limits))
        steps = zip(self.box.items(), shares, strict=False)
        moved = {name: P[name] + exact(share) * radius * (high - low) for (name, (low, high)), share in steps}
        return project({**P, **moved}, self.box)

    def climb(self, P: dict[str, Rational], steps: int, tolerance: Rational) -> tuple[list[dict[str, Rational]], Stop]:
        """The start and each accepted point, and why the search ended."""
        path, radius = [P], ONE / 4
        while len(path) <= steps:
            if radius < tolerance:
                return path, "step below tolerance"
            if (proposal := self.propose(path[-1], radius)) is None:
                return path, "no feasible ascent"
            if self.improves(path[-1], proposal):
                path.append(proposal)
                radius = min(ONE, 2 * radius)
            else:
                radius /= 4
        return path, "step limit"


@dataclass
class _Search(Climb):
    f: dict[str, Formula]
    constraints: dict[str, Formula]
    box: dict[str, list[Rational]]

    def is_feasible(self, P: Mapping[str, Rational]) -> bool:
        return bool(differentiable(P, self.f).holds) and not violated(self.constraints, P)

    def objective(self, P: Mapping[str, Rational]) -> Rational:
        return min(values_at(self.f, P))

    def slopes(self, formulas: Any, P: Mapping[str, Rational]) -> Array:
        columns = [list(P).index(name) for name in self.box]
        return gradients_at(formulas, P)[..., columns] * np.array([high - low for low, high in self.box.values()])

    def branches(self, P: Mapping[str, Rational]) -> tuple[Array, Array]:
        return values_at(self.f, P), self.slopes(self.f, P)

    def conditions(self, P: Mapping[str, Rational]) -> Iterable[tuple[Rational, Array]]:
        return ((constraint.at(P), self.slopes(constraint, P)) for constraint in self.constraints.values())

    def improves(self, P: dict[str, Rational], proposal: dict[str, Rational]) -> bool:
        d = [proposal[name] - P[name] for name in P]
        uphill = directional_derivative(self.f, P, d) > 0
        return uphill and self.is_feasible(proposal) and self.objective(proposal) > self.objective(P)

    def run(self, P: dict[str, Rational], steps: int, tolerance: Rational) -> Ascent:
        points, stop = self.climb(P, steps, tolerance)
        return self.report(points[-1], [self.objective(point) for point in points], tolerance, stop)

    def report(self, P: dict[str, Rational], path: list[Rational], tolerance: Rational, stop: Stop) -> Ascent:
        conditions = dict(self.constraints)
        for name, (low, high) in self.box.items():
            p = Formula.variable(name)
            conditions |= {f"{name} >= {low}": p - low, f"{name} <= {high}": high - p}
        residuals = {name: condition.at(P) for name, condition in conditions.items()}
        reach = {name: 10 * tolerance * abs(self.slopes(condition, P)).sum() for name, condition in conditions.items()}
        active = [name for name in conditions if residuals[name] <= reach[name]]
        return Ascent(P, path[-1], {name: rate.at(P) for name, rate in self.f.items()}, active, residuals, path, stop)


@exact_arguments
def projected_ascent(
    f: Functions,
    P: Point,
    box: Box,
    constraints: Functions | None = None,
    integers: Choices | None = None,
    steps: Count = 200,
    tolerance: Scalar = _DEFAULT_TOLERANCE,
) -> Ascent:
    """Raise min f_i from the start P, moving the parameters in `box` and keeping each constraint at least zero.

    The search is repeated for each combination of `integers` that has a feasible start, and the best end is returned.
    `tolerance` is the shortest step, in widths of the box. The end need not be a global maximum.
    """
    require({"tolerance > 0": positive(tolerance)})
    require_known(box, P, "box")
    integers = integers or {}
    for name, values in integers.items():
        if name in box or any(value.denominator != 1 for value in values):
            raise InputError(f"integers[{name!r}] must be whole numbers, of a parameter that is not in box")
    refuse_above(MAX_COUNT, math.prod(map(len, integers.values())), "combinations in integers")
    search = _Search(f, constraints or {}, box)
    starts = [project(P, box) | dict(zip(integers, values, strict=True)) for values in product(*integers.values())]
    ends = [search.run(start, steps, tolerance) for start in starts if search.is_feasible(start)]
    if not ends:
        reasons = violated(search.constraints, starts[0]) or ["f has a value"]
        raise InputError(f"the start P is not feasible (false: {'; '.join(reasons)})")
    return max(ends, key=lambda end: end.objective)


@exact_arguments
def ascend_bound(
    bound: Bound,
    w: FunctionVector,
    P: Point,
    box: Box,
    integers: Choices | None = None,
    steps: Count = 200,
    tolerance: Scalar = _DEFAULT_TOLERANCE,
) -> Ascent:
    """The same search for the decrement of a declared bound. Weights that are parameters in `box` are tuned too."""
    if not all(weight.top for weight in (*w, w.sum())):
        raise InputError("this needs w > 0")
    rates = {f"kappa[{i}]": rate for i, rate in enumerate(component_rates(bound.M, w))}
    # A reciprocal has no value at zero, so these constraints keep the weights strictly positive.
    signs = {f"w[{i}] > 0": 1 / weight for i, weight in enumerate(w)}
    return projected_ascent(rates, P, box, bound.feasible_set(w / w.sum()) | signs, integers, steps, tolerance)


define("alg-projected-gradient-ascent", "algorithm", "Projected ascent", projected_ascent, ascend_bound, project)
