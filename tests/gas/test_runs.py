import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.gas.test_fast_step import GASES, assert_same_step
from yaglom import Draws, Gas, InputError, Interrupted, SizeError, audit, fast, oracle, plot_gas, record_gas
from yaglom.fast.euclidean_gas.runs import replay
from yaglom.models.gas_requests import MOMENTS, read_gas_request
from yaglom.oracle.euclidean_gas.runs import box_barrier

FRAIL = Gas(N=5, D=(-0.4, 0.4), h=0.2, T=4, sigma_x=0.2, sigma_pos=0.3, eps_d=0.2, eps_c=0.4)
SIDES = pytest.mark.parametrize("side", [fast, oracle], ids=["fast", "oracle"])


@settings(max_examples=60)
@given(GASES.filter(lambda gas: gas.cap != "none"), st.integers(2, 30), st.integers(0, 2**32))
def test_a_run_takes_the_oracles_steps_and_records_its_moments(gas, N, seed):
    gas = replace(gas, N=N, sigma_x=10 * gas.sigma_x)
    run, taken = fast.gas(gas, steps=4, seed=seed), list(replay(read_gas_request(gas, None, None, 4, seed, 1, None)))
    for number, (x, v, draws, step) in enumerate(taken):
        all_draws = Draws.sample(N, 2)._replace(**draws)
        assert_same_step(step, oracle.gas_step(gas, x, v, all_draws, step.cloning.companions))
        assert run.cloning_frequency[0, number] == step.cloning.will_clone[gas.contains(x)].mean()
    states = [(each.x, each.v) for each in taken] + [(step.x, step.v)]
    assert_array_equal((run.x[0], run.v[0]), states[-1])
    assert run.lifetime.tolist() == [len(taken) if step.is_cemetery else None]
    least = math.inf
    for number, (x, v) in enumerate(states):
        alive, phi = gas.contains(x), np.zeros(N)
        phi[alive] = box_barrier(gas, x[alive])
        expected = fast.swarm_moments(x, v, alive, phi)
        for name in MOMENTS:
            assert_allclose(getattr(run, name)[0, number], getattr(expected, name), rtol=1e-9, atol=1e-25)
        assert run.alive[0, number] == alive.sum() * (alive.sum() >= 2)
        least = min(least, gas.potential(x[alive]).min()) if alive.sum() >= 2 else least
        assert_allclose(run.best_so_far[0, number], least, rtol=1e-11)
    assert_allclose(gas.potential(run.best_x), run.best_U, rtol=1e-11)


def least_p_value(one, other):
    """Of 26 Kolmogorov–Smirnov tests, times their number."""
    pairs = [(one.lifetime.data, other.lifetime.data), (one.best_U, other.best_U)]
    for name in (*MOMENTS, "alive", "cloning_frequency"):
        pairs += zip(getattr(one, name).T[:4], getattr(other, name).T[:4], strict=True)
    return len(pairs) * min(stats.ks_2samp(*pair, method="asymp").pvalue for pair in pairs)


@pytest.mark.parametrize("changes", [{}, {"integrator": "euler", "cap": "hard", "D": [(0, math.inf), (-0.4, 0.4)]}])
def test_whole_runs_have_the_oracles_law(changes):
    """A false alarm has a chance of about 1e-4."""
    gas = replace(FRAIL, **changes)
    literal = oracle.gas(gas, steps=4, replicas=400, seed=1)
    assert least_p_value(literal, fast.gas(gas, steps=4, replicas=8000, seed=1)) > 1e-4
    assert least_p_value(literal, fast.gas(replace(gas, T=1), steps=4, replicas=8000, seed=1)) < 1e-4


class PicklingExecutor(ThreadPoolExecutor):
    def submit(self, function, *arguments):
        return super().submit(function, *pickle.loads(pickle.dumps(arguments)))


def test_a_seed_gives_the_same_bits_however_the_replicas_are_run():
    gas = replace(FRAIL, N=250, U="x^2 + abs(y)", eps_d=0.01)
    first = fast.gas(gas, steps=5, replicas=9, seed=3, threads=1)
    with PicklingExecutor(2) as executor:
        others = [fast.gas(gas, steps=5, replicas=9, seed=3, **how) for how in ({"threads": 3}, {"executor": executor})]
    for other in others:
        for records in zip(first.records, other.records, strict=True):
            assert_array_equal(*records)
    assert len(set(first.V_x[:, -1])) == 9
    unseeded = fast.gas(gas, steps=2)
    assert_array_equal(unseeded.x, fast.gas(gas, steps=2, seed=unseeded.seed).x)


