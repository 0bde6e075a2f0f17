"""The four rules by which a row's sum is taken for rounding, for killing or for a mistake."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from yaglom.formats.options import KILLED_FLAG, RESCALE_FLAG, Options
from yaglom.formats.wording import named_states
from yaglom.models.entries import Indices, Mask, Rationals, Time
from yaglom.models.errors import InputError
from yaglom.models.labels import Labels
from yaglom.models.rationals import ZERO, approximately, float_rounding

# What a row that loses nothing sums to.
FULL_SUM = {"discrete": 1, "continuous": 0}


@dataclass(frozen=True, eq=False)
class Fit:
    """How each row misses a full sum. A row that meets it exactly is in none of the masks."""

    full_sum: int
    defects: NDArray[Any]
    negligible: Mask
    rounded: Mask
    deficit: Mask
    excess: Mask

    @property
    def full(self) -> Mask:
        return ~(self.deficit | self.excess)


@dataclass(frozen=True, eq=False)
class RowSums:
    """Each row's sum, diagonal entry and number of terms, as rationals or as floats.

    `roundings` gives the print rounding of chosen rows, and is None where nothing was printed.
    """

    sums: NDArray[Any]
    diagonal: NDArray[Any]
    terms: Indices
    roundings: Callable[[Mask], Rationals] | None = None
    epsilon: float = 2.0**-52

    @classmethod
    def of_entries(
        cls,
        size: int,
        sources: Indices,
        targets: Indices,
        values: Rationals,
        roundings: Callable[[Mask], Rationals] | None = None,
    ) -> Self:
        sums, diagonal = np.full(size, ZERO, dtype=object), np.full(size, ZERO, dtype=object)
        on_diagonal = sources == targets
        np.add.at(sums, sources, values)
        np.add.at(diagonal, sources[on_diagonal], values[on_diagonal])
        off_diagonal_terms = np.bincount(sources[~on_diagonal], minlength=size)
        return cls(sums, diagonal, off_diagonal_terms + 1, roundings)

    def fit(self, full_sum: int) -> Fit:
        """Rules 1 to 3: sort the rows by their distance from `full_sum`."""
        defects = full_sum - self.sums
        missing = np.flatnonzero(defects)
        gaps = np.abs(defects[missing])
        masses = np.full(len(missing), full_sum, dtype=defects.dtype) if full_sum else -self.diagonal[missing]
        negligible, doubtful, rounded, short = (np.zeros(len(defects), dtype=bool) for _ in range(4))
        negligible[missing] = gaps <= masses * float_rounding(self.terms[missing], self.epsilon)
        if self.roundings is not None:
            # An entry's print rounding is at most a twentieth of it, so most killed rows need no look at their digits.
            doubtful[missing] = ~negligible[missing] & (gaps * 8 < masses)
            rounded[doubtful] = gaps[doubtful[missing]] < self.roundings(doubtful)
        short[missing] = defects[missing] > 0
        large = defects.astype(bool) & ~negligible & ~rounded
        return Fit(full_sum, defects, negligible, rounded, large & short, large & ~short)


def rows_to_rescale(rows: RowSums, fit: Fit, states: Labels, options: Options, describe: Callable[[int], str]) -> Mask:
    """Rule 4: which of the rounded rows are rescaled. The others are killed."""
    if not fit.rounded.any() or options.rows == "rescale":
        return fit.rounded
    above = fit.rounded & (fit.defects < 0)
    if options.rows == "killed":
        return above
    absorbing = (rows.terms == 1) & ~fit.deficit
    if above.any() or (absorbing.any() and not fit.deficit.any()):
        return fit.rounded
    first = int(np.argmax(fit.rounded))
    others = fit.rounded.copy()
    others[first] = False
    likewise = f" The same goes for {named_states(options.axis, states, others)}." if others.any() else ""
    raise InputError(
        f"{describe(first)} falls short of {fit.full_sum} by {approximately(fit.defects[first])}, which could be "
        f"the rounding of its digits or could be killing.{likewise} "
        f"Choose {RESCALE_FLAG} if nothing is lost, or {KILLED_FLAG} if the deficit is killing"
    )


def without_defects(
    rows: RowSums, chosen: Mask, time: Time, sources: Indices, targets: Indices, values: Rationals
) -> Rationals:
    """The values with the chosen rows made full: probabilities are divided by their sum, and a diagonal rate moves."""
    mended = values.copy()
    if time == "discrete":
        slots = chosen[sources]
        mended[slots] /= rows.sums[sources[slots]]
    else:
        slots = chosen[sources] & (sources == targets)
        mended[slots] -= rows.sums[sources[slots]]
    return mended
