"""The yaglom-gas/1 format: the arguments of `Gas`, and perhaps a barrier and a start."""

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

from yaglom.formats.input_files import read_text, reading
from yaglom.formats.json_text import decode_json, require_format
from yaglom.formats.output import FilePath
from yaglom.models.entries import Floats
from yaglom.models.errors import InputError
from yaglom.models.fields import Field
from yaglom.models.gas import Gas
from yaglom.models.gas_steps import read_state
from yaglom.models.particle_requests import read_floats
from yaglom.models.tuning.axes import read_mapping

FORMAT = "yaglom-gas/1"
MAX_GAS_BYTES = 200_000_000
GAS_KEYS = tuple(inspect.signature(Gas).parameters)


class GasFile(NamedTuple):
    """What `fast.gas` takes under these names. Those that the file leaves out are None."""

    gas: Gas
    x: Floats | None
    v: Floats | None
    barrier: Field | None


def load_gas(path: FilePath) -> GasFile:
    """The gas in a yaglom-gas/1 file, with its start and its barrier."""
    with reading(path):
        return _from_object(decode_json(read_text(path, MAX_GAS_BYTES)))


def gas_arguments(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a JSON object's members that `Gas` takes."""
    given = {name: fields[name] for name in GAS_KEYS if name in fields}
    return given | {name: _whole(given[name]) for name in ("N", "d") if name in given}


def _from_object(decoded: Any) -> GasFile:
    require_format(decoded, FORMAT)
    fields = read_mapping(decoded, "the keys", ("format", "title", *GAS_KEYS, "barrier", "start"))
    given = gas_arguments(fields)
    x = v = None
    if fields.get("start") is None:
        gas = Gas(**given)
    else:
        start = read_mapping(fields["start"], "start", ("x", "v"))
        x = read_floats(start.get("x", []), "start.x")
        if x.ndim != 2 or len(x) < 2:
            raise InputError("start.x must be a list of at least 2 walkers, each a list of its coordinates")
        gas = Gas(**{"N": len(x), "d": x.shape[1]} | given)
        if x.shape != (gas.N, gas.d):
            raise InputError(
                f"start.x has {len(x):,} walkers of {x.shape[1]} coordinates, but N = {gas.N} and d = {gas.d}"
            )
        x, v = read_state(gas, x, 0 * x if start.get("v") is None else read_floats(start["v"], "start.v"))
    gas.problem(gas.d)
    return GasFile(
        gas, x, v, None if fields.get("barrier") is None else Field.read(fields["barrier"], "barrier", gas.d)
    )


def _whole(count: Any) -> Any:
    """A count that was written as 50.0, 1e5 or "50". Anything else is left for `Gas` to refuse."""
    try:
        number = float(str(count))
    except ValueError:
        return count
    return int(number) if number.is_integer() else count
