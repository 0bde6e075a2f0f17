"""Time the step counts, and the whole certified search. mirror.py explains the first table and the command line."""

from functools import partial
from itertools import accumulate

import numpy as np
from constants import numpy_birkhoff
from mirror import Job, compare, is_chosen
from timing import row, spell, table, timed

from yaglom import killed_walk, mixing

LONGEST_BLOCK = 500


def ring(sites):
    """A walk that leaps anywhere one time in ten, and dies at one site."""
    Q = (np.roll(np.eye(sites), 1, axis=1) + np.roll(np.eye(sites), -1, axis=1)) * 0.45 + 0.1 / sites
    Q[0] /= 2
    return {"Q": Q * (1 - 2.0**-20), "epsilon": 1e-6}


def numpy_steps(factor, Q, epsilon):
    """Try each length of block that could still win."""
    best = np.inf
    for m, T in enumerate(accumulate([Q] * LONGEST_BLOCK, np.matmul), 1):
        if m >= best:
            break
        best = min(best, m * np.ceil(np.log(epsilon) / np.log(factor(T))))
    return best


def numpy_block_factor(T):
    return 1 - (T.min(axis=0) / T.max(axis=0)).min()


def numpy_true_steps(Q, epsilon):
    values, vectors = np.linalg.eig(Q.T)
    law = vectors[:, values.real.argmax()].real
    law, T, steps = law / law.sum(), np.eye(len(Q)), 0
    while np.abs(T / T.sum(axis=1, keepdims=True) - law).sum(axis=1).max() > 2 * epsilon:
        T, steps = T @ Q, steps + 1
    return steps


SITES = (5, 30, 300)
JOBS = [
    Job("block_mixing_steps", "sites", ring, SITES, 10, partial(numpy_steps, numpy_block_factor), "steps"),
    Job("birkhoff_mixing_steps", "sites", ring, (5, 15, 150), 10, partial(numpy_steps, numpy_birkhoff), "steps"),
    Job("true_mixing_steps", "sites", ring, SITES, 10, numpy_true_steps),
]

if __name__ == "__main__":
    compare(JOBS)
    if is_chosen("certificate"):
        table("`mixing` on a killed walk", "Search", "Search and certificate")
        for sites in (10, 100, 300):
            walk = killed_walk(sites, "1/4", "1/4")
            times = (timed(partial(mixing, walk, certify=certify), repeats=1)[0] for certify in (False, True))
            row(f"{sites} sites", *map(spell, times))
