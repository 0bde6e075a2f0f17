"""From the rungs of a ladder to a value with an interval. Both biases are taken to be of first order, and checked."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import mpmath
import numpy as np
from scipy import special

from yaglom.analysis.particles.ladders import FINE, LARGE, MIDDLE, RATIO, SMALL
from yaglom.models.entries import Floats
from yaglom.models.numbers import decimal

_SIGNIFICANCE = 0.01
# A bias that falls as 1/log² N, as it does where a front is pulled by a few particles, leaves about this many misfits.
_SLOW_FALL_FACTOR = 3
_MOST_KEPT, _STALLED = 0.9, 0.7


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A number or an array of them, with a confidence interval from `low` to `high`. It is not a bound.

    `value` is `uncorrected`, which the system that was asked for gave, less each `bias`. The interval reaches as far
    as the `statistical` part plus each `allowance` for what the corrections may have left, and is cut to the possible
    values. `value` is None if the run gives only an interval. A derived quantity has no parts.
    """

    value: Any
    low: Any
    high: Any
    statistical: Any = None
    uncorrected: Any = None
    bias: dict[str, Any] = field(default_factory=dict)
    allowance: dict[str, Any] = field(default_factory=dict)

    def covers(self, truth: Any) -> Any:
        """Entry by entry."""
        return (self.low <= truth) & (truth <= self.high)

    def __contains__(self, truth: Any) -> bool:
        return bool(np.all(self.covers(truth)))

    def __getitem__(self, index: Any) -> Estimate:
        return self.mapped(lambda values: values[index])

    def __neg__(self) -> Estimate:
        flipped = self.mapped(lambda values: 0.0 - values)
        return replace(
            flipped, low=flipped.high, high=flipped.low, statistical=self.statistical, allowance=self.allowance
        )

    def inverted(self) -> Estimate:
        """A mean time from a rate, which is at least 0."""
        ends = self.value, self.high, self.low
        value, low, high = (end if end is None else 1 / end if end else math.inf for end in ends)
        return Estimate(value, low, high)

    def mapped(self, function: Callable[[Any], Any]) -> Estimate:
        def apply(part: Any) -> Any:
            if isinstance(part, dict):
                return {name: apply(values) for name, values in part.items()}
            found = None if part is None else function(part)
            return found.item() if isinstance(found, np.generic) else found

        return Estimate(*map(apply, vars(self).values()))

    @staticmethod
    def joined(pieces: list[Estimate]) -> Estimate:
        def join(*parts: Any) -> Any:
            if isinstance(parts[0], dict):
                return {name: join(*(part[name] for part in parts)) for name in parts[0]}
            return np.concatenate(parts)

        return Estimate(*map(join, *(vars(piece).values() for piece in pieces), strict=True))

    def within(self, least: Any, most: Any) -> Estimate:
        """Moved and cut to the possible values. The move takes nothing from the width."""
        value = np.clip(self.value, least, most)
        low, high = (np.clip(end + (value - self.value), least, most) for end in (self.low, self.high))
        return replace(self, value=value, low=low, high=high).mapped(lambda values: values)

    def widened(self, name: str, amount: Any) -> Estimate:
        return replace(self, low=self.low - amount, high=self.high + amount, allowance=self.allowance | {name: amount})

    def texts(self) -> list[str]:
        """The value and the interval of a single number, to the digits that the width calls for."""
        width, size = self.high - self.low, max(abs(self.low), abs(self.high))
        digits = min(15, 3 + int(math.log10(size / width))) if 0 < width < math.inf else 3
        value, low, high = (spell(end, digits) for end in (self.value or 0, self.low, self.high))
        return ["unresolved" if self.value is None else value, f"{low} to {high}"]

    def __repr__(self) -> str:
        if np.ndim(self.low):
            return f"Estimate(value={self.value!r},\n         low={self.low!r},\n         high={self.high!r})"
        return "{} ({})".format(*self.texts())


def spell(number: Any, digits: int) -> str:
    return decimal(number, digits) if isinstance(number, mpmath.mpf) else f"{number:.{digits}g}"


def mean_and_error(samples: Floats) -> tuple[Floats, Floats]:
    """Over the first axis. The scale keeps squares within the range of floats."""
    mean = samples.mean(axis=0)
    scale = np.abs(samples - mean).max(axis=0) + np.finfo(float).tiny
    return mean, scale * ((samples - mean) / scale).std(axis=0, ddof=1) / math.sqrt(len(samples))


