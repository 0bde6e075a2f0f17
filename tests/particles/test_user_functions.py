"""Formulas and functions, as compiled loops call them."""

import importlib
import math
import pickle
import subprocess
import sys
from types import ModuleType

import numba
import numpy as np
import pytest

from yaglom.fast.user_functions import UserFunction
from yaglom.models.errors import InputError
from yaglom.models.expressions import FUNCTIONS
from yaglom.models.fields import Field

POINTS = np.array([[0.5, -2.0], [0.0, 0.0], [3.0, 3.0], [-1.5, 0.25]])
SCALE = 1.0


def compiled(given, size=2, **options):
    return UserFunction(Field.read(given, "drift", 2, size), **options)


def test_formulas_agree_with_numpy_in_every_operation():
    formulas = [f"{name}(x{', y' * (function.nin - 1)})" for name, function in FUNCTIONS.items()]
    formulas += [f"x {sign} y" for sign in ("+", "-", "*", "/", "^", "<", "<=", ">", ">=")]
    formulas += ["-x^2 + pi", "2^x^2", "x^(1 + 2)", "max(log(x), y)", "min(y, sqrt(x))", "7/2"]
    field = Field.read(formulas, "drift", 2, len(formulas))
    np.testing.assert_allclose(UserFunction(field).on(POINTS), field.unchecked(POINTS), rtol=1e-14)


def half(value):
    return value / 2


def overwriting(x):
    x[0], x[1] = half(x[1]), 1
    return x


@pytest.mark.parametrize(
    "function", [lambda x: (x[1] / 2, 1), lambda x: [x[1] / 2, 1.0], numba.njit(lambda x: (x[1] / 2, 1.0)), overwriting]
)
def test_results_of_every_form(function):
    assert compiled(function).on(POINTS).tolist() == [[y / 2, 1] for y in POINTS[:, 1]]


def test_numbers_and_integers_as_arguments():
    assert UserFunction(Field.read(math.exp, "mean", 1, takes_number=True)).on(np.zeros((1, 1))) == 1
    assert compiled(lambda x: x[0] << x[1], None, integers=True).on(np.array([[3, 2]])) == 12


def test_changed_values_are_seen_and_unchanged_ones_compile_nothing(monkeypatch):
    table, settings = np.ones(1), ModuleType("settings")
    settings.factor = 1
    helper = numba.njit(lambda: SCALE)

    def function(x):
        return helper() * table[0] * settings.factor

    first = compiled(function, None)
    assert compiled(function, None).program.address == first.program.address
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    assert compiled(function, None).on(POINTS)[0] == 2
    table[0] = 3
    assert compiled(function, None).on(POINTS)[0] == 6
    settings.factor = 5
    last = compiled(function, None)
    assert (first.on(POINTS)[0], last.on(POINTS)[0]) == (1, 30)
    script = "import pickle, sys, numpy; print(pickle.load(sys.stdin.buffer).on(numpy.zeros((1, 2))).item())"
    assert float(subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(last))) == 30


LAZY = """
lazy import math
lazy import numpy as np
lazy import lazy_package.scales
lazy from math import tau
lazy from lazy_package import third
lazy from lazy_absent import missing

def drift(x):
    return math.floor(x[0]) + np.abs(x[1]) * tau, third(x[0]) * lazy_package.scales.FACTOR

def broken(x):
    return missing(x)
"""


def test_functions_in_a_module_with_lazy_imports(tmp_path, monkeypatch):
    (tmp_path / "lazy_package").mkdir()
    for name, text in {
        "lazy_model": LAZY,
        "lazy_package/__init__": "lazy from math import fabs\ndef third(value): return fabs(value) / 3",
        "lazy_package/scales": "lazy from math import e as FACTOR",
    }.items():
        (tmp_path / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    model = importlib.import_module("lazy_model")
    np.testing.assert_allclose(compiled(model.drift).on(POINTS), [model.drift(point) for point in POINTS], rtol=1e-15)
    with pytest.raises(InputError, match="cannot compile drift: No module named 'lazy_absent'"):
        compiled(model.broken)


def fussy(x):
    if x[0] > 1:
        raise ValueError("too far")
    return x


def endless(x):
    return endless(x)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (fussy, r"drift failed at \(3, 3\): ValueError: too far"),
        (numba.njit(lambda x: (x[0], x[2])), r"drift failed at \(0.5, -2\): IndexError"),
        (lambda x: x[:1], r"drift must give 2 real numbers, but at \(0.5, -2\) it gave 1"),
        (lambda x: x * 1j, "drift must give 2 real numbers, but it returns .*complex"),
        (lambda x: sys.intern(x), r"numba cannot compile drift \(File .*line \d+\): Unknown attribute 'intern'"),
        (lambda x, t: x, "numba cannot compile drift.*argument"),
        (endless, "numba cannot compile drift: endless calls itself"),
    ],
)
def test_faults_are_named(function, message):
    with pytest.raises(InputError, match=message):
        compiled(function).on(POINTS)
