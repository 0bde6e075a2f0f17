"""A picture of a report: the laws, the survival curves and the mixing bounds."""

import io
import math
from typing import Any

import mpmath
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from yaglom.models.display import printable
from yaglom.models.entries import Floats
from yaglom.models.errors import YaglomError
from yaglom.models.labels import Labels
from yaglom.models.mixing import TITLES, Mixing
from yaglom.models.rationals import exact
lazy from yaglom import fast
lazy from yaglom.analysis.reports import Report

_MOST_LAWS = 4
_MOST_BARS = 30
_LIFETIMES = 4


class _SelfShowing(Figure):
    """A notebook draws a plain figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        self.savefig(stream := io.BytesIO(), format="png", dpi=110)
        return stream.getvalue()


def panels(count: int) -> tuple[Figure, list[Axes]]:
    """A figure with up to four panels, in the style of every report."""
    rows, columns = (2, 2) if count == 4 else (1, count)
    figure = _SelfShowing(figsize=(4.4 * columns, 3.6 * rows), layout="constrained")
    found = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in found:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, found


def draw(report: Report) -> Figure:
    """The slowest laws, again on a log scale if they span many orders, and survival from them and from the start."""
    laws = {
        "QSD" if len(report.qsds) == 1 else f"QSD {number}": qsd.quantity("distribution").rough_logs()
        for number, qsd in enumerate(report.qsds[:_MOST_LAWS], start=1)
    }
    needs_logs = any(logs[np.isfinite(logs)].min() < math.log(1e-8) for logs in laws.values())
    mixes = bool(report.mixing and report.mixing.true_steps)
    horizon = _horizon(report)
    figure, (first, *middle) = panels(1 + needs_logs + mixes + bool(horizon))
    if report.mixing and mixes:
        draw_mixing(middle.pop(), report.mixing)
    if horizon:
        _survival(middle.pop(), report, horizon)
    states = report.chain.live_states
    if laws:
        draw_by_state(first, states, {name: np.exp(logs) for name, logs in laws.items()}, "probability", bars=True)
        is_stationary = all(qsd.decay_rate == 0 for qsd in report.qsds) and not report.chain.branches
        first.set(title="Stationary law" if is_stationary else "Quasi-stationary distribution")
    else:
        say(first, "no QSD")
    for axes in middle:
        draw_by_state(
            axes, states, {name: logs / math.log(10) for name, logs in laws.items()}, "log₁₀ probability", bars=False
        )
        axes.set(title="The same, on a log scale")
    return figure


def draw_mixing(axes: Axes, found: Mixing) -> None:
    """The true distance and each bound, on a log scale of steps because bounds can be many orders apart."""
    bounds = {name: bound for name, bound in found.bounds.items() if bound.steps and bound.m}
    log_unit, tolerance = _log10(found.h or 1), float(found.tolerance)
    steps, distances = found.curve
    axes.plot([_log10(n) + log_unit for n in steps[1:]], distances[1:], "k", label="true distance")
    for number, (name, bound) in enumerate(bounds.items()):
        m, blocks = bound.m or 1, (bound.steps or 1) // (bound.m or 1)
        doublings = range(0, blocks.bit_length(), 1 + blocks.bit_length() // 100)
        counts = sorted({0, *(max(1, blocks * k // 200) for k in range(1, 201)), *(2**k for k in doublings)})
        gap = 1 - exact(bound.rho)
        log_rho = mpmath.log1p(-mpmath.mpf(int(gap.numerator)) / int(gap.denominator))
        logs = [math.log(bound.B) + (float(k * log_rho) if k else 0) for k in counts]
        values = np.exp(np.clip(logs, math.log(tolerance / 100), 0))
        places = [_log10(max(k * m, min(m, steps[1]))) + log_unit for k in counts]
        axes.plot(places, values, drawstyle="steps-post", color=f"C{number}", linewidth=1.2, label=TITLES[name])
    axes.axhline(tolerance, color="grey", linewidth=0.8, linestyle=":")
    axes.set(
        yscale="log", ylim=(tolerance / 30, 2), title="Distance from the QSD", ylabel="total variation, worst start"
    )
    axes.set_xlabel(f"log₁₀ {'steps' if found.h is None else 'time'}")
    axes.legend(frameon=False, fontsize="small", loc="lower left", bbox_to_anchor=(0, 0.2))


def _log10(value: Any) -> float:
    return math.log10(int(value.numerator)) - math.log10(int(value.denominator))


def say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, ha="center", va="center", transform=axes.transAxes)
    axes.set_axis_off()


def _name(label: Any) -> str:
    text = printable(label)
    return (text if len(text) <= 16 else text[:15] + "…").replace("$", r"\$")


def _as_map(axes: Axes, states: Labels, values: Floats, quantity: str) -> bool:
    """Draw a heat map if the labels are pairs of whole numbers that fill much of a rectangle."""
    if not all(isinstance(label, tuple) and [type(part) for part in label] == [int, int] for label in states):
        return False
    points = np.array(list(states), dtype=float)
    low, high = points.min(axis=0), points.max(axis=0)
    if np.prod(high - low + 1) > 10 * len(points):
        return False
    image = np.full((high - low + 1).astype(int), np.nan)
    image[tuple((points - low).astype(int).T)] = values
    extent = (low[0] - 0.5, high[0] + 0.5, low[1] - 0.5, high[1] + 0.5)
    axes.figure.colorbar(axes.imshow(image.T, origin="lower", extent=extent, aspect="auto"), ax=axes, label=quantity)
    axes.set(xlabel="first coordinate", ylabel="second coordinate")
    return True


def draw_by_state(axes: Axes, states: Labels, series: dict[str, Floats], quantity: str, bars: bool) -> None:
    if len(series) == 1 and len(states) > _MOST_BARS and _as_map(axes, states, next(iter(series.values())), quantity):
        return
    places, width = np.arange(len(states)), 0.8 / len(series)
    is_few = len(states) <= _MOST_BARS
    is_numeric = not is_few and all(isinstance(label, int) and abs(label) < 2**53 for label in states)
    x = np.array(list(states)) if is_numeric else places
    order = np.argsort(x)
    for number, (name, values) in enumerate(series.items()):
        if bars and is_few:
            axes.bar(places - 0.4 + (number + 0.5) * width, values, width, label=name)
        else:
            axes.plot(x[order], values[order], marker="o" if is_few else None, markersize=4, label=name)
    if not is_numeric:
        axes.xaxis.set_major_locator(MaxNLocator(15 if is_few else 6, integer=True, min_n_ticks=1))
        axes.xaxis.set_major_formatter(
            FuncFormatter(lambda p, _: _name(states[int(p)]) if 0 <= p < len(states) else "")
        )
        if any(len(_name(label)) > 3 for label in states[:_MOST_BARS]):
            axes.tick_params(axis="x", labelrotation=60)
    axes.set(xlabel="state", ylabel=quantity)
    if len(series) > 1:
        axes.legend(frameon=False)


def _horizon(report: Report) -> Any:
    """How far the survival curves run, or 0 if nothing decays."""
    spans = [_LIFETIMES / abs(mpmath.mpf(qsd.decay_rate)) for qsd in report.qsds[:_MOST_LAWS] if qsd.decay_rate != 0]
    if report.from_start and report.from_start.mean_time < math.inf:
        spans.append(2 * mpmath.mpf(report.from_start.mean_time))
    if not report.qsds:
        spans.append(mpmath.mpf(len(report.chain.live)))
    return max(spans, default=0)


def _survival(axes: Axes, report: Report, horizon: Any) -> None:
    """Time is in units of a power of ten near the horizon, which may be past the range of floats."""
    chain = report.chain
    dying = [(number, qsd) for number, qsd in enumerate(report.qsds[:_MOST_LAWS], start=1) if qsd.decay_rate != 0]
    power = int(mpmath.floor(mpmath.log10(horizon)))
    unit = mpmath.mpf(10) ** (power if abs(power) > 3 and (power > 0 or not chain.is_discrete) else 0)
    times = np.linspace(0, float(horizon / unit), 81)
    is_stepped = chain.is_discrete and unit == 1
    times = np.unique(np.ceil(times)) if is_stepped else times
    style: dict[str, Any] = {"drawstyle": "steps-post"} if is_stepped and len(times) < 40 else {}
    for number, qsd in dying:
        rate = float(np.clip(float(qsd.decay_rate * unit), -1e300, 1e300))
        label = "from the QSD" if len(report.qsds) == 1 else f"from QSD {number}"
        axes.plot(times, np.exp(np.minimum(-rate * times, 700)), color=f"C{number - 1}", label=label, **style)
    if report.start is not None or not report.qsds:
        _from_start(axes, report, times, unit, style)
    name = "steps" if chain.is_discrete else "time"
    axes.set(title="Survival", xlabel=name if unit == 1 else f"{name} / $10^{{{power}}}$")
    axes.set(ylabel="expected mass" if chain.branches else "probability of being alive", ylim=(0, None))
    axes.legend(frameon=False)


def _from_start(axes: Axes, report: Report, times: Floats, unit: Any, style: dict[str, Any]) -> None:
    chain, start = report.chain, report.start
    label = f"from state {_name(start)}" if chain.states.find(start) is not None else "from the start"
    if start is None:
        start, label = np.ones(len(chain.live)), "from the uniform law"
    moments = [exact(time) * exact(unit) for time in times]
    try:
        found = fast.evolve(chain, start, [moment // 1 for moment in moments] if chain.is_discrete else moments)
    except YaglomError:
        axes.plot([], [], " ", label=f"{label}: past the limits of evolve")
        return
    axes.plot(times, np.exp(np.minimum(found.log_survival, 700)), "k--", label=label, **style)
