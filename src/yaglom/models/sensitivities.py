"""What the sensitivity functions take and return. The oracle fills the results exactly, and the fast path in floats.

Parameters `P` map names to numbers, or to arrays that broadcast to a grid. A result's leading axes are the grid's.
"""

import functools
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yaglom.models.arguments import place_name, read_flags
from yaglom.models.errors import InputError
from yaglom.models.exact_input import as_array
from yaglom.models.formulas import Formula, read_formula
from yaglom.models.limits import MAX_RESULT_ENTRIES, refuse_above
from yaglom.models.rationals import Rational, brief, exact_at

type Array = NDArray[Any]
# Formulas in a list, or under names that say what each one measures and in which unit.
type Declared = Sequence[Any] | Mapping[str, Any] | Array
_difference = functools.lru_cache(maxsize=1024)(operator.sub)


@dataclass(frozen=True, eq=False)
class Sensitivities:
    """`matrix[..., i, j]` is the derivative of log `values[..., i]` in the log of `coordinates[j]`."""

    rows: tuple[str, ...]
    coordinates: tuple[str, ...]
    values: Array
    matrix: Array


@dataclass(frozen=True, eq=False)
class Conditioning:
    """The singular values fall, and are zero past `rank`. `condition_number` is sigma_1/sigma_rank, or 1 at rank 0."""

    rank: Any
    singular_values: Array
    condition_number: Any


@dataclass(frozen=True, eq=False)
class SingularDirections:
    """M right[i] = singular_values[i] left[i] > 0. The rows of `right` and `kernel` are an orthonormal basis."""

    singular_values: Array
    left: Array
    right: Array
    kernel: Array


@dataclass(frozen=True, eq=False)
class RateChanges:
    """The change in the logarithm of each rate, and in the logarithm of the least rate."""

    rows: tuple[str, ...]
    change: Array
    change_of_minimum: Any


@dataclass(frozen=True, eq=False)
class CompanionLaw:
    """Row i holds the logarithms of P_i(j), which are minus infinity unless j is a candidate of a living i."""

    log_probabilities: Array


@dataclass(frozen=True, eq=False)
class CompanionOdds:
    """log P_i(j)/P_i(l) for each triple, and its derivatives in lambda_alg and in log epsilon_c."""

    log_odds: Array
    by_lambda_alg: Array
    by_log_epsilon_c: Array


def at_grid_point(place: Sequence[int]) -> str:
    return place_name(" at grid point ", place) if len(place) else ""


def not_positive(name: str, place: Sequence[int]) -> InputError:
    return InputError(f"{name} must be positive, and is not{at_grid_point(place)}")


def divides_by_zero(name: str, place: Sequence[int]) -> InputError:
    return InputError(f"{name} divides by zero{at_grid_point(place)}")


def read_declared(given: Any, name: str) -> dict[str, Formula]:
    """Formulas by name. Those in a list are named by their places."""
    if isinstance(given, Mapping):
        formulas = {str(key): read_formula(entry, f"{name}[{brief(key)}]") for key, entry in given.items()}
    elif isinstance(given, list | tuple) or np.ndim(given) == 1:
        formulas = {f"{name}[{i}]": read_formula(entry, f"{name}[{i}]") for i, entry in enumerate(given)}
    else:
        raise InputError(f"{name} must be a list of formulas, or a mapping from names to them, not {brief(given)}")
    if not formulas:
        raise InputError(f"{name} is empty")
    return formulas


def read_formula_array(given: Any, name: str, shape: tuple[int, ...]) -> Array:
    entries = np.array(given, dtype=object)
    if entries.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {entries.shape}")
    for place, entry in np.ndenumerate(entries):
        entries[place] = read_formula(entry, place_name(name, place))
    return entries


def read_comparison(A_C: Any, A_K: Any, w: Any) -> tuple[Array, Array, dict[str, Formula]]:
    weights = read_declared(w, "w")
    square = (len(weights), len(weights))
    return read_formula_array(A_C, "A_C", square), read_formula_array(A_K, "A_K", square), weights


def read_sources_and_gaps(b: Any, r: Any, alpha: Any) -> tuple[dict[str, Formula], dict[str, Formula]]:
    """Each b_i and each alpha - r_i."""
    sources, factors, survival = read_declared(b, "b"), read_declared(r, "r"), read_formula(alpha, "alpha")
    if len(sources) != len(factors):
        raise InputError(f"b has {len(sources)} entries and r has {len(factors)}")
    if isinstance(b, Mapping) and isinstance(r, Mapping) and list(sources) != list(factors):
        raise InputError("b and r must have the same names, in the same order")
    return sources, {f"alpha - {name}": _difference(survival, factor) for name, factor in factors.items()}


def require_parameters(P: Any, name: str = "P") -> None:
    if not isinstance(P, Mapping) or not P or not all(isinstance(key, str) for key in P):
        raise InputError(f"{name} must map the names of parameters to their values, not be {brief(P)}")


