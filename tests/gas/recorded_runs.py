"""Traces of our own step, as plain data that a test can thin out or tamper with."""

import json
import tempfile
from pathlib import Path

import numpy as np

from yaglom import Draws, Gas, Recorder, oracle
from yaglom.oracle.euclidean_gas.motion import cap

# Lively enough that walkers die, revive and collide in overlapping groups.
LIVELY = Gas(D=(-0.75, 0.75), h=0.2, T=4, eps_d=1, eps_c=1, sigma_x=0.2)


def recorded(gas=LIVELY, N=16, d=2, steps=30, seed=1, tamper=lambda draws: draws):
    rng, recorder = np.random.default_rng(seed), Recorder(gas)
    x, v = rng.uniform(-0.7, 0.7, (N, d)), cap(gas, rng.normal(size=(N, d)))
    for _ in range(steps):
        draws = tamper(Draws.sample(N, d, rng))
        step = oracle.gas_step(gas, x, v, draws)
        recorder.add_step(x, v, draws, step)
        x, v = step.x, step.v
    with tempfile.TemporaryDirectory() as folder:
        recorder.save(path := Path(folder) / "run.json")
        return json.loads(path.read_text())


def without(trace, *fields):
    steps = [{name: value for name, value in step.items() if name not in fields} for step in trace["steps"]]
    return {**trace, "steps": steps}


def faults(report):
    return {finding.label for finding in report.findings if finding.is_wrong}
