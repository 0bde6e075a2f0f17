"""Running seeded trials. Each returns the name of its outcome. An exception, a numerical warning or a hang fails it."""

import random
import signal
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

from tests.campaign import chains, documents, matrices

PARSERS = {
    trial.__name__: trial
    for trial in (
        *(matrices.chain_json, matrices.tables, matrices.matrix_market, matrices.prism, matrices.numpy),
        *(documents.formulas, documents.models, documents.gases, documents.tunings, documents.traces),
        *(documents.checks, documents.replies),
    )
}
TARGETS = {"chains": lambda rng, show, folder: chains.trial(rng, show), **PARSERS}
# Of processor time, with room for numba to compile.
_MOST_SECONDS = 60


class _Hang(BaseException):
    pass


def _raise_hang(*_):
    raise _Hang(f"no outcome within {_MOST_SECONDS} s")


def run_trials(target, seeds):
    """The tally of outcomes, and a report for each failure."""
    tally, failures = Counter(), []
    signal.signal(signal.SIGVTALRM, _raise_hang)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        for seed in seeds:
            shown = [""]
            signal.setitimer(signal.ITIMER_VIRTUAL, _MOST_SECONDS)
            try:
                tally[TARGETS[target](random.Random(f"{target} {seed}"), shown.append, Path(folder))] += 1
            except Exception, _Hang:
                tally["FAILED"] += 1
                repeat = f"python -m tests.campaign {target} --first {seed} --count 1"
                failures.append(f"{repeat}\n{shown[-1][:5000]}\n{traceback.format_exc(-3)}")
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return tally, failures
