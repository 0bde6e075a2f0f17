"""Each audit of a right run has a false-alarm rate of at most 1e-6, so all those here have one under 1e-3."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.gas.recorded_runs import LIVELY, faults, recorded, without
from yaglom import Gas, InputError, audit, oracle
from yaglom.analysis.auditing import claims
from yaglom.cli.main import main
from yaglom.oracle.euclidean_gas import cloning, motion

CAPPED, RESTITUTION = "lem-convergence-capped-displacement", "prop-restitution-friction-coupling"
MOMENT, PAIRING = "cor-convergence-displacement-moment", "prop-phase-space-pairing"
INPUTS = "prop-complete-drift-summary"
OPTIONAL = (
    "after_cloning companions_diversity companions_clone reward distance fitness clone_probability will_clone draws"
)
OPTIONAL = OPTIONAL.split()
PRINTERS = {
    "exact": float,
    "single": lambda number: float(np.float32(number)),
    "single, printed": lambda number: float(str(np.float32(number))),
    "%g": lambda number: float(f"{number:g}"),
    "%.6f": lambda number: round(number, 6),
    "%.11g": lambda number: float(f"{number:.11g}"),
}


def among(*choices):
    return st.sampled_from(choices)


gases = st.builds(
    Gas,
    D=among((-0.75, 0.75), (-2, 2), (-1, "inf"), ("-inf", "inf")),
    U=among("quadratic", "flat", "rastrigin", "ackley", "double_well", "styblinski_tang", "1000 + cos(3*x)"),
    cap=among("smooth", "hard", "none"),
    integrator=among("baoab", "euler"),
    h=among(0.05, 0.001),
    T=among(4, 0, 400),
    gamma=among(1, 0, 10),
    v_max=among(1, 0.1, 30),
    eps_d=among(1, 0.01, "inf"),
    eps_c=among(1, 0.01, "inf"),
    lambda_alg=among(0, 2),
    lambda_vel=among(0, 0.5),
    alpha_fit=among(1, 0, 3),
    p_max=among(1, 0.1),
    sigma_x=among(0.1, 0, 1e-6, 1),
    sigma_pos=among(0.1, 0),
    alpha_rest=among(0.5, 0, 1),
)


def printed(trace, printer):
    return {**trace, "steps": json.loads(json.dumps(trace["steps"]), parse_float=lambda text: printer(float(text)))}


@settings(max_examples=80)
@given(gases, st.integers(2, 12), st.integers(1, 3), st.integers(0, 2**32), st.sets(among(*OPTIONAL)), among(*PRINTERS))
def test_our_own_runs_pass_however_they_are_recorded(gas, N, d, seed, left_out, printer):
    report = audit(printed(without(recorded(gas, N, d, 8, seed), *left_out), PRINTERS[printer]))
    assert report.passed, report


@pytest.mark.parametrize("integrator", ["baoab", "euler"])
@pytest.mark.parametrize("cap", ["smooth", "hard", "none"])
def test_a_full_trace_of_our_own_leaves_nothing_unchecked(integrator, cap):
    report = audit(recorded(replace(LIVELY, integrator=integrator, cap=cap), steps=60))
    assert report.passed
    assert {finding.verdict for finding in report.findings} <= {"holds", "not_applicable"}
    assert all(tally.checked for tally in report["step-revival"].claims)
    assert (report[CAPPED].verdict == "holds") == (integrator == "baoab" and cap != "none")


def doubled_kick_and_uncapped_drifts(patch):
    patch.setattr(motion, "half_kick", lambda gas, p, x: p + gas.h * gas.force(x))
    patch.setattr(motion, "half_drift", lambda gas, x, p: x + gas.h / 2 * p)


def planted(plant, *arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        plant(patch)
        return recorded(*arguments, **options)


def arrays(trace, swarm, part):
    return np.array([step[swarm][part] for step in trace["steps"]])


def test_long_moves_and_a_doubled_kick_are_counted_and_named():
    trace = planted(doubled_kick_and_uncapped_drifts)
    alive = arrays(trace, "after_kinetic", "alive")
    moves = np.linalg.norm(arrays(trace, "after_kinetic", "x") - arrays(trace, "after_cloning", "x"), axis=2)
    too_long = alive & (moves > 0.2)
    report = audit(trace)
    found, tally = report[CAPPED], report[CAPPED].claims[0]
    assert faults(report) == {CAPPED, "step-kick", "step-drift"}
    assert (found.verdict, found.kind, found.count) == ("not_applicable", "pathwise", too_long.sum())
    assert (found.first, tally.checked) == (tuple(np.argwhere(too_long)[0]), alive.sum())
    assert tally.worst_ratio == pytest.approx(moves[alive].max() / 0.2)
    for thinned in (trace, without(trace, "draws")):
        assert "twice the specified one and the half drifts are not capped" in audit(thinned)["step-drift"].diagnosis
    step = found.first.step
    y, x = (arrays(trace, swarm, "x")[step] for swarm in ("after_cloning", "after_kinetic"))
    assert oracle.check(CAPPED, x=y, Delta=x - y, h=0.2, v_max=1, theta=1).verdict == found.verdict


def test_in_a_large_swarm_each_walker_has_its_turn(monkeypatch):
    monkeypatch.setattr(claims, "MOST_PAIR_COORDINATES", 200)
    trace = recorded(replace(LIVELY, D=(-9, 9)), steps=6)
    assert audit(trace).passed
    for step in trace["steps"]:
        step["draws"]["u_div"][1] = (step["draws"]["u_div"][1] + 0.5) % 1
    found = audit(trace)["step-companions"]
    assert (found.first, found.count) == ((1, 1), 2)


def test_overlapping_groups_fail_a_hypothesis_and_are_no_fault():
    trace = recorded()
    change = (arrays(trace, "after_cloning", "v") - arrays(trace, "before", "v")).sum(axis=1)
    changed = np.flatnonzero(np.abs(change).max(axis=1) > 1e-9)
    found = audit(trace)[RESTITUTION]
    assert (found.verdict, found.count, found.first.step) == ("not_applicable", len(changed), changed[0])
    assert found.claims[2].excused == len(changed)
    assert not found.is_wrong


def test_groups_that_each_keep_their_momentum_need_not_keep_the_total():
    x = [0.0, 0.1, 0.2]
    cloned = {"x": x, "v": [0.5, 0.5, 0.5]}
    step = {"before": {"x": x, "v": [1, 0, 1]}, "after_cloning": cloned, "after_kinetic": cloned}
    step |= {"companions_clone": [1, 2, 0], "will_clone": [True, True, False]}
    found = audit({"parameters": {"alpha_rest": 0}, "steps": [step]})[RESTITUTION]
    assert (found.verdict, found.first, found.is_wrong) == ("not_applicable", (0, 1), False)


def test_a_lone_survivor_must_stop():
    trace = recorded(replace(LIVELY, D=(-0.7, 0.7), cap="none", h=0.6), N=4, steps=40, seed=3)
    counts = arrays(trace, "after_kinetic", "alive").sum(axis=1)
    step = int(np.argmax(counts < 2)) + 1
    assert counts[step - 1] == 1
    assert audit(trace).passed
    del trace["steps"][step + 1 :]
    trace["steps"][step]["after_kinetic"] = {"x": [[0, 0]] * 4, "v": [[0, 0]] * 4, "alive": [True] * 4}
    report, survivor = audit(trace), trace["steps"][step - 1]["after_kinetic"]["alive"].index(True)
    found = report["def-cemetery-state"]
    assert (faults(report), found.verdict, found.count) == ({found.label}, "violated", 1)
    assert found.first == (step, survivor)


def swapped(module, name, make):
    return lambda patch: patch.setattr(module, name, make(getattr(module, name)))


def with_other(module, name, **changes):
    return swapped(module, name, lambda right: lambda gas, *rest: right(replace(gas, **changes), *rest))


def stuck_to_a_face(right):
    return lambda gas, x, c, will_clone, zeta: np.where(will_clone[:, None], 0.75, x)


BUGS = {
    "reward": (with_other(cloning, "reward", stiffness=1.001), {"step-reward"}),
    "distance": (with_other(cloning, "separation", lambda_alg=1e-3), {"step-distance"}),
    "fitness": (with_other(cloning, "standardise", sigma_min=1e-3), {"step-fitness"}),
    "score": (with_other(cloning, "clone_probability", eps_clone=0.011), {"step-clone-probability"}),
    "jitter": (with_other(cloning, "clone_positions", sigma_x=0.201), {"step-jitter"}),
    "restitution": (with_other(cloning, "collide", alpha_rest=0.51), {"step-collision", RESTITUTION}),
    "first write wins": (
        swapped(cloning, "collision_groups", lambda right: lambda *given: right(*given)[::-1]),
        {"step-collision"},
    ),
    "range": (with_other(cloning, "choose_companions", eps_c=0.9), {"step-companions"}),
    "temperature": (with_other(motion, "thermostat", T=4.01), {"step-kick", "step-drift"}),
    "hard cap in drifts": (with_other(motion, "half_drift", cap="hard"), {"step-drift"}),
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_is_reported_at_its_own_stage_alone(bug):
    plant, labels = BUGS[bug]
    assert faults(audit(planted(plant))) == labels


@pytest.mark.parametrize("bug", ["jitter", "restitution", "first write wins", "range", "temperature"])
def test_draws_alone_are_enough_to_see_a_bug(bug):
    plant, _ = BUGS[bug]
    assert "step-drift" in faults(audit(without(planted(plant), *OPTIONAL[:-1])))


BIASES = {
    "uniform companions": (with_other(cloning, "choose_companions", eps_c="inf"), {"eps_c": 0.2}, PAIRING),
    "wide jitter": (with_other(cloning, "clone_positions", sigma_x=0.4), {}, "step-jitter"),
    "hot": (with_other(motion, "thermostat", T=8), {}, "step-noise"),
    "position noise": (with_other(motion, "euler_drift", sigma_pos=0.8), {"integrator": "euler"}, MOMENT),
    "position noise's law": (with_other(motion, "euler_drift", sigma_pos=0.2), {"integrator": "euler"}, "step-noise"),
    "far jitter": (with_other(cloning, "clone_positions", sigma_x=9), {}, "prop-position-rate-explicit"),
    "jitter to a face": (swapped(cloning, "clone_positions", stuck_to_a_face), {"sigma_x": 1}, INPUTS),
}


@pytest.mark.parametrize("bias", BIASES)
def test_a_wrong_law_is_rejected_without_the_draws(bias):
    plant, changes, label = BIASES[bias]
    found = audit(without(planted(plant, replace(LIVELY, **changes), N=30, steps=40), "draws"))[label]
    assert found.is_wrong
    assert (found.kind, found.count, found.first.walker) == ("expectation", 1, None)


@pytest.mark.parametrize(
    ("name", "bend", "label"),
    [("u_gate", lambda u: u**3, "step-gate"), ("u_clone", lambda u: u / 9, "step-revival"), ("xi", abs, "step-noise")],
)
def test_biased_draws_are_rejected(name, bend, label):
    gas = replace(LIVELY, sigma_x=0.5, p_max=5)
    found = audit(recorded(gas, 30, tamper=lambda draws: draws._replace(**{name: bend(getattr(draws, name))})))[label]
    assert (found.verdict, found.kind) == ("violated", "expectation")


@pytest.mark.parametrize(
    ("path", "change", "label"),
    [
        (("after_kinetic", "alive"), lambda alive: not alive, "step-status"),
        (("before", "v"), lambda v: [v[0] + 1e-8, v[1]], "step-continuity"),
        (("after_kinetic", "v"), lambda v: [1.001, 0], CAPPED),
        (("after_kinetic", "x"), lambda x: [x[0], x[1] + 1e-8], "step-drift"),
        (("after_cloning", "v"), lambda v: [1, 1], INPUTS),
        (("companions_clone",), lambda companion: 3, "step-companions"),
        (("will_clone",), lambda flag: not flag, "step-gate"),
    ],
)
def test_one_wrong_number_is_placed(path, change, label):
    trace = recorded(steps=9)
    values = trace["steps"][6]
    for name in path:
        values = values[name]
    values[3] = change(values[3])
    assert audit(trace)[label].first == (6, 3)


def test_cloning_to_nobody_is_a_fault():
    trace = recorded(steps=1)
    walker = trace["steps"][0]["will_clone"].index(True)
    trace["steps"][0]["companions_clone"][walker] = None
    assert audit(trace)["step-companions"].first == (0, walker)


def test_a_wild_number_does_not_widen_the_allowance():
    trace = planted(BUGS["hard cap in drifts"][0])
    trace["steps"][-1]["after_kinetic"]["x"][0] = [1e30, 0]
    assert audit(trace)["step-drift"].first.step == 0


def test_rounding_is_judged_from_the_digits_and_hides_no_real_fault():
    right, wrong = (printed(trace, PRINTERS["single"]) for trace in (recorded(), planted(BUGS["temperature"][0])))
    assert (audit(right).rounding.reason, audit(right).passed) == ("single precision", True)
    assert not audit(right, rounding=1e-11).passed
    assert not audit(wrong).passed


def test_what_is_not_recorded_is_not_assumed():
    trace = planted(doubled_kick_and_uncapped_drifts)
    bare = audit(without(trace, *OPTIONAL))
    assert (bare[CAPPED].verdict, bare[CAPPED].needs) == ("undecided", ["after_cloning"])
    assert audit(without(trace, *OPTIONAL[:-2], "draws"))[CAPPED].is_wrong
    trace["parameters"]["potential"] = "my own"
    del trace["parameters"]["p_max"]
    report = audit(trace)
    assert faults(report) == {CAPPED}
    assert (report["step-kick"].needs, report["step-clone-probability"].needs) == (["potential"], ["p_max"])
    assert "step-kick" in faults(audit(trace, U=lambda x: x @ x / 2, F=lambda x: -x))


def test_a_large_swarm_has_some_of_its_companions_checked():
    gas = replace(LIVELY, eps_c=0.1)
    found = audit(planted(with_other(cloning, "choose_companions", eps_c=1), gas, N=700, d=10, steps=1))
    assert found["step-companions"].is_wrong
    assert found["step-companions"].claims[1].checked == 350


def test_a_force_that_is_not_finite_is_placed():
    with pytest.raises(InputError, match=r"step 0, walker \d+: the (force|reward) is"):
        audit(recorded(steps=1), U="sqrt(x)")


def test_the_command(tmp_path):
    def run(trace, *options):
        (tmp_path / "run.json").write_text(json.dumps(trace))
        return CliRunner().invoke(main, ["audit", str(tmp_path / "run.json"), *options])

    right, wrong = run(recorded(steps=5)), run(planted(doubled_kick_and_uncapped_drifts, steps=5), "--json")
    assert (right.exit_code, wrong.exit_code) == (0, 1)
    assert "no fault found" in right.stdout
    finding = json.loads(wrong.stdout)["findings"][0]
    assert (finding["label"], finding["verdict"], set(finding["first"])) == (
        CAPPED,
        "not_applicable",
        {"step", "walker"},
    )
    assert run(recorded(steps=5), "--potential", "x^2").exit_code == 1
    for option in ("--rounding", "--false-alarm"):
        assert run(recorded(steps=1), option, "2").exit_code == 2
    assert "\x1b" not in run({**recorded(steps=1), "parameters": {"\x1b[2J": 1}}).stdout
