"""The note's bounds and constants, on chains whose laws have closed forms."""

from math import e, erf, exp, inf, log, pi, sqrt

import numpy as np
import pytest
from gmpy2 import mpq

from tests.chapter.harness import HAIR
from tests.chapter.test_worked_claims import assert_sides, assert_values
from tests.note.cases.examples import FROZEN
from tests.note.systems import number
from yaglom import Chain
from yaglom.oracle import check
from yaglom.oracle.balls import precision
from yaglom.oracle.note.counterexamples import boundary_survival_ceiling, printed_constant_floor
from yaglom.oracle.note.definitions import conditional_spread, least_survival_ratio
from yaglom.oracle.note.instances import Model
from yaglom.oracle.note.many_to_one import variance_constant

# Three independent particles flip at rate 1: h = 1, alpha_t(f) = 4 exp(-2t), and f has the variance 16(1 - exp(-4t)).
FLIPS = dict(L=[[0, 1], [1, 0]], m_0=[3, 0], N_min=3, N_max=3, T=3, f=[3, -5])
FLIPS_ERROR, FLIPS_ALPHAS = 4 * sqrt((1 - exp(-12)) / 3), 4 * (1 + e**-2 + e**-4)
# With branching at rate 1, h = e, and two particles are still two at time 1 with chance exp(-2).
GROWING = dict(FLIPS, b=[1, 1], m_0=[2, 0], N_min=2, T=2)
GROWING_SUM = 4 / e * (e**-2 / sqrt(2) + sqrt(e**-2 / 2 + (1 - e**-2) / 3))
GROWING_C = 2 * e * sqrt(1 + 2.1 * (exp(2.5) - 1))
UNEVEN = dict(FROZEN, b=[3, 1], kappa=[1, 5], m_0=[1, 2], N_min=2, N_max=4, T="1/2", f=[5, -7])
UNEVEN_MASS = e + 2 * e**-2
ALIKE = dict(FROZEN, b=[3, 1], kappa=[1, 5], m_0=[2, 0], N_min=2, N_max=2, t="1/2")
LEAKING = dict(L=[[0, 1], [0, 0]], t_0=2, t=5, c_1="1/2", c_2="1/3")
SAMPLE = dict(rho=[1, 2, 4], N_min=2, N_max=5, estimates=[0, 4, 7], target=1, f_sup=7, C=3)
SCALE = 7 * (sqrt(5) / 2 + sqrt(3) / 7)
BINS = dict(p=["1/4", "3/4"], a=5, N_min=5)  # The density is at most 3/10, so c = 5/3.
# Of two particles the one at b dies first with chance 2/3, and nobody dies by T = 2 log 2 with chance 1/64.
PAIR_MEAN, PAIR_ERROR = 1 / 128 + 21 / 32, 0.3**2 / 64 + 21 / 32 * 0.2**2 + 21 / 64 * 0.8**2
EVENTS = "mean resamplings and selections <= t (N_max + 1) sup(b + kappa + hard)"
SIMPLER = "scale <= |f| (sqrt(N_max/N_min) + 1/mean(rho)) / sqrt(N_min)"

