"""What a run found."""

from dataclasses import dataclass, field
from typing import Any

from yaglom.conformance.operation import Operation


@dataclass(frozen=True, eq=False)
class Failure:
    """One input that got a wrong answer, or none. `case` names a fixed case, and is None for a generated one."""

    operation: Operation
    extreme: bool
    case: str | None
    exposes: str
    text: str
    reason: str
    expected: Any
    got: Any
    log: str


@dataclass(eq=False)
class Section:
    """The ordinary or the extreme cases of one operation."""

    operation: Operation
    extreme: bool
    tested: int = 0
    declined: int = 0
    not_run: int = 0
    timed_out: bool = False
    seconds: float = 0
    failures: list[Failure] = field(default_factory=list)


@dataclass(frozen=True, eq=False, repr=False)
class Conformance:
    sections: list[Section]
    command: tuple[str, ...]
    seed: int
    timeout: float
    stopped: str

    @property
    def failures(self) -> list[Failure]:
        return [failure for section in self.sections for failure in section.failures]

    @property
    def passed(self) -> bool:
        return any(section.tested for section in self.sections) and not self.failures
