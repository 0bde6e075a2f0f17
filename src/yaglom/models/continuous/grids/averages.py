"""Means of a drift or a rate along short segments, right even where it jumps."""

from collections.abc import Callable

import numpy as np

from yaglom.models.entries import Floats, Mask

# Lobatto's five points. The ends are drawn in a little, since a drift may be infinite on the boundary.
_PLACES = np.array([1e-7, 0.5 - (3 / 28) ** 0.5, 0.5, 0.5 + (3 / 28) ** 0.5, 1 - 1e-7])
_LOBATTO = np.array([9, 49, 64, 49, 9]) / 180
_SIMPSON = np.array([1, 0, 4, 0, 1]) / 6
_AGREEMENT = 1e-6
_ROUNDING = 1e-12
_ROUGH_HALVINGS = 5
_MOST_HALVINGS = 24


def segment_means(
    values_at: Callable[[Floats], Floats], points: Floats, axis: int, lows: Floats, highs: Floats
) -> tuple[Floats, Mask]:
    """The mean on the line through each point, and whether a jump or a kink is there. Such segments are halved."""
    means, is_rough = np.zeros(len(points)), np.zeros(len(points), dtype=bool)
    owners, size = np.arange(len(points)), None
    # Halving must not close in on a pole at an end until rounding puts a spot on it.
    margins = np.minimum(_ROUNDING * np.abs(points).max(axis=1, initial=0), (highs - lows) / 4)
    least, most = lows + margins, highs - margins
    for halvings in range(_MOST_HALVINGS + 1):
        spots, values = points[owners], np.empty((len(_PLACES), len(owners)))
        for index, place in enumerate(_PLACES):
            spots[:, axis] = lows + place * (highs - lows)
            if halvings:
                spots[:, axis] = spots[:, axis].clip(least[owners], most[owners])
            values[index] = values_at(spots)
        size = np.abs(values[2]).max(initial=0) if size is None else size
        is_open = np.abs((_LOBATTO - _SIMPSON) @ values) > _AGREEMENT * size
        is_rough[owners[is_open]] |= halvings >= _ROUGH_HALVINGS
        if halvings == _MOST_HALVINGS or is_open.sum() > 2 * len(points) + 1000:
            is_open[:] = False
        means += np.bincount(owners[~is_open], (_LOBATTO @ values)[~is_open], len(points)) / 2**halvings
        if not is_open.any():
            break
        lows, highs, owners = lows[is_open], highs[is_open], np.tile(owners[is_open], 2)
        middles = (lows + highs) / 2
        lows, highs = np.append(lows, middles), np.append(middles, highs)
    return means, is_rough
