"""What comes back from checking a statement on an instance."""

import dataclasses
import html
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import mpmath
import numpy as np
from gmpy2 import mpq

from yaglom.models.display import Table, table_html, table_text
from yaglom.models.numbers import Interval, decimal
from yaglom.models.rationals import Rational

type Verdict = Literal["holds", "violated", "not_applicable", "undecided"]
type Kind = Literal["definition", "lemma", "proposition", "corollary", "theorem", "remark", "algorithm", "example"]

CAVEAT = "A check on one instance is evidence, not a proof."
TABLE_HEADINGS = ("role", "claim", "result", "left", "", "right", "slack", "at")
_BITS = 128
_JSON_DIGITS = 25
_TABLE_DIGITS = 8
_RESULT_WORDS = {True: "true", False: "FALSE", None: "unsettled"}

# The only floats are the two infinities.
type Value = Rational | Interval | float


@dataclass(frozen=True)
class Comparison:
    """One claim. `holds` is None if it could not be settled.

    For arrays, the sides are those at `place`: the entry that fails worst, or else the one nearest to failing.
    `slack` is right minus left. A claim that compares no numbers has no sides.
    """

    holds: bool | None
    relation: Literal["<=", "<", "=", ""] = ""
    left: Value | None = None
    right: Value | None = None
    slack: Value | None = None
    place: tuple[int, ...] = ()
    failures: int = 0

    def __bool__(self) -> bool:
        raise TypeError("a comparison can be unsettled; read its `holds`")


@dataclass(frozen=True, repr=False)
class CheckResult:
    """A verdict with its grounds. `conclusions` and `values` are empty unless every hypothesis holds.

    `values` are the constants that the statement defines, and `notes` say how the arguments were read.
    """

    label: str
    title: str
    verdict: Verdict
    hypotheses: dict[str, Comparison]
    conclusions: dict[str, Comparison]
    values: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        raise TypeError("there are four verdicts; compare `verdict` with one of them")

    @property
    def failed(self) -> list[str]:
        """The names of the claims that are certainly false."""
        return [name for _, name, claim in self._claims() if claim.holds is False]

    @property
    def summary(self) -> str:
        """The verdict in a sentence."""
        unsettled = [name for _, name, claim in self._claims() if claim.holds is None]
        return {
            "holds": "holds on this instance",
            "violated": f"violated (false: {'; '.join(self.failed)})",
            "not_applicable": f"not_applicable (false: {'; '.join(self.failed)})",
            "undecided": f"undecided (unsettled: {'; '.join(unsettled)})",
        }[self.verdict]

    def rows(self) -> list[tuple[str, ...]]:
        """The claims as text, under `TABLE_HEADINGS`."""
        return [
            (
                role,
                name,
                _RESULT_WORDS[claim.holds],
                spell(claim.left),
                claim.relation,
                spell(claim.right),
                spell(claim.slack),
                str(list(claim.place)) if claim.place else "",
            )
            for role, name, claim in self._claims()
        ]

    def footer(self) -> list[str]:
        """The lines that follow the table."""
        return [*(f"{name} = {spell(value)}" for name, value in self.values.items()), *self.notes, CAVEAT]

    def to_json(self) -> dict[str, Any]:
        """Plain data, with computed numbers as decimal strings."""
        return {
            "label": self.label,
            "title": self.title,
            "verdict": self.verdict,
            "hypotheses": [{"name": name, **_plain(claim)} for name, claim in self.hypotheses.items()],
            "conclusions": [{"name": name, **_plain(claim)} for name, claim in self.conclusions.items()],
            "values": _plain(self.values),
            "notes": [*self.notes, CAVEAT],
        }

    def _claims(self) -> list[tuple[str, str, Comparison]]:
        groups = (("hypothesis", self.hypotheses), ("conclusion", self.conclusions))
        return [(role, name, claim) for role, claims in groups for name, claim in claims.items()]

    def _table(self) -> Table:
        return Table(list(TABLE_HEADINGS), [list(row) for row in self.rows()])

    def __repr__(self) -> str:
        lines = [f"  {line}" for line in table_text(self._table())]
        return "\n".join([f"{self.label}: {self.summary}", *lines, *self.footer()])

    def _repr_html_(self) -> str:
        heading = f"<code>{html.escape(self.label)}</code>: <strong>{html.escape(self.summary)}</strong>"
        return f"<p>{heading}</p>{table_html(self._table())}<p>{'<br>'.join(map(html.escape, self.footer()))}</p>"


def spell(value: Any) -> str:
    """A value for a reader: a short fraction as it is, and anything else rounded and marked with ~."""
    if value is None:
        return ""
    if isinstance(value, mpq) and max(abs(value.numerator), value.denominator) < 10**_TABLE_DIGITS:
        return str(value)
    if isinstance(value, mpq | Interval):
        return "~" + decimal(approximate(value), _TABLE_DIGITS)
    if isinstance(value, np.ndarray | list | tuple):
        shown = [spell(entry) for entry in value[:10]]
        return "[" + ", ".join(shown + ["..."] * (len(value) > 10)) + "]"
    return str(value)


def approximate(value: Value) -> mpmath.mpf:
    """A value, or the middle of an interval, to more digits than are ever shown."""
    if isinstance(value, float):
        return mpmath.mpf(value)
    if isinstance(value, Interval):
        middle = mpmath.ldexp(mpmath.fadd(value.low, value.high, prec=_BITS), -1)
        return middle if mpmath.isfinite(middle) else mpmath.mpf(0)
    return mpmath.fdiv(int(value.numerator), int(value.denominator), prec=_BITS)


def _plain(value: Any) -> Any:
    if isinstance(value, mpq | Interval) or (isinstance(value, float) and math.isinf(value)):
        return decimal(approximate(value), _JSON_DIGITS)
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if dataclasses.is_dataclass(value):
        return {part.name: _plain(getattr(value, part.name)) for part in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(name): _plain(entry) for name, entry in value.items()}
    if isinstance(value, np.ndarray | list | tuple):
        return [_plain(entry) for entry in value]
    return value if value is None else str(value)
