import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from yaglom import Draws, Gas, InputError, fast, oracle
from yaglom.fast.euclidean_gas.columns import exp
from yaglom.fast.euclidean_gas.potentials import BUILT_IN
from yaglom.models.potentials import POTENTIALS

RANGES = st.sampled_from([0.01, 0.1, 1, math.inf])
GASES = st.builds(
    Gas,
    D=st.sampled_from([(-2, 2), (-1, math.inf), (-math.inf, math.inf)]),
    U=st.sampled_from([*POTENTIALS, "x1^4 - cos(3*x1)"]),
    stiffness=st.sampled_from([1, 0.3, -1]),
    lambda_vel=st.sampled_from([0, 0.7]),
    lambda_alg=st.sampled_from([0, 2]),
    eps_d=RANGES,
    eps_c=RANGES,
    # The floor divides rounding errors where values tie, so the default of 1e-8 is left to another test.
    sigma_min=st.sampled_from([1e-3, 0.5]),
    eps_dist=st.sampled_from([1e-8, 0.1]),
    alpha_fit=st.sampled_from([0, 1, 2.5]),
    beta_fit=st.sampled_from([0, 1, 0.5]),
    p_max=st.sampled_from([0.2, 1]),
    sigma_x=st.sampled_from([0, 0.3]),
    alpha_rest=st.floats(0, 1),
    h=st.sampled_from([0.01, 0.2]),
    gamma=st.floats(0, 3),
    T=st.floats(0, 4),
    v_max=st.sampled_from([1, 3]),
    cap=st.sampled_from(["smooth", "hard", "none"]),
    integrator=st.sampled_from(["baoab", "euler"]),
)


def state(N, d, rng):
    return rng.uniform(-2.2, 2.2, (N, d)), rng.uniform(-1, 1, (N, d)) / math.sqrt(d)


def assert_same_step(found, expected):
    assert_array_equal(found.alive, expected.alive)
    assert (found.cloning is None) == (expected.cloning is None)
    pairs = [(found.x, expected.x), (found.v, expected.v)]
    if expected.cloning:
        assert_array_equal(found.cloning.companions, expected.cloning.companions)
        assert_array_equal(found.cloning.will_clone, expected.cloning.will_clone)
        for name in ("reward", "distance", "fitness", "clone_probability", "y", "w"):
            pairs.append((getattr(found.cloning, name), getattr(expected.cloning, name)))
    for one, other in pairs:
        assert_allclose(one, other, rtol=1e-9, atol=1e-10)


@settings(max_examples=200)
@given(GASES, st.integers(2, 40), st.sampled_from([1, 2, 3, 9]), st.integers(0, 2**32), st.booleans())
def test_the_two_steps_agree_step_by_step(gas, N, d, seed, gives_companions):
    rng = np.random.default_rng(seed)
    x, v = state(N, max(d, 2) if gas.U == "rosenbrock" else d, rng)
    for _ in range(1 if gas.cap == "none" else 3):
        draws, companions = Draws.sample(*x.shape, rng), None
        if gives_companions and (other := oracle.gas_step(gas, x, v, Draws.sample(*x.shape, rng))).cloning:
            companions = other.cloning.companions
        expected = oracle.gas_step(gas, x, v, draws, companions)
        assert_same_step(fast.gas_step(gas, x, v, draws, companions), expected)
        x, v = expected.x, expected.v


@pytest.mark.parametrize("u", [0.0, 0.5])
def test_the_default_gas_agrees_where_weights_underflow(u):
    x, v = state(200, 2, np.random.default_rng(1))
    draws = Draws.sample(200, 2, 2)._replace(u_div=np.full(200, u), u_clone=np.full(200, u))
    assert_same_step(fast.gas_step(Gas(), x, v, draws), oracle.gas_step(Gas(), x, v, draws))


def test_huge_rewards_and_forces_do_not_overflow():
    gas, (x, v), draws = Gas(U="1e200*(x^2 + y^2)"), state(20, 2, np.random.default_rng(1)), Draws.sample(20, 2, 2)
    assert_same_step(fast.gas_step(gas, x, v, draws), oracle.gas_step(gas, x, v, draws))


def test_a_users_functions_agree_and_their_failure_names_the_walker():
    def force(x):
        if x[0] > 5:
            raise ValueError("too far")
        return -np.sin(x[0]), -2 * x[1]

    gas = Gas(U=lambda x: x[1] ** 2 - np.cos(x[0]), F=force, D=(-9, 9), alpha_fit=0.5)
    (x, v), draws = state(20, 2, np.random.default_rng(1)), Draws.sample(20, 2, 2)
    assert_same_step(fast.gas_step(gas, x, v, draws), oracle.gas_step(gas, x, v, draws))
    x[7, 0] = 8
    with pytest.raises(InputError, match=r"walker 7: F failed at \(8, .*too far"):
        fast.gas_step(gas, x, v, draws)


@pytest.mark.parametrize(
    "gas",
    [Gas(U="log(x)"), Gas(F=["1/(x + 1)"], U="x", p_max=1e9), Gas(F=["1e308"], U="x", h=9, cap="none")],
    ids=["reward", "force", "position"],
)
def test_what_is_not_finite_gets_the_oracles_message(gas):
    x, draws = np.array([[5.0], [1.0], [-1.0]]), Draws.sample(3, 1, 1)._replace(u_gate=np.full(3, 0.99))
    companions, messages = ([0, 2, 1], [1, 2, 1]), []
    for side in (fast, oracle):
        with pytest.raises(InputError, match=r"walker \d: the .* not finite") as raised:
            side.gas_step(gas, x, 0 * x, draws, companions)
        messages.append(str(raised.value))
    assert messages[0] == messages[1]


def test_every_built_in_potential_is_compiled_ahead():
    assert set(BUILT_IN) == set(POTENTIALS)


@given(st.floats(-708, 709))
def test_the_vectorised_exponential_is_within_two_roundings(exponent):
    assert exp(exponent) == pytest.approx(math.exp(exponent), rel=2 * 2.0**-52, abs=0)
