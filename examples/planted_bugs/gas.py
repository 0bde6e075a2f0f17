"""One step of the Euclidean Gas, in NumPy."""

import math
from types import SimpleNamespace

import numpy as np

from examples.planted_bugs.planting import planted


@planted(
    lone_survivor="The cemetery is the state with nobody alive, and a lone survivor is its own companion",
    open_box="A walker on a face is dead",
    own_companion="A walker can be its own companion",
    dead_companions="The dead can be companions",
    uniform_companions="Companions are uniform",
    no_half="A companion's weight is exp(−q/ε²), without the 2",
    swapped_ranges="The ranges for diversity and for cloning are swapped",
    uniform_on_underflow="A row whose weights sum to under 1e-30 turns uniform",
    softmax_revival="The dead choose a donor by softmax",
    expanded_squares="Distances come from ‖x‖² − 2x·y + ‖y‖²",
    squashed_coordinates="Distances are measured between squashed positions",
    dead_in_means="The dead count in the mean and the spread of a channel",
    speed_bonus="Speed adds to the reward",
    sample_variance="The spread of a channel divides by k − 1",
    floor_outside="The floor of the spread is added after the root",
    no_distance_floor="The separation has no floor",
    swapped_exponents="The two exponents of the fitness are swapped",
    companion_denominator="The score is divided by the companion's fitness",
    in_place="A walker copies a position that was updated in the same step",
    clipped_jitter="Jitter is clipped to the box",
    first_write="Where collision groups overlap, the first write wins",
    connected_groups="Collision groups are the connected components",
    rotation="A collision also turns each velocity relative to the group",
    still_donor="A donor keeps its velocity",
    revived_at_rest="A revived walker enters the collision at rest",
    whole_kick="Each kick is hF, not hF/2",
    uncapped_drifts="Only the final velocity is capped",
    hard_cap="The smooth cap is a hard one",
    cap_by_coordinate="Each coordinate is capped by itself",
    linear_friction="c1 is 1 − γh",
    cancelled_noise="1 − c1² is formed by subtraction",
    position_noise="BAOAB ends with noise in the position",
    old_velocity="Euler moves by the old velocity",
    early_death="A walker that jitter puts outside the box stays dead",
)
def gas_step(bug, gas, x, v, draws):
    gas, x, v = SimpleNamespace(**gas), np.array(x), np.array(v)
    draws = SimpleNamespace(**{name: np.array(values) for name, values in draws.items()})
    alive = inside(bug, gas, x)
    if alive.sum() < (1 if bug == "lone_survivor" else 2):
        return {"x": x, "v": v, "alive": alive}
    seen = x / (1 + np.linalg.norm(x, axis=1, keepdims=True) / 2) if bug == "squashed_coordinates" else x
    q = squared_distances(bug, seen) + gas.lambda_alg * squared_distances(bug, v)
    eps_d, eps_c = (gas.eps_c, gas.eps_d) if bug == "swapped_ranges" else (gas.eps_d, gas.eps_c)
    b, c = companions(bug, q, alive, eps_d, draws.u_div), companions(bug, q, alive, eps_c, draws.u_clone)
    f = fitness(bug, gas, x, v, alive, q[np.arange(len(x)), b])
    score = (f[c] - f) / ((f[c] if bug == "companion_denominator" else f) + gas.eps_clone)
    cloned = ~alive | (draws.u_gate < score / gas.p_max)
    y = x.copy()
    for i in np.flatnonzero(cloned):
        y[i] = (y if bug == "in_place" else x)[c[i]] + gas.sigma_x * draws.zeta[i]
    y = np.clip(y, *np.transpose(gas.D)) if bug == "clipped_jitter" else y
    w = collide(bug, gas, v * alive[:, None] if bug == "revived_at_rest" else v, c, cloned)
    x, v = move(bug, gas, y, w, draws)
    # The optional outputs are left out, so that each bug has to show in the state.
    return {"x": x, "v": v, "alive": inside(bug, gas, x) & (inside(bug, gas, y) | (bug != "early_death"))}


def inside(bug, gas, x):
    low, high = np.transpose(gas.D)
    return ((low < x) & (x < high) if bug == "open_box" else (low <= x) & (x <= high)).all(axis=1)


