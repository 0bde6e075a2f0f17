"""Writing yaglom-trace/1."""

import json
import math
from collections.abc import Mapping
from typing import Any

from yaglom.formats.output import FilePath, atomic_write
from yaglom.formats.trace_json import FORMAT, SCALARS, read_trace
from yaglom.models.errors import InputError
from yaglom.models.gas import Gas
from yaglom.models.gas_steps import GasStep
from yaglom.models.traces import Trace


class Recorder:
    """Collects a run's steps. `parameters` is a `Gas`, or a mapping with the format's names.

    Arrays may be lists or anything with `tolist`, as those of NumPy, PyTorch and JAX have. They are copied at once.
    """

    def __init__(self, parameters: Gas | Mapping[str, Any], source: Any = None) -> None:
        named = _parameters_of(parameters) if isinstance(parameters, Gas) else parameters
        self._opening = _text({"format": FORMAT, "source": source, "parameters": _spell_infinities(named)})[:-1]
        self._steps: list[str] = []

    def add(self, before: Mapping[str, Any], after_kinetic: Mapping[str, Any], **fields: Any) -> None:
        """Record a step under the format's names. A swarm is a mapping with `x`, `v` and perhaps `alive`."""
        self._steps.append(_text({"before": before, **fields, "after_kinetic": after_kinetic}))

    def add_step(self, x: Any, v: Any, draws: Any, step: GasStep) -> None:
        """Record all of the `step` that `gas_step` made from x, v and `draws`."""
        fields = {"draws": draws._asdict() if isinstance(draws, tuple) and hasattr(draws, "_asdict") else draws}
        if cloning := step.cloning:
            measured = ("reward", "distance", "fitness", "clone_probability", "will_clone")
            fields |= {name: getattr(cloning, name) for name in measured}
            fields |= {f"companions_{name}": chosen for name, chosen in cloning.companions._asdict().items()}
            fields["after_cloning"] = {"x": cloning.y, "v": cloning.w}
        self.add({"x": x, "v": v}, {"x": step.x, "v": step.v, "alive": step.alive}, **fields)

    def trace(self) -> Trace:
        """The run so far, as it would be read from its file."""
        return read_trace({**json.loads(self._opening + "}"), "steps": [json.loads(step) for step in self._steps]})

    def save(self, path: FilePath) -> None:
        """Write the run, a line for each step. If that fails, a file already at `path` stays as it was."""
        with atomic_write(path) as stream:
            stream.write(f'{self._opening},"steps":[')
            stream.writelines(f"{',' * bool(number)}\n{step}" for number, step in enumerate(self._steps))
            stream.write("\n]}\n")


def _parameters_of(gas: Gas) -> dict[str, Any]:
    """Without N and d, which the states set. A potential or a force that is given as a function cannot be written."""
    named = {name: getattr(gas, name) for name in SCALARS if name not in ("N", "d")}
    return {**named, "domain": gas.D, "potential": None if callable(gas.U) or gas.F is not None else str(gas.U)}


def _spell_infinities(value: Any) -> Any:
    """JSON has no infinite numbers."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {name: _spell_infinities(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [_spell_infinities(entry) for entry in value]
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def _text(value: Any) -> str:
    def listed(array: Any) -> Any:
        if not hasattr(array, "tolist"):
            raise InputError(f"a trace holds numbers, text, lists, mappings and arrays, not {type(array).__name__}")
        return array.tolist()

    return json.dumps(value, default=listed, separators=(",", ":"))
