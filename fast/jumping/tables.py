"""A finite chain, laid out so that an event takes constant time.

States with similar total rates form a class. A particle's clock rings at the highest rate of its class, and an alias
table for its state says what happens then; the rate that the state lacks is a jump to itself.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from yaglom.fast.arithmetic import compiled
from yaglom.fast.jumping.rate_classes import SLOWEST_CLOCK
from yaglom.models.chain import Chain
from yaglom.models.entries import Floats
from yaglom.models.errors import InputError
from yaglom.models.limits import MAX_PARTICLE_RATE, MAX_TRANSITIONS, refuse_above
from yaglom.models.rationals import brief

# An outcome from 0 up is a state of the same class. A state s of another class is OTHER_CLASS − s.
KILL, BRANCH, OTHER_CLASS = -1, -2, -3

# A ring that does nothing costs much less than a change of class, which makes wide classes the quicker ones.
_CLASS_WIDTH = 4.0
# With one class and a fixed size the total rate never changes, and a ring is several times cheaper again.
_STEADY_WIDTH = 16.0
_SLOT = np.dtype([("threshold", np.uint64), ("first", np.int32), ("second", np.int32)], align=True)


class Tables(NamedTuple):
    """State s owns the slots from `offsets[s]`. Classes go from fast to slow, and ring at `class_rates`."""

    offsets: Any
    slots: Any
    classes: Any
    class_rates: Floats


def jump_rates(chain: Chain) -> Any:
    """A CSR array of floats."""
    entries, size = chain.entries, len(chain)
    if entries.is_dense:
        refuse_above(MAX_TRANSITIONS, int(np.count_nonzero(entries.jumps)), "transitions")
    pieces = [(part.values.floats(), part.sources, part.targets) for part in entries.jumps_from(np.arange(size))]
    rates, sources, targets = map(np.concatenate, zip(*pieces, strict=True))
    return sparse.csr_array((rates, targets, np.searchsorted(sources, np.arange(size + 1))), shape=(size, size))


def chain_tables(chain: Chain, is_size_fixed: bool) -> Tables:
    entries, size, jumps = chain.entries, len(chain), jump_rates(chain)
    jump_counts, targets, rates = np.diff(jumps.indptr), jumps.indices, jumps.data
    sources = np.repeat(np.arange(size), jump_counts)
    kill, branch = entries.kill.floats(), entries.branch.floats()
    with np.errstate(over="ignore"):
        totals = np.bincount(sources, rates, size) + kill + branch
    for state in np.flatnonzero(totals > MAX_PARTICLE_RATE):
        raise InputError(
            f"the rates of state {brief(chain.states[state])} sum to more than {MAX_PARTICLE_RATE:g}; "
            "use a shorter unit of time"
        )
    is_steady = is_size_fixed and totals.max() <= _STEADY_WIDTH * totals.min()
    class_rates = _class_rates(totals, 2 * _STEADY_WIDTH if is_steady else _CLASS_WIDTH)
    classes = (len(class_rates) - 1 - np.searchsorted(class_rates[::-1], totals)).astype(np.int32)
    ends = np.column_stack([kill, branch, class_rates[classes] - totals])
    offsets = np.append(0, np.cumsum(np.maximum(jump_counts + np.count_nonzero(ends, axis=1), 1)))
    slots = np.zeros(offsets[-1], _SLOT)
    outcomes = np.where(classes[targets] == classes[sources], targets, OTHER_CLASS - targets).astype(np.int32)
    _fill(slots, offsets, jumps.indptr.astype(np.int64), outcomes, rates, ends, np.diff(offsets).max())
    return Tables(offsets.astype(np.uint32), slots, classes, class_rates)


def alias_rows(weights: Floats) -> Any:
    """An alias table for each row along the last axis, whose outcomes are the places in that row."""
    slots = np.zeros(weights.shape, _SLOT)
    slots["first"] = np.arange(weights.shape[-1])
    _pair_up_rows(slots.reshape(-1, weights.shape[-1]), weights.reshape(-1, weights.shape[-1]).copy())
    return slots


def _class_rates(totals: Floats, width: float) -> Floats:
    distinct, tops = np.unique(np.where(totals > 0, np.maximum(totals, SLOWEST_CLOCK), 0.0)), []
    while len(distinct):
        tops.append(distinct[-1])
        distinct = distinct[: np.searchsorted(distinct, tops[-1] / width) or int(distinct[0] == 0 < tops[-1])]
    return np.array(tops)


@compiled
def _fill(slots: Any, offsets: Any, firsts: Any, outcomes: Any, rates: Floats, ends: Floats, longest: int) -> None:
    weights, waiting = np.empty(longest), np.empty(longest, np.int64)
    for state in range(len(ends)):
        row, count = slots[offsets[state] : offsets[state + 1]], 0
        for jump in range(firsts[state], firsts[state + 1]):
            row[count].first, weights[count] = outcomes[jump], rates[jump]
            count += 1
        for column, outcome in enumerate((KILL, BRANCH, state)):
            if ends[state, column] > 0:
                row[count].first, weights[count] = outcome, ends[state, column]
                count += 1
        if count:
            _pair_up(row, weights, waiting)


@compiled
def _pair_up_rows(slots: Any, weights: Floats) -> None:
    waiting = np.empty(slots.shape[1], np.int64)
    for row in range(len(slots)):
        _pair_up(slots[row], weights[row], waiting)


@compiled
def _pair_up(row: Any, weights: Floats, waiting: Any) -> None:
    """Vose's method. Light outcomes wait at the front of `waiting`, and heavy ones at its back."""
    count, total = len(row), 0.0
    for place in range(count):
        total += weights[place]
    light, heavy = 0, count
    for place in range(count):
        row[place].second = row[place].first
        weights[place] = weights[place] / total * count
        if weights[place] < 1:
            waiting[light] = place
            light += 1
        else:
            heavy -= 1
            waiting[heavy] = place
    while light and heavy < count:
        taker, giver = waiting[light - 1], waiting[heavy]
        row[taker].threshold = np.uint64(weights[taker] * 2.0**64)
        row[taker].second = row[giver].first
        weights[giver] = (weights[giver] - 1) + weights[taker]
        if weights[giver] < 1:
            waiting[light - 1] = giver
            heavy += 1
        else:
            light -= 1
