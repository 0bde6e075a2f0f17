"""The questions about a chain, put to a continuous model. Each is handed one side's solver for chains."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Concatenate, Protocol, overload

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.continuous.functions import ContinuousAbsorption, ContinuousEigenfunction
from yaglom.models.continuous.ladders import Rung, climb
from yaglom.models.continuous.log_chains import log_sum
from yaglom.models.continuous.meshes import Continuum, Measure, Mesh
from yaglom.models.continuous.results import ContinuousEvolution, ContinuousLaw, ContinuousQSD, ContinuousResult
from yaglom.models.entries import Floats
from yaglom.models.errors import AccuracyError, InputError, NoQSDError, SeveralQSDsError
from yaglom.models.queries import read_times

type Solver = Callable[..., Any]

# Steps and eigenvectors that agree to this on two meshes show that a start is forgotten.
_FORGOTTEN = 1e-8


class Question[**Arguments, Finite, Continuous](Protocol):
    @overload
    def __call__(self, chain: Chain, *given: Arguments.args, **named: Arguments.kwargs) -> Finite: ...
    @overload
    def __call__(self, chain: Continuum, *given: Arguments.args, **named: Arguments.kwargs) -> Continuous: ...


class _Side:
    """One side's solver for chains, with its options, and the `others` of that side that a question needs."""

    def __init__(self, solve: Solver, options: dict[str, Any], others: tuple[Solver, ...]) -> None:
        digits = {name: value for name, value in options.items() if name == "digits"}
        self.solve = functools.partial(solve, **options)
        self.others = {other.__name__: functools.partial(other, **digits) for other in others}

    def __call__(self, *given: Any) -> Any:
        return self.solve(*given)


def also_continuous[**Arguments, Finite, Continuous](
    question: Callable[..., Continuous], *others: Solver
) -> Callable[[Callable[Concatenate[Chain, Arguments], Finite]], Question[Arguments, Finite, Continuous]]:
    """Let a function of a chain take a continuous model, by calling it on each mesh."""

    def decorate(solve: Any) -> Any:
        @functools.wraps(solve)
        def either(chain: Any, *given: Any, **named: Any) -> Any:
            if not isinstance(chain, Continuum):
                return solve(chain, *given, **named)
            options = {name: named.pop(name) for name in solve.__kwdefaults__ or () if name in named}
            return chain.answer(question, _Side(solve, options, others), *given, **named)

        return either

    return decorate


class _Start:
    """A point, a result that holds a law, or a distribution from scipy.stats."""

    def __init__(self, model: Continuum, given: Any) -> None:
        self.given, self.error, self.points = given, 0.0, np.empty((0, model.dim))
        self.is_law = isinstance(given, ContinuousLaw) or hasattr(given, "cdf")
        if isinstance(given, ContinuousLaw):
            if given.ladder.model.dim != model.dim:
                raise InputError(f"start: this law is in {given.ladder.model.dim} dimensions, not in {model.dim}")
            self.points, self.error = model.read_points(given.points, "start")[0], given.discretisation_error
        elif given is not None and not self.is_law:
            self.points = model.read_points(given, "start")[0]
            if len(self.points) != 1:
                raise InputError("start must be one point or a law; for several points, leave it out and use .at")

    def on(self, mesh: Mesh) -> Measure | None:
        if self.given is None:
            return None
        return mesh.spread(self.given) if self.is_law else Measure(self.points, np.ones(1))


def _refined[Answer: ContinuousResult](
    kind: type[Answer], model: Continuum, start: _Start, solve: Callable[[Mesh], Rung]
) -> Answer:
    result_on = functools.cache(kind)
    return result_on(climb(model, start.points, solve, lambda ladder: result_on(ladder).judge(), start.error))


def _require_return(mesh: Mesh) -> None:
    if mesh.is_one_way:
        raise NoQSDError(
            "there is no QSD to settle to: steps never lead back to where they have been, so the survivors keep "
            "moving on; absorption and evolve still apply"
        )


def qsd(solve: Solver, model: Continuum, start: Any = None) -> ContinuousQSD:
    begin = _Start(model, start)
    model.refuse_narrow_qsd()

    def on(mesh: Mesh) -> Rung:
        _require_return(mesh)
        measure = begin.on(mesh)
        try:
            found = solve(mesh.chain, None if measure is None else mesh.place(measure)[:-1].clip(0))
        except SeveralQSDsError:
            raise SeveralQSDsError("parts of this model never meet, so it has several QSDs; give start=") from None
        law = Measure(mesh.points, np.exp(found.quantity("distribution").rough_logs()))
        rate = float(found.decay_rate)
        log_rate = float(found.quantity("decay_rate").rough_logs()) if found.decay_rate >= 0 else 0.0
        least = min(log_rate if mesh.can_die else 0.0, -rate)
        return Rung(mesh, found, rate, least, {"law": law, "before": law, "log_rate": log_rate})

    return _refined(ContinuousQSD, model, begin, on)


