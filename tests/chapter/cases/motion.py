import numpy as np
from gmpy2 import mpq
from hypothesis import strategies as st

from tests.chapter.harness import HAIR, Cases, Tight
from tests.chapter.strategies import (
    arrays,
    kernels,
    laws,
    length_bound,
    positives,
    proper_fractions,
    rates,
    rationals,
    signed,
    sizes,
    slacks,
    some_of,
    subsets,
)
from yaglom.oracle.chapter.swarms import swarm_moments

walkers, dimensions = st.integers(2, 4), st.integers(1, 2)


@st.composite
def capped_steps(draw):
    N, d, h = draw(walkers), draw(dimensions), draw(positives)
    x, v, first, second = (draw(arrays(N, d, entries=signed)) for _ in range(4))
    A = draw(st.just(list(range(N))) | subsets(N))
    step = dict(x=x, v=v, h=h, theta=draw(positives), A=A, B=draw(st.none() | some_of(A)))
    step["v_max"] = length_bound(np.array([v, first, second]))
    if draw(st.booleans()):
        return dict(step, Delta=h * first)
    h_2 = h * draw(rates)
    return dict(step, Delta=(h - h_2) * first, Delta_2=h_2 * second, h_2=h_2)


@st.composite
def random_steps(draw):
    N, d, outcomes = draw(walkers), draw(dimensions), draw(st.integers(1, 3))
    Delta, chances = draw(arrays(outcomes, N, d, entries=signed)), draw(laws(outcomes))
    step = dict(x=draw(arrays(N, d, entries=signed)), Delta=Delta, chances=chances, theta=draw(positives))
    step["survives"] = draw(st.none() | arrays(outcomes, N, entries=st.booleans()))
    if draw(st.booleans()):
        return dict(step, D_h_squared=chances @ (Delta**2).sum(axis=(1, 2)) / N + draw(slacks))
    h = draw(positives)
    return dict(step, h=h, v_max=length_bound(Delta) / h, sigma_pos=draw(rationals()))


@st.composite
def cloning_then_motion(draw):
    size, N = draw(sizes), draw(walkers)
    x = draw(arrays(size, N, 1, entries=signed))
    # Later states have fewer walkers alive, and motion only leads to later states.
    alive = np.arange(N) < np.array(sorted(draw(arrays(size, entries=st.integers(1, N))), reverse=True))[:, None]
    P_C, P_K, r_C = draw(kernels(size)), np.triu(draw(kernels(size))), draw(rates)
    V_x = np.array([swarm_moments(swarm, swarm, flags).V_x for swarm, flags in zip(x, alive, strict=True)])
    step = dict(x=x, alive=alive, P_C=P_C, P_K=P_K, r_C=r_C, b_C=max(P_C @ V_x - r_C * V_x), theta=draw(positives))
    farthest = length_bound(x[:, None] - x[None])
    return dict(step, **draw(st.sampled_from([dict(h=2, v_max=farthest / 2), dict(D_h_squared=farthest**2)])))


@st.composite
def langevin_swarms(draw):
    N, d, gamma = draw(walkers), draw(dimensions), draw(positives)
    v, F, Sigma = (draw(arrays(*shape, entries=signed)) for shape in ((N, d), (N, d), (N, d, d)))
    bounds = dict(F_max=length_bound(F), sigma_max=length_bound(Sigma.reshape(N, -1)))
    return dict(
        v=v, F=F, Sigma=Sigma, gamma=gamma, epsilon=2 * gamma * draw(proper_fractions), h=draw(positives), **bounds
    )


SPREADING = dict(x=[-1, 1], Delta=["-1/2", "1/2"], h="1/2", v_max=1, theta="1/2", v=[-1, 1])
TWO_HALVES = dict(SPREADING, Delta=["-1/4", "1/4"], Delta_2=["-1/4", "1/4"], h_2="1/4")
COIN = dict(x=[-1, 1], Delta=[["-1/2", "1/2"], [0, 0]], chances=[1, 0], theta="1/2", D_h_squared="1/4")
NOISY = dict(COIN, D_h_squared=None, h="1/2", v_max=1, sigma_pos=1)
# Cloning leads to the swarm (-1, 1), which motion spreads to (-3/2, 3/2).
GATHER_THEN_SPREAD = dict(
    x=[[-1, 1], ["-3/2", "3/2"]],
    P_C=[[1, 0], [1, 0]],
    P_K=[[0, 1], [0, 1]],
    r_C=0,
    b_C=1,
    theta="1/2",
    h=1,
    v_max="1/2",
)
BY_MOMENT = dict(GATHER_THEN_SPREAD, h=None, v_max=None, D_h_squared="1/4")
# At v = F/gamma friction balances the force, and Young's inequality is an equality.
BALANCED = dict(v=[-1, 1], F=[-2, 2], gamma=2, epsilon=2, h="1/2", F_max=2, sigma_max=0)
DRIFTING = dict(BALANCED, v=[1, 1], F=[2, 2])

