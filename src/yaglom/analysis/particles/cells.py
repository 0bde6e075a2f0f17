"""The cells in which the particles are counted, so that a run's law takes little memory."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from yaglom.models.entries import Floats, Indices
from yaglom.models.particle_requests import Records

MOST_STATE_CELLS = 100_000
MOST_AXES = 8
_REAL_CELLS, _MOST_WHOLE_CELLS = 40, 200


@dataclass(frozen=True)
class StateCells:
    """A cell for each state of a chain, or in a huge chain for each run of `width` consecutive states."""

    states: int

    @property
    def width(self) -> int:
        return math.ceil(self.states / MOST_STATE_CELLS)

    @property
    def counts(self) -> Indices:
        return np.array([math.ceil(self.states / self.width)])

    def shares(self, records: Records) -> Floats:
        if self.width == 1:
            return records.occupation
        return np.add.reduceat(records.occupation, np.arange(0, self.states, self.width), axis=2)


@dataclass(frozen=True, eq=False)
class AxisCells:
    """A histogram for each of the first coordinates, end to end. Its outer cells reach as far as the particles can."""

    edges: list[Floats]

    @classmethod
    def around(cls, points: Any, bounds: Floats) -> Self:
        """Even cells over the range of `points` and a margin. Whole numbers lie in the middle of theirs."""
        edges = []
        for values, (floor, ceiling) in zip(points.T[:MOST_AXES], bounds, strict=False):
            margin = float(np.ptp(values)) / 4 or 1.0
            low, high = max(floor, values.min() - margin), min(ceiling, values.max() + margin)
            if points.dtype.kind == "i":
                low, high = math.floor(low) - 0.5, math.ceil(high) + 0.5
                width = math.ceil((high - low) / _MOST_WHOLE_CELLS)
                even = low + width * np.arange(math.ceil((high - low) / width) + 1)
            else:
                even = np.linspace(low, high, _REAL_CELLS + 1)
            edges.append(np.concatenate([[floor] * bool(floor < even[0]), even, [ceiling] * bool(ceiling > even[-1])]))
        return cls(edges)

    @property
    def counts(self) -> Indices:
        """The number of cells in each histogram."""
        return np.array([len(edges) - 1 for edges in self.edges], dtype=int)

    def shares(self, records: Records) -> Floats:
        sizes, found = records.sizes, [np.zeros((*records.sizes.shape, 0))]
        is_present = np.arange(records.positions.shape[2]) < sizes[..., None]
        owners = np.repeat(np.arange(sizes.size), sizes.ravel()) if self.edges else sizes
        for axis, edges in enumerate(self.edges):
            count, cells = len(edges) - 1, np.searchsorted(edges[1:-1], records.positions[..., axis][is_present])
            found.append(np.bincount(owners * count + cells, minlength=sizes.size * count).reshape(*sizes.shape, -1))
        return np.concatenate(found, axis=2) / sizes[..., None]
