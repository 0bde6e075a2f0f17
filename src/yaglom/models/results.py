"""What the oracle and the fast path give back about a chain.

The fast path gives floats and the oracle gives `mpmath.mpf`, with an `enclosure`. Each `log_` field is the natural
logarithm of its namesake, and holds values that a float cannot.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import mpmath

from yaglom.models.display import Displayed, Table, state_table
from yaglom.models.entries import Time
from yaglom.models.errors import NoQSDError
from yaglom.models.labels import Labels
from yaglom.models.numbers import Enclosed, Numbers

# The fast path promises a relative error under this, which leaves nine digits right to within one in the last.
FAST_TOLERANCE = 1e-10
FAST_DIGITS = 9


def value_field(name: str, doc: str) -> Any:
    return property(lambda self: self.quantity(name).values(name), doc=doc)


def log_field(name: str) -> Any:
    return property(lambda self: self.quantity(name).logs(), doc=f"The logarithm of `{name}`.")


@dataclass(frozen=True, eq=False, repr=False)
class Result(Displayed):
    """Vectors run over `states`. `digits` is how many significant digits are right."""

    states: Labels
    numbers: Mapping[Any, Numbers]
    digits: int

    def quantity(self, name: str) -> Numbers:
        return self.numbers[name]

    @property
    def is_certified(self) -> bool:
        """Whether the digits rest on a rigorous enclosure, and not on an estimate of the error."""
        return all(isinstance(numbers, Enclosed) for numbers in self.numbers.values())

    @property
    def enclosure(self) -> Any:
        """From the oracle, an `Interval` in place of each number, under the same names. From the fast path, None."""
        if not self.is_certified:
            return None
        return SimpleNamespace(**self._intervals())

    def _intervals(self) -> dict[Any, Any]:
        return {name: numbers.intervals() for name, numbers in self.numbers.items() if isinstance(numbers, Enclosed)}

    def _footnote(self) -> str:
        if self.is_certified:
            return f"certified to {self.digits} digits"
        return f"estimated relative error under {FAST_TOLERANCE:g}; not certified"

    @property
    def _shown_digits(self) -> int:
        return min(self.digits, 15)


class Law(Result):
    """A result that can be the start of another question."""

    distribution = value_field("distribution", "The probability of each state.")
    log_distribution = log_field("distribution")


@dataclass(frozen=True, eq=False, repr=False)
class QSD(Law):
    """A quasi-stationary distribution ν, with νQ = `survival`·ν. With a `period` above 1, most starts cycle."""

    time: Time
    period: int

    decay_rate = value_field("decay_rate", "−log(`survival`): per step or per unit time. Negative if branching wins.")
    survival = value_field("survival", "The probability of surviving one step, or one unit of time, from the QSD.")
    mean_lifetime = value_field("mean_lifetime", "The mean time to die from the QSD. Infinite if nothing dies out.")
    log_mean_lifetime = log_field("mean_lifetime")

    @property
    def log_decay_rate(self) -> Any:
        """The logarithm of `decay_rate`, or None if that is negative."""
        return None if self.decay_rate < 0 else self.quantity("decay_rate").logs()

    @property
    def log_survival(self) -> Any:
        """Minus `decay_rate`."""
        rate = self.decay_rate
        return -rate if isinstance(rate, float) else mpmath.fneg(rate, exact=True)

    def _tables(self) -> list[Table]:
        names = ["decay_rate", "mean_lifetime"] + ["survival"] * (self.time == "discrete")
        facts = [[name, self.numbers[name].text(self._shown_digits)] for name in names]
        facts += [["period", str(self.period)]] * (self.period > 1)
        law = self.numbers["distribution"]
        return [Table([], facts), state_table(self.states, {"distribution": law}, self._shown_digits, law)]


@dataclass(frozen=True, eq=False, repr=False)
class Eigenfunction(Result):
    """The right eigenfunction h for the slowest rate: from x, survival to t goes as h(x)·e^(−rate·t)·tᵏ/k!.

    k is `degree`, which is 0 unless equally slow classes feed one another. In discrete time tᵏ/k! becomes
    C(t, k)/survivalᵏ, and on a periodic class the statement is about the average over a period.
    """

    degree: int

    values = value_field("values", "h at each state. If the chain has one QSD ν and the degree is 0, ν·h = 1.")
    log_values = log_field("values")
    decay_rate = value_field("decay_rate", "The slowest decay rate of the chain.")

    def _tables(self) -> list[Table]:
        facts = [["decay_rate", self.numbers["decay_rate"].text(self._shown_digits)], ["degree", str(self.degree)]]
        return [Table([], facts), state_table(self.states, {"values": self.numbers["values"]}, self._shown_digits)]


@dataclass(frozen=True, eq=False, repr=False)
class Evolution(Law):
    """The chain at a time. For a list of times, each field has a first axis that runs over them."""

    time: Any

    survival = value_field("survival", "The probability of being alive. With branching, the expected mass.")
    extinction = value_field("extinction", "The probability of being dead, accurate even where survival is near 1.")
    log_survival = log_field("survival")
    log_extinction = log_field("extinction")

    def quantity(self, name: str) -> Numbers:
        if name in self.numbers:
            return self.numbers[name]
        if name == "distribution":
            raise NoQSDError("there is no law conditional on survival at a time when nobody survives")
        raise NoQSDError("the chain branches, and its expected mass does not give a probability of extinction")

    def _tables(self) -> list[Table]:
        columns = {name: self.numbers[name] for name in ("survival", "extinction") if name in self.numbers}
        if isinstance(self.time, list):
            rows = zip(map(str, self.time), *(n.texts(self._shown_digits) for n in columns.values()), strict=True)
            return [Table(["time", *columns], [list(row) for row in rows][:30])]
        tables = [Table([], [["time", str(self.time)], *([k, n.text(self._shown_digits)] for k, n in columns.items())])]
        if law := self.numbers.get("distribution"):
            tables.append(state_table(self.states, {"distribution": law}, self._shown_digits, law))
        return tables


class ClosedClass(NamedTuple):
    """Live states that are never left, and the probability of ending among them."""

    states: Labels
    probability: Any
    log_probability: Any


@dataclass(frozen=True, eq=False, repr=False)
class Absorption(Result):
    """How and when the chain ends: for each live state, or as single numbers if a start was given.

    `numbers` holds "mean_time", "killed", ("absorbed", i) for `absorbing_states[i]`, and ("closed", i) for
    `closed_states[i]`.
    """

    absorbing_states: Labels
    closed_states: list[Labels]
    has_start: bool

    mean_time = value_field("mean_time", "The mean time to be absorbed or killed. Infinite if that may never happen.")
    killed = value_field("killed", "The probability of ending by killing.")
    log_mean_time = log_field("mean_time")
    log_killed = log_field("killed")

    def _by_absorbing_state(self) -> list[tuple[Any, Numbers]]:
        return [(label, self.numbers["absorbed", index]) for index, label in enumerate(self.absorbing_states)]

    @property
    def probability(self) -> dict[Any, Any]:
        """The probability of ending in each absorbing state, by its label."""
        return {label: numbers.values("probability") for label, numbers in self._by_absorbing_state()}

    @property
    def log_probability(self) -> dict[Any, Any]:
        """The logarithms of `probability`."""
        return {label: numbers.logs() for label, numbers in self._by_absorbing_state()}

    @property
    def closed_classes(self) -> list[ClosedClass]:
        """The closed classes of live states, each with the probability of ending in it."""
        found = [(states, self.numbers["closed", index]) for index, states in enumerate(self.closed_states)]
        return [ClosedClass(states, numbers.values("probability"), numbers.logs()) for states, numbers in found]

    def _intervals(self) -> dict[Any, Any]:
        found = super()._intervals()
        return {
            "mean_time": found["mean_time"],
            "killed": found["killed"],
            "probability": {label: found["absorbed", index] for index, label in enumerate(self.absorbing_states)},
            "closed_classes": [found["closed", index] for index in range(len(self.closed_states))],
        }

    def endings(self) -> dict[str, Numbers]:
        """The probability of each possible ending, under a name for a table."""
        named = {f"ends in {label}": numbers for label, numbers in self._by_absorbing_state()}
        for index, states in enumerate(self.closed_states):
            named[f"stays in {{{states.summary(4)}}}"] = self.numbers["closed", index]
        if self.numbers["killed"].any():
            named["killed"] = self.numbers["killed"]
        return named

    def _tables(self) -> list[Table]:
        columns = {"mean_time": self.numbers["mean_time"], **dict(list(self.endings().items())[:6])}
        if self.has_start:
            return [Table([], [[name, numbers.text(self._shown_digits)] for name, numbers in columns.items()])]
        return [state_table(self.states, columns, self._shown_digits)]
