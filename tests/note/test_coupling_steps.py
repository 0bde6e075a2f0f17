"""One step of the reflected processes, with the particles' moves and the random clocks given by hand."""

from types import SimpleNamespace

import numpy as np
import pytest
from gmpy2 import mpq

from yaglom import Ball, Diffusion, SizeError
from yaglom.oracle import check
from yaglom.oracle.note.coupling import Coupling

# The drift has length 5, and within 2 of the boundary the curvature adds at most 2/(2 (7 - 2)).
MODEL, R_SUP = Diffusion(Ball(3, 7), [3, 4, 0], kill=2, branch=12), 5.2
PATH = dict(x=[[0, 0], ["1/2", 0]], N_min=2, N_max=3, a="1/2", T="1/10", dt="1/100")


def coupling(start=((6, 0, 0), (0, 6, 0)), N_max=3):
    return Coupling(MODEL, np.array(start, dtype=float), 2, N_max, a=2, dt=0.25, seed=0)


def test_the_distance_to_the_boundary():
    assert [coupling().rho(point) for point in ([3, 4, 0], [0, 0, 7], [8, 0, 0])] == [2, 0, 0]
    assert coupling().r_sup == pytest.approx(R_SUP)


@pytest.mark.parametrize(
    ("old", "new", "noise"),
    [
        # Near the boundary: the change of the distance, less the drift r = -3 - 1/6 for a quarter.
        ([6, 0, 0], [0, 5.5, 0], 1 / 2 + 19 / 24),
        # A step into the layer, or just to its edge, has the curvature of that edge.
        ([0, 3, 0], [0, 6, 0], -3 + 4.2 / 4),
        ([0, -3, 0], [5, 0, 0], -2 - 3.8 / 4),
        # Deeper in: the move less the drift, along the radius. At the centre any direction will do.
        ([0, 3, 0], [1, 2.5, 0], 1 / 2 + 1),
        ([0, 0, 0], [2, 1, 0], 2 - 3 / 4),
    ],
)
def test_the_noise_of_a_step(old, new, noise):
    assert float(coupling()._noise(np.array(old, float), np.array(new, float), 0.25)) == pytest.approx(noise)


def step(found, noises, clocks):
    found.system.move = lambda _: 0.25
    found._noise = lambda *_: noises.pop(0)
    found.rng = SimpleNamespace(exponential=iter(clocks).__next__)
    found._move(1)
    return [float(process.R) for process in found.reflected]


def test_r_starts_at_zero_falls_at_the_greatest_drift_and_is_reflected_at_both_ends():
    found = coupling()
    assert step(found, [mpq(2), mpq(9)], [99, 99]) == pytest.approx([2 - R_SUP / 4, 2])
    assert step(found, [mpq(-1), mpq(1)], [99, 99]) == pytest.approx([0, 3 - R_SUP / 4])
    assert found.noise.tolist() == [1, 10]


@pytest.mark.parametrize(("N_max", "rate"), [(3, 12), (2, 4)])
def test_spare_resets_come_at_the_rate_that_selection_leaves(N_max, rate):
    assert step(coupling(N_max=N_max), [mpq(9)] * 2, [rate / 4 - 1e-9, rate / 4]) == [0, 2]


def test_a_process_that_keeps_a_dead_particle_is_noticed(monkeypatch):
    monkeypatch.setattr(Coupling, "_follow", lambda self, change: None)
    assert "each R has a living particle of its own" in check("lem-boundary-coupling", **PATH, kappa=20).failed


def test_a_particle_that_is_lost_late_is_noticed(monkeypatch):
    attached = iter([True] * 7 + [False])
    honest = Coupling._snapshot
    monkeypatch.setattr(Coupling, "_snapshot", lambda *given: honest(*given)._replace(are_attached=next(attached)))
    found = check("lem-boundary-coupling", **dict(PATH, T="1/1024", dt="1/8192"))
    assert found.failed == ["each R has a living particle of its own"]


def test_a_path_ends_at_its_horizon():
    times = [snapshot.time for snapshot in coupling().run(0.6)]
    assert (times, times[-1]) == (sorted(times), pytest.approx(0.6))
    # With no events, and too short a time to reach the boundary, every step is a whole one.
    found = check("lem-boundary-coupling", **dict(PATH, T="1/1024", dt="1/8192")).values
    assert (found["steps"], len(found["R at T"])) == (8, 2)


def test_the_default_path_is_in_the_unit_ball_with_no_events():
    given = dict(b=0, kappa=0, radius=1, seed=0, q=[0, 0])
    long = dict(PATH, x=[[0, 0], [0, 0]], T=3, dt="1/10")
    assert check("lem-boundary-coupling", **long).to_json() == check("lem-boundary-coupling", **long, **given).to_json()


def test_a_path_is_stopped_if_it_outgrows_its_forecast(monkeypatch):
    """It has at least 4 steps, and each counts for 3 particles."""
    monkeypatch.setattr("yaglom.oracle.note.coupling.MAX_PARTICLE_STEPS", 8)
    with pytest.raises(SizeError, match="9 steps of single particles"):
        coupling().run(1)


def test_too_long_a_path_is_refused_before_it_is_run():
    """3 particles for a time of 7000 take 100 steps and 3 (2 + 5) events in each unit."""
    with pytest.raises(SizeError, match=r"2,541,000.*2,000,000|2,000,000.*2,541,000"):
        check("lem-boundary-coupling", **dict(PATH, T=7000, b=2, kappa=5))


def test_the_start_must_be_inside_the_given_radius():
    edge = dict(PATH, radius=3, T="1/100")
    verdicts = [check("lem-boundary-coupling", **dict(edge, x=[[0, 0], [far, 0]])).verdict for far in ("2.99", 3)]
    assert verdicts == ["holds", "not_applicable"]
