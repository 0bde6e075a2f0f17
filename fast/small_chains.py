"""Answers for a small chain from one compiled call, since the general route costs a millisecond to set up.

Each function gives None if the general route is needed.
"""

import math
from typing import Any

import numpy as np

from yaglom.fast.arithmetic import compiled, dot
from yaglom.fast.small_matrices import MOST_STATES, inverse_of, is_tame, principal_pair
from yaglom.models.chain import Chain
from yaglom.models.endings import ending_keys
from yaglom.models.entries import Floats, Indices
from yaglom.models.numbers import Rounded
from yaglom.models.results import FAST_DIGITS, QSD, Absorption, Eigenfunction
from yaglom.models.scaled import Scaled

_WANTED = 2e-11


def small_qsd(chain: Chain, closed: bool = False) -> QSD | None:
    """The only QSD. With `closed`, only if it is a stationary law over all states."""
    found = _solved(chain)
    if found is None or (closed and (found[1] or len(chain.live) < len(chain))):
        return None
    (law, _), decay, rate, survival = found
    period = 1 if not chain.is_discrete or chain.entries.stay.mantissa[chain.live].any() else chain.classes.period(0)
    lifetime = 1 / decay if decay else math.inf
    numbers = _numbers(decay_rate=rate, survival=survival, mean_lifetime=lifetime, distribution=law)
    return QSD(chain.live_states, numbers, FAST_DIGITS, chain.time, period)


def small_eigenfunction(chain: Chain) -> Eigenfunction | None:
    if (found := _solved(chain)) is None:
        return None
    (law, right), _, rate, _ = found
    return Eigenfunction(chain.live_states, _numbers(values=right / (law @ right), decay_rate=rate), FAST_DIGITS, 0)


def small_absorption(chain: Chain) -> Absorption | None:
    """From each state, if every one of them is sure to end."""
    if (jumps := plain_jumps(chain)) is None:
        return None
    found = np.empty((2 + len(chain) - len(chain.live), len(chain.live)))
    if not _absorb(jumps, chain.entries.kill.mantissa, chain.live, found):
        return None
    absorbing = chain.states.select(chain.absorbing.nonzero()[0])
    numbers = {
        key: _number(row) for key, row in zip(["mean_time", *ending_keys(len(absorbing), 0)], found, strict=True)
    }
    return Absorption(chain.live_states, numbers, FAST_DIGITS, absorbing, [], False)


def _number(value: Any) -> Rounded:
    return Rounded(Scaled.from_floats(value))


def _numbers(**values: Any) -> dict[Any, Rounded]:
    return {name: _number(value) for name, value in values.items()}


def plain_jumps(chain: Chain) -> Floats | None:
    """The jumps of a small chain that does not branch, if floats hold all its numbers."""
    entries = chain.entries
    if not (1 < len(chain.live) <= len(chain) <= MOST_STATES) or entries.jump_exponents is not None or chain.branches:
        return None
    if not all(vector.is_plain or not vector.exponent.any() for vector in (entries.kill, entries.stay)):
        return None
    return entries.jumps if entries.is_dense else entries.jumps.toarray()


def _solved(chain: Chain) -> tuple[Floats, float, float, float] | None:
    """The law and the right vector, the decay, the decay rate and the survival."""
    if (jumps := plain_jumps(chain)) is None:
        return None
    entries, vectors = chain.entries, np.empty((2, len(chain.live)))
    error, decay, survival, _ = _principal(jumps, entries.kill.mantissa, entries.stay.mantissa, chain.live, vectors)
    if error > _WANTED or decay > 700:
        return None
    if not chain.is_discrete:
        return vectors, decay, decay, math.exp(-decay)
    if decay < 0.5:
        return vectors, decay, abs(math.log1p(-decay)), 1 - decay
    return vectors, decay, -math.log(survival), survival


@compiled
def among_live(jumps: Floats, kill: Floats, live: Indices) -> tuple[Floats, Floats]:
    """The jumps between live states, and the rate of all else."""
    rates, leak = np.empty((len(live), len(live))), np.empty(len(live))
    for row in range(len(live)):
        leak[row], column = kill[live[row]], 0
        for state in range(len(jumps)):
            if column < len(live) and live[column] == state:
                rates[row, column] = jumps[live[row], state]
                column += 1
            else:
                leak[row] += jumps[live[row], state]
    return rates, leak


@compiled
def _principal(jumps: Floats, kill: Floats, stay: Floats, live: Indices, vectors: Floats) -> tuple:
    (rates, leak), kept, is_closed = among_live(jumps, kill, live), np.empty(len(live)), True
    for row in range(len(live)):
        kept[row] = stay[live[row]]
        for rate in rates[row]:
            kept[row] += rate
        is_closed &= leak[row] == 0
    return principal_pair(rates, leak, kept, is_closed, vectors, _WANTED)


@compiled
def _absorb(jumps: Floats, kill: Floats, live: Indices, found: Floats) -> bool:
    """Fill the rows of `found` with the mean times, the chances of killing, and those of each absorbing state."""
    inverse = inverse_of(*among_live(jumps, kill, live))
    # With tame rates, an entry cannot underflow unless the one before it on some path is tiny and still not zero.
    if not (is_tame(inverse.ravel(), True) and is_tame(jumps.ravel(), True) and is_tame(kill, True)):
        return False
    source, absorbing, place = np.empty(len(live)), -1, 0
    for ending in range(len(found)):
        if ending > 1:
            absorbing += 1
            while place < len(live) and live[place] == absorbing:
                absorbing, place = absorbing + 1, place + 1
        for row in range(len(live)):
            source[row] = 1.0 if ending == 0 else kill[live[row]] if ending == 1 else jumps[live[row], absorbing]
        for row in range(len(live)):
            found[ending, row] = dot(inverse[row], source)
    for row in range(len(live)):
        # This makes a sure ending exactly 1.
        total = 0.0
        for ending in range(1, len(found)):
            total += found[ending, row]
        for ending in range(1, len(found)):
            found[ending, row] /= total
    return True
