"""From a binary matrix, dense or sparse, to a chain."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from yaglom.formats.meaning import empty_diagonal, excess_advice, find_meaning
from yaglom.formats.options import Options
from yaglom.formats.row_rules import FULL_SUM, RowSums
from yaglom.formats.wording import counted, killing_notes
from yaglom.models.chain import Chain
from yaglom.models.errors import InputError


def float_chain(matrix: Any, options: Options) -> Chain:
    """Floats have no printed digits, so no row is rounded, and `Chain` itself applies the other row rules."""
    options.refuse_rescaling("a binary matrix")
    kind = "SciPy sparse matrix" if sparse.issparse(matrix) else "NumPy array"
    note = f"Read as a {kind} with {counted(matrix.shape[0], 'state')}, numbered from 0."
    if options.columns:
        matrix = matrix.T
    with np.errstate(over="ignore", invalid="ignore"):
        rows = _row_sums(matrix)
        meaning = find_meaning(rows, options)
        try:
            if meaning is None or not np.isfinite(rows.sums).all():
                # A negative entry or a NaN is the fault to name first.
                Chain.from_rates(matrix, kill=0)
            if meaning is not None:
                build = Chain.from_probabilities if meaning.time == "discrete" else Chain.from_rates
                chain = build(matrix / 100 if meaning.in_percent else matrix)
        except InputError as error:
            advice = " (of the transposed matrix)" if options.columns else ""
            if meaning and np.isfinite(rows.sums).all() and rows.fit(FULL_SUM[meaning.time]).excess.any():
                advice += excess_advice(rows, _row_sums(matrix.T), meaning, options)
            raise type(error)(f"{error}{advice}") from None
        if meaning is None:
            raise empty_diagonal(_row_sums(matrix.T), options)
    return replace(chain, notes=(note, *meaning.notes(options), *killing_notes(chain, options.axis)))


def _row_sums(matrix: Any) -> RowSums:
    diagonal = matrix.diagonal().astype(np.float64)
    terms = (matrix != 0).sum(axis=1) + (diagonal == 0)
    epsilon = float(np.finfo(matrix.dtype if matrix.dtype.kind == "f" else np.float64).eps)
    sums = matrix.sum(axis=1, dtype=np.float64)
    return RowSums(lambda full_sum: full_sum - sums, diagonal, terms, epsilon=epsilon)
