"""Helpers for tests of your own."""

import json
from typing import Any

from hypothesis.strategies import SearchStrategy

from yaglom.conformance.comparing import abridged
from yaglom.conformance.implementations import as_reply
from yaglom.conformance.messages import encode
from yaglom.conformance.operation import Input
from yaglom.conformance.operations import select
from yaglom.conformance.reports import Conformance, Failure
from yaglom.conformance.runner import conform
from yaglom.models.errors import InputError


def assert_conforms(implementation: Any, **options: Any) -> Conformance:
    """Run `conform`, and raise an `AssertionError` that holds the report unless it passed."""
    __tracebackhide__ = True
    report = conform(implementation, **options)
    if not report.passed:
        raise AssertionError(f"the implementation does not conform\n\n{report}")
    return report


def assert_correct(op: str, input: Input, output: Any) -> None:
    """Hold one output against the oracle, as the kit would. The input may hold a `Chain`."""
    __tracebackhide__ = True
    (operation,) = select(op)
    text = operation.checked(input)
    if mismatch := operation.mismatch(text, as_reply(output)):
        reason, expected, got = mismatch
        raise AssertionError(Failure(operation, False, "", "", text, reason, expected, abridged(got), "").explain())


def inputs(op: str, *, extreme: bool = False) -> SearchStrategy[Input]:
    """The kit's own strategy for an operation, with each input as an implementation receives it."""
    if (strategy := select(op)[0].generated(extreme)) is None:
        raise InputError(f"{op} has only fixed {'extreme' if extreme else 'ordinary'} cases")
    return strategy.map(lambda given: json.loads(encode(given)))
