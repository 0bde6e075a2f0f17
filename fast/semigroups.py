"""The Feynman–Kac semigroup Qₜf, however stiff the chain. The two signs of f are carried apart, so nothing cancels."""

from typing import Any

import numpy as np

from yaglom.fast.blocks import Block
from yaglom.fast.evolution import MAX_SQUARED_STATES, evolve, grown, refuse_past_range, step_budget
from yaglom.fast.products import as_wide, product
from yaglom.fast.squaring import Power, euler_step
from yaglom.fast.stepping import Stepper
from yaglom.fast.wide import Wide, scalar
from yaglom.models.chain import Chain
from yaglom.models.derived import keeping_every_state, without_branching
from yaglom.models.errors import SizeError
from yaglom.models.numbers import Rounded
from yaglom.models.queries import read_chain, read_start, read_times
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.models.results import FAST_DIGITS
from yaglom.models.scaled import Scaled
from yaglom.models.semigroups import Semigroup, read_function


def semigroup(chain: Chain, time: Any, f: Any = None, start: Any = None) -> Semigroup:
    """Qₜf on every state, absorbing ones included, or μQₜf for the measure μ = `start`, which is not normalised.

    f is 1 unless given, and `time` may be a list. The error is relative to Qₜ|f|, so a signed f can lose digits.
    """
    chain = keeping_every_state(read_chain(chain))
    (times, is_single), given = read_times(chain, time), read_function(chain.states, f)
    function = Wide.of(Scaled.from_rationals(given) if given.dtype == object else given)
    if start is None:
        values = _from_each_state(chain, function, times).rounded()
    else:
        values = _from_start(chain, function, times, start).rounded()
    numbers = {"values": values[0] if is_single else values}
    return Semigroup(chain.states, numbers, FAST_DIGITS, time if is_single else list(time), start is not None)


def _from_start(chain: Chain, function: Wide, times: list[Rational], start: Any) -> Wide:
    total, values = Wide.of(read_start(chain, start).rounded()).sum(), []
    # A discrete chain may die out, and then there is no conditional law at any time of the list.
    for moments in [[moment] for moment in times] if chain.is_discrete else [times]:
        found = evolve(chain, start, np.array(moments, dtype=object))
        for place in range(len(moments)):
            mass = _wide(found.quantity("survival")[place]).at(0)
            mean = (_wide(found.quantity("distribution")[place]) * function).sum() if mass else 0
            values.append(total * mass * mean)
    return Wide.listing(values)


def _wide(numbers: Any) -> Wide:
    assert isinstance(numbers, Rounded)
    return Wide.of(numbers.scaled)


def _from_each_state(chain: Chain, function: Wide, times: list[Rational]) -> Wide:
    dying, growth = without_branching(chain)
    distinct = sorted(set(times))
    images = {moment: Wide.full(len(chain), 0) for moment in distinct}
    for sign in (1, -1):
        part = function * sign
        members = np.flatnonzero(dying.classes.reaching(part.positive))
        part[~part.positive] = 0
        if len(members):
            for moment, image in zip(distinct, _images(Block(dying, members), part[members], distinct), strict=True):
                if growth:
                    image = Wide.listing([grown(image.at(place), growth * moment) for place in range(len(image))])
                images[moment][members] += image * sign
    return Wide(np.array([images[moment].data for moment in times]))


def _images(block: Block, function: Wide, times: list[Rational]) -> list[Wide]:
    """Steps while that is cheaper than squaring would be, then squares. Every member can reach the support."""
    stepper, now = Stepper(block, backward=True), ZERO
    most_steps = step_budget(stepper)
    vector, found = Wide(np.append(function.data, Wide.full(1, 0).data)), list[Wide]()
    for place, moment in enumerate(times):
        duration = scalar(moment - now)
        is_allowed = stepper.steps_taken + stepper.rate * duration <= most_steps
        moved = vector if not duration else stepper.advance(vector, duration, most_steps) if is_allowed else None
        if moved is None:
            return found + _by_squaring(block, stepper, vector, [later - now for later in times[place:]])
        vector, now = moved, moment
        found.append(vector[:-1])
    return found


def _by_squaring(block: Block, stepper: Stepper, vector: Wide, durations: list[Rational]) -> list[Wide]:
    if block.size > MAX_SQUARED_STATES:
        raise SizeError(
            f"this time is too many steps away, and {block.size:,} states are past the limit of "
            f"{MAX_SQUARED_STATES:,} for squaring; ask for an earlier time, or give start="
        )
    step = ONE if block.chain.is_discrete else euler_step(stepper.rate, scalar(durations[0]), block.size)
    power, counts = Power(block, scalar(step)), [int(duration // step) for duration in durations]
    results = np.column_stack([vector.data] * len(durations))
    for bit in range(counts[-1].bit_length()):
        if bit:
            power.square()
            refuse_past_range(power.least_exponent())
        if due := [place for place, count in enumerate(counts) if count >> bit & 1]:
            results[:, due] = as_wide(product(power.matrix, np.ascontiguousarray(results[:, due])))
    return [Wide(result[:-1].copy()) for result in results.T]
