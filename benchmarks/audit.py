"""The time to read and audit a fully recorded run of the gas."""

import tempfile
from pathlib import Path

import numpy as np
from timing import row, spell, table, timed

from yaglom import Draws, Gas, Recorder, audit, load_trace, oracle


def record(path, steps, N, d):
    gas, rng = Gas(D=(-1, 1), h=0.1, eps_d=1, eps_c=1), np.random.default_rng(0)
    recorder, x, v = Recorder(gas), rng.uniform(-1, 1, (N, d)), np.zeros((N, d))
    for _ in range(steps):
        step = oracle.gas_step(gas, x, v, draws := Draws.sample(N, d, rng))
        recorder.add_step(x, v, draws, step)
        x, v = step.x, step.v
    recorder.save(path)


def measure(path, steps, N, d):
    record(path, steps, N, d)
    reading, trace = timed(lambda: load_trace(path), repeats=1)
    checking, report = timed(lambda: audit(trace), repeats=1)
    row(f"{steps:,}", f"{N:,}", f"{path.stat().st_size / 1e6:.0f} MB", spell(reading), spell(checking), report.passed)


if __name__ == "__main__":
    table("Steps", "Walkers", "File", "Reading", "Checking", "Passed")
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder) / "run.json", steps=1000, N=100, d=2)
