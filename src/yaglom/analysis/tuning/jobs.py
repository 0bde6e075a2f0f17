"""`tune`: from a bound or a gas to parameters, with what can be said of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from yaglom.analysis.tuning.ascent import Landscape
from yaglom.analysis.tuning.fronts import pareto_front
from yaglom.analysis.tuning.measuring import tune_by_runs
from yaglom.analysis.tuning.reports import Effort, Tuning
from yaglom.analysis.tuning.search import Referee, Search, failures, first_sample, floats
from yaglom.fast.tuning import STEP, Screen
from yaglom.models.errors import InputError
from yaglom.models.gas import Gas
from yaglom.models.rationals import brief, exact
from yaglom.models.sensitivities import Sensitivities
from yaglom.models.tuning.axes import Axis, read_axes, read_list, read_mapping, read_value, spell_exactly
from yaglom.models.tuning.bounds import DriftBound, read_bound
from yaglom.models.tuning.gas_bounds import THETA, TUNABLE, check_ranges, gas_bound, gas_parameters
from yaglom.models.tuning.problems import Problem, read_problem
from yaglom.oracle.chapter.rechecks import Recheck
from yaglom.oracle.chapter.selection import Study, analytic_inputs

STUDIES = ("unconditioned", *get_args(Study.__value__))


def tune(
    model: Gas | Mapping[str, Any],
    ranges: Mapping[str, Any] | None = None,
    *,
    integers: Mapping[str, Any] | None = None,
    choices: Mapping[str, Any] | None = None,
    parameters: Mapping[str, Any] | None = None,
    constraints: Sequence[str] | Mapping[str, str] | None = None,
    target: str | None = None,
    pareto: Sequence[str] | None = None,
    cost: Any = None,
    observable: Any = None,
    w: Any = None,
    w_min: Any = "1e-6",
    study: str | None = None,
    verified: Sequence[str] | None = None,
    assume: Mapping[str, Any] | None = None,
    measure: Mapping[str, Any] | bool | None = None,
    start: Mapping[str, Any] | None = None,
    progress: Callable[[str], None] = lambda stage: None,
) -> Tuning:
    """Choose the parameters of a `Gas`, or of a bound that maps A_C, b_C, A_K and b_K to formulas.

    Tuned parameters have a pair of ends in `ranges` or `integers`, or a list in `choices`; `parameters` are fixed.
    `target` is "moment" (the default), a component, "decrement", "lifetime", "mixing_rate", "mixing" or "cost".
    `constraints` are inequalities in the parameters and in those quantities, and `pareto` lists some to trade off.
    With `measure`, the target is a record of repeated runs, by default "best_U".

    Unless every allowed point was compared, the search is local. The oracle re-checks each point that is reported, and
    each number is marked proved, assumed or measured.
    """
    axes, fixed = read_axes(ranges, integers, choices), read_mapping(parameters, "parameters")
    gas, is_measured = model if isinstance(model, Gas) else None, measure is not None and measure is not False
    if gas is None and assume is not None:
        raise InputError("assume is for the gas; a declared bound is assumed until you list its inputs in verified")
    bound = read_bound(model) if gas is None else gas_bound(gas, axes, assume)
    study = _read_study(study, bound, gas is not None)
    if gas is None:
        bound = _with_inputs(bound, study, verified)
    else:
        if verified is not None:
            raise InputError("verified is for a declared bound; what is assumed of the gas stays marked as assumed")
        axes, fixed, cost = *_with_gas(gas, bound, axes, fixed), "N" if cost is None else cost
    problem = read_problem(bound, axes, fixed, constraints, observable, w, w_min, cost, study == "qsd")
    first = _read_start(start, axes, gas)
    idle = [name for name in axes if name not in problem.names_used]
    for name in (name for name in idle if gas is not None and name not in TUNABLE):
        raise InputError(f"{name} is in no formula, and is not one of the gas's parameters {', '.join(TUNABLE)}")
    target = ("best_U" if is_measured else "moment") if target is None else target
    if not isinstance(target, str):
        raise InputError(f"target must be a name, not {brief(target)}")
    traded = _read_pareto(pareto, problem)
    problem = problem.aimed_at([target, *traded])
    report = Tuning(problem, target, study, gas, traded, idle=[] if is_measured else idle)
    if not is_measured and not _is_bounded(target, problem, "target"):
        return report
    problem = replace(
        problem, axes=axes | {name: Axis(first[name], first[name], [first[name]]) for name in report.idle}
    )
    referee = Referee(Screen(problem))
    progress("screening the ranges")
    sample = first_sample(referee.screen) if traded or not is_measured else None
    if is_measured or sample is None:
        report.best, report.measured = tune_by_runs(referee, gas, first, target, measure, progress)
    else:
        search = Search(referee, target, progress)
        search.run(sample, floats(first) if start else None)
        report.best = search.best
        report.effort = Effort(len(sample), sample.is_complete, search.ascents, search.stop, failures(sample))
    if traded and sample is not None:
        progress("tracing the Pareto front")
        report.confirmed_front = pareto_front(referee, sample, traded, report.best)
    if report.best is not None:
        moving = [name for name, axis in problem.all_axes.items() if axis.values is None]
        report.pressed = Landscape(referee.screen, floats(report.best.P), moving, None).pressed()
        report.sensitivity = _sensitivity(referee.screen, report.best)
    report.checked, report.refusals = referee.checked, dict(referee.reasons)
    return report


def _read_study(study: Any, bound: DriftBound, is_gas: bool) -> str:
    if study is None:
        # The gas's proved alpha can be tiny, and would then ruin every bound that is divided by it.
        if "alpha" in bound.assumptions if is_gas else bound.hazard is not None:
            return "qsd"
        return "unconditioned" if is_gas else "conservative"
    allowed = ("unconditioned", "qsd") if is_gas else STUDIES
    if not isinstance(study, str) or study not in allowed:
        raise InputError(f"study must be one of {', '.join(allowed)}, not {brief(study)}")
    if study == "qsd" and bound.hazard is None:
        raise InputError(f"a study of the QSD needs {bound.missing.get('lifetime', 'the survival alpha')}")
    if study not in ("qsd", "unconditioned") and bound.hazard is not None:
        raise InputError(f"the bound declares alpha, so study must be qsd or unconditioned, not {study}")
    return study


def _with_inputs(bound: DriftBound, study: Any, verified: Any) -> DriftBound:
    """Mark each part of a declared bound with the analytic inputs that the user has not verified."""
    shared = analytic_inputs("conservative", "decrement")
    survival, integrability = analytic_inputs("qsd", "moment")[len(shared) :]
    behind = dict.fromkeys(bound.components, shared)
    if bound.hazard is not None:
        behind |= {"alpha": [survival], "QSD": [integrability]}
    if bound.rho_N is not None:
        behind["rho_N"] = analytic_inputs("qsd" if study == "unconditioned" else study, "mixing")
    known = list(dict.fromkeys(name for names in behind.values() for name in names))
    done = [] if verified is None else read_list(verified, "verified")
    for name in (name for name in done if name not in known):
        raise InputError(f"verified: {brief(name)} is not one of {', '.join(known)}")
    return replace(
        bound, assumptions={part: tuple(n for n in names if n not in done) for part, names in behind.items()}
    )


def _with_gas(gas: Gas, bound: DriftBound, axes: dict[str, Axis], fixed: dict[str, Any]) -> tuple[Any, Any]:
    check_ranges(gas, axes)
    if "d" in axes:
        raise InputError("d belongs to the problem, and cannot be tuned")
    for name in (name for name in fixed if name in ("d", *TUNABLE)):
        raise InputError(f"parameters: {name} belongs to the gas, so set it there")
    if "theta > 0" in bound.domain and "theta" not in {*axes, *fixed}:
        axes = axes | {"theta": THETA}
    return axes, {name: value for name, value in gas_parameters(gas).items() if name not in axes} | fixed


def _read_start(given: Any, axes: dict[str, Axis], gas: Gas | None) -> dict[str, Any]:
    """What the user gave, or else the allowed value nearest to the gas's own or to the middle of the range."""
    own = {name: read_value(value, f"start.{name}") for name, value in read_mapping(given, "start", list(axes)).items()}
    for name, value in own.items():
        if not (axis := axes[name]).low <= value <= axis.high:
            ends = f"{spell_exactly(axis.low)} to {spell_exactly(axis.high)}"
            raise InputError(f"start.{name} is {spell_exactly(value)}, outside its range of {ends}")
    own = ({} if gas is None else gas_parameters(gas)) | own
    return {name: axis.nearest(own.get(name, axis.along(0.5)), 12) for name, axis in axes.items()}


