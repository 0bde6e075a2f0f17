"""Finding the rectangle of a table among titles, comments and empty rows and columns."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from yaglom.formats.table_cells import Record, is_word, looks_numeric
from yaglom.formats.wording import counted
from yaglom.models.entries import Indices
from yaglom.models.errors import InputError
from yaglom.models.rationals import brief


@dataclass(frozen=True, eq=False)
class Block:
    """The rectangle: the cells of its `rows` in the chosen `columns` of the file, which count from 1, as `lines` do.

    `has_words_on_top` says that the first row is certainly a header. `trimmed` says that both a row and a column
    with no entries were left out.
    """

    rows: list[list[str]]
    lines: Indices
    columns: Indices
    has_words_on_top: bool
    skipped_lines: list[int]
    trimmed: bool

    @property
    def across(self) -> list[str]:
        return [self.rows[0][column - 1] for column in self.columns.tolist()]

    @property
    def down(self) -> list[str]:
        return [row[self.columns[0] - 1] for row in self.rows]

    @property
    def corner(self) -> str:
        return self.rows[0][int(self.columns[0]) - 1]

    @cached_property
    def cells(self) -> NDArray[np.object_]:
        return np.array(self.rows, dtype=object)[:, self.columns - 1]


def find_block(records: list[Record], separator: str) -> Block:
    filled = [record for record in records if any(record.cells)]
    numeric = [record for record in filled if _has_number(record)]
    if not numeric:
        start = f"line {filled[0].line} holds {brief(separator.join(filled[0].cells))}, and " if filled else ""
        raise InputError(f"{start}there is no row of numbers")
    width = _usual_width(numeric)
    first = next((record for record in numeric if _opens_block(record, width)), numeric[0])
    header = _find_header([record for record in filled if record.line < first.line], numeric, first, separator)
    labels = set(header.cells if header else ())

    def belongs(record: Record) -> bool:
        if record.line < first.line:
            return header is not None and record.line > header.line and record.filled[0] in labels
        if _has_number(record):
            return True
        return record.filled[0] in labels or (len(record.filled) > 1 and record.line < numeric[-1].line)

    body = [record for record in filled if belongs(record) and not _is_comment(record, labels)]
    if not body:
        raise InputError("there is no row of numbers outside the comments")
    rows = _aligned([header, *body] if header else body, has_header=header is not None)
    cells = [row.cells for row in rows]
    used = np.flatnonzero([any(row[column] for row in cells) for column in range(len(cells[0]))])
    entries = cells[1 if header else 0 :]
    if all(is_word(row[used[-1]]) for row in entries) and not any(is_word(row[used[0]]) for row in entries):
        used = np.roll(used, 1)  # The row labels stand last.
    kept = {row.line for row in rows}
    lost_row = any(len(record.cells) >= width > 1 and record.line not in kept for record in records)
    return Block(
        cells,
        np.array([row.line for row in rows]),
        used + 1,
        header is not None,
        [record.line for record in filled if record.line not in kept],
        lost_row and len(used) < width,
    )


def _has_number(record: Record) -> bool:
    return any(map(looks_numeric, record.cells))


def _is_comment(record: Record, labels: set[str]) -> bool:
    opening = record.filled[0]
    return opening.startswith("#") and opening not in labels and not all(map(looks_numeric, record.filled[1:]))


def _usual_width(records: list[Record]) -> int:
    """The commonest number of cells, and the greater one in a tie."""
    counts = Counter(len(record.cells) for record in records)
    return max(counts, key=lambda width: (counts[width], width))


def _opens_block(record: Record, width: int) -> bool:
    """Whether a record is a row of the matrix, or a header of numbers, and not a title with a number in it."""
    numeric = [looks_numeric(cell) for cell in record.filled]
    words = numeric[1:].count(False)
    return len(record.cells) >= width - 1 and sum(numeric) >= max(words, 1) and not _is_comment(record, set())


def _find_header(above: list[Record], numeric: list[Record], first: Record, separator: str) -> Record | None:
    """The record of column labels, among those above the first row of numbers."""
    body = [record for record in numeric if record.line >= first.line]
    ends = (cell for record in body for cell in (record.filled[0], record.filled[-1]))
    row_labels = {cell.casefold() for cell in ends if is_word(cell)}

    def shared(record: Record) -> int:
        return len(row_labels.intersection(map(str.casefold, record.cells)))

    candidates = [_uncommented(record) for record in above]
    header = max(
        (record for record in candidates if len(record.filled) > 1),
        key=lambda record: (shared(record), record.line),
        default=None,
    )
    if header is None or shared(header) > 1 or (shared(header) and separator != " "):
        return header
    width, count = max(len(record.filled) for record in body), len(header.filled)
    if len(body) > width or (len(body) == width and is_word(first.filled[0])):
        # Either the block has a header of numbers and this is a title, or empty cells make its rows look short.
        return header if count >= min(width, len(body)) and separator != " " else None
    fewest = min(len(body), width)
    return header if fewest <= count and (separator != " " or count <= width) else None


def _uncommented(record: Record) -> Record:
    """`numpy.savetxt` writes its header behind a "# "."""
    if record.cells[0] == "#" or record.cells[0].startswith("# "):
        return Record(record.line, [record.cells[0][1:].strip(), *record.cells[1:]])
    return record


def _aligned(rows: list[Record], has_header: bool) -> list[Record]:
    """The rows at one length, without their trailing separators."""
    top, rest = rows[0], rows[1:]
    if rest:
        top = _with_corner(top, rest, has_header)
    rows = [top, *rest]
    reaches = [_reach(row) for row in rows]
    width = max(reaches)
    if any(len(row.cells) < width for row in rows):
        usual = _usual_width(rows)
        odd = next(row for row, reach in zip(rows, reaches, strict=True) if not reach <= usual <= len(row.cells))
        if usual > width:
            odd = next(row for row in rows if len(row.cells) < width)
        model = next(row for row in rows if len(row.cells) == usual)
        cut = "; is the file truncated?" if odd is rows[-1] and len(odd.cells) < usual else ""
        raise InputError(
            f"line {odd.line} has {counted(len(odd.cells), 'cell')}, but line {model.line} has {usual}{cut}"
        )
    return [row if len(row.cells) == width else Record(row.line, row.cells[:width]) for row in rows]


def _reach(record: Record) -> int:
    """The number of cells up to the last one that is filled."""
    return len(record.cells) - next(back for back, cell in enumerate(reversed(record.cells)) if cell)


def _with_corner(top: Record, rest: list[Record], has_header: bool) -> Record:
    """R and space-separated files leave out the corner above the row labels; a "#" may add one."""
    width = _usual_width(rest)
    if len(top.cells) == width - 1 and top.cells[0] and len(top.filled) == len(rest):
        if has_header or set(top.filled) == {row.cells[0] for row in rest}:
            return Record(top.line, ["", *top.cells])
    elif has_header and len(top.cells) - 1 == width == len(rest) and not top.cells[0] and top.cells[-1]:
        return Record(top.line, top.cells[1:])
    return top
