"""Ctrl-C ends a long job with status 130, and without a traceback."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
# A test run in the background inherits a SIGINT that is ignored.
ENTRY = "import signal; signal.signal(2, signal.default_int_handler); from yaglom.__main__ import run; run()"
FROM_INSIDE_LLVM = """
import signal
from numba.core.codegen import JITCodeLibrary
hook = JITCodeLibrary._object_compiled_hook
def interrupt_once(*arguments):
    if not vars(interrupt_once):
        interrupt_once.is_done = True
        signal.raise_signal(2)
    hook(*arguments)
JITCodeLibrary._object_compiled_hook = interrupt_once
"""
LONG_JOBS = {
    "analyze": ["dense.npy", "--digits", "20000"],
    "conform": ["--only", "qsd", "--", sys.executable, "-c", "import time; time.sleep(100)"],
    "gas": [EXAMPLES / "rastrigin_gas.json", "--steps", "10000000"],
    "simulate": [EXAMPLES / "disc.json", "--n-min", "10000", "--until", "1000"],
    "tune": ["tune.json"],
}


@pytest.mark.parametrize("command", LONG_JOBS)
def test_in_a_long_job(command, tmp_path):
    np.save(tmp_path / "dense.npy", np.random.default_rng(0).random((150, 150)) / 150)
    tuning = json.loads((EXAMPLES / "tune_gas_runs.json").read_bytes()) | {"measure": {"steps": 10**6}}
    (tmp_path / "tune.json").write_text(json.dumps(tuning))
    words = [sys.executable, "-c", ENTRY, command, *LONG_JOBS[command]]
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as job:
        try:
            assert job.stderr.readline().startswith("yaglom: ")
            job.send_signal(signal.SIGINT)
            status, said = job.wait(60), job.stderr.read()
        finally:
            job.kill()
    assert (status, [line for line in said.splitlines() if not line.startswith("yaglom: ")]) == (130, ["interrupted"])


def test_while_compiling(tmp_path):
    words = [sys.executable, "-c", FROM_INSIDE_LLVM + ENTRY, "analyze", EXAMPLES / "loans.csv"]
    job = subprocess.run(words, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, capture_output=True, text=True)
    assert (job.returncode, job.stderr.splitlines()[-1]) == (130, "interrupted")
    assert "Traceback" not in job.stderr


FROM_PYTHON = """
signal.signal(2, signal.default_int_handler)
from yaglom.formats.scanner import Fields
try:
    Fields.scan("1")
except KeyboardInterrupt:
    print("interrupted")
print(Fields.scan("0.25").values.rationals()[0], signal.getsignal(2) is signal.default_int_handler)
"""
AMONG_THE_TABLES = """
import signal
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.context import BaseContext
insert = BaseContext.insert_global
def interrupt_once(*arguments):
    if global_compiler_lock.is_locked():
        BaseContext.insert_global = insert
        signal.raise_signal(2)
    insert(*arguments)
BaseContext.insert_global = interrupt_once
"""


@pytest.mark.parametrize("moment", [FROM_INSIDE_LLVM, AMONG_THE_TABLES], ids=["inside LLVM", "among the tables"])
def test_a_python_caller_is_interrupted_and_can_try_again(moment, tmp_path):
    words = [sys.executable, "-c", moment + FROM_PYTHON]
    job = subprocess.run(words, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, capture_output=True, text=True)
    assert (job.stdout, job.stderr) == ("interrupted\n1/4 True\n", "")


AS_ARRAYS_RETURN = """
import ctypes, signal
import numpy as np
from yaglom.models.caching import cached_njit
send = ctypes.CDLL(None)["raise"]
send.argtypes, send.restype = [ctypes.c_int], ctypes.c_int
@cached_njit(nogil=True)
def arrays(number):
    send(number)
    return np.ones(1), np.zeros(1, np.int32)
signal.signal(2, signal.default_int_handler)
for call in ("first", "second"):
    try:
        arrays(2)
        print("lost")
    except KeyboardInterrupt:
        print("interrupted")
print(*arrays(0))
"""


def test_while_compiled_code_returns_arrays():
    job = subprocess.run([sys.executable, "-c", AS_ARRAYS_RETURN], capture_output=True, text=True)
    assert (job.stdout, job.stderr) == ("interrupted\ninterrupted\n[1.] [0]\n", "")
