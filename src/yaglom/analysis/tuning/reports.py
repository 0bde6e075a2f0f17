"""What `tune` returns."""

from dataclasses import asdict, dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN
from typing import Any, Literal, NamedTuple

from yaglom.analysis.sections import Section, Sectioned
from yaglom.analysis.tuning.measuring import Measurements
from yaglom.models.gas import Gas
from yaglom.models.rationals import Rational, approximately, exact
from yaglom.models.sensitivities import Sensitivities
from yaglom.models.tuning.axes import spell_exactly, to_digits
from yaglom.models.tuning.gas_bounds import gas_at
from yaglom.models.tuning.problems import CONTRACTS, Problem
from yaglom.oracle.chapter.empirical_tuning import SampleMean
from yaglom.oracle.chapter.rechecks import Recheck
lazy from yaglom.analysis.tuning.plots import draw
lazy from yaglom.analysis.tuning.wording import notes, sections

type Mark = Literal["proved", "assumed", "measured"]
_ROUNDINGS = {"<=": ROUND_CEILING, ">=": ROUND_FLOOR, "~": ROUND_HALF_EVEN}
_JSON_DIGITS = 17


@dataclass(frozen=True, repr=False)
class Marked:
    """A bound, which is assumed if it `rests_on` anything, or else a mean with its `standard_error`."""

    value: Rational
    relation: Literal["<=", ">=", "~"]
    rests_on: tuple[str, ...] = ()
    standard_error: float | None = None

    @classmethod
    def of(cls, estimate: SampleMean) -> Marked:
        return cls(exact(estimate.mean), "~", standard_error=estimate.standard_error)

    @property
    def mark(self) -> Mark:
        return "measured" if self.standard_error is not None else "assumed" if self.rests_on else "proved"

    def digits(self, count: int) -> str:
        """Rounded so that the bound stays true."""
        return approximately(to_digits(self.value, count, _ROUNDINGS[self.relation]), count)

    def text(self, count: int = 6) -> str:
        if self.standard_error is None:
            return f"{self.relation} {self.digits(count)}"
        return f"{self.digits(4)} ± {self.standard_error:.2g}"

    def to_json(self) -> dict[str, Any]:
        grounds = {"relation": self.relation, "rests_on": list(self.rests_on)}
        detail = grounds if self.standard_error is None else {"standard_error": repr(self.standard_error)}
        return {"value": self.digits(_JSON_DIGITS), "mark": self.mark, **detail}

    def __float__(self) -> float:
        return float(self.value)

    def __repr__(self) -> str:
        return f"{self.text()} ({self.mark})"


class Choice(NamedTuple):
    """A point of the Pareto front."""

    parameters: dict[str, Rational]
    quantities: dict[str, Marked]


@dataclass(frozen=True)
class Effort:
    """`failures` counts the screened points that break each condition."""

    screened: int
    is_exhaustive: bool
    ascents: int
    stop: str | None
    failures: dict[str, int]


