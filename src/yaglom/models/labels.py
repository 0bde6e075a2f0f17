"""The names of a chain's states."""

import numbers
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yaglom.models.errors import InputError
from yaglom.models.limits import MAX_STATES, refuse_above
from yaglom.models.rationals import brief


class Labels(Sequence[Any]):
    """Distinct labels in order. A count n stands for 0, …, n − 1 and takes no memory."""

    def __init__(self, states: int | Iterable[Hashable]) -> None:
        self._items: Sequence[Any]
        if isinstance(states, numbers.Integral):
            refuse_above(MAX_STATES, int(states), "states")
            self._items = range(int(states))
        elif isinstance(states, range | Labels):
            self._items = states._items if isinstance(states, Labels) else states
        elif isinstance(states, Iterable) and not isinstance(states, str):
            self._items = tuple(states.tolist() if isinstance(states, np.ndarray) else states)
            self._require_distinct()
        else:
            raise InputError(f"states must be a count or a list of labels, not {brief(states)}")
        refuse_above(MAX_STATES, len(self._items), "states")

    def _require_distinct(self) -> None:
        try:
            distinct = len(self._positions)
        except TypeError as error:
            raise InputError(f"states: labels must be hashable ({error})") from None
        if distinct < len(self):
            raise InputError(f"states: the label {brief(Counter(self._items).most_common(1)[0][0])} appears twice")

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {label: position for position, label in enumerate(self._items)}

    def find(self, label: Any) -> int | None:
        """The position of `label`, or None."""
        if isinstance(self._items, range):
            known = isinstance(label, int | np.integer) and int(label) in self._items
            return self._items.index(int(label)) if known else None
        try:
            return self._positions.get(label)
        except TypeError:
            return None

    def find_all(self, labels: Sequence[Any]) -> list[int | None]:
        """`find` for each of many labels."""
        are_positions = self._items == range(len(self)) and set(map(type, labels)) == {int}
        if are_positions and min(labels) >= 0 and max(labels) < len(self):
            return list(labels)
        return list(map(self.find, labels))

    def position(self, label: Any, place: str) -> int:
        """The position of `label`, which the user gave at `place`."""
        position = self.find(label)
        if position is None:
            raise InputError(f"{place}: unknown state {brief(label)}; the states are {self.summary()}")
        return position

    def select(self, positions: NDArray[np.integer]) -> Labels:
        """The labels at increasing `positions`."""
        if len(positions) and positions[-1] - positions[0] + 1 == len(positions):
            return self if len(positions) == len(self) else Labels(self._items[positions[0] : positions[-1] + 1])
        return Labels([self._items[position] for position in positions.tolist()])

    def summary(self, most: int = 6) -> str:
        """The first few labels and the last, for a message."""
        if len(self) <= most:
            return ", ".join(map(brief, self))
        return ", ".join([*map(brief, self[: most - 2]), "...", brief(self[-1])])

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"[{self.summary(20)}]"


def plain_label(label: Any) -> Any:
    """A label as JSON holds it: a whole number, a list for a tuple, and otherwise its text."""
    if isinstance(label, tuple):
        return [plain_label(part) for part in label]
    return int(label) if isinstance(label, numbers.Integral) else str(label)
