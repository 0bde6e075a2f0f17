import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from yaglom import Draws, Gas, InputError, SizeError, oracle
from yaglom.models.potentials import POTENTIALS
from yaglom.oracle.euclidean_gas import cloning, motion

X, V = np.array([[0.0], [1.0], [3.0]]), np.array([[0.5], [-0.25], [0.75]])


def still(N, d, **changed):
    return Draws(*np.zeros((3, N)), *np.zeros((3, N, d)))._replace(**changed)


def test_a_step_worked_by_hand():
    gas = Gas(h=0.5, gamma=2 * math.log(2), T=4 / 3)  # c1 = 1/2 and c2 = 1.
    draws = still(3, 1, u_gate=np.array([0.0, 0.5, 0.99]), zeta=np.array([[9.0], [2], [-1]]), xi=np.ones((3, 1)))
    step = oracle.gas_step(gas, X, V, draws)
    cloned = step.cloning
    assert_array_equal(cloned.companions, [[1, 0, -1], [1, 0, 0]])
    assert_allclose([cloned.reward, cloned.distance], [[0, -0.5, 0], [1, 1, 0]])
    good, bad = (1.1 * (0.1 + 2 / (1 + math.exp(-z))) for z in (1, -1))
    assert_allclose(cloned.fitness, [good, bad, 0])
    assert_array_equal(cloned.will_clone, [False, True, True])
    assert_allclose(cloned.y[:, 0], [0, 0.2, -0.1])
    assert_allclose(cloned.w, 1 / 6 + V / 2)
    p1 = 1 / 24 - 0.2 / 4
    p2 = p1 / 2 + 1
    x = 0.2 + (p1 / (1 - p1) + p2 / (1 + p2)) / 4
    assert_allclose([step.x[1, 0], step.v[1, 0]], [x, (p2 - x / 4) / (1 + p2 - x / 4)])


def test_the_euler_step_worked_by_hand():
    gas = Gas(h=0.25, gamma=2, T=1, integrator="euler", sigma_pos=0.5)
    x, v = motion.move(gas, *np.array([1.0, 0.5, 3.0, 2.0]).reshape(4, 1, 1))
    assert_allclose([x.item(), v.item()], [1 + 0.25 * 0.75 + 0.5, 0.75])


@pytest.mark.parametrize(("cap", "factor"), [("smooth", 2 / 7), ("hard", 2 / 5), ("none", 1)])
def test_caps_act_on_the_length(cap, factor):
    assert_allclose(
        motion.cap(Gas(cap=cap, v_max=2), np.array([[3.0, -4], [0, 0]])), [[3 * factor, -4 * factor], [0, 0]]
    )


def test_the_later_of_two_overlapping_groups_wins():
    groups = cloning.collision_groups(np.array([1, 2, 0]), np.array([True, True, False]))
    assert_allclose(cloning.collide(Gas(alpha_rest=0), np.array([[0.0], [1], [1]]), groups)[:, 0], [0.5, 1, 1])


def test_a_cloner_copies_its_companions_input_position():
    y = cloning.clone_positions(Gas(), X, np.array([1, 2, 0]), np.array([True, True, False]), np.zeros((3, 1)))
    assert_array_equal(y[:, 0], [1, 3, 3])


@pytest.mark.parametrize("eps", [0.7, 1e-4])
def test_evenly_spread_uniforms_give_the_enclosed_softmax_law(eps):
    x, v = np.random.default_rng(1).uniform(-0.7, 0.7, (2, 4, 2))
    gas, alive, counts = Gas(eps_c=eps, lambda_alg=0.5), np.ones(4, dtype=bool), np.zeros((4, 4))
    for u in (np.arange(500) + 0.5) / 500:
        counts[range(4), cloning.choose_companions(gas, x, v, alive, np.zeros(4), np.full(4, u)).clone] += 1 / 500
    (logs,) = vars(oracle.companion_law(x, v, 0.5, eps)).values()
    law = [[math.exp(getattr(entry, "low", entry)) for entry in row] for row in logs]
    assert_allclose(counts, law, atol=1 / 500)


