"""numba's `njit`, with a cache on disk that a read-only folder or a full disk cannot turn into an error."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numba.cpython.hashing  # Cached code may link to the symbols that this defines.
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from yaglom.models.interrupts import keep_interrupts

keep_interrupts()


@cache
def _digest_of_sources() -> bytes:
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted([*(package / "fast").rglob("*.py"), *(package / "models").glob("*.py")]):
        digest.update(path.read_bytes())
    return digest.digest()


class _OptionalCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # numba looks only at the function's own file, so after an upgrade it would run the old code of a callee.
        self._cache_file._source_stamp = (self._cache_file._source_stamp, _digest_of_sources())

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all that it can compile, which is a fifth of a short run. A miss still does."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:
            # The index is written first, and may now point at the code of an older version.
            with suppress(OSError):
                os.unlink(self._cache_file._index_path)


def cached_njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit(cache=True, **options)`. With nowhere to write, each process compiles for itself."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(**options)(function)
        with suppress(RuntimeError):
            dispatcher._cache = _OptionalCache(function)
        return dispatcher

    return decorate
