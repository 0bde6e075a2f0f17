"""The question Qₜf, and its answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from yaglom.models.display import MOST_ROWS, Table, state_table
from yaglom.models.errors import InputError
from yaglom.models.exact_input import as_array, bad_float, per_state
from yaglom.models.labels import Labels
from yaglom.models.rationals import brief, exact_at
from yaglom.models.results import FAST_TOLERANCE, Result


def read_function(states: Labels, f: Any) -> np.ndarray:
    """A number of either sign for each state: floats if they came as a numeric array, and otherwise rationals.

    f is one number, a list, a mapping from labels (0 elsewhere) or a function of the label. None stands for 1.
    """
    if f is None:
        return np.ones(len(states))
    if callable(f):
        f = as_array([f(state) for state in states], "f")
    given = per_state(f, states, "f")
    if given.dtype == object:
        pairs = zip(states, given, strict=True)
        return np.array([exact_at(value, f"f of state {brief(state)}") for state, value in pairs], dtype=object)
    values = given.astype(np.float64)
    for state in np.flatnonzero(~np.isfinite(values)).tolist():
        raise bad_float(f"f of state {brief(states[state])}", values[state])
    return values


@dataclass(frozen=True, eq=False, repr=False)
class Semigroup(Result):
    """Qₜf for each state, or the number μQₜf if a start μ was given. A list of times adds a first axis."""

    time: Any
    has_start: bool

    @property
    def values(self) -> Any:
        """The expected sum of f over the descendants that are alive."""
        return self.quantity("values").values("values")

    @property
    def log_values(self) -> Any:
        """The logarithm of `values`, which must not be negative."""
        if any(mantissa < 0 for mantissa, _ in self.quantity("values").binary()):
            raise InputError("some values are negative; ask for the positive and the negative part of f separately")
        return self.quantity("values").logs()

    def _footnote(self) -> str:
        if self.is_certified:
            return super()._footnote()
        return f"estimated error under {FAST_TOLERANCE:g} of Q|f|; not certified"

    def _tables(self) -> list[Table]:
        values, digits = self.numbers["values"], self._shown_digits
        times = self.time if isinstance(self.time, list) else [self.time]
        if self.has_start:
            rows = [[str(time), text] for time, text in zip(times, values.texts(digits), strict=True)]
            return [
                Table(["time", "values"], rows[:MOST_ROWS], f"the first of {len(rows):,}" * (len(rows) > MOST_ROWS))
            ]
        last = values[-1] if isinstance(self.time, list) else values
        return [state_table(self.states, {f"values at time {times[-1]}": last}, digits)]
