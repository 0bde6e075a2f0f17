"""Tuning by runs. Each statistical assertion has a false-alarm rate under 1e-3."""

import math
from collections import Counter

import numpy as np
import pytest

from tests.tuning.problems import with_moment
from yaglom import Gas, InputError, fast, tune
from yaglom.analysis.tuning.measuring import gas_records


def noise(P, seed):
    """Independent between points, so that a winner is only lucky."""
    return np.random.default_rng([seed, *(round(1e6 * value) for value in P.values())]).standard_normal()


def tuned(run, seed=0, settings=(), **more):
    measure = {"run": run, "direction": "min", "seed": seed, **dict(settings)}
    return tune(with_moment("p"), {"p": [0.01, 100]}, target="loss", measure=measure, **more)


def bowl(P, seed):
    return {"loss": math.log(P["p"] / 7) ** 2 + 0.05 * noise(P, seed)}


@pytest.mark.parametrize("settings", [{}, {"screen": 0, "rounds": 8, "step": 1}], ids=["screened", "steps alone"])
def test_a_noisy_optimum_is_found(settings):
    found = tuned(bowl, settings=settings)
    assert 5 < found.parameters["p"] < 10
    assert found.records["loss"].mark == "measured"
    assert found.measured.gain.mean == pytest.approx(math.log(7) ** 2, abs=0.2)


def test_no_run_breaks_a_constraint():
    visited = []
    found = tuned(lambda P, seed: visited.append(P["p"]) or bowl(P, seed), constraints=["moment <= 3"])
    assert max(visited) <= 3
    assert found.parameters["p"] > 2.4
    assert len(visited) == found.measured.runs


def test_the_reported_mean_has_no_winners_bias():
    reported, flattered = [], []
    for seed in range(30):
        seen = {}

        def run(P, seed, seen=seen):
            seen.setdefault(P["p"], []).append(noise(P, seed))
            return {"loss": seen[P["p"]][-1]}

        found = tuned(run, seed, {"errors": 0, "screen": 16, "replicas": 8, "rounds": 0})
        reported.append(found.measured.records["loss"].mean)
        flattered.append(np.mean(seen[float(found.parameters["p"])][:8]))
    limit = 3.5 / math.sqrt(8 * 30)
    assert abs(np.mean(reported)) < limit
    # The runs that chose the point would have failed this test.
    assert np.mean(flattered) < -limit


def test_the_gas_is_improved_and_other_runs_confirm_it():
    gas = Gas(N=20, U="rastrigin", D=(-5, 5))
    settings = {"steps": 60, "screen": 16, "rounds": 1, "replicas": 24}
    found = tune(
        gas, {"eps_c": [0.05, 20], "sigma_x": [0.01, 1], "N": [10, 30]}, constraints=["N <= 20"], measure=settings
    )
    before, after = (fast.gas(each, steps=60, seed=1, replicas=400).best_U for each in (gas, found.gas))
    assert after.mean() < before.mean() / 2
    assert abs(float(found.records["best_U"]) - after.mean()) < 5 * after.std() / math.sqrt(24)
    assert found.gas.N == found.parameters["N"] <= 20
    assert found.to_json()["measured"]["records"]["best_U"]["mark"] == "measured"
    assert found.quantities["V_x"].mark == "proved"
    assert len(found.plot().axes) == 3


def test_the_cemetery_does_not_count_as_a_small_moment():
    gas = Gas(N=3, d=1, D=(-0.1, 0.1), integrator="euler", sigma_pos=1)
    records, run = gas_records(gas, 500, seed=1), fast.gas(gas, steps=500, seed=1)
    assert records["steps_survived"] == run.lifetime[0] - 1 < 100
    assert records["alive_share"] >= 2 / 3
    assert records["V_x"] >= run.V_x[0, : run.lifetime[0]].min() > 0


@pytest.mark.parametrize("fault", [lambda: math.nan, lambda: math.inf, lambda: math.exp(1e4), lambda: 10**400])
@pytest.mark.parametrize("settings", [{}, {"screen": 0, "rounds": 8, "step": 1}], ids=["screened", "steps alone"])
def test_points_that_diverge_are_ruled_out(fault, settings):
    found = tuned(lambda P, seed: bowl(P, seed) if P["p"] < 5 else {"loss": fault()}, settings=settings)
    assert 3.9 < found.parameters["p"] < 5
    assert "failed: " in found.measured.diverged[0]
    assert "Runs diverged at" in str(found)


def test_a_winner_that_diverges_late_gives_way():
    visits = Counter()

    def run(P, seed):
        visits[P["p"]] += 1
        return {"loss": math.nan} if P["p"] > 4 and visits[P["p"]] > 60 else bowl(P, seed)

    found = tuned(run, settings={"rounds": 0})
    assert found.measured.diverged
    assert found.parameters["p"] <= 4 or visits[float(found.parameters["p"])] <= 60
    assert found.parameters["p"] > 2


def test_a_start_that_diverges_has_no_gain():
    found = tuned(lambda P, seed: bowl(P, seed) if P["p"] > 2 else {"loss": math.nan})
    assert 5 < found.parameters["p"] < 10
    assert (found.measured.at_start, found.to_json()["measured"]["gain"]) == (None, None)
    assert "at the start diverged" in str(found)
    assert found.plot().axes
    with pytest.raises(InputError, match=r"every point.*p = 1 failed: loss is nan"):
        tuned(lambda P, seed: {"loss": math.nan})


def test_a_gas_with_unstable_steps_in_its_range_is_tuned():
    gas = Gas(N=10, U="x^4 + y^4", D=(-math.inf, math.inf), cap="none")
    found = tune(gas, {"h": [0.001, 10]}, measure={"steps": 40, "screen": 8, "rounds": 1, "replicas": 4})
    assert found.measured.diverged
    assert found.parameters["h"] < 2
