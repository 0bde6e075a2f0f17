"""The gas's inequalities against its real step, from the states that strain them most.

A mean may pass its bound by five standard errors, so the false-alarm rate of the file is under 1e-4.
"""

import math
from dataclasses import replace

import numpy as np
import pytest

from yaglom import Draws, Gas, fast, oracle, tune
from yaglom.models.gas_requests import MOMENTS
from yaglom.models.tuning.bounds import formula
from yaglom.models.tuning.gas_bounds import gas_inequalities, gas_parameters
from yaglom.oracle.euclidean_gas.motion import move

EULER = Gas(N=4, d=1, D=(-1, 1), U="flat", integrator="euler", cap="hard", h=0.04, gamma=0, v_max=0.5, sigma_pos=1)
GASES = {
    "euler": EULER,
    "euler, oblong": replace(EULER, d=2, D=[(-1, 1), (0, 0.7)], U="rastrigin", gamma=1, sigma_x=0.4, cap="smooth"),
    "euler, half-line": replace(EULER, d=2, D=[(0, math.inf), (-math.inf, math.inf)], U="3*x"),
    "baoab": Gas(N=4, D=(-1, 1), U="double_well", h=0.3, T=9, cap="hard", sigma_x=0.5, alpha_rest=1),
    "baoab, no cap": Gas(N=3, d=1, D=(-1, 1), h=0.5, T=4, cap="none", sigma_x=0.02),
}


def value(gas, entry, **more):
    return float(formula(entry).at(gas_parameters(gas) | more))


def hard_states(gas):
    """Opposite corners, a corner with all speeding outwards, the same with some dead, and a random state."""
    low, high = (np.clip(end, -3, 3) for end in gas.box(gas.d))
    low, high, rng = low + 1e-9, high - 1e-9, np.random.default_rng(1)
    outwards = np.full((gas.N, gas.d), -gas.v_max / math.sqrt(gas.d))
    signs, corner = np.resize([1, -1], gas.N)[:, None], np.tile(low, (gas.N, 1))
    some_dead = np.where(np.arange(gas.N)[:, None] < 2, np.where(signs > 0, low, high), low - 1)
    return [
        (np.where(signs > 0, low, high), signs * outwards),
        (corner, outwards),
        (some_dead, outwards),
        (rng.uniform(low, high, corner.shape), outwards * rng.uniform(-1, 1, corner.shape)),
    ]


def barrier(gas, x):
    total = np.zeros(len(x))
    for column, low, high in zip(x.T, *gas.box(gas.d), strict=True):
        if math.isfinite(high - low):
            total -= np.log(4 * (column - low) * (high - column) / (high - low) ** 2)
        else:
            total -= np.log(np.minimum(np.minimum(column - low, high - column), 1))
    return total


def moments(gas, x, v, alive):
    if alive.sum() < 2:
        return np.zeros(4)
    spreads = (z[alive].var(axis=0).sum() * alive.mean() for z in (x, v))
    return np.array([*spreads, (v[alive].mean(axis=0) ** 2).sum(), barrier(gas, x[gas.contains(x)]).sum() / gas.N])


def is_under(samples, bound):
    return np.mean(samples) <= bound * (1 + 1e-12) + 5 * np.std(samples) / math.sqrt(len(samples))


@pytest.mark.parametrize("gas", GASES.values(), ids=GASES)
def test_each_stage_obeys_its_inequalities(gas):
    proved, rng, everybody = gas_inequalities(gas), np.random.default_rng(2), np.ones(gas.N, dtype=bool)
    for x, v in hard_states(gas):
        steps = [oracle.gas_step(gas, x, v, Draws.sample(gas.N, gas.d, rng)).cloning for _ in range(250)]
        cloned = np.array([moments(gas, step.y, step.w, everybody) for step in steps])
        for name, (rate, source) in proved.cloning.items():
            i = MOMENTS.index(name)
            assert is_under(cloned[:, i], rate * moments(gas, x, v, gas.contains(x))[i] + value(gas, source)), name
        # Motion starts with everybody alive, outside the box too.
        noise = rng.standard_normal((2, 250 * gas.N, gas.d))
        ends = (z.reshape(250, gas.N, gas.d) for z in move(gas, np.tile(x, (250, 1)), np.tile(v, (250, 1)), *noise))
        moved = np.array([moments(gas, y, w, gas.contains(y)) for y, w in zip(*ends, strict=True)])
        for name, (_, source) in proved.motion.items():
            assert is_under(moved[:, MOMENTS.index(name)], value(gas, source)), name
        for theta in (0.05, 1, 20) if proved.displacement else ():
            rate, source = (value(gas, entry, theta=theta) for entry in proved.displacement)
            assert is_under(moved[:, 0], rate * x.var(axis=0).sum() + source)


