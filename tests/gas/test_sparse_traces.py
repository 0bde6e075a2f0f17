"""Traces that leave things out or blur them. Each audit of a right run has a false-alarm rate of at most 1e-6."""

import json
from dataclasses import replace

import numpy as np
import pytest

from tests.gas.recorded_runs import LIVELY, faults, recorded
from yaglom import Draws, Recorder, audit, oracle, record_gas
from yaglom.oracle.euclidean_gas import cloning


def only(trace, *fields):
    kept = ("before", "after_kinetic", *fields)
    return {**trace, "steps": [{name: step[name] for name in kept} for step in trace["steps"]]}


@pytest.mark.parametrize("inside", [2, 5])
def test_a_walker_that_rounding_moved_across_a_face_is_no_fault(inside):
    # In single precision, the face 0.3 is written as a little more than 0.3.
    gas = replace(LIVELY, D=(-0.3, 0.3))
    x, v = np.append(np.linspace(0, 0.3, inside), [0.5, 0.6])[:, None], np.zeros((inside + 2, 1))
    step = oracle.gas_step(gas, x, v, Draws.sample(len(x), 1, 1))
    recorder = Recorder(gas)
    recorder.add_step(x.astype(np.float32), v, {}, step)
    assert audit(recorder, rounding=2e-5).passed


def test_a_clone_that_lands_outside_may_be_recorded_as_outside():
    trace, returned = recorded(replace(LIVELY, sigma_x=0.6)), 0
    for step in trace["steps"]:
        step["after_cloning"]["alive"] = inside = LIVELY.contains(np.array(step["after_cloning"]["x"]))
        returned += (~inside & step["after_kinetic"]["alive"]).sum()
    assert returned
    assert audit(trace).passed


def test_a_walker_that_stays_dead_is_seen_without_will_clone(monkeypatch):
    assert audit(only(recorded(), "after_cloning"))["step-revival"].claims[0].checked
    right = cloning.clone_probability
    monkeypatch.setattr(cloning, "clone_probability", lambda gas, f, alive, c: right(gas, f, alive, c) * alive)
    assert "step-revival" in faults(audit(only(recorded(), "after_cloning")))


@pytest.mark.parametrize("integrator", ["baoab", "euler"])
def test_the_required_fields_show_a_jump_that_no_clone_could_make(integrator):
    trace = only(recorded(replace(LIVELY, h=0.001, sigma_x=1e-6, sigma_pos=0.001, integrator=integrator), steps=5))
    assert audit(trace).passed
    trace["steps"][4]["after_kinetic"]["x"][3][0] += 0.01
    found = audit(trace)["step-drift"]
    assert (found.verdict, found.count, found.first) == ("violated", 1, (4, 3))


def test_nothing_holds_that_was_not_tested():
    dead = {"x": [5, 6, 0.1], "v": [0, 0, 0]}
    report = audit({**recorded(steps=1), "steps": [{"before": dead, "after_kinetic": dead}] * 2})
    assert report.passed
    assert {each.label for each in report.findings if each.verdict == "holds"} == {
        "def-cemetery-state",
        "step-continuity",
    }
    assert (report["step-kick"].verdict, report["step-status"].needs) == ("not_applicable", ["alive"])


def test_a_fast_run_leaves_nothing_undecided():
    report = audit(record_gas(LIVELY, steps=20, seed=1))
    assert report.passed
    assert not any(finding.needs for finding in report.findings)
    assert report["step-companions"].verdict == report["step-revival"].verdict == "holds"


def test_a_short_run_printed_to_four_places_is_not_taken_as_exact():
    trace = json.loads(json.dumps(recorded(N=4, steps=3)), parse_float=lambda text: round(float(text), 4))
    del trace["parameters"]["eps_dist"], trace["parameters"]["sigma_min"]
    assert audit(trace).passed
    typed = {"x": [0.125, 0.5], "v": [0, 0]}
    assert "taken as exact" in repr(audit({"parameters": {}, "steps": [{"before": typed, "after_kinetic": typed}]}))
