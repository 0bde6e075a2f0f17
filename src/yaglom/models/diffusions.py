"""Brownian motion with drift that branches, and is killed on a boundary or at a rate."""

import copy
from collections.abc import Iterator
from typing import Any, Self

from yaglom.models.continuous.meshes import Continuum, Mesh, read_tolerance
from yaglom.models.domains import Domain, Ellipsoid
from yaglom.models.entries import Floats, Mask
from yaglom.models.errors import InputError, SizeError
from yaglom.models.expressions import read_positive
from yaglom.models.fields import Field
from yaglom.models.rationals import brief
lazy from yaglom.models.continuous.grids.meshes import grid_meshes

_MOST_ELONGATION = 1_000_000


class Diffusion(Continuum):
    """dX = drift(X) dt + sigma dW in `domain`, killed on its boundary and at rate `kill`, branching at rate `branch`.

    `drift`, `kill` and `branch` are constants, formulas in x, y, z (or x1, x2, …), or functions of one point, which
    they get as an array. In up to three dimensions `qsd`, `absorption`, `eigenfunction` and `evolve` take it, and
    refine a mesh until the estimated relative error is under `tolerance`.
    """

    time = "continuous"
    _is_over_time = False

    def __init__(
        self,
        domain: Domain,
        drift: Any = None,
        *,
        sigma: Any = 1,
        kill: Any = 0,
        branch: Any = 0,
        tolerance: Any = None,
    ) -> None:
        if not isinstance(domain, Domain):
            raise InputError(f"domain must be a Ball, Box, Ellipsoid or Region, not {brief(domain)}")
        self.domain, self.dim, self.sigma = domain, domain.dim, read_positive(sigma, "sigma")
        self.drift = Field.read([0] * self.dim if drift is None else drift, "drift", self.dim, self.dim)
        self.kill, self.branch = Field.read(kill, "kill", self.dim), Field.read(branch, "branch", self.dim)
        for rate in (self.kill, self.branch):
            if rate.constant is not None and rate.constant < 0:
                raise InputError(f"{rate.name} is {rate.constant:g}; a rate must be at least 0")
        self.tolerance = read_tolerance(tolerance)

    @property
    def branches(self) -> bool:
        return not self.branch.is_zero

    @property
    def coefficients(self) -> list[Field]:
        """Those that vary."""
        return [field for field in (self.drift, self.kill, self.branch) if field.constant is None]

    def holds(self, points: Floats) -> Mask:
        return self.domain.contains(points)

    def refuse_narrow_qsd(self) -> None:
        """Between semi-axes a ≫ b it is about √(ab) wide, which past the limit is a cell or two of the largest mesh."""
        if isinstance(self.domain, Ellipsoid) and self.domain.axes.max() > _MOST_ELONGATION * self.domain.axes.min():
            raise SizeError(
                f"{self.domain!r} is past the limit of {_MOST_ELONGATION:,} times as long as it is wide, "
                "so no mesh resolves its QSD"
            )

    def over_time(self) -> Self:
        model = copy.copy(self)
        model._is_over_time = True
        return model

    def meshes(self, starts: Floats) -> Iterator[Mesh]:
        if self.dim > 3:
            raise SizeError(f"a mesh in {self.dim} dimensions is past the limit of 3; simulate particles instead")
        return grid_meshes(self, starts, self._is_over_time)

    def __repr__(self) -> str:
        return f"<Diffusion in {self.domain!r}>"
