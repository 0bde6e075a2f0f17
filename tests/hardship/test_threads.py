"""Threads that call both paths at once, on shared chains, get what one thread gets."""

import random
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
from threadpoolctl import threadpool_info

from yaglom import Gas, GaussianKernel, analyze, fast, killed_walk, oracle, sis
from yaglom.conformance.strategies import random_chain
from yaglom.oracle.balls import working_bits


def jobs():
    dense, epidemic = random_chain(1, "dense", 40, "discrete", 3, "dense", 0.5), sis(200, 3)
    grid, layers = killed_walk((12, 12), 0.1, 0.2), random_chain(2, "layers", 9, "continuous", 20, "exact", 0.5)
    for chain in (dense, epidemic, grid):
        yield lambda chain=chain: fast.qsd(chain).quantity("distribution").texts(12)
        yield lambda chain=chain: fast.absorption(chain).quantity("mean_time").texts(12)
        for digits in (10, 60):
            yield (
                lambda chain=chain, digits=digits: oracle.qsd(chain, digits=digits).quantity("decay_rate").text(digits)
            )
    yield lambda: fast.evolve(layers, 0, 1e9).quantity("distribution").texts(12)
    yield lambda: oracle.evolve(layers, 0, 3, digits=200).quantity("survival").text(200)
    yield lambda: analyze(layers).to_json()
    yield lambda: fast.qsd(GaussianKernel("x - 0.5", 1, (0, 4), lower="hold")).quantity("decay_rate").text(10)
    yield lambda: oracle.check("lem-convergence-drift-iteration", Q=[["1/3"]], V=[1], r="1/2", b=0, n=9).to_json()
    yield lambda: fast.gas(Gas(N=20, d=2), steps=20, seed=1).x.tolist()


def global_state():
    blas = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
    return working_bits(), mpmath.mp.prec, np.geterr(), list(warnings.filters), blas


def test_answers_and_global_state_are_unchanged():
    alone = [job() for job in jobs()]
    before, interval = global_state(), sys.getswitchinterval()
    numbered = 4 * list(enumerate(jobs()))
    random.Random(0).shuffle(numbered)
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(6) as pool:
            together = list(pool.map(lambda pair: pair[1](), numbered))
    finally:
        sys.setswitchinterval(interval)
    assert together == [alone[number] for number, _ in numbered]
    assert global_state() == before
