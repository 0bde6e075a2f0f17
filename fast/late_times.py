"""Times at which one class has provably forgotten its start, so that the eigenvectors alone give the answer.

Let ν be the QSD, h the right vector with ν·h = 1, and w = μ·h for the start μ. The chain that is conditioned never to
die has the stationary law π = νh, and moves from x to y with the flow ν(x)R(x, y)h(y). If λ is its Poincaré constant,
each entry of μQᵗ is within e^(−λt)·‖μ/wν‖/√(min π) of w·e^(−θt)·ν, relatively, with the norm of L²(π). That needs no
reversibility. Dropping flows only lowers λ, as does holding a function at 0 in one state. On a tree that is held at its
root, what is left is the least eigenvalue of an M-matrix.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from yaglom.fast.arithmetic import WIDE_ZERO, compiled, over, plus
from yaglom.fast.blocks import Block, Edges
from yaglom.fast.quasi_stationary import decay_rate
from yaglom.fast.resolvents import Resolvent, Shifted
from yaglom.fast.sparse_solves import IterativeInverse
from yaglom.fast.spectrum import Spectrum
from yaglom.fast.squaring import refuse_past_range
from yaglom.fast.wide import Packed, Scalar, Wide, scalars
from yaglom.models.entries import Indices
from yaglom.models.results import FAST_TOLERANCE

_ITERATIONS = 24


class LateTimes:
    """For a `start` on the members of a class that leads to no other. Its mass may be under 1."""

    def __init__(self, spectrum: Spectrum, number: int, start: Wide) -> None:
        self.block, self.own, self.start = spectrum.block(number), spectrum.principal(number), start
        right = spectrum.right_vector(number)
        self.law, self.right = self.own.law, right.vector / (self.own.law * right.vector).sum()
        self.occupation, self.weight = self.law * self.right, (start * self.right).sum()
        self.error = self.own.error + right.error

    @cached_property
    def settling_time(self) -> Scalar:
        """From then on, each entry is within a hundredth of the tolerance of its limit. It may be infinite."""
        block, laziness = self.block, scalars.one
        if block.chain.is_discrete:
            # A kernel that stays put with probability a shrinks variances by 1 − 2aλ. Conditioning divides Q by ρ.
            laziness = block.stay.min() / self.own.survival**2
        if not laziness or not self.error <= FAST_TOLERANCE / 2:
            return scalars.inf
        squared_norm = (self.start * self.start * self.right / self.law).sum() / self.weight**2
        folds = scalars.log(scalars.sqrt(squared_norm / self.occupation.min()) * 100 / FAST_TOLERANCE)
        return folds * relaxation_bound(block, self.law, self.right) / laziness

    def masses(self, time: Scalar) -> tuple[Scalar, Scalar] | None:
        """How much of the start is alive at a settled time, and how much has died. None if floats do not give that."""
        exponent = -decay_rate(self.own) * time
        refuse_past_range(exponent)
        alive, whole = self.weight * scalars.exp(exponent), self.start.sum()
        if not exponent:
            return whole, scalars.zero
        if alive < whole / 2:
            return alive, whole - alive
        gain, loss = self._early_deaths
        gain -= self.weight * scalars.expm1(exponent)
        return (alive, gain - loss) if loss < gain / 4 else None

    @cached_property
    def _early_deaths(self) -> tuple[Scalar, Scalar]:
        """Two small terms whose difference is the start's mass less w, which may be far under the rounding of w.

        Let G be the Green's function with any killing added at a pin. Then h/h(pin) = 1 − G·leak + θ·G·h/h(pin).
        """
        pin, settled = self.occupation.argmax(), self.law * self.start.sum()
        sources = [self.block.leak * self.right.at(pin), self.right * self.own.decay]
        dying, lasting = self._by_products(pin, sources) or self._by_elimination(pin, sources)
        return (self.start * dying + settled * lasting).sum(), (settled * dying + self.start * lasting).sum()

    def _by_products(self, pin: int, sources: list[Wide]) -> list[Wide] | None:
        """G on each source, where the pin kills at once. Each matters only beside the deaths up to a settled time."""
        block, others = self.block, np.arange(self.block.size) != pin
        if (stopped := IterativeInverse.of(Block(block.chain, block.members[others]), left=False)) is None:
            return None
        beside = Wide.full(block.size - 1, min(1, self.own.decay * self.settling_time) / 100)
        images = [Wide.full(block.size, 0) for _ in sources]
        for source, image in zip(sources, images, strict=True):
            if source[others].positive.any():
                if (found := stopped.solve(source[others], None, beside)) is None:
                    return None
                image[others] = found
        return images

    def _by_elimination(self, pin: int, sources: list[Wide]) -> list[Wide]:
        block = self.block
        green = Resolvent(Shifted(block, block.leak + Wide.unit(block.size, pin) * block.outflow))
        return [green.solve(source, left=False) for source in sources]


def relaxation_bound(block: Block, law: Wide, right: Wide) -> Scalar:
    """An upper bound on 1/λ, from the spanning tree of the heaviest flows, by Collatz and Wielandt's inequality."""
    occupation, size = law * right, block.size
    order, parents = csgraph.breadth_first_order(_heaviest_tree(block, law, right), occupation.argmax(), directed=False)
    conductances = Wide.full(size, 0)
    for sources, targets, flows in _flows(block, law, right):
        for child, parent in ((sources, targets), (targets, sources)):
            on_tree = parents[child] == parent
            conductances += flows[on_tree].sums_by(child[on_tree], size) / 2
    trial, others = Wide.full(size, 1), order[1:].astype(np.int64)
    for _ in range(_ITERATIONS):
        before, trial = trial, occupation * trial
        _solve_on_tree(trial.data, others, parents.astype(np.int64), conductances.data)
    return (trial[others] / before[others]).max()


def _flows(block: Block, law: Wide, right: Wide) -> Iterator[Edges]:
    for _, (sources, targets, rates) in block.pieces():
        inside = targets >= 0
        sources, targets, rates = sources[inside], targets[inside], rates[inside]
        yield Edges(sources, targets, law[sources] * rates * right[targets])


def _heaviest_tree(block: Block, law: Wide, right: Wide) -> sparse.csr_array:
    """A dense block comes in pieces, and an edge that one tree leaves out is in no later one."""
    tree, top = sparse.csr_array((block.size, block.size)), Wide.listing([block.inside.max()]).top_exponent()
    for sources, targets, flows in _flows(block, law, right):
        lightness = np.maximum(top + 64 - flows.data.imag - np.log2(flows.data.real), 1)
        graph = sparse.csr_array((lightness, (sources.astype(np.int32), targets.astype(np.int32))), shape=tree.shape)
        tree = csgraph.minimum_spanning_tree(graph.maximum(tree))
    return tree


@compiled
def _solve_on_tree(charges: Packed, order: Indices, parents: Indices, conductances: Packed) -> None:
    """Overwrite the charges with the potentials. `order` has parents before children, and leaves out the root."""
    for place in range(len(order) - 1, -1, -1):
        state = order[place]
        charges[parents[state]] = plus(charges[parents[state]], charges[state])
    charges[parents[order[0]]] = WIDE_ZERO
    for state in order:
        charges[state] = plus(charges[parents[state]], over(charges[state], conductances[state]))
