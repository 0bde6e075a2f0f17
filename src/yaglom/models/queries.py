"""Checking the start, the times and the digits that a question about a chain comes with."""

import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.entries import Indices, Mask, Rationals
from yaglom.models.errors import InputError
from yaglom.models.exact_input import as_array, per_state, read_vector
from yaglom.models.limits import MAX_DIGITS, MAX_RECORDED_ENTRIES, refuse_above
from yaglom.models.rationals import Rational, brief, exact_at
from yaglom.models.results import Law
from yaglom.models.scaled import Scaled


@dataclass(frozen=True, eq=False)
class Start:
    """Positive weights, floats or rationals, on the states `positions` of a chain with `size` states."""

    size: int
    positions: Indices
    weights: Any

    @cached_property
    def support(self) -> Mask:
        support = np.zeros(self.size, dtype=bool)
        support[self.positions] = True
        return support

    def rounded(self) -> Scaled:
        return (Scaled.from_rationals if self.weights.dtype == object else Scaled.from_floats)(self.weights)

    def exact(self) -> dict[int, Rational]:
        """The probability of each state that has any."""
        weights = self.weights if self.weights.dtype == object else self.rounded().rationals()
        total = sum(weights)
        return {state: weight / total for state, weight in zip(self.positions.tolist(), weights, strict=True)}


def read_chain(chain: Any) -> Chain:
    if not isinstance(chain, Chain):
        raise InputError(
            f"expected a Chain, not {type(chain).__name__}; "
            "build one with Chain.from_probabilities, Chain.from_rates or load"
        )
    return chain


def read_start(chain: Chain, start: Any) -> Start:
    """A label; weights by label, for all states or for the live ones; or a result that holds a law."""
    position = chain.states.find(start)
    if position is not None:
        return Start(len(chain), np.array([position]), np.ones(1))
    if isinstance(start, Law):
        weights: Rationals = np.array(start.quantity("distribution").rationals(), dtype=object)
        if len(weights) != len(start.states):
            raise InputError("start: this result holds a law for each of several times; ask for one time")
        start = dict(zip(start.states, weights, strict=True))
    if not hasattr(start, "keys"):
        values = as_array(start, "start")
        if not values.ndim or (isinstance(start, tuple) and isinstance(chain.states[0], tuple)):
            chain.states.position(start, "start")
        if values.shape == (len(chain.live),):
            start = np.zeros(len(chain), dtype=values.dtype)
            start[chain.live] = values
    values = read_vector(per_state(start, chain.states, "start"), chain.states, "start")
    positions = np.flatnonzero(values)
    if not len(positions):
        raise InputError("start: every weight is zero")
    return Start(len(chain), positions, values[positions])


def read_times(chain: Chain, time: Any) -> tuple[list[Rational], bool]:
    """The times, exactly, and whether a single one was given."""
    # Going through an array would take as long as a small chain's whole answer.
    if type(time) in (int, float):
        return [_read_time(chain, time)], True
    given = as_array(list(time) if isinstance(time, range) else time, "time")
    if given.ndim > 1 or not given.size:
        raise InputError(f"time must be a number or a list of numbers, not of shape {given.shape}")
    refuse_above(MAX_RECORDED_ENTRIES, given.size * len(chain), "entries, one for each time and state,")
    return [_read_time(chain, value) for value in given.ravel()], not given.ndim


def _read_time(chain: Chain, value: Any) -> Rational:
    time = exact_at(value, "time")
    if time < 0:
        raise InputError(f"time: {brief(value)} is negative")
    if chain.is_discrete and time.denominator != 1:
        raise InputError(f"time: {brief(value)} is not a whole number of steps, and the chain is discrete")
    return time


def read_count(count: Any, name: str) -> int:
    if not isinstance(count, numbers.Integral) or isinstance(count, bool) or int(count) < 1:
        raise InputError(f"{name} must be a positive whole number, not {brief(count)}")
    return int(count)


def read_digits(digits: Any) -> int:
    refuse_above(MAX_DIGITS, read_count(digits, "digits"), "digits")
    return int(digits)
