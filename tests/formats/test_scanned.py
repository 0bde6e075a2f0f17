"""Large files go through a compiled scanner. Here small ones do too, and must give what they give without it."""

import pickle
import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.campaign.damage import damaged_text
from tests.formats.exact_rows import table
from yaglom import InputError, load, save
from yaglom.formats import printed
from yaglom.formats.scanner import WHOLE, Fields
from yaglom.models.decimal_entries import DecimalEntries
from yaglom.models.rationals import exact

DECIMALS = st.from_regex(r"[+-]?0{0,25}[0-9]{1,9}(\.[0-9]{0,10})?([eE][+-]?[0-9]{1,3})?", fullmatch=True)


def assert_rounds(scaled, errors, values):
    for rounded, error, value in zip(scaled.rationals(), errors, values, strict=True):
        assert abs(error) <= 2**-53
        assert abs(rounded * (1 + exact(error)) - value) <= abs(value) / 10**30


@given(st.lists(DECIMALS | st.sampled_from(["9" * 19, "1", "-1", ".999999999"]), min_size=1, max_size=8))
def test_decimals_and_their_defects(texts):
    values, expected = Fields.scan(" ".join(texts)).values, list(map(Fraction, texts))
    assert list(values.rationals()) == expected
    assert_rounds(values.rounded().scaled(), values.rounded().errors, expected)
    for total in (0, 1, 100):
        found = values.defects(np.array([0, 1, len(texts)]), total)
        assert_rounds(found.scaled(), found.errors, [total - expected[0], total - sum(expected[1:])])


@given(st.text("0012.+-eE_x/%", min_size=1, max_size=8) | st.from_regex(r"[0-9]{17,22}(e-?[0-9]{4})?", fullmatch=True))
def test_what_is_scanned_as_a_number_is_that_number(text):
    fields = Fields.scan(text)
    assert fields.kinds[0] < WHOLE or fields.values.rationals()[0] == exact(text)


def _matrix(rng):
    """Texts that meet each row rule: full, rounded, killed, tied with the rounding, tiny, and in percent."""
    size, total = rng.randint(4, 7), rng.choice([0, 0, 1, 1, 1, 100])
    style, rows = rng.choice([".1g", ".2f", ".3g", ".6e", ".17g", ".18e", ".0f"][: 7 if total > 1 else 6]), []
    for state in range(size):
        row = np.array([rng.choice([0, 1, 2, rng.random(), rng.random()]) for _ in range(size)], dtype=float)
        row[state] = 0 if total == 0 else row[state] + 0.1
        if total:
            row *= total * rng.choice([1, 1, 1, 1, 0.7, 1 - 1e-12]) / row.sum()
        else:
            row[state] = -row.sum() * rng.choice([1, 1, 1.3, 1 + 1e-12])
        texts = [format(value, style) if value else "0" for value in row]
        if rng.random() < 0.3:
            rest = total - sum(map(Decimal, texts)) + Decimal(texts[state])
            texts[state] = str(rest - rng.choice([0, 0, Decimal("0.01")]))
        if rng.random() < 0.2:
            texts[state - 1] = (
                rng.choice(["1e-30", "1e-400", "3.5e-310"]) if texts[state - 1] == "0" else texts[state - 1]
            )
        rows.append(texts if rng.random() < 0.9 else [str(total * (other == state)) for other in range(size)])
    return rows


def _table(rng, rows):
    names = rng.choice([list("abcdefg"), list("0123456"), ['"a,1,2,3,4,z"', "b c", *"defgh"]])[: len(rows)]
    rows = [["" if text == "0" and rng.random() < 0.05 else text for text in row] for row in rows]
    corner = rng.choice([None, None, "", "from"])
    if corner is not None:
        rows = [[name, *row] for name, row in zip(names, rows, strict=True)]
    if rng.random() < 0.5:
        rows = [[corner] * (corner is not None) + names, *rows]
    title = rng.choice(["", "", "Rates\n\n", "# 1,2,3,4\n"])
    return "chain.csv", title + "\n".join(map(rng.choice([",", ", ", "\t", " ", ";"]).join, rows))


def _entries(rng, rows, first):
    lines = [
        f"{i + first} {j + first} {text}" for i, row in enumerate(rows) for j, text in enumerate(row) if text != "0"
    ]
    return rng.sample(lines, len(lines)) if rng.random() < 0.5 else lines


