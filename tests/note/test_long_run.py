"""The parts of the search over all times. A bound that is too small seldom shows in h itself, so each is held alone."""

from math import e, exp

import numpy as np
import pytest
from gmpy2 import mpq
from scipy import optimize

from tests.chapter.harness import HAIR
from tests.chapter.strategies import exactly
from yaglom.oracle.balls import precision
from yaglom.oracle.checks.enclosures import enclose
from yaglom.oracle.note.long_run import LongRun, _Search, _Span
from yaglom.oracle.refinement import ImpreciseError

# v(s) = (1/2 + exp(-4s)/2, 1): the first state leaks, and E(s) = exp(-4s) (I - projector).
LEAK = [[-4, 2], [0, 0]]
# v(s) = (1 + 3s + 3s^2, 1 + 2s, 1).
CHAIN = [[0, 3, 0], [0, 0, 2], [0, 0, 0]]


@pytest.fixture(autouse=True)
def _at_high_precision():
    with precision(512):
        yield


def balls(values):
    return enclose(exactly(values))


def search(A, rows):
    return _Search(LongRun(exactly(A)), balls(rows))


def leak_at(s):
    return np.array([[exp(-4 * s), (1 - exp(-4 * s)) / 2], [0, 1]])


def test_the_projector_onto_a_jordan_block():
    """The top eigenvalue 2 is triple. The eigenvalue -1 has the right vector e_0 and the left one below."""
    A = exactly([[-1, 3, 0, 0], [0, 2, 3, 0], [0, 0, 2, 6], [0, 0, 0, 2]])
    found = LongRun(A)
    assert (found.rate, found.multiplicity) == (2, 3)
    assert (found.projector == np.eye(4, dtype=int) - np.outer([1, 0, 0, 0], [1, -1, 1, -2])).all()
    assert np.array(found.terms).tolist() == [[2, 1, 1, 1], [-3, 3, 6, 0], [9, 9, 0, 0]]


def test_a_function_is_forgotten_though_the_masses_differ():
    assert LongRun(exactly(LEAK)).forgets(exactly([7, 3]))
    assert not LongRun(exactly([[0, 0], [0, 0]])).forgets(exactly([7, 3]))


def test_the_steps_and_how_far_they_reach():
    found = search(LEAK, [[1, 0]])
    assert found.base == -3  # The longest step of a power of 2 with a norm of at most 1, where B has the norm 6.
    for level in (-4, -3, -1):
        np.testing.assert_allclose(found.step(level).astype(float), leak_at(2.0**level))
    first = leak_at(1 / 8) * exp(6 / 8)
    np.testing.assert_allclose(found.reach(-3).astype(float), first)
    np.testing.assert_allclose(found.reach(-2).astype(float), np.maximum(first, leak_at(1 / 8) @ first))


def test_the_remainder_is_bounded_by_its_record_times_its_norm():
    """I - projector has the norm 3/2, and E is under 1 from the first step on."""
    remainders = search(LEAK, [[1, 0]]).remainders
    record = exp(6 / 8) * 3 / 2
    assert [float(remainders[level]) for level in (-3, 0, 2)] == pytest.approx(
        [record * 3 / 2 * exp(-4 * s) for s in (1 / 8, 1, 4)], rel=1e-12, abs=0
    )
    # Here the norm is 2 exp(-s), which is above 1 at s = 1/2 and raises the record.
    remainders = search([[-1, 1], [0, 0]], [[1, 0]]).remainders
    assert float(remainders[1]) == pytest.approx(2 * e * 2 * exp(-1 / 2) * 2 * exp(-2))


def test_a_ratio_is_taken_against_the_largest_mass():
    assert search(LEAK, [[1, 0], [3, 5]])._ratios_above(balls([2, 8])).astype(float).tolist() == [1 / 4, 23 / 4]


def test_a_chord_allows_for_its_sag():
    """The gap 3 v_0 - floor v_2 starts at 3 - floor, and its second derivative 18 lets it sag by 9/4."""
    found, span = search(CHAIN, [[3, 0, 0]]), _Span(mpq(0), 0, balls([1, 1, 1]), balls([7, 3, 1]))
    assert [found._by_chord(span, balls([mpq(3, 4) + by]))[0] for by in (-HAIR, HAIR)] == [True, False]


def test_the_sag_is_taylors_bound_on_the_second_derivative():
    """On [0, 1/8] the k-th derivative of v_0 starts at (-4)^k/2, and v_1 is constant."""
    found, width = search(LEAK, [[1, 0]]), 1 / 8
    terms = 8 * (1 + 1 / 2 + 1 / 8 + 1 / 48)
    rest = 8 / 384 * exp(-1 / 2) * exp(3 / 4)
    # Against state 1 the gap is v_0 - floor, and it is least at the end.
    highest = (1 + exp(-1 / 2)) / 2 - (terms + rest) * width**2 / 8
    span = _Span(mpq(0), -3, balls([1, 1]), found.step(-3) @ balls([1, 1]))
    assert [found._by_chord(span, balls([highest + by]))[0] for by in (-1e-12, 1e-12)] == [True, False]


