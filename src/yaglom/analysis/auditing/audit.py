"""Going through a trace, step by step and claim by claim."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from yaglom.analysis.auditing import chapter, choices, moves, status
from yaglom.analysis.auditing.claims import Cases, Tally
from yaglom.analysis.auditing.findings import Audit, Finding
from yaglom.analysis.auditing.rounding import Rounding
from yaglom.analysis.auditing.scenes import Scene
from yaglom.formats.recorder import Recorder
from yaglom.formats.trace_json import load_trace, read_trace
from yaglom.models.errors import InputError
from yaglom.models.expressions import read_positive
from yaglom.models.traces import Trace

CLAIMS = (*status.CLAIMS, *chapter.CLAIMS, *choices.CLAIMS, *moves.CLAIMS)
_MOTION = ("step-kick", "step-drift")
_STEPS_TO_DIAGNOSE = 30


def audit(trace: Any, *, rounding: Any = None, false_alarm: Any = 1e-6, U: Any = None, F: Any = None) -> Audit:
    """Check a recorded run of the gas against every statement that its fields allow.

    `trace` is the path of a yaglom-trace/1 file, its decoded contents, a `Recorder`, or what `load_trace` gives.
    `rounding` is the relative error to allow for, which is otherwise judged from the digits of the trace. A right run
    fails any test in expectation with a chance of at most `false_alarm`. `U` and `F`, as for `Gas`, give the potential.
    """
    chance = read_positive(false_alarm, "false_alarm")
    if not 1e-300 <= chance < 1:
        raise InputError(f"false_alarm must be from 1e-300 to under 1, not {chance:g}")
    run = _with_potential(_read(trace), U, F)
    allowance = Rounding.of(run, rounding)
    tallies = [Tally(claim, excluded=claim.excluded(run.gas)) for claim in CLAIMS]
    each = chance / sum(claim.kind == "expectation" for claim in CLAIMS)
    faulty: list[Scene] = []
    with np.errstate(all="ignore"):
        for previous, step in zip((None, *run.steps), run.steps, strict=False):
            scene = Scene(run, step, previous, allowance)
            try:
                failed = _check(scene, tallies, each)
            except InputError as error:
                raise type(error)(f"step {step.number}, {error}") from None
            if failed.intersection(_MOTION) and len(faulty) < _STEPS_TO_DIAGNOSE:
                faulty.append(scene)
        diagnosis = moves.diagnosis(faulty)
    labels = dict.fromkeys(claim.label for claim in CLAIMS)
    findings = [_finding(label, [t for t in tallies if t.claim.label == label], diagnosis) for label in labels]
    findings.sort(key=lambda finding: (not finding.is_wrong, not finding.count))
    return Audit(tuple(findings), len(run.steps), run.gas.N, allowance, chance, run.notes)


def _read(trace: Any) -> Trace:
    if isinstance(trace, str | os.PathLike):
        return load_trace(trace)
    return trace.trace() if isinstance(trace, Recorder) else trace if isinstance(trace, Trace) else read_trace(trace)


def _with_potential(trace: Trace, U: Any, F: Any) -> Trace:
    if U is None and F is None:
        return trace
    if U is None:
        raise InputError("F goes with U")
    gas = replace(trace.gas, U=U, F=F)
    gas.problem(gas.d)
    return replace(trace, gas=gas, known=trace.known | {"U"}, notes=(*trace.notes, "The potential was given apart."))


def _check(scene: Scene, tallies: list[Tally], false_alarm: float) -> set[str]:
    """Add a step to each tally, and give the labels with a path-wise failure. Hypotheses come before conclusions."""
    failed, unfounded = set(), set()
    for tally in tallies:
        claim = tally.claim
        if tally.excluded or (scene.may_be_cemetery and claim not in status.CLAIMS):
            continue
        outcome = scene.lacks(claim.needs) or claim.test(scene)
        if isinstance(outcome, Cases):
            if tally.add_cases(scene.step.number, outcome, claim.role == "conclusion" and claim.label in unfounded):
                failed.add(claim.label)
                unfounded.update([claim.label] * (claim.role == "hypothesis"))
        elif isinstance(outcome, tuple):
            tally.missing = outcome
        elif len(outcome):
            tally.add_scores(scene.step.number, outcome, false_alarm)
    return failed


def _finding(label: str, tallies: list[Tally], diagnosis: str | None) -> Finding:
    if any(tally.failures and tally.claim.role == "hypothesis" for tally in tallies):
        for tally in tallies:
            if (tally.claim.role, tally.claim.kind) == ("conclusion", "expectation"):
                tally.excused, tally.failures, tally.first = tally.failures, 0, None
    is_diagnosed = label in _MOTION and any(tally.failures for tally in tallies)
    return Finding(label, tuple(tallies), diagnosis if is_diagnosed else None)
