"""Runs collected tests in forked copies of this process, under caps on time and memory."""

import multiprocessing
import os
import resource
import signal
import sys
import time
from collections import defaultdict
from dataclasses import dataclass

import psutil

from tests.mutation.mutants import apply, living_functions, nested

SPARE_MEMORY = 2**31


@dataclass
class Record:
    """What a test did on the code as it is: its processor time, its lines by module, and the modules that it loaded."""

    seconds: float
    lines: dict[str, set[int]]
    imports: set[str]


def _forked(work, *arguments):
    """What `work` yields in a child process, until it ends or is killed."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    if not (child := os.fork()):
        try:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + SPARE_MEMORY,) * 2)
            for message in work(*arguments):
                sender.send(message)
        finally:
            os._exit(0)
    sender.close()
    try:
        while True:
            yield receiver.recv()
    except EOFError:
        os.waitpid(child, 0)


def _passes(test, seconds):
    """The timer's signal has no handler, so it ends the process even inside a long call to C."""
    failures = test.session.testsfailed
    signal.setitimer(signal.ITIMER_PROF, seconds)
    test.ihook.pytest_runtest_protocol(item=test, nextitem=None)
    return test.session.testsfailed == failures


def _trace(tests, modules, seconds):
    lines, monitoring = defaultdict(set), sys.monitoring

    def on_line(code, line):
        lines[modules[code.co_filename]].add(line)
        return monitoring.DISABLE

    monitoring.use_tool_id(monitoring.COVERAGE_ID, "mutation")
    monitoring.register_callback(monitoring.COVERAGE_ID, monitoring.events.LINE, on_line)
    # A lambda on one line starts no new line.
    monitoring.register_callback(
        monitoring.COVERAGE_ID, monitoring.events.PY_START, lambda code, _: on_line(code, code.co_firstlineno)
    )
    for code in [*nested(function.__code__) for name in modules.values() for function in living_functions(name)]:
        monitoring.set_local_events(monitoring.COVERAGE_ID, code, monitoring.events.LINE | monitoring.events.PY_START)
    for test in tests:
        lines.clear()
        monitoring.restart_events()
        loaded, start = set(sys.modules), time.process_time()
        if not (passed := _passes(test, seconds)):
            print(f"left out, as it fails: {test.nodeid}", file=sys.stderr)
        yield Record(time.process_time() - start, dict(lines), sys.modules.keys() - loaded) if passed else None


def survey(tests, modules, seconds):
    """Each test with its `Record`, or None if it fails or needs more than `seconds`. `modules` has names by file."""
    waiting = list(tests)
    while waiting:
        for record in _forked(_trace, waiting, modules, seconds):
            yield waiting.pop(0), record
        if waiting:
            yield waiting.pop(0), None


def _challenge(mutant, tests):
    try:
        apply(mutant)
    except Exception:
        if mutant.at_import:
            yield "failed"
        return
    for test, seconds in tests:
        yield "overran"
        if not _passes(test, 2 + 10 * seconds):
            yield "failed"
            return
    yield "survived"


def fate(mutant, tests):
    """Whether a test "failed" or "overran" its cap, or the mutant "survived" them all, and how many were tried.

    `tests` pairs each test with the seconds that it usually takes.
    """
    messages = list(_forked(_challenge, mutant, tests))
    if not messages:
        raise RuntimeError(f"could not apply {mutant.name}")
    return messages[-1], messages.count("overran")
