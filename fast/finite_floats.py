"""Passing between a caller's numbers, exact values and floats, with no silent loss of range."""

import math
import sys
from typing import Any

import numpy as np

from yaglom.models.arguments import place_name
from yaglom.models.errors import AccuracyError, InputError
from yaglom.models.exact_input import as_array
from yaglom.models.rationals import Rational, exact, exact_at
from yaglom.models.sensitivities import Array

LEAST_FLOAT, GREATEST_FLOAT = sys.float_info.min, sys.float_info.max
_LEAST, _GREATEST = exact(LEAST_FLOAT), exact(GREATEST_FLOAT)
_FLOAT = np.dtype(np.float64)


def out_of_range(what: str) -> AccuracyError:
    return AccuracyError(f"{what} is outside the range of floats; the oracle's function of this name can hold it")


def rounded(value: Rational, what: str) -> float:
    if value and not _LEAST <= abs(value) <= _GREATEST:
        raise out_of_range(what)
    return float(value)


def is_float_array(given: Any) -> bool:
    return type(given) is np.ndarray and given.dtype == _FLOAT and given.size > 0


def unchecked_floats(given: Any, name: str) -> Array:
    """From numbers, fractions or strings. An array of floats is not copied, and may still hold NaN or infinity."""
    if is_float_array(given):
        return given
    array = np.array(given) if type(given) is float else as_array(given, name)
    if not array.size:
        raise InputError(f"{name} is empty")
    if array.dtype.kind in "fiu":
        return array.astype(np.float64, copy=False)
    places = ((place_name(name, place), entry) for place, entry in np.ndenumerate(array))
    return np.reshape([rounded(exact_at(entry, place), place) for place, entry in places], array.shape)


def finite_floats(given: Any, name: str) -> Array:
    array = unchecked_floats(given, name)
    if np.count_nonzero(np.isfinite(array)) < array.size:
        refuse_where(~np.isfinite(array), array, name, "is not a finite number")
    return array


def one_float(given: Any, name: str) -> float:
    if type(given) is float and math.isfinite(given):
        return given
    value = finite_floats(given, name)
    if value.ndim:
        raise InputError(f"{name} must be one number, not of shape {value.shape}")
    return float(value)


def refuse_where(is_bad: Any, values: Any, name: str, cause: str) -> None:
    if np.count_nonzero(is_bad):
        place = tuple(np.argwhere(is_bad)[0])
        raise InputError(f"{place_name(name, place)}: {values[place]} {cause}")


def read_points(given: Any, name: str) -> Array:
    """A flat list is one swarm in one dimension."""
    points = unchecked_floats(given, name)
    return points[:, None] if points.ndim == 1 else points


def read_two_swarms(**given: Any) -> tuple[Array, Array]:
    first, second = (read_points(finite_floats(points, name), name) for name, points in given.items())
    if first.ndim != 2 or first.shape != second.shape:
        raise InputError(f"{' and '.join(given)} must both have shape (N, d), not {first.shape} and {second.shape}")
    return first, second


def exactly(floats: Array) -> Array:
    return np.frompyfunc(exact, 1, 1)(floats)
