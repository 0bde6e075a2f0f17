"""Jumps, kinks and narrow spikes of a function on an interval. Meshes that all miss one agree on a wrong answer.

The function is scanned far more finely than any mesh, and again, ever more finely, wherever its sixth differences
peak. A formula is also scanned wherever its range over a cell passes its samples, so none of its spikes is too narrow.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from yaglom.models.continuous import panels
from yaglom.models.continuous.ranges import can_spike, ranges
from yaglom.models.continuous.steps import SCAN_CELLS
from yaglom.models.entries import Floats, Mask
from yaglom.models.errors import AccuracyError, SizeError
from yaglom.models.fields import Field, spell_point

MOST_LANDMARKS = 200
DEEP_CELLS = 1_000_000
_MOST_BLUR = 1e-4
_ZOOM = 32
# A view reaches this many cells each way from its centre. The next, finer one reaches 8 of them.
_REACH = 8 * _ZOOM
_OFFSETS = np.arange(-_REACH - 7, _REACH + 7)
# Shares of a function's size nearby: what counts as a peak, and what is too large to leave out.
_SMOOTH, _PROMINENT = 1e-11, 0.1
# A Python function may hold a root finder or a quadrature, whose noise is no peak.
_NOISY = 1e-9
# Meshes find anything wider than this share of the interval by themselves.
_NARROW = 1 / 64
# What is narrower or lower than this share may be the function's own rounding.
_SLIVER = 1e-6


class Breaks(NamedTuple):
    """Where panels or cells should end. `blur` is the relative error that floats leave in the narrowest width."""

    places: Floats
    blur: float = 0.0

    def joined(self, other: Breaks) -> Breaks:
        return Breaks(np.union1d(self.places, other.places), max(self.blur, other.blur))

    def loosened(self, aim: float) -> float:
        """A default tolerance that the blur leaves within reach."""
        return max(aim, 10 * self.blur)


NO_BREAKS = Breaks(np.empty(0))


def find_breaks(
    fields: Iterable[Field], window: Floats, tolerance: float | None, cells: int = SCAN_CELLS, are_rates: bool = True
) -> Breaks:
    """A spike in a rate acts through its integral. One in the law of a step may do anything, unless it is very low."""
    places, blur, grain = [np.empty(0)], 0.0, panels.grain(window)
    for field in fields:
        needed = _cells_needed(field, window, cells)
        if not needed or not len(marks := _apart(_landmarks(field, window, needed), 8 * grain)):
            continue
        edges = np.concatenate([window[:1], marks, window[1:]])
        gaps, stakes = np.diff(edges), _stakes(field, edges, are_rates)
        blurs = 2 * grain / gaps * stakes
        if (blur := max(blur, blurs.max())) > (allowed := tolerance or _MOST_BLUR):
            worst = blurs.argmax()
            raise AccuracyError(
                f"{field.name} has a spike at {spell_point(edges[worst])} that is {gaps[worst]:.1e} wide, "
                f"and floats cannot place its edges to {allowed:g} of that"
            )
        if len(marks := marks[stakes[:-1] > _SMOOTH]):
            places += [marks, _graded(field, marks, window)]
    return Breaks(_apart(np.concatenate(places), 8 * grain), blur)


def _stakes(field: Field, edges: Floats, is_rate: bool) -> Floats:
    """For each sliver between edges, its bump as a share of the function's integral nearby. Other cells have 1.

    The function's own rounding, as that of (1 − cos x)/x² near 0, makes many slivers that hold next to nothing.
    """
    window, gaps, shares = edges[[0, -1]], np.diff(edges), np.linspace(0, 1, 5)
    margin, length = panels.grain(window) / 2, window[1] - window[0]

    def values_at(x: Floats) -> Floats:
        return field.unchecked(x.clip(window[0] + margin, window[1] - margin).reshape(-1, 1)).reshape(*x.shape, -1)

    lows, beside = edges[:-1, None], np.minimum(gaps, [np.roll(gaps, 1), np.roll(gaps, -1)]) / 2
    around = np.column_stack([lows + gaps[:, None] * shares, edges[:-1] - beside[0], edges[1:] + beside[1]])
    with np.errstate(all="ignore"):
        heights = np.ptp(values_at(around), axis=1)
        if is_rate:
            nearby = lows + _NARROW * length * (shares - 0.38)
            is_inside = (nearby > window[0]) & (nearby < window[1])
            sizes = np.abs(values_at(nearby)).min(axis=1, where=is_inside[..., None], initial=np.inf)
        else:
            sizes = np.ptp(values_at(window[0] + length * shares), axis=0)
            sizes = np.where(heights < _SLIVER * sizes, sizes, 0)
        stakes = np.where(heights == 0, 0, heights * gaps[:, None] / (sizes * _NARROW * length)).max(axis=1)
    return np.where(gaps < _SLIVER * length, np.fmin(stakes, 1), 1)


def _cells_needed(field: Field, window: Floats, cells: int) -> int:
    """For a full scan, or 0 if a quicker look shows that it would find nothing."""
    if field.formulas is not None:
        return cells * any(map(can_spike, field.formulas))
    x = window[0] + np.diff(window) * (np.arange(-2, cells + 2) + 0.38) / cells
    inner = x.clip(window[0] + panels.grain(window), window[1] - panels.grain(window))
    values = field.unchecked(inner[:, None]).reshape(len(x), -1)
    with np.errstate(all="ignore"):
        scaled = values.T / _least_size(np.abs(values).max(axis=0)).clip(1e-280)[:, None]
        is_smooth = (np.abs(np.diff(scaled[:, 2:-2], 6)) <= _NOISY).all()
        if not is_smooth or _leaps(scaled[:, :4]).any() or _leaps(scaled[:, -4:]).any():
            return cells
    # Few would write a function for a constant, so one that looks flat is likely to hold a spike.
    return _cells_needed(field, window, DEEP_CELLS) if cells == SCAN_CELLS and (values == values[0]).all() else 0


def _least_size(largest: Floats) -> Floats:
    """Where 1 + tanh(x) nears 0, its rounding is still that of 1."""
    return np.minimum(largest, 100) / 100


def _apart(places: Floats, gap: float) -> Floats:
    places = np.sort(places)
    return places[np.diff(places, prepend=-np.inf) > gap]


def _landmarks(field: Field, window: Floats, cells: int) -> Floats:
    (low, high), grain = window, panels.grain(window)
    step = max(2 ** np.floor(np.log2((high - low) / cells)), grain)
    # Samples are odd multiples of half the grain: exact in floats, and never a round number, where 0/0 tends to be.
    first = (np.floor((low + 0.38 * step) / grain) + 0.5) * grain
    centres = first + step * np.arange(_REACH, (high - low) / step + _REACH, 2 * _REACH)
    sizes, is_mark, found = np.zeros((1, len(centres), 1)), np.zeros(len(centres), dtype=bool), []
    while True:
        x = centres[:, None] + step * _OFFSETS
        peaks, hints, sizes = _view(field, x, window, sizes)
        # A peak that a finer view does not show again has been placed as well as it needs to be.
        found.append(centres[is_mark & ~peaks.any(axis=1)])
        rows, columns = np.nonzero((peaks > 0) | hints)
        order = np.argsort(-peaks[rows, columns], kind="stable")
        centres, chosen = np.unique(x[rows, columns + 7][order], return_index=True)
        rows, heights = rows[order][chosen], peaks[rows, columns][order][chosen]
        if (heights > _PROMINENT).sum() > MOST_LANDMARKS:
            raise SizeError(f"{field.name} has more jumps and spikes than the limit of {MOST_LANDMARKS}")
        kept = np.flatnonzero(heights > 0)[np.argsort(-heights[heights > 0])[:MOST_LANDMARKS]]
        kept = np.append(kept, np.flatnonzero(heights == 0)[: 5 * MOST_LANDMARKS])
        centres, sizes = centres[kept], sizes[:, rows[kept]]
        # What lies at an end, such as a pole, has an edge there already.
        is_mark = (heights[kept] > 0) & (np.minimum(centres - low, high - centres) > 5 * step)
        if step == grain or not len(centres):
            return np.concatenate([*found, centres[is_mark]])
        step = max(step / _ZOOM, grain)


def _view(field: Field, x: Floats, window: Floats, sizes: Floats) -> tuple[Floats, Mask, Floats]:
    """For each row of x: the peaks as shares of the function's size, where one may be hidden, and that size."""
    inner = x.clip(window[0] + panels.grain(window) / 2, window[1] - panels.grain(window) / 2)
    values = field.unchecked(inner.reshape(-1, 1)).T.reshape(-1, *x.shape).copy()
    values[~np.isfinite(values)] = np.nan
    sizes = np.fmax(sizes, np.fmax.reduce(np.abs(values), axis=2, keepdims=True)).clip(1e-280)
    sizes = np.maximum(sizes, _least_size(sizes.max(axis=1, keepdims=True)))
    with np.errstate(all="ignore"):
        values /= sizes
        jitter = panels.grain(window) / (x[0, 1] - x[0, 0])
        peaks = _peaks(np.where(inner == x, values, np.nan), jitter, _SMOOTH if field.formulas else _NOISY)
        end_cells = _leaps(values) & np.diff(inner == x)[:, 1:-1]
        at_ends = end_cells[:, 5:-6] | end_cells[:, 6:-5]
        if field.formulas is None:
            return peaks, at_ends, sizes
        ends = inner.reshape(-1, 1), np.column_stack([inner[:, 1:], inner[:, -1]]).reshape(-1, 1)
        widths = np.array([np.ptp(ranges(formula, *ends), axis=0) for formula in field.formulas]).reshape(values.shape)
        excess = (widths / sizes).clip(max=1e100) - np.abs(np.diff(values, append=values[..., -1:]))
        return peaks, at_ends | (_peaks(excess, 0, _SMOOTH) > 0), sizes


