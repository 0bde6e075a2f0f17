"""What the loops for chains and for jump processes have in common."""

import math

import numba

from yaglom.fast.arithmetic import inlined
from yaglom.fast.randomness import Stream, below
from yaglom.models.particle_requests import Records

RINGS_BETWEEN_POLLS = 1 << 15
# No clock that rings at all is slower, which keeps total rates among the normal floats.
SLOWEST_CLOCK = 1e-300

# For loops that allocate nothing. Counting references to arrays takes atomic writes, over which threads would fight.
uncounted = numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)


@inlined
def other_than(stream: Stream, size: int, place: int) -> tuple[int, Stream]:
    """One of `size` particles, uniformly, but not the one at `place`."""
    other, stream = below(stream, size - 1)
    return other + (other >= place), stream


@inlined
def write_tallies(
    rows: Records, replica: int, record: int, size: int, resamplings: int, selections: int, n_min: int, n_max: int
) -> None:
    rows.sizes[replica, record] = size
    rows.resamplings[replica, record] = resamplings
    rows.selections[replica, record] = selections
    rows.log_weight[replica, record] = resamplings * math.log1p(-1 / n_min) + selections * math.log1p(1 / n_max)


@inlined
def write_observable(
    rows: Records, replica: int, record: int, observable: int, total: float, size: int, exposure: float
) -> None:
    """`total` is the sum over the particles, all of whose stays end here as far as the time average goes."""
    rows.observables[replica, record, observable] = total / size
    if rows.averages.shape[2]:
        rows.averages[replica, record, observable] += exposure * total
