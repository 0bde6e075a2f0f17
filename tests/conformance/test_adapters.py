"""The adapters in examples/, run as programs."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from yaglom.conformance import conform

ADAPTERS = Path(__file__).parents[2] / "examples" / "adapters"
ANSWERED = ["qsd", "stationary"]

needs_cc = pytest.mark.skipif(shutil.which("cc") is None, reason="there is no C compiler")


def compiled(source, folder):
    (folder / "gth.c").write_text(source)
    subprocess.run(["cc", "-O2", "-o", folder / "gth", folder / "gth.c", "-lm"], check=True)
    return [folder / "gth"]


def statuses(report, extreme):
    return {part.operation.name: part.status for part in report.sections if part.extreme == extreme}


@needs_cc
def test_the_adapter_in_c_passes_and_declines_the_rest(tmp_path):
    report = conform(compiled((ADAPTERS / "gth.c").read_text(), tmp_path), only=[*ANSWERED, "evolve", "particles"])
    assert report.passed, report
    assert statuses(report, extreme=True) == {"qsd": "passed", "stationary": "passed", "evolve": "unsupported"}
    assert report.unsupported == ["evolve", "particles"]


@needs_cc
def test_the_adapter_in_c_fails_if_it_reads_columns_for_rows(tmp_path):
    source = (ADAPTERS / "gth.c").read_text().replace("AT(jumps, from, to)", "AT(jumps, to, from)")
    report = conform(compiled(source, tmp_path), only="stationary", case="two-states")
    assert "distribution[1] is 0.8, not 0.2" in report.failures[0].reason


@pytest.mark.parametrize("recipe", ["eig", "eigs"])
def test_scipy_passes_the_ordinary_cases(recipe):
    report = conform([sys.executable, ADAPTERS / "scipy_recipes.py", recipe], only=ANSWERED, extreme=False)
    assert statuses(report, extreme=False) == dict.fromkeys(ANSWERED, "passed"), report


def test_quantecon_passes_the_stationary_cases():
    pytest.importorskip("quantecon")
    report = conform([sys.executable, ADAPTERS / "quantecon_gth.py"], only=ANSWERED, timeout=60)
    assert report.passed, report
    assert report.unsupported == ["qsd"]
