"""Exact reasons for two classes to have the same decay rate, which no amount of precision could show."""

from collections.abc import Hashable
from functools import cache

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.entries import Indices
from yaglom.models.rationals import Rational, exact

# For each state of a class, its total outflow and its jumps inside the class.
Rows = list[tuple[Rational, dict[int, Rational]]]
_MOST_LUMPING_WORK = 30_000_000


def uniform_leak(chain: Chain, members: Indices) -> Rational | None:
    """The rate of dying or leaving, if it is the same at all `members`. It is then the decay rate of their class."""
    if len(members) > 50 and leaks_exactly(chain, members):
        kills = chain.entries.kill.mantissa[members]
        return exact(kills[0]) if (kills == kills[0]).all() else None
    inside, common = set(members.tolist()), None
    for state in inside:
        row = chain.row(state)
        leak = row.kill + sum(rate for target, rate in row.jumps.items() if target not in inside)
        if common is not None and leak != common:
            return None
        common = leak
    return common


def leaks_exactly(chain: Chain, members: Indices) -> bool:
    """Whether `members` are left only by killing, at rates that the floats hold exactly."""
    if len(members) == len(chain) or not chain.entries.has_plain_kill(members):
        return chain.entries.has_plain_kill(members)
    outside = np.ones(len(chain))
    outside[members] = 0
    return not (chain.entries.jumps @ outside)[members].any()


class Ties:
    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        self.uniform_leak = cache(lambda number: uniform_leak(chain, chain.classes.members(number)))
        self._rows = cache(self._read_rows)

    def are_equal(self, first: int, second: int) -> bool:
        """True if the classes leak alike everywhere, or are copies in any order. False proves nothing."""
        leak, other_leak = self.uniform_leak(first), self.uniform_leak(second)
        if leak is not None or other_leak is not None:
            return bool(leak == other_leak)
        return self._rows(first) == self._rows(second) or _lump_together(self._rows(first), self._rows(second))

    def _read_rows(self, number: int) -> Rows:
        places = {state: place for place, state in enumerate(self.chain.classes.members(number).tolist())}
        return [
            (row.kill + sum(row.jumps.values()), {places[to]: rate for to, rate in row.jumps.items() if to in places})
            for row in map(self.chain.row, places)
        ]


def _lump_together(first: Rows, second: Rows) -> bool:
    """Split states into groups until all in a group have the same rates into each group.

    Lumping such groups keeps the decay rate, so two classes that end with the same groups have the same rate.
    """
    rows = first + [(outflow, {len(first) + to: rate for to, rate in jumps.items()}) for outflow, jumps in second]
    keys: list[Hashable] = [outflow for outflow, _ in rows]
    count = 0
    for _ in range(_MOST_LUMPING_WORK // sum(1 + len(jumps) for _, jumps in rows)):
        numbers = {key: number for number, key in enumerate(set(keys))}
        groups = [numbers[key] for key in keys]
        if set(groups[: len(first)]) != set(groups[len(first) :]):
            return False
        if len(numbers) == count:
            return True
        keys, count = [], len(numbers)
        for group, (_, jumps) in zip(groups, rows, strict=True):
            into: dict[int, Rational] = {}
            for to, rate in jumps.items():
                into[groups[to]] = into.get(groups[to], 0) + rate
            keys.append((group, frozenset(into.items())))
    return False