SIDES = [
    ("def-particle-assumptions", ALIKE, EVENTS, 4, 9),
    ("def-particle-assumptions", dict(ALIKE, L=[[-1, 0], [0, -3]]), "inf P(no hard killing by t) > 0", 0, exp(-3 / 2)),
    ("thm-l2-bound", FLIPS, "error <= C sum", FLIPS_ERROR, 2 * FLIPS_ALPHAS / sqrt(3)),
    ("cor-linear-uniform-bounds", FLIPS, "sqrt(N_min) error <= C T |f|", sqrt(3) * FLIPS_ERROR, 60),
    ("cor-linear-uniform-bounds", FLIPS, "sqrt(N_min) error <= C_f", sqrt(3) * FLIPS_ERROR, 2 * FLIPS_ALPHAS),
    ("thm-exponential-l2-bound", FLIPS, "error <= C scale", FLIPS_ERROR, 2 * sqrt(2.1) * 5 / sqrt(3)),
    ("ex-uniform-convergence", LEAKING, "TV <= (1 - c_1 c_2)^floor(t/t_0)", exp(-5), 25 / 36),
    ("ex-uniform-convergence", dict(LEAKING, t=1), "TV <= (1 - c_1 c_2)^floor(t/t_0)", 1 / e, 1),
    # From either state the less likely one has the chance (1 - exp(-2t))/2, and nu is uniform.
    ("ex-uniform-convergence", dict(LEAKING, L=FLIPS["L"]), "(A1)", 1 / 2, 1 - exp(-4)),
    # Killed at rate 2, state 0 keeps the mass exp(-3t) and has passed on (1 - exp(-3t))/3.
    ("ex-uniform-convergence", dict(LEAKING, kappa=[2, 0], t=1), "TV <= (1 - c_1 c_2)^floor(t/t_0)", 3 / (2 + e**3), 1),
    ("ex-vanishing-h", dict(N=2), "mean estimate <= N^-6 + 2 (1 - N^-6) / 3", PAIR_MEAN, 1 / 64 + 21 / 32),
    ("ex-vanishing-h", dict(N=2), "mean-square error >= target^2 (1 - N^-6) / 3", 0.64 * 21 / 64, PAIR_ERROR),
    ("ex-vanishing-h", dict(N=2), "the printed lower bound is too high", PAIR_ERROR, 2 / 3 - 1 / 64 + 21 / 32),
    ("ex-vanishing-h", {}, "target >= 1 / (1 + 1/N)", 10 / 11, 100 / 109),
    ("ex-no-uniform-bound", {}, "1/4 - mean-square error > 0", 0, exp(-40 / 9) / 4),
    ("thm-brownian-uniform-bound", SAMPLE, "sample error <= C scale", sqrt(46 / 3), 3 * SCALE),
    ("thm-brownian-uniform-bound", SAMPLE, SIMPLER, SCALE, 7 * (sqrt(5 / 2) + 3 / 7) / sqrt(2)),
    ("thm-brownian-uniform-bound", dict(SAMPLE, estimates=[1], C=0), "sample error <= C scale", 0, 0),
    ("lem-inverse-moment", dict(p=[1], N_min=2, a=3), "smallest C <= 2/c", 4 * log(2) / 3, 4 / 3),
    ("lem-inverse-moment", dict(p=[1], N_min=2, a=3), "E[1/sum R] <= 1/(c (N_min - 1))", 2 * log(2) / 3, 2 / 3),
]
VALUES = [
    ("ex-uniform-convergence", LEAKING, {"c_1": 1 / 2, "c_2": 1 / 3}),
    ("def-particle-assumptions", ALIKE, {"sup b": 3}),
    ("thm-many-to-one", UNEVEN, dict.fromkeys(["E[W m_T(f)]", "m_0 Q_T f"], 5 * e - 14 * e**-2)),
    ("thm-exponential-l2-bound", UNEVEN, {"c": 9 / 4, "scale": exp(27 / 8) * 7 * sqrt(3) / UNEVEN_MASS}),
    ("thm-l2-bound", GROWING, {"C": GROWING_C}),
    ("thm-l2-bound", dict(UNEVEN, T=1), {"C": 2 * e**2 * sqrt(1 + 2.1 * (exp(7.5) - 1))}),
    ("thm-l2-bound", dict(FLIPS, kappa=[1, 1]), {"C": 2}),
    (
        "cor-linear-uniform-bounds",
        FLIPS,
        {"smallest C": sqrt(3) * FLIPS_ERROR / 15, "smallest C_f": sqrt(3) * FLIPS_ERROR},
    ),
    ("ex-vanishing-h", dict(N=2), {"smallest C in (9)": sqrt(2 * PAIR_ERROR) / log(4)}),
    ("ex-no-uniform-bound", dict(N=6, T=5), {"smallest C_f": sqrt(6 * (1 - e**-2) / 4)}),
    ("lem-inverse-moment", BINS, {"c": 5 / 3, "printed bound": 1 / 10}),
    # Two copies meet at rate 3, and the weight grows like its normaliser.
    ("ex-wasserstein", dict(L=[[0, 1], [2, 0]], b=[5, 5], kappa=[1, 1]), {"supremum of gamma": 3}),
    ("ex-wasserstein", dict(L=[[0]], f=[3], t=1), {"supremum of gamma": inf, "smallest C exp(-alpha t)": 0}),
    # Two states leak into a third. The one that is furthest off also sets the Lipschitz constant.
    (
        "ex-wasserstein",
        dict(L=[[0, 0, 1], [0, 0, 1], [0, 0, 0]], f=[7, 4, 2], t=2),
        {"smallest C exp(-alpha t)": e**-2},
    ),
    # From state 0, f is off its limit by 5 exp(-t) at the distance 1/3, and its Lipschitz constant is 15.
    (
        "ex-wasserstein",
        dict(L=LEAKING["L"], d=[[0, "1/3"], ["1/3", 0]], f=[7, 2], t=2),
        {"smallest C exp(-alpha t)": e**-2},
    ),
]


