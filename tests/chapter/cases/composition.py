import numpy as np
from gmpy2 import mpq
from hypothesis import strategies as st

from tests.chapter.harness import HAIR, Cases, Tight
from tests.chapter.strategies import (
    arrays,
    kernels,
    positives,
    rates,
    rationals,
    sizes,
    sources,
)


@st.composite
def components(draw, contracting=False):
    q, (size, middle, output) = draw(st.integers(1, 3)), (draw(sizes) for _ in range(3))
    P_C, P_K = draw(kernels(size, middle)), draw(kernels(middle, output))
    V, V_middle, V_output = (draw(arrays(states, q)) for states in (size, middle, output))
    w, (A_C, A_K) = draw(arrays(q, entries=positives)), (draw(arrays(q, q)) for _ in range(2))
    if draw(st.booleans()):
        A_C, A_K = (np.diag(A.diagonal()) for A in (A_C, A_K))
    if contracting and (A_K @ A_C).any():
        A_K = A_K * draw(rates) / max(w @ A_K @ A_C / w)
    b_C = [draw(sources(*pair)) for pair in zip((P_C @ V_middle).T, A_C @ V.T, strict=True)]
    b_K = [draw(sources(*pair)) for pair in zip((P_K @ V_output).T, A_K @ V_middle.T, strict=True)]
    parts = dict(P_C=P_C, P_K=P_K, V=V, V_middle=V_middle, V_output=V_output, A_C=A_C, b_C=b_C, A_K=A_K, b_K=b_K)
    return dict(parts, w=w) if contracting else parts


def with_least_rate(parts):
    return dict(parts, r=max(parts["w"] @ parts["A_K"] @ parts["A_C"] / parts["w"]))


@st.composite
def comparison_matrices(draw):
    if draw(st.booleans()):
        M = np.diag(draw(arrays(2, entries=rates))) + np.diag(draw(arrays(2, entries=rationals(0, 1))))[::-1]
        return dict(M=M, omega=draw(positives))
    q = draw(sizes)
    M, w = draw(arrays(q, q, entries=rationals(0, 1, 4))), draw(arrays(q, entries=positives))
    if draw(st.booleans()) or not M.any():
        return dict(M=M)
    r = draw(rates)
    return dict(M=M * r / max(w @ M / w), w=w, r=r)


# V_j is the indicator of state j, so the comparison matrices are the transposed kernels and every bound is attained.
HALF_UP, HALF_DOWN = [[0, "1/2"], [0, 0]], [[0, 0], ["1/2", 0]]
EXCHANGE = dict(P_C=HALF_UP, P_K=HALF_DOWN, V=[[1, 0], [0, 1]], A_C=HALF_DOWN, b_C=[0, 0], A_K=HALF_UP, b_K=[0, 0])
WEIGHTED = dict(EXCHANGE, w=[1, 1], r="1/4")
HALVES = [["1/2", 0], [0, "1/3"]]
DIAGONAL = dict(EXCHANGE, P_C=HALVES, P_K=HALVES, A_C=HALVES, A_K=HALVES, w=[1, 5], h="1/10")
WEAKER_MOTION = dict(A_K=[[0, mpq(1, 2) - HAIR], [0, 0]])
COMPONENT_BREAKS = {
    "P_C and P_K are sub-Markov": dict(P_K=[[0, 0], ["1/2", -1]]),
    "V >= 0": dict(V_output=[[1, -1], [0, 1]]),
    "A_C, A_K >= 0": dict(A_C=[[0, -1], ["1/2", 0]], b_C=[1, 0]),
    "b_C, b_K >= 0": dict(A_K=[[1, 2], [0, 0]], b_K=[-1, 0], A_C=[[0, 0], [0, 0]], b_C=[0, 1]),
    "P_C V <= A_C V + b_C": dict(A_C=[[0, 0], [0, 0]]),
    "P_K V <= A_K V + b_K wherever cloning leads": dict(A_K=[[0, 0], [0, 0]]),
}
COUPLED = dict(M=[["1/2", "1/4"], ["1/4", "1/2"]], w=[1, 1], r="3/4", omega=1)

CASES = [
    Cases(
        "prop-complete-drift-summary",
        components(),
        example=EXCHANGE,
        tight=[Tight("QV <= A_K P_C V + b_K", EXCHANGE, past=WEAKER_MOTION)],
        breaks=COMPONENT_BREAKS,
    ),
    Cases(
        "thm-foster-lyapunov-main",
        components() | components(contracting=True).map(with_least_rate),
        example=WEIGHTED,
        tight=[
            Tight("QV <= MV + b", EXCHANGE, past=WEAKER_MOTION),
            Tight("Q(wV) <= r wV + wb", WEIGHTED, past=dict(r=mpq(1, 4) - HAIR)),
        ],
        breaks={**COMPONENT_BREAKS, "w > 0": dict(w=[1, 0]), "0 <= r < 1": dict(r=1), "wM <= rw": dict(r="1/5")},
    ),
    Cases(
        "thm-total-rate-explicit",
        components(contracting=True),
        example=dict(EXCHANGE, w=[1, 1]),
        tight=[Tight("decrement and source", DIAGONAL, past=dict(A_K=[[mpq(1, 2) - HAIR, 0], [0, 1]]))],
        breaks={
            **COMPONENT_BREAKS,
            "h > 0": dict(h=0),
            "w > 0": dict(w=[0, 1]),
            "r(w) < 1": dict(A_K=[[0, 2], [0, 0]]),
        },
    ),
    Cases(
        "thm-synergistic-rate-derivation",
        comparison_matrices(),
        example=COUPLED,
        tight=[Tight("rho(M) <= r", COUPLED, past=dict(r=mpq(3, 4) - HAIR))],
        breaks={
            "M >= 0": dict(M=[["1/2", -1], [0, "1/2"]]),
            "w > 0": dict(w=[0, 0]),
            "0 <= r < 1": dict(r=1),
            "wM <= rw": dict(r="1/2"),
            "delta_x, delta_v > 0": dict(M=[[1, 0], [0, 0]], w=None, r=None),
            "omega > 0": dict(omega=0),
        },
        draws=60,
    ),
]
