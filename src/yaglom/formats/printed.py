"""Numbers as they stand in a text file: their exact values, and how finely they were printed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from yaglom.formats.row_rules import RowSums
from yaglom.models.entries import Floats, Indices, Mask, Rationals, repeated_places, row_order
from yaglom.models.errors import InputError
from yaglom.models.labels import Labels
from yaglom.models.rationals import ONE, ZERO, Rational, exact, short_numbers
lazy from yaglom.formats import scanner
lazy from yaglom.models.decimal_entries import DecimalRows
lazy from yaglom.models.decimals import Decimals

# A shorter text is read in less time than compiled code takes to load.
SCANNED_FROM = 500_000
# Rows are judged in floats, which needs the diagonal of a generator to be well inside their range.
_MOST_DIAGONAL_POWER = 200


class Print(NamedTuple):
    """How and where each number of a file stands in it. Only a table has columns."""

    text: Callable[[int], str]
    line: Callable[[Any], Any]
    column: Callable[[int], int] | None = None

    def place(self, origin: int) -> str:
        return f"line {self.line(origin)}" + (f", column {self.column(origin)}" if self.column else "")


@dataclass(frozen=True, eq=False)
class PrintedMatrix:
    """Entries in parallel arrays, with rational values. `origins` number them for `print`, in the order of the file."""

    states: Labels
    sources: Indices
    targets: Indices
    values: Any
    origins: Indices
    print: Print

    @classmethod
    def read(cls, states: Labels, sources: Any, targets: Any, texts: Any, print: Print) -> Self:
        values = read_values(texts, print.place, _printed_value)
        sources, targets = (np.asarray(part, dtype=np.int64) for part in (sources, targets))
        return cls(states, sources, targets, values, np.arange(len(values)), print)

    def place(self, slot: int) -> str:
        return self.print.place(self.origins[slot])

    def text(self, slot: int) -> str:
        return self.print.text(self.origins[slot])

    @property
    def nonzero(self) -> Mask:
        return np.asarray(self.values.astype(bool))

    @property
    def negative(self) -> Mask:
        return np.asarray(self.values < ZERO)

    def transposed(self) -> Self:
        return replace(self, sources=self.targets, targets=self.sources)

    def select(self, slots: Indices | Mask) -> Self:
        if slots.dtype == bool and slots.all():
            return self
        chosen = {name: getattr(self, name)[slots] for name in ("sources", "targets", "values", "origins")}
        return replace(self, **chosen)

    def with_loops(self, states: Indices) -> Self:
        """With a 1 on the diagonal of these empty rows. They are exactly full, so no message needs their origin."""
        sources, targets = np.append(self.sources, states), np.append(self.targets, states)
        origins = np.append(self.origins, np.zeros_like(states))
        return replace(self, sources=sources, targets=targets, values=self._with_ones(len(states)), origins=origins)

    def row_sums(self) -> RowSums:
        return RowSums.of_entries(len(self.states), self.sources, self.targets, self.values, self._roundings)

    def _with_ones(self, count: int) -> Any:
        return np.append(self.values, np.full(count, ONE, dtype=object))

    def _roundings(self, rows: Mask) -> NDArray[Any]:
        """The print rounding of each of the chosen rows."""
        slots = rows[self.sources]
        totals = np.full(len(rows), ZERO, dtype=object)
        texts = list(map(self.print.text, self.origins[slots].tolist()))
        known = {text: print_rounding(text) for text in set(texts)}
        np.add.at(totals, self.sources[slots], np.fromiter(map(known.__getitem__, texts), dtype=object))
        return totals[rows]


@dataclass(frozen=True, eq=False)
class ScannedMatrix(PrintedMatrix):
    """The same with `Decimals` for values. `kinds` are the scanner's, by origin."""

    kinds: NDArray[np.uint8]

    @classmethod
    def of_fields(
        cls,
        states: Labels,
        sources: Indices,
        targets: Indices,
        values: Decimals,
        kinds: NDArray[np.uint8],
        print: Print,
    ) -> Self | None:
        """None if some entry needs a rational."""
        if (kinds < scanner.WHOLE).any() or (np.abs(values.powers[values.signs < 0]) > _MOST_DIAGONAL_POWER).any():
            return None
        return cls(states, sources, targets, values, np.arange(len(values)), print, kinds)

    @property
    def nonzero(self) -> Mask:
        return np.asarray(self.values.signs != 0)

    @property
    def negative(self) -> Mask:
        return np.asarray(self.values.signs < 0)

    @cached_property
    def rows(self) -> DecimalRows:
        return DecimalRows.of_entries(len(self.states), self.sources, self.targets, self.values)

    def row_sums(self) -> RowSums:
        rows, size = self.rows, len(self.states)
        on_diagonal = np.flatnonzero(rows.sources == rows.targets)
        holders = rows.sources[on_diagonal]
        return RowSums(
            defects=lambda full_sum: rows.defects(full_sum).clipped(),
            diagonal=np.bincount(holders, rows.values[on_diagonal].rounded().clipped(), size),
            terms=np.diff(rows.starts) - np.bincount(holders, minlength=size) + 1,
            roundings=self._roundings,
            in_rationals=self._in_rationals,
        )

    def _with_ones(self, count: int) -> Any:
        return self.values.followed_by(Decimals.ones(count))

    def _roundings(self, rows: Mask) -> Floats:
        """`print_rounding`, for all entries at once and in floats."""
        digits, least = self.values.digits, int(self.values.powers.min())
        with np.errstate(over="ignore", under="ignore"):
            halves = 0.5 * 10.0 ** np.arange(least, self.values.powers.max() + 1)
        roundings = halves[self.values.powers - least]
        pointless = np.flatnonzero(self.kinds[self.origins] != scanner.POINTED)
        round_numbers = np.outer(np.arange(10, dtype=np.uint64), 10 ** np.arange(19, dtype=np.uint64))
        roundings[digits < 10] = roundings[pointless[np.isin(digits[pointless], round_numbers)]] = 0
        return np.bincount(self.sources, roundings, len(rows))[rows]

    def _in_rationals(self, rows: Mask) -> RowSums:
        part, kept = self.select(rows[self.sources]), np.flatnonzero(rows)
        sources = np.searchsorted(kept, part.sources)
        targets = np.where(part.sources == part.targets, sources, -1)
        return PrintedMatrix(
            Labels(len(kept)), sources, targets, part.values.rationals(), part.origins, self.print
        ).row_sums()


