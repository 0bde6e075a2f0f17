"""A true statement is never violated, however its instance is disturbed. A missing hypothesis would show here."""

import numpy as np
import pytest

from tests.chapter.cases import (
    composition,
    entropy,
    iteration,
    mixing,
    motion,
    observables,
    pitfalls,
    quasi_stationarity,
)
from tests.chapter.strategies import exactly
from yaglom.models.errors import InputError
from yaglom.oracle.checks.registry import check

TOPICS = (composition, entropy, iteration, mixing, motion, observables, pitfalls, quasi_stationarity)


def disturbances(value):
    if value is not None:
        numbers = np.asarray(exactly(np.asarray(value, dtype=object) if np.ndim(value) else [value]))
        for changed in (0 * numbers, -numbers, 2 * numbers, numbers / 3, numbers - 1, numbers[::-1], numbers.T):
            yield changed if np.ndim(value) else changed[0]
    yield from (None, [], "text")


@pytest.mark.parametrize("cases", [cases for topic in TOPICS for cases in topic.CASES], ids=lambda cases: cases.label)
def test_a_disturbed_instance_is_refused_or_judged_but_never_violated(cases):
    verdicts = set()
    broken = ({**cases.example, **changes} for changes in cases.breaks.values())
    for instance in (cases.example, *(tight.arguments for tight in cases.tight), *broken):
        for name, value in instance.items():
            for changed in disturbances(value):
                try:
                    result = check(cases.label, **{**instance, name: changed})
                except InputError:
                    continue
                assert result.verdict in ("holds", "not_applicable"), (name, changed, result)
                verdicts.add(result.verdict)
    assert verdicts == {"holds", "not_applicable"}
