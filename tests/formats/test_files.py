"""What holds for a file of any format."""

import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from yaglom.formats import load
from yaglom.models.chain import Chain
from yaglom.models.errors import InputError


def binary(writer, matrix):
    stream = io.BytesIO()
    writer(stream, matrix)
    return stream.getvalue()


MATRIX = np.array([[0.5, 0.25], [0, 1]])
SAMPLES = {
    "labelled.csv": b"Title\nx,b,a\na,0.25,0.5\nb,1,0\n",
    "plain.csv": b"33,3%;66,6%\n;1\n",
    "numbered.tsv": b"\t0\t1\n0\t-1\t1/2\n1\t0\t0\n",
    "coordinate.mtx": b"%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 0.5\n2 1 0.25\n",
    "array.mtx": b"%%MatrixMarket matrix array real general\n2 2\n0.5\n0\n0.25\n1\n",
    "model.tra": b"# Transitions (DTMC)\n2 2\n0 0 0.5 a\n0 1 0.5\n",
    "chain.json": b'{"format":"yaglom-chain/1","time":"discrete","states":["a",[1]],'
    b'"transitions":[["a",[1],0.5]],"kill":[["a","1/3"]]}',
    "dense.npy": binary(np.save, MATRIX),
    "sparse.npz": binary(sparse.save_npz, sparse.csr_array(MATRIX)),
}
PIECES = [bytes([byte]) for byte in b',;\t \n"#%-/.019e[]{}:a'] + [b"", b"nan", b"1e999999999", b"9" * 13, b"null"]
OPTIONS = st.fixed_dictionaries(
    {},
    optional={"time": st.sampled_from(["discrete", "continuous"]), "columns": st.booleans(), "rows": st.just("killed")},
)


@pytest.mark.parametrize("name", SAMPLES)
@given(data=st.data(), options=OPTIONS)
def test_a_damaged_file_gives_a_chain_or_an_input_error(read, name, data, options):
    contents = SAMPLES[name]
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(contents)))
        end = start + data.draw(st.sampled_from([0, 1, 1, 3, 1000]))
        contents = contents[:start] + data.draw(st.sampled_from(PIECES) | st.binary(max_size=2)) + contents[end:]
    with suppress(InputError):
        assert isinstance(read(contents, name, **options), Chain)


@pytest.mark.parametrize("name", SAMPLES)
def test_samples_load_and_junk_does_not(read, refusal, name):
    assert len(read(SAMPLES[name], name)) == 2
    assert refusal(b"", name) == "the file is empty"
    assert refusal(bytes(range(256)), name)


@pytest.mark.parametrize("name", ["chain.json", "array.mtx", "model.tra", "plain.csv"])
def test_text_with_another_suffix_is_known_by_its_opening(read, name):
    assert read(SAMPLES[name], "chain.txt").notes == read(SAMPLES[name], name).notes


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_other_encodings_are_refused(refusal, encoding):
    assert "not UTF-8" in refusal("é,b\n1,0\n0,1".encode(encoding))


@pytest.mark.parametrize("name", ["missing.csv", "missing.npz", ""])
def test_unreadable_paths(tmp_path, name):
    with pytest.raises(InputError, match="cannot be read"):
        load(tmp_path / name)


@pytest.mark.parametrize("options", [{"time": "rates"}, {"rows": "normalise"}])
def test_unknown_options(read, options):
    with pytest.raises(InputError, match="must be"):
        read("1", **options)