@dataclass(eq=False, repr=False)
class Tuning(Sectioned):
    """The chosen `parameters`, the `quantities` that they satisfy, and the inputs that are still `unverified`.

    If no point was found, `parameters` is None. `refusals` counts the conditions for which the oracle turned down one
    of the `checked` points.
    """

    problem: Problem
    target: str
    study: str
    given_gas: Gas | None
    traded: list[str]
    idle: list[str]
    best: Recheck | None = None
    effort: Effort | None = None
    measured: Measurements | None = None
    confirmed_front: list[Recheck] = field(default_factory=list)
    pressed: list[str] = field(default_factory=list)
    sensitivity: Sensitivities | None = None
    checked: int = 0
    refusals: dict[str, int] = field(default_factory=dict)

    def _choice(self, found: Recheck) -> Choice:
        quantities = {
            name: Marked(found.quantities[name], ">=" if direction > 0 else "<=", assumptions)
            for name, (direction, assumptions) in self.problem.quantities.items()
        }
        return Choice({name: found.P[name] for name in self.problem.axes}, quantities)

    @property
    def parameters(self) -> dict[str, Rational] | None:
        """Exactly the values that the oracle checked."""
        return None if self.best is None else self._choice(self.best).parameters

    @property
    def gas(self) -> Gas | None:
        """The gas with the chosen parameters."""
        return None if self.best is None or self.given_gas is None else gas_at(self.given_gas, self.best.P)

    @property
    def quantities(self) -> dict[str, Marked]:
        return {} if self.best is None else self._choice(self.best).quantities

    @property
    def records(self) -> dict[str, Marked]:
        """What was measured at the chosen point, on fresh seeds."""
        return {name: Marked.of(each) for name, each in self.measured.records.items()} if self.measured else {}

    @property
    def weights(self) -> dict[str, Rational]:
        return {} if self.best is None else dict(zip(self.problem.bound.components, self.best.w, strict=True))

    @property
    def drift(self) -> dict[str, Marked]:
        """Q(wV) <= r wV + b, for the `weights` w."""
        if self.best is None or self.best.source is None:
            return {}
        behind = self.problem.assumptions(["decrement"])
        return {"r": Marked(1 - min(self.best.rates), "<=", behind), "b": Marked(self.best.source, "<=", behind)}

    @property
    def front(self) -> list[Choice]:
        return [self._choice(found) for found in self.confirmed_front]

    @property
    def residuals(self) -> dict[str, Marked]:
        """By how much each condition holds."""
        found = {}
        for name, residual in ({} if self.best is None else self.best.residuals).items():
            if name == CONTRACTS:
                uses: Any = ["decrement", "lifetime"][: 1 + self.problem.is_conditioned]
            else:
                uses = self.problem.conditions[name].names
            found[name] = Marked(residual, ">=", self.problem.assumptions(uses))
        return found

    @property
    def active(self) -> list[str]:
        """The conditions and the ends of ranges that the point is at, or all but at."""
        tight = (name for name in self.problem.constraints if self.best and not self.best.residuals[name])
        found = [*self.pressed, *tight]
        for name, value in (self.parameters or {}).items():
            if (axis := self.problem.axes[name]).low < axis.high and name not in self.idle:
                ends = {">=": axis.low, "<=": axis.high}
                found += [f"{name} {sign} {spell_exactly(end)}" for sign, end in ends.items() if value == end]
        return list(dict.fromkeys(found))

    @property
    def unverified(self) -> list[str]:
        """The assumptions behind any of the bounds, and then the bounds that are lacking altogether."""
        bounds = [name for name in self.problem.quantities if name not in ("cost", "mixing")]
        return [*self.problem.assumptions(bounds), *self.problem.bound.missing.values()]

    def row_mark(self, row: str) -> Mark:
        """The mark of the bound that a row of `sensitivity` differentiates."""
        return self.quantities[row if row in self.problem.quantities else "decrement"].mark

    def sections(self) -> list[Section]:
        return sections(self)

    def plot(self) -> Any:
        """A matplotlib figure of the sensitivity matrix, the Pareto front and the measurements."""
        return draw(self)

    def to_json(self) -> dict[str, Any]:
        """Plain data, with computed numbers as strings."""
        sensitivity, found = None, self.sensitivity
        if found is not None:
            rows = zip(found.rows, found.matrix.tolist(), strict=True)
            sensitivity = {
                row: {
                    "mark": self.row_mark(row),
                    "slopes": dict(zip(found.coordinates, map(repr, slopes), strict=True)),
                }
                for row, slopes in rows
            }
        report = {
            "target": self.target,
            "study": self.study,
            "parameters": self.parameters,
            "quantities": self.quantities,
            "weights": self.weights,
            "drift": self.drift,
            "unverified": self.unverified,
            "residuals": self.residuals,
            "active": self.active,
            "search": self.effort and asdict(self.effort),
            "rechecked": {"points": self.checked, "refusals": self.refusals},
            "sensitivity": sensitivity,
            "front": [choice._asdict() for choice in self.front],
            "measured": self.measured and vars(self.measured) | {"rounds": list(map(vars, self.measured.rounds))},
            "notes": notes(self),
        }
        return _plain(report)


def _plain(value: Any) -> Any:
    if isinstance(value, SampleMean | Marked):
        return (Marked.of(value) if isinstance(value, SampleMean) else value).to_json()
    if isinstance(value, dict):
        return {name: _plain(entry) for name, entry in value.items()}
    if isinstance(value, list):
        return [_plain(entry) for entry in value]
    return spell_exactly(value) if type(value) is Rational else value
