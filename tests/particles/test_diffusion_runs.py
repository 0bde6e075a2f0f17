"""Running a diffusion: reproducibility, the default step, interruption, and what goes wrong."""

import math
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from yaglom import Ball, Box, Diffusion, Region, fast
from yaglom.fast.diffusing import plans
from yaglom.fast.diffusing.jobs import DiffusionJob
from yaglom.fast.replicas import run_replicas
from yaglom.models.errors import AccuracyError, InputError, Interrupted, SizeError
from yaglom.models.particle_requests import read_request
from yaglom.models.time_steps import step_counts

INTERVAL, LINE = Box((-1, 1)), Box((-math.inf, math.inf))


def test_a_seed_gives_the_same_bits_however_the_work_is_shared():
    model = Diffusion(Region([(-1, 1)] * 2, level="1 - x^2 - y^4"), lambda x: (x[1], -x[0]), kill="x^2", branch=3)
    arguments = model, [0, 0.5], 250, 300, [0.3, 1]
    options = {"dt": 0.3, "replicas": 60, "seed": 1, "observables": {"x": "x"}, "keep": ["positions", "averages"]}
    alone = fast.particles(*arguments, threads=1, **options).records
    travelled = pickle.loads(pickle.dumps(DiffusionJob(read_request(*arguments, **options))))
    with ThreadPoolExecutor(2) as pool:
        others = [
            fast.particles(*arguments, threads=3, **options).records,
            run_replicas(travelled, 60, None, pool).rows,
        ]
    assert all(np.array_equal(a, b) for other in others for a, b in zip(alone, other, strict=True))
    assert len(set(alone.observables[:, 1, 0])) == 60


def test_ctrl_c_ends_a_replica_that_would_run_for_days():
    def progress(done, total):
        if done > 0:
            raise KeyboardInterrupt

    with pytest.raises(Interrupted, match="0 of 1 replicas"):
        fast.particles(Diffusion(INTERVAL), 0, 1000, 1000, 1e8, progress=progress)
    for thread in threading.enumerate():
        if thread.name.startswith("yaglom"):
            thread.join(30)
            assert not thread.is_alive()


def test_functions_are_never_called_outside_their_domain():
    model = Diffusion(Region((0, 1), level="-x*log(x)"), "sqrt(x)", kill="sqrt(x*(1 - x))", branch="sqrt(1 - x)")
    run = fast.particles(model, 0.5, 20, 40, 5, dt=0.05, seed=1, observables={"log": "log(x)"}, keep="averages")
    assert run.averages["log"] < 0 < run.resamplings


def test_many_dimensions():
    run = fast.particles(
        Diffusion(Box([(-math.inf, math.inf)] * 1000), [1] * 1000), [0] * 1000, 20, 20, 2, dt=1, seed=1
    )
    assert run.positions.mean() == pytest.approx(2, abs=5 * math.sqrt(2 / 20_000))


def test_steps_end_on_the_requested_times():
    assert step_counts(np.array([0, 0.1 * 3, 0.35, 0.35 + 1e-16, 1]), 0.1, 2).tolist() == [0, 3, 1, 1, 7]
    run = fast.particles(Diffusion(LINE, 1, sigma=1e-12), 0, 2, 2, [0, 0.25, math.pi], dt=0.1, seed=1)
    assert np.allclose(run.positions[0, :, 0, 0], run.times, rtol=1e-9, atol=0)


@pytest.mark.parametrize(
    ("model", "start", "until", "dt"),
    [
        (Diffusion(Ball()), [0, 0], 10, 1e-3),
        (Diffusion(Ball()), [0, 0], 0.01, 1e-4),
        (Diffusion(Ball(radius=1e-6), sigma=1e-3), [0, 0], 10, 1e-9),
        (Diffusion(INTERVAL, kill=700), 0, 10, 5e-7),
        (Diffusion(LINE, "-300*x"), 0, 10, 2e-6),
        (Diffusion(LINE, "-x^3"), 0, 1e6, 1e-3),
        (Diffusion(Region([(-1, 1)] * 2, level="0.001 - abs(y)")), [0, 0], 10, 1e-8),
    ],
)
def test_the_default_step_follows_the_shortest_time_scale(model, start, until, dt):
    assert dt / 3 <= read_request(model, start, 2, 2, until).dt <= 3 * dt


