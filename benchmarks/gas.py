"""The Euclidean Gas on one thread: whole steps against NumPy's two N×N softmax draws, then size and memory."""

import sys
import tracemalloc
from functools import cache, partial

import numpy as np
from timing import row, table, timed

from yaglom import Gas, fast

EVOLVED_STEPS = 200


def numpy_draws(x, eps, rng):
    """Both companions of every walker, each from an N×N matrix of weights. It does nothing else of a step."""
    norms = (x**2).sum(axis=1)
    q = norms[:, None] + norms - 2 * x @ x.T
    np.fill_diagonal(q, np.inf)
    q -= q.min(axis=1, keepdims=True)
    for _ in range(2):
        sums = np.exp(q * (-0.5 / eps**2)).cumsum(axis=1)
        (sums > rng.random((len(x), 1)) * sums[:, -1:]).argmax(axis=1)


@cache
def swarm(N, d, eps, kind):
    gas = Gas(N=N, d=d, eps_d=eps, eps_c=eps)
    if kind == "evolved":
        run = fast.gas(gas, steps=EVOLVED_STEPS, seed=1)
        return gas, run.x[0], run.v[0]
    return gas, np.random.default_rng(1).uniform(-2, 2, (N, d)), np.zeros((N, d))


@cache
def seconds_a_walker_step(N, d, eps, kind):
    """Replicas of two steps each, so that the swarm stays of its kind."""
    replicas = max(1, 200_000 // (N * d * d))
    job = partial(fast.gas, *swarm(N, d, eps, kind), steps=2, replicas=replicas, seed=1, threads=1)
    return timed(job, repeats=3)[0] / (2 * N * replicas)


def against_numpy():
    table("N", "d", "Range", "Swarm", "NumPy, walker-steps/s", "fast.gas", "Ratio")
    for N, d in ((4000, 2), (4000, 10), (50, 2)):
        for eps in (0.1, 1):
            for kind in ("uniform", "evolved"):
                peer = partial(numpy_draws, swarm(N, d, eps, kind)[1], eps, np.random.default_rng(1))
                theirs, ours = timed(peer, 1 if N > 100 else 50)[0] / N, seconds_a_walker_step(N, d, eps, kind)
                row(f"{N:,}", d, eps, kind, f"{1 / theirs:,.0f}", f"{1 / ours:,.0f}", f"{theirs / ours:,.0f}×")


def size():
    table("Range", "Swarm", "N = 4,000, ns a walker-step", "N = 100,000", "Ratio")
    for eps in (0.1, 1):
        for kind in ("uniform", "evolved"):
            small, large = (seconds_a_walker_step(N, 2, eps, kind) for N in (4000, 100_000))
            row(eps, kind, f"{small * 1e9:.0f}", f"{large * 1e9:.0f}", f"{large / small:.2f}")


def memory():
    """All arrays are NumPy's, so tracemalloc sees them, with the pages that are never touched."""
    table("N", "d", "Peak allocated, MiB", "Bytes a walker")
    fast.gas(Gas(), steps=1)
    for N, d in ((4000, 2), (100_000, 2), (1_000_000, 2), (4000, 10)):
        tracemalloc.start()
        fast.gas(Gas(N=N, d=d), steps=1, seed=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row(f"{N:,}", d, f"{peak / 2**20:.1f}", peak // N)


if __name__ == "__main__":
    for part in (against_numpy, size, memory):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
