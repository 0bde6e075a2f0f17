"""Swarm states, the cemetery, and the four moments."""

from typing import Annotated, Any

import numpy as np

from yaglom.models.constants import SwarmMoments
from yaglom.models.rationals import ZERO, Rational
from yaglom.oracle.checks.arguments import Array, ConservativeKernel, Flags, Points, Positions, Shape, exact_arguments
from yaglom.oracle.checks.matrices import squared_norms
from yaglom.oracle.checks.premises import nonnegative, probability, require
from yaglom.oracle.checks.registry import define

type Walkers = Annotated[Array, Points("N")]
type PerWalker = Annotated[Array, Shape("N")]
type WalkerSet = Annotated[list[int], Positions("N")]
# A finite state space of swarms: for each state, the positions and the alive indicators of its walkers.
type Swarms = Annotated[Array, Points("n", "N")]
type AliveByState = Annotated[Array, Flags("n", "N")]


def is_cemetery(alive: Any) -> bool:
    """Whether these alive indicators leave fewer than two walkers."""
    return bool(np.count_nonzero(alive) < 2)


@exact_arguments
def killed_kernel(P: ConservativeKernel, alive: AliveByState) -> Array:
    """The kernel Q on the states of P that have two walkers alive. Its missing mass is the chance of absorption."""
    require({"P to be a probability kernel": probability(P)})
    admissible = [state for state in range(len(P)) if not is_cemetery(alive[state])]
    return P[np.ix_(admissible, admissible)]


def indicators(chosen: list[int] | None, size: int) -> Array:
    """A set as a mask. None is the whole."""
    return np.ones(size, dtype=bool) if chosen is None else np.isin(np.arange(size), chosen)


def barycentre(z: Array, alive: Array) -> Array:
    """Over the k walkers alive, with 1/k."""
    return z[alive].sum(axis=0) / int(alive.sum())


def variance(z: Array, alive: Array) -> Rational:
    """Over the k walkers alive, with 1/N, and zero at the cemetery."""
    return ZERO if is_cemetery(alive) else squared_norms(z[alive] - barycentre(z, alive)).sum() / len(z)


def mean_energy(v: Array, alive: Array) -> Rational:
    return ZERO if is_cemetery(alive) else squared_norms(barycentre(v, alive))


def mean_barrier(phi: Array, alive: Array) -> Rational:
    return ZERO if is_cemetery(alive) else phi[alive].sum() / len(phi)


@exact_arguments
def swarm_moments(
    x: Walkers, v: Walkers, alive: Annotated[Array, Flags("N")] | None = None, phi: PerWalker | None = None
) -> SwarmMoments:
    """The moments of one swarm. `phi` holds the barrier's value at each walker; without it W_b is zero."""
    alive = indicators(None, len(x)) if alive is None else alive
    phi = np.full(len(x), ZERO) if phi is None else phi
    require({"phi >= 0": nonnegative(np.where(alive, phi, ZERO))})
    return SwarmMoments(variance(x, alive), variance(v, alive), mean_energy(v, alive), mean_barrier(phi, alive))


define("def-cemetery-state", "definition", "The cemetery and the killed kernel", is_cemetery, killed_kernel)
define("def-tv-lyapunov", "definition", "The four moments of a swarm", swarm_moments, SwarmMoments)
