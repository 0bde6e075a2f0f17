import numpy as np
from gmpy2 import mpq
from hypothesis import strategies as st

from tests.chapter.harness import HAIR, Cases, Tight
from tests.chapter.strategies import (
    arrays,
    exactly,
    kernels,
    positives,
    rates,
    rationals,
    signed,
    sizes,
    slacks,
    sources,
    subsets,
)
from yaglom.oracle.chapter.wasserstein import squared_wasserstein


@st.composite
def barrier_drifts(draw):
    size = draw(sizes)
    P_C, P_K, W, r_C, r_K = draw(kernels(size)), draw(kernels(size)), draw(arrays(size)), draw(rationals()), draw(rates)
    b_C = max(P_C @ W - r_C * W) + draw(slacks)
    return dict(P_C=P_C, P_K=P_K, W_b=W, r_C=r_C, b_C=b_C, r_K=r_K, b_K=draw(sources(P_K @ W, r_K * W)))


@st.composite
def barriers(draw):
    N = draw(st.integers(2, 6))
    phi, H, A = draw(arrays(N)), draw(positives), draw(st.just(list(range(N))) | subsets(N, least=1))
    K = sorted({*np.flatnonzero(phi < H).tolist(), *draw(subsets(N))})
    return dict(phi=phi, K=K, H=H, A=A, L=phi[A].sum() / N + draw(slacks))


@st.composite
def coupled_swarms(draw):
    size = draw(st.integers(1, 3))
    x = draw(arrays(size, draw(st.integers(1, 3)), draw(st.integers(1, 2)), entries=signed))
    P, P_tilde = (draw(kernels(size, conservative=True)) for _ in range(2))
    D = np.array([[squared_wasserstein(one, other) + draw(slacks) for other in x] for one in x])
    P_hat, r_D = np.kron(P, P_tilde), draw(rates)
    b_D = draw(sources(P_hat @ D.ravel(), r_D * D.ravel()))
    return dict(x=x, P=P, P_tilde=P_tilde, P_hat=P_hat, D=D, r_D=r_D, b_D=b_D, n=draw(st.integers(0, 4)))


TWO_STAGES = dict(
    P_C=[["7/8", "1/8"], ["5/8", "3/8"]],
    P_K=[["3/4", "1/4"], ["1/4", "3/4"]],
    W_b=[0, 1],
    r_C="1/4",
    b_C="1/8",
    r_K="1/2",
    b_K="1/4",
)
NEGATIVE_SOURCE = dict(P_C=[["1/2"]], P_K=[["1/2"]], W_b=[1], r_C="1/2", b_C=0, r_K=1, b_K="-1/2")
ONE_OUTSIDE = dict(phi=[0, 0, 0, 2], K=[0, 1, 2], L="1/2", H=2)
FLIP = exactly([["3/4", "1/4"], ["1/4", "3/4"]])
INDEPENDENT = dict(x=[[0, 1], [2, 1]], P=FLIP, P_hat=np.kron(FLIP, FLIP), D=[[0, 1], [1, 0]], r_D="1/4", b_D="3/8", n=3)

CASES = [
    Cases(
        "prop-boundary-rate-explicit",
        barrier_drifts(),
        example=TWO_STAGES,
        tight=[
            Tight("QW_b <= r_K r_C W_b + r_K b_C + b_K", TWO_STAGES, past=dict(b_K=mpq(1, 4) - HAIR)),
            Tight("full-step decrement", TWO_STAGES),
        ],
        breaks={
            "P_C and P_K are sub-Markov": dict(P_C=[[1, "1/8"], ["5/8", "3/8"]]),
            "W_b >= 0": dict(W_b=[-1, 0], b_C=1, b_K=1),
            "r_C, r_K >= 0": dict(r_K=-1, b_K=2),
            "b_K >= 0": NEGATIVE_SOURCE,
            "P_C W_b <= r_C W_b + b_C": dict(b_C=0),
            "P_K W_b <= r_K W_b + b_K": dict(b_K=0),
        },
    ),
    Cases(
        "lem-convergence-interior-count",
        barriers(),
        example=ONE_OUTSIDE,
        tight=[
            Tight("at least |A| - NL/H are inside", ONE_OUTSIDE, past=dict(H=2 + HAIR)),
            Tight("at least |A| - NL/H are inside", dict(ONE_OUTSIDE, A=[3]), past=dict(L=mpq(1, 2) - HAIR)),
            Tight("with all alive, at least N(1 - L/H)", ONE_OUTSIDE, past=dict(L=mpq(1, 2) - HAIR)),
        ],
        breaks={
            "phi >= 0": dict(phi=[-1, 0, 0, 2]),
            "W_b <= L": dict(L=0),
            "H > 0": dict(H=0),
            "phi >= H outside K": dict(K=[0, 1]),
        },
    ),
    Cases(
        "prop-wasserstein-rate-explicit",
        coupled_swarms(),
        example=INDEPENDENT,
        tight=[Tight("mean of W_2^2 after n steps", INDEPENDENT, past=dict(b_D=mpq(3, 8) - HAIR))],
        breaks={
            "P_hat is a probability kernel": dict(P=FLIP / 2, P_hat=np.kron(FLIP, FLIP) / 2),
            "P_hat couples P and P_tilde": dict(P_tilde=[[1, 0], [0, 1]]),
            "W_2^2 <= D": dict(x=[[0, 1], [3, 1]]),
            "0 <= r_D < 1": dict(r_D=1),
            "P_hat D <= r_D D + b_D": dict(b_D=0),
        },
    ),
]
