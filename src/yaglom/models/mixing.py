"""Mixing bounds: which of them a chain's graph allows, and how they are reported."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.display import Displayed, Table
from yaglom.models.errors import InputError
from yaglom.models.rationals import Rational, approximately, brief, exact, exact_at

BLOCK, BIRKHOFF, HARRIS, HAIRER_MATTINGLY, WEIGHTED = "block", "birkhoff", "harris", "hairer_mattingly", "weighted"
TITLES = {
    BLOCK: "two-sided block bound",
    BIRKHOFF: "Birkhoff's coefficient",
    HARRIS: "Harris' theorem",
    HAIRER_MATTINGLY: "Hairer-Mattingly",
    WEIGHTED: "exact weighted coefficient",
}
# The fast path has the QSD to ten digits, so it cannot see a distance much under this.
LEAST_TOLERANCE = "1e-9"


@dataclass(frozen=True, eq=False)
class Bound:
    """After n steps the total variation is at most B·rho^⌊n/m⌋, which is within the tolerance after `steps`.

    `constants` are those of the theorem, for the kernel of m steps. If it does not apply, `fails` says why instead.
    """

    steps: int | None = None
    m: int | None = None
    rho: Any = None
    B: Any = 1
    constants: Mapping[str, Any] = field(default_factory=dict)
    fails: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Mixing(Displayed):
    """The steps that bring the law given survival within `tolerance` of the QSD, in total variation, from any start.

    In continuous time a step lasts `h`. `true_steps` is the least such number, or None with the reason in `no_limit`.
    `curve` holds step counts and the worst distance at each, in floats. For a continuous kernel all this is about a
    matrix on so many `points`, and `change_with_mesh` is the largest relative change in a count from a coarser one.
    """

    tolerance: Rational
    h: Rational | None
    bounds: Mapping[str, Bound]
    true_steps: int | None
    no_limit: str | None
    is_certified: bool
    curve: tuple[list[int], list[float]]
    points: int | None = None
    change_with_mesh: float | None = None

    def to_json(self) -> dict[str, Any]:
        def counts(steps: int | None) -> dict[str, Any]:
            time = None if steps is None or self.h is None else _decimal(steps * self.h)
            return {"steps": None if steps is None else str(steps), "time": time}

        def bound_json(bound: Bound) -> dict[str, Any]:
            named = {} if bound.fails else {"m": bound.m, "rho": bound.rho, "B": bound.B, **bound.constants}
            constants = {
                name: np.vectorize(_constant, otypes=[object])(value).tolist() for name, value in named.items()
            }
            return {**counts(bound.steps), "constants": constants, "fails": bound.fails}

        return {
            "tolerance": approximately(self.tolerance),
            "certified": self.is_certified,
            "h": self.h and _decimal(self.h),
            "true": {**counts(self.true_steps), "fails": self.no_limit},
            "bounds": {name: bound_json(bound) for name, bound in self.bounds.items()},
            **({"points": self.points, "change_with_mesh": f"{self.change_with_mesh:.1e}"} if self.points else {}),
        }

    @property
    def heading(self) -> str:
        unit = "Steps" if self.h is None else "Time"
        return f"{unit} to a total variation of {approximately(self.tolerance)} from the worst start"

    def _count(self, steps: int) -> str:
        """Rounded up where it is long, so that a bound stays one."""
        spare = 10 ** max(0, len(str(steps)) - 4) if steps >= 10**9 else 1
        return approximately(-(-steps // spare) * spare * (self.h or exact(1)))

    def parts(self) -> list[str | Table]:
        rows = [
            [TITLES[name], self._count(bound.steps), self._count(bound.m or 1), _factor(bound.rho)]
            for name, bound in self.bounds.items()
            if bound.steps is not None
        ]
        if self.true_steps is not None:
            rows.append(["true value", self._count(self.true_steps), "", ""])
        reasons: dict[str, list[str]] = {}
        for name, bound in self.bounds.items():
            if bound.fails:
                reasons.setdefault(bound.fails, []).append(TITLES[name])
        parts: list[str | Table] = [
            Table(["by", "steps" if self.h is None else "time", "block", "factor a block"], rows)
        ]
        parts = parts * bool(rows) + [f"No true value: {self.no_limit}."] * bool(self.no_limit)
        parts += [f"Not applicable ({', '.join(names)}): {reason}." for reason, names in reasons.items()]
        if rows and self.h is not None:
            parts.append(f"Times are multiples of {approximately(self.h)}.")
        if self.points:
            parts.append(
                f"These hold for a matrix on {self.points} points, and only estimate the continuum's. "
                f"From a coarser mesh they moved by {self.change_with_mesh:.1%} at most."
            )
        return parts + ["These are estimates in floating point, and are not certified; see --certify."] * (
            bool(rows) and not self.is_certified
        )

    def _footnote(self) -> str:
        return f"{self.heading[0].lower()}{self.heading[1:]}; {'certified' if self.is_certified else 'not certified'}"

    def _tables(self) -> list[Table]:
        return [part if isinstance(part, Table) else Table([], [[part]]) for part in self.parts()]


def _decimal(value: Rational) -> str:
    """A multiple of a power of ten, in full."""
    places = len(str(value.denominator))
    while 10**places % value.denominator:
        places += 1
    digits = str(value * 10**places).rjust(places + 1, "0")
    return f"{digits[:-places]}.{digits[-places:]}".rstrip("0").rstrip(".")


def _constant(value: Any) -> str:
    return str(value) if isinstance(value, int | np.integer) else approximately(exact(value))


def _factor(rho: Any) -> str:
    gap = 1 - exact(rho)
    return approximately(exact(rho), 4) if gap > 1e-3 else f"1 - {approximately(gap, 3)}"


def read_tolerance(tolerance: Any, name: str = "tolerance") -> Rational:
    value = exact_at(repr(tolerance) if type(tolerance) is float else tolerance, name)
    if not exact(LEAST_TOLERANCE) <= value < 1:
        raise InputError(f"{name} must be at least {LEAST_TOLERANCE} and under 1, not {brief(tolerance)}")
    return value


def block_failure(chain: Chain) -> str | None:
    """Why no power of the kernel has two-sided bounds, or None if some power has."""
    classes, hypothesis = chain.classes, "c eta <= Q^m <= C eta fails for every m, because"
    lasting = np.flatnonzero(~classes.fleeting).tolist()
    if not lasting:
        return f"{hypothesis} nobody survives"
    strangers = np.flatnonzero(~classes.upstream(np.arange(len(classes)) == lasting[0]))
    if len(strangers):
        return f"{hypothesis} state {_name(chain, strangers[-1])} cannot reach state {_name(chain, lasting[0])}"
    period = classes.period(lasting[0])
    return f"{hypothesis} the chain has period {period}" if period > 1 else None


def harris_failure(chain: Chain) -> str | None:
    """Why no power of the kernel contracts as a probability kernel, or None if some power does."""
    classes, hypothesis = chain.classes, "no level set is minorised, because"
    if classes.leaks.any() or not len(classes):
        return "P must be a probability kernel, and this chain can die"
    first, *others = np.flatnonzero(classes.closed).tolist()
    if others:
        return f"{hypothesis} states {_name(chain, first)} and {_name(chain, others[0])} never meet"
    period = classes.period(first)
    return f"{hypothesis} the chain has period {period}" if period > 1 else None


def _name(chain: Chain, number: int) -> str:
    return brief(chain.states[chain.classes.members(number)[0]])
