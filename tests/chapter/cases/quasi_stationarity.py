from itertools import product

import numpy as np
from gmpy2 import mpq
from hypothesis import strategies as st

from tests.chapter.cases.mixing import BLOCK_BREAKS
from tests.chapter.harness import HAIR, Cases, Tight
from tests.chapter.strategies import (
    arrays,
    block_bounded,
    kernels,
    kernels_with_one_qsd,
    laws,
    proper_fractions,
    rates,
    rationals,
    sizes,
    slacks,
    subsets,
)
from tests.chapter.witnesses import Q_GOLDEN, Q_STAR, Q_STAR_BLOCK, RANK_ONE_BLOCK


@st.composite
def kernels_with_qsds(draw):
    """A kernel with one QSD, or two classes that do not communicate and the QSD of one of them."""
    size = draw(sizes)
    Q, n = draw(kernels_with_one_qsd(size)), draw(st.integers(0, 4))
    if draw(st.integers(0, 3)):
        return dict(Q=Q, n=n)
    Q = np.pad(Q, (0, 1), constant_values=mpq(0))
    Q[-1, -1] = draw(rationals("1/12", 1))
    return dict(Q=Q, n=n, nu=[0] * size + [1])


@st.composite
def symmetric_kernels(draw):
    size = draw(sizes)
    Q = draw(kernels_with_one_qsd(size))
    coordinate = draw(arrays(size, entries=st.integers(0, 1)))
    return dict(Q=(Q + Q[::-1, ::-1]) / 2, g=list(reversed(range(size))), coordinate=coordinate)


@st.composite
def equilibria(draw):
    chain = draw(block_bounded())
    Q, q = chain["Q"], draw(st.integers(1, 3))
    # The least row sum is at most alpha.
    r, M = min(Q.sum(axis=1)) * draw(rates), min(Q.sum(axis=1)) * draw(arrays(q, q, entries=rates)) / q
    V, V_vector = draw(arrays(len(Q))), draw(arrays(len(Q), q))
    b_vector = (Q @ V_vector - V_vector @ M.T).max(axis=0)
    return dict(chain, V=V, r=r, b=max(Q @ V - r * V), V_vector=V_vector, M=M, b_vector=b_vector)


def independent_deaths(m, p):
    dead = np.array(list(product([0, 1], repeat=m)))
    return dict(dead=dead, chances=np.array([p ** int(row.sum()) * (1 - p) ** int(m - row.sum()) for row in dead]), p=p)


@st.composite
def joint_failures(draw):
    size, m, p = draw(sizes), draw(st.integers(2, 4)), draw(proper_fractions)
    by_state = [independent_deaths(m, p * draw(rationals(0, 1, 4))) for _ in range(size)]
    dead, chances = by_state[0]["dead"], np.array([law["chances"] for law in by_state])
    if draw(st.booleans()):
        return dict(dead=dead, chances=chances, p=p)
    Q = chances[:, m - dead.sum(axis=1) >= 2].sum(axis=1)[:, None] * draw(
        kernels(size, conservative=True, positive=True)
    )
    G = draw(st.just(list(range(size))) | subsets(size))
    a = int(len(G) < size)
    return dict(dead=dead, chances=chances, p=p, Q=Q, G=G, a=a, N=2 * m, q="1/2", A=3 * a, b=mpq(1, 2 * m))


@st.composite
def hazards(draw):
    size = draw(sizes)
    Q, m = draw(kernels_with_one_qsd(size)), size + draw(st.integers(0, 2))
    Q[0] *= draw(rates)
    delta = 1 - max(np.linalg.matrix_power(Q, m).sum(axis=1))
    steps = dict(k=draw(st.integers(0, 3)), n=draw(st.integers(0, 5)), mu=draw(st.none() | laws(size)))
    return dict(Q=Q, m=m, delta=delta, delta_upper=1 - min(Q.sum(axis=1)) + draw(slacks), **steps)


QSD_BREAKS = {"Q is sub-Markov": dict(Q=2 * Q_STAR), "nu is a QSD": dict(nu=[1, 0])}
MIRRORED = dict(Q=[["1/2", "1/4"], ["1/4", "1/2"]], g=[1, 0], coordinate=[0, 1])
MOMENT = dict(Q=Q_STAR, V=[1, 0], r="3/8", b="1/8")
GOLDEN_MOMENT = dict(Q=Q_GOLDEN, V=[1, 0], r=0, b="1/2")
BOTH_MOMENTS = dict(V_vector=[[1, 0], [0, 1]], M=[["3/8", 0], [0, "1/8"]], b_vector=["1/8", "1/4"])
NEGATIVE_MATRIX = dict(Q=[[1]], V_vector=[[1, 0]], M=[[0, -1], [0, 0]], b_vector=[1, 1])
# Any two of three walkers die together with chance p^2, and otherwise nobody does.
PAIRS = dict(dead=[[1, 1, 0], [1, 0, 1], [0, 1, 1], [0, 0, 0]], chances=["1/16", "1/16", "1/16", "13/16"], p="1/4")
PAIRS_QSD = dict(PAIRS, Q=[["13/16"]], a=0, N=6, q="1/2", A=0, b=1)
KILLED_CYCLE = dict(Q=[[0, 1, 0], [0, 0, 1], ["3/4", 0, 0]], m=3, delta="1/4", k=2, mu=[1, 0, 0])
CONSTANT_HAZARD = dict(Q=[["3/4"]], delta_upper="1/4")

