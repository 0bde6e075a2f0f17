"""Putting the fixed and the generated cases to an implementation."""

import math
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import hypothesis
from hypothesis import configuration
from hypothesis.errors import NoSuchExample, Unsatisfiable

from yaglom.conformance.comparing import Mismatch, abridged
from yaglom.conformance.implementations import Fault, InProcess, Subject, Unsupported
from yaglom.conformance.messages import encode
from yaglom.conformance.operation import Case, Input, Operation
from yaglom.conformance.operations import select
from yaglom.conformance.programs import Program
from yaglom.conformance.reports import DEFAULT_TIMEOUT, Conformance, Failure, Section
from yaglom.formats.json_text import decode_json
from yaglom.models.errors import InputError
from yaglom.models.rationals import brief

DEFAULT_EXAMPLES = 25
_EXAMPLES_IN_A_RESTART = 60
_LEAST_SHRINK_SECONDS, _MOST_SHRINK_SECONDS, _SHRINK_SECONDS_IN_A_RUN = 1, 5, 30
# Each of these costs a restart or a whole time limit, so a program that keeps at it is given up on.
_MOST_FATAL_FAULTS_IN_A_SECTION = 3
_MOST_FATAL_FAULTS_IN_A_ROW = 6
_MOST_TIMEOUTS = 2
# A program that runs out of time only past this is slow and has not hung, so its smaller cases are still run.
_MOST_SMALL_STATES = 30


def conform(
    implementation: Any,
    *,
    only: str | Iterable[str] = (),
    extreme: bool = True,
    examples: int = DEFAULT_EXAMPLES,
    seed: int = 0,
    case: str | None = None,
    input: Input | str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Callable[[str], object] | None = None,
) -> Conformance:
    """Test Python functions, or a program given as the list of its command's words, against the oracle.

    `only` names operations, and `extreme=False` leaves out the extreme cases. `examples` inputs are generated for each
    operation and kind of case. `case` runs just the fixed case of that name, and `input` just that input. A program
    has `timeout` seconds for an answer, and three times that for its first to each operation. Other answers may be
    late by twice `timeout` in all.
    """
    operations = select(only)
    for name, count in (("examples", examples), ("seed", seed)):
        if not isinstance(count, int) or count < 0:
            raise InputError(f"{name} must be a whole number of at least 0, not {brief(count)}")
    if isinstance(implementation, str | os.PathLike):
        raise InputError(f"give a command as the list of its words, such as [{brief(os.fspath(implementation))}]")
    plan = _plan(operations, extreme, seed, case, input)
    with ExitStack() as stack:
        is_program = isinstance(implementation, list | tuple)
        subject = stack.enter_context(Program(implementation, timeout)) if is_program else InProcess(implementation)
        run = _Run(subject, seed, examples if case is None and input is None else 0)
        for section, cases in plan:
            if progress is not None and not run.stopped:
                progress(f"testing {section.operation.name}")
            run.test(section, cases)
    return Conformance([section for section, _ in plan], subject.command, seed, timeout, run.stopped)


def _plan(
    operations: list[Operation], extreme: bool, seed: int, name: str | None, given: Input | str | None
) -> list[tuple[Section, Sequence[Case]]]:
    """All ordinary cases come first, so that a program that hangs on an extreme one has been tested on those."""
    if given is not None:
        if len(operations) != 1 or name is not None:
            raise InputError("an input needs exactly one operation, named with --only, and no --case")
        return [(Section(operations[0], False), [Case("", "", decode_json(operations[0].checked(given)))])]
    fixed = {operation: operation.cases(seed) for operation in operations}
    plan: list[tuple[Section, Sequence[Case]]] = []
    for kind in (False, True)[: 1 + extreme]:
        for operation, cases in fixed.items():
            if chosen := [case for case in cases if case.extreme == kind and name in (None, case.name)]:
                plan.append((Section(operation, kind), chosen))
    if not plan:
        known = [case.name for case in fixed[operations[0]] if extreme or not case.extreme]
        raise InputError(f"there is no case {brief(name)}; those of {operations[0].name} are {', '.join(known)}")
    return plan


class _StopSearch(BaseException):
    """Hypothesis would take an `Exception` for a failure to shrink."""


