"""Ready models. Give parameters as strings or fractions where the nearest float will not do."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.entries import Time
from yaglom.models.errors import InputError
from yaglom.models.exact_input import as_array, per_state
from yaglom.models.labels import Labels
from yaglom.models.limits import MAX_STATES, refuse_above
from yaglom.models.queries import read_count
from yaglom.models.rationals import Rational, approximately, exact_at


def birth_death(
    size: int, birth: Callable[[int], Any] | Any, death: Callable[[int], Any] | Any, *, time: Time = "continuous"
) -> Chain:
    """A population of 1 to `size` that is killed by a death at 1. There is no birth at `size`.

    `birth` and `death` are numbers, lists over 1 to `size`, or functions of the population. In discrete time they are
    probabilities, and the rest stays.
    """
    refuse_above(MAX_STATES, read_count(size, "size"), "states")
    states = Labels(range(1, size + 1))
    ups, downs = (
        per_state([rule(i) for i in states] if callable(rule) else rule, states, name)
        for name, rule in (("birth", birth), ("death", death))
    )
    places = np.arange(size)
    kill = np.zeros(size, dtype=downs.dtype)
    kill[0] = downs[0]
    sources, targets = np.append(places[:-1], places[1:]), np.append(places[1:], places[:-1])
    return Chain.from_positions(time, states, sources, targets, np.append(ups[:-1], downs[1:]), kill)


def sis(population: int, r0: Any, recovery: Any = 1) -> Chain:
    """The SIS epidemic in continuous time, by its number of infectives i = 1, …, `population`.

    Infections come at rate r0·recovery·i·(population − i)/population and recoveries at rate recovery·i.
    """
    down = _rate(recovery, "recovery")
    up = _rate(r0, "r0") * down / read_count(population, "population")
    return birth_death(population, lambda i: up * (i * (population - i)), lambda i: down * i)


def killed_walk(shape: int | Sequence[int], up: Any, down: Any, *, kill: Any = 0, time: Time = "discrete") -> Chain:
    """A walk on a line or a box that dies when it steps off, and with `kill` at every site.

    `up` and `down` are the probability or rate of a step along an axis: one number, or one for each axis. In discrete
    time the rest stays. States are 0, 1, … on a line and tuples in a box.
    """
    sides = [read_count(side, "shape") for side in (shape if isinstance(shape, Sequence) else [shape])]
    refuse_above(MAX_STATES, size := math.prod(sides), "states")
    given = [as_array(values, name) for name, values in (("up", up), ("down", down))]
    if any(values.shape not in ((), (len(sides),)) for values in given) or not sides:
        raise InputError(f"up and down must each be one number, or one for each of the {len(sides)} axes")
    ups, downs = (np.broadcast_to(values, len(sides)) for values in given)
    is_exact = any(values.dtype == object for values in (*given, as_array(kill, "kill")))
    kills = np.full(size, _rate(kill, "kill"), dtype=object).reshape(sides)
    sites, sources, targets, values = np.arange(size).reshape(sides), [], [], []
    for axis, (forward, backward) in enumerate(zip(ups, downs, strict=True)):
        along, leaving = np.moveaxis(sites, axis, 0), np.moveaxis(kills, axis, 0)
        for rate, order in ((_rate(forward, "up"), slice(None)), (_rate(backward, "down"), slice(None, None, -1))):
            sources.append(along[order][:-1].ravel())
            targets.append(along[order][1:].ravel())
            values.append(np.full(len(sources[-1]), rate if is_exact else float(rate)))
            leaving[order][-1:] += rate
    states = Labels(itertools.product(*map(range, sides)) if isinstance(shape, Sequence) else size)
    all_kills = kills.ravel() if is_exact else kills.ravel().astype(float)
    rows, columns, rates = map(np.concatenate, (sources, targets, values))
    return Chain.from_positions(time, states, rows, columns, rates, all_kills)


def _rate(value: Any, name: str) -> Rational:
    rate = exact_at(value, name)
    if rate < 0:
        raise InputError(f"{name}: {approximately(rate)} is negative")
    return rate
