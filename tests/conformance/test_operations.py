"""The cases are fair, and the comparison is strict."""

import json
import math
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.conformance import textbook
from tests.hard_chains import EXPECTED
from yaglom import oracle
from yaglom.conformance import assert_conforms, conform, strategies
from yaglom.conformance.comparing import compare
from yaglom.conformance.messages import encode
from yaglom.conformance.operations import OPERATIONS, gas
from yaglom.formats.json_text import decode_json

DETERMINISTIC = [name for name, operation in OPERATIONS.items() if operation.judge is None]
few = settings(max_examples=settings().max_examples // 10)


def leaves(value):
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from leaves(part)
    else:
        yield value


def assert_well_formed(operation, text, extreme):
    given = decode_json(text)
    assert given.keys() == operation.inputs.keys()
    assert operation.answer(text).keys() <= operation.outputs.keys()
    for number in (leaf for leaf in leaves(given) if isinstance(leaf, Decimal)):
        assert math.isclose(number, float(number), rel_tol=1e-15) if extreme else number == float(number)
        assert number == 0 or 1e-300 < abs(number) < 1e300
    if chain := given.get("chain"):
        assert isinstance(chain["states"], int)
        sums = [Fraction(0)] * chain["states"]
        for state, *_, value in chain["transitions"] + chain["kill"]:
            assert isinstance(value, Decimal)
            sums[state] += Fraction(value)
        assert set(sums) == {1} if chain["time"] == "discrete" else all(i != j for i, j, _ in chain["transitions"])


@pytest.mark.parametrize("name", DETERMINISTIC)
def test_fixed_cases_keep_the_promises_of_the_protocol(name):
    operation = OPERATIONS[name]
    cases = operation.cases(0)
    assert len({case.name for case in cases}) == len(cases)
    assert operation.statement in {statement.label for statement in oracle.statements()}
    for case in cases:
        assert_well_formed(operation, encode(case.input), case.extreme)


@pytest.mark.parametrize(
    ("name", "extreme"),
    [
        (name, extreme)
        for name in DETERMINISTIC
        for extreme in (False, True)
        if OPERATIONS[name].strategy(extreme) is not None
    ],
)
@few
@given(data=st.data())
def test_generated_cases_keep_them_too(name, extreme, data):
    assert_well_formed(OPERATIONS[name], encode(data.draw(OPERATIONS[name].generated(extreme))), extreme)


def test_rounding_the_hard_chains_keeps_their_answers():
    qsd = OPERATIONS["qsd"]
    cases = [case for case in qsd.cases(0) if case.extreme and case.name in EXPECTED]
    assert len(cases) == 11
    for case in cases:
        rate = qsd.answer(encode(case.input))["decay_rate"]
        assert abs(Decimal(rate) / Decimal(EXPECTED[case.name].decay_rate) - 1) < 1e-12


def test_the_gas_cases_are_clear_of_rounding_and_do_what_they_say():
    cases = {case.name: case.input for case in gas.GAS_STEP.cases(0)}
    assert all(map(gas.has_margins, cases.values()))
    steps = {name: gas.GAS_STEP.answer(encode(given)) for name, given in cases.items()}
    assert (steps["overlap"]["clone_companion"][:2], steps["overlap"]["cloned"]) == ([1, 2], [True, True, False])
    assert steps["motion"]["cloned"] == [False, False]
    assert steps["one-clone"]["cloned"] == [False, True]
    assert steps["death"]["alive"] == [True, False]
    assert steps["jitter-outside"]["alive"][2]
    assert steps["jitter-outside"]["clone_companion"][2] == 0
    assert "cloned" not in steps["lone-survivor"]
    tied = {**cases["motion"], "draws": {**cases["motion"]["draws"], "u_gate": [0.0, 0.0]}}
    assert not gas.has_margins(tied)


def test_textbook_methods_pass_the_ordinary_cases():
    assert assert_conforms(textbook, extreme=False).tested > 150


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("op", "case"),
    [("qsd", "rare-killing"), ("stationary", "metastable"), ("absorption", "tiny-exits"), ("evolve", "stiff")],
)
def test_they_fail_the_extreme_ones(op, case):
    (failure,) = conform(textbook, only=op, case=case).failures
    assert failure.extreme


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        ("0.25", ["0.25", '"1/4"', '" 2.5E-1"', "0.250000002"], ["0.250000003", "-0.25", "NaN", '"nan"', "Infinity"]),
        ("1", ["1", "1.0"], ["true", "null", "[1]", "{}", '""', '"1e999999999"', "1e999999999", '"1/0"']),
        ("1.5e-374", ['"1.5e-374"', "1.5e-374"], ["0", "5e-324"]),
        ("0", ["0", "-1e-17", '"0e-5089"', "-3e-6000"], ["1e-11", "false", "NaN", '"0/0"', '"0/"']),
        ("0.5", [f'"{"1" * 6000}/{"2" * 6000}"'], [f'"{"1" * 6000}/{"3" * 6000}"', '"1e-6000"']),
        ("inf", ['"inf"', "Infinity", '"+Inf"'], ["1e308", "-Infinity", "null"]),
        (None, ["null"], ["0", "[]"]),
        (True, ["true", "1"], ["false", "2", "null"]),
        (1, ["1", "1.0"], ["2", "1.0000000001", "true"]),
        (["1", "1e-30"], ["[1, 1e-30]"], ["[1, 0]", "[1]", "[1, 1e-30, 0]", "[[1, 1e-30]]", "1"]),
    ],
)
def test_comparison(expected, right, wrong):
    for text in right + wrong:
        mismatch = compare({"x": expected}, decode_json(f'{{"x": {text}, "extra": 1}}'), "1e-8")
        assert (mismatch is None) == (text in right), text


def test_only_an_optional_key_may_be_missing():
    assert 'no "x"' in compare({"x": "1"}, {}, "1e-8").reason
    assert compare({"x": "1"}, {}, "1e-8", optional=["x"]) is None
    assert compare({"x": "1"}, {"x": 2}, "1e-8", optional=["x"])


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_float_is_sent_exactly_and_as_a_real_number(value):
    assert decode_json(encode(value)) == value
    assert isinstance(json.loads(encode(value)), float)


@few
@given(strategies.particle_models(most_particles=3), strategies.simple_chains(irreducible=True))
def test_strategies_give_what_they_promise(model, chain):
    assert oracle.particles(**model, times=[0], seed=0).counts[0, 0].tolist() == model["start"]
    assert min(oracle.qsd(chain).distribution) > 0
