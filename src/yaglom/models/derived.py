"""Chains made from a chain, so that one solver serves several questions."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from yaglom.models.branching import rebated
from yaglom.models.chain import Chain
from yaglom.models.entries import ExactEntries, Indices
from yaglom.models.errors import InputError
from yaglom.models.labels import Labels
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.models.scaled import Scaled


def without_branching(chain: Chain) -> tuple[Chain, Rational]:
    """A chain that only dies, and the growth rate g for which the expected mass of `chain` is e^(gt) times its own."""
    if not chain.branches:
        return chain, ZERO
    entries, growth = rebated(chain.entries, chain.absorbing)
    return replace(chain, entries=entries), growth


def keeping_every_state(chain: Chain) -> Chain:
    """The same chain, with each absorbing state a closed class and not the cemetery."""
    return replace(chain, absorbing=np.zeros(len(chain), dtype=bool)) if chain.absorbing.any() else chain


def among_absorbing(chain: Chain, states: Labels, positions: Indices) -> Chain:
    """An exact chain at the increasing `positions` of more `states`. The others are absorbing, and never entered."""
    entries, size = chain.entries, len(states)
    if size == len(chain):
        return chain
    assert isinstance(entries, ExactEntries)
    staying = ONE if chain.is_discrete else ZERO

    def spread(values: np.ndarray, elsewhere: Any = 0) -> np.ndarray:
        full = np.full(size, elsewhere, dtype=values.dtype)
        full[positions] = values
        return full

    starts = np.append(0, np.cumsum(spread(np.diff(entries.jumps.indptr))))
    wider = replace(
        entries,
        jumps=sparse.csr_array((entries.jumps.data, positions[entries.jumps.indices], starts), shape=(size, size)),
        stay=Scaled(spread(entries.stay.mantissa, float(staying)), spread(entries.stay.exponent)),
        kill=Scaled(spread(entries.kill.mantissa), spread(entries.kill.exponent)),
        branch=Scaled(spread(entries.branch.mantissa), spread(entries.branch.exponent)),
        moves=spread(entries.moves),
        exact={name: spread(values, staying if name == "stay" else ZERO) for name, values in entries.exact.items()},
    )
    return replace(chain, states=states, entries=wider, absorbing=spread(chain.absorbing, True))


def require_no_branching(chain: Chain, what: str) -> None:
    if chain.branches:
        raise InputError(f"{what} is defined for one path, and this chain branches; build it without branch")
