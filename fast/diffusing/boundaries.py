"""The chance that a path met the boundary between two points, from the law of the Brownian bridge.

With variance v, it crosses a plane at distances a and b from its ends with probability exp(−2ab/v). For a curved
boundary, a and b are each end's own distance to it, which takes in the curvature to first order.
"""

import math

from numba import int64, uint64

from yaglom.fast.diffusing.plans import (
    BALL,
    BOX,
    DISTANCE,
    ELLIPSOID,
    FLAT_LEVEL,
    NOT_A_DISTANCE,
    REGION,
    Functions,
    Plan,
    Work,
    fill,
    inline_kernel,
    kernel,
    report,
    spliced,
)
from yaglom.fast.randomness import Stream, uniform
from yaglom.models.entries import Floats

# exp(−2·18.5) is below the spacing of uniform numbers.
_FAR = 18.5
_BISECTIONS = 8
_ALMOST = 1 - 1e-9
_STEEPEST_DISTANCE = 1.1


@spliced
def draw_crossings(
    plan: Plan,
    functions: Functions,
    work: Work,
    block: Floats,
    count: int,
    variance: float,
    has_moved: bool,
    stream: Stream,
) -> tuple[int, Stream]:
    """List in `work.chosen` the places of the particles that die on the way from `block` to `work.moved`.

    A user's function need not be defined where they went, so they are put back.
    """
    moved, chosen, dim, sides = work.moved, work.chosen, plan.dim, plan.geometry
    if plan.shape == BALL:
        _ball_distances(plan.geometry, moved, count)
    elif plan.shape == ELLIPSOID:
        _ellipsoid_distances(plan.geometry, moved, count, work.scratch)
    elif plan.shape != BOX:
        _region_distances(plan, functions, work, block, count, has_moved, variance > 0)
    is_curved, flat_axes = plan.shape != BOX, dim * (plan.shape != BALL and plan.shape != ELLIPSOID)
    # Most particles are far from the boundary, and are ruled out in loops without branches.
    products, near, dead = work.scratch[0], uint64(0), 0
    for place in range(count):
        products[place] = block[dim, place] * moved[dim, place] if is_curved else math.inf
    for axis in range(flat_axes):
        low, high = sides[0, axis], sides[1, axis]
        for place in range(count):
            before, after = block[axis, place], moved[axis, place]
            below, above, least = (before - low) * (after - low), (high - before) * (high - after), products[place]
            least = below if below < least else least
            products[place] = above if above < least else least
    for place in range(count):
        chosen[near] = place
        near += uint64(not products[place] > _FAR * variance)
    for index in range(near):
        place, risk = chosen[index], 0.0
        for axis in range(flat_axes):
            more = _interval_risk(sides[0, axis], sides[1, axis], block[axis, place], moved[axis, place], variance)
            risk += more * (1 - risk)
        if is_curved:
            # A region's boundary may lie on its box, and must not count twice.
            product = block[dim, place] * moved[dim, place]
            risk = max(risk, _crossing(product, variance)) if moved[dim, place] > 0 else 1.0
        chance, stream = uniform(stream)
        if chance < risk:
            chosen[dead] = place
            dead += 1
            for axis in range(dim):
                moved[axis, place] = block[axis, place]
    return dead, stream


@inline_kernel
def _interval_risk(low: float, high: float, before: float, after: float, variance: float) -> float:
    """The exact chance that a bridge leaves an interval, by the method of images."""
    width = high - low
    if not low < after < high or variance > 10 * width * width:  # Then under 1e-20 of the bridges stay in.
        return 1.0
    risk = _crossing((before - low) * (after - low), variance) + _crossing((high - before) * (high - after), variance)
    shift = width
    while shift * (shift - abs(after - before)) < _FAR * variance:
        risk -= _crossing(shift * (shift + after - before), variance)
        risk -= _crossing(shift * (shift - after + before), variance)
        risk += _crossing((shift + before - low) * (shift + after - low), variance)
        risk += _crossing((shift + high - before) * (shift + high - after), variance)
        shift += width
    return risk


@inline_kernel
def _crossing(product: float, variance: float) -> float:
    return math.exp(-2 * product / variance) if product < _FAR * variance else 0.0


@inline_kernel
def _ball_distances(geometry: Floats, moved: Floats, count: int) -> None:
    dim, scale = geometry.shape[1], geometry[1, 0]
    distances, radius = moved[dim], 1 / scale
    for place in range(count):
        distances[place] = 0.0
    for axis in range(dim):
        center = geometry[0, axis]
        for place in range(count):
            distances[place] += ((moved[axis, place] - center) * scale) ** 2
    for place in range(count):
        distances[place] = radius * (1 - math.sqrt(distances[place]))


@kernel
def _ellipsoid_distances(geometry: Floats, moved: Floats, count: int, scratch: Floats) -> None:
    """Along the gradient of the level, where the boundary is the root of a quadratic."""
    dim, largest = geometry.shape[1], 0.0
    levels, slopes, bends = scratch[0], scratch[1], scratch[2]
    for place in range(count):
        levels[place], slopes[place], bends[place] = 1.0, 0.0, 0.0
    for axis in range(dim):
        largest = max(largest, geometry[1, axis])
    for axis in range(dim):
        center, scale, ratio = geometry[0, axis], geometry[1, axis], (geometry[1, axis] / largest) ** 2
        for place in range(count):
            square = ((moved[axis, place] - center) * scale) ** 2
            levels[place] -= square
            slopes[place] += square * ratio
            bends[place] += square * ratio * ratio
    for place in range(count):
        level, slope = max(0.0, levels[place]), slopes[place]
        bend = bends[place] / slope if slope > 0 else 1.0
        moved[dim, place] = level / (largest * (math.sqrt(slope) + math.sqrt(slope + level * bend)))


