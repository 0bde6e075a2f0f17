"""What the kit knows of one operation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from hypothesis.strategies import SearchStrategy

from yaglom.conformance.comparing import Mismatch, compare, spelled
from yaglom.conformance.messages import encode
from yaglom.formats.json_text import decode_json
from yaglom.models.errors import InputError, NoQSDError, SeveralQSDsError, YaglomError

type Input = dict[str, Any]

# The nonzero entries of a generated case's answer are within so many orders of magnitude of 1.
ORDINARY_ORDERS = 5
EXTREME_ORDERS = 250


class Case(NamedTuple):
    """A fixed input. An `extreme` one is past what a textbook method in double precision can be asked to do."""

    name: str
    exposes: str
    input: Input
    extreme: bool = False

    @property
    def states(self) -> int:
        return self.input["chain"]["states"] if "chain" in self.input else 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Operation:
    """One question that the kit asks, with its inputs and the way to judge an answer.

    `cases(seed)` gives the fixed cases, and `strategy(extreme)` generates further inputs. Any input passes through
    `messages.encode`, so `expected` and `judge` receive it as it was sent, with a `Decimal` for each real number.

    `expected(**input)` is the oracle's output, of which `digits` digits are right. An answer must meet it within the
    relative `tolerance`, unless the operation has its own `judge(input, output)`, whose rule `tolerance` then puts in
    words. `inputs` and `outputs` describe each key.
    `follow_up(input, output, ask)` may hold an answer that has passed against the answers to further inputs.
    """

    name: str
    summary: str
    statement: str
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    tolerance: str
    cases: Callable[[int], Sequence[Case]]
    strategy: Callable[[bool], SearchStrategy[Input] | None] | None = None
    expected: Callable[..., dict[str, Any]]
    judge: Callable[[Input, Any], Mismatch | None] | None = None
    follow_up: Callable[[Input, Any, Callable[[Input], Any]], Mismatch | None] | None = None
    optional_outputs: tuple[str, ...] = ()
    digits: int = 25

    @property
    def rule(self) -> str:
        return self.tolerance if self.judge else f"{self.tolerance}, relative, in each entry"

    def checked(self, given: Input | str) -> str:
        """A user's own input, or its JSON text, encoded. Raises `InputError` unless the oracle can answer it."""
        decoded = decode_json(given if isinstance(given, str) else encode(given))
        if not isinstance(decoded, dict) or decoded.keys() != self.inputs.keys():
            raise InputError(f"the input of {self.name} must be an object with the keys {', '.join(self.inputs)}")
        try:
            text = encode(decoded)
            self.answer(text)
        except (YaglomError, TypeError, ValueError, LookupError) as error:
            raise InputError(f"the oracle has no answer to this input of {self.name}: {error}") from None
        return text

    def answer(self, text: str) -> dict[str, Any]:
        """The oracle's output for an encoded input, with real numbers as decimal strings."""
        return _answer(self, text)

    def generated(self, extreme: bool) -> SearchStrategy[Input] | None:
        """The inputs of `strategy` that have an answer, with no entry too small to be asked for in relative terms."""
        strategy = self.strategy(extreme) if self.strategy else None
        if strategy is None or self.judge is not None:
            return strategy
        return strategy.filter(lambda given: self.is_fair(encode(given), extreme))

    def is_fair(self, text: str, extreme: bool) -> bool:
        try:
            return _has_sizes_within(self.answer(text), EXTREME_ORDERS if extreme else ORDINARY_ORDERS)
        except NoQSDError, SeveralQSDsError:
            return False

    def mismatch(self, text: str, output: Any) -> Mismatch | None:
        """What is wrong with `output` as the answer to an encoded input, if anything."""
        if self.judge is not None:
            return self.judge(decode_json(text), output)
        return compare(self.answer(text), output, self.tolerance, self.optional_outputs)


@lru_cache(maxsize=4096)
def _answer(operation: Operation, text: str) -> dict[str, Any]:
    return spelled(operation.expected(**decode_json(text)), operation.digits)


def _has_sizes_within(answer: Any, orders: int) -> bool:
    if isinstance(answer, dict | list):
        return all(
            _has_sizes_within(part, orders) for part in (answer.values() if isinstance(answer, dict) else answer)
        )
    return not isinstance(answer, str) or answer == "inf" or -orders <= Decimal(answer).adjusted() < orders
