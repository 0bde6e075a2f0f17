"""Small inputs on which other libraries go wrong, and published figures. Both sides must get each."""

import itertools
import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest

from tests.comparing import all_close, fraction, is_close
from yaglom import Chain, InputError, NoLimitError, NoQSDError, SeveralQSDsError, killed_walk, sis


def test_stiff_extinction(side):
    chain = sis(1000, 1.5)
    found = side.qsd(chain)
    assert is_close(found.mean_lifetime, "1.0209814376181519e31")
    assert is_close(found.distribution @ np.arange(1, 1001), "331.302251501978")
    assert is_close(side.absorption(chain, start=1).mean_time, "3.3825344902462008e30")
    assert is_close(side.absorption(chain).mean_time[0], "3.3825344902462008e30")
    assert is_close(side.absorption(chain, start=found).mean_time, found.mean_lifetime)


def test_metastable(side):
    half = [(i, i - 1, "1/2") for i in range(1, 21)] + [(i, i + 1, "1/16") for i in range(21)]
    chain = Chain.from_transitions("discrete", 42, half + [(41 - i, 41 - j, p) for i, j, p in half], kill=0)
    found = side.stationary(chain)
    assert all_close(found.distribution[[0, 41]], [0.4375, 0.4375])
    assert (found.survival, found.decay_rate, found.mean_lifetime) == (1, 0, math.inf)


def test_periodic(side):
    chain = Chain.from_probabilities([[0, 0.5, 0], [0, 0, 0.25], [1, 0, 0]])
    found = side.qsd(chain)
    assert is_close(found.survival, 0.5)
    assert all_close(found.distribution, ["2/5", "2/5", "1/5"])
    assert found.period == 3
    for start in (0, [1, 1, 1]):
        with pytest.raises(NoLimitError, match="every 3 steps"):
            side.qsd(chain, start=start)
    assert all_close(side.qsd(chain, start=[2, 2, 1]).distribution, found.distribution)


