"""What the meshes of a box share: tensor rules, and a dense chain from the logarithms of its rows."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from yaglom.models.continuous import panels
from yaglom.models.continuous.extrapolation import Scheme
from yaglom.models.continuous.kernels import MAX_POINTS
from yaglom.models.continuous.log_chains import LEAST_FLOAT_LOG, MARGIN, chain_from_logs
from yaglom.models.continuous.meshes import Measure, Mesh, crossings, pieces
from yaglom.models.entries import Floats
from yaglom.models.errors import SizeError

TOLERANCES = {2: 1e-8, 3: 1e-5}
# What the largest mesh that fits may settle for by default.
LEAST_TOLERANCE = 1e-3
_PROBES_ACROSS = {2: 9, 3: 5}


def product_measure(factors: Sequence[Measure]) -> Measure:
    points = crossings([factor.points[:, 0] for factor in factors])
    return Measure(points, math.prod(np.ix_(*(factor.weights for factor in factors)), start=np.ones(1)).ravel())


def gauss_rule(bounds: Floats, orders: Iterable[int]) -> Measure:
    rules = (panels.quadrature(side, int(order)) for side, order in zip(bounds, orders, strict=True))
    return product_measure([Measure(nodes[:, None], weights) for nodes, weights in rules])


def box_probes(bounds: Floats) -> Floats:
    return gauss_rule(bounds, [_PROBES_ACROSS[len(bounds)]] * len(bounds)).points


def fitting(candidates: Iterable[tuple[Any, Sequence[int]]]) -> Iterator[tuple[Any, Scheme]]:
    """Of pairs of a mesh to be and its shape, those within the limit, each with its scheme. Two are needed."""
    found = []
    for candidate, shape in candidates:
        if math.prod(shape) > MAX_POINTS:
            break
        found.append(candidate)
    if len(found) < 2:
        raise SizeError(
            f"the steps are too narrow or too rough for the box: a mesh of {' x '.join(map(str, shape))} points "
            f"is past the limit of {MAX_POINTS:,}"
        )
    tolerances = [TOLERANCES[len(shape)]] * (len(found) - 1) + [LEAST_TOLERANCE]
    return zip(found, (Scheme("tensor Gauss–Legendre quadrature", each, slack=10) for each in tolerances), strict=True)


class TensorMesh(Mesh):
    """The states are `points`, and then "boundary" if a step can leave."""

    delay = 1
    bounds: Floats
    orders: Any
    # No face of the box holds mass of its own.
    has_density = True

    @abstractmethod
    def log_rows(self, points: Floats) -> Floats:
        """For each point: the logarithms of a step to each node, of leaving the box, and of being killed."""

    def assemble(self) -> None:
        size = len(self.points)
        logs = np.concatenate([self.log_rows(piece) for piece in pieces(self.points, size)])
        self._can_leave = bool((logs[:, size] > -np.inf).any())
        logs = self._as_states(logs)
        self.width, self.can_die = 1 / size, bool((logs[:, size:] > -np.inf).any())
        self.floor = LEAST_FLOAT_LOG + MARGIN
        with np.errstate(under="ignore"):
            self.defect = max(float(np.abs(np.exp(rows).sum(axis=1) - 1).max()) for rows in pieces(logs, size))
        self.chain = chain_from_logs(logs, [*range(size), *["boundary"] * self._can_leave])

    def _as_states(self, logs: Floats) -> Floats:
        return logs if self._can_leave else np.delete(logs, len(self.points), axis=1)

    def enter(self, points: Floats) -> Floats:
        with np.errstate(under="ignore"):
            return np.exp(self._as_states(self.log_rows(points)))

    def carry(self, points: Floats, logs: Floats) -> Floats:
        whole = super().carry
        return np.concatenate([whole(piece, logs) for piece in pieces(points, len(logs))])

    def place(self, start: Measure) -> Floats:
        parts = zip(pieces(start.weights, len(self.points)), pieces(start.points, len(self.points)), strict=True)
        return np.sum([weights @ self.enter(points) for weights, points in parts], axis=0)
