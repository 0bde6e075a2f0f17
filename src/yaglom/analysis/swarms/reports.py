"""A run of the gas as JSON, as a table, as a trace and as a picture."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from yaglom.formats.recorder import Recorder
from yaglom.formats.trace_json import MAX_TRACE_BYTES
from yaglom.models.errors import InputError
from yaglom.models.gas import Gas
from yaglom.models.gas_requests import MOMENTS, SERIES, read_gas_request
from yaglom.models.gas_runs import GasRun
from yaglom.models.limits import refuse_above
lazy from yaglom.analysis.plots import panels
lazy from yaglom.fast.euclidean_gas.runs import replay

CSV_HEADER = ("replica", "step", *SERIES)
_BYTES_A_NUMBER = 24
_MOST_DOTS = 5_000


def run_to_json(run: GasRun) -> dict[str, Any]:
    """Computed numbers are decimal strings. The lifetime of a swarm that did not die is null."""

    def texts(values: Any) -> Any:
        return None if np.ma.is_masked(values) else np.asarray(values).astype(str).tolist()

    floats = {
        name: getattr(run, name)
        for name in ("best_U", "best_x", *MOMENTS, "cloning_frequency", "best_so_far", "x", "v")
    }
    counts = {
        "replica": list(map(int, run.replica_numbers)),
        "lifetime": run.lifetime.tolist(),
        "alive": run.alive.tolist(),
    }
    replicas = [
        {name: each[row] for name, each in counts.items()} | {name: texts(each[row]) for name, each in floats.items()}
        for row in range(run.replicas)
    ]
    return {"N": run.x.shape[1], "d": run.x.shape[2], "steps": run.steps, "seed": str(run.seed), "replicas": replicas}


def csv_rows(run: GasRun) -> Iterator[list[Any]]:
    """A row for each replica and each step at which it was alive. The last step has no cloning frequency."""
    for number, series, alive in zip(run.replica_numbers, run.records.series, run.alive, strict=True):
        for step in range(np.count_nonzero(alive)):
            *moments, count, cloning, best = series[step].tolist()
            yield [number, step, *moments, int(count), cloning if step < run.steps else None, best]


def refuse_long_trace(steps: int, N: int, d: int) -> None:
    """A trace must stay small enough to be read back."""
    numbers = steps * N * (9 * d + 7)
    refuse_above(MAX_TRACE_BYTES // _BYTES_A_NUMBER, numbers, "numbers in a trace (record fewer steps or walkers)")


def record_gas(gas: Gas, x: Any = None, v: Any = None, steps: int = 100, *, seed: int | None = None) -> Recorder:
    """Every stage of the steps that replica 0 of `fast.gas` takes with these arguments, to `save` or to `audit`."""
    request = read_gas_request(gas, x, v, steps, seed, 1, None)
    refuse_long_trace(request.steps, request.N, request.d)
    if len(request.x) and np.count_nonzero(gas.contains(request.x)) < 2:
        raise InputError("fewer than two walkers start in the box, so there is no step to record")
    recorder = Recorder(gas, {"implementation": f"yaglom {version('yaglom')}, fast.gas", "seed": str(request.seed)})
    for taken in replay(request):
        recorder.add_step(*taken)
    return recorder


def plot_gas(run: GasRun) -> Figure:
    """The moments, the living and the cloners, the best value so far, and where the best replica ended."""
    if not isinstance(run, GasRun):
        raise InputError(f"expected the result of fast.gas, not {type(run).__name__}")
    if not run.alive.any():
        raise InputError("no swarm was ever alive, so there is nothing to draw")
    figure, (moments, shares, best, last) = panels(4)
    given = " given survival" * (run.replicas > 1)
    for name in MOMENTS:
        means = run.given_survival(name)
        moments.plot(np.where((means > 0) & np.isfinite(means), means, np.nan), label=f"${name}$")
    moments.set(title=f"Moments{given}", xlabel="step", yscale="log")
    shares.plot(run.given_survival("alive") / run.x.shape[1], label="walkers alive")
    shares.plot(run.given_survival("cloning_frequency"), label="living walkers that clone")
    if run.died.any():
        shares.plot(run.survival[: run.lifetime.data.max() + 1], label="swarms alive", drawstyle="steps-post")
    shares.set(title="Shares", xlabel="step", ylim=(0, 1.03))
    found = np.asarray(run.best_so_far)[run.alive[:, 0] > 0, : run.lifetime.data.max()]
    low, median, high = np.quantile(found, [0, 0.5, 1], axis=0)
    best.plot(median, label="median")
    if run.replicas > 1:
        best.fill_between(np.arange(len(median)), low, high, alpha=0.2, label="all replicas")
        best.legend(frameon=False)
    best.set(title="Least U so far", xlabel="step", yscale="log" if low.min() > 0 else "linear")
    _draw_walkers(last, run, int(run.best_U.argmin()))
    for axes in (moments, shares, last):
        axes.legend(frameon=True, edgecolor="none", fontsize="small", ncols=1 + (axes is moments))
    return figure


def _draw_walkers(axes: Any, run: GasRun, replica: int) -> None:
    x, v, best = run.x[replica, :_MOST_DOTS], run.v[replica, :_MOST_DOTS], run.best_x[replica]
    is_line, alive = x.shape[1] == 1, run.gas.contains(x)
    up = v[:, 0] if is_line else x[:, 1]
    for chosen, label, marker in ((alive, "alive", "."), (~alive, "dead", "x")):
        if chosen.any():
            axes.plot(x[chosen, 0], up[chosen], marker, markersize=4, label=label)
    axes.plot(best[0], 0 if is_line else best[1], "k*", label="best point")
    for ends in run.gas.box(x.shape[1]):
        for end, line in zip(ends, (axes.axvline, axes.axhline), strict=False):
            if np.isfinite(end):
                line(end, color="0.7", linewidth=1)
    title = "Last state" + f" of replica {run.replica_numbers[replica]}" * (run.replicas > 1)
    axes.set(title=title, xlabel="$x_1$", ylabel="$v_1$" if is_line else "$x_2$")
