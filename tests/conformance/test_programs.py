"""Programs that misbehave get a finding, and leave nothing running."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import psutil
import pytest

from yaglom import InputError
from yaglom.conformance import conform
from yaglom.conformance.implementations import Fault
from yaglom.conformance.junit import junit_xml
from yaglom.conformance.operations import OPERATIONS
from yaglom.conformance.programs import Program

PRELUDE = """
import json, os, subprocess, sys, time
def each(reply):
    for line in sys.stdin:
        print(json.dumps(reply(json.loads(line)["id"])), flush=True)
def output(rate, law=(1,)):
    each(lambda id: {"id": id, "output": {"decay_rate": rate, "distribution": law}})
RIGHT = 0.6931471805599453
"""
# A child, and an orphan in a session of its own. All three write their process ids to the file in argv[1].
FAMILY = """
if not os.fork():
    if not os.fork():
        os.setsid()
        if os.fork():
            os._exit(0)
    with open(sys.argv[1], "a") as file:
        print(os.getpid(), file=file)
    time.sleep(100)
    os._exit(0)
with open(sys.argv[1], "a") as file:
    print(os.getpid(), file=file)
while len(open(sys.argv[1]).read().split()) < 3:
    time.sleep(0.01)
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere an orphan in its own session is out of reach")


def program(code, *arguments):
    return [sys.executable, "-S", "-c", PRELUDE + code, *arguments]


def one_case(code, *arguments, case="one-state", **options):
    return conform(program(code, *arguments), only="qsd", case=case, **options)


@pytest.mark.parametrize(
    "code",
    [
        "output(RIGHT)",
        "output(str(RIGHT), ['1/1'])",
        "print('\\n \\r\\n' * 10**5); output(RIGHT)",
        "sys.stdout.reconfigure(newline='\\r\\n'); output(RIGHT)",
        "sys.stderr.write('x' * 10**7); output(RIGHT)",
        "os.close(2); output(RIGHT)",
        "output(RIGHT); time.sleep(100)",
    ],
)
def test_harmless_habits_pass(code):
    assert one_case(code).passed


@pytest.mark.parametrize(
    ("code", "finding"),
    [
        ("sys.exit(3)", "exited with status 3"),
        ("pass", "must answer each line"),
        ("os.kill(os.getpid(), 9)", "signal 9"),
        ("os.close(1); time.sleep(100)", "closed its standard output"),
        ("print('Welcome'); output(RIGHT)", "'Welcome', which is not a JSON object"),
        ("os.write(1, b'\\xff\\x00\\n'); output(RIGHT)", "not a JSON object"),
        ("print('[' * 10**5); output(RIGHT)", "not a JSON object"),
        ("while True: print('y')", "not a JSON object"),
        ("while True: os.write(1, b'y' * 2**16)", "16 MiB"),
        ("""print('{"id": 1, "output": {"decay_rate": nan}}')""", "NaN is no answer"),
        ("each(lambda id: {'id': id + 1, 'unsupported': True})", "request 1 has the id 2"),
        ("each(lambda id: {'unsupported': True})", "has no id"),
        ("each(lambda id: {'id': id})", "neither"),
        ("each(lambda id: {'id': id, 'error': 'singular'})", "singular"),
        ("each(lambda id: {'id': id, 'output': [1]})", "must be an object"),
        ("output(float('nan'))", "decay_rate is NaN"),
        ("output(RIGHT, [1, 0])", "must be a list of 1, not a list of 2"),
    ],
)
def test_each_fault_is_named(code, finding):
    (failure,) = one_case(code).failures
    assert finding in failure.reason


@pytest.mark.parametrize(
    ("code", "case", "finding"),
    [
        ("sys.stdin.read()", "one-state", "flush"),
        ("time.sleep(100)", "sis-below-float-range", "does not read its input"),
        ("while True: os.write(2, b'y' * 2**16)", "one-state", "no reply came"),
        ("while True: print()", "one-state", "no reply came"),
        ("print('{', end='', flush=True); time.sleep(100)", "one-state", "newline"),
    ],
)
def test_a_hang_ends_at_the_time_limit(code, case, finding):
    (failure,) = one_case(code, case=case, timeout=0.5).failures
    assert finding in failure.reason


