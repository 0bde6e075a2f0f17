import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats.exact_rows import fractions, notes, table

EXPECTED = fractions(".75 .25 0; .4 .6 0")


@pytest.mark.parametrize(
    "text",
    [
        ".75,.25\n.4,.6",
        "\ufeff0.75,0.25\r\n0.4,0.6\r\n",
        "0.75,0.25\r0.4,0.6\r",
        "3/4, 1/4\n2/5, 3 / 5\n",
        "0.75\t0.25\n0.4\t0.6\n",
        "  0.75   0.25 \n  0.4 \t 0.6\n",
        "0,75;0,25\n0,4;0,6\n",
        "0,75 0,25\n0,4 0,6\n",
        '"0,75","0,25"\n"0,4","0,6"\n',
        "sep=;\n0.75;0.25\n0.4;0.6\n",
        "75%,25 %\n40%,60%\n",
        "75,25\n40,60\n",
        "7.5E-01,2.5e-1\n+.4,0.60\n",
        "0.75,0.25,\n0.4,0.6,\n",
        ",,,\n,0.75,0.25,\n,,,\n,0.4,0.6,\n\n",
        "Weather in 2020\n\n0.75,0.25\n# the wet days\n0.4,0.6\nSource: a diary\n",
        "0,1\n0.75,0.25\n0.4,0.6\n",
        "0.0,1.0\n0.75,0.25\n0.4,0.6\n",
        ",0,1\n0,0.75,0.25\n1,0.4,0.6\n",
        "from,1,0\n0,0.25,0.75\n1,0.6,0.4\n",
    ],
)
def test_spellings_of_one_matrix(read, text):
    chain = read(text)
    assert (chain.time, chain.states, table(chain)) == ("discrete", [0, 1], EXPECTED)


@pytest.mark.parametrize(
    "text",
    [
        "dry,wet\n.75,.25\n.4,.6",
        "dry,.75,.25\nwet,.4,.6",
        ",dry,wet\ndry,.75,.25\nwet,.4,.6",
        "day,wet,dry\ndry,.25,.75\nwet,.6,.4",
        "DAY,WET,DRY\ndry,.25,.75\nwet,.6,.4",
        "wet,dry,day\n.25,.75,dry\n.6,.4,wet",
        '"wet" "dry"\n"dry" .25 .75\n"wet" .6 .4',
        ",dry,wet\n0,.75,.25\n1,.4,.6",
        ",V1,V2\ndry,.75,.25\nwet,.4,.6",
        "# dry wet\n.75 .25\n.4 .6",
        "# dry,wet\n.75,.25\n.4,.6",
        "to,wet,dry\nfrom,,\ndry,.25,.75\nwet,.6,.4",
        "Weather,,\nday,wet,dry\n,days,days\ndry,.25,.75\nwet,.6,.4",
    ],
)
def test_labels(read, text):
    chain = read(text, "CHAIN.CSV")
    assert (chain.states, table(chain)) == (["dry", "wet"], EXPECTED)


@pytest.mark.parametrize("labels", [[10, 20], ["1", "2+"], ["Sus", "Inf"], ["é, è", "死"]])
@pytest.mark.parametrize("layout", ['"{0}","{1}"\n.75,.25\n.4,.6', 'x,"{1}","{0}"\n"{0}",.25,.75\n"{1}",.6,.4'])
def test_labels_that_look_like_other_things(read, labels, layout):
    chain = read(layout.format(*labels))
    assert (chain.states, table(chain)) == (labels, EXPECTED)


def test_empty_cells_and_dashes_are_zeros(read):
    expected = fractions("0 2 0 0; 1 0 3 0; 0 0 0 0")
    assert table(read(",a,b,c\na,−2,2,\nb,1,-4,3\nc,,,\n")) == expected
    assert table(read("-,2,-\n1,-,3\n-,-,-\n", time="continuous")) == expected
    assert table(read(",c,a,b\nc,,,\na,,-2,2\nb,3,1,-4\n")) == fractions("0 0 0 0; 0 0 2 0; 3 1 0 0")


def test_a_lone_empty_cell_is_killing_only_on_request(read, refusal):
    assert "line 1, column 2: the cell is empty" in refusal(".5,\n.4,.6")
    assert table(read(".5,\n.4,.6", rows="killed")) == fractions(".5 0 .5; .4 .6 0")


