"""Telling a table's labels from its entries, and matching the two axes."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from yaglom.formats.table_block import Block
from yaglom.formats.table_cells import is_word, looks_numeric
from yaglom.formats.wording import counted
from yaglom.models.errors import InputError
from yaglom.models.labels import Labels
from yaglom.models.rationals import brief, exact

_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}", re.ASCII)
# Leading zeros mark a code, and three decimals may be thousands: such labels stay as they are written.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})([.,]0{1,2}|[.,]0{4,30}|([.,]\d{1,30})?[eE]\+?\d\d?)?", re.ASCII)
_TRANSITION_LIST_HEADERS = (["from", "to"], ["source", "target"])


class Layout(NamedTuple):
    """The entries start at row `top` and column `left` of the block. `targets` gives each column's state."""

    top: int
    left: int
    states: Labels
    targets: Sequence[int]
    description: str


def find_layout(block: Block) -> Layout:
    across, down = block.across, block.down
    height, width = len(down), len(across)
    if width == 3 and [cell.lower() for cell in across[:2]] in _TRANSITION_LIST_HEADERS:
        raise InputError(
            f"line {block.lines[0]}: this is a list of transitions, not a matrix; write it as yaglom-chain/1 JSON"
        )
    header, labels = _names(across), _names(down)
    if height == width + 1 and (block.has_words_on_top or _are_labels(header)) and not _mostly_words(down[1:]):
        return _one_axis(block, header, top=1)
    columns, rows = _names(across[1:]), _names(down[1:])
    has_header = block.has_words_on_top or (is_word(across[0]) and _are_labels(columns) and set(rows) < set(columns))
    if width == height + 1 and not has_header and _are_labels(labels) and not _could_be_entries(labels):
        return _one_axis(block, labels, top=0)
    if height == width > 1 and _has_both_axes(block, columns, rows):
        return _both_axes(block, columns, rows)
    if height == width and not block.has_words_on_top and not (height > 1 and _mostly_words(down)):
        return Layout(0, 0, Labels(height), range(width), "without labels, so they are numbered from 0")
    raise _not_square(block, across, down)


def _whole(cell: str) -> int | None:
    """The whole number in a cell, however a spreadsheet or `numpy.savetxt` spells it."""
    if not _PLAIN_NUMBER.fullmatch(cell):
        return None
    value = exact(cell.replace(",", "."))
    return int(value) if value.denominator == 1 else None


def _names(cells: list[str]) -> list[str]:
    """The cells of an axis as labels: if all are whole numbers, in one spelling."""
    numbers = {cell: _whole(cell) for cell in set(cells)}
    return cells if None in numbers.values() else [str(numbers[cell]) for cell in cells]


def _are_labels(cells: list[str]) -> bool:
    """Words, perhaps among whole numbers; or else whole numbers that rise."""
    numbers = [cell for cell in cells if looks_numeric(cell) and not cell.isalpha()]
    if not all(_WHOLE.fullmatch(cell) for cell in numbers):
        return False
    return any(map(is_word, cells)) or (
        len(numbers) == len(cells) > 1 and all(int(a) < int(b) for a, b in pairwise(numbers))
    )


def _could_be_entries(cells: list[str]) -> bool:
    """Such a first column could as well belong to a matrix that has lost its last row."""
    return set(cells) <= {"0", "1"} or (len(cells) == 2 and bool(_WHOLE.fullmatch(cells[0])) and int(cells[0]) < 0)


def _is_counter(cells: list[str]) -> bool:
    """Whether these are the names that pandas or R give to an axis that has none."""
    numberings = (("", 0), ("", 1), ("V", 1), ("X", 1))
    return any(cells == [f"{prefix}{first + k}" for k in range(len(cells))] for prefix, first in numberings)


