import numpy as np
from gmpy2 import mpq
from hypothesis import strategies as st

from tests.chapter.harness import HAIR, Cases, Tight
from tests.chapter.strategies import (
    arrays,
    kernels,
    positives,
    proper_fractions,
    signed,
)
from tests.chapter.witnesses import Q_GOLDEN, Q_STAR


@st.composite
def outlying_swarms(draw):
    N, H = draw(st.integers(2, 4)), draw(positives)
    x = draw(arrays(N, draw(st.integers(1, 2)), entries=signed))
    return dict(
        x=x, phi=H + draw(arrays(N)), H=H, radius=draw(positives), C_b=draw(positives) ** 9, stretch=4 + draw(positives)
    )


@st.composite
def unevenly_killed(draw):
    """A heavy diagonal makes the kernel invertible."""
    size = draw(st.integers(2, 4))
    P = (2 * np.eye(size, dtype=object) + draw(kernels(size, conservative=True, positive=True))) / 3
    survival = np.array([mpq(1), *draw(arrays(size - 1, entries=proper_fractions))])
    return dict(Q=survival[:, None] * P)


@st.composite
def unbounded_blocks(draw):
    outer = draw(proper_fractions)
    inner, leak = outer * draw(proper_fractions), (1 - outer) * draw(proper_fractions)
    fitness = draw(st.lists(positives, min_size=2, max_size=4, unique=True))
    swarm = dict(fitness=fitness, density=1 + draw(positives) ** 9)
    return dict(swarm, sites=draw(st.integers(2, 4)), inner=inner, outer=outer, leak=leak)


CASES = [
    Cases(
        "rem-prerequisite-drifts",
        outlying_swarms(),
        example={},
        tight=[Tight("no cloning brings W_b below H", dict(H=2), past=dict(H=2 + HAIR))],
        breaks={
            "N >= 2": dict(x=[0], phi=[2]),
            "stretch > 4": dict(stretch=4),
            "radius, C_b > 0": dict(C_b=0),
            "the interior set is unoccupied": dict(phi=[0, 3]),
        },
    ),
    Cases(
        "rem-convergence-harris-inputs",
        unevenly_killed(),
        example={},
        never_tight="Both conclusions are strict inequalities.",
        breaks={
            "Q is sub-Markov": dict(Q=2 * Q_STAR),
            "Q > 0": dict(Q=Q_GOLDEN),
            "Q is invertible": dict(Q=[["1/2", "1/2"], ["1/4", "1/4"]]),
            "survival depends on the state": dict(Q=[["1/2", "1/4"], ["1/4", "1/2"]]),
        },
    ),
    Cases(
        "rem-convergence-block-verification",
        unbounded_blocks(),
        example={},
        tight=[Tight("it copies none, though others do copy", dict(fitness=[1, 1 + HAIR]), past=dict(fitness=[1, 1]))],
        breaks={
            "sites >= 2": dict(sites=1),
            "0 < inner < outer": dict(inner="1/2"),
            "0 < leak <= 1 - outer": dict(leak="2/3"),
            "fitness is positive and varies": dict(fitness=[2, 2]),
            "density >= 1": dict(density=0),
        },
    ),
]
