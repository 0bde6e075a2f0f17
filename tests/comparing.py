"""Relative errors between results, entry by entry and at any size."""

from fractions import Fraction

import mpmath
import numpy as np

from yaglom import AccuracyError, NoLimitError, NoQSDError, SeveralQSDsError, fast, oracle
from yaglom.models.rationals import exact

TOLERANCE = 1e-10
# A value this far from 1 moves by more than the tolerance when a rate is rounded, so only its logarithm is promised.
LARGEST_LOG = 1e4


def worst_error(found, true):
    """The largest relative error of one quantity. Zeros and infinities must match exactly."""
    logs, true_logs = np.ravel(found.rough_logs()), np.ravel(true.rough_logs())
    assert logs.shape == true_logs.shape
    worst = 0.0
    for log, true_log, text, true_text in zip(logs, true_logs, found.texts(17), true.texts(17), strict=True):
        if not (np.isfinite(log) and np.isfinite(true_log)):
            worst = max(worst, 0 if log == true_log else np.inf)
        elif abs(true_log) > LARGEST_LOG:
            worst = max(worst, abs(log / true_log - 1))
        else:
            worst = max(worst, abs(float(mpmath.mpf(text) / mpmath.mpf(true_text) - 1)))
    return worst


def assert_agree(found, true):
    """A fast result against the oracle's: every number, and everything else that they hold."""
    assert type(found) is type(true)
    for name, value in vars(true).items():
        if name not in ("numbers", "digits"):
            assert getattr(found, name) == value, name
    assert found.numbers.keys() == true.numbers.keys()
    for name, numbers in true.numbers.items():
        if name == "decay_rate" and true.decay_rate < 0:
            assert abs(found.decay_rate / true.decay_rate - 1) < TOLERANCE
        else:
            assert worst_error(found.numbers[name], numbers) < TOLERANCE, name


def _outcome(function, *arguments):
    try:
        return function(*arguments)
    except (NoLimitError, NoQSDError, SeveralQSDsError) as error:
        return error


def ask_both(name, *arguments):
    """Fail unless both paths give the same numbers, or the same reason for having none, or the fast one declines."""
    try:
        found = _outcome(getattr(fast, name), *arguments)
    except AccuracyError:
        return "declined"
    true = _outcome(getattr(oracle, name), *arguments)
    if isinstance(true, NoLimitError) and not isinstance(found, Exception):
        # A cycle smaller than the tolerance is invisible to floats, so the law must then be right at any late time.
        late = oracle.evolve(*arguments, 10**200).distribution.astype(float)
        np.testing.assert_allclose(found.distribution, late, rtol=2e-10, atol=1e-300)
        return "faint cycle"
    if isinstance(true, Exception):
        assert type(found) is type(true)
        assert str(found) == str(true)
        return "no answer"
    for one, other in zip(found, true, strict=True) if isinstance(true, list) else [(found, true)]:
        assert_agree(one, other)
    return "answered"


def fraction(value):
    """A float, a string or an mpf as an exact `Fraction`."""
    rational = exact(value)
    return Fraction(int(rational.numerator), int(rational.denominator))


def is_close(value, expected, tolerance=TOLERANCE):
    return abs(fraction(value) - fraction(expected)) <= fraction(tolerance) * abs(fraction(expected))


def all_close(values, expected, tolerance=TOLERANCE):
    return all(is_close(a, b, tolerance) for a, b in zip(values, expected, strict=True))
