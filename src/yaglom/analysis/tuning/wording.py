"""A tuning in words and tables."""

import numpy as np

from yaglom.analysis.sections import Section
from yaglom.analysis.tuning.reports import Marked, Tuning
from yaglom.formats.wording import counted
from yaglom.models.display import MOST_ROWS, Table
from yaglom.models.rationals import approximately
from yaglom.models.tuning.axes import Axis, spell_exactly
from yaglom.models.tuning.problems import CONTRACTS

type Parts = list[str | Table]
_MOMENTS = {
    "unconditioned": "Moments are unconditioned, so a run that has died counts as 0: after n steps the mean of V is at "
    "most M^n V(start) plus the bound.",
    "conservative": "Moments are those of any invariant law under which they are finite.",
    "qsd": "Moments are those of any QSD under which they are finite.",
    "mean_field": "Moments are those of any stationary mean-field law under which they are finite.",
    "continuous_limit": "Moments are those of any stationary law of the limit under which they are finite.",
}
_STOPS = {
    "no feasible ascent": "no feasible direction went uphill",
    "step below tolerance": "no step, however short, gained any more",
    "step limit": "it reached its limit on steps, so a better point may be near",
    "refused by the oracle": "the oracle refused its last steps, so a better point may be near",
    "infeasible in floats": "floats could not resolve the bound: the point is confirmed, but not optimised",
}


def _allowed(axis: Axis) -> str:
    ends = f"{spell_exactly(axis.low)} to {spell_exactly(axis.high)}"
    if isinstance(axis.values, list):
        return f"{counted(len(axis.values), 'value')} from {ends}"
    return ends + ", whole" * (axis.values is not None)


def _search(report: Tuning) -> list[str]:
    effort, said = report.effort, []
    if effort and effort.is_exhaustive:
        said.append(f"Every allowed point was compared in floats: {effort.screened:,} in all.")
        said += ["The weights come from a local search."] * bool(
            report.problem.needs_decrement and report.problem.weight_axes
        )
    elif effort:
        ended = f" The best ended because {_STOPS[effort.stop]}." if effort.stop else ""
        said.append(
            f"The search is local, and a better point may lie elsewhere. It screened {effort.screened:,} points and "
            f"made {counted(effort.ascents, 'ascent')}.{ended}"
        )
    elif found := report.measured:
        accepted = sum(each.accepted for each in found.rounds)
        said.append(
            f"The search is local, and a better point may lie elsewhere. It made {found.runs:,} runs: it screened "
            f"{counted(found.screened, 'point')}, then moved in {accepted} of {counted(len(found.rounds), 'round')}."
        )
    return said + [f"The oracle re-checked {counted(report.checked, 'point')}."] * bool(report.checked)


def _remarks(report: Tuning) -> list[str]:
    said = [f"{name} is in none of the formulas, so it was not tuned." for name in report.idle]
    if report.given_gas is None and any(each.mark == "proved" for each in report.quantities.values()):
        said.append("Proved means that it follows from the inputs that you listed as verified.")
    found = report.measured
    if found and found.steps and found.records["steps_survived"].mean < found.steps:
        said.append("Some swarms died early. Their records are means over the second half of their lives.")
    if found and found.diverged:
        points = counted(len(found.diverged), "point")
        said.append(f"Runs diverged at {points}, which the search then avoided. For one, {found.diverged[0]}")
    return said


def notes(report: Tuning) -> list[str]:
    return [" ".join(_search(report)), _MOMENTS[report.study], *_remarks(report)][not report.checked :]


def _nothing_found(report: Tuning) -> Parts:
    if report.effort is None:
        return [f"There is no bound on {report.target} to tune."]
    rows = [[name, f"{count:,}"] for name, count in report.effort.failures.items()]
    rows += [[name, f"{count:,}"] for name, count in report.refusals.items() if name not in report.effort.failures]
    hint = "If alpha is too small for a QSD, the study 'unconditioned' does without it."
    needs_hint = report.study == "qsd" and CONTRACTS in report.effort.failures
    return [Table(["condition", "points that break it"], rows), *[hint] * needs_hint]


