"""Chain files in every format. An intact one gives what was written; a damaged one, a sound chain or an error.

Where a damaged file is still in the plainest form of its format, a naive reader says what its jumps must be.
"""

import io
import json
from contextlib import suppress
from fractions import Fraction
from unittest.mock import patch

import numpy as np
from scipy import sparse

from tests.campaign.damage import damaged_bytes, damaged_json, damaged_text
from tests.formats.exact_rows import table
from yaglom import InputError, load, save
from yaglom.formats import printed

_MOST_STATES_COMPARED = 100


def _matrix(rng):
    """Sixteenths, which every format holds exactly. Each row sums to 1, or to 0 in a generator."""
    size, is_discrete = rng.randint(2, 4), rng.random() < 0.5
    matrix = np.array([[rng.choice([0, 1, 2, 4]) / 16 for _ in range(size)] for _ in range(size)])
    matrix[0, 1] = 3 / 16
    np.fill_diagonal(matrix, 0)
    np.fill_diagonal(matrix, is_discrete - matrix.sum(axis=1))
    return matrix, "discrete" if is_discrete else "continuous"


def _entries(matrix):
    return [(i, j, float(value)) for (i, j), value in np.ndenumerate(matrix) if value]


def _jumps(entries):
    jumps = {(int(i), int(j)): Fraction(value) for i, j, value in entries}
    return {pair: value for pair, value in jumps.items() if value and pair[0] != pair[1]}


def _try_file(rng, show, path, matrix, intact, damaged, naive):
    is_damaged = rng.random() < 0.95
    path.write_bytes(data := damaged if is_damaged else intact)
    show(f"{path.name}: {data!r}")
    try:
        # Half of the files take the way of large ones.
        with patch.object(printed, "SCANNED_FROM", rng.choice([0, printed.SCANNED_FROM])):
            chain = load(path)
    except InputError:
        if is_damaged:
            return "refused"
        raise
    if len(chain) > _MOST_STATES_COMPARED:
        return "read"
    rows = table(chain)
    assert min(map(min, rows)) >= 0
    assert not chain.is_discrete or {sum(row) for row in rows} == {1}
    save(chain, copy := path.with_name("copy.json"))
    assert table(load(copy)) == rows
    expected = None if is_damaged else _jumps(_entries(matrix))
    with suppress(Exception):
        expected = expected or _jumps(naive(data))
    if expected is None or "rescaled" in " ".join(chain.notes).lower():
        return "read"
    found = _jumps((i, j, Fraction(value)) for i, row in enumerate(rows) for j, value in enumerate(row[:-1]))
    assert found.keys() == expected.keys()
    # A row whose defect is within float rounding, as docs/formats.md defines it, is rescaled.
    rounding = 4 * len(rows) ** 0.5 * np.finfo(np.float32 if b"'<f4'" in data else float).eps
    assert all(abs(found[pair] / expected[pair] - 1) < rounding for pair in found)
    return "read right"


def _words(data, separator=None):
    lines = data.decode("ascii").splitlines()
    return [line.split(separator) for line in lines if line.strip() and line.strip()[0] not in "%#"]


def chain_json(rng, show, folder):
    def naive(data):
        decoded = json.loads(data, parse_float=str)
        return decoded["transitions"] if isinstance(decoded["states"], int) else None

    matrix, time = _matrix(rng)
    names = rng.choice([range(len(matrix)), ["a", "b", [1, "c"], 7]])
    moves = [[names[i], names[j], rng.choice([value, str(Fraction(value))])] for i, j, value in _entries(matrix)]
    states = len(names) if isinstance(names, range) else names[: len(matrix)]
    decoded = {"format": "yaglom-chain/1", "time": time, "states": states, "transitions": moves}
    decoded |= {"kill": [[names[0], "1e-400"]], "branch": [[names[1], 2]]} if time == "continuous" else {}
    files = json.dumps(decoded).encode(), damaged_json(rng, decoded)
    return _try_file(rng, show, folder / "chain.json", matrix, *files, naive)


def tables(rng, show, folder):
    def naive(data):
        rows = _words(data, separator)
        cells = [(i, j, Fraction(cell)) for i, row in enumerate(rows) for j, cell in enumerate(row)]
        return cells if {len(rows), *map(len, rows)} == {len(matrix)} else None

    (matrix, _), separator = _matrix(rng), rng.choice(",,;\t")
    spell = rng.choice([str, str, lambda value: str(Fraction(value)), lambda value: f"{100 * value}%"])
    rows, names = [list(map(spell, row)) for row in matrix.tolist()], ["a", "b c", '"d"', "é"][: len(matrix)]
    if has_names := rng.random() < 0.5:
        rows = [[name, *row] for name, row in zip(names, rows, strict=True)]
    if rng.random() < 0.5:
        rows = [["from"] * has_names + names, *rows]
    text = rng.choice(["\n", "\r\n"]).join(map(separator.join, rows))
    return _try_file(rng, show, folder / "chain.csv", matrix, text.encode(), damaged_text(rng, text).encode(), naive)


def matrix_market(rng, show, folder):
    def naive(data):
        return [(int(i) - 1, int(j) - 1, value) for i, j, value in _words(data)[1:]]

    matrix, _ = _matrix(rng)
    size, entries = len(matrix), [f"{i + 1} {j + 1} {value}" for i, j, value in _entries(matrix)]
    coordinates = ["coordinate real general", f"{size} {size} {len(entries)}", *entries]
    lines = rng.choice([coordinates, ["array real general", "% note", f"{size} {size}", *map(str, matrix.T.ravel())]])
    text = "%%MatrixMarket matrix " + "\n".join(lines)
    return _try_file(rng, show, folder / "chain.mtx", matrix, text.encode(), damaged_text(rng, text).encode(), naive)


def prism(rng, show, folder):
    matrix, time = _matrix(rng)
    entries = [f"{i} {j} {value}" for i, j, value in _entries(matrix) if value > 0]
    text = "\n".join([f"# Transitions ({time[0].upper()}TMC)", f"{len(matrix)} {len(entries)}", *entries])
    files = text.encode(), damaged_text(rng, text).encode()
    return _try_file(rng, show, folder / "chain.tra", matrix, *files, lambda data: _words(data)[1:])


def numpy(rng, show, folder):
    def naive(data):
        loaded = sparse.load_npz(io.BytesIO(data)).toarray() if layout else np.load(io.BytesIO(data))
        return _entries(loaded)

    (matrix, _), stream = _matrix(rng), io.BytesIO()
    if layout := rng.choice([None, None, "csr", "csc", "coo", "dia", "bsr"]):
        sparse.save_npz(stream, sparse.coo_array(matrix).asformat(layout), compressed=rng.random() < 0.5)
    else:
        np.save(stream, matrix.astype(rng.choice(["<f8", ">f8", "<f4"]), order=rng.choice("CF")))
    damaged = damaged_bytes(rng, intact := stream.getvalue())
    if layout and rng.random() < 0.7:
        # A checksum stops most damage to an archive, so change an array before it is packed.
        arrays, stream = dict(np.load(io.BytesIO(intact))), io.BytesIO()
        array = arrays[name := rng.choice(sorted(arrays))]
        scrambled = np.frombuffer(damaged_bytes(rng, array.tobytes()).ljust(array.nbytes), array.dtype, array.size)
        arrays[name] = rng.choice([scrambled.reshape(array.shape), array.ravel()[1:], array[None], array.astype("S")])
        np.savez(stream, **arrays)
        damaged = stream.getvalue()
    return _try_file(rng, show, folder / f"chain.np{'z' if layout else 'y'}", matrix, intact, damaged, naive)
