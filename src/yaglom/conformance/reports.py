"""What a run found, as text and as JSON."""

import json
import re
import shlex
import textwrap
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from yaglom.conformance.operation import Operation
from yaglom.formats.wording import counted
from yaglom.models.display import Table, printable, table_text

DEFAULT_TIMEOUT = 15
_LINE_WIDTH = 600
_LOG_LINES = 12
_OTHER_FAILURES = 5


@dataclass(frozen=True, eq=False)
class Failure:
    """One input that got a wrong answer, or none. `case` names a fixed case, and is None for a generated one.

    `text` is the input as it was sent, and `log` the end of the program's standard error, or a traceback.
    """

    operation: Operation
    extreme: bool
    case: str | None
    exposes: str
    text: str
    reason: str
    expected: Any
    got: Any
    log: str

    @property
    def title(self) -> str:
        origin = "generated input" if self.case is None else f"case {self.case}" if self.case else "given input"
        return f"{self.operation.name}, {'extreme ' * self.extreme}{origin}"

    def explain(self, repeat: str = "") -> str:
        """Several lines, in which the subject's own words cannot steer a terminal."""
        facts = {
            "exposes": self.exposes,
            "input": _cut(self.text, 4 * _LINE_WIDTH if self.case is None else _LINE_WIDTH),
            "expected": _cut(_rough(self.expected)) if self.expected is not None else "",
            "got": _cut(_rough(self.got)) if self.expected is not None or self.got is not None else "",
            "tolerance": self.operation.rule if self.expected is not None else "",
            "statement": self.operation.statement,
            "repeat": repeat,
        }
        lines = [f"{self.title}: {self.reason}", *(f"  {name:<10} {fact}" for name, fact in facts.items() if fact)]
        if self.log.strip():
            lines += ["  stderr", *(f"    | {line}" for line in self.log.rstrip().splitlines()[-_LOG_LINES:])]
        return "\n".join(map(printable, lines))