def quantile(replicas: int, chance: float) -> float:
    """Student's t is further than this from 0 with that chance."""
    return float(-special.stdtrit(replicas - 1, chance / 2))


def beyond_noise(samples: Floats) -> Floats:
    """The size of the mean, less the share of its square that noise accounts for."""
    mean, error = mean_and_error(samples)
    return np.sqrt(np.maximum(np.abs(mean) - error, 0)) * np.sqrt(np.abs(mean) + error)


def biases(samples: Floats, asked: int) -> dict[str, Floats]:
    """Each replica's estimate of the biases of the rung `asked`. `samples` are by replica and rung."""
    limit = samples[:, LARGE] + (samples[:, LARGE] - samples[:, MIDDLE]) / (RATIO - 1)
    found = {"population": samples[:, asked] - limit}
    if samples.shape[1] > FINE:
        found["time_step"] = (samples[:, LARGE] - samples[:, FINE]) * (RATIO / (RATIO - 1))
    return found


def corrected(samples: Floats, asked: int) -> Floats:
    return samples[:, asked] - sum(biases(samples, asked).values())


def extrapolate(samples: Floats, asked: int, confidence: float, unit: Any, is_unbounded: bool = False) -> Estimate:
    """`unit` is what one particle or one event can add to the mean. It keeps the interval open where none was seen."""
    value, error = mean_and_error(corrected(samples, asked))
    # Wilson's interval, which has this form for a count of rare events.
    floor = unit * special.ndtri((1 - confidence) / 2) ** 2 / 2
    statistical = floor + np.hypot(quantile(len(samples), 1 - confidence) * error, floor)
    bias = {name: part.mean(axis=0) for name, part in biases(samples, asked).items()}
    found = Estimate(value, value - statistical, value + statistical, statistical, samples[:, asked].mean(axis=0), bias)
    kept = share_of_bias_kept(samples, unit)
    factor = np.where(kept > 0, _SLOW_FALL_FACTOR * kept / (1 - kept), 1)
    left = factor * beyond_noise(_misfit(samples))
    found = found.widened("population", np.maximum(left, _left_by_a_front(samples)) if is_unbounded else left)
    if samples.shape[1] > FINE:
        # What is left if the bias falls only as √dt, as it can at a corner.
        found = found.widened("time_step", beyond_noise(samples[:, LARGE] - samples[:, FINE]) * 2 / 3)
    return found


def _misfit(samples: Floats) -> Floats:
    """The limit from the two larger sizes less that from the two smaller. Its mean is 0 if the bias is c/N."""
    first, second = samples[:, MIDDLE] - samples[:, SMALL], samples[:, LARGE] - samples[:, MIDDLE]
    return (RATIO * second - first) / (RATIO - 1)


def _left_by_a_front(samples: Floats) -> Floats:
    """Where particles can always go further, a slow fall is likely, and is allowed for until the noise rules it out."""
    first = samples[:, MIDDLE] - samples[:, SMALL]
    misfit, error = mean_and_error(_misfit(samples))
    largest = np.maximum(misfit * np.sign(first.mean(axis=0)) + 2 * error, 0)
    return np.minimum(_SLOW_FALL_FACTOR * largest, beyond_noise(first))


def share_of_bias_kept(samples: Floats, unit: Any) -> Floats:
    """From one size to the next, where the bias clearly falls more slowly than 1/N. Elsewhere 0."""
    threshold = quantile(len(samples), _SIGNIFICANCE)
    first, first_error = mean_and_error(samples[:, MIDDLE] - samples[:, SMALL])
    second, second_error = mean_and_error(samples[:, LARGE] - samples[:, MIDDLE])
    misfit, misfit_error = mean_and_error(_misfit(samples))
    is_slow = np.abs(second) > threshold * np.hypot(second_error, unit)
    is_slow &= misfit * np.sign(second) > threshold * np.hypot(misfit_error, unit)
    with np.errstate(all="ignore"):
        least = (np.abs(second) - 2 * second_error) / (np.abs(first) + 2 * first_error)
    return np.where(is_slow, np.clip(least, 0.5, _MOST_KEPT), 0)


def has_stalled(samples: Floats, unit: float) -> bool:
    """Whether more particles change the answer by about as much each time, so that no limit is in sight."""
    return bool(share_of_bias_kept(samples, unit) >= _STALLED)
