"""The N_min–N_max dynamics, one event at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np


class Move(NamedTuple):
    """Where the particles are after `duration`, and which one, if any, has met the cemetery."""

    duration: float
    positions: Sequence[Any]
    absorbed: int | None = None


class Motion(Protocol):
    """The Markov process X, with its rates b and κ."""

    def rates(self, positions: Sequence[Any]) -> tuple[Sequence[float], Sequence[float]]:
        """b and κ at each position."""

    def move(self, positions: Sequence[Any], longest: float, rng: np.random.Generator) -> Move:
        """Run independent copies of X for at most `longest`, and no longer than b and κ may be taken as constant."""


@dataclass(eq=False)
class Particle:
    """Each clock began as a unit exponential, and the integral of its rate along the path has been taken off it."""

    position: Any
    branch_clock: float
    kill_clock: float
    is_absorbed: bool = False


class Change(NamedTuple):
    """One event. A resampling or a selection both removes a particle and adds one."""

    removed: Particle | None
    added: Particle | None


class System:
    """Call `move` and `settle` in turn. Clocks that have not rung are kept, which has the law of drawing them anew."""

    def __init__(self, motion: Motion, start: Sequence[Any], n_min: int, n_max: int, rng: np.random.Generator) -> None:
        self.motion, self.n_min, self.n_max, self.rng = motion, n_min, n_max, rng
        self.particles = [self._born_at(position) for position in start]
        self.resamplings = self.selections = 0

    @property
    def positions(self) -> list[Any]:
        return [particle.position for particle in self.particles]

    @property
    def log_weight(self) -> float:
        return self.resamplings * math.log1p(-1 / self.n_min) + self.selections * math.log1p(1 / self.n_max)

    def move(self, longest: float) -> float:
        """Let time pass until a clock rings, the motion stops, or `longest` is up. Returns how much did."""
        rates = list(zip(self.particles, *self.motion.rates(self.positions), strict=True))
        waits = [(_wait(particle.branch_clock, b), _wait(particle.kill_clock, kappa)) for particle, b, kappa in rates]
        duration, positions, absorbed = self.motion.move(self.positions, min(longest, *map(min, waits)), self.rng)
        for (particle, b, kappa), (to_branch, to_die), position in zip(rates, waits, positions, strict=True):
            particle.position = position
            particle.branch_clock = 0 if to_branch == duration else particle.branch_clock - b * duration
            particle.kill_clock = 0 if to_die == duration else particle.kill_clock - kappa * duration
        if absorbed is not None:
            self.particles[absorbed].is_absorbed = True
        return duration

    def settle(self) -> Iterator[Change]:
        """Carry out the events that are due. An absorbed particle goes first, so that nobody copies it."""
        for particle in sorted(self.particles, key=lambda particle: not particle.is_absorbed):
            if (particle.is_absorbed or particle.kill_clock <= 0) and particle in self.particles:
                yield self._kill(particle)
            elif particle.branch_clock <= 0 and particle in self.particles:
                yield self._branch(particle)

    def _kill(self, particle: Particle) -> Change:
        self.particles.remove(particle)
        if len(self.particles) >= self.n_min:
            return Change(particle, None)
        self.resamplings += 1
        self.particles.append(self._born_at(self._anyone().position))
        return Change(particle, self.particles[-1])

    def _branch(self, parent: Particle) -> Change:
        parent.branch_clock = self.rng.exponential()
        newborn = self._born_at(parent.position)
        self.particles.append(newborn)
        if len(self.particles) <= self.n_max:
            return Change(None, newborn)
        self.selections += 1
        removed = self._anyone()
        self.particles.remove(removed)
        return Change(removed, newborn)

    def _anyone(self) -> Particle:
        return self.particles[self.rng.integers(len(self.particles))]

    def _born_at(self, position: Any) -> Particle:
        return Particle(position, self.rng.exponential(), self.rng.exponential())


def _wait(clock: float, rate: float) -> float:
    return clock / rate if rate else math.inf
