"""The four rules by which a row's sum is taken for rounding, for killing or for a mistake."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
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
    """Each row's distance from a given sum, its diagonal entry and its number of terms, as rationals or as floats.

    `roundings` gives the print rounding of chosen rows, and is None where nothing was printed. Where floats stand for
    printed numbers, `in_rationals` gives chosen rows exactly.
    """

    defects: Callable[[int], NDArray[Any]]
    diagonal: NDArray[Any]
    terms: Indices
    roundings: Callable[[Mask], NDArray[Any]] | None = None
    in_rationals: Callable[[Mask], RowSums] | None = None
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
        return cls(lambda full_sum: full_sum - sums, diagonal, off_diagonal_terms + 1, roundings)

    @cached_property
    def sums(self) -> NDArray[Any]:
        return -self.defects(0)

    def gap_text(self, row: int, full_sum: int) -> str:
        """How far one printed row is from `full_sum`, for a message."""
        if self.in_rationals is not None:
            return self.in_rationals(np.arange(len(self.terms)) == row).gap_text(0, full_sum)
        return approximately(abs(full_sum - self.sums[row]))

    def fit(self, full_sum: int) -> Fit:
        """Rules 1 to 3: sort the rows by their distance from `full_sum`."""
        defects = self.defects(full_sum)
        missing = np.flatnonzero(defects)
        gaps = np.abs(defects[missing])
        masses = np.full(len(missing), full_sum, dtype=defects.dtype) if full_sum else -self.diagonal[missing]
        negligible, doubtful, rounded, short = (np.zeros(len(defects), dtype=bool) for _ in range(4))
        negligible[missing] = gaps <= masses * float_rounding(self.terms[missing], self.epsilon)
        if self.roundings is not None:
            # An entry's print rounding is at most a twentieth of it, so most killed rows need no look at their digits.
            doubtful[missing] = ~negligible[missing] & (gaps * 8 < masses)
            rounded[doubtful] = self._are_rounded(doubtful, gaps[doubtful[missing]], full_sum)
        short[missing] = defects[missing] > 0
        large = defects.astype(bool) & ~negligible & ~rounded
        return Fit(full_sum, defects, negligible, rounded, large & short, large & ~short)

    def _are_rounded(self, rows: Mask, gaps: NDArray[Any], full_sum: int) -> Mask:
        if self.roundings is None or not len(gaps):
            return np.zeros(len(gaps), dtype=bool)
        roundings = self.roundings(rows)
        rounded = gaps < roundings
        if self.in_rationals is not None and (close := np.abs(gaps - roundings) < 1e-6 * gaps).any():
            tied = rows.copy()
            tied[rows] = close
            rounded[close] = self.in_rationals(tied).fit(full_sum).rounded
        return rounded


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
        f"{describe(first)} falls short of {fit.full_sum} by {rows.gap_text(first, fit.full_sum)}, which could be "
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
