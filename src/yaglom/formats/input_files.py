"""Opening a user's file, and naming it in every complaint."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from yaglom.formats.output import FilePath
from yaglom.models.errors import InputError
from yaglom.models.limits import refuse_above

_JSON_ADVICE = "Save it as plain JSON in UTF-8"


@contextmanager
def reading(path: FilePath) -> Iterator[None]:
    """A failure to read or to understand the file becomes an `InputError` that begins with its name."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{os.fspath(path)}: cannot be read: {error.strerror or error}") from None
    except InputError as error:
        raise type(error)(f"{os.fspath(path)}: {error}") from None


def read_text(path: FilePath, most_bytes: int | None = None, advice: str = _JSON_ADVICE) -> str:
    with open(path, "rb") as stream:
        if most_bytes is not None:
            refuse_above(most_bytes, os.fstat(stream.fileno()).st_size, "bytes")
        return stream_text(stream, most_bytes, advice)


def stream_text(stream: IO[bytes], most_bytes: int | None, advice: str = _JSON_ADVICE) -> str:
    """The text, without a byte-order mark and with Unix line ends. `advice` is for what is not text."""
    if most_bytes is None:
        content = stream.read()
    else:
        # A pipe has no size until it is read.
        refuse_above(most_bytes, len(content := stream.read(most_bytes + 1)), "bytes or more")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line}: not UTF-8 text. {advice}") from None
    del content
    if "\0" in text:
        raise InputError(f"it holds a NUL character, so it is not UTF-8 text. {advice}")
    if not text or text.isspace():
        raise InputError("the file is empty")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
