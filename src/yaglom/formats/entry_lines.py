"""Files that give their size first and then one entry a line."""

from array import array
from collections.abc import Iterator

from yaglom.formats.printed import PrintedMatrix, first_repeat
from yaglom.formats.wording import counted
from yaglom.models.errors import InputError, SizeError
from yaglom.models.labels import Labels
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import brief

Line = tuple[int, list[str]]


def content_lines(text: str, comment: str) -> Iterator[Line]:
    """The number and the fields of each line that is neither empty nor a comment."""
    for number, line in enumerate(text.split("\n"), 1):
        fields = line.split()
        if fields and fields[0][0] != comment:
            yield number, fields


def read_counts(lines: Iterator[Line], expected: str, lengths: tuple[int, ...]) -> tuple[int, list[int]]:
    """The number of the next line, and the whole numbers on it."""
    number, fields = next(lines, (0, []))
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


def read_entries(
    lines: Iterator[Line], size: int, first_index: int, allow_actions: bool = False
) -> tuple[PrintedMatrix, bool]:
    """The matrix of lines "from to value", and whether any of them ends in the name of an action."""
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
    return PrintedMatrix.read(Labels(size), sources, targets, texts, numbers), has_actions


def refuse_repeats(matrix: PrintedMatrix, advice: str = "") -> None:
    if repeat := first_repeat(matrix.sources, matrix.targets, len(matrix.states)):
        earlier, later = sorted(matrix.lines[list(repeat)])
        raise InputError(f"line {later} gives the entry of line {earlier} again{advice}")