def _has_both_axes(block: Block, columns: list[str], rows: list[str]) -> bool:
    corner = block.corner
    matching = sorted(columns) == sorted(rows) and len(set(rows)) == len(rows) and all(rows)
    if block.has_words_on_top:
        return matching or (_are_labels(rows) and not (corner and _could_be_entries(rows))) or _mostly_words(rows)
    if looks_numeric(corner):
        return False
    if corner or any(map(is_word, rows)):
        return matching or (_are_labels(columns) and _are_labels(rows))
    if not matching:
        return _is_counter(columns) and _is_counter(rows) and len(rows) > 1
    # An empty corner may be a zero, if other cells are empty too.
    entries = block.cells[1:, 1:]
    if all(entries.flat) or "0" in rows or (_is_counter(rows) and any(entries.diagonal())):
        return True
    raise InputError(
        f"line {block.lines[0]}: the first row and column could be labels or entries. "
        "Write a word in the empty corner if they are labels, or 0 if they are entries"
    )


def _mostly_words(cells: list[str]) -> bool:
    return 2 * sum(map(is_word, cells)) > len(cells)


def _one_axis(block: Block, names: list[str], top: int) -> Layout:
    _check_names(block, names, in_header=bool(top), offset=0)
    where = f"by the header on line {block.lines[0]}" if top else "by the first column"
    return Layout(top, 1 - top, _states(names), range(len(names)), f"labelled {where}")


def _both_axes(block: Block, columns: list[str], rows: list[str]) -> Layout:
    _check_names(block, columns, in_header=True, offset=1)
    _check_names(block, rows, in_header=False, offset=1)
    in_order, header = range(len(rows)), f"the header on line {block.lines[0]}"
    if set(columns).isdisjoint(rows) and len(rows) > 1:
        if _is_counter(rows) and _mostly_words(columns) and not _is_counter(columns):
            return Layout(1, 1, _states(columns), in_order, f"labelled by {header}; the first column counts the rows")
        # After a filled corner, "1, 2" could be the entries of a row in a matrix that has lost a column.
        if _is_counter(columns) and (_mostly_words(columns) or (_mostly_words(rows) and not block.corner)):
            return Layout(1, 1, _states(rows), in_order, f"labelled by the first column; {header} counts the columns")
    # Case is ignored, unless it tells two states apart.
    distinct = all(len(set(map(str.casefold, names))) == len(names) for names in (rows, columns))
    key = str.casefold if distinct else str
    positions = {key(name): position for position, name in enumerate(rows)}
    for name, column in zip(columns, block.columns[1:], strict=True):
        if key(name) not in positions:
            raise InputError(
                f"line {block.lines[0]}, column {column}: unknown state {brief(name)}; "
                f"the rows are labelled {Labels(rows).summary()}"
            )
    targets = [positions[key(name)] for name in columns]
    reordered = "" if targets == list(in_order) else "; the columns are put in the order of the rows"
    return Layout(1, 1, _states(rows), targets, f"labelled by the first column and {header}{reordered}")


def _check_names(block: Block, names: list[str], in_header: bool, offset: int) -> None:
    seen = {""}
    for position, name in enumerate(names, offset):
        if name in seen:
            row, column = (0, position) if in_header else (position, 0)
            fault = f"the label {brief(name)} appears twice" if name else "a label is missing"
            raise InputError(f"line {block.lines[row]}, column {block.columns[column]}: {fault}")
        seen.add(name)


def _states(names: list[str]) -> Labels:
    return Labels([int(name) for name in names] if all(map(_WHOLE.fullmatch, names)) else names)


def _not_square(block: Block, across: list[str], down: list[str]) -> InputError:
    top = int(block.has_words_on_top)
    left = int(_mostly_words(down[top:]))
    height, width = len(down) - top, len(across) - left
    message = (
        f"the matrix must be square, but lines {block.lines[top]} to {block.lines[-1]} hold "
        f"{counted(height, 'row')} of {counted(width, 'number')}"
    )
    if top and left:
        columns, rows = set(across[1:]), set(down[1:])
        for name in (name for name in across[1:] if name not in rows):
            return InputError(f"{message}: the column {brief(name)} has no row. Add its row, or remove the column")
        for name, line in zip(down[1:], block.lines[1:], strict=True):
            if name not in columns:
                return InputError(f"{message}: the row {brief(name)} on line {line} has no column")
    if top and not any(down[1:]):
        return InputError(f"{message}, and the column {brief(across[0])} is empty")
    if height < width:
        return InputError(f"{message}; is the file truncated? A row of empty cells needs a label or a 0")
    return InputError(message)
