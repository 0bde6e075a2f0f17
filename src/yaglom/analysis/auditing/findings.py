"""What an audit found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from yaglom.analysis.auditing.claims import Kind, Place, Tally
from yaglom.analysis.auditing.rounding import Rounding
from yaglom.models.display import Displayed, Table
from yaglom.models.verdicts import Verdict

# The trace's own name for what a claim needs.
_FIELDS = {
    "y": "after_cloning",
    "w": "after_cloning",
    "U": "potential",
    "D": "domain",
    "alive": "domain or alive",
    "alive_after": "domain or alive",
    "previous_step": "consecutive steps",
}
_KINDS = {"pathwise": "path-wise", "expectation": "in expectation"}


@dataclass(frozen=True, eq=False, repr=False)
class Finding:
    """The verdict on one statement of the chapter, or on one `step-` rule, with the `claims` that it rests on."""

    label: str
    claims: tuple[Tally, ...]
    diagnosis: str | None = None

    @property
    def _failed(self) -> list[Tally]:
        first_steps = {tally: tally.first.step for tally in self.claims if tally.first}
        return sorted(first_steps, key=first_steps.__getitem__)

    @property
    def verdict(self) -> Verdict:
        if any(tally.claim.role != "hypothesis" for tally in self._failed):
            return "violated"
        if self._failed or any(tally.excluded for tally in self.claims):
            return "not_applicable"
        return "undecided" if self.needs else "holds" if self._is_tested else "not_applicable"

    @property
    def _is_tested(self) -> bool:
        return any(tally.checked for tally in self.claims)

    @property
    def count(self) -> int:
        """The failures of hypotheses, conclusions and rules. An alarm in expectation counts once."""
        return sum(tally.failures for tally in self.claims)

    @property
    def first(self) -> Place | None:
        return self._failed[0].first if self._failed else None

    @property
    def kind(self) -> Kind:
        """That of the first claim to fail. If none does, "expectation" if any claim rests on a statistical test."""
        kinds = [tally.claim.kind for tally in self._failed[:1] or self.claims]
        return "expectation" if "expectation" in kinds else "pathwise"

    @property
    def is_wrong(self) -> bool:
        """Whether something failed that cannot fail in a faultless run."""
        return any(not tally.claim.may_fail for tally in self._failed)

    @property
    def needs(self) -> list[str]:
        """What the trace lacks for the claims that could not be checked at all."""
        unchecked = (tally for tally in self.claims if not tally.checked and not tally.claim.is_optional)
        lacking = (need for tally in unchecked for need in tally.missing)
        return list(dict.fromkeys(_FIELDS.get(need, need.removeprefix("recorded.")) for need in lacking))

    @property
    def details(self) -> list[str]:
        lines = [_failure(tally) for tally in self.claims if tally.failures or tally.excused]
        lines += [self.diagnosis] if self.diagnosis else []
        lines += dict.fromkeys(tally.excluded for tally in self.claims if tally.excluded)
        lines += [f"needs {', '.join(self.needs)}"] * bool(self.needs)
        return lines or ["the run has no case that can be tested"] * (not self._is_tested)

    def to_json(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "verdict": self.verdict,
            "count": self.count,
            "first": self.first and self.first._asdict(),
            "kind": self.kind,
            "wrong": self.is_wrong,
            "details": self.details,
            "needs": self.needs,
            "claims": [_tally_json(tally) for tally in self.claims],
        }

    def __repr__(self) -> str:
        return "\n  ".join([f"{self.label}: {self.verdict}", *self.details])


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Displayed):
    """`audit[label]` is one of the `findings`. Faults come first."""

    findings: Sequence[Finding]
    steps: int
    walkers: int
    rounding: Rounding
    false_alarm: float
    notes: tuple[str, ...]

    def __getitem__(self, label: str) -> Finding:
        return {finding.label: finding for finding in self.findings}[label]

    @property
    def passed(self) -> bool:
        return not any(finding.is_wrong for finding in self.findings)

    def to_json(self) -> dict[str, Any]:
        return {
            "findings": [finding.to_json() for finding in self.findings],
            "passed": self.passed,
            "steps": self.steps,
            "walkers": self.walkers,
            "rounding": f"{self.rounding.relative:g}",
            "false_alarm": f"{self.false_alarm:g}",
            "notes": self._notes(),
        }

    def _notes(self) -> list[str]:
        return [
            *self.notes,
            f"Rounding allowed for: {self.rounding.relative:g}, relative ({self.rounding.reason}).",
            f"The tests in expectation fault a right run with a chance of at most {self.false_alarm:g} in all.",
            "A check on one run is evidence, not a proof.",
        ]

    def _footnote(self) -> str:
        wrong = sum(finding.is_wrong for finding in self.findings)
        unchecked = sum(bool(finding.needs) for finding in self.findings)
        outcome = f"faults under {wrong} of {len(self.findings)} labels" if wrong else "no fault found"
        return f"{self.steps:,} steps of {self.walkers:,} walkers: {outcome}" + (
            f"; the trace is too sparse to check {unchecked} in full" * bool(unchecked)
        )

    def _tables(self) -> list[Table]:
        rows = [
            [f.label, f.verdict, "FAULT" * f.is_wrong, f"{f.count:,}" * bool(f.count), _spell(f.first)]
            for f in self.findings
        ]
        details = [
            [text] for f in self.findings if f.details for text in (f"{f.label}:", *(f"  {line}" for line in f.details))
        ]
        return [
            Table(["label", "verdict", "", "count", "first"], rows),
            Table([], [[""], *details, *[[""]] * bool(details), *([note] for note in self._notes())]),
        ]


def _spell(place: Place | None) -> str:
    return "" if place is None else f"step {place.step}" + f", walker {place.walker}" * (place.walker is not None)


def _failure(tally: Tally) -> str:
    claim = tally.claim
    head, total = f'{claim.role} "{claim.text}" ({_KINDS[claim.kind]})', f"{tally.checked:,} {claim.unit}"
    if claim.kind == "expectation":
        return f"{head} is rejected " + (f"from {_spell(tally.first)} on" if tally.first else "too, as it may be")
    worst = "" if tally.worst_ratio is None else f", by a factor of up to {tally.worst_ratio:.3g}"
    parts = [f"fails for {tally.failures:,} of {total}{worst}"] * bool(tally.failures)
    parts += [f"is false in {tally.excused:,} of {total} where a hypothesis fails"] * bool(tally.excused)
    return f"{head} {', and '.join(parts)}" + "; a faultless run can do this" * claim.may_fail


def _tally_json(tally: Tally) -> dict[str, Any]:
    return {
        "claim": tally.claim.text,
        **{name: getattr(tally.claim, name) for name in ("role", "kind", "unit")},
        **{name: getattr(tally, name) for name in ("checked", "failures", "excused")},
        "first": tally.first and tally.first._asdict(),
        "worst_ratio": tally.worst_ratio and f"{tally.worst_ratio:.10g}",
    }