def test_late_answers_share_a_reserve():
    code = "each(lambda id: time.sleep([0, 2.1, 100][id - 1]) or {'id': id, 'unsupported': True})"
    (section,) = conform(program(code), only="qsd", extreme=False, timeout=2).sections
    assert section.declined == 2
    seconds = re.fullmatch(r"no reply came within (.*) s; .*raise --timeout", section.failures[0].reason)[1]
    assert 2 <= float(seconds) < 6


@pytest.mark.parametrize(("most_states", "too_large"), [(80, 7), (12, 0)])
def test_being_slow_fails_on_a_chain_of_any_size(monkeypatch, most_states, too_large):
    def ask(self, op, text):
        if json.loads(text)["chain"]["states"] > most_states:
            raise Fault("no reply came", fatal=True, timed_out=True)
        return OPERATIONS[op].answer(text)

    monkeypatch.setattr(Program, "ask", ask)
    report = conform(["slow"], only="qsd", examples=3)
    counts = report.to_json()["operations"]["qsd"]["extreme"]
    assert (report.passed, counts["failed"], counts["too_large"]) == (False, 1, too_large)
    if too_large:
        assert counts["tested"] > 5
        assert "qsd, extreme case walk-non-normal: on 100 states" in str(report)
        assert conform(["slow"], only="qsd", examples=0, extreme=False).passed


def test_the_first_answer_may_be_slow():
    assert one_case("time.sleep(2.1); output(RIGHT)", timeout=2).passed


@pytest.mark.parametrize(("code", "timeout", "asked"), [("time.sleep(100)", 0.1, 1), ("sys.exit(1)", 15, 6)])
def test_a_program_that_never_answers_is_given_up_on(code, timeout, asked):
    report = conform(program(code), timeout=timeout)
    assert (report.tested, len(report.failures), report.unsupported) == (asked, asked, [])
    assert "stopped early" in report.summary
    assert report.sections[-1].status == "not run"


def test_a_program_is_started_again_after_a_crash():
    code = "each(lambda id: {'id': id, 'unsupported': True} if id > 1 else sys.exit(1))"
    (section,) = conform(program(code), only="qsd", extreme=False, examples=0).sections
    assert (len(section.failures), section.declined, section.not_run) == (1, 8, 0)


def test_a_program_may_decline_before_it_has_read_the_whole_request():
    code = """
while start := sys.stdin.buffer.read(20):
    print('{"id": %d, "unsupported": true}' % int(start[6:].partition(b",")[0]), flush=True)
    time.sleep(0.01)
    assert sys.stdin.buffer.readline().count(b'"input"') <= 1
"""
    assert conform(program(code), only=["qsd", "absorption"]).unsupported == ["qsd", "absorption"]


def test_its_words_stay_text():
    nasty = "'\\x1b[2J\\x00<b>]]>&\\ufffe'"
    report = one_case(f"os.write(2, {nasty}.encode() + b'\\xff'); output({nasty} + '\\ud800', {{{nasty}: 1}})", "\x1b")
    assert all(line.isprintable() for line in str(report).split("\n"))
    assert "| \\x1b[2J\\x00<b>]]>&" in ElementTree.fromstring(junit_xml(report).encode()).find(".//failure").text


def test_no_shell_is_used(tmp_path):
    with pytest.raises(InputError, match="no shell"):
        conform([f"touch {tmp_path / 'made'}"], only="qsd")
    assert one_case("output(RIGHT if sys.argv[1] == '$HOME; *' else 0)", "$HOME; *").passed
    assert not list(tmp_path.iterdir())


def survivors(file):
    family = list(map(int, file.read_text().split()))
    assert len(family) == 3
    return list(filter(psutil.pid_exists, family))


@linux
@pytest.mark.parametrize("ending", ["output(RIGHT)", "os._exit(1)", "print('noise', flush=True); time.sleep(100)"])
def test_no_descendant_is_left(tmp_path, ending):
    assert one_case(FAMILY + ending, tmp_path / "ids").passed == ("RIGHT" in ending)
    assert not survivors(tmp_path / "ids")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@linux
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_nor_when_the_runner_is_stopped(tmp_path, number, status):
    (ids := tmp_path / "ids").touch()
    command = [sys.executable, "-m", "yaglom", "conform", "--only", "harris_rate", "--"]
    with subprocess.Popen(
        command + program(FAMILY + "time.sleep(100)", ids),
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as runner:
        wait_until(lambda: len(ids.read_text().split()) == 3)
        os.kill(runner.pid, number)
        assert runner.wait(30) == status
    wait_until(lambda: not survivors(ids))
