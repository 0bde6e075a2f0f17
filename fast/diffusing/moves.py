"""One step of a block of independent particles: where each goes, and whether it dies or how often it gives birth."""

import math

from numba import int64

from yaglom.fast.diffusing.boundaries import draw_crossings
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
    spliced,
)
from yaglom.fast.randomness import Stream, exponential, normal
from yaglom.models.entries import Floats

# A trial only needs to know that births are many.
_BRANCHING_IN_A_TRIAL = 2.0


@spliced
def move(
    plan: Plan,
    functions: Functions,
    work: Work,
    block: Floats,
    count: int,
    h: float,
    has_moved: bool,
    is_trial: bool,
    stream: Stream,
) -> tuple[int, Stream]:
    """An Euler step into `work.moved`. Returns the number of events: their places are in `work.chosen`, in order."""
    moved, values, spread, found = work.moved, work.values, plan.sigma * math.sqrt(h), int64(0)
    varies = len(plan.drift) == 0
    if varies:
        fill(functions, DRIFT, -math.inf, block, count, values, work.fault)
    for axis in range(plan.dim):
        noises, shift, overflows = work.scratch[0], 0.0 if varies else h * plan.drift[axis], 0
        for place in range(count):
            noises[place], stream = normal(stream)
        for place in range(count):
            after = block[axis, place] + (spread * noises[place] + (h * values[axis, place] if varies else shift))
            moved[axis, place] = after
            overflows += after - after != 0
        for place in range(count if overflows else 0):
            if not math.isfinite(moved[axis, place]):
                report(work.fault, BAD_VALUE, DRIFT, block, place)
    if not work.fault[0]:
        found, stream = draw_crossings(plan, functions, work, block, count, spread * spread, has_moved, stream)
    has_rates = plan.kill > 0 or plan.branch > 0 or plan.kill_row > 0 or plan.branch_row > 0
    for place in range(count * has_rates):
        work.fates[place] = 0
    for event in range(found):
        work.fates[work.chosen[event]] = DOOMED
    for which, row in ((KILL, plan.kill_row), (BRANCH, plan.branch_row)):
        if row and not work.fault[0]:
            fill(functions, which, 0.0, moved, count, values, work.fault)
            for place in range(count):
                moved[row, place] = values[0, place]
    if has_rates and not work.fault[0]:
        found, stream = _draw_fates(plan, work, block, count, h, is_trial, stream)
    return found, stream


@inline_kernel
def _draw_fates(
    plan: Plan, work: Work, block: Floats, count: int, h: float, is_trial: bool, stream: Stream
) -> tuple[int, Stream]:
    """Add the deaths and births that the rates cause.

    With K and B the trapezoid integrals of the rates, a particle survives with probability exp(−K), and then stands for
    a Yule process at time B, whose mean is exp(B). One exponential clock of each kind runs along the whole block.
    """
    until_death, stream = exponential(stream)
    until_birth, stream = exponential(stream)
    fates, found = work.fates, 0
    for place in range(count):
        if not fates[place]:
            until_death -= _integral(plan.kill, plan.kill_row, block, work.moved, place, h)
            if until_death < 0:
                fates[place] = DOOMED
                until_death, stream = exponential(stream)
            else:
                branching = _integral(plan.branch, plan.branch_row, block, work.moved, place, h)
                until_birth -= branching
                if until_birth >= 0:
                    continue
                if branching > MAX_BRANCHING_IN_A_STEP and not is_trial:
                    report(work.fault, TOO_MANY_BIRTHS, BRANCH, work.moved, place)
                longest = _BRANCHING_IN_A_TRIAL if is_trial else MAX_BRANCHING_IN_A_STEP
                fates[place], stream = _births(min(-until_birth, longest), stream)
                until_birth, stream = exponential(stream)
        work.chosen[found] = place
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
