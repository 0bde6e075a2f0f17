"""The oracle's door: arguments are converted exactly and their shapes checked, as their annotations say.

An axis has a name, such as "n", or a fixed length. Axes of one name must agree across a function's arguments.
"""

import functools
import inspect
import typing
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from yaglom.models.arguments import dense_array, kernel_states, read_flags, read_positions, require_time
from yaglom.models.chain import Chain
from yaglom.models.continuous.meshes import as_matrix
from yaglom.models.errors import InputError
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ONE, ZERO, Rational, brief, exact, exact_at, float_rounding
from yaglom.oracle.checks.algebraic import Algebraic, Exact
from yaglom.oracle.checks.limits import MAX_ARGUMENT_ENTRIES, MAX_COUNT, MAX_KERNEL_STATES

type Array = NDArray[Any]
# An optional argument that comes with others. Like `Given | None`, but a type checker trusts `given_together`.
type Grouped[Given] = Given | Any
# The source's letters that a parameter spells otherwise: "lambda" is a keyword, and one check needs no such subscript.
_SPELLINGS = {
    "lambda": "lambda_",
    **{f"{letter}_N": letter for letter in ("a", "c", "C", "eta", "G", "nu", "rho")},
    **{f"{letter}_{observable}": letter for letter in ("r_C", "b_C", "r_K", "b_K") for observable in "xb"},
}