def qsds(solve: _Side, model: Continuum, most: int | None = None) -> list[ContinuousQSD]:
    def only(chain: Chain, start: None) -> Any:
        found = solve(chain, 2)
        if len(found) != 1:
            raise SeveralQSDsError() if found else NoQSDError()
        return found[0]

    try:
        return [qsd(only, model)]
    except SeveralQSDsError:
        # A kernel's parts may lead into one another. A diffusion's never do, so each has its QSD to itself.
        if model.time == "discrete":
            raise
    except NoQSDError:
        return []
    mesh = next(model.meshes(np.empty((0, model.dim))))
    peaks = [mesh.points[each.quantity("distribution").rough_logs().argmax()] for each in solve(mesh.chain, None)]
    found = sorted((qsd(solve.others["qsd"], model, peak) for peak in peaks), key=lambda each: each.decay_rate)
    return found[: len(solve(mesh.chain, most))]


def stationary(solve: Solver, model: Continuum, start: Any = None) -> ContinuousQSD:
    def conservative(chain: Chain, begin: Any) -> Any:
        if chain.absorbing.any() or chain.classes.leaks.any():
            raise NoQSDError("this model can die, so it has no stationary law; ask for its qsd, or let it restart")
        return solve(chain, begin)

    return qsd(conservative, model, start)


def eigenfunction(solve: Solver, model: Continuum) -> ContinuousEigenfunction:
    model.refuse_narrow_qsd()

    def on(mesh: Mesh) -> Rung:
        _require_return(mesh)
        found = solve(mesh.chain)
        logs, rate = _extended(mesh, found.quantity("values").rough_logs()), float(found.decay_rate)
        functions = {"values": lambda points: mesh.carry(points, logs) + mesh.delay * rate}
        return Rung(mesh, found, rate, -rate, {"functions": functions})

    return _refined(ContinuousEigenfunction, model, _Start(model, None), on)


def absorption(solve: Solver, model: Continuum, start: Any = None) -> ContinuousAbsorption:
    begin = _Start(model, start)

    def on(mesh: Mesh) -> Rung:
        found, first = solve(mesh.chain), 0.0 if mesh.delay else -np.inf
        times = _extended(mesh, found.quantity("mean_time").rough_logs())
        functions: dict[Any, Any] = {"mean_time": lambda points: np.logaddexp(first, mesh.carry(points, times))}
        least = -times.max() if mesh.can_die else 0.0
        for index, name in enumerate([*found.absorbing_states, "killed"]):
            chances = found.quantity(name if name == "killed" else ("absorbed", index)).rough_logs()
            functions[name] = functools.partial(mesh.carry, logs=_extended(mesh, chances, index))
            least = least if name == "killed" else min(least, chances.min())
        measure = begin.on(mesh)
        points, weights = measure or Measure(mesh.probes, np.ones(len(mesh.probes)))
        leading = float(log_sum(functions["mean_time"](points), weights)) if mesh.scheme.orders else 0.0
        return Rung(mesh, found, leading, least, {"functions": functions, "start": measure})

    return _refined(ContinuousAbsorption, model, begin, on)


def _extended(mesh: Mesh, logs: Floats, ending: int | None = None) -> Floats:
    """Logarithms over the live states, then over the endings: 0 at the one given, and −∞ at the others."""
    endings = np.arange(len(mesh.chain) + 1 - len(logs))
    return np.append(logs, np.where(endings == ending, 0.0, -np.inf))


