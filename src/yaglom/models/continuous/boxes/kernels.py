"""Kernels whose coordinates are coupled, by Nyström's method on a tensor Gauss–Legendre rule."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from yaglom.models.continuous import panels
from yaglom.models.continuous.boxes import tensors
from yaglom.models.continuous.boxes.steps import BoxStep, GaussianBoxStep, GivenBoxStep, log_complement
from yaglom.models.continuous.extrapolation import Scheme
from yaglom.models.continuous.meshes import Continuum, Measure, Mesh, crossings, pieces, read_tolerance
from yaglom.models.continuous.results import ContinuousLaw
from yaglom.models.continuous.spikes import hidden_share
from yaglom.models.domains import Box
from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.errors import AccuracyError, InputError, SizeError
from yaglom.models.fields import Field, spell_point

# The density's integral from a few starts is first taken with rules far finer than a mesh can have.
_TRIAL_ORDERS = {2: (150, 200), 3: (34, 40)}
_TRIAL_STARTS = np.array([1e-6, 0.41, 1 - 1e-6])
_TRIAL_ENDS = np.array([0.23, 0.52, 0.81])
# The first mesh gets the integrals to this, along each axis.
_FIRST_ERROR = {2: 1e-3, 3: 3e-3}
_GROWTH = {2: 1.25, 3: 1.15}
# How far rounding moves 1 less the sum of a row.
_ROUNDING = 2e-15


class BoxKernel(Continuum):
    """A chain in discrete time on a box in two or three dimensions. A step from x has the density `density(x, y)` at y.

    That is a function of two points, or a formula in x1, x2, … and y1, y2, …. A step out of `bounds` dies. `leave` is
    the probability of that from x; without it, it is 1 less the integral, which serves only for short lifetimes. `kill`
    is a probability of dying before each step. `tolerance` is the relative discretisation error to refine to.
    """

    time = "discrete"

    def __init__(self, density: Any, bounds: Any, *, leave: Any = None, kill: Any = 0, tolerance: Any = None) -> None:
        self.box = _read_box(bounds)
        self.dim, self.tolerance = self.box.dim, read_tolerance(tolerance)
        self.step = density if isinstance(density, BoxStep) else GivenBoxStep(density, leave, self.dim)
        self.kill = Field.read(kill, "kill", self.dim)

    def holds(self, points: Floats) -> Mask:
        return self.box.level(points) >= 0

    def meshes(self, starts: Floats) -> Iterator[Mesh]:
        trial = _Trial(self)
        ladder = itertools.accumulate(itertools.repeat(_GROWTH[self.dim]), _grown, initial=trial.first_orders())
        chosen = list(tensors.fitting((orders, orders.tolist()) for orders in ladder))
        # One rule may be right by luck, so the two finest are judged, unless the first is too coarse to count.
        error = max(trial.death_error(orders) for orders, _ in chosen[1:][-2:])
        if error > (tolerance := self.tolerance or tensors.LEAST_TOLERANCE):
            raise AccuracyError(
                f"the chance of dying has a jump or a spike that no mesh of the box resolves to {tolerance:g}: "
                f"its integral is still off by {error:.1e}"
            )
        return (BoxMesh(self, orders, scheme, trial) for orders, scheme in chosen)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self.box!r}>"


class GaussianBoxKernel(BoxKernel):
    """A `BoxKernel` whose step is normal, with independent coordinates. It leaves with the probability of its tails.

    `mean` and `sd` are lists of numbers or formulas in x, y, z, or functions of a point. One `sd` may serve every axis.
    """

    def __init__(self, mean: Any, sd: Any, bounds: Any, *, kill: Any = 0, tolerance: Any = None) -> None:
        box = _read_box(bounds)
        super().__init__(GaussianBoxStep(mean, sd, box.bounds), box, kill=kill, tolerance=tolerance)


def _read_box(bounds: Any) -> Box:
    box = bounds if isinstance(bounds, Box) else Box(bounds)
    if box.dim == 1:
        raise InputError("bounds must have two or three axes; on an interval, use Kernel or GaussianKernel")
    if box.dim > 3:
        raise SizeError(f"a kernel in {box.dim} dimensions is past the limit of 3")
    if not np.isfinite(box.bounds).all():
        raise InputError(f"bounds: {box!r} is unbounded; give bounds that are seldom passed")
    return box


def _grown(orders: Indices, growth: float) -> Indices:
    return np.maximum(orders + 2, (orders * growth).astype(int))


class _Trial:
    """The mass that stays in the box from a few starts. It shows a wrong density before any mesh is built."""

    def __init__(self, kernel: BoxKernel) -> None:
        self.step, self.bounds, self.dim = kernel.step, kernel.box.bounds, kernel.dim
        self.kill, fields = kernel.kill, [kernel.kill, *kernel.step.shapers]
        lines = [panels.quadrature(side, _TRIAL_ORDERS[self.dim][1])[0] for side in self.bounds]
        self.hidden = sum(hidden_share(field, lines, kernel.holds, kernel.tolerance) for field in fields)
        self.starts = crossings([low + (high - low) * _TRIAL_STARTS for low, high in self.bounds])
        rough, self.masses = (self._masses([order] * self.dim) for order in _TRIAL_ORDERS[self.dim])
        self.doubt = float(np.abs(rough - self.masses).max())
        leaving = self.step.log_leaving(self.starts)
        excess = (self.masses - 1).clip(0) if leaving is None else self.masses - 1 + np.exp(leaving)
        # A Gaussian step is right by construction, so any mismatch there is one that the rule cannot resolve.
        if isinstance(self.step, GaussianBoxStep):
            self.masses = self.masses - excess
        elif np.abs(excess).max() > 10 * self.doubt + 1e-11:
            row = np.abs(excess).argmax()
            cause = "which is above 1" if leaving is None else f"but leave is {np.exp(leaving[row]):.10g}"
            raise InputError(
                f"from x = {spell_point(self.starts[row])} the density integrates to {self.masses[row]:.12g} "
                f"over the box, {cause}" + "; they must add up to 1" * (leaving is not None)
            )
        if not self.masses.max() > 0 and not isinstance(self.step, GaussianBoxStep):
            raise InputError("the density is 0 wherever it was tried; is it too narrow for the box, or outside it?")

    def _masses(self, orders: Any) -> Floats:
        nodes, weights = tensors.gauss_rule(self.bounds, orders)
        with np.errstate(under="ignore"):
            parts = pieces(self.starts, len(nodes))
            return np.concatenate([(np.exp(self.step.log_density(x, nodes)) * weights).sum(axis=1) for x in parts])

    def error(self, orders: Any) -> float:
        return float(np.abs(self._masses(orders) - self.masses).max())

    def _deaths(self, orders: Any) -> float:
        nodes, weights = tensors.gauss_rule(self.bounds, orders)
        killing, leaving = self.kill.on(nodes, least=0, most=1), self.step.log_leaving(nodes)
        with np.errstate(under="ignore"):
            return float(weights @ (killing + (1 - killing) * (0 if leaving is None else np.exp(leaving))))

    @cached_property
    def _all_deaths(self) -> float:
        return self._deaths([_TRIAL_ORDERS[self.dim][1]] * self.dim)

    def death_error(self, orders: Any) -> float:
        """In the integral of the chance of dying, relatively. Two meshes that both miss a patch would agree."""
        return abs(self._deaths(orders) / self._all_deaths - 1) if self._all_deaths > 1e-280 else 0.0

    def _arrivals(self, orders: Any) -> Floats:
        nodes, weights = tensors.gauss_rule(self.bounds, orders)
        ends = self.bounds[:, 0] + np.diff(self.bounds)[:, 0] * _TRIAL_ENDS[:, None]
        with np.errstate(under="ignore"):
            return weights @ np.exp(self.step.log_density(nodes, ends))

    @cached_property
    def _all_arrivals(self) -> Floats:
        return self._arrivals([_TRIAL_ORDERS[self.dim][1]] * self.dim)

    def arrival_error(self, orders: Any) -> float:
        """The same for the density at a few ends, over all starts. It shows a patch from which steps go elsewhere."""
        return float(np.abs(self._arrivals(orders) - self._all_arrivals).max() / max(self._all_arrivals.max(), 1e-3))

    def first_orders(self) -> Indices:
        finest, allowed = _TRIAL_ORDERS[self.dim][0], _FIRST_ERROR[self.dim] * self.masses.max()
        orders = np.full(self.dim, 6)
        for axis in range(self.dim):
            while orders[axis] < finest and self.error(np.where(np.arange(self.dim) == axis, orders, finest)) > allowed:
                orders[axis] = _grown(orders, _GROWTH[self.dim])[axis]
        return orders


class BoxMesh(tensors.TensorMesh):
    def __init__(self, kernel: BoxKernel, orders: Indices, scheme: Scheme, trial: _Trial) -> None:
        self.kernel, self.orders, self.scheme, self.bounds = kernel, orders, scheme, kernel.box.bounds
        self.points, weights = tensors.gauss_rule(kernel.box.bounds, orders)
        self.probes, self._log_weights = tensors.box_probes(kernel.box.bounds), np.log(weights)
        self.assemble()
        if kernel.step.log_leaving(self.probes) is None:
            self._allow_for_subtraction(trial.error(orders))
        self.defect += trial.death_error(orders) + trial.arrival_error(orders) + trial.hidden
        self.scheme = replace(scheme, tolerance=max(scheme.tolerance, 10 * trial.hidden))

    def _allow_for_subtraction(self, row_error: float) -> None:
        """An error in 1 less a row's sum is made at every step of a lifetime."""
        size, jumps = len(self.points), self.chain.entries.jumps
        jumps = jumps if self.chain.entries.is_dense else jumps.toarray()
        outflows = jumps[:size].sum(axis=1) + self.kernel.kill.on(self.points)
        longest = np.abs(np.linalg.solve(np.diag(outflows + _ROUNDING) - jumps[:size, :size], np.ones(size))).max()
        tolerance = self.kernel.tolerance or self.scheme.tolerance
        if _ROUNDING * longest > tolerance and row_error < max(0.5 / longest, 100 * _ROUNDING):
            raise AccuracyError(
                f"a lifetime is about {longest:.0e} steps or more, and 1 less the density's integral cannot give that "
                f"to {tolerance:g}; give the probability of stepping out of the box as leave="
            )
        self.defect += (_ROUNDING + row_error) * longest

    def log_rows(self, points: Floats) -> Floats:
        inside = self.kernel.step.log_density(points, self.points) + self._log_weights
        leaving = self.kernel.step.log_leaving(points)
        with np.errstate(divide="ignore", under="ignore"):
            if leaving is None:
                leaving = np.log(np.maximum(1 - np.exp(inside).sum(axis=1), _ROUNDING / 100))
            killing = np.log(self.kernel.kill.on(points, least=0, most=1))
        return np.column_stack([np.column_stack([inside, leaving]) + log_complement(killing)[:, None], killing])

    def density(self, before: Measure, points: Floats) -> Floats:
        weights = before.weights * (1 - self.kernel.kill.on(before.points))
        survival = self.place(before)[: len(self.points)].sum()
        with np.errstate(under="ignore"):
            parts = pieces(points, len(weights))
            return (
                np.concatenate([weights @ np.exp(self.kernel.step.log_density(before.points, y)) for y in parts])
                / survival
            )

    def spread(self, law: Any) -> Measure:
        """Another kernel's nodes may be too far apart for this one's functions, so its density is integrated anew."""
        source = law.ladder.finest.mesh if isinstance(law, ContinuousLaw) else None
        if not isinstance(source, tensors.TensorMesh) or not source.has_density:
            return super().spread(law)
        nodes, weights = tensors.gauss_rule(source.bounds, np.maximum(self.orders, source.orders))
        return Measure(nodes, weights * law.density(nodes))
