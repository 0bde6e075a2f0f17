"""The decay rates of a chain's classes, and the long-time shape of a vector that flows through them."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.dominance import Dominance
from yaglom.models.entries import Indices, Mask
from yaglom.models.errors import AccuracyError
from yaglom.models.rationals import Rational
from yaglom.models.ties import Ties
from yaglom.oracle.balls import (
    ExactPolynomial,
    Real,
    RealPolynomial,
    between,
    exact_matrix,
    exact_number,
    real,
    working_bits,
)
from yaglom.oracle.blocks import Block, Vector, dot, normalised
from yaglom.oracle.certificates import enclose_eigenvector, enclose_solution
from yaglom.oracle.elimination import Inverse
from yaglom.oracle.inverse_iteration import InverseIteration
from yaglom.oracle.newton import Newton
from yaglom.oracle.refinement import ImpreciseError

MAX_POLYNOMIAL_STATES = 400
_LEAST_NEWTON_STATES = 24


class Principal(NamedTuple):
    """A class's own QSD, as if leaving it were death. In discrete time `decay` is the chance of dying in one step."""

    law: Vector
    decay: Real


class Spectrum:
    """Classes are solved when first needed, and again at each new precision. `hints` may hold a guess at their laws."""

    def __init__(self, chain: Chain, hints: Mapping[int, Vector] | None = None) -> None:
        self.chain, self.classes, hints = chain, chain.classes, hints or {}
        self.block = cache(lambda number: Block(chain, self.classes.members(number)))
        self._ties = Ties(chain)
        self._newton = cache(lambda number: Newton(self.block(number), hints.get(number)))
        self._iteration = cache(lambda number, left: _iteration(self.block(number), left, hints.get(number)))
        self._polynomial = cache(lambda number: exact_matrix(self.block(number).exact_matrix()).charpoly())
        self._principal_at = cache(lambda number, _bits: self._enclose_principal(number))

    def principal(self, number: int) -> Principal:
        return self._principal_at(number, working_bits())

    def _enclose_principal(self, number: int) -> Principal:
        law = normalised(self._eigenvector(number, left=True))
        leak = self.block(number).leak
        # Summing ν·B = θ·ν gives θ = ν·leak, which keeps its relative width however small θ is.
        return Principal(law, real(leak[0]) if min(leak) == max(leak) else dot(law, [real(value) for value in leak]))

    def _eigenvector(self, number: int, left: bool) -> Vector:
        block = self.block(number)
        if block.size == 1:
            return [Real(1)]
        if left and block.size >= _LEAST_NEWTON_STATES and (guess := self._newton(number).guess()):
            try:
                return enclose_eigenvector(block, *guess, left)
            except ImpreciseError:
                pass
        return enclose_eigenvector(block, *self._iteration(number, left).guess(), left)

    def ranks(self, chosen: Mask) -> Indices:
        """Ranks by decay rate of the `chosen` classes. Rates whose enclosures overlap share a rank."""
        ranks = np.full(len(chosen), len(chosen))
        numbers = np.flatnonzero(chosen & ~self.classes.fleeting).tolist()
        rank, reach = -1, Real("-inf")
        for number in sorted(numbers, key=lambda number: self.principal(number).decay.lower()):
            rate = self.principal(number).decay
            rank += bool(rate.lower() > reach)
            ranks[number], reach = rank, max(reach, rate.upper())
        return ranks

    def confirm_tie(self, first: int, second: int) -> None:
        """Each rate is the least real eigenvalue of its block, so they are equal if each is an eigenvalue of both."""
        if self._ties.are_equal(first, second):
            return
        hull = between(self.principal(first).decay, self.principal(second).decay)
        if not _share_their_roots(self._characteristic(first), self._characteristic(second), hull):
            raise ImpreciseError("two decay rates are not told apart")

    def has_rate(self, number: int, rate: Rational) -> bool:
        """Whether the class decays at exactly this rate."""
        hull = self.principal(number).decay
        if not hull.overlaps(real(rate)):
            return False
        line = ExactPolynomial([-exact_number(rate), 1])
        return self._ties.uniform_leak(number) == rate or _share_their_roots(self._characteristic(number), line, hull)

    def _characteristic(self, number: int) -> ExactPolynomial:
        size = self.block(number).size
        if size > 30 and working_bits() < 1000:
            raise ImpreciseError("more digits are cheaper than a characteristic polynomial")
        if size > MAX_POLYNOMIAL_STATES:
            raise AccuracyError(
                f"two rates agree to {working_bits():,} bits, and proving them equal needs the characteristic "
                f"polynomial of a class of {size:,} states, which is past the limit of {MAX_POLYNOMIAL_STATES}"
            )
        return self._polynomial(number)

    def leading_term(self, seed: Mapping[int, Real], leading: Dominance, left: bool, settled: bool = False) -> Vector:
        """The coefficient of the slowest term in seed·Qᵗ, or Qᵗ·seed.

        A slowest class projects what enters it onto its own vector, unless the seed is `settled` there already. Any
        other class passes it through (B − θ)⁻¹. Of all that enters a class, only the highest order counts.
        """
        classes, orders, zero = self.classes, leading.orders, Real(0)
        rate = self.principal(leading.winners[0]).decay
        numbers = np.flatnonzero(orders >= 0).tolist()
        feeders: dict[int, list[tuple[int, Rational]]] = {}
        for number in numbers:
            for state, row in zip(classes.members(number).tolist(), self.block(number).rows, strict=True):
                for to, value in row.jumps.items():
                    if classes.of[to] not in (number, -1):
                        feeders.setdefault(to if left else state, []).append((state if left else to, value))

        vector = [zero] * len(self.chain)
        for number in numbers if left else reversed(numbers):
            block, members = self.block(number), classes.members(number).tolist()
            order = orders[number] - leading.slowest[number]
            inflow = [
                (seed.get(state, zero) if order == 0 else zero)
                + sum(
                    vector[other] * real(value)
                    for other, value in feeders.get(state, ())
                    if orders[classes.of[other]] == order
                )
                for state in members
            ]
            if not leading.slowest[number]:
                inflow = enclose_solution(block, rate, Inverse(block.shifted(rate)), inflow, left)
            elif not settled:
                law, right = self.principal(number).law, self._eigenvector(number, left=False)
                shape, test = (law, right) if left else (right, law)
                weight = dot(inflow, test) / dot(shape, test)
                inflow = [weight * value for value in shape]
            for state, value in zip(members, inflow, strict=True):
                vector[state] = value
        is_highest = classes.by_state(orders == orders.max())
        return [value if counts else zero for value, counts in zip(vector, is_highest, strict=True)]


def _iteration(block: Block, left: bool, hint: Vector | None) -> InverseIteration:
    if hint is None:
        return InverseIteration(block, left)
    rate = dot(normalised(hint), [real(value) for value in block.leak])
    return InverseIteration(block, left, max(range(block.size), key=hint.__getitem__), (rate * (1 - 1e-9)).mid())


def _share_their_roots(first: ExactPolynomial, second: ExactPolynomial, hull: Real) -> bool:
    """Whether every root in `hull` of either polynomial is a root of both."""
    common = first.gcd(second)
    return not any(RealPolynomial((whole // common).coeffs())(hull).contains(0) for whole in (first, second))
