"""QSDs and stationary laws from SciPy's general eigensolvers.

yaglom conform -- python examples/adapters/scipy_recipes.py eig
yaglom conform -- python examples/adapters/scipy_recipes.py eigs
"""

import sys

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import eigs

from yaglom.conformance import Unsupported, chain_arrays, serve


def by_eig(A):
    """The eigenvalue of largest real part, which is the right one for a periodic chain too, and its left vector."""
    values, vectors = linalg.eig(A.T)
    leading = values.real.argmax()
    return values[leading], vectors[:, leading]


def by_eigs(A):
    """Shift and invert just above the largest row sum: the nearest eigenvalue is the leading one, and never equal."""
    if len(A) < 3:
        raise Unsupported  # ARPACK needs k < n - 1.
    shift = A.sum(axis=1).max() + 1e-10 * abs(A).max()
    values, vectors = eigs(sparse.csc_array(A.T), k=1, sigma=shift, v0=np.ones(len(A)))
    return values[0], vectors[:, 0]


def recipes(solver):
    def qsd(chain):
        A, kill, _ = chain_arrays(chain)
        is_discrete = chain["time"] == "discrete"
        # Q keeps the digits of a small survival, and Q - I those of a small killing.
        is_mostly_killed = is_discrete and kill.min() > 0.5
        if not is_mostly_killed:
            np.fill_diagonal(A, 0)
            np.fill_diagonal(A, -A.sum(axis=1) - kill)
        value, vector = solver(A)
        logarithm = np.log if is_mostly_killed else np.log1p if is_discrete else float
        return {"decay_rate": -logarithm(value.real), "distribution": (vector / vector.sum()).real}

    return {"qsd": qsd, "stationary": lambda chain: {"distribution": qsd(chain)["distribution"]}}


RECIPES = {"eig": recipes(by_eig), "eigs": recipes(by_eigs)}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in RECIPES:
        sys.exit(__doc__)
    serve(RECIPES[sys.argv[1]])
