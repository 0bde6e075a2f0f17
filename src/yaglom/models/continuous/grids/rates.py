"""The rates of a diffusion's chain on one grid. All are positive, whatever the drift."""

from typing import Any

import numpy as np
from scipy import sparse, special

from yaglom.models.continuous.grids.averages import segment_means
from yaglom.models.continuous.grids.layouts import Arms, Grid
from yaglom.models.continuous.grids.poles import Slopes
from yaglom.models.entries import Floats, Mask
from yaglom.models.fields import Field
lazy from yaglom.models.diffusions import Diffusion

# A step against more drift than this would have a rate under the range of floats. Such a grid is far too coarse anyway.
_STEEPEST = 500
_SWEEPS = 100


class Rates:
    """Shortley and Weller's unequal arms, with Scharfetter and Gummel's exponential fitting.

    The drift is integrated along each arm, so one that comes from a potential gives barriers of the exact height.
    `jumps` has a last row and column for the boundary. `is_rough` tells that a coefficient has a jump or a kink.
    """

    def __init__(self, model: Diffusion, grid: Grid) -> None:
        self.grid, self.points, self.is_rough = grid, grid.points, False
        size, diffusivity = len(grid), model.sigma**2 / 2
        rates, returns, targets, self.peclet = [], [], [], np.zeros(size)
        for axis, pair in enumerate(grid.arms):
            spans = (pair[1].ends - pair[0].ends) / 2
            has_pole = model.drift.constant is None and any(
                self._slopes(model, axis, arm, arm.targets < 0).have_pole() for arm in pair
            )
            self.is_rough |= has_pole
            for arm, (drift, is_rough) in zip(pair, self._drifts(model.drift, axis), strict=True):
                steps = arm.ends - self.points[:, axis]
                uphill = -drift * steps / diffusivity
                plain = diffusivity / (np.abs(steps) * spans)
                rates.append(plain / special.exprel(uphill.clip(max=_STEEPEST)))
                if has_pole:
                    for chosen, is_last in ((arm.targets < 0, True), ((arm.targets >= 0) & ~is_rough, False)):
                        logs = self._slopes(model, axis, arm, chosen).log_scale(is_last)
                        rates[-1][chosen] = plain[chosen] * np.exp(-logs.clip(-np.log(_STEEPEST), _STEEPEST))
                returns.append(plain / special.exprel((-uphill).clip(max=_STEEPEST)))
                targets.append(arm.targets % (size + 1))
                self.peclet = np.maximum(self.peclet, np.abs(uphill))
        links = (np.tile(np.arange(size), len(rates)), np.concatenate(targets))
        self.jumps: Any = sparse.csr_array((np.concatenate(rates), links), shape=(size + 1, size + 1))
        self._inflows = sparse.csr_array((np.concatenate(returns), links), shape=(size, size + 1))[:, :size]
        self.kill, self.branch = self._on_cells(model.kill), self._on_cells(model.branch)

    def mended(self, density: Floats) -> Floats:
        """Unequal arms suit the backward equation, so beside them the chain's mass misses the density by some per cent.

        Jacobi sweeps on the forward equation, with the same change in time, mend that. They leave the rest alone.
        """
        volumes, outflows = self.grid.volumes, self.jumps.sum(axis=1)[:-1]
        change = (np.append(density * volumes, 0) @ self.jumps)[:-1] / volumes - outflows * density
        for _ in range(_SWEEPS):
            density = 0.1 * density + 0.9 * (self._inflows @ density - change) / outflows
        return density

    def _slopes(self, model: Diffusion, axis: int, arm: Arms, chosen: Mask) -> Slopes:
        def pull(spots: Floats) -> Floats:
            # On a very short arm, rounding may put a spot on the pole itself.
            values = model.drift.unchecked(spots)[:, axis]
            return np.where(np.isfinite(values), values, 0) / (model.sigma**2 / 2)

        return Slopes(pull, self.points[chosen], axis, arm.ends[chosen])

    def _drifts(self, drift: Field, axis: int) -> list[Any]:
        """The mean drift along the arms that go down and up, and where it is rough. Each link is integrated once."""
        if drift.constant is not None:
            return [(drift.constant[axis], False)] * 2
        (down, up), points = self.grid.arms[axis], self.points
        loose = np.flatnonzero(down.targets < 0)
        lows, highs = np.append(points[:, axis], down.ends[loose]), np.append(up.ends, points[loose, axis])
        through = np.concatenate([points, points[loose]])
        means, is_rough = segment_means(lambda spots: drift.on(spots)[:, axis], through, axis, lows, highs)
        self.is_rough |= bool(is_rough.any())
        below = down.targets.copy()
        below[loose] = np.arange(len(points), len(means))
        return [(means[side], is_rough[side]) for side in (below, np.arange(len(points)))]

    def _on_cells(self, rate: Field) -> Floats:
        """The rate at each node. In a cell where it jumps, its mean across the jump."""
        at_nodes = rate.on(self.points, least=0)
        if len(self.grid.breaks.places) and rate.constant is None:
            return self._on_half_cells(rate)
        values = at_nodes.copy()
        for axis, pair in enumerate(self.grid.arms if rate.constant is None else ()):
            lows, highs = ((arm.ends + self.points[:, axis]) / 2 for arm in pair)
            means, is_rough = segment_means(lambda spots: rate.on(spots, least=0), self.points, axis, lows, highs)
            self.is_rough |= bool(is_rough.any())
            is_better = is_rough & (np.abs(means - at_nodes) > np.abs(values - at_nodes))
            values = np.where(is_better | (rate.dim == 1), means, values)
        return values

    def _on_half_cells(self, rate: Field) -> Floats:
        """A node at a break has a jump between the two halves of its cell, and none within either."""
        x, total = self.points[:, 0], np.zeros(len(self.points))
        for arm in self.grid.arms[0]:
            lows, highs = np.sort([x, (x + arm.ends) / 2], axis=0)
            means, is_rough = segment_means(lambda spots: rate.on(spots, least=0), self.points, 0, lows, highs)
            self.is_rough |= bool(is_rough.any())
            total += means * np.abs(arm.ends - x) / 2
        return total / self.grid.volumes
