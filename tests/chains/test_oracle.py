"""The oracle against the definitions, in exact arithmetic that shares nothing with it."""

from fractions import Fraction

import flint
import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg

from tests.comparing import all_close, fraction, is_close
from tests.strategies import chains
from yaglom import Chain, InputError, NoLimitError, NoQSDError, SizeError, fast, killed_walk, oracle, sis
from yaglom.oracle.balls import Real, precision
from yaglom.oracle.blocks import Block
from yaglom.oracle.certificates import enclose_eigenvector
from yaglom.oracle.refinement import ImpreciseError

discrete = chains(most_states=6, orders=(0, 20), times=("discrete",))


def kernel(chain):
    """Q on the live states, as fractions."""
    matrix = np.zeros((len(chain), len(chain)), dtype=object)
    for state in chain.live:
        row = chain.row(state)
        for target, value in (*row.jumps.items(), (state, row.stay)):
            matrix[state, target] = fraction(value)
    return matrix[np.ix_(chain.live, chain.live)]


def fractions(values):
    return np.array([fraction(value) for value in values], dtype=object)


@given(discrete)
def test_every_qsd_solves_its_equation(chain):
    for found in oracle.qsds(chain):
        law = fractions(found.distribution)
        assert is_close(law.sum(), 1, 1e-30)
        assert all_close(law @ kernel(chain), law * fraction(found.survival), 1e-29)


@given(discrete)
def test_the_eigenfunction_solves_its_equation(chain):
    if qsds := oracle.qsds(chain):
        values = fractions(oracle.eigenfunction(chain).values)
        assert values.any()
        assert all_close(kernel(chain) @ values, values * fraction(qsds[0].survival), 1e-29)


@given(discrete, st.integers(0, 40))
def test_evolution_encloses_the_exact_power(chain, steps):
    if len(chain.live):
        mass = np.linalg.matrix_power(kernel(chain), steps)[0]
        found = oracle.evolve(chain, chain.live[0], steps).enclosure
        assert mass.sum() in found.survival
        assert 1 - mass.sum() in found.extinction
        if mass.any():
            assert all(value in interval for value, interval in zip(mass / mass.sum(), found.distribution, strict=True))


@given(discrete)
def test_the_limit_is_where_the_law_goes(chain):
    for start in chain.live:
        late = oracle.evolve(chain, start, [10**150, 10**150 + 1])
        try:
            limit = oracle.qsd(chain, start).distribution
        except NoQSDError:
            assert not late.survival.any()
        except NoLimitError:
            assert any(abs(a - b) > 1e-28 * a for a, b in zip(*late.distribution, strict=True))
        else:
            assert all(abs(a - b) <= 1e-28 * b + 1e-60 for a, b in zip(late.distribution[0], limit, strict=True))


@given(discrete)
def test_mean_times_enclose_the_exact_solution(chain):
    if len(chain.live) and not chain.classes.closed.any():
        rows = np.eye(len(chain.live), dtype=int) - kernel(chain)
        matrix = flint.fmpq_mat([[flint.fmpq(x.numerator, x.denominator) for x in row] for row in rows])
        times = matrix.solve(flint.fmpq_mat([[1]] * len(rows))).entries()
        for time, interval in zip(times, oracle.absorption(chain).enclosure.mean_time, strict=True):
            assert Fraction(int(time.p), int(time.q)) in interval


@pytest.mark.parametrize("size", [3, 150])
def test_continuous_evolution_against_a_closed_form(size):
    """Both of the oracle's methods: a pure death process with unit rates makes a Poisson number of jumps."""
    chain = Chain.from_rates(np.diag(np.ones(size - 1), 1), kill=np.arange(size) == size - 1)
    weights = [Fraction(2**k, int(mpmath.libmp.ifac(k))) for k in range(size)]
    found = oracle.evolve(chain, 0, 2).enclosure.distribution
    assert all(weight / sum(weights) in interval for weight, interval in zip(weights, found, strict=True))


def test_hundreds_of_digits_on_thousands_of_states():
    found = oracle.qsd(killed_walk(3000, up=2, down=8, time="continuous"), digits=200)
    with mpmath.workdps(400):
        rate = 10 - 8 * mpmath.cos(mpmath.pi / 3001)
        shape = [mpmath.sin(mpmath.pi * i / 3001) / 2**i for i in range(1, 3001)]
        total, enclosure = mpmath.fsum(shape), found.enclosure
        assert rate in enclosure.decay_rate
        assert all(value / total in interval for value, interval in zip(shape, enclosure.distribution, strict=True))
    assert is_close(enclosure.decay_rate.low, enclosure.decay_rate.high, "1e-200")


def test_irrational_rates_are_proved_equal():
    """The two classes differ, and both decay at 2 − √2."""
    rates = [[0, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 2], [0, 0, 1, 0]]
    (only,) = oracle.qsds(Chain.from_rates(rates, kill=[0, 1, 0, 1]))
    assert list(only.distribution[:2]) == [0, 0]
    assert len(oracle.qsds(Chain.from_rates(rates, kill=[0, 1, "1e-200", 1]))) == 2


