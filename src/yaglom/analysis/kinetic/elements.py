"""A step that is short beside the box, by polynomials on panels of position and velocity.

Rounding a step to a cell adds noise, which swamps that of a short step. Here the end of a step is interpolated instead.
Some weights are then negative, so the matrix is no chain, and it has a solver of its own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import linalg, sparse, special
from scipy.interpolate import BarycentricInterpolator
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

from yaglom.analysis.kinetic.cells import Curves, Mesh, normal_mass
from yaglom.models.continuous import panels
from yaglom.models.entries import Floats, Indices
from yaglom.models.gas import Gas

_POSITION_DEGREE = 6
_FIRST_PANELS, _GRADING, _FORCE_SAMPLES = 8, 0.4, 1_000
# The noise is integrated between these, and also cut where a curve has a corner.
_NOISE_CUTS = np.array([-9, -5, -2.5, 0, 2.5, 5, 9])
_NOISE_ORDER = 7
_STARTS_AT_ONCE = 500
_SMALL_BLOCK = 24


@dataclass(frozen=True, eq=False)
class Axis:
    """Lobatto's nodes on each panel between `edges`. Neighbours share one."""

    edges: Floats
    degree: int

    def __len__(self) -> int:
        return (len(self.edges) - 1) * self.degree + 1

    @cached_property
    def _rule(self) -> tuple[Floats, Floats]:
        return panels.lobatto(self.degree)

    @property
    def nodes(self) -> Floats:
        return np.append(self.edges[:-1, None] + np.diff(self.edges)[:, None] * self._rule[0][:-1], self.edges[-1])

    @property
    def cell_edges(self) -> Floats:
        """Each node's cell is as wide as its quadrature weight."""
        inner = self.edges[:-1, None] + np.diff(self.edges)[:, None] * self._rule[1].cumsum()[:-1]
        return np.concatenate([self.edges[:1], inner.ravel(), self.edges[-1:]])

    def shares(self, z: Floats) -> tuple[Indices, Floats]:
        """For each row of z the first node that it uses, and for each entry the weights of the nodes from there on."""
        panel = np.searchsorted(self.edges[1:-1], z)
        within = ((z - self.edges[panel]) / np.diff(self.edges)[panel]).clip(0, 1)
        first = panel.min(axis=1)
        places = (panel - first[:, None])[..., None] * self.degree + np.arange(self.degree + 1)
        shares = np.zeros((*z.shape, places.max() + 1))
        np.put_along_axis(
            shares, places, BarycentricInterpolator(self._rule[0], np.eye(self.degree + 1), rng=0)(within), 2
        )
        return first * self.degree, shares


@dataclass(frozen=True, eq=False)
class Elements:
    gas: Gas
    x: Axis
    v: Axis

    @staticmethod
    def of(gas: Gas, step: float, level: int) -> Elements:
        """Panels are narrow where the force is strong, and within a few steps of this length from a wall."""
        (low, high), growth = np.ravel(gas.D), 1.5**level
        x = np.linspace(low, high, _FORCE_SAMPLES + 1)
        forces = np.abs(gas.force((x[1:, None] + x[:-1, None]) / 2))[:, 0]
        needs = np.append(0, np.cumsum(forces + (forces.mean() or 1) / 3))
        edges = np.interp(np.linspace(0, needs[-1], round(_FIRST_PANELS * growth) + 1), needs, x)
        for wall, width in zip(edges[[0, -1]], np.diff(edges)[[0, -1]] * [1, -1], strict=True):
            count = np.log(step / growth / abs(width)) / np.log(_GRADING)
            edges = np.union1d(edges, wall + width * _GRADING ** np.arange(1, count + 1))
        # The smooth cap bends abruptly at 0.
        return Elements(
            gas, Axis(edges, _POSITION_DEGREE), Axis(gas.v_max * np.array([-1.0, 0, 1]), min(5 + 2 * level, 8 + level))
        )

    @property
    def mesh(self) -> Mesh:
        return Mesh(self.x.nodes, self.v.nodes, self.x.cell_edges, self.v.cell_edges)

    @property
    def entries(self) -> float:
        """About how many numbers the factors hold."""
        nodes, reach = self.x.nodes, self.gas.h * self.gas.v_max
        near = np.searchsorted(nodes, nodes + reach) - np.searchsorted(nodes, nodes - reach)
        return float((near + 3 * self.x.degree).sum() * len(self.v) ** 2)

    def solve(self) -> tuple[Floats, float] | None:
        """The weights of the QSD and its lifetime, if the matrix has anything like one."""
        starts = self.mesh.points
        parts = [self._rows(starts[at : at + _STARTS_AT_ONCE]) for at in range(0, len(starts), _STARTS_AT_ONCE)]
        moves, kill = sparse.vstack([part[0] for part in parts], "csr"), np.concatenate([part[1] for part in parts])
        del parts
        with np.errstate(all="ignore"):
            try:
                visits = _visits(moves, kill)
                if not np.isfinite(scale := np.abs(guess := visits(np.ones(len(kill)) / len(kill))).sum()):
                    return None
                operator = LinearOperator(moves.shape, lambda law: visits(law) / scale, dtype=float)
                (value,), vectors = eigs(operator, 1, v0=guess / scale, ncv=8, tol=1e-9, maxiter=20)
            except ArpackError, linalg.LinAlgError:
                return None
        law, lifetime = (vectors[:, 0] / vectors.sum()).real.clip(0), value.real * scale
        return (law / law.sum(), float(lifetime)) if lifetime > 1 and not value.imag else None

    def _rows(self, starts: Floats) -> tuple[sparse.csr_array, Floats]:
        curves = Curves(self.gas, starts)
        low, high = np.hsplit(curves.noise_at(self.x.edges[[0, -1]]), 2)
        kill = (special.ndtr(low) + special.ndtr(-high))[:, 0]
        speeds = self.gas.v_max * np.array([-1, 0, 1] if self.gas.cap == "hard" else [0])
        cuts = np.sort(np.hstack([np.tile(_NOISE_CUTS, (len(starts), 1)), (speeds - curves.mean) / self.gas.c2]))
        cuts = cuts.clip(low, high).clip(_NOISE_CUTS[0], _NOISE_CUTS[-1])
        nodes, weights = panels.quadrature(np.array([0.0, 1]), _NOISE_ORDER)
        noise = cuts[:, :-1, None] + np.diff(cuts)[..., None] * nodes
        weights = weights * np.exp(-(noise**2) / 2)
        weights *= (normal_mass(cuts[:, :-1], cuts[:, 1:]) / weights.sum(axis=2))[..., None]
        x, v = curves.ends(noise.reshape(len(starts), -1), self.x.edges[[0, -1]])
        (first, across), (lowest, up) = self.x.shares(x), self.v.shares(v)
        values = (across * weights.reshape(len(starts), -1, 1)).transpose(0, 2, 1) @ up
        row, i, j = np.nonzero(values)
        places = row, (first[row] + i) * len(self.v) + lowest[row] + j
        shape = len(starts), len(self.x) * len(self.v)
        return sparse.csr_array((values[row, i, j], np.array(places, dtype=np.int32)), shape=shape), kill