CASES = [
    Cases(
        "def-qsd",
        kernels_with_qsds(),
        example=dict(Q=Q_STAR),
        tight=[
            Tight("Phi_n(nu) = nu", dict(Q=Q_STAR, nu=["1/2", "1/2"]), dict(nu=[mpq(1, 2) + HAIR, mpq(1, 2) - HAIR])),
            Tight("P(T > n) = alpha^n", dict(Q=Q_GOLDEN)),
            Tight("alpha <= 1", dict(Q=[[1]]), past=dict(Q=[[1 + HAIR]])),
        ],
        breaks=QSD_BREAKS,
    ),
    Cases(
        "prop-qsd-properties",
        kernels_with_qsds() | symmetric_kernels(),
        example=dict(Q=Q_STAR),
        tight=[
            Tight("mean lifetime = 1/(1 - alpha)", dict(Q=Q_GOLDEN)),
            Tight("nu has the symmetry", MIRRORED, past=dict(Q=[["1/2", "1/4"], ["1/4", mpq(1, 2) + HAIR]])),
        ],
        breaks={
            **QSD_BREAKS,
            "g is a permutation": dict(g=[0, 0]),
            "Q commutes with g": dict(g=[1, 0]),
            "the QSD is unique": dict(Q=[["1/2", 0], [0, "1/2"]], nu=[1, 0], g=[1, 0]),
        },
    ),
    Cases(
        "thm-equilibrium-variance-bounds",
        equilibria(),
        example={**MOMENT, **Q_STAR_BLOCK},
        tight=[
            Tight("nu V <= b/(alpha - r)", MOMENT, past=dict(b=mpq(1, 8) - HAIR)),
            Tight("nu V <= b/(alpha - r)", GOLDEN_MOMENT, past=dict(b=mpq(1, 2) - HAIR)),
            Tight("nu V <= (alpha I - M)^-1 b", dict(Q=Q_STAR, **BOTH_MOMENTS)),
            Tight("nu V <= (alpha I - M)^-1 b", dict(Q=Q_GOLDEN, V_vector=[[1], [0]], M=[[0]], b_vector=["1/2"])),
            Tight("nu <= C eta / alpha^m", dict(RANK_ONE_BLOCK, V=[1, 0], r=0, b="1/6")),
            Tight("nu V <= b/(c^(1/m) - r)", dict(RANK_ONE_BLOCK, V=[1, 0], r=0, b="1/6", m=2, c="1/4", C="1/4")),
        ],
        breaks={
            "Q is sub-Markov": dict(Q=2 * Q_STAR, b=1, C=3),
            "nu is a QSD": dict(nu=[1, 0]),
            "r < alpha": dict(r="5/8"),
            "QV <= rV + b": dict(b=0),
            "M >= 0": dict(BOTH_MOMENTS, M=[[0, -1], [0, 0]], b_vector=[2, 2]),
            "rho(M) < alpha": dict(BOTH_MOMENTS, M=Q_STAR.T),
            "QV <= MV + b": dict(BOTH_MOMENTS, b_vector=[0, 0]),
            **BLOCK_BREAKS,
        },
    ),
    Cases(
        "prop-convergence-survival-bound",
        joint_failures(),
        example=PAIRS_QSD,
        tight=[
            Tight("1 - Q1 <= m p^(m-1) on G", PAIRS, past=dict(p=mpq(1, 4) - HAIR)),
            Tight("1 - alpha <= a + m p^(m-1)", PAIRS_QSD, past=dict(Q=[[mpq(13, 16) - HAIR]])),
            Tight("mean lifetime >= 1/(a + m p^(m-1))", PAIRS_QSD),
            Tight("1 - alpha <= A exp(-bN) + m p^(qN-1)", PAIRS_QSD, past=dict(q=mpq(1, 2) + HAIR)),
        ],
        breaks={
            "m >= 2": dict(dead=[[1], [0]], chances=["1/4", "3/4"], N=2),
            "0 < p < 1": dict(p=1),
            "the chances are probabilities": dict(chances=["1/16", "1/16", "1/16", 0]),
            "every set I dies with chance <= p^|I|": dict(p="1/5"),
            "Q is sub-Markov": dict(Q=[[2]]),
            "two survivors keep the swarm alive": dict(Q=[["1/2"]]),
            "nu is a QSD": dict(nu=[2]),
            "nu(not G) <= a": dict(G=[]),
            "q, b > 0": dict(b=0),
            "m >= qN": dict(N=7),
            "a <= A exp(-bN)": dict(a="1/400", A=1),
        },
    ),
    Cases(
        "rem-extinction-inevitable",
        hazards(),
        example=KILLED_CYCLE,
        tight=[
            Tight("P(T > km) <= (1 - delta)^k", KILLED_CYCLE, past=dict(delta=mpq(1, 4) + HAIR)),
            Tight("mean lifetime <= m/delta", KILLED_CYCLE),
            Tight("P(T <= n) <= n delta", dict(CONSTANT_HAZARD, n=1), past=dict(delta_upper=mpq(1, 4) - HAIR)),
            Tight("P(T <= n) <= 1 - (1 - delta)^n", CONSTANT_HAZARD),
        ],
        breaks={
            "Q is sub-Markov": dict(Q=[[0, 2, 0], [0, 0, "1/2"], ["3/4", 0, 0]]),
            "delta > 0": dict(delta=0),
            "Q^m 1 <= 1 - delta": dict(m=2),
            "1 - Q1 <= delta_upper": dict(delta_upper="1/5"),
            "mu is a probability": dict(mu=[1, 1, 0]),
        },
    ),
]
