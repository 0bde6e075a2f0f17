"""Writing files whole or not at all."""

import csv
import errno
import numbers
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Literal

from yaglom.models.errors import InputError

type FilePath = str | os.PathLike[str]

_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@]")
_NEGATIVE_NUMBER = re.compile(r"-(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)


@contextmanager
def atomic_write(path: FilePath, mode: Literal["w", "wb"] = "w") -> Iterator[IO[Any]]:
    """A stream of UTF-8 text or of bytes, which takes the place of `path` once the block ends without an error."""
    if mode not in ("w", "wb"):
        raise ValueError(f"mode must be 'w' or 'wb', not {mode!r}")
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A pipe or a device has no old contents to protect, and must not be replaced.
            with _open(path, mode) as stream:
                yield stream
        else:
            with _replacement(Path(os.path.realpath(path)), mode) as stream:
                yield stream
    except OSError as error:
        raise InputError(f"{os.fspath(path)}: cannot be written: {error.strerror or error}") from None


def write_csv(path: FilePath, header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a leading apostrophe; numbers never do."""
    with atomic_write(path, "w") as stream:
        writer = csv.writer(stream)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


@contextmanager
def _replacement(target: Path, mode: str) -> Iterator[IO[Any]]:
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    # Unlike `tempfile`, a plain `open` gives the permissions that the user's umask asks for.
    draft = target.with_name(f".yaglom-{secrets.token_hex(8)}.tmp")
    try:
        with _open(draft, mode.replace("w", "x")) as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _open(path: FilePath, mode: str) -> IO[Any]:
    return open(path, mode) if "b" in mode else open(path, mode, encoding="utf-8", newline="")


def _cell(value: Any) -> str:
    text = "" if value is None else str(value)
    if _FORMULA_START.match(text) and not (isinstance(value, numbers.Number) or _NEGATIVE_NUMBER.fullmatch(text)):
        return "'" + text
    return text