def _visits(moves: sparse.csr_array, kill: Floats) -> Callable[[Floats], Floats]:
    """From a law to its mean visits to each node, by eliminating blocks that reach only their neighbours."""
    blocks, kill = _blocks(moves), kill.copy()
    factors = []
    carried: Floats | float = 0.0
    for block, after in pairwise([*blocks, slice(0, 0)]):
        inner, ahead = moves[block, block].toarray() + carried, moves[block, after].toarray()
        inverse = _stays(inner, ahead.sum(axis=1) + kill[block])
        returning = moves[after, block] @ inverse
        carried = returning @ ahead
        kill[after] += returning @ kill[block]
        factors.append((block, after, inverse, moves[block, after], moves[after, block]))

    def visits(law: Floats) -> Floats:
        found = law.ravel().copy()
        for block, after, inverse, ahead, _ in factors:
            found[after] += found[block] @ inverse @ ahead
        for block, after, inverse, _, behind in reversed(factors):
            found[block] = (found[block] + found[after] @ behind) @ inverse
        return found

    return visits


def _stays(moves: Floats, exits: Floats) -> Floats:
    """(I − moves)⁻¹, by halves. A diagonal is the rest of its row plus the exit, so a long stay loses no digits."""
    if len(moves) <= _SMALL_BLOCK:
        jumps = moves - np.diag(moves.diagonal())
        return np.linalg.inv(np.diag(jumps.sum(axis=1) + exits) - jumps)
    one, other = slice(len(moves) // 2), slice(len(moves) // 2, None)
    first = _stays(moves[one, one], exits[one] + moves[one, other].sum(axis=1))
    onward, back = first @ moves[one, other], moves[other, one] @ first
    second = _stays(moves[other, other] + moves[other, one] @ onward, exits[other] + back @ exits[one])
    returns = second @ back
    return np.block([[first + onward @ returns, onward @ second], [returns, second]])


def _blocks(moves: sparse.csr_array) -> list[slice]:
    """Runs of states, each as short as it can be if no move is to skip one."""
    rows, size = np.flatnonzero(np.diff(moves.indptr)), moves.shape[0]
    farthest = np.arange(size)
    farthest[rows] = np.maximum.reduceat(moves.indices, moves.indptr[rows])
    np.maximum.at(farthest, np.minimum.reduceat(moves.indices, moves.indptr[rows]), rows)
    cuts, farthest = [0, 1], np.maximum.accumulate(farthest)
    while cuts[-1] < size:
        cuts.append(max(farthest[cuts[-1] - 1], cuts[-1]) + 1)
    return [slice(*pair) for pair in pairwise(cuts)]
