import math
from dataclasses import replace

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtri

from yaglom import AccuracyError, Gas, InputError, SizeError, fast, kinetic_chain, kinetic_qsd, mixing, oracle
from yaglom.analysis.kinetic import elements, refinement
from yaglom.analysis.kinetic.cells import Mesh, step_probabilities
from yaglom.oracle.euclidean_gas.motion import baoab

GAS = Gas(D=(-1, 1), h=0.5, T=2)
GASES = {
    "smooth": GAS,
    "hard": replace(GAS, cap="hard", h=0.37, T=3),
    "hard, with atoms on edges": replace(GAS, cap="hard", U="flat"),
    "short steps": Gas(D=(-0.3, 0.4), h=0.05, T=4),
    "a step longer than the box": replace(GAS, U="double_well", h=0.2, v_max=20, T=30),
}


@pytest.mark.parametrize("name", GASES)
def test_rows_are_the_law_of_the_literal_step(name):
    """Evenly spread quantiles of the noise fill each interval of it to within one."""
    gas, count = GASES[name], 20_000
    mesh, xi = Mesh.of(gas, (8, 5)), ndtri((np.arange(count) + 0.5) / count)[:, None]
    starts = np.vstack([mesh.points[::3], [[1.1, -0.9], [-7, 0]]])
    moves, kill = step_probabilities(gas, mesh, starts)
    assert_allclose(moves.sum(axis=1) + kill, 1, rtol=1e-14)
    for (y, w), row, dies in zip(starts, moves.toarray(), kill, strict=True):
        x, v = baoab(gas, np.full_like(xi, y), np.full_like(xi, w), xi)
        # An atom that sits on an edge belongs to the cell that the rest of the curve comes from.
        x = x - 1e-12 * np.sign(x - (x.min() + x.max()) / 2)
        counts = np.histogram2d(x[:, 0], np.clip(v[:, 0], -gas.v_max, gas.v_max), [mesh.x_edges, mesh.v_edges])[0]
        assert_allclose(row, counts.ravel() / count, atol=1.01 / count)
        assert dies == pytest.approx(1 - counts.sum() / count, abs=2 / count)


def test_killing_far_in_the_tail_is_relatively_accurate():
    gas = replace(GAS, U="flat", T=0.01)
    _, kill = step_probabilities(gas, Mesh.of(gas, (4, 2)), np.array([[0.875, 0.0]]))
    # It takes psi(p2) > 1/2, and so p2 > 1.
    assert kill[0] == pytest.approx(float(mpmath.ncdf(-1 / gas.c2)), rel=1e-12, abs=0)
    assert kill[0] < 1e-35


def simulated(gas, walkers=40_000, settling=30, steps=40):
    """Independent walkers under the literal step. Gives the steps lived, the deaths, and the survivors' positions."""
    rng, lived, deaths = np.random.default_rng(0), 0, 0
    x = v = np.zeros((walkers, 1))
    for step in range(settling + steps):
        x, v = baoab(gas, x, v, rng.standard_normal(x.shape))
        alive = gas.contains(x)
        lived, deaths = (lived + len(x), deaths + np.count_nonzero(~alive)) if step >= settling else (0, 0)
        x, v = x[alive], v[alive]
    return lived, deaths, x


@pytest.mark.parametrize(("name", "walkers"), [("smooth", 60_000), ("hard", 400_000)])
def test_the_lifetime_and_the_law_agree_with_simulation(name, walkers):
    """Each comparison allows 4.5 standard errors, for a false-alarm rate of 7e-6."""
    gas = GASES[name]
    lived, deaths, x = simulated(gas, walkers)

    def agrees(found):
        return abs(found.mean_lifetime - lived / deaths) <= found.lifetime_error + 4.5 * lived / deaths**1.5

    found = kinetic_qsd(gas)
    assert agrees(found)
    assert not agrees(kinetic_qsd(replace(gas, stiffness=1.2)))
    middle = found.distribution[np.abs(found.mesh.x) < 0.5].sum()
    assert abs(middle - np.mean(np.abs(x) < 0.5)) <= 2 * found.distribution_error + 4.5 / 2 / math.sqrt(len(x))


@pytest.mark.parametrize("name", ["smooth", "hard"])
def test_the_estimates_cover_a_finer_mesh(name):
    coarse = kinetic_qsd(GASES[name], tolerance=0.2)
    fine = kinetic_qsd(GASES[name], tolerance=0.008)
    assert len(fine.levels) > len(coarse.levels)
    assert abs(coarse.mean_lifetime - fine.mean_lifetime) + fine.lifetime_error <= coarse.lifetime_error
    distance = refinement._distance(coarse.mesh, coarse.distribution, fine.mesh, fine.distribution)
    assert distance <= coarse.distribution_error
    assert "estimates, not bounds" in repr(fine)