def test_the_slowest_of_two_close_rates_comes_first():
    chain = Chain.from_rates(np.zeros((2, 2)), kill=[1 + Fraction(1, 10**80), 1])
    assert list(oracle.qsds(chain, 1, digits=5)[0].distribution) == [0, 1]


def test_judging_goes_by_label():
    chain = Chain.from_probabilities([[0.6, 0.2], [0.1, 0.3]], states=["a", "b"])
    flipped = fast.qsd(Chain.from_probabilities([[0.3, 0.1], [0.2, 0.6]], states=["b", "a"]))
    assert oracle.judge(chain, flipped).verdict == "holds"
    assert oracle.judge(chain, distribution=dict(zip("ba", flipped.distribution, strict=True))).verdict == "holds"
    assert oracle.judge(chain, distribution=flipped.distribution).verdict == "violated"


def test_exactly_critical_branching():
    assert oracle.qsd(Chain.from_rates([[0, 2], [1, 0]], kill=[0, 1], branch=[1, 0])).decay_rate == 0


def test_the_certificate_is_sound_for_poor_guesses_and_refuses_bad_ones():
    block = Block(Chain.from_probabilities([["1/2", "1/4"], ["1/8", "3/8"]]), np.arange(2))
    with precision(100):
        for guess in (0.01, 0.9, 1.000001, 1.05, 50):
            assert enclose_eigenvector(block, [Real(1), Real(guess)], [Real(0), Real(1)], 0, True)[1].contains(1)
        for x, z in (([1, 50], [0, -1]), ([1, -1], [0, 1]), ([1, 1], [1, 1])):
            with pytest.raises(ImpreciseError):
                enclose_eigenvector(block, [*map(Real, x)], [*map(Real, z)], 0, True)


def test_a_wrong_guess_cannot_change_the_answer():
    misled = oracle.qsd(sis(60, 2), guess=fast.qsd(sis(60, "1/3")))
    assert all_close(misled.distribution, oracle.qsd(sis(60, 2)).distribution, 1e-30)


def test_a_number_too_long_for_a_rational_can_still_be_compared():
    chain = Chain.from_rates(np.zeros((2, 2)), kill=[1, 10**30])
    found = oracle.evolve(chain, [1, 1], 1)
    assert Fraction(1, 10**99) not in found.enclosure.distribution[1]
    assert found.distribution[1] in found.enclosure.distribution[1]
    with pytest.raises(SizeError):
        oracle.qsd(chain, start=found)


def test_the_callers_precision_is_left_alone():
    before = flint.ctx.prec, mpmath.mp.prec
    with pytest.raises(NoQSDError):
        oracle.qsd(Chain.from_probabilities([[0]]))
    oracle.qsd(sis(30, 2), digits=300)
    assert (flint.ctx.prec, mpmath.mp.prec) == before


def test_judging():
    chain = sis(1000, 1.5)
    assert oracle.judge(chain, fast.qsd(chain)).verdict == "holds"
    assert oracle.judge(chain, decay_rate="9.79449736454e-32").verdict == "holds"
    assert oracle.judge(chain, decay_rate="9.79449736454e-32", tolerance=1e-14).verdict == "violated"
    law = fast.qsd(chain).distribution
    law[-1] *= 1.001
    found = oracle.judge(chain, distribution=law)
    assert (found.verdict, found.worst_state, found.rate_error) == ("violated", 1000, None)
    assert found.distribution_error == pytest.approx(1e-3)
    for wrong in (float("nan"), 0, -1e-13, 1e-31 + 1e-20j):
        assert oracle.judge(chain, decay_rate=wrong).verdict == "violated"
    with pytest.raises(InputError, match="1000 live states"):
        oracle.judge(chain, distribution=[1])
    with pytest.raises(InputError, match="a QSD result to judge, or"):
        oracle.judge(chain, fast.qsd(chain), decay_rate=1)


def test_judging_a_general_eigensolver():
    for population, verdict in ((10, "holds"), (200, "violated")):
        chain = sis(population, 2)
        generator = np.array(Block(chain, chain.live).exact_matrix(), dtype=float)
        assert oracle.judge(chain, decay_rate=linalg.eigvals(generator).real.min()).verdict == verdict


def test_judging_where_there_are_several_qsds_or_none():
    chain = Chain.from_probabilities([["0.6", "0.2", 0], [0, "0.3", 0], [0, 0, "0.3"]])
    for law, verdict in (([0.6, 0.4, 0], "holds"), ([0, 0.1, 0.9], "holds"), ([0.3, 0.7, 0], "violated")):
        assert oracle.judge(chain, distribution=law).verdict == verdict
    assert oracle.judge(Chain.from_probabilities([[0]]), distribution=[1]).verdict == "violated"
