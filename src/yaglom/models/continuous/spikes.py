"""How much of a formula lies in spikes between the points at which it is sampled."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage

from yaglom.models.continuous.meshes import crossings
from yaglom.models.continuous.ranges import can_spike, ranges
from yaglom.models.entries import Floats, Mask
from yaglom.models.errors import AccuracyError
from yaglom.models.expressions import Expression
from yaglom.models.fields import Field, coordinate_names, spell_point

_MOST_BOXES = 4_000
_HALVINGS = 40
_NEGLIGIBLE = 1e-13
_MOST_HIDDEN = 1e-4


def hidden_share(
    field: Field, lines: Sequence[Floats], holds: Callable[[Floats], Mask], tolerance: float | None
) -> float:
    """An estimate of the share of its integral that samples at the crossings of `lines` miss. Too much is an error."""
    found = [_hidden(formula, lines, holds) for formula in field.formulas or () if can_spike(formula)]
    share, place = max(found, key=lambda pair: pair[0], default=(0.0, None))
    if share > (tolerance or _MOST_HIDDEN):
        raise AccuracyError(
            f"{field.name} has a spike near {spell_point(place)} that is too narrow for any mesh to resolve; "
            "spread it over a wider patch"
        )
    return share


def _hidden(formula: Expression, lines: Sequence[Floats], holds: Callable[[Floats], Mask]) -> tuple[float, Floats]:
    """Boxes are halved for as long as the formula's range on them passes that of the samples nearby."""
    dim, shape = len(lines), [len(line) for line in lines]

    def values_at(points: Floats) -> Floats:
        values = formula.at(dict(zip(coordinate_names(dim), points.T, strict=True)))
        return np.where(holds(points) & np.isfinite(values), values, np.nan)

    edges = [np.concatenate([line[:1], (line[1:] + line[:-1]) / 2, line[-1:]]) for line in lines]
    lows, highs = crossings([edge[:-1] for edge in edges]), crossings([edge[1:] for edge in edges])
    table = values_at(crossings(lines))
    visible = np.nansum(np.abs(table) * (highs - lows).prod(axis=1))
    # Beside the boundary there may be a pole, so a NaN nearby allows anything.
    most, least = (
        sign * ndimage.maximum_filter(np.nan_to_num(sign * table, nan=np.inf).reshape(shape), 5).ravel()
        for sign in (1, -1)
    )
    corners, weight = np.array(list(itertools.product([0, 1], repeat=dim))), 1.0
    with np.errstate(all="ignore"):
        spare = most - least + 1e-9 * np.maximum(np.abs(most), np.abs(least))
        most, least = most + spare, least - spare
        for _ in range(_HALVINGS):
            (bottom, top), volumes, middles = (
                ranges(formula, lows, highs),
                (highs - lows).prod(axis=1),
                (lows + highs) / 2,
            )
            bounds = np.fmax(np.fmax(top - most, least - bottom), 0).clip(max=1e100) * volumes
            if weight * bounds.sum() <= _NEGLIGIBLE * visible + 1e-300:
                break
            kept = np.flatnonzero(bounds)
            kept = kept[np.argsort(-bounds[kept])[:_MOST_BOXES]]
            weight *= bounds.sum() / bounds[kept].sum()
            values = values_at(middles[kept])
            masses = np.fmax(np.fmax(values - most[kept], least[kept] - values), 0) * volumes[kept]
            if masses.sum() > bounds[kept].sum() / 4 or (masses > 0).sum() > _MOST_BOXES / 10:
                return float(1 / (1 + visible / (weight * masses.sum()))), middles[kept[masses.argmax()]]
            lows, highs = (
                np.where(corners[:, None], middles[kept], lows[kept]).reshape(-1, dim),
                np.where(corners[:, None], highs[kept], middles[kept]).reshape(-1, dim),
            )
            most, least = np.tile(most[kept], len(corners)), np.tile(least[kept], len(corners))
    return 0.0, lows[0]