@pytest.mark.parametrize(
    ("model", "start", "error", "message"),
    [
        (Diffusion(INTERVAL), [0, 1], InputError, r"start\[1\] = 1 is not inside"),
        (Diffusion(INTERVAL, kill="x + 0.5"), 0, InputError, r"kill is -0\.\d+ at -0\.\d+; it must be at least 0"),
        (Diffusion(INTERVAL, branch="1/x"), 0, InputError, "branch is inf at 0; it must be finite"),
        (Diffusion(INTERVAL, "sqrt(x + 0.5)"), 0, InputError, r"drift is nan at -0\.\d+; it must be finite"),
        (Diffusion(INTERVAL, lambda x: x[1]), 0, InputError, "drift failed at 0: IndexError"),
        (Diffusion(Region((-2, 2), level="sqrt(1 - x^2)")), 0, InputError, "level is nan at"),
        (Diffusion(Region((-2, 2), level="x^2 < 1")), 0, InputError, "level is flat at"),
        (
            Diffusion(Region((-2, 2), distance="(1 - abs(x)) * (1 + 9*(abs(x) < 0.5))")),
            0,
            InputError,
            "give it as level=",
        ),
        (Diffusion(LINE, "-1000*x"), 0, AccuracyError, "to infinity.*dt below 0.01"),
        (Diffusion(LINE, kill=1e300), 0, AccuracyError, "near 0 die or branch too fast.*halved 200 times"),
        (Diffusion(LINE, branch=1e12), 0, AccuracyError, "cut in 100,000 pieces"),
        (Diffusion(LINE, branch="1e9*(x > 1)"), 0, AccuracyError, r"branch times dt is above 10 near 1\.\d+"),
    ],
)
def test_faults_are_named(model, start, error, message):
    with pytest.raises(error, match=message):
        fast.particles(model, start, 2, 10, 50, dt=0.01, seed=1)


@pytest.mark.parametrize(
    ("bounds", "distance", "is_true"),
    [
        ([(-2, 2)] * 2, "1 - sqrt(x^2 + y^2)", True),
        ([(-1, 0.5), (-math.inf, math.inf)], "min(1 - y, 2 + y, 0.8)", True),
        ([(-2, 2)] * 2, "(1 - sqrt(x^2 + y^2)) / 4", False),
        ([(-2, 2)] * 2, "1 - sqrt(x^2 / 4 + y^2)", False),
        ([(-math.inf, math.inf)] * 2, "1 - x^2 - y^2", False),
    ],
)
def test_a_distance_that_is_not_one_is_taken_as_a_level(bounds, distance, is_true):
    given, level = (
        fast.particles(Diffusion(Region(bounds, **{kind: distance})), [0, 0], 50, 50, 1, dt=0.01, seed=1)
        for kind in ("distance", "level")
    )
    job = DiffusionJob(read_request(Diffusion(Region(bounds, distance=distance)), [0, 0], 2, 2, 1, dt=0.01))
    assert job.plan.shape == (plans.DISTANCE if is_true else plans.LEVEL)
    assert is_true or np.array_equal(given.positions, level.positions)


def test_observables_and_sizes_are_checked():
    with pytest.raises(InputError, match=r"observables\['root'\] is nan at -"):
        fast.particles(Diffusion(INTERVAL), 0, 100, 100, 1, seed=1, observables={"root": "sqrt(x)"})
    with pytest.raises(SizeError, match="steps of single particles"):
        fast.particles(Diffusion(INTERVAL), 0, 2, 2, 1, dt=1e-300)
