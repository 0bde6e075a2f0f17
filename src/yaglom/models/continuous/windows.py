"""Where to cut off an infinite end of a kernel's interval."""

import numpy as np

from yaglom.models.continuous.ranges import ranges
from yaglom.models.continuous.steps import GaussianStep, Step
from yaglom.models.entries import Floats, Mask
from yaglom.models.errors import InputError
from yaglom.models.fields import Field

# An infinite end is cut off where a step passes it with less than this probability.
_FAR_TAIL = 1e-20
_FAR_SCORE = 9.6
# A window of more standard deviations of a step than this takes seconds to solve.
_WIDE = 300
# Killing past the cut is brought in if it is this many times any inside, as far as this many windows away.
_STRONGER, _FARTHEST = 1e9, 30


def cut_off(step: Step, kill: Field, interval: tuple[float, float], starts: Floats) -> tuple[Floats, Floats]:
    """A finite window to solve on, and the part of it in which a start does not feel the cut."""
    if np.isfinite(interval).all():
        return np.array(interval), np.array(interval)
    window = _closed_window(step, interval, starts)
    if kill.constant is not None:
        return _around_autoregression(step, interval, starts, window) or (window, window)
    while len(beyond := _stronger_killing(kill, interval, window)):
        window = _closed_window(step, interval, np.concatenate([window, beyond]))
    return window, window


def _stronger_killing(kill: Field, interval: tuple[float, float], window: Floats) -> Floats:
    """Points past the nearest place on each side that kills far more than the window does. It may set the lifetime."""
    (low, high), shares = window, np.linspace(0, 1, 2_001)

    def strongest(x: Floats) -> Floats:
        if kill.formulas is None:
            return kill.unchecked((x[:-1, None] + x[1:, None]) / 2)
        return ranges(kill.formulas[0], np.minimum(x[:-1], x[1:])[:, None], np.maximum(x[:-1], x[1:])[:, None])[1]

    inside, found = np.fmax.reduce(strongest(low + (high - low) * shares)), []
    for end, outwards in zip(window[np.isinf(interval)], np.sign(interval)[np.isinf(interval)], strict=True):
        x = end + outwards * (high - low) * _FARTHEST * shares**2
        for cell in np.flatnonzero(strongest(x) > _STRONGER * inside)[:1] if inside < 1 / _STRONGER else ():
            found.append(x[cell + 1] + outwards * (high - low) / 4)
    return np.array(found)


def _around_autoregression(
    step: Step, interval: tuple[float, float], starts: Floats, window: Floats
) -> tuple[Floats, Floats] | None:
    """A slow autoregression keeps far inside the window that no single step leaves, as its stationary law shows."""
    if not isinstance(step, GaussianStep) or step.sd.constant is None or np.diff(window) < _WIDE * step.sd.constant:
        return None
    x = np.linspace(window[0], window[1], 20_001)
    means = step.mean.on(x[:, None])
    slope = (means[-1] - means[0]) / (x[-1] - x[0])
    if np.ptp(means - slope * x) > 1e-12 * np.abs(x).max() or abs(slope) > 1 - 1e-9:
        return None
    centre, spread = (means[0] - slope * x[0]) / (1 - slope), step.sd.constant / np.sqrt(1 - slope**2)
    scores = (np.append(np.array(interval)[np.isfinite(interval)], starts) - centre) / spread
    inner = np.array([-scores.min(initial=-_FAR_SCORE / 2), scores.max(initial=_FAR_SCORE / 2)])
    inner = inner if slope > 0 else np.full(2, inner.max())
    outer = np.maximum(np.hypot(inner, _FAR_SCORE), inner + 4)
    span, narrower = (
        np.where(np.isinf(interval), centre + spread * each * [-1, 1], window).clip(*window) for each in (inner, outer)
    )
    return narrower, span


def _closed_window(step: Step, interval: tuple[float, float], starts: Floats) -> Floats:
    """The interval, with each infinite end moved in to where steps from inside do not reach."""
    is_open = np.isinf(interval)
    kept = np.append(np.array(interval)[~is_open], starts)

    def escapes(window: Floats) -> Mask:
        # Where few pass on this side of the other end, it is the share of those few that counts.
        x = np.linspace(window[0], window[1], 33)
        return is_open & (step.log_tails(x, window) > step.log_tails(x, window[::-1]) + np.log(_FAR_TAIL)).any(axis=0)

    anchor = np.array([kept.min(), kept.max()]) if len(kept) else np.zeros(2)
    reach = np.where(is_open, 1e-6 * (1 + np.abs(anchor)), 0) * [-1, 1]
    while (growing := escapes(anchor + reach)).any():
        reach[growing] *= 2
        if np.abs(reach).max() > 1e15 * (1 + np.abs(anchor).max()):
            name = "lower" if growing[0] else "upper"
            raise InputError(
                f"the {name} end is infinite, but steps do not come back from there surely enough to cut it off, as "
                "those of a random walk or with heavy tails never do; give it a finite end that holds, far out"
            )
    window = anchor + reach
    for side in np.flatnonzero(is_open):
        inner = anchor[side] if len(kept) else window[1 - side]
        for _ in range(20):
            trial = window.copy()
            trial[side] = (window[side] + inner) / 2
            window, inner = (window, trial[side]) if escapes(trial).any() else (trial, inner)
    return window
