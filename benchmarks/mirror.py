"""A table of fast functions on tiny, usual and ten times larger inputs, beside plain NumPy and the oracle.

Words on the command line choose the rows whose names hold them, and --no-oracle leaves out the slow last column.
NumPy's answer must agree with the fast one. It does not check its input, as the fast function does.
"""

import math
import sys
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits
from timing import row, spell, table, timed

from yaglom import fast, oracle

SECONDS_A_CELL = 0.04


class Job(NamedTuple):
    """`arguments(n)` is the input, and `unit` what n counts. `rival` gives the result, or its `fields` in a tuple.

    The oracle is timed at `oracle_size`, and is called for each point if the input `is_batch`.
    """

    name: str
    unit: str
    arguments: Callable
    sizes: tuple[int, int, int]
    oracle_size: int
    rival: Callable
    fields: str = ""
    is_batch: bool = False


def best_time(job):
    once, _ = timed(job, repeats=1, rest=0)
    return min(once, timed(job, math.ceil(SECONDS_A_CELL / once), rest=0)[0]) if once < 0.2 else once


def peak_bytes(job):
    """The most that Python, NumPy and numba hold at once beside the input. LAPACK's workspace is not seen."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def against_oracle(job):
    given, exact = job.arguments(job.oracle_size), getattr(oracle, job.name)
    calls = [given]
    if job.is_batch:
        calls = [
            {name: value[point % len(value)] if np.ndim(value) else value for name, value in given.items()}
            for point in range(job.oracle_size)
        ]
    slow, _ = timed(lambda: [exact(**arguments) for arguments in calls], repeats=1, rest=0)
    return f"{slow / best_time(partial(getattr(fast, job.name), **given)):,.0f}× at {job.oracle_size:,}"


def measure(job):
    seconds, ratios = [], []
    for size in job.sizes:
        given = job.arguments(size)
        own, rival = partial(getattr(fast, job.name), **given), partial(job.rival, **given)
        found, expected = own(), rival()
        parts = [getattr(found, field) for field in job.fields.split()] or [found]
        for part, other in zip(parts, expected if isinstance(expected, tuple) else [expected], strict=True):
            np.testing.assert_allclose(part, other, rtol=1e-7, atol=1e-9)
        seconds.append(best_time(own))
        ratios.append(best_time(rival) / seconds[-1])
    row(
        f"`{job.name}`",
        f"{' / '.join(f'{size:,}' for size in job.sizes)} {job.unit}",
        " / ".join(f"{each * 1e6:.3g} µs" if each < 1e-3 else spell(each) for each in seconds),
        f"{math.log(seconds[2] / seconds[1]) / math.log(job.sizes[2] / job.sizes[1]):.1f}",
        f"{peak_bytes(own) / 2**20:.1f}",
        " / ".join(f"{ratio:.2g}×" if ratio < 10 else f"{ratio:.0f}×" for ratio in ratios),
        "" if "--no-oracle" in sys.argv else against_oracle(job),
    )


def is_chosen(name):
    words = [word for word in sys.argv[1:] if not word.startswith("--")]
    return not words or any(word in name for word in words)


def compare(jobs):
    table("Function", "Sizes", "Times", "Exponent", "Peak MiB", "Against NumPy", "Against the oracle")
    with threadpool_limits(1):
        for job in jobs:
            if is_chosen(job.name):
                measure(job)
