"""An implementation in Python: asked in this process, or served over the protocol.

It is a module, an object or a mapping with a function for each operation that it supports. The function takes the keys
of the input as arguments, and returns the output as a dict.
"""

import json
import os
import sys
import traceback
from collections.abc import Mapping
from typing import Any, Protocol

from yaglom.conformance.messages import encode_reply
from yaglom.formats.json_text import decode_json


class Unsupported(Exception):
    """Raise this in an implementation to decline one input."""


class Fault(Exception):
    """No output came. `log` is the standard error, or the traceback. A `fatal` fault ended the program."""

    def __init__(self, reason: str, log: str = "", *, fatal: bool = False, timed_out: bool = False) -> None:
        super().__init__(reason)
        self.log, self.fatal, self.timed_out = log, fatal, timed_out


class Subject(Protocol):
    """What is under test. `command` is empty unless it is a program."""

    command: tuple[str, ...]

    def ask(self, op: str, text: str) -> Any:
        """The output for an encoded input. Raises `Unsupported` or `Fault`."""

    def log(self) -> str:
        """What it wrote to standard error during the last answer."""


def output_of(reply: Mapping[str, Any], log: str = "") -> Any:
    if reply.get("unsupported") is True:
        raise Unsupported
    if "output" in reply:
        return reply["output"]
    if "error" in reply:
        raise Fault(f"it reported an error: {str(reply['error'])[:500]}", log)
    raise Fault('the reply has neither "output" nor "unsupported": true', log)


def _reply(implementation: Any, op: str, arguments: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """A reply without its id, and the traceback of a failure."""
    function = implementation.get(op) if isinstance(implementation, Mapping) else getattr(implementation, op, None)
    if function is None:
        return {"unsupported": True}, ""
    try:
        return {"output": function(**arguments)}, ""
    except Unsupported:
        return {"unsupported": True}, ""
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}, traceback.format_exc()


def as_reply(value: Any) -> Any:
    """A Python value as the runner would read it from a program."""
    return decode_json(encode_reply(value))


class InProcess:
    """Inputs and outputs pass through JSON, so the functions see just what they would see if they were served."""

    command: tuple[str, ...] = ()

    def __init__(self, implementation: Any) -> None:
        self.implementation = implementation

    def ask(self, op: str, text: str) -> Any:
        reply, log = _reply(self.implementation, op, json.loads(text))
        try:
            reply = as_reply(reply)
        except (TypeError, ValueError) as error:
            raise Fault(f"the output cannot be written as JSON: {error}") from None
        return output_of(reply, log)

    def log(self) -> str:
        return ""


def serve(implementation: Any) -> None:
    """Answer requests from standard input until it ends. Whatever the functions print goes to standard error."""
    sys.stdout.flush()
    with open(os.dup(1), "w", encoding="utf-8") as replies:
        os.dup2(2, 1)
        try:
            for line in filter(str.strip, sys.stdin):
                request = json.loads(line)
                reply, log = _reply(implementation, request["op"], request["input"])
                print(log, end="", flush=True)
                print(encode_reply({"id": request["id"], **reply}), file=replies, flush=True)
        finally:
            os.dup2(replies.fileno(), 1)
