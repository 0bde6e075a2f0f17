from hypothesis import strategies as st

from tests.chapter.harness import HAIR, Cases, Tight
from tests.chapter.strategies import arrays, laws, positives, rationals, sizes

unit = rationals(-1, 1)


@st.composite
def limits(draw):
    N_min = draw(st.integers(2, 4))
    N_0 = N_min + draw(st.integers(0, 1))
    return N_0, dict(N_min=N_min, N_max=N_0 + draw(st.integers(0, 1)))


@st.composite
def samples(draw):
    N_0, instance = draw(limits())
    return dict(
        instance, rho=draw(arrays(N_0, entries=positives)), estimates=draw(arrays(3, entries=unit)), target=draw(unit)
    )


@st.composite
def paths(draw):
    (N_0, instance), d = draw(limits()), draw(st.integers(1, 3))
    return dict(
        instance,
        x=draw(arrays(N_0, d, entries=unit)) / 2,
        q=draw(arrays(d, entries=unit)),
        a=draw(rationals("1/12", "3/4")),
        b=draw(rationals(0, 8)),
        kappa=draw(rationals(0, 4)),
        T="1/4",
        dt="1/100",
        seed=draw(st.integers(0, 1000)),
    )


SAMPLE = dict(rho=[1, "1/2"], N_min=2, N_max=3, estimates=[0, 1], target="1/2")

CASES = [
    Cases(
        "thm-brownian-uniform-bound",
        samples(),
        example=SAMPLE,
        tight=[Tight("scale <= |f| (sqrt(N_max/N_min) + 1/mean(rho)) / sqrt(N_min)", SAMPLE, dict(f_sup=1 - HAIR))],
        breaks={
            "2 <= N_min <= N_0 <= N_max": dict(N_min=3),
            "rho > 0": dict(rho=[1, 0]),
            "f_sup bounds the estimates and the target": dict(target=2),
        },
    ),
    Cases(
        "lem-inverse-moment",
        st.fixed_dictionaries(dict(p=sizes.flatmap(laws), N_min=st.integers(2, 40), a=positives)),
        example=dict(p=["1/4", "3/4"], N_min=3),
        never_tight="No density has the Laplace transform 1/(1 + ct) on a bounded interval.",
        breaks={"p is a probability": dict(p=[1, 1]), "a > 0": dict(a=0), "N_min >= 2": dict(N_min=1)},
    ),
    Cases(
        "lem-boundary-coupling",
        paths(),
        example=dict(x=[[0, 0], ["1/2", 0]], N_min=2, N_max=3, a="1/2", T="1/10", dt="1/100", b=2),
        never_tight="The gap closes only where both are 0, and there the particle dies.",
        breaks={
            "2 <= N_min <= N_0 <= N_max": dict(N_max=1),
            "0 < a < radius": dict(a=1),
            "the particles start inside": dict(x=[[0, 0], [1, 0]]),
            "b, kappa >= 0": dict(kappa=-1),
            "T, dt > 0": dict(dt=0),
        },
        draws=12,
    ),
]
