"""Chains made from a chain, so that one solver serves several questions."""

from dataclasses import replace

import numpy as np

from yaglom.models.branching import rebated
from yaglom.models.chain import Chain
from yaglom.models.errors import InputError
from yaglom.models.rationals import ZERO, Rational


def without_branching(chain: Chain) -> tuple[Chain, Rational]:
    """A chain that only dies, and the growth rate g for which the expected mass of `chain` is e^(gt) times its own."""
    if not chain.branches:
        return chain, ZERO
    entries, growth = rebated(chain.entries, chain.absorbing)
    return replace(chain, entries=entries), growth


def keeping_every_state(chain: Chain) -> Chain:
    """The same chain, with each absorbing state a closed class and not the cemetery."""
    return replace(chain, absorbing=np.zeros(len(chain), dtype=bool)) if chain.absorbing.any() else chain


def require_no_branching(chain: Chain, what: str) -> None:
    if chain.branches:
        raise InputError(f"{what} is defined for one path, and this chain branches; build it without branch")
