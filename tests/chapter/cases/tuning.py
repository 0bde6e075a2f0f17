import numpy as np
from gmpy2 import mpq
from hypothesis import strategies as st

from tests.chapter.cases.sensitivity import with_value
from tests.chapter.formula_strategies import NAMES, points, signed_formulas
from tests.chapter.harness import HAIR, Cases, Tight
from tests.chapter.strategies import arrays, kernels, laws, positives, rationals, signed, sizes, slacks, sources
from tests.chapter.witnesses import Q_STAR
from yaglom.oracle.chapter.couplings import collide

vectors = arrays(len(NAMES), entries=signed)


def affine(gradient, x):
    return " + ".join(f"({slope})*({name} - {x[name]})" for slope, name in zip(gradient, NAMES, strict=True))


@st.composite
def minima(draw):
    x, gaps = draw(points), [mpq(0), *draw(st.lists(slacks, max_size=3))]
    if draw(st.booleans()):
        return dict(f=[with_value(draw(signed_formulas), x, gap) for gap in gaps], x=x, d=draw(vectors))
    theta = draw(laws(len(gaps), positive=True)) * np.array([int(gap == 0) for gap in gaps])
    f = [f"{affine(draw(vectors), x)} + {gap}" for gap in gaps]
    return dict(f=f, x=x, d=draw(vectors), y=draw(vectors), theta=draw(st.sampled_from([None, theta / theta.sum()])))


@st.composite
def maxima(draw):
    """Concave branches whose gradients sum to zero, and an inactive one."""
    x, gradients = draw(points), [draw(vectors) for _ in range(draw(st.integers(0, 3)))]
    gradients.append(-sum(gradients, np.zeros(len(NAMES), dtype=object)))
    f = [f"{affine(gradient, x)} - ({affine(draw(vectors), x)})^2" for gradient in gradients]
    return dict(f=[*f, with_value(draw(signed_formulas), x, draw(positives))], x=x, box={"h": [0, 5]})


@st.composite
def budgets(draw):
    B = draw(positives)
    return dict(a=draw(positives), b=draw(positives), B=B, lambda_=B * draw(rationals(0, 1)))


@st.composite
def collisions(draw):
    v, alpha_rest = draw(arrays(draw(sizes), draw(sizes), entries=signed)), draw(rationals(0, 1))
    size = draw(sizes)
    Q, V = draw(kernels(size, positive=True)), draw(arrays(size))
    r = Q.sum(axis=1).min() * draw(rationals(0, "11/12"))
    drift = dict(Q=Q, V_v=V, r_v=r, b_v=draw(sources(Q @ V, r * V)))
    return dict(v=v, alpha_rest=alpha_rest, v_after=collide(v, alpha_rest), **drift)


@st.composite
def jitters(draw):
    size, c, decrement, sigma_x = draw(sizes), draw(positives), draw(rationals("1/12", 1)), draw(positives)
    Q, V = draw(kernels(size, conservative=True, positive=True)), draw(arrays(size))
    source, share = draw(sources(Q @ V, (1 - decrement) * V)), draw(rationals(0, 1))
    model = dict(c=c, lambda_=decrement / c, B_0=source * share, B_1=source * (1 - share) / sigma_x**2, sigma_x=sigma_x)
    return dict(Q=Q, V_x=V, V_star=source / decrement + draw(slacks if source else positives), **model)


@st.composite
def pairings(draw):
    walkers, d = draw(st.integers(2, 5)), draw(st.integers(1, 3))
    x, v = (draw(arrays(walkers, d, entries=signed)) for _ in range(2))
    i, *others = draw(st.permutations(range(walkers)))
    scales = dict(lambda_alg=draw(rationals()), epsilon_c=draw(positives))
    return dict(x=x, v=v, i=i, j=others[0], l=others[-1], **scales)


KINK = dict(f=["p + q", "2*p - q + 1", "10 - p"], x={"p": 1, "q": 1}, d=[1, 2], y=[3, 2], theta=["1/3", "2/3", 0])
CROSSING = dict(f=["2*p", "3*(1 - p)"], x={"p": "3/5"}, box={"p": [0, 1]})
SUMMIT = dict(f=["1 - (p - 1)^2", "5 - p"], x={"p": 1})
BUDGET = dict(a=2, b=3, B=1, lambda_="1/2")
GROUP = dict(v=[0, 1, 5], alpha_rest="1/2", v_after=[1, "3/2", "7/2"], Q=Q_STAR, V_v=[1, 0], r_v="3/8", b_v="1/8")
JITTER = dict(
    Q=[["3/4", "1/4"], ["1/4", "3/4"]],
    V_x=[1, 0],
    c=2,
    lambda_="1/4",
    B_0="1/8",
    B_1="1/2",
    sigma_x="1/2",
    V_star="1/2",
)
SWARM = dict(x=[0, 1, 3, -2], v=[0, 2, 1, 0], i=0, j=1, l=2, lambda_alg="1/2", epsilon_c=2)

