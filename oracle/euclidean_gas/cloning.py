"""Companions, fitness, and the copying of walkers."""

import numpy as np

from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.gas import Gas, require_finite
from yaglom.models.gas_steps import NOBODY, Companions


def squared_distance(gas: Gas, x: Floats, v: Floats, i: Indices | int, j: Indices) -> Floats:
    """The algorithmic distance q between walkers i and j. The indices broadcast."""
    return ((x[i] - x[j]) ** 2).sum(axis=-1) + gas.lambda_alg * ((v[i] - v[j]) ** 2).sum(axis=-1)


def softmax_weights(q: Floats, eps: float) -> Floats:
    """Weights along the last axis, of which the largest is 1."""
    return np.exp(-(q - q.min(axis=-1, keepdims=True)) / (2 * eps**2))


def pick(weights: Floats, u: float) -> int:
    """The first place whose partial sum exceeds u times the total, or if rounding leaves none, the last with weight."""
    partial_sums = np.cumsum(weights)
    exceeding = np.flatnonzero(partial_sums > u * partial_sums[-1])
    return int(exceeding[0] if len(exceeding) else np.flatnonzero(weights)[-1])


def choose_companions(gas: Gas, x: Floats, v: Floats, alive: Mask, u_div: Floats, u_clone: Floats) -> Companions:
    """The living choose among the other living by softmax, twice. The dead choose one uniformly."""
    living = np.flatnonzero(alive)
    b, c, k = np.full(len(x), NOBODY), np.full(len(x), NOBODY), len(living)
    for i in range(len(x)):
        if alive[i]:
            candidates = living[living != i]
            q = squared_distance(gas, x, v, i, candidates)
            b[i] = candidates[pick(softmax_weights(q, gas.eps_d), u_div[i])]
            c[i] = candidates[pick(softmax_weights(q, gas.eps_c), u_clone[i])]
        else:
            c[i] = living[min(int(k * u_clone[i]), k - 1)]
    return Companions(b, c)


def reward(gas: Gas, x: Floats, v: Floats, alive: Mask) -> Floats:
    r = np.zeros(len(x))
    r[alive] = -gas.potential(x[alive]) - gas.lambda_vel * (v[alive] ** 2).sum(axis=1)
    return require_finite(r, "the reward", at=x)


def separation(gas: Gas, x: Floats, v: Floats, alive: Mask, b: Indices) -> Floats:
    s = np.zeros(len(x))
    s[alive] = np.sqrt(squared_distance(gas, x, v, np.flatnonzero(alive), b[alive]) + gas.eps_dist**2)
    return s


def standardise(gas: Gas, y: Floats) -> Floats:
    """(y - mean)/sqrt(variance + sigma_min^2). The root is a `hypot`, so that large rewards do not overflow."""
    centred = y - y.mean()
    return centred / np.hypot.reduce(centred / np.sqrt(len(y)), initial=gas.sigma_min)


def logistic(gas: Gas, z: Floats) -> Floats:
    return gas.eta + gas.L / (1 + np.exp(-np.clip(z, -50, 50)))


def fitness(gas: Gas, r: Floats, s: Floats, alive: Mask) -> Floats:
    f = np.zeros(len(r))
    for_reward, for_diversity = (logistic(gas, standardise(gas, y[alive])) for y in (r, s))
    f[alive] = for_reward**gas.alpha_fit * for_diversity**gas.beta_fit
    return require_finite(f, "the fitness")


def clone_probability(gas: Gas, f: Floats, alive: Mask, c: Indices) -> Floats:
    score = (f[c] - f) / (f + gas.eps_clone)
    return np.where(alive, np.clip(score / gas.p_max, 0, 1), 1.0)


def clone_positions(gas: Gas, x: Floats, c: Indices, will_clone: Mask, zeta: Floats) -> Floats:
    """A cloner lands near where its companion was, even if that companion clones too."""
    return np.where(will_clone[:, None], x[c] + gas.sigma_x * zeta, x)


def collision_groups(c: Indices, will_clone: Mask) -> list[Indices]:
    """Each donor followed by those who clone to it, by ascending donor."""
    return [np.append(donor, np.flatnonzero(will_clone & (c == donor))) for donor in np.unique(c[will_clone])]


def collide(gas: Gas, v: Floats, groups: list[Indices]) -> Floats:
    """Each group draws its input velocities towards their mean. For a walker in two groups, the later one wins."""
    w = v.copy()
    for group in groups:
        mean = v[group].mean(axis=0)
        w[group] = mean + gas.alpha_rest * (v[group] - mean)
    return w
