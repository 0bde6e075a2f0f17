"""Jobs past the limits that the manual states. Run as a script, it tries each under a cap on memory and time."""

import os
import resource
import signal
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
from scipy import sparse

import yaglom as y
from yaglom import fast, oracle
from yaglom.cli.statements import check_command
from yaglom.formats.tuning_json import read_tuning
from yaglom.oracle.chapter.eigenmeasures import exact_qsd
from yaglom.oracle.chapter.wasserstein import squared_wasserstein

MOST_BYTES, MOST_SECONDS = 3 * 2**30, 60
PAIR = y.Chain.from_rates([[0, 1], [1, 0]], kill=[1, 0])
DISC, LINE_GAS = y.Diffusion(y.Ball(dim=2)), y.Gas(D=(-1, 1), U="quadratic", h=0.5, T=2)
BOUND = {"A_C": [["a"]], "b_C": [1], "A_K": [[1]], "b_K": [1]}
BLOCK = {"Q": [["1/2", "1/4"], ["1/8", "3/8"]], "m": 1, "C": "3/2", "eta": ["1/3", "2/3"]}
DRIFT = {"Q": [["1/3"]], "V": [1], "r": "1/2", "b": 0, "n": 2}


def file(name, text="", size=None):
    """With `size`, the rest is a hole, which takes no room on the disk."""
    Path(name).write_text(text)
    os.truncate(name, size or len(text))
    return name


def chain_file(states, value=1):
    head = '{"format": "yaglom-chain/1", "time": "continuous", "transitions": []'
    return y.load(file("chain.json", f'{head}, "states": {states}, "kill": [[0, "{value}"]]}}'))


def walk(*shape):
    return y.killed_walk(shape[0] if len(shape) == 1 else shape, 1, 1, time="continuous")


def particles(**changes):
    return fast.particles(**{"model": PAIR, "start": [1, 1], "n_min": 2, "n_max": 2, "times": [1]} | changes)


def drift(**changes):
    return oracle.check("lem-convergence-drift-iteration", **DRIFT | changes)


def tied(size):
    """A class that leads into its own transpose, which decays at the same irrational rate."""
    one = sparse.diags_array(
        [np.ones(size - 1), np.full(size, -8.0), np.arange(size - 1) % 3 + 1.0], offsets=[-1, 0, 1]
    )
    return y.Chain.from_rates(sparse.block_array([[one, sparse.eye_array(size)], [None, one.T]]))


def names(count):
    return {f"a{number}": (0.1, 0.9) for number in range(count)}


