"""The stages of a step, once its companions and draws are known. Those that can fail return a fault, or FINE."""

import math
from typing import Any

import numpy as np
from numba import uint64

from yaglom.fast.arithmetic import inlined
from yaglom.fast.euclidean_gas import swarm as codes
from yaglom.fast.euclidean_gas.columns import (
    centre,
    copy,
    exp,
    first_beyond,
    in_place,
    spliced,
    sum_of_squares,
)
from yaglom.fast.euclidean_gas.potentials import built_in_force, built_in_potential
from yaglom.fast.euclidean_gas.swarm import FINE, Swarm
from yaglom.fast.user_functions import Program, evaluate
from yaglom.models.entries import Floats, Indices


@inlined
def blame(culprit: Indices, walker: int, fault: int) -> int:
    culprit[0] = walker
    return fault if walker >= 0 else FINE


@in_place
def find_living(x: Floats, box: Floats, living: Indices) -> int:
    for i in range(len(living)):
        living[i] = 1
    for axis in range(len(x)):
        low, high = box[0, axis], box[1, axis]
        for i in range(len(living)):
            living[i] &= (low <= x[axis, i]) & (x[axis, i] <= high)
    k = 0
    for i in range(len(living)):
        is_alive = living[i]
        living[uint64(k)] = i
        k += is_alive
    return k


@in_place
def measure(swarm: Swarm, k: int, U: Program) -> int:
    """Gather the living into `points`, and find their potentials and rewards."""
    gas, d, living, points = swarm.settings[0], len(swarm.x), swarm.living, swarm.points
    potential, reward = swarm.measures[0], swarm.measures[1]
    for axis in range(len(points)):
        source, weight = (swarm.x[axis], 1.0) if axis < d else (swarm.v[axis - d], math.sqrt(gas.lambda_alg))
        for i in range(k):
            points[axis, i] = weight * source[uint64(living[i])]
    if gas.potential != codes.USERS:
        built_in_potential(gas.potential, points, d, k, swarm.values[0])
    else:
        failed = evaluate(U, points, swarm.values, k)
        if failed >= 0:
            return blame(swarm.culprit, living[failed], codes.U_FAILED)
    stiffness = gas.stiffness
    for i in range(k):
        potential[i] = stiffness * swarm.values[0, i]
        reward[i] = -potential[i]
    for axis in range(d if gas.lambda_vel else 0):
        for i in range(k):
            reward[i] -= gas.lambda_vel * swarm.v[axis, uint64(living[i])] ** 2
    failed = first_beyond(swarm.measures[1:2], k, np.inf)
    return FINE if failed < 0 else blame(swarm.culprit, living[failed], codes.REWARD)


@in_place
def _fitness_factor(gas: Any, values: Floats, k: int, exponent: float, factors: Floats) -> None:
    centre(values, k, factors)
    spread = math.sqrt(sum_of_squares(factors, k) / k + gas.sigma_min**2)
    if spread == np.inf:
        spread = gas.sigma_min
        for i in range(k):
            spread = math.hypot(spread, factors[i] / math.sqrt(k))
    eta, L, scale = gas.eta, gas.L, (1 / spread if spread < np.inf else np.nan)
    for i in range(k):
        # Adding 0 times the scale lets a NaN through the clip.
        factors[i] = eta + L / (1 + exp(-min(max(factors[i] * scale, -50.0), 50.0))) + 0 * scale
    for i in range(k if exponent != 1 else 0):
        factors[i] = factors[i] ** exponent


@in_place
def _find_fitness(swarm: Swarm, k: int) -> int:
    gas, living, separation, factors = swarm.settings[0], swarm.living, swarm.measures[2], swarm.scratch
    for i in range(k):
        separation[i] = gas.eps_dist**2
    for axis in range(len(swarm.points)):
        row = swarm.points[axis]
        for i in range(k):
            separation[i] += (row[i] - row[uint64(swarm.chosen[0, i])]) ** 2
    for i in range(k):
        separation[i] = math.sqrt(separation[i])
    for channel in range(2):
        exponent = gas.beta_fit if channel else gas.alpha_fit
        _fitness_factor(gas, swarm.measures[1 + channel], k, exponent, factors[channel])
    for i in range(len(living)):
        swarm.fitness[i] = 0.0
    for i in range(k):
        swarm.fitness[uint64(living[i])] = factors[0, i] * factors[1, i]
    failed = first_beyond(factors, k, np.inf)
    return FINE if failed < 0 else blame(swarm.culprit, living[failed], codes.FITNESS)


