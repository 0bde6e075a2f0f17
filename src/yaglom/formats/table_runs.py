"""Leaving the long runs of plain decimals in a large table to the scanner.

The table's layout is found as in any other, with a 0 standing in for each number inside a run.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from yaglom.formats.printed import Print, ScannedMatrix
from yaglom.formats.scanner import WHOLE, Fields, number_at
from yaglom.formats.table_block import Block, find_block
from yaglom.formats.table_cells import split_records
from yaglom.formats.table_labels import Layout, find_layout
from yaglom.models.entries import Mask
from yaglom.models.errors import InputError

# No text holds this character, so it can mark the place of a run.
_MARK = "\0"


class ScannedTable(NamedTuple):
    block: Block
    layout: Layout
    matrix: ScannedMatrix
    empty: Mask


class Run(NamedTuple):
    """`length` numbers, from the scanner's `field` on, which start at the `cell` of their line."""

    field: int
    length: int
    cell: int = 0


def scan_table(text: str, lines: list[str], separator: str) -> ScannedTable | None:
    """None unless every entry is a plain decimal and no stand-in can have swayed the layout."""
    fields = Fields.scan(text, separator)
    runs = _long_runs(fields)
    shortened = [_without(runs[n], n, fields, separator) if n in runs else line for n, line in enumerate(lines, 1)]
    try:
        records = list(split_records(shortened, separator))
        marked = [record for record in records if record.line in runs and _MARK in record.cells]
        if len(marked) < len(runs):
            return None  # A run lies inside quotes.
        for record in marked:
            run = runs[record.line] = runs[record.line]._replace(cell=record.cells.index(_MARK))
            record.cells[run.cell : run.cell + 1] = ["0"] * run.length
        block = find_block(records, separator)
        layout = find_layout(block)
    except InputError:
        return None  # The message might quote a stand-in.
    return None if block.lines[0] in runs else _with_entries(block, layout, fields, runs)


def _long_runs(fields: Fields) -> dict[int, Run]:
    """The longest run of each line, by its number. Its ends may be labels, and so may all of the first run."""
    runs = {}
    for index in np.flatnonzero(np.diff(fields.firsts) > 2).tolist():
        first, end = fields.firsts[index : index + 2].tolist()
        breaks = [-1, *(fields.kinds[first:end] < WHOLE).nonzero()[0].tolist(), end - first]
        before, after = max(pairwise(breaks), key=lambda ends: ends[1] - ends[0])
        if after - before > 3:
            runs[index + 1] = Run(first + before + 2, after - before - 3)
    return dict(list(runs.items())[1:])


def _without(run: Run, line: int, fields: Fields, separator: str) -> str:
    content, offsets = fields.content, fields.offsets
    before, after = slice(offsets[fields.firsts[line - 1]], offsets[run.field]), offsets[run.field + run.length]
    return content[before].decode() + _MARK + separator + content[after : content.index(b"\n", after)].decode()


def _with_entries(block: Block, layout: Layout, fields: Fields, runs: dict[int, Run]) -> ScannedTable | None:
    lines, columns = block.lines[layout.top :], block.columns[layout.left :]
    positions = dict(zip(columns.tolist(), range(len(columns)), strict=True))
    # Zeros inside a run, which are most of many tables, are never listed.
    listed, empty = np.zeros((2, len(lines), len(columns)), dtype=bool)
    shifts, texts, spelled = np.zeros(len(lines), dtype=np.int64), list[str](), list[int]()
    for row, (line, cells) in enumerate(zip(lines.tolist(), block.rows[layout.top :], strict=True)):
        start = stop = 0
        if run := runs.get(line):
            start = positions[run.cell + 1]
            stop, shifts[row] = start + run.length, run.field - start
            listed[row, start:stop] = fields.values.signs[run.field : run.field + run.length]
        for place in (*range(start), *range(stop, len(columns))):
            if cell := cells[columns[place] - 1]:
                texts.append(cell)
                spelled.append(row * len(columns) + place)
            else:
                empty[row, place] = True
    if not (rest := Fields.one_each(texts)):
        return None

    listed.flat[spelled] = True
    slots, scanned = np.flatnonzero(listed), len(fields.kinds)
    rows = slots // len(columns)
    places = slots - rows * len(columns)
    # The cells outside the runs count as further fields, after those of the text.
    chosen = shifts[rows] + places
    chosen[np.searchsorted(slots, spelled)] = scanned + np.arange(len(texts))
    values, kinds = fields.values.followed_by(rest.values)[chosen], np.append(fields.kinds, rest.kinds)[chosen]

    def text(origin: int) -> str:
        field = chosen[origin]
        return texts[field - scanned] if field >= scanned else number_at(fields.content, fields.offsets[field])

    where = Print(text, lambda origin: lines[rows[origin]], lambda origin: columns[places[origin]])
    matrix = ScannedMatrix.of_fields(layout.states, rows, np.asarray(layout.targets)[places], values, kinds, where)
    return None if matrix is None else ScannedTable(block, layout, matrix, empty)