def _leaps(values: Floats) -> Mask:
    """Whether a column changes far more over each inner cell than over those beside it. It serves beside an end."""
    changes = np.abs(np.diff(values))
    return (changes[..., 1:-1] > 4 * (changes[..., :-2] + changes[..., 2:]) + _NOISY).any(axis=0)


def _peaks(values: Floats, jitter: float, least: float) -> Floats:
    """The sixth differences where they peak above `least` and rounding, which moves x by `jitter` cells; else 0."""
    heights = np.fmax(np.abs(np.diff(values, 6)), 0)
    found = np.zeros((values.shape[1], 2 * _REACH))
    for column, row in np.argwhere(heights.max(axis=2) > least):
        own = heights[column, row]
        around = np.lib.stride_tricks.sliding_window_view(own, 9)
        floor = least + 100 * np.median(own)
        places = np.flatnonzero((around.argmax(axis=1) == 4) & (own[4:-4] > floor))
        slopes = np.sort(np.abs(np.diff(values[column, row][places[:, None] + np.arange(4, 11)])))[:, 3]
        places = places[own[places + 4] > floor + 64 * min(jitter, 1e-2) * slopes]
        found[row, places] = np.maximum(found[row, places], own[places + 4])
    return found


def _graded(field: Field, marks: Floats, window: Floats) -> Floats:
    """Places at growing distances from each landmark, on the sides where the function is no polynomial."""
    gaps, grain = np.diff([window[0], *marks, window[1]]), panels.grain(window)
    reaches = np.minimum([gaps[:-1], gaps[1:]], _NARROW * np.diff(window))
    radii = reaches[..., None] * 0.25 ** np.arange(20)
    ends = marks[:, None] + np.array([-1, 1])[:, None, None] * radii
    is_tried = radii > 1e4 * grain
    lows, highs = (pick(ends, marks[:, None])[is_tried] for pick in (np.minimum, np.maximum))
    is_bent = np.zeros(radii.shape, dtype=bool)

    def values_at(x: Floats) -> Floats:
        return np.nan_to_num(field.unchecked(x[:, None]), posinf=0, neginf=0).reshape(len(x), -1)

    if len(lows):
        samples = np.abs(
            values_at(np.where(is_tried, ends, marks[:, None]).clip(*np.add(window, [grain, -grain])).ravel())
        )
        sizes = np.broadcast_to(samples.reshape(*radii.shape, -1).max(axis=(0, 2, 3))[:, None], radii.shape)
        is_bent[is_tried] = panels.bends(values_at, lows, highs, grain) > 10 * _SMOOTH * sizes[is_tried]
    is_needed = np.logical_or.accumulate(is_bent[..., ::-1], axis=2)[..., ::-1]
    is_needed[..., 1:] |= is_needed[..., :-1].copy()
    is_needed[..., 0] &= 2 * reaches < [gaps[:-1], gaps[1:]]
    return ends[is_needed]
