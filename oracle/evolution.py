"""The conditional evolution μQᵗ/μQᵗ1 and the probability of survival μQᵗ1, enclosed to any number of digits."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.continuous import questions
from yaglom.models.derived import without_branching
from yaglom.models.limits import refuse_above
from yaglom.models.queries import read_chain, read_digits, read_start, read_times
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.models.results import Evolution
from yaglom.oracle.balls import Real, RealMatrix, between, real, working_bits
from yaglom.oracle.blocks import Block, Vector, dot, normalised
from yaglom.oracle.quasi_stationary import eigenfunction, qsd
from yaglom.oracle.refinement import enclosed, refine

MAX_OPERATIONS = 2e9
# A multiplication inside a matrix product, beside one in a Python loop.
_COMPILED_SHARE = 0.02


@questions.also_continuous(questions.evolve, qsd, eigenfunction)
def evolve(chain: Chain, start: Any, time: Any, *, digits: int = 30) -> Evolution:
    """The law from `start` given survival, and the probability of survival, at a time or a list of times."""
    dying, growth = without_branching(read_chain(chain))
    begin, (times, is_single) = read_start(chain, start), read_times(chain, time)
    block = Block(dying, np.flatnonzero(dying.classes.reached_from(begin.support)))
    law = begin.exact()
    initial = [law.get(state, ZERO) for state in block.members.tolist()]

    def attempt() -> Evolution:
        vector, now, by_time = [real(mass) for mass in (*initial, 1 - sum(initial, ZERO))], ZERO, {}
        for moment in sorted(set(times)):
            vector = _advance(block, vector, moment - now) if moment > now and block.size else vector
            by_time[moment], now = vector, moment
        masses = [sum(by_time[moment][:-1], Real(0)) for moment in times]
        values: dict[str, Any] = {"survival": [m * real(growth * t).exp() for m, t in zip(masses, times, strict=True)]}
        if not chain.branches:
            values["extinction"] = [by_time[moment][-1] for moment in times]
        if not any(mass == 0 for mass in masses):
            laws = np.full((len(times), len(chain)), Real(0), dtype=object)
            laws[:, block.members] = [normalised(by_time[moment][:-1]) for moment in times]
            values["distribution"] = laws[:, dying.live]
        numbers = {name: enclosed(value[0] if is_single else value, digits) for name, value in values.items()}
        return Evolution(dying.live_states, numbers, digits, time if is_single else list(time))

    return refine(attempt, read_digits(digits))


def _advance(block: Block, vector: Vector, duration: Rational) -> Vector:
    """Vectors end with the dead mass. Takes steps, or powers of the whole matrix, whichever is less work."""
    rate = ONE if block.chain.is_discrete else max(block.diagonal) or ONE
    steps = int(rate * duration) + (0 if block.chain.is_discrete else block.size + working_bits())
    by_steps = min(steps, 10**18) * 3 * block.entry_count
    by_powers = (block.size**3 * _COMPILED_SHARE + block.size**2) * (
        math.log2(steps) + 30 * (not block.chain.is_discrete) + 1
    )
    refuse_above(MAX_OPERATIONS, min(by_steps, by_powers), "operations on enclosures, to reach this time,")
    if by_powers < by_steps:
        return _by_powers(block, vector, duration)
    stay, leak = [real(1 - value / rate) for value in block.diagonal], [real(value / rate) for value in block.leak]

    def step(x: Vector) -> Vector:
        alive, per_step = x[:-1], real(1 / rate)
        moved = [
            mass * p + inflow * per_step for mass, p, inflow in zip(alive, stay, block.flow(alive, True), strict=True)
        ]
        return [*moved, x[-1] + dot(alive, leak)]

    if not block.chain.is_discrete:
        return _poisson_average(step, vector, real(rate * duration), can_die=any(block.leak))
    for _ in range(steps):
        vector = step(vector)
    return vector


def _poisson_average(step: Callable[[Vector], Vector], vector: Vector, mean: Real, can_die: bool) -> Vector:
    """Uniformisation: exp(tA) is a Poisson(Λt) number of steps of I + A/Λ. No entry of a later term exceeds 1."""
    weight, count = (-mean).exp(), 0
    total = [weight * mass for mass in vector]
    counted = len(total) if can_die else len(total) - 1
    while True:
        count, vector = count + 1, step(vector)
        weight *= mean / count
        total = [sum_ + weight * mass for sum_, mass in zip(total, vector, strict=True)]
        if count > mean and count % 8 == 0:
            tail = weight * mean / (count + 1 - mean)
            if tail.mid() < min(value.mid() for value in total[:counted]) * Real(2) ** -working_bits():
                rest = [between(value, value + tail) for value in total[:counted]]
                return rest if can_die else [*rest, vector[-1]]


def _by_powers(block: Block, vector: Vector, duration: Rational) -> Vector:
    rows = [[-value for value in row] + [leak] for row, leak in zip(block.exact_matrix(), block.leak, strict=True)]
    rows.append([ZERO] * (block.size + 1))
    x = RealMatrix([vector])
    if not block.chain.is_discrete:
        return (x * RealMatrix([[real(value * duration) for value in row] for row in rows]).exp()).entries()
    power = RealMatrix([[real(value + (i == j)) for j, value in enumerate(row)] for i, row in enumerate(rows)])
    for bit in range(int(duration).bit_length()):
        power = power * power if bit else power
        x = x * power if int(duration) >> bit & 1 else x
    return x.entries()
