"""Verdicts, comparisons, exact algebra and the door for arguments."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from gmpy2 import mpq
from scipy import sparse

from tests.chapter.cases.entropy import FLIPS
from tests.chapter.cases.iteration import KILLED
from tests.chapter.cases.mixing import HARRIS
from tests.chapter.harness import HAIR
from yaglom.models.chain import Chain
from yaglom.models.errors import InputError, SizeError
from yaglom.oracle.balls import real, working_bits
from yaglom.oracle.chapter.coefficients import dobrushin_coefficient
from yaglom.oracle.chapter.iteration import drift_iteration
from yaglom.oracle.checks.algebraic import exact_root
from yaglom.oracle.checks.arguments import Door, Scalar
from yaglom.oracle.checks.comparisons import all_of, at_most, below, equal, is_true
from yaglom.oracle.checks.enclosures import exp, log
from yaglom.oracle.checks.exponentials import Term, sum_at_most
from yaglom.oracle.checks.registry import Entry, check, define
from yaglom.oracle.checks.statement import Statement

LABEL = "lem-convergence-drift-iteration"


def decide(build, *arguments):
    return Entry("lem-trial", "lemma", "<Trial>", (), build, Door(build, "lem-trial")).decide(*arguments)


@pytest.mark.parametrize(
    ("hypotheses", "conclusions", "verdict"),
    [
        ([None, False], [False], "not_applicable"),
        ([True, None], [False], "undecided"),
        ([True], [None, False], "violated"),
        ([True], [True, None], "undecided"),
        ([True], [True], "holds"),
    ],
)
def test_verdict_table(hypotheses, conclusions, verdict):
    def claims(truths):
        return {f"claim {number}": is_true(truth) for number, truth in enumerate(truths)}

    assert decide(lambda: Statement(claims(hypotheses), lambda: claims(conclusions))).verdict == verdict


@pytest.mark.parametrize(("gap", "verdict"), [("1e-300", "holds"), ("-1e-300", "violated"), (0, "undecided")])
def test_precision_rises_and_is_put_back(gap, verdict):
    def build(gap: Scalar):
        return Statement({}, lambda: {"exp(log 3) <= 3 + gap": at_most(exp(log(3)), 3 + gap)})

    before = working_bits(), mpmath.mp.prec
    assert decide(build, gap).verdict == verdict
    assert (working_bits(), mpmath.mp.prec) == before


def test_a_comparison_keeps_the_worst_place():
    claim = at_most([[0, 2], [5, 1]], 1)
    assert (claim.holds, claim.place, claim.left, claim.right, claim.slack, claim.failures) == (
        False,
        (1, 0),
        5,
        1,
        -4,
        2,
    )
    assert equal([1, 3, 0], 1).place == (1,)
    assert at_most([0, mpq(1, 2), real(0)], [math.inf, 1, 1]).place == (1,)
    assert all_of(at_most(0, 1), is_true(None), below(2, 2)).left == 2


def test_the_boundary_is_exact():
    assert [at_most(1 + shift, 1).holds for shift in (0, HAIR)] == [True, False]
    assert [below(1 - shift, 1).holds for shift in (0, HAIR)] == [False, True]


def test_no_verdict_rests_on_a_float_or_on_truthiness():
    with pytest.raises(TypeError, match="neither exact nor an enclosure"):
        at_most(0.5, 1)
    for outcome in (at_most(2, 1), check(LABEL, **KILLED)):
        with pytest.raises(TypeError):
            bool(outcome)


def test_algebraic_numbers_are_exact():
    root = exact_root(mpq(2))
    assert (1 + root) * (root - 1) == root**2 / 2 == 1
    assert equal(1 / (1 + root), root - 1).holds
    assert root + HAIR**9 > root > mpq(141, 100)
    assert root < exact_root(2 + HAIR)
    assert exact_root(mpq(8, 27), 3) == mpq(2, 3)
    assert float(abs(1 - root) ** 100) == pytest.approx((math.sqrt(2) - 1) ** 100, rel=1e-12, abs=0)


def test_sums_of_exponentials_cancel_exactly():
    half = Term(mpq(1, 2), mpq(-3))
    assert sum_at_most([half, half], [Term(mpq(1), mpq(-3))]).slack == 0
    assert sum_at_most([half, half], [Term(1 - HAIR, mpq(-3))]).holds is False


@pytest.mark.parametrize(
    "Q",
    [
        np.array([[0.5, 0.25], [0.125, 0.375]], dtype=np.float32),
        [[Fraction(1, 2), "0.25"], [0.125, "3/8"]],
        sparse.csr_array([[0.5, 0.25], [0.125, 0.375]]),
        Chain.from_probabilities(KILLED["Q"]),
        Chain.from_probabilities([["1/2", "1/4", "1/4"], ["1/8", "3/8", "1/2"], [0, 0, 1]]),
    ],
    ids=["array", "mixed", "sparse", "chain", "chain with a cemetery"],
)
def test_every_form_of_a_kernel_gives_the_same_result(Q):
    assert drift_iteration(Q, [1, 0], 0.375, "1/8", 3, mu=np.array([1, 0])) == check(LABEL, **KILLED)


def test_a_conservative_chain_keeps_its_absorbing_state():
    assert dobrushin_coefficient(Chain.from_probabilities([["1/3", "2/3"], [0, 1]])) == mpq(1, 3)


def test_only_floats_are_forgiven_their_rounding():
    rounded = check("thm-aperiodicity", P=[[0.9, 0.1], [0.2, 0.8]], epsilon=0.25, eta=[0.7, 0.3])
    assert rounded.verdict == "holds"
    assert "rounding" in rounded.notes[0]
    exact = check("thm-aperiodicity", P=[[1 - HAIR]], epsilon=0.25, eta=[1])
    assert exact.failed == ["P is a probability kernel"]


def test_lambda_can_be_spelled_as_in_the_text():
    arguments = {name.rstrip("_"): value for name, value in FLIPS.items()}
    assert check("thm-convergence-entropy-to-tv", **arguments).verdict == "holds"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (dict(Q=[[1, 0]]), r"Q must have shape \(n, n\), not \(1, 2\)"),
        (dict(Q=[[1, 0], [1]]), "Q: the rows differ in length"),
        (dict(Q=[[]]), "Q is empty"),
        (dict(V=[1, 0, 0]), "n is 2 in Q"),
        (dict(V=1), "not be a single value"),
        (dict(V=[1, "one"]), r"V\[1\]: 'one' is not a finite number"),
        (dict(V=[1, math.nan]), r"V\[1\]: nan"),
        (dict(r=[1]), "r: .* is not a finite real number"),
        (dict(r=True), "r: True"),
        (dict(n=1.5), "n must be a whole number"),
        (dict(n=-1), "n must be a whole number"),
        (dict(rho=1), r"unknown argument 'rho'; it takes Q, V, r, b, n, \[mu\]"),
        (dict(Q=Chain.from_rates([[0, 1], [1, 0]])), "discrete time"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        check(LABEL, **{**KILLED, **changes})


@pytest.mark.parametrize(
    ("label", "arguments", "message"),
    [
        (LABEL, dict(Q=[[1]], V=[1]), "missing argument r, b, n"),
        ("thm-convergence-conservativ-haris", {}, "did you mean thm-convergence-conservative-harris"),
        ("aperiodic", {}, "did you mean thm-aperiodicity"),
        (7, {}, "lists them all"),
        ("def-tv-lyapunov", {}, "nothing to decide; call .*swarm_moments"),
        ("rem-extinction-inevitable", dict(Q=[[0]], m=1), "missing argument delta: m, delta go together"),
        ("def-qsd", dict(Q=[["1/2", 0], [0, "1/2"]]), "missing argument nu: Q has 2 extreme QSDs"),
        ("thm-phi-irreducibility", dict(Q=[[1]], C=[1], m=1, epsilon=1, eta=[1]), "outside 0 to 0"),
        ("thm-phi-irreducibility", dict(Q=[[1]], C=0, m=1, epsilon=1, eta=[1]), "list of positions"),
        ("thm-phi-irreducibility", dict(Q=[[1]], C=[0, 0], m=1, epsilon=1, eta=[1]), "twice"),
        ("prop-convergence-survival-bound", dict(dead=[[0, 2]], chances=[1], p=0.5), "true or false"),
    ],
)
def test_bad_calls_are_named(label, arguments, message):
    with pytest.raises(InputError, match=message):
        check(label, **arguments)


@pytest.mark.parametrize(
    "changes", [dict(n=10**9), dict(n=100_000), dict(Q=np.zeros((301, 301))), dict(V=np.zeros(10**7))]
)
def test_oversized_checks_are_refused(changes):
    with pytest.raises(SizeError, match="past the limit"):
        check(LABEL, **{**KILLED, **changes})


def test_a_label_cannot_be_taken_twice():
    with pytest.raises(ValueError, match="already implemented"):
        define(LABEL, "lemma", "Another", math.sqrt)


def test_displays_carry_the_verdict_the_constants_and_the_caveat():
    result = check("thm-convergence-conservative-harris", **HARRIS)
    for display in (repr(result), result._repr_html_()):
        assert all(text in display for text in ("holds on this instance", "rho_H = 3/4", "evidence, not a proof"))
    assert "rho_H &lt; 1" in result._repr_html_()
