"""Time the fast sensitivity functions. mirror.py explains the table and the command line."""

import numpy as np
from mirror import Job, compare

from yaglom.models.formulas import read_formula

NAMES = ("gamma", "h", "lambda", "sigma", "alpha", "wall")
RATES = [
    "lambda*h + gamma*h^2/4 - lambda^2*h^2/8",
    "2*gamma*h - gamma^2*h^2 + lambda*h*(1 - alpha^2)",
    "gamma*h + lambda*h*sigma^2/wall",
    "wall*h*lambda + wall^2*h*sigma/gamma",
]
SOURCES = ["sigma^2*lambda + h^2", "gamma*h*(1 + sigma^2)", "h*sigma^2 + alpha^2*h", "wall*sigma + h/wall"]
FACTORS = [f"1 - ({rate})" for rate in RATES]
A_C = [["1 - lambda", "lambda*sigma/8"], [0, "alpha^2"]]
A_K = [["1 - h*wall/8", "h^2/8"], ["h*wall/8", "1 - gamma*h"]]
START = dict.fromkeys(NAMES, 0.5)


def random(*shape):
    return np.random.default_rng(1).random(shape)


def grid(points):
    return dict(zip(NAMES, 0.2 + 0.6 * random(len(NAMES), points), strict=True))


def term_tables(formulas):
    """The powers and the coefficients of each polynomial."""
    terms = [read_formula(formula).top for formula in formulas]
    powers = [np.array([[dict(monomial).get(name, 0) for name in NAMES] for monomial, _ in top]) for top in terms]
    return [(rows.astype(float), np.array([float(c) for _, c in top])) for rows, top in zip(powers, terms, strict=True)]


def formula_matrix(rows):
    return np.array([[read_formula(entry) for entry in row] for row in rows])


RATE_TERMS, SOURCE_TERMS = term_tables(RATES), term_tables(SOURCES)
COMPONENT_TERMS = term_tables(1 - (formula_matrix(A_K) @ formula_matrix(A_C)).sum(axis=0))


def numpy_sensitivity(tables, P):
    logs = np.log(np.array(list(P.values())))
    matrix = np.empty((len(tables), *logs.shape))
    for row, (powers, coefficients) in zip(matrix, tables, strict=True):
        monomials = np.exp(powers @ logs)
        np.divide((powers.T * coefficients) @ monomials, coefficients @ monomials, out=row)
    return np.moveaxis(matrix, -1, 0)


def numpy_rate_changes(P_new):
    def rates(logs):
        return np.array([coefficients @ np.exp(powers @ logs) for powers, coefficients in RATE_TERMS])

    before, after = rates(np.log([[value] for value in START.values()])), rates(np.log(np.array(list(P_new.values()))))
    return np.log(after / before).T, np.log(after.min(axis=0) / before.min())


def numpy_pareto(table):
    """A sweep for two objectives. Otherwise the row with the best sum strikes out what it beats, again and again."""
    optimal = np.zeros(len(table), dtype=bool)
    if table.shape[1] == 2:
        order = np.argsort(-table[:, 0])
        optimal[order] = table[order, 1] == np.maximum.accumulate(table[order, 1])
        return optimal
    rows = np.argsort(-table.sum(axis=1))
    rest = table[rows]
    while len(rows):
        optimal[rows[0]] = True
        kept = (rest > rest[0]).any(axis=1)
        rows, rest = rows[kept], rest[kept]
    return optimal


def numpy_law(x, v, lambda_alg, epsilon_c):
    logs = np.zeros((len(x), len(x)))
    for axis in np.hstack([x, lambda_alg**0.5 * v]).T / (2**0.5 * epsilon_c):
        gaps = np.subtract.outer(axis, axis)
        logs -= np.square(gaps, out=gaps)
    np.fill_diagonal(logs, -np.inf)
    logs -= logs.max(axis=1, keepdims=True)
    logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
    return logs


def numpy_odds(x, v, triples, lambda_alg, epsilon_c):
    def gap(z):
        own, first, second = (z.take(column, axis=0) for column in triples.T)
        return np.einsum("ij,ij->i", second - first, 2 * own - first - second)

    by_lambda = gap(v) / (-2 * epsilon_c**2)
    log_odds = gap(x) / (-2 * epsilon_c**2) + lambda_alg * by_lambda
    return log_odds, by_lambda, -2 * log_odds


def swarm(walkers):
    x, v = random(2, walkers, 2)
    return {"x": x, "v": v, "lambda_alg": 0.5, "epsilon_c": 0.1}


def triples(count, walkers=500):
    offsets = (1 + random(count, 3) * (walkers - 1)).astype(int) * [0, 1, 1]
    return swarm(walkers) | {"triples": (offsets + np.arange(count)[:, None]) % walkers}


def fronts(columns):
    return lambda rows: {"objectives": random(rows, columns), "directions": ["max"] * columns}


def matrices(count):
    return {"M_kappa": random(count, 4, 6).squeeze()}


def on_grid(name="P", **fixed):
    return lambda points: fixed | {name: grid(points)}


def numpy_conditioning(M_kappa):
    values = np.linalg.svd(M_kappa, compute_uv=False)
    return values, values[..., 0] / values[..., -1]


POINTS = (10, 10_000, 100_000)
JOBS = [
    Job("rate_sensitivity", "points, 4 × 6", on_grid(kappa=RATES), POINTS, 200,
        lambda P, **_: numpy_sensitivity(RATE_TERMS, P), "matrix"),
    Job("equilibrium_sensitivity", "points, 4 × 6", on_grid(b=SOURCES, r=FACTORS), POINTS, 200,
        lambda P, **_: numpy_sensitivity(SOURCE_TERMS, P) - numpy_sensitivity(RATE_TERMS, P), "matrix"),
    Job("comparison_sensitivity", "points, 2 × 6", on_grid(A_C=A_C, A_K=A_K, w=[1, 1]), POINTS, 200,
        lambda P, **_: numpy_sensitivity(COMPONENT_TERMS, P), "matrix"),
    Job("rate_changes", "points, 4 rates", on_grid("P_new", kappa=RATES, P=START), POINTS, 500,
        lambda P_new, **_: numpy_rate_changes(P_new), "change change_of_minimum"),
    Job("conditioning", "matrices, 4 × 6", matrices, (1, 2000, 20_000), 300, numpy_conditioning,
        "singular_values condition_number"),
    Job("singular_directions", "rows, twice as many columns", lambda rows: {"M_kappa": random(rows, 2 * rows)},
        (3, 20, 200), 8, lambda M_kappa: np.linalg.svd(M_kappa)[1], "singular_values"),
    *(Job("pareto_optimal", f"points, {columns} objectives", fronts(columns), POINTS, 1000,
          lambda objectives, **_: numpy_pareto(objectives)) for columns in (2, 3, 5)),
    Job("companion_law", "walkers, d = 2", swarm, (10, 200, 2000), 50, numpy_law, "log_probabilities"),
    Job("companion_odds", "triples of 500 walkers, d = 2", triples, (10, 20_000, 200_000), 2000, numpy_odds,
        "log_odds by_lambda_alg by_log_epsilon_c"),
]  # fmt: skip

if __name__ == "__main__":
    compare(JOBS)
