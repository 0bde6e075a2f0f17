import numpy as np
from gmpy2 import mpq
from hypothesis import strategies as st

from tests.chapter.harness import HAIR, Cases, Tight
from tests.chapter.strategies import (
    arrays,
    block_bounded,
    kernels,
    kernels_with_one_qsd,
    laws,
    positives,
    proper_fractions,
    rates,
    rationals,
    sizes,
    sources,
    subsets,
)
from tests.chapter.witnesses import Q_STAR, Q_STAR_BLOCK, RANK_ONE_BLOCK
from yaglom.oracle.chapter.coefficients import dobrushin_coefficient
from yaglom.oracle.chapter.step_counts import geometric_steps


@st.composite
def minorised(draw, size):
    epsilon, eta = draw(rationals("1/12", 1)), draw(laws(size))
    return dict(P=epsilon * eta + (1 - epsilon) * draw(kernels(size, conservative=True)), epsilon=epsilon, eta=eta)


@st.composite
def harris_chains(draw):
    size = draw(sizes)
    chain, V, r = draw(minorised(size)), draw(arrays(size)), draw(rates)
    b = draw(sources(chain["P"] @ V, r * V))
    R = 2 * b / (1 - r) + draw(positives)
    if draw(st.booleans()):
        # One more state, above the level R, that is not minorised and falls to the lowest state.
        P = np.pad(chain["P"], (0, 1), constant_values=mpq(0))
        P[-1, V.argmin()] = mpq(1)
        chain, V, size = dict(chain, P=P, eta=[*chain["eta"], 0]), [*V, R + 1], size + 1
    beta = chain["epsilon"] / (r * R + 2 * b or 1) * draw(rationals("1/4", 1, 4))
    starts = draw(st.just({}) | st.fixed_dictionaries(dict(mu=laws(size), zeta=laws(size))))
    return dict(chain, V=V, r=r, b=b, R=R, beta=beta, n=draw(st.integers(0, 4)), **starts)


@st.composite
def accessible_sets(draw):
    size, m = draw(sizes), draw(st.integers(0, 3))
    Q, state, epsilon = draw(kernels_with_one_qsd(size)), draw(st.integers(0, size - 1)), draw(positives)
    block = np.linalg.matrix_power(Q, m)
    C = sorted({state, *draw(subsets(size))})
    C = C if block[C].min(axis=0).any() else [state]
    return dict(Q=Q, C=C, m=m, epsilon=epsilon, eta=block[C].min(axis=0) / epsilon)


@st.composite
def block_convergences(draw):
    chain = draw(block_bounded())
    return dict(chain, n=draw(st.integers(0, 7)), mu=draw(st.none() | laws(len(chain["Q"]))))


@st.composite
def mixing_times(draw):
    tolerance = dict(epsilon=draw(proper_fractions), h=draw(positives))
    if draw(st.booleans()):
        return dict(draw(block_bounded()), **tolerance)
    size = draw(sizes)
    P = draw(minorised(size))["P"]
    bound = dict(P=P, mu=draw(laws(size)), B_mu=1, rho_H=dobrushin_coefficient(P), **tolerance)
    if draw(st.booleans()):
        bound |= dict(V=draw(arrays(size)), beta="1/4", B_mu=4)
    return dict(bound, n=geometric_steps(bound["rho_H"], bound["epsilon"], bound["B_mu"]) + draw(st.integers(0, 2)))


EVEN, ODD = ["1/2", 0, "1/2", 0], ["1/2", 0, 0, "1/2"]
HARRIS = dict(P=[EVEN, ODD, EVEN, ODD], V=[0, 0, 2, 2], r=0, b=1, R=6, epsilon="1/2", eta=[1, 0, 0, 0], beta="1/4")
HARRIS_PAIR = dict(HARRIS, mu=[1, 0, 0, 0], zeta=[0, 1, 0, 0])
CYCLE = dict(Q=[[0, "1/2"], ["1/2", 0]], C=[0], m=1, epsilon="1/2", eta=[0, 1])
LAZY = dict(P=[["3/4", "1/4"], ["1/4", "3/4"]], epsilon="1/2", eta=["1/2", "1/2"])
HALVING = dict(P=LAZY["P"], mu=[1, 0], B_mu="1/2", rho_H="1/2", epsilon="1/16")
NO_BLOCK = dict.fromkeys(Q_STAR_BLOCK)
BLOCK_BREAKS = {
    "eta is a probability": dict(eta=["1/3", "1/2"]),
    "c > 0": dict(c=0),
    "c eta <= Q^m": dict(c="1/2"),
    "Q^m <= C eta": dict(C=1),
}
KILLED_BREAKS = {
    **BLOCK_BREAKS,
    "Q is sub-Markov": dict(Q=2 * Q_STAR, C=3),
    "nu is a QSD": dict(nu=["3/7", "4/7"]),
}

