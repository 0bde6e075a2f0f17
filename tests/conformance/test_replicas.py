"""The judge of random implementations. docs/planted-bugs.md runs it on wrong simulators, and on a right one."""

import copy
import itertools
import math

import numpy as np
import pytest
from scipy import stats

from examples.planted_bugs.particles import particles
from yaglom import InputError, oracle
from yaglom.conformance import Unsupported, conform
from yaglom.conformance.messages import encode
from yaglom.conformance.replicas.cases import PARTICLES
from yaglom.conformance.replicas.judging import FALSE_ALARM, law_of
from yaglom.conformance.replicas.laws import TOTALS, joint_laws
from yaglom.conformance.replicas.statistics import departures, means, rate_function, statistics, threshold
from yaglom.formats.chain_json import chain_from_object
from yaglom.formats.json_text import decode_json

CASES = {case.name: decode_json(encode(case.input)) for case in PARTICLES.cases(0)}
MISS = 1e-3


def oracle_law(given):
    rest = (given[key] for key in ("start", "n_min", "n_max", "time"))
    return oracle.particle_law(chain_from_object(given["chain"]), *rest, digits=15)


def test_event_totals_in_one_state_are_poisson():
    law = law_of(CASES["one-state"])
    for name, mean in [("resamplings", 2), ("selections", 4)]:
        cap = len(law.joint[name]) - 1
        expected = [*stats.poisson.pmf(range(cap), mean), stats.poisson.sf(cap - 1, mean)]
        assert np.allclose(law.joint[name][:, 0], expected, rtol=1e-12, atol=0)


@pytest.mark.parametrize("name", TOTALS)
def test_the_joint_law_has_the_marginals_of_the_oracle(name):
    law = oracle_law(CASES["band"])
    (joint,) = joint_laws(law, name, 60)
    assert np.allclose(joint.sum(axis=0), np.array(law.probability, dtype=float), rtol=1e-13, atol=0)
    assert joint.sum(axis=1) @ np.arange(61) == pytest.approx(float(getattr(law, f"mean_{name}")), rel=1e-13)


@pytest.mark.parametrize(("chance", "trials"), [(0.5, 10), (1e-9, 300), (0.03, 2000)])
def test_the_rate_function_bounds_exact_tails_and_is_nearly_sharp(chance, trials):
    for hits in range(1, min(trials, 200), 3):
        found = trials * rate_function(np.array([0, 1]), np.array([1 - chance, chance]), hits / trials)
        tail = min(stats.binom.logcdf(hits, trials, chance), stats.binom.logsf(hits - 1, trials, chance))
        sharp = trials * stats.entropy([trials - hits, hits], [1 - chance, chance])
        assert found <= -tail
        assert 0.98 * min(sharp, 100) - 1e-9 <= found <= sharp


def test_false_alarms_are_no_more_than_allowed():
    """At a level of 0.1, 300 right samples give more than 60 alarms with probability under 1e-7."""
    given = CASES["pair"] | {"time": 0.5, "replicas": 30}
    law, alarms = law_of(given), 0
    for seed in range(300):
        output = {key: np.array(value) for key, value in particles(None, **given | {"seed": seed}).items()}
        alarms += bool(departures(law, output["counts"], output, 0.1))
    assert alarms <= 60


def chance_of_a_miss(given, wrong):
    """Chernoff's bound on the chance that the simulator of `wrong` leaves some one mean where the judge accepts it."""
    law, replicas, wrong_law = law_of(given), given["replicas"], oracle_law(wrong)
    assert np.array_equal(wrong_law.counts, law.vectors)
    zeros = np.zeros(2, dtype=int)
    limit = threshold(len(list(statistics(law, zeros, dict.fromkeys(TOTALS, zeros)))), FALSE_ALARM)
    joint = {name: joint_laws(wrong_law, name, len(law.joint[name]) - 1)[0] for name in TOTALS}
    bounds = [1.0]
    for _, name, values in means(law):
        for mean in np.linspace((values * law.joint[name]).sum(), (values * joint[name]).sum(), 25):
            if replicas * rate_function(values, law.joint[name], mean) > limit:
                bounds.append(math.exp(-replicas * rate_function(values, joint[name], mean)))
                break
    return min(bounds)


