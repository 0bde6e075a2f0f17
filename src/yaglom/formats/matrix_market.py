"""Matrix Market files, with their values read exactly."""

import re
from dataclasses import replace

import numpy as np

from yaglom.formats.entry_lines import (
    Lines,
    check_claim,
    check_count,
    read_columns,
    read_counts,
    read_entries,
    refuse_repeats,
)
from yaglom.formats.options import Options
from yaglom.formats.printed import PrintedMatrix
from yaglom.formats.text_matrix import text_chain
from yaglom.formats.wording import counted
from yaglom.models.chain import Chain
from yaglom.models.errors import InputError
from yaglom.models.limits import MAX_DENSE_STATES, MAX_STATES, MAX_TRANSITIONS
from yaglom.models.rationals import brief

_BANNER_WORDS = (
    ("%%matrixmarket",),
    ("matrix",),
    ("coordinate", "array"),
    ("real", "integer", "double", "unsigned-integer"),
    ("general", "symmetric"),
)


def read_matrix_market(text: str, options: Options) -> Chain:
    layout, symmetry = _read_banner(text)
    symmetric = symmetry == "symmetric"
    lines = Lines(text, "%")
    matrix = _read_coordinates(lines) if layout == "coordinate" else _read_array(lines, symmetric)
    if symmetric:
        matrix = _mirrored(matrix)
    refuse_repeats(matrix, "; a symmetric file holds only one triangle" if symmetric else "")
    note = (
        f"Read as a Matrix Market file ({layout}, {symmetry}) with {counted(len(matrix.states), 'state')}, "
        "numbered from 0: the file's first row is state 0."
    )
    return text_chain(matrix, options, [note])


def _read_banner(text: str) -> tuple[str, str]:
    banner = next(re.finditer(r"\S.*", text))[0]
    words = banner.lower().split()
    if len(words) != len(_BANNER_WORDS) or words[0] not in _BANNER_WORDS[0]:
        raise InputError(
            f"line 1: expected a banner such as '%%MatrixMarket matrix coordinate real general', not {brief(banner)}"
        )
    for word, allowed in zip(words, _BANNER_WORDS, strict=True):
        if word not in allowed:
            raise InputError(f"line 1: a chain needs {' or '.join(allowed[:2])} in the banner, not {brief(word)}")
    return words[2], words[4]


def _square_size(line: int, counts: list[int], limit: int, what: str) -> int:
    check_claim(line, limit, max(counts[:2]), what)
    if counts[0] != counts[1]:
        raise InputError(f"line {line}: the matrix must be square, not {counts[0]} by {counts[1]}")
    return counts[0]


def _read_coordinates(lines: Lines) -> PrintedMatrix:
    line, counts = read_counts(lines, "the numbers of rows, columns and entries", (3,))
    size = _square_size(line, counts, MAX_STATES, "states")
    check_claim(line, MAX_TRANSITIONS, counts[2], "transitions")
    matrix, _ = read_entries(lines, size, first_index=1)
    check_count(line, counts[2], len(matrix.values))
    return matrix


def _read_array(lines: Lines, symmetric: bool) -> PrintedMatrix:
    line, counts = read_counts(lines, "the numbers of rows and columns", (2,))
    size = _square_size(line, counts, MAX_DENSE_STATES, "states in a dense matrix")
    return read_columns(lines, size, symmetric, line)


def _mirrored(triangle: PrintedMatrix) -> PrintedMatrix:
    mirrored = np.flatnonzero(triangle.sources != triangle.targets)
    return replace(
        triangle.select(np.append(np.arange(len(triangle.values)), mirrored)),
        sources=np.append(triangle.sources, triangle.targets[mirrored]),
        targets=np.append(triangle.targets, triangle.sources[mirrored]),
    )
