"""Damaged formulas, and model, gas, trace and tuning files, inputs of `check` and replies to `conform`."""

import json
import math
from contextlib import suppress
from fractions import Fraction
from functools import cache, wraps
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from tests.campaign.damage import damaged_json, damaged_text
from tests.chapter.harness import all_cases
from tests.gas.recorded_runs import recorded
from yaglom import Draws, YaglomError, audit, load, load_gas, oracle, tune
from yaglom.cli.main import main
from yaglom.conformance.implementations import Fault, Unsupported, output_of
from yaglom.conformance.messages import encode
from yaglom.conformance.operations import OPERATIONS
from yaglom.conformance.programs import Program
from yaglom.formats.tuning_json import read_tuning
from yaglom.models.expressions import read_expression
from yaglom.models.formulas import read_formula

_EXAMPLES = [json.loads(path.read_bytes()) for path in sorted(Path(__file__).parents[2].glob("examples/*.json"))]
_LINE = {"kind": "kernel", "law": {"name": "t", "df": 3, "loc": "x/2"}, "interval": [0, "inf"], "lower": "hold"}
_SQUARE = [[0, 1], [-1, 1]]
_MODELS = [
    _LINE,
    {"kind": "product_kernel", "factors": [_LINE, {"kind": "gaussian_kernel", "mean": 0, "sd": 1, "interval": [0, 1]}]},
    {"kind": "gaussian_box_kernel", "mean": ["x/2", "y"], "sd": [1, 2], "bounds": _SQUARE, "kill": 0.1},
    {"kind": "box_kernel", "density": "1/4", "bounds": _SQUARE, "leave": 0.5},
    {"kind": "diffusion", "domain": {"shape": "box", "bounds": _SQUARE}, "drift": ["-x", 0], "sigma": 1, "branch": 1},
    {"kind": "diffusion", "domain": {"shape": "ellipsoid", "axes": [1, 2], "center": [0, 0]}, "kill": "x^2"},
    {"kind": "diffusion", "domain": {"shape": "region", "bounds": _SQUARE, "level": "x - y^2"}},
]
_GAS = {"U": "x^2", "D": [-1, 1], "h": 0.1, "T": 1, "gamma": 1, "v_max": 2, "cap": "hard", "integrator": "euler"}
_GAS |= {"sigma_x": 0.1, "eps_d": 1, "barrier": "1 + x^2", "start": {"x": [[0], [0.5]], "v": [[0], [1]]}}
_POINT = {"x": 0.7, "y": -1.3}


def _may_refuse(trial):
    @wraps(trial)
    def tolerant(*arguments):
        try:
            return trial(*arguments)
        except YaglomError:
            return "refused"

    return tolerant


def _write(rng, show, folder, kind, others=()):
    examples = [example for example in _EXAMPLES if example["format"] == kind]
    chosen = rng.choice([*examples, *({"format": kind, **other} for other in others)])
    (path := folder / "file.json").write_bytes(data := damaged_json(rng, chosen))
    show(repr(data))
    return path


def _formula(rng, depth=3):
    """Text, and its value at `_POINT`. Only the brackets that the rules of precedence ask for are written."""

    def part(least_rank):
        text, value, rank = _formula(rng, depth - 1)
        return (text if rank >= least_rank else f"({text})"), value

    kind = rng.choice(["leaf", "+", "-", "*", "/", "^", "negative", "call"]) if depth else "leaf"
    if kind == "leaf":
        return *rng.choice([*_POINT.items(), ("2", 2), (".5", 0.5), ("3e-1", 0.3), ("pi", math.pi)]), 4
    if kind == "call":
        (text, value), name = part(0), rng.choice(["sin", "atan", "tanh"])
        return f"{name}({text})", getattr(math, name)(value), 4
    if kind == "negative":
        text, value = part(2)
        return f"-{text}", -value, 2
    if kind == "^":
        text, value = part(4)
        return text + rng.choice(["^2", " ** 2^1"]), value**2, 3
    rank = int(kind in "*/")
    (left, a), (right, b) = part(rank), part(rank + 1)
    kind = "*" if kind == "/" and not b else kind
    return f"{left} {kind} {right}", {"+": a + b, "-": a - b, "*": a * b, "/": a / (b or 1)}[kind], rank


