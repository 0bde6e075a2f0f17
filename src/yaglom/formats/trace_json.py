"""Reading yaglom-trace/1."""

import json
from collections.abc import Mapping
from dataclasses import replace
from statistics import mode
from typing import Any

import numpy as np

from yaglom.formats.input_files import read_text, reading
from yaglom.formats.json_text import decode_json, without_repeats
from yaglom.formats.output import FilePath
from yaglom.models.errors import InputError
from yaglom.models.gas import NUMBERS, Gas
from yaglom.models.gas_steps import NOBODY, Draws
from yaglom.models.rationals import brief
from yaglom.models.traces import RecordedStep, Swarm, Trace

FORMAT = "yaglom-trace/1"
MAX_TRACE_BYTES = 1_000_000_000
SCALARS = ("N", "d", *NUMBERS, "cap", "integrator")
_SWARMS = ("before", "after_cloning", "after_kinetic")
# Left out, these mean the plain algorithm. No value is assumed for any other parameter.
_OPTIONS = ("stiffness", "lambda_vel", "lambda_alg", "cap", "integrator")
_MEASUREMENTS = ("reward", "distance", "fitness", "clone_probability")
_COMPANIONS = ("companions_diversity", "companions_clone")
_STEP_FIELDS = {"step", *_SWARMS, *_MEASUREMENTS, *_COMPANIONS, "will_clone", "draws"}
_LARGEST = 1e100


def load_trace(path: FilePath) -> Trace:
    """The run in a yaglom-trace/1 file. A malformed one raises `InputError`, which names the step and the walker."""
    with reading(path):
        return read_trace(_decode(read_text(path, MAX_TRACE_BYTES)))


def read_trace(document: Any) -> Trace:
    """The run in a decoded trace. Arrays may be lists or NumPy's."""
    if not isinstance(document, Mapping):
        raise InputError("a trace must be one object, with parameters and steps")
    if document.get("format", FORMAT) != FORMAT:
        raise InputError(f"the format is {brief(document['format'])}, not {FORMAT!r}")
    parameters, given = _member(document, "parameters", "the trace"), document.get("steps")
    if not isinstance(given, list | tuple) or not given:
        raise InputError("steps must be a list of at least one step")
    N, d = _size(parameters, given[0])
    gas, known, notes = _read_parameters({**parameters, "N": N, "d": d})
    steps: list[RecordedStep] = []
    for step in given:
        steps.append(_read_step(step, steps[-1].number + 1 if steps else 0, gas))
    if ignored := {name for step in given for name in step} - _STEP_FIELDS:
        notes.append(f"Fields ignored: {', '.join(sorted(map(brief, ignored))[:10])}.")
    return Trace(gas, known, tuple(steps), document.get("source"), tuple(notes))


