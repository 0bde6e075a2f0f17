"""The motion of walkers, each by itself."""

import numpy as np

from yaglom.models.entries import Floats
from yaglom.models.gas import Gas, require_finite


def length(vectors: Floats) -> Floats:
    """The norm of each row, without overflow."""
    return np.hypot.reduce(vectors, axis=-1, initial=0.0)


def cap(gas: Gas, v: Floats) -> Floats:
    """The map psi, into the ball of radius v_max."""
    if gas.cap == "none":
        return v
    speed = length(v)[..., None]
    return v * (gas.v_max / (gas.v_max + speed if gas.cap == "smooth" else np.maximum(gas.v_max, speed)))


def uncap(gas: Gas, v: Floats) -> Floats:
    """The inverse of psi, for speeds under v_max."""
    return v / (1 - length(v)[..., None] / gas.v_max) if gas.cap == "smooth" else v


def half_kick(gas: Gas, p: Floats, x: Floats) -> Floats:
    return p + gas.h / 2 * gas.force(x)


def half_drift(gas: Gas, x: Floats, p: Floats) -> Floats:
    return require_finite(x + gas.h / 2 * cap(gas, p), "the position")


def thermostat(gas: Gas, p: Floats, xi: Floats) -> Floats:
    return gas.c1 * p + gas.c2 * xi


def baoab(gas: Gas, y: Floats, w: Floats, xi: Floats) -> tuple[Floats, Floats]:
    """The cap acts on both half drifts and on the stored velocity. Between them the momentum travels uncapped."""
    p1 = half_kick(gas, w, y)
    y1 = half_drift(gas, y, p1)
    p2 = thermostat(gas, p1, xi)
    x = half_drift(gas, y1, p2)
    p3 = half_kick(gas, p2, x)
    return x, cap(gas, p3)


def euler_momentum(gas: Gas, y: Floats, w: Floats, xi: Floats) -> Floats:
    return w + gas.h * gas.force(y) - gas.gamma * gas.h * w + gas.sigma_v * np.sqrt(gas.h) * xi


def euler_drift(gas: Gas, y: Floats, v: Floats, chi: Floats) -> Floats:
    return y + gas.h * v + gas.sigma_pos * np.sqrt(gas.h) * chi


def euler(gas: Gas, y: Floats, w: Floats, xi: Floats, chi: Floats) -> tuple[Floats, Floats]:
    """The position-noisy Euler step, whose move is unbounded."""
    v = cap(gas, euler_momentum(gas, y, w, xi))
    return euler_drift(gas, y, v, chi), v


def move(gas: Gas, y: Floats, w: Floats, xi: Floats, chi: Floats) -> tuple[Floats, Floats]:
    x, v = baoab(gas, y, w, xi) if gas.integrator == "baoab" else euler(gas, y, w, xi, chi)
    return require_finite(x, "the position"), require_finite(v, "the velocity")
