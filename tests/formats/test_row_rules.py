from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.exact_rows import fractions, notes, table
from yaglom.formats.printed import print_rounding, read_values
from yaglom.models.rationals import exact

THIRDS = ".333,.333,.333\n.5,.25,.25\n.25,.25,.5"


@pytest.mark.parametrize(
    ("text", "rounding"),
    [
        *[(text, "0") for text in ("0.5", "0.00005", "0.000", "1", "200", "5e-3", "50%", "12/37")],
        ("0.333", ".0005"),
        ("0.50", ".005"),
        ("-1.25E2", ".5"),
        ("33.3%", ".0005"),
    ],
)
def test_print_rounding(text, rounding):
    assert print_rounding(text) == Fraction(rounding)


@given(st.from_regex(r"[+-]?[0-9]{1,20}(\.[0-9]{0,20})?([eE][+-]?[0-9]{1,3})?", fullmatch=True))
def test_decimals_are_read_exactly(text):
    assert read_values([text], str, exact)[0] == Fraction(text)


def test_a_defect_within_float_rounding_is_zero(read):
    chain = read("0.3333333333333333,0.6666666666666666\n0.30000000000000004,0.7")
    assert table(chain)[0] == fractions("1/3 2/3 0")[0]
    assert sum(table(chain)[1][:2]) == 1
    assert "rows 0 and 1 is within float rounding" in notes(chain)


def test_tiny_exits_survive(read):
    row = read(".5,.5,0,0\n.5,.5,1e-20,3e-20\n0,0,1,0\n0,0,0,1").row(1)
    assert row.jumps[3] == 3 * row.jumps[2] == Fraction(3, 10**20 + 4)
    assert row.kill == 0


def test_rounded_rows_are_ambiguous(read, refusal):
    message = refusal(THIRDS)
    for part in ("row 0 (line 1)", "0.001", "--rows rescale", "--rows killed", 'rows="killed"'):
        assert part in message
    assert table(read(THIRDS, rows="rescale"))[:1] == fractions("1/3 1/3 1/3 0")
    assert table(read(THIRDS, rows="killed"))[:1] == fractions(".333 .333 .333 .001")


@pytest.mark.parametrize("evidence", [".334,.334,.333", "0,0,1"])
def test_rounded_rows_are_rescaled_on_evidence(read, evidence):
    chain = read(f".333,.333,.333\n.5,.25,.25\n{evidence}")
    assert table(chain)[:1] == fractions("1/3 1/3 1/3 0")
    assert not chain.entries.kill.nonzero.any()
    assert "Rescaled row" in notes(chain)


def test_an_absorbing_state_is_no_evidence_beside_killing(refusal):
    assert "--rows rescale" in refusal(".333,.333,.333\n.5,.2,.1\n0,0,1")


def test_each_row_is_judged_by_itself(read):
    text = ".334,.334,.333\n.5,.2,.1\n.333,.333,.333"
    assert [row[-1] for row in table(read(text))] == [0, Fraction(1, 5), 0]
    assert [row[-1] for row in table(read(text, rows="killed"))] == [0, Fraction(1, 5), Fraction(1, 1000)]
    assert "deficit of row 1 is read as killing" in notes(read(text))


def test_a_defect_equal_to_the_rounding_is_killing(read):
    assert read(".55,.44\n0,1").row(0).kill == Fraction(1, 100)


@pytest.mark.parametrize("rows", [None, "rescale", "killed"])
def test_too_much_mass(refusal, rows):
    message = refusal(".5,.500005,0\n.5,.499999,.000001\n0,0,1", rows=rows)
    assert "row 0 (line 1) sums to more than 1, by 0.000005" in message


def test_columns_for_rows(read, refusal):
    for text in (".9,.4\n.1,.6", "90,40\n10,60"):
        assert "use --columns" in refusal(text)
        assert table(read(text, columns=True)) == fractions(".9 .1 0; .4 .6 0")
    assert "use --columns" in refusal("-1,2\n1,-2")
    assert "leave out --columns" in refusal(".9,.1\n.4,.6", columns=True)


def test_an_empty_diagonal_is_ambiguous(read, refusal):
    text = "0,.7,0\n0,0,.6\n0,0,0"
    assert "--continuous" in refusal(text)
    assert table(read(text, time="discrete")) == fractions("0 .7 0 .3; 0 0 .6 .4; 0 0 0 1")
    assert table(read(text, time="continuous")) == fractions("0 .7 0 0; 0 0 .6 0; 0 0 0 0")
    assert read("0,1\n1,0").time == "discrete"


def test_generators(read, refusal):
    assert table(read("-3,2\n1e-400,-1e-400")) == fractions("0 2 1; 1e-400 0 0")
    assert "--rows rescale" in refusal("-.334,.3335\n1,-1")
    assert table(read("-.334,.3335\n0,0")) == fractions("0 .3335 0; 0 0 0")
    assert "row 0 (line 1) sums to more than 0" in refusal("-1,3\n2,-2")
    assert "line 1, column 1: '-1' is negative" in refusal("-1,1\n2,-2", time="discrete")


def test_percentages_need_to_be_evident(read, refusal):
    assert table(read("90,5,0\n10,80,10\n0,0,100")) == fractions(".9 .05 0 .05; .1 .8 .1 0; 0 0 1 0")
    assert table(read("33.3,33.3,33.3\n10,80,10\n0,0,100"))[:1] == fractions("1/3 1/3 1/3 0")
    assert "counts must be divided" in refusal("12,7\n60,40")
    assert "--continuous" in refusal("0,100\n100,0")
