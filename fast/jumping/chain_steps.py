"""The steps that the loops for finite chains share."""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import int64, types, uint64
from numba.core import cgutils
from numba.extending import intrinsic

from yaglom.fast.arithmetic import inlined
from yaglom.fast.jumping.shared import NOBODY, uncounted, write_observable
from yaglom.fast.jumping.tables import Tables
from yaglom.fast.randomness import Key, high_product
from yaglom.models.entries import Floats
from yaglom.models.particle_requests import Records

# The random words that pick particles are drawn this many rings ahead.
BLOCK = 64
_CACHED_BYTES = 1 << 19


class Plan(NamedTuple):
    """`start` has a row (state, count) for each occupied state, by class. `values` is [state, observable]."""

    start: Any
    values: Floats
    times: Floats
    n_min: int
    n_max: int
    key: Key


@inlined
def place_start(start: Any, particles: Any) -> int:
    size = 0
    for row in range(len(start)):
        state, count = start[row, 0], start[row, 1]
        particles[size : size + count] = state
        size += count
    return size


@inlined
def outcome(tables: Tables, state: int, word: Any) -> int:
    first = uint64(tables.offsets[uint64(state)])
    return _pick(tables.slots, first, uint64(tables.offsets[uint64(state + 1)]) - first, word)


@inlined
def pick(slots: Any, word: Any) -> int:
    """An outcome of one whole alias table."""
    return _pick(slots, uint64(0), uint64(len(slots)), word)


@inlined
def _pick(slots: Any, first: Any, count: Any, word: Any) -> int:
    """The upper half of one product picks the slot, and the lower half picks between its two outcomes."""
    slot = slots[first + high_product(word, count)]
    return either(word * count < slot.threshold, int64(slot.first), int64(slot.second))


@intrinsic
def either(_context: Any, _condition: Any, _first: Any, _second: Any) -> Any:
    """A choice that the compiler may not turn into a branch, which the processor could not predict."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.int64(types.boolean, types.int64, types.int64), build


@inlined
def outgrows_cache(tables: Tables, size: int) -> bool:
    return 4 * size + 16 * len(tables.slots) > _CACHED_BYTES


@inlined
def fetch_ahead(tables: Tables, particles: Any, places: Any) -> None:
    """Ask for the memory that rings at these places will read, so that the waits for it overlap. Only a hint."""
    for place in places:
        _prefetch(particles, uint64(place))
    if outgrows_cache(tables, 0):
        for place in places:
            _prefetch(tables.offsets, uint64(particles[uint64(place)]))
        for place in places:
            _prefetch(tables.slots, uint64(tables.offsets[particles[uint64(place)]]))


@intrinsic
def _prefetch(_context: Any, array: Any, _index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        # To read, into every level, as data.
        builder.call(prefetch, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, types.uint64), build


@inlined
def hand_over(occupation: Floats, averages: Floats, values: Floats, old: int, new: int, exposure: float) -> None:
    """A stay counts for the exposure at its end less that at its beginning."""
    if old != NOBODY:
        _credit(occupation, averages, values, old, exposure)
    if new != NOBODY:
        _credit(occupation, averages, values, new, -exposure)


@inlined
def _credit(occupation: Floats, averages: Floats, values: Floats, state: int, exposure: float) -> None:
    if len(occupation):
        occupation[uint64(state)] += exposure
    for observable in range(len(averages)):
        averages[observable] += exposure * values[uint64(state), observable]


@uncounted
def write_states(particles: Any, values: Floats, exposure: float, rows: Records, replica: int, record: int) -> None:
    counts, occupation = rows.counts[replica, record], rows.occupation[replica, record]
    if len(counts):
        for state in particles:
            counts[state] += 1
    if len(occupation):
        for state in particles:
            occupation[state] += exposure
        for state in range(len(occupation)):
            occupation[state] = min(max(occupation[state], 0.0), 1.0)
    for observable in range(values.shape[1]):
        total = 0.0
        for state in particles:
            total += values[state, observable]
        write_observable(rows, replica, record, observable, total, len(particles), exposure)
