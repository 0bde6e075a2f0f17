"""Checking a request to simulate the N_min–N_max particle system, and laying out what it will record."""

import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.diffusions import Diffusion
from yaglom.models.entries import Floats
from yaglom.models.errors import InputError
from yaglom.models.exact_input import as_array, per_state
from yaglom.models.fields import Field, spell_point
from yaglom.models.jump_processes import JumpProcess
from yaglom.models.labels import Labels
from yaglom.models.limits import MAX_PARTICLE_COORDINATES, MAX_PARTICLES, MAX_RECORDED_ENTRIES, refuse_above
from yaglom.models.queries import read_count
from yaglom.models.rationals import brief, exact_at
from yaglom.models.time_steps import default_step

_POINTS_AT_ONCE = 1 << 16


class Records(NamedTuple):
    """What a simulator fills in. The first two axes are the replica and the time, and all entries begin as 0.

    An array that was not asked for has length 0 on its third axis. `observables` are means over the particles.
    `occupation` and `averages` are the share of the particles in each state, and the observables, averaged over the
    time since the previous record; at time 0 they are the values at that moment.
    """

    sizes: Any
    resamplings: Any
    selections: Any
    log_weight: Any
    counts: Any  # [..., state]
    occupation: Any  # [..., state]
    positions: Any  # [..., particle, coordinate]; only the first `sizes` particles mean anything
    observables: Any  # [..., observable]
    averages: Any  # [..., observable]


@dataclass(frozen=True)
class Layout:
    """The shape and type of one replica's row in each of the `Records`."""

    rows: tuple[tuple[tuple[int, ...], type], ...]

    @property
    def entries(self) -> int:
        return sum(math.prod(shape) for shape, _ in self.rows)

    def allocate(self, count: int) -> Records:
        return Records(*(np.zeros((count, *shape), dtype) for shape, dtype in self.rows))


@dataclass(frozen=True, eq=False)
class Request:
    """For a chain, `start` holds counts by state, and each observable is a float for each state.

    For other models `start` is [particle, coordinate], and each observable is a `Field`.
    """

    model: Any
    start: Any
    n_min: int
    n_max: int
    times: Floats
    dt: float | None
    replicas: int
    seed: int
    observables: dict[str, Any]
    keep: frozenset[str]

    @property
    def states(self) -> Labels | None:
        return self.model.states if isinstance(self.model, Chain) else None

    @property
    def start_size(self) -> int:
        return len(self.start) if self.states is None else int(self.start.sum())

    @property
    def layout(self) -> Layout:
        def kept(name: str, length: int) -> tuple[int, int]:
            return len(self.times), length * (name in self.keep)

        series, states, observed = (len(self.times),), len(self.states or ()), len(self.observables)
        dim = self.start.shape[1] if self.states is None else 0
        rows = Records(
            sizes=(series, np.int64),
            resamplings=(series, np.int64),
            selections=(series, np.int64),
            log_weight=(series, np.float64),
            counts=(kept("counts", states), np.int64),
            occupation=(kept("occupation", states), np.float64),
            positions=((*kept("positions", self.n_max), dim), self.start.dtype.type),
            observables=((*series, observed), np.float64),
            averages=(kept("averages", observed), np.float64),
        )
        return Layout(tuple(rows))


def read_request(
    model: Any,
    start: Any,
    n_min: Any,
    n_max: Any,
    times: Any,
    *,
    dt: Any = None,
    replicas: Any = 1,
    seed: Any = None,
    observables: Any = None,
    keep: Any = None,
) -> Request:
    """Without a seed, one is drawn from the operating system."""
    kind = _kind(model)
    n_min, n_max = read_limits(n_min, n_max)
    if kind == "Chain":
        start = read_counts(model, start, n_min, n_max)
    else:
        refuse_above(MAX_PARTICLE_COORDINATES, n_max * model.dim, "coordinates of particles (n_max times dimension)")
        start = _read_points(model, start, n_min, n_max)
        _require_inside(model, start)
    observables, times = _read_observables(model, observables), read_record_times(times)
    if dt is None and kind == "Diffusion":
        dt = default_step(model, start, float(times[-1]))
    request = Request(
        model,
        start,
        n_min,
        n_max,
        times,
        _read_step(dt, kind),
        read_count(replicas, "replicas"),
        read_seed(seed),
        observables,
        _read_keep(keep, kind, bool(observables)),
    )
    refuse_above(
        MAX_RECORDED_ENTRIES,
        request.replicas * request.layout.entries,
        "recorded numbers (ask for fewer times or replicas, or for observables with keep=())",
    )
    return request


def _kind(model: Any) -> str:
    for kind in (Chain, JumpProcess, Diffusion):
        if isinstance(model, kind):
            return kind.__name__
    raise InputError(f"the model must be a Chain, a JumpProcess or a Diffusion, not {type(model).__name__}")


def read_limits(n_min: Any, n_max: Any) -> tuple[int, int]:
    n_min, n_max = read_count(n_min, "n_min"), read_count(n_max, "n_max")
    if n_min < 2:
        raise InputError("n_min must be at least 2, so that a particle that dies has another to copy")
    if n_max < n_min:
        raise InputError(f"n_max = {n_max:,} is below n_min = {n_min:,}")
    refuse_above(MAX_PARTICLES, n_max, "particles (n_max)")
    return n_min, n_max