CASES = [
    Cases(
        "lem-convergence-capped-displacement",
        capped_steps(),
        example=SPREADING,
        tight=[
            Tight("position variance", SPREADING, past=dict(Delta=["-1/2", mpq(1, 2) + HAIR])),
            Tight("position variance", TWO_HALVES, past=dict(h_2=mpq(1, 4) + HAIR)),
            Tight("velocity variance", SPREADING, past=dict(v=[-1, 1 + HAIR])),
            Tight("energy of the mean velocity", dict(SPREADING, v=[1, 1])),
        ],
        breaks={
            "h > 0": dict(h=0, Delta=[0, 0]),
            "theta > 0": dict(theta=0),
            "nobody is revived": dict(A=[0], B=[0, 1]),
            "|Delta| <= h v_max": dict(h="1/4"),
            "|v| <= v_max": dict(v=[0, 2]),
        },
    ),
    Cases(
        "cor-convergence-displacement-moment",
        random_steps(),
        example=COIN,
        tight=[
            Tight("mean position variance", COIN, past=dict(D_h_squared=mpq(1, 4) - HAIR)),
            Tight("D_h^2 = h^2 v_max^2 + h d sigma_pos^2 is enough", NOISY, past=dict(v_max=1 - HAIR)),
        ],
        breaks={
            "the chances are a probability": dict(chances=[1, 1]),
            "theta > 0": dict(theta=-1),
            "nobody is revived": dict(A=[0], survives=[[1, 1], [1, 0]]),
            "mean squared displacement <= D_h^2": dict(D_h_squared="1/5"),
            "h > 0": dict(NOISY, h=0),
            "|Delta| <= h v_max": dict(NOISY, v_max="1/2"),
        },
    ),
    Cases(
        "prop-position-rate-explicit",
        cloning_then_motion(),
        example=GATHER_THEN_SPREAD,
        tight=[
            Tight("QV_x <= r_x V_x + b_x", GATHER_THEN_SPREAD, past=dict(b_C=1 - HAIR)),
            Tight("QV_x <= r_x V_x + b_x", BY_MOMENT, past=dict(D_h_squared=mpq(1, 4) - HAIR)),
        ],
        breaks={
            "P_C and P_K are sub-Markov": dict(P_K=[[1, 1], [0, 1]]),
            "0 <= r_C < 1": dict(r_C=1),
            "theta > 0": dict(theta=0),
            "P_C V_x <= r_C V_x + b_C": dict(b_C=0),
            "nobody is revived": dict(alive=[[1, 0], [1, 1]]),
            "h > 0": dict(h=0),
            "|Delta| <= h v_max": dict(v_max="1/4"),
            "mean squared displacement <= D_h^2": dict(BY_MOMENT, D_h_squared=0),
        },
    ),
    Cases(
        "prop-velocity-rate-explicit",
        langevin_swarms(),
        example=dict(BALANCED, sigma_max=1, eta_v="1/100"),
        tight=[
            Tight("d/dt V_v <= -a_v V_v + B_v", BALANCED, past=dict(F_max=2 - HAIR)),
            Tight("V_v after time h", BALANCED),
            Tight("d/dt E_v <= -gamma E_v + B_mu", DRIFTING),
            Tight("E_v after time h", DRIFTING),
        ],
        breaks={
            "N >= 2": dict(v=[1], F=[1]),
            "h > 0": dict(h=0),
            "0 < epsilon < 2 gamma": dict(epsilon=4),
            "|F| <= F_max": dict(F_max=1),
            "|Sigma| <= sigma_max": dict(v=[[0, 0]] * 2, F=None, Sigma=[[[1, 1], [0, 1]]] * 2, sigma_max="1.618"),
        },
    ),
]
