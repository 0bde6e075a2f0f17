"""Run as a script: start a command, and outlive everything that it starts.

The first argument is a socket to the runner, and the rest are the command. However the runner ends, SIGKILL included,
that socket closes, and the command is killed with all its descendants. The runner is sent one line: the command's
exit status, or why it could not start.
"""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def keep(runner: socket.socket, command: list[str]) -> str:
    if sys.platform == "linux":
        # Orphans become our children, so that a descendant cannot hide by leaving the process group.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    try:
        child = subprocess.Popen(command, process_group=0)
    except OSError as error:
        return f"! {error.strerror}"
    # The runner must see these pipes close when the command closes them.
    os.closerange(0, 2)

    def kill_group() -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)

    def watch() -> None:
        with suppress(OSError):
            runner.recv(1)
        child.kill()

    threading.Thread(target=watch, daemon=True).start()
    status = child.wait()
    kill_group()
    while descendants := psutil.Process().children(recursive=True):
        for descendant in descendants:
            with suppress(psutil.Error):
                descendant.kill()
        with suppress(ChildProcessError):
            os.wait()
    return str(status)


if __name__ == "__main__":
    line = socket.socket(fileno=int(sys.argv[1]))
    ending = keep(line, sys.argv[2:])
    with suppress(OSError):
        line.sendall(ending.encode())
