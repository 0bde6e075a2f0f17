"""The time steps in which a diffusion is simulated."""

import math

import numpy as np

from yaglom.models.diffusions import Diffusion
from yaglom.models.domains import Region
from yaglom.models.entries import Floats, Indices
from yaglom.models.errors import InputError
from yaglom.models.limits import MAX_PARTICLE_EVENTS, refuse_above

_STEPS_IN_A_TIME_SCALE = 1000
_LEAST_STEPS = 100
_PROBES = 64


def step_counts(times: Floats, dt: float, particles: int) -> Indices:
    """How many equal steps, of at most `dt`, lead up to each time from the one before."""
    refuse_above(MAX_PARTICLE_EVENTS, float(times[-1]) / dt * particles, "steps of single particles in one replica")
    gaps = np.diff(times, prepend=0.0)
    # Times such as 0.1·3 are a rounding error past a multiple of dt.
    return np.maximum(np.ceil((gaps - 1e-14 * times) / dt), gaps > 0).astype(np.int64)


def default_step(model: Diffusion, start: Floats, until: float) -> float:
    """A thousandth of the shortest time scale of the domain, drift and rates, rounded down to 1, 2 or 5 × 10^k."""
    with np.errstate(over="ignore", divide="ignore"):
        crossings = 2 * model.sigma / np.ptp(model.domain.bounds, axis=1)
        scale = min((until or 1.0) * _STEPS_IN_A_TIME_SCALE / _LEAST_STEPS, float(2 / (crossings**2).sum()))
    origins = start[np.linspace(0, len(start) - 1, _PROBES).astype(int)]
    noise = np.random.default_rng(0).standard_normal(origins.shape)
    while scale > 1e-300 and not _is_calm(model, origins, noise, scale):
        scale /= 2
    if not 1e-300 < scale < math.inf:
        raise InputError("this diffusion has no time scale within the range of floats; give dt")
    digits, exponent = f"{scale / _STEPS_IN_A_TIME_SCALE:.6e}".split("e")
    return float(f"{max(digit for digit in (1, 2, 5) if digit <= float(digits))}e{exponent}")


def _is_calm(model: Diffusion, origins: Floats, noise: Floats, time: float) -> bool:
    """Whether the drift and the rates do little in this time, at most of the points that the noise reaches in it."""
    spread, (lows, highs) = model.sigma * math.sqrt(time), model.domain.bounds.T
    points = origins + spread * noise
    is_inside = ((lows < points) & (points < highs)).all(axis=1)
    in_box = is_inside.sum()
    is_inside[is_inside] = model.domain.contains(points[is_inside]) if in_box else False
    if isinstance(model.domain, Region) and model.dim <= 3 and is_inside.sum() < in_box / 10:
        return False  # The region is much thinner than its box.
    points = np.where(is_inside[:, None], points, origins)
    drift = model.drift.on(points)
    paces = [
        model.kill.on(points, least=0),
        model.branch.on(points, least=0),
        np.abs(drift - model.drift.on(origins)).max(axis=1) / (2 * spread * np.abs(noise).max(axis=1).mean()),
        np.abs(drift / (highs - lows)).max(axis=1),
    ]
    return bool(np.quantile(np.max(paces, axis=0), 0.75) * time <= 1)
