"""Formulas, the model file, and `yaglom analyze` on it."""

import csv
import json
import math
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from yaglom import GaussianKernel, InputError, Kernel, analyze, fast, load, save
from yaglom.cli.main import main
from yaglom.models.expressions import FUNCTIONS, read_expression
from yaglom.models.fields import Field

EXAMPLES = Path(__file__).parents[2] / "examples"
CUSUM = json.loads((EXAMPLES / "cusum.json").read_text())


@pytest.fixture
def file(tmp_path):
    def write(base=CUSUM, **changes):
        (path := tmp_path / "model.json").write_text(json.dumps(base | changes))
        return str(path)

    return write


def run(*arguments):
    return CliRunner().invoke(main, ["analyze", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2*(x > 1) + (x <= 1)", 2),
        ("max(1, x, 2) - MIN(x, 0)", 3),
        ("−x^2 × 1", -9),
        ("cos(pi*x)", -1),
        ("4^-0.5", 0.5),
    ],
)
def test_formulas_with_functions(text, value):
    assert read_expression(text, "f").at({"x": 3.0}) == pytest.approx(value)


@pytest.mark.parametrize("text", [*(f"{f}(x^2{', x' * (u.nin - 1)})" for f, u in FUNCTIONS.items()), "x^x/(1 - x)"])
def test_derivatives_match_difference_quotients(text):
    formula, x = read_expression(text, "f"), np.array([0.4, 1.1])
    quotient = (formula.at({"x": x + 1e-6}) - formula.at({"x": x - 1e-6})) / 2e-6
    assert formula.partial("x").at({"x": x}) + 0 * x == pytest.approx(quotient, rel=1e-7, abs=1e-9)


def test_a_function_of_one_point_is_not_misread_on_many():
    points = np.random.default_rng(1).normal(size=(40, 2))
    for function in (lambda x: x / np.linalg.norm(x), lambda x: (x[0], 1), lambda x: x - x.mean(), lambda x: -x):
        assert Field.read(function, "drift", 2, 2).on(points) == pytest.approx(np.array([function(x) for x in points]))


def test_the_report_on_a_chart(tmp_path):
    found = run(EXAMPLES / "cusum.json", "--start", "0", "--csv", tmp_path / "a.csv", "--plot", tmp_path / "a.png")
    for text in (
        "331.143627039 steps",
        "335.367577627",
        "is an estimate, and not a bound",
        "For the finest matrix alone",
    ):
        assert text in found.stdout
    rows = list(csv.DictReader((tmp_path / "a.csv").open()))
    assert float(rows[0]["mean_time"]) == pytest.approx(335.36757763)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_json_keeps_the_two_errors_apart():
    found = json.loads(run(EXAMPLES / "cusum.json", "--json", "--digits", 30, "--start", "1/2").stdout)
    (qsd,) = found["qsds"]
    low, high = qsd["matrix"]["enclosure"]["decay_rate"]
    assert low[:30] == high[:30] == qsd["matrix"]["decay_rate"][:30]
    assert "enclosure" not in qsd
    assert not found["certified"]
    assert 1e-13 < float(qsd["estimated_discretisation_error"]["decay_rate"]) < 1e-10
    assert len(qsd["density"]) == len(found["points"]) == len(found["mean_absorption_time"])
    assert found["start"]["mean_absorption_time"] == found["mean_absorption_time"][found["points"].index(["0.5"])]
    assert found["mixing"]["bounds"]["block"]["steps"] == "168"


def test_a_law_by_name_with_an_infinite_end(file):
    law = {"name": "Logistic", "loc": "x*rho", "scale": "1/2"}
    model = {"format": "yaglom-model/1", "kind": "Kernel", "parameters": {"a": 3, "rho": "1/a"}, "law": law}
    expected = Kernel(lambda x: stats.logistic(x / 3, 0.5), (-math.inf, 2))
    for low in ("-inf", -math.inf):
        found = fast.qsd(load(file(model, interval=[low, "a - 1"])))
        assert found.decay_rate == pytest.approx(fast.qsd(expected).decay_rate, rel=1e-11)


def test_the_disc_from_its_file(tmp_path):
    found = run(EXAMPLES / "disc.json", "--json", "--start", "(0.6, 0)", "--plot", tmp_path / "a.svg", "--no-certify")
    report = json.loads(found.stdout)
    assert 2 * float(report["qsds"][0]["decay_rate"]) == pytest.approx(5.783185962946784, rel=1e-6)
    assert float(report["start"]["mean_absorption_time"]) == pytest.approx(0.32, rel=1e-6)


def test_a_kernel_that_never_dies_has_a_stationary_law():
    report = analyze(GaussianKernel("x", 1, (-1, 1), "hold", "hold"))
    assert "Stationary law" in str(report)
    assert report.absorption is None
    assert len(report.plot().axes) == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": "yaglom-model/2"}, "a newer yaglom may read it"),
        ({"kind": "chart"}, '"kind" must be one of gaussian_kernel'),
        ({"sigma": 1}, "unknown key 'sigma'; the keys of gaussian_kernel are mean, sd"),
        ({"sd": None}, "needs the key 'sd'"),
        ({"sd": True}, "sd: True is not a finite real number"),
        ({"mean": "x +"}, "mean: expected a number"),
        ({"mean": "print(x)"}, "mean: 'print' is not one of the functions"),
        ({"interval": [0, "limit"]}, "interval must be a number, but 'limit' uses limit"),
        ({"parameters": {"x": 1}}, "'x' is a coordinate"),
        ({"kind": "kernel", "mean": None, "sd": None, "law": {"name": "poisson"}}, "continuous distribution"),
        ({"kind": "kernel", "mean": None, "sd": None, "law": {"name": "t"}}, "t needs df"),
    ],
)
def test_a_bad_file_is_named(file, changes, message):
    found = run(file(**changes))
    assert found.exit_code == 2
    assert message in found.stderr


def test_a_model_is_not_taken_for_a_matrix(file, tmp_path):
    assert "not a matrix" in run(file(), "--columns").stderr
    with pytest.raises(InputError, match="expected a Chain"):
        save(load(file()), tmp_path / "out.json")
