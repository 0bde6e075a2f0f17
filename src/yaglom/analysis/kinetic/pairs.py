"""The cloning and kinetic kernels of a swarm of two walkers on a line, on cells."""

import math
from dataclasses import dataclass

import numpy as np

from yaglom.analysis.kinetic.cells import Mesh, normal_mass, step_probabilities
from yaglom.models.entries import Floats, Mask
from yaglom.models.gas import Gas
from yaglom.models.limits import refuse_above
from yaglom.oracle.euclidean_gas import cloning

MAX_PAIR_STATES = 5_000
_EACH_OTHER, _BOTH = np.array([1, 0]), np.ones(2, dtype=bool)


@dataclass(frozen=True, eq=False)
class PairKernels:
    """State s is the swarm with positions x[s] and velocities v[s], each of shape (2, 1). A step is P_C @ P_K.

    The states that are not `inside` D exist only between the stages, after jitter. P_C has no row for them, and P_K no
    column. Missing mass is the cemetery: P_C loses the jitter that lands too far out to come back in one step.
    """

    x: Floats
    v: Floats
    inside: Mask
    P_C: Floats
    P_K: Floats

    @property
    def Q(self) -> Floats:
        """The killed kernel of a whole step, on the states inside D."""
        return self.P_C[self.inside] @ self.P_K[:, self.inside]


def pair_kernels(gas: Gas, cells: tuple[int, int]) -> PairKernels:
    """Both stages of a step for N = 2 and d = 1, with each walker on `cells` = (in x, in v) equal cells."""
    mesh = Mesh.of(gas, cells)
    across, up, width = len(mesh.x), len(mesh.v), mesh.x_edges[1] - mesh.x_edges[0]
    margin = math.ceil(gas.h * gas.v_max / width * (1 - 1e-12)) if gas.sigma_x else 0
    refuse_above(MAX_PAIR_STATES, across * (across + 4 * margin) * up**2, "states of a pair")
    beyond = width * np.arange(1, margin + 1)
    places, edges = (np.concatenate([z[0] - beyond[::-1], z, z[-1] + beyond]) for z in (mesh.x, mesh.x_edges))
    points = np.column_stack([np.repeat(places, up), np.tile(mesh.v, len(places))])
    is_in = gas.contains(points[:, :1])

    # The fitter walker of two does not clone, so one is always inside.
    pairs = np.argwhere(is_in[:, None] | is_in)
    number = np.zeros((len(points), len(points)), dtype=np.int64)
    number[*pairs.T] = np.arange(len(pairs))
    x, v, inside = points[pairs, :1], points[pairs, 1:], is_in[pairs[:, 0]] & is_in[pairs[:, 1]]

    P_C = np.zeros((len(pairs), len(pairs)))
    for state in np.flatnonzero(inside):
        p = _clone_probability(gas, x[state], v[state])
        cloner, donor = int(p.argmax()), 1 - int(p.argmax())
        w = cloning.collide(gas, v[state], [np.array([donor, cloner])])
        targets = np.empty((2, len(places)), dtype=np.int64)
        targets[donor], targets[cloner] = pairs[state, donor] // up, np.arange(len(places))
        landing = _jitter_law(gas, x[state, donor, 0], edges)
        P_C[state, number[*(targets * up + mesh.velocity_cell(w))]] = p[cloner] * landing
        P_C[state, state] += 1 - p[cloner]

    alone = np.zeros((len(points), len(points)))
    alone[:, is_in] = step_probabilities(gas, mesh, points)[0].toarray()
    first, second = (alone[np.ix_(walker, walker)] for walker in pairs.T)
    return PairKernels(x, v, inside, P_C, first * second)


def _clone_probability(gas: Gas, x: Floats, v: Floats) -> Floats:
    r, s = cloning.reward(gas, x, v, _BOTH), cloning.separation(gas, x, v, _BOTH, _EACH_OTHER)
    return cloning.clone_probability(gas, cloning.fitness(gas, r, s, _BOTH), _BOTH, _EACH_OTHER)


def _jitter_law(gas: Gas, centre: float, edges: Floats) -> Floats:
    cuts = (edges - centre) / gas.sigma_x if gas.sigma_x else np.copysign(np.inf, edges - centre)
    return normal_mass(cuts[:-1], cuts[1:])
