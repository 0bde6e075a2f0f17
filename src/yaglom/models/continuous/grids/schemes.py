"""How answers on grids converge, for each kind of boundary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from yaglom.models.continuous.extrapolation import Extrapolated, Scheme
from yaglom.models.entries import Floats

# The right order leaves less than this share of the changes between meshes.
_CONFIRMING = 0.11


@dataclass(frozen=True)
class GridScheme(Scheme):
    """The error is read from the last `changes` changes of the extrapolated answer, the older ones divided by `gain`.

    If the order `is_in_doubt`, the main number must confirm it. Otherwise, as at a sharp inner corner, the error may
    shrink slowly and by fits, so the older changes count for nearly as much as the last.
    """

    changes: int = 2
    is_in_doubt: bool = False

    @property
    def least_meshes(self) -> int:
        return self.changes + 2

    def fitted(self, widths: Sequence[float], leading: Floats) -> Self:
        if not self.is_in_doubt or len(widths) < self.least_meshes:
            return self
        limits = [
            self._limit(widths[:end], leading[:end]) for end in range(len(widths) - self.changes, len(widths) + 1)
        ]
        ages = 2.0 ** np.arange(self.changes)
        left, raw = (np.max(np.abs(np.diff(each)[-self.changes :]) * ages) for each in (limits, leading))
        return self if left < _CONFIRMING * raw else replace(self, gain=1.3, safety=6)

    def _limit(self, widths: Sequence[float], answers: Sequence[Any] | Floats) -> Any:
        return Scheme(self.name, self.tolerance, self.orders).estimate(widths, list(answers)).value

    def estimate(self, widths: Sequence[float], answers: Sequence[Any]) -> Extrapolated:
        ends = range(len(widths), len(widths) - self.changes - 1, -1)
        limits = np.array([self._limit(widths[:end], answers[:end]) for end in ends])
        with np.errstate(invalid="ignore"):
            sizes = np.where(limits[1:] == limits[:-1], 0.0, np.abs(np.diff(limits, axis=0)))
        error = (sizes.T / self.gain ** np.arange(self.changes)).T.max(axis=0)
        return Extrapolated(limits[0], self.safety * np.where(np.isnan(error), np.inf, error))


# Smooth coefficients in a box leave only even powers of the width.
BOX = GridScheme("box", 0, (2, 4, 6, 8, 10), gain=16, slack=10)
# An inner right angle adds the powers of 2/3.
CORNERS = GridScheme("corners", 0, (4 / 3, 2, 8 / 3, 10 / 3), gain=3, slack=10)
# Past its first term the error depends on how each cell is cut, so it is noisy.
CUT = GridScheme("cut cells", 0, (2,), gain=2.8, slack=30, changes=3, is_in_doubt=True)
