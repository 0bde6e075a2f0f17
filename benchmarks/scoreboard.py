"""The conformance kit on SciPy's eigensolvers, QuantEcon and the fast path. docs/scoreboard.md gives the method."""

import json
import runpy
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, Phase, given, seed, settings
from timing import row, table

from yaglom.conformance import chain_arrays, conform, fast_adapter
from yaglom.conformance.messages import encode
from yaglom.conformance.operations import OPERATIONS
from yaglom.models.rationals import exact

ADAPTERS = Path(__file__).parents[1] / "examples" / "adapters"
GENERATED = 50
FAR_OFF = 1e-6
SMALL_RESIDUAL = 1e-12
COLUMNS = ("Answered", "Right", "Near", "Rate off", "Law off", "Raised", "Missed, with a small residual")

scipy_recipes = runpy.run_path(ADAPTERS / "scipy_recipes.py")["RECIPES"]
SUBJECTS = {
    "`scipy.linalg.eig`": scipy_recipes["eig"],
    "`eigs`, shift-invert": scipy_recipes["eigs"],
    "`quantecon.gth_solve`": runpy.run_path(ADAPTERS / "quantecon_gth.py"),
    "`yaglom.fast`": fast_adapter,
}


def inputs(operation, extreme):
    """Names by input. All subjects get the same ones: a usual run would stop generating at the first failure."""
    named = {encode(case.input): case.name for case in operation.cases(0) if case.extreme == extreme}

    @seed(0)
    @settings(
        max_examples=GENERATED,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.generated(extreme))
    def collect(generated):
        named.setdefault(encode(generated), None)

    collect()
    return {text: name for text, name in named.items() if fits_doubles(operation.answer(text))}


def fits_doubles(answer):
    values = map(exact, [answer.get("decay_rate", 0), *answer["distribution"]])
    return all(not value or value >= sys.float_info.min for value in values)


def outcomes(subject, op, text):
    """The columns in which one answer counts."""
    report = conform(subject, only=op, input=text)
    if not report.failures:
        return {"Answered", "Right"} if report.passed else set()
    failure = report.failures[0]
    if failure.got is None:
        return {"Answered", "Raised"}
    (true_rate, true_law), (rate, law) = (
        (float(output.get("decay_rate", 0)), np.array(output["distribution"], dtype=float))
        for output in (failure.expected, failure.got)
    )
    is_law_near, is_rate_near = abs(law - true_law).sum() / 2 <= FAR_OFF, abs(rate - true_rate) <= FAR_OFF * true_rate
    found = {"Answered", "Law off" if not is_law_near else "Near" if is_rate_near else "Rate off"}
    return found | (
        {"Missed, with a small residual"} if has_small_residual(json.loads(text)["chain"], rate, law) else set()
    )


def has_small_residual(chain, rate, law):
    A, kill, _ = chain_arrays(chain)
    if chain["time"] == "continuous":
        A -= np.diag(A.sum(axis=1) + kill)
    eigenvalue = -rate if chain["time"] == "continuous" else np.exp(-rate)
    return abs(law @ A - eigenvalue * law).sum() <= SMALL_RESIDUAL * abs(A).sum(axis=1).max() * abs(law).sum()


def main():
    law_off = []
    for extreme, kind in enumerate(["Ordinary", "Extreme"]):
        table(f"{kind} cases", "Solver", *COLUMNS)
        for op in ("qsd", "stationary"):
            named = inputs(OPERATIONS[op], bool(extreme))
            for name, subject in SUBJECTS.items():
                found = {text: outcomes(subject, op, text) for text in named}
                answered, *tally = (sum(column in one for one in found.values()) for column in COLUMNS)
                if answered:
                    row(f"`{op}`", name, f"{answered} of {len(named)}", *tally)
                if cases := [f"`{case}`" for text, case in named.items() if case and "Law off" in found[text]]:
                    law_off.append((f"`{op}`", name, ", ".join(cases)))
    table("Operation", "Solver", "Fixed cases on which the law is off")
    for cells in law_off:
        row(*cells)
    packages = ("scipy", "quantecon", "numpy", "hypothesis", "yaglom")
    print("\n" + ", ".join(f"{package} {version(package)}" for package in packages))


if __name__ == "__main__":
    main()
