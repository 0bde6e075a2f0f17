"""Small random changes to text, bytes and decoded JSON."""

import copy
import json
import re

NUMBERS = ["0", "-0", "1", "-1", "2", "0.5", "1e-400", "1e400", "1e-320", "1e308", "1e99999999999", "1/3", "1/0", "0/0"]
NUMBERS += [
    "nan",
    "NaN",
    "inf",
    "-Infinity",
    "1_0",
    "0x10",
    "٣",
    "²",
    "½",
    "1e",
    ".",
    "50%",
    "1,5",
    "9" * 19,
    "9" * 5000,
]
WORDS = [
    *" \t\n\r\0\"',;:|#%()[]{}+-*/^=<>\\.e",
    "\ufeff",
    "\u2028",
    "\x1b[2J",
    "é",
    "**",
    "->",
    "x",
    "y",
    "pi",
    "log(",
]
VALUES = [
    None,
    True,
    False,
    "",
    " ",
    "x",
    "x9",
    "é\x1b",
    "\ud800",
    [],
    {},
    [[]],
    [None],
    [0, 0],
    [[1], [1, 2]],
    {"x": 1},
]
VALUES += [0, -1, 1, 2, 3, 0.5, -0.5, 1e-300, 1e300, 5e-324, 10**19, 10**400, float("nan"), float("inf"), *NUMBERS]
VALUES += ["9^9^9", "1/x", "log(0)", "sqrt(-1)", "(" * 2000, "1e4000", "-1e4000", "1e-4000"]


def damaged_text(rng, text):
    for _ in range(rng.choice([1, 1, 2, 4])):
        parts = rng.choice([re.findall(r"[\w.]+|\W", text), text.splitlines(keepends=True), list(text)]) or [""]
        here, there = rng.randrange(len(parts)), rng.randrange(len(parts))
        word = rng.choice(rng.choice([NUMBERS, WORDS]))
        parts[here] = rng.choice(["", word, word, parts[here] + word, parts[here] * 2, parts[there]])
        text = "".join(parts[: here + 1] if rng.random() < 0.05 else parts)
    return text


def damaged_bytes(rng, data):
    data, place = bytearray(data), rng.randrange(len(data))
    new = rng.choice([rng.randbytes(rng.randint(1, 4)), b"\xff" * 4, b"\0", rng.choice(NUMBERS[:20]).encode()])
    data[place : place + rng.choice([len(new), len(new), len(new), 0, len(data)])] = new
    return bytes(data)


def damaged_value(rng, value):
    """With one part replaced, dropped, repeated or wrapped. Shallow parts are as likely as deep ones."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return copy.deepcopy(rng.choice(VALUES)) if rng.random() < 0.85 else rng.choice([[value], str(value)])
    value = copy.copy(value)
    keys = list(value) if isinstance(value, dict) else range(len(value))
    key, luck = rng.choice(keys), rng.random()
    if luck < 0.08:
        del value[key]
    elif luck < 0.12:
        value[key] = value[rng.choice(keys)]
    elif luck < 0.16 and isinstance(value, list):
        value.append(value[key])
    elif luck < 0.16:
        value[damaged_text(rng, key)] = value.pop(key)
    elif luck < 0.5 and isinstance(value[key], str):
        value[key] = damaged_text(rng, value[key])
    else:
        value[key] = damaged_value(rng, value[key])
    return value


def damaged_json(rng, value):
    """The bytes of a file. Most are still valid JSON, so that they reach what lies behind the decoder."""
    luck = rng.random()
    if luck < 0.02:
        return damaged_bytes(rng, json.dumps(value).encode())
    if luck < 0.15:
        return damaged_text(rng, json.dumps(value)).encode()
    for _ in range(rng.choice([1, 1, 1, 2])):
        value = damaged_value(rng, value)
    return json.dumps(value).encode()
