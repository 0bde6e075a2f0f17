"""From the entries of a text file, in any format, to a chain."""

from dataclasses import replace

import numpy as np

from yaglom.formats.meaning import Meaning, empty_diagonal, excess_advice, find_meaning
from yaglom.formats.options import Options
from yaglom.formats.printed import PrintedMatrix, ScannedMatrix
from yaglom.formats.row_rules import FULL_SUM, RowSums, rows_to_rescale, without_defects
from yaglom.formats.wording import float_rounding_notes, killing_notes, named_states
from yaglom.models.chain import Chain
from yaglom.models.entries import Mask
from yaglom.models.errors import InputError
from yaglom.models.exact_input import cell_name
from yaglom.models.limits import MAX_TRANSITIONS, refuse_above
from yaglom.models.rationals import brief
lazy from yaglom.models.decimal_entries import DecimalEntries


def text_chain(matrix: PrintedMatrix, options: Options, notes: list[str], meaning: Meaning | None = None) -> Chain:
    """`matrix` is as the file has it. `notes` say what its format's reader found, and `meaning` if that knows it."""
    matrix = matrix.select(matrix.nonzero)
    negative = matrix.negative
    _refuse_negative(matrix, negative & (matrix.sources != matrix.targets), "")
    if options.columns:
        matrix = matrix.transposed()
    rows = matrix.row_sums()
    meaning = meaning or find_meaning(rows, options)
    if meaning is None:
        raise empty_diagonal(matrix.transposed().row_sums(), options)
    if meaning.time == "discrete":
        _refuse_negative(matrix, negative, f", but the entries are {meaning}")

    mended, row_notes = None, list[str]()
    if meaning.time == "discrete" or rows.diagonal.any():
        mended, row_notes = _settle_rows(matrix, rows, meaning, options)
    if isinstance(matrix, ScannedMatrix):
        chain = _from_decimals(matrix, mended, meaning)
    else:
        chain = _from_rationals(matrix, rows, mended, meaning)
    return replace(chain, notes=(*notes, *meaning.notes(options), *row_notes, *killing_notes(chain, options.axis)))


def _from_rationals(matrix: PrintedMatrix, rows: RowSums, mended: Mask | None, meaning: Meaning) -> Chain:
    values = matrix.values
    if mended is not None:
        values = without_defects(rows, mended, meaning.time, matrix.sources, matrix.targets, values)
        if meaning.in_percent:
            values[~mended[matrix.sources]] /= 100
    return Chain.from_positions(meaning.time, matrix.states, matrix.sources, matrix.targets, values)


def _from_decimals(matrix: ScannedMatrix, mended: Mask | None, meaning: Meaning) -> Chain:
    refuse_above(MAX_TRANSITIONS, len(matrix.values), "transitions")
    if meaning.in_percent:
        matrix = replace(matrix, values=replace(matrix.values, powers=matrix.values.powers - 2))
    full = np.ones(len(matrix.states), dtype=bool) if mended is None else mended
    entries = DecimalEntries.build(matrix.rows, full, meaning.time == "discrete")
    return Chain(meaning.time, matrix.states, entries, absorbing=~(entries.moves | entries.kill.nonzero))


def _refuse_negative(matrix: PrintedMatrix, negative: Mask, why: str) -> None:
    for slot in np.flatnonzero(negative).tolist():
        cell = cell_name(matrix.states, matrix.sources[slot], matrix.targets[slot])
        raise InputError(f"{matrix.place(slot)}: {brief(matrix.text(slot))} is negative ({cell} of the matrix){why}")


def _settle_rows(matrix: PrintedMatrix, rows: RowSums, meaning: Meaning, options: Options) -> tuple[Mask, list[str]]:
    """The rows whose defect the row rules take away, and notes on them."""

    def describe(row: int) -> str:
        name = f"{options.axis} {brief(matrix.states[row])}"
        return (
            name
            if options.columns
            else f"{name} (line {matrix.print.line(matrix.origins[matrix.sources == row].min())})"
        )

    time, full_sum = meaning.time, 100 if meaning.in_percent else FULL_SUM[meaning.time]
    fit = rows.fit(full_sum)
    for row in np.flatnonzero(fit.excess).tolist():
        raise InputError(
            f"{describe(row)} sums to more than {full_sum}, by {rows.gap_text(row, full_sum)}, which rounding "
            f"cannot explain{excess_advice(rows, matrix.transposed().row_sums(), meaning, options)}"
        )
    rescaled = rows_to_rescale(rows, fit, matrix.states, options, describe)
    notes = []
    if rescaled.any():
        how = "" if time == "discrete" else " through the diagonal"
        worst = np.flatnonzero(rescaled)[np.abs(fit.defects[rescaled]).argmax()]
        notes.append(
            f"Rescaled {named_states(options.axis, matrix.states, rescaled)}{how} to sum to {full_sum}: the defect, "
            f"at most {rows.gap_text(worst, full_sum)}, is within the rounding of the digits."
        )
    return rescaled | fit.negligible, notes + float_rounding_notes(matrix.states, fit.negligible, options.axis)
