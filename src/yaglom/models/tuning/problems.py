"""A tuning problem: the bound, the parameters that move, the conditions on them, and the quantities to compare."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.expressions import Expression
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ONE, Rational, brief
from yaglom.models.tuning.axes import Axis, read_list, read_mapping, read_value, require_name
from yaglom.models.tuning.bounds import Condition, DriftBound, formula, read_condition, variable

MAX_PARAMETERS = 32
MAX_CONSTRAINTS = 200
MAX_FORMULA_STEPS = 20_000
HAS_VALUE, CONTRACTS = "the bound has a value", "rho(M) < alpha"
# 1 if more is better. The bound on a component is like the moment.
DIRECTIONS = {"decrement": 1, "moment": -1, "lifetime": 1, "mixing_rate": 1, "mixing": 1, "cost": -1}
_WEIGHT = Axis(Rational(1, 10**12), ONE)
_WEIGHTS_CONTRACT = {"decrement > 0": Condition(variable("decrement"), is_strict=True)}


class Quantity(NamedTuple):
    direction: int
    assumptions: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Problem:
    """Every formula is in the names of `axes` and `weight_axes`. A condition may use the `quantities` too.

    `constraints` names the conditions that the user stated. Moments are under a QSD if `is_conditioned`.
    The free weights are worth a search only if something `needs_decrement`.
    """

    bound: DriftBound
    axes: dict[str, Axis]
    weight_axes: dict[str, Axis]
    w: list[Expression]
    w_min: Rational
    observable: list[Rational]
    cost: Expression | None
    conditions: dict[str, Condition]
    constraints: tuple[str, ...]
    quantities: dict[str, Quantity]
    is_conditioned: bool
    needs_decrement: bool = False

    @property
    def all_axes(self) -> dict[str, Axis]:
        return self.axes | self.weight_axes

    @property
    def names_used(self) -> frozenset[str]:
        entries = [entry for stage in self.bound.stages.values() for entry in stage.flat]
        formulas = [*entries, *self.w, self.bound.hazard, self.bound.rho_N, self.cost, *self.conditions.values()]
        return frozenset().union(*(part.names for part in formulas if part is not None))

    def aimed_at(self, names: list[str]) -> Problem:
        """The problem of improving these quantities."""
        if "decrement" not in {*names, *self.names_used} or not self.bound.components:
            return self
        return replace(self, conditions=_WEIGHTS_CONTRACT | self.conditions, needs_decrement=True)

    def assumptions(self, names: Any) -> tuple[str, ...]:
        """Those behind any of the quantities among `names`."""
        return _union(quantity.assumptions for name, quantity in self.quantities.items() if name in names)


def _union(groups: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))


class _Scope:
    """Puts each fixed parameter's own formula in place of its name, so that nothing is rounded."""

    def __init__(self, parameters: Mapping[str, Any], axes: Mapping[str, Axis], reserved: list[str]) -> None:
        self.axes = axes
        self.fixed: dict[str, Expression] = {}
        for name in (*parameters, *axes):
            require_name(name, "parameters")
            if name in reserved or (name in parameters and name in axes):
                cause = "the name of a result" if name in reserved else "both fixed and tuned"
                raise InputError(f"the parameter {name} is {cause}")
        for name, value in parameters.items():
            self.fixed[name] = self.resolve(formula(value, f"parameters.{name}"))

    def resolve(self, entry: Any, others: Any = ()) -> Any:
        if entry is None:
            return None
        if unknown := sorted(entry.names - {*self.axes, *self.fixed, *others}):
            known = ", ".join([*self.axes, *others, *self.fixed]) or "none"
            raise InputError(f"{brief(entry.text)} uses {unknown[0]}, which has no value; the names are {known}")
        size = sum(len(self.fixed[value].steps) if value in self.fixed else 1 for _, value in entry.steps)
        refuse_above(MAX_FORMULA_STEPS, size, "operations in a formula with its parameters written out")
        return entry.given(self.fixed)

    def condition(self, given: Condition, others: Any = ()) -> Condition:
        return Condition(self.resolve(given.larger, others), self.resolve(given.smaller, others), given.is_strict)


def _read_observable(given: Any, components: tuple[str, ...]) -> list[Rational]:
    if given is None:
        return [ONE] * len(components)
    if isinstance(given, Mapping):
        by_name = read_mapping(given, "observable", components)
        given = [by_name.get(name, 0) for name in components]
    factors = [read_value(entry, "observable") for entry in read_list(given, "observable", len(components))]
    if any(factor < 0 for factor in factors) or not any(factors):
        raise InputError("observable must have no negative entry, and a positive one")
    return factors


def _read_constraints(given: Any) -> dict[str, Condition]:
    if given is None or isinstance(given, Mapping):
        texts = read_mapping(given, "constraints")
    else:
        texts = {str(text): text for text in ([given] if isinstance(given, str) else read_list(given, "constraints"))}
    refuse_above(MAX_CONSTRAINTS, len(texts), "constraints")
    return {name: _read_constraint(text, f"the constraint {brief(name)}") for name, text in texts.items()}


def _read_constraint(text: Any, place: str) -> Condition:
    try:
        return read_condition(text, place)
    except InputError as error:
        if not isinstance(text, str) or not re.search(r"[<>].*[<>]|(?<![<>])=", text):
            raise
        raise InputError(
            f"{error}. A constraint is one inequality: split a chain, and substitute an equality"
        ) from None


