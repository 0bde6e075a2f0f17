"""The exact law, against reference values, closed forms and a generator on labelled particles."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from scipy import linalg

from tests.comparing import fraction, is_close
from tests.note.systems import BAND, MORAN, systems
from yaglom import Chain, InputError, SizeError, oracle


@pytest.mark.parametrize(
    ("system", "time", "field", "expected"),
    [
        (MORAN, "1/2", lambda law: law.mean[0], "2.227010374203656625416904346766261793064"),
        (MORAN, "1/2", lambda law: law.mean_square_error([1, 0]), "0.07749924668289532160575301637360240418957"),
        (MORAN, 5, lambda law: law.mean_resamplings, "13.21119931667199329969098402233585170969"),
        (MORAN, 5, lambda law: law.mean_selections, "0"),
        (BAND, 2, lambda law: law.target[0], "0.8085040436132908658120252883736466103176"),
        (BAND, 2, lambda law: law.mean_size, "3.585472694494615624410694494302895319087"),
        (BAND, 2, lambda law: law.mean_fraction[0], "0.7761781391287170394016271008581820085947"),
        (BAND, 2, lambda law: law.mean_square_error({0: 1}), "0.07034823379264032880625492468884473890711"),
        (BAND, 2, lambda law: law.mean_weight, "1.386699721473982197537283889341755254603"),
        (BAND, 2, lambda law: law.weighted_mean[0], "4.513615918986343994877505593213555457845"),
        (BAND, 2, lambda law: law.mean_resamplings, "1.343815242041771363118005817643704894417"),
        (BAND, 2, lambda law: law.mean_selections, "2.658434722933902142191972086461931489075"),
        (
            BAND,
            2,
            lambda law: fraction(law.weighted_second_moment[0, 0]) - fraction(law.weighted_mean[0]) ** 2,
            "57.89491708852709861363940886432639418179",
        ),
    ],
)
def test_reference_values(system, time, field, expected):
    assert is_close(field(oracle.particle_law(**system, time=time, digits=40)), expected, 1e-39)


def test_one_state_at_a_fixed_size_has_independent_poisson_event_counts():
    law = oracle.particle_law(Chain.from_rates([[0]], kill=2, branch="1/2"), [3], 3, 3, time=2).enclosure
    A, B = 12, 3
    assert A in law.mean_resamplings
    assert A + A * A in law.mean_square_resamplings
    assert B + B * B in law.mean_square_selections
    assert A * B in law.mean_resamplings_by_selections
    with mpmath.workdps(100):
        assert mpmath.exp(A * (mpmath.mpf(4) / 9 - 1) + B * (mpmath.mpf(16) / 9 - 1)) in law.mean_square_weight


def labelled_moves(rows, particles, n_min, n_max):
    """(rate, particles, resamplings, selections), with no use of the symmetry between particles."""
    for i, state in enumerate(particles):
        others, grown = particles[:i] + particles[i + 1 :], (*particles, state)
        yield from ((rate, (*others, target), 0, 0) for target, rate in rows[state].jumps.items())
        if len(particles) > n_min:
            yield rows[state].kill, others, 0, 0
        else:
            yield from ((rows[state].kill / len(others), (*others, copied), 1, 0) for copied in others)
        if len(particles) < n_max:
            yield rows[state].branch, grown, 0, 0
        else:
            yield from ((rows[state].branch / len(grown), grown[:j] + grown[j + 1 :], 0, 1) for j in range(len(grown)))


def tilted_law(system, law, x, y):
    """E[x^A y^B; counts] at time 1/2 in complex floats, in the order of `law.counts`."""
    rows = [system["chain"].row(state) for state in range(len(system["chain"]))]
    places = {tuple(np.repeat(range(len(rows)), counts).tolist()): place for place, counts in enumerate(law.counts)}
    generator = np.zeros((len(places), len(places)), complex)
    for particles, place in places.items():
        for rate, after, A, B in labelled_moves(rows, particles, system["n_min"], system["n_max"]):
            if rate:
                generator[place, places[tuple(sorted(after))]] += float(rate) * x**A * y**B
                generator[place, place] -= float(rate)
    return linalg.expm(generator / 2)[0]


@settings(max_examples=15 * settings.default.max_examples // 100)
@given(systems)
def test_every_field_agrees_with_a_generator_on_single_particles(system):
    law = oracle.particle_law(**system, time="1/2", digits=15)
    x, y, counts = 1 - 1 / system["n_min"], 1 + 1 / system["n_max"], law.counts
    plain, once, twice = (tilted_law(system, law, x**power, y**power).real for power in range(3))
    # Cauchy's formula on a small torus gives the Taylor coefficients of E[exp(sA + tB)].
    circle = np.exp(np.exp(2j * np.pi * np.arange(8) / 8) / 32)
    taylor = np.fft.fft2([[tilted_law(system, law, s, t).sum() for t in circle] for s in circle]).real / 64
    expected = dict(
        probability=plain,
        second_moment=counts.T * plain @ counts,
        weighted_mean=once @ counts,
        mean_square_weight=twice.sum(),
        weighted_second_moment=counts.T * twice @ counts,
        mean_resamplings=taylor[1, 0] * 32,
        mean_square_resamplings=taylor[2, 0] * 2048,
        mean_square_selections=taylor[0, 2] * 2048,
        mean_resamplings_by_selections=taylor[1, 1] * 1024,
    )
    for name, value in expected.items():
        np.testing.assert_allclose(np.array(getattr(law, name), float), value, rtol=1e-7, atol=1e-10, err_msg=name)


def test_a_stiff_chain_keeps_the_many_to_one_identity():
    chain = Chain.from_rates([[0, 10**9], [1, 0]], kill=["1e-30", 1], branch=[10**6, 0])
    found = oracle.particle_law(chain, [2, 0], 2, 3, 100).weighted_mean[0]
    assert is_close(found, oracle.semigroup(chain, 100, [1, 0], [2, 0]).values, 1e-29)


def test_times_labels_and_exact_zeros():
    chain = Chain.from_transitions("continuous", ["ill", "well"], [("ill", "well", 1)])
    law = oracle.particle_law(chain, {"ill": 2}, 2, 2, [0, 1])
    assert law.counts.tolist() == [[2, 0], [1, 1], [0, 2]]
    assert law.probability[0].tolist() == [1, 0, 0]
    assert law.mean_square_error(5).tolist() == [0, 0]
    with mpmath.workdps(50):
        assert is_close(law.mean_square_error({"ill": 1})[1], (mpmath.exp(-1) - mpmath.exp(-2)) / 2, 1e-30)
    assert Fraction(2) in law.enclosure.mean_size[1]
    assert "well" in repr(law)


def test_bad_and_large_requests_are_refused():
    with pytest.raises(InputError, match="n_min must be at least 2"):
        oracle.particle_law(**{**BAND, "n_min": 1}, time=1)
    with pytest.raises(InputError, match="discrete time"):
        oracle.particle_law(Chain.from_probabilities([[1]]), [2], 2, 2, 1)
    with pytest.raises(SizeError, match="20,000 vectors of counts"):
        oracle.particle_law(**{**BAND, "n_max": 10**6}, time=1)
