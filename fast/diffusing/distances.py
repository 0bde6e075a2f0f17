"""Whether a region's `distance` is one near the boundary. A mere lower bound on it would kill too often."""

import numpy as np

from yaglom.fast.user_functions import UserFunction
from yaglom.models.entries import Floats, Mask

_MOST_RAYS, _MOST_COORDINATES = 512, 1 << 14
_LENGTHS_IN_REACHES = 2.0 ** np.arange(-2, 21)
_BISECTIONS = 30
_TOLERANCE = 0.01


def has_unit_slope(distance: UserFunction, bounds: Floats, start: Floats, reach: float) -> bool:
    """Judged just inside the places where rays meet the boundary. The rays leave the start and points all over the box.

    `reach` is a length that a step hardly ever covers.
    """
    (low, high), random = bounds.T, np.random.default_rng(0)
    count = max(2, min(_MOST_RAYS, _MOST_COORDINATES // len(bounds)))

    def values(points: Floats) -> Floats:
        """Not a number outside the box, where the function may not be called."""
        found, is_in_box = np.full(len(points), np.nan), ((low < points) & (points < high)).all(axis=1)
        found[is_in_box] = distance.on(points[is_in_box])[:, 0]
        return found

    origins = start[random.integers(len(start), size=count)]
    finite = np.flatnonzero(np.isfinite(high - low))
    scattered = origins.copy()
    scattered[:, finite] = random.uniform(low[finite], high[finite], (count, len(finite)))
    origins[::2] = np.where(values(scattered)[:, None] > 0, scattered, origins)[::2]
    directions = random.standard_normal(origins.shape)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)

    def is_inside(lengths: Floats) -> Mask:
        return values(origins + lengths[:, None] * directions) > 0

    inner, outer = np.zeros(count), np.full(count, np.inf)

    def narrow(lengths: Floats) -> tuple[Floats, Floats]:
        is_open, is_in = lengths < outer, is_inside(lengths)
        return np.where(is_open & is_in, lengths, inner), np.where(is_open & ~is_in, lengths, outer)

    for length in reach * _LENGTHS_IN_REACHES:
        inner, outer = narrow(np.full(count, length))
    outer = np.where(np.isfinite(outer), outer, inner)
    for _ in range(_BISECTIONS):
        inner, outer = narrow((inner + outer) / 2)
    points = origins + np.maximum(inner - reach / 100, 0)[:, None] * directions
    # A ray that left by the box, far from where the function is 0, says nothing.
    points = points[values(points) < reach]
    centres, squares = values(points), np.zeros(len(points))
    for axis in range(len(bounds)):
        nudged = points.copy()
        nudged[:, axis] += 1e-6 * reach + 1e-10 * np.abs(points[:, axis])
        squares += ((values(nudged) - centres) / (nudged[:, axis] - points[:, axis])) ** 2
    return not (np.abs(np.sqrt(squares) - 1) > _TOLERANCE).any()
