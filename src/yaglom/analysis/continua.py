"""The main job for a continuous model: the fast path refines, and the oracle encloses the finest matrix."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from yaglom.analysis.effort import oracle_seconds, reason_not_to_certify
from yaglom.analysis.sections import Section, Sectioned
from yaglom.models.continuous.functions import ContinuousAbsorption
from yaglom.models.continuous.meshes import LEAST_TOLERANCE, Continuum
from yaglom.models.continuous.results import ContinuousQSD, ContinuousResult
from yaglom.models.display import Table
from yaglom.models.entries import Floats
from yaglom.models.errors import AccuracyError, NoQSDError, SeveralQSDsError, SizeError
from yaglom.models.fields import coordinate_names, spell_point
from yaglom.models.mixing import Mixing
from yaglom.models.numbers import Enclosed
from yaglom.models.results import QSD
lazy from yaglom import fast, oracle
lazy from yaglom.analysis.continuum_plots import draw

_RATES = ("decay_rate", "survival", "mean_lifetime")
# Files carry more digits than the estimated error leaves, so that rounding them does not add to it.
_FILE_DIGITS = 14


@dataclass(frozen=True, eq=False, repr=False)
class ContinuousReport(Sectioned):
    """`certificate` is the oracle's QSD of the finest matrix, `qsd.chain`. What does not exist is None, with a note."""

    model: Continuum
    qsd: ContinuousQSD | None
    absorption: ContinuousAbsorption | None
    start: Any
    from_start: ContinuousAbsorption | None
    certificate: QSD | None
    notes: tuple[str, ...]
    mixing: Mixing | None = None

    @property
    def qsds(self) -> list[ContinuousQSD]:
        return [self.qsd] if self.qsd else []

    @property
    def points(self) -> Floats:
        """Rows of coordinates at which the report gives functions."""
        found = self.absorption or self.qsd
        return found.ladder.finest.mesh.probes if found else np.empty((0, self.model.dim))

    def _density(self) -> list[str]:
        assert self.qsd is not None
        return [f"{value:.{_FILE_DIGITS}g}" for value in np.ravel(self.qsd.density(self.points))]

    def to_json(self) -> dict[str, Any]:
        """Plain lists and dictionaries, with every computed number as a decimal string."""
        return {
            "time": self.model.time,
            "model": _describe(self.model),
            "points": [[repr(value) for value in point] for point in self.points.tolist()],
            "certified": False,
            "qsds": [self._qsd_json(qsd) for qsd in self.qsds],
            **_absorption_json(self.absorption),
            "start": None if self.start is None else _absorption_json(self.from_start),
            "mixing": self.mixing and self.mixing.to_json(),
            "notes": [*self.model.notes, *self.notes],
        }

    def _qsd_json(self, qsd: ContinuousQSD) -> dict[str, Any]:
        matrix = self.certificate or qsd.matrix
        rates = {name: matrix.quantity(name) for name in _RATES}
        enclosure = {k: n.interval_texts(matrix.digits + 3)[0] for k, n in rates.items() if isinstance(n, Enclosed)}
        return {
            **{name: qsd.quantity(name).text(_FILE_DIGITS) for name in _RATES},
            "density": self._density(),
            "atoms": [[repr(place), f"{mass:.{_FILE_DIGITS}g}"] for place, mass in qsd.atoms.items()],
            "estimated_discretisation_error": _errors_json(qsd) | {"density": f"{qsd.density_error:.1e}"},
            "matrix": {
                "points": len(qsd.points),
                **{name: numbers.text(max(matrix.digits, _FILE_DIGITS)) for name, numbers in rates.items()},
                "enclosure": enclosure or None,
            },
        }

    def by_state(self) -> dict[str, list[Any]]:
        """Columns with a row for each of `points`, as the CSV file has them."""
        names = "xyz" if self.model.dim <= 3 else coordinate_names(self.model.dim)
        columns: dict[str, list[Any]] = dict(zip(names, self.points.T.tolist(), strict=False))
        columns |= {"qsd density": self._density()} if self.qsd else {}
        if found := self.absorption:
            columns |= {title: found.unvouched(name).texts(_FILE_DIGITS) for title, name in found.columns().items()}
        return columns

    def plot(self) -> Any:
        """A matplotlib figure of the QSD, the mean time from each point, and the mixing bounds."""
        return draw(self)

    def sections(self) -> list[Section]:
        sections = [
            Section("Model", [*self.model.notes, f"{self.model.time.capitalize()} time. {_describe(self.model)}."])
        ]
        if self.qsd:
            is_stationary = self.qsd.decay_rate == 0 and not self.model.branches
            title = "Stationary law" if is_stationary else "Quasi-stationary distribution"
            sections.append(Section(title, [self._qsd_table(self.qsd, is_stationary)]))
        if self.absorption:
            sections.append(Section("Absorption, by starting point", [*self.absorption.tables()]))
        if self.from_start:
            point = self.from_start.points
            title = f"From {spell_point(point)}" if len(point) == 1 else "From the given law"
            sections.append(Section(title, [*self.from_start.tables()]))
        if self.mixing:
            sections.append(Section(self.mixing.heading, self.mixing.parts()))
        sections.append(Section("Accuracy", self._accuracy()))
        return sections + [Section("Notes", [*self.notes])] * bool(self.notes)

    def _qsd_table(self, qsd: ContinuousQSD, is_stationary: bool) -> Table:
        discrete = self.model.time == "discrete"
        rates = [
            ["decay rate", f"{qsd.texts('decay_rate')[0]} per {'step' if discrete else 'unit time'}"],
            ["mean lifetime", f"{qsd.texts('mean_lifetime')[0]}{' steps' * discrete}, from the QSD"],
        ]
        means = [qsd.expectation(name) for name in coordinate_names(self.model.dim)]
        # Rounding to the error's place keeps noise around 0 from showing as digits.
        center = [round(value, -int(np.ceil(np.log10(error + 1e-300)))) + 0.0 for value, error in means]
        atoms = [[f"atom at {place:g}", f"{mass:.{qsd.digits}g}"] for place, mass in qsd.atoms.items()]
        return Table([], [*rates * (not is_stationary), ["mean position", spell_point(center)], *atoms])

    def _accuracy(self) -> list[str | Table]:
        found = {"the QSD": self.qsd, "absorption": self.absorption, "from the start": self.from_start}
        rows = [
            [name, f"{result.discretisation_error:.0e}", f"{result.ladder.finest.mesh.size:,} points"]
            for name, result in found.items()
            if result
        ]
        parts: list[str | Table] = ["The relative error from discretising is an estimate, and not a bound:"]
        parts.append(Table([], rows))
        if self.certificate and isinstance(rate := self.certificate.quantity("decay_rate"), Enclosed):
            low, high = rate.interval_texts(self.certificate.digits + 3)[0]
            parts.append(f"For the finest matrix alone, the decay rate is certainly in [{low}, {high}].")
        return parts