def _rough(value: Any) -> str:
    """Like JSON, but with bare numbers, so that what was expected and what came can be compared by eye."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_rough(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_rough, value)) + "]"
    if isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?([eE][+-]?\d{1,5})?", value):
        return f"{Decimal(value):.12g}"
    return json.dumps(value)


def _cut(text: str, width: int = _LINE_WIDTH) -> str:
    return text if len(text) <= width else f"{text[:width]}... ({len(text):,} characters)"


@dataclass(eq=False)
class Section:
    """The ordinary or the extreme cases of one operation.

    It `is_too_slow` once time has run out on a large chain. That is a failure, and later ones are `too_large`.
    """

    operation: Operation
    extreme: bool
    tested: int = 0
    declined: int = 0
    not_run: int = 0
    too_large: int = 0
    is_too_slow: bool = False
    timed_out: bool = False
    seconds: float = 0
    failures: list[Failure] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return "extreme" if self.extreme else "ordinary"

    @property
    def status(self) -> str:
        return "failed" if self.failures else "passed" if self.tested else "not run" if self.not_run else "unsupported"

    def __str__(self) -> str:
        if not self.tested:
            return self.status
        tally = f"FAILED {len(self.failures)} of {self.tested}" if self.failures else f"{self.tested} passed"
        others = {"declined": self.declined, "too large": self.too_large, "not run": self.not_run}
        return ", ".join([tally, *(f"{count} {name}" for name, count in others.items() if count)])


@dataclass(frozen=True, eq=False, repr=False)
class Conformance:
    """The result of `conform`. `stopped` says why the run ended early, if it did."""

    sections: list[Section]
    command: tuple[str, ...]
    seed: int
    timeout: float
    stopped: str

    @property
    def tested(self) -> int:
        return sum(section.tested for section in self.sections)

    @property
    def failures(self) -> list[Failure]:
        """The ordinary ones first, and in each section the smallest input first."""
        return [failure for section in self.sections for failure in section.failures]

    @property
    def passed(self) -> bool:
        """Whether something was tested, and nothing failed."""
        return bool(self.tested) and not self.failures

    @property
    def unsupported(self) -> list[str]:
        """The operations of which every case was declined."""
        return [name for name, row in self._rows().items() if all(part.status == "unsupported" for part in row)]

    @property
    def summary(self) -> str:
        if not self.tested:
            return "FAILED: nothing was tested, because every case was declined as unsupported"
        if self.passed:
            unsupported = self.unsupported
            declined = sum(part.declined for part in self.sections if part.operation.name not in unsupported)
            cases = f"{counted(self.tested, 'case')} with seed {self.seed}"
            cases += f", and {declined} declined" * bool(declined)
            return f"PASSED: {cases}. This is evidence, not a proof."
        extreme = sum(failure.extreme for failure in self.failures)
        kinds = f"{len(self.failures) - extreme} ordinary and {extreme} extreme"
        ending = f"; stopped early, because {self.stopped}" * bool(self.stopped)
        return f"FAILED: {kinds}, of {counted(self.tested, 'case')} with seed {self.seed}{ending}"

    def repeat(self, failure: Failure) -> str:
        """A command that asks exactly this input again, or for Python functions, a call."""
        name, (option, value) = (
            failure.operation.name,
            ("case", failure.case) if failure.case else ("input", failure.text),
        )
        if not self.command:
            return (
                f"conform(implementation, only={name!r}, {option}={value!r}{f', seed={self.seed}' * bool(self.seed)})"
            )
        words = ["yaglom", "conform", "--only", name, f"--{option}", value]
        words += ["--seed", str(self.seed)] * bool(self.seed)
        words += ["--timeout", f"{self.timeout:g}"] * (self.timeout != DEFAULT_TIMEOUT)
        return shlex.join([*words, "--", *self.command])

    def explain(self, section: Section) -> str:
        """A section's smallest failure in full, and a line for each of the next few."""
        first, *others = section.failures
        lines = [first.explain(self.repeat(first))]
        lines += [
            printable(f"  also       {other.case or 'generated'}: {other.reason}") for other in others[:_OTHER_FAILURES]
        ]
        return "\n".join(lines + [f"  and {len(others) - _OTHER_FAILURES} more"] * (len(others) > _OTHER_FAILURES))

    def to_json(self) -> dict[str, Any]:
        counts = ("status", "tested", "declined", "too_large", "not_run")
        return {
            "passed": self.passed,
            "summary": self.summary,
            "seed": self.seed,
            "operations": {
                name: {
                    part.kind: {key: getattr(part, key) for key in counts} | {"failed": len(part.failures)}
                    for part in row
                }
                for name, row in self._rows().items()
            },
            "unsupported": self.unsupported,
            "failures": [self._failure_json(failure) for failure in self.failures],
        }

    def _failure_json(self, failure: Failure) -> dict[str, Any]:
        return {
            "op": failure.operation.name,
            "reason": failure.reason,
            "input": json.loads(failure.text),
            **{key: getattr(failure, key) for key in ("expected", "got", "extreme", "case", "exposes")},
            "statement": failure.operation.statement,
            "repeat": self.repeat(failure),
            "stderr": failure.log,
        }

    def _rows(self) -> dict[str, list[Section]]:
        rows: dict[str, list[Section]] = {}
        for section in self.sections:
            rows.setdefault(section.operation.name, []).append(section)
        return rows

    def __repr__(self) -> str:
        kinds, unsupported = list(dict.fromkeys(section.kind for section in self.sections)), self.unsupported
        cells = {name: {part.kind: str(part) for part in row} for name, row in self._rows().items()}
        rows = [
            [name, *(row.get(kind, "") for kind in kinds)] for name, row in cells.items() if name not in unsupported
        ]
        blocks = [self.explain(section) for section in self.sections if section.failures]
        blocks += ["\n".join(table_text(Table(["operation", *kinds], rows)))] * bool(rows)
        blocks += [textwrap.fill(f"unsupported: {', '.join(unsupported)}", 100, subsequent_indent="  ")] * bool(
            unsupported
        )
        return "\n\n".join([*blocks, self.summary])
