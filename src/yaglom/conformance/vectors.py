"""The fixed cases as files: the yaglom-vectors/1 format."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from yaglom.conformance.comparing import ZERO_ALLOWANCE
from yaglom.conformance.messages import encode
from yaglom.conformance.operation import Operation
from yaglom.conformance.operations import OPERATIONS
from yaglom.formats.output import FilePath, atomic_write
from yaglom.models.errors import InputError

FORMAT = "yaglom-vectors/1"
SCHEMA_FILE = "schema.json"


def _closed(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _field(kind: str, description: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "description": description, **more}


def vectors_schema() -> dict[str, Any]:
    """The JSON Schema of each file of vectors."""
    value = {"$ref": "#/$defs/value"}
    real = {"type": "string", "pattern": r"^(inf|-?[0-9]+(\.[0-9]+)?(e[+-][0-9]+)?)$"}
    case = _closed(
        name=_field("string", "Unique in its file.", pattern="^[a-z0-9-]+$"),
        exposes=_field("string", "The mistake that this case is there to catch.", minLength=1),
        extreme=_field("boolean", "Whether it is past a textbook method in double precision."),
        input=_field("object", "The input of a request. Each number is exact as written."),
        expected=_field("object", "The oracle's answer. Real numbers are strings.", additionalProperties=value),
    )
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": FORMAT,
        **_closed(
            format={"const": FORMAT},
            op=_field("string", "The operation of the conformance protocol."),
            summary=_field("string", "What the operation computes."),
            statement=_field("string", "The label of the statement involved."),
            comparison=_field("string", "How an output is held against `expected`."),
            tolerance={"description": "Relative, for each entry. Null for a law.", "oneOf": [real, {"type": "null"}]},
            digits=_field("integer", "The significant digits to which expected values are rounded."),
            optional=_field("array", "The keys of `expected` that an output may leave out.", items={"type": "string"}),
            cases={"type": "array", "minItems": 1, "items": case},
        ),
        "$defs": {
            "value": {"oneOf": [real, {"type": ["integer", "boolean", "null"]}, {"type": "array", "items": value}]}
        },
    }


def _lines(operation: Operation) -> Iterator[str]:
    header = {
        "format": FORMAT,
        "op": operation.name,
        "summary": operation.summary,
        "statement": operation.statement,
        "comparison": operation.rule + f"; a true 0 within {ZERO_ALLOWANCE}" * (operation.judge is None),
        "tolerance": None if operation.judge else operation.tolerance,
        "digits": operation.digits,
        "optional": operation.optional_outputs,
    }
    yield "{"
    yield from (f'  "{key}": {json.dumps(value)},' for key, value in header.items())
    yield '  "cases": ['
    cases = []
    for case in operation.cases(0):
        text = encode(case.input)
        fields = {key: json.dumps(getattr(case, key)) for key in ("name", "exposes", "extreme")}
        fields |= {"input": text, "expected": encode(operation.answer(text))}
        cases.append("    {\n" + ",\n".join(f'      "{key}": {value}' for key, value in fields.items()) + "\n    }")
    yield ",\n".join(cases)
    yield "  ]\n}\n"


def write_vectors(folder: FilePath) -> list[Path]:
    """Write a file for each operation, and their schema. Earlier vectors are replaced, but no other file is."""
    operations = {Path(folder, f"{name}.json"): operation for name, operation in OPERATIONS.items()}
    schema = Path(folder, SCHEMA_FILE)
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path in filter(Path.exists, [schema, *operations]):
            if not path.is_file() or b'"yaglom-vectors/' not in path.read_bytes():
                raise InputError(f"{path} is in the way, and is not a file of vectors; choose another folder")
    except OSError as error:
        cause = "this is a file, not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"{error.filename}: {cause}") from None
    # All the slow work comes first, so that an interrupted run does not leave two versions side by side.
    texts = {path: "\n".join(_lines(operation)) for path, operation in operations.items()}
    texts[schema] = json.dumps(vectors_schema(), indent=2) + "\n"
    for path, text in texts.items():
        with atomic_write(path) as stream:
            stream.write(text)
    return list(texts)
