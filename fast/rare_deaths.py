"""Solves with a sparse class that dies too rarely for products alone, and would fill in under elimination.

Stopped at a pin that it often visits, the chain is quick again. Then B⁻¹s = a + c·g, where a is the solution for the
stopped chain and g the chance of reaching the pin. The QSD ν gives c, because ν·B⁻¹s = ν·s/θ.
"""

from dataclasses import dataclass

import numpy as np

from yaglom.fast.blocks import Block
from yaglom.fast.newton import principal_by_newton
from yaglom.fast.sparse_products import product_budget
from yaglom.fast.sparse_solves import IterativeInverse
from yaglom.fast.wide import Wide
from yaglom.models.entries import Mask

# If more of a solution than this comes before the pin, the subtraction that gives c could cost accuracy.
_MOST_BEFORE_THE_PIN = 0.01


@dataclass(frozen=True)
class PinnedInverse:
    """B⁻¹ from the right. `others` are all states but the pin, and `stopped` solves on them."""

    block: Block
    law: Wide
    others: Mask
    stopped: IterativeInverse
    chances: Wide

    @staticmethod
    def of(block: Block) -> PinnedInverse | None:
        is_one_class = np.ptp(block.chain.classes.of[block.members]) == 0
        if not (
            is_one_class and (budget := product_budget(block)) and (qsd := principal_by_newton(block, True, budget))
        ):
            return None
        pin = (qsd.vector * block.outflow).argmax()
        others, (sources, targets, rates) = np.arange(block.size) != pin, block.edges
        if (stopped := IterativeInverse.of(Block(block.chain, block.members[others]), left=False)) is None:
            return None
        into_pin = rates[targets == pin].sums_by(sources[targets == pin], block.size)
        if (found := stopped.solve(into_pin[others], None)) is None:
            return None
        chances = Wide.full(block.size, 1)
        chances[others] = found
        return PinnedInverse(block, qsd.vector.normalised(), others, stopped, chances)

    def solve(self, source: Wide) -> Wide | None:
        """The solution for a source ≥ 0 that is not all zero, or None if it is not reached."""
        law, before = self.law, Wide.full(self.block.size, 0)
        mean = (law * source).sum() / (law * self.block.leak).sum()
        if source[self.others].positive.any():
            found = self.stopped.solve(source[self.others], None, beside=self.chances[self.others] * (mean / 2))
            if found is None:
                return None
            before[self.others] = found
        if abs(early := (law * before).sum()) > _MOST_BEFORE_THE_PIN * mean:
            return None
        return before + self.chances * ((mean - early) / (law * self.chances).sum())