@pytest.mark.parametrize("row", SIDES, ids=lambda row: f"{row[0]}: {row[2]}")
def test_both_sides(row):
    """The bounds that rest on h have its ten digits."""
    assert_sides(*row, tolerance=1e-9)


@pytest.mark.parametrize("row", VALUES, ids=lambda row: row[0])
def test_constants(row):
    assert_values(*row)


def test_the_sum_of_theorem_1_takes_the_norm_and_the_printed_one_the_mean():
    found = {name: number(value) for name, value in check("thm-l2-bound", **GROWING).values.items() if name != "h"}
    printed = 4 / e * (2 * e**-2 / sqrt(2) + (1 - e**-2) / sqrt(3))
    sums = [found["sum"], found["error"] / found["smallest C for the printed form"]]
    assert sums == pytest.approx([GROWING_SUM, printed], rel=1e-9)


def test_the_linear_bound_divides_by_the_least_h():
    """Here h is exp(6) (1/7, 1), and the mass grows at the rate 6."""
    found = check("cor-linear-uniform-bounds", **dict(GROWING, L=LEAKING["L"], b=[0, 6])).values
    assert number(found["C"]) == pytest.approx(28 * sqrt(1 + 2.1 * (exp(15) - 1)), rel=1e-9)


def test_the_bounds_on_the_inverse_moments():
    claims = check("lem-inverse-moment", **BINS).conclusions
    assert [number(claim.right) for claim in claims.values()] == pytest.approx([3 / 20, 6 / 5, 3 / 100])
    assert [len(check("lem-inverse-moment", p=[1], N_min=N).conclusions) for N in (2, 3)] == [2, 3]


def test_the_slack_of_the_simpler_scale_is_the_gap_between_its_sides():
    claim = check("thm-brownian-uniform-bound", **SAMPLE).conclusions[SIMPLER]
    assert number(claim.slack) == pytest.approx(3 / sqrt(2) - sqrt(3))


def test_the_floor_under_the_printed_constant():
    g_1, g_2, yule = 7 / (6 + e**7), 7 / (6 + e**14), 1 + 2 * sqrt(pi)
    most_sum = 7 * e**-6 * (g_1 / 2 * (1 / 3 + yule) + 1 / 2 * (1 / 3 + yule * e**-2))
    assert float(printed_constant_floor(2, 9)) == pytest.approx(e**-2 * (1 - g_2) / most_sum, rel=1e-12)
    assert float(printed_constant_floor(1, 2)) == pytest.approx(e**5 * (1 - g_1) / 3.5 / (sqrt(0.5) + yule), rel=1e-12)


def test_survival_in_a_half_space():
    assert float(boundary_survival_ceiling(3, 8)) == pytest.approx(erf(3 / 4), rel=1e-14)


@pytest.mark.parametrize(
    ("d", "is_metric"),
    [
        ([[0, 1, 3], [1, 0, 2], [3, 2, 0]], True),
        ([[0, 1, 3 + HAIR], [1, 0, 2], [3 + HAIR, 2, 0]], False),
        ([[0, 0, 1], [0, 0, 1], [1, 1, 0]], False),
        ([[1, 2, 2], [2, 0, 2], [2, 2, 0]], False),
    ],
)
def test_what_a_metric_is(d, is_metric):
    assert check("ex-wasserstein", L=1 - np.eye(3), d=d).failed == ([] if is_metric else ["d is a metric"])


