"""Users' formulas and functions, in a form that cached, compiled loops can call without the GIL.

    drift = UserFunction(field)             # checked and compiled here; it can be pickled
    values = drift.workspace(width)         # one for each thread
    failed = evaluate(drift.program, points, values, count)        # in compiled code; a point is a column
    if failed >= 0: raise drift.failure(points[:, failed])

A function is compiled into a small wrapper of its own and called by address, so its callers never compile again.
"""

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import literal_unroll, types
from numba.extending import intrinsic

from yaglom.fast.formula_programs import assemble, interpret
from yaglom.fast.snapshots import snapshot
from yaglom.models.caching import cached_njit
from yaglom.models.entries import Floats, Indices
from yaglom.models.errors import InputError
from yaglom.models.fields import Field, coordinate_names, spell_point

_REAL = (types.Float, types.Integer, types.Boolean)


class Program(NamedTuple):
    """The address of a compiled function, or 0 and the steps of formulas. It is valid in one process only."""

    address: int
    steps: Indices
    numbers: Floats


class UserFunction:
    """A `Field`, compiled. With `integers`, a function gets its point as integers, though they are held as floats."""

    def __init__(self, field: Field, *, integers: bool = False) -> None:
        self.name, self.dim, self.size = field.name, field.dim, field.size or 1
        self._shape = _Shape(field.name, field.dim, self.size, field.takes_number, integers)
        self._steps, self._numbers = assemble(field.formulas or (), coordinate_names(field.dim))
        self._function = None if field.function is None else snapshot(field.function, field.name)
        self.rows = self.size + self.dim if self.program.address else int(self._steps[:, 1].max()) + 1

    @property
    def program(self) -> Program:
        address = 0 if self._function is None else _wrapper(self._function, self._shape).address
        return Program(address, self._steps, self._numbers)

    def workspace(self, width: int) -> Floats:
        """Room to evaluate `width` points. The values come in the first `size` rows, and the rest is scratch."""
        return np.empty((self.rows, width))

    def on(self, points: Floats) -> Floats:
        """A row of values for each row of `points`. They need not be finite."""
        columns, values = np.array(points.T, dtype=np.float64, order="C"), self.workspace(len(points))
        if (failed := evaluate(self.program, columns, values, len(points))) >= 0:
            raise self.failure(points[failed])
        return values[: self.size].T

    def failure(self, point: Floats) -> InputError:
        """Why `evaluate` stopped at this point."""
        assert self._function is not None
        argument = np.array(point, dtype=np.int64 if self._shape.integers else np.float64)
        try:
            given = self._function(argument[0] if self._shape.takes_number else argument)
        except Exception as error:
            return InputError(f"{self.name} failed at {spell_point(point)}: {type(error).__name__}: {error}")
        count = "none" if given is None else np.size(given)
        return InputError(f"{self._shape.demand}, but at {spell_point(point)} it gave {count}")


@cached_njit(nogil=True, _nrt=False)
def evaluate(program: Program, points: Floats, values: Floats, count: int) -> int:
    """Fill `values[:size, :count]` from `points[:dim, :count]`; both are in C order.

    Returns −1, or the first column where the function raised or gave the wrong number of values.
    """
    if program.address:
        return _call(program.address, points.ctypes.data, points.shape[1], values.ctypes.data, values.shape[1], count)
    interpret(program.steps, program.numbers, points, values, count)
    return -1


def compile_function(function: Callable[..., Any], name: str, *arguments: Any) -> tuple[Any, Any]:
    """Any function of a user, compiled for these numba types: its dispatcher, and the type that it returns."""
    dispatcher = snapshot(function, name)
    return dispatcher, _returned(dispatcher, name, arguments)


class _Shape(NamedTuple):
    name: str
    dim: int
    size: int
    takes_number: bool
    integers: bool

    @property
    def demand(self) -> str:
        return f"{self.name} must give " + (f"{self.size} real numbers" if self.size > 1 else "one real number")


