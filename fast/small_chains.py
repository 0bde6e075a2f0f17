"""Answers for a small irreducible chain from one compiled call, since the general route costs a millisecond to set up.

Each function gives None if the general route is needed.
"""

import math
from typing import Any

import numpy as np

from yaglom.fast.arithmetic import compiled
from yaglom.fast.small_matrices import MOST_STATES, principal_pair
from yaglom.models.chain import Chain
from yaglom.models.entries import Floats, Indices
from yaglom.models.numbers import Rounded
from yaglom.models.results import FAST_DIGITS, QSD, Eigenfunction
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


def _numbers(**values: Any) -> dict[Any, Rounded]:
    return {name: Rounded(Scaled.from_floats(value)) for name, value in values.items()}


def _solved(chain: Chain) -> tuple[Floats, float, float, float] | None:
    """The law and the right vector, the decay, the decay rate and the survival."""
    entries, live = chain.entries, chain.live
    if not (1 < len(live) <= len(chain) <= MOST_STATES) or entries.jump_exponents is not None or chain.branches:
        return None
    if np.count_nonzero(entries.kill.exponent) or np.count_nonzero(entries.stay.exponent):
        return None
    jumps, vectors = entries.jumps if entries.is_dense else entries.jumps.toarray(), np.empty((2, len(live)))
    error, decay, survival, _ = _principal(jumps, entries.kill.mantissa, entries.stay.mantissa, live, vectors)
    if error > _WANTED or decay > 700:
        return None
    if not chain.is_discrete:
        return vectors, decay, decay, math.exp(-decay)
    if decay < 0.5:
        return vectors, decay, abs(math.log1p(-decay)), 1 - decay
    return vectors, decay, -math.log(survival), survival


@compiled
def _principal(jumps: Floats, kill: Floats, stay: Floats, live: Indices, vectors: Floats) -> tuple:
    size, is_closed = len(live), True
    rates, leak, kept = np.empty((size, size)), np.empty(size), np.empty(size)
    for row in range(size):
        leak[row], kept[row], column = kill[live[row]], stay[live[row]], 0
        for state in range(len(jumps)):
            rate = jumps[live[row], state]
            if column < size and live[column] == state:
                rates[row, column] = rate
                kept[row] += rate
                column += 1
            else:
                leak[row] += rate
        is_closed &= leak[row] == 0
    return principal_pair(rates, leak, kept, is_closed, vectors, _WANTED)