JOBS = {
    "states in a file": lambda: chain_file(10**7 + 1),
    "states in a list of transitions": lambda: y.Chain.from_transitions("continuous", 10**12, []),
    "states of a sparse matrix": lambda: y.Chain.from_rates(sparse.coo_array((10**10, 10**10))),
    "states of a dense matrix": lambda: y.Chain.from_rates(np.broadcast_to(1.0, (20_001, 20_001))),
    "states of an epidemic": lambda: y.sis(10**10, 2),
    "states of a birth-death chain": lambda: y.birth_death(10**10, 1, 1),
    "states of a grid": lambda: walk(10**4, 10**4),
    "explored states": lambda: y.Chain.explore(lambda n: {n + 1: 1}, 0, time="continuous", max_states=1000),
    "transitions in PRISM": lambda: y.load(file("a.tra", "2 100000001\n0 1 1")),
    "states in Matrix Market": lambda: y.load(file("a.mtx", "%%MatrixMarket matrix array real general\n20001 20001")),
    "length of a number": lambda: chain_file(1, "1" * 10_001),
    "exponent": lambda: chain_file(1, "1e5001"),
    "length of a formula": lambda: y.GaussianKernel("x+" * 10_000 + "x", 1, (0, 1)),
    "entries of all QSDs": lambda: fast.qsds(y.Chain.from_rates(sparse.coo_array((10**4, 10**4)), kill=1)),
    "entries of an evolution": lambda: fast.evolve(walk(10**5), 1, list(range(10**4))),
    "entries of a semigroup": lambda: fast.semigroup(walk(10**5), list(range(10**4))),
    "logarithm": lambda: fast.evolve(PAIR, 0, "1e300"),
    "digits": lambda: oracle.qsd(PAIR, digits=100_001),
    "digits in a report": lambda: y.analyze(PAIR, digits=100_001),
    "operations in the oracle": lambda: oracle.evolve(walk(5000), 1, 10**9),
    "states for mixing": lambda: y.mixing(walk(1001), certify=False),
    "states for certified mixing": lambda: y.mixing(walk(301), certify=True),
    "particles": lambda: particles(n_max=10**8 + 1),
    "replicas": lambda: particles(replicas=10**9),
    "threads": lambda: particles(threads=10**5),
    "events": lambda: particles(times=[1e16]),
    "rate of a state": lambda: particles(model=y.Chain.from_rates([[0, 1e291], [1, 0]])),
    "steps of particles": lambda: particles(model=DISC, start=np.zeros((2, 2)), dt=1e-16),
    "particles of an estimate": lambda: y.simulate(DISC, n_min=10**9, until=1),
    "replicas of an estimate": lambda: y.simulate(PAIR, n_min=10, until=1, replicas=10**9),
    "vectors of counts": lambda: oracle.particle_law(walk(30), [1] * 30, 30, 30, 1),
    "kinds of jump": lambda: y.JumpProcess([[1]] * 5001, [1] * 5001),
    "dimensions of a ball": lambda: y.Ball(dim=10**10),
    "dimensions of a mesh": lambda: fast.qsd(y.Diffusion(y.Ball(dim=4))),
    "size of a domain": lambda: fast.qsd(y.Diffusion(y.Box([(0, 1e21)]))),
    "dimensions of a gas": lambda: fast.gas(y.Gas(N=2, d=10_001)),
    "walkers": lambda: fast.gas(y.Gas(N=10**8, d=2)),
    "steps of a gas": lambda: fast.gas(y.Gas(N=2, d=1), steps=10**8),
    "swarms": lambda: y.swarm_qsd(y.Gas(N=100, d=2, D=(-1, 1)), swarms=10**7),
    "numbers in a trace": lambda: y.record_gas(y.Gas(N=1000, d=2), steps=10**4),
    "cells": lambda: y.kinetic_chain(LINE_GAS, (10**4, 10**4)),
    "states of a pair": lambda: y.pair_kernels(LINE_GAS, (100, 100)),
    "gas file": lambda: y.load_gas(file("gas.json", size=201 * 10**6)),
    "trace file": lambda: y.load_trace(file("trace.json", size=10**9 + 1)),
    "tuned parameters": lambda: y.tune(BOUND, names(33)),
    "constraints": lambda: y.tune(BOUND, {"a": (0, 1)}, constraints=[f"a < {n}" for n in range(201)]),
    "end of a range": lambda: y.tune(BOUND, {"a": (0, 1e101)}),
    "states of a statement": lambda: drift(Q=np.eye(301), V=[1] * 301),
    "entries of an argument": lambda: drift(V=[1] * (10**6 + 1)),
    "steps of a statement": lambda: drift(n=100_001),
    "rate times time": lambda: oracle.check(
        "def-particle-assumptions", L=PAIR, m_0=[1, 1], N_min=2, N_max=2, t="1e101"
    ),
    "steps of a bound": lambda: oracle.check("prop-mixing-time-explicit", **BLOCK, c="1e-30", epsilon="1e-6"),
    "bits of a power": lambda: drift(Q=[["1e-5000"]], n=100_000),
    "transitions of a matrix": lambda: y.load(
        file("a.mtx", "%%MatrixMarket matrix coordinate real general\n20000 20000 100000001")
    ),
    "endings from every state": lambda: fast.absorption(y.Chain.from_rates(sparse.eye_array(2 * 10**4, k=10**4))),
    "bits of a result": lambda: fast.evolve(PAIR, 0, 10**9).quantity("survival").rationals(),
    "dense states in the oracle": lambda: oracle.absorption(
        y.Chain.from_rates(sparse.random_array((10_000, 10_000), density=1e-3, rng=0), kill=1)
    ),
    "transitions in the oracle": lambda: oracle.qsd(y.Chain.from_rates(np.broadcast_to(1.0, (2300, 2300)), kill=1)),
    "time to certify": lambda: y.analyze(walk(10**5), digits=100_000),
    "classes in a tie": lambda: oracle.qsds(tied(401)),
    "coordinates of particles": lambda: particles(
        model=y.Diffusion(y.Ball(dim=10)), start=np.zeros((2, 10)), n_max=10**8, dt=0.1
    ),
    "coordinates of a jump process": lambda: y.JumpProcess([[1] * 5001], [1]),
    "size of a coordinate": lambda: particles(model=y.JumpProcess([[2**52]], [1]), start=[[0], [0]], times=[100]),
    "events of a particle": lambda: particles(
        model=y.JumpProcess([[1]], [1], max_events=1000), start=[[0], [0]], times=[10**5]
    ),
    "points of a kernel": lambda: fast.qsd(y.GaussianKernel("x", 1, (0, 10**5))),
    "points under the range of floats": lambda: fast.qsd(
        y.GaussianKernel("x - 5", 1, (0, 800), lower="hold", upper="kill")
    ),
    "tolerance of a kernel": lambda: fast.qsd(y.GaussianKernel("x", 1, (0, 1), tolerance=1e-13)),
    "dimensions of a kernel": lambda: y.GaussianBoxKernel(lambda x: x, 1, [(0, 1)] * 4),
    "points of a joint matrix": lambda: fast.qsd(y.GaussianBoxKernel(lambda x: x[::-1], 1, [(0, 1000)] * 2)),
    "points of a product": lambda: fast.qsd(y.ProductKernel([y.GaussianKernel("x", 1, (0, 300))] * 3)).points,
    "points of a mesh": lambda: fast.qsd(y.Diffusion(y.Region([(0, 1)] * 2, level="1e-5 - abs(x - y)"))),
    "axes of an ellipsoid": lambda: fast.qsd(y.Diffusion(y.Ellipsoid([1, 1e-7]))),
    "drift across a cell": lambda: fast.qsd(y.Diffusion(y.Box([(0, 1)]), drift=1e9)),
    "sigma": lambda: fast.qsd(y.Diffusion(y.Box([(0, 1)]), sigma=1e21)),
    "coordinates of a gas": lambda: fast.gas(y.Gas(cap="none"), np.zeros((2, 1)), np.full((2, 1), 1e150)),
    "width of a kinetic box": lambda: y.kinetic_qsd(y.Gas(D=(-1e5, 1e5), U="quadratic", h=0.5, T=2)),
    "components": lambda: y.tune(
        {"A_C": np.eye(17).tolist(), "b_C": [1] * 17, "A_K": np.eye(17).tolist(), "b_K": [1] * 17}, {"a": (0, 1)}
    ),
    "operations in a formula": lambda: y.tune(
        BOUND, {"a": (0, 1)}, parameters={"b": "a+" * 200 + "a", "c": "b+" * 200 + "b"}
    ),
    "whole numbers in a range": lambda: y.tune(BOUND, integers={"a": (1, 10**16)}),
    "choices": lambda: y.tune(BOUND, choices={"a": range(10**16)}),
    "a range for its two ends": lambda: y.tune(BOUND, {"a": range(10**30)}),
    "runs": lambda: y.tune(y.Gas(d=1), {"h": (0.1, 1)}, target="best_U", measure={"replicas": 10**7}),
    "walkers in every subset": lambda: squared_wasserstein([[0]] * 11, [[1]] * 11),
    "states of an irrational QSD": lambda: exact_qsd(np.full((31, 31), Fraction(1, 40)), None),
    "tuning file": lambda: read_tuning(file("tune.json", size=10**7 + 1)),
    "file of arguments": lambda: check_command(["lem-convergence-drift-iteration", file("in.json", size=51 * 10**6)]),
}


def main():
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    for name in sys.argv[1:] or JOBS:
        # The signal ends the process, even inside compiled code.
        signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
        began = time.process_time()
        try:
            outcome = f"ACCEPTED: {type(JOBS[name]()).__name__}"
        except Exception as error:
            outcome = f"{type(error).__name__}: {error}"
        print(f"{name}\t{time.process_time() - began:.1f} s\t{outcome}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
