"""The particle system on a finite chain, as a Markov chain on the number of particles in each state."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from yaglom.models.entries import Row
from yaglom.models.errors import SizeError
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.oracle.flows import Rows, carried

type Counts = tuple[int, ...]
MAX_COUNT_VECTORS = 20_000
MAX_LAW_STATES = 200
MAX_EVENTS = 1_000_000
# The powers (i, j) in the moments of AⁱBʲ, where A counts resamplings and B selections.
EVENT_POWERS = ((0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1))


class Event(NamedTuple):
    """A way to leave a vector of counts. One that comes back to it still counts as a resampling or a selection."""

    rate: Rational
    counts: Counts
    resamplings: int = 0
    selections: int = 0


def _changed(counts: Counts, lost: int | None = None, gained: int | None = None) -> Counts:
    return tuple(count - (state == lost) + (state == gained) for state, count in enumerate(counts))


def events(rows: Sequence[Row], counts: Counts, n_min: int, n_max: int) -> Iterator[Event]:
    """All that can happen next, the impossible at rate 0 included."""
    size, occupied = sum(counts), [state for state, count in enumerate(counts) if count]
    for state in occupied:
        count, row = counts[state], rows[state]
        for target, rate in row.jumps.items():
            yield Event(count * rate, _changed(counts, state, target))

        survivors = _changed(counts, lost=state)
        if size > n_min:
            yield Event(count * row.kill, survivors)
        else:
            for copied in occupied:
                rate = count * row.kill * survivors[copied] / (size - 1)
                yield Event(rate, _changed(survivors, gained=copied), resamplings=1)

        with_newborn = _changed(counts, gained=state)
        if size < n_max:
            yield Event(count * row.branch, with_newborn)
        else:
            for removed in occupied:
                rate = count * row.branch * with_newborn[removed] / (size + 1)
                yield Event(rate, _changed(with_newborn, lost=removed), selections=1)


class CountChain:
    """The vectors of counts that `start` can reach, `start` first, and the events between them."""

    def __init__(self, rows: Sequence[Row], start: Counts, n_min: int, n_max: int) -> None:
        self.rows, self.n_min, self.n_max = rows, n_min, n_max
        self.vectors, self.places, event_count = [start], {start: 0}, 0
        self.events: list[list[Event]] = []
        for counts in self.vectors:
            self.events.append([event for event in events(rows, counts, n_min, n_max) if event.rate])
            for event in self.events[-1]:
                if self.places.setdefault(event.counts, len(self.vectors)) == len(self.vectors):
                    self.vectors.append(event.counts)
            event_count += len(self.events[-1])
            if len(self.vectors) > MAX_COUNT_VECTORS or event_count > MAX_EVENTS:
                raise SizeError(
                    f"the exact law is past its limit of {MAX_COUNT_VECTORS:,} vectors of counts and {MAX_EVENTS:,} "
                    "events between them; take fewer particles or states, or simulate"
                )
        self.counts = np.array(self.vectors, dtype=object)
        self.sizes = self.counts.sum(axis=1)

    def weight(self, event: Event) -> Rational:
        """The factor by which an event multiplies the weight W."""
        return (1 - ONE / self.n_min) ** event.resamplings * (1 + ONE / self.n_max) ** event.selections

    def generator(self, power: int = 0) -> Rows:
        """It carries the mean of W to this power on each vector of counts. At power 0 that is the law."""
        rows: list[dict[int, Rational]] = [defaultdict(lambda: ZERO) for _ in self.vectors]
        for place, row in enumerate(rows):
            for event in self.events[place]:
                row[self.places[event.counts]] += event.rate * self.weight(event) ** power
                row[place] -= event.rate
        return rows

    def laws(self, times: list[Rational], power: int = 0) -> np.ndarray:
        """E[W^power; counts] as balls, by time and vector."""
        return np.array(carried(self.generator(power), {0: ONE}, times), dtype=object)

    def event_moments(self, times: list[Rational]) -> np.ndarray:
        """E[AⁱBʲ] as balls, by time and in the order of `EVENT_POWERS`.

        Each power has its own copy of the chain, and (A + 1)² = A² + 2A + 1 says how an event feeds the higher ones.
        """
        size, generator = len(self.vectors), self.generator()
        first = {powers: index * size for index, powers in enumerate(EVENT_POWERS)}
        rows: list[dict[int, Rational]] = [
            defaultdict(lambda: ZERO, {offset + target: rate for target, rate in row.items()})
            for offset in first.values()
            for row in generator
        ]
        for place, leaving in enumerate(self.events):
            for event in leaving:
                feeds = _RESAMPLING_FEEDS * event.resamplings + _SELECTION_FEEDS * event.selections
                for lower, higher, factor in feeds:
                    rows[first[lower] + place][first[higher] + self.places[event.counts]] += factor * event.rate
        moments = np.array(carried(rows, {0: ONE}, times), dtype=object)
        return moments.reshape(len(times), len(EVENT_POWERS), size).sum(axis=2)


_RESAMPLING_FEEDS = [((0, 0), (1, 0), 1), ((0, 0), (2, 0), 1), ((1, 0), (2, 0), 2), ((0, 1), (1, 1), 1)]
_SELECTION_FEEDS = [(lower[::-1], higher[::-1], factor) for lower, higher, factor in _RESAMPLING_FEEDS]
