"""The values that a tuned parameter may take."""

import bisect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, ROUND_HALF_EVEN, Context, Decimal
from itertools import islice
from typing import Any

import numpy as np

from yaglom.models.entries import Floats
from yaglom.models.errors import InputError
from yaglom.models.expressions import FUNCTIONS
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import Rational, approximately, brief, exact, exact_at

LARGEST_VALUE = 10**100
LARGEST_INTEGER = 10**15
MAX_LIST_LENGTH = 1_000_000


@dataclass(frozen=True)
class Axis:
    """An interval, or the rising `values` in it."""

    low: Rational
    high: Rational
    values: Sequence[Any] | None = None

    @property
    def is_logarithmic(self) -> bool:
        return bool(0 < 10 * self.low <= self.high)

    def along(self, share: Any) -> Any:
        """The point so far along the interval, for shares from 0 to 1."""
        low, high = float(self.low), float(self.high)
        found = low ** (1 - share) * high**share if self.is_logarithmic else low * (1 - share) + high * share
        return np.clip(found, low, high)

    def share(self, value: Any) -> Any:
        """The inverse of `along`."""
        low, high, at = (np.log(x) if self.is_logarithmic else x for x in (float(self.low), float(self.high), value))
        return np.clip((at - low) / (high - low), 0, 1) if low < high else 0 * at

    def speed(self, value: float) -> float:
        """The slope of `along` where it has this value."""
        return value * math.log(self.high / self.low) if self.is_logarithmic else float(self.high - self.low)

    def snapped(self, points: Floats) -> Floats:
        """The nearest allowed values."""
        if not isinstance(self.values, list):
            return points if self.values is None else np.rint(points)
        listed = np.array(self.values, dtype=float)
        return listed[np.searchsorted((listed[1:] + listed[:-1]) / 2, points)]

    def spread(self, shares: Floats) -> Floats:
        """Allowed values for uniform shares. Each value of a list is as likely as the next."""
        if isinstance(self.values, list):
            return np.array(self.values, dtype=float)[
                (shares * len(self.values)).astype(int).clip(0, len(self.values) - 1)
            ]
        return self.snapped(self.along(shares))

    def place(self, value: Any) -> int:
        """The position of the nearest of `values`."""
        values, wanted = self.values or (), exact(value)
        above = min(bisect.bisect_left(values, wanted), len(values) - 1)
        return min(max(above - 1, 0), above, key=lambda place: abs(values[place] - wanted))

    def nearest(self, value: Any, digits: int = 17) -> Rational:
        """An allowed value, which in an interval is a short decimal or an end."""
        if self.values is not None:
            return exact(self.values[self.place(value)])
        return min(max(to_digits(exact(value), digits), self.low), self.high)


def to_digits(value: Rational, digits: int, rounding: str = ROUND_HALF_EVEN) -> Rational:
    context = Context(prec=digits, rounding=rounding, Emin=MIN_EMIN, Emax=MAX_EMAX)
    return Rational(*context.divide(Decimal(int(value.numerator)), Decimal(int(value.denominator))).as_integer_ratio())


def spell_exactly(value: Rational) -> str:
    """A decimal, or a fraction if no short decimal is equal to it."""
    return approximately(value, 20) if to_digits(value, 20) == value else str(value)


def as_typed(value: Any) -> Any:
    """A float stands for its shortest decimal, so that 0.1 + 0.2 <= 0.3 holds as it does in a file."""
    return repr(float(value)) if isinstance(value, float | np.floating) and math.isfinite(value) else value


def read_mapping(given: Any, place: str, keys: Sequence[str] | None = None) -> dict[str, Any]:
    """Values by name, which must be among `keys` if there are any. None is empty."""
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        raise InputError(f"{place} must map names to values, not be {brief(given)}")
    if unknown := [key for key in given if keys is not None and key not in keys]:
        raise InputError(f"{place}: {brief(unknown[0])} is not one of {', '.join(keys or ['(none)'])}")
    return {key: value for key, value in given.items() if value is not None}


def read_list(given: Any, place: str, length: int | None = None) -> list[Any]:
    if not isinstance(given, list | tuple | range) and np.ndim(given) == 0:
        raise InputError(f"{place} must be a list, not {brief(given)}")
    # A range may be too long to list, or even to count.
    entries = list(islice(given, MAX_LIST_LENGTH + 1))
    refuse_above(MAX_LIST_LENGTH, len(entries), f"or more entries in {place}")
    if length is not None and len(entries) != length:
        raise InputError(f"{place} must have {length} entries, not {len(entries)}")
    return entries


def require_name(name: Any, place: str) -> None:
    if not isinstance(name, str) or not name.isidentifier() or name in (*FUNCTIONS, "pi"):
        raise InputError(f"{place}: {brief(name)} is a function or not a name; choose another")


def read_value(given: Any, place: str) -> Rational:
    value = exact_at(as_typed(given), place)
    if value and not 1 <= abs(value) * LARGEST_VALUE <= LARGEST_VALUE**2:
        raise InputError(f"{place}: {brief(given)} is outside the supported sizes of 1e-100 to 1e100")
    return value


def read_axes(ranges: Any, integers: Any, choices: Any) -> dict[str, Axis]:
    """N is a whole number wherever it is listed."""
    axes = {}
    for kind, group in (("ranges", ranges), ("integers", integers), ("choices", choices)):
        for name, given in read_mapping(group, kind).items():
            require_name(name, kind)
            place = f"{kind}.{name}"
            if name in axes:
                raise InputError(f"{place}: {name} is listed twice")
            values = [read_value(value, place) for value in read_list(given, place)]
            is_whole = kind == "integers" or name == "N"
            if is_whole and any(value.denominator != 1 or abs(value) > LARGEST_INTEGER for value in values):
                raise InputError(f"{place} must hold whole numbers of at most 1e15")
            if kind == "choices":
                if not values:
                    raise InputError(f"{place} is empty")
                axes[name] = Axis(min(values), max(values), sorted(set(values)))
            elif len(values) != 2 or values[0] >= values[1]:
                raise InputError(f"{place} must be a lower end and a higher one; single values go under choices")
            else:
                axes[name] = Axis(values[0], values[1], range(int(values[0]), int(values[1]) + 1) if is_whole else None)
    return axes