@in_place
def _clone(swarm: Swarm) -> None:
    gas, companion, fitness, will_clone = swarm.settings[0], swarm.companion, swarm.fitness, swarm.will_clone
    N, members, means = len(companion), swarm.scratch[0], swarm.scratch[1]
    eps_clone, p_max, sigma_x, alpha_rest = gas.eps_clone, gas.p_max, gas.sigma_x, gas.alpha_rest
    for i in range(N):
        score = (fitness[uint64(companion[i])] - fitness[i]) / (fitness[i] + eps_clone)
        # Only the dead have no fitness.
        swarm.probability[i] = min(max(score / p_max, 0.0), 1.0) if fitness[i] else 1.0
    for i in range(N):
        will_clone[i], members[i] = swarm.u_gate[i] < swarm.probability[i], 1.0
    for i in range(N):
        members[uint64(companion[i])] += will_clone[i]
    for axis in range(len(swarm.x)):
        x, v, y, w, zeta = swarm.x[axis], swarm.v[axis], swarm.y[axis], swarm.w[axis], swarm.noise[0, axis]
        for i in range(N):
            means[i] = v[i]
        for i in range(N):
            donor = uint64(companion[i])
            means[donor] += will_clone[i] * v[i]
            y[i] = x[uint64(i + will_clone[i] * (companion[i] - i))] + will_clone[i] * sigma_x * zeta[i]
        for i in range(N):
            means[i] /= members[i]
        for i in range(N):
            # A walker in no group is a group of one, whose mean is its own velocity.
            follows = will_clone[i] & ((companion[i] > i) | (members[i] == 1))
            mean = means[uint64(i + follows * (companion[i] - i))]
            w[i] = mean + alpha_rest * (v[i] - mean)


@in_place
def _cap_factors(gas: Any, p: Floats, factors: Floats) -> None:
    """What the cap multiplies each velocity by."""
    N, v_max, is_smooth, overflows = len(factors), gas.v_max, gas.cap == codes.SMOOTH, 0
    for i in range(N):
        factors[i] = 0.0
    for axis in range(len(p) if gas.cap != codes.NONE else 0):
        for i in range(N):
            factors[i] += p[axis, i] * p[axis, i]
    for i in range(N):
        factors[i] = math.sqrt(factors[i])
        overflows += factors[i] == np.inf
    for i in range(N if overflows else 0):
        factors[i] = 0.0
        for axis in range(len(p)):
            factors[i] = math.hypot(factors[i], p[axis, i])
    for i in range(N):
        factors[i] = v_max / (v_max + factors[i] if is_smooth else max(v_max, factors[i]))


@in_place
def _drift(gas: Any, x: Floats, p: Floats, time: float, factors: Floats) -> None:
    _cap_factors(gas, p, factors)
    for axis in range(len(x)):
        for i in range(len(factors)):
            x[axis, i] += time * (p[axis, i] * factors[i])


@in_place
def _blend(target: Floats, kept: float, source: Floats, added: float) -> None:
    for axis in range(len(target)):
        for i in range(target.shape[1]):
            target[axis, i] = kept * target[axis, i] + added * source[axis, i]


@in_place
def _kick(gas: Any, F: Program, x: Floats, p: Floats, kept: float, time: float, forces: Floats, culprit: Any) -> int:
    d, N = x.shape
    if gas.potential != codes.USERS:
        built_in_force(gas.potential, x, forces)
    else:
        failed = evaluate(F, x, forces, N)
        if failed >= 0:
            return blame(culprit, failed, codes.F_FAILED)
    stiffness = gas.stiffness
    for axis in range(d if stiffness != 1 else 0):
        for i in range(N):
            forces[axis, i] *= stiffness
    _blend(p, kept, forces, time)
    return blame(culprit, first_beyond(forces[:d], N, np.inf), codes.FORCE)


@spliced
def _move(swarm: Swarm, F: Program) -> int:
    gas, x, p, factors, culprit = swarm.settings[0], swarm.x, swarm.v, swarm.scratch[0], swarm.culprit
    h, N = gas.h, len(factors)
    copy(swarm.y, x)
    copy(swarm.w, p)
    kept, time = (1 - gas.gamma * h, h) if gas.is_euler else (1.0, h / 2)
    fault = _kick(gas, F, x, p, kept, time, swarm.values, culprit)
    if fault:
        return fault
    if gas.is_euler:
        _blend(p, 1.0, swarm.noise[1], gas.sigma_v * math.sqrt(h))
        _drift(gas, x, p, h, factors)
        _blend(x, 1.0, swarm.noise[2], gas.sigma_pos * math.sqrt(h))
    else:
        _drift(gas, x, p, h / 2, factors)
        _blend(p, gas.c1, swarm.noise[1], gas.c2)
        _drift(gas, x, p, h / 2, factors)
    fault = blame(culprit, first_beyond(x, N, np.inf), codes.POSITION)
    if fault:
        return fault
    if not gas.is_euler:
        fault = _kick(gas, F, x, p, 1.0, h / 2, swarm.values, culprit)
        if fault:
            return fault
        _cap_factors(gas, p, factors)
    for axis in range(len(p)):
        for i in range(N):
            p[axis, i] *= factors[i]
    return blame(culprit, first_beyond(p, N, np.inf), codes.VELOCITY)


@in_place
def clone_and_move(swarm: Swarm, k: int, F: Program) -> int:
    """After `measure`, and with `chosen`, the companions of the dead and the draws in place."""
    fault = _find_fitness(swarm, k)
    if fault:
        return fault
    for i in range(k):
        swarm.companion[uint64(swarm.living[i])] = swarm.living[uint64(swarm.chosen[1, i])]
    _clone(swarm)
    return _move(swarm, F)
