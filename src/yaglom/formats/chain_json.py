"""The yaglom-chain/1 format."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from operator import itemgetter
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from yaglom.formats.json_text import require_format
from yaglom.formats.options import COLUMNS_FLAG, Options
from yaglom.formats.printed import first_repeat, read_values
from yaglom.formats.row_rules import FULL_SUM, RowSums, without_defects
from yaglom.formats.wording import counted, float_rounding_notes, killing_notes, listed
from yaglom.models.chain import Chain
from yaglom.models.entries import Indices, Mask, Rationals, Time
from yaglom.models.errors import InputError
from yaglom.models.labels import Labels, plain_label
from yaglom.models.limits import MAX_NUMBER_LENGTH, refuse_above
from yaglom.models.rationals import ZERO, Rational, brief, exact

FORMAT = "yaglom-chain/1"
_MAX_LABEL_DEPTH = 20

Label = int | str | tuple[Any, ...]
Value = Annotated[
    Any,
    msgspec.Meta(
        description='A number, or a string such as "1/3" or "1e-400". Both are read exactly.',
        extra_json_schema={"type": ["number", "string"]},
    ),
]


class ChainFile(msgspec.Struct, forbid_unknown_fields=True):
    """A finite Markov chain that can die. Transitions are [from, to, value]; kill and branch are [state, value]."""

    format: Literal["yaglom-chain/1"]
    time: Time
    states: Annotated[int, msgspec.Meta(ge=1)] | list[Label]
    transitions: list[tuple[Label, Label, Value]]
    kill: list[tuple[Label, Value]] | None = None
    branch: list[tuple[Label, Value]] | None = None


def chain_schema() -> dict[str, Any]:
    """The JSON Schema of the format."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(ChainFile)}


def read_chain_json(decoded: Any, options: Options) -> Chain:
    if options.columns:
        raise InputError(f"a {FORMAT} file says where each transition starts; leave out {COLUMNS_FLAG}")
    options.refuse_rescaling(f"a {FORMAT} file")
    chain = chain_from_object(decoded)
    options.require_time(chain.time)
    return chain


def chain_from_object(decoded: Any) -> Chain:
    """The chain in a decoded JSON object. A float stands for its shortest decimal; `decode_json` keeps every digit."""
    file = _validated(decoded)
    states = Labels(file.states if isinstance(file.states, int) else _read_labels(file.states))
    sources, targets = (_positions(states, file.transitions, end, "transitions") for end in (0, 1))
    if repeat := first_repeat(sources, targets, len(states)):
        ends = " to ".join(map(brief, file.transitions[repeat[1]][:2]))
        raise InputError(f"transitions[{repeat[1]}] repeats transitions[{repeat[0]}], from {ends}")
    values, is_float = _values(file.transitions, "transitions")
    float_rows = np.bincount(sources[is_float], minlength=len(states)) > 0
    kill, float_kills = _vector(states, file.kill, "kill")
    branch, _ = _vector(states, file.branch, "branch")

    notes = [f"Read as {FORMAT}: {counted(len(states), 'state')} in {file.time} time."]
    has_diagonal = values[sources == targets].any()
    if file.time == "discrete" or (kill is None and has_diagonal):
        values, kill, mended = _forgive_floats(file.time, sources, targets, values, kill, float_rows | float_kills)
        notes += float_rounding_notes(states, mended, "row")
    elif has_diagonal:
        notes.append("Transitions from a state to itself are ignored, because killing is given.")
    chain = Chain.from_positions(file.time, states, sources, targets, values, kill, branch)
    return replace(chain, notes=(*notes, *(killing_notes(chain, "row") if kill is None else ())))


def chain_to_object(chain: Chain) -> dict[str, Any]:
    """The JSON object of a chain, with exact values as strings. Tuple labels become lists, and unusual ones text."""
    labels = [plain_label(label) for label in chain.states]
    _read_labels(labels)  # Refuses labels that would not load again, such as two with the same text.
    transitions: list[list[Any]] = []
    vectors: dict[str, list[list[Any]]] = {"kill": [], "branch": []}
    for position, label in enumerate(labels):
        row = chain.row(position)
        moves = {**row.jumps, position: row.stay} if row.stay else row.jumps
        transitions += ([label, labels[target], _value_text(moves[target])] for target in sorted(moves))
        for name, value in (("kill", row.kill), ("branch", row.branch)):
            if value:
                vectors[name].append([label, _value_text(value)])
    return {
        "format": FORMAT,
        "time": chain.time,
        "states": len(labels) if labels == list(range(len(labels))) else labels,
        "transitions": transitions,
        **{name: pairs for name, pairs in vectors.items() if pairs},
    }


