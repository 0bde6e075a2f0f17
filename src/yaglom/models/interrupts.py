"""Ctrl-C that works while numba compiles, and while compiled code runs.

Raised inside LLVM's calls back to Python, it would be lost. Raised while numba fills its tables or writes its cache, it
would leave them broken for the next call. So it waits for the next pass of the compiler, or for the end.
"""

import ctypes
import pickle
import signal
import threading
from collections.abc import Callable
from functools import Placeholder, cache, partial
from types import FrameType, SimpleNamespace
from typing import Any

from numba.core import event, serialize
from numba.core.compiler_lock import global_compiler_lock

_LOCK, _PASS = "numba:compiler_lock", "numba:run_pass"


def keep_interrupts() -> None:
    keeper = _Keeper()
    for kind in (_LOCK, _PASS):
        event.register(kind, keeper)
    serialize._numba_unpickle = _unpickler_in_c()


def _unpickler_in_c() -> Callable[[int, bytes, bytes], Any]:
    """numba's own `(address, pickled, digest) -> pickle.loads(pickled)`, with no line of Python for a signal to stop.

    Compiled code calls it for the type of each array that it returns. A signal that came during the work would be
    handled there, where numba loses the exception or turns it into a `SystemError`.
    """
    call: Any = ctypes.pythonapi["PyObject_CallOneArg"]
    # Any address is converted to the function to call, and C ignores the digest, as an argument too many.
    loads = SimpleNamespace(from_param=partial({}.get, Placeholder, ctypes.py_object(pickle.loads)))
    call.argtypes, call.restype = (loads, ctypes.py_object), ctypes.py_object
    return cache(call)


class _Keeper(event.Listener):
    """Stands in for Python's own handler of Ctrl-C, and for no other, until numba has done."""

    is_waiting = False

    def __call__(self, _number: int, _frame: FrameType | None) -> None:
        self.is_waiting = True

    def notify(self, happening: event.Event) -> None:
        if threading.current_thread() is threading.main_thread():
            super().notify(happening)

    def on_start(self, happening: event.Event) -> None:
        if happening.kind == _PASS:
            self._deliver()
        elif signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self)

    def on_end(self, happening: event.Event) -> None:
        if not global_compiler_lock.is_locked() and signal.getsignal(signal.SIGINT) is self:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            self._deliver()

    def _deliver(self) -> None:
        if self.is_waiting:
            self.is_waiting = False
            raise KeyboardInterrupt
