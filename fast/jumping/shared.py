"""What the loops for chains and for jump processes have in common."""

import math
from typing import Any

from numba import int64

from yaglom.fast.arithmetic import inlined
from yaglom.fast.randomness import Stream, below
from yaglom.models.caching import cached_njit
from yaglom.models.particle_requests import Records

RINGS_BETWEEN_POLLS = 1 << 15
NOBODY = -1

# For loops that allocate nothing. Counting references to arrays takes atomic writes, over which threads would fight.
uncounted = cached_njit(nogil=True, error_model="numpy", _nrt=False)


@inlined
def death_or_birth(
    is_death: bool, particles: Any, place: int, size: int, n_min: int, n_max: int, stream: Stream
) -> tuple[int, int, int, int, Stream]:
    """The rule of the model, when the particle at `place` dies or branches.

    Gives the place that changes, which is `size` if one is added; the entry of `particles` that is copied there, or
    NOBODY if it is vacated; and the numbers of resamplings and selections.
    """
    if is_death and size > n_min:
        return place, NOBODY, 0, 0, stream
    if is_death:
        other, stream = below(stream, size - 1)
        return place, int64(particles[other + (other >= place)]), 1, 0, stream
    if size < n_max:
        return size, int64(particles[place]), 0, 0, stream
    # The newborn is number `size`. Removing it is the same as removing its parent.
    removed, stream = below(stream, size + 1)
    return place if removed == size else removed, int64(particles[place]), 0, 1, stream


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
