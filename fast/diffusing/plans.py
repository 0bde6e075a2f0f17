"""What the compiled loops are told about a run, the memory that they work in, and how they report a fault."""

from typing import Any, NamedTuple

import numba
import numpy as np

from yaglom.fast.user_functions import Program, evaluate
from yaglom.models.caching import cached_njit
from yaglom.models.entries import Floats, Indices

# Nothing here allocates, and counting references to a dozen arrays would cost more than moving ten particles.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
entry_kernel = cached_njit(**_OPTIONS)
# These cannot be called from Python, which halves the time to compile them.
kernel = numba.njit(no_cpython_wrapper=True, **_OPTIONS)
inline_kernel = numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
# LLVM optimises a callee again in each of its callers, so the large, deeply nested ones are joined before it sees them.
spliced = numba.njit(inline="always", **_OPTIONS)

BOX, BALL, ELLIPSOID, DISTANCE, LEVEL = range(5)
# numba would compile a callee again for each plain integer constant.
DRIFT, KILL, BRANCH, REGION, FIRST_OBSERVABLE = np.arange(5)
STOPPED, BAD_VALUE, NOT_A_DISTANCE, FLAT_LEVEL, TOO_MANY_BIRTHS, TOO_FINE = np.arange(1, 7)

DOOMED = -1
MAX_HALVINGS = 200
MAX_PIECES = 100_000
MAX_BRANCHING_IN_A_STEP = 10.0


class Plan(NamedTuple):
    """A particle is a column: its coordinates, then its distance to a curved boundary, then the rates that vary.

    `kill_row` and `branch_row` are 0 where the rate is the constant `kill` or `branch`. `reach` is a distance that a
    step hardly ever covers.
    """

    dim: int
    sigma: float
    shape: int
    geometry: Floats  # Two rows: the low and high ends of a box, or the centre and 1/semi-axes.
    reach: float
    drift: Floats  # Empty if it varies.
    kill: float
    kill_row: int
    branch: float
    branch_row: int
    n_min: int
    n_max: int


class Functions(NamedTuple):
    """Several programs end to end, so that their number is no part of the compiled type."""

    addresses: Indices
    offsets: Indices
    steps: Indices
    numbers: Floats


class Work(NamedTuple):
    """Particles move a block at a time. The last axis of each array is the place in a block, unless said otherwise."""

    particles: Floats  # [block, row, place]
    pending: Any  # By particle: DOOMED, or the number of births to come.
    moved: Floats  # [row, place]
    fates: Any  # What `pending` will be, at the places in `chosen`.
    values: Floats
    probes: Floats  # [axis, place]
    slopes: Floats  # [axis, place]
    scratch: Floats  # [4, place]
    chosen: Indices
    pieces: Floats  # A stack of the lengths of time that are left of this step.
    means: Floats  # [2, observable]: now, and one step ago.
    fault: Floats  # The kind, the function, then the point.


@inline_kernel
def report(fault: Floats, kind: int, function: int, points: Floats, place: int) -> None:
    """Only the first fault is kept. The loops run on to the end of the block, and then stop."""
    if not fault[0]:
        fault[0], fault[1] = kind, function
        for axis in range(len(fault) - 2):
            fault[2 + axis] = points[axis, place]


@kernel
def fill(
    functions: Functions, which: int, least: float, points: Floats, count: int, values: Floats, fault: Floats
) -> None:
    """Evaluate a function into `values`, and report a value that is below `least` or not finite."""
    first, last = functions.offsets[which], functions.offsets[which + 1]
    program = Program(functions.addresses[which], functions.steps[first:last], functions.numbers[first:last])
    failed = evaluate(program, points, values, count)
    if failed >= 0:
        report(fault, BAD_VALUE, which, points, failed)
        return
    for row in range(len(fault) - 2 if which == DRIFT else 1):
        wrong = 0
        for place in range(count):
            wrong += _is_wrong(values[row, place], least)
        if wrong:
            for place in range(count):
                if _is_wrong(values[row, place], least):
                    report(fault, BAD_VALUE, which, points, place)


@inline_kernel
def _is_wrong(value: float, least: float) -> bool:
    return (value - value != 0) | (value < least)