def formulas(rng, show, folder):
    text, value, _ = _formula(rng)
    show(repr(text))
    assert math.isclose(read_expression(text, "formula").at(_POINT), value, rel_tol=1e-9, abs_tol=1e-12)
    show(repr(text := damaged_text(rng, text)))
    return _read_damaged_formula(text)


@_may_refuse
def _read_damaged_formula(text):
    expression = read_expression(text, "formula")
    for each in (expression, expression.partial("x")):
        each.at(dict.fromkeys(expression.names, 0.7))
    str(read_formula(text))
    return "read"


@_may_refuse
def models(rng, show, folder):
    repr(load(_write(rng, show, folder, "yaglom-model/1", _MODELS)))
    return "read"


@_may_refuse
def gases(rng, show, folder):
    gas, x, v, _ = load_gas(_write(rng, show, folder, "yaglom-gas/1", [_GAS]))
    if x is not None:
        step = oracle.gas_step(gas, x, v, Draws.sample(*x.shape, np.random.default_rng(0)))
        assert not np.isnan([step.x, step.v]).any()
    return "read"


class _Validated(Exception):
    pass


@_may_refuse
def tunings(rng, show, folder):
    def stop(stage):
        raise _Validated

    with suppress(_Validated):
        str(tune(**read_tuning(_write(rng, show, folder, "yaglom-tuning/1")), progress=stop))
    return "read"


_trace, _cases = cache(lambda: recorded(N=3, steps=2)), cache(all_cases)


@_may_refuse
def traces(rng, show, folder):
    (path := folder / "trace.json").write_bytes(data := damaged_json(rng, _trace()))
    show(repr(data))
    report = audit(path)
    json.dumps([str(report), report.to_json()], allow_nan=False)
    return "no fault" if report.passed else "fault found"


def checks(rng, show, folder):
    """A statement that is true is never violated, whatever the input."""

    def plain(value):
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)

    cases = rng.choice(_cases())
    data = damaged_json(rng, json.loads(json.dumps(dict(cases.example), default=plain)))
    show(f"{cases.label}: {data!r}")
    options = ["--json"] * (rng.random() < 0.8)
    result = CliRunner().invoke(main, ["check", cases.label, "-", *options], input=data, catch_exceptions=False)
    assert result.exit_code in (0, 2), result.output
    return "refused" if result.exit_code else "judged"


@cache
def _right_reply(name):
    operation = OPERATIONS[name]
    text = encode(operation.cases(0)[0].input)
    if name != "particles":
        return text, operation.answer(text)
    # No one reply is right here. This one is well formed, so that damage to it reaches the checks on each replica.
    asked = json.loads(text)
    parts = {"counts": asked["start"], "resamplings": 0, "selections": 0}
    return text, {key: [part] * asked["replicas"] for key, part in parts.items()}


def replies(rng, show, folder):
    name = rng.choice(sorted(OPERATIONS))
    operation, (text, right) = OPERATIONS[name], _right_reply(name)
    line = damaged_json(rng, {"id": 0, "output": right})
    show(f"{name}: {line[:5000]!r}")
    try:
        output = output_of(Program(["never started"], 1)._decoded(line))
    except Fault, Unsupported:
        return "refused"
    if operation.mismatch(text, output):
        return "failed"
    for key in operation.outputs if operation.judge is None else ():
        if key not in operation.optional_outputs:
            assert _floats(output[key]) == pytest.approx(_floats(right[key]), rel=1e-3, abs=1e-11, nan_ok=True)
    return "passed"


def _floats(value):
    if isinstance(value, list):
        return [number for part in value for number in _floats(part)]
    return [math.nan if value is None else float(Fraction(value) if "/" in str(value) else value)]