def test_an_infinite_range_is_uniform_and_the_dead_choose_among_the_living():
    x, u = np.array([[0.0], [9], [0.01], [2], [-9]]), np.array([0.51, 0.34, 0.49, 0.51, np.nextafter(1, 0)])
    step = oracle.gas_step(Gas(eps_c=math.inf), x, 0 * x, still(5, 1, u_clone=u))
    assert_array_equal(step.cloning.companions.clone, [3, 2, 0, 2, 3])


def test_the_cemetery_stays_and_a_face_is_inside():
    draws = Draws.sample(3, 1, seed=0)
    dead = oracle.gas_step(Gas(D=(-1, 0.5)), X, V, draws)
    assert dead.is_cemetery
    assert dead.cloning is None
    assert_array_equal([dead.x, dead.v], [X, V])
    assert oracle.gas_step(Gas(D=(0, 1)), X, V, draws).cloning is not None


def test_only_the_final_position_kills():
    gas, x = Gas(D=(-1, 1), U="flat", h=1, cap="hard", T=0, gamma=0), np.array([[0.5], [0.9], [5.0]])
    draws = still(3, 1, zeta=np.full((3, 1), 7.0))
    step = oracle.gas_step(gas, x, np.full((3, 1), -0.5), draws)
    assert step.cloning.y[2, 0] > 1
    assert step.alive.all()
    assert oracle.gas_step(gas, x, np.full((3, 1), 0.5), draws).is_cemetery


@given(st.integers(0, 2**32), st.sampled_from(["smooth", "hard"]), st.integers(2, 9), st.integers(1, 3))
def test_a_capped_step_meets_the_lemma_in_exact_arithmetic(seed, cap, N, d):
    rng, gas = np.random.default_rng(seed), Gas(cap=cap, h=0.3, T=9, U="rastrigin", eps_d=1, eps_c=1)
    x, v = rng.uniform(-2, 2, (N, d)), motion.cap(gas, rng.normal(size=(N, d)))
    draws = Draws.sample(N, d, rng)
    step = oracle.gas_step(gas, x, v, draws)
    y, survivors = step.cloning.y, np.flatnonzero(step.alive).tolist()
    arguments = {"x": y, "Delta": step.x - y, "v": step.v, "B": survivors, "h": gas.h, "theta": 1}
    assert oracle.check("lem-convergence-capped-displacement", v_max=1 + 1e-12, **arguments).verdict == "holds"
    unused = draws._replace(u_div=0 * draws.u_div, u_clone=0 * draws.u_div)
    assert_array_equal(oracle.gas_step(gas, x, v, unused, step.cloning.companions).x, step.x)


def test_rewards_whose_squares_overflow_keep_their_order():
    draws = still(3, 1)
    huge, plain = (oracle.gas_step(Gas(D=(-4, 4), U=f"{k}*x^2", h=1e-100), X, V, draws) for k in ("1e200", "1"))
    assert_allclose(huge.cloning.fitness, plain.cloning.fitness)


@pytest.mark.parametrize("name", POTENTIALS)
def test_each_built_in_force_is_minus_the_gradient(name):
    gas, x = Gas(U=name, stiffness=3), np.random.default_rng(2).uniform(-2, 2, (20, 3))
    slopes = [(gas.potential(x + e) - gas.potential(x - e)) / 2e-6 for e in 1e-6 * np.eye(3)]
    assert_allclose(gas.force(x), -np.transpose(slopes), rtol=1e-6, atol=1e-5)
    assert np.isfinite(gas.force(np.array([[0, 0, 0], [1e-300, 0, 0], [1e30, -1e30, 1]]))).all()


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("quadratic", "(x^2 + y^2)/2"),
        ("Double well", "(x^2 - 1)^2 + (y^2 - 1)^2"),
        ("Rastrigin", "20 + x^2 + y^2 - 10*cos(2*pi*x) - 10*cos(2*pi*y)"),
        ("rosenbrock", "100*(x2 - x1^2)^2 + (1 - x1)^2"),
        ("ackley", "20 + exp(1) - 20*exp(-0.2*sqrt((x^2 + y^2)/2)) - exp((cos(2*pi*x) + cos(2*pi*y))/2)"),
        ("Styblinski-Tang", "(x^4 - 16*x^2 + 5*x + y^4 - 16*y^2 + 5*y)/2"),
    ],
)
def test_built_ins_agree_with_their_usual_formulas(name, formula):
    x = np.random.default_rng(3).uniform(-2, 2, (20, 2))
    assert_allclose(Gas(U=name).potential(x), Gas(U=formula).potential(x), rtol=1e-12)
    assert_allclose(Gas(U=name).force(x), Gas(U=formula).force(x), rtol=1e-10)


