import pickle

import numpy as np
import pytest

from yaglom import Chain, InputError, JumpProcess, SizeError, fast

CHAIN = Chain.from_rates([[0, 1], [2, 0]], kill=[0.5, 2], branch=[2, 0.5], states=["low", "high"])
BIRTHS = JumpProcess.from_reactions({"N -> 2 N": 1, "N -> 0": 1}, alive="N > 0", branch=1)


def simulate(model=CHAIN, **changes):
    return fast.particles(model, **{"start": [2, 1], "n_min": 2, "n_max": 5, "times": [0, 1], "seed": 1} | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": [[0, 1], [1, 0]]}, "must be a Chain, a JumpProcess or a Diffusion, not list"),
        ({"model": Chain.from_probabilities([[0, 1], [1, 0]])}, "discrete time"),
        ({"model": Chain.from_rates([[0, "1e400"], [1, 0]])}, "rates of state 0 sum to more than"),
        ({"n_min": 1}, "n_min must be at least 2"),
        ({"n_min": 2.5}, "n_min must be a positive whole number"),
        ({"n_min": 6}, "n_max = 5 is below n_min = 6"),
        ({"n_max": 10**9}, r"particles \(n_max\) is past the limit"),
        ({"start": [1, 0]}, "start has 1 particles"),
        ({"start": [1e300, 0]}, "outside n_min = 2 to n_max = 5"),
        ({"start": [4, -1]}, "-1 in state 'high'"),
        ({"start": [0.5, 0.5]}, "0.5 in state 'low'"),
        ({"start": [1, 1, 1]}, "each of the 2 states"),
        ({"start": {"middle": 3}}, "unknown state 'middle'"),
        ({"start": "low"}, "a mapping such as {'low': 2}"),
        ({"times": []}, "times must be"),
        ({"times": [1, 1]}, "times must increase"),
        ({"times": -1}, "negative"),
        ({"times": [1, np.inf]}, r"times\[1\]: inf"),
        ({"times": np.nan}, "times: nan"),
        ({"times": 1e300}, "events in one replica"),
        ({"dt": 0.1}, "leave dt out"),
        ({"replicas": 0}, "replicas must be"),
        ({"replicas": 10**12}, "recorded numbers"),
        ({"seed": -1}, "seed must be"),
        ({"threads": 0}, "threads must be"),
        ({"progress": 3}, "progress must be"),
        ({"observables": [1, 0]}, "mapping from names"),
        ({"observables": {"f": [1, np.nan]}}, r"observables\['f'\]\[1\]: nan"),
        ({"keep": "positions"}, "the choices are 'counts'"),
        ({"keep": "averages"}, "none were given"),
        ({"model": BIRTHS, "start": [1, 0]}, r"start\[1\] = 0 is not a state"),
        ({"model": BIRTHS, "start": [1, 1.5]}, "1.5 is not a whole number"),
        ({"model": BIRTHS, "start": [[1, 1]]}, "one point with 1 coordinates"),
        ({"model": BIRTHS, "observables": {"f": "M"}}, "uses M, which is not one of 'N'"),
        ({"model": BIRTHS, "observables": {"f": "1 / (N - 1)"}}, r"observables\['f'\] is inf at 1"),
    ],
)
def test_a_bad_request_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        simulate(**changes)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: JumpProcess([0.5], [1]), "whole numbers"),
        (lambda: JumpProcess([1, -1], [1]), "a list of 2"),
        (lambda: JumpProcess([1], 1, kill=-1), "kill is -1"),
        (lambda: JumpProcess([[1, 0]], 1, names=["a", "a"]), "distinct words"),
        (lambda: JumpProcess.from_reactions({"A = B": 1}), "one arrow"),
        (lambda: JumpProcess.from_reactions({"A <-> B": 1}), "'A <' is not a term"),
        (lambda: JumpProcess.from_reactions({"A -> B": -1}), "the rate of 'A -> B' is -1"),
        (lambda: JumpProcess.from_reactions({"A -> B": "k * A"}), "uses k"),
        (lambda: JumpProcess.from_reactions({"A -> B": 1}, species=["A"]), "use B"),
        (lambda: JumpProcess([1], "2 - x/2 - (x > 3)"), r"rates\[0\] is -1 at 4"),
        (lambda: JumpProcess([1], 1, branch="sqrt(3 - x)"), "branch is nan at 4"),
        (lambda: JumpProcess.from_reactions({"0 -> A": "1 / (3 - A)"}), "the rate of '0 -> A' is inf at 3"),
        (lambda: JumpProcess([1], lambda x: open(x)), "numba cannot compile rates"),  # noqa: SIM115
        (lambda: JumpProcess([1], "x^2", max_events=10**5), "more than 100,000 events.*explode"),
        (lambda: JumpProcess([1], "2^x"), "the rates at 964 sum to more than"),
        (lambda: JumpProcess([2**52], 1), r"limit of 2\^53"),
    ],
)
def test_a_bad_process_is_named(build, message):
    with pytest.raises(InputError, match=message):
        simulate(build(), times=100)


