"""Running the replicas of a literal simulation, one after another or on an executor."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor

import numpy as np

from yaglom.models.errors import Interrupted


def run_replicas[Run](
    replica: Callable[[int], Iterable[np.ndarray]],
    records: Iterable[np.ndarray],
    replicas: int,
    result: Callable[[int], Run],
    executor: Executor | None,
    progress: Callable[[float, int], object] | None,
) -> Run:
    """Each replica gives one row for each of the `records`. `result` makes a run of the first so many."""
    done = 0
    try:
        for rows in (map if executor is None else executor.map)(replica, range(replicas)):
            for record, row in zip(records, rows, strict=True):
                record[done] = row[0]
            done += 1
            if progress is not None:
                progress(done, replicas)
    except KeyboardInterrupt:
        raise Interrupted(result(done), done, replicas) from None
    return result(done)