def read_counts(chain: Chain, start: Any, n_min: int, n_max: int) -> Any:
    """The number of particles in each state of the chain, from a list or a mapping from labels."""
    if chain.is_discrete:
        raise InputError(
            "the particle system runs in continuous time, and this chain is in discrete time; "
            "build it from rates, for example with Chain.from_rates"
        )
    if not hasattr(start, "keys") and not as_array(start, "start").ndim:
        raise InputError(
            f"start must be the number of particles in each state, or a mapping such as "
            f"{{{brief(chain.states[0])}: {n_min}}}, not {brief(start)}"
        )
    counts = read_floats(per_state(start, chain.states, "start"), "start")
    for state in np.flatnonzero((counts < 0) | (counts != np.floor(counts))):
        raise InputError(f"start: {counts[state]:g} in state {brief(chain.states[state])} is not a number of particles")
    _require_size(sum(map(int, counts[counts > 0].tolist())), n_min, n_max)
    return counts.astype(np.int64)


def _read_points(model: JumpProcess | Diffusion, start: Any, n_min: int, n_max: int) -> Any:
    """A row for each particle. A single point stands for `n_min` particles there, and takes no memory."""
    if isinstance(model, JumpProcess) and isinstance(start, Mapping):
        start = [per_state(start, model.names, "start")]
    points, dim = read_floats(start, "start"), model.dim
    if dim == 1 and points.ndim < 2:
        points = points.reshape(-1, 1)
    points = np.atleast_2d(points)
    if points.ndim != 2 or points.shape[1] != dim:
        raise InputError(
            f"start must be one point with {dim} coordinates, or a row of them for each particle, "
            f"not of shape {np.shape(start)}"
        )
    if isinstance(model, JumpProcess):
        for particle, axis in np.argwhere((points != np.floor(points)) | (np.abs(points) >= 2**53)):
            raise InputError(f"start[{particle}]: {points[particle, axis]:g} is not a whole number below 2^53")
        points = points.astype(np.int64)
    if len(points) == 1:
        return np.broadcast_to(points, (n_min, dim))
    _require_size(len(points), n_min, n_max)
    return np.ascontiguousarray(points)


def _require_inside(model: JumpProcess | Diffusion, points: Any) -> None:
    region = model.domain if isinstance(model, Diffusion) else model
    where = f"inside {region!r}" if isinstance(model, Diffusion) else "a state in which a particle is alive"
    distinct = points if points.strides[0] else points[:1]
    for first in range(0, len(distinct), _POINTS_AT_ONCE):
        for place in first + np.flatnonzero(~region.contains(distinct[first : first + _POINTS_AT_ONCE])):
            raise InputError(f"start[{place}] = {spell_point(points[place])} is not {where}")


def _require_size(size: int, n_min: int, n_max: int) -> None:
    if not n_min <= size <= n_max:
        raise InputError(f"start has {brief(size)} particles, which is outside n_min = {n_min} to n_max = {n_max}")


def read_floats(given: Any, name: str) -> Floats:
    """Finite floats from numbers, fractions or strings. An array of floats is not copied."""
    array = as_array(given, name)
    if array.dtype == object:
        values = [exact_at(entry, name) for entry in array.ravel()]
        array = np.reshape([float(value) if abs(value) < 2**1023 else math.inf for value in values], array.shape)
    array = array.astype(np.float64, copy=False)
    for place in np.argwhere(~np.isfinite(array)):
        where = str(place.tolist()) if array.ndim else ""
        raise InputError(f"{name}{where}: {array[tuple(place)]} is not a finite number")
    return array


def read_record_times(times: Any) -> Floats:
    moments = np.array(read_floats(times, "times"), ndmin=1)
    if moments.ndim > 1 or not moments.size:
        raise InputError(f"times must be a number or a list of numbers, not of shape {moments.shape}")
    for place in np.flatnonzero(np.diff(moments) <= 0):
        raise InputError(f"times must increase, but times[{place + 1}] = {moments[place + 1]} follows {moments[place]}")
    if moments[0] < 0:
        raise InputError(f"times: {moments[0]} is negative")
    return moments


def _read_step(dt: Any, kind: str) -> float | None:
    if dt is None:
        return None
    if kind != "Diffusion":
        raise InputError(f"a {kind} is simulated event by event, with no time step: leave dt out")
    step = read_floats(dt, "dt")
    if step.ndim or step <= 0:
        raise InputError(f"dt must be a positive number, not {brief(dt)}")
    return float(step)


def read_seed(seed: Any) -> int:
    if seed is None:
        seed = np.random.SeedSequence().entropy
    if not isinstance(seed, numbers.Integral) or isinstance(seed, bool) or int(seed) < 0:
        raise InputError(f"seed must be a whole number from 0 up, not {brief(seed)}")
    return int(seed)


def _read_observables(model: Any, observables: Any) -> dict[str, Any]:
    if observables is None:
        return {}
    if not isinstance(observables, Mapping) or not all(isinstance(name, str) for name in observables):
        raise InputError(f"observables must be a mapping from names to functions, not {brief(observables)}")
    return {name: _read_observable(model, given, f"observables[{brief(name)}]") for name, given in observables.items()}


def _read_observable(model: Any, given: Any, place: str) -> Any:
    if isinstance(model, Diffusion):
        return Field.read(given, place, model.dim)
    if isinstance(model, JumpProcess):
        return model.field(given, place)
    by_state = [given(state) for state in model.states] if callable(given) else given
    return read_floats(per_state(by_state, model.states, place), place)


def _read_keep(keep: Any, kind: str, has_observables: bool) -> frozenset[str]:
    allowed = ["counts", "occupation", "averages"] if kind == "Chain" else ["positions", "averages"]
    if keep is None:
        keep = allowed[0]
    names = list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    for name in names:
        if not isinstance(name, str) or name not in allowed:
            raise InputError(f"keep: for a {kind} the choices are {', '.join(map(repr, allowed))}, not {brief(name)}")
    if "averages" in names and not has_observables:
        raise InputError("keep: 'averages' are time averages of observables, and none were given")
    return frozenset(names)
