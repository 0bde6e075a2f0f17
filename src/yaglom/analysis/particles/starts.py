"""Where the particles begin, and how the same start is given to systems of other sizes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from yaglom.analysis.particles.subjects import Model
from yaglom.models.chain import Chain
from yaglom.models.diffusions import Diffusion
from yaglom.models.entries import Floats, Indices
from yaglom.models.errors import InputError
from yaglom.models.fields import spell_point
from yaglom.models.jump_processes import JumpProcess
from yaglom.models.particle_requests import read_request
from yaglom.models.queries import read_start
from yaglom.models.rationals import brief

_CANDIDATES = 4096


@dataclass(frozen=True, eq=False)
class Placement:
    """`counts` particles at each of `points`, or in each live state of a chain, for which `points` is None."""

    counts: Indices
    points: Any = None

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    def times(self, factor: int) -> Self:
        return replace(self, counts=self.counts * factor)

    def dealt(self, hands: int, hand: int) -> Self:
        """One of several near-equal shares, which together make up the whole."""
        return replace(self, counts=np.diff((np.cumsum(self.counts) + hand) // hands, prepend=0))

    def for_simulator(self) -> Any:
        if self.points is None:
            return self.counts
        return self.points if len(self.points) == 1 else np.repeat(self.points, self.counts, axis=0)

    def describe(self, model: Model) -> str:
        occupied = np.flatnonzero(self.counts)
        if len(occupied) > 1:
            return f"spread over {len(occupied):,} {'states' if self.points is None else 'points'}"
        return f"at {brief(model.states[occupied[0]]) if isinstance(model, Chain) else spell_point(self.points[0])}"


def place(model: Model, dying: Model, start: Any, n_min: int, n_max: int) -> Placement:
    if isinstance(model, Chain):
        return Placement(_counts(model, start, n_min, n_max))
    if start is None:
        start = _middle(model) if isinstance(model, Diffusion) else np.ones(model.dim, np.int64)
        if isinstance(dying, JumpProcess) and not dying.contains(start[None])[0]:
            raise InputError(f"give a start: a particle at {spell_point(start)}, the default, is dead or absorbed")
    points = read_request(dying, start, n_min, n_max, 1).start
    return Placement(np.ones(len(points), np.int64), points) if points.strides[0] else _all_at(points[0], n_min)


def _all_at(point: Any, count: int) -> Placement:
    return Placement(np.array([count]), point[None].copy())


def _counts(chain: Chain, start: Any, n_min: int, n_max: int) -> Indices:
    """Whole numbers with a total within the limits are counts. Other weights are shared out among `n_min` particles."""
    weights = np.zeros(len(chain))
    if start is None:
        weights[chain.live] = 1
    else:
        given = read_start(chain, start)
        weights[given.positions] = given.rounded().floats()
    for state in np.flatnonzero(weights * chain.absorbing):
        raise InputError(f"start: {brief(chain.states[state])} is absorbing, so a particle there is dead already")
    weights = weights[chain.live]
    is_listed = isinstance(start, Mapping) or np.ndim(start) > 0
    if is_listed and (weights == np.floor(weights)).all() and n_min <= weights.sum() <= n_max:
        return weights.astype(np.int64)
    return np.diff(np.round(np.cumsum(weights / weights.sum()) * n_min), prepend=0).astype(np.int64)


def _middle(model: Diffusion) -> Floats:
    """The centre of the domain's box, or if that is outside, the deepest of some scattered points."""
    low, high = model.domain.bounds.T
    reach = 2 * model.sigma
    low = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high - reach, -reach / 2))
    high = np.where(np.isfinite(high), high, low + reach)
    centre = low / 2 + high / 2
    if model.domain.contains(centre[None])[0]:
        return centre
    points = np.random.default_rng(0).uniform(low, high, (_CANDIDATES, model.dim))
    points = points[model.domain.contains(points)]
    if not len(points):
        raise InputError(f"give a start: no point was found inside {model.domain!r}")
    return points[np.argmax(model.domain.level(points))]
