"""Arguments with leading batch axes, laid out for compiled loops.

On large inputs a separate pass to check values costs as much as the job. So shapes are checked first, the loops
notice bad values as they go, and only then is the place looked for.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from yaglom.fast.arithmetic import compiled, inlined
from yaglom.fast.finite_floats import (
    GREATEST_FLOAT,
    LEAST_FLOAT,
    exactly,
    finite_floats,
    out_of_range,
    refuse_where,
    unchecked_floats,
)
from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.errors import InputError
from yaglom.models.limits import MAX_RESULT_ENTRIES, refuse_above
from yaglom.models.sensitivities import at_grid_point

# Points are checked in runs that stay in the cache until they are used.
RUN = 64
_TAME = 2.0**300
_LONGEST_UNROLLED, _FEWEST_UNROLLED = 6, 1000


@compiled
def lie_within(values: Floats, low: float, high: float) -> bool:
    faults = 0
    for place in range(len(values)):
        faults += not ((values[place] >= low) & (values[place] <= high))
    return faults == 0


def nonnegative_floats(given: Any, name: str) -> Floats:
    values = unchecked_floats(given, name)
    if not lie_within(values.ravel(), 0.0, GREATEST_FLOAT):
        refuse_where(finite_floats(values, name) < 0, values, name, "is negative")
    return values


def positive_floats(given: Any, name: str) -> Floats:
    values = finite_floats(given, name)
    refuse_where(values <= 0, values, name, "is not positive")
    return values


class _Layout:
    """All that follows from the shapes alone. It is kept, since on a small input it costs more than the job."""

    def __init__(self, axes: tuple[tuple[str, str], ...], shapes: tuple[tuple[int, ...], ...]) -> None:
        self.lengths: dict[str, int] = {}
        self.own = [self._own_shape(*pair, shape) for pair, shape in zip(axes, shapes, strict=True)]
        leading = [shape[: len(shape) - len(own)] for shape, own in zip(shapes, self.own, strict=True)]
        self.names = [name for name, _ in axes]
        try:
            self.shape = np.broadcast_shapes(*leading)
        except ValueError:
            pairs = zip(self.names, leading, strict=True)
            listed = ", ".join(f"{shape} in {name}" for name, shape in pairs if shape)
            raise InputError(f"the leading axes do not broadcast: {listed}") from None
        self.size = math.prod(self.shape)
        refuse_above(MAX_RESULT_ENTRIES, self.size, "points in a batch")
        self.tables = [(math.prod(first), math.prod(own)) for first, own in zip(leading, self.own, strict=True)]
        self.partial = [index for index, (rows, _) in enumerate(self.tables) if rows not in (1, self.size)]
        for index in self.partial:
            self.tables[index] = self.size, self.tables[index][1]
            what = f"entries in {self.names[index]} once it is broadcast"
            refuse_above(4 * MAX_RESULT_ENTRIES, math.prod(self.tables[index]), what)

    def _own_shape(self, name: str, axes: str, shape: tuple[int, ...]) -> tuple[int, ...]:
        own = shape[max(len(shape) - len(axes), 0) :]
        if len(own) < len(axes) or any(self.lengths.setdefault(a, n) != n for a, n in zip(axes, own, strict=True)):
            known = "".join(f", with {axis} = {n}" for axis, n in self.lengths.items() if axis in axes)
            raise InputError(f"{name} must have shape (..., {', '.join(axes)}){known}, not {shape}")
        return own


_layout = lru_cache(maxsize=256)(_Layout)


class Batch:
    """Arrays, each with a name and a letter for each of its last axes. Axes of one letter agree, and others broadcast.

    `rows` has for each array a contiguous row for each point, or one row that all share. Index it with `row_of`.
    """

    def __init__(self, axes: tuple[tuple[str, str], ...], *arrays: Any) -> None:
        self._layout = layout = _layout(axes, tuple([array.shape for array in arrays]))
        spread, self.shape, self.size, self.lengths = [*arrays], layout.shape, layout.size, layout.lengths
        for index in layout.partial:
            spread[index] = np.broadcast_to(arrays[index], self.shape + layout.own[index])
        self.rows = [array.ravel().reshape(layout.tables[index]) for index, array in enumerate(spread)]

    def pick(self, name: str, points: Any) -> Any:
        """The argument at some points, which go by their flat index."""
        index = self._layout.names.index(name)
        rows = self.rows[index][np.minimum(points, len(self.rows[index]) - 1)]
        return rows.reshape(np.shape(points) + self._layout.own[index])

    def exactly(self, name: str, point: int) -> Any:
        return exactly(self.pick(name, point))

    def wild_points(self) -> Indices:
        """The points at which some entry is not tame."""
        is_wild = np.zeros(self.size, dtype=bool)
        for rows in self.rows:
            is_wild |= ~is_tame.py_func(rows).all(axis=1)
        return np.flatnonzero(is_wild)

    def place(self, point: Any) -> str:
        return at_grid_point([int(index) for index in np.unravel_index(point, self.shape)])

    def shaped(self, values: Floats, *own: int) -> Any:
        """Results with the leading axes put back. A single number is a float."""
        return values.reshape(self.shape + own) if self.shape or own else values.item()

    def axis(self, letter: str, repeats: int = 1) -> Any:
        """Something as long as that axis. The length of a tuple is known to the compiler, which unrolls short loops."""
        length = self.lengths[letter]
        is_worth_compiling = length <= _LONGEST_UNROLLED and self.size * repeats >= _FEWEST_UNROLLED
        return (0,) * length if is_worth_compiling else np.empty(length)

    def require_range(self, values: Floats, what: str, are_zero: Callable[[Any], Mask]) -> None:
        """Refuse overflow, and underflow except at points where `are_zero` says that 0 is the true value."""
        if lie_within(values, LEAST_FLOAT, GREATEST_FLOAT):
            return
        points = np.flatnonzero(~((values >= LEAST_FLOAT) & (values < np.inf)))
        for point in points[~are_zero(points)]:
            raise out_of_range(f"{what}{self.place(point)}, or a term of it,")
        values[points] = 0.0


@inlined
def row_of(rows: Any, point: int) -> int:
    return min(point, len(rows) - 1)


@inlined
def is_tame(value: float) -> bool:
    """Zero, or positive and such that a product or quotient of three stays in the range of floats."""
    return (value == 0) | ((value >= 1 / _TAME) & (value <= _TAME))


@inlined
def are_tame(rows: Floats, start: int) -> bool:
    """For the run of rows from `start`."""
    entries, faults = rows[start : start + RUN].ravel(), 0
    for place in range(len(entries)):
        faults += not is_tame(entries[place])
    return faults == 0
