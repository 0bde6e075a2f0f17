import json
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.exact_rows import fractions, table
from yaglom.formats import load, save
from yaglom.formats.chain_json import chain_from_object, chain_schema, chain_to_object
from yaglom.models.chain import Chain
from yaglom.models.errors import InputError


def document(transitions, time="discrete", states="2", rest=""):
    return f'{{"format": "yaglom-chain/1", "time": "{time}", "states": {states}, "transitions": [{transitions}]{rest}}}'


def everything(chain):
    return chain.time, list(chain.states), [chain.row(state) for state in range(len(chain))]


def test_numbers_are_read_from_their_text(read):
    chain = read(document('[0, 1, 0.1], [1, 0, "1/3"]', "continuous", rest=', "kill": [[0, 1e-400]]'), "c.json")
    assert table(chain) == fractions("0 .1 1e-400; 1/3 0 0")


def test_with_kill_a_missing_diagonal_is_the_remainder(read):
    chain = read(document('["a", "b", 0.25]', states='["a", "b"]', rest=', "kill": [["a", 0.5]]'), "c.json")
    assert table(chain) == fractions(".25 .25 .5; 0 1 0")


def test_float_rounding_is_forgiven_in_numbers_only(read):
    third, thirds = "0.3333333333333333", "0.6666666666666666"
    text = document(f'[0, 0, {third}], [0, 1, {thirds}], [1, 0, "{third}"], [1, 1, "{thirds}"]')
    assert table(read(text, "c.json")) == fractions(f"1/3 2/3 0; {third} {thirds} 1e-16")
    with_kill = document(f"[0, 1, {third}]", rest=f', "kill": [[0, {thirds}]]')
    assert table(read(with_kill, "c.json")) == fractions("0 1/3 2/3; 0 1 0")
    generator = document("[0, 0, -0.30000000000000004], [0, 1, 0.3]", "continuous")
    assert table(read(generator, "c.json")) == fractions("0 .3 0; 0 0 0")


def test_an_object_with_python_floats():
    chain = chain_from_object(json.loads(document("[0, 1, 0.1]", "continuous")))
    assert chain.row(0).jumps == {1: Fraction(1, 10)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[1]", "expected a JSON object"),
        ('{"format": "yaglom-chain/2", "new": 1}', "a newer yaglom"),
        (document("", rest=', "kills": []'), "unknown key 'kills'"),
        (document("", rest=', "kill": [], "kill": []'), "the key 'kill' appears twice"),
        (document("", rest=', "kill": [[0, 0.1], [0, 0.1]]'), "kill[1] repeats kill[0]"),
        (document("", rest=', "kill": [[0, -1]]'), "kill of state 0: -1 is negative"),
        (document("", rest=', "branch": [[0, 1]]'), "needs continuous time"),
        (document("[0, 1, 0.1], [1, 0, 1], [0, 1, 0.1]"), "transitions[2] repeats transitions[0], from 0 to 1"),
        (document("[0, 2, 1]"), "transitions[0]: unknown state 2"),
        (document("[0, true, 1]"), "transitions[0][1]"),
        (document("[0, 1]"), "transitions[0]"),
        (document("[0, 1, NaN]"), "transitions[0]: 'nan' is not a finite number"),
        (document("[0, 1, true]"), "transitions[0]: the value must be a number or a string"),
        (document("[0, 1, 1e999999999]"), "transitions[0]: '1E+999999999' has an exponent past"),
        (document("[0, 1, 1e" + "9" * 30 + "]"), "too large an exponent"),
        (document("[0, 1, -0.5]"), "row 0, column 1: -0.5 is negative"),
        (document("[0, 1, 1.5]"), "row 0 sums to more than 1"),
        (document("", time="weekly"), "time: must be"),
        (document("", states=10**12), "past the limit"),
        (document("", states='["a", "a"]'), "appears twice"),
        (document("", states='["\\ud800"]'), "states[0]: a label is"),
        (document("[0, 1, 1]")[:-3], "is it truncated?"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[-30:],
)
def test_refusals(refusal, text, message):
    assert message in refusal(text, "bad.json")


@pytest.mark.parametrize("options", [{"time": "continuous"}, {"columns": True}, {"rows": "rescale"}])
def test_options_cannot_overrule_the_file(refusal, options):
    assert "leave out --" in refusal(document(""), "c.json", **options)


def test_schema_is_closed():
    schema = chain_schema()["$defs"]["ChainFile"]
    assert schema["required"] == ["format", "time", "states", "transitions"]
    assert schema["additionalProperties"] is False
    assert schema["properties"]["kill"]["anyOf"][0]["items"]["prefixItems"][1]["type"] == ["number", "string"]


labels = st.recursive(st.integers() | st.text(max_size=3), lambda inner: st.tuples(inner, inner), max_leaves=3)
weights = st.just(0) | st.builds(
    lambda share, power: share * Fraction(10) ** power, st.fractions(0, 9, max_denominator=99), st.integers(-400, 400)
)


@st.composite
def chains(draw):
    states = draw(st.lists(labels, min_size=1, max_size=4, unique=True))
    size, as_floats = len(states), draw(st.booleans())
    values = st.floats(0, 1e30) if as_floats else weights
    rows = [draw(st.lists(values, min_size=size + 1, max_size=size + 1)) for _ in states]
    if draw(st.booleans()):
        kill, branch = [row[-1] for row in rows], [row[state] for state, row in enumerate(rows)]
        return Chain.from_rates([row[:-1] for row in rows], kill, branch, states=states)
    return Chain.from_probabilities([[entry / (sum(row) or 1) for entry in row[:-1]] for row in rows], states=states)


@given(chains())
def test_round_trip(folder, chain):
    save(chain, folder / "saved.json")
    assert everything(load(folder / "saved.json")) == everything(chain)
    assert json.loads((folder / "saved.json").read_bytes()) == chain_to_object(chain)


def test_explored_states_stay_tuples(folder):
    chain = Chain.explore(lambda state: {(state[0] - 1, "x"): state[0]}, (2, "x"))
    save(chain, folder / "explored.json")
    assert load(folder / "explored.json").states == [(2, "x"), (1, "x"), (0, "x")]


def test_what_would_not_load_is_not_saved(folder):
    for chain, name, message in [
        (Chain.from_rates([[0, 1], [1, 0]], states=[0.5, "0.5"]), "no.json", "appears twice"),
        (Chain.from_rates([[0]], kill=[Fraction(1, 10**20_000)]), "no.json", "past the limit"),
        (Chain.from_rates([[0]]), "no.csv", "name the file .json"),
    ]:
        with pytest.raises(InputError, match=message):
            save(chain, folder / name)
        assert not (folder / name).exists()
