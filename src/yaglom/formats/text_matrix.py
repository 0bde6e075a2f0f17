"""From the entries of a text file, in any format, to a chain."""

from dataclasses import replace

import numpy as np

from yaglom.formats.meaning import Meaning, empty_diagonal, excess_advice, find_meaning
from yaglom.formats.options import Options
from yaglom.formats.printed import PrintedMatrix
from yaglom.formats.row_rules import FULL_SUM, RowSums, rows_to_rescale, without_defects
from yaglom.formats.wording import float_rounding_notes, killing_notes, named_states
from yaglom.models.chain import Chain
from yaglom.models.entries import Mask, Rationals
from yaglom.models.errors import InputError
from yaglom.models.exact_input import cell_name
from yaglom.models.rationals import ZERO, approximately, brief


def text_chain(matrix: PrintedMatrix, options: Options, notes: list[str], meaning: Meaning | None = None) -> Chain:
    """`matrix` is as the file has it. `notes` say what its format's reader found, and `meaning` if that knows it."""
    matrix = matrix.select(matrix.values.astype(bool))
    negative = matrix.values < ZERO
    _refuse_negative(matrix, negative & (matrix.sources != matrix.targets), "")
    if options.columns:
        matrix = matrix.transposed()
    rows = row_sums(matrix)
    meaning = meaning or find_meaning(rows, options)
    if meaning is None:
        raise empty_diagonal(row_sums(matrix.transposed()), options)
    if meaning.time == "discrete":
        _refuse_negative(matrix, negative, f", but the entries are {meaning}")

    values, row_notes = matrix.values, list[str]()
    if meaning.time == "discrete" or rows.diagonal.any():
        values, row_notes = _settle_rows(matrix, rows, meaning, options)
    chain = Chain.from_positions(meaning.time, matrix.states, matrix.sources, matrix.targets, values)
    return replace(chain, notes=(*notes, *meaning.notes(options), *row_notes, *killing_notes(chain, options.axis)))


def row_sums(matrix: PrintedMatrix) -> RowSums:
    return RowSums.of_entries(len(matrix.states), matrix.sources, matrix.targets, matrix.values, matrix.roundings)


def _refuse_negative(matrix: PrintedMatrix, negative: Mask, why: str) -> None:
    for slot in np.flatnonzero(negative).tolist():
        cell = cell_name(matrix.states, matrix.sources[slot], matrix.targets[slot])
        raise InputError(f"{matrix.place(slot)}: {brief(matrix.texts[slot])} is negative ({cell} of the matrix){why}")


def _settle_rows(
    matrix: PrintedMatrix, rows: RowSums, meaning: Meaning, options: Options
) -> tuple[Rationals, list[str]]:
    """The values once the row rules have been applied, and notes on what those changed."""

    def describe(row: int) -> str:
        name = f"{options.axis} {brief(matrix.states[row])}"
        return name if options.columns else f"{name} (line {matrix.lines[matrix.sources == row].min()})"

    time, full_sum = meaning.time, 100 if meaning.in_percent else FULL_SUM[meaning.time]
    fit = rows.fit(full_sum)
    for row in np.flatnonzero(fit.excess).tolist():
        raise InputError(
            f"{describe(row)} sums to more than {full_sum}, by {approximately(-fit.defects[row])}, which rounding "
            f"cannot explain{excess_advice(rows, row_sums(matrix.transposed()), meaning, options)}"
        )
    rescaled = rows_to_rescale(rows, fit, matrix.states, options, describe)
    mended = rescaled | fit.negligible
    values = without_defects(rows, mended, time, matrix.sources, matrix.targets, matrix.values)
    if meaning.in_percent:
        values[~mended[matrix.sources]] /= 100

    notes = []
    if rescaled.any():
        how = "" if time == "discrete" else " through the diagonal"
        notes.append(
            f"Rescaled {named_states(options.axis, matrix.states, rescaled)}{how} to sum to {full_sum}: the defect, "
            f"at most {approximately(np.abs(fit.defects[rescaled]).max())}, is within the rounding of the digits."
        )
    return values, notes + float_rounding_notes(matrix.states, fit.negligible, options.axis)
