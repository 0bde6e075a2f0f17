"""Whole runs of the gas, one literal step after another."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from yaglom.models.entries import Floats
from yaglom.models.errors import InputError
from yaglom.models.fields import Field, spell_point
from yaglom.models.gas import Gas
from yaglom.models.gas_requests import ALIVE, BEST, CLONING, GasRecords, GasRequest, failure_place, read_gas_request
from yaglom.models.gas_runs import GasRun
from yaglom.models.gas_steps import Draws
from yaglom.oracle.euclidean_gas.cloning import reward
from yaglom.oracle.euclidean_gas.step import gas_step
from yaglom.oracle.replicas import run_replicas


def gas(
    gas: Gas,
    x: Any = None,
    v: Any = None,
    steps: int = 100,
    *,
    seed: int | None = None,
    replicas: int = 1,
    barrier: Any = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: Callable[[float, int], object] | None = None,
) -> GasRun:
    """Repeat `gas_step` with fresh draws, `steps` times or until the cemetery.

    The arguments and the law are those of `fast.gas`, but not the random numbers. Replicas run one after another
    unless there is an `executor`: plain Python gains nothing from `threads`.
    """
    request = read_gas_request(gas, x, v, steps, seed, replicas, barrier)
    records = GasRecords.allocate(request.replicas, request.steps, request.N, request.d)

    def result(done: int) -> GasRun:
        return GasRun(gas, GasRecords(*(record[:done] for record in records)), request.seed, range(done))

    return run_replicas(partial(_replica, request), records, request.replicas, result, executor, progress)


def box_barrier(gas: Gas, x: Floats) -> Floats:
    """The sum over coordinates of -log(1 - t²), where t runs from -1 to 1 across the box.

    A coordinate with one finite end adds -log(distance) within distance 1 of it. On a face the barrier is infinite.
    """
    phi = np.zeros(len(x))
    with np.errstate(divide="ignore"):
        for coordinate, low, high in zip(x.T, *gas.box(x.shape[1]), strict=True):
            distance = np.minimum(coordinate - low, high - coordinate)
            if np.isfinite([low, high]).all():
                t, depth = (2 * coordinate - (low + high)) / (high - low), 2 * distance / (high - low)
                phi -= np.where(depth > 0.5, np.log1p(-np.minimum(t**2, 1)), np.log(depth * (2 - depth)))
            else:
                phi -= np.log(np.minimum(distance, 1))
    return phi


def random_start(gas: Gas, rng: np.random.Generator) -> Floats:
    """Uniform across the box. An unbounded coordinate is standard normal, folded at its finite end if it has one."""
    columns = []
    for low, high in zip(*gas.box(gas.d), strict=True):
        if np.isfinite([low, high]).all():
            columns.append(rng.uniform(low, high, gas.N))
        else:
            z = rng.standard_normal(gas.N)
            columns.append(low + abs(z) if np.isfinite(low) else high - abs(z) if np.isfinite(high) else z)
    return np.column_stack(columns)


def moments(gas: Gas, x: Floats, v: Floats, barrier: Field | None = None) -> list[float]:
    """V_x, V_v, E_v and W_b of a living swarm."""
    N, alive = len(x), gas.contains(x)
    x, v = x[alive], v[alive]
    phi = box_barrier(gas, x) if barrier is None else barrier.unchecked(x)
    for place in np.flatnonzero(~(phi >= 0))[:1]:
        value = f"{spell_point(phi[place])} at {spell_point(x[place])}"
        raise InputError(f"walker {np.flatnonzero(alive)[place]}: the barrier is {value}; it must be at least 0")
    V_x, V_v = (((z - z.mean(axis=0)) ** 2).sum() / N for z in (x, v))
    return [V_x, V_v, (v.mean(axis=0) ** 2).sum(), phi.sum() / N]


def _replica(request: GasRequest, number: int) -> GasRecords:
    gas, rng = request.gas, np.random.default_rng([request.seed, number])
    rows = GasRecords.allocate(1, request.steps, request.N, request.d)
    x = request.x[number % len(request.x)] if len(request.x) else random_start(gas, rng)
    v = request.v[number % len(request.v)] if len(request.v) else np.zeros_like(x)
    series = rows.series[0]
    series[:, BEST] = np.inf
    for step, record in enumerate(series):
        if np.count_nonzero(alive := gas.contains(x)) < 2:
            break
        try:
            reward(gas, x, v, alive)
            record[: ALIVE + 1] = *moments(gas, x, v, request.barrier), alive.sum()
            if (U := gas.potential(x[alive])).min() < record[BEST]:
                series[step:, BEST], rows.best_x[0] = U.min(), x[alive][U.argmin()]
            if step < request.steps:
                taken = gas_step(gas, x, v, Draws.sample(request.N, request.d, rng))
                assert taken.cloning is not None
                x, v, record[CLONING] = taken.x, taken.v, taken.cloning.will_clone[alive].mean()
        except InputError as error:
            raise InputError(f"{failure_place(number, request.replicas, step)}{error}") from None
    rows.x[0], rows.v[0] = x, v
    return rows
