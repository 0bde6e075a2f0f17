"""A program that speaks the protocol on its standard input and output, and that may do anything else instead."""

import math
import os
import selectors
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from yaglom.conformance.implementations import Fault, output_of
from yaglom.formats.json_text import decode_json
from yaglom.models.errors import InputError
from yaglom.models.rationals import brief

MAX_REPLY_BYTES = 16 * 2**20
MAX_LOG_BYTES = 2000
FIRST_ANSWER_FACTOR = 3
_CHUNK = 2**16
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 1
_KILL_SECONDS = 10
_KEEPER = Path(__file__).with_name("keeper.py")


class Program:
    """Starts with the first request, and again after a fault. Leaving the `with` block ends all that it started."""

    def __init__(self, command: Sequence[Any], timeout: float) -> None:
        if not command:
            raise InputError("the command is empty")
        if os.name != "posix":
            raise InputError("testing a program needs Linux, macOS or WSL; Python functions can be tested anywhere")
        if not 0 < timeout < math.inf:
            raise InputError(f"timeout must be a positive number of seconds, not {brief(timeout)}")
        self.command, self._timeout = tuple(map(os.fspath, command)), timeout
        self._process: Any = None
        self._id, self._has_replied = 0, False
        self._asked: set[str] = set()
        # Shared by the late answers of a run: a program may compile a method when an input first needs it.
        self._spare_seconds = (FIRST_ANSWER_FACTOR - 1) * timeout
        self._unsent, self._unread, self._log = bytearray(), bytearray(), b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: Any, *_: object) -> None:
        try:
            if self._process is not None and error_type is None:
                self._process.stdin.close()
                self._wait()
        finally:
            self._stop()

    def ask(self, op: str, text: str) -> Any:
        if self._process is None:
            self._start()
        seconds = self._timeout * (1 if op in self._asked else FIRST_ANSWER_FACTOR)
        spare = self._spare_seconds if op in self._asked else 0
        self._asked.add(op)
        self._id += 1
        self._log = b""
        request, due = f'{{"id":{self._id},"op":"{op}","input":{text}}}\n'.encode(), time.monotonic() + seconds
        try:
            reply = self._decoded(self._exchange(request, seconds + spare))
        except Fault as fault:
            self._stop()
            raise Fault(str(fault), self.log(), fatal=True, timed_out=fault.timed_out) from None
        finally:
            self._spare_seconds -= min(spare, max(0, time.monotonic() - due))
        self._has_replied = True
        return output_of(reply, self.log())

    def log(self) -> str:
        return self._log.decode(errors="replace")

    def _start(self) -> None:
        self._keeper, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", _KEEPER, str(theirs.fileno()), *self.command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
                pass_fds=[theirs.fileno()],
            )
        for stream in (self._process.stdin, self._process.stdout, self._process.stderr):
            os.set_blocking(stream.fileno(), False)

    def _exchange(self, request: bytes, seconds: float) -> bytes:
        """The next line that is not blank. All three pipes are served at once, so that none of them can block."""
        process, deadline, unsent = self._process, time.monotonic() + seconds, self._unsent
        # Some of the last request may be left, since a program can decline one before it has read it all.
        unsent += request
        has_line = b"\n" in self._unread
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdin, selectors.EVENT_WRITE)
            selector.register(process.stdout, selectors.EVENT_READ)
            selector.register(process.stderr, selectors.EVENT_READ)
            while not has_line:
                if time.monotonic() > deadline:
                    raise Fault(self._silence(seconds, bool(unsent)), timed_out=True)
                # Asked before reading, so that a reply written just before the end is still seen.
                has_ended = process.poll() is not None
                ready = [key.fileobj for key, _ in selector.select(_POLL_SECONDS)]
                if process.stdin in ready:
                    try:
                        del unsent[: process.stdin.write(unsent[:_CHUNK]) or 0]
                    except BrokenPipeError:
                        unsent.clear()
                    if not unsent:
                        selector.unregister(process.stdin)
                if process.stderr in ready and not self._read_log():
                    selector.unregister(process.stderr)
                chunk = process.stdout.read(_CHUNK) if process.stdout in ready else None
                if chunk == b"" or (has_ended and not chunk):
                    raise Fault(self._ending())
                if chunk:
                    self._unread += chunk if self._unread else chunk.lstrip()
                    has_line = bool(self._unread) and b"\n" in self._unread[-len(chunk) :]
                if len(self._unread) > MAX_REPLY_BYTES:
                    raise Fault(f"it wrote more than {MAX_REPLY_BYTES >> 20} MiB without ending a line{self._begun()}")
        self._read_log()
        line, _, rest = self._unread.partition(b"\n")
        self._unread = rest.lstrip()
        return bytes(line)

    def _decoded(self, line: bytes) -> dict[str, Any]:
        text = line.decode(errors="replace").strip()
        try:
            reply = decode_json(text)
        except InputError as error:
            if text.startswith("{"):
                # The C library prints these bare, and JSON has no such words.
                hint = '; NaN is no answer, and infinity is the string "inf"' * any(
                    word in text.lower() for word in ("nan", "inf")
                )
                raise Fault(f"its reply {brief(text)} cannot be read: {error}{hint}") from None
            reply = None
        if not isinstance(reply, dict):
            raise Fault(f"it printed {brief(text)}, which is not a JSON object; send other output to standard error")
        if isinstance(reply.get("id"), bool) or reply.get("id") not in (self._id, str(self._id)):
            found = f"the id {brief(reply['id'])}" if "id" in reply else "no id"
            raise Fault(f"its reply to request {self._id} has {found}")
        return reply

    def _read_log(self) -> bool:
        """Keep the end of standard error. False once that is closed."""
        chunk = self._process.stderr.read(_CHUNK)
        self._log = (self._log + (chunk or b""))[-MAX_LOG_BYTES:]
        return chunk != b""

    def _begun(self) -> str:
        return f"; the line begins {brief(self._unread[:80].decode(errors='replace'))}" * bool(self._unread)

    def _silence(self, seconds: float, is_unread: bool) -> str:
        if self._unread:
            return f"its reply did not end with a newline within {round(seconds, 2):g} s{self._begun()}"
        if is_unread:
            cause = "it does not read its input"
        elif self._has_replied:
            cause = "if it is only slow, raise --timeout"
        else:
            cause = "does it read a line at a time, and flush each reply?"
        return f"no reply came within {round(seconds, 2):g} s; {cause}"

    def _ending(self) -> str:
        said = self._keeper.recv(_CHUNK).decode() if self._wait() else ""
        if said.startswith("!"):
            hint = "; no shell is used, so give each word separately" * (" " in self.command[0])
            raise InputError(f"cannot run {brief(self.command[0])}:{said[1:]}{hint}")
        if not said:
            how = "closed its standard output"
        elif (status := int(said)) < 0:
            how = f"was ended by signal {-status} ({signal.strsignal(-status)})"
        else:
            how = f"exited with status {status}"
        hint = self._begun() or "; it must answer each line until its input ends" * (said == "0")
        return f"it {how} before it had {'ended the line' if self._unread else 'replied'}{hint}"

    def _wait(self) -> bool:
        """Whether it ends within a moment."""
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            self._read_log()
            time.sleep(0.002)
        return self._process.poll() is not None

    def _stop(self) -> None:
        if (process := self._process) is None:
            return
        self._keeper.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_KILL_SECONDS)
        self._read_log()
        for stream in (process.stdin, process.stdout, process.stderr):
            stream.close()
        self._process, self._asked, self._unsent, self._unread = None, set(), bytearray(), bytearray()
