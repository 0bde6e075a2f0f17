"""Distances between laws, over batches of them."""

from typing import Any

import numpy as np

from yaglom.fast.arithmetic import summing
from yaglom.fast.batches import Batch, lie_within, nonnegative_floats, row_of
from yaglom.fast.finite_floats import GREATEST_FLOAT, LEAST_FLOAT, finite_floats, unchecked_floats
from yaglom.fast.kernel_matrices import mass_slack, require_masses
from yaglom.models.entries import Floats, Mask

_LAWS = (("mu", "n"), ("zeta", "n"))


@summing
def _halved_variations(mu: Floats, zeta: Floats, size: int, slack: float) -> tuple[Floats, bool]:
    """Also whether every row is plainly a probability."""
    distances, signs, are_laws = np.empty(size), 0, True
    mu_bits, zeta_bits = mu.view(np.int64), zeta.view(np.int64)
    for point in range(size):
        i, j = row_of(mu, point), row_of(zeta, point)
        total = mu_mass = zeta_mass = 0.0
        for z in range(mu.shape[1]):
            total += abs(mu[i, z] - zeta[j, z])
            mu_mass += mu[i, z]
            zeta_mass += zeta[j, z]
            signs |= mu_bits[i, z] | zeta_bits[j, z]
        distances[point] = total / 2
        are_laws &= (abs(mu_mass - 1) <= slack) & (abs(zeta_mass - 1) <= slack)
    return distances, are_laws and signs >= 0


@summing
def _weighted_variations(mu: Floats, zeta: Floats, V: Floats, beta: Floats, size: int) -> Floats:
    distances = np.empty(size)
    for point in range(size):
        i, j, k = row_of(mu, point), row_of(zeta, point), row_of(V, point)
        total, factor = 0.0, beta[row_of(beta, point), 0]
        for z in range(mu.shape[1]):
            total += abs(mu[i, z] - zeta[j, z]) * (1 + factor * V[k, z])
        distances[point] = total
    return distances


def _are_equal(batch: Batch, points: Any) -> Mask:
    return (batch.pick("mu", points) == batch.pick("zeta", points)).all(axis=-1)


def total_variation(mu: Any, zeta: Any) -> Any:
    """The largest difference between the masses that two probabilities give one set. Leading axes broadcast."""
    laws = unchecked_floats(mu, "mu"), unchecked_floats(zeta, "zeta")
    batch = Batch(_LAWS, *laws)
    distances, are_laws = _halved_variations(*batch.rows, batch.size, mass_slack(batch.lengths["n"]))
    if not are_laws:
        require_masses(laws[0], "mu", may_kill=False)
        require_masses(laws[1], "zeta", may_kill=False)
    batch.require_range(distances, "the distance", lambda points: _are_equal(batch, points))
    return batch.shaped(distances)


def weighted_distance(mu: Any, zeta: Any, V: Any, beta: Any) -> Any:
    """Harris' norm of mu - zeta, with weight 1 + beta V. Leading axes broadcast, and all of beta's are leading."""
    laws = unchecked_floats(mu, "mu"), unchecked_floats(zeta, "zeta")
    batch = Batch(
        (*_LAWS, ("V", "n"), ("beta", "")), *laws, nonnegative_floats(V, "V"), nonnegative_floats(beta, "beta")
    )
    distances = _weighted_variations(*batch.rows, batch.size)
    if not lie_within(distances, LEAST_FLOAT, GREATEST_FLOAT):
        finite_floats(mu, "mu")
        finite_floats(zeta, "zeta")
        batch.require_range(distances, "the distance", lambda points: _are_equal(batch, points))
    return batch.shaped(distances)
