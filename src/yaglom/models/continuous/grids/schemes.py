"""How answers on grids converge, for each kind of boundary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from yaglom.models.continuous.extrapolation import Estimate, Scheme
from yaglom.models.entries import Floats


@dataclass(frozen=True)
class GridScheme(Scheme):
    """The error is read from the last `changes` changes of the extrapolated answer, the older ones divided by `gain`.

    With `reads_order`, the gain is the one that the main number has shown, up to `gain`.
    """

    changes: int = 2
    reads_order: bool = False

    @property
    def least_meshes(self) -> int:
        return self.changes + 2

    def fitted(self, widths: Sequence[float], leading: Floats) -> Self:
        if not self.reads_order or len(widths) < self.least_meshes:
            return self
        sizes = np.abs(np.diff([self._limit(widths[:end], leading[:end]) for end in range(2, len(widths) + 1)]))[-5:]
        if not (np.isfinite(sizes) & (sizes > 0)).all():
            return self
        shown = np.exp(-np.polyfit(np.arange(len(sizes)), np.log(sizes), 1)[0])
        return replace(self, gain=float(np.clip(shown, 1.2, self.gain)))

    def _limit(self, widths: Sequence[float], answers: Sequence[Any] | Floats) -> Any:
        return Scheme(self.name, self.tolerance, self.orders).estimate(widths, list(answers)).value

    def estimate(self, widths: Sequence[float], answers: Sequence[Any]) -> Estimate:
        ends = range(len(widths), len(widths) - self.changes - 1, -1)
        limits = np.array([self._limit(widths[:end], answers[:end]) for end in ends])
        with np.errstate(invalid="ignore"):
            sizes = np.where(limits[1:] == limits[:-1], 0.0, np.abs(np.diff(limits, axis=0)))
        error = (sizes.T / self.gain ** np.arange(self.changes)).T.max(axis=0)
        return Estimate(limits[0], self.safety * np.where(np.isnan(error), np.inf, error))


# Smooth coefficients in a box leave only even powers of the width.
BOX = GridScheme("box", 0, (2, 4, 6, 8, 10), gain=16, slack=10)
# An inner right angle adds the powers of 2/3.
CORNERS = GridScheme("corners", 0, (4 / 3, 2, 8 / 3, 10 / 3), gain=3, slack=10)
# Past its first term the error depends on how each cell is cut, so it is noisy.
CUT = GridScheme("cut cells", 0, (2,), gain=2.8, slack=10, changes=3, reads_order=True)
