"""The four moments of swarms, and the bound on the next position variance, over batches."""

from typing import Any

import numpy as np
from numba import types, uint64
from numba.extending import intrinsic

from yaglom.fast.arithmetic import compiled, inlined
from yaglom.fast.batches import Batch, lie_within, nonnegative_floats, positive_floats, row_of
from yaglom.fast.finite_floats import (
    GREATEST_FLOAT,
    LEAST_FLOAT,
    exactly,
    finite_floats,
    read_points,
    refuse_where,
    rounded,
    unchecked_floats,
)
from yaglom.models.arguments import read_flags
from yaglom.models.constants import SwarmMoments
from yaglom.models.entries import Floats, Mask

# A mean whose square is below this share of the variance has lost four digits to cancellation.
_CANCELLED = 2.0**-26
# A sum of squares is taken again, about the mean, if less than this share of it is variance. Its rounding, which
# piles up among clones, is magnified by the inverse.
_LEAST_VARIANCE = 0.25
_RUN = 1024
_SWARMS = (("x", "Nd"), ("v", "Nd"), ("alive", "N"), ("phi", "N"))
_DISPLACEMENT = (("V_x", ""), ("theta", ""), ("h", ""), ("v_max", ""))


@intrinsic
def _add(_context: Any, _total: Any, _term: Any) -> Any:
    """An addition that may be reordered, so that a sum vectorises while the differences in it stay as written."""
    signature = types.float64(types.float64, types.float64)
    return signature, lambda _c, builder, _s, arguments: builder.fadd(*arguments, flags=("reassoc", "nsz"))


@inlined
def _spread(z: Floats, alive: Floats, first: int, count: float, axes: Any) -> tuple[float, float]:
    """The sum of squares about the barycentre, and the barycentre's squared norm. An entry that is not finite shows.

    Measuring from a living walker keeps every digit, however far off the swarm sits.
    """
    d, squares, norm = len(axes), 0.0, 0.0
    for axis in range(d):
        origin, offset, own = z[first * d + axis], 0.0, 0.0
        for i in range(len(alive)):
            gap = alive[i] * z[uint64(i * d + axis)] - alive[i] * origin
            offset, own = _add(offset, gap), _add(own, gap * gap)
        offset /= count
        if count * offset * offset < (1 - _LEAST_VARIANCE) * own < np.inf:
            own -= count * offset * offset
        else:
            own = 0.0
            for i in range(len(alive)):
                gap = (alive[i] * z[uint64(i * d + axis)] - alive[i] * origin) - alive[i] * offset
                own = _add(own, gap * gap)
        squares, norm = squares + own, norm + (origin + offset) ** 2
    return squares, norm


@compiled
def _careful_energy(v: Floats, alive: Floats, count: float, d: int) -> float:
    """The barycentre's squared norm, from sums that carry their rounding errors. -1 if even that is too little."""
    norm = doubt = 0.0
    for axis in range(d):
        total = errors = slack = 0.0
        for i in range(len(alive)):
            term = alive[i] * v[i * d + axis]
            following = total + term
            taken = following - total
            error = (total - (following - taken)) + (term - taken)
            total, errors, slack = following, errors + error, slack + abs(error)
        if total + errors != 0 and abs(total + errors) < count * 2.0**-500:
            return -1.0
        norm, doubt = norm + ((total + errors) / count) ** 2, doubt + slack
    return norm if np.sqrt(norm) * count >= doubt * 2.0**-12 else -1.0


@compiled
def _moments(x: Floats, v: Floats, alive: Mask, phi: Floats, size: int, axes: Any) -> tuple[Floats, bool]:
    """A row for each moment, and whether every entry is allowed. An energy of -1 is still to be found."""
    N, moments, is_allowed = alive.shape[1], np.empty((4, size)), True
    weights = np.empty(N)
    for point in range(size):
        flags, barriers = alive[row_of(alive, point)], phi[row_of(phi, point)]
        count, barrier, negatives, first = 0.0, 0.0, 0, 0
        for i in range(N):
            weight = 1.0 if flags[i] else 0.0
            weights[i] = weight
            count, barrier = _add(count, weight), _add(barrier, weight * barriers[i])
            negatives += weight * barriers[i] < 0
        while first < N - 1 and not flags[first]:
            first += 1
        velocities = v[row_of(v, point)]
        V_x, centre = _spread(x[row_of(x, point)], weights, first, max(count, 1.0), axes)
        V_v, E_v = _spread(velocities, weights, first, max(count, 1.0), axes)
        is_allowed &= negatives == 0 and np.isfinite(centre + E_v + barrier)
        if count < 2:
            V_x = V_v = E_v = barrier = 0.0
        elif E_v * count <= _CANCELLED * V_v:
            E_v = _careful_energy(velocities, weights, count, len(axes))
        moments[0, point], moments[1, point], moments[2, point], moments[3, point] = V_x / N, V_v / N, E_v, barrier / N
        if 0 < E_v < LEAST_FLOAT:
            moments[2, point] = -1.0
    return moments, is_allowed


