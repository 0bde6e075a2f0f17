"""Time the fast drift and contraction constants. mirror.py explains the table and the command line."""

import numpy as np
from mirror import Job, compare
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

generator = np.random.default_rng(1)


def random(*shape):
    return generator.random(shape)


def laws(count, states):
    rows = random(count, states)
    return rows / rows.sum(axis=1, keepdims=True)


def numpy_moments(x, v, alive, phi):
    mask = alive.astype(float)
    count = mask.sum(axis=1)

    def spread(z):
        centre = (mask[:, None] @ z) / count[:, None, None]
        gaps = z - centre
        gaps *= gaps
        return (mask[:, None] @ gaps).sum(axis=(1, 2)), np.einsum("bid,bid->b", centre, centre)

    scale = (count > 1) / x.shape[1]
    (V_x, _), (V_v, E_v) = spread(x), spread(v)
    return V_x * scale, V_v * scale, E_v * (count > 1), np.vecdot(mask, phi) * scale


def numpy_wasserstein(x, y):
    costs = cdist(x, y, "sqeuclidean")
    return costs[linear_sum_assignment(costs)].mean()


def numpy_compose(A_C, b_C, A_K, b_K):
    return A_K @ A_C, np.einsum("bij,bj->bi", A_K, b_C) + b_K


def numpy_weights(M):
    w = np.linalg.solve(np.eye(M.shape[-1]) - M.mT, np.ones(M.shape[-1]))
    w[(w <= 0).any(axis=1)] = np.nan
    return w, 1 - 1 / w.max(axis=1)


def numpy_minorisation(P):
    common = P.min(axis=0)
    return common.sum(), common / common.sum()


def numpy_block_bounds(Q, m):
    T = np.linalg.matrix_power(Q, m)
    c, eta = numpy_minorisation(T)
    return m, c, (T.max(axis=0) / eta).max(), eta


def numpy_contraction(P, V=0.0, beta=0.0):
    weight = np.ones(len(P)) + beta * V

    def against_earlier(x):
        gaps = P[:x] - P[x]
        return (np.abs(gaps, out=gaps) @ weight / (weight[:x] + weight[x])).max()

    return max(map(against_earlier, range(1, len(P))))


def numpy_birkhoff(Q):
    logs = np.log(Q)
    return np.tanh(max(np.ptp(logs[:x] - logs[x], axis=1).max() for x in range(1, len(Q))) / 4)


def numpy_gaps(mu, zeta):
    gaps = mu - zeta
    return np.abs(gaps, out=gaps)


def swarm_batch(n):
    return {"x": random(n, 100, 2), "v": random(n, 100, 2), "alive": random(n, 100) < 0.9, "phi": random(n, 100)}


def matrices(n):
    return {"M": random(n, 4, 4) / 2}


def killed(**fixed):
    return lambda n: {"Q": 0.9 * laws(n, n), **fixed}


def kernels(**fixed):
    return lambda n: {"P": laws(n, n), "V": random(n), **fixed}


def pairs(n):
    return {"mu": laws(n, 200), "zeta": laws(n, 200)}


POINTS, PAIRS, STATES, PAIRS_OF_STATES = (10, 5000, 50_000), (10, 500, 5000), (10, 100, 1000), (5, 50, 500)
BATCHES = [
    Job("swarm_moments", "swarms of 100, d = 2", swarm_batch, (1, 500, 5000), 100, numpy_moments, "V_x V_v E_v W_b"),
    Job("capped_displacement_bound", "points", lambda n: {name: random(n) for name in ("V_x", "theta", "h", "v_max")},
        (10, 20_000, 200_000), 2000, lambda V_x, theta, h, v_max: (1 + theta) * V_x + (1 + 1 / theta) * (h * v_max)**2),
    Job("compose_drifts", "points, 4 × 4",
        lambda n: {"A_C": random(n, 4, 4), "b_C": random(n, 4), "A_K": random(n, 4, 4), "b_K": random(n, 4)}, POINTS,
        1000, numpy_compose, "M b"),
    Job("weighted_rate", "points, 4 × 4", lambda n: matrices(n) | {"w": 1 + random(n, 4)}, POINTS, 1000,
        lambda M, w: (np.einsum("bi,bij->jb", w, M, order="C") / w.T).max(axis=0)),
    Job("drift_weights", "points, 4 × 4", matrices, POINTS, 1000, numpy_weights, "w r"),
    Job("spectral_radius", "points, 4 × 4", matrices, (10, 2000, 20_000), 1000,
        lambda M: np.linalg.eigvals(M).real.max(axis=1)),
    Job("total_variation", "pairs, 200 states", pairs, PAIRS, 100,
        lambda mu, zeta: numpy_gaps(mu, zeta) @ np.full(200, 0.5)),
    Job("weighted_distance", "pairs, 200 states", lambda n: pairs(n) | {"V": random(1, 200), "beta": 0.5}, PAIRS, 100,
        lambda mu, zeta, V, beta: numpy_gaps(mu, zeta) @ (1 + beta * V[0])),
]  # fmt: skip
SINGLES = [
    Job("squared_wasserstein", "walkers, d = 2", lambda n: {name: generator.normal(size=(n, 2)) for name in "xy"},
        (10, 100, 1000), 10, numpy_wasserstein),
    Job("least_drift_source", "states", kernels(r=0.5), STATES, 100, lambda P, V, r: max((P @ V - r * V).max(), 0)),
    Job("best_minorisation", "states", lambda n: {"P": laws(n, n)}, STATES, 100, numpy_minorisation, "epsilon eta"),
    Job("best_block_bounds", "states, m = 1", killed(m=1), STATES, 100, numpy_block_bounds, "m c C eta"),
    Job("best_block_bounds", "states, m = 8", killed(m=8), PAIRS_OF_STATES, 100, numpy_block_bounds, "m c C eta"),
    Job("dobrushin_coefficient", "states", lambda n: {"P": laws(n, n)}, PAIRS_OF_STATES, 50, numpy_contraction),
    Job("weighted_coefficient", "states", kernels(beta=0.5), PAIRS_OF_STATES, 50, numpy_contraction),
    Job("birkhoff_coefficient", "states", killed(), PAIRS_OF_STATES, 50, numpy_birkhoff),
]  # fmt: skip

if __name__ == "__main__":
    compare([job._replace(is_batch=True) for job in BATCHES] + SINGLES)
