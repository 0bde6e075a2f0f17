"""`simulate` against exact answers. All seeds are fixed.

A check of one interval asks for 99.99% confidence, so that all of them would together fail a sound
simulator for about 1 in 100 other seeds.
"""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import mpmath
import numpy as np
import pytest
from scipy import special

from tests.particles.small_models import BRANCHING, KILLED, LINE, exact_rate, surely
from yaglom import (
    AccuracyError,
    Ball,
    Chain,
    Diffusion,
    InputError,
    Interrupted,
    JumpProcess,
    Region,
    fast,
    killed_walk,
    oracle,
    particle_error,
    simulate,
    sis,
)
from yaglom.analysis.particles import cells, ladders, simulation
from yaglom.analysis.particles.starts import Placement


@pytest.mark.parametrize("chain", [KILLED, BRANCHING])
@pytest.mark.parametrize(("n_min", "n_max"), [(10, 10), (101, 130), (403, 403)])
def test_every_estimate_on_a_chain(chain, n_min, n_max):
    start, f = [n_min - 3, 0, 3], [1, -2, 5]
    found = surely(chain, n_min=n_min, n_max=n_max, until=12, start=start, observables={"f": f})
    qsd = fast.qsd(chain)
    assert qsd.decay_rate in found.decay_rate
    assert -qsd.decay_rate in found.growth_rate
    assert qsd.distribution in found.distribution
    assert qsd.distribution @ f in found.observables["f"]
    assert found.decay_rate.high - found.decay_rate.low < 0.4
    for record in (0, -1):
        time, law = found.times[record], np.divide(start, n_min)
        assert float(oracle.semigroup(chain, time, start=law).values) in found.semigroup(record=record)
        assert float(oracle.semigroup(chain, time, f, start=law).values) in found.semigroup("f", record)
    assert n_min <= found.sizes.min() <= found.sizes.max() <= n_max


def test_the_parts_add_up_and_the_population_bias_is_the_exact_one():
    rate = surely(KILLED, n_min=4, until=40, start=0, replicas=100).decay_rate
    assert rate.value == pytest.approx(rate.uncorrected - sum(rate.bias.values()))
    assert rate.high - rate.value == pytest.approx(rate.statistical + sum(rate.allowance.values()))
    early, late = oracle.particle_law(KILLED, [4, 0, 0], 4, 4, [10, 11], digits=8).mean_resamplings
    bias = float(late - early) * math.log(4 / 3) - exact_rate(KILLED)
    assert abs(rate.bias["population"] - bias) < rate.high - rate.value < bias / 2


def test_the_disc_and_the_interval():
    disc = surely(Diffusion(Ball()), n_min=1000, n_max=1000, until=3, observables="x^2 + y^2")
    j = special.jn_zeros(0, 1)[0]
    assert 2.7 < disc.decay_rate.low <= j**2 / 2 <= disc.decay_rate.high < 3.1
    assert 1 - 4 / j**2 in disc.observables["x^2 + y^2"]
    assert (np.hypot(*disc.sample.T) < 1).all()
    line = surely(LINE, n_min=1000, until=5, dt=0.01, start=np.linspace(-0.5, 0.5, 1000))
    edges, law = line.marginals["x"]
    assert line.dt == 0.01
    assert 8 / math.pi**2 in line.mean_lifetime
    assert np.diff(np.sin(math.pi * edges / 2)) / 2 in law


def test_a_step_wider_than_the_domain_is_cut():
    found = surely(LINE, n_min=10, until=40, dt=50)
    assert math.pi**2 / 8 in found.decay_rate
    assert "too coarse" in found.notes[0]


def test_the_default_start_is_inside_a_ring():
    ring = Diffusion(Region([(-1, 1), (-1, 1)], level="(1 - x^2 - y^2) * (x^2 + y^2 - 0.25)"))
    assert 0.5 < np.hypot(*simulate(ring, n_min=10, until=0.01, replicas=2).start.points[0]) < 1


@pytest.mark.parametrize(("rates", "sign"), [({"kill": 2}, -1), ({"kill": 0, "branch": 2}, 1)])
def test_the_semigroup_past_the_range_of_floats(rates, sign):
    found = surely(Chain.from_rates([[0]], **rates), n_min=10, until=500)
    mass = found.semigroup()
    assert isinstance(mass.value, mpmath.mpf)
    assert mpmath.exp(sign * 1000) in mass
    assert found.log_mass.high[-1] - found.log_mass.low[-1] < 30
    assert mpmath.mpf(found.to_json()["semigroup"]["mass"]["low"]) / mass.low == pytest.approx(1)


