"""A user's Python function as it is now, ready for numba.

numba freezes the globals and closures that a function reads. So a snapshot copies them, and is reused only while they
keep their values. It travels to another process by value, and the helpers that it calls are snapshots too.
"""

import functools
import hashlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CellType, CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from yaglom.models.errors import InputError

_LIBRARIES = sys.stdlib_module_names | {"numba", "numpy", "scipy"}


@dataclass(frozen=True)
class _Copy:
    """Two copies with one `key` compile to the same code."""

    key: Any
    value: Any = field(compare=False)


def snapshot(function: Callable[..., Any], name: str) -> Any:
    """A numba dispatcher that checks its indices. It is the same object until something that it reads changes."""
    try:
        return _copy_function(function if _is_users(function) else lambda *given: function(*given), ()).value
    except (RecursionError, ImportError) as error:
        raise InputError(f"numba cannot compile {name}: {error}") from None


def _is_users(value: Any) -> bool:
    if isinstance(value, FunctionType | ModuleType):
        home = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
        return home.partition(".")[0] not in _LIBRARIES
    return is_jitted(value)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _copy_function(given: Any, callers: tuple[Any, ...]) -> _Copy:
    if given in callers:
        raise RecursionError(f"{given.__name__} calls itself; write it as a loop")
    function = given.py_func if is_jitted(given) else given
    names, callers = sorted(set(_names(function.__code__))), (*callers, given)
    read = {name: _copy(function.__globals__[name], names, callers) for name in names if name in function.__globals__}
    cells = [_copy(cell.cell_contents, names, callers) for cell in function.__closure__ or ()]
    defaults = _copy(function.__defaults__, names, callers)
    namespace = {"__name__": "yaglom_snapshot"} | {name: copy.value for name, copy in read.items()}
    closure = tuple(CellType(copy.value) for copy in cells)
    key = (function.__code__, tuple((name, copy.key) for name, copy in read.items()), *(c.key for c in cells))
    key = (*key, defaults.key)
    return _Copy(
        key, _dispatcher(_Copy(key, FunctionType(function.__code__, namespace, None, defaults.value, closure)))
    )


def _copy(value: Any, names: list[str], callers: tuple[Any, ...]) -> _Copy:
    if isinstance(value, LazyImportType):
        value = value.resolve()
    if isinstance(value, ModuleType) and _is_users(value):
        used = [name for name in names if hasattr(value, name) and not any(getattr(value, name) is c for c in callers)]
        parts = {name: _copy(getattr(value, name), names, (*callers, value)) for name in used}
        module = ModuleType(f"snapshot of {value.__name__}")
        vars(module).update({name: part.value for name, part in parts.items()})
        return _Copy(tuple((name, part.key) for name, part in parts.items()), module)
    if _is_users(value):
        return _copy_function(value, callers)
    if isinstance(value, np.ndarray):
        return _Copy((value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()), value.copy())
    if isinstance(value, tuple):
        items = [_copy(item, names, callers) for item in value]
        rebuild = getattr(type(value), "_make", tuple)
        return _Copy((type(value), *(item.key for item in items)), rebuild(item.value for item in items))
    # The cache keeps the value alive, so its id stays its own.
    return _Copy((type(value), repr(value) if isinstance(value, int | float | str | np.generic) else id(value)), value)


@functools.lru_cache(maxsize=256)
def _dispatcher(copy: _Copy) -> Any:
    return numba.njit(copy.value, boundscheck=True, nogil=True, error_model="numpy")
