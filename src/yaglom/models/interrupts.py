"""Ctrl-C that works while numba compiles.

Raised inside LLVM's calls back to Python, it would be lost. Raised while numba fills its tables or writes its cache, it
would leave them broken for the next call. So it waits for the next pass of the compiler, or for the end.
"""

import signal
import threading
from types import FrameType

from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

_LOCK, _PASS = "numba:compiler_lock", "numba:run_pass"


def keep_interrupts() -> None:
    keeper = _Keeper()
    for kind in (_LOCK, _PASS):
        event.register(kind, keeper)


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
