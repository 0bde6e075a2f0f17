"""What goes into a request: JSON whose numbers are exact, and chains in one plain form."""

import json
import numbers
from collections.abc import Mapping
from decimal import Context, Decimal
from typing import Any

import gmpy2
import msgspec
import numpy as np

from yaglom.formats.chain_json import FORMAT
from yaglom.models.chain import Chain
from yaglom.models.entries import Floats
from yaglom.models.errors import InputError
from yaglom.models.rationals import Rational, approximately, exact

_ORDINARY_BITS = 16
_EXTREME_DIGITS = 17
_ENCODER = msgspec.json.Encoder(decimal_format="number")


def encode(message: Any) -> str:
    """One line of JSON. A float or a rational is written with all its digits, and always with a point or exponent."""
    return _ENCODER.encode(_plain(message)).decode()


def _plain(value: Any) -> Any:
    if isinstance(value, Chain):
        return _plain(chain_input(value, extreme=True))
    if isinstance(value, Mapping):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if value is None or isinstance(value, str | int):
        return value
    rational = exact(value)
    numerator, denominator = int(rational.numerator), int(rational.denominator)
    if pow(10, denominator.bit_length(), denominator):
        raise InputError(f"{rational} has no finite decimal form, so a request cannot hold it")
    context = Context(prec=numerator.bit_length() + denominator.bit_length())
    decimal = context.divide(numerator, denominator).normalize(context)
    is_written_whole = denominator == 1 and (abs(numerator) < 10**16 or numerator % 10)
    return Decimal(f"{numerator}.0") if is_written_whole else decimal


def reals(**values: Any) -> dict[str, Any]:
    """Numbers, strings such as "1/4" and nested lists of them as rationals, which are written as real numbers."""

    def real(value: Any) -> Any:
        return [real(part) for part in value] if isinstance(value, list) else exact(value)

    return {name: real(value) for name, value in values.items()}


def encode_reply(reply: Any) -> str:
    """A Python function's answer as JSON. Arrays become lists, and numbers that no float can hold become strings."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic) and not isinstance(value, np.longdouble | np.clongdouble):
            return value.tolist()
        return int(value) if isinstance(value, numbers.Integral) else str(value)

    return json.dumps(reply, default=plain, separators=(",", ":"))


def chain_input(chain: Chain, *, extreme: bool = False) -> dict[str, Any]:
    """A chain as requests hold it. Its values are rounded: to short doubles, or if `extreme` to 17 digits.

    In discrete time the diagonal is listed, and the largest value of each row makes its sum with `kill` exactly 1.
    """
    rounded = _to_digits if extreme else _to_bits
    transitions, kill, branch = [], [], []
    for state in range(len(chain)):
        row = chain.row(state)
        given = {**row.jumps, state: row.stay if chain.is_discrete else 0, -1: row.kill}
        values = {target: rounded(given[target]) for target in sorted(given) if given[target]}
        if chain.is_discrete:
            values[max(values, key=values.__getitem__)] += 1 - sum(values.values())
        kill += [[state, values.pop(-1)]] if row.kill else []
        branch += [[state, rounded(row.branch)]] if row.branch else []
        transitions += [[state, target, value] for target, value in values.items()]
    described = {"format": FORMAT, "time": chain.time, "states": len(chain), "transitions": transitions, "kill": kill}
    return described | ({"branch": branch} if branch else {})


def _to_bits(value: Rational) -> Rational:
    return gmpy2.mpq(gmpy2.mpfr(value, _ORDINARY_BITS))


def _to_digits(value: Rational) -> Rational:
    return exact(approximately(value, _EXTREME_DIGITS))


def chain_arrays(chain: Mapping[str, Any]) -> tuple[Floats, Floats, Floats]:
    """The chain of a request as arrays of floats: the matrix of transitions, `kill` and `branch`.

    In continuous time the matrix has a zero diagonal.
    """
    size = chain["states"]
    matrix, kill, branch = np.zeros((size, size)), np.zeros(size), np.zeros(size)
    for source, target, value in chain["transitions"]:
        matrix[source, target] = value
    for name, vector in (("kill", kill), ("branch", branch)):
        for state, value in chain.get(name, ()):
            vector[state] = value
    return matrix, kill, branch
