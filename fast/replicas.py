"""Running independent replicas of any simulation, on threads or on an executor.

Replica r draws from its own stream and fills its own row, so the result does not depend on how replicas are batched.
"""

import atexit
import contextlib
import os
import pickle
import secrets
import tempfile
import time
from collections.abc import Callable
from concurrent import futures
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numba import types
from numba.extending import intrinsic

from yaglom.fast.arithmetic import inlined
from yaglom.models.entries import Floats, Mask
from yaglom.models.errors import InputError
from yaglom.models.limits import MAX_THREADS, refuse_above
from yaglom.models.queries import read_count
from yaglom.models.rationals import brief

type Progress = Callable[[float, int], object]

_STOP, _DONE = 0, 1
_TICK_SECONDS = 0.1
_GRACE_SECONDS = 1.0
_THREAD_BATCH_SECONDS, _EXECUTOR_BATCH_SECONDS = 0.05, 0.5
_MOST_GROWTH, _MOST_SHRINKING = 64, 4
_MOST_PENDING = 256
_MOST_BATCH_BYTES, _MOST_PENDING_BYTES = 1 << 24, 1 << 28


class Job(Protocol):
    """A simulation. To run on other processes it must pickle."""

    def allocate(self, count: int) -> Any:
        """A named tuple of arrays, each with a row for each of `count` replicas."""

    def run(self, first: int, rows: Any, control: Floats) -> int:
        """Fill `rows` with the replicas from `first` on, in order and without the GIL. Returns how many are finished.

        Call `should_stop` at least every few milliseconds, and return when it says so.
        """


class Outcome(NamedTuple):
    """The rows of the finished replicas, and their numbers."""

    rows: Any
    numbers: Any
    is_interrupted: bool


def new_control() -> Floats:
    """What a job and the runner tell each other. It fills two cache lines, so that threads share none."""
    return np.zeros(16)


def writable(array: Any) -> Any:
    """Arrays can arrive on a worker read-only, and for that type numba would compile everything again."""
    return np.require(array, requirements=["C", "A", "W"])


@inlined
def should_stop(control: Floats, done: float) -> bool:
    """Report that `done` replicas of this batch are done, fractions included, and learn whether to give up."""
    return _exchange(control, float(done)) != 0