def chain_json_pieces(chain: Chain) -> Iterator[bytes]:
    """The bytes of a file, with one transition a line."""
    opening = b"{\n"
    for key, value in chain_to_object(chain).items():
        yield opening + b'  "%s": ' % key.encode()
        if value and key in ("transitions", "kill", "branch"):
            yield b"[\n    " + b",\n    ".join(map(msgspec.json.encode, value)) + b"\n  ]"
        else:
            yield msgspec.json.encode(value)
        opening = b",\n"
    yield b"\n}\n"


def _validated(decoded: Any) -> ChainFile:
    require_format(decoded, FORMAT)
    if unknown := [key for key in decoded if key not in ChainFile.__struct_fields__]:
        raise InputError(f"unknown {listed('key', unknown)}; the keys are {', '.join(ChainFile.__struct_fields__)}")
    try:
        return msgspec.convert(decoded, ChainFile)
    except (msgspec.ValidationError, UnicodeError) as error:
        cause, _, place = str(error).partition(" - at `$.")
        if place == "time`":
            cause = f"must be 'discrete' or 'continuous', not {brief(decoded['time'])}"
        raise InputError(f"{place.rstrip('`')}: {cause}" if place else cause) from None


def _read_labels(given: Sequence[Any]) -> Labels:
    return Labels([_label(label, "states", number) for number, label in enumerate(given)])


def _label(given: Any, name: str, number: int, depth: int = 0) -> Hashable:
    if type(given) is int or (isinstance(given, str) and _is_encodable(given)):
        return given
    if isinstance(given, list | tuple) and depth < _MAX_LABEL_DEPTH:
        return tuple([_label(part, name, number, depth + 1) for part in given])
    raise InputError(f"{name}[{number}]: a label is a whole number, Unicode text or a list of those")


def _is_encodable(text: str) -> bool:
    return text.isascii() or text.encode(errors="replace").decode() == text


def _positions(states: Labels, items: Sequence[tuple[Any, ...]], end: int, name: str) -> Indices:
    labels = list(map(itemgetter(end), items))
    if tuple in set(map(type, labels)):
        labels = [_label(label, name, number) for number, label in enumerate(labels)]
    positions = states.find_all(labels)
    if None in positions:
        number = positions.index(None)
        states.position(labels[number], f"{name}[{number}]")  # Raises the usual error for an unknown state.
    return np.array(positions, dtype=np.int64)


def _values(items: Sequence[tuple[Any, ...]], name: str) -> tuple[Rationals, Mask]:
    """The exact last element of each item, and which of them another program may have written from a float."""
    given = list(map(itemgetter(-1), items))
    place: Callable[[int], str] = f"{name}[{{}}]".format
    kinds = list(map(type, given))
    for kind in dict.fromkeys(kinds):
        if kind is bool or not issubclass(kind, str | Decimal | int | float):
            found = {type(None): "null", bool: "true or false", dict: "an object"}.get(kind, f"a {kind.__name__}")
            raise InputError(f"{place(kinds.index(kind))}: the value must be a number or a string, not {found}")
    floats = {kind for kind in set(kinds) if issubclass(kind, Decimal | float)}
    is_float = np.fromiter(map(floats.__contains__, kinds), dtype=bool, count=len(kinds))
    return read_values(list(map(str, given)), place, exact), is_float


def _vector(states: Labels, pairs: list[tuple[Any, Any]] | None, name: str) -> tuple[Rationals | None, Mask]:
    is_float = np.zeros(len(states), dtype=bool)
    if pairs is None or (name == "branch" and not pairs):
        return None, is_float
    positions = _positions(states, pairs, 0, name)
    if repeat := first_repeat(positions, positions, len(states)):
        raise InputError(f"{name}[{repeat[1]}] repeats {name}[{repeat[0]}], for state {brief(pairs[repeat[1]][0])}")
    vector = np.full(len(states), ZERO, dtype=object)
    vector[positions], is_float[positions] = _values(pairs, name)
    return vector, is_float


def _forgive_floats(
    time: Time, sources: Indices, targets: Indices, values: Rationals, kill: Rationals | None, float_rows: Mask
) -> tuple[Rationals, Rationals | None, Mask]:
    """The values and killing once `float_rows` have lost any defect within float rounding, and the rows that did."""
    if not float_rows.any():
        return values, kill, float_rows
    count = len(values)
    if kill is not None:
        # Killing counts as one more entry of its row, in a column of its own.
        killed = np.flatnonzero(kill)
        sources, targets = np.append(sources, killed), np.append(targets, np.full(len(killed), -1))
        values = np.append(values, kill[killed])
    rows = RowSums.of_entries(len(float_rows), sources, targets, values)
    mended = float_rows & rows.fit(FULL_SUM[time]).negligible
    values = without_defects(rows, mended, time, sources, targets, values)
    if kill is not None:
        kill = kill.copy()
        kill[sources[count:]] = values[count:]
    return values[:count], kill, mended


def _value_text(value: Rational) -> str:
    text = str(value)
    refuse_above(MAX_NUMBER_LENGTH, len(text), "characters in one exact value")
    return text