def slips():
    """A case, and the rates in its chain to change: each one alone, and the two jumps from a state together."""
    yield from [("pure-death", "kill", [0]), ("pure-birth", "branch", [0])]
    for state in range(3):
        yield from [(f"events-in-{state}", key, [0]) for key in ("kill", "branch")]
        yield from [(f"jumps-from-{state}", "transitions", places) for places in ([0], [1], [0, 1])]


@pytest.mark.parametrize(("slip", "factor"), list(itertools.product(slips(), [0.95, 1.05])), ids=str)
def test_a_rate_that_is_5_percent_off_is_seldom_missed(slip, factor):
    case, key, places = slip
    wrong = copy.deepcopy(CASES[case])
    for place in places:
        wrong["chain"][key][place][-1] = float(wrong["chain"][key][place][-1]) * factor
    assert chance_of_a_miss(CASES[case], wrong) < MISS


def first_replaced(key, value):
    return lambda output: output | {key: [value, *output[key][1:]]}


def each_twice(output):
    return {key: [values[place // 2] for place in range(len(values))] for key, values in output.items()}


@pytest.mark.parametrize(
    ("case", "change", "finding"),
    [
        ("two-seeds", lambda output: [output], "must be an object"),
        ("two-seeds", lambda output: {"counts": output["counts"]}, 'no "resamplings"'),
        ("two-seeds", lambda output: output | {"selections": 7}, "a list of 200, one for each replica, not 7"),
        ("two-seeds", first_replaced("counts", [1, 1, 1]), "counts[0] must be a list of 2, one for each state"),
        ("two-seeds", first_replaced("counts", [4, -1]), "counts[0][1] is -1, not a whole number"),
        ("two-seeds", first_replaced("counts", [1.5, 1.5]), "counts[0][0] is 1.5, not a whole number"),
        ("two-seeds", first_replaced("counts", [True, 1]), "counts[0][0] is True"),
        ("two-seeds", first_replaced("counts", [3, 2]), "size of 5, outside n_min = 2 to n_max = 4"),
        ("two-seeds", first_replaced("resamplings", math.nan), "resamplings[0] is"),
        ("two-seeds", first_replaced("resamplings", 10**30), "resamplings[0] is 1000"),
        ("no-time", first_replaced("counts", [1, 2]), "the counts [1, 2] after 0 resamplings, which cannot happen"),
        ("fleming-viot", first_replaced("selections", 1), "after 1 selections, which cannot happen"),
        ("events-in-0", first_replaced("counts", [3, 1, 0]), "which the start cannot lead to"),
        ("two-seeds", each_twice, "neighbouring replicas"),
        ("band", lambda output: output | {"resamplings": output["resamplings"][::-1]}, "covariance of resamplings"),
    ],
)
def test_a_wrong_output_gets_a_clear_finding(case, change, finding):
    report = conform({"particles": lambda **given: change(particles(None, **given))}, only="particles", case=case)
    assert finding in report.failures[0].reason


@pytest.mark.parametrize("spell", [float, str])
def test_whole_numbers_may_be_floats_or_strings(spell):
    def spelling(**given):
        return {key: np.array(value).astype(spell) for key, value in particles(None, **given).items()}

    assert conform({"particles": spelling}, only="particles", case="two-seeds").passed


def test_a_seed_need_not_repeat_a_run():
    seeds = itertools.count()
    unsteady = {"particles": lambda **given: particles(None, **given | {"seed": next(seeds)})}
    assert conform(unsteady, only="particles", case="two-seeds").passed


@pytest.mark.parametrize(("key", "value"), [("replicas", 0), ("seed", "a"), ("n_min", 1)])
def test_a_bad_input_is_the_callers_error(key, value):
    with pytest.raises(InputError, match=key):
        conform({"particles": lambda **_: {}}, only="particles", input=CASES["pair"] | {key: value})


def test_a_generated_failure_is_shrunk():
    def wrong(**given):
        if given["time"] and given["seed"] in {case["seed"] for case in CASES.values()}:
            raise Unsupported
        return particles("idle_selections", **given)

    (failure,) = conform({"particles": wrong}, only="particles").failures
    smallest = decode_json(failure.text)
    assert failure.case is None
    assert (smallest["chain"]["states"], smallest["n_max"]) == (1, 2), failure.text
