"""The finer and finer meshes of a diffusion."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from yaglom.models.chain import Chain
from yaglom.models.continuous import panels
from yaglom.models.continuous.extrapolation import Scheme
from yaglom.models.continuous.grids import schemes
from yaglom.models.continuous.grids.features import Features
from yaglom.models.continuous.grids.interpolation import Interpolation
from yaglom.models.continuous.grids.layouts import Grid, Layout, lay_out
from yaglom.models.continuous.grids.rates import Rates
from yaglom.models.continuous.meshes import Measure, Mesh
from yaglom.models.entries import Floats
from yaglom.models.errors import SizeError
lazy from yaglom.models.diffusions import Diffusion


class Effort(NamedTuple):
    """By default, aim at a tolerance until a mesh has `ample` points, and then accept `least` per `ample` points.

    `flat` is the aim in a box and `cut` on other domains. No mesh has more than `most` points. Under
    `spare` points, refinement also goes on for the relative error of small probabilities.
    """

    flat: float
    cut: float
    ample: int
    least: float
    most: int
    spare: int


EFFORTS = {
    1: Effort(1e-10, 1e-10, 30_000, 1e-4, 300_000, 30_000),
    2: Effort(1e-8, 1e-6, 120_000, 2e-3, 1_500_000, 60_000),
    3: Effort(1e-6, 1e-4, 25_000, 5e-3, 300_000, 12_000),
}
# Following the law through time takes a step for each jump, so it costs far more than an eigenvector.
EFFORTS_OVER_TIME = {
    1: Effort(1e-9, 1e-9, 180, 1e-4, 3_000, 700),
    2: Effort(1e-6, 1e-4, 2_000, 5e-3, 150_000, 10_000),
    3: Effort(1e-4, 1e-3, 10_000, 1e-2, 300_000, 10_000),
}
_SMALL_AIMS = {1: 1e-6, 2: 1e-2, 3: 1e-1}
_FIRST_CELLS = {1: 8, 2: 4, 3: 2}
_PROBES_ACROSS = {1: 24, 2: 12, 3: 8}
_BOX_STENCILS = {1: 12, 2: 8, 3: 6}
_STENCILS = {1: 4, 2: 6, 3: 4}
_WORST_ACCEPTED = 0.02
_MOST_PECLET = 10
_STEEP = 8
_MOST_BREAKS_OVER_TIME = 24
_MOST_DECADES = 20


class GridMesh(Mesh):
    delay = 0

    def __init__(self, rates: Rates, probes: Floats, width: float, scheme: Scheme, is_flat: bool, slowed: bool) -> None:
        self.points, self.probes, self.width, self.scheme = rates.points, probes, width, scheme
        grid, jumps, self._volumes = rates.grid, rates.jumps, rates.grid.volumes
        if slowed and not is_flat:
            # A node that almost touches the boundary would set the step of the whole evolution. It holds next to no
            # mass, so slowing its clock adds an error no larger than that of the cut cells.
            totals = jumps.sum(axis=1)[:-1]
            speeds = np.minimum(2 * totals[jumps[:-1, [-1]].toarray()[:, 0] == 0].max() / totals, 1)
            jumps, self._volumes = sparse.diags_array(np.append(speeds, 0)) @ jumps, self._volumes / speeds
        kill, branch = np.append(rates.kill, 0), np.append(rates.branch, 0)
        self.chain = Chain.from_rates(jumps, kill, branch, states=[*range(len(grid)), "boundary"])
        self.rate_scale = float(branch.max())
        self._rates, self._is_flat = rates, is_flat
        count = (_BOX_STENCILS if scheme.name == schemes.BOX.name else _STENCILS)[len(grid.lines)]
        self._interpolation = Interpolation(grid, count)
        # Each estimate of the error asks every mesh the same again.
        self._entered: tuple[Floats, Any] | None = None
        self._at_nodes: tuple[Measure, Floats] | None = None

    def enter(self, points: Floats) -> Any:
        if self._entered is None or not np.array_equal(self._entered[0], points):
            self._entered = points.copy(), self._interpolation.rows(points)
        return self._entered[1]

    def carry(self, points: Floats, logs: Floats) -> Floats:
        """Each row has a scale of its own. Where the vector is too steep for a polynomial, its logarithm is one."""
        rows = self.enter(points).tocoo()
        rows.eliminate_zeros()
        terms, tops, bottoms = logs[rows.col], np.full(len(points), -1e300), np.full(len(points), np.inf)
        np.maximum.at(tops, rows.row, np.where(np.isfinite(terms), terms, -np.inf))
        np.minimum.at(bottoms, rows.row, terms)
        with np.errstate(all="ignore"):
            plain = np.bincount(rows.row, rows.data * np.exp(terms - tops[rows.row]), len(points))
            of_logs = np.bincount(rows.row, rows.data * terms, len(points))
            # A negative sum means a mesh that is too coarse. As 0, it would agree with the next such mesh.
            return np.where((tops - bottoms > _STEEP) & np.isfinite(of_logs), of_logs, np.log(np.abs(plain)) + tops)

    def spread(self, law: Any) -> Measure:
        """Moved onto the nodes once, with a point outside for what falls on the boundary."""
        points, weights = super().spread(law)
        outside = [line[0] for line in self._interpolation.grid.lines]
        return Measure(np.vstack([self.points, outside]), (weights @ self._interpolation.rows(points))[:-1])

    def density(self, before: Measure, points: Floats) -> Floats:
        if self._at_nodes is None or self._at_nodes[0] is not before:
            values = before.weights / self._volumes
            self._at_nodes = before, np.append(values if self._is_flat else self._rates.mended(values), [0, 0])
        return self.enter(points) @ self._at_nodes[1]

    def cdf(self, before: Measure, points: Floats) -> Floats:
        if points.shape[1] > 1:
            return super().cdf(before, points)
        (line,) = self._interpolation.grid.lines
        cuts, places = np.unique(np.append(line, points.clip(line[0], line[-1])), return_inverse=True)
        nodes, weights = panels.quadrature(cuts, 6)
        masses = (weights * self.density(before, nodes[:, None])).reshape(len(cuts) - 1, -1).sum(axis=1)
        return np.append(0, masses.cumsum())[places[len(line) :]]


def grid_meshes(model: Diffusion, starts: Floats, over_time: bool) -> Iterator[Mesh]:
    dim, effort = model.dim, (EFFORTS_OVER_TIME if over_time else EFFORTS)[model.dim]
    layout = lay_out(model.domain)
    _refuse_extreme_scales(model)
    layout = layout.broken_for(model.coefficients, model.tolerance, _MOST_BREAKS_OVER_TIME if over_time else np.inf)
    is_box = layout.is_flat and (dim == 1 or all(len(walls) == 2 for walls in layout.walls))
    cells = layout.cells(round(_FIRST_CELLS[dim] * layout.share ** (-1 / dim)))
    first_size = layout.share * np.prod([counts.sum() for counts in cells], dtype=float)
    probes, is_rough, features = None, False, Features(model, layout)
    for factor in _factors(3 if layout.is_flat else 4):
        if first_size * factor**dim > effort.most:
            break
        if probes is None and features.slip_through([counts * factor for counts in cells]):
            continue
        grid = layout.grid([counts * factor for counts in cells])
        is_coarse = len(grid.lines[0]) < layout.surveyed
        if not len(grid) or (is_coarse and grid.pieces != layout.pieces) or _misses(grid, starts):
            continue
        rates = Rates(model, grid)
        if probes is None:
            probes = _probes(layout)
            _refuse_steep(rates, effort.most)
        is_rough |= rates.is_rough
        scheme = schemes.CUT if is_rough or not layout.is_flat else schemes.BOX if is_box else schemes.CORNERS
        aim = effort.flat if scheme is schemes.BOX else effort.cut
        accepted = min(effort.least * len(grid) / effort.ample, _WORST_ACCEPTED)
        defect = layout.breaks.blur + features.hidden
        scheme = replace(scheme, tolerance=max(aim if len(grid) < effort.ample else accepted, 10 * defect))
        mesh = GridMesh(rates, probes, 1 / factor, scheme, layout.is_flat, over_time)
        mesh.defect, mesh.small_aim = defect, _SMALL_AIMS[dim] if len(grid) < effort.spare else np.inf
        yield mesh
    if probes is None:
        raise SizeError(f"{model.domain!r} or a coefficient has parts too thin for the limit of {effort.most:,} points")


def _factors(first: int) -> Iterator[int]:
    """2, 3, 4, 6, 8, 12, …: slow growth, on which extrapolation is still well conditioned."""
    return (base << power for power in itertools.count() for base in (2, 3) if base << power >= first - 1)


def _misses(grid: Grid, starts: Floats) -> bool:
    """Whether a starting point is in a tip that has no node yet."""
    return len(starts) == 1 and not Interpolation(grid, 4).rows(starts)[:, : len(grid)].count_nonzero()


def _probes(layout: Layout) -> Floats:
    """The nodes of a coarse grid that are a whole cell from the boundary, where corners do not spoil convergence."""
    dim = layout.domain.dim
    for factor in itertools.count(1):
        grid = layout.grid([counts * factor for counts in layout.cells(_PROBES_ACROSS[dim])])
        is_deep = np.all([arm.targets >= 0 for pair in grid.arms for arm in pair], axis=0) | (layout.share == 1)
        if is_deep.sum() >= 4**dim:
            break
    return grid.points[is_deep]


def _refuse_extreme_scales(model: Diffusion) -> None:
    if np.abs(np.log10([model.sigma, *np.diff(model.domain.bounds)[:, 0]])).max() > _MOST_DECADES:
        raise SizeError(
            f"sigma and the domain's sides must be between 1e-{_MOST_DECADES} and 1e{_MOST_DECADES}; rescale"
        )


def _refuse_steep(rates: Rates, most: int) -> None:
    needed = len(rates.points) * min(float(np.median(rates.peclet)) / _MOST_PECLET, 1e50) ** rates.points.shape[1]
    if needed > most:
        raise SizeError(
            f"the drift is so strong beside sigma that a mesh would need over {needed:.0e} points, "
            f"which is past the limit of {most:,}"
        )
