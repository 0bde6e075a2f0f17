from gmpy2 import mpq
from hypothesis import strategies as st

from tests.chapter.harness import HAIR, Cases, Tight
from tests.chapter.strategies import arrays, kernels, laws, rates, sizes, sources
from yaglom.oracle.checks.matrices import matrix_power


@st.composite
def iterated_drifts(draw):
    size = draw(sizes)
    Q, V, r, n = draw(kernels(size)), draw(arrays(size)), draw(rates), draw(st.integers(0, 5))
    mu = draw(laws(size))
    survives = (mu @ matrix_power(Q, n)).any()
    return dict(Q=Q, V=V, r=r, b=draw(sources(Q @ V, r * V)), n=n, mu=mu if survives else None)


KILLED = dict(Q=[["1/2", "1/4"], ["1/8", "3/8"]], V=[1, 0], r="3/8", b="1/8", n=3, mu=[1, 0])
CONSERVATIVE = dict(KILLED, Q=[["1/2", "1/2"], ["1/8", "7/8"]])

CASES = [
    Cases(
        "lem-convergence-drift-iteration",
        iterated_drifts(),
        example=KILLED,
        tight=[
            Tight("moment under the survival-weighted bound", KILLED, past=dict(b=mpq(1, 8) - HAIR)),
            Tight("killing only lowers the bound", CONSERVATIVE),
            Tight("conditional moment", CONSERVATIVE),
        ],
        breaks={
            "Q is sub-Markov": dict(Q=[["1/2", 1], ["1/8", "3/8"]]),
            "0 <= r < 1": dict(r=1),
            "b >= 0": dict(Q=[["1/2"]], V=[1], r="3/4", b="-1/4", mu=[1]),
            "QV <= rV + b": dict(b=0),
            "mu is a probability": dict(mu=[1, 1]),
            "mu can survive n steps": dict(Q=[[0, 1], [0, 0]]),
        },
    ),
]
