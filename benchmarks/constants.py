"""Time the fast drift and contraction constants against the oracle and vectorised NumPy, and print a Markdown table.

Run it on an idle machine: python benchmarks/constants.py
Each rival's answer is compared with the fast one before it is timed. The NumPy rivals do not check their input, so the
last column adds what NumPy takes for the checks that the fast functions make.
"""

import timeit
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from yaglom.fast import coefficients, composition, distances, kernel_constants, swarms, wasserstein, weights
from yaglom.oracle.chapter import coefficients as exact_coefficients
from yaglom.oracle.chapter import composition as exact_composition
from yaglom.oracle.chapter import displacement as exact_displacement
from yaglom.oracle.chapter import swarms as exact_swarms
from yaglom.oracle.chapter import wasserstein as exact_wasserstein
from yaglom.oracle.chapter import weights as exact_weights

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


def numpy_checks(arguments):
    """One pass for signs or NaN, and one for the masses of a kernel or a law."""
    for name, value in arguments.items():
        if np.ndim(value) and name != "alive":
            value.min()
            if name in ("P", "Q") or (name in ("mu", "zeta") and "V" not in arguments):
                (value @ np.ones(value.shape[-1])).max()


def swarm_batch(n):
    return {"x": random(n, 100, 2), "v": random(n, 100, 2), "alive": random(n, 100) < 0.9, "phi": random(n, 100)}


def matrices(n):
    return {"M": random(n, 4, 4) / 2}


def killed(**fixed):
    return lambda n: {"Q": 0.9 * laws(n, n), **fixed}


# The function, its two modules, what n counts, its arguments for n, the n for the oracle and for NumPy, and NumPy's
# answer. Where n counts a batch, the oracle is called for each point.
BATCHED = [
    ("swarm_moments", swarms, exact_swarms, "swarms of 100, d = 2", swarm_batch, 100, 5000, numpy_moments),
    ("capped_displacement_bound", swarms, exact_displacement, "points",
     lambda n: {name: random(n) for name in ("V_x", "theta", "h", "v_max")}, 2000, 200_000,
     lambda V_x, theta, h, v_max: (1 + theta) * V_x + (1 + 1 / theta) * (h * v_max) ** 2),
    ("compose_drifts", composition, exact_composition, "points, 4 × 4",
     lambda n: {"A_C": random(n, 4, 4), "b_C": random(n, 4), "A_K": random(n, 4, 4), "b_K": random(n, 4)}, 1000,
     50_000, numpy_compose),
    ("weighted_rate", composition, exact_weights, "points, 4 × 4", lambda n: matrices(n) | {"w": 1 + random(n, 4)},
     1000, 50_000, lambda M, w: (np.einsum("bi,bij->jb", w, M, order="C") / w.T).max(axis=0)),
    ("drift_weights", weights, exact_weights, "points, 4 × 4", matrices, 1000, 50_000, numpy_weights),
    ("spectral_radius", weights, exact_weights, "points, 4 × 4", matrices, 1000, 20_000,
     lambda M: np.linalg.eigvals(M).real.max(axis=1)),
    ("total_variation", distances, exact_coefficients, "pairs, 200 states",
     lambda n: {"mu": laws(n, 200), "zeta": laws(n, 200)}, 100, 5000,
     lambda mu, zeta: numpy_gaps(mu, zeta) @ np.full(200, 0.5)),
    ("weighted_distance", distances, exact_coefficients, "pairs, 200 states",
     lambda n: {"mu": laws(n, 200), "zeta": laws(n, 200), "V": random(1, 200), "beta": 0.5}, 100, 5000,
     lambda mu, zeta, V, beta: numpy_gaps(mu, zeta) @ (1 + beta * V[0])),
]  # fmt: skip
SINGLE = [
    ("squared_wasserstein", wasserstein, exact_wasserstein, "walkers, d = 2",
     lambda n: {"x": generator.normal(size=(n, 2)), "y": generator.normal(size=(n, 2))}, 10, 1000, numpy_wasserstein),
    ("least_drift_source", kernel_constants, exact_coefficients, "states",
     lambda n: {"P": laws(n, n), "V": random(n), "r": 0.5}, 100, 1000, lambda P, V, r: max((P @ V - r * V).max(), 0)),
    ("best_minorisation", kernel_constants, exact_coefficients, "states", lambda n: {"P": laws(n, n)}, 100, 1000,
     numpy_minorisation),
    *(("best_block_bounds", kernel_constants, exact_coefficients, f"states, m = {m}", killed(m=m), 100, large,
       numpy_block_bounds) for m, large in ((1, 1000), (8, 500))),
    ("dobrushin_coefficient", coefficients, exact_coefficients, "states", lambda n: {"P": laws(n, n)}, 50, 500,
     numpy_contraction),
    ("weighted_coefficient", coefficients, exact_coefficients, "states",
     lambda n: {"P": laws(n, n), "V": random(n), "beta": 0.5}, 50, 500, numpy_contraction),
    ("birkhoff_coefficient", coefficients, exact_coefficients, "states", killed(), 50, 500, numpy_birkhoff),
]  # fmt: skip


def best_time(job, repeats=9):
    return min(timeit.repeat(job, number=1, repeat=repeats))


def point_by_point(oracle, count, arguments):
    for point in range(count):
        oracle(**{name: value[point % len(value)] if np.ndim(value) else value for name, value in arguments.items()})


def require_agreement(found, expected):
    pairs = zip(vars(found).values(), expected, strict=True) if isinstance(expected, tuple) else [(found, expected)]
    for own, other in pairs:
        np.testing.assert_allclose(own, other, rtol=1e-7)


def main():
    print("| Function | n counts | n | Against the oracle | n | Fast, ms | Against NumPy | With NumPy's checks |")
    print("|---|---|---|---|---|---|---|---|")
    for job in BATCHED + SINGLE:
        name, fast_module, oracle_module, unit, arguments, middle, large, rival = job
        fast, oracle = getattr(fast_module, name), getattr(oracle_module, name)
        few, many = arguments(middle), arguments(large)
        require_agreement(fast(**many), rival(**many))
        slow = partial(point_by_point, oracle, middle, few) if job in BATCHED else partial(oracle, **few)
        against_oracle = best_time(slow, 2) / best_time(partial(fast, **few))
        own, plain = best_time(partial(fast, **many)), best_time(partial(rival, **many))
        checks = best_time(partial(numpy_checks, many))
        print(
            f"| `{name}` | {unit} | {middle:,} | {against_oracle:,.0f}× | {large:,} | {1000 * own:.2f} "
            f"| {plain / own:.1f}× | {(plain + checks) / own:.1f}× |"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
