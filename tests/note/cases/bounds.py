from hypothesis import strategies as st

from tests.chapter.harness import Cases, Tight
from tests.chapter.strategies import arrays, positives, rationals, signed
from tests.note.systems import BRANCH, KILL, MOVES, models, populations

# Every state leads to every other, so that h is positive and the start is forgotten.
linked_models = models(links=rationals("1/4", 2, 4))


@st.composite
def questions(draw, models, times, name="T", with_function=True):
    instance = draw(populations(models))
    function = {"f": draw(arrays(len(instance["L"]), entries=signed))} if with_function else {}
    return {**instance, name: draw(times), **function}


MODEL = dict(L=MOVES, b=BRANCH, kappa=KILL)
POPULATION = dict(MODEL, m_0=[1, 2], N_min=2, N_max=3)
QUESTION = dict(POPULATION, T=2, f=[1, 0])
CONSTANT = dict(QUESTION, f=[0, 0])
BREAKS = {
    "b, kappa >= 0": dict(kappa=[-1, 0]),
    "m_0 counts particles": dict(m_0=["1/2", 2]),
    "2 <= N_min <= N_0 <= N_max": dict(N_min=1),
}
SOME_TIME = rationals(0, 2, 4)

CASES = [
    Cases(
        "def-particle-assumptions",
        questions(models(2), SOME_TIME, "t", with_function=False),
        example=dict(POPULATION, t=1),
        tight=[
            Tight("mean resamplings and selections <= t (N_max + 1) sup(b + kappa + hard)", dict(POPULATION, t=0)),
        ],
        breaks={**BREAKS, "t >= 0": dict(t=-1)},
        draws=12,
    ),
    Cases(
        "thm-many-to-one",
        questions(models(), SOME_TIME),
        example=QUESTION,
        tight=[Tight("W m drifts as m A at every vector of counts", QUESTION)],
        breaks={**BREAKS, "T >= 0": dict(T=-1)},
    ),
    Cases(
        "thm-exponential-l2-bound",
        questions(models(), SOME_TIME),
        example=QUESTION,
        tight=[Tight("error <= C scale", CONSTANT)],
        breaks={**BREAKS, "T >= 0": dict(T=-1)},
        draws=20,
    ),
    Cases(
        "thm-l2-bound",
        questions(models(), st.integers(1, 3)),
        example=QUESTION,
        tight=[Tight("error <= C sum", CONSTANT)],
        breaks={**BREAKS, "T is a whole number from 1 up": dict(T="3/2")},
        draws=20,
    ),
    Cases(
        "cor-linear-uniform-bounds",
        questions(linked_models, positives.map(lambda time: 1 + time)),
        example=QUESTION,
        tight=[Tight("sqrt(N_min) error <= C_f", CONSTANT)],
        breaks={**BREAKS, "T >= 1": dict(T="1/2"), "inf h > 0": dict(L=[[0, 0], [0, 0]])},
        draws=12,
    ),
]
