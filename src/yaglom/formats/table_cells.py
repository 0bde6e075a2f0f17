"""Splitting a table's text into cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from yaglom.models.errors import InputError

# In order of preference, where two split a file equally well.
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
DASHES = ("-", "–", "—")

_DIGITS = r"[+\-−]?(\d+([.,]\d*)?|[.,]\d+)(e[+\-−]?\d+)?"
# NaN and its kin count, so that they are refused as entries and never pass for labels.
_NUMBER = re.compile(rf"{_DIGITS}(\s*/\s*{_DIGITS})?\s*%?|[+-]?(nan|inf|infinity)", re.IGNORECASE)
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_SAMPLE_LINES = 12


@dataclass
class Record:
    line: int
    cells: list[str]

    @cached_property
    def filled(self) -> list[str]:
        return self.cells if all(self.cells) else [cell for cell in self.cells if cell]


def looks_numeric(cell: str) -> bool:
    return cell in DASHES or _NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return bool(cell) and not looks_numeric(cell)


def find_separator(lines: list[str]) -> str:
    """A line that states the separator is emptied."""
    if (stated := _SEPARATOR_LINE.fullmatch(lines[0])) and stated[1] in SEPARATORS:
        lines[0] = ""
        return stated[1]
    filled = [line for line in lines if line.strip(' \t,;"')]
    sample = filled[:: max(1, len(filled) // _SAMPLE_LINES)]
    present = [separator for separator in SEPARATORS if any(separator in line for line in sample)]
    if len(present) == 1:
        return present[0]
    return max(present, key=lambda separator: _numbers_found(sample, separator), default=",")


def _numbers_found(sample: list[str], separator: str) -> int:
    """How many numbers stand in lines that this separator splits into a label at most and numbers."""
    found = 0
    for line in sample:
        try:
            numeric = [looks_numeric(cell) for cell in next(split_records([line], separator)).filled]
        except InputError:
            continue
        found += sum(numeric) if all(numeric[1:]) or all(numeric[:-1]) else 0
    return found


def split_records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    """Every record, with its cells stripped."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield Record(line, [cell.strip() for cell in cells])
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: cannot be split into cells ({error})") from None
