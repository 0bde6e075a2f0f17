"""Formulas and parameter points as the arguments of a statement."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.formulas import Formula, read_formula
from yaglom.models.rationals import Rational, brief, exact_at
from yaglom.models.sensitivities import (
    grid_shape,
    place_name,
    read_declared,
    read_formula_array,
    read_point,
    require_parameters,
)
from yaglom.models.verdicts import Comparison
from yaglom.oracle.checks.arguments import Array, Reader, Reading, Shape
from yaglom.oracle.checks.comparisons import is_true


@dataclass(frozen=True)
class ReadBy(Reader):
    """An argument that a function of its value and its name converts."""

    convert: Callable[[Any, str], Any]

    def read(self, value: Any, name: str, reading: Reading) -> Any:
        return self.convert(value, name)


class Formulas(Shape):
    def convert(self, given: Array, name: str, reading: Reading) -> Array:
        return read_formula_array(given, name, given.shape)


class Coordinates(Reader):
    """A point by name. It fixes the axis s, so that a later vector has one entry for each parameter, in order."""

    def read(self, value: Any, name: str, reading: Reading) -> dict[str, Rational]:
        point = read_point(value, name)
        reading.match(name, (len(point),), ("s",))
        return point


def _read_choices(given: Any, name: str) -> dict[str, list[Rational]]:
    require_parameters(given, name)
    for key, values in given.items():
        if not isinstance(values, list | tuple | range | np.ndarray) or not len(values):
            raise InputError(f"{name}[{key!r}] must be a list of values, not {brief(values)}")
    return {key: [exact_at(value, f"{name}[{key!r}]") for value in values] for key, values in given.items()}


def _read_box(given: Any, name: str) -> dict[str, list[Rational]]:
    box = _read_choices(given, name)
    for key, ends in box.items():
        if len(ends) != 2 or ends[0] >= ends[1]:
            raise InputError(f"{name}[{key!r}] must be a lower end and a higher one, not {brief(given[key])}")
    return box


type Point = Annotated[dict[str, Rational], Coordinates()]
type PerParameter = Annotated[Array, Shape("s")]
type Function = Annotated[Formula, ReadBy(read_formula)]
type Functions = Annotated[dict[str, Formula], ReadBy(read_declared)]
type FunctionVector = Annotated[Array, Formulas("q")]
type FunctionMatrix = Annotated[Array, Formulas("q", "q")]
type Choices = Annotated[dict[str, list[Rational]], ReadBy(_read_choices)]
type Box = Annotated[dict[str, list[Rational]], ReadBy(_read_box)]


def _each(formulas: Any, action: Callable[[Formula], Any]) -> Any:
    entries = list(formulas.values()) if isinstance(formulas, Mapping) else formulas
    return np.frompyfunc(action, 1, 1)(np.array(entries, dtype=object))


def values_at(formulas: Any, point: Mapping[str, Any]) -> Any:
    """The value of a formula, or the array of the values of several."""
    return _each(formulas, lambda formula: formula.at(point))


def partials_at(formulas: Any, point: Mapping[str, Rational], name: str) -> Any:
    return _each(formulas, lambda formula: formula.partial(name).at(point))


def gradients_at(formulas: Any, point: Mapping[str, Rational]) -> Array:
    """The partial derivatives by the rules of calculus, along a new last axis."""
    return np.stack([np.array(partials_at(formulas, point, name), dtype=object) for name in point], axis=-1)


def differentiable(point: Mapping[str, Rational], *formulas: Any) -> Comparison:
    """A quotient of polynomials is smooth near every point at which it has a value."""
    try:
        for group in formulas:
            values_at(group, point)
    except ZeroDivisionError:
        return is_true(False)
    return is_true(True)


def grid_points(P: Mapping[str, Any], name: str = "P") -> Iterator[tuple[tuple[int, ...], dict[str, Rational]]]:
    """Each place in a grid of parameters, with the exact point there."""
    shape = grid_shape(P, 1, name)
    axes = {key: np.broadcast_to(np.array(values, dtype=object), shape) for key, values in P.items()}
    for place in np.ndindex(shape):
        yield place, {key: exact_at(axis[place], place_name(f"{name}[{key!r}]", place)) for key, axis in axes.items()}