@kernel
def _region_distances(
    plan: Plan, functions: Functions, work: Work, block: Floats, count: int, has_moved: bool, is_step: bool
) -> None:
    moved, dim = work.moved, plan.dim
    probes, in_box = work.probes, work.scratch[0]
    for place in range(count):
        in_box[place] = 1.0
    for axis in range(dim):
        low, high = plan.geometry[0, axis], plan.geometry[1, axis]
        for place in range(count):
            is_within = (low < moved[axis, place]) & (moved[axis, place] < high)
            probes[axis, place] = moved[axis, place] if is_within else block[axis, place]
            in_box[place] *= is_within
    fill(functions, REGION, -math.inf, probes, count, work.values, work.fault)
    for place in range(count):
        moved[dim, place] = work.values[0, place] * in_box[place]
    if plan.shape == DISTANCE:
        for place in range(count * is_step):
            length, size = 0.0, 0.0
            for axis in range(dim):
                length += (moved[axis, place] - block[axis, place]) ** 2
                size += abs(moved[axis, place])
            change = abs(max(moved[dim, place], 0.0) - block[dim, place])
            rounding = 1e-6 * (plan.reach + size + block[dim, place])
            if in_box[place] and change > _STEEPEST_DISTANCE * math.sqrt(length) + rounding:
                report(work.fault, NOT_A_DISTANCE, REGION, block, place)
        return
    for place in range(count * has_moved):  # A start may well be at the level's peak.
        if in_box[place] and moved[dim, place] <= 0 and block[dim, place] == math.inf:
            report(work.fault, FLAT_LEVEL, REGION, block, place)
    _level_distances(plan, functions, work, count)


@spliced
def _level_distances(plan: Plan, functions: Functions, work: Work, count: int) -> None:
    """Turn levels into distances, by looking for the root down the gradient. A flat level gives infinity."""
    moved, probes, slopes, values, chosen, dim = (
        work.moved,
        work.probes,
        work.slopes,
        work.values,
        work.chosen,
        plan.dim,
    )
    near, far, near_level, far_level = work.scratch[0], work.scratch[1], work.scratch[2], work.scratch[3]
    _find_slopes(plan, functions, work, count)
    searching = int64(0)
    for place in range(count):
        if moved[dim, place] > 0:
            norm = 0.0
            for axis in range(dim):
                norm += slopes[axis, place] ** 2
            norm = math.sqrt(norm)
            near[place], near_level[place] = 0.0, moved[dim, place]
            moved[dim, place] /= norm
            if norm > 0:
                for axis in range(dim):
                    slopes[axis, place] /= norm
                far[place], chosen[searching] = min(plan.reach, 4 * moved[dim, place]), place
                searching += 1
    for attempt in range(1 + _BISECTIONS):
        for axis in range(dim):
            low, high = plan.geometry[0, axis], plan.geometry[1, axis]
            for index in range(searching):
                place = chosen[index]
                length = (near[place] + far[place]) / 2 if attempt else far[place]
                probes[axis, index] = _within(low, high, moved[axis, place], -length * slopes[axis, place])
        fill(functions, REGION, -math.inf, probes, searching, values, work.fault)
        kept = 0
        for index in range(searching):
            place, level = chosen[index], values[0, index]
            length = (near[place] + far[place]) / 2 if attempt else far[place]
            if level <= 0:
                far[place], far_level[place] = length, level
            elif attempt:
                near[place], near_level[place] = length, level
            else:
                moved[dim, place] = max(moved[dim, place], length)
                continue
            chosen[kept] = place
            kept += 1
        searching = kept
    for index in range(searching):
        place = chosen[index]
        share = near_level[place] / (near_level[place] - far_level[place]) if far_level[place] else 0.5
        moved[dim, place] = near[place] + share * (far[place] - near[place])


@inline_kernel
def _within(low: float, high: float, at: float, shift: float) -> float:
    """Stop just short of the box, on which a level need not be defined."""
    return at + min(max(shift, _ALMOST * (low - at)), _ALMOST * (high - at))


@spliced
def _find_slopes(plan: Plan, functions: Functions, work: Work, count: int) -> None:
    """The gradient of the level at `work.probes`, by one-sided differences that stay in the box."""
    moved, probes, unmoved, dim = work.moved, work.probes, work.scratch[0], plan.dim
    for axis in range(dim):
        low, high = plan.geometry[0, axis], plan.geometry[1, axis]
        for place in range(count):
            at = probes[axis, place]
            nudge = min(max(1e-5 * plan.reach, 1e-12 * abs(at)), 1e-4 * (high - low))
            probes[axis, place], unmoved[place] = at + nudge if at + nudge < high else at - nudge, at
        fill(functions, REGION, -math.inf, probes, count, work.values, work.fault)
        for place in range(count):
            rise = work.values[0, place] - moved[dim, place]
            work.slopes[axis, place] = rise / (probes[axis, place] - unmoved[place])
            probes[axis, place] = unmoved[place]
