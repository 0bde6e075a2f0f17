"""The drift bounds of cloning and of motion as formulas, with what each rests on."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from yaglom.models.arguments import place_name
from yaglom.models.errors import InputError
from yaglom.models.expressions import Expression, Step, read_expression
from yaglom.models.limits import refuse_above
from yaglom.models.queries import read_count
from yaglom.models.rationals import brief
from yaglom.models.sensitivities import Array
from yaglom.models.tuning.axes import as_typed, read_list, read_mapping, require_name

MAX_COMPONENTS = 16
STAGES = ("A_C", "b_C", "A_K", "b_K")


def formula(given: Any, place: str = "formula", /, **parts: Expression) -> Expression:
    return read_expression(as_typed(given), place).given(parts)


class Condition(NamedTuple):
    """larger >= smaller, or > if it is strict."""

    larger: Expression
    smaller: Expression = formula(0)
    is_strict: bool = False

    @property
    def names(self) -> frozenset[str]:
        return self.larger.names | self.smaller.names


def read_condition(given: Any, place: str) -> Condition:
    """An inequality, or a formula that is to be at least zero."""
    whole = formula(given, place)
    relation = whole.steps[-1].operation
    if relation not in ("<", "<=", ">", ">="):
        return Condition(whole)
    # Each part folds to its number of steps, and the whole to the length of its left side.
    _, split = whole.fold(lambda _: (1, 0), lambda _, *parts: (1 + sum(size for size, _ in parts), parts[0][0]))
    left, right = (Expression(steps, whole.text) for steps in (whole.steps[:split], whole.steps[split:-1]))
    larger, smaller = (left, right) if ">" in relation else (right, left)
    return Condition(larger, smaller, "=" not in relation)


def variable(name: str) -> Expression:
    """It need not be an identifier, and then no user's name can clash with it."""
    return Expression((Step("name", name),), name)


@dataclass(frozen=True, eq=False)
class DriftBound:
    """P_C V <= A_C V + b_C and P_K V <= A_K V + b_K, wherever `domain` holds.

    `hazard` is at least 1 - alpha, and a block of `m` steps contracts total variation by `rho_N`. `assumptions` has
    the unproved inputs behind each component, "alpha" and "rho_N". `missing` says why something has no bound at all.
    """

    components: tuple[str, ...]
    stages: dict[str, Array]
    hazard: Expression | None
    domain: dict[str, Condition]
    assumptions: dict[str, tuple[str, ...]] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    rho_N: Expression | None = None
    m: int = 1


def read_bound(given: Any) -> DriftBound:
    fields = read_mapping(given, "bound", (*STAGES, "components", "alpha", "rho_N", "m"))
    if absent := [name for name in STAGES if name not in fields]:
        raise InputError(f"bound needs {', '.join(absent)}")
    q = len(read_list(fields["b_C"], "b_C"))
    refuse_above(MAX_COMPONENTS, q, "components")
    if not q:
        raise InputError("b_C is empty")
    components = tuple(read_list(fields.get("components", [f"V{i}" for i in range(q)]), "components", q))
    for index, name in enumerate(components):
        require_name(name, "components")
        if name in components[:index]:
            raise InputError(f"components: {brief(name)} is listed twice")
    stages: dict[str, Array] = {}
    domain: dict[str, Condition] = {}
    for name in STAGES:
        rows = read_list(fields[name], name, q)
        rows = [read_list(row, f"{name}[{i}]", q) for i, row in enumerate(rows)] if name[0] == "A" else rows
        stages[name] = np.empty((q, q) if name[0] == "A" else q, dtype=object)
        for place in np.ndindex(stages[name].shape):
            entry, label = rows[place[0]], place_name(name, place)
            stages[name][place] = found = formula(entry[place[1]] if name[0] == "A" else entry, label)
            domain |= sign_condition(label, found)
    hazard, rho_N = None, None
    if "alpha" in fields:
        hazard, domain["alpha <= 1"] = hazard_from(fields["alpha"], "alpha")
    if "rho_N" in fields:
        rho_N = formula(fields["rho_N"], "rho_N")
        domain |= {"rho_N > 0": Condition(rho_N, is_strict=True), "rho_N < 1": Condition(formula(1), rho_N, True)}
    return DriftBound(components, stages, hazard, domain, rho_N=rho_N, m=read_count(fields.get("m", 1), "m"))


def sign_condition(label: str, entry: Expression) -> dict[str, Condition]:
    is_plain = len(entry.steps) == 1 and entry.steps[0].operation == "number" and entry.steps[0].value >= 0
    return {} if is_plain else {f"{label} >= 0": Condition(entry)}


def hazard_from(alpha: Any, place: str) -> tuple[Expression, Condition]:
    """1 - alpha, and that it is at least zero. If alpha is written as 1 - p, then p keeps its digits."""
    survival = formula(alpha, place)
    is_complement = False
    if survival.steps[0] == ("number", 1) and survival.steps[-1].operation == "-":
        is_complement = read_condition(Expression((*survival.steps[:-1], Step(">="))), place).larger == formula(1)
    steps = survival.steps[1:-1] if is_complement else formula("1 - a", a=survival).steps
    hazard = Expression(steps, survival.text)
    return hazard, Condition(hazard)
