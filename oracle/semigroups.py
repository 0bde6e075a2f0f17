"""The Feynman–Kac semigroup: Qₜf(x) is the mean of f(Xₜ)·exp∫(b − κ) over the paths from x that are still alive."""

from dataclasses import replace
from typing import Any

import mpmath
import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.derived import keeping_every_state
from yaglom.models.numbers import Enclosed
from yaglom.models.queries import read_chain, read_digits, read_start, read_times
from yaglom.models.rationals import ZERO, Rational
from yaglom.models.semigroups import Semigroup, read_function
from yaglom.oracle.balls import Real, real, to_mpf
from yaglom.oracle.blocks import Block
from yaglom.oracle.checks.enclosures import enclose
from yaglom.oracle.flows import carried, generator_rows
from yaglom.oracle.refinement import enclosed, refine

# Balls cannot tell a value that cancels exactly from one that nearly does.
MAX_CANCELLED_DIGITS = 500


def semigroup(chain: Chain, time: Any, f: Any = None, start: Any = None, *, digits: int = 30) -> Semigroup:
    """Qₜf on every state, absorbing ones included, or μQₜf for the measure μ = `start`, which is not normalised.

    f is 1 unless given, and may be signed. `time` may be a list.
    """
    chain = keeping_every_state(read_chain(chain))
    (times, is_single), exact = read_times(chain, time), np.frompyfunc(Rational, 1, 1)
    function, begin = exact(read_function(chain.states, f)), None if start is None else read_start(chain, start)
    rows = generator_rows(Block(chain, np.arange(len(chain))).rows, chain.time)
    columns: list[dict[int, Rational]] = [{} for _ in rows]
    for source, row in enumerate(rows):
        for target, value in row.items():
            columns[target][source] = value

    def image(part: np.ndarray) -> np.ndarray:
        """Qₜ on a function is its transpose on a measure."""
        return np.array(carried(columns, dict(enumerate(part)), times, chain.time, np.inf), dtype=object)

    def attempt() -> Enclosed:
        parts = np.maximum(function, ZERO), np.maximum(-function, ZERO)
        if begin is None:
            gains, losses = map(image, parts)
        else:
            measure = dict(zip(begin.positions.tolist(), exact(begin.weights), strict=True))
            masses = np.array(carried(rows, measure, times, chain.time, np.inf), dtype=object)
            gains, losses = (masses @ enclose(part) for part in parts)
        asked = 0 if is_single else slice(None)
        return _difference(gains[asked], losses[asked], digits)

    numbers = {"values": refine(attempt, read_digits(digits))}
    return Semigroup(chain.states, numbers, digits, time if is_single else list(time), begin is not None)


def _difference(gains: np.ndarray, losses: np.ndarray, digits: int) -> Enclosed:
    """Past `MAX_CANCELLED_DIGITS`, a difference is given as 0, with an enclosure around that."""
    floor = np.asarray((gains + losses) * real(Rational(1, 10**MAX_CANCELLED_DIGITS)))
    values = np.asarray(gains - losses)
    is_lost = np.vectorize(lambda value, least: value.contains(0) and abs(value) < least)(values, floor)
    found = enclosed(np.where(is_lost, Real(0), values), digits)
    radius = np.frompyfunc(lambda ball: to_mpf(ball.abs_upper()), 1, 1)(values)
    below = np.frompyfunc(lambda value: mpmath.fneg(value, exact=True), 1, 1)(radius)
    return replace(found, low=np.where(is_lost, below, found.low), high=np.where(is_lost, radius, found.high))