def read_point(P: Any, name: str = "P") -> dict[str, Rational]:
    require_parameters(P, name)
    return {key: exact_at(value, f"{name}[{key!r}]") for key, value in P.items()}


def require_known(names: Any, point: Mapping[str, Any], owner: str) -> None:
    if unknown := [name for name in names if name not in point]:
        raise InputError(f"{owner} names {brief(unknown[0])}, which is not one of {', '.join(point)}")


def positive_values(formulas: Mapping[str, Formula], point: Mapping[str, Rational], place: Sequence[int] = ()) -> Array:
    """The values of functions whose logarithms are about to be taken."""
    values = []
    for name, formula in formulas.items():
        try:
            values.append(formula.at(point))
        except ZeroDivisionError:
            raise divides_by_zero(name, place) from None
        if values[-1] <= 0:
            raise not_positive(name, place)
    return np.array(values, dtype=object)


def grid_shape(P: Any, entries_per_point: int, name: str = "P") -> tuple[int, ...]:
    require_parameters(P, name)
    try:
        shape = np.broadcast_shapes(*set(map(np.shape, P.values())))
    except ValueError:
        raise InputError(f"the values of {name} are ragged, or do not broadcast to one grid") from None
    if 0 in shape:
        raise InputError(f"the grid in {name} is empty")
    refuse_above(MAX_RESULT_ENTRIES, math.prod(shape) * entries_per_point, "entries in the result")
    return shape


def read_coordinates(coordinates: Any, P: Any) -> tuple[str, ...]:
    """The parameters to differentiate in: all of P, unless some are chosen."""
    require_parameters(P)
    if coordinates is None:
        return tuple(P)
    if not isinstance(coordinates, list | tuple) or not coordinates:
        raise InputError(f"coordinates must be a list of names from P, not {brief(coordinates)}")
    for index, name in enumerate(coordinates):
        if not isinstance(name, str) or name not in P or name in coordinates[:index]:
            raise InputError(f"coordinates[{index}]: {brief(name)} is repeated, or is not one of {', '.join(P)}")
    return tuple(coordinates)


def read_tolerance(tolerance: Any) -> Rational:
    value = exact_at(tolerance, "tolerance")
    if not 0 <= value < 1:
        raise InputError(f"tolerance must be at least 0 and below 1, not {brief(tolerance)}")
    return value


def read_directions(directions: Any, count: int) -> list[int]:
    """1 for each objective that is to be large, and -1 for each that is to be small."""
    if not isinstance(directions, list | tuple) or len(directions) != count:
        raise InputError(f"directions must list 'max' or 'min' for each of {count} objectives, not {brief(directions)}")
    for index, direction in enumerate(directions):
        if not isinstance(direction, str) or direction not in ("max", "min"):
            raise InputError(f"directions[{index}] must be 'max' or 'min', not {brief(direction)}")
    return [1 if direction == "max" else -1 for direction in directions]


def read_mask(given: Any, name: str, length: int) -> NDArray[np.bool_]:
    """One flag for each row. None is all of them."""
    if given is None:
        return np.ones(length, dtype=bool)
    mask = read_flags(given, name)
    if mask.shape != (length,):
        raise InputError(f"{name} must be {length} values of true or false")
    return mask.copy()


def read_alive(alive: Any, walkers: int) -> NDArray[np.bool_]:
    mask = read_mask(alive, "alive", walkers)
    if np.count_nonzero(mask) < 2:
        raise InputError("a swarm with fewer than two walkers alive is the cemetery, and has no companions")
    return mask


def read_companion_scales(lambda_alg: Any, epsilon_c: Any) -> tuple[Rational, Rational]:
    weight, scale = exact_at(lambda_alg, "lambda_alg"), exact_at(epsilon_c, "epsilon_c")
    if weight < 0:
        raise InputError(f"lambda_alg must be at least 0, not {brief(lambda_alg)}")
    if scale <= 0:
        raise not_positive("epsilon_c", ())
    return weight, scale


def read_triples(triples: Any, walkers: int) -> NDArray[np.int64]:
    """Rows (i, j, l): a walker and two of its candidates."""
    rows = as_array(triples, "triples")
    if rows.ndim != 2 or rows.shape[1] != 3 or rows.dtype.kind not in "iu" or not rows.size:
        raise InputError(f"triples must be rows of three whole numbers (i, j, l), not {brief(triples)}")
    rows = np.ascontiguousarray(rows, dtype=np.int64)
    # Without its sign, a negative position is past the end too.
    if np.count_nonzero(is_outside := rows.view(np.uint64) >= walkers):
        raise InputError(f"triples[{np.argwhere(is_outside)[0, 0]}] holds a position outside 0 to {walkers - 1}")
    for row in ((rows[:, 0] == rows[:, 1]) | (rows[:, 0] == rows[:, 2])).nonzero()[0]:
        raise InputError(f"triples[{row}]: walker {rows[row, 0]} is not its own candidate")
    return rows
