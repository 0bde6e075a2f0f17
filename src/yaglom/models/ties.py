"""Exact reasons for two classes to have the same decay rate, which no amount of precision could show."""

from collections.abc import Hashable

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.entries import Indices
from yaglom.models.rationals import Rational, exact


def uniform_leak(chain: Chain, members: Indices) -> Rational | None:
    """The rate of dying or leaving, if it is the same at all `members`. It is then the decay rate of their class."""
    if len(members) > 50 and chain.entries.has_plain_kill(members) and not _is_left(chain, members):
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


def _is_left(chain: Chain, members: Indices) -> bool:
    outside = np.ones(len(chain))
    outside[members] = 0
    return bool((chain.entries.jumps @ outside)[members].any())


def signature(chain: Chain, number: int) -> Hashable:
    """Classes with equal signatures have equal rates: they leak alike everywhere, or are copies of one another."""
    members = chain.classes.members(number)
    leak = uniform_leak(chain, members)
    if leak is not None:
        return leak
    places = {state: place for place, state in enumerate(members.tolist())}
    rows = [chain.row(state) for state in places]
    return tuple(
        (
            row.kill + sum(row.jumps.values()),
            frozenset((places[target], rate) for target, rate in row.jumps.items() if target in places),
        )
        for row in rows
    )
