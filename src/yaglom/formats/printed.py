"""Numbers as they stand in a text file: their exact values, and how finely they were printed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from yaglom.models.entries import Indices, Mask, Rationals
from yaglom.models.errors import InputError
from yaglom.models.labels import Labels
from yaglom.models.rationals import ZERO, Rational, exact, short_numbers


@dataclass(frozen=True, eq=False)
class PrintedMatrix:
    """Entries in parallel arrays. `lines` and `cells` say where each stands in the file; `cells` only in a table."""

    states: Labels
    sources: Indices
    targets: Indices
    texts: NDArray[np.object_]
    values: Rationals
    lines: Indices
    cells: Indices | None = None

    @classmethod
    def read(
        cls, states: Labels, sources: Any, targets: Any, texts: Any, lines: Any, cells: Indices | None = None
    ) -> Self:
        sources, targets, lines = (np.asarray(part, dtype=np.int64) for part in (sources, targets, lines))
        values = read_values(texts, lambda slot: _place(lines, cells, slot), _printed_value)
        return cls(states, sources, targets, np.asarray(texts, dtype=object), values, lines, cells)

    def place(self, slot: int) -> str:
        return _place(self.lines, self.cells, slot)

    def transposed(self) -> Self:
        return replace(self, sources=self.targets, targets=self.sources)

    def select(self, slots: Indices | Mask) -> Self:
        sources, targets, lines = self.sources[slots], self.targets[slots], self.lines[slots]
        cells = None if self.cells is None else self.cells[slots]
        return type(self)(self.states, sources, targets, self.texts[slots], self.values[slots], lines, cells)

    def roundings(self, rows: Mask) -> Rationals:
        """The print rounding of each of the chosen rows."""
        slots = rows[self.sources]
        totals = np.full(len(rows), ZERO, dtype=object)
        texts = self.texts[slots].tolist()
        known = {text: print_rounding(text) for text in set(texts)}
        np.add.at(totals, self.sources[slots], np.fromiter(map(known.__getitem__, texts), dtype=object))
        return totals[rows]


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
    keys = sources * size + targets
    order = np.argsort(keys, kind="stable")
    repeats = np.flatnonzero(np.diff(keys[order]) == 0)
    if not len(repeats):
        return None
    first = repeats[np.argmin(order[repeats + 1])]
    return int(order[first]), int(order[first + 1])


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


def _place(lines: Indices, cells: Indices | None, slot: int) -> str:
    return f"line {lines[slot]}" if cells is None else f"line {lines[slot]}, column {cells[slot]}"
