"""A user's function of a point: a constant, a formula or a Python function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from yaglom.models.entries import Floats
from yaglom.models.errors import InputError
from yaglom.models.expressions import Expression, Step, read_expression
from yaglom.models.rationals import brief

_SPOT_CHECKS = 5


def coordinate_names(dim: int) -> list[str]:
    return [f"x{axis + 1}" for axis in range(dim)]


@dataclass(frozen=True, eq=False)
class Field:
    """One value at each point, or `size` of them. It has `formulas` in x1, x2, …, or else a `function`.

    The function takes one point: an array of length `dim`, or a plain number if `takes_number` is set.
    """

    name: str
    dim: int
    size: int | None
    formulas: tuple[Expression, ...] | None
    function: Callable[[Any], Any] | None
    takes_number: bool = False

    @classmethod
    def read(cls, given: Any, name: str, dim: int, size: int | None = None, *, takes_number: bool = False) -> Self:
        """From a function, a number or a formula, or a list of `size` of the last two. x, y, z stand for x1, x2, x3."""
        if isinstance(given, cls):
            return given
        if callable(given):
            return cls(name, dim, size, None, given, takes_number)
        is_list = isinstance(given, Sequence | np.ndarray) and not isinstance(given, str)
        if (len(given) if is_list else None) != size and (is_list or size != 1):
            wanted = "one number or formula" if size is None else f"a list of {size} numbers or formulas"
            raise InputError(f"{name} must be a function or {wanted}, not {brief(given)}")
        parts = {f"{name}[{index}]": part for index, part in enumerate(given)} if is_list else {name: given}
        names = frozenset(coordinate_names(dim))
        return cls(name, dim, size, tuple(_formula(part, place, names) for place, part in parts.items()), None)

    @cached_property
    def constant(self) -> Floats | None:
        """The value, if it is known to be the same everywhere."""
        if self.formulas is None or any(formula.names for formula in self.formulas):
            return None
        return self._checked(np.zeros((1, self.dim)), -np.inf, np.inf)[0]

    @property
    def is_zero(self) -> bool:
        return self.constant is not None and not self.constant.any()

    def on(self, points: Floats, *, least: float = -np.inf, most: float = np.inf) -> Floats:
        """The values at each row of `points`. One that is not finite, or is out of range, is an error."""
        if not self.size and self.constant is not None and least <= self.constant <= most:
            return np.full(len(points), self.constant)
        return self._checked(points, least, most)

    def _checked(self, points: Floats, least: float, most: float) -> Floats:
        values = self.unchecked(points)
        is_good = np.isfinite(values) & (values >= least) & (values <= most)
        if not is_good.all():
            row = np.argwhere(~is_good)[0, 0]
            value = values[row]
            rule = "finite" if not np.isfinite(value).all() else f"at least {least:g}"
            rule = f"at most {most:g}" if np.isfinite(value).all() and (value > most).any() else rule
            raise InputError(f"{self.name} is {spell_point(value)} at {spell_point(points[row])}; it must be {rule}")
        return values

    def unchecked(self, points: Floats) -> Floats:
        values = np.empty((len(points), self.size or 1))
        if self.formulas is not None:
            coordinates = dict(zip(coordinate_names(self.dim), points.T, strict=True))
            for column, formula in enumerate(self.formulas):
                values[:, column] = formula.at(coordinates)
        else:
            with np.errstate(all="ignore"):
                is_few = len(points) <= _SPOT_CHECKS
                if is_few or not (self._fill_at_once(values, points) or self._fill_with_floats(values, points)):
                    for row, point in enumerate(points):
                        values[row] = self._at(point)
        return values if self.size else values[:, 0]

    def _at(self, point: Floats) -> Floats:
        assert self.function is not None
        try:
            given = self.function(float(point[0]) if self.takes_number else point.copy())
            values = np.asarray(np.nan if given is None else given).astype(np.float64, casting="unsafe").ravel()
        except Exception as error:
            raise InputError(f"{self.name} failed at {spell_point(point)}: {type(error).__name__}: {error}") from error
        if len(values) != (self.size or 1) or np.iscomplexobj(given):
            count = f"{self.size} real numbers" if (self.size or 1) > 1 else "one real number"
            raise InputError(f"{self.name} must give {count}, but at {spell_point(point)} it gave {brief(given)}")
        return values

    def _fill_with_floats(self, values: Floats, points: Floats) -> bool:
        """Far faster than `_at`, which is left to name the place and cause of anything odd."""
        assert self.function is not None
        try:
            given = np.array(list(map(self.function, points[:, 0].tolist() if self.takes_number else points.copy())))
            np.copyto(values, given.reshape(values.shape))
        except Exception:
            return False
        return True

    def _fill_at_once(self, values: Floats, points: Floats) -> bool:
        """Most functions of one point also work on rows of coordinates. Some, such as a norm, give nonsense there."""
        assert self.function is not None
        try:
            given = self.function(points[:, 0].copy() if self.takes_number else points.T.copy())
            columns = [given] if values.shape[1] == 1 else list(given)
            if any(np.size(column) != len(points) or np.iscomplexobj(column) for column in columns):
                return False
            values[:] = np.column_stack([np.ravel(column) for column in columns])
        except Exception:
            return False
        spots = np.arange(_SPOT_CHECKS) * (len(points) - 1) // (_SPOT_CHECKS - 1)
        expected = np.array([self._at(points[spot]) for spot in spots])
        return bool((np.abs(values[spots] - expected) <= 1e-13 * np.abs(expected).max()).all())


def spell_point(point: Any) -> str:
    parts = [f"{value:.10g}" for value in np.ravel(point)]
    return parts[0] if len(parts) == 1 else f"({', '.join(parts[:6] + ['...'] * (len(parts) > 6))})"


def _formula(given: Any, place: str, names: frozenset[str]) -> Expression:
    dim = len(names)
    letters = dict(zip("xyz", sorted(names), strict=False)) if dim <= 3 else {}
    formula = read_expression(given, place).given({a: Expression((Step("name", b),)) for a, b in letters.items()})
    for unknown in sorted(formula.names - names):
        known = ", ".join(letters) or f"x1 to x{dim}"
        raise InputError(f"{place}: {brief(formula.text)} uses {unknown}, which has no value; the point is {known}")
    return formula
