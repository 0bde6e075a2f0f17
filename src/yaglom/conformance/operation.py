"""What the kit knows of one operation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from hypothesis.strategies import SearchStrategy

from yaglom.conformance.comparing import Mismatch, compare, spelled
from yaglom.formats.json_text import decode_json

Input = dict[str, Any]


class Case(NamedTuple):
    """A fixed input. An `extreme` one is past what a textbook method in double precision can be asked to do."""

    name: str
    exposes: str
    input: Input
    extreme: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Operation:
    """One question that the kit asks, with its inputs and the way to judge an answer.

    `cases(seed)` gives the fixed cases, and `strategy(extreme)` generates further inputs. Any input passes through
    `messages.encode`, so `expected` and `judge` receive it as it was sent, with a `Decimal` for each real number.

    `expected(**input)` is the oracle's output, of which `digits` digits are right. An answer must meet it within the
    relative `tolerance`, unless the operation has its own `judge(input, output)`, whose rule `tolerance` then puts in
    words. `inputs` and `outputs` describe each key. `patience` multiplies the time limit on an answer.
    """

    name: str
    summary: str
    statement: str
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    tolerance: str
    cases: Callable[[int], Sequence[Case]]
    strategy: Callable[[bool], SearchStrategy[Input]] | None = None
    expected: Callable[..., dict[str, Any]] | None = None
    judge: Callable[[Input, Any], Mismatch | None] | None = None
    optional_outputs: tuple[str, ...] = ()
    digits: int = 25
    patience: float = 1

    def answer(self, text: str) -> dict[str, Any]:
        """The oracle's output for an encoded input, with real numbers as decimal strings."""
        return _answer(self, text)

    def mismatch(self, text: str, output: Any) -> Mismatch | None:
        """What is wrong with `output` as the answer to an encoded input, if anything."""
        if self.judge is not None:
            return self.judge(decode_json(text), output)
        return compare(self.answer(text), output, self.tolerance, self.optional_outputs)


@lru_cache(maxsize=4096)
def _answer(operation: Operation, text: str) -> dict[str, Any]:
    assert operation.expected is not None
    return spelled(operation.expected(**decode_json(text)), operation.digits)