def test_notes_say_how_the_table_was_read(read):
    said = notes(read("Rain\nday;wet;dry\ndry;24,5;75,5\nwet;60;40\n"))
    for fact in ("semicolons", "line 1", "order of the rows", "decimal commas", "probabilities", "percentages"):
        assert fact in said


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (".5,nan\n.5,.5", "line 1, column 2: 'nan' is not a finite number"),
        ("NaN,.5\n.5,.5", "line 1, column 1: 'NaN'"),
        ("a,b\n.5,.5\nx,.5", "line 3, column 1: 'x'"),
        (".5,abc,.5\n0,1,0\n0,0,1", "line 1, column 2: 'abc'"),
        (".5,.5\n.5,1e999999999", "line 2, column 2: '1e999999999' has an exponent past"),
        (".5,1/0\n.5,.5", "divides by zero"),
        ("1.5,-.5\n.5,.5", "line 1, column 2: '-.5' is negative"),
        (".5,.25,.25\n.5,.5,0", "must be square"),
        ("0,.5,.5\n1,0,0", "must be square"),
        ("b,c\n1,2\n-2,0\n0,0", "must be square"),
        ("from,0,1\n0,.9,.1", "must be square"),
        ("a,1,2\nb,-2,0\nc,0,0", "unknown state"),
        ("-3,1,2\n1,-2,1", "must be square"),
        ("a,b,c\n0,.5,.5\n1,0,0", "must be square"),
        (".5,.5\n.5,.5\n.5,.5", "must be square"),
        (".5,.5,0\n.5,.5,0\n.5,.", "line 3 has 2 cells, but line 1 has 3; is the file truncated?"),
        ("a,b,c\n.5,.5\n.5,.5", "line 1 has 3 cells"),
        (",a,b\na,.5,.5\nc,.5,.5", "line 1, column 3: unknown state 'b'"),
        (",a,b,dead\na,.5,.4,.1\nb,.5,.5,0", "the column 'dead' has no row"),
        (",a,b\na,.5,.5\nb,.5,.5\nTotal,1,1", "the row 'Total' on line 4 has no column"),
        ("a,a\n.5,.5\n.5,.5", "line 1, column 2: the label 'a' appears twice"),
        ("from,to,p\n0,1,.5\n1,0,.5\n1,1,.5", "list of transitions"),
        ("a,b\n", "no row of numbers"),
        ("-1,500;1,500\n2;-2", "could separate thousands or decimals"),
        ("-1.500;1.500\n2;-2", "could separate thousands or decimals"),
        ("-1,250.5\t1\n2\t-2", "has a thousands separator"),
        ("0,5;0.5\n1;0", "Use one decimal mark"),
        ("50%,0.3\n50%,50%", "line 1, column 2: '0.3' has no % sign"),
        (",1,2\n1,,3\n2,3,", "could be labels or entries"),
        (",.7,\n,,.6\n,,\n", "write its zeros as 0"),
        ('"' + "x" * 200_000, "line 1: cannot be split"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(refusal, text, message):
    assert message in refusal(text)


@settings(max_examples=300)
@given(st.data())
def test_any_layout_gives_the_same_chain(read, data):
    def choose(*options):
        return data.draw(st.sampled_from(options))

    size = choose(2, 3, 4)
    cuts = st.lists(st.integers(0, 20), min_size=size - 1, max_size=size - 1).map(sorted)
    ends = [[0, *data.draw(cuts), 20] for _ in range(size)]
    matrix = [[5 * (row[k + 1] - row[k]) for k in range(size)] for row in ends]
    separator = choose(",", ";", "\t", " ")
    mark = "." if separator == "," else choose(".", ",")
    spell = choose(lambda x: f"{x / 100}".replace(".", mark), "{}%".format, "{}/100".format)
    axes = choose("none", "top", "left", "both")
    labels = choose(list("abcd"), [1, 2, 3, 4], ["S", "2", "3", "R"])[:size] if axes != "none" else [*range(size)]
    order = data.draw(st.permutations(range(size))) if axes == "both" else range(size)
    rows = [[spell(row[column]) for column in order] for row in matrix]
    if axes in ("left", "both"):
        rows = [[str(label), *row] for label, row in zip(labels, rows, strict=True)]
    if axes in ("top", "both"):
        corner = [choose("", "state")] if axes == "both" else []
        rows.insert(0, [*corner, *(str(labels[column]) for column in order)])
    before, after = choose("", separator), choose("", separator)
    lines = [before + separator.join(row) + after for row in rows]
    title = choose([], ["Transitions"], ["Transitions" + separator * size, ""], ["A model fitted to the years to 2020"])
    chain = read("\n".join([*title, *lines, *choose([], [""], [separator * size, "Unpublished"])]))
    assert chain.states == labels
    assert [[100 * entry for entry in row] for row in table(chain)] == [[*row, 0] for row in matrix]
