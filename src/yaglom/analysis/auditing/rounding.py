"""How far a trace's numbers may be from the exact ones."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from yaglom.models.entries import Floats
from yaglom.models.errors import InputError
from yaglom.models.expressions import read_positive
from yaglom.models.traces import Trace

DOUBLE, SINGLE = 1e-11, 2e-5
_SAMPLE = 2_000
# Fewer different numbers than this, of three or four digits, were typed and not rounded.
_FEWEST_PRINTED = 12


@dataclass(frozen=True)
class Rounding:
    """A number may be off by `relative` times the sum of its own size and the size of its kind in this trace."""

    relative: float
    reason: str
    position: float
    velocity: float
    reward: float

    @classmethod
    def of(cls, trace: Trace, given: Any) -> Self:
        x, v = (np.concatenate([getattr(step.after_kinetic, part) for step in trace.steps]).ravel() for part in "xv")
        rewards = np.concatenate([[0.0], *(step.reward for step in trace.steps if step.reward is not None)])
        relative, reason = max(map(_measured, (x, v))) if given is None else (read_positive(given, "rounding"), "given")
        if relative >= 1:
            raise InputError(f"rounding must be under 1, not {relative:g}")
        return cls(relative, reason, _size(x), _size(v), _size(rewards[np.isfinite(rewards)]))


def _size(values: Floats) -> float:
    """A high quantile, so that one wild number does not excuse the errors of all others."""
    return float(np.quantile(np.abs(values), 0.99, method="lower"))


def _measured(values: Floats) -> tuple[float, str]:
    sample = np.unique(values[:: len(values) // _SAMPLE + 1])
    lengths = [len(repr(abs(value)).partition("e")[0].replace(".", "").strip("0")) for value in sample.tolist()]
    if (digits := max(lengths)) < 5 and sum(length >= 3 for length in lengths) < _FEWEST_PRINTED:
        return DOUBLE, "a few short numbers are taken as exact; if they were rounded, give the rounding"
    if digits < 7:
        return 10.0 ** (2 - digits), f"numbers printed to {digits} digits"
    if digits <= 9 or (np.abs(sample).max() < 1e38 and (sample.astype(np.float32) == sample).all()):
        return SINGLE, "single precision"
    return (
        (10.0 ** (2 - digits), f"numbers printed to {digits} digits") if digits < 13 else (DOUBLE, "double precision")
    )
