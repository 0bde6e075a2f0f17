import csv
import json
import subprocess
import sys
import time

import numpy as np
import pytest
from click.testing import CliRunner

from tests.comparing import all_close, fraction, is_close
from tests.hard_chains import EXPECTED, hard_chains
from yaglom import Chain, analyze, fast, killed_walk, oracle, save, sis
from yaglom.analysis import chains as analysis
from yaglom.cli.main import main
from yaglom.cli.progress import progress

LOANS = "from,ok,late,paid,lost\nok,0.5,0.25,0.25,0\nlate,0.25,0.25,0,0.5\npaid,0,0,1,0\nlost,0,0,0,1\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(content, *options, name="chain.csv"):
        if isinstance(content, Chain):
            save(content, name := "chain.json")
        elif content is not None:
            (tmp_path / name).write_text(content, encoding="utf-8")
        return CliRunner().invoke(main, ["analyze", name, *options], catch_exceptions=False)

    return invoke


@pytest.mark.parametrize("name", EXPECTED)
def test_hard_chains_are_certified_by_default(run, name):
    report = json.loads(run(hard_chains()[name], "--json").stdout)
    (qsd,) = report["qsds"]
    low, high = map(fraction, qsd["enclosure"]["decay_rate"])
    assert report["certified"]
    assert low <= fraction(EXPECTED[name].decay_rate) * (1 + fraction("1e-39"))
    assert high >= fraction(EXPECTED[name].decay_rate) * (1 - fraction("1e-39"))
    assert all_close([qsd["decay_rate"], qsd["distribution"][0], qsd["distribution"][-1]], EXPECTED[name], 1e-19)
    assert len(qsd["enclosure"]["distribution"]) == len(report["states"]) == len(report["mean_absorption_time"])


def test_the_report(run):
    text = run(LOANS, "--start", "late").stdout
    assert text.index("Read as") < text.index("decay rate") < text.index("From state late") < text.index("Certified")
    assert "ends in lost  0.8\n" in text
    assert len(text.splitlines()) < 40


@pytest.mark.parametrize("option", ["--certify", "--no-certify"])
def test_json(run, option):
    report = json.loads(run(LOANS, "--json", "--start", "ok", option).stdout)
    assert (report["time"], report["states"]) == ("discrete", ["ok", "late"])
    assert report["mean_absorption_time"] == ["3.2", "2.4"]
    assert report["absorption_probability"] == {"paid": ["0.6", "0.2"], "lost": ["0.4", "0.8"]}
    assert report["start"]["absorption_probability"] == {"paid": "0.6", "lost": "0.4"}
    assert report["certified"] == (option == "--certify") == (report["qsds"][0]["enclosure"] is not None)


def test_digits(run):
    assert "9.794497364544652809463136720274224782789e-32" in run(sis(1000, "1.5"), "--digits", "40").stdout


def test_the_oracle_takes_over_where_floats_fail(run, monkeypatch):
    monkeypatch.setattr(analysis, "is_small", lambda chain: False)
    chain = Chain.from_rates([[0, "1e-30"], ["1e-30", 0]], kill=["1", "1.00000000000000000001"])
    report = json.loads(run(chain, "--json").stdout)
    assert is_close(report["qsds"][0]["distribution"][1], "1e-10", 1e-9)
    assert "Floats do not determine" in " ".join(report["notes"])
    assert run(chain, "--no-certify").exit_code == 2


def test_a_large_chain_says_how_to_certify():
    report = analyze(killed_walk((150, 150), 0.25, 0.25))
    assert not report.is_certified
    assert "Not certified" in str(report)
    assert "--certify" in report.notes[-1]


@pytest.mark.parametrize(
    ("content", "options", "said"),
    [
        ("0,.7,0\n0,0,.6\n0,0,0\n", ["--discrete"], "all are dead by step 3"),
        ("0,.5,0\n0,0,.25\n1,0,0\n", ["--discrete", "--start", "0"], "no limit from this start"),
        (".6,.2\n0,.3\n", ["--start", "1"], "2 of 2 extreme laws"),
        (".9,.4\n.1,.6\n", ["--columns"], "0      0.8\n"),
        (".333,.333,.333\n.5,.25,.25\n.25,.25,.5\n", ["--rows", "rescale"], "0.3488372093"),
        ("1,0\n0,1\n", ["--start", "0"], "every state is absorbing"),
        (Chain.from_rates([[0, 1], [1, 0]], branch=[1, 0]), ["--start", "0"], "The chain branches"),
        (killed_walk((6, 7), 0.25, 0.25), ["--start", "1,1"], "From state (1, 1)"),
    ],
)
def test_special_structure_is_said_and_drawn(run, tmp_path, content, options, said):
    assert said in run(content, *options, "--plot", "p.png", "--csv", "t.csv").stdout
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(run(content, *options, "--json").stdout)["notes"]


