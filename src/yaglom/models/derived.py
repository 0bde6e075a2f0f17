"""Chains made from a chain, so that one solver serves several questions."""

from dataclasses import replace

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.errors import InputError
from yaglom.models.rationals import ZERO, Rational


def without_branching(chain: Chain) -> tuple[Chain, Rational]:
    """A chain that only dies, and the growth rate g for which the expected mass of `chain` is e^(gt) times its own."""
    if not chain.branches:
        return chain, ZERO
    rows = [chain.row(state) for state in range(len(chain))]
    growth = max(ZERO, *(row.branch - row.kill for row in rows))
    kill = [ZERO if dead else row.kill - row.branch + growth for row, dead in zip(rows, chain.absorbing, strict=True)]
    sources = [source for source, row in enumerate(rows) for _ in row.jumps]
    targets = [target for row in rows for target in row.jumps]
    values = [value for row in rows for value in row.jumps.values()]
    dying = Chain.from_positions(chain.time, chain.states, sources, targets, values, np.array(kill, dtype=object))
    return replace(dying, absorbing=chain.absorbing), growth


def keeping_every_state(chain: Chain) -> Chain:
    """The same chain, with each absorbing state a closed class and not the cemetery."""
    return replace(chain, absorbing=np.zeros(len(chain), dtype=bool)) if chain.absorbing.any() else chain


def require_no_branching(chain: Chain, what: str) -> None:
    if chain.branches:
        raise InputError(f"{what} is defined for one path, and this chain branches; build it without branch")
