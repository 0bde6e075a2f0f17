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
    rationals,
    signed,
    sizes,
    slacks,
)
from yaglom.oracle.chapter.entropy import chi_squared


@st.composite
def discrete_evolutions(draw):
    size, n = draw(sizes), draw(st.integers(0, 3))
    Q, mu, nu = draw(kernels(size, positive=True)), draw(laws(size)), draw(laws(size, positive=True))
    surviving = [mu @ np.linalg.matrix_power(Q, k) for k in range(n + 1)]
    r_E = draw(proper_fractions)
    E_0 = max(chi_squared(row / row.sum(), nu) / r_E**k for k, row in enumerate(surviving))
    return dict(Q=Q, mu=mu, nu=nu, n=n, A=1, r_E=r_E, E=[E_0 * r_E**k for k in range(n + 1)])


@st.composite
def continuous_evolutions(draw):
    """Fresh draws from nu make chi-squared fall at twice their rate, and other moves that keep nu only help."""
    size, rate = draw(sizes), draw(positives)
    nu, conductances = draw(laws(size, positive=True)), draw(arrays(size, size, entries=rationals(0, 1, 2)))
    L = (conductances + conductances.T + np.roll(np.eye(size, dtype=object), 1, axis=1)) / nu[:, None] + rate * nu
    L -= np.diag(L.sum(axis=1))
    return dict(L=L, mu=draw(laws(size)), nu=nu, A=1 + draw(slacks), lambda_=2 * rate, t=draw(rationals()))


@st.composite
def gaussians(draw):
    N, d = draw(st.integers(1, 3)), draw(st.integers(1, 2))
    factor = draw(arrays(N * d, draw(st.integers(1, 3)), entries=signed))
    Sigma = factor @ factor.T
    law = dict(Sigma=Sigma, N=N, rho=1 / (Sigma.trace() or 1), t=draw(positives), clip=draw(st.none() | positives))
    if draw(st.booleans()):
        slope = draw(arrays(d, entries=signed))
        return dict(law, slope=slope, L=length_bound(slope[None]) or 1)
    gradient = draw(arrays(N * d, entries=signed))
    return dict(law, gradient=gradient, L=N * length_bound(gradient[None]) or 1)


@st.composite
def identical_walkers(draw):
    N = draw(st.integers(16, 24))
    return dict(N=N, t=draw(rationals("1/2", 1)), n=draw(st.integers(0, 5)))


HALF = ["1/2", "1/2"]
FLIPS = dict(L=[["-1/2", "1/2"], ["1/2", "-1/2"]], mu=["3/5", "2/5"], nu=HALF, A=1, lambda_=2, t=5)
LAZY = dict(Q=[["3/4", "1/4"], ["1/4", "3/4"]], mu=["3/5", "2/5"], nu=HALF, A=1, r_E="1/4", n=2)
IN_CONTINUOUS_TIME = dict(FLIPS, Q=None, r_E=None, n=None)
INDEPENDENT = dict(Sigma=np.eye(4), N=4, rho=1, L=1, t=5, slope=[1])

CASES = [
    Cases(
        "thm-convergence-entropy-to-tv",
        discrete_evolutions() | continuous_evolutions(),
        example=LAZY,
        # Pinsker's inequality is strict unless the two laws are equal.
        tight=[
            Tight("TV^2 <= A E_0 r_E^n / 2", dict(LAZY, mu=HALF)),
            Tight("TV^2 <= A E(0) exp(-lambda t) / 2", dict(FLIPS, mu=HALF)),
            Tight("E_(k+1) <= r_E E_k", LAZY, past=dict(r_E=mpq(1, 4) - HAIR)),
            Tight("E' <= -lambda E", FLIPS, past=dict(lambda_=2 + HAIR)),
        ],
        breaks={
            "mu and nu are probabilities": dict(mu=["6/5", "4/5"]),
            "Q is sub-Markov": dict(Q=[[3, 1], [1, 3]]),
            "mu can survive n steps": dict(Q=[[0, 0], [0, 0]], E=[1, 0, 0]),
            "mu_k << nu": dict(nu=[1, 0], r_E=2),
            "E, r_E >= 0": dict(mu=HALF, r_E=-1),
            "H <= A E": dict(A="1/2"),
            "E_(k+1) <= r_E E_k": dict(r_E="1/5"),
            "L is a conservative generator": dict(IN_CONTINUOUS_TIME, L=[[1, -1], [-1, 1]]),
            "nu is invariant": dict(IN_CONTINUOUS_TIME, nu=["1/3", "2/3"]),
            "mu << nu": dict(IN_CONTINUOUS_TIME, L=[[0, 0], [1, -1]], nu=[1, 0]),
            "t >= 0": dict(IN_CONTINUOUS_TIME, t=-1),
            "lambda > 0": dict(IN_CONTINUOUS_TIME, lambda_=0),
            "E' <= -lambda E": dict(IN_CONTINUOUS_TIME, lambda_=3),
        },
    ),
    Cases(
        "thm-convergence-lsi-concentration",
        gaussians(),
        example=INDEPENDENT,
        tight=[
            Tight("log-MGF over theta^2 <= L^2/(2 rho N)", INDEPENDENT, past=dict(rho=1 + HAIR)),
            Tight("an average has |grad F|^2 <= L^2/N", INDEPENDENT, past=dict(L=1 - HAIR)),
        ],
        breaks={
            "Sigma is symmetric": dict(Sigma=np.tri(4)),
            "Sigma has no negative eigenvalue": dict(Sigma=np.diag([1, 1, 1, -1])),
            "the joint law has LSI constant rho": dict(Sigma=np.ones((4, 4))),
            "rho, L, t, clip > 0": dict(t=0),
            "|slope| <= L": dict(slope=[2]),
            "|grad F|^2 <= L^2/N": dict(slope=None, gradient=[1, 0, 0, 0]),
        },
    ),
    Cases(
        "rem-convergence-concentration-inputs",
        identical_walkers(),
        example={},
        tight=[
            Tight("the joint constant is only 1/N", dict(N=4, t=1), past=dict(t=1 - HAIR)),
            Tight("in n steps a walker's law moves by at most n/2N", dict(n=1)),
        ],
        breaks={"0 < t <= 1, where F is clipped": dict(t=2), "N t^2 >= 4": dict(N=2)},
        draws=15,
    ),
]
