"""SciPy's BLAS on parts of a row-major matrix, called from compiled code without a copy."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address
from threadpoolctl import ThreadpoolController

from yaglom.fast.arithmetic import compiled
from yaglom.models.entries import Floats


def _routine(name: str, arguments: int) -> Any:
    # A named symbol, unlike a ctypes pointer, lets numba cache the callers.
    binding.add_symbol(f"yaglom_{name}", get_cython_function_address("scipy.linalg.cython_blas", name))
    return types.ExternalFunction(f"yaglom_{name}", types.void(*[types.uintp] * arguments))


_dgemm, _dtrsm = _routine("dgemm", 13), _routine("dtrsm", 11)
_LETTERS = np.frombuffer(b"NLRU", dtype=np.uint8).copy()
_SIGNS = np.array([1.0, -1.0])


_controller = cache(ThreadpoolController)
_limiting = threading.Lock()


@contextmanager
def single_threaded() -> Iterator[None]:
    """For many small products, whose threads would spend longer waiting on one another than working."""
    # The limit is global, so only one caller at a time may set and restore it.
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limiting.release()


@compiled
def update_after_block(matrix: Floats, size: int, first: int, last: int, scratch: Any) -> None:
    """Finish a block step of LU, given the factors of the diagonal block from `first` to `last`.

    Fortran sees the transpose, so sides and triangles are swapped. `scratch` holds three 32-bit integers.
    """
    scratch[0], scratch[1], scratch[2] = last - first, size - last, size
    width, rest, stride = scratch.ctypes.data, scratch[1:].ctypes.data, scratch[2:].ctypes.data
    no, lower_or_left = _LETTERS.ctypes.data, _LETTERS[1:].ctypes.data
    right, upper_or_unit = _LETTERS[2:].ctypes.data, _LETTERS[3:].ctypes.data
    one, minus_one = _SIGNS.ctypes.data, _SIGNS[1:].ctypes.data
    block, beside = matrix[first * size + first :].ctypes.data, matrix[first * size + last :].ctypes.data
    below, corner = matrix[last * size + first :].ctypes.data, matrix[last * size + last :].ctypes.data
    _dtrsm(right, upper_or_unit, no, upper_or_unit, rest, width, one, block, stride, beside, stride)
    _dtrsm(lower_or_left, lower_or_left, no, no, width, rest, one, block, stride, below, stride)
    _dgemm(no, no, rest, rest, width, minus_one, beside, stride, below, stride, one, corner, stride)
