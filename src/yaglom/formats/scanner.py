"""A compiled pass over a large text, which finds its fields and reads those that are plain decimals.

It knows no format and refuses nothing. Whatever it does not recognise is left to the format's reader.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from yaglom.models.caching import cached_njit
from yaglom.models.decimals import MOST_DIGITS, MOST_POWER, Decimals
from yaglom.models.entries import Indices, Mask

# The kinds of field. From WHOLE on they are numbers: digits alone, others without a point, and those with one.
OTHER, NAME, WHOLE, POINTLESS, POINTED = range(5)

_LONGEST_NUMBER = 1_000
_TAB, _NEWLINE, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _LOWER_E, _UPPER_E = b"\t\n +-.0eE"
_NUMBER_LETTERS = re.compile(rb"[-+.\deE]+")
_IN_NAME = np.array([code < 128 and f"_{chr(code)}".isidentifier() for code in range(256)])


@dataclass(frozen=True, eq=False)
class Fields:
    """The fields of line k, counted from 0, are those from `firsts[k]` to `firsts[k + 1]`."""

    content: bytes
    firsts: Indices
    offsets: Indices
    kinds: NDArray[np.uint8]
    values: Decimals

    @classmethod
    def scan(cls, text: str, separator: str = " ") -> Self:
        """A space for a separator stands for any run of spaces and tabs."""
        content = text.encode()
        content += b"" if content.endswith(b"\n") else b"\n"
        codes = np.frombuffer(content, np.uint8)
        lines, most = _count_ends(codes, ord(separator))
        firsts, offsets = np.zeros(lines + 1, np.int64), np.empty(most, np.uint32 if len(codes) < 2**32 else np.int64)
        kinds, signs, digits, powers = (np.empty(most, kind) for kind in (np.uint8, np.int8, np.uint64, np.int16))
        _scan(codes, ord(separator), firsts, offsets, kinds, signs, digits, powers)
        found = slice(firsts[-1])
        return cls(content, firsts, offsets[found], kinds[found], Decimals(signs, digits, powers)[found])

    @classmethod
    def one_each(cls, texts: Collection[str]) -> Self | None:
        """A field for each of the texts, or None if one of them is not a single field."""
        fields = cls.scan("\n".join(texts))
        return fields if len(texts) == len(fields.kinds) == len(fields.firsts) - 1 else None

    def opens_with(self, fields: Indices, letter: str) -> Mask:
        return np.frombuffer(self.content, np.uint8)[self.offsets[fields]] == ord(letter)


def number_at(content: bytes, offset: int) -> str:
    """The text of a field that is a number."""
    return next(_NUMBER_LETTERS.finditer(content, offset))[0].decode()


@cached_njit(nogil=True)
def _count_ends(codes: Any, separator: int) -> tuple[int, int]:
    """The number of lines, and a bound on the number of fields."""
    lines = ends = 0
    for at in range(len(codes)):
        lines += codes[at] == _NEWLINE
        ends += (codes[at] <= _SPACE) | (codes[at] == np.uint8(separator))
    return lines, ends


@cached_njit(nogil=True)
def _scan(
    codes: Any, separator: int, firsts: Any, offsets: Any, kinds: Any, signs: Any, digits: Any, powers: Any
) -> None:
    """The last code is a newline, which ends every inner loop. Unsigned indices spare a test of their sign."""
    one, ten, zero = np.uint64(1), np.uint64(10), np.uint64(_ZERO)
    at = field = line = np.uint64(0)
    by_blanks = separator == _SPACE
    blank = _TAB if by_blanks else _SPACE
    while at < np.uint64(len(codes)):
        while codes[at] == _SPACE or codes[at] == blank:
            at += one
        start, sign = at, -1 if codes[at] == _MINUS else 1
        at += np.uint64((codes[at] == _MINUS) | (codes[at] == _PLUS))
        body, value, power, kind = at, np.uint64(0), 0, WHOLE if at == start else POINTLESS
        while codes[at] - zero < ten:
            value = value * ten + (codes[at] - zero)
            at += one
        count = np.int64(at - body)
        if codes[at] == _POINT:
            at += one
            fraction, kind = at, POINTED
            while codes[at] - zero < ten:
                value = value * ten + (codes[at] - zero)
                at += one
            power = -int(np.int64(at - fraction))
            count -= power
        is_number = count > 0
        while count > MOST_DIGITS and (codes[body] == _ZERO or codes[body] == _POINT):
            count -= codes[body] == _ZERO
            body += one
        if is_number and (codes[at] == _LOWER_E or codes[at] == _UPPER_E):
            at += one
            direction, exponent, kind = -1 if codes[at] == _MINUS else 1, 0, max(kind, POINTLESS)
            at += np.uint64((codes[at] == _MINUS) | (codes[at] == _PLUS))
            is_number = codes[at] - zero < ten
            while codes[at] - zero < ten and exponent <= MOST_POWER:
                exponent = exponent * 10 + int(np.int64(codes[at] - zero))
                at += one
            is_number &= exponent <= MOST_POWER
            power += direction * exponent
        if not (is_number and count <= MOST_DIGITS and abs(power) <= MOST_POWER and at - start < _LONGEST_NUMBER):
            kind = OTHER
            if at == start and _IN_NAME[codes[at]]:
                kind = NAME
                while _IN_NAME[codes[at]]:
                    at += one

        while not by_blanks and codes[at] == _SPACE:
            at += one
        while codes[at] != separator and codes[at] != _NEWLINE and not (by_blanks and codes[at] == _TAB):
            kind = OTHER
            at += one
        if at > start or not by_blanks:
            offsets[field], kinds[field], digits[field], powers[field] = start, kind, value, power
            signs[field] = sign if value else 0
            field += one
        if codes[at] == _NEWLINE:
            line += one
            firsts[line] = field
        at += one
