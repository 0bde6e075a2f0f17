"""Time ten digits of a run length beside the textbook route to six, and print Markdown tables."""

import numpy as np
from scipy import special, stats
from scipy.optimize import brentq
from timing import row, spell, table, timed

from yaglom import GaussianKernel, Kernel, fast


def cell_run_length(slope, shift, sd, low, high, holds, cells):
    """Brook and Evans' chain, from zero. A held end is the middle of the first cell, as in their paper."""
    width = (high - low) / (cells - 0.5 * holds)
    middles = low + width * (np.arange(cells) + 0.5 * (not holds))
    edges = np.append(-np.inf if holds else low, middles + width / 2)
    matrix = np.diff(special.ndtr((edges - (slope * middles + shift)[:, None]) / sd))
    return np.linalg.solve(np.eye(cells) - matrix, np.ones(cells))[np.abs(middles).argmin()]


def cells_for_six_digits(chart, truth):
    """The fewest on a ladder that grows by a half. Knowing the truth spares the textbook route its last refinement."""
    cells = 25
    while abs(cell_run_length(*chart, cells) / truth - 1) > 1e-6:
        cells = cells * 3 // 2 | 1
    return cells


def run_length(slope, shift, sd, low, high, holds):
    kernel = GaussianKernel(lambda x: slope * x + shift, sd, (low, high), lower="hold" if holds else "kill")
    return fast.absorption(kernel, start=0)


def main():
    table("Run length from zero", "Cells for 6 digits", "Their last solve", "yaglom", "Ratio", "Estimated error")
    for name, chart in {
        "CUSUM, k=0.5, h=4": (1, -0.5, 1, 0, 4, True),
        "CUSUM, k=0.25, h=8, shift 0.1": (1, -0.15, 1, 0, 8, True),
        "EWMA, λ=0.5": (0.5, 0, 0.5, -1.773, 1.773, False),
        "EWMA, λ=0.1": (0.9, 0, 0.1, -0.6456, 0.6456, False),
    }.items():
        ours, found = timed(lambda chart=chart: run_length(*chart), 30)
        cells = cells_for_six_digits(chart, found.mean_time)
        theirs, _ = timed(lambda chart=chart, cells=cells: cell_run_length(*chart, cells), 2)
        row(name, cells, spell(theirs), spell(ours), f"{theirs / ours:.0f}×", f"{found.discretisation_error:.0e}")

    table("Job", "Time")
    for name, job in {
        "The limit of a CUSUM for a run length of 1000": lambda: brentq(
            lambda h: run_length(1, -0.5, 1, 0, h, True).log_mean_time - np.log(1000), 1, 20
        ),
        "QSD of a CUSUM, h=4": lambda: fast.qsd(GaussianKernel("x - 0.5", 1, (0, 4), "hold")),
        "QSD of a CUSUM, h=90": lambda: fast.qsd(GaussianKernel("x - 0.5", 1, (0, 90), "hold")),
        "The same, h=4, with Student's t": lambda: fast.qsd(Kernel(lambda x: stats.t(3, x - 0.5), (0, 4), "hold")),
        "The same, with Laplace noise": lambda: fast.qsd(Kernel(lambda x: stats.laplace(x - 0.5), (0, 4), "hold")),
        "A walk across 500 standard deviations": lambda: fast.qsd(GaussianKernel("x", 1, (0, 500))),
    }.items():
        row(name, spell(timed(job, 3)[0]))


if __name__ == "__main__":
    main()
