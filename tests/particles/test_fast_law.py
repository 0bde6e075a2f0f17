"""The fast simulator against the exact law. False alarms are bounded in exact_laws.py."""

import types

import numba
import numpy as np
import pytest
from hypothesis import given, settings

from tests.particles.exact_laws import (
    TIMES,
    exact_law,
    floats,
    has_mean,
    joint_laws,
    mismatches,
    on_chain,
    on_process,
    systems,
)
from yaglom import Chain, JumpProcess, fast, oracle
from yaglom.fast.jumping import chains, tables
from yaglom.fast.jumping.shared import death_or_birth
from yaglom.fast.randomness import below

BAND = ([[0, 1], [2, 0]], [0.5, 2], [2, 0.5], [1, 2], 2, 4)
STEADY = ([[0, 1], [2, 0]], [0.5, 2], [2, 0.5], [1, 2], 3, 3)
UNEVEN = ([[0, 0.125, 0], [40, 0, 8], [0, 0, 0]], [0.5, 2, 0], [1, 0.5, 0], [1, 2, 0], 2, 4)
PADDING = 40_000


@settings(max_examples=40)
@given(systems())
def test_generated_systems_have_the_exact_law(system):
    law = joint_laws(system)
    assert mismatches(on_chain(system), law) == []
    assert mismatches(on_process(system), law) == []


@pytest.mark.parametrize("system", [STEADY, UNEVEN])
def test_the_law_is_the_same_where_memory_is_fetched_ahead(system):
    assert mismatches(on_chain(system, PADDING), joint_laws(system)) == []


def test_rates_that_differ_by_a_million():
    system = ([[0, 2, 0], [5e5, 0, 5e5], [1, 0, 0]], [0.5, 1e6, 0], [0, 2.5e5, 1], [1, 1, 0], 2, 3)
    law = joint_laws(system)
    assert mismatches(on_chain(system), law) == []
    assert mismatches(on_process(system), law) == []


@numba.njit
def ignoring_idle_events(is_death, particles, place, size, n_min, n_max, stream):
    place, new, resampled, selected, stream = death_or_birth(is_death, particles, place, size, n_min, n_max, stream)
    is_seen = particles[place] != new
    return place, new, resampled * is_seen, selected * is_seen, stream


@numba.njit
def copying_itself(is_death, particles, place, size, n_min, n_max, stream):
    if is_death and size == n_min:
        other, stream = below(stream, size)
        return place, np.int64(particles[other]), 1, 0, stream
    return death_or_birth(is_death, particles, place, size, n_min, n_max, stream)


@numba.njit
def shielding_the_newborn(is_death, particles, place, size, n_min, n_max, stream):
    if not is_death and size == n_max:
        removed, stream = below(stream, size)
        return removed, np.int64(particles[place]), 0, 1, stream
    return death_or_birth(is_death, particles, place, size, n_min, n_max, stream)


@pytest.mark.parametrize(
    ("bug", "symptom"),
    [(ignoring_idle_events, "mean number of"), (copying_itself, "with counts"), (shielding_the_newborn, "with counts")],
)
def test_a_bug_planted_in_the_loop_is_caught(bug, symptom, monkeypatch):
    law, loop = joint_laws(BAND), chains._simulate.py_func
    assert mismatches(on_chain(BAND, replicas=400_000), law) == []
    planted = types.FunctionType(loop.__code__, loop.__globals__ | {"death_or_birth": bug})
    monkeypatch.setattr(chains, "_simulate", numba.njit(planted, error_model="numpy", _nrt=False))
    assert any(symptom in found for found in mismatches(on_chain(BAND, replicas=400_000), law))


@pytest.mark.parametrize("system", [STEADY, BAND, UNEVEN])
def test_time_averages_have_the_integral_of_the_exact_mean(system):
    nodes, weights = np.polynomial.legendre.leggauss(12)
    moments = [low + (high - low) * (nodes + 1) / 2 for low, high in zip([0, *TIMES], TIMES, strict=False)]
    means = floats(exact_law(system, np.concatenate(moments)).mean_fraction).reshape(len(TIMES), len(nodes), -1)
    run = on_chain(system, keep=["occupation", "averages"])
    for averages in (run.averages, on_process(system, keep="averages").averages):
        values = np.stack(list(averages.values()), axis=-1)
        assert has_mean(values, weights @ means / 2, values.var(axis=0))
    assert np.allclose(run.occupation, np.stack(list(run.averages.values()), axis=-1), rtol=0, atol=1e-13)
    assert np.allclose(run.occupation.sum(axis=-1), 1, rtol=0, atol=1e-13)


