"""What tuning optimises: a declared drift bound on its feasible set, or several objectives at once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.formulas import Formula
from yaglom.models.rationals import ONE, Rational, brief
from yaglom.models.sensitivities import read_directions, read_mask
from yaglom.oracle.balls import precision
from yaglom.oracle.chapter.composition import physical_rate
from yaglom.oracle.chapter.declarations import (
    Function,
    FunctionMatrix,
    Functions,
    FunctionVector,
    Point,
    differentiable,
    values_at,
)
from yaglom.oracle.chapter.parameters import moment_bound
from yaglom.oracle.chapter.sensitivity import component_rates
from yaglom.oracle.chapter.weights import ComparisonMatrix, PerComponent, spectral_radius, weighted_rate
from yaglom.oracle.checks.algebraic import Exact
from yaglom.oracle.checks.arguments import Array, PositiveCount, Reader, Reading, Scalar, Shape, exact_arguments
from yaglom.oracle.checks.enclosures import reported
from yaglom.oracle.checks.limits import RESULT_BITS
from yaglom.oracle.checks.premises import contracting, nonnegative, positive, require
from yaglom.oracle.checks.registry import define


@dataclass(frozen=True, eq=False)
class DeclaredBound:
    """The two stages' drift bounds as formulas. They are taken as true wherever every constraint is at least zero."""

    A_C: Array
    A_K: Array
    b_C: Array
    b_K: Array
    constraints: dict[str, Formula]
    alpha: Formula | None
    B_max: Rational | None
    w_min: Rational

    @property
    def M(self) -> Array:
        return self.A_K @ self.A_C

    @property
    def b(self) -> Array:
        return self.A_K @ self.b_C + self.b_K

    @property
    def survival(self) -> Formula:
        return Formula.constant(ONE) if self.alpha is None else self.alpha

    def domain(self) -> dict[str, Formula]:
        """What must be at least zero whatever the weights are."""
        stages = {"A_C": self.A_C, "A_K": self.A_K, "b_C": self.b_C, "b_K": self.b_K}
        signs = {
            f"{name}{list(place)} >= 0": entry
            for name, entries in stages.items()
            for place, entry in np.ndenumerate(entries)
            if entry.names or entry.at({}) < 0
        }
        return self.constraints | signs | ({} if self.alpha is None else {"alpha <= 1": 1 - self.alpha})

    def feasible_set(self, w: Array) -> dict[str, Formula]:
        """The same, with the limits on the weights w and on the source. The weights sum to 1."""
        limits = {f"w[{i}] >= w_min": weight - self.w_min for i, weight in enumerate(w)}
        if self.B_max is not None:
            for i, kappa in enumerate(component_rates(self.M, w)):
                limits[f"b <= B_max (alpha - r[{i}])"] = self.B_max * (self.survival - 1 + kappa) - w @ self.b
        return self.domain() | limits


class _Declaration(Reader):
    """A declared bound. It fixes the axis q, so that a later vector has one entry for each component."""

    def read(self, value: Any, name: str, reading: Reading) -> DeclaredBound:
        if not isinstance(value, DeclaredBound | Mapping):
            raise InputError(f"{name} must come from declare_bound, or map its arguments, not be {brief(value)}")
        bound = value if isinstance(value, DeclaredBound) else declare_bound(**value)
        reading.match(name, bound.b_C.shape, ("q",))
        return bound


type Bound = Annotated[DeclaredBound, _Declaration()]


@exact_arguments
def declare_bound(
    A_C: FunctionMatrix,
    A_K: FunctionMatrix,
    b_C: FunctionVector,
    b_K: FunctionVector,
    constraints: Functions | None = None,
    alpha: Function | None = None,
    B_max: Scalar | None = None,
    w_min: Scalar = 0,
) -> DeclaredBound:
    """A bound to tune. `alpha` is the survival of a QSD, or a lower bound on it. `B_max` caps the moment bound."""
    require({"w_min >= 0": nonnegative(w_min), "B_max > 0": positive(1 if B_max is None else B_max)})
    return DeclaredBound(A_C, A_K, b_C, b_K, constraints or {}, alpha, B_max, w_min)


@dataclass(frozen=True, eq=False)
class Assessment:
    """Q(wV) <= r wV + b at the point P. `moment` is b/(alpha - r), or None without a gap between the two."""

    P: dict[str, Rational]
    w: Array
    r: Rational
    b: Rational
    moment: Rational | None
    residuals: dict[str, Rational]

    @property
    def objective(self) -> Rational:
        return 1 - self.r

    @property
    def failed(self) -> list[str]:
        """The conditions that do not hold. The point is feasible if there are none."""
        negative = [name for name, residual in self.residuals.items() if residual < 0]
        return [*negative, "r < alpha"] if self.moment is None else negative


@exact_arguments
def assess_parameters(bound: Bound, P: Point, w: PerComponent) -> Assessment:
    """The objective 1 - max (wM)_i/w_i and the residual of each constraint. The weights are scaled to sum to 1."""
    require({"w > 0": positive(w), "the bound to have a value at P": differentiable(P, bound.domain())})
    w = w / w.sum()
    conditions = bound.feasible_set(np.array([Formula.constant(weight) for weight in w]))
    r, b, alpha = weighted_rate(values_at(bound.M, P), w), w @ values_at(bound.b, P), bound.survival.at(P)
    residuals = {name: condition.at(P) for name, condition in conditions.items()}
    return Assessment(P, w, r, b, moment_bound(r, b, alpha) if r < alpha else None, residuals)


@exact_arguments
def best_decrement(M: ComparisonMatrix) -> Exact:
    """The supremum of the objective over all weights, 1 - rho(M). For a reducible M no weights need attain it."""
    return 1 - spectral_radius(M)


@exact_arguments
def mixing_objective(rho_N: Scalar, m: PositiveCount, cost: Scalar = 1) -> Any:
    """An enclosure of -log(rho_N)/(m cost), where one step costs `cost`. It is infinite at rho_N = 0."""
    require({"0 <= rho_N < 1": contracting(rho_N), "cost > 0": positive(cost)})
    with precision(RESULT_BITS + rho_N.denominator.bit_length()):
        return reported(physical_rate(rho_N, m * cost))


@exact_arguments
def pareto_optimal(objectives: Annotated[Array, Shape("n", "k")], directions: Any, feasible: Any = None) -> Array:
    """For each row, whether it is feasible and no feasible row improves on it without a loss.

    `directions` says "max" or "min" for each column. Equal rows do not displace each other.
    """
    gains = objectives * np.array(read_directions(directions, objectives.shape[1]), dtype=object)
    allowed = read_mask(feasible, "feasible", len(gains))

    def improves(other: Array, choice: Array) -> bool:
        return any(other > choice) and not any(other < choice)

    return allowed & np.array([not any(improves(other, choice) for other in gains[allowed]) for choice in gains])


define(
    "def-parameter-optimization",
    "definition",
    "The optimisation problem",
    declare_bound,
    assess_parameters,
    best_decrement,
    mixing_objective,
)
define("def-pareto-optimality", "definition", "Pareto comparison", pareto_optimal)
