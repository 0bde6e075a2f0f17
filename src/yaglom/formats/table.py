"""CSV and TSV files, as people and spreadsheets write them."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from yaglom.formats import printed
from yaglom.formats.options import KILLED_FLAG, Options
from yaglom.formats.printed import Print, PrintedMatrix, ScannedMatrix
from yaglom.formats.table_block import Block, find_block
from yaglom.formats.table_cells import DASHES, SEPARATORS, find_separator, looks_numeric, split_records
from yaglom.formats.table_labels import Layout, find_layout
from yaglom.formats.text_matrix import text_chain
from yaglom.formats.wording import counted, listed
from yaglom.models.chain import Chain
from yaglom.models.entries import Mask
from yaglom.models.errors import InputError
from yaglom.models.limits import MAX_DENSE_STATES, refuse_above
from yaglom.models.rationals import brief
lazy from yaglom.formats.scanner import Fields
lazy from yaglom.formats.table_runs import scan_table

_THOUSANDS = re.compile(r"[+\-−]?[1-9]\d{0,2}[.,]\d{3}")


def read_table(text: str, options: Options) -> Chain:
    lines = text.split("\n")
    separator, is_long = find_separator(lines), len(text) >= printed.SCANNED_FROM
    # Between semicolons even a point may separate thousands, so every entry needs a look.
    scanned = scan_table(text, lines, separator) if is_long and separator != ";" else None
    block = scanned.block if scanned else find_block(list(split_records(lines, separator)), separator)
    layout = scanned.layout if scanned else find_layout(block)
    size = len(layout.states)
    refuse_above(MAX_DENSE_STATES, size, "states in a dense matrix")
    notes = [f"Read as a table separated by {SEPARATORS[separator]}: {counted(size, 'state')}, {layout.description}."]
    if block.skipped_lines:
        notes.append(f"Skipped the text on {listed('line', block.skipped_lines)}.")

    empty = scanned.empty if scanned else block.cells[layout.top :, layout.left :] == ""
    if empty.any():
        if block.trimmed and not layout.top:
            raise InputError("a whole row and a whole column are empty, and may be a state's: write its zeros as 0")
        notes.append("Empty cells are read as 0.")
    matrix, spelling_notes = (scanned.matrix, []) if scanned else _read_cells(block, layout, empty, separator, is_long)
    chain = text_chain(matrix, options, notes + spelling_notes)
    gaps = 0 if options.rows == "killed" else np.count_nonzero(empty)
    if gaps == 1 or (gaps and gaps + np.count_nonzero(matrix.nonzero) < empty.size):
        _refuse_gaps(chain, block, layout, empty, options)
    return chain


def _read_cells(
    block: Block, layout: Layout, empty: Mask, separator: str, is_long: bool
) -> tuple[PrintedMatrix, list[str]]:
    """The entries, and notes on how they were spelled."""
    rows, columns = np.nonzero(~empty)
    texts = block.cells[layout.top :, layout.left :][rows, columns]
    lines, cells = block.lines[layout.top :][rows], block.columns[layout.left :][columns]
    where = Print(texts.__getitem__, lines.__getitem__, cells.__getitem__)
    texts, notes = _respelled(texts, separator, where.place)
    targets, where = np.asarray(layout.targets)[columns], where._replace(text=texts.__getitem__)
    fields = Fields.one_each(texts) if is_long else None
    if fields and (
        scanned := ScannedMatrix.of_fields(layout.states, rows, targets, fields.values, fields.kinds, where)
    ):
        return scanned, notes
    matrix = PrintedMatrix.read(layout.states, rows, targets, texts, where)
    return matrix, _percent_notes(matrix, texts) + notes


def _respelled(
    texts: NDArray[np.object_], separator: str, place: Callable[[int], str]
) -> tuple[NDArray[np.object_], list[str]]:
    """The entries with decimal points, plain minus signs and no dashes, and notes on what changed."""
    notes = []
    everything = "\n".join(texts)
    if "," in everything or (separator == ";" and "." in everything):
        _check_decimal_mark(texts, place)
    if "," in everything or "−" in everything:
        plain = (text.replace(",", ".").replace("−", "-") if looks_numeric(text) else text for text in texts)
        texts = np.fromiter(plain, dtype=object, count=len(texts))
        notes += ["Commas in numbers are decimal commas."] if "," in everything else []
    if not set(DASHES).isdisjoint(texts):
        texts = np.array(["0" if text in DASHES else text for text in texts], dtype=object)
        notes.append("A dash is read as 0.")
    return texts, notes


def _check_decimal_mark(texts: NDArray[np.object_], place: Callable[[int], str]) -> None:
    commas, points = ([slot for slot, text in enumerate(texts) if mark in text] for mark in ",.")
    for slot in sorted(set(commas) & set(points)):
        raise InputError(f"{place(slot)}: {brief(texts[slot])} has a thousands separator; write numbers without them")
    if commas and points:
        raise InputError(
            f"{place(commas[0])}: {brief(texts[commas[0]])} has a comma, but {brief(texts[points[0]])} at "
            f"{place(points[0])} has a point. Use one decimal mark, and no thousands separators"
        )
    marked = commas or points
    if all(_THOUSANDS.fullmatch(texts[slot]) for slot in marked):
        text = texts[marked[0]]
        raise InputError(
            f"{place(marked[0])}: the mark in {brief(text)} could separate thousands or decimals. "
            f"Write {text[:-4]}{text[-3:]} or {text}0"
        )


def _percent_notes(matrix: PrintedMatrix, texts: NDArray[np.object_]) -> list[str]:
    if "%" not in "".join(texts):
        return []
    signed = np.array([text.endswith("%") for text in texts], dtype=bool)
    for slot in np.flatnonzero(~signed & (matrix.values != 0) & (matrix.values != 1)).tolist():
        raise InputError(
            f"{matrix.place(slot)}: {brief(texts[slot])} has no % sign, but other entries have. "
            "Write it on all of them or on none"
        )
    return ["Entries with a % sign are divided by 100."]


def _refuse_gaps(chain: Chain, block: Block, layout: Layout, empty: Mask, options: Options) -> None:
    """Where empty cells are not the file's way to write 0, one in a row that loses mass may be a missing value."""
    killed = chain.entries.kill.nonzero
    in_killed_row = killed[np.asarray(layout.targets)][None, :] if options.columns else killed[:, None]
    for row, column in np.argwhere(empty & in_killed_row):
        raise InputError(
            f"line {block.lines[layout.top + row]}, column {block.columns[layout.left + column]}: the cell is empty "
            f"and its {options.axis} loses mass, so a value may be missing. Fill it in, or choose {KILLED_FLAG} "
            "to read it as 0"
        )
