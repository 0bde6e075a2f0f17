"""A statement on one instance, and the rule that turns it into a verdict."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from yaglom.models.verdicts import Comparison, Verdict

type Claims = dict[str, Comparison]
type Hypotheses = dict[str, Comparison | Callable[[], Comparison]]


@dataclass(frozen=True)
class Statement:
    """Named hypotheses, with the conclusions and the constants that mean nothing until those hold.

    A hypothesis that itself needs the ones before it is given as a function, and is left out unless they hold.
    """

    hypotheses: Mapping[str, Comparison | Callable[[], Comparison]]
    conclusions: Callable[[], Claims]
    values: Callable[[], dict[str, Any]] = dict

    def settle_hypotheses(self) -> Claims:
        settled: Claims = {}
        for name, hypothesis in self.hypotheses.items():
            if isinstance(hypothesis, Comparison):
                settled[name] = hypothesis
            elif all_hold(settled):
                settled[name] = hypothesis()
        return settled


def all_hold(claims: Claims) -> bool:
    return all(claim.holds for claim in claims.values())


def verdict_of(hypotheses: Claims, conclusions: Claims) -> Verdict:
    """The first row that fits."""
    table: list[tuple[Claims, bool | None, Verdict]] = [
        (hypotheses, False, "not_applicable"),
        (hypotheses, None, "undecided"),
        (conclusions, False, "violated"),
        (conclusions, None, "undecided"),
    ]
    for claims, truth, verdict in table:
        if any(claim.holds is truth for claim in claims.values()):
            return verdict
    return "holds"