@intrinsic
def _exchange(_context: Any, control: Any, _done: Any) -> Any:
    """Atomic accesses, which the compiler may not move out of a loop."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        stop, done = (builder.gep(data, [context.get_constant(types.intp, place)]) for place in (_STOP, _DONE))
        builder.store_atomic(arguments[1], done, "monotonic", 8)
        return builder.load_atomic(stop, "monotonic", 8)

    return types.float64(control, types.float64), build


def run_replicas(
    job: Job,
    replicas: int,
    threads: int | None = None,
    executor: futures.Executor | None = None,
    progress: Progress | None = None,
) -> Outcome:
    """Run replicas 0 to `replicas` − 1. After Ctrl-C, the outcome holds those that were finished.

    `progress(done, replicas)` is called from the caller's thread, about ten times a second and at the end.
    With an executor, `threads` is the number of its workers to keep busy.
    """
    if threads is not None:
        refuse_above(MAX_THREADS, read_count(threads, "threads"), "threads")
    if progress is not None and not callable(progress):
        raise InputError(f"progress must be a function of (done, total), not {brief(progress)}")
    if executor is not None and not isinstance(executor, futures.Executor):
        raise InputError(
            f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}; "
            "for Dask, pass client.get_executor()"
        )
    if executor is not None:
        return _ExecutorSchedule(job, replicas, executor, threads).run(progress)
    threads = threads or os.process_cpu_count() or 1
    pool = futures.ThreadPoolExecutor(threads, thread_name_prefix="yaglom")
    try:
        return _Schedule(job, replicas, pool, threads).run(progress)
    finally:
        pool.shutdown(wait=False)


@dataclass
class _Batch:
    first: int
    count: int
    control: Floats


class _Report(NamedTuple):
    """`rows` is None if the batch was written in place."""

    finished: int
    seconds: float
    rows: Any


class _Schedule:
    """Hands out batches that take about `batch_seconds` each. Threads write straight into the output."""

    batch_seconds = _THREAD_BATCH_SECONDS

    def __init__(self, job: Job, replicas: int, executor: futures.Executor, workers: int) -> None:
        self.job, self.replicas, self.executor, self.workers = job, replicas, executor, workers
        self.rows = job.allocate(replicas)
        self.is_finished: Mask = np.zeros(replicas, dtype=bool)
        self.pending: dict[futures.Future[_Report], _Batch] = {}
        self.handed_out = self.finished = 0
        self.batch_size, self.largest_batch = 1, replicas

    def window(self) -> int:
        """How many batches may be pending."""
        return 2 * self.workers

    def submit(self, batch: _Batch) -> futures.Future[_Report]:
        rows = _select(self.rows, slice(batch.first, batch.first + batch.count))
        return self.executor.submit(_run_in_place, self.job, batch.first, rows, batch.control)

    def run(self, progress: Progress | None) -> Outcome:
        try:
            reported = time.monotonic()
            while self.finished < self.replicas:
                self._hand_out()
                for future in futures.wait(self.pending, _TICK_SECONDS, futures.FIRST_COMPLETED).done:
                    self._collect(future)
                if progress and (self.finished == self.replicas or time.monotonic() - reported >= _TICK_SECONDS):
                    reported = time.monotonic()
                    running = sum(float(batch.control[_DONE]) for batch in self.pending.values())
                    progress(self.finished + running, self.replicas)
        except KeyboardInterrupt:
            return self._salvage()
        finally:
            self._stop()
        return Outcome(self.rows, range(self.replicas), False)

    def _hand_out(self) -> None:
        while self.handed_out < self.replicas and len(self.pending) < self.window():
            left = self.replicas - self.handed_out
            # Batches shrink towards the end, so that the workers finish together.
            fair_share = max(left // self.window(), self.batch_size // _MOST_SHRINKING, 1)
            batch = _Batch(self.handed_out, min(self.batch_size, fair_share, left), new_control())
            try:
                self.pending[self.submit(batch)] = batch
            except KeyboardInterrupt:
                batch.control[_STOP] = 1
                raise
            self.handed_out += batch.count

    def _collect(self, future: futures.Future[_Report]) -> None:
        batch, report = self.pending[future], future.result()
        span = slice(batch.first, batch.first + report.finished)
        if report.rows is not None:
            for whole, part in zip(self.rows, report.rows, strict=True):
                whole[span] = part[: report.finished]
        self.is_finished[span] = True
        del self.pending[future]
        if report.finished < batch.count:
            # Ctrl-C in a terminal reaches the workers of a process pool too, and one of them saw it first.
            raise KeyboardInterrupt
        self.finished += batch.count
        timely = int(batch.count * self.batch_seconds / max(report.seconds, 1e-9))
        if timely > batch.count:
            # A small batch is mostly overhead, so it is no reason to go back to small ones.
            timely = max(self.batch_size, min(timely, _MOST_GROWTH * batch.count))
        self.batch_size = max(1, min(timely, self.largest_batch))

    def _stop(self) -> None:
        for future, batch in self.pending.items():
            batch.control[_STOP] = 1
            future.cancel()

    def _salvage(self) -> Outcome:
        self._stop()
        running = [future for future in self.pending if not future.cancelled()]
        for future in futures.wait(running, _GRACE_SECONDS).done:
            if future.exception() is None:
                with contextlib.suppress(KeyboardInterrupt):
                    self._collect(future)
        numbers = np.flatnonzero(self.is_finished)
        is_prefix = self.is_finished[: len(numbers)].all()
        return Outcome(_select(self.rows, slice(len(numbers)) if is_prefix else numbers), numbers, True)


class _ExecutorSchedule(_Schedule):
    """A copy of the job travels with each batch, so a large job has fewer batches pending.

    A future that has reached a worker cannot be cancelled. Workers on this machine stop when a certain file appears.
    """

    batch_seconds = _EXECUTOR_BATCH_SECONDS

    def __init__(self, job: Job, replicas: int, executor: futures.Executor, workers: int | None) -> None:
        super().__init__(job, replicas, executor, workers or os.process_cpu_count() or 1)
        row_bytes = max(1, sum(array[0].nbytes for array in self.rows))
        self.largest_batch = max(1, _MOST_BATCH_BYTES // row_bytes)
        self.stop_file = Path(tempfile.gettempdir(), f"yaglom-stop-{secrets.token_hex(16)}")
        self.began, self.widest = time.monotonic(), 2 * self.workers
        if workers is None:
            self.widest = max(self.widest, min(_MOST_PENDING, _MOST_PENDING_BYTES // _pickled_size(job)))

    def window(self) -> int:
        """An executor does not tell its size. The window doubles each second, so a short job takes few batches."""
        return min(self.widest, int(2 * self.workers * 2 ** min(time.monotonic() - self.began, 16)))

    def submit(self, batch: _Batch) -> futures.Future[_Report]:
        return self.executor.submit(_run_elsewhere, self.job, batch.first, batch.count, str(self.stop_file))

    def _stop(self) -> None:
        super()._stop()
        if self.finished < self.replicas:
            self.stop_file.touch()
            atexit.register(self.stop_file.unlink, missing_ok=True)


def _pickled_size(job: Job) -> int:
    buffers: list[pickle.PickleBuffer] = []
    return len(pickle.dumps(job, 5, buffer_callback=buffers.append)) + sum(part.raw().nbytes for part in buffers)


def _select(rows: Any, index: Any) -> Any:
    return type(rows)(*(array[index] for array in rows))


def _run_in_place(job: Job, first: int, rows: Any, control: Floats) -> _Report:
    began = time.perf_counter()
    return _Report(job.run(first, rows, control), time.perf_counter() - began, None)


def _run_elsewhere(job: Job, first: int, count: int, stop_file: str) -> _Report:
    """The loop runs on a thread of its own, which leaves the worker free to watch for the file and to hear Ctrl-C."""
    rows, control = job.allocate(count), new_control()
    with futures.ThreadPoolExecutor(1) as helper:
        work = helper.submit(_run_in_place, job, first, rows, control)
        with contextlib.suppress(KeyboardInterrupt):
            while not work.done() and not os.path.exists(stop_file):
                futures.wait([work], _TICK_SECONDS)
        control[_STOP] = 1
        return work.result()._replace(rows=rows)