def test_the_limit_on_events_is_between_records():
    steps = JumpProcess([1], 1, max_events=100)
    assert simulate(steps, times=np.arange(0, 1000, 10)).points().min() > 800
    with pytest.raises(SizeError):
        simulate(steps, times=1000)


def test_the_first_record_at_time_zero_is_the_start():
    ways = {"list": [0, 3], "mapping": {"high": 3}, "function": lambda state: 3 * (state == "high")}
    run = simulate(start={"high": 1, "low": 2}, replicas=4, observables=ways, keep=["counts", "occupation", "averages"])
    assert (run.counts[:, 0] == [2, 1]).all()
    assert np.allclose(run.occupation[:, 0], [2 / 3, 1 / 3])
    assert not run.log_weight[:, 0].any()
    for name in ways:
        assert np.array_equal(run.observables[name], 3 * run.counts[..., 1] / run.sizes)
        assert np.allclose(run.averages[name], 3 * run.occupation[..., 1])


def test_weights_far_outside_the_floats_keep_their_logarithm():
    run = simulate(Chain.from_rates([[0]], kill=1), start=[2], n_max=2, times=10_000)
    assert run.resamplings.item() > 19_000
    assert run.log_weight.item() == pytest.approx(-run.resamplings.item() * np.log(2), rel=1e-14)


def test_a_run_without_a_seed_tells_the_one_it_drew():
    run = simulate(seed=None, replicas=50)
    assert np.array_equal(simulate(seed=run.seed, replicas=50).counts, run.counts)
    assert simulate(seed=None).seed != run.seed


def test_absent_particles_are_masked():
    run = simulate(BIRTHS, start={"N": 3}, replicas=50, observables={"N": "N"})
    assert run.points(0, 0).tolist() == [[3], [3]]
    assert np.array_equal(run.positions[..., 0].count(axis=-1), run.sizes)
    assert np.allclose(run.positions[..., 0].mean(axis=-1), run.observables["N"])


def test_what_was_not_kept_takes_no_memory_and_says_how_to_ask():
    run = simulate(keep=())
    assert run.records.counts.nbytes == 0
    with pytest.raises(AttributeError, match="keep='counts'"):
        _ = run.counts
    with pytest.raises(AttributeError, match="has counts, not positions"):
        _ = run.positions


def test_a_run_shows_itself_and_pickles():
    run = simulate(times=range(50), replicas=2, observables={"<b>\x1b": lambda state: len(state)})
    assert "2 replicas of 2 to 5 particles, seed 1" in repr(run)
    assert len(repr(run).splitlines()) == 8
    assert "\x1b" not in repr(run)
    assert "&lt;b&gt;" in run._repr_html_()
    assert repr(pickle.loads(pickle.dumps(run))) == repr(run)
