"""Holding an output against the oracle's, entry by entry."""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from decimal import Context, Decimal, DecimalException
from typing import Any, NamedTuple

import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.rationals import Rational, approximately, brief, exact

# No relative error can be taken of a true zero, so it may be missed by this much.
ZERO_ALLOWANCE = "1e-12"
# Far more digits and range than any expected value has. What underflows becomes 0.
_ROUNDED = Context(prec=50, Emin=-2000, Emax=2000)


class Mismatch(NamedTuple):
    """What is wrong with an output: one sentence, and the part in question as plain JSON values."""

    reason: str
    expected: Any = None
    got: Any = None


def spelled(expected: Any, digits: int) -> Any:
    """The oracle's output as JSON values, with each real number as a decimal string."""
    if isinstance(expected, dict):
        return {key: spelled(part, digits) for key, part in expected.items()}
    if isinstance(expected, np.ndarray | list | tuple):
        return [spelled(part, digits) for part in expected]
    if expected is None or isinstance(expected, int | np.integer | np.bool_):
        return np.asarray(expected).item()
    return "inf" if expected == math.inf else approximately(exact(expected), digits)


def abridged(got: Any, room: int = 20_000, depth: int = 6) -> Any:
    """An output as JSON values for a report, with real numbers as strings, and with about `room` entries at most."""
    if isinstance(got, dict | list):
        if not depth or len(got) > room:
            return _shown(got)
        parts = [
            abridged(part, room // len(got), depth - 1) for part in (got.values() if isinstance(got, dict) else got)
        ]
        return dict(zip((key[:100] for key in got), parts, strict=True)) if isinstance(got, dict) else parts
    return got if got is None or isinstance(got, int) else _shown(got) if isinstance(got, float) else str(got)[:100]


def compare(expected: dict[str, Any], output: Any, tolerance: str, optional: Collection[str] = ()) -> Mismatch | None:
    """`expected` is `spelled`. Its strings are met within the relative `tolerance`, and all else exactly."""
    if not isinstance(output, dict):
        return Mismatch(f"the output must be an object, not {_shown(output)}", expected, output)
    faults: list[tuple[Any, str]] = []
    for key, part in expected.items():
        if key in output:
            faults += _faults(part, output[key], key, exact(tolerance))
        elif key not in optional:
            faults.append((math.inf, f'the output has no "{key}"'))
    if not faults:
        return None
    others = f", the worst of {len(faults):,} faults" * (len(faults) > 1)
    return Mismatch(max(faults, key=lambda fault: fault[0])[1] + others, expected, output)


def _faults(expected: Any, got: Any, place: str, tolerance: Rational) -> Iterator[tuple[Any, str]]:
    """Each fault with its size, which is infinite where there is no error to measure."""
    if isinstance(expected, list):
        if not isinstance(got, list) or len(got) != len(expected):
            yield math.inf, f"{place} must be a list of {len(expected):,}, not {_shown(got)}"
            return
        for index, pair in enumerate(zip(expected, got, strict=True)):
            yield from _faults(*pair, f"{place}[{index}]", tolerance)
        return
    value = got if isinstance(got, bool) and isinstance(expected, bool) else read_number(got)
    if not isinstance(expected, str) or expected == "inf":
        if (got is not None) if expected is None else value != (math.inf if expected == "inf" else expected):
            yield math.inf, f"{place} is {_shown(got)}, not {_shown(expected)}"
        return
    true = exact(expected)
    if value is None or value == math.inf:
        yield math.inf, f"{place} is {_shown(got)}, not the number {approximately(true, 12)}"
    elif not true:
        if abs(value) > exact(ZERO_ALLOWANCE):
            yield 1, f"{place} is {approximately(value, 12)}, not 0"
    elif (error := abs(value / true - 1)) > tolerance:
        sides = f"{approximately(value, 12)}, not {approximately(true, 12)}"
        yield error, f"{place} is {sides} (relative error {approximately(error, 2)})"


def read_number(got: Any) -> Any:
    """A reply's number or string as a rational, or as positive infinity. None for anything else, such as NaN."""
    if isinstance(got, str | float) and str(got).strip().lower().removeprefix("+") in ("inf", "infinity"):
        return math.inf
    with suppress(InputError):
        return exact(got)
    if isinstance(got, str | Decimal):
        # Exact arithmetic gives fractions of any length, and rounding in many digits leaves specks such as 1e-6000.
        with suppress(DecimalException, InputError):
            numerator, slash, denominator = str(got).partition("/")
            return exact(_ROUNDED.divide(Decimal(numerator), Decimal(denominator if slash else 1)))
    return None


def _shown(got: Any) -> str:
    if isinstance(got, list | dict):
        return f"a list of {len(got):,}" if isinstance(got, list) else "an object"
    if got is None or isinstance(got, bool):
        return {None: "null", True: "true", False: "false"}[got]
    if isinstance(got, float):
        return "NaN" if math.isnan(got) else str(got)
    return "inf" if got == "inf" else f"{got:.12g}" if isinstance(got, Decimal) else brief(got)