@SIDES
def test_each_replica_can_have_its_own_start_and_a_lone_walker_is_the_cemetery(side):
    x = np.array([[[0.0], [1], [9]], [[0.5], [9], [9]]])
    run = side.gas(Gas(), x, steps=3, replicas=2, seed=1, barrier="x^2")
    assert run.lifetime.tolist() == [None, 0]
    assert run.alive.tolist() == [[2, 3, 3, 3], [0, 0, 0, 0]]
    assert_allclose([run.V_x[0, 0], run.W_b[0, 0]], [1 / 6, 1 / 3])
    assert run.best_U.tolist() == [0, None]
    assert_array_equal(run.x[1], x[1])
    assert "1 of 2 swarms died" in repr(run)
    assert "fewer than two" in repr(side.gas(Gas(), x[1], steps=3))


@SIDES
def test_the_barrier_keeps_its_digits_at_the_middle_and_is_infinite_on_a_face(side):
    starts = np.array([[1e-10, -1e-10], [2 - 2.0**-50, 0], [2, 0]])[..., None]
    W_b = side.gas(Gas(), starts, steps=1, replicas=3).W_b[:, 0]
    assert_allclose(W_b, [0.25e-20, 25 * math.log(2), math.inf], rtol=1e-12)


@SIDES
def test_a_force_that_is_not_finite_names_the_step_and_the_walker(side):
    gas = Gas(U="0", F=["0*sqrt(1 - x)"], T=0, gamma=0, h=0.25, cap="none", p_max=1e50)
    with pytest.raises(InputError, match=r"^replica \d, step 4, walker 1: the force is nan at 1.25, which is not"):
        side.gas(gas, [[-1.0], [0.0]], [[0.0], [1.0]], replicas=2)


@SIDES
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"steps": 0}, InputError, "steps must be a positive"),
        ({"steps": 10**9}, SizeError, "recorded numbers"),
        ({"v": np.zeros((3, 2))}, InputError, "v is given without x"),
        ({"x": np.zeros((2, 3, 2))}, InputError, "replicas = 1"),
        ({"x": np.zeros((1, 3, 2)), "v": np.ones((1, 3, 2))}, InputError, "replica 0, walker 0: the speed"),
        ({"barrier": "-1"}, InputError, "step 0, walker 0: the barrier is -1"),
    ],
)
def test_bad_requests_are_named(side, arguments, error, message):
    with pytest.raises(error, match=message):
        side.gas(Gas(), **arguments)


def test_a_swarm_that_blows_up_is_an_error():
    with pytest.raises(InputError, match=r"step \d+, walker \d+: .* leave the range of floats"):
        fast.gas(Gas(D=(-math.inf, math.inf), U="flat", F=None, cap="none", integrator="euler", gamma=1e4), steps=200)


def test_ctrl_c_stops_a_long_run():
    def interrupt(done, total):
        raise KeyboardInterrupt

    fast.gas(Gas(), steps=1)
    with pytest.raises(Interrupted) as raised:
        fast.gas(Gas(N=100_000, d=10), steps=10**5, progress=interrupt)
    assert raised.value.finished.replicas == 0


@pytest.mark.parametrize("integrator", ["baoab", "euler"])
@pytest.mark.parametrize(("cap", "N"), [("smooth", 300), ("hard", 5), ("none", 20)])
def test_fast_runs_pass_the_audit(integrator, cap, N):
    gas = replace(FRAIL, N=N, integrator=integrator, cap=cap, eps_d=0.02, lambda_alg=0.1, U="double_well")
    assert audit(record_gas(gas, steps=15, seed=1)).passed


@pytest.mark.parametrize("d", [1, 3])
def test_the_plot_draws_the_recorded_moments(d):
    run = fast.gas(replace(FRAIL, d=d), steps=30, replicas=5, seed=1)
    assert_allclose(plot_gas(run).axes[0].lines[0].get_ydata()[0], run.V_x[:, 0].mean())
