"""Brownian motion with drift that branches, and is killed on a boundary or at a rate."""

from typing import Any

from yaglom.models.domains import Domain
from yaglom.models.errors import InputError
from yaglom.models.expressions import read_positive
from yaglom.models.fields import Field
from yaglom.models.rationals import brief


class Diffusion:
    """dX = drift(X) dt + sigma dW in `domain`, killed on its boundary and at rate `kill`, branching at rate `branch`.

    `drift`, `kill` and `branch` are constants, formulas in x, y, z (or x1, x2, …), or functions of one point, which
    they get as an array.
    """

    def __init__(self, domain: Domain, drift: Any = None, *, sigma: Any = 1, kill: Any = 0, branch: Any = 0) -> None:
        if not isinstance(domain, Domain):
            raise InputError(f"domain must be a Ball, Box, Ellipsoid or Region, not {brief(domain)}")
        self.domain, self.dim, self.sigma = domain, domain.dim, read_positive(sigma, "sigma")
        self.drift = Field.read([0] * self.dim if drift is None else drift, "drift", self.dim, self.dim)
        self.kill, self.branch = Field.read(kill, "kill", self.dim), Field.read(branch, "branch", self.dim)
        for rate in (self.kill, self.branch):
            if rate.constant is not None and rate.constant < 0:
                raise InputError(f"{rate.name} is {rate.constant:g}; a rate must be at least 0")

    def __repr__(self) -> str:
        return f"<Diffusion in {self.domain!r}>"