class _Run:
    def __init__(self, subject: Subject, seed: int, examples: int) -> None:
        self.subject, self.seed, self.examples = subject, seed, examples
        self.stopped = ""
        self._shrink_seconds_left: float = _SHRINK_SECONDS_IN_A_RUN
        self._has_replied, self._fatal_in_a_row, self._timeouts = False, 0, 0

    def test(self, section: Section, cases: Sequence[Case]) -> None:
        began, fatal_faults = time.monotonic(), 0
        for case in cases:
            if self.stopped or section.timed_out or fatal_faults == _MOST_FATAL_FAULTS_IN_A_SECTION:
                section.not_run += 1
            elif section.is_too_slow and case.states > _MOST_SMALL_STATES:
                section.too_large += 1
            elif failure := self._ask(section, encode(case.input), case):
                section.failures.append(failure)
                fatal_faults += self._fatal_in_a_row > 0
        if section.tested and self.examples and not (self.stopped or section.timed_out or section.not_run):
            self._search(section)
        section.failures.sort(key=lambda failure: len(failure.text))
        section.seconds = time.monotonic() - began

    def _ask(self, section: Section, text: str, case: Case | None, counts: bool = True) -> Failure | None:
        operation, fatal = section.operation, False
        name, exposes = (case.name, case.exposes) if case else (None, "")
        failure = partial(Failure, operation, section.extreme, name, exposes, text)
        try:
            output = self.subject.ask(operation.name, text)
            mismatch = operation.mismatch(text, output) or self._follow_up(operation, text, output)
        except Unsupported:
            section.declined += counts
            self._has_replied, self._fatal_in_a_row = True, 0
            return None
        except Fault as fault:
            if fault.timed_out and section.tested and case and case.states > _MOST_SMALL_STATES:
                section.is_too_slow, section.tested = True, section.tested + 1
                return failure(f"on {case.states:,} states, {fault}, or decline large chains", None, None, fault.log)
            mismatch = Mismatch(str(fault))
            log, fatal = fault.log, fault.fatal
            section.timed_out |= fault.timed_out
            self._timeouts += fault.timed_out
        else:
            log = self.subject.log() if mismatch else ""
        section.tested += counts
        self._has_replied |= not fatal
        self._fatal_in_a_row = self._fatal_in_a_row + counts if fatal else 0
        if self._timeouts >= (_MOST_TIMEOUTS if self._has_replied else 1):
            self.stopped = "the program ran out of time" + " twice" * self._has_replied
        elif self._fatal_in_a_row >= _MOST_FATAL_FAULTS_IN_A_ROW:
            self.stopped = f"{self._fatal_in_a_row} requests in a row got no valid reply"
        return failure(mismatch.reason, mismatch.expected, abridged(mismatch.got), log) if mismatch else None

    def _follow_up(self, operation: Operation, text: str, output: Any) -> Mismatch | None:
        def ask(given: Input) -> Any:
            return self.subject.ask(operation.name, encode(given))

        return operation.follow_up(decode_json(text), output, ask) if operation.follow_up else None

    def _search(self, section: Section) -> None:
        """Generate inputs until one fails, and look for smaller ones for a limited time."""
        if (strategy := section.operation.generated(section.extreme)) is None:
            return
        # Each input is asked once, so that a program with unsteady answers does not upset the shrinker.
        seen: dict[str, Failure | None] = {}
        allowance = min(_MOST_SHRINK_SECONDS, max(_LEAST_SHRINK_SECONDS, self._shrink_seconds_left))
        found_at = longest = math.inf

        def fails(given: Input) -> bool:
            nonlocal found_at
            if self.stopped or section.timed_out or time.monotonic() > found_at + allowance:
                raise _StopSearch
            if len(text := encode(given)) > longest:
                return False
            if text not in seen:
                seen[text] = self._ask(section, text, None, counts=found_at == math.inf)
                found_at = min(found_at, time.monotonic()) if seen[text] else found_at
            return seen[text] is not None

        generator, examples = random.Random(self.seed), self.examples
        with _scratch_home(), suppress(NoSuchExample, Unsatisfiable, _StopSearch):
            while True:
                found = hypothesis.find(strategy, fails, settings=_settings(examples), random=generator)
                # The shrinker cannot drop a state and change a rate at once, so start afresh among shorter inputs.
                longest, examples = 0.95 * len(encode(found)), _EXAMPLES_IN_A_RESTART
        if failures := [failure for failure in seen.values() if failure]:
            self._shrink_seconds_left -= time.monotonic() - found_at
            section.failures.append(min(failures, key=lambda failure: len(failure.text)))


def _settings(examples: int) -> hypothesis.settings:
    return hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        verbosity=hypothesis.Verbosity.quiet,
    )


@contextmanager
def _scratch_home() -> Iterator[None]:
    """Even without a database, Hypothesis keeps caches in a folder that it makes in the working directory."""
    home = configuration.storage_directory(intent_to_write=False).home_directory
    with tempfile.TemporaryDirectory(prefix="yaglom-") as scratch:
        configuration.set_hypothesis_home_dir(scratch)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(home)
