"""The mesh of an interval for a rough kernel, whose density has a kink or jump that moves with the start."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from yaglom.models.continuous import panels
from yaglom.models.continuous.extrapolation import Scheme
from yaglom.models.continuous.lines import Frame, LineMesh
from yaglom.models.entries import Floats

ROUGH = Scheme("cells, extrapolated in their width", 1e-6, orders=(2,), gain=8, slack=10, holds_density=False)
# The next mesh after one this large takes minutes, so by default it settles for less.
_AMPLE_CELLS = 1_500
_PARTS = 16
_GOLDEN = (5**0.5 - 1) / 2


class CellMesh(LineMesh):
    """A step to a cell has the difference of the tails at its edges."""

    def __init__(self, frame: Frame, edges: Floats) -> None:
        super().__init__(frame, edges, (edges[:-1] + edges[1:]) / 2)
        aim = ROUGH.tolerance if len(edges) < _AMPLE_CELLS else 1e-4
        self.scheme = replace(ROUGH, tolerance=frame.breaks.loosened(aim))
        self.small_aim = 1e-3 if len(edges) < _AMPLE_CELLS / 2 else np.inf
        self.is_one_way = not len(self.places) and len(self.chain.classes) == len(self.chain.live)

    def _log_inside(self, x: Floats) -> Floats:
        """Each cell is cut in parts that lean towards its neighbours, so it hardly matters where in it a jump falls."""
        edges = np.interp(np.arange(_PARTS * len(self.nodes) + 1) / _PARTS, np.arange(len(self.edges)), self.edges)
        middles, breaks = (edges[:-1] + edges[1:]) / 2, self.frame.breaks.places
        # None leans across a break, where the cell may be a narrow band that kills.
        firsts = np.concatenate([[0], np.searchsorted(self.nodes, breaks), [len(self.nodes)]])
        piece = np.searchsorted(breaks, middles)
        places = np.interp(middles, self.nodes, np.arange(len(self.nodes))).clip(firsts[piece], firsts[piece + 1] - 1)
        left = places.astype(int).clip(max=len(self.nodes) - 2)
        shares = np.column_stack([1 - (places - left), places - left]).ravel()
        hats = sparse.csr_array((shares, (left[:, None] + [0, 1]).ravel(), 2 * np.arange(len(edges))))
        with np.errstate(divide="ignore"):
            return np.log(self.kernel.step.masses(x, edges)[0] @ hats)

    def _own_rows(self) -> Floats:
        """Steps from the middles alone would all meet a kink at the same place in a cell, and defeat extrapolation."""

        def plain(x: Floats) -> Floats:
            with np.errstate(divide="ignore"):
                return np.log(self.kernel.step.masses(x, self.edges)[0])

        offsets = np.diff(self.edges) / 2 * (np.arange(1, len(self.nodes) + 1) * _GOLDEN % 1)
        rows = np.logaddexp(self.log_rows(self.nodes - offsets, plain), self.log_rows(self.nodes + offsets, plain))
        return np.vstack([rows - np.log(2), *(self.log_rows(place) for place in self.places[:, None])])

    def _log_density(self, x: Floats, y: Floats) -> Floats:
        """The mean over a cell's width, because the density at one point may be at a jump or a pole."""
        half = np.diff(self.edges).max() / 2
        ends = np.column_stack([y - half, y + half]).clip(*self.window)
        below, above = (tail.reshape(len(x), -1, 2) for tail in self.kernel.step.tails(x, ends.ravel()))
        masses = np.where(below[..., 1] < 0.5, below[..., 1] - below[..., 0], above[..., 0] - above[..., 1])
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(np.where(ends[:, 1] > ends[:, 0], masses.clip(0) / (ends[:, 1] - ends[:, 0]), 0))

    def _rule(self, edges: Floats) -> tuple[Floats, Floats]:
        return panels.quadrature(edges, 1)
