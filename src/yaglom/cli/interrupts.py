"""Ctrl-C that works while numba compiles."""

import _thread
import signal
import threading
import traceback
from types import FrameType

_RETRY_SECONDS = 0.01


def keep_interrupts() -> None:
    """LLVM calls back into Python, where an exception is lost and spoils the compilation. There, Ctrl-C waits."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)


def _interrupt(_number: int, frame: FrameType | None) -> None:
    if not any(f.f_globals.get("__name__", "").startswith("llvmlite.binding") for f, _ in traceback.walk_stack(frame)):
        raise KeyboardInterrupt
    threading.Timer(_RETRY_SECONDS, _thread.interrupt_main).start()
