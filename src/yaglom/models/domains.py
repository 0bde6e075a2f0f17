"""Where a diffusion lives. It is killed on the boundary."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from yaglom.models.entries import Floats
from yaglom.models.errors import InputError
from yaglom.models.expressions import read_float, read_positive
from yaglom.models.fields import Field, spell_point
from yaglom.models.limits import refuse_above
from yaglom.models.queries import read_count
from yaglom.models.rationals import brief

MAX_DIMENSION = 10_000
_BISECTIONS = 52


class Domain(ABC):
    """An open set. `bounds` holds a row (low, high) for each axis of a box around it."""

    bounds: Floats

    @property
    def dim(self) -> int:
        return len(self.bounds)

    @abstractmethod
    def level(self, points: Floats) -> Floats:
        """For each row of `points`, a continuous function that is positive inside and nowhere else."""

    def contains(self, points: Floats) -> Any:
        """Whether each row of `points` is inside. `level` is not asked about points outside `bounds`."""
        inside = np.ones(len(points), dtype=bool)
        for coordinates, (low, high) in zip(points.T, self.bounds, strict=True):
            inside &= (low < coordinates) & (coordinates < high)
        inside[inside] = self.level(points if inside.all() else points[inside]) > 0
        return inside

    def exits(self, points: Floats, axis: int, limits: Floats, samples: int) -> Floats:
        """The coordinate at which each point first meets the boundary, as it moves along an axis towards its limit.

        It looks at `samples` places on the way. For a boundary past the limit, any such coordinate will do.
        """
        starts, moved = points[:, axis], points.copy()
        inner, outer = starts.copy(), np.copysign(np.inf, limits - starts)
        for sample in range(samples - 1, -1, -1):
            moved[:, axis] = limits - (limits - starts) * (sample / samples)
            is_going, is_inside = np.isinf(outer), self.contains(moved)
            inner, outer = (
                np.where(is_going & is_inside, moved[:, axis], inner),
                np.where(is_going & ~is_inside, moved[:, axis], outer),
            )
        met = np.flatnonzero(np.isfinite(outer))
        moved, inner = moved[met], inner[met]
        for _ in range(_BISECTIONS if len(met) else 0):
            middle = moved[:, axis] = (inner + outer[met]) / 2
            is_inside = self.contains(moved)
            inner, outer[met] = np.where(is_inside, middle, inner), np.where(is_inside, outer[met], middle)
        return outer


class Box(Domain):
    """`Box([(0, 1), (0, 2)])`, or `Box((-1, 1))` in one dimension. For particles, a side may be infinite."""

    def __init__(self, bounds: Any) -> None:
        self.bounds = read_bounds(bounds, "bounds")

    def level(self, points: Floats) -> Floats:
        return np.minimum(points - self.bounds[:, 0], self.bounds[:, 1] - points).min(axis=1)

    def exits(self, points: Floats, axis: int, limits: Floats, samples: int) -> Floats:
        return np.where(limits < points[:, axis], *self.bounds[axis])

    def __repr__(self) -> str:
        return f"Box({_spell_bounds(self.bounds)})"


class Ellipsoid(Domain):
    """The ellipsoid with these semi-axes along the coordinates."""

    def __init__(self, axes: Any, center: Any = None) -> None:
        self.axes = np.array([read_positive(axis, "a semi-axis") for axis in _listed(axes, "axes")])
        center = np.zeros(len(self.axes)) if center is None else _listed(center, "center")
        self.center = np.array([read_float(value, "center") for value in center])
        if len(self.center) != len(self.axes):
            raise InputError(f"center has {len(self.center)} coordinates, but the dimension is {len(self.axes)}")
        self.bounds = np.column_stack([self.center - self.axes, self.center + self.axes])

    def level(self, points: Floats) -> Floats:
        return 1 - (((points - self.center) / self.axes) ** 2).sum(axis=1)

    def exits(self, points: Floats, axis: int, limits: Floats, samples: int) -> Floats:
        others = np.delete((points - self.center) / self.axes, axis, axis=1)
        half = self.axes[axis] * np.sqrt(np.maximum(1 - (others**2).sum(axis=1), 0))
        return self.center[axis] + np.copysign(half, limits - points[:, axis])

    def __repr__(self) -> str:
        return f"Ellipsoid(axes={spell_point(self.axes)}, center={spell_point(self.center)})"


class Ball(Ellipsoid):
    """The ball around `center`, which is the origin unless told."""

    def __init__(self, dim: int = 2, radius: Any = 1, center: Any = None) -> None:
        refuse_above(MAX_DIMENSION, read_count(dim, "dim"), "dimensions")
        self.radius = read_positive(radius, "radius")
        super().__init__([self.radius] * dim, center)

    def __repr__(self) -> str:
        center = f", center={spell_point(self.center)}" * bool(self.center.any())
        return f"Ball(dim={self.dim}, radius={self.radius:g}{center})"


class Region(Domain):
    """The part of the box `bounds` where a function or formula of the point is positive.

    Give it as `distance` if it is the distance to the boundary, negative outside, and otherwise as `level`.
    """

    def __init__(self, bounds: Any, *, level: Any = None, distance: Any = None) -> None:
        if (level is None) == (distance is None):
            raise InputError("a Region needs either level= or distance=")
        self.box = Box(bounds)
        self.bounds, self.is_distance = self.box.bounds, level is None
        self.function = Field.read(*((distance, "distance") if level is None else (level, "level")), self.dim)

    def level(self, points: Floats) -> Floats:
        return np.minimum(self.box.level(points), self.function.on(points))

    def __repr__(self) -> str:
        function = self.function.formulas[0] if self.function.formulas else "a function"
        return f"Region({_spell_bounds(self.bounds)}, where {function} is positive)"


def read_interval(interval: Any, place: str) -> tuple[float, float]:
    if not _is_list(interval) or len(interval) != 2:
        raise InputError(f"{place} must be a pair (low, high), not {brief(interval)}")
    low, high = (read_float(end, place, may_be_infinite=True) for end in interval)
    if not low < high:
        raise InputError(f"{place} is empty: it runs from {low:g} to {high:g}")
    return low, high


def read_bounds(bounds: Any, place: str) -> Floats:
    """A pair (low, high) for each axis. One pair alone is an interval."""
    sides = _listed(bounds, place)
    if not _is_list(sides[0]):
        return np.array([read_interval(bounds, place)])
    return np.array([read_interval(side, f"{place}[{axis}]") for axis, side in enumerate(sides)])


def _is_list(value: Any) -> bool:
    return bool(value.ndim) if isinstance(value, np.ndarray) else isinstance(value, list | tuple)


def _listed(values: Any, place: str) -> Sequence[Any]:
    if not _is_list(values) or not len(values):
        raise InputError(f"{place} must be a list with an entry for each axis, not {brief(values)}")
    refuse_above(MAX_DIMENSION, len(values), "dimensions")
    return list(values)


def _spell_bounds(bounds: Floats) -> str:
    return " x ".join([*map(spell_point, bounds[:4]), *["..."] * (len(bounds) > 4)])
