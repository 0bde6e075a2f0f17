"""The stopwatch and the Markdown tables that the benchmarks share."""

import time


def timed(job, repeats=5, rest=0.3):
    """The best time and the result. Idle BLAS threads spin for a while, so first wait out the last job's."""
    time.sleep(rest)
    result, seconds = job(), []
    for _ in range(repeats):
        began = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - began)
    return min(seconds), result


def spell(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def table(*header):
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
