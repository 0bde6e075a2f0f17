"""Formulas interpreted over a block of points at a time. They stay data, so a new one compiles nothing."""

import math
from collections.abc import Sequence

import numpy as np

from yaglom.models.caching import cached_njit
from yaglom.models.entries import Floats, Indices
from yaglom.models.expressions import OPERATIONS, Expression, Step

_NUMBER, _NAME, _SQUARE, _NEGATIVE, _SQRT, _ADD, _SUBTRACT, _MULTIPLY, _DIVIDE = range(9)
_POWER, _LESS, _AT_MOST, _GREATER, _AT_LEAST, _MAX, _MIN = range(9, 16)
_ABS, _ATAN, _COS, _EXP, _EXPM1, _LOG, _LOG1P, _SIGN, _SIN, _TAN, _TANH = range(16, 27)
_SPELLINGS = (
    "number name square negative sqrt + - * / ^ < <= > >= max min abs atan cos exp expm1 log log1p sign sin tan tanh"
)
_CODES = {spelling: code for code, spelling in enumerate(_SPELLINGS.split())}


def assemble(formulas: Sequence[Expression], names: Sequence[str]) -> tuple[Indices, Floats]:
    """A row (operation, row of the result, row of the operand) and a number for each step.

    The rows are a stack, on which the value of formula i ends up in row i.
    """
    axes = {name: axis for axis, name in enumerate(names)}
    steps: list[tuple[int, int, int]] = []
    numbers: list[float] = []
    top = -1
    for operation, value in (step for formula in formulas for step in formula.steps):
        arguments = OPERATIONS[operation].nin if operation in OPERATIONS else 0
        top += 1 - arguments
        if operation == "^" and steps[-1][0] == _NUMBER and numbers[-1] == 2:
            steps[-1] = (_SQUARE, top, top)
        elif arguments or value in axes:
            steps.append((_CODES[operation], top, top + arguments - 1 if arguments else axes[value]))
            numbers.append(0.0)
        else:
            steps.append((_NUMBER, top, top))
            numbers.append(Expression((Step(operation, value),)).at({}))
    return np.array(steps, dtype=np.int64).reshape(-1, 3), np.array(numbers, dtype=np.float64)


@cached_njit(nogil=True, error_model="numpy", _nrt=False)
def interpret(steps: Indices, numbers: Floats, points: Floats, stack: Floats, count: int) -> None:
    for step in range(len(steps)):
        code, a = steps[step, 0], stack[steps[step, 1]]
        b = points[steps[step, 2]] if code == _NAME else stack[steps[step, 2]]
        if code == _NUMBER:
            number = numbers[step]
            for i in range(count):
                a[i] = number
        elif code == _NAME:
            for i in range(count):
                a[i] = b[i]
        elif code == _SQUARE:
            for i in range(count):
                a[i] *= a[i]
        elif code == _NEGATIVE:
            for i in range(count):
                a[i] = -a[i]
        elif code == _SQRT:
            for i in range(count):
                a[i] = math.sqrt(a[i])
        elif code <= _SUBTRACT:
            sign = 1.0 if code == _ADD else -1.0
            for i in range(count):
                a[i] += sign * b[i]
        elif code == _MULTIPLY:
            for i in range(count):
                a[i] *= b[i]
        elif code == _DIVIDE:
            for i in range(count):
                a[i] /= b[i]
        else:
            for i in range(count):
                a[i] = _apply(code, a[i], b[i])


@cached_njit(nogil=True, error_model="numpy")
def _apply(code: int, a: float, b: float) -> float:
    if code == _POWER:
        return a**b
    if code <= _AT_LEAST:
        return 1.0 * (a < b if code == _LESS else a <= b if code == _AT_MOST else a > b if code == _GREATER else a >= b)
    if code <= _MIN:
        return np.maximum(a, b) if code == _MAX else np.minimum(a, b)
    if code <= _COS:
        return abs(a) if code == _ABS else math.atan(a) if code == _ATAN else math.cos(a)
    if code <= _LOG:
        return math.exp(a) if code == _EXP else math.expm1(a) if code == _EXPM1 else math.log(a)
    if code <= _SIN:
        return math.log1p(a) if code == _LOG1P else np.sign(a) if code == _SIGN else math.sin(a)
    return math.tan(a) if code == _TAN else math.tanh(a)
