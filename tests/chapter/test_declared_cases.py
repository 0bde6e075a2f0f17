"""Runs what each label declares in `tests/chapter/cases`."""

import json
from collections import Counter

import pytest
from hypothesis import given, settings

from tests.chapter.harness import all_cases
from yaglom.oracle.checks.registry import check

CASES = all_cases()
each_label = pytest.mark.parametrize("cases", CASES, ids=lambda cases: cases.label)


def declared_claims(cases):
    """The names of the hypotheses and of the conclusions on the instances that a label declares."""
    results = [check(cases.label, **arguments) for arguments in (cases.example, *(t.arguments for t in cases.tight))]
    return {name for r in results for name in r.hypotheses}, {name for r in results for name in r.conclusions}


@each_label
def test_holds_on_drawn_instances(cases):
    verdicts, hypotheses, conclusions = Counter(), set(), set()

    # `draws` is a share of the profile's 100 examples, so that a longer profile lengthens every test.
    @settings(max_examples=cases.draws * settings.default.max_examples // 100)
    @given(cases.strategy)
    def run(arguments):
        result = check(cases.label, **arguments)
        assert result.verdict in ("holds", "not_applicable"), result
        verdicts[result.verdict] += 1
        hypotheses.update(result.hypotheses)
        conclusions.update(result.conclusions)

    run()
    assert verdicts["holds"] >= max(10, 0.9 * verdicts.total()), f"too few instances were applicable: {verdicts}"
    assert hypotheses <= {*cases.breaks, *cases.inseparable}
    assert declared_claims(cases)[1] <= conclusions, "the strategy never reaches a conclusion"


@each_label
def test_example_holds_and_can_be_shown(cases):
    result = check(cases.label, **cases.example)
    assert result.verdict == "holds", result
    assert result.conclusions
    assert json.loads(json.dumps(result.to_json()))["verdict"] == "holds"
    assert all(name in repr(result) for name in result.conclusions)


@each_label
def test_nothing_is_left_undeclared(cases):
    assert declared_claims(cases)[0] <= {*cases.breaks, *cases.inseparable}
    assert not set(cases.breaks) & set(cases.inseparable)
    assert all(cases.inseparable.values())
    assert bool(cases.tight) != bool(cases.never_tight)


@pytest.mark.parametrize(
    ("label", "tight"),
    [pytest.param(cases.label, t, id=f"{cases.label}: {t.claim}") for cases in CASES for t in cases.tight],
)
def test_tight_instance_holds_with_no_slack(label, tight):
    result = check(label, **tight.arguments)
    assert result.verdict == "holds", result
    assert {**result.hypotheses, **result.conclusions}[tight.claim].slack == 0, result
    if tight.past is not None:
        assert check(label, **{**tight.arguments, **tight.past}).verdict == "not_applicable"


@pytest.mark.parametrize(
    ("cases", "hypothesis"),
    [pytest.param(cases, name, id=f"{cases.label}: {name}") for cases in CASES for name in cases.breaks],
)
def test_hypothesis_can_fail_alone(cases, hypothesis):
    result = check(cases.label, **{**cases.example, **cases.breaks[hypothesis]})
    assert (result.verdict, result.failed) == ("not_applicable", [hypothesis]), result
    assert not result.conclusions
