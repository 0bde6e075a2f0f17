"""The reflected processes Rⁱ that stay below the particles' distances to the boundary of a ball, path by path."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, NamedTuple

import numpy as np

from yaglom.models.diffusions import Diffusion
from yaglom.models.domains import Ball
from yaglom.models.entries import Floats
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ZERO, Rational, exact
from yaglom.oracle.checks.arguments import Array, Count, Points, Scalar, Shape, Whole
from yaglom.oracle.checks.comparisons import all_of, at_most, below, is_true
from yaglom.oracle.checks.matrices import squared_norms
from yaglom.oracle.checks.premises import nonnegative, positive
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Statement
from yaglom.oracle.note.instances import within_limits
from yaglom.oracle.particle_systems.motions import Diffusing
from yaglom.oracle.particle_systems.system import Change, Particle, System

MAX_PARTICLE_STEPS = 2_000_000


@dataclass
class Reflected:
    """One Rⁱ, and the particle whose noise drives it. R is exact, so that rounding cannot decide a comparison."""

    particle: Particle
    R: Rational = ZERO


class Snapshot(NamedTuple):
    """`own` is the distance of each Rⁱ's particle, `total` the sum over all particles, and `noise` each Bⁱ so far."""

    time: float
    R: list[Rational]
    own: list[Rational]
    total: Rational
    noise: Floats
    are_attached: bool


class Coupling:
    """The particle system of a diffusion in a ball around 0 with a constant drift and rates, and N_min processes Rⁱ."""

    def __init__(self, model: Diffusion, start: Floats, N_min: int, N_max: int, a: float, dt: float, seed: int) -> None:
        assert isinstance(model.domain, Ball)
        self.radius, self.a, self.rng = model.domain.radius, a, np.random.default_rng(seed)
        self.q, self.b, self.kappa = (field.on(start[:1])[0] for field in (model.drift, model.branch, model.kill))
        self.system = System(Diffusing(model, dt), list(start), N_min, N_max, self.rng)
        self.reflected = [Reflected(particle) for particle in self.system.particles[:N_min]]
        self.noise = np.zeros(N_min)
        self.r_sup = float(np.linalg.norm(self.q)) + (model.dim - 1) / (2 * (self.radius - a))

    def rho(self, point: Floats) -> Rational:
        return exact(max(0.0, self.radius - math.hypot(*point)))

    def run(self, T: float) -> list[Snapshot]:
        path, left = list[Snapshot](), T
        while left > 0:
            refuse_above(MAX_PARTICLE_STEPS, len(path) * self.system.n_max, "steps of single particles")
            left -= self._move(left)
            for change in self.system.settle():
                self._follow(change)
            path.append(self._snapshot(T - left))
        return path

    def _move(self, longest: float) -> float:
        before = [process.particle.position for process in self.reflected]
        size, duration = len(self.system.particles), self.system.move(longest)
        # Soft killing and selection reset R too. These resets make up the rest of the rate b + kappa, at all sizes.
        spare_rate = self.b / (size + 1) if size == self.system.n_max else self.b
        for index, (process, old) in enumerate(zip(self.reflected, before, strict=True)):
            dB = self._noise(old, process.particle.position, duration)
            self.noise[index] += float(dB)
            # Cutting off at 0 and at a adds the two local times.
            process.R = min(max(process.R + dB - exact(self.r_sup) * exact(duration), ZERO), exact(self.a))
            if self.rng.exponential() < spare_rate * duration:
                process.R = ZERO
        return duration

    def _noise(self, old: Floats, new: Floats, duration: float) -> Rational:
        """Within a of the boundary, dB is what (14) makes it: dρ − r·dt. Deeper in, it is dW along the radius."""
        length = math.hypot(*old)
        inward = -old / length if length else np.eye(len(old))[0]
        if min(self.rho(old), self.rho(new)) > self.a:
            return exact(float(inward @ (new - old - self.q * duration)))
        r = float(inward @ self.q) - (len(old) - 1) / (2 * max(length, self.radius - self.a))
        return self.rho(new) - self.rho(old) - exact(max(r, -self.r_sup)) * exact(duration)

    def _follow(self, change: Change) -> None:
        """An Rⁱ that loses its particle jumps to 0, and takes the new particle, or else one that has no Rⁱ."""
        taken = [process.particle for process in self.reflected]
        for process in self.reflected:
            if process.particle is change.removed:
                free = (particle for particle in self.system.particles if particle not in taken)
                process.particle, process.R = change.added or next(free), ZERO

    def _snapshot(self, time: float) -> Snapshot:
        followed = [process.particle for process in self.reflected]
        return Snapshot(
            time,
            [process.R for process in self.reflected],
            [self.rho(particle.position) for particle in followed],
            sum(map(self.rho, self.system.positions)),
            self.noise.copy(),
            len(set(followed) & set(self.system.particles)) == len(followed),
        )


@statement("lem-boundary-coupling", "lemma", "Reflected processes stay below the distances to the boundary", Coupling)
def boundary_coupling(
    x: Annotated[Array, Points("N_0")],
    N_min: Count,
    N_max: Count,
    a: Scalar,
    T: Scalar,
    dt: Scalar,
    q: Annotated[Array, Shape("d")] | None = None,
    b: Scalar = 0,
    kappa: Scalar = 0,
    radius: Scalar = 1,
    seed: Annotated[int, Whole(0, math.inf)] = 0,
) -> Statement:
    """Along one simulated path in a ball, the N_min processes R stay below their particles' distances to the boundary.

    The particles start at the points x, and move by steps of at most dt with the drift q. Each R is reflected in
    [0, a], and shares its particle's noise.
    """

    @cache
    def path() -> list[Snapshot]:
        refuse_above(MAX_PARTICLE_STEPS, N_max * T * (1 / dt + N_max * (b + kappa)), "steps of single particles")
        model = Diffusion(Ball(x.shape[1], radius), None if q is None else list(q), kill=kappa, branch=b)
        return Coupling(model, x.astype(float), N_min, N_max, float(a), float(dt), seed).run(float(T))

    def conclusions() -> Claims:
        _, R, own, total, _, are_attached = map(np.array, zip(*path(), strict=True))
        return {
            "each R has a living particle of its own": is_true(are_attached.all()),
            "each R <= its particle's distance": at_most(R, own),
            "sum of R <= sum of the distances": at_most(R.sum(axis=1), total),
        }

    def values() -> dict[str, Any]:
        return {"steps": len(path()), "R at T": path()[-1].R}

    hypotheses = {
        "2 <= N_min <= N_0 <= N_max": within_limits(N_min, len(x), N_max),
        "0 < a < radius": all_of(positive(a), below(a, radius)),
        "the particles start inside": below(squared_norms(x), radius**2),
        "b, kappa >= 0": nonnegative(b, kappa),
        "T, dt > 0": positive(T, dt),
    }
    return Statement(hypotheses, conclusions, values)
