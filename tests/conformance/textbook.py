"""The operations on chains by LAPACK's general methods, which should pass the ordinary cases and no more."""

import numpy as np
from scipy.linalg import expm

from yaglom.conformance import chain_arrays


def _generator(chain):
    """Q − I in discrete time."""
    matrix, kill, branch = chain_arrays(chain)
    if chain["time"] == "discrete":
        return matrix - np.eye(len(kill))
    return matrix + np.diag(branch - kill - matrix.sum(axis=1))


def _transition(chain, time):
    if chain["time"] == "discrete":
        return np.linalg.matrix_power(chain_arrays(chain)[0], time)
    return expm(time * _generator(chain))


def _reach(A):
    return np.linalg.matrix_power((A != 0) | np.eye(len(A), dtype=bool), len(A))


def qsd(chain):
    values, vectors = np.linalg.eig(_generator(chain).T)
    top, law = values.real.max(), vectors[:, values.real.argmax()].real
    return {"decay_rate": -np.log1p(top) if chain["time"] == "discrete" else -top, "distribution": law / law.sum()}


def stationary(chain):
    return {"distribution": qsd(chain)["distribution"]}


def absorption(chain, absorbing):
    A, kill = _generator(chain), chain_arrays(chain)[1]
    reach, is_end = _reach(A), np.isin(np.arange(len(A)), absorbing)
    may_end = reach @ (is_end | (kill > 0))
    inner = may_end & ~is_end

    def solved(source):
        values = np.zeros(len(A))
        values[inner] = np.linalg.solve(-A[np.ix_(inner, inner)], source[inner])
        return values

    return {
        "mean_time": np.where(reach @ ~may_end, np.inf, solved(np.ones(len(A)))),
        "killed": solved(kill),
        "probability": [solved(A[:, end]) + np.eye(len(A))[end] for end in absorbing],
    }


def evolve(chain, start, time):
    mass = start @ _transition(chain, time)
    return {"survival": mass.sum(), "distribution": mass / mass.sum()}


def semigroup(chain, time, f):
    return {"values": _transition(chain, time) @ f}


def harris_rate(r, b, R, epsilon):
    beta = epsilon / (r * R + 2 * b)
    return {"beta": beta, "rho": max(1 - epsilon / 2, (2 + epsilon) / (2 + beta * R))}