@pytest.mark.parametrize(
    ("content", "name", "options", "said"),
    [
        (".5,nan\n.5,.5\n", "c.csv", [], "line 1"),
        (".5,.5\n-.5,.5\n", "c.csv", [], "line 2"),
        (".5,.5,0\n.5,.5,0\n", "c.csv", [], "c.csv"),
        (".5,1e999999999\n.5,.5\n", "c.csv", [], "exponent"),
        (".5,.500005,0\n.5,.499999,.000001\n0,0,1\n", "c.csv", [], "row 0"),
        (".9,.4\n.1,.6\n", "c.csv", [], "--columns"),
        (".333,.333,.333\n.5,.25,.25\n.25,.25,.5\n", "c.csv", [], "--rows rescale"),
        ("1000000000000 1\n0 1 1\n", "c.tra", [], "limit"),
        ('{"format": "yaglom-chain/1", "time": "dis', "c.json", [], "line 1"),
        (None, "missing.csv", [], "missing.csv"),
        (LOANS, "c.csv", ["--start", "gone"], "unknown state 'gone'"),
        (LOANS, "c.csv", ["--digits", "0"], "digits"),
        (LOANS, "c.csv", ["--digits", "5", "--no-certify"], "digits"),
        (LOANS, "c.csv", ["--continuous", "--discrete"], "not both"),
        (LOANS, "c.csv", ["--csv", "c.csv"], "would overwrite the input"),
        (LOANS, "c.csv", ["--csv", "nowhere/t.csv"], "no such folder"),
        (LOANS, "c.csv", ["--plot", "p.doc"], ".png"),
    ],
)
def test_bad_input(run, content, name, options, said):
    result = run(content, *options, name=name)
    assert (result.exit_code, result.stdout) == (2, "")
    assert said in result.stderr


def test_labels_stay_text(run, tmp_path):
    labels = ["=1+1", "\x1b[31m<b>$\\x{$"]
    chain = Chain.from_probabilities([[0.5, 0.25], [0.125, 0.375]], states=labels)
    assert "\x1b" not in run(chain, "--csv", "t.csv", "--plot", "p.svg", "--start", labels[1]).stdout
    with open(tmp_path / "t.csv", encoding="utf-8") as stream:
        assert list(csv.reader(stream))[1][:2] == ["'=1+1", "0.5"]
    results = [analyze(chain), fast.qsd(chain), oracle.absorption(chain), fast.eigenfunction(chain)]
    for result in [*results, fast.evolve(chain, labels[0], 2), oracle.judge(chain, distribution=[0.5, 0.7])]:
        assert "&lt;b&gt;" in result._repr_html_()
        assert "\x1b" not in repr(result)


def test_the_plot_shows_the_law_and_the_survival_curve():
    report = analyze(sis(2000, 3))
    law, logs, survival = (axes.lines[0] for axes in report.plot().axes)
    assert report.plot()._repr_png_().startswith(b"\x89PNG")
    assert law.get_xdata()[np.argmax(law.get_ydata())] == 1333
    assert logs.get_ydata()[0] == pytest.approx(-373.807, abs=1e-3)
    assert survival.get_ydata()[-1] == pytest.approx(np.exp(-4))


def test_long_work_says_what_it_is_doing(capsys, monkeypatch):
    monkeypatch.setattr("yaglom.cli.progress._QUIET_SECONDS", 0)
    said, give_up = "", time.monotonic() + 30
    with progress("reading") as stage:
        stage("solving")
        while "solving" not in said and time.monotonic() < give_up:
            time.sleep(0.05)
            said += capsys.readouterr().err
    assert "yaglom: solving" in said


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "yaglom", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "analyze" in result.stdout
    assert not [name for name in ("numba", "scipy", "matplotlib") if name in result.stderr]
