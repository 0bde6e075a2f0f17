"""Moments, drifts and the constants of the mixing theorems, in exact fractions."""

import math
from fractions import Fraction
from itertools import product

import numpy as np

from examples.planted_bugs.planting import planted


def exact(*arrays):
    return [np.frompyfunc(Fraction, 1, 1)(np.array(array, dtype=object)) for array in arrays]


@planted(
    over_the_living="A variance is divided by the number alive, not by N",
    sample_variance="A variance is divided by N − 1",
    counts_the_dead="The dead count in the means",
    lone_survivor="One living walker is not the cemetery",
    mean_square_speed="E_v is the mean of the squares, not the square of the mean",
    one_pass="A variance is the mean square minus the squared mean, in doubles",
)
def swarm_moments(bug, x, v, alive, phi):
    N, k, alive = len(alive), sum(alive), np.array(alive)
    if k < (1 if bug == "lone_survivor" else 2):
        return dict.fromkeys(["V_x", "V_v", "E_v", "W_b"], 0)
    x, v, phi = exact(x, v, phi)

    def mean(z):
        return z.sum(axis=0) / N if bug == "counts_the_dead" else z[alive].sum(axis=0) / k

    def variance(z):
        if bug == "one_pass":
            return (np.square(z[alive].astype(float)).sum() - k * np.square(mean(z).astype(float)).sum()) / N
        return np.square(z[alive] - mean(z)).sum() / {"over_the_living": k, "sample_variance": N - 1}.get(bug, N)

    energy = mean(v**2) if bug == "mean_square_speed" else mean(v) ** 2
    return {"V_x": variance(x), "V_v": variance(v), "E_v": energy.sum(), "W_b": phi[alive].sum() / N}


@planted(
    wrong_order="M is A_C A_K, which has the same spectrum",
    wrong_source="The source is A_C b_K + b_C",
    added_decrements="The decrements 1 − r add, where the rates should multiply",
    entrywise="The matrices are multiplied entry by entry",
)
def compose_drifts(bug, A_C, b_C, A_K, b_K):
    A_C, b_C, A_K, b_K = exact(A_C, b_C, A_K, b_K)
    wrong = {"wrong_order": A_C @ A_K, "added_decrements": A_C + A_K - np.eye(len(A_C)), "entrywise": A_K * A_C}
    return {"M": wrong.get(bug, A_K @ A_C), "b": A_C @ b_K + b_C if bug == "wrong_source" else A_K @ b_C + b_K}


@planted(
    on_the_right="The weights solve w = 1 + Mw",
    by_the_diagonal="The spectral radius is judged by the diagonal",
    spectral_rate="The rate of the weights is the spectral radius",
)
def drift_weights(bug, M):
    (M,), size = exact(M), len(M)
    system = np.eye(size, dtype=int) - (M if bug == "on_the_right" else M.T)
    system = np.column_stack([system, [Fraction(1)] * size])
    for k in range(size):
        # The spectral radius is under 1 exactly if every pivot is positive.
        if (1 - M[k, k] if bug == "by_the_diagonal" else system[k, k]) <= 0:
            return {"w": None, "r": None}
        system[k] /= system[k, k]
        system -= np.outer(system[:, k] * (np.arange(size) != k), system[k])
    w = system[:, -1]
    return {"w": w, "r": max(abs(np.linalg.eigvals(M.astype(float)))) if bug == "spectral_rate" else max(w @ M / w)}


@planted(negative="The source may be negative", on_measures="VP is taken for PV")
def least_drift_source(bug, P, V, r):
    P, V, r = exact(P, V, r)
    source = max((V @ P if bug == "on_measures" else P @ V) - r * V)
    return {"b": source if bug == "negative" else max(source, 0)}


def power(bug, matrix, m):
    (matrix,) = exact(matrix)
    return matrix**m if bug == "entrywise" else np.linalg.matrix_power(matrix, 1 if bug == "one_step" else m)


@planted(
    all_states="The minima run over all states, not over C",
    entrywise="Each entry is raised to the power m",
    unnormalised="eta is not divided by epsilon",
)
def best_minorisation(bug, P, C, m):
    least = power(bug, P, m)[slice(None) if bug == "all_states" else C].min(axis=0)
    epsilon = least.sum()
    return {"epsilon": epsilon, "eta": least / (1 if bug == "unnormalised" else epsilon) if epsilon else None}


@planted(total_variation="The norm is halved, as for total variation", capped="The coefficient is capped at 1")
def weighted_coefficient(bug, P, V, beta):
    P, V, beta = exact(P, V, beta)
    w = 1 + beta * V
    largest = max(abs(P[x] - P[y]) @ w / (w[x] + w[y]) for x, y in product(range(len(P)), repeat=2))
    return {"coefficient": {"total_variation": largest / 2, "capped": min(largest, 1)}.get(bug, largest)}


@planted(
    one_source="A pair of states has the source b, not 2b",
    whole_overlap="The level set contracts by 1 − epsilon, not 1 − epsilon/2",
    level_set_only="Pairs outside the level set are forgotten",
)
def harris_rate(bug, r, b, R, epsilon):
    r, b, R, epsilon = exact(r, b, R, epsilon)
    reach = r * R + b * (1 if bug == "one_source" else 2)
    beta = epsilon / reach
    near, far = 1 - epsilon / (1 if bug == "whole_overlap" else 2), (2 + beta * reach) / (2 + beta * R)
    return {"beta": beta, "rho": near if bug == "level_set_only" else max(near, far)}


@planted(
    one_step="m is ignored",
    lower_bound_alone="Only the lower bound is checked",
    sum_of_maxima="C is the sum of the columns' maxima",
)
def best_block_bounds(bug, Q, m):
    T = power(bug, Q, m)
    low, high = T.min(axis=0), T.max(axis=0)
    if not low.any() or (bug != "lower_bound_alone" and high[low == 0].any()):
        return dict.fromkeys(["c", "C", "eta"])
    c = low.sum()
    return {
        "c": c,
        "C": high.sum() if bug == "sum_of_maxima" else c * max(high[low > 0] / low[low > 0]),
        "eta": low / c,
    }


@planted(no_root="The square root is left out", empty_column="A column of zeros gives the coefficient 1")
def birkhoff_coefficient(bug, Q, m):
    T = power(bug, Q, m)
    T = T if bug == "empty_column" else T[:, (T > 0).any(axis=0)]
    if not T.size or not T.all():
        return {"coefficient": 1}
    X = max(max(one / other) * max(other / one) for one, other in product(T, repeat=2))
    return {"coefficient": (X - 1) / (X + 1 if bug == "no_root" else (math.sqrt(X) + 1) ** 2)}
