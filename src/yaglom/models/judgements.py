"""The oracle's finding on an answer that was computed elsewhere."""

from dataclasses import dataclass
from typing import Any

import mpmath

from yaglom.models.display import Displayed, Table
from yaglom.models.rationals import Rational, approximately
from yaglom.models.results import QSD


@dataclass(frozen=True, eq=False, repr=False)
class Judgement(Displayed):
    """`verdict` is "holds", "violated", or "undecided" when an error is too near the tolerance to call.

    Errors are relative, and None for what was not claimed. `reference` is the true QSD, or None if the chain has none.
    """

    verdict: str
    tolerance: Rational
    rate_error: Any
    distribution_error: Any
    worst_state: Any
    reference: QSD | None

    @property
    def worst_error(self) -> Any:
        return max((error for error in (self.rate_error, self.distribution_error) if error is not None), default=None)

    def _footnote(self) -> str:
        return f"at a relative tolerance of {approximately(self.tolerance)}"

    def _tables(self) -> list[Table]:
        facts = [["verdict", self.verdict if self.reference else f"{self.verdict}: the chain has no QSD"]]
        if self.reference and self.rate_error is not None:
            facts.append(["true rate", self.reference.quantity("decay_rate").text(10)])
            facts.append(["error of the rate", mpmath.nstr(mpmath.mpf(self.rate_error), 2)])
        if self.distribution_error is not None:
            error = mpmath.nstr(mpmath.mpf(self.distribution_error), 2)
            facts.append(["error of the law", f"{error}, at state {self.worst_state}"])
        return [Table([], facts)]
