from hypothesis import strategies as st

from tests.chapter.harness import Cases, Tight
from tests.chapter.strategies import positives, rationals
from tests.note.cases.bounds import MODEL, linked_models
from tests.note.systems import models

FROZEN = dict(L=[[0, 0], [0, 0]])
# Everybody can reach the last state, but it dies too fast.
SINK = dict(L=[[0, 1], [0, 0]], b=None, kappa=[0, 2])
# With the same rates everywhere the weight is 1, and two copies meet at an exponential rate.
level_models = linked_models.map(lambda model: dict(L=model["L"], b=-model["L"].sum(axis=1)))

CASES = [
    Cases(
        "ex-uniform-convergence",
        st.builds(dict, linked_models | models(1), t_0=positives, t=rationals(0, 8, 2)),
        example=dict(MODEL, t_0=1, t=3),
        tight=[Tight("TV <= (1 - c_1 c_2)^floor(t/t_0)", dict(L=[[0, 1], [0, 0]], t_0=1, t=0))],
        breaks={
            "b, kappa >= 0": dict(b=[-1, 0]),
            "t_0 > 0": dict(t_0=0),
            "t >= 0": dict(t=-1),
            "nu is a probability": dict(nu=[1, 1]),
            "(A1)": FROZEN,
            "(A2)": SINK,
        },
        draws=12,
    ),
    Cases(
        "ex-wasserstein",
        level_models | models(1) | models(2, links=positives),
        example=dict(MODEL, f=[1, 0], t=2),
        never_tight="Its conclusions compare no numbers.",
        breaks={
            "b, kappa >= 0": dict(b=[-1, 0]),
            "t >= 0": dict(t=-1),
            "d is a metric": dict(d=[[0, 1], [2, 0]]),
            "the coupling has the marginals of L": dict(coupling=[[0] * 4] * 4),
            "E[G d] decays exponentially": SINK,
        },
        draws=12,
    ),
    Cases(
        "ex-vanishing-h",
        st.fixed_dictionaries(dict(N=st.integers(2, 25))),
        example=dict(N=4),
        tight=[Tight("h(b) = 0", dict(N=2))],
        breaks={"N >= 2": dict(N=1)},
        draws=12,
    ),
    Cases(
        "ex-no-uniform-bound",
        st.fixed_dictionaries(dict(N=st.sampled_from([2, 4, 6, 12]), T=rationals(0, 50, 2))),
        example=dict(N=4, T=3),
        tight=[Tight("x(1 - x) decays at the rate 2/(N - 1)", dict(N=2, T=1))],
        breaks={"N is even and at least 2": dict(N=3), "T >= 0": dict(T=-1)},
        draws=12,
    ),
]
