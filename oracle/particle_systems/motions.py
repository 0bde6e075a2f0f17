"""How one particle moves, for each kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.diffusions import Diffusion
from yaglom.models.domains import Box
from yaglom.models.entries import Floats
from yaglom.models.fields import Field
from yaglom.models.jump_processes import JumpProcess
from yaglom.models.limits import MAX_PARTICLE_RATE, refuse_above
from yaglom.oracle.particle_systems.system import Move

# A Brownian path strays this many standard deviations within a step about once in two million steps.
_SAFE_DEVIATIONS = 5
_MOST_KNOWN_STATES = 100_000


class Exits(NamedTuple):
    """The rates at one state. A target of None is the cemetery."""

    targets: list[Any]
    jumps: list[float]
    branch: float
    kill: float


class Jumping(ABC):
    """A pure jump process. The rates stay as they are until somebody jumps, so nothing is approximated."""

    def __init__(self) -> None:
        self._known: dict[Any, Exits] = {}

    @abstractmethod
    def _find_exits(self, state: Any) -> Exits: ...

    def _exits(self, state: Any) -> Exits:
        known = self._known = self._known if len(self._known) < _MOST_KNOWN_STATES else {}
        if state not in known:
            known[state] = self._find_exits(state)
        return known[state]

    def rates(self, positions: Sequence[Any]) -> tuple[list[float], list[float]]:
        exits = list(map(self._exits, positions))
        return [here.branch for here in exits], [here.kill for here in exits]

    def move(self, positions: Sequence[Any], longest: float, rng: np.random.Generator) -> Move:
        """Every jump of every particle has an exponential clock, and the first to ring is taken."""
        first = Move(longest, positions)
        for index, here in enumerate(map(self._exits, positions)):
            for target, rate in zip(here.targets, here.jumps, strict=True):
                if rate and (wait := rng.exponential() / rate) < first.duration:
                    moved = [*positions[:index], target, *positions[index + 1 :]]
                    first = Move(wait, positions, index) if target is None else Move(wait, moved)
        return first


class OnChain(Jumping):
    def __init__(self, chain: Chain) -> None:
        super().__init__()
        self.chain = chain

    def _find_exits(self, state: int) -> Exits:
        row = self.chain.row(state)
        refuse_above(MAX_PARTICLE_RATE, sum(row.jumps.values(), row.branch + row.kill), "as the rate of one particle")
        return Exits(list(row.jumps), list(map(float, row.jumps.values())), float(row.branch), float(row.kill))


class OnLattice(Jumping):
    """States are tuples of integers."""

    def __init__(self, process: JumpProcess) -> None:
        super().__init__()
        self.process = process

    def _find_exits(self, state: tuple[int, ...]) -> Exits:
        process, point = self.process, np.array([state])
        fields = process.rates, process.branch, process.kill
        (jumps,), (branch,), (kill,) = (values_on(field, point, least=0, most=MAX_PARTICLE_RATE) for field in fields)
        targets = (point + process.changes)[jumps > 0]
        alive = zip(targets.tolist(), process.contains(targets), strict=True)
        return Exits([tuple(to) if is_alive else None for to, is_alive in alive], list(jumps[jumps > 0]), branch, kill)


def values_on(field: Field, points: np.ndarray, **limits: float) -> Floats:
    """A function gets the points as they are. A formula gets floats, because integers would overflow."""
    return field.on(points if field.function else points.astype(float), **limits)


class Diffusing:
    """Euler steps of at most `dt`, so short that only the particle nearest to the boundary is likely to reach it."""

    def __init__(self, model: Diffusion, dt: float) -> None:
        self.model, self.dt, self.box = model, dt, Box(model.domain.bounds)

    def rates(self, positions: Sequence[Floats]) -> tuple[list[float], list[float]]:
        points = np.array(positions)
        return self.model.branch.on(points, least=0).tolist(), self.model.kill.on(points, least=0).tolist()

    def move(self, positions: Sequence[Floats], longest: float, rng: np.random.Generator) -> Move:
        points, sigma = np.array(positions), self.model.sigma
        drift, before = self.model.drift.on(points), self._distances(points)
        room, speed = np.sort(before)[1], np.linalg.norm(drift, axis=1).max()
        step = min(longest, self.dt, (room / (_SAFE_DEVIATIONS * sigma)) ** 2)
        step = float(min(step, room / (_SAFE_DEVIATIONS * speed)) if speed else step)
        moved = points + drift * step + sigma * np.sqrt(step) * rng.standard_normal(points.shape)
        # A Brownian bridge between points at distances a and b from a plane meets it with chance exp(−2ab/σ²t).
        has_crossed = 2 * before * self._distances(moved) <= sigma**2 * step * rng.exponential(size=len(points))
        crossed = np.flatnonzero(has_crossed)
        # Should several cross after all, the nearest one dies, and the others lose this step.
        moved[crossed] = points[crossed]
        return Move(step, list(moved), int(crossed[before[crossed].argmin()]) if len(crossed) else None)

    def _distances(self, points: Floats) -> Floats:
        """To the boundary, to first order near it: the level over the length of its gradient. Outside, 0."""
        level, dim = self.model.domain.level, points.shape[1]
        nudge = 1e-6 * self.model.sigma * self.dt**0.5 + 1e-12 * np.abs(points).max()
        offsets = nudge * np.vstack([np.zeros(dim), np.eye(dim), -np.eye(dim)])
        levels = level((points + offsets[:, None]).reshape(-1, dim)).reshape(len(offsets), -1)
        with np.errstate(divide="ignore", invalid="ignore"):
            slopes = np.linalg.norm(levels[1 : dim + 1] - levels[dim + 1 :], axis=0) / (2 * nudge)
            return np.where(levels[0] > 0, np.fmin(levels[0] / slopes, self.box.level(points)), 0)