def evolve(solve: _Side, model: Continuum, start: Any, time: Any) -> ContinuousEvolution:
    if start is None:
        raise InputError("start must be a point or a law, not None")
    begin = _Start(model, start)

    def on(mesh: Mesh) -> Rung:
        measure, (times, is_single) = begin.on(mesh), read_times(mesh.chain, time)
        assert measure is not None
        has_law, steps = is_single and times[0] > 0, [max(moment - mesh.delay, 0) for moment in times]
        # The density comes from the law `delay` steps earlier.
        flow = _Flow(solve, mesh, measure, steps + [max(steps[0] - mesh.delay, 0)] * has_law)
        has_begun = np.array([moment > 0 for moment in times])
        found: dict[str, Any] = {"time": time if is_single else list(time)}
        found["survival"] = np.where(has_begun, flow.log_alive[: len(times)], 0.0)
        if not model.branches:
            found["extinction"] = np.where(has_begun, flow.log_dead()[: len(times)], -np.inf)
        asked = [found["survival"], found["extinction"][has_begun] if mesh.can_die and not model.branches else 0.0]
        # Underflow changes each step a little, so it is the survival of one step that must stay clear of it.
        least = min((asked[0] / np.maximum(np.array(times, dtype=float), 1)).min(), np.min(asked[1], initial=0.0))
        if has_law and np.isfinite(found["survival"][0]):
            found |= {"law": flow.law(0), "before": flow.law(1) if steps[0] else measure}
        found |= {name: found[name][0] for name in ("survival", "extinction") if is_single and name in found}
        return Rung(mesh, flow.parts[0], float(flow.log_alive[len(times) - 1]), least, found)

    stepped = _refined(ContinuousEvolution, model.over_time(), begin, on)
    if model.time == "continuous" and model.dim > 1 and np.abs(stepped.log_survival).min() > 1:
        with suppress(AccuracyError, SeveralQSDsError):
            return _settled(solve, model, begin, stepped)
    return stepped


def _settled(solve: _Side, model: Continuum, begin: _Start, stepped: ContinuousEvolution) -> ContinuousEvolution:
    """Once the start is forgotten, survival is h·e^(−rate·t), and eigenvectors afford finer meshes than steps."""
    moments, is_single = read_times(stepped.chain, stepped.time)
    times = np.array(moments[0] if is_single else moments, dtype=float)

    def on(mesh: Mesh) -> Rung:
        start, right = begin.on(mesh), solve.others["eigenfunction"](mesh.chain)
        assert start is not None
        logs = mesh.carry(start.points, _extended(mesh, right.quantity("values").rough_logs()))
        alive = log_sum(logs, start.weights) - float(right.decay_rate) * times
        found = {"time": stepped.time, "survival": alive}
        if not model.branches:
            with np.errstate(divide="ignore"):
                found["extinction"] = np.log(-np.expm1(np.minimum(alive, 0)))
        if is_single:
            left = solve.others["qsd"](mesh.chain).quantity("distribution")
            found["law"] = found["before"] = Measure(mesh.points, np.exp(left.rough_logs()))
        return Rung(mesh, right, float(np.ravel(alive)[-1]), 0.0, found)

    def agrees(rung: Rung) -> bool:
        one, other = rung.found, on(rung.mesh).found
        gaps = np.abs(one["survival"] / other["survival"] - 1)
        apart = np.abs(one["law"].weights - other["law"].weights).sum() if "law" in one else 0
        return bool(max(gaps.max(), apart) < _FORGOTTEN)

    if not all(map(agrees, stepped.ladder.rungs[-2:])):
        return stepped
    return _refined(ContinuousEvolution, model, begin, on)


class _Flow:
    """A chain's evolution from weights of either sign. The positive and the negative ones go separately."""

    def __init__(self, solve: Solver, mesh: Mesh, start: Measure, times: list[Any]) -> None:
        self.mesh, size = mesh, len(mesh.points)
        entered = mesh.place(start)
        self.lost = entered[size:].sum()
        is_dead = np.arange(len(entered)) >= size
        self.log_lost = log_sum(mesh.carry(start.points, np.where(is_dead, 0, -np.inf)), start.weights)
        signs = [sign for sign in (1, -1) if (sign * entered[:size] > 0).any()]
        if not signs:
            raise NoQSDError("start: nobody survives the first step, or too few for floats to hold")
        self.parts = [solve(mesh.chain, (sign * entered[:size]).clip(0), times) for sign in signs]
        self.masses = np.array([sign * (sign * entered[:size]).clip(0).sum() for sign in signs])
        self.logs = np.array([part.quantity("survival").rough_logs() for part in self.parts])
        self.log_alive = log_sum(self.logs, self.masses)

    def log_dead(self) -> Floats:
        later = [part.quantity("extinction").rough_logs() for part in self.parts]
        if not self.mesh.delay:
            # Interpolation may put a negative weight on the boundary.
            logs, weights = np.array([np.zeros_like(later[0]), *later]), np.append(self.lost, self.masses)
            # A negative sum means a mesh that is too coarse. As 0, it would agree with the next such mesh.
            return np.maximum(log_sum(logs, weights), log_sum(logs, -weights))
        return np.logaddexp(self.log_lost, log_sum(np.array(later), self.masses))

    def law(self, index: int) -> Measure:
        laws = np.exp([part.quantity("distribution")[index].rough_logs() for part in self.parts])
        return Measure(self.mesh.points, (self.masses * np.exp(self.logs[:, index] - self.log_alive[index])) @ laws)
