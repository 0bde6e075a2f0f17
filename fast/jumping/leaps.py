"""Fleming–Viot on a small chain, from one death to the next. It is exact in law, and skips the jumps between.

Each particle has the state at which it was last seen, and a time of death drawn from there. When one dies, the
particle that it copies is looked at. All that has been used of that one's time of death is that it has not come yet.
So its state is drawn given survival, and by the Markov property both then get new times of death.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numba import int64, uint64

from yaglom.fast.arithmetic import inlined
from yaglom.fast.jumping.chain_steps import Plan, either, pick, place_start, write_states
from yaglom.fast.jumping.leap_tables import HORIZON, TICK, TICKS, Leaps
from yaglom.fast.jumping.shared import RINGS_BETWEEN_POLLS, period_before, should_stop_at, uncounted
from yaglom.fast.randomness import Stream, below, bits, exponential, gamma, replica_stream
from yaglom.fast.tallies import write_tallies
from yaglom.models.entries import Floats
from yaglom.models.particle_requests import Records

_LEAPS_BETWEEN_POLLS = RINGS_BETWEEN_POLLS // 16
# Lifetimes are drawn this many at a time for a state, so that the waits for memory and for square roots overlap.
_STOCK = 32


class Diary(NamedTuple):
    """When each particle was last `seen`, and a tournament for the next that is due: to die, or to be seen again.

    Particle i is node size + i, and node k holds the earlier of nodes 2k and 2k + 1, with its owner. Times are held
    as their bits, which are ordered as they are. The first `unused[state]` of `lifetimes[state]` wait to be given out.
    """

    seen: Floats
    due: Any
    owners: Any
    lifetimes: Floats
    unused: Any

    @classmethod
    def allocate(cls, size: int, states: int) -> Self:
        tournament = np.empty(2 * size, np.int64), np.arange(-size, size)
        return cls(np.empty(size), *tournament, np.empty((states, _STOCK)), np.empty(states, np.int64))


@uncounted
def simulate_leaps(
    leaps: Leaps, plan: Plan, first: int, particles: Any, diary: Diary, rows: Records, control: Floats
) -> int:
    start, values, times, size, _, key = plan
    seen, due, owners, _, unused = diary
    for replica in range(len(rows.sizes)):
        stream = replica_stream(key, first + replica)
        place_start(start, particles)
        unused[:] = resamplings = until_poll = 0
        for record in range(len(times)):
            period = period_before(times, replica, record)
            span = period.span * leaps.pace
            for index in range(size):
                seen[index] = 0.0
                due[size + index], stream = _next_due(leaps, diary, int64(particles[index]), 0.0, stream)
            for node in range(size - 1, 0, -1):
                winner = 2 * node + (due[2 * node + 1] < due[2 * node])
                due[node], owners[node] = due[winner], owners[winner]
            until_poll -= size
            while True:
                now, one = np.int64(due[1]).view(np.float64), uint64(owners[1])
                until_poll -= 1
                if until_poll < 0:
                    until_poll = _LEAPS_BETWEEN_POLLS
                    if should_stop_at(control, period, min(now, span) / leaps.pace):
                        return replica
                if not now < span:
                    break
                model = one
                if now < seen[one] + HORIZON:
                    other, stream = below(stream, size - 1)
                    model, resamplings = uint64(other + (other >= int64(one))), resamplings + 1
                state, stream = _leap(leaps, int64(particles[model]), now - seen[model], stream)
                for renewed in range(1 + (model != one)):
                    place = model if renewed else one
                    particles[place], seen[place] = state, now
                    moment, stream = _next_due(leaps, diary, state, now, stream)
                    _enter(diary, int64(place), moment)
            for index in range(size):
                particles[index], stream = _leap(leaps, int64(particles[index]), span - seen[index], stream)
            write_states(particles[:size], values, 1 / size, rows, replica, record)
            write_tallies(rows, replica, record, size, resamplings, 0, size, size)
    return len(rows.sizes)


@inlined
def _next_due(leaps: Leaps, diary: Diary, state: int, now: float, stream: Stream) -> tuple[Any, Stream]:
    """The bits of the time of death, or of the horizon if that comes first."""
    row = uint64(state)
    if not diary.unused[row]:
        diary.unused[row], stream = _STOCK, _draw_lifetimes(leaps.deaths[row], diary.lifetimes[row], stream)
    diary.unused[row] -= 1
    return np.float64(now + diary.lifetimes[row, uint64(diary.unused[row])]).view(np.int64), stream


@uncounted
def _draw_lifetimes(deaths: Any, lifetimes: Floats, stream: Stream) -> Stream:
    for place in range(_STOCK):
        word, stream = bits(stream)
        lifetimes[place] = pick(deaths, word) + 1
    for place in range(_STOCK):
        wait, stream = gamma(stream, lifetimes[place])
        lifetimes[place] = min(wait, HORIZON)
    return stream


@inlined
def _leap(leaps: Leaps, start: int, time: float, stream: Stream) -> tuple[int, Stream]:
    """The state after this time, given survival. A death after the strides rejects the whole path."""
    dead, ticks = len(leaps.rings), uint64(int64(min(time, HORIZON) / TICK))
    while True:
        word, stream = bits(stream)
        state = pick(leaps.strides[ticks // uint64(TICKS), uint64(start)], word)
        word, stream = bits(stream)
        state, left = pick(leaps.ticks[ticks % uint64(TICKS), uint64(state)], word), time - int64(ticks) * TICK
        while state != dead:
            wait, stream = exponential(stream)
            if wait >= left:
                return state, stream
            word, stream = bits(stream)
            state, left = pick(leaps.rings[uint64(state)], word), left - wait


@inlined
def _enter(diary: Diary, owner: int, moment: int) -> None:
    seen, due, owners = diary[:3]
    node = uint64(len(seen) + owner)
    due[node] = moment
    while node > uint64(1):
        rival, node = node ^ uint64(1), node >> uint64(1)
        is_beaten = due[rival] < moment
        owner, moment = either(is_beaten, owners[rival], owner), either(is_beaten, due[rival], moment)
        due[node], owners[node] = moment, owner
