"""Carrying a vector by any matrix that is nonnegative off its diagonal. Up to one growth rate, that is a chain."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.derived import keeping_every_state
from yaglom.models.entries import Row, Time
from yaglom.models.errors import SizeError
from yaglom.models.numbers import Interval
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.oracle.balls import Real, between, real, working_bits
from yaglom.oracle.blocks import Vector
from yaglom.oracle.evolution import evolve

type Rows = Sequence[Mapping[int, Rational]]

# The precision and the number of squarings both grow with the logarithm of a rate times a time.
MAX_JUMPS = 1e100


def generator_rows(rows: Sequence[Row], time: Time = "continuous") -> Rows:
    """The A for which Qₜ = exp(tA), or in discrete time Q itself."""
    return [
        {**row.jumps, state: row.stay if time == "discrete" else row.branch - row.kill - sum(row.jumps.values())}
        for state, row in enumerate(rows)
    ]


def carried(
    rows: Rows,
    start: Mapping[int, Rational],
    times: list[Rational],
    time: Time = "continuous",
    most_jumps: float = MAX_JUMPS,
) -> list[Vector]:
    """start·exp(tA) at each time, or start·Aᵗ in discrete time, for start ≥ 0. Entries that are zero are exactly so."""
    start = {state: weight for state, weight in start.items() if weight}
    if not start:
        return [[Real(0)] * len(rows) for _ in times]
    if max(times, default=0) * max((abs(rate) for row in rows for rate in row.values()), default=0) > most_jumps:
        raise SizeError(f"the largest rate times the time is past the limit of {most_jumps:g}")
    chain, growth = _dying(rows, time)
    # `evolve` adds guard bits of its own.
    digits = max(10, math.floor((working_bits() - 50) * math.log10(2)))
    vectors = []
    # A discrete chain may die out, and then there is no conditional law at any time of the list.
    for moments in [times] if time == "continuous" else [[moment] for moment in times]:
        found = evolve(chain, start, np.array(moments, dtype=object), digits=digits).enclosure
        for place, moment in enumerate(moments):
            scale = real(growth * moment).exp() if time == "continuous" else real(growth) ** int(moment)
            mass = real(sum(start.values())) * scale * _ball(found.survival[place])
            law = [Real(0)] * len(rows) if mass == 0 else map(_ball, found.distribution[place])
            vectors.append([mass * share for share in law])
    return vectors


def _dying(rows: Rows, time: Time) -> tuple[Chain, Rational]:
    """The chain that is left once the largest row sum is taken off the diagonal, or in discrete time divided out."""
    sums = np.array([sum(row.values(), ZERO) for row in rows], dtype=object)
    growth = max(sums) if time == "continuous" else max(sums) or ONE
    unit = ONE if time == "continuous" else growth
    cells = [(i, j, value / unit) for i, row in enumerate(rows) for j, value in row.items()]
    sources, targets, values = ([cell[part] for cell in cells] for part in range(3))
    chain = Chain.from_positions(time, len(rows), sources, targets, values, (growth - sums) / unit)
    return keeping_every_state(chain), growth


def _ball(interval: Interval) -> Real:
    return between(Real(interval.low), Real(interval.high))
