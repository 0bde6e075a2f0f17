"""How flags, sets of positions and kernels may be given to the chapter's functions, exact or fast."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from yaglom.models.chain import Chain
from yaglom.models.entries import Indices, Mask, Time
from yaglom.models.errors import InputError
from yaglom.models.exact_input import as_array
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import brief, exact_at


def place_name(name: str, place: Sequence[int]) -> str:
    return f"{name}{[int(index) for index in place]}" if len(place) else name


def read_flags(given: Any, name: str) -> Mask:
    """From true and false or from 1 and 0, in any shape. A boolean array is not copied."""
    entries = as_array(given, name)
    if entries.dtype != bool:
        for place in np.argwhere((entries != 0) & (entries != 1)).tolist():
            raise InputError(f"{place_name(name, place)} must be true or false, not {brief(entries[*place])}")
    return entries.astype(bool, copy=False)


def read_positions(given: Any, name: str, length: int, distinct: bool = True) -> Indices:
    """Along an axis of this length. A boolean mask is read as its positions."""
    listed = as_array(list(given) if isinstance(given, set | frozenset) else given, name)
    if listed.ndim != 1:
        raise InputError(f"{name} must be a list of positions, not {brief(given)}")
    if len(listed) == length and all(isinstance(entry, bool | np.bool_) for entry in listed):
        return np.flatnonzero(listed)
    if listed.dtype.kind not in "iu":
        listed = np.array([exact_at(entry, f"{name}[{index}]") for index, entry in enumerate(listed)], dtype=object)
    for index in np.flatnonzero((listed < 0) | (listed >= length) | (listed % 1 != 0)):
        raise InputError(
            f"{name}[{index}] is {listed[index]!s:.60}, which is not whole or is outside 0 to {length - 1}"
        )
    positions = listed.astype(np.int64)
    for position in np.flatnonzero(np.bincount(positions) > 1) if distinct else ():
        raise InputError(f"{name} holds position {position} twice")
    return positions


def require_time(chain: Chain, name: str, time: Time) -> None:
    if chain.time != time:
        raise InputError(f"{name} must be a chain in {time} time, and this one is in {chain.time} time")


def kernel_states(chain: Chain, name: str, keep_absorbing: bool, most_states: int) -> Indices:
    """Those of a discrete chain's kernel. Its absorbing states are the cemetery unless they are kept."""
    require_time(chain, name, "discrete")
    kept = np.arange(len(chain)) if keep_absorbing else chain.live
    if not len(kept):
        raise InputError(f"{name} is empty: every state of the chain is absorbing")
    refuse_above(most_states, len(kept), f"states in {name}")
    return kept


def dense_array(given: Any, name: str, most_entries: int) -> Any:
    """A sparse array filled in. Anything else stays as it is."""
    if not sparse.issparse(given):
        return given
    refuse_above(most_entries, given.shape[0] * given.shape[-1], f"entries in {name}")
    return given.toarray()
