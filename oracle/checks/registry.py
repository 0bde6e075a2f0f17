"""The one list of labelled statements, which feeds the commands, the docs and the tests."""

import difflib
import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from yaglom.models.errors import InputError
from yaglom.models.rationals import brief
from yaglom.models.verdicts import CheckResult, Kind
from yaglom.oracle.balls import precision
from yaglom.oracle.checks.arguments import Door
from yaglom.oracle.checks.enclosures import reported
from yaglom.oracle.checks.limits import PRECISIONS
from yaglom.oracle.checks.statement import Claims, Statement, all_hold, verdict_of

_PACKAGES = ("yaglom.oracle.chapter", "yaglom.oracle.note")
type Implementation = str | Callable[..., Any]


@dataclass(frozen=True)
class Entry:
    """A labelled item of a text. `build` and `door` are None if there is nothing to decide, as for most definitions."""

    label: str
    kind: Kind
    title: str
    implemented_by: tuple[str, ...]
    build: Callable[..., Statement] | None = None
    door: Door | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "kind": self.kind,
            "title": self.title,
            "implemented_by": list(self.implemented_by),
            "checkable": self.build is not None,
            "summary": inspect.getdoc(self.build or pkgutil.resolve_name(self.implemented_by[0])) or self.title,
            "arguments": self.door.required if self.door else [],
            "optional_arguments": self.door.optional if self.door else [],
        }

    def bind(self, /, *positional: Any, **named: Any) -> tuple[Callable[[], Statement], tuple[str, ...]]:
        """What builds the statement on an instance at the working precision, and notes on how that was read."""
        if self.build is None or self.door is None:
            raise InputError(f"{self.label} has nothing to decide; call {' or '.join(self.implemented_by)}")
        arguments, notes = self.door.read(positional, named)
        return functools.partial(self.build, **arguments), notes

    def decide(self, /, *positional: Any, **named: Any) -> CheckResult:
        """Check the statement on an instance, raising the precision while a claim is unsettled."""
        build, notes = self.bind(*positional, **named)
        for bits in PRECISIONS:
            with precision(bits):
                instance = build()
                hypotheses = instance.settle_hypotheses()
                conclusions = instance.conclusions() if all_hold(hypotheses) else {}
                values = reported(instance.values()) if all_hold(hypotheses) else {}
            verdict = verdict_of(hypotheses, conclusions)
            if verdict != "undecided":
                break
        return CheckResult(self.label, self.title, verdict, hypotheses, conclusions, values, notes)


_entries: dict[str, Entry] = {}


def _add(entry: Entry) -> Entry:
    known = _entries.get(entry.label, entry)
    if known.implemented_by != entry.implemented_by:
        raise ValueError(f"{entry.label} is already implemented by {known.implemented_by[0]}")
    _entries[entry.label] = entry
    return entry


def _dotted(implementations: Iterable[Implementation]) -> tuple[str, ...]:
    return tuple(it if isinstance(it, str) else f"{it.__module__}.{it.__qualname__}" for it in implementations)


def define(label: str, kind: Kind, title: str, *implemented_by: Implementation) -> None:
    """Register an item that is a function or a type, and has nothing to decide."""
    _add(Entry(label, kind, title, _dotted(implemented_by)))


def statement(
    label: str, kind: Kind, title: str, *also_implemented_by: Implementation
) -> Callable[[Callable[..., Statement]], Callable[..., CheckResult]]:
    """Register a function that builds a `Statement`. Its callers pass any exact input and get a `CheckResult`."""

    def register(build: Callable[..., Statement]) -> Callable[..., CheckResult]:
        entry = _add(Entry(label, kind, title, _dotted([build, *also_implemented_by]), build, Door(build, label)))

        @functools.wraps(build)
        def decide(*positional: Any, **named: Any) -> CheckResult:
            return entry.decide(*positional, **named)

        decide.__signature__ = inspect.signature(build).replace(return_annotation=CheckResult)  # type: ignore[attr-defined]
        return decide

    return register


@functools.cache
def _discover() -> None:
    for name in _PACKAGES:
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            importlib.import_module(module.name)


def statements() -> list[Entry]:
    """Every labelled item, in the order of the labels."""
    _discover()
    return [_entries[label] for label in sorted(_entries)]


def find(label: str) -> Entry:
    _discover()
    if isinstance(label, str) and label in _entries:
        return _entries[label]
    text = str(label).lower()[:200]
    close = [known for known in sorted(_entries) if text and text in known] or difflib.get_close_matches(text, _entries)
    advice = f"did you mean {' or '.join(close[:3])}?" if close else "`yaglom statements` lists them all"
    raise InputError(f"unknown statement {brief(label)}; {advice}")


def check(label: str, /, **arguments: Any) -> CheckResult:
    """Decide the statement with this label on one instance. The arguments are named by the source's letters."""
    return find(label).decide(**arguments)


def conclusions_regardless(label: str, /, **arguments: Any) -> Claims:
    """The conclusions of a statement with its hypotheses ignored, which shows what a hypothesis is for."""
    build, _ = find(label).bind(**arguments)
    with precision(PRECISIONS[1]):
        return build().conclusions()
