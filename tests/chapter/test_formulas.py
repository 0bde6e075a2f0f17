"""Formulas as data, and the two independent ways to differentiate them."""

import pytest
from gmpy2 import mpq
from hypothesis import given, settings

from tests.chapter.formula_strategies import points, signed_formulas
from yaglom.models.errors import InputError, SizeError
from yaglom.models.formulas import read_formula
from yaglom.oracle.chapter.declarations import gradients_at
from yaglom.oracle.chapter.germs import derivatives, line, slope


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 - 2 - 3", -4),
        ("12/2/3", 2),
        ("-p^2", -9),
        ("2^3^2", 512),
        ("p**-2 * 18", 2),
        ("0.1 + .2e1*p", mpq(61, 10)),
        ("(1 + p)/(1 - p) - 1/p", mpq(-7, 3)),
        ("(1 + p)^(-2)", mpq(1, 16)),
        ("0^0", 1),
        ("1e-400*p", mpq(3, 10**400)),
    ],
)
def test_text_is_read_with_the_usual_precedence(text, value):
    assert read_formula(text).at({"p": mpq(3)}) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "at character 1, not the end"),
        ("2 p", "at character 3, not 'p'"),
        ("(p + 1", r"expected '\)' at character 7"),
        ("p + $", r"at character 5, not '\$'"),
        ("exp(p)", "is not arithmetic"),
        ("p^0.5", "not a whole number"),
        ("2^p", "not a whole number"),
        ("1/(p - p)", "divides by zero"),
        ("(" * 3000 + "p" + ")" * 3000, "nested too deeply"),
        (None, "not a finite real number"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_text_is_named(text, message):
    with pytest.raises(InputError, match=f"^rate: .*{message}"):
        read_formula(text, "rate")


@pytest.mark.parametrize("text", ["p^1000", "(p^100)^100", "((9^200)^200)^200", "p + " * 9000 + "p"], ids=range(4))
def test_oversized_formulas_are_refused(text):
    with pytest.raises(SizeError):
        read_formula(text)


def test_a_parameter_without_a_value_is_named():
    with pytest.raises(InputError, match="uses h, which has no value; the parameters are gamma"):
        read_formula("gamma*h").at({"gamma": mpq(1)})


@settings(max_examples=50)
@given(signed_formulas, points)
def test_the_rules_of_calculus_agree_with_difference_quotients(text, P):
    formula = read_formula(text)
    assert list(gradients_at(formula, P)) == list(derivatives(formula.at, P))
    assert read_formula(repr(formula)).at(P) == formula.at(P)


def test_germs_are_ordered_just_after_zero():
    t = line(0, 1)
    assert 0 < t**2 < t / 10**60 < mpq(1, 10**90)
    assert slope(min(1 + t, 1 - 2 * t, 2 - 9 * t)) == -2