def test_a_lifetime_too_long_to_see_has_an_interval_and_no_value():
    chain = sis(100, 4)
    found, qsd = surely(chain, n_min=10, until=5, start=75, replicas=10), fast.qsd(chain)
    assert qsd.mean_lifetime > 1e25
    assert found.decay_rate.value is None
    assert qsd.decay_rate in found.decay_rate
    assert qsd.mean_lifetime in found.mean_lifetime
    assert qsd.distribution in found.distribution
    assert found.distribution.value[0] == 0 < found.distribution.high[0]
    assert "No death was seen" in str(found)


def test_a_chain_that_cannot_die_has_rate_zero():
    found = surely(Chain.from_rates([[0, 1], [2, 0]]), n_min=10, until=10)
    assert found.decay_rate.value == found.decay_rate.high == 0
    assert np.array([2 / 3, 1 / 3]) in found.distribution


def test_absorption_counts_as_death():
    moves = [(i, j, r) for i in range(1, 11) for j, r in ((i + 1, 0.15 * i * (10 - i)), (i - 1, i)) if r]
    chain, process = Chain.from_transitions("continuous", 11, moves), {"S + I -> 2 I": 0.15, "I -> S": 1}
    by_function = JumpProcess([1, -1], lambda x: (0.15 * x[0] * (10 - x[0]), x[0]), alive="x <= 10")
    qsd = fast.qsd(chain)
    for model, start, infected in (
        (chain, 3, "x"),
        (JumpProcess.from_reactions(process), [7, 3], "I"),
        (by_function, 3, "x"),
    ):
        found = surely(model, n_min=10, until=20, start=start, observables=infected)
        assert 0 < found.decay_rate.low <= qsd.decay_rate <= found.decay_rate.high
        assert qsd.distribution @ np.arange(1, 11) in found.observables[infected]
        assert "counts as death" in found.notes[0]
    edges, law = found.marginals["x"]
    assert qsd.distribution in law[(edges[:-1] > 0) & (edges[1:] < 11)]
    with pytest.raises(InputError, match="0 is absorbing"):
        simulate(chain, n_min=10, until=1, start=0)


def test_a_negative_rate_is_not_taken_for_absorption():
    with pytest.raises(InputError, match="a rate must be at least 0"):
        simulate(JumpProcess([1, -1], ["x", "-x"]), n_min=10, until=1)


def two_wells():
    moves = [(i, i + d, 0.5 if (d < 0) == (i < 21) else 1 / 16) for i in range(42) for d in (-1, 1) if 0 <= i + d < 42]
    return Chain.from_transitions("continuous", 42, moves)


FLIP = Chain.from_rates([[0, 1], [1, 0]], kill=[0, 1])
WOVEN = Chain.from_rates([[0, 1e-9, 1, 0], [1e-9, 0, 0, 1], [1, 0, 0, 0], [0, 1, 0, 0]])
UNSETTLED = {
    "still changing": (FLIP, {"until": 1, "start": 0}),
    "burn-in that was given": (FLIP, {"until": 5, "start": 0, "burn_in": 0}),
    "do not forget": (FLIP, {"until": 1e-3}),
    "hardly anything": (JumpProcess([1, -1], ["x / 2", "x"]), {"until": 1e-9}),
    "two sets": (WOVEN, {"until": 20, "start": [90, 10, 0, 0]}),
    "two sets of states": (two_wells(), {"until": 100, "start": {0: 90, 41: 10}}),
    "never visited": (two_wells(), {"until": 100, "start": 0}),
    "outlast": (Chain.from_rates([[0, 1e-9], [0, 0]], kill=[1, 0.1]), {"until": 50, "start": 0}),
    "more particles": (killed_walk(100, 0.8, 0.1, kill=0.1, time="continuous"), {"until": 300, "start": 50}),
}


@pytest.mark.parametrize("reason", UNSETTLED)
def test_a_run_that_has_not_settled_gives_no_limit_but_still_the_semigroup(reason):
    model, options = UNSETTLED[reason]
    found = surely(model, n_min=100, **options)
    with pytest.raises(AccuracyError, match=reason):
        _ = found.decay_rate
    assert found.to_json()["decay_rate"] is None
    assert reason in found.notes[-1]
    if isinstance(model, Chain):
        assert fast.evolve(model, found.start.counts, options["until"]).survival in found.semigroup() or (
            found.semigroup().high == 1 and not model.entries.kill.nonzero.any()
        )


def test_the_burn_in_follows_the_relaxation_time():
    quick, slow = (Chain.from_rates([[0, r], [r, 0]], kill=[0, 0.1]) for r in (5, 0.3))
    quick, slow = (surely(chain, n_min=100, until=30, start=0).burn_in for chain in (quick, slow))
    assert quick < slow
    assert slow * 0.6 > 4


def test_the_shares_of_a_start_make_up_the_whole():
    whole = Placement(np.array([401, 0, 3, 7]))
    shares = [whole.dealt(16, hand) for hand in range(16)]
    assert (sum(share.counts for share in shares) == whole.counts).all()
    assert {share.size for share in shares} == {25, 26}


