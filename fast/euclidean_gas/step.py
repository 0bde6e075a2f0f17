"""One step, from explicit draws."""

import math
from typing import Any

import numpy as np

from yaglom.fast.arithmetic import inlined
from yaglom.fast.euclidean_gas.columns import BLOCK, first_beyond, in_place, least, squared_distances, total
from yaglom.fast.euclidean_gas.stages import blame, clone_and_move, find_living, measure
from yaglom.fast.euclidean_gas.swarm import FAR, LARGEST_COORDINATE, Problem, Swarm, step_taken
from yaglom.models.entries import Floats
from yaglom.models.gas import Gas
from yaglom.models.gas_steps import GasStep, read_companions, read_draws, read_state


@inlined
def _weigh(columns: Floats, k: int, walker: int, rate: float, weights: Floats) -> float:
    """The walker's weights, of which the largest is 1, and their sum."""
    padded = squared_distances(columns, walker, 0, k, weights)
    nearest = least(weights, padded)
    for j in range(padded):
        weights[j] = math.exp((nearest - weights[j]) * rate) if weights[j] < np.inf else 0.0
    return total(weights, padded)


@inlined
def _invert(weights: Floats, k: int, target: float) -> int:
    """The first place whose partial sum exceeds `target`, or if rounding leaves none, the last with weight."""
    partial_sum = 0.0
    for j in range(k):
        partial_sum += weights[j]
        if partial_sum > target:
            return j
    last = k - 1
    while not weights[last] > 0:
        last -= 1
    return last


@in_place
def _invert_uniforms(swarm: Swarm, k: int, uniforms: Floats, columns: Floats, weights: Floats) -> int:
    gas, weight = swarm.settings[0], 0.0
    far = first_beyond(swarm.points, k, LARGEST_COORDINATE)
    if far >= 0:
        return blame(swarm.culprit, swarm.living[far], FAR)
    for i in range(k):
        for draw in range(2):
            if draw == 0 or gas.rate_c != gas.rate_d:
                weight = _weigh(columns, k, i, gas.rate_c if draw else gas.rate_d, weights)
            swarm.chosen[draw, i] = _invert(weights, k, uniforms[draw, swarm.living[i]] * weight)
    return 0


def gas_step(gas: Gas, x: Any, v: Any, draws: Any, companions: Any = None) -> GasStep:
    """The step from positions x and velocities v, both of shape (N, d), that these `Draws` lead to.

    `companions`, a pair of index arrays for diversity and for cloning, takes the place of `u_div` and `u_clone`.
    Turning those uniforms into companions weighs all N² pairs; `fast.gas` draws the same law without that.
    """
    x, v = read_state(gas, x, v)
    draws, alive = read_draws(draws, *x.shape), gas.contains(x)
    if (unchanged := GasStep(x, v, alive, None)).is_cemetery:
        return unchanged
    problem = Problem.of(gas, x.shape[1])
    swarm, (U, F, _) = problem.allocate(len(x)), problem.programs
    swarm.x[:], swarm.v[:], swarm.u_gate[:] = x.T, v.T, draws.u_gate
    swarm.noise[:] = draws.zeta.T, draws.xi.T, draws.chi.T
    k = find_living(swarm.x, swarm.box, swarm.living)
    fault = measure(swarm, k, U)
    if companions is None:
        swarm.companion[:] = swarm.living[np.minimum((k * draws.u_clone).astype(np.int64), k - 1)]
        room = np.pad(swarm.points, [(0, 0), (0, BLOCK)]), np.empty(k + BLOCK)
        fault = fault or _invert_uniforms(swarm, k, np.array([draws.u_div, draws.u_clone]), *room)
    else:
        given = np.array(read_companions(companions, alive))
        swarm.companion[:], swarm.chosen[:, :k] = given[1], (np.cumsum(alive) - 1)[given[:, alive]]
    if fault := fault or clone_and_move(swarm, k, F):
        raise problem.error(fault, swarm)
    return step_taken(gas, swarm, alive)
