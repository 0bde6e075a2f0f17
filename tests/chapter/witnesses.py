"""Instances that several topics use."""

import numpy as np
from gmpy2 import mpq

from tests.chapter.strategies import exactly

# Its QSD is (1/2, 1/2) with survival 5/8, and its other eigenvalue is 1/4.
Q_STAR = exactly([["1/2", "1/4"], ["1/8", "3/8"]])
Q_STAR_BLOCK = dict(Q=Q_STAR, m=1, c="3/8", C="3/2", eta=["1/3", "2/3"])
# Its survival is the irrational (1 + sqrt 5)/4.
Q_GOLDEN = exactly([["1/2", "1/2"], ["1/2", 0]])
TWO_QSDS = exactly([["1/4", 0], ["1/4", "1/2"]])
RANK_ONE_BLOCK = dict(Q=[["1/6", "1/3"], ["1/6", "1/3"]], m=1, c="1/2", C="1/2", eta=["1/3", "2/3"])


def killed_walk(sites):
    """It stays with probability 1/2, steps 1/4 each way, and dies past the ends."""
    chances = {0: mpq(1, 2), 1: mpq(1, 4)}
    return np.array([[chances.get(abs(x - y), mpq(0)) for y in range(sites)] for x in range(sites)])
