"""Labels, titles and names stay text in a terminal, a page, a plot and a spreadsheet."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from tests.gas.recorded_runs import recorded
from yaglom import Chain, YaglomError, analyze, audit, fast, mixing, oracle, save, simulate, tune
from yaglom.cli.main import main

TEXT = "=$\\bad{$<script>\x1b[2J\x9b\u202e[/red]&"
LABELS = [TEXT, "@$^$\r\x07", "-1+1 漢"]
BOUND = {"A_C": [["1 - a"]], "b_C": ["a^2"], "A_K": [[1]], "b_K": [1]}
TUNING = {"ranges": {"a": [0.1, 0.9]}, "constraints": {TEXT: "a <= 0.5"}, "cost": "a", "pareto": ["cost", "moment"]}
KERNEL = {"format": "yaglom-model/1", "title": TEXT, "kind": "gaussian_kernel", "mean": "x/2", "sd": 1}
LONE = {"format": "yaglom-chain/1", "time": "continuous", "states": 1, "transitions": [], "kill": [[0, 1]]}
SHORT_RUN = ["--n-min", "10", "--until", "20", "--seed", "1"]


def hostile_chain():
    return Chain.from_rates([[0, 1, 1], [1, 0, 0], [0, 0, 0]], states=LABELS)


def hostile_trace():
    trace = recorded(steps=2) | {"source": TEXT}
    trace["parameters"] |= {"potential": TEXT, TEXT: 1}
    trace["steps"][0][TEXT] = 1
    return trace


def assert_plain(text):
    assert [letter for letter in text if not letter.isprintable() and letter != "\n"] == []


def run(*words, status=0):
    # With `color`, click leaves escapes in, as it does on a terminal.
    result = CliRunner().invoke(main, words, color=True, catch_exceptions=False)
    assert result.exit_code == status, result.output
    assert_plain(result.output)
    for path in [*Path().glob("*.svg"), *Path().glob("*.xml")]:
        assert not [node for node in ElementTree.parse(path).iter() if node.tag.endswith("script")]
    for path in Path().glob("out.csv"):
        with path.open(encoding="utf-8", newline="") as stream:
            for cell in (cell for row in csv.reader(stream) for cell in row):
                assert not cell.startswith(("=", "@", "+", "-1+"))
    return result.output


def written(decoded):
    Path("in.json").write_text(json.dumps(decoded))
    return "in.json"


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_reports_on_chains():
    save(hostile_chain(), "in.json")
    files = ["--csv", "out.csv", "--plot", "out.svg"]
    assert "<script>" in run("analyze", "in.json", "--start", TEXT, *files)
    assert json.loads(run("analyze", "in.json", "--json"))["states"] == LABELS[:2]
    assert "<script>" in run("simulate", "in.json", "--start", TEXT, *SHORT_RUN, *files)


def test_a_label_that_the_terminal_cannot_encode():
    command = [sys.executable, "-m", "yaglom", "analyze", written(LONE | {"states": ["漢"], "kill": [["漢", 1]]})]
    shown = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True)
    assert b"\\u6f22" in shown.stdout


def test_titles_and_names():
    assert "<script>" in run("analyze", written(KERNEL | {"interval": [0, 1]}), "--csv", "out.csv", "--plot", "out.svg")
    tuning = {"format": "yaglom-tuning/1", "title": TEXT, "bound": BOUND} | TUNING
    run("tune", written(tuning), "--plot", "out.svg")
    run("gas", written({"format": "yaglom-gas/1", "title": TEXT, "N": 4, "d": 1}), "--steps", "2", "--plot", "out.svg")
    assert "<script>" in run("audit", written(hostile_trace()))


def test_replies_and_logs():
    program = f"import sys; input(); print({TEXT!r}, file=sys.stderr); print({TEXT!r})"
    options = ["--only", "qsd", "--input", json.dumps({"chain": LONE}), "--junit", "out.xml"]
    assert "<script>" in run("conform", *options, "--", sys.executable, "-c", program, TEXT, status=1)


@pytest.mark.parametrize("command", ["analyze", "audit", "gas", "tune", "statements", "check"])
def test_errors(command):
    assert "<script>" in run(command, TEXT, status=2)


def test_usage_errors():
    for words in ([TEXT], ["analyze", "a", TEXT], ["analyze", f"--{TEXT}"], ["analyze", "a", "--digits", TEXT]):
        run(*words, status=2)


def test_notebooks():
    chain = hostile_chain()
    shown = [chain, analyze(chain, TEXT), mixing(chain), audit(hostile_trace())]
    shown += [simulate(chain, n_min=10, until=2, start=TEXT, observables={TEXT: [1, 0, 0]}, seed=1)]
    shown += [tune(BOUND, **TUNING)]
    for side in (fast, oracle):
        shown += [side.qsd(chain), side.absorption(chain), side.evolve(chain, TEXT, 1), side.semigroup(chain, 1)]
    for result in shown:
        assert_plain(repr(result) + str(result))
        assert "<script>" not in getattr(result, "_repr_html_", str)()
    with pytest.raises(YaglomError) as caught:
        fast.qsd(Chain.from_rates([[0, 0], [0, 0]], kill=[1, 2], states=LABELS[:2]))
    assert_plain(str(caught.value))
