"""The literal simulator, against the exact law and against series for Brownian motion.

Each comparison allows 4.5 standard errors, so it gives a false alarm about once in 150,000 seeds, and the whole file
about once in 1,000.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import integrate, special

from tests.note.systems import BAND, systems
from yaglom import Ball, Box, Chain, Diffusion, InputError, JumpProcess, SizeError, oracle
from yaglom.models.errors import Interrupted
from yaglom.oracle.particle_systems.system import Change, System

MOST_ERRORS = 4.5


def worst_score(system, replicas, time=1):
    """The largest gap between a sample mean and the exact mean, in exact standard errors."""
    run, law = (
        oracle.particles(*system.values(), time, replicas=replicas, seed=1),
        oracle.particle_law(**system, time=time),
    )
    counts = run.counts[:, 0]
    scores = []
    for sample, mean, square in (
        (counts, law.mean, law.second_moment.diagonal()),
        (np.exp(run.log_weight) * counts, law.weighted_mean, law.weighted_second_moment.diagonal()),
        (run.resamplings, law.mean_resamplings, law.mean_square_resamplings),
        (run.selections, law.mean_selections, law.mean_square_selections),
    ):
        mean, square = np.array(mean, float), np.array(square, float)
        scores.append(np.max(abs(sample.mean(axis=0) - mean) / np.sqrt((abs(square - mean**2) + 1e-20) / replicas)))
    return max(scores)


def test_the_reference_model_has_the_exact_law():
    assert worst_score(BAND, 3000) < MOST_ERRORS


@settings(max_examples=10)
@given(systems)
def test_generated_models_have_the_exact_law(system):
    assert worst_score(system, 500, time=0.5) < MOST_ERRORS


def copies_itself(self, particle, kill=System._kill):
    if len(self.particles) > self.n_min:
        return kill(self, particle)
    self.resamplings += 1
    self.particles.append(self._born_at(self._anyone().position))
    self.particles.remove(particle)
    return Change(particle, self.particles[-1])


def shields_the_newborn(self, anyone=System._anyone):
    return self.particles[self.rng.integers(self.n_max)] if len(self.particles) > self.n_max else anyone(self)


def skips_idle_resamplings(self, particle, kill=System._kill):
    change = kill(self, particle)
    self.resamplings -= change.added is not None and change.added.position == particle.position
    return change


CONTEST = dict(chain=Chain.from_rates([[0, 0], [0, 0]], kill=[0, 0.5], branch=[2, 0]), start=[1, 1], n_min=2, n_max=2)


@pytest.mark.parametrize(
    ("system", "method", "bug"),
    [
        (CONTEST, "_kill", copies_itself),
        (CONTEST, "_anyone", shields_the_newborn),
        (BAND, "_kill", skips_idle_resamplings),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, system, method, bug):
    assert worst_score(system, 1500) < MOST_ERRORS
    monkeypatch.setattr(System, method, bug)
    assert worst_score(system, 1500) > MOST_ERRORS


def assert_mean(sample, expected):
    assert abs(sample.mean() - expected) < MOST_ERRORS * sample.std() / len(sample) ** 0.5


def test_time_averages_integrate_the_exact_law():
    keep = ["occupation", "averages"]
    run = oracle.particles(*BAND.values(), [0, 0.5, 1], replicas=1000, seed=2, observables={"f": [3, 0]}, keep=keep)
    fractions = oracle.particle_law(**BAND, time=np.linspace(0.5, 1, 5)).mean_fraction[:, 0].astype(float)
    assert_mean(run.occupation[:, 2, 0], integrate.simpson(fractions) / 4)
    np.testing.assert_allclose(run.averages["f"], 3 * run.occupation[..., 0])
    np.testing.assert_allclose(run.observables["f"][:, 0], 1)


def test_a_jump_process_has_the_law_of_the_chain_that_it_stays_in():
    process = JumpProcess([1, -1], ["x < 3", "2 * x"], alive="x > 0", kill=0.5, branch=lambda x: x[0] / 2)
    chain = Chain.from_rates([[0, 1, 0], [4, 0, 1], [0, 6, 0]], kill=[2.5, 0.5, 0.5], branch=[0.5, 1, 1.5])
    run = oracle.particles(process, 2, 2, 4, 1, replicas=1000, seed=7, observables={"x": "x"})
    law = oracle.particle_law(chain, [0, 2, 0], 2, 4, 1)
    assert_mean(run.observables["x"][:, 0], float(law.mean_fraction @ [1, 2, 3]))
    assert_mean(run.resamplings[:, 0], float(law.mean_resamplings))
    assert_mean(run.sizes[:, 0], float(law.mean_size))


def test_an_exploding_process_is_stopped():
    with pytest.raises(SizeError, match="explode"):
        oracle.particles(JumpProcess([1], ["x^2"], max_events=200), 1, 2, 2, 100, seed=8)


def masses(run):
    return (np.exp(run.log_weight) * run.sizes)[:, -1] / run.start_size


def test_the_disc_gives_the_bessel_series():
    run = oracle.particles(Diffusion(Ball(2), kill=1, branch=2), [0, 0], 3, 5, 0.5, dt=0.01, replicas=100, seed=3)
    zeros = special.jn_zeros(0, 20)
    assert_mean(masses(run), np.exp(0.5) * (2 * np.exp(-(zeros**2) / 4) / (zeros * special.j1(zeros))).sum())
    assert Ball(2).contains(run.points()).all()


def test_a_half_line_with_drift_gives_the_inverse_gaussian_law_even_with_long_steps():
    model = Diffusion(Box((0, np.inf)), drift=-1, sigma=2)
    run = oracle.particles(model, 1, 2, 2, 0.25, dt=1, replicas=300, seed=4, observables={"x": "x"})
    assert_mean(masses(run), special.ndtr(0.75) - np.exp(0.5) * special.ndtr(-1.25))
    np.testing.assert_allclose(run.observables["x"], run.positions.mean(axis=(2, 3)))


def test_a_start_on_top_of_the_boundary_still_runs():
    run = oracle.particles(Diffusion(Ball(2)), [1 - 1e-9, 0], 3, 3, 0.01, dt=0.01, seed=5)
    assert -np.inf < run.log_weight[0, 0] < -5
    with pytest.raises(InputError, match="start"):
        oracle.particles(Diffusion(Ball(2)), [1, 0], 3, 3, 1, dt=0.01)


def test_a_seed_repeats_on_an_executor_and_an_interrupt_keeps_the_finished_replicas():
    def interrupt(done, _):
        if done == 3:
            raise KeyboardInterrupt

    with ThreadPoolExecutor(2) as pool:
        whole = oracle.particles(*BAND.values(), [1, 2], replicas=8, seed=6, executor=pool)
    with pytest.raises(Interrupted) as caught:
        oracle.particles(*BAND.values(), [1, 2], replicas=8, seed=6, progress=interrupt)
    assert caught.value.finished.log_weight.tolist() == whole.log_weight[:3].tolist()
