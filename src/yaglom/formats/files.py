"""Loading a chain from a file in any format, and saving one."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from yaglom.formats.chain_json import FORMAT, chain_json_pieces, read_chain_json
from yaglom.formats.float_matrix import float_chain
from yaglom.formats.input_files import read_text, reading
from yaglom.formats.json_text import decode_json
from yaglom.formats.matrix_market import read_matrix_market
from yaglom.formats.numpy_arrays import read_npy, read_npz
from yaglom.formats.options import Options, RowChoice
from yaglom.formats.output import FilePath, atomic_write
from yaglom.formats.prism import read_prism
from yaglom.formats.table import read_table
from yaglom.models.chain import Chain
from yaglom.models.entries import Time
from yaglom.models.errors import InputError
from yaglom.models.queries import read_chain
lazy from yaglom.formats.model_json import model_from_object

type TextReader = Callable[[str, Options], Any]


def _read_json(text: str, options: Options) -> Any:
    decoded = decode_json(text)
    if not (isinstance(decoded, dict) and str(decoded.get("format")).startswith("yaglom-model/")):
        return read_chain_json(decoded, options)
    if options != Options():
        raise InputError("a model file is not a matrix, so leave out the options for reading one")
    return model_from_object(decoded)


_BINARY_READERS = {".npy": read_npy, ".npz": read_npz}
_TEXT_READERS: dict[str, TextReader] = {
    ".json": _read_json,
    ".mtx": read_matrix_market,
    ".tra": read_prism,
    ".csv": read_table,
    ".tsv": read_table,
}
_OPENINGS: dict[str, TextReader] = {
    r'\s*\{\s*"': _read_json,
    r"\s*%%MatrixMarket": read_matrix_market,
    r"\s*# Transitions \(": read_prism,
}
_ADVICE = "Save a table as CSV in UTF-8; the binary formats are .npy and .npz"


def load(path: FilePath, *, time: Time | None = None, columns: bool = False, rows: RowChoice | None = None) -> Any:
    """The chain in a yaglom-chain/1, CSV, TSV, Matrix Market, PRISM .tra, .npy or .npz file, or the model in a
    yaglom-model/1 file.

    `time` says whether a matrix holds probabilities ("discrete") or rates ("continuous"), and `columns` that each of
    its columns holds the moves out of one state. `rows` says whether a row whose deficit could be the rounding of its
    digits is rescaled ("rescale") or loses that mass ("killed"). The chain's `notes` tell how the file was read.
    A malformed or ambiguous file raises `InputError`.
    """
    options = Options(time, columns, rows)
    with reading(path):
        return _read(Path(path), options)


def save(chain: Chain, path: FilePath) -> None:
    """Write `chain` exactly, as yaglom-chain/1. If that fails, a file already at `path` stays as it was."""
    read_chain(chain)
    suffix = Path(path).suffix.lower()
    if suffix != ".json" and suffix in _TEXT_READERS.keys() | _BINARY_READERS.keys():
        raise InputError(f"{os.fspath(path)}: a chain is saved as {FORMAT}, so name the file .json, not {suffix}")
    with atomic_write(path, "wb") as stream:
        stream.writelines(chain_json_pieces(chain))


def _read(path: Path, options: Options) -> Any:
    suffix = path.suffix.lower()
    if suffix in _BINARY_READERS:
        with path.open("rb") as stream:
            if not stream.peek(1):
                raise InputError("the file is empty")
            return float_chain(_BINARY_READERS[suffix](stream), options)
    text = read_text(path, advice=_ADVICE)
    by_opening = (reader for opening, reader in _OPENINGS.items() if re.match(opening, text))
    return (_TEXT_READERS.get(suffix) or next(by_opening, read_table))(text, options)
