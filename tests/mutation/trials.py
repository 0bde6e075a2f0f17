"""Runs collected tests in forked copies of this process, under caps on time and memory."""

import multiprocessing
import os
import resource
import signal
import sys
import time
from collections import defaultdict

import psutil

from tests.mutation.mutants import apply

# A test that needs more seconds of processor time than this is left out, which can only lower the score.
SLOWEST_TEST = 4
SPARE_MEMORY = 2**31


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


def _trace(tests, modules):
    lines = defaultdict(set)

    def on_line(frame, *_):
        lines[frame.f_globals["__name__"]].add(frame.f_lineno)
        return on_line

    for test in tests:
        lines.clear()
        start = time.process_time()
        sys.settrace(lambda frame, *_: on_line if frame.f_globals.get("__name__") in modules else None)
        passed = _passes(test, SLOWEST_TEST)
        sys.settrace(None)
        covered = {module: sorted(numbers) for module, numbers in lines.items()}
        yield {"seconds": time.process_time() - start, "lines": covered} if passed else None


def survey(tests, modules):
    """Each test with its time and the lines of `modules` that it runs, or with None if it fails or is too slow."""
    waiting = list(tests)
    while waiting:
        for record in _forked(_trace, waiting, modules):
            yield waiting.pop(0), record
        if waiting:
            yield waiting.pop(0), None


def _challenge(mutant, tests):
    yield "not applied"
    try:
        apply(mutant)
    except Exception:
        if mutant.at_import:
            yield "failed"
        return
    for test in tests:
        yield "overran"
        if not _passes(test, 2 * SLOWEST_TEST):
            yield "failed"
            return
    yield "survived"


def fate(mutant, tests):
    """Whether a test "failed" or "overran" its cap, or the mutant "survived" them all."""
    *_, last = _forked(_challenge, mutant, tests)
    if last == "not applied":
        raise RuntimeError(f"could not apply {mutant.name}")
    return last