@pytest.mark.parametrize(("n_max", "until", "replicas"), [(2, 1, 40_000), (3, 1, 40_000), (2, 20_000, 1000)])
def test_time_averages_vary_as_the_paths_do(n_max, until, replicas):
    flips = Chain.from_rates([[0, 1], [1, 0]])
    options = {"observables": {"sign": [1, -1]}, "keep": "averages", "replicas": replicas, "seed": 2}
    squares = until * fast.particles(flips, [1, 1], 2, n_max, until, **options).averages["sign"] ** 2
    # One sign has the correlation exp(-2t), and a mean of ±exp(-2t).
    mean = -np.expm1(-2 * until) / (2 * until)
    assert has_mean(squares, until * ((1 - mean) / until - mean**2) / 2, squares.var())


@pytest.mark.parametrize("n_max", [3000, 3001])
def test_many_particles_are_unbiased_for_the_semigroup(n_max):
    chain = Chain.from_rates(*BAND[:3])
    run = fast.particles(chain, [1000, 2000], 3000, n_max, 1, replicas=300, seed=3)
    weighted = np.exp(run.log_weight) * run.counts[:, 0]
    expected = 1000 * floats(oracle.particle_law(chain, [1, 2], 3, 3, 1).weighted_mean)
    assert has_mean(weighted, expected, weighted.var(axis=0))


def test_alias_tables_hold_the_rates():
    generator = np.random.default_rng(1)
    jumps = 10 ** generator.uniform(-9, 0, (40, 40)) * (1 - np.eye(40)) * np.logspace(-20, 20, 40)[:, None]
    kill, branch = jumps.max(axis=1) * 1e-12, jumps.max(axis=1) * (np.arange(40) % 2)
    offsets, slots, classes, class_rates = tables.chain_tables(Chain.from_rates(jumps, kill, branch), False)
    for state in range(40):
        row, found = slots[offsets[state] : offsets[state + 1]], np.zeros(42)
        for side, shares in [("first", row["threshold"] / 2.0**64), ("second", 1 - row["threshold"] / 2.0**64)]:
            np.add.at(
                found, np.where(row[side] <= tables.OTHER_CLASS, tables.OTHER_CLASS - row[side], row[side]), shares
            )
        found *= class_rates[classes[state]] / len(row)
        assert found[state] <= 0.7501 * class_rates[classes[state]]
        found[state] = 0
        assert np.allclose(found, [*jumps[state], branch[state], kill[state]], rtol=1e-6, atol=0)


def test_an_unbounded_process_with_more_states_than_are_remembered():
    """A walk in the plane with killing at a constant rate: the weighted moments are those of the free walk."""
    walk = JumpProcess([[1, 0], [-1, 0], [0, 1], [0, -1]], lambda x: (300.0, 200.0, 250.0, 250.0), kill=0.5)
    run = fast.particles(walk, [0, 0], 4, 4, 4, replicas=500, seed=1, observables={"x": "x", "yy": lambda x: x[1] ** 2})
    for name, mean in [("x", 400), ("yy", 2000)]:
        weighted = np.exp(run.log_weight + 2) * run.observables[name]
        assert has_mean(weighted, mean, weighted.var())
    assert np.array_equal(run.observables["x"], run.positions[..., 0].mean(axis=-1))


def test_reactions_give_the_law_of_their_chain():
    process = JumpProcess.from_reactions(
        {"A + B -> 2 B": 1.5, "2 B -> A + B": "1/2", "B -> A": "1 / (1 + A)"}, alive="B"
    )
    system = ([[0, 3, 0], [1.5, 0, 3], [0, 4, 0]], [1 / 3, 0, 0], [0, 0, 0], [2, 0, 0], 2, 2)
    observables = {str(b): f"abs(B - {b}) < 0.5" for b in (1, 2, 3)}
    run = fast.particles(process, {"A": 2, "B": 1}, 2, 2, TIMES, replicas=40_000, seed=1, observables=observables)
    assert mismatches(run, joint_laws(system)) == []
