"""The four moments of swarms, and the bound on the next position variance, over batches."""

from typing import Any

import numpy as np
from numba import types, uint64
from numba.extending import intrinsic

from yaglom.fast.arithmetic import compiled, inlined
from yaglom.fast.batches import (
    LEAST_FLOAT,
    Batch,
    nonnegative_floats,
    positive_floats,
    refuse_where,
    row_of,
    unchecked_floats,
)
from yaglom.fast.finite_floats import exactly, finite_floats, rounded
from yaglom.models.constants import SwarmMoments
from yaglom.models.entries import Floats, Mask

# A mean whose square is below this share of the variance has lost four digits to cancellation.
_CANCELLED = 2.0**-26
_RUN = 1024


def read_points(given: Any, name: str) -> Floats:
    """A flat list is one swarm in one dimension."""
    points = unchecked_floats(given, name)
    return points[:, None] if points.ndim == 1 else points


def _read_alive(alive: Any) -> Mask:
    if isinstance(alive, np.ndarray) and alive.dtype == bool:
        return alive
    entries = np.array(alive, dtype=object)
    refuse_where(np.asarray((entries != 0) & (entries != 1)), entries, "alive", "is neither true nor false")
    return entries.astype(bool)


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
        origin, offset = z[first * d + axis], 0.0
        for i in range(len(alive)):
            offset = _add(offset, alive[i] * z[uint64(i * d + axis)] - alive[i] * origin)
        offset /= count
        for i in range(len(alive)):
            gap = (alive[i] * z[uint64(i * d + axis)] - alive[i] * origin) - alive[i] * offset
            squares = _add(squares, gap * gap)
        norm += (origin + offset) ** 2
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


def swarm_moments(x: Any, v: Any, alive: Any = None, phi: Any = None) -> SwarmMoments:
    """The moments of swarms of shape (..., N, d), with `alive` and `phi` of shape (..., N). Leading axes broadcast.

    Barycentres take 1/k over the k walkers alive, and the other sums 1/N. With k < 2 every moment is zero.
    """
    positions, velocities = read_points(x, "x"), read_points(v, "v")
    N = positions.shape[-2] if positions.ndim else 1
    flags = np.ones(N, dtype=bool) if alive is None else _read_alive(alive)
    barriers = np.zeros(N) if phi is None else unchecked_floats(phi, "phi")
    batch = Batch(x=(positions, "Nd"), v=(velocities, "Nd"), alive=(flags, "N"), phi=(barriers, "N"))
    moments, is_allowed = _moments(*map(batch.rows, ("x", "v", "alive", "phi")), batch.size, batch.axis("d", N))
    if not is_allowed:
        for name, values in (("x", x), ("v", v), ("phi", barriers)):
            finite_floats(values, name)
        is_negative = (barriers < 0) & flags
        refuse_where(is_negative, np.broadcast_to(barriers, is_negative.shape), "phi", "is negative")
    V_x, V_v, E_v, W_b = moments
    batch.require_range(V_x, "V_x", lambda points: _are_constant(batch, "x", points))
    batch.require_range(V_v, "V_v", lambda points: _are_constant(batch, "v", points))
    if phi is not None:
        batch.require_range(W_b, "W_b", lambda points: _are_constant(batch, "phi", points))
    for point in np.flatnonzero(~((E_v >= 0) & (E_v < np.inf))):
        living = exactly(batch.pick("v", point)[batch.pick("alive", point)])
        E_v[point] = rounded(((living.sum(axis=0) / len(living)) ** 2).sum(), f"E_v{batch.place(point)}")
    return SwarmMoments(*map(batch.shaped, moments))


@inlined
def _run_of(values: Floats, start: int) -> Floats:
    """An array no longer than a run either is the only run or repeats one number."""
    return values[start if len(values) > _RUN else 0 :]


@compiled
def _displacement_bounds(V_x: Floats, theta: Floats, h: Floats, v_max: Floats, bounds: Floats) -> bool:
    """Fill `bounds`, and say whether all is in order."""
    faults = 0
    for start in range(0, len(bounds), _RUN):
        variance, share, run = _run_of(V_x, start), _run_of(theta, start), bounds[start : start + _RUN]
        time, speed = _run_of(h, start), _run_of(v_max, start)
        for i in range(len(run)):
            reach = time[i] * speed[i]
            bound = (1 + share[i]) * variance[i] + reach * (reach + reach / share[i])
            is_allowed = (variance[i] >= 0) & (share[i] > 0) & (time[i] >= 0) & (speed[i] >= 0)
            faults += not (is_allowed & (bound >= LEAST_FLOAT) & (bound < np.inf))
            run[i] = bound
    return faults == 0


def capped_displacement_bound(V_x: Any, theta: Any, h: Any, v_max: Any) -> Any:
    """The most that the position variance can be after a step in which nobody moves farther than h v_max.

    The arguments broadcast.
    """
    given = {"V_x": V_x, "theta": theta, "h": h, "v_max": v_max}
    batch = Batch(**{name: (unchecked_floats(value, name), "") for name, value in given.items()})
    bounds = np.empty(batch.size)

    def are_zero(points: Any) -> Mask:
        variance, time, speed = (batch.pick(name, points) for name in ("V_x", "h", "v_max"))
        return (variance == 0) & ((time == 0) | (speed == 0))

    columns = (batch.rows(name).ravel() for name in given)
    if not _displacement_bounds(*(np.repeat(z, _RUN) if len(z) == 1 else z for z in columns), bounds):
        for name, value in given.items():
            (positive_floats if name == "theta" else nonnegative_floats)(value, name)
        batch.require_range(bounds, "the bound", are_zero)
    return batch.shaped(bounds)
