"""Checking a request to run the gas, and laying out what it will record."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from yaglom.models.entries import Floats
from yaglom.models.errors import InputError
from yaglom.models.exact_input import as_array
from yaglom.models.fields import Field
from yaglom.models.gas import Gas, read_gas
from yaglom.models.gas_steps import read_state
from yaglom.models.limits import MAX_RECORDED_ENTRIES, refuse_above
from yaglom.models.particle_requests import read_seed
from yaglom.models.queries import read_count

SERIES = ("V_x", "V_v", "E_v", "W_b", "alive", "cloning_frequency", "best_so_far")
V_X, V_V, E_V, W_B, ALIVE, CLONING, BEST = range(len(SERIES))
MOMENTS = SERIES[:ALIVE]


class GasRecords(NamedTuple):
    """What a run fills in, with a row for each replica. All entries begin as 0."""

    series: Floats  # [replica, steps taken, place in SERIES]
    best_x: Floats
    x: Floats
    v: Floats

    @classmethod
    def allocate(cls, count: int, steps: int, N: int, d: int) -> Self:
        return cls(*(np.zeros((count, *shape)) for shape in ((steps + 1, len(SERIES)), (d,), (N, d), (N, d))))


@dataclass(frozen=True, eq=False)
class GasRequest:
    """x and v are [start, walker, axis], with a start for each replica, one for all, or none if they were not given."""

    gas: Gas
    x: Floats
    v: Floats
    steps: int
    seed: int
    replicas: int
    barrier: Field | None

    @property
    def N(self) -> int:
        return self.x.shape[1]

    @property
    def d(self) -> int:
        return self.x.shape[2]


def read_gas_request(gas: Any, x: Any, v: Any, steps: Any, seed: Any, replicas: Any, barrier: Any) -> GasRequest:
    """Without a seed, one is drawn from the operating system."""
    steps, replicas = read_count(steps, "steps"), read_count(replicas, "replicas")
    x, v = read_starts(read_gas(gas), x, v, replicas)
    _, N, d = x.shape
    entries = replicas * ((steps + 1) * len(SERIES) + (2 * N + 1) * d)
    refuse_above(MAX_RECORDED_ENTRIES, entries, "recorded numbers (ask for fewer steps or replicas)")
    barrier = None if barrier is None else Field.read(barrier, "barrier", d)
    return GasRequest(gas, x, v, steps, read_seed(seed), replicas, barrier)


def read_starts(gas: Gas, x: Any, v: Any, replicas: int) -> tuple[Floats, Floats]:
    if x is None:
        if v is not None:
            raise InputError("v is given without x; give both, x alone, or neither")
        gas.problem(gas.d)
        return np.empty((0, gas.N, gas.d)), np.empty((0, gas.N, gas.d))
    x = as_array(x, "x")
    velocities = np.zeros(x.shape) if v is None else as_array(v, "v")
    if x.ndim != 3:
        states = [read_state(gas, x, velocities)]
    elif len(x) != replicas or velocities.shape[:1] != x.shape[:1]:
        raise InputError(f"x and v must both have shape (N, d), or (replicas, N, d) with replicas = {replicas}")
    else:
        states = [
            _read_replica_state(gas, replica, *state) for replica, state in enumerate(zip(x, velocities, strict=True))
        ]
    return np.array([state[0] for state in states]), np.array([state[1] for state in states])


def _read_replica_state(gas: Gas, replica: int, x: Any, v: Any) -> tuple[Floats, Floats]:
    try:
        return read_state(gas, x, v)
    except InputError as error:
        raise type(error)(f"replica {replica}, {error}") from None


def failure_place(replica: int, replicas: int, step: int) -> str:
    """What goes before "walker 3: …". Steps count from 0."""
    return f"replica {replica}, " * (replicas > 1) + f"step {step}, "
