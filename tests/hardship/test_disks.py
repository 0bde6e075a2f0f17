"""A disk that is read-only or full costs no answer and no old file."""

import os
import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner

import yaglom
from yaglom.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples"
IMPORT_ALL = """
import importlib, pkgutil, yaglom.fast
for module in pkgutil.walk_packages(yaglom.fast.__path__, "yaglom.fast."):
    importlib.import_module(module.name)
"""
COMPILE_ONE = "\nimport kernel, yaglom; print(yaglom.__file__, kernel.twice(2))"
KERNEL = "from yaglom.fast.arithmetic import compiled\n@compiled\ndef twice(x):\n    return 2 * x\n"
WRITERS = [
    ["analyze", EXAMPLES / "loans.csv", "--csv", "old.csv"],
    ["analyze", EXAMPLES / "loans.csv", "--plot", "old.png"],
    ["analyze", EXAMPLES / "loans.csv", "--plot", "old.pdf"],
    ["gas", EXAMPLES / "rastrigin_gas.json", "--steps", 2, "--trace", "old.json"],
    ["gas", EXAMPLES / "rastrigin_gas.json", "--steps", 2, "--csv", "old.csv"],
]


@contextmanager
def full_disk():
    """No file can grow past a few bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def python(code, folder, **environment):
    (folder / "kernel.py").write_text(KERNEL)
    run = subprocess.run([sys.executable, "-Bc", code], cwd=folder, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout.split()


def test_with_nowhere_to_keep_compiled_code(tmp_path):
    # A file where each folder should be stops even root, whom permissions do not.
    shutil.copytree(yaglom.__path__[0], tmp_path / "yaglom", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in {path.parent for path in tmp_path.rglob("*.py")} | {tmp_path}:
        (folder / "__pycache__").touch()
    printed = python(IMPORT_ALL + COMPILE_ONE, tmp_path, HOME=os.devnull)
    assert printed == [str(tmp_path / "yaglom" / "__init__.py"), "4"]


def test_with_no_room_for_compiled_code(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
    assert python(limit + COMPILE_ONE, tmp_path)[-1] == "4"
    assert not list(tmp_path.glob("__pycache__/*.nb*"))
    assert python(COMPILE_ONE, tmp_path)[-1] == "4"
    assert list(tmp_path.glob("__pycache__/*.nbc"))


@pytest.mark.parametrize("words", WRITERS, ids=lambda words: f"{words[0]} {words[-1]}")
def test_a_full_disk_keeps_the_report_and_the_old_file(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = list(map(str, words))
    assert CliRunner().invoke(main, words).exit_code == 0
    old = Path(words[-1]).read_bytes()
    with full_disk():
        result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert (result.exit_code, os.listdir(), Path(words[-1]).read_bytes()) == (2, words[-1:], old)
    assert f"{words[-1]}: cannot be written" in result.stderr
    assert "lifetime" in result.stdout.lower()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_report_that_cannot_be_written_is_an_error(options):
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "yaglom", "statements", *options]
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr) == (2, "error: [Errno 28] No space left on device\n")


def test_an_upgrade_of_a_callee_is_not_hidden_by_compiled_code(tmp_path):
    shutil.copytree(yaglom.__path__[0], tmp_path / "yaglom", ignore=shutil.ignore_patterns("__pycache__"))
    callee, folder = tmp_path / "yaglom/fast/callee.py", tmp_path / "compiled"
    (tmp_path / "yaglom/fast/caller.py").write_text(
        "from yaglom.fast.callee import compiled, twice\n@compiled\ndef call(x):\n    return twice(x)\n"
    )
    for factor in (2, 3):
        callee.write_text(KERNEL.replace("2 *", f"{factor} *"))
        code = "from yaglom.fast.caller import call; print(call(1))"
        assert python(code, tmp_path, NUMBA_CACHE_DIR=str(folder)) == [str(factor)]
        assert list(folder.rglob("caller*.nbc"))
