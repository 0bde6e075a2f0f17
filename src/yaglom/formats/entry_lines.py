"""Files that give their size first and then one entry a line."""

import re
from array import array
from collections.abc import Iterator

import numpy as np

from yaglom.formats import printed
from yaglom.formats.printed import Print, PrintedMatrix, ScannedMatrix, first_repeat
from yaglom.formats.wording import counted
from yaglom.models.entries import Indices
from yaglom.models.errors import InputError, SizeError
from yaglom.models.labels import Labels
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import brief
lazy from yaglom.formats import scanner

_LINE = re.compile(".*\n?")


class Lines:
    """The lines of a text that are neither empty nor comments. Each is met once, as its number and its fields."""

    def __init__(self, text: str, comment: str) -> None:
        self._text, self._comment, self._number = text, comment, 0
        self._unread = _LINE.finditer(text)

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        for line in self._unread:
            self._number += 1
            fields = line[0].split()
            if fields and fields[0][0] != self._comment:
                yield self._number, fields

    def scan(self) -> tuple[scanner.Fields, Indices, Indices, Indices] | None:
        """For a long text its fields, and the number, first field and count of fields of each line not yet met."""
        if len(self._text) < printed.SCANNED_FROM:
            return None
        fields = scanner.Fields.scan(self._text)
        firsts = fields.firsts[self._number :]
        numbers, firsts, counts = np.arange(1, len(firsts)) + self._number, firsts[:-1], np.diff(firsts)
        if not (counts.all() and (fields.kinds[firsts] != scanner.OTHER).all()):
            kept = np.flatnonzero(counts)
            kept = kept[~fields.opens_with(firsts[kept], self._comment)]
            numbers, firsts, counts = numbers[kept], firsts[kept], counts[kept]
        return fields, numbers, firsts, counts


def read_counts(lines: Lines, expected: str, lengths: tuple[int, ...]) -> tuple[int, list[int]]:
    """The number of the next line, and the whole numbers on it."""
    number, fields = next(iter(lines), (0, []))
    if not fields:
        raise InputError(f"the file ends before the line that gives {expected}")
    if len(fields) not in lengths or not all(field.isdecimal() and len(field) < 100 for field in fields):
        raise InputError(f"line {number}: expected {expected}, not {brief(' '.join(fields))}")
    return number, [int(field) for field in fields]


def check_claim(line: int, limit: int, count: int, what: str) -> None:
    try:
        refuse_above(limit, count, what)
    except SizeError as error:
        raise SizeError(f"line {line}: {error}") from None


def check_count(line: int, claimed: int, found: int) -> None:
    if found != claimed:
        cut = "; is it truncated?" if found < claimed else ""
        raise InputError(f"line {line} announces {counted(claimed, 'value')}, but the file holds {found:,}{cut}")


def read_entries(lines: Lines, size: int, first_index: int, allow_actions: bool = False) -> tuple[PrintedMatrix, bool]:
    """The matrix of lines "from to value", and whether any of them ends in the name of an action."""
    if found := _scan_entries(lines, size, first_index, allow_actions):
        return found
    sources, targets, numbers, texts = array("q"), array("q"), array("q"), []
    has_actions = False
    for number, fields in lines:
        if len(fields) != 3:
            if not (allow_actions and len(fields) == 4 and fields[3].strip("[]").isidentifier()):
                raise InputError(f"line {number}: expected two states and a value, not {brief(' '.join(fields))}")
            has_actions = True
        try:
            source, target = int(fields[0]) - first_index, int(fields[1]) - first_index
        except ValueError:
            source = target = -1
        if not (0 <= source < size and 0 <= target < size):
            raise InputError(
                f"line {number}: {brief(' '.join(fields[:2]))} are not two of the states "
                f"{first_index} to {size - 1 + first_index}"
            )
        sources.append(source)
        targets.append(target)
        numbers.append(number)
        texts.append(fields[2])
    return PrintedMatrix.read(
        Labels(size), sources, targets, texts, Print(texts.__getitem__, numbers.__getitem__)
    ), has_actions


def _scan_entries(lines: Lines, size: int, first_index: int, allow_actions: bool) -> tuple[PrintedMatrix, bool] | None:
    """None unless every line is plainly right. States that far outnumber the lines are cheaper left out."""
    if not (scanned := lines.scan()):
        return None
    fields, numbers, firsts, counts = scanned
    actions = firsts[counts == 4] + 3 if allow_actions else firsts[:0]
    if not 0 < size <= 10 * len(counts) or np.count_nonzero(counts != 3) > len(actions):
        return None
    if (fields.kinds[actions] != scanner.NAME).any():
        return None
    ends = []
    for field in (firsts, firsts + 1):
        # Unsigned, so that an index below the first is far past the last.
        ends.append(fields.values.digits[field] - np.uint64(first_index))
        if (fields.kinds[field] != scanner.WHOLE).any() or ends[-1].max() >= size:
            return None
    matrix = _of_fields(size, ends[0].view(np.int64), ends[1].view(np.int64), fields, firsts + 2, numbers)
    return None if matrix is None else (matrix, bool(len(actions)))


def read_columns(lines: Lines, size: int, symmetric: bool, count_line: int) -> PrintedMatrix:
    """The matrix, or its lower triangle, from one value a line, down each column in turn."""

    def places(found: int) -> tuple[Indices, Indices]:
        check_count(count_line, size * (size + 1) // 2 if symmetric else size * size, found)
        targets, sources = np.triu_indices(size) if symmetric else np.indices((size, size)).reshape(2, size * size)
        return sources, targets

    if size and (scanned := lines.scan()):
        fields, line_numbers, firsts, counts = scanned
        is_plain = (counts == 1).all() and (fields.kinds[firsts] >= scanner.WHOLE).all()
        if is_plain and (matrix := _of_fields(size, *places(len(counts)), fields, firsts, line_numbers)):
            return matrix
    numbers, texts = array("q"), []
    for number, words in lines:
        # Rows typed out across a line would be read transposed.
        if len(words) != 1:
            raise InputError(f"line {number}: expected one value a line, not {brief(' '.join(words))}")
        numbers.append(number)
        texts.append(words[0])
    return PrintedMatrix.read(Labels(size), *places(len(texts)), texts, Print(texts.__getitem__, numbers.__getitem__))


def _of_fields(
    size: int, sources: Indices, targets: Indices, fields: scanner.Fields, chosen: Indices, numbers: Indices
) -> PrintedMatrix | None:
    content, offsets = fields.content, fields.offsets[chosen]
    where = Print(lambda origin: scanner.number_at(content, offsets[origin]), numbers.__getitem__)
    return ScannedMatrix.of_fields(Labels(size), sources, targets, fields.values[chosen], fields.kinds[chosen], where)


def refuse_repeats(matrix: PrintedMatrix, advice: str = "") -> None:
    if repeat := first_repeat(matrix.sources, matrix.targets, len(matrix.states)):
        earlier, later = sorted(matrix.print.line(matrix.origins[slot]) for slot in repeat)
        raise InputError(f"line {later} gives the entry of line {earlier} again{advice}")