def read_values(given: Sequence[str], place: Callable[[int], str], read: Callable[[str], Rational]) -> Rationals:
    """The exact value of each item. Files repeat their numbers, so each distinct one is read once."""
    known = dict.fromkeys(given, ZERO)
    if short := short_numbers(known):
        if len(known) == len(given):
            return np.fromiter(short, dtype=object, count=len(given))
        known = dict(zip(known, short, strict=True))
    for item in () if short else known:
        try:
            known[item] = read(item)
        except InputError as error:
            slot = next(slot for slot, other in enumerate(given) if other is item)
            raise InputError(f"{place(slot)}: {error}") from None
    return np.fromiter(map(known.__getitem__, given), dtype=object, count=len(given))


def first_repeat(sources: Indices, targets: Indices, size: int) -> tuple[int, int] | None:
    """The first two slots that hold the same pair of states."""
    order = row_order(sources, targets, size)
    repeats = repeated_places(sources[order], targets[order])
    if not len(repeats):
        return None
    slots = np.arange(len(sources))[order]
    first = repeats[np.argmin(slots[repeats])]
    return int(slots[first - 1]), int(slots[first])


def print_rounding(text: str) -> Rational:
    """Half a unit in the last digit. Fractions, zeros and numbers of one significant digit count as exact."""
    mantissa, _, exponent = text.removesuffix("%").strip().lower().partition("e")
    whole, point, fraction = mantissa.partition(".")
    if "/" in text or len((whole + fraction if point else whole.rstrip("0")).lstrip("+-0")) <= 1:
        return ZERO
    return _half_unit(exponent, len(fraction) + 2 * text.endswith("%"))


@lru_cache(maxsize=4096)
def _half_unit(exponent: str, places: int) -> Rational:
    return exact(f"0.5e{exponent or 0}") / mpq(10) ** places


def _printed_value(text: str) -> Rational:
    return exact(text[:-1]) / 100 if text.endswith("%") else exact(text)