@pytest.mark.parametrize("gas", [GAS, replace(GAS, D=(-4, 4), T=0.5)], ids=["short", "long"])
def test_a_mesh_is_solved_as_the_oracle_does(gas):
    chain = kinetic_chain(gas, (32, 8))
    (law, lifetime), expected = refinement._solved(gas, Mesh.of(gas, (32, 8))), oracle.qsd(chain, digits=15)
    assert lifetime == pytest.approx(float(expected.mean_lifetime), rel=1e-10)
    assert_allclose(law, expected.distribution.astype(float), rtol=1e-10)


def test_short_steps_agree_with_simulation():
    """4.5 standard errors, for a false-alarm rate of 7e-6."""
    gas = GASES["short steps"]
    lived, deaths, x = simulated(gas, 60_000, settling=150, steps=150)
    found, allowed = kinetic_qsd(gas), 4.5 * lived / deaths**1.5
    assert abs(found.mean_lifetime - lived / deaths) <= found.lifetime_error + allowed
    assert abs(kinetic_qsd(replace(gas, T=3)).mean_lifetime - lived / deaths) > found.lifetime_error + allowed
    assert found.distribution.sum(axis=1) @ found.mesh.x == pytest.approx(x.mean(), abs=4.5 * x.std() / len(x) ** 0.5)


def test_elements_agree_with_cells_on_a_long_lifetime():
    gas = Gas(h=0.5)
    coarse, fine = (refinement._solved(gas, Mesh.of(gas, cells))[1] for cells in [(64, 16), (128, 32)])
    assert kinetic_qsd(gas).mean_lifetime == pytest.approx(fine * (fine / coarse) ** (1 / 3), rel=5e-3)


def test_the_elimination_keeps_a_lifetime_past_rounding():
    chain = kinetic_chain(gas := Gas(D=(-4, 4), h=0.5, T=0.5), (128, 8))
    mesh = Mesh.of(gas, (128, 8))
    visits = elements._visits(*step_probabilities(gas, mesh, mesh.points))(np.full(1024, 1 / 1024))
    expected = fast.absorption(chain).mean_time.mean()
    assert visits.sum() == pytest.approx(expected, rel=1e-10)
    assert expected > 1e20


def test_refinement_that_does_not_settle_raises(monkeypatch):
    monkeypatch.setattr(refinement, "_MOST_CELLS", 600)
    monkeypatch.setattr(refinement, "MAX_ENTRIES", 1_000_000)
    with pytest.raises(AccuracyError, match="did not settle"):
        kinetic_qsd(GAS, tolerance=1e-6)


def test_the_block_bound_fails_for_one_step_and_is_certified_for_more():
    chain = kinetic_chain(GAS, (6, 4))
    holds = [oracle.best_block_bounds(chain, m) is not None for m in range(1, 9)]
    assert holds == [False] * 6 + [True] * 2
    uniform = {"eta": ["1/24"] * 24, "c": "1e-300", "C": 24}
    assert oracle.check("thm-main-convergence", Q=chain, m=1, **uniform).failed == ["c eta <= Q^m"]
    found = mixing(chain, certify=True)
    bound = found.bounds["block"]
    assert bound.m >= 7
    assert bound.steps > found.true_steps
    exact = oracle.best_block_bounds(chain, bound.m)
    assert float(exact.rho) == pytest.approx(float(bound.rho))


def test_a_coarse_mesh_has_a_bound_that_the_step_itself_lacks():
    x = v = np.array([[-1.0]])
    for _ in range(5):
        x, v = baoab(GAS, x, v, np.array([[1e15]]))
    assert x.item() < 0.7
    assert oracle.best_block_bounds(kinetic_chain(GAS, (4, 4)), 5) is not None


@pytest.mark.parametrize(
    ("changes", "cells", "message"),
    [
        ({"cap": "none"}, (4, 4), "needs a cap"),
        ({"integrator": "euler"}, (4, 4), "baoab"),
        ({"D": (0, "inf")}, (4, 4), "one finite interval"),
        ({"D": [(0, 1), (0, 1)]}, (4, 4), "one finite interval"),
        ({"T": 0}, (4, 4), "noise"),
        ({"stiffness": 30}, (40, 4), "too long for the force"),
        ({"U": "sqrt(x + 0.5)"}, (4, 4), "^the force is nan at -0.75"),
        ({}, 4, "must be a pair"),
        ({}, (0, 4), "positive whole"),
        ({}, (4, 1), "at least 2"),
    ],
)
def test_bad_input(changes, cells, message):
    with pytest.raises(InputError, match=message):
        kinetic_chain(replace(GAS, **changes), cells)


def test_cells_that_trap_a_walker_are_refused():
    with pytest.raises(AccuracyError, match="can never die"):
        kinetic_chain(Gas(), (8, 4))


def test_jobs_past_the_limits_are_refused():
    with pytest.raises(SizeError):
        kinetic_chain(GAS, (10**6, 10**3))
    with pytest.raises(SizeError):
        kinetic_qsd(Gas(h=1e-6))
