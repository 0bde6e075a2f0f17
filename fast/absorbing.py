"""Mean absorption times and absorption probabilities, from solves that never subtract."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from yaglom.fast.blocks import Block
from yaglom.fast.quasi_stationary import spread
from yaglom.fast.rare_deaths import PinnedInverse
from yaglom.fast.residuals import exact_image
from yaglom.fast.resolvents import Resolvent, Shifted
from yaglom.fast.small_chains import small_absorption
from yaglom.fast.sparse_solves import IterativeInverse
from yaglom.fast.wide import Packed, Scalar, Wide, rounded, scalars
from yaglom.models.chain import Chain
from yaglom.models.continuous import questions
from yaglom.models.endings import Endings
from yaglom.models.entries import Indices, Mask
from yaglom.models.numbers import Numbers
from yaglom.models.queries import Start, read_chain, read_start
from yaglom.models.results import FAST_DIGITS, Absorption

_LONG_PATH = 50_000
_FEW_ENDINGS = 10


@questions.also_continuous(questions.absorption)
def absorption(chain: Chain, start: Any = None) -> Absorption:
    """When and where the chain ends: from every live state, or from the state or law `start`."""
    read_chain(chain)
    if start is None and (small := small_absorption(chain)):
        return small
    endings = Endings(chain, start is not None)
    numbers = _from_each_state(endings) if start is None else _from_start(endings, read_start(chain, start))
    return endings.result(numbers, FAST_DIGITS)


class _Inverse:
    """B⁻¹, by products while those are cheaper and their bounds hold, and then by elimination."""

    def __init__(self, block: Block, left: bool) -> None:
        self.block, self.left, self.iterative = block, left, IterativeInverse.of(block, left)

    @cached_property
    def pinned(self) -> PinnedInverse | None:
        return None if self.left else PinnedInverse.of(self.block)

    @cached_property
    def resolvent(self) -> Resolvent:
        return Resolvent(Shifted(self.block, self.block.leak))

    def by_products(self, source: Wide, support: Mask | None = None) -> Wide | None:
        if self.iterative and (found := self.iterative.solve(source, support)) is not None:
            return found
        self.iterative = None
        if self.pinned and (found := self.pinned.solve(source)) is not None:
            return found
        self.pinned = None
        return None

    def solve(self, source: Wide, support: Mask | None = None) -> Wide:
        if (found := self.by_products(source, support)) is not None:
            return found
        x = self.resolvent.solve(source, self.left, support)
        if self.block.size >= _LONG_PATH:
            self.resolvent.refine(x, source - exact_image(self.block, x, self.left, 0), self.left)
        return x


class _Exits:
    """The ways out of a block of transient states: the place that is left, the number of the ending and the rate."""

    def __init__(self, block: Block, endings: Endings) -> None:
        killed = np.flatnonzero(block.kill.positive)
        found: list[tuple[Indices, Indices, Packed]] = [(killed, np.zeros_like(killed), block.kill.data[killed])]
        for jumps, edges in block.pieces() if block.size < len(block.chain) else ():
            leaving = endings.of[jumps.targets] >= 0
            found.append((edges.sources[leaving], endings.of[jumps.targets[leaving]], edges.rates.data[leaving]))
        self.places, self.numbers, rates = map(np.concatenate, zip(*found, strict=True))
        self.block, self.rates = block, Wide(rates)
        self.possible: list[int] = np.flatnonzero(np.bincount(self.numbers)).tolist()

    def chances(self, number: int, inverse: _Inverse) -> Wide:
        """The probability of one of the possible endings, from each state."""
        block, chosen = self.block, self.numbers == number
        if len(self.possible) == 1:
            return Wide.full(block.size, 1)
        inflow = self.rates[chosen].sums_by(self.places[chosen], block.size)
        return inverse.solve(inflow, block.chain.classes.reaching(block.members[inflow.positive])[block.members])


def _from_start(endings: Endings, start: Start) -> dict[Hashable, Numbers]:
    law, ended, count = spread(start), endings.of >= 0, len(endings.keys)
    chances, time = law[ended].sums_by(endings.of[ended], count), scalars.zero
    reached = np.flatnonzero(endings.chain.classes.reached_from(start.support) & ~ended)
    if len(reached):
        time, by_ending = _through(_Exits(Block(endings.chain, reached), endings), law[reached], count)
        chances += by_ending
    mean_time = rounded(scalars.inf if endings.may_never_end[start.positions].any() else time)
    rounded_chances = chances.rounded()
    return {"mean_time": mean_time, **{key: rounded_chances[number] for number, key in enumerate(endings.keys)}}


def _through(exits: _Exits, mass: Wide, count: int) -> tuple[Scalar, Wide]:
    """The time that some mass spends in a block, and how much of it meets each of the `count` endings."""
    block, forward = exits.block, _Inverse(exits.block, left=True)
    is_worth_products = forward.iterative is not None
    occupation = forward.by_products(mass)
    if occupation is None and is_worth_products and len(exits.possible) <= _FEW_ENDINGS:
        # Products lose the small occupations that a rare death leaves, but they still reach the values of each state.
        backward, chances = _Inverse(block, left=False), Wide.full(count, 0)
        if (times := backward.by_products(Wide.full(block.size, 1))) is not None:
            for number in exits.possible:
                chances[number] = (mass * exits.chances(number, backward)).sum()
            return (mass * times).sum(), chances
    occupation = forward.solve(mass) if occupation is None else occupation
    return occupation.sum(), (occupation[exits.places] * exits.rates).sums_by(exits.numbers, count)


def _from_each_state(endings: Endings) -> dict[Hashable, Numbers]:
    chain, transient = endings.chain, endings.transient
    times = Wide.full(len(chain), 0)
    chances = {key: Wide.of((endings.of == number).astype(float)) for number, key in enumerate(endings.keys)}
    if len(transient):
        block = Block(chain, transient)
        inverse, exits = _Inverse(block, left=False), _Exits(block, endings)
        times[transient] = inverse.solve(Wide.full(block.size, 1))
        for number in exits.possible:
            chances[endings.keys[number]][transient] = exits.chances(number, inverse)
    mean_time = times[chain.live].rounded()
    mean_time.scaled.mantissa[endings.may_never_end[chain.live]] = np.inf
    return {"mean_time": mean_time, **{key: values[chain.live].rounded() for key, values in chances.items()}}
