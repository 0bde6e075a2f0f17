"""`yaglom conform`: its report, its files and its exit status."""

import json
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from yaglom.cli.main import main

# Its argument is the one value of epsilon at which it is wrong.
ADAPTER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    reply = {"unsupported": True}
    if request["op"] == "harris_rate":
        r, b, R, epsilon = request["input"].values()
        beta = epsilon / (r * R + 2 * b)
        rho = max(1 - epsilon / 2, (2 + epsilon) / (2 + beta * R))
        reply = {"output": {"beta": beta * (1 + (epsilon == float(sys.argv[1]))), "rho": rho}}
    print(json.dumps({"id": request["id"], **reply}), flush=True)
"""
CHAIN = {"format": "yaglom-chain/1", "time": "continuous", "states": 1, "transitions": [], "kill": [[0, 1]]}
PARTICLES = {"chain": CHAIN, "start": [2], "n_min": 2, "n_max": 2, "time": 1, "replicas": 5, "seed": 0}


@pytest.fixture
def adapter(tmp_path):
    (path := tmp_path / "my adapter.py").write_text(ADAPTER)
    return str(path)


@pytest.fixture
def run(adapter):
    def invoke(*options, wrong_at=-1):
        return CliRunner().invoke(main, ["conform", *options, "--", sys.executable, adapter, str(wrong_at)])

    return invoke


def test_a_right_program_passes_with_the_rest_listed(run):
    result = run("--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["passed"], report["failures"]) == (0, True, [])
    assert {"qsd", "particles"} < set(report["unsupported"])
    assert report["operations"]["harris_rate"]["ordinary"]["tested"] > 20


def test_nothing_tested_does_not_pass(run, tmp_path):
    result = run("--only", "qsd", "--junit", str(tmp_path / "out.xml"))
    assert result.exit_code == 1
    assert "nothing was tested" in result.stdout
    root = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert [root.get(name) for name in ("tests", "failures", "skipped")] == ["3", "1", "2"]


@pytest.mark.parametrize(("wrong_at", "case"), [(0.375, None), (1e-30, "tiny-overlap")])
def test_the_command_in_the_report_repeats_the_failure(run, wrong_at, case):
    result = run("--only", "harris_rate", "--examples", "100", "--seed", "3", "--json", wrong_at=wrong_at)
    (failure,) = json.loads(result.stdout)["failures"]
    assert (result.exit_code, failure["op"], failure["case"]) == (1, "harris_rate", case)
    assert float(failure["got"]["beta"]) == pytest.approx(2 * float(failure["expected"]["beta"]), abs=0)
    if case is None:
        assert (failure["input"]["r"], failure["input"]["b"]) == (0, 1)
    _, name, *words = shlex.split(failure["repeat"])
    again = json.loads(CliRunner().invoke(main, [name, "--json", *words]).stdout)
    assert [(found["input"], found["reason"]) for found in again["failures"]] == [(failure["input"], failure["reason"])]
    assert "of 1 case " in again["summary"]


def test_extreme_cases_count_unless_left_out(run):
    assert [run("--only", "harris_rate", *flag, wrong_at=1e-30).exit_code for flag in ([], ["--no-extreme"])] == [1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--only", "qds"], "no operation 'qds'"),
        (["--only", "qsd", "--case", "none"], "one-state"),
        (["--input", "{}"], "exactly one operation"),
        (["--only", "qsd", "--input", "{"], "not valid JSON"),
        (["--only", "qsd", "--input", "[]"], "keys chain"),
        (["--only", "qsd", "--input", '{"chain": 1}'], "yaglom-chain/1"),
        (["--only", "gas_step", "--input", '{"gas": {"a": 1}, "x": 1, "v": 1, "draws": 1}'], "no answer"),
        (["--only", "particles", "--input", json.dumps(PARTICLES | {"replicas": "x"})], "replicas must"),
        (["--only", "particles", "--input", json.dumps(PARTICLES | {"time": [1, 2]})], "time: [1, 2]"),
        (["--only", "particles", "--input", json.dumps(PARTICLES | {"start": [2, 1]})], "start"),
        (["--examples", "-1"], "examples must"),
        (["--timeout", "nan"], "timeout must"),
        (["--junit", "no/such/folder.xml"], "no such folder"),
    ],
)
def test_bad_usage(run, options, message):
    result = run(*options)
    assert result.exit_code == 2
    assert message in result.stderr


def test_the_report_may_not_replace_the_program(run, adapter):
    assert "would overwrite" in run("--junit", adapter).stderr


def test_a_run_leaves_no_file_and_its_seed_repeats_it(adapter, tmp_path):
    (folder := tmp_path / "empty").mkdir()
    command = [sys.executable, "-m", "yaglom", "conform", "--only", "harris_rate", sys.executable, adapter, "1"]
    first, second = (subprocess.run(command, cwd=folder, capture_output=True, text=True) for _ in range(2))
    assert first.returncode == 1
    assert first.stdout == second.stdout
    assert not list(folder.iterdir())