CASES = [
    Cases(
        "thm-convergence-conservative-harris",
        harris_chains(),
        example=HARRIS,
        tight=[
            Tight("every pair of laws contracts by rho_H", HARRIS, past=dict(epsilon=mpq(1, 2) + HAIR)),
            Tight("mu and zeta contract by rho_H", HARRIS_PAIR, past=dict(beta=mpq(1, 4) + HAIR)),
        ],
        breaks={
            "0 <= r < 1": dict(r=1, beta="1/16"),
            "R > 2b/(1-r)": dict(R=2),
            "P is a probability kernel": dict(P=[EVEN, ODD, EVEN, ["1/2", 0, 0, 0]]),
            "V >= 0": dict(V=[-1, 0, 2, 2]),
            "PV <= rV + b": dict(b="1/2"),
            # Above 1 the minorisation fails too, and at 0 so does the bound on beta unless rR + 2b vanishes.
            "0 < epsilon <= 1": dict(epsilon=0, V=[0, 0, 0, 0], b=0),
            "eta is a probability": dict(eta=["1/2", 0, 0, 0]),
            "P >= epsilon eta where V <= R": dict(eta=[0, 1, 0, 0]),
            "beta > 0": dict(beta=0),
            "beta (rR + 2b) <= epsilon": dict(beta="1/3"),
            "the starts are probabilities": dict(mu=[1, 1, 0, 0]),
        },
        draws=60,
    ),
    Cases(
        "thm-phi-irreducibility",
        accessible_sets(),
        example=CYCLE,
        tight=[Tight("Q^(n+m)(x, .) >= epsilon Q^n(x, C) eta", CYCLE, past=dict(epsilon=mpq(1, 2) + HAIR))],
        breaks={
            "Q is sub-Markov": dict(Q=[[0, 2], [1, 0]]),
            "epsilon > 0": dict(epsilon=0),
            "eta is a nonzero measure": dict(eta=[0, 0]),
            "Q^m >= epsilon eta on C": dict(m=2),
            "every state reaches C": dict(Q=[[0, "1/2"], [0, 1]]),
        },
    ),
    Cases(
        "thm-aperiodicity",
        sizes.flatmap(minorised),
        example=LAZY,
        tight=[Tight("every pair of laws contracts by 1 - epsilon", LAZY, past=dict(epsilon=mpq(1, 2) + HAIR))],
        breaks={
            "P is a probability kernel": dict(P=[["1/2", "1/4"], ["1/4", "3/4"]]),
            "epsilon > 0": dict(epsilon=0),
            "eta is a probability": dict(eta=[0, 0]),
            "P >= epsilon eta": dict(P=[[0, 1], [1, 0]]),
        },
    ),
    Cases(
        "thm-main-convergence",
        block_convergences(),
        example=Q_STAR_BLOCK,
        tight=[
            Tight("TV <= rho^floor(n/m)", RANK_ONE_BLOCK, past=dict(C=mpq(1, 2) - HAIR)),
            Tight("c <= alpha^m", RANK_ONE_BLOCK, past=dict(c=mpq(1, 2) + HAIR)),
            Tight("alpha <= 1 and alpha^m <= C", dict(RANK_ONE_BLOCK, nu=["1/3", "2/3"])),
        ],
        breaks={**KILLED_BREAKS, "mu is a probability": dict(mu=[1, 1])},
    ),
    Cases(
        "prop-mixing-time-explicit",
        mixing_times(),
        example=dict(Q_STAR_BLOCK, epsilon="1e-6"),
        tight=[Tight("distance <= epsilon", HALVING, past=dict(n=3, epsilon=mpq(1, 16) - HAIR))],
        breaks={
            **KILLED_BREAKS,
            "0 < epsilon < 1": dict(epsilon=1),
            "h > 0": dict(h=0),
            "n is at least the step count": dict(n=48),
            "P and mu are probabilities": dict(NO_BLOCK, **dict(HALVING, mu=[1, 1])),
            "there is one invariant law": dict(NO_BLOCK, **dict(HALVING, P=[[1, 0], [0, 1]])),
            "0 <= rho_H < 1": dict(NO_BLOCK, **dict(HALVING, rho_H=1)),
            "B_mu >= 0": dict(NO_BLOCK, **dict(HALVING, B_mu=-1)),
            "V, beta >= 0": dict(NO_BLOCK, **HALVING, V=[0, -1], beta=1),
            "distance <= B_mu rho_H^k at each step": dict(NO_BLOCK, **dict(HALVING, rho_H="1/3")),
        },
    ),
]
