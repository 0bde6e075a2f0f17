"""Arguments with leading batch axes, laid out for compiled loops.

On large inputs a separate pass to check values costs as much as the job. So shapes are checked first, the loops
notice bad values as they go, and only then is the place looked for.
"""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from yaglom.fast.arithmetic import inlined
from yaglom.fast.finite_floats import exactly, finite_floats, out_of_range
from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.errors import InputError
from yaglom.models.limits import MAX_RESULT_ENTRIES, refuse_above
from yaglom.models.sensitivities import at_grid_point, place_name

LEAST_FLOAT = sys.float_info.min
# Points are checked in runs that stay in the cache until they are used.
RUN = 64
_TAME = 2.0**300
_LONGEST_UNROLLED, _FEWEST_UNROLLED = 6, 1000


def unchecked_floats(given: Any, name: str) -> Floats:
    """An array of floats passes as it is, so it may still hold NaN or infinity."""
    is_ready = type(given) is np.ndarray and given.dtype == np.float64 and given.size
    return given if is_ready else finite_floats(given, name)


def refuse_where(is_bad: Mask, values: Any, name: str, cause: str) -> None:
    if is_bad.any():
        place = tuple(np.argwhere(is_bad)[0])
        raise InputError(f"{place_name(name, place)}: {values[place]} {cause}")


def nonnegative_floats(given: Any, name: str) -> Floats:
    values = finite_floats(given, name)
    refuse_where(values < 0, values, name, "is negative")
    return values


def positive_floats(given: Any, name: str) -> Floats:
    values = finite_floats(given, name)
    refuse_where(values <= 0, values, name, "is not positive")
    return values


class Batch:
    """Arrays, each with a letter for each of its last axes. Axes of one letter agree, and the others broadcast."""

    def __init__(self, **arguments: tuple[Any, str]) -> None:
        self.lengths: dict[str, int] = {}
        self._parts = {name: self._split(name, *argument) for name, argument in arguments.items()}
        leading = {name: shape for name, (_, shape, _) in self._parts.items() if shape}
        try:
            self.shape = np.broadcast_shapes(*leading.values()) if leading else ()
        except ValueError:
            listed = ", ".join(f"{shape} in {name}" for name, shape in leading.items())
            raise InputError(f"the leading axes do not broadcast: {listed}") from None
        self.size = math.prod(self.shape)
        refuse_above(MAX_RESULT_ENTRIES, self.size, "points in a batch")

    def _split(self, name: str, array: Any, axes: str) -> tuple[Any, tuple[int, ...], tuple[int, ...]]:
        first = array.ndim - len(axes)
        own = array.shape[max(first, 0) :]
        if first < 0 or any(self.lengths.setdefault(axis, n) != n for axis, n in zip(axes, own, strict=True)):
            known = "".join(f", with {axis} = {n}" for axis, n in self.lengths.items() if axis in axes)
            raise InputError(f"{name} must have shape (..., {', '.join(axes)}){known}, not {array.shape}")
        return array, array.shape[:first], own

    def rows(self, name: str) -> Any:
        """A contiguous row for each point, or one row that all of them share. Index it with `row_of`."""
        array, leading, own = self._parts[name]
        if math.prod(leading) not in (1, self.size):
            refuse_above(4 * MAX_RESULT_ENTRIES, self.size * math.prod(own), f"entries in {name} once it is broadcast")
            array = np.broadcast_to(array, self.shape + own)
        return np.ascontiguousarray(array).reshape(-1, math.prod(own))

    def pick(self, name: str, points: Any) -> Any:
        """The argument at some points, which go by their flat index."""
        array, _, own = self._parts[name]
        shape = self.shape or (1,)
        return np.broadcast_to(array, shape + own)[np.unravel_index(points, shape)]

    def exactly(self, name: str, point: int) -> Any:
        return exactly(self.pick(name, point))

    def wild_points(self) -> Indices:
        """The points at which some entry is not tame."""
        is_wild = np.zeros(self.shape, dtype=bool)
        for array, leading, _ in self._parts.values():
            is_wild |= ~is_tame.py_func(array).reshape(*leading, -1).all(axis=-1)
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
        if values.min() >= LEAST_FLOAT and values.max() < np.inf:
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