@dataclass
class Reading:
    """What the arguments read so far have fixed: each axis's length with the argument that set it, and notes."""

    axes: dict[str, tuple[int, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def match(self, name: str, shape: tuple[int, ...], axes: tuple[str | int, ...]) -> None:
        wanted = f"{name} must have shape ({', '.join(map(str, axes))})"
        if len(shape) != len(axes):
            raise InputError(f"{wanted}, not {shape}" if shape else f"{wanted}, not be a single value")
        for axis, length in zip(axes, shape, strict=True):
            if not length:
                raise InputError(f"{name} is empty")
            expected, origin = (axis, name) if isinstance(axis, int) else self.axes.setdefault(axis, (length, name))
            if length != expected:
                reason = "" if origin == name else f": {axis} is {expected} in {origin}"
                raise InputError(f"{wanted}, not {shape}{reason}")


class Reader(ABC):
    """The part of an annotation that converts an argument."""

    @abstractmethod
    def read(self, value: Any, name: str, reading: Reading) -> Any:
        """The exact form of the argument `name`, or an `InputError`."""


@dataclass(frozen=True)
class Number(Reader):
    algebraic: bool = False

    def read(self, value: Any, name: str, reading: Reading) -> Exact:
        if not isinstance(value, Algebraic):
            return exact_at(value, name)
        if not self.algebraic:
            raise InputError(f"{name} must be rational here, and it is not; float({name}) is a rational near it")
        return value


@dataclass(frozen=True)
class Whole(Reader):
    least: int = 0
    most: float = MAX_COUNT

    def read(self, value: Any, name: str, reading: Reading) -> int:
        number = exact_at(value, name)
        if number.denominator != 1 or number < self.least:
            raise InputError(f"{name} must be a whole number of at least {self.least}, not {brief(value)}")
        refuse_above(self.most, number, f"as {name}")
        return int(number)


class Shape(Reader):
    """An array of rationals."""

    def __init__(self, *axes: str | int) -> None:
        self.axes = axes

    def read(self, value: Any, name: str, reading: Reading) -> Array:
        return self.convert(self.entries(value, name, reading), name, reading)

    def entries(self, value: Any, name: str, reading: Reading) -> Array:
        value = dense_array(value, name, MAX_ARGUMENT_ENTRIES)
        refuse_above(MAX_ARGUMENT_ENTRIES, value.size if isinstance(value, np.ndarray) else 0, f"entries in {name}")
        try:
            given = np.asarray(value, dtype=object)
            ragged = any(isinstance(entry, list | tuple | np.ndarray) for entry in given.flat)
        except ValueError:
            ragged = True
        if ragged:
            raise InputError(f"{name}: the rows differ in length")
        refuse_above(MAX_ARGUMENT_ENTRIES, given.size, f"entries in {name}")
        given = self.complete(given)
        reading.match(name, given.shape, self.axes)
        return given

    def complete(self, given: Array) -> Array:
        """Put back an axis that the caller may leave out."""
        return given

    def convert(self, given: Array, name: str, reading: Reading) -> Array:
        array = np.empty(given.shape, dtype=object)
        for place, entry in np.ndenumerate(given):
            try:
                array[place] = exact(entry)
            except InputError as error:
                raise InputError(f"{name}{list(place)}: {error}") from None
        return array


class Points(Shape):
    """Vectors along a last axis "d", which may be left out in one dimension."""

    def __init__(self, *axes: str | int) -> None:
        super().__init__(*axes, "d")

    def complete(self, given: Array) -> Array:
        return given[..., None] if given.ndim == len(self.axes) - 1 else given


class Probabilities(Shape):
    """Rows of probabilities. As in a `Chain`, a row of floats that misses 1 only by rounding is divided by its sum."""

    def convert(self, given: Array, name: str, reading: Reading) -> Array:
        array = super().convert(given, name, reading)
        rounding, rescaled = exact(float_rounding(array.shape[-1])), False
        for place in np.ndindex(array.shape[:-1]):
            total = array[place].sum()
            if 0 < abs(total - 1) <= rounding and any(isinstance(entry, float) for entry in given[place]):
                array[place] /= total
                rescaled = True
        if rescaled:
            reading.notes.append(f"{name}: floats that missed a sum of 1 only by rounding were divided by their sum.")
        return array


class _ChainOrMatrix(Shape):
    def entries(self, value: Any, name: str, reading: Reading) -> Array:
        if (matrix := as_matrix(value)) is not value:
            reading.notes.append(
                f"{name}: this is about a discretisation on {len(matrix.live)} points, not the continuum."
            )
        given = super().entries(self._matrix(matrix, name) if isinstance(matrix, Chain) else matrix, name, reading)
        refuse_above(MAX_KERNEL_STATES, max(given.shape), f"states in {name}")
        return given

    @abstractmethod
    def _matrix(self, chain: Chain, name: str) -> Array: ...


class Transitions(_ChainOrMatrix, Probabilities):
    """A kernel, as a matrix or a discrete `Chain`. A chain's absorbing states are the cemetery unless they are kept."""

    def __init__(self, rows: str = "n", columns: str = "n", keep_absorbing: bool = False) -> None:
        super().__init__(rows, columns)
        self.keep_absorbing = keep_absorbing

    def _matrix(self, chain: Chain, name: str) -> Array:
        kept = kernel_states(chain, name, self.keep_absorbing, MAX_KERNEL_STATES)
        rows = {int(state): chain.row(int(state)) for state in kept}
        moves = {
            state: {**row.jumps, state: ONE if chain.absorbing[state] else row.stay} for state, row in rows.items()
        }
        return np.array([[row.get(target, ZERO) for target in moves] for row in moves.values()], dtype=object)


class Rates(_ChainOrMatrix):
    """A generator, as a matrix or a continuous `Chain` with all its states. Killing shows as a negative row sum."""

    def _matrix(self, chain: Chain, name: str) -> Array:
        require_time(chain, name, "continuous")
        refuse_above(MAX_KERNEL_STATES, len(chain), f"states in {name}")
        matrix = np.full((len(chain), len(chain)), ZERO, dtype=object)
        for state in range(len(chain)):
            row = chain.row(state)
            matrix[state, list(row.jumps)] = list(row.jumps.values())
            matrix[state, state] = row.branch - row.kill - sum(row.jumps.values())
        return matrix


class Flags(Shape):
    """A boolean array, from true and false or from 1 and 0."""

    def convert(self, given: Array, name: str, reading: Reading) -> Array:
        return read_flags(given, name)


@dataclass(frozen=True)
class Positions(Reader):
    """A list of positions along an axis that an earlier argument has fixed. A boolean mask is read as its positions."""

    axis: str = "n"
    distinct: bool = True

    def read(self, value: Any, name: str, reading: Reading) -> list[int]:
        return read_positions(value, name, reading.axes[self.axis][0], self.distinct).tolist()


type Scalar = Annotated[Rational, Number()]
type ExactScalar = Annotated[Exact, Number(algebraic=True)]
type Count = Annotated[int, Whole()]
type PositiveCount = Annotated[int, Whole(1)]
type Vector = Annotated[Array, Shape("n")]
type Matrix = Annotated[Array, Shape("n", "n")]
type Law = Annotated[Array, Probabilities("n")]
type Kernel = Annotated[Array, Transitions()]
type ConservativeKernel = Annotated[Array, Transitions(keep_absorbing=True)]
type Generator = Annotated[Array, Rates("n", "n")]
type StateSet = Annotated[list[int], Positions()]


class Door:
    """Reads the arguments of one function. An annotation without a `Reader` lets its argument through unchanged."""

    def __init__(self, function: Callable[..., Any], owner: str) -> None:
        self.owner = owner
        self.signature = inspect.signature(function)
        self.hints = typing.get_type_hints(function, include_extras=True)
        parameters = self.signature.parameters.values()
        self.required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
        self.optional = [parameter.name for parameter in parameters if parameter.default is not parameter.empty]

    def read(self, positional: tuple[Any, ...], named: Mapping[str, Any]) -> tuple[dict[str, Any], tuple[str, ...]]:
        """The exact arguments by name, and notes on how they were read."""
        reading = Reading()
        given = self._bind(positional, named)
        return {name: _read(self.hints[name], value, name, reading) for name, value in given.items()}, (*reading.notes,)

    def _bind(self, positional: tuple[Any, ...], named: Mapping[str, Any]) -> dict[str, Any]:
        takes = f"it takes {', '.join(self.required + [f'[{name}]' for name in self.optional]) or 'none'}"
        named = self._respell(named)
        if unknown := [name for name in named if name not in self.signature.parameters]:
            raise InputError(f"{self.owner}: unknown argument {', '.join(map(brief, unknown))}; {takes}")
        try:
            bound = self.signature.bind_partial(*positional, **named)
        except TypeError as error:
            raise InputError(f"{self.owner}: {error}; {takes}") from None
        if missing := [name for name in self.required if name not in bound.arguments]:
            raise InputError(f"{self.owner}: missing argument {', '.join(missing)}; {takes}")
        bound.apply_defaults()
        return dict(bound.arguments)

    def _respell(self, named: Mapping[str, Any]) -> dict[str, Any]:
        parameters, spelled = self.signature.parameters, dict(named)
        for spelling, name in _SPELLINGS.items():
            if spelling in spelled and spelling not in parameters and name in parameters:
                if name in spelled:
                    raise InputError(f"{self.owner}: {spelling} and {name} are one argument, given twice")
                spelled[name] = spelled.pop(spelling)
        return spelled


def _read(hint: Any, value: Any, name: str, reading: Reading) -> Any:
    while isinstance(hint, typing.TypeAliasType):
        hint = hint.__value__
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Grouped or (origin is typing.Union and parts[1:] == (type(None),)):
        return None if value is None else _read(parts[0], value, name, reading)
    if origin is Annotated:
        return parts[-1].read(value, name, reading)
    if origin is Literal and not (isinstance(value, str) and value in parts):
        raise InputError(f"{name} must be one of {', '.join(map(repr, parts))}, not {brief(value)}")
    if hint is bool and not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {brief(value)}")
    return value


def exact_arguments[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Let a plain function take lists, arrays, floats, fractions, strings and chains, and see only exact values."""
    door = Door(function, function.__name__)

    @functools.wraps(function)
    def converted(*positional: Any, **named: Any) -> Result:
        return function(**door.read(positional, named)[0])

    return converted


def given_together(**arguments: Any) -> bool:
    """Whether a group of optional arguments was given. Part of a group is an error."""
    missing = [name for name, value in arguments.items() if value is None]
    if 0 < len(missing) < len(arguments):
        raise InputError(f"missing argument {', '.join(missing)}: {', '.join(arguments)} go together")
    return not missing