def _bounds(report: Tuning) -> Parts:
    rows = [[name, each.text(), each.mark] for name, each in report.quantities.items()]
    parts: Parts = [Table(["quantity", "bound", "mark"], rows)] if rows else []
    if drift := report.drift:
        observable = " + ".join(f"{approximately(w, 4)} {name}" for name, w in report.weights.items())
        r, b = drift["r"], drift["b"]
        parts += [
            f"QV <= r V + b with r {r.text()} and b {b.text()} ({r.mark}), for V = {observable}, weights rounded."
        ]
        parts += [_MOMENTS[report.study]]
    return parts


def _residuals(report: Tuning) -> Parts:
    residuals, active = report.residuals, report.active
    shown = [name for name in residuals if name in (CONTRACTS, *report.problem.constraints, *active)]
    rows = [[name, residuals[name].text(3), residuals[name].mark, "active" * (name in active)] for name in shown]
    rows += [[name, "0", "proved", "active"] for name in active if name not in residuals]
    others = len(residuals) - len(shown)
    caption = f"{counted(others, 'condition')} on signs and weights also confirmed" * bool(others)
    return [Table(["condition", "residual", "mark", ""], rows, caption)] if rows else []


def _measurements(report: Tuning) -> Parts:
    if (found := report.measured) is None:
        return []
    rows = [
        [name, Marked.of(found.at_start[name]).text() if found.at_start else "diverged", each.text(), each.mark]
        for name, each in report.records.items()
    ]
    length = f" of {counted(found.steps, 'step')}" if found.steps else ""
    caption = f"means of {found.replicas} runs{length} on fresh seeds, ± one standard error"
    if found.start == report.parameters:
        verdict = "No step showed a clear gain, so the start was kept."
    elif found.gain is None:
        verdict = "A run at the start diverged, so there is no gain to measure."
    else:
        doubt = "" if found.gain.mean > 2 * found.gain.standard_error else " That is not a clear gain."
        verdict = f"On other fresh seeds, the gain in {report.target} is {Marked.of(found.gain)!r}.{doubt}"
    parts: Parts = [Table(["record", "at the start", "chosen", "mark"], rows, caption), verdict]
    if found.slopes:
        slopes = [
            [name, Marked.of(by_record[report.target]).text(), "measured"] for name, by_record in found.slopes.items()
        ]
        parts.append(Table(["parameter p", f"slope of {report.target} in log p", "mark"], slopes))
    return parts


def _sensitivities(report: Tuning) -> Parts:
    found = report.sensitivity
    if found is None or not found.matrix.any():
        return []
    rows = [
        [row, *(f"{slope:.3g}" for slope in slopes), report.row_mark(row)]
        for row, slopes in zip(found.rows, found.matrix, strict=True)
    ]
    caption = "d log(bound) / d log(parameter), in floats: slopes of the bounds, not of the process"
    return [Table(["bound", *found.coordinates, "the bound is"], rows, caption)]


def _front(report: Tuning) -> Parts:
    if not (front := report.front):
        return []
    shown = [front[i] for i in np.unique(np.linspace(0, len(front) - 1, MOST_ROWS).round().astype(int))]
    names = [name for name in report.problem.axes if name not in report.idle]
    header = [f"{name} ({front[0].quantities[name].mark})" for name in report.traded] + names
    rows = [
        [quantities[name].text(4) for name in report.traded] + [spell_exactly(P[name]) for name in names]
        for P, quantities in shown
    ]
    return [Table(header, rows, f"{len(shown)} of {counted(len(front), 'point')}; optimal among the points tried")]


def sections(report: Tuning) -> list[Section]:
    if (P := report.parameters) is None:
        first = Section("No feasible parameters were found", _nothing_found(report))
    else:
        rows = [[name, spell_exactly(value), _allowed(report.problem.axes[name])] for name, value in P.items()]
        table = Table(["parameter", "value", "allowed"], rows)
        first = Section(f"Parameters, tuned for {report.target}", [table] if rows else ["None are tuned."])
    found = [
        first,
        Section("Measurements", _measurements(report)),
        Section("Bounds that they satisfy", _bounds(report)),
        Section("Still unverified", [f"- {name}" for name in report.unverified]),
        Section("Residuals, from the oracle", _residuals(report)),
        Section("Sensitivities", _sensitivities(report)),
        Section("Pareto front", _front(report)),
        Section("Notes", [*filter(None, [" ".join(_search(report))]), *_remarks(report)]),
    ]
    return [section for section in found if section.parts]