def test_several_closed_classes(side):
    chain = Chain.from_probabilities([[0.5, 0.25, 0, 0.25], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    found = side.absorption(chain, start=0)
    ((states, probability, _),) = found.closed_classes
    assert states == [1, 2]
    assert all_close([probability, found.probability[3], found.killed], [0.5, 0.5, 0])
    assert found.mean_time == math.inf
    with pytest.raises(SeveralQSDsError, match="2 closed classes"):
        side.stationary(chain)
    assert all_close(side.stationary(chain, start=0).distribution, [0, 0.25, 0.25, 0.5])


def test_qsd_depends_on_the_start(side):
    chain = Chain.from_probabilities([[0.6, 0.2], [0, 0.3]])
    slow, quick = side.qsds(chain)
    assert all_close([*slow.distribution, slow.survival], [0.6, 0.4, 0.6])
    assert all_close([*quick.distribution, quick.survival], [0, 1, 0.3])
    assert all_close(side.qsd(chain, start=0).distribution, [0.6, 0.4])
    assert all_close(side.qsd(chain, start=1).distribution, [0, 1])
    with pytest.raises(SeveralQSDsError, match="start="):
        side.qsd(chain)


def test_nobody_survives(side):
    chain = Chain.from_probabilities([[0, 0.7, 0], [0, 0, 0.6], [0, 0, 0]])
    assert side.qsds(chain) == []
    with pytest.raises(NoQSDError, match="dead by step 3"):
        side.qsd(chain)
    assert all_close(side.absorption(chain).mean_time, [2.12, 1.6, 1])
    late = side.evolve(chain, 0, [2, 3])
    assert all_close(late.survival, [0.42, 0])
    with pytest.raises(NoQSDError, match="nobody survives"):
        _ = late.distribution


def test_too_much_mass():
    with pytest.raises(InputError, match="row 0 sums to more than 1"):
        Chain.from_probabilities([[0.5, 0.500005, 0], [0.5, 0.499999, 0.000001], [0, 0, 1]])


def test_non_normal(side):
    found = side.qsd(killed_walk(100, up=0.8, down=0.1, kill=0.1))
    assert is_close(found.survival, 2 * math.sqrt(0.08) * math.cos(math.pi / 101))


def test_tiny_exits(side):
    chain = Chain.from_probabilities([[0.5, 0.5, 0, 0], [0.5, 0.5, 1e-20, 3e-20], [0, 0, 1, 0], [0, 0, 0, 1]])
    found = side.absorption(chain)
    assert all_close([*found.probability[2], *found.probability[3]], [0.25, 0.25, 0.75, 0.75])
    assert all_close(found.mean_time, [5e19, 5e19])


def test_stiff_semigroup(side):
    found = side.evolve(Chain.from_rates([[0, 1e8], [1e8, 0]], kill=[0, 1e-9]), 0, 2e9)
    assert all_close([found.survival, found.extinction, *found.distribution], [1 / math.e, 1 - 1 / math.e, 0.5, 0.5])


@pytest.mark.parametrize(("population", "lifetime"), [(30, "356.121291353918"), (120, "5523186372.12492")])
def test_published_sis_lifetimes(side, population, lifetime):
    assert is_close(side.qsd(sis(population, 2)).mean_lifetime, lifetime, 1e-13)


def test_published_sis_shape(side):
    law, infectives = side.qsd(sis(120, 2)).distribution.astype(float), np.arange(1, 121)
    mean = law @ infectives
    assert infectives[law.argmax()] == 59
    assert all_close([mean, math.sqrt(law @ (infectives - mean) ** 2)], ["58.94366469", "7.890771495"], 1e-10)


@pytest.mark.parametrize(("half", "steps"), [(20, 1572862), (100, 1901475900342344102245054808062)])
def test_haddad_monmege(side, half, steps):
    moves = [(half, half - 1, "7/10"), (half, half + 1, "3/10")]
    for state in {*range(1, 2 * half)} - {half}:
        moves += [(state, state + (1 if state > half else -1), "1/2"), (state, half, "1/2")]
    found = side.absorption(Chain.from_transitions("discrete", 2 * half + 1, moves, kill=0), start=half)
    assert all_close([found.probability[0], found.mean_time], ["7/10", steps])
    if found.is_certified:
        assert Fraction(7, 10) in found.enclosure.probability[0]
        assert steps in found.enclosure.mean_time


def test_polling_system(side):
    def moves(state):
        station, serving, *full = state
        for queue in (0, 1):
            if not full[queue]:
                yield (station, serving, *(1 if q == queue else full[q] for q in (0, 1))), "1/2"
        if serving:
            yield (1 - station, 0, *(0 if q == station else full[q] for q in (0, 1))), 1
        else:
            yield ((station, 1, *full) if full[station] else (1 - station, 0, *full)), 200

    found = side.stationary(Chain.explore(moves, (0, 0, 0, 0)))
    empty = itertools.compress(found.distribution, [state[2] == 0 for state in found.states])
    assert len(found.states) == 12
    assert is_close(sum(map(fraction, empty)), "96560600/161363403", 1e-29 if found.is_certified else 1e-10)


def test_survival_next_to_one_and_next_to_zero(side):
    near_one = side.qsd(Chain.from_probabilities([[0.5, 0.5], [0.5, 0.5]], kill=[1e-60, 0]))
    assert all_close([near_one.decay_rate, near_one.log_survival, near_one.mean_lifetime], [5e-61, -5e-61, 2e60])
    near_zero = side.qsd(Chain.from_probabilities([[0, 1, 0], [0, 0, "1e-60"], ["1e-60", 0, 0]]))
    assert all_close([near_zero.survival, *near_zero.distribution], ["1e-40", "1e-40", 1, "1e-20"])


def test_input_and_output_beyond_the_range_of_floats(side):
    found = side.qsd(Chain.from_rates([[0, "1e-400"], [1, 0]], kill=[0, "1e-500"]))
    assert is_close(found.decay_rate, "1e-900")
    assert isinstance(found.mean_lifetime, mpmath.mpf)
    assert all_close([found.log_decay_rate, found.log_distribution[1]], [-900 * math.log(10), -400 * math.log(10)])


def test_equally_slow_classes(side):
    stages = Chain.from_rates(np.diag([1.0, 1.0], 1), kill=[0, 0, 1])
    assert all_close(side.qsd(stages, start=0).distribution, [0, 0, 1])
    assert (side.eigenfunction(stages).degree, *side.eigenfunction(stages).values) == (2, 1, 0, 0)
    forks = Chain.from_rates([[0, 1, 3], [0, 0, 0], [0, 0, 0]], kill=[0, 1, 1])
    assert all_close(side.qsd(forks, start=0).distribution, [0, 0.25, 0.75])


def test_closed_classes_share_a_start(side):
    chain = Chain.from_probabilities(np.kron(np.eye(2), np.full((2, 2), 0.5)))
    assert all_close(side.qsd(chain, [3, 0, 0, 1]).distribution, [3 / 8, 3 / 8, 1 / 8, 1 / 8])
    assert all_close(side.eigenfunction(chain).values, [1, 1, 1, 1])


def test_mirrored_copies_are_equally_slow(side):
    size = 450
    moves = [("source", (side_, 0), weight) for side_, weight in (("a", 1), ("b", 3))]
    moves += [((s, i + up), (s, i + 1 - up), 1 + up) for s in "ab" for i in range(size - 1) for up in (0, 1)]
    states = ["source", *(("a", i) for i in range(size)), *(("b", i) for i in reversed(range(size)))]
    chain = Chain.from_transitions("continuous", states, moves, kill={("a", 0): 2, ("b", 0): 2})
    law = side.qsd(chain, "source").distribution
    assert is_close(law[-1] / law[1], 3)


def test_qsds_come_slowest_first(side):
    chain = Chain.from_rates(np.zeros((3, 3)), kill=[3e-20, 1e-20, 0], branch=[0, 0, 1])
    assert all_close([found.decay_rate for found in side.qsds(chain)], [-1, 1e-20, 3e-20])


def test_a_feeder_can_balance_a_cycle(side):
    balanced = Chain.from_probabilities([[0, "1/2", "1/2"], [0, 0, "1/2"], [0, "1/2", 0]])
    assert all_close(side.qsd(balanced, start=0).distribution, [0, 0.5, 0.5])
    with pytest.raises(NoLimitError):
        side.qsd(Chain.from_probabilities([[0, "1/2", "1/3"], [0, 0, "1/2"], [0, "1/2", 0]]), start=0)


def test_branching(side):
    chain = Chain.from_rates([[0, 1], [1, 0]], kill=[0, 0], branch=[3, 3])
    found = side.qsd(chain)
    assert (found.decay_rate, found.log_decay_rate, found.mean_lifetime) == (-3, None, math.inf)
    assert is_close(side.evolve(chain, 0, 2).survival, math.exp(6))
    with pytest.raises(InputError, match="branches"):
        side.absorption(chain)
