"""The decay rates of a chain's classes, and the long-time shape of a vector that flows through them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property

import numpy as np

from yaglom.fast.arithmetic import ROUNDOFF, WIDE_ZERO, compiled, plus, times, widened
from yaglom.fast.blocks import Block
from yaglom.fast.principal import Principal, principal, principal_vector
from yaglom.fast.resolvents import Resolvent, Shifted
from yaglom.fast.shifts import Eigenvector
from yaglom.fast.small_classes import Inverses, SmallClasses
from yaglom.fast.wide import Packed, Wide, scalars
from yaglom.models.chain import Chain
from yaglom.models.derived import without_branching
from yaglom.models.dominance import Dominance
from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.errors import AccuracyError
from yaglom.models.rationals import Rational, brief
from yaglom.models.ties import Ties


class Spectrum:
    """Classes are solved when first needed. Single states and small classes are handled together, as vectors."""

    def __init__(self, chain: Chain) -> None:
        self.chain, self.classes = chain, chain.classes
        self._blocks: dict[int, Block] = {}
        self._principals: dict[int, Principal] = {}
        self._right_vectors: dict[int, Eigenvector] = {}
        self.ties, self.small = Ties(chain), SmallClasses(chain)

    def block(self, number: int) -> Block:
        if number not in self._blocks:
            self._blocks[number] = Block(self.chain, self.classes.members(number))
        return self._blocks[number]

    def principal(self, number: int) -> Principal:
        if number not in self._principals:
            self._principals[number] = self.small.principal(number) or principal(self.block(number))
        return self._principals[number]

    def right_vector(self, number: int) -> Eigenvector:
        if number not in self._right_vectors:
            found = self.small.right_vector(number) or principal_vector(self.block(number), left=False)[0]
            self._right_vectors[number] = found
        return self._right_vectors[number]

    @cached_property
    def _single_leaks(self) -> Wide:
        """For a state that is a class by itself, its rate of dying or leaving."""
        leak = Wide.of(self.chain.entries.kill)
        for jumps in self.chain.entries.jumps_from(self.classes.states_in(self.classes.sizes == 1)):
            leak += Wide.of(jumps.values).sums_by(jumps.sources, len(leak))
        return leak

    def _rates(self, solved: Mask) -> tuple[Wide, Wide, Wide]:
        """Decay, survival and their absolute error, right for single states and for the classes `solved`."""
        firsts = self.classes.order[self.classes.starts[:-1]]
        decay, survival = self._single_leaks[firsts], Wide.of(self.chain.entries.stay[firsts])
        errors = Wide.full(len(firsts), 0)
        numbers = np.flatnonzero(solved & (self.classes.sizes > 1))
        is_small = self.small.solve(numbers)
        small = numbers[is_small]
        decay[small], survival[small], errors[small] = (Wide.of(values) for values in self.small.rates[small].T)
        for number in numbers[~is_small].tolist():
            found = self.principal(number)
            decay[number], errors[number] = found.decay, found.rate_error
            survival[number] = found.survival if self.chain.is_discrete else 0
        return decay, survival, errors

    def ranks(self, chosen: Mask) -> Indices:
        """Ranks by decay rate of the `chosen` classes. Rates that floats cannot tell apart share a rank."""
        ranks = np.full(len(chosen), len(chosen))
        numbers = np.flatnonzero(chosen & ~self.classes.fleeting)
        if len(numbers) < 2:
            ranks[numbers] = 0
            return ranks
        decay, survival, errors = (values[numbers] for values in self._rates(chosen))
        # The odds of dying are accurate whether they are tiny or huge.
        keys = decay / survival if self.chain.is_discrete else decay
        relative = (errors / decay).floats() + ((errors / survival).floats() if self.chain.is_discrete else 0)
        relative[~decay.positive] = 0
        order = np.lexsort((keys.data.real, keys.data.imag))
        ordered = keys[order]
        apart = (ordered[1:] - ordered[:-1] * (1 + 32 * ROUNDOFF + 4 * min(relative.max(), 1e100))).positive
        ranks[numbers[order]] = np.append(0, np.cumsum(apart))
        return ranks

    def confirm_tie(self, first: int, second: int) -> None:
        if self.classes.closed[first] and self.classes.closed[second]:
            return
        if not self.ties.are_equal(first, second):
            one, other = (brief(self.chain.states[self.classes.members(n)[0]]) for n in (first, second))
            raise AccuracyError(
                f"the classes of states {one} and {other} decay at rates that floats cannot tell apart, "
                "and the answer depends on which is slower; use the oracle"
            )

    def leading_term(self, seed: Wide, leading: Dominance, left: bool, settled: bool = False) -> tuple[Wide, float]:
        """The coefficient of the slowest term in seed·Qᵗ, or Qᵗ·seed, and its relative error.

        A slowest class projects what enters it onto its own vector, unless the seed is `settled` there already.
        Any other class passes it through (B − θ)⁻¹.
        """
        classes, orders, top = self.classes, leading.orders, self.principal(leading.winners[0])
        reached, entry_orders = orders >= 0, orders - leading.slowest
        gaps, own_errors = self._gaps(top, reached & ~leading.slowest)
        is_single = (classes.sizes == 1) & reached & ~leading.slowest
        divisors = Wide.full(len(classes) + 1, 1)
        divisors[np.flatnonzero(is_single)] = gaps[is_single]

        vector = seed / divisors[classes.of]
        vector[~classes.by_state(entry_orders == 0)] = 0
        inverses = self.small.inverses(reached & ~leading.slowest, gaps.floats() if top.decay else None, left)
        is_small = inverses.pending.copy()
        own_errors += ROUNDOFF * classes.sizes * is_small
        errors, done = own_errors.copy(), 0
        # Mass flows on from a class after it is solved. A function's values flow back into a class before.
        queue = classes.order[reached[classes.of[classes.order]]][:: 1 if left else -1]
        turns = classes.of[queue] * (1 if left else -1)

        def flow(states: Indices) -> None:
            for jumps in self.chain.entries.jumps_from(states):
                sources, targets = (jumps.sources, jumps.targets) if left else (jumps.targets, jumps.sources)
                froms, tos = classes.of[sources], classes.of[targets]
                kept = (
                    (froms != tos)
                    & (np.minimum(froms, tos) >= 0)
                    & reached[froms]
                    & (orders[froms] == entry_orders[tos])
                )
                rates = Wide.of(jumps.values[kept]) / divisors[tos[kept]]
                ends = (sources[kept].astype(np.int64), targets[kept].astype(np.int64))
                _push(vector.data, errors, own_errors, classes.of, *ends, rates.data, inverses)

        larger = np.flatnonzero(reached & (classes.sizes > 1) & ~is_small).tolist()
        for number in larger if left else reversed(larger):
            last = int(np.searchsorted(turns, number) if left else np.searchsorted(turns, -number, side="right"))
            flow(queue[done:last])
            done, members = last, classes.members(number)
            if not leading.slowest[number]:
                vector[members], error = self._pass_through(
                    number, vector[members], top, gaps[number : number + 1], left
                )
            elif settled:
                error = top.error
            else:
                vector[members], error = self._project(number, vector[members], left)
            errors[number] += error
        flow(queue[done:])
        _pass_pending(vector.data, inverses)
        highest = orders == orders.max()
        vector[~classes.by_state(highest)] = 0
        return vector, float(errors[highest].max())

    def _gaps(self, top: Principal, faster: Mask) -> tuple[Wide, Floats]:
        """How much faster than `top` each class decays, and for the `faster` ones the relative error of that."""
        decay, survival, errors = self._rates(faster & bool(top.decay))
        if top.survival < 0.5:
            gaps, sizes = Wide.full(len(decay), top.survival) - survival, survival
        else:
            gaps, sizes = decay - top.decay, decay
        if not top.decay:
            return gaps, np.where(faster, 2 * ROUNDOFF, 0.0)
        relative = ((errors + sizes * ROUNDOFF + top.rate_error) / gaps).floats()
        return gaps, np.where(faster, np.where(gaps.positive, relative, np.inf), 0.0)

    def _pass_through(self, number: int, inflow: Wide, top: Principal, gap: Wide, left: bool) -> tuple[Wide, float]:
        block, error = self.block(number), 0.0
        if not top.decay:
            matrix = Shifted(block, block.leak)
        else:
            own = self.principal(number)
            if not gap.positive[0]:
                return inflow, np.inf
            matrix, error = Shifted(block, Wide.full(block.size, gap.at(0)), own.law, left=True), own.slack
        return Resolvent(matrix).solve(inflow, left), error + ROUNDOFF * block.depth

    def _project(self, number: int, inflow: Wide, left: bool) -> tuple[Wide, float]:
        own, right = self.principal(number), self.right_vector(number)
        shape, test = (own.law, right.vector) if left else (right.vector, own.law)
        weight = scalars.mpf((inflow * test).sum()) / (shape * test).sum()
        return shape * weight, 2 * (own.error + right.error)


_known: ContextVar[dict[Chain, tuple[Spectrum, Rational]]] = ContextVar("spectra")


@contextmanager
def remembering() -> Iterator[None]:
    """Inside this, several questions about one chain solve each of its classes once."""
    token = _known.set({})
    try:
        yield
    finally:
        _known.reset(token)


def spectrum_of(chain: Chain) -> tuple[Spectrum, Rational]:
    """The spectrum of the chain without its branching, and the growth rate that this takes off."""
    known = _known.get({})
    if chain not in known:
        dying, growth = without_branching(chain)
        known[chain] = Spectrum(dying), growth
    return known[chain]


@compiled
def _push(
    vector: Packed,
    errors: Floats,
    own_errors: Floats,
    of: Indices,
    sources: Indices,
    targets: Indices,
    rates: Packed,
    inverses: Inverses,
) -> None:
    """All that enters a small class has come by the time that anything is taken from it."""
    for edge in range(len(rates)):
        source, target = sources[edge], targets[edge]
        if inverses.pending[of[source]]:
            _pass_small(vector, inverses, of[source])
        vector[target] = plus(vector[target], times(vector[source], rates[edge]))
        errors[of[target]] = max(errors[of[target]], errors[of[source]] + own_errors[of[target]])


@compiled
def _pass_pending(vector: Packed, inverses: Inverses) -> None:
    for number in range(len(inverses.pending)):
        if inverses.pending[number]:
            _pass_small(vector, inverses, number)


@compiled
def _pass_small(vector: Packed, inverses: Inverses, number: int) -> None:
    members, slot = inverses.order[inverses.starts[number] : inverses.starts[number + 1]], inverses.offsets[number]
    image = np.empty(len(members), dtype=np.complex128)
    for row in range(len(members)):
        image[row] = WIDE_ZERO
        for state in members:
            image[row] = plus(image[row], times(vector[state], widened(inverses.entries[slot])))
            slot += 1
    for row in range(len(members)):
        vector[members[row]] = image[row]
    inverses.pending[number] = False