def _decode(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except ValueError, RecursionError:
        # The exact decoder is too slow for millions of floats, but it words the fault.
        return decode_json(text)


def _member(owner: Any, name: str, place: str) -> Mapping[str, Any]:
    if not isinstance(owner, Mapping):
        raise InputError(f"{place} must be an object, not {brief(owner)}")
    if not isinstance(owner.get(name), Mapping):
        raise InputError(f"{place}: {name} {'is missing' if owner.get(name) is None else 'must be an object'}")
    return owner[name]


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _size(parameters: Mapping[str, Any], first_step: Any) -> tuple[Any, Any]:
    """N and d as declared, or else as most of the first step has them, so that a ragged entry gets the blame."""
    swarms = [_member(first_step, name, "the first step") for name in ("before", "after_kinetic")]
    arrays = [swarm[part] for swarm in swarms for part in "xv" if _is_list(swarm.get(part)) and len(swarm[part])]
    if not arrays:
        raise InputError("the first step: before.x must be a list with a position for each walker")
    lengths = (len(row) if _is_list(row) else 1 for array in arrays for row in array)
    sizes = parameters.get("N") or mode(map(len, arrays)), parameters.get("d") or mode(lengths)
    N, d = (int(size) if isinstance(size, float) and size.is_integer() else size for size in sizes)
    return N, d


def _read_parameters(parameters: Mapping[str, Any]) -> tuple[Gas, frozenset[str], list[str]]:
    given = {name: parameters[name] for name in SCALARS if parameters.get(name) is not None}
    notes = []
    if ignored := parameters.keys() - {*SCALARS, "domain", "potential"}:
        notes.append(f"Parameters ignored: {', '.join(sorted(map(brief, ignored))[:10])}.")
    if given.get("cap") == "none":
        given.pop("v_max", None)
    if parameters.get("domain") is not None:
        given["D"] = parameters["domain"]
    try:
        gas = Gas(**given)
    except InputError as error:
        message = str(error)
        raise type(error)(f"parameters: {'domain' + message[1:] if message[0] == 'D' else message}") from None
    known = {*given, *_OPTIONS, *(["v_max"] if gas.cap == "none" else [])}
    if (potential := parameters.get("potential")) is not None:
        try:
            with_potential = replace(gas, U=potential)
            with_potential.problem(gas.d)
        except InputError:
            notes.append(f"The potential {brief(potential)} is neither built in nor a formula, so it is unknown.")
        else:
            gas, known = with_potential, {*known, "U"}
    return gas, frozenset(known), notes


def _read_step(step: Any, number: int, gas: Gas) -> RecordedStep:
    if isinstance(step, Mapping) and step.get("step") is not None:
        if not isinstance(step["step"], int | np.integer) or isinstance(step["step"], bool):
            raise InputError(f"step {number}: its number must be whole, not {brief(step['step'])}")
        number = int(step["step"])
    place, scalars, vectors = f"step {number}", (gas.N,), (gas.N, gas.d)

    def optional(owner: Mapping[str, Any], name: str, read: Any, *arguments: Any) -> Any:
        given = owner.get(name.rpartition(".")[2])
        return None if given is None else read(given, name, place, *arguments)

    def swarm(name: str) -> Swarm:
        members = _member(step, name, place)
        x, v = (_finite(members.get(part), f"{name}.{part}", place, vectors) for part in "xv")
        return Swarm(x, v, optional(members, f"{name}.alive", _flags, scalars))

    before, after = swarm("before"), swarm("after_kinetic")
    draws = {} if step.get("draws") is None else _member(step, "draws", place)
    shapes = {name: scalars if name.startswith("u_") else vectors for name in Draws._fields}
    read = {name: optional(draws, f"draws.{name}", _draws, shape) for name, shape in shapes.items()}
    return RecordedStep(
        number=number,
        before=before,
        after_kinetic=after,
        after_cloning=None if step.get("after_cloning") is None else swarm("after_cloning"),
        will_clone=optional(step, "will_clone", _flags, scalars),
        draws={name: values for name, values in read.items() if values is not None},
        **{name: optional(step, name, _indices, scalars) for name in _COMPANIONS},
        # A dead walker's measurements may be anything, so the audit judges these values.
        **{name: optional(step, name, _numbers, scalars) for name in _MEASUREMENTS},
    )


def _numbers(given: Any, name: str, place: str, shape: tuple[int, ...]) -> Any:
    """Floats of this shape, with NaN for null. In one dimension a walker's vector may be a plain number."""
    try:
        values = np.array(given, dtype=np.float64)
    except TypeError, ValueError, OverflowError:
        raise _fault(given, name, place, shape) from None
    if values.shape != shape and (*values.shape, 1) != shape:
        raise _fault(given, name, place, shape)
    return values.reshape(shape)


def _fault(given: Any, name: str, place: str, shape: tuple[int, ...]) -> InputError:
    if not _is_list(given):
        return InputError(f"{place}: {name} {'is missing' if given is None else f'must be a list, not {brief(given)}'}")
    if len(given) != shape[0]:
        walker = min(len(given), shape[0])
        return InputError(f"{place}, walker {walker}: {name} has {len(given)} entries for {shape[0]} walkers")
    wanted = f"a list of {shape[1]} numbers" if shape[1:] else "one number"
    for walker, entry in enumerate(given):
        try:
            if np.array(entry, dtype=np.float64).shape == shape[1:]:
                continue
        except TypeError, ValueError, OverflowError:
            pass
        return InputError(f"{place}, walker {walker}: {name} must be {wanted}, not {brief(entry)}")
    return InputError(f"{place}: {name} must have shape {shape}")


def _require(is_fine: Any, given: Any, name: str, place: str, wanted: str) -> None:
    if not is_fine.all():
        walker = np.argwhere(~is_fine)[0, 0]
        raise InputError(f"{place}, walker {walker}: {name} must be {wanted}, not {brief(given[walker])}")


def _finite(given: Any, name: str, place: str, shape: tuple[int, ...]) -> Any:
    values = _numbers(given, name, place, shape)
    _require(np.abs(values) <= _LARGEST, given, name, place, f"finite, and at most {_LARGEST:g} in size")
    return values


def _draws(given: Any, name: str, place: str, shape: tuple[int, ...]) -> Any:
    values = _finite(given, name, place, shape)
    if len(shape) == 1:
        _require((values >= 0) & (values <= 1), given, name, place, "from 0 to 1")
    return values


def _flags(given: Any, name: str, place: str, shape: tuple[int, ...]) -> Any:
    values = _numbers(given, name, place, shape)
    _require((values == 0) | (values == 1), given, name, place, "true or false")
    return values == 1


def _indices(given: Any, name: str, place: str, shape: tuple[int, ...]) -> Any:
    values = _numbers(given, name, place, shape)
    values[np.isnan(values)] = NOBODY
    is_index = (values == np.round(values)) & (values >= NOBODY) & (values < shape[0])
    _require(is_index, given, name, place, f"a walker's index, from 0 to {shape[0] - 1}")
    return values.astype(np.int64)
