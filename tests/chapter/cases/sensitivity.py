import numpy as np
from gmpy2 import mpq
from hypothesis import strategies as st

from tests.chapter.formula_strategies import NAMES, points, polynomials, positive_formulas, rows_of, signed_formulas
from tests.chapter.harness import HAIR, Cases, Tight
from tests.chapter.strategies import arrays, positives, proper_fractions, rates, rationals, signed, sizes
from yaglom.models.formulas import read_formula


def with_value(text, P, value):
    """The formula, shifted so that it has this value at P."""
    return f"{text} + ({value - read_formula(text).at(P)})"


@st.composite
def coefficients(draw):
    P, r = draw(points), draw(rates)
    alpha = with_value(draw(signed_formulas), P, r + (1 - r) * draw(proper_fractions))
    return dict(r=with_value(draw(signed_formulas), P, r), b=draw(positive_formulas), P=P, alpha=alpha)


@st.composite
def comparisons(draw):
    P, q, entries = draw(points), draw(st.integers(1, 3)), polynomials(terms=2)
    w = draw(rows_of(positives, q) | rows_of(polynomials(positives, terms=2), q))
    A_C, A_K = (draw(rows_of(rows_of(entries, q), q)) for _ in range(2))
    # A first column that vanishes at P makes kappa_0 = 1 there, and leaves it a slope.
    A_C = [[with_value(row[0], P, 0), *row[1:]] for row in A_C]
    return dict(A_C=A_C, A_K=A_K, w=w, P=P, b_C=draw(rows_of(entries, q)), b_K=draw(rows_of(entries, q)))


@st.composite
def matrices(draw):
    """Products through a narrow middle, so that many lack full rank."""
    middle, entries = draw(sizes), rationals(-2, 2, 2)
    return draw(arrays(draw(sizes), middle, entries=entries)) @ draw(arrays(middle, draw(sizes), entries=entries))


@st.composite
def identifiable_changes(draw):
    M = draw(matrices())
    M[0, 0] += int(not M.any())
    return dict(M_kappa=M, v=draw(arrays(len(M), entries=signed)) @ M)


@st.composite
def perturbations(draw):
    """With powers in [-1, 2], no entry of Dg exceeds 3, and none of the Hessian of a log exceeds 9/2."""
    kappa = draw(st.lists(positive_formulas, min_size=1, max_size=3))
    u = draw(arrays(len(NAMES), entries=rationals(-1, 1)))
    return dict(kappa=kappa, P=draw(points), u=u, L=10, L_1=24)


COEFFICIENTS = dict(r="1 - gamma*h", b="h*(1 + gamma^2)", P={"gamma": 1, "h": "1/4"}, alpha="1 - h^2")
STAGES = dict(
    A_C=[["1 - lambda", "lambda/4"], [0, 1]],
    A_K=[[1, "h^2"], ["h/10", "1 - gamma*h"]],
    w=[1, 2],
    P={"gamma": 2, "h": "1/4", "lambda": "1/2"},
    b_C=["lambda^2", 0],
    b_K=["h", "gamma*h"],
)
MOVING_WEIGHTS = dict(STAGES, w=[1, "1 + gamma"])
RATES = dict(kappa=["gamma*h", "lambda/(1 + lambda)"], P={"gamma": 2, "h": "1/4", "lambda": 1})
# Its singular values are the golden ratio and its inverse.
SHEAR = dict(M_kappa=[[1, 1], [0, 1]])
WIDE = dict(M_kappa=[[3, 4, 0], [0, 0, 2]], v=[3, 4, 1])
SATURATING = dict(kappa=["p/(1 + p)", "p*q"], P={"p": 1, "q": 1}, u=["1/2", "-1/4"], L="3/2", L_1="1/4")
MONOMIAL = dict(kappa=["p^3*q^4"], P={"p": 2, "q": "1/3"}, u=["3/7", "4/7"], L=5, L_1=0)

CASES = [
    Cases(
        "prop-parameter-classification",
        coefficients(),
        example=COEFFICIENTS,
        tight=[Tight("derivative of B", COEFFICIENTS), Tight("derivative of B_Q", COEFFICIENTS)],
        breaks={
            "the coefficients are differentiable at P": dict(b="1/(1 - gamma)"),
            "r < 1": dict(r=1, alpha=2),
            "b > 0": dict(b="1 - gamma"),
            "r < alpha": dict(alpha="3/4"),
        },
    ),
    Cases(
        "thm-explicit-rate-sensitivity",
        comparisons(),
        example=STAGES,
        tight=[
            Tight("sensitivity with fixed weights", STAGES),
            Tight("sensitivity with moving weights", MOVING_WEIGHTS),
        ],
        breaks={
            "P > 0": dict(P={"gamma": 0, "h": "1/4", "lambda": "1/2"}),
            "the entries are differentiable at P": dict(b_K=["1/(gamma - 2)", 0]),
            "w > 0": dict(w=[1, "gamma - 2"]),
            "some kappa_i > 0": dict(A_C=[[1, 0], [0, 1]], A_K=[[1, 0], [0, "gamma"]]),
        },
        draws=20,
    ),
    Cases(
        "thm-svd-rate-matrix",
        st.builds(dict, M_kappa=matrices())
        | st.builds(dict, kappa=st.lists(positive_formulas, min_size=1, max_size=3), P=points),
        example=RATES,
        tight=[Tight("s - r >= s - q", RATES), Tight("Mv = sigma u and M'u = sigma v", SHEAR)],
        breaks={"P > 0": dict(P={"gamma": -2, "h": -1, "lambda": 1}), "kappa > 0": dict(kappa=["gamma - 2"])},
    ),
    Cases(
        "prop-condition-number-rate",
        identifiable_changes(),
        example=WIDE,
        tight=[
            Tight("sigma_r^2 |v|^2 <= |Mv|^2", dict(WIDE, v=[0, 0, 1]), past=dict(v=[4 * HAIR, -3 * HAIR, 1])),
            Tight("|Mv|^2 <= sigma_1^2 |v|^2", dict(WIDE, v=[3, 4, 0])),
        ],
        breaks={
            "r >= 1": dict(M_kappa=np.zeros((2, 3)), v=[0, 0, 0]),
            "v is orthogonal to the kernel": dict(v=[4, -3, 0]),
        },
    ),
    Cases(
        "thm-error-propagation",
        perturbations(),
        example=SATURATING,
        tight=[
            Tight("|g(x+u) - g(x)|^2 <= L^2 |u|^2", MONOMIAL, past=dict(L=mpq(5) - HAIR)),
            Tight("|g(x+u) - g(x) - Dg u|^2 <= L_1^2 |u|^4/4", MONOMIAL, past=dict(L_1=-HAIR)),
            Tight("log kappa_min moves no further than log kappa", dict(SATURATING, u=["1/2", "-1/2"])),
        ],
        breaks={
            "P > 0": dict(P={"p": -2, "q": -1}),
            "kappa > 0 at x": dict(kappa=["p - 1"]),
            # It is positive at both ends, and negative for p between 1.2 and 1.3.
            "kappa stays positive and finite up to x + u": dict(kappa=["(p - 1.2)*(p - 1.3)"]),
            # The bound holds at x, and fails further on.
            "|Dg| <= L up to x + u": dict(kappa=["1 + p"], L="0.6"),
            "Dg is L_1-Lipschitz up to x + u": dict(L_1="1/5"),
        },
    ),
]