def test_large_jobs_keep_coarser_laws(monkeypatch):
    monkeypatch.setattr(cells, "MOST_STATE_CELLS", 2)
    found, law = surely(KILLED, n_min=10, until=10), fast.qsd(KILLED).distribution
    assert list(found.states) == [0, 2]
    assert np.array([law[0] + law[1], law[2]]) in found.distribution
    monkeypatch.setattr(simulation, "_MOST_POSITIONS", 1000)
    found = surely(LINE, n_min=10, until=10)
    assert not found.marginals
    assert math.pi**2 / 8 in found.decay_rate
    assert found.plot().axes


@pytest.mark.parametrize("model", [BRANCHING, LINE])
def test_a_seed_gives_the_same_bits_however_the_work_is_split(model, monkeypatch):
    def bits(**options):
        found = simulate(model, **{"n_min": 10, "n_max": 12, "until": 10, "seed": 5, "observables": "x", **options})
        return json.dumps(found.to_json()), found.log_mass.value.tobytes(), found.sample.tobytes()

    with ThreadPoolExecutor(2) as pool:
        first = bits(threads=1)
        assert first == bits(threads=3) == bits(executor=pool) != bits(seed=6)
    monkeypatch.setattr(ladders, "_ENTRIES_AT_ONCE", 0)
    assert first == bits()


def test_ctrl_c_reports_from_the_finished_replicas():
    def press(done, total):
        if done >= 4:
            raise KeyboardInterrupt

    options = {"n_min": 100, "until": 100, "seed": 1, "threads": 1}
    with pytest.raises(Interrupted) as caught:
        simulate(KILLED, replicas=10_000, progress=press, **options)
    found = caught.value.finished
    assert 3 <= found.replicas < 10_000
    assert vars(found.decay_rate) == vars(simulate(KILLED, replicas=found.replicas, **options).decay_rate)
    assert "Interrupted" in str(found)


def test_ctrl_c_among_the_scouts_leaves_no_result(monkeypatch):
    def press(done, total):
        raise KeyboardInterrupt

    monkeypatch.setattr(simulation, "particles", partial(fast.particles, progress=press))
    with pytest.raises(Interrupted) as caught:
        simulate(LINE, n_min=10, until=1e6)
    assert caught.value.finished is None


def test_ctrl_c_stops_a_replica_that_would_take_hours():
    def press(done, total):
        raise KeyboardInterrupt

    with pytest.raises(Interrupted) as caught:
        simulate(KILLED, n_min=1000, until=1e9, progress=press)
    assert caught.value.finished is None


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (KILLED, {"n_min": 1}, "n_min must be at least 2"),
        (KILLED, {"until": 0}, "until must be positive"),
        (KILLED, {"replicas": 1}, "replicas must be at least 2"),
        (KILLED, {"confidence": 95}, "such as 0.95"),
        (KILLED, {"burn_in": 1}, "burn_in must be from 0 to 0.8"),
        (KILLED, {"dt": 0.1}, "leave dt out"),
        (KILLED, {"start": 7}, "unknown state 7"),
        (KILLED, {"observables": "y"}, "uses y"),
        (KILLED, {"observables": "1/x"}, "must be finite"),
        (killed_walk(3, "1/4", "1/4"), {}, "discrete"),
        (LINE, {"start": 2}, "not inside"),
        (JumpProcess([1], lambda x: object()), {}, "cannot compile rates"),
        (JumpProcess([1], [1], alive="x > 5"), {}, "give a start"),
        ("file.json", {}, "not a str"),
    ],
)
def test_bad_input_is_named(model, options, message):
    with pytest.raises(InputError, match=message):
        simulate(model, **{"n_min": 10, "until": 1, **options})


def test_the_measured_error_is_the_exact_one():
    """Four standard errors, six times: 1 false alarm in 2,500."""
    sizes, times, f = [2, 4, 8], [1, 5], [0, 1, 2]
    found = particle_error(BRANCHING, "x", sizes=sizes, times=times, start=0, ratio=1.5, replicas=4000, seed=1)
    laws = (oracle.particle_law(BRANCHING, [n, 0, 0], n, n * 3 // 2, times, digits=6) for n in sizes)
    exact = np.sqrt(np.array([law.mean_square_error(f) for law in laws], dtype=float))
    assert (np.abs(found.rms - exact) < 4 * found.standard_error).all()
    assert (found.standard_error < exact / 50).all()
    assert len(found.plot().axes) == 2


def test_the_error_of_a_diffusion_falls_as_the_root_of_the_size():
    """The slope's standard error is 0.026."""
    found = particle_error(LINE, "x^2", sizes=[10, 160], times=[1], dt=0.02, replicas=200, seed=1)
    assert found.slope == pytest.approx([-0.5], abs=0.12)
    assert "2,560 particles" in repr(found)
