"""From answers on several meshes to the continuum's answer, with an estimate of its error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from yaglom.models.entries import Floats


class Extrapolated(NamedTuple):
    """A value and its estimated absolute discretisation error, which is not a bound."""

    value: Any
    error: Any


@dataclass(frozen=True)
class Scheme:
    """How answers converge. Their error is a sum of the powers `orders` of the width, which extrapolation removes.

    What is left shrinks by at most `gain` from one mesh to the next, so a smaller change than that is put down to luck.
    `tolerance` is the default for single numbers, and functions may have `slack` times that error. A density
    with jumps converges too slowly for that, so unless `holds_density` is set its error is only reported.
    """

    name: str
    tolerance: float
    orders: tuple[float, ...] = ()
    gain: float = np.inf
    slack: float = 1.0
    safety: float = 3.0
    holds_density: bool = True

    @property
    def least_meshes(self) -> int:
        return 2 if self.gain == np.inf else 3

    def fitted(self, widths: Sequence[float], leading: Floats) -> Self:
        """The scheme to use, having seen the main number on each mesh."""
        return self

    def weights(self, widths: Sequence[float]) -> Floats:
        """What the answer on each mesh counts for."""
        count = min(len(widths), len(self.orders) + 1)
        powers = (np.array(widths[-count:]) / widths[-1]) ** np.array([0, *self.orders[: count - 1]])[:, None]
        return np.append(np.zeros(len(widths) - count), np.linalg.solve(powers, np.eye(count)[0]) if count > 1 else 1.0)

    def estimate(self, widths: Sequence[float], answers: Sequence[Any]) -> Extrapolated:
        """An infinite answer stands, with no error, if every mesh that counts agrees on it."""
        values = np.array(answers, dtype=np.float64)
        with np.errstate(invalid="ignore"):
            changes = np.where(values == values[-1], 0.0, values - values[-1])

            def shift(count: int) -> Floats:
                weights = self.weights(widths[:count])
                return (changes[:count][weights != 0].T @ weights[weights != 0]).T

            shifts = [shift(count) for count in range(len(widths), max(len(widths) - self.least_meshes, 0), -1)]
            error = np.full(values.shape[1:], np.inf)
            if len(shifts) == self.least_meshes:
                error = np.abs(shifts[0] - shifts[1])
            if len(shifts) == 3:
                error = np.maximum(error, np.abs(shifts[1] - shifts[2]) / self.gain)
            value = np.where(np.isfinite(shifts[0]), values[-1] + shifts[0], values[-1])
        return Extrapolated(value, self.safety * np.where(np.isnan(error), np.inf, error))
