"""`yaglom simulate`. Intervals are at 99.99% and seeds are fixed."""

import csv
import json
import math
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import pytest
from click.testing import CliRunner
from numba.extending import overload

from yaglom import Chain, fast, load, save, simulate, sis
from yaglom.cli import progress
from yaglom.cli import simulate as command
from yaglom.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples"
CELLS = Chain.from_rates([[0, 1, 0], [2, 0, 1], [0, 0, 0]], kill=[1, 0, 0], states=["young", "=old", "gone"])
REACTIONS = {
    "format": "yaglom-model/1",
    "kind": "reactions",
    "parameters": {"beta": 1.5, "people": 10},
    "reactions": {"S + I -> 2 I": "beta / people", "I -> S": "I"},
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(model, *options, command="simulate"):
        name = str(model) if isinstance(model, Path) else "model.json"
        if isinstance(model, Chain):
            save(model, name)
        elif isinstance(model, dict):
            Path(name).write_text(json.dumps(model))
        usual = ["--n-min", "10", "--until", "20", "--seed", "1", "--confidence", "0.9999"] * (command == "simulate")
        return CliRunner().invoke(main, [command, name, *usual, *options], catch_exceptions=False)

    return invoke


def covers(estimate, truth):
    return float(estimate["low"]) <= truth <= float(estimate["high"])


def test_a_chain_in_every_form_of_output(run):
    options = ["--n-max", "12", "--start", "young", "--observable", "twice = 2*young"]
    report = json.loads(run(CELLS, *options, "--json", "--csv", "out.csv", "--plot", "out.png").stdout)
    qsd = fast.qsd(CELLS)
    assert report["states"] == ["young", "=old"]
    assert covers(report["decay_rate"], qsd.decay_rate)
    assert covers(report["observables"]["twice"], 2 * qsd.distribution[0])
    assert covers(report["semigroup"]["mass"], fast.evolve(CELLS, "young", 20).survival)
    arguments = {"start": "young", "observables": {"twice": "2*young"}, "confidence": 0.9999}
    assert report == simulate(load("model.json"), n_min=10, n_max=12, until=20, seed=1, **arguments).to_json()
    with open("out.csv", newline="") as stream:
        rows = {(row["quantity"], row["at"]): row for row in csv.DictReader(stream)}
    assert rows["decay rate", ""]["population bias"] == report["decay_rate"]["bias"]["population"]
    assert rows["qsd", "'=old"]["high"] == report["distribution"]["high"][1]
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")
    text = run(CELLS, *options).stdout
    assert all(words in text for words in ("population bias", "estimates, not bounds", "('gone') counts as death"))


def test_a_run_that_has_not_settled_says_so(run):
    assert "No estimate: the run has not settled" in run(CELLS, "--until", "0.01").stdout
    short, long = (run(CELLS, "--until", until, "--json") for until in ("0.01", "20"))
    short_report, long_report = json.loads(short.stdout), json.loads(long.stdout)
    assert (short.exit_code, short_report["settled"], short_report["decay_rate"]) == (1, False, None)
    assert f"the rate and the QSD are null, because {short_report['why_not_settled']}" in short.stderr
    assert (long.exit_code, long_report["settled"], long_report["why_not_settled"]) == (0, True, None)


def test_compiling_on_another_thread_is_noticed():
    seen = []

    def spied_on():
        pass

    @overload(spied_on)
    def _():
        with ThreadPoolExecutor(1) as watcher:
            seen.append(watcher.submit(progress._is_compiling).result())
        return lambda: None

    with ThreadPoolExecutor(1) as worker:
        worker.submit(numba.njit(lambda: spied_on())).result()
    assert seen[0]
    assert not progress._is_compiling()


def test_amounts_by_state(run):
    assert "spread over 2 states" in run(sis(5, 2), "--start", "1=7, 4=3").stdout


def test_the_disc(run):
    result = run(
        EXAMPLES / "disc.json", "--n-min", "400", "--until", "3", "--start", "0.1,0", "--json", "--plot", "a.svg"
    )
    report = json.loads(result.stdout)
    assert covers(report["decay_rate"], 2.404825557695773**2 / 2)
    assert set(report["decay_rate"]["bias"]) == {"population", "time_step"}
    assert math.isclose(sum(map(float, report["marginals"]["y"]["probability"]["value"])), 1, abs_tol=1e-9)


def test_reactions(run):
    report = json.loads(
        run(REACTIONS, "--start", "I=3,S=7", "--observable", "I>=5", "--json", "--plot", "a.png").stdout
    )
    qsd = fast.qsd(sis(10, "1.5"))
    assert covers(report["decay_rate"], qsd.decay_rate)
    assert covers(report["observables"]["I>=5"], qsd.distribution[4:].sum())
    refusal = run(EXAMPLES / "epidemic.json", command="analyze")
    assert refusal.exit_code == 2
    assert "yaglom simulate" in refusal.stderr


def test_a_short_run_says_so_and_gives_the_semigroup(run):
    result = run(CELLS, "--until", "0.1", "--start", "young", "--csv", "out.csv", "--plot", "out.png")
    assert result.exit_code == 1
    assert "Not settled" in result.stdout
    assert "decay rate" not in result.stdout + Path("out.csv").read_text()
    assert "survival" in result.stdout


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (CELLS, ["--n-max", "5"], "n_max = 5 is below n_min = 10"),
        (CELLS, ["--until", "soon"], "until must be a number"),
        (CELLS, ["--start", "nowhere"], "unknown state 'nowhere'"),
        (CELLS, ["--start", "young=1,young=2"], "each name once"),
        (CELLS, ["--observable", "yung"], "not one of the states"),
        (CELLS, ["--observable", "a=1", "--observable", "a=2"], "two formulas"),
        (CELLS, ["--csv", "model.json"], "would overwrite the input"),
        (CELLS, ["--scheduler", ""], "--scheduler is empty"),
        (EXAMPLES / "loans.csv", [], "discrete"),
        (EXAMPLES / "cusum.json", [], "for a kernel, use analyze"),
        (EXAMPLES / "disc.json", ["--start", "x=0,y=0"], "coordinates alone"),
        (REACTIONS, ["--start", "R=1"], "'R'"),
        (REACTIONS | {"reactions": ["I -> S"]}, [], "reactions must be an object"),
        (REACTIONS | {"reactions": {"I -> S": "gamma"}}, [], "uses gamma"),
        (REACTIONS | {"parameters": {"beta": 1, "people": 1, "I": 2}}, [], "I is also a species"),
    ],
)
def test_bad_input_is_named(run, model, options, message):
    result = run(model, *options)
    assert result.exit_code == 2
    assert message in result.stderr


def test_ctrl_c_prints_and_writes_what_was_finished(run, monkeypatch):
    def press(done, total):
        if done >= 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(command, "replica_progress", lambda stage: press)
    result = run(CELLS, "--until", "1000", "--replicas", "10000", "--json", "--csv", "out.csv")
    assert result.exit_code == 130
    assert 2 <= json.loads(result.stdout)["replicas"] < 10_000
    assert "mass" in Path("out.csv").read_text()


def test_a_dask_cluster_gives_the_same_bits(run):
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "processes": False}
    with LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **options) as cluster:
        there = run(CELLS, "--json", "--scheduler", cluster.scheduler_address)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) > 0
    assert there.stdout == run(CELLS, "--json").stdout


def test_a_scheduler_that_does_not_answer(run, monkeypatch):
    monkeypatch.setattr("yaglom.cli.replicas._CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        result = run(CELLS, "--scheduler", f"tcp://127.0.0.1:{ours.getsockname()[1]}")
    assert result.exit_code == 2
    assert "no Dask scheduler was reached" in result.stderr


def test_dask_is_optional(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "yaglom[dask]" in run(CELLS, "--scheduler", "never used").stderr
