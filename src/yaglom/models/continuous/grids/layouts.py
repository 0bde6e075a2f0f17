"""Where the lines of a grid go, and which of their crossings are in the domain."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from yaglom.models.continuous.landmarks import NO_BREAKS, Breaks, find_breaks
from yaglom.models.domains import Box, Domain, Region
from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.errors import InputError, SizeError
from yaglom.models.fields import Field
from yaglom.models.limits import refuse_above

MAX_CROSSINGS = 20_000_000
# Odd, so that a survey's lines miss the round numbers at which walls tend to stand.
SURVEY_CELLS = {1: 20_011, 2: 307, 3: 47}
MOST_WALLS = 24
_ROUNDING = 1e-9
_LONGEST_ASPECT = 16


class Arms(NamedTuple):
    """From each node one way along an axis: the next node, or −1 for the boundary, and the coordinate there."""

    targets: Indices
    ends: Floats


class Grid:
    """The crossings of `lines` that are in the domain. `numbers` holds the node at each crossing, or −1."""

    def __init__(self, domain: Domain, lines: list[Floats], breaks: Breaks = NO_BREAKS) -> None:
        self.domain, self.lines, self.breaks = domain, lines, breaks
        shape = [len(line) for line in lines]
        refuse_above(MAX_CROSSINGS, np.prod(shape, dtype=float), f"points in a mesh around {domain!r}")
        self.places = np.indices([count - 2 for count in shape], dtype=np.int32).reshape(len(shape), -1).T + 1
        self.places = self.places[domain.contains(self.points)]
        ends, is_clear = self._ends()
        self._number()
        arms = [[self._arms(axis, side, ends[axis][side]) for side in (0, 1)] for axis in range(domain.dim)]
        kept, self.pieces = _bulk(arms, is_clear)
        self.places = self.places[kept]
        self._number()
        self.arms = [[self._arms(axis, side, ends[axis][side][kept]) for side in (0, 1)] for axis in range(domain.dim)]

    def __len__(self) -> int:
        return len(self.places)

    @property
    def points(self) -> Floats:
        return np.column_stack([line[place] for line, place in zip(self.lines, self.places.T, strict=True)])

    @cached_property
    def volumes(self) -> Floats:
        pairs = zip(self.lines, self.places.T, strict=True)
        return np.prod([(line[place + 1] - line[place - 1]) / 2 for line, place in pairs], axis=0)

    def _number(self) -> None:
        self.numbers = np.full([len(line) for line in self.lines], -1, dtype=np.int32)
        self.numbers[tuple(self.places.T)] = np.arange(len(self))

    def _ends(self) -> tuple[list[list[Floats]], Mask]:
        """Where each arm stops, and which nodes are off the boundary by more than rounding."""
        points, is_clear = self.points, np.ones(len(self), dtype=bool)
        ends: list[list[Floats]] = [[] for _ in self.lines]
        for axis, line in enumerate(self.lines):
            for step, nearer in ((-1, np.maximum), (1, np.minimum)):
                here, there = points[:, axis], line[self.places[:, axis] + step]
                ends[axis].append(nearer(self.domain.exits(points, axis, there, 2), there))
                is_clear &= (ends[axis][-1] - here) / (there - here) > _ROUNDING
        return ends, is_clear

    def _arms(self, axis: int, side: int, ends: Floats) -> Arms:
        beside = self.places.copy()
        beside[:, axis] += 2 * side - 1
        return Arms(np.where(ends == self.lines[axis][beside[:, axis]], self.numbers[tuple(beside.T)], -1), ends)


def _bulk(arms: list[list[Arms]], is_clear: Mask) -> tuple[Mask, int]:
    """The nodes to keep, and how many pieces they form. Specks that a sharp tip cuts off are left out."""
    targets = np.array([arm.targets for pair in arms for arm in pair])
    is_joined = (targets >= 0) & is_clear[targets] & is_clear
    links = (np.nonzero(is_joined)[1], targets[is_joined])
    _, piece = connected_components(sparse.coo_array((np.ones(len(links[0])), links), (len(is_clear),) * 2), False)
    solid = np.unique(piece[is_joined.all(axis=0)])
    return np.isin(piece, solid), len(solid)


@dataclass(frozen=True, eq=False)
class Layout:
    """Every grid has lines at `walls`, and equal cells between them. If `is_flat`, the whole boundary lies on those.

    `share` of the space between the outer walls is in the domain. A grid of up to `surveyed` cells across that has more
    than `pieces` pieces has cut a neck. On a line, the `breaks` of the coefficients are walls too.
    """

    domain: Domain
    walls: list[Floats]
    is_flat: bool
    share: float = 1.0
    pieces: int = 1
    surveyed: int = 0
    breaks: Breaks = NO_BREAKS

    def broken_for(self, fields: Sequence[Field], tolerance: float | None, most: float) -> Self:
        """With the breaks of these fields, unless they are over `most`. Then the means over cells must do."""
        if self.domain.dim > 1:
            return self
        breaks = NO_BREAKS
        for piece in map(np.array, pairwise(self.walls[0])):
            if self.domain.contains(np.array([[piece.mean()]]))[0]:
                with suppress(SizeError):
                    breaks = breaks.joined(find_breaks(fields, piece, tolerance))
        if len(breaks.places) > most:
            return self
        return replace(self, walls=[np.union1d(self.walls[0], breaks.places)], breaks=breaks)

    def cells(self, least: int) -> list[Indices]:
        """Between each pair of walls, for the coarsest grid. Longer sides get more, up to a point."""
        sides = np.array([walls[-1] - walls[0] for walls in self.walls])
        across = least * np.minimum(sides / sides.min(), _LONGEST_ASPECT) ** 0.5
        scaled = zip(self.walls, across / sides, strict=True)
        return [np.maximum(np.rint(np.diff(walls) * density), 1).astype(int) for walls, density in scaled]

    def grid(self, cells: list[Indices]) -> Grid:
        lines = []
        for walls, counts in zip(self.walls, cells, strict=True):
            spans = zip(walls[:-1], walls[1:], counts, strict=True)
            lines.append(np.concatenate([*(np.linspace(*span, endpoint=False) for span in spans), walls[-1:]]))
        return Grid(self.domain, lines, self.breaks)


def lay_out(domain: Domain) -> Layout:
    if not np.isfinite(domain.bounds).all():
        raise InputError(f"{domain!r} is unbounded, which only particles allow; give bounds that are seldom reached")
    if (np.diff(domain.bounds)[:, 0] < 1e-6 * np.abs(domain.bounds).max(axis=1)).any():
        raise InputError(f"{domain!r} is too small beside its distance from the origin for floats to mesh; shift it")
    if isinstance(domain, Region):
        return _survey(domain, domain.bounds)
    is_flat = isinstance(domain, Box) or domain.dim == 1
    return Layout(domain, list(domain.bounds), is_flat, 1.0 if is_flat else np.pi / (2 * domain.dim))


def _survey(region: Region, bounds: Floats) -> Layout:
    """Look at a level set on one fine grid, for its extent, its pieces and any flat walls."""
    cells = SURVEY_CELLS[region.dim]
    grid = Grid(region, [np.linspace(low, high, cells + 1) for low, high in bounds])
    if not len(grid):
        raise InputError(f"{region!r} is empty, or too thin to show among {cells:,} cells across its bounds")
    margins = 3 * np.diff(bounds)[:, 0] / cells
    tight = np.column_stack([grid.points.min(axis=0) - margins, grid.points.max(axis=0) + margins])
    tight = tight.clip(bounds[:, :1], bounds[:, 1:])
    if (np.diff(tight) < 0.7 * np.diff(bounds)).any():
        return _survey(region, tight)
    walls = []
    for pair, margin in zip(grid.arms, margins, strict=True):
        ends = np.unique(np.concatenate([arm.ends[arm.targets < 0] for arm in pair]))
        walls.append(ends[np.diff(ends, prepend=-np.inf) > _ROUNDING * margin])
    is_flat = region.dim == 1 or max(map(len, walls)) <= MOST_WALLS
    walls = walls if is_flat else list(tight)
    share = min(grid.volumes.sum() / np.prod([each[-1] - each[0] for each in walls]), 1.0)
    return Layout(region, walls, is_flat, share, grid.pieces, cells)
