"""Phrases that notes and messages share."""

from collections.abc import Sequence

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.entries import Mask
from yaglom.models.labels import Labels
from yaglom.models.rationals import brief

_MOST_NAMED = 8


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(noun: str, items: Sequence[object], count: int | None = None) -> str:
    """Such as "rows 2, 3 and 5". `items` may be only the first of `count`."""
    count = len(items) if count is None else count
    names = [brief(item) for item in items[:_MOST_NAMED]]
    if count == 1:
        return f"{noun} {names[0]}"
    last = f"{count - len(names):,} more" if count > len(names) else names.pop()
    return f"{noun}s {', '.join(names)} and {last}"


def named_states(noun: str, states: Labels, chosen: Mask) -> str:
    positions = np.flatnonzero(chosen)
    return listed(noun, [states[position] for position in positions[:_MOST_NAMED].tolist()], len(positions))


def killing_notes(chain: Chain, axis: str) -> list[str]:
    """Which rows lose mass, in a chain whose killing was not written out."""
    killed = chain.entries.kill.nonzero
    return [f"The deficit of {named_states(axis, chain.states, killed)} is read as killing."] if killed.any() else []


def float_rounding_notes(states: Labels, mended: Mask, axis: str) -> list[str]:
    if not mended.any():
        return []
    return [f"The defect of {named_states(axis, states, mended)} is within float rounding, and counts as zero."]