def test_functions_of_one_point_give_the_same_step():
    x, draws = np.random.default_rng(4).uniform(-2, 2, (9, 3)), Draws.sample(9, 3, seed=4)
    written = Gas(U=lambda point: point @ point / 2, F=lambda point: [-part for part in point])
    assert_allclose(*(oracle.gas_step(gas, x, 0 * x, draws).x for gas in (written, Gas())))


def test_defaults_and_dimension():
    gas = Gas(eps_d="inf", D=[(0, 1), (0, math.inf), (-1, 1)], h="1/4")
    assert (Gas().N, Gas().d, gas.d, gas.h, replace(gas, T=2).d) == (50, 2, 3, 0.25, 3)
    assert repr(Gas(eps_d=1, U="Ackley")) == "Gas(U='ackley', eps_d=1.0)"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"h": 0}, "h must be positive"),
        ({"T": -1}, "T must be at least 0"),
        ({"gamma": math.nan}, "gamma must be a finite"),
        ({"v_max": math.inf}, "v_max must be a finite"),
        ({"eps_c": 1e-200}, "eps_c is 1e-200"),
        ({"alpha_rest": 1.5}, "alpha_rest must be from 0 to 1"),
        ({"alpha_fit": 1000}, "alpha_fit"),
        ({"sigma_x": None}, "sigma_x"),
        ({"N": 1}, "N must be at least 2"),
        ({"d": 1.5}, "d must be"),
        ({"cap": None}, "cap must be one of"),
        ({"D": (1, 1)}, "D must be a pair"),
        ({"D": 2}, "D must be a pair"),
        ({"D": [(0, 1), (2, 1)]}, r"D\[1\] must be"),
        ({"D": [(0, 1)], "d": 2}, "D has 1 pairs"),
        ({"U": "rastrign"}, "'rastrign' is not a coordinate.*rastrigin"),
        ({"U": abs}, "give its force F"),
        ({"F": abs}, "give U too"),
    ],
)
def test_a_bad_parameter_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Gas(**arguments)


def test_a_huge_swarm_is_refused():
    with pytest.raises(SizeError):
        Gas(N=10**9)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"x": [0, 1, 3]}, r"x must have shape \(N, d\)"),
        ({"x": [[0], [math.nan], [1]]}, "walker 1: x is nan"),
        ({"v": [[0], [0], [1.1]]}, "walker 2: the speed 1.1 is above v_max"),
        ({"v": [[0], [0]]}, "v must have shape"),
        ({"draws": still(3, 1, u_gate=[0, 1, 0])}, "walker 1: u_gate"),
        ({"draws": still(3, 2)}, "zeta must have shape"),
        ({"draws": 5}, "draws must be"),
        ({"companions": ([1, 0, 0], [1, 2, 0])}, "walker 1: its clone companion 2"),
        ({"gas": Gas(U="log(1 - x)")}, "walker 1: the reward is inf at 1"),
        ({"gas": Gas(U="sqrt(x)")}, "walker 0: the force is -inf at 0"),
        ({"gas": Gas(U="rosenbrock")}, "at least 2"),
    ],
)
def test_a_bad_step_names_the_walker(changed, message):
    with pytest.raises(InputError, match=message):
        oracle.gas_step(**{"gas": Gas(), "x": X, "v": V, "draws": still(3, 1), **changed})
