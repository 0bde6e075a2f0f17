"""A finite chain that stands in for a jump process or a diffusion, where the particles are and well beyond."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from yaglom.fast.user_functions import UserFunction
from yaglom.models.chain import Chain
from yaglom.models.diffusions import Diffusion
from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.errors import SizeError
from yaglom.models.jump_processes import JumpProcess

# By dimension. A diffusion's lattice has so many cells across the particles.
_CELLS = {1: 64, 2: 16, 3: 6}
_MOST_STATES, _MOST_STATES_BEYOND = {1: 20_000, 2: 20_000, 3: 10_000}, 4000
_MOST_JUMPS, _MOST_LAYERS = 400_000, 1000
_STEEPEST = 300


class Lattice(NamedTuple):
    """State s of `chain` stands at `points[s]`. `law` is that of the particles."""

    chain: Chain
    points: Floats
    law: Floats


class _Rules(NamedTuple):
    """Site k is the point `origin` + k·`spacing`. `rates` has a column for each change, then killing and branching."""

    origin: Floats
    spacing: Floats
    changes: Indices
    contains: Callable[[Floats], Mask]
    rates: Callable[[Floats], Floats]


def lattice_around(model: JumpProcess | Diffusion, sample: Floats, starts: Floats) -> Lattice:
    """Leaving the lattice is death, so whatever holds particles on it does so in the model. May raise `SizeError`."""
    if sample.shape[1] < model.dim or (isinstance(model, Diffusion) and model.dim not in _CELLS):
        raise SizeError("it has too many coordinates")
    rules = _diffusing(model, sample) if isinstance(model, Diffusion) else _jumping(model)
    most = min(_MOST_STATES.get(model.dim, _MOST_STATES_BEYOND), _MOST_JUMPS // len(rules.changes))
    seeds = np.rint((np.vstack([sample, starts[:: 1 + len(starts) // 100]]) - rules.origin) / rules.spacing)
    numbers: dict[tuple[float, ...], int] = {}

    def number(sites: Floats) -> Indices:
        return np.array([numbers.setdefault(site, len(numbers)) for site in map(tuple, sites.tolist())], np.int64)

    def news(sites: Floats, known: int, found: Indices) -> Floats:
        distinct, firsts = np.unique(found, return_index=True)
        return sites[firsts[distinct >= known]]

    seen = number(seeds)
    if len(numbers) > most / 2:
        raise SizeError("the particles are spread over too many states")
    layer = news(seeds, 0, seen)
    layers: list[tuple[Any, ...]] = []
    while len(layer) and len(numbers) <= most and len(layers) < _MOST_LAYERS:
        points, known = rules.origin + layer * rules.spacing, len(numbers)
        rates = _valid_rates(rules, points)
        rows, kinds = np.nonzero(rates[:, :-2] > 0)
        reached = layer[rows] + rules.changes[kinds]
        targets = number(reached)
        layers.append((points, rates[:, -2:], known - len(layer) + rows, targets, rates[rows, kinds]))
        layer = news(reached, known, targets)
    points, ends, sources, targets, values = map(np.concatenate, zip(*layers, strict=True))
    kept = np.flatnonzero(~np.isnan(ends[:, 0]))
    law = np.bincount(seen[: len(sample)], minlength=len(numbers))[kept]
    if not law.any():
        raise SizeError("the domain is too thin for a lattice")
    jumps = sparse.csr_array((values, (sources, targets)), shape=(len(numbers),) * 2)[kept]
    kill = ends[kept, 0] + jumps @ np.isin(np.arange(len(numbers)), kept, invert=True)
    return Lattice(Chain.from_rates(jumps[:, kept], kill, ends[kept, 1]), points[kept], law / law.sum())


def _valid_rates(rules: _Rules, points: Floats) -> Floats:
    """NaN where a particle is dead. A model need not make sense where none went, so nonsense counts as death."""
    rates = np.full((len(points), len(rules.changes) + 2), np.nan)
    with np.errstate(all="ignore"):
        if (is_inside := rules.contains(points)).any():
            rates[is_inside] = rules.rates(points[is_inside])
    rates[~((rates >= 0) & (rates < 1e100)).all(axis=1)] = np.nan
    return rates


def _jumping(process: JumpProcess) -> _Rules:
    fields = process.alive, process.rates, process.kill, process.branch
    alive, *rates = (UserFunction(field, integers=True) for field in fields)
    return _Rules(
        np.zeros(process.dim),
        np.ones(process.dim),
        process.changes,
        lambda points: np.abs(alive.on(points)[:, 0]) > 0,
        lambda points: np.hstack([function.on(points) for function in rates]),
    )


def _diffusing(model: Diffusion, sample: Floats) -> _Rules:
    """Scharfetter and Gummel's rates, which keep the depth of a well even where cells are too wide for its shape."""
    drift, kill, branch = map(UserFunction, (model.drift, model.kill, model.branch))
    spacing, axes = np.ptp(sample, axis=0) / _CELLS[model.dim], np.tile(np.arange(model.dim), 2)
    changes = np.vstack([np.eye(model.dim, dtype=np.int64), -np.eye(model.dim, dtype=np.int64)])
    steps = changes * spacing

    def rates(points: Floats) -> Any:
        middles = (points[:, None] + steps / 2).reshape(-1, model.dim)
        middles = np.where(model.domain.contains(middles)[:, None], middles, points.repeat(len(steps), axis=0))
        push = (drift.on(middles).reshape(-1, *steps.shape) * steps).sum(axis=2) * 2 / model.sigma**2
        shares = np.maximum(push, 0) + 1 / special.exprel(np.minimum(np.abs(push), _STEEPEST))
        return np.hstack([shares * (model.sigma / spacing[axes]) ** 2 / 2, kill.on(points), branch.on(points)])

    return _Rules(sample.min(axis=0) / 2 + sample.max(axis=0) / 2, spacing, changes, model.domain.contains, rates)
