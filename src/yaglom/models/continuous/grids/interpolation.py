"""Interpolation on a grid, one axis at a time, along lines that stop at the boundary.

The boundary is itself a point of each line. So a function that vanishes there keeps its relative accuracy beside it,
and nothing is read across a gap in the domain.
"""

from typing import Any

import numpy as np
from scipy import sparse

from yaglom.models.continuous.grids.layouts import Grid
from yaglom.models.entries import Floats, Indices

_CHUNK_WEIGHTS = 1 << 20
# A node within this share of a cell from the boundary is passed over, since two close points magnify noise.
_MARGIN = 0.4


class Interpolation:
    """Polynomials through `count` points of a line."""

    def __init__(self, grid: Grid, count: int) -> None:
        self.grid, self.count = grid, count

    def rows(self, points: Floats) -> Any:
        """For each point its weights on the nodes, then on the boundary, then a 0. Outside, all is on the boundary."""
        step = _CHUNK_WEIGHTS // self.count ** len(self.grid.lines)
        return sparse.vstack([self._rows(points[at : at + step]) for at in range(0, max(len(points), 1), step)], "csr")

    def _rows(self, points: Floats) -> Any:
        grid, size = self.grid, len(self.grid)
        frame = np.array([line[[0, -1]] for line in grid.lines])
        is_inside = grid.domain.contains(points) & ((points > frame[:, 0]) & (points < frame[:, 1])).all(axis=1)
        inside, outside = np.flatnonzero(is_inside), np.flatnonzero(~is_inside)
        parts: list[Any] = [(outside, np.full(len(outside), size), np.ones(len(outside)))]

        def descend(rows: Indices, weights: Floats, spots: Floats, axes: list[int]) -> None:
            if not axes:
                places = [np.searchsorted(line, spot) for line, spot in zip(grid.lines, spots.T, strict=True)]
                parts.append((rows, grid.numbers[tuple(places)] % (size + 1), weights))
                return
            chords = np.array([self._chord(spots, axis) for axis in axes])
            # The axis that meets the boundary most squarely goes first, so that the later chords are long.
            nearest = np.abs(chords - spots.T[axes, None]).min(axis=1).argmin(axis=0)
            for index, axis in enumerate(axes):
                chosen = np.flatnonzero(nearest == index)
                low, high = chords[index][:, chosen]
                stops, shares, is_end = self._stencil(spots[chosen, axis], low, high, grid.lines[axis])
                shares *= weights[chosen, None]
                parts.append((rows[chosen], np.full(len(chosen), size), (shares * is_end).sum(axis=1)))
                source, stop = np.nonzero(~is_end & (shares != 0))
                moved = spots[chosen[source]]
                moved[:, axis] = stops[source, stop]
                descend(rows[chosen[source]], shares[source, stop], moved, [a for a in axes if a != axis])

        descend(inside, np.ones(len(inside)), points[inside], list(range(len(grid.lines))))
        rows, columns, weights = map(np.concatenate, zip(*parts, strict=True))
        return sparse.csr_array((weights, (rows, columns)), shape=(len(points), size + 2))

    def _chord(self, spots: Floats, axis: int) -> list[Floats]:
        """Where the boundary is, below and above each spot. One that is out of a stencil's reach may be put further."""
        line, reach = self.grid.lines[axis], self.count
        above = np.searchsorted(line, spots[:, axis])
        limits = (line[(above + offset).clip(0, len(line) - 1)] for offset in (-reach, reach))
        return [self.grid.domain.exits(spots, axis, limit, reach).clip(line[0], line[-1]) for limit in limits]

    def _stencil(self, x: Floats, low: Floats, high: Floats, line: Floats) -> tuple[Floats, Floats, Any]:
        """The coordinates of the points to use, their Lagrange weights, and which of them are ends of the chord."""
        above = np.searchsorted(line, x).clip(1, len(line) - 1)
        margin = np.minimum(_MARGIN * (line[above] - line[above - 1]), (high - low) / 4)
        bottom = (np.searchsorted(line, low + margin, "right") - 1)[:, None]
        top = np.maximum(np.searchsorted(line, high - margin)[:, None], bottom + 1)
        # Nothing is smooth across a break, and the cells on its two sides may differ hugely.
        joints = np.concatenate([[0], np.searchsorted(line, self.grid.breaks.places), [len(line) - 1]])
        piece = np.searchsorted(joints, above)[:, None]
        least, most = np.maximum(bottom, joints[piece - 1]), np.minimum(top, joints[piece])
        first = np.maximum(np.minimum(above[:, None] - self.count // 2, most - self.count + 1), least)
        places = first + np.arange(self.count)
        stops = np.where(places == bottom, low[:, None], line[places.clip(max=len(line) - 1)])
        stops, is_used = np.where(places == top, high[:, None], stops), places <= most
        shares = is_used.astype(np.float64)
        for other in range(self.count):
            gaps = stops - stops[:, other, None]
            counts = is_used & is_used[:, other, None] & (gaps != 0)
            shares *= np.divide((x - stops[:, other])[:, None], gaps, out=np.ones_like(gaps), where=counts)
        return stops, shares, (places == bottom) | (places >= top)
