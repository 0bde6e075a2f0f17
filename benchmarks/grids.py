"""Diffusions and kernels in two and three dimensions, beside the textbook's staircase grid."""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigs
from timing import row, spell, table, timed

from yaglom import Ball, Box, Diffusion, GaussianBoxKernel, GaussianKernel, ProductKernel, Region, fast

PLANE = {
    "Unit disc": (Ball(), 5.783185962946784),
    "L of three unit squares": (Region([(-1, 1), (-1, 1)], level="max(-x, -y)"), 9.6397238440219),
}
SPACE = {"Unit cube": (Box([(0, 1)] * 3), 3 * math.pi**2), "Unit ball": (Ball(3), math.pi**2)}
STAIRCASE_CELLS = 512


def staircase(domain, cells):
    """The five-point Laplacian on the nodes inside, by shift and invert."""
    line = np.linspace(-1, 1, cells + 1)
    inside = np.flatnonzero(domain.contains(np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)))
    second = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(cells + 1, cells + 1))
    laplacian = sparse.kronsum(second, second, format="csr")[inside][:, inside] * (cells / 2) ** 2
    return eigs(laplacian.tocsc(), 1, sigma=0, return_eigenvectors=False)[0].real, len(inside)


def report(name, method, seconds, points, error, estimate=""):
    row(name, method, f"{points:,}", spell(seconds), f"{abs(error):.0e}", estimate)


table("Laplacian's least eigenvalue", "Method", "Points", "Time", "Absolute error", "Its estimate")
for name, (domain, truth) in (PLANE | SPACE).items():
    seconds, found = timed(lambda domain=domain: fast.qsd(Diffusion(domain)), 1)
    estimate = f"{found.discretisation_error * truth:.0e}"
    report(name, "`fast.qsd`", seconds, len(found.points), 2 * found.decay_rate - truth, estimate)
    if name in PLANE:
        seconds, (value, points) = timed(lambda domain=domain: staircase(domain, STAIRCASE_CELLS), 1)
        report(name, "Five points, `eigs`", seconds, points, value - truth)

line = GaussianKernel("x/2", 1, (-4, 4))
table("QSD of an autoregression in [-4, 4] on each axis", "Points", "Time", "Relative error", "Its estimate")
for dim in (2, 3):
    coupled = GaussianBoxKernel(["y/2", "x/2", "z/2"][:dim], 1, [(-4, 4)] * dim)
    for kernel in (ProductKernel([line] * dim), coupled):
        seconds, found = timed(lambda kernel=kernel: fast.qsd(kernel), 1)
        error = abs(found.decay_rate / (dim * fast.qsd(line).decay_rate) - 1)
        name = f"`{type(kernel).__name__}`, {dim} dimensions"
        row(name, f"{len(found.points):,}", spell(seconds), f"{error:.0e}", f"{found.discretisation_error:.0e}")
