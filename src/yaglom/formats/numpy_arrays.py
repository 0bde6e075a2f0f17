"""The one matrix in a .npy or .npz file. Sizes and indices are checked before use, and nothing is unpickled."""

import lzma
import math
import tokenize
import zipfile
import zlib
from collections.abc import Callable
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from yaglom.formats.wording import listed
from yaglom.models.errors import InputError
from yaglom.models.limits import MAX_DENSE_STATES, MAX_STATES, MAX_TRANSITIONS, refuse_above
from yaglom.models.rationals import brief

_HEADER_READERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}
_BAD_HEADER = (KeyError, ValueError, TypeError, IndexError, SyntaxError, RecursionError, tokenize.TokenError)
_BAD_ARCHIVE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, OSError)
_KINDS = {"real numbers": "biuf", "whole numbers": "iu", "text": "SU"}
_CHUNK_BYTES = 1 << 24

type Shape = tuple[int, ...]


def read_npy(stream: IO[bytes]) -> np.ndarray:
    return _read_array(stream, "the array", "real numbers", _check_dense_shape)


def read_npz(stream: IO[bytes]) -> Any:
    """A lone dense array, or what `scipy.sparse.save_npz` wrote."""
    try:
        with zipfile.ZipFile(stream) as archive:
            names = archive.namelist()
            if {"format.npy", "shape.npy", "data.npy"} <= set(names):
                return _read_sparse(archive)
            if len(names) != 1:
                found = listed("array", [name.removesuffix(".npy") for name in names]) if names else "no array"
                raise InputError(f"the archive holds {found}; save the matrix alone")
            with archive.open(names[0]) as member:
                return read_npy(member)
    except InputError:
        raise
    except _BAD_ARCHIVE as error:
        raise InputError(f"not a .npz archive, or a damaged or truncated one ({error})") from None


def _read_array(stream: IO[bytes], name: str, contents: str, check_shape: Callable[[Shape], None]) -> np.ndarray:
    try:
        shape, by_columns, dtype = _HEADER_READERS[npy.read_magic(stream)](stream)
    except _BAD_HEADER:
        raise InputError(f"{name} has no valid .npy header") from None
    if any(isinstance(length, bool) or length < 0 for length in shape):
        raise InputError(f"{name} has the impossible shape {brief(shape)}")
    if dtype.kind not in _KINDS[contents] or not 0 < dtype.itemsize <= (64 if contents == "text" else 8):
        raise InputError(f"{name} must hold {contents}, of 64 bits at most, not {brief(str(dtype))}")
    check_shape(shape)
    # The buffer grows with what is really there, so a false claim of size allocates nothing.
    claimed, data = math.prod(shape) * dtype.itemsize, bytearray()
    while chunk := stream.read(min(_CHUNK_BYTES, claimed + 1 - len(data))):
        data += chunk
    if len(data) != claimed:
        fault = "is truncated" if len(data) < claimed else "is followed by more data"
        raise InputError(f"{name} {fault}: its shape {shape} takes {claimed:,} bytes")
    array = np.frombuffer(data, dtype).reshape(shape, order="F" if by_columns else "C")
    return array.astype(dtype.newbyteorder("="), copy=False)


def _check_square(shape: Shape) -> None:
    if len(shape) != 2 or shape[0] != shape[1] or shape[0] < 1:
        raise InputError(f"the matrix must be square and not empty, not of shape {brief(shape)}")


def _check_dense_shape(shape: Shape) -> None:
    _check_square(shape)
    refuse_above(MAX_DENSE_STATES, shape[0], "states in a dense matrix")


def _read_part(archive: zipfile.ZipFile, name: str, contents: str, dimensions: int) -> np.ndarray:
    def check_shape(shape: Shape) -> None:
        if len(shape) != dimensions:
            raise InputError(f"the array {name!r} cannot have the shape {brief(shape)}")
        refuse_above(2 * MAX_TRANSITIONS, math.prod(max(length, 1) for length in shape), f"entries in {name!r}")

    if f"{name}.npy" not in archive.namelist():
        raise InputError(f"the sparse matrix lacks its array {name!r}")
    with archive.open(f"{name}.npy") as member:
        return _read_array(member, f"the array {name!r}", contents, check_shape)


def _read_indices(archive: zipfile.ZipFile, name: str, allowed: range, dimensions: int = 1) -> np.ndarray:
    indices = _read_part(archive, name, "whole numbers", dimensions)
    for slot in np.flatnonzero((indices < allowed.start) | (indices >= allowed.stop)):
        raise InputError(f"{name}[{slot}] is {indices.flat[slot]}, outside {allowed.start} to {allowed.stop - 1}")
    return indices if indices.dtype == np.int32 else indices.astype(np.int64)


def _read_sparse(archive: zipfile.ZipFile) -> Any:
    layout = _read_part(archive, "format", "text", 0).tobytes().replace(b"\0", b"").decode("ascii", "replace")
    shape = tuple(_read_part(archive, "shape", "whole numbers", 1)[:3].tolist())
    _check_square(shape)
    size = shape[0]
    refuse_above(MAX_STATES, size, "states")
    if layout not in ("csr", "csc", "bsr", "coo", "dia"):
        raise InputError(f"the sparse format {brief(layout)} is unknown")
    data = _read_part(archive, "data", "real numbers", {"bsr": 3, "dia": 2}.get(layout, 1))
    if data.dtype.kind != "f":
        # Repeated entries add up, which would wrap around in a narrow integer type.
        data = data.astype(np.float64)
    elif data.dtype == np.float16:
        raise InputError("a sparse matrix cannot hold float16")
    if layout == "dia":
        parts: Any = (data, _read_indices(archive, "offsets", range(-size, size + 1)))
    elif layout != "coo":
        parts = _compressed_parts(archive, data, size)
    elif "coords.npy" in archive.namelist():
        parts = (data, tuple(_read_indices(archive, "coords", range(size), dimensions=2)[:3]))
    else:
        parts = (data, (_read_indices(archive, "row", range(size)), _read_indices(archive, "col", range(size))))
    try:
        return getattr(sparse, f"{layout}_array")(parts, shape=shape).tocsr()
    except (ValueError, TypeError) as error:
        raise InputError(f"the arrays do not make a {layout} matrix: {error}") from None


def _compressed_parts(archive: zipfile.ZipFile, data: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
    """SciPy's compiled loops trust these arrays, and its own checks let some bad ones through."""
    block = data.shape[1:] or (1, 1)
    if not all(length and size % length == 0 for length in block):
        raise InputError(f"blocks of shape {block} do not tile {size} states")
    indices = _read_indices(archive, "indices", range(size // block[1]))
    starts = _read_indices(archive, "indptr", range(len(indices) + 1))
    if len(starts) != size // block[0] + 1 or starts[0] or starts[-1] != len(indices) or (np.diff(starts) < 0).any():
        raise InputError(f"indptr must rise from 0 to {len(indices)} in {size // block[0]} steps")
    return data, indices, starts