def _refuse_wrong_side(
    name: str, condition: Condition, axes: Mapping[str, Axis], quantities: Mapping[str, Quantity]
) -> None:
    """Spare the search a plainly hopeless constraint. One that passes this sample is still for the oracle to decide."""
    sizes, generator = np.geomspace(1e-12, 1e12, 97)[:, None], np.random.default_rng(0)
    others = {other: generator.permutation(sizes[::3, 0]) for other in quantities}
    others |= {other: axis.spread(generator.permutation(np.linspace(0, 1, 33))) for other, axis in axes.items()}
    for quantity in sorted(condition.names & quantities.keys() - {"cost"}):
        direction = quantities[quantity].direction
        point, ideal = others | {quantity: sizes}, 0.0 if direction < 0 else 1.0 if quantity == "decrement" else np.inf
        with np.errstate(invalid="ignore"):
            slope = condition.larger.partial(quantity).at(point) - condition.smaller.partial(quantity).at(point)
        larger, smaller = (side.at(others | {quantity: ideal}) for side in (condition.larger, condition.smaller))
        # No bound rules out the ideal value, so the constraint must hold there too.
        allows_ideal = np.any(larger > smaller if condition.is_strict else larger >= smaller)
        if not allows_ideal and np.atleast_2d(direction * slope < 0).any(axis=0).all():
            kind = "an upper" if direction < 0 else "a lower"
            raise InputError(f"the constraint {brief(name)} cannot be shown: {quantity} has only {kind} bound")


def _quantities(bound: DriftBound, observable: list[Rational], has_cost: bool, is_conditioned: bool) -> Any:
    behind, found = bound.assumptions, {}
    survival = behind.get("alpha", ()) + behind.get("QSD", ()) if is_conditioned else ()
    if bound.components:
        found["decrement"] = _union(behind[name] for name in bound.components)
        counted = [behind[name] for name, factor in zip(bound.components, observable, strict=True) if factor]
        found["moment"] = _union([*counted, survival])
        found |= {name: _union([behind[name], survival]) for name in bound.components}
    if bound.hazard is not None:
        found["lifetime"] = behind.get("alpha", ())
    price = ("the cost model",) * has_cost
    if bound.rho_N is not None:
        found |= {"mixing_rate": behind["rho_N"], "mixing": behind["rho_N"] + price}
    if has_cost:
        found["cost"] = price
    return {name: Quantity(DIRECTIONS.get(name, -1), assumptions) for name, assumptions in found.items()}


def read_problem(
    bound: DriftBound,
    axes: dict[str, Axis],
    parameters: Mapping[str, Any],
    constraints: Any,
    observable: Any,
    w: Any,
    w_min: Any,
    cost: Any,
    is_conditioned: bool,
) -> Problem:
    refuse_above(MAX_PARAMETERS, len(axes), "tuned parameters")
    q, floor = len(bound.components), read_value(w_min, "w_min")
    if clash := [name for name in bound.components if name in DIRECTIONS]:
        raise InputError(f"components: {clash[0]} is the name of a result")
    if floor < 0 or floor * q >= 1:
        raise InputError(f"w_min must be at least 0 and under 1/{q}, since the weights sum to 1")
    scope, factors = (
        _Scope(parameters, axes, [*DIRECTIONS, *bound.components]),
        _read_observable(observable, bound.components),
    )
    quantities = _quantities(bound, factors, cost is not None, is_conditioned)
    stages = {name: np.frompyfunc(scope.resolve, 1, 1)(entries) for name, entries in bound.stages.items()}
    conditions = {name: scope.condition(condition) for name, condition in bound.domain.items()}
    weight_axes = {f"w[{i}]": _WEIGHT for i in range(q)} if w is None and q > 1 else {}
    if weight_axes:
        weights = [variable(name) for name in weight_axes]
        parts = {f"w{i}": weight for i, weight in enumerate(weights)}
        for i in range(q):
            conditions[f"w[{i}] >= w_min"] = Condition(formula(f"w{i}/({'+'.join(parts)})", **parts), formula(floor))
    else:
        weights = [scope.resolve(formula(entry, "w")) for entry in ([1] * q if w is None else read_list(w, "w", q))]
        conditions |= {f"w[{i}] > 0": Condition(weight, is_strict=True) for i, weight in enumerate(weights)}
        conditions |= _WEIGHTS_CONTRACT if w is not None and q else {}
    if cost is not None:
        cost = scope.resolve(formula(cost, "cost"))
        conditions["cost > 0"] = Condition(cost, is_strict=True)
    stated = _read_constraints(constraints)
    for name, condition in stated.items():
        if unbounded := sorted(condition.names & bound.missing.keys()):
            raise InputError(f"the constraint {brief(name)} needs {bound.missing[unbounded[0]]}")
        resolved = scope.condition(condition, quantities)
        _refuse_wrong_side(name, resolved, axes, quantities)
        if name in (HAS_VALUE, CONTRACTS) or conditions.setdefault(name, resolved) != resolved:
            raise InputError(f"the constraint {brief(name)} has the name of a built-in one; choose another")
    bound = replace(bound, stages=stages, hazard=scope.resolve(bound.hazard), rho_N=scope.resolve(bound.rho_N))
    return Problem(
        bound, axes, weight_axes, weights, floor, factors, cost, conditions, tuple(stated), quantities, is_conditioned
    )
