"""The model that the particles follow: the user's, with its absorbing states turned into killing."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from yaglom.fast.jumping.tables import jump_rates
from yaglom.fast.user_functions import UserFunction
from yaglom.models.chain import Chain
from yaglom.models.diffusions import Diffusion
from yaglom.models.entries import Floats
from yaglom.models.errors import InputError, NoQSDError
from yaglom.models.exact_input import as_array, per_state
from yaglom.models.expressions import OPERATIONS, Expression, Step, read_expression
from yaglom.models.fields import Field, coordinate_names
from yaglom.models.jump_processes import JumpProcess
from yaglom.models.rationals import brief

type Model = Chain | JumpProcess | Diffusion


def killing_at_absorption(model: Any) -> tuple[Model, list[str]]:
    """Also gives the notes that say so."""
    if isinstance(model, Diffusion):
        return model, []
    if isinstance(model, JumpProcess):
        return _dying_when_stuck(model)
    if not isinstance(model, Chain):
        raise InputError(
            f"particles follow a Chain, a JumpProcess or a Diffusion, not a {type(model).__name__}; "
            "for a kernel, use analyze"
        )
    if model.is_discrete:
        raise InputError("particles move in continuous time, and this chain is discrete; give rates, or use analyze")
    if not len(model.live):
        raise NoQSDError("every state is absorbing")
    if not model.absorbing.any():
        return model, []
    rates, dead = jump_rates(model)[model.live], np.flatnonzero(model.absorbing)
    kill = model.entries.kill.floats()[model.live] + rates[:, dead].sum(axis=1)
    branch = model.entries.branch.floats()[model.live]
    note = f"Entering an absorbing state ({model.states.select(dead).summary()}) counts as death."
    return Chain.from_rates(rates[:, model.live], kill, branch, states=model.live_states), [note]


def branches(model: Model) -> bool:
    return not model.branch.is_zero if isinstance(model, JumpProcess) else model.branches


def _dying_when_stuck(process: JumpProcess) -> tuple[JumpProcess, list[str]]:
    fields = process.rates, process.kill, process.branch
    formulas = [formula for field in fields for formula in field.formulas or ()]
    if any(not formula.names and formula.at({}) for formula in formulas):
        return process, []
    # A rate that is negative or not a number must stay alive, to be reported.
    steps = [step for formula in formulas for step in (*formula.steps, Step("abs"), Step("+"))]
    total = Expression((*read_expression(0, "").steps, *steps))
    alive: Any
    if process.alive.formulas and all(field.formulas for field in fields):
        parts = {"alive": process.alive.formulas[0], "total": total}
        alive = read_expression("alive * (1 - (total <= 0))", "alive").given(parts)
    else:
        can_move = _as_function(total)
        for field in (process.alive, *fields):
            UserFunction(field, integers=True)  # One that does not compile is reported under its own name.
        for function in filter(None, (field.function for field in fields)):
            can_move = _or_any(can_move, function)
        is_alive = process.alive.function or _as_function((process.alive.formulas or ())[0])

        def alive(x: Any) -> bool:
            return bool(is_alive(x)) and can_move(x) != 0

    dying = copy.copy(process)
    dying.alive = Field.read(alive, "alive or a rate" if callable(alive) else "alive", process.dim)
    return dying, ["Entering a state in which every rate is 0 counts as death."]


def _or_any(known: Callable[[Any], Any], rates: Callable[[Any], Any]) -> Callable[[Any], float]:
    return lambda x: 1.0 if known(x) != 0 or np.count_nonzero(np.asarray(rates(x))) else 0.0


def _as_function(formula: Expression) -> Callable[[Any], float]:
    """Nested functions of a point, which numba can compile along with a user's own."""

    def constant(value: float) -> Callable[[Any], float]:
        return lambda x: value

    def leaf(step: Step) -> Callable[[Any], float]:
        if not Expression((step,)).names:
            return constant(float(Expression((step,)).at({})))
        axis = int(step.value[1:]) - 1
        return lambda x: float(x[axis])

    def apply(operation: str, *parts: Callable[[Any], float]) -> Callable[[Any], float]:
        function, first, last = OPERATIONS[operation], parts[0], parts[-1]
        if len(parts) == 1:
            return lambda x: 1.0 * function(first(x))
        return lambda x: 1.0 * function(first(x), last(x))

    return formula.fold(leaf, apply) if formula.names else constant(float(formula.at({})))


def observables_for(model: Any, observables: Any) -> Any:
    """In the form that the simulator takes. One formula, or a list of them, is named by its own text."""
    if isinstance(observables, str):
        observables = [observables]
    if isinstance(observables, list | tuple) and all(isinstance(text, str) for text in observables):
        observables = {text: text for text in observables}
    if not isinstance(model, Chain) or not isinstance(observables, Mapping):
        return observables
    return {name: _by_live_state(model, given, f"observables[{brief(name)}]") for name, given in observables.items()}


def _by_live_state(chain: Chain, given: Any, place: str) -> Any:
    if callable(given):
        return given
    if isinstance(given, str):
        return _formula_by_state(chain, given, place)
    if not hasattr(given, "keys") and as_array(given, place).shape == chain.live.shape:
        return given
    return per_state(given, chain.states, place)[chain.live]


def _formula_by_state(chain: Chain, text: str, place: str) -> Floats:
    """x, y, z are the parts of a numeric label. A label that is a word stands for 1 in its state and 0 elsewhere."""
    formula = read_expression(text, place)
    if all(chain.states.find(name) is not None for name in formula.names):
        indicators = {name: 1.0 * (chain.live == chain.states.find(name)) for name in formula.names}
        return np.broadcast_to(formula.at(indicators), len(chain.live))
    try:
        points = np.array(list(chain.live_states), dtype=float).reshape(len(chain.live), -1)
    except TypeError, ValueError:
        unknown = min(name for name in formula.names if chain.states.find(name) is None)
        raise InputError(
            f"{place}: {brief(text)} uses {unknown}, which is not one of the states {chain.states.summary()}"
        ) from None
    return Field.read(formula, place, points.shape[1]).on(points)


def axis_names(model: JumpProcess | Diffusion) -> list[str]:
    if isinstance(model, JumpProcess):
        return list(model.names)
    return list("xyz")[: model.dim] if model.dim <= 3 else coordinate_names(model.dim)
