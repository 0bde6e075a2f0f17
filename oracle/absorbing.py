"""Mean absorption times and absorption probabilities, enclosed to any number of digits."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.continuous import questions
from yaglom.models.endings import Endings
from yaglom.models.queries import Start, read_chain, read_digits, read_start
from yaglom.models.rationals import ZERO, Rational
from yaglom.models.results import Absorption
from yaglom.oracle.balls import Real, real
from yaglom.oracle.blocks import Block
from yaglom.oracle.certificates import enclose_solution
from yaglom.oracle.elimination import Inverse
from yaglom.oracle.refinement import enclosed, refine


@questions.also_continuous(questions.absorption)
def absorption(chain: Chain, start: Any = None, *, digits: int = 30) -> Absorption:
    """When and where the chain ends: from every live state, or from the state or law `start`."""
    endings = Endings(read_chain(chain), start is not None)
    begin = None if start is None else read_start(chain, start)
    transient = endings.transient
    block = Block(
        chain, transient if begin is None else transient[chain.classes.reached_from(begin.support)[transient]]
    )

    def attempt() -> Absorption:
        values = _from_each_state(block, endings) if begin is None else _from_start(block, endings, begin)
        return endings.result({key: enclosed(value, digits) for key, value in values.items()}, digits)

    return refine(attempt, read_digits(digits))


def _exits(block: Block, endings: Endings) -> dict[int, dict[int, Rational]]:
    """For each ending, the rate of meeting it in one jump from each place in the block."""
    exits: dict[int, dict[int, Rational]] = {}
    for place, row in enumerate(block.rows):
        for ending, rate in [(0, row.kill), *((int(endings.of[to]), rate) for to, rate in row.jumps.items())]:
            if ending >= 0 and rate:
                rates = exits.setdefault(ending, {})
                rates[place] = rates.get(place, ZERO) + rate
    return exits


def _from_start(block: Block, endings: Endings, start: Start) -> dict[Hashable, Any]:
    """The mean time spent in each state is μ·B⁻¹. Its sum is the mean time, and its outflows are the probabilities."""
    law, chances, time = start.exact(), [Real(0)] * len(endings.keys), Real(0)
    for state, weight in law.items():
        if endings.of[state] >= 0:
            chances[endings.of[state]] += real(weight)
    if block.size:
        source = [real(law.get(state, ZERO)) for state in block.members.tolist()]
        occupation = enclose_solution(block, Real(0), Inverse(block.shifted(Real(0))), source, left=True)
        time = sum(occupation)
        for ending, rates in _exits(block, endings).items():
            chances[ending] += sum(occupation[place] * real(rate) for place, rate in rates.items())
    mean_time = Real("inf") if endings.may_never_end[start.positions].any() else time
    return {"mean_time": mean_time, **dict(zip(endings.keys, chances, strict=True))}


def _from_each_state(block: Block, endings: Endings) -> dict[Hashable, Any]:
    """First-step equations: B·m = 1 for the mean times, and B·p = the rates of exit for each ending."""
    chain, transient = endings.chain, endings.transient
    times = np.full(len(chain), Real(0), dtype=object)
    chances = [np.where(endings.of == number, Real(1), Real(0)) for number in range(len(endings.keys))]
    if block.size:
        inverse, exits = Inverse(block.shifted(Real(0))), _exits(block, endings)
        times[transient] = enclose_solution(block, Real(0), inverse, [Real(1)] * block.size, left=False)
        for ending, rates in exits.items():
            source = [real(rates.get(place, ZERO)) for place in range(block.size)]
            support = chain.classes.reaching(transient[list(rates)])[transient].tolist()
            is_certain = len(exits) == 1
            chances[ending][transient] = (
                Real(1) if is_certain else enclose_solution(block, Real(0), inverse, source, False, support)
            )
    times[endings.may_never_end] = Real("inf")
    return {
        "mean_time": times[chain.live],
        **{key: p[chain.live] for key, p in zip(endings.keys, chances, strict=True)},
    }
