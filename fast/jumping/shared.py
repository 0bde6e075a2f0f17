"""What the loops for chains and for jump processes have in common."""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import int64, types
from numba.core import cgutils
from numba.extending import intrinsic

from yaglom.fast.arithmetic import inlined
from yaglom.fast.randomness import Stream, below, exponential
from yaglom.fast.replicas import should_stop
from yaglom.models.caching import cached_njit
from yaglom.models.entries import Floats
from yaglom.models.particle_requests import Records

RINGS_BETWEEN_POLLS = 1 << 15
NOBODY = -1
RANG, ENDED, STOPPED = range(3)

# For loops that allocate nothing. Counting references to arrays takes atomic writes, over which threads would fight.
uncounted = cached_njit(nogil=True, error_model="numpy", _nrt=False)


class Period(NamedTuple):
    """The time that leads up to one record of a replica, whose last is at `until`."""

    replica: int
    began: float
    span: float
    until: float


class Watch(NamedTuple):
    """`exposure` is the integral of 1/size over the `elapsed` time: what one particle has added to a time average."""

    elapsed: float
    exposure: float
    until_poll: int


@inlined
def period_before(times: Floats, replica: int, record: int) -> Period:
    began = times[record - 1] if record else 0.0
    return Period(replica, began, times[record] - began, times[-1])


@inlined
def should_stop_at(control: Floats, period: Period, elapsed: float) -> bool:
    return should_stop(control, period.replica + ((period.began + elapsed) / period.until if period.span else 0.0))


@intrinsic
def _seldom(_context: Any, _condition: Any) -> Any:
    """The condition, with a hint that keeps its branch out of the way of a hot loop."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        bit = arguments[0].type
        expect = cgutils.get_or_insert_function(builder.module, ir.FunctionType(bit, [bit, bit]), "llvm.expect.i1")
        return builder.call(expect, [arguments[0], bit(0)])

    return types.boolean(types.boolean), build


@inlined
def wait_for_ring(
    period: Period, watch: Watch, mean_wait: float, share: float, cost: int, control: Floats, stream: Stream
) -> tuple[int, Watch, Stream]:
    """Says whether a clock RANG, the period ENDED, or the run was STOPPED. `share` is 1/size.

    The exposure at the end is given as a share of the period.
    """
    elapsed, exposure, until_poll = watch
    until_poll -= cost
    if _seldom(until_poll < 0):
        until_poll = RINGS_BETWEEN_POLLS
        if should_stop_at(control, period, elapsed):
            return STOPPED, watch, stream
    wait, stream = exponential(stream)
    wait, span = wait * mean_wait, period.span
    if not _seldom(not elapsed + wait < span):
        return RANG, Watch(elapsed + wait, exposure + wait * share, until_poll), stream
    return ENDED, Watch(span, (exposure + (span - elapsed) * share) / span if span else share, until_poll), stream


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
def write_observable(
    rows: Records, replica: int, record: int, observable: int, total: float, size: int, exposure: float
) -> None:
    """`total` is the sum over the particles, all of whose stays end here as far as the time average goes."""
    rows.observables[replica, record, observable] = total / size
    if rows.averages.shape[2]:
        rows.averages[replica, record, observable] += exposure * total
