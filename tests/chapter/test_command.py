"""`yaglom statements` and `yaglom check`."""

import json

import pytest
from click.testing import CliRunner

from yaglom.cli.statements import check_command, statements_command
from yaglom.models.errors import InputError
from yaglom.oracle.chapter import iteration
from yaglom.oracle.checks.registry import statements

LABEL = "lem-convergence-drift-iteration"
# In floats 0.1 + 0.7 is below 0.8, so this instance meets its drift bound only if it is read exactly.
INSTANCE = '{"Q": [[0.8]], "V": [1], "r": 0.1, "b": 0.7, "n": 2}'


@pytest.fixture
def run(tmp_path):
    def run(content, *options, label=LABEL):
        path = tmp_path / "input.json"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return CliRunner().invoke(check_command, [label, str(path), *options], catch_exceptions=False)

    return run


def test_statements_are_listed_in_both_forms():
    listed = json.loads(CliRunner().invoke(statements_command, ["--json"]).output)
    table = CliRunner().invoke(statements_command).output
    assert [entry["label"] for entry in listed] == [entry.label for entry in statements()]
    assert all(entry["kind"] and entry["title"] and entry["implemented_by"] for entry in listed)
    assert all(entry["label"] in table for entry in listed)


def test_one_statement_is_described_with_its_arguments():
    assert "arguments: Q, V, r, b, n\noptional arguments: mu" in CliRunner().invoke(statements_command, [LABEL]).output


def test_a_definition_is_described_by_its_function_and_lists_no_arguments():
    output = CliRunner().invoke(statements_command, ["def-tv-lyapunov"]).output
    assert "The moments of one swarm" in output
    assert "arguments" not in output


def test_decimals_are_read_exactly_and_written_as_strings(run):
    outcome = run(INSTANCE, "--json")
    report = json.loads(outcome.output)
    assert (outcome.exit_code, report["verdict"]) == (0, "holds")
    assert [report["conclusions"][0][key] for key in ("left", "right", "slack")] == ["0.64", "0.64", "0"]


def test_a_number_below_the_float_range_survives(run):
    report = json.loads(run('{"Q": [[1e-400]], "V": [1], "r": 0, "b": 0, "n": 1}', "--json").output)
    assert report["verdict"] == "not_applicable"
    assert report["hypotheses"][-1]["slack"] == "-1e-400"


def test_the_table_names_the_failed_hypothesis_and_its_place(run):
    outcome = run(INSTANCE.replace("0.7", "0.6"))
    assert outcome.exit_code == 0
    assert "not_applicable (false: QV <= rV + b)" in outcome.output
    assert "[0]" in outcome.output
    assert "not a proof" in outcome.output


def test_a_violation_gives_exit_status_1(run, monkeypatch):
    monkeypatch.setattr(iteration, "geometric_bound", lambda start, r, b, n: r**n * start)
    outcome = run(INSTANCE)
    assert outcome.exit_code == 1
    assert "violated (false: killing only lowers the bound)" in outcome.output


def test_standard_input_and_no_input():
    assert "holds on this instance" in CliRunner().invoke(check_command, [LABEL, "-"], input=INSTANCE).output
    assert "holds on this instance" in CliRunner().invoke(check_command, ["rem-convergence-harris-inputs"]).output


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (b"\xff\xfe\xfd", "not UTF-8"),
        ("[" * 100_000, "nested too deeply"),
        ("[1]", "one object"),
        ('{"r": 1, "r": 2}', "'r' appears twice"),
        ('{"self": 1, "label": 2}', "unknown argument 'self', 'label'"),
        (INSTANCE.replace("0.1", "NaN"), "r: 'NaN' is not a finite number"),
        (INSTANCE.replace("0.1", "null"), "r: None is not a finite real number"),
        (INSTANCE.replace("[[0.8]]", '{"a": 1}'), "Q must have shape"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_input_is_named(run, content, message):
    with pytest.raises(InputError, match=message):
        run(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        CliRunner().invoke(check_command, [LABEL, str(tmp_path / "absent.json")], catch_exceptions=False)