def test_only_a_point_mass_is_an_exact_conditional_law():
    model = Model(Chain.from_rates([[0, 0, 0], [0, 0, 1], [0, 0, 0]], kill=[1, 0, 0]))
    with precision(128):
        laws = model.conditional(mpq(2))
    assert all(ball.is_exact() for ball in laws[[0, 2]].flat)
    np.testing.assert_allclose(laws.astype(float), [[1, 0, 0], [0, e**-2, 1 - e**-2], [0, 0, 1]], rtol=1e-14)


def test_alpha_against_a_given_law_is_the_larger_gap():
    """After a time t the means of f are -1 +- 4 exp(-2t), and nu(f) is 1 or -3."""
    spreads = [conditional_spread(FLIPS["L"], FLIPS["f"], 1, nu=nu) for nu in (["3/4", "1/4"], ["1/4", "3/4"])]
    assert list(map(number, spreads)) == pytest.approx([2 + 4 * e**-2] * 2, rel=1e-12)


def test_the_default_nu_is_uniform_on_the_states_that_all_can_reach():
    L = [[0, 1, 0], [0, 0, 1], [0, 1, 0]]
    assert list(check("ex-uniform-convergence", L=L, t_0=1, t=1).values["nu"]) == [0, 1 / 2, 1 / 2]


def test_a_claimed_constant_must_be_positive():
    assert check("ex-uniform-convergence", **dict(LEAKING, c_1=0)).failed == ["(A1)"]
    assert check("ex-uniform-convergence", **dict(LEAKING, c_2=1)).verdict == "holds"


def test_the_best_c_1_is_taken_ten_digits_short():
    c_1 = check("ex-uniform-convergence", L=LEAKING["L"], t_0=1, t=1).values["c_1"]
    assert float(c_1) == pytest.approx((1 - 1 / e) * (1 - 1e-10), rel=1e-14, abs=0)


def test_an_error_of_one_needs_the_reciprocal_of_the_scale():
    assert_values("thm-brownian-uniform-bound", dict(SAMPLE, estimates=[2]), {"smallest C for the sample": 1 / SCALE})


def test_a_state_with_h_zero_does_not_end_the_search_for_the_others():
    """The last state is apart and dies fastest, so the others keep the h that they have without it."""
    L = [[-5, 2, 2, 0], ["1/4", "-9/4", 0, 0], [0, 2, -6, 0], [0, 0, 0, -9]]
    *h, apart = map(number, least_survival_ratio(L))
    assert (h[1], apart) == (pytest.approx(0.12449, abs=1e-5), 0)


def test_c_2_is_one_only_if_the_mass_grows_alike_everywhere():
    """The top eigenvector is (1, sqrt 2 - 1), and the mean of the masses falls towards its share of the larger."""
    found = check("ex-uniform-convergence", L=FLIPS["L"], b=[1, 0], kappa=[0, 1], t_0=1, t=1).values
    assert float(found["c_2"]) == pytest.approx(sqrt(1 / 2), rel=1e-9)


def test_the_rates_of_a_chain_add_to_those_that_are_given():
    """The mass grows at the rate (5 + 7) - (1 + 2)."""
    L = Chain.from_rates([[0]], kill=[1], branch=[5])
    question = dict(L=L, b=[7], kappa=[2], m_0=[2], N_min=2, N_max=2, T="1/9", f=[1])
    assert_values("thm-many-to-one", question, {"m_0 Q_T f": 2 * e})


def test_a_single_state_has_no_spread():
    assert conditional_spread([[0]], [3], 1) == 0


@pytest.mark.parametrize(
    ("label", "arguments"), [("ex-vanishing-h", dict(N=0)), ("thm-brownian-uniform-bound", dict(SAMPLE, N_min=0))]
)
def test_no_particles_is_an_instance_to_which_nothing_applies(label, arguments):
    assert check(label, **arguments).verdict == "not_applicable"


def test_the_variance_constant_grows_with_branching_times_time():
    found = variance_constant(Model(Chain.from_rates([[0]], branch=["1/5"])), mpq(2))
    assert float(found) == pytest.approx(1 + 2.1 * (e - 1))
