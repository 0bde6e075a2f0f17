"""The rates and observables of a jump process at the states met lately, so that most events call no user's function."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from yaglom.fast.arithmetic import inlined
from yaglom.fast.jumping.rate_classes import SLOWEST_CLOCK
from yaglom.fast.jumping.shared import uncounted
from yaglom.fast.randomness import high_product
from yaglom.fast.user_functions import Program, UserFunction, evaluate
from yaglom.models.entries import Floats
from yaglom.models.errors import InputError, SizeError
from yaglom.models.fields import spell_point
from yaglom.models.jump_processes import JumpProcess
from yaglom.models.limits import MAX_PARTICLE_RATE

# What `clocks` holds in place of a rate.
DEAD, FAULTY, _UNSEEN = -1.0, -2.0, -3.0
_TABLE_BYTES = 1 << 21
_RATE_FUNCTIONS = 3


class Known(NamedTuple):
    """A table in which a state has one possible row, and a newcomer takes that row over.

    A row of `values` holds the running sums of the rates of the jumps, killing and branching, and then the
    observables. Its clock is the power of two at which a particle there rings.
    """

    states: Any
    clocks: Floats
    values: Floats


class Programs(NamedTuple):
    """Several functions in one type. Row f of `index` is an address, a size, and where its steps and numbers begin."""

    index: Any
    steps: Any
    numbers: Floats
    column: Floats
    results: Floats


class StateFunctions:
    """`alive`, the three kinds of rate and the observables, compiled."""

    def __init__(self, process: JumpProcess, observables: Any) -> None:
        fields = process.alive, process.rates, process.kill, process.branch, *observables
        self.functions = [UserFunction(field, integers=True) for field in fields]
        self.dim, self.rate_names = process.dim, [*process.jump_names, "kill", "branch"]

    def new_table(self) -> Known:
        width = sum(function.size for function in self.functions[1:])
        count = _TABLE_BYTES // (8 * (self.dim + 1 + width)) + 1
        return Known(np.zeros((count, self.dim), np.int64), np.full(count, _UNSEEN), np.empty((count, width)))

    def programs(self) -> Programs:
        addresses, steps, numbers = zip(*(function.program for function in self.functions), strict=True)
        index = np.zeros((len(addresses) + 1, 4), np.int64)
        index[:-1, 0], index[:-1, 1] = addresses, [function.size for function in self.functions]
        index[1:, 2:] = np.cumsum([[*map(len, pair)] for pair in zip(steps, numbers, strict=True)], axis=0)
        room = np.empty((self.dim + 16, 1)), np.empty((max(function.rows for function in self.functions) + 16, 1))
        return Programs(index, np.concatenate(steps), np.concatenate(numbers), *room)

    def fault(self, state: Any) -> InputError:
        """Why this state's clock is FAULTY."""
        where = f"at {spell_point(state)}"
        if np.abs(state).max() >= 2**53:
            return SizeError(f"a particle is {where}, past the limit of 2^53 on a coordinate")
        values = np.concatenate([function.on(state[None])[0] for function in self.functions])
        names = ["alive", *self.rate_names, *(function.name for function in self.functions[1 + _RATE_FUNCTIONS :])]
        for place, (name, value) in enumerate(zip(names, values, strict=True)):
            if not np.isfinite(value):
                return InputError(f"{name} is {value} {where}; it must be finite")
            if value < 0 and 0 < place <= len(self.rate_names):
                return InputError(f"{name} is {value:g} {where}; a rate must be at least 0")
        return SizeError(f"the rates {where} sum to more than {MAX_PARTICLE_RATE:g}; the process may explode")


@inlined
def look_up(known: Known, programs: Programs, points: Any, index: int) -> Any:
    """The row for the state `points[index]`. It holds until the next look-up."""
    mixed, dim = uint64(0), points.shape[1]
    for axis in range(dim):
        mixed = (mixed + uint64(points[uint64(index), axis])) * uint64(0x9E3779B97F4A7C15)
    row = high_product(mixed, uint64(len(known.clocks)))
    is_there = known.clocks[row] != _UNSEEN
    for axis in range(dim):
        is_there &= known.states[row, axis] == points[uint64(index), axis]
    if not is_there:
        for axis in range(dim):
            known.states[row, axis] = points[uint64(index), axis]
        known.clocks[row] = _learn(programs, known.states[row], known.values[row])
    return row


@uncounted
def _learn(programs: Programs, state: Any, values: Floats) -> float:
    index, steps, numbers, column, results = programs
    for axis in range(len(state)):
        if abs(state[axis]) >= 2**53:
            return FAULTY
        column[axis, 0] = state[axis]
    filled, total = 0, 0.0
    for function in range(len(index) - 1):
        own, following = index[function], index[function + 1]
        program = Program(own[0], steps[own[2] : following[2]], numbers[own[3] : following[3]])
        if evaluate(program, column, results, 1) >= 0:
            return FAULTY
        for entry in range(own[1]):
            value = results[entry, 0]
            if not np.isfinite(value) or (value < 0 and 0 < function <= _RATE_FUNCTIONS):
                return FAULTY
            if function == 0:
                if value == 0:
                    return DEAD
                continue
            if function <= _RATE_FUNCTIONS:
                total += value
                value = total
            values[filled] = value
            filled += 1
    if total > MAX_PARTICLE_RATE:
        return FAULTY
    return math.ldexp(1.0, math.frexp(max(total, SLOWEST_CLOCK))[1]) if total else 0.0
