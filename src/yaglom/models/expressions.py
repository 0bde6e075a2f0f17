"""Arithmetic read from text such as "exp(-x^2/2) + max(0, y)", and held as data. Nothing is executed."""

import functools
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ONE, ZERO, brief, exact

MAX_FORMULA_LENGTH = 20_000
MAX_DERIVATIVE_STEPS = 1_000_000

OPERATORS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "negative": np.negative,
}
FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.abs,
    "atan": np.arctan,
    "cos": np.cos,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "max": np.maximum,
    "min": np.minimum,
    "sign": np.sign,
    "sin": np.sin,
    "sqrt": np.sqrt,
    "tan": np.tan,
    "tanh": np.tanh,
}
OPERATIONS = OPERATORS | FUNCTIONS


class Step(NamedTuple):
    """Push a "number" (`value` is rational) or a "name", or else apply an operation to the top of the stack."""

    operation: str
    value: Any = None


@dataclass(frozen=True, repr=False)
class Expression:
    """`steps` are in postfix order. A comparison is 1 where it is true and 0 elsewhere, and `pi` has its value."""

    steps: tuple[Step, ...]
    text: str = field(default="", compare=False)

    @property
    def names(self) -> frozenset[str]:
        return frozenset(value for operation, value in self.steps if operation == "name") - {"pi"}

    def fold(self, leaf: Callable[[Step], Any], apply: Callable[..., Any]) -> Any:
        """The value in any arithmetic: `leaf` reads a number or a name, and `apply(operation, *arguments)` the rest."""
        stack: list[Any] = []
        for step in self.steps:
            if step.operation in OPERATIONS:
                count = OPERATIONS[step.operation].nin
                stack[-count:] = [apply(step.operation, *stack[-count:])]
            else:
                stack.append(leaf(step))
        return stack[0]

    def at(self, values: Mapping[str, Any]) -> Any:
        """The value in floats, for numbers or arrays. Where there is none it is NaN or infinite."""
        known = {"pi": math.pi, **values}
        with np.errstate(all="ignore"):
            return self.fold(
                lambda step: known[step.value] if step.operation == "name" else _float(step.value),
                lambda operation, *arguments: np.asarray(OPERATIONS[operation](*arguments), dtype=np.float64),
            )

    def given(self, values: Mapping[str, Expression]) -> Expression:
        """With expressions in place of some names."""
        parts = (
            values[step.value].steps if step.operation == "name" and step.value in values else (step,)
            for step in self.steps
        )
        return Expression(tuple(step for part in parts for step in part), self.text)

    def partial(self, name: str) -> Expression:
        """The derivative in one name. At a kink of abs, min or max it is the mean of the two sides."""

        def leaf(step: Step) -> tuple[Expression, Expression]:
            return Expression((step,)), _ONE if step == ("name", name) else _ZERO

        def apply(operation: str, *pairs: tuple[Expression, Expression]) -> tuple[Expression, Expression]:
            arguments, slope = dict(zip("ab", (value for value, _ in pairs), strict=False)), _ZERO
            for rule, (_, inner) in zip(_SLOPES.get(operation, ()), pairs, strict=False):
                if inner != _ZERO:
                    term = _parse(rule).given(arguments)
                    term = term if inner == _ONE else _joined("*", term, inner)
                    slope = term if slope == _ZERO else _joined("+", slope, term)
            refuse_above(MAX_DERIVATIVE_STEPS, len(slope.steps), "operations in the derivative of a formula")
            return _joined(operation, *arguments.values()), slope

        return Expression(self.fold(leaf, apply)[1].steps, f"d/d{name} of {self.text}")

    def __repr__(self) -> str:
        return self.text


_ZERO, _ONE = (Expression((Step("number", value),)) for value in (ZERO, ONE))
# The derivative of each operation in its arguments a and b. Those that are left out are flat.
_SLOPES = {
    "+": ("1", "1"),
    "-": ("1", "-1"),
    "*": ("b", "a"),
    "/": ("1/b", "-a/b^2"),
    "^": ("b*a^(b - (abs(b) > 0))", "a^b*log(a)"),
    "negative": ("-1",),
    "abs": ("sign(a)",),
    "atan": ("1/(1 + a^2)",),
    "cos": ("-sin(a)",),
    "exp": ("exp(a)",),
    "expm1": ("exp(a)",),
    "log": ("1/a",),
    "log1p": ("1/(1 + a)",),
    "max": ("(1 + sign(a - b))/2", "(1 - sign(a - b))/2"),
    "min": ("(1 - sign(a - b))/2", "(1 + sign(a - b))/2"),
    "sin": ("cos(a)",),
    "sqrt": ("0.5/sqrt(a)",),
    "tan": ("1/cos(a)^2",),
    "tanh": ("1 - tanh(a)^2",),
}


