"""The long campaign: `python -m tests.campaign [TARGET]...`, from the top of the checkout."""

import os
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import click

import conftest  # noqa: F401 (it gives numba a fresh cache, which must come first)
from tests.campaign.trials import PARSERS, TARGETS, run_trials

_BATCH = 100


@click.command()
@click.argument("targets", nargs=-1, type=click.Choice(["parsers", *TARGETS]))
@click.option("--first", default=0, help="The first seed.")
@click.option("--count", type=int, help="Seeds for each target.  [default: 100,000 chains; 2,000 for each parser]")
@click.option("--jobs", default=os.cpu_count(), help="Processes.")
def main(targets, first, count, jobs):
    """Hold the fast path against the oracle on generated chains, and give damaged input to each parser."""
    names = [name for target in targets or TARGETS for name in (PARSERS if target == "parsers" else [target])]
    has_failed = False
    with ProcessPoolExecutor(jobs) as pool:
        for name in names:
            seeds = range(first, first + (count or (2000 if name in PARSERS else 100_000)))
            batches = [seeds[start : start + _BATCH] for start in range(0, len(seeds), _BATCH)]
            total, began = Counter(), time.monotonic()
            for tally, failures in pool.map(partial(run_trials, name), batches):
                total += tally
                for failure in failures:
                    click.echo(failure)
            outcomes = ", ".join(f"{number:,} {outcome}" for outcome, number in total.most_common())
            click.echo(f"{name}, seeds {first} to {seeds[-1]}, {time.monotonic() - began:.0f} s: {outcomes}")
            has_failed |= "FAILED" in total
    raise SystemExit(has_failed)


if __name__ == "__main__":
    main()
