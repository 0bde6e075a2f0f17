"""Pictures of a simulation, and of how its error depends on the number of particles and on time."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from yaglom.analysis.particles.subjects import axis_names, branches
from yaglom.analysis.plots import draw_by_state, panels, say
from yaglom.models.diffusions import Diffusion
lazy from yaglom.analysis.particles.convergence import ParticleError
lazy from yaglom.analysis.particles.reports import Simulation

_MOST_TRACES, _MOST_CURVES = 5, 6


def draw(found: Simulation) -> Figure:
    figure, (law, rate, mass, size) = panels(4)
    if not found.is_settled or not found.cells.counts.any():
        say(law, "no histograms" if found.is_settled else "not settled: no QSD")
    elif found.states is not None:
        _states(law, found)
    elif found.sample.shape[1] == 2:
        _map(law, found)
    else:
        _histogram(law, found)
    _rate(rate, found)
    logs = found.log_mass.mapped(lambda values: values / math.log(10))
    mass.fill_between(found.times, logs.low, logs.high, alpha=0.3, linewidth=0)
    mass.plot([0, *found.times], [0, *logs.value])
    name = "expected mass" if branches(found.request.model) else "survival"
    mass.set(title=name.capitalize(), xlabel="time", ylabel=f"log₁₀ {name}")
    _sizes(size, found)
    return figure


def _states(axes: Axes, found: Simulation) -> None:
    law, states = found.distribution, found.states
    assert states is not None
    draw_by_state(axes, states, {"QSD": law.value}, "probability", bars=True)
    if axes.patches:
        axes.vlines(np.arange(len(states)), law.low, law.high, color="k")
    axes.set_title("Quasi-stationary distribution")


def _histogram(axes: Axes, found: Simulation) -> None:
    ((name, (edges, law)),) = found.marginals.items()
    shown = np.flatnonzero((law.value > 0) & np.isfinite(np.diff(edges)))
    edges, law = edges[shown[0] : shown[-1] + 2], law[shown[0] : shown[-1] + 1]
    widths = np.diff(edges)
    axes.stairs(law.high / widths, edges, baseline=law.low / widths, fill=True, alpha=0.3, color="C0")
    axes.stairs(law.value / widths, edges, color="C0")
    quantity = "density" if isinstance(found.request.model, Diffusion) else "probability"
    axes.set(title="Quasi-stationary distribution", xlabel=name, ylabel=quantity, ylim=(0, None))


def _map(axes: Axes, found: Simulation) -> None:
    """The first two coordinates of the particles at the end."""
    points, is_real = found.sample, isinstance(found.request.model, Diffusion)
    low, high = points.min(axis=0), points.max(axis=0)
    if is_real:
        bins = [np.linspace(a, b, 25) for a, b in zip(low, high, strict=True)]
    else:
        widths = np.ceil((high - low + 1) / 50)
        bins = [np.arange(a - 0.5, b + width, width) for a, b, width in zip(low, high, widths, strict=True)]
    image = axes.hist2d(
        points[:, 0], points[:, 1], bins=bins, density=True, cmin=np.finfo(float).tiny, rasterized=True
    )[3]
    axes.figure.colorbar(image, ax=axes, label="density" if is_real else "probability")
    x, y, *_ = axis_names(found.request.model)
    is_square = is_real and 1 / 3 < (high - low)[0] / (high - low)[1] < 3
    axes.set(title=f"{len(points):,} particles at the end", xlabel=x, ylabel=y, aspect="equal" if is_square else "auto")


def _rate(axes: Axes, found: Simulation) -> None:
    is_branching, until = branches(found.request.model), found.times[-1]
    running = -found.running_rate if is_branching else found.running_rate
    axes.stairs(running, [0, *found.times], baseline=None, color="k", label="uncorrected")
    if found.is_settled:
        rate = found.growth_rate if is_branching else found.decay_rate
        label = f"{100 * found.confidence:.10g}% interval"
        axes.fill_between([found.burn_in, until], rate.low, rate.high, alpha=0.4, linewidth=0, label=label)
        axes.axvspan(0, found.burn_in, color="0.92", zorder=0, label="burn-in")
    axes.set(title="Growth rate" if is_branching else "Decay rate", xlabel="time", ylabel="rate")
    axes.legend(frameon=False)


def _sizes(axes: Axes, found: Simulation) -> None:
    times, first = [0, *found.times], found.start.size
    for limit in (found.request.n_min, found.request.n_max):
        axes.axhline(limit, color="grey", linewidth=0.8, linestyle=":")
    for number, sizes in enumerate(found.sizes[:_MOST_TRACES]):
        axes.plot(times, [first, *sizes], color="C0", alpha=0.3, linewidth=1, label=None if number else "single runs")
    axes.plot(times, [first, *found.sizes.mean(axis=0)], color="k", label="mean")
    axes.set(title="Population size", xlabel="time", ylabel="particles", ylim=(0, 1.1 * found.request.n_max))
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.legend(frameon=False, loc="lower right")


def draw_error(found: ParticleError) -> Figure:
    """Bars are two standard errors."""
    figure, (by_time, by_size) = panels(2)
    rms, bars = found.rms, 2 * found.standard_error
    for row in _some(len(found.sizes)):
        by_time.errorbar(found.times, rms[row], bars[row], marker=".", label=f"N = {found.sizes[row]:,}")
    for column in _some(len(found.times)):
        by_size.errorbar(found.sizes, rms[:, column], bars[:, column], marker=".", label=f"T = {found.times[column]:g}")
    by_size.plot(found.sizes, 1.5 * rms[-1].max() * np.sqrt(found.sizes[-1] / found.sizes), "k:", label="slope −1/2")
    by_time.set(
        title="Error against time", xlabel="T", xscale="log" if found.times[-1] > 30 * found.times[0] else "linear"
    )
    by_size.set(title="Error against particles", xlabel="N", xscale="log")
    for axes in (by_time, by_size):
        axes.set(ylabel="root mean square error", yscale="log" if rms.any() else "linear")
    by_time.legend(frameon=False, fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=3)
    by_size.legend(frameon=False, fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=3)
    return figure


def _some(count: int) -> list[int]:
    return sorted(set(np.linspace(0, count - 1, _MOST_CURVES).round().astype(int).tolist()))
