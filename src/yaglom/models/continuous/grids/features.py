"""Narrow peaks and dips in a diffusion's coefficients. Meshes that all miss one agree on a wrong answer."""

import numpy as np
from scipy import ndimage

from yaglom.models.continuous.grids.layouts import SURVEY_CELLS, Layout
from yaglom.models.continuous.meshes import crossings
from yaglom.models.continuous.spikes import hidden_share
from yaglom.models.entries import Floats, Indices
lazy from yaglom.models.diffusions import Diffusion

# A peak counts if it stands out by this share of the coefficient's range.
_PROMINENCE = {1: 0.02, 2: 0.2, 3: 0.4}
# Between breaks that are closer than this share of a line, every mesh has cells of its own.
_MESHED = 1 / 64


class Features:
    """Each coefficient that varies, at the middles of the cells of one fine grid. Outside the domain it is NaN.

    `hidden` is the share of the formulas that lies in spikes which even this grid misses.
    """

    def __init__(self, model: Diffusion, layout: Layout) -> None:
        self.dim, self.tables = model.dim, list[Floats]()
        self.hidden = 0.0
        if not (fields := model.coefficients):
            return
        count = SURVEY_CELLS[self.dim]
        lines = [walls[0] + (walls[-1] - walls[0]) * (np.arange(count) + 0.5) / count for walls in layout.walls]
        points = crossings(lines).reshape(*[count] * self.dim, self.dim)
        self.inside = model.holds(points.reshape(-1, self.dim)).reshape(points.shape[:-1])
        if len(layout.breaks.places):
            (walls,) = layout.walls
            self.inside &= np.diff(walls)[np.searchsorted(walls, lines[0]) - 1] > _MESHED * np.ptp(walls)
        else:
            self.hidden = sum(hidden_share(field, lines, model.holds, model.tolerance) for field in fields)
        for field in fields if self.inside.any() else ():
            for values in field.unchecked(points[self.inside]).reshape(self.inside.sum(), -1).T:
                self.tables.append(np.full(self.inside.shape, np.nan))
                self.tables[-1][self.inside] = values

    def slip_through(self, cells: list[Indices]) -> bool:
        """Whether a peak or a dip is narrower than these cells. A pole on the boundary is neither."""
        window = np.array([SURVEY_CELLS[self.dim] // counts.sum() for counts in cells]).clip(1)
        if not self.tables or window.max() < 3:
            return False
        is_deep = ndimage.minimum_filter(self.inside, 2 * window + 1, mode="constant")
        for table in self.tables:
            is_finite = np.isfinite(table)
            is_judged = is_deep & is_finite
            for signed in (table, -table) if is_judged.any() else ():
                floors = np.where(
                    is_finite, ndimage.minimum_filter(np.where(is_finite, signed, np.inf), window), -np.inf
                )
                heights = signed[is_judged] - ndimage.maximum_filter(floors, 3 * window)[is_judged]
                if (
                    heights.max()
                    > _PROMINENCE[self.dim] * np.ptp(table[is_judged]) + 1e-12 * abs(table[is_judged]).max()
                ):
                    return True
        return False
