"""The two ways to settle a claim at every point of a segment: bisection, and the roots of a polynomial."""

import pytest
from gmpy2 import mpq

from tests.chapter.strategies import exactly
from yaglom.models.formulas import read_formula
from yaglom.oracle import check
from yaglom.oracle.balls import Real, precision
from yaglom.oracle.chapter.germs import line
from yaglom.oracle.chapter.segments import Segment, _ball_is_positive, _by_bisection


@pytest.mark.parametrize(
    ("function", "answer"),
    [
        pytest.param(lambda y: (y - 2) * (y - 2) + Real("1e-4"), True, id="clear only on short pieces"),
        pytest.param(lambda y: (y - Real("2.5")) * (y - Real("2.5")) - Real("1e-8"), False, id="a narrow dip"),
        pytest.param(lambda y: Real("2.718281828459045235") - y, False, id="false only at the very end"),
        pytest.param(lambda y: (y - 2) * (y - 2), None, id="a tie"),
    ],
)
def test_bisection_on_the_sign_of_a_function_of_y_from_one_to_e(function, answer):
    with precision(128):
        assert _by_bisection(lambda growth: _ball_is_positive(function(growth(mpq(1))))) is answer


@pytest.mark.parametrize(
    ("roots", "answer"), [([1], False), ([1, 1], True), ([1, 1, 1], False), ([2], True), ([1, 1, 2], True)]
)
def test_a_polynomial_changes_sign_only_at_a_root_of_odd_order_on_the_segment(roots, answer):
    """Its variable runs from 0 to e - 1."""
    segment = Segment({"kappa": read_formula("1 + p")}, {"p": mpq(1)}, exactly([1]))
    polynomial = line(1, 0)
    for root in roots:
        polynomial *= line(root, -1)
    with precision(128):
        assert segment._is_positive(polynomial) is answer
        assert segment._is_positive(-1 * polynomial) is False


@pytest.mark.parametrize(
    ("bound", "verdict"),
    [
        (dict(L="0.7311"), "holds"),
        (dict(L="0.7310"), "not_applicable"),
        (dict(L_1="0.25"), "holds"),
        (dict(L_1="0.2499"), "not_applicable"),
    ],
    ids=str,
)
def test_the_constants_of_a_logistic_slope(bound, verdict):
    """Dg = p/(1 + p) rises to e/(1 + e) = 0.73106, and is steepest at p = 1, with the slope 1/4."""
    assert check("thm-error-propagation", kappa=["1 + p"], P={"p": 1}, u=[1], **bound).verdict == verdict