def squared_distances(bug, z):
    if bug == "expanded_squares":
        return abs(np.add.outer((z**2).sum(axis=1), (z**2).sum(axis=1)) - 2 * z @ z.T)
    return np.square(z[:, None] - z).sum(axis=2)


def companions(bug, q, alive, eps, uniforms):
    chosen = []
    for i, u in enumerate(uniforms):
        pool = range(len(alive)) if bug == "dead_companions" and alive[i] else np.flatnonzero(alive)
        others = [j for j in pool if j != i or bug == "own_companion"] or [i]
        exponents = q[i, others] / ((1 if bug == "no_half" else 2) * eps**2)
        is_uniform = bug == "uniform_companions" or (not alive[i] and bug != "softmax_revival")
        is_uniform |= bug == "uniform_on_underflow" and np.exp(-exponents).sum() < 1e-30
        sums = np.cumsum(np.exp((exponents.min() - exponents) * (not is_uniform)))
        chosen.append(others[np.argmax(sums > u * sums[-1])])
    return np.array(chosen)


def fitness(bug, gas, x, v, alive, q):
    def rescaled(y):
        counted = y if bug == "dead_in_means" else y[alive]
        variance = counted.var(ddof=bug == "sample_variance")
        spread = (
            math.sqrt(variance) + gas.sigma_min if bug == "floor_outside" else math.sqrt(variance + gas.sigma_min**2)
        )
        return gas.eta + gas.L / (1 + np.exp(-np.clip((y - counted.mean()) / spread, -50, 50)))

    penalty = gas.lambda_vel * (v**2).sum(axis=1) * (-1 if bug == "speed_bonus" else 1)
    reward = -(gas.U == "quadratic") * (x**2).sum(axis=1) / 2 - penalty
    separation = np.sqrt(q + gas.eps_dist**2 * (bug != "no_distance_floor"))
    alpha, beta = (gas.beta_fit, gas.alpha_fit) if bug == "swapped_exponents" else (gas.alpha_fit, gas.beta_fit)
    return rescaled(reward) ** alpha * rescaled(separation) ** beta * alive


def collide(bug, gas, v, c, cloned):
    groups = {j: {j, *np.flatnonzero(cloned & (c == j))} for j in sorted(set(c[cloned]), reverse=bug == "first_write")}
    w, written = v.copy(), []
    for donor, group in groups.items():
        if bug == "connected_groups":
            group = group.union(*(other for other in reversed(written) if other & group))
        written.append(group)
        mean = v[list(group)].mean(axis=0)
        changed = list(group - {donor} if bug == "still_donor" else group)
        w[changed] = mean + gas.alpha_rest * np.roll(v[changed] - mean, bug == "rotation", axis=1)
    return w


def move(bug, gas, y, w, draws):
    h = gas.h

    def force(x):
        return -x * (gas.U == "quadratic")

    def cap(v):
        speed = abs(v) if bug == "cap_by_coordinate" else np.linalg.norm(v, axis=1, keepdims=True)
        if gas.cap == "none":
            return v
        is_hard = gas.cap == "hard" or bug == "hard_cap"
        return v * gas.v_max / (np.maximum(speed, gas.v_max) if is_hard else gas.v_max + speed)

    shake = gas.sigma_pos * math.sqrt(h) * draws.chi
    if gas.integrator == "euler":
        v = cap(w + h * force(y) - gas.gamma * h * w + math.sqrt(2 * gas.gamma * gas.T * h) * draws.xi)
        return y + h * (w if bug == "old_velocity" else v) + shake, v
    kick, drift = h if bug == "whole_kick" else h / 2, (lambda v: v) if bug == "uncapped_drifts" else cap
    c1 = 1 - gas.gamma * h if bug == "linear_friction" else math.exp(-gas.gamma * h)
    c2 = math.sqrt(gas.T * (1 - c1**2 if bug == "cancelled_noise" else -math.expm1(-2 * gas.gamma * h)))
    p1 = w + kick * force(y)
    p2 = c1 * p1 + c2 * draws.xi
    x = y + h / 2 * drift(p1) + h / 2 * drift(p2)
    return x + shake * (bug == "position_noise"), cap(p2 + kick * force(x))
