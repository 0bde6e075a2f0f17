"""Claims and constants on instances that are worked by hand, with numbers that no slip of an operator preserves."""

from math import e, erfc, exp, log, pi, sqrt

import numpy as np
import pytest
from gmpy2 import mpq
from scipy import special

from tests.chapter.cases.composition import DIAGONAL, EXCHANGE
from tests.chapter.cases.entropy import FLIPS, HALF, INDEPENDENT, LAZY
from tests.chapter.cases.mixing import HALVING, HARRIS, HARRIS_PAIR
from tests.chapter.cases.motion import BALANCED, BY_MOMENT, COIN, GATHER_THEN_SPREAD, SPREADING
from tests.chapter.cases.observables import INDEPENDENT as COUPLED_SWARMS
from tests.chapter.cases.quasi_stationarity import KILLED_CYCLE, MOMENT, PAIRS, PAIRS_QSD
from tests.chapter.cases.sensitivity import MONOMIAL, STAGES, WIDE
from tests.chapter.cases.tuning import BUDGET, CROSSING, JITTER, KINK, SUMMIT, SWARM
from tests.chapter.harness import HAIR
from tests.chapter.witnesses import Q_STAR, Q_STAR_BLOCK
from tests.note.systems import number
from yaglom.oracle import check

# M = diag(1/4, 1/9) and b = (7/2, 17/3), so that wb = 191/6.
SOURCES = dict(DIAGONAL, b_C=[1, 2], b_K=[3, 5])
UNWEIGHTED = {name: SOURCES[name] for name in EXCHANGE}
UNEVEN = dict(M=[["1/2", "1/5"], ["1/7", "1/3"]], w=[5, 3], r="5/6", omega="3/4")
BARRIER = dict(phi=[0, 0, 1, 5], K=[0, 1, 2], L=2, H=5)
FAST = dict(SPREADING, h=5, v_max=3, theta=3, v=[1, 2])
LOUD = dict(JITTER, B_0=1, B_1=2, sigma_x=3, V_star=40)
# Its invariant law is (1/4, 3/4), and its other eigenvalue 1/3.
UNEVEN_FLIPS = dict(Q=[["1/2", "1/2"], ["1/6", "5/6"]], mu=[1, 0], nu=["1/4", "3/4"], A=2, r_E="1/5", n=2)
UNEVEN_RATES = dict(L=[[-3, 3], [1, -1]], mu=[1, 0], nu=["1/4", "3/4"], A=2, lambda_=5, t="1/4")
LATER = 1 / 4 + 3 / 4 / e
WIDE_HARRIS = dict(HARRIS_PAIR, r="1/5", b=2, R=7, beta="1/20")
SIGNED_MOMENTS = dict(Q=Q_STAR, V_vector=[[1, 0], [0, 1]], M=[["1/8", "1/4"], ["1/16", "3/8"]], b_vector=[3, 5])
BENT = dict(KINK, y=[5, 2], theta=None)
FORCED = dict(BALANCED, v=[[0, 0]] * 3, F=None, gamma=3, epsilon=5, h=2, F_max=7, sigma_max=3, eta_v="1/7")

