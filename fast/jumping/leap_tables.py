"""Where a particle of a small chain is after many jumps, and when it dies, as alias tables.

Time is counted in rings of a clock that is as fast as the fastest state. Outcome n of a chain of n states is death.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from yaglom.fast.jumping.tables import alias_rows, jump_rates
from yaglom.models.entries import Floats
from yaglom.models.particle_requests import Request

# A leap is some strides, then some ticks, then what is left of a tick, ring by ring.
TICK, TICKS, STRIDES = 0.25, 32, 64
HORIZON = TICK * TICKS * STRIDES
# The chance of more rings than this within the horizon is under 10^-25.
MOST_RINGS = 768
_TAYLOR_TERMS = 18
_MOST_STATES, _MOST_PARTICLES = 200, 1 << 17
# Rough nanoseconds, which only decide between two ways of drawing from one law.
_LEAP_COST, _SLOT_COST, _FIXED_COST, _STEADY_RING_COST, _RING_COST = 45, 10, 300_000, 2, 12


class Leaps(NamedTuple):
    """`rings[state]` draws the next state, and `deaths[state]` the number of rings survived, up to `MOST_RINGS`.

    `ticks[k, state]` draws the state after k ticks. `strides[k, state]` does so after k strides, given survival.
    """

    pace: float
    rings: Any
    ticks: Any
    strides: Any
    deaths: Any


def leaps_if_quicker(request: Request, class_rates: Floats) -> Leaps | None:
    """The choice does not depend on the number of replicas, so that more of them extend a run."""
    chain, size, until = request.model, request.n_min, float(request.times[-1])
    is_fleming_viot = size == request.n_max and not chain.branches
    if not is_fleming_viot or request.keep - {"counts"} or len(chain) > _MOST_STATES or size > _MOST_PARTICLES:
        return None
    slots = len(chain) * ((TICKS + STRIDES) * len(chain) + MOST_RINGS)
    pace, is_steady = float(class_rates[0]), len(class_rates) == 1
    setup_cost, ring_cost = (_FIXED_COST + _SLOT_COST * slots) / size, _STEADY_RING_COST if is_steady else _RING_COST
    if setup_cost >= ring_cost * pace * until:
        return None
    rates = np.column_stack([jump_rates(chain).toarray(), chain.entries.kill.floats()])
    totals = rates.sum(axis=1)
    ring = _square(rates / pace + np.eye(*rates.shape) * np.maximum(1 - totals / pace, 0)[:, None])
    ticks = _powers(_over_a_tick(ring), TICKS)
    strides = _powers(ticks[-1], STRIDES)[:, :-1, :-1]
    law = _usual_law(request.start, strides[1], pace * until / (TICK * TICKS))
    # A death takes two leaps: one for the particle that is copied, and one for its copy.
    leaps = until * (2 * law @ rates[:, -1] + pace / HORIZON) + len(request.times)
    rings = until * (pace if is_steady else law @ totals)
    if setup_cost + _LEAP_COST * max(1, math.log2(size) / 10) * leaps >= ring_cost * rings:
        return None
    return Leaps(pace, *map(alias_rows, (ring[:-1], ticks[:-1, :-1], strides, _rings_survived(ring))))


def _usual_law(start: Floats, stride: Floats, count: float) -> Floats:
    """Roughly the mean law of survivors over `count` strides, which may be far from their law after a few."""
    law = mean = start / start.sum()
    for _ in range(max(1, math.ceil(math.log2(count)))):
        if not (later := law @ stride).any():
            break
        law, stride = later / later.sum(), stride / stride.max()
        mean, stride = (mean + law) / 2, stride @ stride
    return mean


def _square(rows: Floats) -> Floats:
    """With a row for the dead, who stay so."""
    return np.vstack([rows, np.arange(len(rows) + 1) == len(rows)])


def _over_a_tick(ring: Floats) -> Floats:
    """A Poisson mixture of powers. Nothing is subtracted, so small chances keep their digits."""
    chances = [math.exp(-TICK) * TICK**count / math.factorial(count) for count in range(_TAYLOR_TERMS + 1)]
    return np.einsum("k,kij", chances, _powers(ring, _TAYLOR_TERMS))


def _powers(matrix: Floats, highest: int) -> Floats:
    powers = [np.eye(len(matrix))]
    for _ in range(highest):
        powers.append(powers[-1] @ matrix)
    return np.array(powers)


def _rings_survived(ring: Floats) -> Floats:
    chances, live = ring[:-1, -1:], ring[:-1, :-1]
    power = live
    while chances.shape[1] < MOST_RINGS:
        chances, power = np.hstack([chances, power @ chances]), power @ power
    return np.column_stack([chances[:, :MOST_RINGS], np.linalg.matrix_power(live, MOST_RINGS).sum(axis=1)])
