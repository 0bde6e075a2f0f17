"""JSON text, decoded without losing a digit or a key."""

import json
from collections import Counter
from decimal import Decimal, InvalidOperation
from typing import Any

from yaglom.models.errors import InputError
from yaglom.models.rationals import brief


def decode_json(text: str, as_text: bool = False) -> Any:
    """The object in `text`. A number with a point or an exponent becomes a `Decimal`, or `as_text` a string.

    The standard parser is used because it names the line of a fault and can see a repeated key.
    """
    decimal, constant = (str, str) if as_text else (Decimal, float)
    try:
        return json.loads(text, parse_float=decimal, parse_constant=constant, object_pairs_hook=without_repeats)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        cut = "; is it truncated?" if error.pos >= len(text.rstrip()) or "Unterminated" in error.msg else ""
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise InputError(f"line {error.lineno}, column {error.colno}: not valid JSON ({cause}){cut}") from None
    except ValueError, InvalidOperation:
        raise InputError("a JSON number has too many digits, or too large an exponent") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise InputError(f"the key {brief(Counter(key for key, _ in pairs).most_common(1)[0][0])} appears twice")
    return members


def require_format(decoded: Any, expected: str) -> None:
    """The version is checked before the keys, because a later one may well have keys that this one lacks."""
    if not isinstance(decoded, dict) or "format" not in decoded:
        raise InputError(f'expected a JSON object with "format": "{expected}"')
    if (found := decoded["format"]) != expected:
        later = isinstance(found, str) and found.startswith(expected.partition("/")[0] + "/")
        advice = "; a newer yaglom may read it" if later else ""
        raise InputError(f"format: this version of yaglom reads {expected!r}, not {brief(found)}{advice}")