def _returned(dispatcher: Any, name: str, arguments: tuple[Any, ...]) -> Any:
    try:
        return dispatcher.typingctx.resolve_function_type(numba.typeof(dispatcher), arguments, {}).return_type
    except Exception as error:  # numba lets many kinds through
        lines = [line.strip() for line in re.sub(r"\x1b\[[\d;]*m", "", str(error)).splitlines()]
        causes = [line for line in lines if line and not line.startswith("Failed in ")]
        place = "".join(f" ({line.rstrip(':')})" for line in [line for line in lines if line.startswith('File "')][:1])
        cause = " ".join(causes[: 3 if causes and causes[0].endswith(":") else 1]) or type(error).__name__
        raise InputError(f"numba cannot compile {name}{place}: {cause}") from error


@functools.lru_cache(maxsize=256)
def _wrapper(function: Any, shape: _Shape) -> Any:
    _, dim, size, takes_number, integers = shape
    element, dtype = (types.int64, np.int64) if integers else (types.float64, np.float64)
    store = _storer(_returned(function, shape.name, (element if takes_number else element[::1],)), shape)

    def over_block(points_at: Any, points_width: int, values_at: Any, width: int, count: int) -> int:
        points = numba.carray(points_at, (dim, points_width), np.float64)
        values = numba.carray(values_at, (size, width), np.float64)
        # A copy in the scratch rows, so that a function which writes to its argument harms nothing.
        point = numba.carray(values_at, (size + dim) * width, dtype)[size * width : size * width + dim]
        for column in range(count):
            for axis in range(dim):
                point[axis] = points[axis, column]
            try:
                is_stored = store(function(point[0]) if takes_number else function(point), values, column)
            except Exception:
                is_stored = False
            if not is_stored:
                return column
        return -1

    return numba.cfunc(types.intp(types.voidptr, types.intp, types.voidptr, types.intp, types.intp))(over_block)


def _storer(returned: Any, shape: _Shape) -> Any:
    """Compiled code that puts a result of this type in a column, and says whether it fitted."""
    size = shape.size

    def number(given: Any, values: Floats, column: int) -> bool:
        if given is None:
            return False
        values[0, column] = given
        return size == 1

    def sequence(given: Any, values: Floats, column: int) -> bool:
        if len(given) != size:
            return False
        for row in range(size):
            values[row, column] = given[row]
        return True

    def mixed_tuple(given: Any, values: Floats, column: int) -> bool:
        row = 0
        for entry in literal_unroll(given):
            values[row, column] = entry
            row += 1  # noqa: SIM113
        return True

    def array(given: Any, values: Floats, column: int) -> bool:
        if given.size != size:
            return False
        for row, entry in enumerate(given.flat):
            values[row, column] = entry
        return True

    if isinstance(returned.type if isinstance(returned, types.Optional) else returned, _REAL):
        return numba.njit(number)
    if isinstance(returned, types.Array | types.List | types.UniTuple) and isinstance(returned.dtype, _REAL):
        return numba.njit(array if isinstance(returned, types.Array) else sequence)
    if isinstance(returned, types.Tuple) and len(returned) == size and all(isinstance(t, _REAL) for t in returned):
        return numba.njit(mixed_tuple)
    raise InputError(f"{shape.demand}, but it returns {returned}")


@intrinsic
def _call(_: Any, address: Any, points: Any, points_width: Any, values: Any, width: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, byte_pointer = context.get_value_type(types.intp), context.get_value_type(types.voidptr)
        kinds = [byte_pointer, word, byte_pointer, word, word]
        target = builder.inttoptr(arguments[0], ir.FunctionType(word, kinds).as_pointer())
        pairs = zip(arguments[1:], kinds, strict=True)
        return builder.call(target, [given if kind == word else builder.inttoptr(given, kind) for given, kind in pairs])

    return types.intp(*[types.intp] * 6), generate
