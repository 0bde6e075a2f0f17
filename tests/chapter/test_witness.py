"""The helpers of the manual's examples, which must fail on a wrong example."""

import pytest

from tests.chapter.harness import HAIR
from yaglom import oracle
from yaglom.models.errors import InputError
from yaglom.witness import agree, attained, breaks, holds, number

LABEL, LAZY = "thm-aperiodicity", dict(P=[["3/4", "1/4"], ["1/4", "3/4"]], eta=["1/2", "1/2"])


def test_a_statement_that_holds_is_shown_with_its_sides(capsys):
    assert not attained(holds(LABEL, **LAZY, epsilon="1/3"))
    assert "contracts by 1 - epsilon   (1/2 <= 2/3)" in capsys.readouterr().out
    assert attained(holds(LABEL, **LAZY, epsilon="1/2"))
    with pytest.raises(AssertionError, match="not_applicable"):
        holds(LABEL, **LAZY, epsilon="2/3")


def test_one_hypothesis_must_fail_and_take_a_conclusion_with_it():
    assert breaks(LABEL, **LAZY, epsilon="2/3") == ("1/2", "1/3")
    for wrong, message in (
        (dict(epsilon="1/2"), "holds on this instance"),
        (dict(epsilon=0), "no conclusion is false"),
        (dict(epsilon=1, eta=[1, 1]), "eta is a probability; P >= epsilon eta"),
    ):
        with pytest.raises(AssertionError, match=message):
            breaks(LABEL, **LAZY | wrong)


def test_the_two_paths_must_share_nine_digits():
    agree(lambda side: side.dobrushin_coefficient(LAZY["P"]) if side is oracle else 0.5)
    with pytest.raises(AssertionError):
        agree(lambda side: [1, 1 + 1e-8 * (side is oracle)])
    assert number([[HAIR, 2, "1/4"]]).tolist() == [[1e-60, 2, 0.25]]


@pytest.mark.parametrize("compute", [lambda side: float("nan"), lambda side: 1 if side is oracle else [1, 1]])
def test_no_agreement_rests_on_nan_or_on_broadcasting(compute):
    with pytest.raises(AssertionError):
        agree(compute)


def test_nothing_is_attained_where_the_statement_does_not_apply():
    assert not attained(oracle.check(LABEL, **LAZY, epsilon="2/3"))


def test_a_conclusion_that_does_not_exist_is_named():
    with pytest.raises(InputError, match=r"no conclusion 'no period'.*there are no cyclic classes"):
        holds(LABEL, "no period", **LAZY, epsilon="1/2")
