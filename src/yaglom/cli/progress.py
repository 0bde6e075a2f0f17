"""Saying on standard error what a long job is doing. A short job says nothing."""

import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.text import Text

_QUIET_SECONDS = 1.5
_SECONDS_BETWEEN_LOG_LINES = 30


@contextmanager
def progress(first_stage: str) -> Iterator[Callable[[str], None]]:
    """Gives a function that names the next stage. A terminal shows a spinner, and anything else gets a line a stage."""
    stages, finished, began = [first_stage], threading.Event(), time.monotonic()

    def doing() -> str:
        return "compiling the fast path, on first use only" if _is_compiling() else stages[-1]

    def spin() -> None:
        with Console(stderr=True).status("") as status:
            while not finished.wait(0.1):
                status.update(Text(f"{doing()} ({time.monotonic() - began:.0f} s)"))

    def log() -> None:
        said: dict[str, float] = {}
        while not finished.wait(0.2):
            stage, elapsed = doing(), time.monotonic() - began
            if stage not in said or elapsed - said[stage] > _SECONDS_BETWEEN_LOG_LINES:
                said[stage] = elapsed
                print(f"yaglom: {stage} ({elapsed:.0f} s)", file=sys.stderr, flush=True)

    def watch() -> None:
        if not finished.wait(_QUIET_SECONDS):
            (spin if sys.stderr.isatty() else log)()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield stages.append
    finally:
        finished.set()
        watcher.join()


def _is_compiling() -> bool:
    """Whether any thread is inside numba's compiler. Asking numba itself would mean importing it."""
    frames = (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))
    return any(
        (f.f_globals.get("__name__"), f.f_code.co_name) == ("numba.core.compiler", "compile_extra") for f in frames
    )
