"""A picture of a tuning: sensitivity matrices and the Pareto front."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from yaglom.analysis.plots import panels
from yaglom.analysis.tuning.fronts import needs_logarithms
from yaglom.analysis.tuning.measuring import Measurements
from yaglom.analysis.tuning.reports import Marked, Tuning
from yaglom.models.display import printable
from yaglom.models.entries import Floats

_MOST_WRITTEN_COLUMNS = 8


def draw(report: Tuning) -> Figure:
    drawings: list[Callable[[Axes], None]] = []
    found, measured = report.sensitivity, report.measured
    if measured is not None:
        drawings.append(lambda axes: _before_and_after(axes, measured, report.target))
        drawings += [lambda axes: _measured_slopes(axes, measured)] * bool(measured.slopes)
    if found is not None and found.matrix.size and (measured is None or found.matrix.any()):
        rows = [f"{row} ({report.row_mark(row)})" for row in found.rows]
        title = "Sensitivity of the bounds\nd log(bound) / d log(parameter)"
        drawings.append(lambda axes: _matrix(axes, found.matrix, rows, found.coordinates, title))
    drawings += [lambda axes: _front(axes, report)] * bool(report.front)
    figure, places = panels(max(len(drawings), 1))
    for drawing, axes in zip(drawings, places, strict=False):
        drawing(axes)
    if not drawings:
        places[0].set_axis_off()
        said = "no feasible parameters" if report.best is None else "no positive parameter is tuned"
        places[0].text(0.5, 0.5, said, ha="center", va="center")
    return figure


def _plain(text: str) -> str:
    """A dollar sign would start matplotlib's mathematics."""
    return printable(text).replace("$", r"\$")


def _matrix(
    axes: Axes, matrix: Floats, rows: Sequence[str], columns: Sequence[str], title: str, clear: Any = True
) -> None:
    """Colours follow asinh, so that one steep slope does not wash out the rest. Unclear entries stay white."""
    clear = np.broadcast_to(clear, matrix.shape)
    shades = np.arcsinh(2 * matrix) * clear
    reach = max(np.abs(shades).max(), 1.0)
    axes.imshow(shades, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
    axes.set_xticks(range(len(columns)), map(_plain, columns), rotation=30, ha="right", fontsize=9)
    axes.set_yticks(range(len(rows)), map(_plain, rows), fontsize=9)
    axes.set_title(title, fontsize=10)
    for (i, j), slope in np.ndenumerate(matrix):
        colour = "0.6" if not clear[i, j] else "white" if abs(shades[i, j]) > 0.6 * reach else "black"
        text = "0" if abs(slope) < 0.005 else f"{slope:.2f}" if abs(slope) < 10 else f"{slope:.3g}"
        size = 8 * min(1, _MOST_WRITTEN_COLUMNS / 1.5 / len(columns), 14 / len(rows))
        axes.text(j, i, text, ha="center", va="center", color=colour, fontsize=size)


def _measured_slopes(axes: Axes, found: Measurements) -> None:
    rows = [name for name, record in found.records.items() if record.mean] or list(found.records)
    slopes = [[by_record[name] for by_record in found.slopes.values()] for name in rows]
    sizes = np.array([[abs(found.records[name].mean) or 1] for name in rows])
    matrix = np.array([[slope.mean for slope in row] for row in slopes]) / sizes
    clear = [[bool(slope.clear_sign(2)) for slope in row] for row in slopes]
    _matrix(
        axes, matrix, rows, list(found.slopes), "Measured relative slopes\ngrey: within 2 standard errors of 0", clear
    )


def _before_and_after(axes: Axes, found: Measurements, target: str) -> None:
    shown = {"start": found.at_start[target]} if found.at_start else {}
    shown["chosen"] = found.records[target]
    means, errors = zip(*((record.mean, 2 * record.standard_error) for record in shown.values()), strict=True)
    axes.bar(list(shown), means, 0.5, yerr=errors, capsize=4, color=["0.7", "C0"][-len(shown) :])
    axes.set_title("On fresh seeds\n± 2 standard errors", fontsize=10)
    axes.set_ylabel(_plain(f"{target} (measured)"))


def _front(axes: Axes, report: Tuning) -> None:
    """A third quantity is the colour. Any further ones are not drawn."""
    front, names = report.front, report.traded[:3]

    def height(bound: Marked) -> float:
        return float(min(max(bound.value, -(10**250)), 10**250))

    columns = [np.array([height(choice.quantities[name]) for choice in front]) for name in names]
    labels = [f"{name} ({front[0].quantities[name].mark})" for name in names]
    if len(names) == 2:
        axes.plot(*columns, "o", markersize=4)
    else:
        norm = LogNorm() if needs_logarithms(columns[2]) else None
        axes.figure.colorbar(
            axes.scatter(columns[0], columns[1], c=columns[2], s=20, norm=norm), ax=axes, label=labels[2]
        )
    if chosen := report.quantities:
        axes.plot(*(height(chosen[name]) for name in names[:2]), "*", color="C3", markersize=13, label="chosen")
        axes.legend(frameon=False)
    scales = ["log" if needs_logarithms(column) else "linear" for column in columns]
    axes.set(xlabel=labels[0], ylabel=labels[1], xscale=scales[0], yscale=scales[1])
    axes.set_title("Pareto front\namong the points tried", fontsize=10)