def _matrix_market(rng, rows):
    size, lines = len(rows), _entries(rng, rows, 1)
    lower = [line for line in lines if int(line.split()[0]) >= int(line.split()[1])]
    lines = rng.choice(
        [
            ["coordinate real symmetric", f"{size} {size} {len(lower)}", *lower],
            ["coordinate real general", f"{size} {size} {len(lines)}", "% note", "", *lines],
            ["array real general", f"{size} {size}", *(row[j] for j in range(size) for row in rows)],
            ["array real symmetric", f"{size} {size}", *(rows[i][j] for j in range(size) for i in range(j, size))],
        ]
    )
    return "chain.mtx", "%%MatrixMarket matrix " + "\n".join(lines)


def _prism(rng, rows):
    lines = [line for line in _entries(rng, rows, 0) if " -" not in line]
    if lines and rng.random() < 0.3:
        lines += [f"{rng.choice(lines)} again"] * 2
    header = rng.choice(["", "# Transitions (DTMC)\n", "# Transitions (CTMC)\n"])
    return "chain.tra", f"{header}{len(rows) + rng.choice([0, 0, 2])} {len(lines)}\n" + "\n".join(lines)


def generated_file(write, seed):
    rng = random.Random(seed)
    name, text = write(rng, _matrix(rng))
    options = {"rows": rng.choice([None, "rescale", "killed"]), "columns": rng.random() < 0.05}
    return damaged_text(rng, text) if rng.random() < 0.3 else text, name, options


def outcome(read, text, name, options):
    try:
        chain = read(text, name, **options)
    except InputError as error:
        return None, str(error)
    return chain, (chain.time, list(chain.states), chain.notes, chain.absorbing.tolist(), table(chain))


def assert_floats_match_rows(chain):
    rows, entries = list(map(chain.row, range(len(chain)))), chain.entries
    (jumps,) = entries.jumps_from(np.arange(len(chain)))
    assert len(jumps.sources) == sum(len(row.jumps) for row in rows)
    values = [rows[source].jumps[target] for source, target in zip(jumps.sources, jumps.targets, strict=True)]
    assert_rounds(jumps.values, entries.jump_errors(jumps), values)
    assert_rounds(entries.stay, entries.vector_errors("stay"), [row.stay for row in rows])
    assert_rounds(entries.kill, entries.vector_errors("kill"), [row.kill for row in rows])


@pytest.mark.parametrize("write", [_table, _matrix_market, _prism])
def test_scanning_changes_no_result_and_no_message(read, monkeypatch, write):
    scanned = 0
    for seed in range(300):
        file = generated_file(write, seed)
        monkeypatch.setattr(printed, "SCANNED_FROM", 10**9)
        _, expected = outcome(read, *file)
        monkeypatch.setattr(printed, "SCANNED_FROM", 0)
        chain, found = outcome(read, *file)
        assert found == expected, file
        if chain and isinstance(chain.entries, DecimalEntries):
            scanned += 1
            assert_floats_match_rows(chain)
    assert scanned > 50


def test_a_large_file_keeps_a_tiny_defect_and_a_tiny_rate(read):
    size = 12_000
    lines = [
        f"{k} {k} -0.30000000000001\n{k} {k % size + 1} 0.1\n{k} {(k + 1) % size + 1} 0.2" for k in range(1, size + 1)
    ]
    header = f"%%MatrixMarket matrix coordinate real general\n{size} {size} {3 * size + 1}\n1 9 1e-400\n"
    chain = read(header + "\n".join(lines), "large.mtx", rows="killed")
    assert isinstance(chain.entries, DecimalEntries)
    assert chain.row(0).kill == Fraction("1e-14") - Fraction("1e-400")
    assert (chain.entries.kill.floats() == 1e-14).all()


@pytest.mark.parametrize(("crumb", "kill"), [("0", "0.01"), ("1e-30", "0")])
def test_a_tie_with_the_print_rounding_is_settled_exactly(read, monkeypatch, crumb, kill):
    monkeypatch.setattr(printed, "SCANNED_FROM", 0)
    chain = read(f".55,.44,{crumb}\n0,1,0\n0,0,1")
    assert isinstance(chain.entries, DecimalEntries)
    assert chain.row(0).kill == Fraction(kill)


def test_a_sum_just_past_2_gets_the_same_advice(read, monkeypatch):
    monkeypatch.setattr(printed, "SCANNED_FROM", 0)
    with pytest.raises(InputError, match="counts must be divided"):
        read("1,1,1e-30\n0,1,0\n0,0,1")


def test_a_scanned_chain_survives_pickling_and_saving(read, monkeypatch, tmp_path):
    monkeypatch.setattr(printed, "SCANNED_FROM", 0)
    chain = read(".334,.334,.333\n.5,1e-400,.2\n0,0,1")
    assert isinstance(chain.entries, DecimalEntries)
    copy = pickle.loads(pickle.dumps(chain))
    assert_floats_match_rows(copy)
    save(copy, tmp_path / "saved.json")
    assert table(load(tmp_path / "saved.json")) == table(chain)
