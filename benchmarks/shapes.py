"""Time the chain solvers and files on shapes that nothing was tuned to, beside the best peer for each.

Words on the command line choose the rows whose names hold them. With --cpu, the clock is the process's own, for a busy
machine, where a cap, which is in real time, says little. Each job runs in a process of its own, which is stopped at the
cap. yaglom's times include building the `Chain`.
A peer's error is its worst relative distance from yaglom in any entry, so under 1e-10 it may be yaglom's.
"""

import json
import math
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import quantecon
from gmpy2 import mpq
from scipy import io, linalg, sparse
from scipy.sparse.linalg import bicgstab, eigs, expm_multiply, spsolve
from timing import row, spell, table

import yaglom
from yaglom import Chain, fast

CAP, PEER_CAP = 12, 3


def clock():
    if "--cpu" not in sys.argv:
        return time.perf_counter()
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def generator(size, sources, targets, rates, kill):
    jumps = sparse.csr_array((rates * (sources != targets), (sources, targets)), shape=(size, size))
    matrix = (jumps - sparse.diags_array(jumps.sum(axis=1) + kill)).tocsr()
    return matrix.toarray() if size < 100 else matrix


def randomly(size, sources, targets, kill, orders=0.5):
    rng = np.random.default_rng(0)
    rates = 10 ** rng.uniform(-orders, 0, len(sources))
    return generator(size, sources, targets, rates, kill * rng.random(size))


def lattice(size, kill=0.01, dimension=3, orders=0.5):
    side = round(size ** (1 / dimension))
    states = np.arange(side**dimension).reshape((side,) * dimension)
    low, high = (np.concatenate([np.delete(states, end, axis).ravel() for axis in range(dimension)]) for end in (-1, 0))
    return randomly(states.size, np.append(low, high), np.append(high, low), kill, orders)


def stiff(size, kill=1e-6):
    return lattice(size, kill, dimension=2, orders=8)


def random_graph(size, kill=0.1):
    targets = np.append(np.roll(np.arange(size), 1), np.random.default_rng(1).integers(size, size=4 * size))
    return randomly(size, np.tile(np.arange(size), 5), targets, kill)


def hubs(size, kill=0.1):
    spokes = np.arange(size)
    centres = np.random.default_rng(1).integers(5, size=size)
    return randomly(size, np.r_[spokes, centres, spokes], np.r_[centres, spokes, np.roll(spokes, 1)], kill)


def cycle(size, kill=1.0):
    return randomly(size, np.arange(size), np.roll(np.arange(size), -1), kill / size)


def band(size, kill=0.01, width=100):
    sources = np.repeat(np.arange(size), 30)
    targets = sources + np.random.default_rng(1).integers(-width, width + 1, len(sources))
    return randomly(size, sources, targets % size, kill)