@pytest.mark.parametrize(("last", "highest"), [(None, 6 / 7), (balls([13, 1]), 1)], ids=["for ever", "to 4"])
def test_the_leading_terms_bound_a_late_span(last, highest):
    """v(s)/s = (3 + 1/s, 1/s). Its sum is least at the end, and its first entry is at most 7/2 from s = 2 on."""
    found, span = search([[0, 3], [0, 0]], [[1, 1]]), _Span(mpq(2), 1, balls([7, 1]), last)
    assert [found._by_terms(span, balls([highest + by]))[0] for by in (-1e-6, 1e-6)] == [True, False]


def test_the_remainder_is_taken_off_the_leading_term():
    """From s = 1 on, v is within r of (1/2, 1), and (1/2 - r)/(1 + r) is all that can be said of v_0/v_1."""
    found, r = search(LEAK, [[1, 0]]), exp(6 / 8) * 9 / 4 * exp(-4)
    span = _Span(mpq(1), 0, balls([1, 1]), None)
    assert [found._by_terms(span, balls([(1 / 2 - r) / (1 + r) + by]))[0] for by in (-1e-6, 1e-6)] == [True, False]


def test_a_slow_chain_starts_with_a_long_step():
    assert [search(exactly(LEAK) * scale, [[1, 0]]).base for scale in (mpq(1, 16), 0)] == [1, 0]


def test_an_infimum_has_ten_digits():
    """v_0/v_1 falls to 1/2."""
    (found,) = LongRun(exactly(LEAK)).infima(lambda: balls([[1, 0]]))
    assert found.contains(enclose(mpq(1, 2)))
    assert float(2 * found.rad()) == pytest.approx(1e-10 / 2, rel=1e-6, abs=0)


def test_a_chain_that_mixes_too_slowly_for_the_precision_asks_for_more():
    with precision(100), pytest.raises(ImpreciseError):
        search(LEAK, [[1, 0]])


def test_the_remainder_is_divided_by_the_time_as_the_leading_terms_are():
    found = search([[0, 3, 0], [0, 0, 0], [0, 0, -4]], [[1, 0, 0]])
    span, r = _Span(mpq(2), 1, balls([7, 1, 0]), None), float(found.remainders[1]) / 2
    assert [found._by_terms(span, balls([(3 - r) / (7 / 2 + r) + by]))[0] for by in (-1e-6, 1e-6)] == [True, False]


def test_the_sag_counts_the_bend_of_the_largest_mass_too():
    """Against state 0 the gap is 1 - floor v_0. It is least at the start, and bends `floor` times as much as v_0."""
    found = search(LEAK, [[0, 1]])
    sag = (8 * (1 + 1 / 2 + 1 / 8 + 1 / 48) + 8 / 384 * exp(1 / 4)) / 8**3
    span = _Span(mpq(0), -3, balls([1, 1]), found.step(-3) @ balls([1, 1]))
    assert [found._by_chord(span, balls([1 / (1 + sag) + by]))[0] for by in (-1e-12, 1e-12)] == [True, False]


def test_an_infimum_at_neither_end_of_time():
    """v_0/v_1 = 1/2 + (3 exp(-2s) - 1)/(4 + 4s) falls below its limit, and turns where exp(2s) = 6s + 9."""
    s = optimize.brentq(lambda s: exp(2 * s) - 6 * s - 9, 1, 2)
    found = LongRun(exactly([[-2, 1, 0], [0, 0, 1], [0, 0, 0]])).infima(lambda: balls([[1, 0, 0], [0, 0, 1]]))
    assert found.astype(float) == pytest.approx([1 / 2 + (3 * exp(-2 * s) - 1) / (4 + 4 * s), 0], rel=1e-9)


def test_each_span_holds_the_masses_at_its_own_two_times(monkeypatch):
    spans, by_chord = [], _Search._by_chord
    monkeypatch.setattr(_Search, "_by_chord", lambda *given: spans.append(given[1]) or by_chord(*given))
    search(LEAK, [[1, 0]]).run()
    assert len(spans) > 3
    for start, level, first, last in spans:
        expected = [(1 + exp(-4 * s)) / 2 for s in (start, start + 2.0**level)]
        assert [float(first[0]), float(last[0])] == pytest.approx(expected, rel=1e-12)


def test_the_precision_that_is_needed_does_not_depend_on_the_unit_of_time():
    plain, slow = (search(exactly(LEAK) / unit, [[1, 0]]).remainders for unit in (1, 2**100))
    assert [level + 100 for level in plain] == list(slow)
