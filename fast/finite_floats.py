"""Passing between a caller's numbers, exact values and floats, with no silent loss of range."""

import sys
from typing import Any

import numpy as np

from yaglom.models.errors import AccuracyError, InputError
from yaglom.models.rationals import Rational, exact, exact_at
from yaglom.models.sensitivities import Array, place_name

_LEAST, _GREATEST = exact(sys.float_info.min), exact(sys.float_info.max)


def out_of_range(what: str) -> AccuracyError:
    return AccuracyError(f"{what} is outside the range of floats; the oracle's function of this name can hold it")


def rounded(value: Rational, what: str) -> float:
    if value and not _LEAST <= abs(value) <= _GREATEST:
        raise out_of_range(what)
    return float(value)


def finite_floats(given: Any, name: str) -> Array:
    """Floats from numbers, fractions or strings. An array of floats is not copied."""
    try:
        array = np.asarray(given)
    except ValueError:
        raise InputError(f"{name}: the rows differ in length") from None
    if not array.size:
        raise InputError(f"{name} is empty")
    if array.dtype.kind not in "fiu":
        places = ((place_name(name, place), entry) for place, entry in np.ndenumerate(np.array(given, dtype=object)))
        return np.reshape([rounded(exact_at(entry, place), place) for place, entry in places], array.shape)
    array = array.astype(np.float64, copy=False)
    if not np.isfinite(array).all():
        place = tuple(np.argwhere(~np.isfinite(array))[0])
        raise InputError(f"{place_name(name, place)}: {array[place]} is not a finite number")
    return array


def exactly(floats: Array) -> Array:
    return np.frompyfunc(exact, 1, 1)(floats)