def _is_bounded(name: Any, problem: Problem, place: str) -> bool:
    """Whether the problem has a bound on this quantity. One that only lacks an analytic input is no error."""
    missing = problem.bound.missing
    if isinstance(name, str) and name in problem.quantities:
        return True
    if isinstance(name, str) and (name in missing or (name in ("moment", "decrement") and missing)):
        return False
    needs = {"lifetime": "alpha", "mixing": "rho_N", "mixing_rate": "rho_N", "cost": "cost"}.get(str(name))
    hint = f"; {name} needs a formula for {needs}" * bool(needs)
    raise InputError(f"{place} must be one of {', '.join(problem.quantities)}, not {brief(name)}{hint}")


def _read_pareto(given: Any, problem: Problem) -> list[str]:
    names = [] if given is None else read_list(given, "pareto")
    for name in names:
        if not _is_bounded(name, problem, "each entry of pareto"):
            raise InputError(f"pareto: {name} needs {problem.bound.missing.get(name, 'a bound on some moment')}")
    if given is not None and not len(set(names)) == len(names) >= 2:
        raise InputError("pareto must list two or more different quantities")
    return names


def _sensitivity(screen: Screen, best: Recheck) -> Sensitivities:
    """In each positive parameter that may move, at fixed weights. A row that floats cannot hold is left out."""
    problem = screen.problem
    names = tuple(name for name, axis in problem.axes.items() if best.P[name] > 0 and axis.low < axis.high)
    points: dict[str, Any] = floats(best.P)
    for name, direction in zip(names, np.eye(len(names)), strict=True):
        points[name] *= 1 + 1j * STEP * direction
    rows: dict[str, Any] = {}
    if names:
        for i, component in enumerate(problem.bound.components):
            rate = screen.at(points, len(names), branch=i).quantities["decrement"]
            rows |= {f"kappa[{component}]": (best.rates[i], rate)} if rate.imag.any() else {}
        found = screen.at(points, len(names)).quantities
        rows |= {name: (best.quantities[name], found[name]) for name in found if name != "decrement"}
    held = {
        name: entries
        for name, (value, entries) in rows.items()
        if np.isfinite(entries).all() and abs(exact(entries[0].real) - value) < value / 1000
    }
    values = np.array([entries[0].real for entries in held.values()])
    matrix = np.array([entries.imag / entries.real / STEP for entries in held.values()]).reshape(len(held), len(names))
    return Sensitivities(tuple(held), names, values, matrix + 0.0)
