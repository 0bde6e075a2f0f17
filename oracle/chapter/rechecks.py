"""A proposed point, put back into the original inequalities.

A drift bound stays true when its entries are raised. So each entry is replaced by a rational above it, and all that
follows is exact. A condition on a bounded quantity must hold for every value that the bound leaves open.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from yaglom.models.expressions import Expression
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.models.tuning.bounds import STAGES, Condition, formula
from yaglom.models.tuning.problems import CONTRACTS, HAS_VALUE, Problem
from yaglom.oracle.chapter.composition import compose_drifts
from yaglom.oracle.chapter.sensitivity import component_rates
from yaglom.oracle.chapter.weights import drift_weights
from yaglom.oracle.checks.formula_ranges import Range, nonnegative_floor
from yaglom.oracle.checks.formula_values import NoValue, enclose_formula
from yaglom.oracle.checks.matrices import identity, solve

# No lifetime is claimed beyond the reciprocal of this.
_LEAST_HAZARD = Rational(1, 10**4000)


@dataclass(eq=False)
class Recheck:
    """`failed` names the conditions that could not be confirmed. If there are none, all else is filled in.

    Each of the `quantities` errs to its worse side, and each of the `residuals` downwards. With the weights `w`, which
    sum to 1, Q(wV) <= (1 - min `rates`) wV + `source`.
    """

    P: dict[str, Rational]
    failed: list[str] = field(default_factory=list)
    quantities: dict[str, Rational] = field(default_factory=dict)
    residuals: dict[str, Rational] = field(default_factory=dict)
    w: list[Rational] = field(default_factory=list)
    rates: list[Rational] = field(default_factory=list)
    source: Rational | None = None

    def lower(self, entry: Expression) -> Rational:
        return enclose_formula(entry, self.P)[0]

    def upper(self, entry: Expression) -> Rational:
        return enclose_formula(entry, self.P)[1]

    def confirm(self, conditions: Mapping[str, Condition], ranges: Mapping[str, Range]) -> None:
        """`ranges` hold the true values of the quantities that the conditions use."""
        known = {name: (value, value) for name, value in self.P.items()} | dict(ranges)
        for name, (larger, smaller, is_strict) in conditions.items():
            try:
                if ranges:
                    residual = nonnegative_floor(formula("a - b", a=larger, b=smaller), known)
                else:
                    residual = self.lower(larger) - self.upper(smaller)
            except NoValue:
                self.failed.append(name)
            else:
                if residual > -math.inf:
                    self.residuals[name] = residual
                if residual <= 0 if is_strict else residual < 0:
                    self.failed.append(name)


def _drift(problem: Problem, found: Recheck, alpha: Rational) -> None:
    bound = problem.bound
    composed = compose_drifts(*(np.frompyfunc(found.upper, 1, 1)(bound.stages[name]) for name in STAGES))
    M, b = composed.M, composed.b
    if alpha <= 0 or (neumann := drift_weights(M / alpha)) is None:
        found.failed.append(CONTRACTS)
        return
    w = np.array([found.lower(weight) for weight in problem.w], dtype=object)
    w = w / w.sum()
    found.w, found.rates, found.source = list(w), list(component_rates(M, w)), w @ b
    found.residuals[CONTRACTS] = alpha - min(alpha * neumann.r, 1 - min(found.rates))
    moments = solve(alpha * identity(len(M)) - M, b)
    found.quantities |= {"decrement": min(found.rates), "moment": moments @ np.array(problem.observable)}
    found.quantities |= dict(zip(bound.components, moments, strict=True))


def _quantities(problem: Problem, found: Recheck) -> None:
    bound = problem.bound
    hazard = 0 if bound.hazard is None else found.upper(bound.hazard)
    if bound.components:
        _drift(problem, found, ONE - hazard if problem.is_conditioned else ONE)
    if bound.hazard is not None:
        found.quantities["lifetime"] = 1 / min(max(hazard, _LEAST_HAZARD), ONE)
    cost = ONE if problem.cost is None else found.upper(problem.cost)
    if bound.rho_N is not None:
        rate = -found.upper(formula("log(rho)", rho=bound.rho_N)) / bound.m
        found.quantities |= {"mixing_rate": rate, "mixing": rate / cost}
    if problem.cost is not None:
        found.quantities["cost"] = cost


def _true_ranges(problem: Problem, found: Recheck) -> dict[str, Range]:
    ranges: dict[str, Range] = {}
    for name, bound in found.quantities.items():
        if name == "cost" and problem.cost is not None:
            ranges[name] = found.lower(problem.cost), bound
        elif problem.quantities[name].direction < 0:
            ranges[name] = ZERO, bound
        else:
            ranges[name] = bound, ONE if name == "decrement" else math.inf
    return ranges


def recheck(problem: Problem, P: Mapping[str, Rational]) -> Recheck:
    """Everything that `problem` asks of the point P, which has a value for each parameter and each free weight."""
    found = Recheck(dict(P))
    for name, axis in problem.all_axes.items():
        value = P[name]
        is_allowed = axis.low <= value <= axis.high if axis.values is None else axis.nearest(value) == value
        if not is_allowed:
            found.failed.append(f"{name} is an allowed value")
    later = {name: each for name, each in problem.conditions.items() if each.names & problem.quantities.keys()}
    found.confirm({name: each for name, each in problem.conditions.items() if name not in later}, {})
    if not found.failed:
        try:
            _quantities(problem, found)
        except NoValue:
            found.failed.append(HAS_VALUE)
    if not found.failed:
        found.confirm(later, _true_ranges(problem, found))
    return found
