"""What each checkable label declares for its tests. Every module in a folder `cases` holds a list `CASES`."""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gmpy2 import mpq
from hypothesis.strategies import SearchStrategy

Arguments = Mapping[str, Any]
HAIR = mpq(1, 10**60)


@dataclass(frozen=True)
class Tight:
    """An instance that holds with no slack in `claim`. With the changes in `past`, a `HAIR` away, it must not hold."""

    claim: str
    arguments: Arguments
    past: Arguments | None = None


@dataclass(frozen=True)
class Cases:
    """The tests of one label.

    `strategy` draws arguments that meet the hypotheses. `breaks` gives, for each hypothesis, changes to `example`
    that make it alone false; where logic forbids that, `inseparable` gives the reason. `never_tight` says why
    `tight` is empty.
    """

    label: str
    strategy: SearchStrategy
    example: Arguments
    breaks: Mapping[str, Arguments]
    tight: Sequence[Tight] = ()
    never_tight: str = ""
    inseparable: Mapping[str, str] = field(default_factory=dict)
    draws: int = 30


def all_cases() -> list[Cases]:
    paths = sorted(Path(__file__).parents[1].glob("*/cases/*.py"))
    topics = (importlib.import_module(f"tests.{path.parts[-3]}.cases.{path.stem}") for path in paths)
    return [cases for topic in topics for cases in topic.CASES]
