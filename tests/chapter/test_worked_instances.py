"""Both sides of bounds on instances with no special numbers. A bound that is too loose is caught only here."""

import math

import numpy as np
import pytest
from gmpy2 import mpq

from tests.chapter.cases.entropy import FLIPS, HALF, LAZY
from tests.chapter.cases.iteration import KILLED
from tests.chapter.cases.motion import GATHER_THEN_SPREAD
from tests.chapter.cases.quasi_stationarity import MOMENT, PAIRS_QSD
from tests.chapter.test_worked_claims import assert_sides
from tests.chapter.witnesses import Q_STAR
from yaglom.models.errors import InputError
from yaglom.oracle.chapter.harris import hairer_mattingly_rate, harris_rate
from yaglom.oracle.checks.registry import check

TWO_STEP_BLOCK = dict(Q=Q_STAR, m=2, c="9/32", C="81/112", eta=["7/18", "11/18"], nu=HALF)
HARRIS = dict(P=LAZY["Q"], V=[0, 2], r="1/2", b="1/2", R=3, epsilon="1/2", eta=HALF, beta="1/5", mu=[1, 0], n=2)
# The speeds fall from 3 towards 1, and Young's inequality is an equality as they pass F/epsilon = 2.
SLOWING = dict(v=[-3, 3], F=[-2, 2], gamma=2, epsilon=1, h=1, F_max=2, sigma_max=0)
AT_REST = dict(v=np.zeros((3, 2)), gamma=3, epsilon=5, h=2, F_max=7, sigma_max=3)
NOISY = dict(x=np.zeros((3, 2)), Delta=np.zeros((1, 3, 2)), chances=[1], theta=3, h=5, v_max=7, sigma_pos=3)
SPREAD = dict(Sigma=3 * np.eye(5), N=5, rho="1/7", L=3, t=4, slope=[2])
RARE_DEATH = dict(PAIRS_QSD, p="1/3", a="1/100", A=7, b="1/2", N=5)

SIDES = {
    "lem-convergence-drift-iteration": [(KILLED, "conditional moment", 43 / 82, 31 / 41)],
    "cor-convergence-displacement-moment": [(NOISY, "mean position variance", 60, (1225 + 90) * 4 / 3)],
    "prop-velocity-rate-explicit": [
        (SLOWING, "d/dt V_v <= -a_v V_v + B_v", -8, -8),
        (AT_REST, "V_v after time h", 2 * (1 - math.exp(-12)), (49 / 5 + 18) * (1 - math.exp(-2))),
        (AT_REST, "E_v after time h", 1 - math.exp(-12), (49 / 3 + 6) / 3 * (1 - math.exp(-6))),
    ],
    "thm-convergence-conservative-harris": [(HARRIS, "convergence to it in n steps", 3 / 10, (25 / 26) ** 2 * 6 / 5)],
    "thm-main-convergence": [
        (dict(TWO_STEP_BLOCK, n=5), "c <= alpha^m", 9 / 32, 25 / 64),
        (dict(TWO_STEP_BLOCK, n=5), "alpha <= 1 and alpha^m <= C", 25 / 64, 81 / 112),
        (dict(TWO_STEP_BLOCK, n=5, mu=[0, 1]), "TV <= rho^floor(n/m)", 8 / 1047, (11 / 18) ** 2),
    ],
    "thm-equilibrium-variance-bounds": [
        (MOMENT | TWO_STEP_BLOCK, "nu <= C eta / alpha^m", 1 / 2, 18 / 25),
        (MOMENT | TWO_STEP_BLOCK, "nu V <= b/(c^(1/m) - r)", 1 / 2, 1 / 8 / (math.sqrt(9 / 32) - 3 / 8)),
    ],
    "prop-convergence-survival-bound": [
        (RARE_DEATH, "1 - alpha <= a + m p^(m-1)", 3 / 16, 1 / 100 + 1 / 3),
        (RARE_DEATH, "mean lifetime >= 1/(a + m p^(m-1))", 300 / 103, 16 / 3),
        (RARE_DEATH, "1 - alpha <= A exp(-bN) + m p^(qN-1)", 3 / 16, 7 * math.exp(-5 / 2) + 1 / 3),
    ],
    "thm-convergence-entropy-to-tv": [
        (dict(LAZY, A=3, n=3), "TV^2 <= A E_0 r_E^n / 2", 1 / 6400, 3 / 25 / 64 / 2),
        (dict(FLIPS, A=3), "TV^2 <= A E(0) exp(-lambda t) / 2", math.exp(-10) / 100, 3 / 25 * math.exp(-10) / 2),
    ],
    "thm-convergence-lsi-concentration": [
        (SPREAD, "tail bound", math.erfc(4 / math.sqrt(24 / 5)), 2 * math.exp(-40 / 63)),
        (SPREAD, "log-MGF over theta^2 <= L^2/(2 rho N)", 6 / 5, 63 / 10),
        (SPREAD, "an average has |grad F|^2 <= L^2/N", 4 / 5, 9 / 5),
    ],
}


@pytest.mark.parametrize(
    ("label", "arguments", "claim", "left", "right"),
    [pytest.param(label, *row, id=f"{label}: {row[1]}") for label, rows in SIDES.items() for row in rows],
)
def test_both_sides(label, arguments, claim, left, right):
    assert_sides(label, arguments, claim, left, right, tolerance=1e-13)


def test_reported_constants():
    assert check("thm-main-convergence", **TWO_STEP_BLOCK).values == {"rho": mpq(11, 18), "alpha": mpq(5, 8)}
    position = check("prop-position-rate-explicit", **dict(GATHER_THEN_SPREAD, r_C="1/7", b_C=5, theta=3, h=3, v_max=5))
    assert position.values == {"r_x": mpq(4, 7), "b_x": 320, "kappa_x": mpq(3, 7)}


def test_harris_rates():
    assert harris_rate(r=0, b=0, R=3, epsilon="1/2").beta == mpq(2, 9)
    assert hairer_mattingly_rate(r="1/2", b="1/2", R=3, epsilon="1/2", beta=3).rho == 2
    with pytest.raises(InputError, match="R > 2b"):
        harris_rate(r="1/2", b="1/2", R=2, epsilon="1/2")


def test_the_root_of_c_stands_in_only_above_r():
    claims = check("thm-equilibrium-variance-bounds", **dict(MOMENT | TWO_STEP_BLOCK, c="9/64")).conclusions
    assert list(claims) == ["nu V <= b/(alpha - r)", "nu <= C eta / alpha^m"]
