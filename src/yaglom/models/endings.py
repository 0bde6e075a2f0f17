"""The ways in which a chain can end, and which states can meet each."""

from collections.abc import Hashable, Mapping
from functools import cached_property

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.derived import require_no_branching
from yaglom.models.entries import Indices, Mask
from yaglom.models.limits import MAX_RESULT_ENTRIES, refuse_above
from yaglom.models.numbers import Numbers
from yaglom.models.results import Absorption


def ending_keys(absorbing: int, closed: int) -> list[Hashable]:
    """The names of the endings in a result, for so many absorbing states and closed classes."""
    return ["killed", *(("absorbed", i) for i in range(absorbing)), *(("closed", i) for i in range(closed))]


class Endings:
    """Ending 0 is killing, then come the absorbing states, then the closed classes of live states.

    `of` gives the ending that each state belongs to, and −1 for the `transient` states, which are all left for good.
    """

    def __init__(self, chain: Chain, has_start: bool) -> None:
        require_no_branching(chain, "absorption")
        self.chain, self.has_start, classes = chain, has_start, chain.classes
        self.absorbing, self.closed = np.flatnonzero(chain.absorbing), np.flatnonzero(classes.closed)
        self.keys = ending_keys(len(self.absorbing), len(self.closed))
        by_class = np.full(len(classes) + 1, -1)
        by_class[self.closed] = 1 + len(self.absorbing) + np.arange(len(self.closed))
        self.of: Indices = by_class[classes.of]
        self.of[self.absorbing] = 1 + np.arange(len(self.absorbing))
        self.transient = np.flatnonzero(self.of < 0)
        if not has_start:
            what = f"probabilities, of {len(self.keys) - 1:,} endings from every state (give start=),"
            refuse_above(MAX_RESULT_ENTRIES, len(self.keys) * len(chain.live), what)

    @cached_property
    def may_never_end(self) -> Mask:
        classes = self.chain.classes
        return classes.by_state(classes.upstream(classes.closed))

    def result(self, numbers: Mapping[Hashable, Numbers], digits: int) -> Absorption:
        chain = self.chain
        closed = [chain.states.select(chain.classes.members(number)) for number in self.closed.tolist()]
        absorbing = chain.states.select(self.absorbing)
        return Absorption(chain.live_states, numbers, digits, absorbing, closed, self.has_start)
