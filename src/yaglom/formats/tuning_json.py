"""The yaglom-tuning/1 format: the arguments of `tune`, as one JSON object."""

from typing import Any

from yaglom.formats.gas_json import GAS_KEYS, gas_arguments
from yaglom.formats.input_files import read_text, reading
from yaglom.formats.json_text import decode_json, require_format
from yaglom.formats.output import FilePath
from yaglom.models.errors import InputError
from yaglom.models.gas import Gas
from yaglom.models.tuning.axes import read_mapping

FORMAT = "yaglom-tuning/1"
MAX_TUNING_BYTES = 10_000_000
_ARGUMENTS = (
    *("ranges", "integers", "choices", "parameters", "constraints", "target", "pareto", "cost"),
    *("observable", "w", "w_min", "study", "verified", "assume", "measure", "start"),
)


def read_tuning(path: FilePath) -> dict[str, Any]:
    """The arguments by name. `tune` checks their values."""
    with reading(path):
        return _from_object(decode_json(read_text(path, MAX_TUNING_BYTES)))


def _from_object(decoded: Any) -> dict[str, Any]:
    require_format(decoded, FORMAT)
    fields = read_mapping(decoded, "the keys", ("format", "title", "bound", "gas", *_ARGUMENTS))
    if ("bound" in fields) == ("gas" in fields):
        raise InputError('give exactly one of "bound" and "gas"')
    if "gas" in fields:
        model: Any = Gas(**gas_arguments(read_mapping(fields["gas"], "gas", GAS_KEYS)))
    else:
        model = fields["bound"]
    return {"model": model} | {name: fields[name] for name in _ARGUMENTS if name in fields}
