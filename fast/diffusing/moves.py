"""One step of a block of independent particles: where each goes, and whether it dies or how often it gives birth."""

import math

from yaglom.fast.diffusing.boundaries import assess, recall_the_dead
from yaglom.fast.diffusing.plans import (
    BAD_VALUE,
    BRANCH,
    DOOMED,
    DRIFT,
    KILL,
    MAX_BRANCHING_IN_A_STEP,
    TOO_MANY_BIRTHS,
    Functions,
    Plan,
    Work,
    fill,
    inline_kernel,
    report,
)
from yaglom.fast.randomness import Stream, exponential, normal, uniform
from yaglom.models.entries import Floats


@inline_kernel
def move(
    plan: Plan, functions: Functions, work: Work, block: Floats, count: int, h: float, has_moved: bool, stream: Stream
) -> Stream:
    """An Euler step into `work.moved`, with its `work.risks` and the rates at its end."""
    moved, values, spread, varies = work.moved, work.values, plan.sigma * math.sqrt(h), len(plan.drift) == 0
    if varies:
        fill(functions, DRIFT, -math.inf, block, count, values, work.fault)
    for axis in range(plan.dim):
        for place in range(count):
            noise, stream = normal(stream)
            moved[axis, place] = spread * noise
        shift, overflows = 0.0 if varies else h * plan.drift[axis], 0
        for place in range(count):
            after = block[axis, place] + (moved[axis, place] + (h * values[axis, place] if varies else shift))
            moved[axis, place] = after
            overflows += after - after != 0
        if overflows:
            for place in range(count):
                if not math.isfinite(moved[axis, place]):
                    report(work.fault, BAD_VALUE, DRIFT, block, place)
    if work.fault[0]:
        return stream
    assess(plan, functions, work, block, count, spread * spread, has_moved)
    if plan.kill_row or plan.branch_row:
        recall_the_dead(plan.dim, block, moved, count, work.risks)
        for which, row in ((KILL, plan.kill_row), (BRANCH, plan.branch_row)):
            if row:
                fill(functions, which, 0.0, moved, count, values, work.fault)
                for place in range(count):
                    moved[row, place] = values[0, place]
    return stream


@inline_kernel
def draw_fates(
    plan: Plan, work: Work, block: Floats, count: int, h: float, is_trial: bool, stream: Stream
) -> tuple[int, Stream]:
    """List the places of the particles with a death or births in `work.chosen`, and which it is in `work.fates`.

    With K and B the trapezoid integrals of the rates, a particle survives with probability exp(−K), and then stands for
    a Yule process at time B, whose mean is exp(B). One exponential clock of each kind runs along the whole block.
    """
    has_rates = plan.kill > 0 or plan.branch > 0 or plan.kill_row > 0 or plan.branch_row > 0
    until_death = until_birth = 0.0
    if has_rates:
        until_death, stream = exponential(stream)
        until_birth, stream = exponential(stream)
    found = 0
    for place in range(count):
        fate = 0
        if work.risks[place] > 0:
            chance, stream = uniform(stream)
            fate = DOOMED * (chance < work.risks[place])
        if has_rates and not fate:
            until_death -= _integral(plan.kill, plan.kill_row, block, work.moved, place, h)
            if until_death < 0:
                fate = DOOMED
                until_death, stream = exponential(stream)
            else:
                branching = _integral(plan.branch, plan.branch_row, block, work.moved, place, h)
                until_birth -= branching
                if until_birth < 0:
                    if branching > MAX_BRANCHING_IN_A_STEP and not is_trial:
                        report(work.fault, TOO_MANY_BIRTHS, BRANCH, work.moved, place)
                    fate, stream = _births(min(-until_birth, 1.0 if is_trial else MAX_BRANCHING_IN_A_STEP), stream)
                    until_birth, stream = exponential(stream)
        if fate:
            work.chosen[found], work.fates[found] = place, fate
            found += 1
    return found, stream


@inline_kernel
def _integral(rate: float, row: int, block: Floats, moved: Floats, place: int, h: float) -> float:
    return h * (0.5 * block[row, place] + 0.5 * moved[row, place] if row else rate)


@inline_kernel
def _births(time_left: float, stream: Stream) -> tuple[int, Stream]:
    """The first birth, and those that its two lines have in the time left."""
    births = 0
    while time_left > 0:
        births += 1
        wait, stream = exponential(stream)
        time_left -= wait / (births + 1)
    return births, stream
