import json
import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.gas.recorded_runs import recorded
from yaglom import Draws, Gas, InputError, Recorder, SizeError, audit, load_trace, oracle
from yaglom.formats import trace_json
from yaglom.formats.trace_json import read_trace


def test_a_saved_run_comes_back_exactly_as_strict_json(tmp_path):
    gas = Gas(D=[(-1, math.inf), (-1, 1)], eps_d=math.inf, U="x^2 + y^4", cap="hard", N=5)
    x, draws = np.random.default_rng(0).uniform(-1, 1, (5, 2)), Draws.sample(5, 2, seed=0)
    recorder, step = Recorder(gas, source={"seed": 0}), oracle.gas_step(gas, x, 0 * x, draws)
    recorder.add_step(x, 0 * x, draws, step)
    recorder.save(tmp_path / "run.json")
    json.loads((tmp_path / "run.json").read_text(), parse_constant=pytest.fail)
    trace = load_trace(tmp_path / "run.json")
    assert (trace.gas, trace.source, trace.notes) == (gas, {"seed": 0}, ())
    assert_array_equal([trace.steps[0].after_kinetic.x, trace.steps[0].draws["xi"]], [step.x, draws.xi])
    assert audit(recorder).passed


def test_the_recorder_copies_arrays_that_are_updated_in_place():
    recorder, x = Recorder({"h": np.float32(0.5)}), np.zeros((2, 1))
    recorder.add({"x": x, "v": x}, {"x": x, "v": x})
    x += 1
    assert not recorder.trace().steps[0].before.x.any()


def test_a_potential_that_is_a_function_is_left_unknown():
    assert "U" not in read_trace(recorded(Gas(U=lambda x: x @ x, F=lambda x: -2 * x), steps=1)).known


def test_forms_that_other_programs_write(tmp_path):
    swarm = {"x": [0.5, "0.25", 7], "v": [0, 0, 0], "alive": [1, 1, 0]}
    step = {"before": swarm, "after_kinetic": swarm, "reward": [0, 0, None], "companions_diversity": [1.0, 0, None]}
    parameters = {"N": 3.0, "domain": [[-math.inf, 1]], "cap": "none", "v_max": math.inf, "dt": 1}
    text = json.dumps({"parameters": parameters, "steps": [{**step, "step": 7}, step]}, indent=1)
    (tmp_path / "run.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    trace = load_trace(tmp_path / "run.json")
    assert [step.number for step in trace.steps] == [7, 8]
    assert_array_equal(trace.steps[0].before.x, [[0.5], [0.25], [7]])
    assert trace.notes == ("Parameters ignored: 'dt'.",)
    assert "h" not in trace.known


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("steps", 2, "before", "x", 3), [1], "step 2, walker 3: before.x must be a list of 2 numbers"),
        (("steps", 0, "before", "x", 0), [1, 2, 3], "step 0, walker 0: before.x must be a list of 2 numbers"),
        (("steps", 2, "after_kinetic", "v"), [[0, 0]] * 4, "step 2, walker 4: after_kinetic.v has 4 entries for 5"),
        (("steps", 0, "before", "x"), [[0, 0]] * 4, "step 0, walker 4: before.x has 4 entries for 5"),
        (("steps", 1, "after_cloning", "x", 4, 1), math.nan, "step 1, walker 4: after_cloning.x must be finite"),
        (("steps", 1, "draws", "xi", 2, 0), "a", "step 1, walker 2: draws.xi must be"),
        (("steps", 1, "draws", "u_gate", 2), 1.5, "step 1, walker 2: draws.u_gate must be from 0 to 1"),
        (("steps", 1, "companions_clone", 0), 5, "step 1, walker 0: companions_clone must be .* from 0 to 4"),
        (("steps", 1, "will_clone", 1), 2, "step 1, walker 1: will_clone must be true or false"),
        (("steps", 0, "fitness", 1), None, "step 0, walker 1: fitness is nan"),
        (("steps", 1, "before", "v"), None, "step 1: before.v is missing"),
        (("steps", 1, "after_kinetic"), None, "step 1: after_kinetic is missing"),
        (("steps", 1), [], "step 1 must be an object"),
        (("steps",), [], "at least one step"),
        (("parameters",), None, "parameters is missing"),
        (("parameters", "h"), -1, "parameters: h must be positive"),
        (("parameters", "domain"), [[0, 1]], "parameters: domain has 1 pairs"),
        (("format",), "yaglom-trace/2", "the format is 'yaglom-trace/2'"),
    ],
)
def test_a_fault_is_placed(path, value, message):
    owner = trace = recorded(N=5, steps=3)
    for name in path[:-1]:
        owner = owner[name]
    owner[path[-1]] = value
    with pytest.raises(InputError, match=message):
        audit(trace)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b'{"steps": [', "truncated"), (b'{"a": 1, "a": 2}', "twice"), (b"\x1f\x8b\x08", "UTF-8"), (b"[]", "one object")],
)
def test_a_file_that_is_no_trace(tmp_path, content, message):
    (tmp_path / "run.json").write_bytes(content)
    with pytest.raises(InputError, match=rf"run\.json: .*{message}"):
        load_trace(tmp_path / "run.json")


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "run.json").open("wb") as stream:
        stream.truncate(trace_json.MAX_TRACE_BYTES + 1)
    with pytest.raises(SizeError):
        load_trace(tmp_path / "run.json")
