"""Matrix Market and PRISM files."""

import numpy as np
import pytest
from scipy import io, sparse

from tests.formats.exact_rows import fractions, notes, table
from yaglom.formats import load

COORDINATE = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize("form", [np.array, sparse.coo_array])
@pytest.mark.parametrize("text", [".5 .25 0 .25; .1 .2 .7 0; 0 0 1 0", ".5 .1 .4 0; .1 .6 .2 .1; .4 .2 0 .4"])
def test_what_scipy_writes(folder, form, text):
    io.mmwrite(folder / "scipy.mtx", form(np.array(fractions(text), dtype=float)[:, :3]))
    assert table(load(folder / "scipy.mtx")) == fractions(text)


def test_matrix_market_is_exact(read):
    chain = read(COORDINATE + "% note\n\n2 2 3\n1 1 -1\n1 2 1e-400\n2 1 0\n", "rates.txt")
    assert table(chain) == [[0, tiny := fractions("1e-400")[0][0], 1 - tiny], [0, 0, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 2 1\n1 1 1", "line 1: expected a banner"),
        ("%%MatrixMarket matrix coordinate pattern general\n1 1 1\n1 1", "not 'pattern'"),
        ("%%MatrixMarket matrix array real general\n2 2\n.5 .5\n.5 .5", "line 3: expected one value a line"),
        ("%%MatrixMarket matrix array real general\n20000 20000\n1", "is it truncated?"),
        ("%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 2 1\n2 1 1", "only one triangle"),
        (COORDINATE, "ends before"),
        (COORDINATE + "0 0 0", "no states"),
        (COORDINATE + "2 3 0", "line 2: the matrix must be square"),
        (COORDINATE + f"{10**12} {10**12} 1\n1 1 1", "line 2: 1,000,000,000,000 states is past the limit"),
        (COORDINATE + "2 2 2\n1 1 1", "line 2 announces 2 values, but the file holds 1"),
        (COORDINATE + "2 2 1\n0 1 1", "line 3: '0 1' are not two of the states 1 to 2"),
        (COORDINATE + "2 2 2\n1 1 .5\n1 1 .5", "line 4 gives the entry of line 3 again"),
        (COORDINATE + "2 2 1\n1 2 nan", "line 3: 'nan' is not a finite number"),
        (COORDINATE + "2 2 1\n1 2 -1", "line 3: '-1' is negative"),
        (COORDINATE + "2 2 3\n1 1 .333\n1 2 .6665\n2 1 1", "--rows rescale"),
    ],
)
def test_matrix_market_refusals(refusal, text, message):
    assert message in refusal(text, "bad.mtx")


def test_ctmc_with_actions_and_self_loops(read):
    chain = read("# Transitions (CTMC)\n2 3\n0 1 0.5 fail\n0 1 2 wear_out\n1 1 1\n", "model.tra")
    assert (chain.time, table(chain)) == ("continuous", fractions("0 2.5 0; 0 0 0"))
    assert "Self-loops" in notes(chain)


def test_a_deadlock_in_a_dtmc_absorbs(read):
    chain = read("# Transitions (DTMC)\n2 2\n0 0 1/3\n0 1 2/3\n", "model.tra")
    assert table(chain) == fractions("1/3 2/3 0; 0 1 0")


def test_prism_without_a_header(read, refusal):
    assert read("2 3\n0 0 .5\n0 1 .5\n1 1 1\n", "model.tra").time == "discrete"
    slow = "2 2\n0 1 .5\n1 1 1\n"
    assert "--continuous" in refusal(slow, "model.tra")
    assert table(read(slow, "model.tra", time="continuous")) == fractions("0 .5 0; 0 0 0")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("# Transitions (MDP)\n2 2 2\n0 0 1 1\n1 0 1 1", {}, "line 1: the model is of type 'MDP'"),
        ("2 2 2\n0 0 1 1\n1 0 1 1", {}, "mark an MDP"),
        ("2 2\n0 0 1 1\n1 0 1 1", {}, "line 2: expected two states and a value"),
        (f"{10**12} 1\n0 1 1", {}, "line 1: 1,000,000,000,000 states"),
        ("2 2\n0 1 1\n", {}, "is it truncated?"),
        ("2 1\n0 2 1\n", {}, "line 2: '0 2' are not two of the states 0 to 1"),
        ("# Transitions (CTMC)\n1 1\n0 0 -1", {}, "line 3: '-1' is negative"),
        ("# Transitions (CTMC)\n2 1\n0 1 1", {"time": "discrete"}, "leave out --discrete"),
        ("1 1\n0 0 1", {"columns": True}, "leave out --columns"),
    ],
)
def test_prism_refusals(refusal, text, options, message):
    assert message in refusal(text, "bad.tra", **options)