def small_classes(size):
    """Triangles in a binary tree. The root dies slowest, so its QSD passes through them all."""
    states = np.arange(size // 3 * 3)
    sources = np.r_[states, (states[3::3] // 3 - 1) // 2 * 3]
    targets = np.r_[states // 3 * 3 + (states + 1) % 3, states[3::3]]
    rates = np.random.default_rng(0).uniform(0.3, 1, len(sources))
    return generator(len(states), sources, targets, rates, 2.0 * (states > 2))


def epidemic(size):
    ill = np.arange(1, size + 1)
    rates = np.r_[3 * ill[:-1] * (1 - ill[:-1] / size), ill[1:]]
    return generator(size, np.r_[ill[:-1], ill[1:]] - 1, np.r_[ill[1:], ill[:-1]] - 1, rates, ill == 1)


def unit(A):
    return np.eye(1, A.shape[0])[0]


def law(vector):
    return np.real(vector / vector.sum())


def leading(A, **options):
    if sparse.issparse(A):
        return law(eigs(A, k=1, v0=np.ones(A.shape[0]), **options)[1][:, 0])
    values, vectors = linalg.eig(A)
    return law(vectors[:, values.real.argmax()])


def solve(A, b):
    return spsolve(A.tocsc(), b) if sparse.issparse(A) else linalg.solve(A, b)


def pinned(A):
    if not sparse.issparse(A):
        return quantecon.gth_solve(A)
    return law(np.append(1, solve(-A[1:, 1:].T, A[[0], 1:].toarray()[0])))


def branching(A):
    return np.linspace(0, 0.5, A.shape[0])


def with_branching(A):
    return A + (sparse.diags_array if sparse.issparse(A) else np.diag)(branching(A))


def qsd(A):
    return fast.qsd(Chain.from_rates(A)).distribution


def slowest_qsd(A):
    return fast.qsds(Chain.from_rates(A), 1)[0].distribution


def branching_qsd(A):
    return fast.qsd(Chain.from_rates(A, branch=branching(A))).distribution


def stationary(A):
    return fast.stationary(Chain.from_rates(A)).distribution


def eigenfunction(A):
    return law(fast.eigenfunction(Chain.from_rates(A)).values)


def absorption(A):
    return fast.absorption(Chain.from_rates(A)).mean_time


def evolve(until):
    return (
        lambda A: fast.evolve(Chain.from_rates(A), 0, until).distribution,
        ("`expm_multiply`", lambda A: law(expm_multiply(until * A.T, unit(A)))),
    )


SEMIGROUP = (
    lambda A: fast.semigroup(Chain.from_rates(A), 20).values,
    ("`expm_multiply`", lambda A: expm_multiply(20 * A, np.ones(A.shape[0]))),
)
PLAIN = "`eigs`", lambda A: leading(A.T, which="LR")
INVERTED = "`eigs`, shift-invert", lambda A: leading(A.T, sigma=0)
EXPONENTIAL = "`expm`", lambda A: law(linalg.expm(1_000 * sparse.csr_array(A).toarray())[0])
PINNED = "`spsolve`, pinned", pinned
DIRECT = "`spsolve`", lambda A: solve(-A, np.ones(A.shape[0]))
ITERATIVE = "`bicgstab`", lambda A: bicgstab(-A, np.ones(A.shape[0]), rtol=1e-13)[0]


def both_sides(name, left_vector):
    """The eigenfunction is scaled by the QSD, so the peer must find both vectors too."""
    return f"{name}, twice", lambda A: (left_vector(A), left_vector(A.T))[1]


def written(suffix, build=random_graph):
    def write(size):
        path, A = Path(FOLDER.name) / f"{size}{suffix}", sparse.coo_array(build(size))
        if suffix == ".mtx":
            io.mmwrite(path, A)
        elif suffix == ".npz":
            sparse.save_npz(path, A.tocsr())
        elif suffix == ".csv":
            np.savetxt(path, A.toarray(), delimiter=",")
        elif suffix == ".tra":
            header = f"# Transitions (CTMC)\n{A.shape[0]} {A.nnz}"
            np.savetxt(path, np.c_[A.row, A.col, abs(A.data)], "%d %d %.17g", header=header, comments="")
        else:
            yaglom.save(Chain.from_rates(A), path)
        return path

    return write


def full(size):
    return randomly(size, *np.indices((size, size)).reshape(2, -1), 1.0)


def nearly_empty(size):
    path = Path(FOLDER.name) / "empty.tra"
    path.write_text(f"# Transitions (DTMC)\n{size} 1\n0 1 1\n")
    return path


def exact_json(path):
    return [mpq(value) for *_, value in json.loads(path.read_bytes())["transitions"]]


def save(A):
    yaglom.save(Chain.from_rates(A), Path(FOLDER.name) / "saved.json")


def command(path):
    subprocess.run([sys.executable, "-m", "yaglom", "analyze", path, "--json"], check=True, capture_output=True)


def mixing(A):
    yaglom.mixing(Chain.from_probabilities(np.eye(A.shape[0]) + A / (2 * abs(A).max())), certify=False)


def closed(shape):
    return lambda size: shape(size, kill=0)


FOLDER = tempfile.TemporaryDirectory()
# What stands in for a sparse solver on a tiny dense matrix.
TINY_PEERS = {"`eigs`": "`eig`", "`spsolve`": "`solve` or `gth_solve`"}
USUAL, CUBES = (10, 10_000, 100_000), (8, 8_000, 80_000)
ROWS = {
    "qsd, 3-D lattice": (lattice, CUBES, qsd, PLAIN),
    "qsd, random graph": (random_graph, USUAL, qsd, PLAIN),
    "qsd, hubs": (hubs, USUAL, qsd, INVERTED),
    "qsd, cycle": (cycle, USUAL, qsd, INVERTED),
    "qsd, stiff grid": (stiff, USUAL, qsd, INVERTED),
    "qsd, wide band": (band, (10, 4_000, 40_000), qsd, INVERTED),
    "qsd, branching": (random_graph, USUAL, branching_qsd, ("`eigs`", lambda A: PLAIN[1](with_branching(A)))),
    "qsds, small classes": (small_classes, USUAL, slowest_qsd, INVERTED),
    "stationary, 3-D lattice": (closed(lattice), CUBES, stationary, PLAIN),
    "stationary, random graph": (closed(random_graph), USUAL, stationary, PLAIN),
    "stationary, stiff grid": (closed(stiff), USUAL, stationary, PINNED),
    "stationary, cycle": (closed(cycle), USUAL, stationary, PINNED),
    "eigenfunction, random graph": (random_graph, USUAL, eigenfunction, both_sides(*PLAIN)),
    "eigenfunction, cycle": (cycle, USUAL, eigenfunction, both_sides(*INVERTED)),
    "absorption, 3-D lattice": (lattice, CUBES, absorption, ITERATIVE),
    "absorption, random graph": (random_graph, USUAL, absorption, ITERATIVE),
    "absorption, rare death": (lambda size: random_graph(size, kill=1e-13), USUAL, absorption, ITERATIVE),
    "absorption, stiff grid": (stiff, USUAL, absorption, DIRECT),
    "absorption, small classes": (small_classes, USUAL, absorption, DIRECT),
    "evolve, random graph": (random_graph, USUAL, *evolve(20)),
    "evolve, 3-D lattice": (lattice, CUBES, *evolve(100)),
    "evolve, epidemic": (epidemic, (10, 200, 2_000), evolve(1_000)[0], EXPONENTIAL),
    "semigroup, random graph": (random_graph, USUAL, *SEMIGROUP),
    "mixing, random graph": (random_graph, (10, 30, 300), mixing, None),
    "load, Matrix Market": (
        written(".mtx"),
        USUAL,
        yaglom.load,
        ("`mmread`", lambda path: io.mmread(path, spmatrix=False)),
    ),
    "load, PRISM": (written(".tra"), USUAL, yaglom.load, ("`loadtxt`", lambda path: np.loadtxt(path, skiprows=2))),
    "load, PRISM with one entry": (nearly_empty, (10, 10**6, 10**7), yaglom.load, None),
    "load, CSV": (
        written(".csv", full),
        (10, 200, 632),
        yaglom.load,
        ("`loadtxt`", lambda p: np.loadtxt(p, delimiter=",")),
    ),
    "load, JSON": (written(".json"), (10, 3_000, 30_000), yaglom.load, ("`json`, then `mpq`", exact_json)),
    "load, npz": (written(".npz"), USUAL, yaglom.load, ("`load_npz`", sparse.load_npz)),
    "save, JSON": (random_graph, (10, 3_000, 30_000), save, None),
    "yaglom analyze, random graph": (written(".npz"), USUAL, command, None),
}


def peak_mebibytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10


def measure(job, given, pipe):
    """Repeats for a fifth of a second, and sends the best time, the memory added and the answer."""
    before, seconds = peak_mebibytes(), []
    while sum(seconds) < 0.2 and len(seconds) < 200:
        began = clock()
        answer = job(given)
        seconds.append(clock() - began)
    pipe.send((min(seconds), peak_mebibytes() - before, answer if isinstance(answer, np.ndarray) else None))


def capped(job, given, cap):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=measure, args=(job, given, sender))
    process.start()
    sender.close()
    found = receiver.recv() if receiver.poll(cap) else (None, None, None)
    process.kill()
    process.join()
    return found


def run(name, build, sizes, ours, peer):
    # Compiled code is loaded here, for the processes to inherit.
    for size in (sizes[0], min(sizes[1], 3_000)):
        ours(build(size))
    if peer:
        peer[1](build(sizes[0]))
    earlier = None
    for size in sizes:
        given = build(size)
        seconds, memory, answer = capped(ours, given, CAP)
        if seconds is None:
            row(name, f"{size:,}", f"over {CAP} s", *[""] * 6)
            return
        growth = f"{math.log(seconds / earlier) / math.log(size / sizes[1]):.2f}" if size == sizes[2] else ""
        earlier, cells = seconds, [""] * 4
        if peer:
            peer_seconds, _, theirs = capped(peer[1], given, PEER_CAP)
            cells[:3] = (
                peer[0] if size > 10 else TINY_PEERS.get(peer[0].split(",")[0], peer[0]),
                f"over {PEER_CAP} s",
                f"over {PEER_CAP / seconds:.2g}×",
            )
            if peer_seconds is not None:
                cells[1:3] = spell(peer_seconds), f"{peer_seconds / seconds:.3g}×"
            if theirs is not None and answer is not None:
                cells[3] = f"{np.abs(theirs[answer > 0] / answer[answer > 0] - 1).max():.0e}"
        row(name, f"{size:,}", spell(seconds), "" if ours is command else f"{memory:.0f} MiB", growth, *cells)


if __name__ == "__main__":
    warnings.simplefilter("ignore", yaglom.RangeWarning)
    words = [word for word in sys.argv[1:] if word != "--cpu"]
    table("Job", "States", "Time", "Memory added", "Growth exponent", "Peer", "Peer's time", "Ratio", "Peer's error")
    for name, job in ROWS.items():
        if not words or any(word in name for word in words):
            run(name, *job)