SIDES = {
    "prop-complete-drift-summary": [(UNWEIGHTED, "QV <= A_K P_C V + b_K", 1 / 4, 13 / 4)],
    "thm-foster-lyapunov-main": [
        (UNWEIGHTED, "QV <= MV + b", 1 / 4, 15 / 4),
        (UNWEIGHTED, "P_C V <= A_C V + b_C", 1 / 2, 3 / 2),
        (dict(UNWEIGHTED, w=[1, 5], r="1/2"), "Q(wV) <= r wV + wb", 1 / 4, 1 / 2 + 191 / 6),
    ],
    "thm-total-rate-explicit": [(SOURCES, "decrement and source", -3 / 4, -3 / 4 + 191 / 6)],
    "thm-synergistic-rate-derivation": [
        (UNEVEN, "the decrement is the smaller of the two", 11 / 28, 11 / 28),
        (UNEVEN, "delta_x, delta_v > 0", 0, 1 / 2),
    ],
    "lem-convergence-interior-count": [
        (BARRIER, "at least |A| - NL/H are inside", 12 / 5, 3),
        (BARRIER, "with all alive, at least N(1 - L/H)", 12 / 5, 3),
        (dict(BARRIER, A=[0, 3]), "at least |A| - NL/H are inside", 2 / 5, 1),
    ],
    "lem-convergence-capped-displacement": [
        (FAST, "position variance", 9 / 4, 4 + 300),
        (FAST, "velocity variance", 1 / 4, 9),
        (FAST, "energy of the mean velocity", 9 / 4, 9),
        (FAST, "|Delta| <= h v_max", 1 / 4, 225),
        (dict(FAST, Delta_2=[1, 1], h_2=2), "|Delta| <= h v_max", 1, 36),
    ],
    "cor-convergence-displacement-moment": [(dict(COIN, A=[0]), "mean squared displacement <= D_h^2", 1 / 8, 1 / 4)],
    "prop-position-rate-explicit": [
        (
            dict(GATHER_THEN_SPREAD, r_C="1/7", b_C=5, theta=3, h=3, v_max=5),
            "QV_x <= r_x V_x + b_x",
            9 / 4,
            320 + 4 / 7,
        ),
        (dict(GATHER_THEN_SPREAD, r_C="1/7", b_C=5), "P_C V_x <= r_C V_x + b_C", 1, 36 / 7),
        (dict(GATHER_THEN_SPREAD, h=3, v_max=5), "|Delta| <= h v_max", 1 / 4, 225),
        (dict(BY_MOMENT, P_K=[[0, "1/3"], [0, 1]]), "mean squared displacement <= D_h^2", 1 / 12, 1 / 4),
        (dict(BY_MOMENT, alive=[[1, 1], [1, 0]]), "mean squared displacement <= D_h^2", 1 / 8, 1 / 4),
        (dict(GATHER_THEN_SPREAD, r_C="1/4", theta=3), "r_x < 1 exactly when theta is small", 0, 0),
        (dict(GATHER_THEN_SPREAD, r_C="1/4", theta=3 - HAIR), "r_x < 1 exactly when theta is small", 1, 1),
    ],
    "prop-velocity-rate-explicit": [
        (FORCED, "0 < epsilon < 2 gamma", 5, 6),
        (FORCED, "|Sigma| <= sigma_max", 9, 9),
        (FORCED, "|F| <= F_max", 0, 49),
        # From rest V_v = 2(1 - u^2) and E_v = 1 - u^2, and both gaps are least at the start.
        (FORCED, "d/dt V_v <= -a_v V_v + B_v", 12, 49 / 5 + 18),
        (FORCED, "d/dt E_v <= -gamma E_v + B_mu", 6, 49 / 3 + 6),
    ],
    "thm-convergence-conservative-harris": [
        (WIDE_HARRIS, "R > 2b/(1-r)", 5, 7),
        (WIDE_HARRIS, "beta (rR + 2b) <= epsilon", 27 / 100, 1 / 2),
        (WIDE_HARRIS, "PV <= rV + b", 1, 2),
        (WIDE_HARRIS, "rho_H < 1", 227 / 235, 1),
        (WIDE_HARRIS, "mu and zeta contract by rho_H", 11 / 10, 2 * 227 / 235),
        # From state 0 the law reaches (1/2, 0, 1/2, 0) at once, and stays.
        (WIDE_HARRIS, "convergence to it in n steps", 0, (227 / 235) ** 3 * 21 / 20),
    ],
    "thm-main-convergence": [(dict(Q_STAR_BLOCK, mu=HALF, nu=HALF), "TV <= rho^floor(n/m)", 0, 27 / 64)],
    "prop-mixing-time-explicit": [
        (dict(HALVING, V=[1, 3], beta=5, B_mu=11, epsilon="1/2"), "distance <= epsilon", 11 / 32, 1 / 2),
        (dict(HALVING, epsilon="2/3"), "distance <= epsilon", 1 / 2, 2 / 3),
    ],
    "def-qsd": [
        (dict(Q=[[1, 0], [0, "1/2"]], nu=[1, 0]), "alpha < 1 exactly when nu can die", 0, 0),
        (dict(Q=[[1, 0], [0, "1/2"]], nu=[0, 1]), "alpha < 1 exactly when nu can die", 1, 1),
        (dict(Q=Q_STAR), "P(T > n) = alpha^n", 125 / 512, 125 / 512),
        (dict(Q=Q_STAR), "alpha <= 1", 5 / 8, 1),
    ],
    # State 1 reaches C in one step, with chance 1/8.
    "thm-phi-irreducibility": [
        (
            dict(Q=[["1/4", "1/2"], ["1/8", "3/8"]], C=[0], m=1, epsilon="1/8", eta=[1, 1]),
            "Q^(n+m)(x, .) >= epsilon Q^n(x, C) eta",
            1 / 64,
            5 / 64,
        )
    ],
    "prop-qsd-properties": [
        (dict(Q=[[1, 0], [0, "2/3"]], nu=[0, 1]), "mean lifetime = 1/(1 - alpha)", 3, 3),
        (dict(Q=[["1/6", "1/3"]] * 2, coordinate=[0, 1]), "the marginal solves the projected equation", 1 / 6, 1 / 6),
        (dict(Q=Q_STAR), "nu Q^n = alpha^n nu", 125 / 1024, 125 / 1024),
    ],
    "thm-equilibrium-variance-bounds": [
        # (alpha I - M)^-1 = (64/7) [[1/4, 1/4], [1/16, 1/2]].
        (SIGNED_MOMENTS, "nu V <= (alpha I - M)^-1 b", 1 / 2, 128 / 7),
        (dict(MOMENT | Q_STAR_BLOCK, r="1/8", b=3), "nu V <= b/(c^(1/m) - r)", 1 / 2, 12),
        (dict(MOMENT | Q_STAR_BLOCK, r=-1, b=3, m=2, c="1/4"), "nu V <= b/(c^(1/m) - r)", 1 / 2, 2),
        (dict(MOMENT | Q_STAR_BLOCK, r=0, b=3, m=2, c="1/5"), "nu V <= b/(c^(1/m) - r)", 1 / 2, 3 * sqrt(5)),
    ],
    "prop-convergence-survival-bound": [
        (dict(PAIRS, G=[]), "1 - Q1 <= m p^(m-1) on G", 0, 3 / 16),
        (dict(PAIRS_QSD, a="1/100", A=7, b="1/2", N=5), "a <= A exp(-bN)", 1 / 100, 7 * exp(-5 / 2)),
        (dict(PAIRS_QSD, G=[], a=1, A=7, b="1/9"), "two survivors keep the swarm alive", 3 / 16, 1),
        (dict(PAIRS, G=[]), "every set I dies with chance <= p^|I|", 0, 1 / 64),
    ],
    "rem-extinction-inevitable": [
        (dict(Q=[["3/4"]], m=2, delta="1/3"), "P(T > km) <= (1 - delta)^k", (3 / 4) ** 6, 8 / 27),
        (dict(Q=[["3/4"]], delta_upper="1/3"), "P(T <= n) <= n delta", 37 / 64, 1),
        (dict(Q=[["3/4"]], delta_upper=3), "P(T <= n) <= 1 - (1 - delta)^n", 37 / 64, 1),
        (dict(KILLED_CYCLE, delta="1/5"), "Q^m 1 <= 1 - delta", 3 / 4, 4 / 5),
    ],
    "thm-convergence-entropy-to-tv": [
        (UNEVEN_FLIPS, "TV^2 <= A E_0 r_E^n / 2", 1 / 144, 3 / 25),
        (dict(UNEVEN_FLIPS, n=0), "H <= A E", log(4), 6),
        (dict(UNEVEN_FLIPS, n=1), "H <= A E", log(4 / 3) / 2, 2 / 3),
        (UNEVEN_RATES, "TV^2 <= A E(0) exp(-lambda t) / 2", 9 / 16 / e**2, 3 * exp(-5 / 4)),
        (UNEVEN_RATES, "H <= A E", LATER * log(4 * LATER) + (1 - LATER) * log(1 - 1 / e), 6 / e**2),
        (UNEVEN_RATES, "E' <= -lambda E", 5, 8),
        (dict(FLIPS, t=1), "TV^2 <= A E(0) exp(-lambda t) / 2", exp(-2) / 100, exp(-2) / 50),
        # This near to nu, the entropy is half of chi-squared.
        (dict(LAZY, mu=[mpq(1, 2) + HAIR, mpq(1, 2) - HAIR], n=0), "H <= A E", 2e-120, 4e-120),
    ],
    "thm-convergence-lsi-concentration": [
        (dict(INDEPENDENT, t=1, clip=1), "tail bound", erfc(sqrt(2)), 2 * exp(-2)),
        (dict(INDEPENDENT, t=1, clip=1 - HAIR), "tail bound", 0, 2 * exp(-2)),
        (dict(INDEPENDENT, t=1, slope=[0]), "tail bound", 0, 2 * exp(-2)),
        (dict(INDEPENDENT, L=3, slope=None, gradient=[1, 1, 0, 0]), "|grad F|^2 <= L^2/N", 2, 9 / 4),
        (dict(INDEPENDENT, Sigma=np.eye(4) / 4), "the joint law has LSI constant rho", 1, 4),
        (INDEPENDENT, "Sigma has no negative eigenvalue", -1, 0),
    ],
    "rem-convergence-concentration-inputs": [
        ({}, "the bound with the marginal constant is below the tail", 2 * exp(-25 / 2), erfc(sqrt(1 / 8))),
        ({}, "in n steps a walker's law moves by at most n/2N", (1 - 0.99**10) / 2, 1 / 20),
        ({}, "N t^2 >= 4", 4, 25),
    ],
    "rem-prerequisite-drifts": [
        ({}, "its barycentre is outside the radius", 1000, 1001),
        (dict(x=[[1, 7], [5, 2]], radius=3), "its barycentre is outside the radius", 3, 4),
        ({}, "no cloning brings W_b below H", 1, 2),
        ({}, "a step lowers V_x in one", 1 / 4, 1),
        ({}, "and raises it in the other", 1, 9 / 4),
        ({}, "two metrics agree within the factor stretch", 9 / 4, 9 / 4),
        ({}, "N >= 2", 2, 2),
        ({}, "the interior set is unoccupied", 1, 2),
        # Near zero, E_1(x) = -gamma - log x.
        ({}, "the mean of 1/x is above C_b", 1000, (6002 + log(2) - np.euler_gamma) / sqrt(8 * pi)),
        (dict(C_b="1/2"), "the mean of 1/x is above C_b", 1 / 2, special.exp1(exp(-5) / 2) / sqrt(8 * pi)),
    ],
    "rem-convergence-harris-inputs": [
        # Normalised, the rows go as 2:1 and 1:3, with the limit 3:4. Those of Q^2 go as 9:7 and 7:11.
        ({}, "after two steps the laws differ, from every state", 0, min(9 / 16 - 19 / 36, 7 / 18 - 17 / 48)),
        ({}, "the limit of the normalised chain is no QSD", 0, 8 / 17 - 3 / 7),
    ],
    "rem-convergence-block-verification": [
        (
            dict(density=3),
            "a hard cap gives a thin shell more than the density allows",
            3 / 16,
            erfc(31 / 32 / sqrt(2)),
        ),
        (dict(density=3), "a smooth cap does not", erfc(31 / sqrt(2)), 3 / 16),
        ({}, "density >= 1", 1, 1000),
        ({}, "sites >= 2", 2, 3),
        ({}, "fitness is positive and varies", 0, 2),
        (dict(leak="1/3", outer="3/5"), "0 < leak <= 1 - outer", 1 / 3, 2 / 5),
        (dict(fitness=[5, 7]), "fitness is positive and varies", 0, 2),
    ],
    "prop-wasserstein-rate-explicit": [(dict(COUPLED_SWARMS, b_D=3, n=1), "mean of W_2^2 after n steps", 3 / 8, 3)],
    "prop-jitter-cloning-coupling": [
        (LOUD, "the bound is at most V_*", 38, 40),
        (LOUD, "lambda >= source/(c V_*)", 19 / 80, 1 / 4),
        (LOUD, "0 < c lambda <= 1", 1 / 2, 1),
        (LOUD, "QV_x <= (1 - c lambda) V_x + source", 3 / 4, 39 / 2),
    ],
    "prop-phase-space-pairing": [(dict(SWARM, epsilon_c=3), "log P_i(j)/P_i(l)", 13 / 36, 13 / 36)],
    "thm-subgradient-min": [
        (dict(BENT, f=["p + q", "2*p - q + 1", "6 - p"]), "f is concave between x and y", 3 / 2, 3),
        (BENT, "f(y) <= f(x) + g(y - x)", 5, 7),
    ],
    "thm-balanced-optimality": [(dict(CROSSING, box={"p": ["1/2", 1]}), "x is interior", 1 / 2, 3 / 5)],
    "thm-closed-form-optimum": [
        (dict(BUDGET, B=7), "the objective falls on both sides", -2, 0),
        (dict(BUDGET, a=5, B=7), "the objective falls on both sides", -3, 0),
        (dict(BUDGET, B=7, lambda_=6), "the rival is no better", 3, 42 / 5),
    ],
    "thm-svd-rate-matrix": [(dict(M_kappa=[[1, 2, 3], [2, 4, 6]]), "s - r >= s - q", 1, 2)],
    "prop-condition-number-rate": [
        (WIDE, "sigma_r^2 |v|^2 <= |Mv|^2", 104, 629),
        (WIDE, "|Mv|^2 <= sigma_1^2 |v|^2", 629, 650),
    ],
    "thm-error-propagation": [
        (dict(MONOMIAL, L=7), "|Dg| <= L up to x + u", 25, 49),
        (dict(MONOMIAL, u=[1, 2], L=7, L_1=3), "|g(x+u) - g(x)|^2 <= L^2 |u|^2", 121, 245),
        (dict(MONOMIAL, u=[1, 2], L=7, L_1=3), "|g(x+u) - g(x) - Dg u|^2 <= L_1^2 |u|^4/4", 0, 225 / 4),
        (
            dict(kappa=["p", "q"], P={"p": 1, "q": 99}, u=[-1, -3]),
            "log kappa_min moves no further than log kappa",
            1,
            3,
        ),
    ],
}
VALUES = [
    (
        "thm-total-rate-explicit",
        SOURCES,
        {"r": 1 / 4, "kappa_drift": 3 / 4, "b": 191 / 6, "physical_rate": 10 * log(4)},
    ),
    ("thm-total-rate-explicit", dict(UNWEIGHTED, w=[1, 5]), {"physical_rate": log(4)}),
    ("prop-velocity-rate-explicit", FORCED, {"a_v": 1, "B_v": 27.8, "B_mu": 67 / 3, "split_decrement": 6 / 7 - e**-2}),
    ("prop-mixing-time-explicit", HALVING, {"steps": 3, "time": 3}),
    ("prop-mixing-time-explicit", dict(Q_STAR_BLOCK, m=2, c="1/4", C=1, epsilon="1/2", h=5), {"steps": 6, "time": 30}),
    ("thm-convergence-conservative-harris", HARRIS, {"rho_1": 5 / 7, "rho_H": 3 / 4}),
    ("prop-condition-number-rate", WIDE, {"sigma_1": 5, "sigma_r": 2, "cond_+": 5 / 2}),
    ("prop-condition-number-rate", dict(M_kappa=np.diag([2, 7, 3]), v=[1, 1, 1]), {"sigma_r": 2, "cond_+": 7 / 2}),
]
# A claim that is made only in part of a statement's domain: an instance just inside that part, and one just outside.
PARTS = [
    ("lem-convergence-interior-count", "with all alive, at least N(1 - L/H)", BARRIER, dict(L=5 - HAIR), dict(L=5)),
    ("lem-convergence-interior-count", "with all alive, at least N(1 - L/H)", BARRIER, {}, dict(A=[0, 1, 2])),
    ("thm-total-rate-explicit", "diagonal case: r is the largest r_K r_C", SOURCES, {}, dict(A_C=[[1, HAIR], [0, 1]])),
    *(
        ("thm-synergistic-rate-derivation", "weights exist exactly when ab < delta_x delta_v", dict(omega=1), *pair)
        for pair in (
            (dict(M=[[0, HAIR], [HAIR, 0]]), dict(M=[[0, 0], [HAIR, 0]])),
            (dict(M=[["1/2", 1], ["1/3", "1/3"]]), dict(M=[[0, HAIR], [0, 0]])),
        )
    ),
    *(
        ("thm-equilibrium-variance-bounds", "nu V <= b/(c^(1/m) - r)", dict(MOMENT | Q_STAR_BLOCK, b=3), *pair)
        for pair in (
            (dict(r=0), dict(r=0, V=[1, -HAIR])),
            (dict(m=2, c="1/4", r=mpq(1, 2) - HAIR), dict(m=2, c="1/4", r="1/2")),
        )
    ),
    ("prop-qsd-properties", "mean lifetime = 1/(1 - alpha)", {}, dict(Q=[[1 - HAIR]]), dict(Q=[[1]])),
    (
        "prop-convergence-survival-bound",
        "mean lifetime >= 1/(a + m p^(m-1))",
        PAIRS_QSD,
        dict(Q=[[1 - HAIR]], nu=[1]),
        dict(Q=[[1]], nu=[1]),
    ),
    ("thm-balanced-optimality", "a lone active branch has zero gradient", {}, SUMMIT, CROSSING),
    (
        "thm-balanced-optimality",
        "nonzero gradients force a tie",
        dict(x={"p": 0, "q": 0}),
        dict(f=["p", "-p"]),
        dict(f=["p", "-p", "-q^2"]),
    ),
    ("thm-explicit-rate-sensitivity", "sensitivity with moving weights", STAGES, dict(w=[1, "gamma"]), {}),
]


def assert_sides(label, arguments, claim, left, right, tolerance=1e-12):
    result = check(label, **arguments)
    found = (result.hypotheses | result.conclusions)[claim]
    assert result.verdict == "holds"
    assert [number(found.left), number(found.right)] == pytest.approx([left, right], rel=tolerance, abs=0)


def assert_values(label, arguments, expected):
    found = check(label, **arguments).values
    assert {name: number(found[name]) for name in expected} == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    "row", [pytest.param((label, *row), id=f"{label}: {row[1]}") for label, rows in SIDES.items() for row in rows]
)
def test_both_sides(row):
    assert_sides(*row)


@pytest.mark.parametrize("row", VALUES, ids=lambda row: row[0])
def test_constants(row):
    assert_values(*row)


@pytest.mark.parametrize(("label", "claim", "base", "inside", "outside"), PARTS, ids=[row[1] for row in PARTS])
def test_a_claim_is_made_wherever_it_applies(label, claim, base, inside, outside):
    results = [check(label, **base | changes) for changes in (inside, outside)]
    assert [(result.verdict, claim in result.conclusions) for result in results] == [("holds", True), ("holds", False)]
