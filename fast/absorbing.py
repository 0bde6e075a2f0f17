"""Mean absorption times and absorption probabilities, from solves that never subtract."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from yaglom.fast.blocks import Block
from yaglom.fast.quasi_stationary import spread
from yaglom.fast.residuals import exact_image
from yaglom.fast.resolvents import Resolvent, Shifted
from yaglom.fast.small_chains import small_absorption
from yaglom.fast.sparse_solves import IterativeInverse
from yaglom.fast.wide import Wide, rounded, scalars
from yaglom.models.chain import Chain
from yaglom.models.continuous import questions
from yaglom.models.endings import Endings
from yaglom.models.entries import Indices, Mask
from yaglom.models.numbers import Numbers
from yaglom.models.queries import Start, read_chain, read_start
from yaglom.models.results import FAST_DIGITS, Absorption

_LONG_PATH = 50_000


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
    """B⁻¹, by products while those are cheaper and their bound holds, and then by elimination."""

    def __init__(self, block: Block, left: bool) -> None:
        self.block, self.left, self.iterative = block, left, IterativeInverse.of(block, left)

    @cached_property
    def resolvent(self) -> Resolvent:
        return Resolvent(Shifted(self.block, self.block.leak))

    def solve(self, source: Wide, support: Mask | None = None) -> Wide:
        if self.iterative and (found := self.iterative.solve(source, support)) is not None:
            return found
        self.iterative, x = None, self.resolvent.solve(source, self.left, support)
        if self.block.size >= _LONG_PATH:
            self.resolvent.refine(x, source - exact_image(self.block, x, self.left, 0), self.left)
        return x


def _exits(block: Block, endings: Endings) -> Iterator[tuple[Indices, Indices, Wide]]:
    """The ways out of the transient states: the place that is left, the ending and the rate."""
    killed = np.flatnonzero(block.kill.positive)
    yield killed, np.zeros(len(killed), dtype=np.int64), block.kill[killed]
    if block.size < len(block.chain):
        for jumps, edges in block.pieces():
            leaving = endings.of[jumps.targets] >= 0
            yield edges.sources[leaving], endings.of[jumps.targets[leaving]], edges.rates[leaving]


def _from_start(endings: Endings, start: Start) -> dict[Hashable, Numbers]:
    law, ended, count = spread(start), endings.of >= 0, len(endings.keys)
    chances, time = law[ended].sums_by(endings.of[ended], count), scalars.zero
    reached = np.flatnonzero(endings.chain.classes.reached_from(start.support) & ~ended)
    if len(reached):
        block = Block(endings.chain, reached)
        occupation = _Inverse(block, left=True).solve(law[reached])
        time = occupation.sum()
        for places, numbers, rates in _exits(block, endings):
            chances += (occupation[places] * rates).sums_by(numbers, count)
    mean_time = rounded(scalars.inf if endings.may_never_end[start.positions].any() else time)
    by_ending = chances.rounded()
    return {"mean_time": mean_time, **{key: by_ending[number] for number, key in enumerate(endings.keys)}}


def _from_each_state(endings: Endings) -> dict[Hashable, Numbers]:
    chain, transient = endings.chain, endings.transient
    times = Wide.full(len(chain), 0)
    chances = {key: Wide.of((endings.of == number).astype(float)) for number, key in enumerate(endings.keys)}
    if len(transient):
        block = Block(chain, transient)
        inverse = _Inverse(block, left=False)
        times[transient] = inverse.solve(Wide.full(block.size, 1))
        places, numbers, rates = zip(*((p, n, r.data) for p, n, r in _exits(block, endings)), strict=True)
        all_places, all_numbers, all_rates = (
            np.concatenate(places),
            np.concatenate(numbers),
            Wide(np.concatenate(rates)),
        )
        possible = np.flatnonzero(np.bincount(all_numbers)).tolist()
        for number in possible:
            solved = Wide.full(block.size, 1)
            if len(possible) > 1:
                chosen = all_numbers == number
                inflow = all_rates[chosen].sums_by(all_places[chosen], block.size)
                solved = inverse.solve(inflow, chain.classes.reaching(transient[inflow.positive])[transient])
            chances[endings.keys[number]][transient] = solved
    mean_time = times[chain.live].rounded()
    mean_time.scaled.mantissa[endings.may_never_end[chain.live]] = np.inf
    return {"mean_time": mean_time, **{key: values[chain.live].rounded() for key, values in chances.items()}}