def _describe(model: Continuum) -> str:
    return repr(model).strip("<>")


def _errors_json(result: ContinuousResult) -> dict[str, str]:
    return {name: f"{error:.1e}" for name, error in result.errors.items()}


def _absorption_json(found: ContinuousAbsorption | None) -> dict[str, Any]:
    keys = ("mean_absorption_time", "absorption_probability", "killed_probability", "estimated_discretisation_error")
    if found is None:
        return dict.fromkeys(keys)

    def texts(name: str) -> Any:
        return found.unvouched(name).texts(_FILE_DIGITS)[0 if found.has_start else slice(None)]

    exits = {name: texts(name) for name in found.matrix.absorbing_states}
    return dict(zip(keys, (texts("mean_time"), exits, texts("killed"), _errors_json(found)), strict=True))


def solve(
    model: Continuum, start: Any, digits: int, certify: bool | None, progress: Callable[[str], None]
) -> ContinuousReport:
    """The mesh is refined to `digits` too, if that can be done."""
    if 10.0**-digits < LEAST_TOLERANCE:
        return _solve(model, start, digits, certify, progress)
    try:
        return _solve(model.with_tolerance(10.0**-digits), start, digits, certify, progress)
    except AccuracyError:
        report = _solve(model, start, digits, certify, progress)
        return replace(report, notes=(*report.notes, f"No mesh gives {digits} digits, so only the matrix has them."))


def _solve(
    model: Continuum, start: Any, digits: int, certify: bool | None, progress: Callable[[str], None]
) -> ContinuousReport:
    progress("refining the mesh")
    notes, qsd, absorption, from_start, certificate = [], None, None, None, None
    try:
        qsd = fast.qsd(model)
    except NoQSDError:
        notes.append("There is no QSD: nobody survives for long.")
    except SeveralQSDsError:
        qsd = None if start is None else fast.qsd(model, start)
        which = "; --start (start=) chooses one" if qsd is None else ", and this is the limit from the start"
        notes.append(f"There are several QSDs{which}.")
    if model.branches:
        notes.append("The model branches: rates are those of its expected mass, and absorption is not defined.")
    elif qsd is None or qsd.ladder.finest.mesh.can_die:
        from_start = None if start is None else fast.absorption(model, start)
        absorption = fast.absorption(model)

    if qsd and certify is not False:
        progress("certifying the matrix")
        certificate, advice = _certificate(qsd, digits, bool(certify))
        notes += [advice] if advice else []
    return ContinuousReport(model, qsd, absorption, start, from_start, certificate, tuple(notes))


def _certificate(qsd: ContinuousQSD, digits: int, is_asked: bool) -> tuple[QSD | None, str | None]:
    """The oracle's QSD of the finest matrix, or the reason why there is none."""
    # A product is solved factor by factor, so it has no answer for the joint matrix to start from.
    guess = qsd.matrix if isinstance(qsd.matrix, QSD) else None
    try:
        seconds = oracle_seconds(qsd.chain, digits, [qsd.matrix], None)
    except SizeError:
        seconds = math.inf
    if advice := reason_not_to_certify(min(seconds, 1e12), is_asked, "The matrix"):
        return None, advice
    return oracle.qsd(qsd.chain, guess, digits=digits, guess=guess), None
