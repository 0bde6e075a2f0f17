"""What `analyze` found, as text, HTML, JSON or a table by state."""

from dataclasses import dataclass
from typing import Any

from yaglom.analysis.sections import Section, Sectioned
from yaglom.models.chain import Chain
from yaglom.models.display import Table, state_table
from yaglom.models.labels import plain_label
from yaglom.models.mixing import Mixing
from yaglom.models.numbers import Enclosed, Numbers
from yaglom.models.results import FAST_DIGITS, FAST_TOLERANCE, QSD, Absorption
lazy from yaglom.analysis.plots import draw

_MOST_QSDS_SHOWN = 4
_MOST_ENDINGS_SHOWN = 4
# Files carry more digits of an uncertified number than are promised, so that rounding them does not add to its error.
_FAST_FILE_DIGITS = 13


@dataclass(frozen=True, eq=False, repr=False)
class Report(Sectioned):
    """`qsds` are the extreme QSDs, slowest first. `limit` and `from_start` belong to `start`.

    `certified_digits` is None if the numbers come from the fast path alone. What does not exist is None, with a note.
    """

    chain: Chain
    qsds: list[QSD]
    absorption: Absorption | None
    start: Any
    limit: QSD | None
    from_start: Absorption | None
    notes: tuple[str, ...]
    certified_digits: int | None
    shown_digits: int = 10
    mixing: Mixing | None = None

    @property
    def is_certified(self) -> bool:
        return self.certified_digits is not None

    def to_json(self) -> dict[str, Any]:
        """Plain lists and dictionaries, with every computed number as a decimal string."""
        chain, start = self.chain, None
        if self.start is not None:
            start = {
                "state": plain_label(self.start) if chain.states.find(self.start) is not None else None,
                "qsd": self.limit and self._qsd_json(self.limit),
                **self._absorption_json(self.from_start),
            }
        return {
            "time": chain.time,
            "states": [plain_label(label) for label in chain.live_states],
            "certified": self.is_certified,
            "digits": self.certified_digits or FAST_DIGITS,
            "qsds": [self._qsd_json(qsd) for qsd in self.qsds],
            **self._absorption_json(self.absorption),
            "start": start,
            "mixing": self.mixing and self.mixing.to_json(),
            "notes": [*chain.notes, *self.notes],
        }

    def by_state(self) -> dict[str, list[Any]]:
        """Columns with a row for each live state, as the CSV file has them."""
        laws = {"qsd" if len(self.qsds) == 1 else f"qsd {n}": qsd for n, qsd in enumerate(self.qsds, start=1)}
        laws |= {"limit from start": self.limit} if self.limit else {}
        columns = {name: qsd.quantity("distribution") for name, qsd in laws.items()}
        if self.absorption:
            columns |= {"mean absorption time": self.absorption.quantity("mean_time"), **self.absorption.endings()}
        return {"state": list(self.chain.live_states), **{name: self._texts(n) for name, n in columns.items()}}

    def plot(self) -> Any:
        """A matplotlib figure of the laws, the survival curves and the mixing bounds."""
        return draw(self)

    def _texts(self, numbers: Numbers) -> list[str]:
        return numbers.texts(self.certified_digits or _FAST_FILE_DIGITS)

    def _qsd_json(self, qsd: QSD) -> dict[str, Any]:
        fields: dict[str, Any] = {name: self._texts(numbers) for name, numbers in qsd.numbers.items()}
        bounds: dict[str, Any] = {
            name: numbers.interval_texts(qsd.digits + 3)
            for name, numbers in qsd.numbers.items()
            if isinstance(numbers, Enclosed)
        }
        for found in (fields, bounds):
            found.update({name: values[0] for name, values in found.items() if name != "distribution"})
        if not qsd.is_certified and qsd.time == "continuous" and abs(qsd.decay_rate) > 100:
            # e^(−rate) has rate times the error of the rate.
            fields["survival"] = None
        return {**fields, "period": qsd.period, "enclosure": bounds or None}

    def _absorption_json(self, found: Absorption | None) -> dict[str, Any]:
        if found is None:
            return dict.fromkeys(
                ("mean_absorption_time", "absorption_probability", "killed_probability", "closed_classes")
            )

        def texts(key: Any) -> Any:
            return self._texts(found.numbers[key])[0 if found.has_start else slice(None)]

        return {
            "mean_absorption_time": texts("mean_time"),
            "absorption_probability": {str(s): texts(("absorbed", i)) for i, s in enumerate(found.absorbing_states)},
            "killed_probability": texts("killed"),
            "closed_classes": [
                {"states": [plain_label(label) for label in states], "probability": texts(("closed", index))}
                for index, states in enumerate(found.closed_states)
            ],
        }

    @property
    def _digits(self) -> int:
        return min(self.shown_digits, self.certified_digits or FAST_DIGITS)

    def sections(self) -> list[Section]:
        sections = [Section("Chain", [*self.chain.notes, _describe(self.chain)])]
        for number, qsd in enumerate(self.qsds[:_MOST_QSDS_SHOWN], start=1):
            kind = (
                "Stationary law" if qsd.decay_rate == 0 and not self.chain.branches else "Quasi-stationary distribution"
            )
            place = f" ({number} of {len(self.qsds):,} extreme laws, slowest first)" * (len(self.qsds) > 1)
            sections.append(Section(kind + place, self._qsd_parts(qsd)))
        if (
            self.absorption
            and len(self.chain.live)
            and not (len(self.chain.classes) == 1 and self.chain.classes.closed[0])
        ):
            sections.append(Section("Absorption, by starting state", self._absorption_parts(self.absorption)))
        if self.start is not None:
            sections.append(self._start_section())
        if self.mixing:
            sections.append(Section(self.mixing.heading, self.mixing.parts()))
        sections.append(Section("Accuracy", [self._accuracy()]))
        unseen = [f"Only {_MOST_QSDS_SHOWN} QSDs are shown; --json and --csv hold all."] * (
            len(self.qsds) > _MOST_QSDS_SHOWN
        )
        if self.notes or unseen:
            sections.append(Section("Notes", [*self.notes, *unseen]))
        return sections

    def _qsd_parts(self, qsd: QSD) -> list[str | Table]:
        law, facts, discrete = qsd.quantity("distribution"), [], self.chain.is_discrete
        if qsd.decay_rate != 0 or self.chain.branches:
            rate, lifetime, survival = (qsd.quantity(name) for name in ("decay_rate", "mean_lifetime", "survival"))
            facts.append(["decay rate", f"{rate.text(self._digits)} per {'step' if discrete else 'unit time'}"])
            if isinstance(rate, Enclosed):
                facts.append(["enclosed in", "[{}, {}]".format(*rate.interval_texts(self._digits + 3)[0])])
            if discrete:
                chance = survival.text(self._digits)
                facts.append(
                    ["survival per step", f"1 - about {rate.text(min(3, self._digits))}" if chance == "1" else chance]
                )
            facts.append(["mean lifetime", f"{lifetime.text(self._digits)}{' steps' * discrete}, from the QSD"])
        if qsd.period > 1:
            facts.append(["period", f"{qsd.period}: from most starts the conditional law cycles and has no limit"])
        return [*[Table([], facts)] * bool(facts), state_table(qsd.states, {"probability": law}, self._digits, law)]

    def _absorption_parts(self, found: Absorption) -> list[str | Table]:
        endings = found.endings()
        # A single ending is certain, and a column of ones says nothing.
        shown = list(endings.items())[: _MOST_ENDINGS_SHOWN * (len(endings) > 1)]
        columns = {"mean time": found.quantity("mean_time"), **dict(shown)}
        more = [f"{len(endings):,} endings in all; --json and --csv hold them."] * (len(endings) > _MOST_ENDINGS_SHOWN)
        if found.has_start:
            return [Table([], [[name, numbers.text(self._digits)] for name, numbers in columns.items()]), *more]
        return [state_table(found.states, columns, self._digits), *more]

    def _start_section(self) -> Section:
        is_state = self.chain.states.find(self.start) is not None
        parts = self._absorption_parts(self.from_start) if self.from_start else []
        if self.limit and len(self.qsds) == 1:
            parts.append("Given survival, the law tends to the one above.")
        elif self.limit:
            parts += ["Given survival, the law tends to:", *self._qsd_parts(self.limit)]
        else:
            parts.append("The conditional law has no limit; see the notes.")
        return Section(f"From state {self.start}" if is_state else "From the given law", parts)

    def _accuracy(self) -> str:
        but = " The mixing times are not." * bool(self.mixing and not self.mixing.is_certified)
        if self.is_certified:
            return f"Certified: every number is enclosed to {self.certified_digits} digits, for the chain as read.{but}"
        return (
            f"Not certified: floating point, with an estimated relative error under {FAST_TOLERANCE:g} in every number."
        )


def _describe(chain: Chain) -> str:
    live, classes = len(chain.live), len(chain.classes)
    text = f"{chain.time.capitalize()} time, {live:,} live state{'s' * (live != 1)}"
    if live > 1:
        text += f" in {classes:,} communicating class{'es' * (classes != 1)}"
    if live < len(chain):
        text += f"; absorbing: {chain.states.select(chain.absorbing.nonzero()[0]).summary()}"
    return text + "."
