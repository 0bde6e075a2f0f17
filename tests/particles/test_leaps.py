"""Fleming–Viot from one death to the next, against the exact law. False alarms are bounded in exact_laws.py."""

import numpy as np
import pytest
from hypothesis import assume, given, settings

from tests.particles.exact_laws import floats, has_mean, joint_laws, mismatches, on_chain, systems
from yaglom import Chain, fast, oracle, sis
from yaglom.fast.jumping import chains, leap_tables
from yaglom.fast.particle_systems import job_for
from yaglom.models.particle_requests import read_request

# Between records lies more than a stride, then more than the horizon. In the last, most paths of a leap are rejected.
BRISK = ([[0, 20, 0], [9, 0, 1], [0, 0.5, 0]], [0, 3, 0.25], [0, 0, 0], [2, 0, 1], 3, 3)
STIFF = ([[0, 2, 0], [900, 0, 1500], [1, 0, 0]], [0.5, 600, 0], [0, 0, 0], [1, 1, 0], 2, 2)
DEADLY = ([[0, 1], [0.5, 0]], [12, 0.5], [0, 0], [2, 1], 3, 3)


def leaping(system, spoil=lambda leaps: leaps, **options):
    """Systems that the oracle can solve are too small to leap by choice."""

    def always(*arguments):
        leaps = leap_tables.leaps_if_quicker(*arguments)
        assert leaps
        return spoil(leaps)

    with pytest.MonkeyPatch.context() as patch:
        for cost in ("_LEAP_COST", "_SLOT_COST", "_FIXED_COST"):
            patch.setattr(leap_tables, cost, 0)
        patch.setattr(chains, "leaps_if_quicker", always)
        return on_chain(system, **options)


@settings(max_examples=20)
@given(systems())
def test_generated_systems_have_the_exact_law(system):
    jumps, kill, branch, start, *_ = system
    assume(start.sum() <= 4 and (jumps.sum(axis=1) + kill).min() > 0)
    system = jumps, kill, 0 * branch, start, start.sum(), start.sum()
    assert mismatches(leaping(system), joint_laws(system)) == []


@pytest.mark.parametrize("system", [BRISK, STIFF, DEADLY])
def test_long_leaps_have_the_exact_law(system):
    assert mismatches(leaping(system, replicas=200_000), joint_laws(system)) == []


@pytest.mark.parametrize(
    "spoil",
    [
        lambda leaps: leaps._replace(pace=1.03 * leaps.pace),
        lambda leaps: leaps._replace(strides=leaps.strides[[0] * len(leaps.strides)]),
        lambda leaps: leaps._replace(ticks=np.roll(leaps.ticks, 4, axis=0)),
    ],
)
def test_a_planted_bug_is_caught(spoil):
    assert mismatches(leaping(BRISK, spoil, replicas=200_000), joint_laws(BRISK))


def test_a_system_that_leaps_by_choice_is_unbiased_for_the_semigroup():
    chain = Chain.from_rates([[0, 900, 0], [500, 0, 1], [0, 2, 0]], kill=[0, 2, 0.1])
    job = chain, [1000, 0, 0], 1000, 1000, [0, 0.3, 2]
    assert job_for(read_request(*job)).leaps
    run = fast.particles(*job, replicas=400, seed=1, threads=1)
    weighted = np.exp(run.log_weight)[..., None] * run.counts / 1000
    expected = floats(oracle.particle_law(chain, [2, 0, 0], 2, 2, job[-1], digits=10).weighted_mean) / 2
    assert has_mean(1000 * weighted, 1000 * expected, 1e6 * weighted.var(axis=0))
    assert np.array_equal(run.counts[:50], fast.particles(*job, replicas=50, seed=1, threads=3).counts)


@pytest.mark.parametrize("change", [{"n_max": 1001}, {"keep": "occupation"}, {"times": 0.01}])
def test_other_jobs_do_not_leap(change):
    job = {"model": sis(20, 3), "start": {9: 1000}, "n_min": 1000, "n_max": 1000, "times": 1000}
    assert job_for(read_request(**job)).leaps
    assert not job_for(read_request(**job | change)).leaps


def test_particles_that_settle_in_slow_states_do_not_leap():
    rates = np.logspace(0, 6, 20)
    chain = Chain.from_rates(np.diag(rates[:-1], 1) + np.diag(rates[1:], -1), kill=0.5)
    assert not job_for(read_request(chain, [50] * 20, 1000, 1000, 500)).leaps
