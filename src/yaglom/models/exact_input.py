"""Checking and completing a chain whose numbers are read exactly."""

from typing import Any

import numpy as np

from yaglom.models.entries import ExactEntries, Indices, Mask, Rationals, Time, repeated_places, row_order
from yaglom.models.errors import InputError
from yaglom.models.labels import Labels
from yaglom.models.rationals import ONE, ZERO, Rational, approximately, brief, exact, exact_at, float_rounding


def cell_name(states: Labels, source: int, target: int) -> str:
    return f"row {brief(states[source])}, column {brief(states[target])}"


def too_much_mass(time: Time, label: Any, excess: Rational, with_kill: bool) -> InputError:
    if time == "continuous":
        return InputError(
            f"row {brief(label)} sums to {approximately(excess)}, but a generator's rows sum to at most 0"
        )
    what = "with its kill sums" if with_kill else "sums"
    return InputError(f"row {brief(label)} {what} to more than 1, by {approximately(excess)}")


def missing_mass(label: Any, defect: Rational) -> InputError:
    return InputError(
        f"row {brief(label)} with its kill sums to less than 1, by {approximately(defect)}; "
        "leave its diagonal entry out to make that the remainder"
    )


def per_state(values: Any, states: Labels, name: str) -> Any:
    """One value for each state, from a number, a list, or a mapping from labels."""
    if hasattr(values, "keys"):
        values = dict(values)
        spread = np.zeros(len(states), dtype=object)
        for label, value in values.items():
            spread[states.position(label, name)] = value
        return spread if has_exact_values(list(values.values())) else spread.astype(float)
    array = as_array(values, name)
    if array.shape not in ((), (len(states),)):
        raise InputError(f"{name} must hold one value for each of the {len(states)} states, not shape {array.shape}")
    return np.broadcast_to(array, len(states))


def as_array(values: Any, name: str) -> np.ndarray:
    """A numeric array if that loses nothing, and otherwise an array of the objects themselves."""
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries; fill them first, for example with .filled(0)")
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name}: the rows differ in length") from None
    if array.dtype.kind in "cmMV":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    too_wide = array.dtype.kind in "iu" and array.size and np.abs(array).max() > 2**53
    too_wide = too_wide or (array.dtype.kind == "f" and array.itemsize > 8)
    return np.asarray(values, dtype=object) if array.dtype.kind in "OSU" or too_wide else array


def has_exact_values(values: Any) -> bool:
    return values is not None and as_array(values, "values").dtype == object


def exact_entries(
    time: Time,
    states: Labels,
    sources: Indices,
    targets: Indices,
    given: Any,
    kill: Any,
    branch: Any,
) -> ExactEntries:
    """Entries from the values `given` at (`sources`, `targets`). Values at one place add up."""
    size = len(states)
    is_exact = _are_rationals(given)
    values = given if is_exact else _read_cells(states, sources, targets, given)
    negative = np.flatnonzero((values < ZERO) & ((sources != targets) | (time == "discrete")))
    if len(negative):
        first = negative[0]
        raise InputError(
            f"{cell_name(states, sources[first], targets[first])}: {approximately(values[first])} is negative"
        )
    from_floats = np.zeros(size, dtype=bool)
    if not is_exact:
        from_floats[sources[_are_floats(given)]] = True
    if kill is not None and not _are_rationals(kill):
        from_floats |= _are_floats(kill) & (kill != 0)

    sources, targets, values = _merged(sources, targets, values, size)
    on_diagonal = sources == targets
    diagonal = np.full(size, ZERO, dtype=object)
    diagonal[sources[on_diagonal]] = values[on_diagonal]
    sources, targets, values = sources[~on_diagonal], targets[~on_diagonal], values[~on_diagonal]
    kills, branches = _exact_vector(kill, states, "kill"), _exact_vector(branch, states, "branch")
    stay = diagonal if time == "discrete" else np.full(size, ZERO, dtype=object)

    if time == "discrete" or (kill is None and diagonal.any()):
        total = np.full(size, ONE, dtype=object) if time == "discrete" else -diagonal
        mass = stay + kills
        np.add.at(mass, sources, values)
        defect = total - mass
        uneven = np.flatnonzero(defect)
        slack = float_rounding(np.bincount(sources, minlength=size)[uneven] + 1).tolist()
        scale = np.full(size, ONE, dtype=object)
        for state, share in zip(uneven.tolist(), slack, strict=True):
            # An excess this small can only be rounding. A deficit is rounding only where the row holds a float.
            if (from_floats[state] or defect[state] < 0) and abs(defect[state]) <= total[state] * exact(share):
                scale[state] = 1 / mass[state] if time == "discrete" else ONE
            elif defect[state] < 0:
                raise too_much_mass(time, states[state], -defect[state], kill is not None)
            elif kill is None:
                kills[state] = defect[state]
            elif not stay[state]:
                stay[state] = defect[state]
            else:
                raise missing_mass(states[state], defect[state])
        if (scale != ONE).any():
            values, stay, kills = values * scale[sources], stay * scale, kills * scale
    return ExactEntries.build(sources, targets, values, stay=stay, kill=kills, branch=branches)


def _are_rationals(values: Any) -> bool:
    return isinstance(values, np.ndarray) and set(map(type, values)) == {Rational}


def _are_floats(values: Any) -> Mask:
    return np.array([isinstance(value, float | np.floating) for value in values], dtype=bool)


def _read_cells(states: Labels, sources: Indices, targets: Indices, given: Any) -> Rationals:
    values = np.empty(len(sources), dtype=object)
    for index, value in enumerate(given):
        try:
            values[index] = exact(value)
        except InputError as error:
            raise InputError(f"{cell_name(states, sources[index], targets[index])}: {error}") from None
    return values


def read_vector(given: np.ndarray, states: Labels, name: str) -> np.ndarray:
    """A checked copy of one number ≥ 0 for each state: floats if they came as a numeric array, otherwise rationals."""
    if given.dtype != object:
        values = given.astype(np.float64)
        for state in np.flatnonzero(~(np.isfinite(values) & (values >= 0))).tolist():
            raise bad_float(f"{name} of state {brief(states[state])}", values[state])
        return values
    if _are_rationals(given) and not (given < ZERO).any():
        return given.copy()
    values = np.full(len(states), ZERO, dtype=object)
    for state in np.flatnonzero(given != 0).tolist():
        place = f"{name} of state {brief(states[state])}"
        values[state] = exact_at(given[state], place)
        if values[state] < 0:
            raise InputError(f"{place}: {approximately(values[state])} is negative")
    return values


def bad_float(place: str, value: float) -> InputError:
    return InputError(f"{place}: {value} is {'negative' if np.isfinite(value) else 'not a finite number'}")


def _exact_vector(given: Any, states: Labels, name: str) -> Rationals:
    if given is None:
        return np.full(len(states), ZERO, dtype=object)
    return read_vector(given.astype(object), states, name)


def _merged(sources: Indices, targets: Indices, values: Rationals, size: int) -> tuple[Indices, Indices, Rationals]:
    """The nonzero entries in row order, one for each place."""
    order = row_order(sources, targets, size)
    sources, targets, values = sources[order], targets[order], values[order]
    if len(repeats := repeated_places(sources, targets)):
        firsts = np.delete(np.arange(len(values)), repeats)
        sources, targets, values = sources[firsts], targets[firsts], np.add.reduceat(values, firsts)
    present = np.flatnonzero(values)
    return sources[present], targets[present], values[present]
