"""The yaglom-tuning/1 format: the arguments of `tune`, as one JSON object."""

import inspect
from pathlib import Path
from typing import Any

from yaglom.formats.json_text import decode_json, require_format
from yaglom.formats.output import FilePath
from yaglom.models.errors import InputError
from yaglom.models.gas import Gas
from yaglom.models.limits import refuse_above
from yaglom.models.tuning.axes import read_mapping

FORMAT = "yaglom-tuning/1"
MAX_TUNING_BYTES = 10_000_000
_ARGUMENTS = (
    *("ranges", "integers", "choices", "parameters", "constraints", "target", "pareto", "cost"),
    *("observable", "w", "w_min", "study", "verified", "assume", "measure", "start"),
)


def read_tuning(path: FilePath) -> dict[str, Any]:
    """The arguments by name. `tune` checks their values."""
    try:
        with Path(path).open("rb") as stream:
            refuse_above(MAX_TUNING_BYTES, len(data := stream.read(MAX_TUNING_BYTES + 1)), "bytes or more")
        decoded = decode_json(data.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text") from None
    require_format(decoded, FORMAT)
    fields = read_mapping(decoded, "the keys", ("format", "title", "bound", "gas", *_ARGUMENTS))
    if ("bound" in fields) == ("gas" in fields):
        raise InputError('give exactly one of "bound" and "gas"')
    if "gas" in fields:
        model: Any = Gas(**read_mapping(fields["gas"], "gas", list(inspect.signature(Gas).parameters)))
    else:
        model = fields["bound"]
    return {"model": model} | {name: fields[name] for name in _ARGUMENTS if name in fields}