@pytest.mark.parametrize("name", [name for name in GASES if name != "euler, half-line"])
def test_the_reported_bounds_hold_for_the_compiled_step(name):
    gas = GASES[name]
    reported = tune(gas, study="unconditioned").quantities
    for x, v in hard_states(gas):
        run = fast.gas(gas, x, v, steps=1, seed=3, replicas=10_000)
        for moment in reported.keys() & MOMENTS:
            assert reported[moment].mark == "proved"
            assert is_under(getattr(run, moment)[:, 1], float(reported[moment])), moment
        assert "lifetime" not in reported or is_under(run.died, 1 / float(reported["lifetime"]))


def test_the_bounds_are_near_enough_for_these_tests_to_bite():
    """Each planted error is refuted by the runs."""
    reported, states = tune(EULER, study="unconditioned").quantities, hard_states(EULER)
    died = fast.gas(EULER, *states[1], steps=1, seed=4, replicas=10_000).died
    assert not is_under(died, 0.9 / float(reported["lifetime"]))
    near_face = fast.gas(EULER, np.full((4, 1), -0.85), steps=1, seed=4, replicas=10_000).W_b[:, 1]
    assert is_under(near_face, float(reported["W_b"]))
    assert not is_under(near_face, float(reported["W_b"]) - 1.5)
    # Two hundred walkers are revived at opposite faces, which all but attains the bound on V_x.
    gas, rng = Gas(N=200, d=1, D=(-1, 1), sigma_x=1), np.random.default_rng(5)
    x = np.array([[-1.0], [1.0], *[[5.0]] * 198])
    spreads = [oracle.gas_step(gas, x, 0 * x, Draws.sample(200, 1, rng)).cloning.y.var() for _ in range(200)]
    source = value(gas, gas_inequalities(gas).cloning["V_x"].source)
    assert is_under(spreads, source)
    assert not is_under(spreads, 0.9 * source)


def test_the_hazard_holds_on_a_half_line():
    gas, rng = GASES["euler, half-line"], np.random.default_rng(6)
    x, v = hard_states(gas)[1]
    died = [oracle.gas_step(gas, x, v, Draws.sample(gas.N, gas.d, rng)).is_cemetery for _ in range(1500)]
    hazard = 1 / float(tune(gas).quantities["lifetime"])
    assert is_under(died, hazard)
    assert not is_under(died, hazard / 2)


@pytest.mark.parametrize(
    ("gas", "bounded", "lacking"),
    [
        (Gas(), "V_x V_v E_v", 2),
        (Gas(cap="none"), "V_x", 4),
        (Gas(D=(-math.inf, math.inf)), "V_v E_v", 1),
        (Gas(integrator="euler", sigma_x=0), "V_x V_v E_v W_b lifetime", 0),
        (Gas(integrator="euler", sigma_pos=0), "V_x V_v E_v", 2),
        (Gas(integrator="euler", cap="none"), "V_x W_b", 3),
        (Gas(D=(0, math.inf), cap="none"), "", 5),
    ],
)
def test_a_bound_is_given_only_under_its_hypotheses(gas, bounded, lacking):
    found = tune(gas, target="cost")
    assert [name for name in found.quantities if name in (*MOMENTS, "lifetime")] == bounded.split()
    assert len(found.unverified) == lacking


def test_a_target_without_a_bound_gives_the_missing_input():
    found = tune(Gas(), {"h": [0.01, 0.1]}, target="W_b")
    assert found.parameters is None
    assert "a bound on W_b under motion" in found.unverified[0]


def test_an_assumption_marks_all_that_rests_on_it_and_no_more():
    found = tune(Gas(), assume={"V_x": {"A_C": "0.9", "b_C": "0.002"}}, target="V_x")
    marks = {name: each.mark for name, each in found.quantities.items()}
    assert [name for name, mark in marks.items() if mark == "proved"] == ["V_v", "E_v"]
    assert found.drift["r"].rests_on == ("V_x under cloning",)
    theta = np.linspace(1e-3, 0.11, 200_001)
    by_hand = ((1 + theta) * 0.002 + (1 + 1 / theta) * 1e-4) / (1 - 0.9 * (1 + theta))
    assert float(found.quantities["V_x"]) == pytest.approx(by_hand.min(), rel=1e-8)
    found = tune(Gas(), assume={"alpha": 0.5})
    assert [name for name, each in found.quantities.items() if each.mark == "proved"] == ["decrement"]
    assert found.quantities["V_x"].value == 16


def test_the_least_swarm_for_a_lifetime():
    found = tune(EULER, {"N": [2, 10_000], "eps_c": [1, 2]}, constraints=["lifetime >= 1e12"], target="cost")
    assert float(tune(replace(EULER, N=found.gas.N - 1)).quantities["lifetime"]) < 1e12
    assert found.quantities["lifetime"].value >= 10**12
    assert "eps_c is in none of the formulas" in str(found)