CASES = [
    Cases(
        "thm-subgradient-min",
        minima(),
        example=KINK,
        tight=[
            Tight("f(y) <= f(x) + g(y - x)", KINK, past=dict(theta=[mpq(1, 3) - HAIR, "2/3", HAIR])),
            Tight("f is concave between x and y", KINK),
        ],
        breaks={
            "each f_i is differentiable at x": dict(f=["1/(p - q)"], y=None, theta=None),
            "each f_i is affine": dict(f=["p^2 + q", "2*p - q + 1", "10 - p"]),
            "theta is a probability": dict(theta=[2, -1, 0]),
            "theta is on the active set": dict(theta=[0, 0, 1]),
        },
    ),
    Cases(
        "thm-balanced-optimality",
        maxima(),
        example=CROSSING,
        tight=[
            Tight("nonzero gradients force a tie", CROSSING, past=dict(x={"p": mpq(3, 5) + HAIR})),
            Tight("a lone active branch has zero gradient", SUMMIT, past=dict(x={"p": 1 + HAIR})),
        ],
        breaks={
            "each f_i is differentiable at x": dict(f=["1/(5*p - 3)"]),
            "x is interior": dict(x={"p": "1/2"}, box={"p": [0, "1/2"]}),
            "x is a local maximum": dict(f=["2*p", "p + 3/5"]),
        },
    ),
    Cases(
        "thm-closed-form-optimum",
        budgets(),
        example=BUDGET,
        tight=[Tight("the rival is no better", dict(BUDGET, lambda_="3/5"))],
        breaks={"a, b, B > 0": dict(a=0), "0 <= lambda <= B": dict(lambda_=1 + HAIR)},
    ),
    Cases(
        "prop-restitution-friction-coupling",
        collisions(),
        example=GROUP,
        tight=[
            Tight("energy after the collision", GROUP, past=dict(alpha_rest=mpq(1, 2) + HAIR)),
            Tight("nu V_v <= b_v/(alpha_N - r_v)", GROUP, past=dict(b_v=mpq(1, 8) - HAIR)),
        ],
        breaks={
            "0 <= alpha_rest <= 1": dict(alpha_rest=2, v_after=None),
            "the group follows the collision rule": dict(v_after=[0, "1/2", "5/2"]),
            "Q is sub-Markov": dict(Q=[["1/2", 1], ["1/8", "3/8"]]),
            "nu is a QSD": dict(nu=[1, 0]),
            "r_v < alpha_N": dict(r_v="5/8"),
            "QV_v <= r_v V_v + b_v": dict(b_v=0),
        },
    ),
    Cases(
        "prop-jitter-cloning-coupling",
        jitters(),
        example=JITTER,
        tight=[
            Tight("nu V_x <= source/(c lambda)", JITTER, past=dict(B_0=mpq(1, 8) - HAIR)),
            Tight("the bound is at most V_*", JITTER, past=dict(V_star=mpq(1, 2) - HAIR)),
            Tight("the source is at most V_*", dict(JITTER, lambda_="1/2", B_0="5/8", V_star="3/4")),
        ],
        breaks={
            "Q is conservative": dict(Q=[["1/2", "1/4"], ["1/4", "1/2"]]),
            "nu is invariant": dict(nu=[1, 0]),
            "B_0, B_1 >= 0": dict(B_0="-1/4", B_1=2),
            "0 < c lambda <= 1": dict(lambda_=1, B_0=2),
            "QV_x <= (1 - c lambda) V_x + source": dict(sigma_x=0),
            "c, V_* > 0": dict(c=-2, lambda_="-1/4"),
            "lambda >= source/(c V_*)": dict(V_star="1/4"),
        },
    ),
    Cases(
        "prop-phase-space-pairing",
        pairings(),
        example=SWARM,
        tight=[Tight("log P_i(j)/P_i(l)", dict(SWARM, lambda_alg=0), past=dict(lambda_alg=-HAIR))],
        breaks={
            "lambda_alg >= 0": dict(lambda_alg=-1),
            "epsilon_c > 0": dict(epsilon_c=0),
            "j and l are candidates": dict(candidates=[1, 3]),
        },
    ),
]