def _joined(operation: str, *arguments: Expression) -> Expression:
    return Expression((*(step for argument in arguments for step in argument.steps), Step(operation)))


def _float(value: Any) -> float:
    return float(value) if abs(value) < 2**1023 else math.inf if value > 0 else -math.inf


_TYPOGRAPHIC = str.maketrans("−–×·", "--**")
_TOKEN = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|[^\W\d]\w*|\*\*|[<>]=|\S")


class _Parser:
    """Recursive descent. From loosest to tightest: one comparison, + and -, * and /, a sign, ^ from the right."""

    def __init__(self, text: str) -> None:
        refuse_above(MAX_FORMULA_LENGTH, len(text), "characters in a formula")
        text = text.translate(_TYPOGRAPHIC)
        self.tokens = [("", len(text)), *((found[0], found.start()) for found in [*_TOKEN.finditer(text)][::-1])]
        self.steps: list[Step] = []

    def take(self, *wanted: str) -> str:
        return self.tokens.pop()[0] if self.tokens[-1][0] in wanted else ""

    def expected(self, what: str) -> InputError:
        token, start = self.tokens[-1]
        return InputError(f"expected {what} at character {start + 1}, not {brief(token) if token else 'the end'}")

    def whole(self) -> tuple[Step, ...]:
        self.comparison()
        if len(self.tokens) > 1:
            raise self.expected("one of + - * / ^")
        return tuple(self.steps)

    def comparison(self) -> None:
        self.sum()
        if sign := self.take("<", "<=", ">", ">="):
            self.sum()
            self.steps.append(Step(sign))

    def sum(self) -> None:
        self.product()
        while sign := self.take("+", "-"):
            self.product()
            self.steps.append(Step(sign))

    def product(self) -> None:
        self.factor()
        while sign := self.take("*", "/"):
            self.factor()
            self.steps.append(Step(sign))

    def factor(self) -> None:
        if sign := self.take("+", "-"):
            self.factor()
            self.steps += [Step("negative")] * (sign == "-")
            return
        self.atom()
        if self.take("^", "**"):
            self.factor()
            self.steps.append(Step("^"))

    def atom(self) -> None:
        token = self.tokens[-1][0]
        if self.take("("):
            self.comparison()
            self.close()
        elif token.isidentifier():
            self.tokens.pop()
            if self.take("("):
                self.call(token)
            else:
                self.steps.append(Step("name", token))
        elif token.lstrip(".")[:1].isdigit():
            self.steps.append(Step("number", exact(self.tokens.pop()[0])))
        else:
            raise self.expected("a number, a name or '('")

    def call(self, spelled: str) -> None:
        name = spelled.lower()
        if name not in FUNCTIONS:
            raise InputError(f"{brief(spelled)} is not one of the functions {', '.join(FUNCTIONS)}")
        self.comparison()
        if FUNCTIONS[name].nin == 1:
            self.steps.append(Step(name))
        elif self.tokens[-1][0] != ",":
            raise self.expected("','")
        while FUNCTIONS[name].nin == 2 and self.take(","):
            self.comparison()
            self.steps.append(Step(name))
        self.close()

    def close(self) -> None:
        if not self.take(")"):
            raise self.expected("')'")


@functools.lru_cache(maxsize=1024)
def _parse(text: str) -> Expression:
    return Expression(_Parser(text).whole(), text)


def read_expression(value: Any, place: str) -> Expression:
    """An `Expression` from text or from a number, with `place` named in any error."""
    if isinstance(value, Expression):
        return value
    try:
        return _parse(value) if isinstance(value, str) else Expression((Step("number", exact(value)),), str(value))
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None
    except RecursionError:
        raise InputError(f"{place}: the formula is nested too deeply") from None


def read_float(value: Any, place: str, *, may_be_infinite: bool = False) -> float:
    """A number, or a formula with no names in it, such as "2/sqrt(3)"."""
    if isinstance(value, float):
        number = value
    elif isinstance(value, str) and value.strip().lower().lstrip("+-") in ("inf", "infinity"):
        number = -math.inf if "-" in value else math.inf
    else:
        expression = read_expression(value, place)
        if expression.names:
            raise InputError(f"{place} must be a number, but {brief(expression.text)} uses {min(expression.names)}")
        number = expression.at({})
    if math.isnan(number) or not (may_be_infinite or math.isfinite(number)):
        raise InputError(f"{place} must be a finite number, not {brief(value)}")
    return float(number)


def read_positive(value: Any, place: str) -> float:
    number = read_float(value, place)
    if number <= 0:
        raise InputError(f"{place} must be positive, not {brief(value)}")
    return number