def _are_constant(batch: Batch, name: str, points: Any) -> Mask:
    """Whether the living walkers all have one value, or for the barrier, the value 0. The cemetery counts."""
    alive, values = batch.pick("alive", points), batch.pick(name, points)
    if name == "phi":
        differs = values != 0
    else:
        differs = (values != values[np.arange(len(points)), alive.argmax(axis=1), None]).any(axis=-1)
    return (alive.sum(axis=1) < 2) | ~(differs & alive).any(axis=1)


def _settle_extremes(batch: Batch, V_x: Floats, V_v: Floats, E_v: Floats, W_b: Floats) -> None:
    batch.require_range(V_x, "V_x", lambda points: _are_constant(batch, "x", points))
    batch.require_range(V_v, "V_v", lambda points: _are_constant(batch, "v", points))
    batch.require_range(W_b, "W_b", lambda points: _are_constant(batch, "phi", points))
    for point in np.flatnonzero(~((E_v >= 0) & (E_v < np.inf))):
        living = exactly(batch.pick("v", point)[batch.pick("alive", point)])
        E_v[point] = rounded(((living.sum(axis=0) / len(living)) ** 2).sum(), f"E_v{batch.place(point)}")


def swarm_moments(x: Any, v: Any, alive: Any = None, phi: Any = None) -> SwarmMoments:
    """The moments of swarms of shape (..., N, d), with `alive` and `phi` of shape (..., N). Leading axes broadcast.

    Barycentres take 1/k over the k walkers alive, and the other sums 1/N. With k < 2 every moment is zero.
    """
    positions, velocities = read_points(x, "x"), read_points(v, "v")
    N = positions.shape[-2] if positions.ndim else 1
    flags = np.ones(N, dtype=bool) if alive is None else read_flags(alive, "alive")
    barriers = np.zeros(N) if phi is None else unchecked_floats(phi, "phi")
    batch = Batch(_SWARMS, positions, velocities, flags, barriers)
    moments, is_allowed = _moments(*batch.rows, batch.size, batch.axis("d", N))
    if not is_allowed:
        for name, values in (("x", x), ("v", v), ("phi", barriers)):
            finite_floats(values, name)
        is_negative = (barriers < 0) & flags
        refuse_where(is_negative, np.broadcast_to(barriers, is_negative.shape), "phi", "is negative")
    if not lie_within(moments[: 3 if phi is None else 4].ravel(), LEAST_FLOAT, GREATEST_FLOAT):
        _settle_extremes(batch, *moments)
    return SwarmMoments(*moments.reshape(4, *batch.shape) if batch.shape else moments.ravel().tolist())


@inlined
def _run_of(values: Floats, start: int, repeated: Floats) -> Floats:
    return values[start:] if len(values) > 1 else repeated


@compiled
def _displacement_bounds(V_x: Floats, theta: Floats, h: Floats, v_max: Floats, size: int) -> tuple[Floats, bool]:
    """Also whether all is in order. One number that all points share is repeated, so that the loop vectorises."""
    bounds, repeated, faults = np.empty(size), np.empty((4, min(size, _RUN))), 0
    for i in range(repeated.shape[1]):
        repeated[0, i], repeated[1, i], repeated[2, i], repeated[3, i] = V_x[0, 0], theta[0, 0], h[0, 0], v_max[0, 0]
    for start in range(0, size, _RUN):
        variance, share = _run_of(V_x.ravel(), start, repeated[0]), _run_of(theta.ravel(), start, repeated[1])
        time, speed = _run_of(h.ravel(), start, repeated[2]), _run_of(v_max.ravel(), start, repeated[3])
        run = bounds[start : start + _RUN]
        for i in range(len(run)):
            reach = time[i] * speed[i]
            bound = (1 + share[i]) * variance[i] + reach * (reach + reach / share[i])
            is_allowed = (variance[i] >= 0) & (share[i] > 0) & (time[i] >= 0) & (speed[i] >= 0)
            faults += not (is_allowed & (bound >= LEAST_FLOAT) & (bound < np.inf))
            run[i] = bound
    return bounds, faults == 0


def capped_displacement_bound(V_x: Any, theta: Any, h: Any, v_max: Any) -> Any:
    """The most that the position variance can be after a step in which nobody moves farther than h v_max.

    The arguments broadcast.
    """
    given = {"V_x": V_x, "theta": theta, "h": h, "v_max": v_max}
    batch = Batch(_DISPLACEMENT, *map(unchecked_floats, given.values(), given, strict=True))
    bounds, is_plain = _displacement_bounds(*batch.rows, batch.size)

    def are_zero(points: Any) -> Mask:
        variance, time, speed = (batch.pick(name, points) for name in ("V_x", "h", "v_max"))
        return (variance == 0) & ((time == 0) | (speed == 0))

    if not is_plain:
        for name, value in given.items():
            (positive_floats if name == "theta" else nonnegative_floats)(value, name)
        batch.require_range(bounds, "the bound", are_zero)
    return batch.shaped(bounds)
