"""A picture of the report on a continuous model."""

import math
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from yaglom.analysis.plots import draw_mixing, panels
from yaglom.models.continuous.results import ContinuousResult
from yaglom.models.entries import Floats
lazy from yaglom.analysis.continua import ContinuousReport

_LINE_POINTS, _MAP_POINTS = 300, 70


def draw(report: ContinuousReport) -> Figure:
    qsd, absorption, mixing = report.qsd, report.absorption, report.mixing
    figure, axes = panels(max(1, bool(qsd) + bool(absorption) + bool(mixing and mixing.true_steps)))
    if qsd:
        first = axes.pop(0)
        _function(first, qsd, lambda points: np.ravel(qsd.density(points)), "density")
        for place, mass in qsd.atoms.items():
            first.plot([], [], " ", label=f"atom at {place:g}: {mass:.3g}")
        if qsd.atoms:
            first.legend(frameon=False, handlelength=0)
        first.set_title("Quasi-stationary distribution" if qsd.decay_rate else "Stationary law")
    if absorption:
        # The unit is a power of ten, because the times may be past the range of floats.
        logs = absorption.log_mean_time
        power = int(logs.max(initial=0, where=np.isfinite(logs)) / math.log(10))
        power *= power > 3

        def times(points: Floats) -> Floats:
            return np.exp(np.ravel(absorption.at(points).log_mean_time) - power * math.log(10))

        name = "steps" if report.model.time == "discrete" else "time"
        second = axes.pop(0)
        _function(second, absorption, times, f"{name} / $10^{{{power}}}$" if power else name)
        second.set_title("Mean time to end, by start")
    if mixing and mixing.true_steps:
        draw_mixing(axes.pop(0), mixing)
    return figure


def _function(axes: Axes, result: ContinuousResult, values_at: Callable[[Floats], Floats], quantity: str) -> None:
    """A curve, or a map. In three dimensions it is of the middle slice."""
    model, mesh = result.ladder.model, result.ladder.finest.mesh
    low, high = mesh.points.min(axis=0), mesh.points.max(axis=0)
    lines = np.linspace(low, high, _LINE_POINTS if model.dim == 1 else _MAP_POINTS).T
    middle = (low + high) / 2
    points = np.stack(np.meshgrid(*lines[:2], *middle[2:]), axis=-1).reshape(-1, model.dim)
    values, inside = np.full(len(points), np.nan), model.holds(points)
    values[inside] = values_at(points[inside]) if inside.any() else 0
    if model.dim == 1:
        axes.plot(lines[0], values)
        axes.set(xlabel="x", ylabel=quantity, ylim=(0, None))
        return
    image = axes.pcolormesh(*lines[:2], values.reshape(_MAP_POINTS, -1), rasterized=True)
    axes.figure.colorbar(image, ax=axes, label=quantity + (f" at z = {middle[2]:.3g}" if model.dim > 2 else ""))
    axes.set(xlabel="x", ylabel="y", aspect="equal" if 1 / 3 < (high - low)[0] / (high - low)[1] < 3 else "auto")
