import json
from fractions import Fraction
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.tuning.problems import cloning_only
from yaglom.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples"
BOUND = {"bound": cloning_only(["1 - p"], ["1 + p"]), "ranges": {"p": [0.1, 0.9]}}
GAS = {"gas": {}, "ranges": {"h": [0.01, 0.1]}}


def run(*arguments):
    return CliRunner().invoke(main, ["tune", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def run_on(tmp_path):
    def written(fields, *options):
        (path := tmp_path / "job.json").write_text(json.dumps({"format": "yaglom-tuning/1", **fields}))
        return run(path, *options)

    return written


def test_the_declared_example(tmp_path):
    result = run(EXAMPLES / "tune_bound.json", "--json", "--plot", tmp_path / "front.png")
    report = json.loads(result.stdout)
    P = {name: Fraction(value) for name, value in report["parameters"].items()}
    assert result.exit_code == 0
    assert Fraction(report["quantities"]["cost"]["value"]) == P["N"] * (1 + P["lambda"]) <= 300
    assert {each["mark"] for each in report["quantities"].values()} == {"assumed"}
    assert len(report["unverified"]) == 5
    assert len(report["front"]) > 20
    assert (tmp_path / "front.png").read_bytes().startswith(b"\x89PNG")


def test_the_example_with_proved_bounds():
    text = run(EXAMPLES / "tune_gas_bounds.json").stdout
    assert [line.split()[-1] for line in text.splitlines() if line.startswith("  lifetime  ")] == ["proved"] * 2
    assert "unverified" not in text


def test_the_example_with_runs(run_on):
    fields = json.loads((EXAMPLES / "tune_gas_runs.json").read_text())
    fields["measure"] |= {"steps": 10, "screen": 4, "rounds": 1, "replicas": 4}
    assert "measured" in run_on(fields).stdout
    assert run_on(fields, "--json").stdout == run_on(fields, "--json").stdout


@pytest.mark.parametrize("fields", [BOUND | {"constraints": ["moment < 1"]}, GAS | {"target": "lifetime"}])
def test_no_feasible_point_is_status_one(run_on, tmp_path, fields):
    result = run_on(fields, "--plot", tmp_path / "empty.svg")
    assert (result.exit_code, result.stdout.splitlines()[0]) == (1, "No feasible parameters were found")
    assert json.loads(run_on(fields, "--json").stdout)["parameters"] is None


def test_a_gas_is_spelled_as_in_its_own_file(run_on):
    assert json.loads(run_on({"gas": {"N": 1e2, "d": "3"}}, "--json").stdout)["quantities"]["V_x"]["value"] == "12"


def test_names_stay_text(run_on):
    assert "\x1b" not in run_on(BOUND | {"constraints": {"\x1b[2J": "p <= 0.5"}}).stdout


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, 'exactly one of "bound" and "gas"'),
        (BOUND | {"format": "yaglom-tuning/2"}, "a newer yaglom may read it"),
        (BOUND | {"range": {}}, "'range' is not one of"),
        (BOUND | {"ranges": {"p": [1, 0]}}, "ranges.p must be a lower end and a higher one"),
        (BOUND | {"ranges": {"p": [0, "inf"]}}, "ranges.p: 'inf' is not a finite number"),
        (BOUND | {"ranges": {"q": [0, 1]}}, "uses p, which has no value"),
        (BOUND | {"parameters": {"p": 1}}, "p is both fixed and tuned"),
        (BOUND | {"parameters": {"cost": 1}}, "cost is the name of a result"),
        (BOUND | {"parameters": {"a0": "p", **{f"a{i + 1}": f"a{i}*a{i}" for i in range(40)}}}, "past the limit"),
        (BOUND | {"start": {"p": 2}}, "start.p is 2, outside its range of 0.1 to 0.9"),
        (BOUND | {"constraints": ["p = 1"]}, "the constraint 'p = 1': expected"),
        (BOUND | {"constraints": ["0 < p < 1"]}, "split a chain"),
        (GAS | {"constraints": ["V_v >= 0.5"]}, "V_v has only an upper bound"),
        (GAS | {"constraints": ["N/V_v <= 2"]}, "V_v has only an upper bound"),
        (GAS | {"constraints": ["(V_v - 1)^2 <= 0.1"]}, "V_v has only an upper bound"),
        (BOUND | {"constraints": ["decrement < 0.5"]}, "decrement has only a lower bound"),
        (GAS | {"gas": {"U": "log(x)"}, "measure": {}}, "h = 0.01 failed: step 0, walker"),
        (BOUND | {"constraints": [True]}, "the constraint"),
        (BOUND | {"target": "lifetime"}, "lifetime needs a formula for alpha"),
        (BOUND | {"pareto": ["moment"]}, "two or more different quantities"),
        (BOUND | {"verified": ["all"]}, "verified: 'all' is not one of"),
        (BOUND | {"study": "qsd"}, "needs the survival alpha"),
        (BOUND | {"measure": {}}, "measure needs the gas"),
        (BOUND | {"bound": BOUND["bound"] | {"A_K": [1]}}, "A_K[0] must be a list"),
        (BOUND | {"bound": BOUND["bound"] | {"b_K": [1, 2]}}, "b_K must have 1 entries"),
        (GAS | {"ranges": {"alpha_rest": [0, 2]}}, "the range of alpha_rest reaches 2: alpha_rest must be from 0 to 1"),
        (GAS | {"ranges": {"h": [0, 1]}}, "the range of h reaches 0: h must be positive"),
        (GAS | {"ranges": {"N": [1, 9]}}, "the range of N reaches 1"),
        (GAS | {"ranges": {"N": [2, 9.5]}}, "ranges.N must hold whole numbers"),
        (GAS | {"ranges": {"sigma": [1, 2]}}, "sigma is in no formula"),
        (GAS | {"gas": {"gamma": -1}}, "gamma must be at least 0"),
        (GAS | {"parameters": {"gamma": 2}}, "gamma belongs to the gas"),
        (GAS | {"assume": {"V_x": {"A_C": 0.5}}}, "A_C and b_C go together"),
        (GAS | {"constraints": ["W_b <= 3"]}, "needs a bound on W_b under motion"),
        (GAS | {"measure": {"replicas": 1}}, "measure.replicas must be at least 2"),
        (GAS | {"measure": {}, "target": "cloning_frequency"}, "measure.direction must say"),
        (GAS | {"measure": {}, "ranges": {"T": [0, 1]}}, "the range of T must be positive"),
        (GAS | {"measure": {}, "constraints": ["h >= 0.05"]}, "breaks: h >= 0.05"),
    ],
)
def test_bad_input_is_named(run_on, fields, message):
    result = run_on(fields)
    assert result.exit_code == 2
    assert message in result.stderr
    assert "job.json" in result.stderr
