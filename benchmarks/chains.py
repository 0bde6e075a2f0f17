"""Time the chain solvers beside their peers, and print Markdown tables. Run it on an idle machine: make bench

yaglom's times include building the `Chain` from the same matrix that the peer gets. Each side's answer is compared with
a closed form or with a vector that is refined in long doubles.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import flint
import numpy as np
import quantecon
from scipy import linalg, sparse
from scipy.sparse.linalg import eigs
from threadpoolctl import threadpool_info
from timing import row, spell, table, timed

from yaglom import Chain, birth_death, fast, killed_walk, oracle, save, sis


def worst_error(vector, truth):
    law = np.real(vector / vector.sum())
    return f"{np.abs(law / truth - 1).max():.0e}"


def compare(job, peer_name, peer, ours, truth, target, repeats=(3, 9)):
    (peer_time, theirs), (our_time, found) = timed(peer, repeats[0]), timed(ours, repeats[1])
    errors = [worst_error(vector, truth) for vector in (theirs, found)] if truth is not None else ["", ""]
    row(job, peer_name, spell(peer_time), spell(our_time), f"{peer_time / our_time:.3g}×", target, *errors)


def refined_law(Q):
    """LAPACK's left vector after Newton's steps with residuals in long doubles. The oracle would take minutes."""
    law = np.real(leading_left_vector(Q)).astype(np.longdouble)
    law /= law.sum()
    value = (law @ Q).sum()
    jacobian = np.block([[Q.T - value * np.eye(len(Q)), -law[:, None]], [np.ones(len(Q)), 0]]).astype(float)
    for _ in range(3):
        step = linalg.solve(jacobian, np.append(value * law - law @ Q, 0).astype(float))
        law, value = law + step[:-1], value + step[-1]
    return law.astype(float)


def reversible(weights):
    """A symmetric matrix of weights, as probabilities, and its stationary law."""
    weights = weights + weights.T
    return weights / weights.sum(axis=1, keepdims=True), weights.sum(axis=1) / weights.sum()


def gaussian_kernel(size, pull, spread, edge):
    x = np.linspace(-edge, edge, size + 1)
    x, width = (x[1:] + x[:-1]) / 2, x[1] - x[0]
    return np.exp(-(((x - pull * x[:, None]) / spread) ** 2) / 2) * width / (spread * np.sqrt(2 * np.pi))


def grid(side):
    line = sparse.diags_array([1.0, -2.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
    shape = np.sin(np.pi * np.arange(1, side + 1) / (side + 1))
    return sparse.kronsum(line, line, format="csr"), np.outer(shape, shape).ravel() / shape.sum() ** 2


def leading_left_vector(matrix):
    values, vectors = linalg.eig(matrix, left=True, right=False)
    return vectors[:, np.argmax(values.real)]


def against_peers():
    table("Job", "Peer", "Peer's time", "yaglom", "Ratio", "Target", "Peer's error", "yaglom's error")
    mixing = np.random.default_rng(0).random((2000, 2000))
    decoupled = mixing * np.where(np.equal.outer(*[np.arange(2000) // 500] * 2), 1, 1e-12)
    for name, weights in (("well mixed", mixing), ("nearly decoupled", decoupled)):
        P, truth = reversible(weights)
        compare(
            f"Stationary law, dense, n=2000, {name}",
            "`quantecon.gth_solve`",
            lambda P=P: quantecon.gth_solve(P),
            lambda P=P: fast.stationary(Chain.from_probabilities(P)).distribution,
            truth,
            "20×",
        )
    for name, shape in (("wide", (0.8, 1, 4)), ("narrow", (1, 0.1, 4))):
        Q = gaussian_kernel(2000, *shape)
        truth, job = refined_law(Q), f"QSD, {name} Gaussian kernel, n=2000"

        def ours(Q=Q):
            return fast.qsd(Chain.from_probabilities(Q)).distribution

        compare(job, "`scipy.linalg.eig`", lambda Q=Q: leading_left_vector(Q), ours, truth, "50×", (2, 40))
        compare(job, "`eigs`", lambda Q=Q: eigs(Q.T, k=1)[1][:, 0], ours, truth, "2×", (40, 40))
        built = Chain.from_probabilities(Q)
        compare(
            "The same, with the `Chain` built already",
            "`eigs`",
            lambda Q=Q: eigs(Q.T, k=1)[1][:, 0],
            lambda chain=built: fast.qsd(chain).distribution,
            truth,
            "2×",
            (40, 40),
        )
    A, truth = grid(500)
    compare(
        "QSD, 500×500 grid",
        "`eigs`, shift-invert",
        lambda: eigs(A.T, k=1, sigma=0)[1][:, 0],
        lambda: fast.qsd(Chain.from_rates(A)).distribution,
        truth,
        "4×",
    )
    Q = np.random.default_rng(1).random((100, 100)) / 100

    def flint_digits(bits):
        with flint.ctx.workprec(bits):
            values, vectors = flint.acb_mat(Q.T.tolist()).eig(right=True)
        best = max(range(100), key=lambda index: values[index].real.mid())
        return min(x.rel_accuracy_bits() for x in (values[best], *(vectors[i, best] for i in range(100)))) * np.log10(2)

    least_bits = next(bits for bits in range(112, 400, 16) if flint_digits(bits) >= 30)
    compare(
        "QSD enclosed to 30 digits, dense, n=100",
        f"`flint.acb_mat.eig`, {least_bits} bits",
        lambda: flint_digits(least_bits),
        lambda: oracle.qsd(Chain.from_probabilities(Q), digits=30),
        None,
        "30×",
    )


def epidemic(size):
    infectives = np.arange(1.0, size + 1)
    return birth_death(size, 1.5 * infectives * (size - infectives) / size, infectives)


LARGE = {
    "SIS epidemic, R₀ = 1.5": (epidemic, (10**4, 10**5, 10**6)),
    "Walk with drift": (lambda size: killed_walk(size, 1.0, 2.0, time="continuous"), (10**4, 10**5, 10**6)),
    "Square grid": (lambda size: Chain.from_rates(grid(round(size**0.5))[0]), (10**4, 250_000, 10**6)),
}


def solve_alone(name, size):
    build = LARGE[name][0]
    seconds, _ = timed(lambda: fast.qsd(build(size)), repeats=3)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def growth():
    table("QSD of", "States", "Time", "Per state", "Peak memory of the process")
    for name, (_, sizes) in LARGE.items():
        for size in sizes:
            with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
                seconds, gibibytes = pool.submit(solve_alone, name, size).result()
            row(name, f"{size:,}", spell(seconds), f"{seconds / size * 1e6:.2g} µs", f"{gibibytes:.2f} GiB")


def dense_memory():
    table("Dense job, n=1500", "Copies of the matrix held, the chain's own included")
    narrow, wide = gaussian_kernel(1500, 1, 0.1, 4), gaussian_kernel(1500, 0.8, 1, 4)
    jobs = {
        "QSD by products": (fast.qsd, wide),
        "QSD by elimination": (fast.qsd, narrow),
        "QSD past the range of floats": (fast.qsd, narrow * np.where(np.tri(1500, k=-1), 1e-8, 1)),
        "Absorption": (fast.absorption, narrow),
    }
    for name, (solver, Q) in jobs.items():
        solver(Chain.from_probabilities(Q))
        tracemalloc.start()
        solver(Chain.from_probabilities(Q))
        row(name, f"{tracemalloc.get_traced_memory()[1] / Q.nbytes:.2f}")
        tracemalloc.stop()


def commands():
    table("Command", "Time", "Certified")
    yaglom = [sys.executable, "-m", "yaglom"]

    def run(*words, **environment):
        return subprocess.run(words, check=True, capture_output=True, env=os.environ | environment).stdout

    row(
        "`python -c 'import numba, scipy.linalg'`",
        spell(timed(lambda: run(sys.executable, "-c", "import numba, scipy.linalg"))[0]),
        "",
    )
    row("`yaglom --help`", spell(timed(lambda: run(*yaglom, "--help"))[0]), "")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save(sis(1000, "1.5"), folder / "sis-1000.json")
        save(sis(2000, 3), folder / "sis-2000.json")
        np.save(folder / "dense-2000.npy", gaussian_kernel(2000, 0.8, 1, 4))
        sparse.save_npz(folder / "grid-500x500.npz", grid(500)[0])
        for path in (Path(__file__).parents[1] / "examples/loans.csv", *sorted(folder.iterdir(), reverse=True)):
            seconds, output = timed(lambda path=path: run(*yaglom, "analyze", str(path), "--json"), 3)
            row(
                f"`yaglom analyze {path.name} --json`",
                spell(seconds),
                "yes" if json.loads(output)["certified"] else "no",
            )
        began = time.perf_counter()
        run(*yaglom, "analyze", str(folder / "sis-2000.json"), NUMBA_CACHE_DIR=str(folder / "empty"))
        row("The first run on `sis-2000.json`, which compiles", spell(time.perf_counter() - began), "yes")


if __name__ == "__main__":
    print({(pool["internal_api"], pool.get("architecture"), pool["num_threads"]) for pool in threadpool_info()})
    for part in (against_peers, growth, dense_memory, commands):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
