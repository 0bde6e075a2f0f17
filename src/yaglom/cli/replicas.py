"""Where a command's replicas run, and how their progress is told."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import click
lazy import distributed

from yaglom.models.errors import InputError

_CONNECT_SECONDS = 10


def replica_progress(stage: Callable[[str], None]) -> Callable[[float, int], None]:
    """A log gets a line for each stage, so there the percentage moves in tens."""
    step = 1 if sys.stderr.isatty() else 10
    return lambda done, total: stage(f"simulating {total:,} replicas: {int(100 * done / total) // step * step}%")


@contextmanager
def executor_at(address: str | None, stage: Callable[[str], None]) -> Iterator[Any]:
    if address is None:
        yield None
        return
    if not address.strip():
        raise InputError("--scheduler is empty; give an address such as tcp://HOST:8786")
    stage("connecting to the scheduler")
    if find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask, which is not installed: pip install 'yaglom[dask]'")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"--scheduler {address}: no Dask scheduler was reached there ({error})") from None
    with client:
        if not client.nthreads():
            click.echo("yaglom: the scheduler has no workers yet; the replicas wait for one", err=True)
        try:
            yield client.get_executor(pure=False)
        except (distributed.KilledWorker, OSError, CancelledError) as error:
            raise InputError(f"--scheduler {address}: the cluster failed during the run ({error})") from None
