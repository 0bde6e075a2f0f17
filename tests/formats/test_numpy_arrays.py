import io

import numpy as np
import pytest
from scipy import sparse

from tests.formats.exact_rows import fractions, notes, table

MATRIX = np.array([[0.5, 0.25], [0.125, 0.875]])
EXPECTED = fractions(".5 .25 .25; .125 .875 0")
CSR = {"format": b"csr", "shape": [2, 2], "data": [1.0, 1.0], "indices": [1, 0], "indptr": [0, 1, 2]}


def written(writer, *arguments, **keywords):
    stream = io.BytesIO()
    writer(stream, *arguments, **keywords)
    return stream.getvalue()


def claiming(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    return written(np.lib.format.write_array_header_1_0, header) + bytes(8)


@pytest.mark.parametrize("array", [MATRIX, np.asfortranarray(MATRIX), MATRIX.astype(">f8"), MATRIX.astype("f4")])
def test_dense(read, array):
    assert table(read(written(np.save, array), "a.npy")) == EXPECTED
    assert table(read(written(np.savez_compressed, P=array), "a.NPZ")) == EXPECTED


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dia", "bsr"])
@pytest.mark.parametrize("kind", ["array", "matrix"])
def test_sparse(read, layout, kind):
    chain = read(written(sparse.save_npz, getattr(sparse, f"{layout}_{kind}")(MATRIX)), "a.npz")
    assert table(chain) == EXPECTED
    assert "deficit of row 0 is read as killing" in notes(chain)


def test_meaning_is_judged_as_in_text(read, refusal):
    assert table(read(written(np.save, [[-3, 2], [1, -1]]), "a.npy")) == fractions("0 2 1; 1 0 0")
    assert table(read(written(np.save, [[75, 25], [50, 50]]), "a.npy")) == fractions(".75 .25 0; .5 .5 0")
    by_columns = written(np.save, [[0.75, 0.5], [0.25, 0.5]])
    assert "use --columns" in refusal(by_columns, "a.npy")
    assert table(read(by_columns, "a.npy", columns=True)) == fractions(".75 .25 0; .5 .5 0")
    assert "--continuous" in refusal(written(np.save, [[0, 2], [1, 0]]), "a.npy")
    assert "no print rounding" in refusal(by_columns, "a.npy", rows="rescale")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "empty"),
        (b"0.5,0.5", "no valid .npy header"),
        (written(np.save, MATRIX)[:-1], "truncated"),
        (written(np.save, MATRIX) * 2, "followed by more data"),
        (claiming((10**12, 10**12)), "past the limit"),
        (claiming((20_000, 20_000)), "truncated"),
        (written(np.save, np.ones((2, 3))), "must be square"),
        (written(np.save, MATRIX.astype(object)), "must hold real numbers"),
        (written(np.save, MATRIX.astype(complex)), "must hold real numbers"),
        (written(np.save, [[0, np.nan], [1, 0]]), "row 0, column 1: nan"),
        (written(np.save, [[np.nan, 1], [1, 0]]), "row 0, column 0: nan"),
        (written(np.save, [[0, -1], [1, 0]]), "row 0, column 1: -1.0 is negative"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_npy_refusals(refusal, contents, message):
    assert message in refusal(contents, "bad.npy")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"indices": [1, 2]}, "indices[1] is 2, outside 0 to 1"),
        ({"indices": [-1, 0]}, "indices[0] is -1"),
        ({"indices": [1.0, 0.5]}, "whole numbers"),
        ({"indptr": [0, 2, 0]}, "indptr must rise"),
        ({"data": [1.0]}, "do not make a csr matrix"),
        ({"shape": [10**12, 10**12]}, "past the limit"),
        ({"format": b"lil"}, "unknown"),
        ({"data": np.ones(2, dtype=np.float16)}, "float16"),
        ({"format": b"coo"}, "lacks its array 'row'"),
    ],
)
def test_sparse_refusals(refusal, changes, message):
    assert message in refusal(written(np.savez, **CSR | changes), "bad.npz")


def test_archive_refusals(refusal):
    assert "arrays 'Q' and 'kill'" in refusal(written(np.savez, Q=MATRIX, kill=[0, 1]), "bad.npz")
    assert "truncated" in refusal(written(np.savez, MATRIX)[:-30], "bad.npz")
