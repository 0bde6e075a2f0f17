import csv
import json
import math
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

from yaglom import Gas, fast, load_gas
from yaglom.cli.main import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "rastrigin_gas.json"


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture
def write(tmp_path):
    def written(**fields):
        (tmp_path / "gas.json").write_text(json.dumps({"format": "yaglom-gas/1", **fields}))
        return tmp_path / "gas.json"

    return written


def test_every_output_describes_the_run_that_python_makes(tmp_path):
    table, plot, trace = (tmp_path / name for name in ("run.csv", "run.png", "trace.json"))
    options = "--steps", 20, "--seed", 1, "--replicas", 2, "--json", "--csv", table, "--plot", plot, "--trace", trace
    printed = json.loads(invoke("gas", EXAMPLE, *options).stdout)["replicas"]
    run = fast.gas(load_gas(EXAMPLE).gas, steps=20, seed=1, replicas=2)
    for name in ("V_x", "W_b", "alive", "cloning_frequency", "best_U", "best_x", "x"):
        assert_array_equal(np.array([replica[name] for replica in printed], dtype=float), getattr(run, name))
    assert [replica["lifetime"] for replica in printed] == [None, None]
    assert [float(row["E_v"]) for row in csv.DictReader(table.read_text().splitlines())] == run.E_v.ravel().tolist()
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert json.loads(trace.read_text())["steps"][-1]["after_kinetic"]["x"] == run.x[0].tolist()
    assert invoke("audit", trace).exit_code == 0


def test_numbers_may_be_spelled_in_many_ways_and_a_start_sets_the_size(write):
    start = {"x": [[0, "1/2"], [1, 1], [9, 9]]}
    found = load_gas(write(N=3.0, h="1/8", eps_c="inf", D=[[-2, 2], [0, "inf"]], U="x^2 + y", start=start))
    assert found.gas == Gas(N=3, h=0.125, eps_c=math.inf, D=[(-2, 2), (0, math.inf)], U="x^2 + y")
    assert_array_equal([found.x, found.v], [[[0, 0.5], [1, 1], [9, 9]], np.zeros((3, 2))])


def test_the_qsd_is_estimated_on_request(write):
    path = write(N=4, d=1, D=[-0.5, 0.5], h=0.2, T=4, sigma_x=0.4, eps_c=1)
    found = json.loads(invoke("gas", path, "--seed", 1, "--qsd-swarms", 20, "--drift", "W_b", 0, 2, "--json").stdout)
    assert float(found["qsd"]["measured"]["mean_lifetime"]["value"]) > 1
    assert [bound["status"] for bound in found["qsd"]["bounds"] if bound["quantity"] == "W_b"] == ["assumed"]
    assert "The chapter's bounds" in invoke("gas", path, "--seed", 1, "--qsd", "--qsd-swarms", 20).stdout


def test_a_qsd_that_is_not_to_be_relied_on_sets_the_status(write):
    result = invoke("gas", write(), "--seed", 1, "--qsd-steps", 16, "--json")
    assert result.exit_code == 1
    assert "still drifted" in json.loads(result.stdout)["qsd"]["doubts"][0]


def test_a_dask_cluster_gives_the_same_bits():
    from distributed import LocalCluster

    options = "gas", EXAMPLE, "--steps", 3, "--seed", 1, "--replicas", 3, "--json"
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = invoke(*options, "--scheduler", cluster.scheduler_address)
    assert (remote.exit_code, remote.stdout) == (0, invoke(*options).stdout)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"format": "yaglom-gas/2"}, "a newer yaglom"),
        ({"sigma": 1}, "sigma_x"),
        ({"alpha_rest": 2}, "alpha_rest must be from 0 to 1"),
        ({"N": 2.5}, "N must be a positive whole number"),
        ({"U": "sphere"}, "nor one of the potentials"),
        ({"U": "z"}, "uses z"),
        ({"N": 3, "start": {"x": [[0], [1]]}}, "start.x has 2 walkers"),
        ({"start": {"x": [[0, 1], [1]]}}, "start.x"),
        ({"U": "log(x)", "start": {"x": [[1], [-1]]}}, "step 0, walker 1: the reward is nan at -1"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(write, fields, message):
    result = invoke("gas", write(**fields))
    assert result.exit_code == 2
    assert message in result.stderr
