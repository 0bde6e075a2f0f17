"""The projected ascent on a tuning problem, with values and slopes in floats."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, product
from typing import Any, Literal, NamedTuple

import numpy as np
lazy from scipy.optimize import minimize

from yaglom.fast.tuning import STEP, Screen, Screened
from yaglom.models.entries import Floats
from yaglom.models.rationals import ONE, ZERO, Rational, exact
from yaglom.models.sensitivities import Array
from yaglom.oracle.chapter.ascent import Climb, Stop

type Point = dict[str, float]
_STEPS_BETWEEN_LEAPS, _MOST_LEAPS = 30, 6
_TOLERANCE = Rational(1, 10**11)
_MOST_PIECES = 64
_MOST_REPAIRS = 4
_MOST_REMEMBERED = 32
_exactly = np.frompyfunc(exact, 1, 1)


class Ascent(NamedTuple):
    path: list[Point]
    stop: Stop | Literal["infeasible in floats"]


def screen_point(screen: Screen, P: Mapping[str, Any]) -> Screened:
    return screen.at({name: np.array([float(value)]) for name, value in P.items()}, 1)


def _pieces(kinks: int, rates: int) -> tuple[Array, Array]:
    """The smooth functions that meet at kinks: a side of each kink and one of the rates. The true one is first."""
    if 2**kinks * (rates + 1) <= _MOST_PIECES:
        pieces = list(product(product([False, True], repeat=kinks), range(-1, rates)))
    else:
        pieces = [((False,) * kinks, rate) for rate in range(-1, rates)]
        pieces += [(tuple(flips), -1) for flips in np.eye(kinks, dtype=bool)[:_MOST_PIECES]]
    return np.array([flips for flips, _ in pieces], dtype=bool), np.array([rate for _, rate in pieces])


class Landscape(Climb):
    """Around the point `base`, with the parameters `moving` scaled to the unit box.

    Without a `target` it raises the least margin of the conditions that `base` breaks, until none is broken.
    """

    def __init__(self, screen: Screen, base: Point, moving: Iterable[str], target: str | None) -> None:
        problem = screen.problem
        self.screen, self.base, self.target = screen, base, target
        self.axes = {name: problem.all_axes[name] for name in moving}
        self.box = {name: [ZERO, ONE] for name in self.axes}
        self.flips, self.rates = _pieces(len(screen.kinks), len(problem.w) * problem.needs_decrement)
        at_base = screen_point(screen, base)
        self.kept = [name for name, holds in at_base.holds.items() if holds[0]]
        self.broken = [name for name, m in at_base.margins.items() if name not in self.kept and np.isfinite(m[0])]
        self.start = {name: exact(axis.share(base[name])) for name, axis in self.axes.items()}
        self._known: dict[tuple[Rational, ...], Screened] = {}

    def point(self, P: Mapping[str, Rational]) -> Point:
        moved = (name for name in P if P[name] != self.start[name])
        return self.base | {name: float(self.axes[name].along(float(P[name]))) for name in moved}

    def _at(self, P: Mapping[str, Rational]) -> Screened:
        """An entry for each piece and each direction."""
        if (key := tuple(P.values())) not in self._known:
            self._known = dict(list(self._known.items())[-_MOST_REMEMBERED:])
            s, count = len(self.axes), len(self.axes) * len(self.rates)
            points: dict[str, Any] = self.point(P)
            for column, (name, axis) in enumerate(self.axes.items()):
                points[name] += 1j * STEP * axis.speed(points[name]) * (np.arange(count) % s == column)
            self._known[key] = self.screen.at(points, count, self.flips.repeat(s, axis=0).T, self.rates.repeat(s))
        return self._known[key]

    def _linearised(self, entries: Array) -> Floats:
        """The value and slopes of each piece. One below the true piece can only help: the true one stands in."""
        by_piece = entries.reshape(len(self.rates), -1)
        with np.errstate(over="ignore"):
            rows = np.column_stack([by_piece[:, 0].real, np.nan_to_num(by_piece.imag / STEP, posinf=0, neginf=0)])
        return np.where(np.isfinite(rows[:, :1]) & (rows[:, :1] >= rows[0, 0]), rows, rows[0])

    def _aims(self, found: Screened) -> list[Array]:
        if self.target is None:
            return [found.margins[name] for name in self.broken]
        return [self.screen.problem.quantities[self.target].direction * found.quantities[self.target]]

    def branches(self, P: Mapping[str, Rational]) -> tuple[Array, Array]:
        rows = _exactly(np.unique(np.concatenate([self._linearised(aim) for aim in self._aims(self._at(P))]), axis=0))
        return rows[:, 0], rows[:, 1:]

    def conditions(self, P: Mapping[str, Rational]) -> Iterable[tuple[Rational, Array]]:
        margins = self._at(P).margins
        for name in self.kept:
            if margins[name].imag.any():
                rows = _exactly(np.unique(self._linearised(margins[name]), axis=0))
                yield from ((max(row[0], ZERO), row[1:]) for row in rows)

    def improves(self, P: dict[str, Rational], proposal: dict[str, Rational]) -> bool:
        old, new = self._at(P), self._at(proposal)
        is_allowed = new.feasible[0] if self.target else all(new.holds[name][0] for name in self.kept)
        # Rounding may excuse a start just outside, but no step may go further out.
        is_allowed &= all(new.margins[name][0].real >= min(old.margins[name][0].real, 0) for name in self.kept)
        before, after = (np.min([aim[0].real for aim in self._aims(found)]) for found in (old, new))
        return bool(is_allowed and before < after < math.inf)

    def propose(self, P: Mapping[str, Rational], radius: Rational) -> dict[str, Rational] | None:
        is_repaired = self.target is None and all(aim[0].real > 0 for aim in self._aims(self._at(P)))
        return None if is_repaired else super().propose(P, radius)

    def _leap(self, P: dict[str, Rational]) -> list[dict[str, Rational]]:
        """Linear steps crawl along a curved valley. A quasi-Newton method proposes a point for the same test."""

        def point(z: Floats) -> dict[str, Rational]:
            return dict(zip(self.axes, map(exact, np.nan_to_num(z[1:]).clip(0, 1)), strict=True))

        def table(z: Floats) -> Floats:
            """Values and slopes of what must be at least zero, when z[0] is the gain to be maximised."""
            found = self._at(point(z))
            aims = np.concatenate([self._linearised(aim) for aim in self._aims(found)])
            rows = [np.column_stack([(aims[:, 0] - level) / unit - z[0], -np.ones(len(aims)), aims[:, 1:] / unit])]
            for margin in (self._linearised(found.margins[name]) for name in self.kept):
                inside = float(_TOLERANCE) * np.minimum(np.abs(margin[:, 1:]).sum(axis=1), 1e3)
                rows.append(np.column_stack([margin[:, 0] - inside, np.zeros(len(margin)), margin[:, 1:]]))
            return np.nan_to_num(np.concatenate(rows), nan=-1e6)

        values, slopes = (part.astype(float) for part in self.branches(P))
        level, unit, visited = values.min(), np.abs(slopes[values.argmin()]).sum() or 1.0, []
        first = np.array([0, *P.values()], dtype=float)
        with np.errstate(all="ignore"):
            minimize(
                lambda z: (-z[0], -np.eye(len(z))[0]),
                first,
                jac=True,
                method="SLSQP",
                bounds=[(None, None)] + [(0, 1)] * len(P),
                constraints={"type": "ineq", "fun": lambda z: table(z)[:, 0], "jac": lambda z: table(z)[:, 1:]},
                callback=lambda z: visited.append(point(z)),
                options={"ftol": 1e-14},
            )
        return list(islice((proposal for proposal in reversed(visited) if self.improves(P, proposal)), 1))

    def ascend(self) -> Ascent:
        if not self.axes:
            return Ascent([self.base], "no feasible ascent")
        path, stop = self.climb(self.start, _STEPS_BETWEEN_LEAPS, _TOLERANCE)
        for _ in range(_MOST_LEAPS):
            if stop == "step limit":
                path += self._leap(path[-1])
                further, stop = self.climb(path[-1], _STEPS_BETWEEN_LEAPS, _TOLERANCE)
                path += further[1:]
        return Ascent([self.point(P) for P in path], stop)

    def nudges(self) -> Iterator[Point]:
        """Points just inside the conditions that `base` presses on, for when rounding has left it outside one."""
        self.broken = self.pressed()
        for radius in (_TOLERANCE / 100, _TOLERANCE, 100 * _TOLERANCE) if self.broken else ():
            if (P := super().propose(self.start, radius)) is not None:
                yield self.point(P)

    def pressed(self) -> list[str]:
        """The conditions that a move from `base` of a millionth of each range could break, to first order."""
        if not self.axes:
            return []
        margins = self._at(self.start).margins
        rows = {name: self._linearised(margins[name]) for name in self.kept}
        return [name for name, row in rows.items() if (row[:, 0] < 1e-6 * np.abs(row[:, 1:]).sum(axis=1)).any()]


def ascend(screen: Screen, start: Point, moving: list[str], target: str) -> Ascent:
    """First into the feasible set, and then uphill. The end is infeasible if the first part fails."""
    for _ in range(_MOST_REPAIRS):
        if screen_point(screen, start).feasible[0]:
            return Landscape(screen, start, moving, target).ascend()
        start, before = Landscape(screen, start, moving, None).ascend().path[-1], start
        if start == before:
            break
    return Ascent([start], "infeasible in floats")
