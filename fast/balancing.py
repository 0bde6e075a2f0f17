"""A first guess for a chain with drift: the scaling that makes a reversible chain symmetric."""

import numpy as np
from scipy import sparse

from yaglom.fast.arithmetic import compiled, times
from yaglom.fast.blocks import Block
from yaglom.fast.wide import Packed, Scalar, Wide, widened_floats
from yaglom.models.entries import Indices


def balanced_guess(block: Block, left: bool) -> tuple[Wide, Scalar] | None:
    """A vector that grows by √(forward/backward) along a spanning tree, and the bound below the rate that it gives."""
    (order, parents), (sources, targets, rates), graph = block.tree, block.edges, block.graph
    slots = sparse.csr_array((np.arange(1, len(rates) + 1), graph.indices, graph.indptr), shape=graph.shape)
    children = order[1:]
    forward, backward = slots[parents[children], children], slots[children, parents[children]]
    if not backward.all():
        return None
    ratios = (rates[forward - 1] / rates[backward - 1] if left else rates[backward - 1] / rates[forward - 1]).data
    roots = widened_floats(np.sqrt(ratios.real * (1 + ratios.imag % 2)), ratios.imag // 2)
    guess = Wide.full(block.size, 1)
    _multiply_down(guess.data, children, parents[children], roots.data)
    if np.ptp(guess.data.imag) < 8:
        return None
    givers, takers = (sources, targets) if left else (targets, sources)
    inflow = (rates * guess[givers]).sums_by(takers, block.size) / guess
    return guess, (block.outflow - inflow).min()


@compiled
def _multiply_down(values: Packed, children: Indices, parents: Indices, factors: Packed) -> None:
    for edge in range(len(children)):
        values[children[edge]] = times(values[parents[edge]], factors[edge])
