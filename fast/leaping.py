"""Crossing very many steps at once, where every entry of a vector changes slowly beside the fastest rate.

With R = (I + B/σ)⁻¹, exp(−tB) is the sum of Lₙ(σt)·R(I − R)ⁿ over the Laguerre polynomials Lₙ. A leap is kept only if
that series has died out in every entry, relative to that entry. Discrete time has Meixner's polynomials instead.
"""

from functools import lru_cache
from math import comb
from typing import NamedTuple

import numpy as np
from numba import uint64

from yaglom.fast.arithmetic import compiled, dot, fused, narrowed, negated, over
from yaglom.fast.factors import factor_sparse
from yaglom.fast.plans import Plan, multiplications
from yaglom.fast.stepping import Stepper
from yaglom.fast.wide import Packed, Wide, scalar, widened_floats
from yaglom.models.entries import Floats, Indices
from yaglom.models.rationals import ONE, Rational

MOST_TERMS = 48
# σ times the length of a whole leap. The polynomials, and so the rounding errors, grow as e^(σt/2).
_REACH = 4
_LAST_TERM = 1e-15
# Rounding leaves noise in the fastest modes, which I − R does not damp and the true flow does.
_LEFT_OVER = 1e-12


class Factors(NamedTuple):
    """A solve passes mass `down` from each state to `later` ones, scales it by `diagonal`, and gathers it back `up`."""

    starts: Indices
    later: Indices
    down: Packed
    diagonal: Floats
    up: Packed


class Leaper:
    """For a sparse block. Vectors end with the dead mass, and `work` counts as a `Stepper`'s does."""

    def __init__(self, stepper: Stepper) -> None:
        self.stepper, self.plan = stepper, stepper.block.plan
        self.term_work = 1.5 * self.plan.offsets[-1] + 6 * stepper.block.size
        self.factor_work = 2 * multiplications(self.plan) + 300 * stepper.block.size
        self.work = 0.0
        self._factors: dict[Rational, Factors] = {}

    def leap(self, vector: Wide, length: Rational, duration: Rational) -> tuple[Wide, int] | None:
        """The vector after a `duration` up to `length`, and the number of terms. None if `length` is too long."""
        stepper, order, rate = self.stepper, self.plan.order, scalar(_REACH / length)
        if not vector[:-1].positive.all() or stepper.rate > 1e100 * rate:
            return None
        alive, dead = vector.data[order], vector.data[-1]
        exponents, dead_exponent = alive.imag.copy(), dead.imag if dead.real else 0.0
        dying = widened_floats(np.ones(len(order)), exponents) * stepper.leak[order] * (stepper.rate / rate)
        if not dead.real and dying.positive.any():
            return None
        weights = _coefficients(_REACH * duration / length, duration if stepper.block.chain.is_discrete else None)
        x, image = np.append(alive.real, dead.real), np.zeros(len(vector))
        terms = _sum_series(self._factored(length), exponents, dying.floats(dead_exponent), weights, x, image)
        self.work += (min(terms, MOST_TERMS) + 4) * self.term_work + 300_000
        if terms > MOST_TERMS:
            return None
        moved = vector.copy()
        moved[np.append(order, -1)] = widened_floats(image, np.append(exponents, dead_exponent))
        return moved, terms

    def _factored(self, length: Rational) -> Factors:
        """I + B/σ, in wide numbers and without subtraction. The last two are kept, as lengths go up and down."""
        if length not in self._factors:
            block, plan, rate = self.stepper.block, self.plan, scalar(_REACH / length)
            self._factors = dict(list(self._factors.items())[-1:])
            factors = np.zeros(plan.offsets[-1], dtype=np.complex128)
            space = np.empty(plan.largest_front * (plan.largest_front + 1) + plan.stack_size, dtype=np.complex128)
            rest = (block.leak / rate + 1).data[plan.order]
            factor_sparse(factors, plan, (block.edges.rates / rate).data, False, rest, False, space)
            self._factors[length] = _flattened(factors, plan, self.stepper.backward)
            self.work += self.factor_work
        return self._factors[length]


@lru_cache(64)
def _coefficients(reach: Rational, steps: Rational | None) -> Floats:
    """Lₙ(`reach`), or their like for a whole number of `steps`. They are summed exactly, since the terms cancel."""
    powers = [ONE]
    for j in range(MOST_TERMS):
        powers.append(powers[-1] * -reach / (j + 1) * (1 if steps is None else 1 - j / steps))
    return np.array([float(sum(comb(n, j) * powers[j] for j in range(n + 1))) for n in range(MOST_TERMS)])


@compiled
def _flattened(fronts: Packed, plan: Plan, backward: bool) -> Factors:
    """Fronts are slow to solve with when they are small, and these factors serve thousands of solves."""
    size, most, count = len(plan.order), len(fronts) // 2, 0
    starts, later_states = np.zeros(size + 1, dtype=np.int64), np.empty(most, dtype=np.uint32)
    upper, lower, diagonal = np.empty(most, np.complex128), np.empty(most, np.complex128), np.empty(size)
    for number in range(len(plan.offsets) - 1):
        first, tail, offset = plan.pivots[number], plan.tail_starts[number], plan.offsets[number]
        pivots, later = plan.pivots[number + 1] - first, plan.tail_starts[number + 1] - tail
        width = pivots + later
        for pivot in range(pivots):
            own = fronts[offset + pivot * width + pivot]
            for place in range(pivot + 1, width):
                below = place * width + pivot if place < pivots else pivots * width + pivot * later + place - pivots
                if fronts[offset + pivot * width + place].real or fronts[offset + below].real:
                    later_states[count] = first + place if place < pivots else plan.tails[tail + place - pivots]
                    upper[count] = negated(over(fronts[offset + pivot * width + place], own))
                    lower[count] = negated(fronts[offset + below])
                    count += 1
            starts[first + pivot + 1], diagonal[first + pivot] = count, 1 / narrowed(own)
    down, up = (lower, upper) if backward else (upper, lower)
    return Factors(starts, later_states[:count], down[:count], diagonal, up[:count])


@compiled
def _scaled(factors: Factors, exponents: Floats) -> tuple[Floats, Floats]:
    """`down` and `up` as floats, for a vector whose entries are divided by 2 to the `exponents`."""
    down, up = np.empty(len(factors.down)), np.empty(len(factors.up))
    for state in range(len(exponents)):
        for slot in range(uint64(factors.starts[state]), uint64(factors.starts[state + 1])):
            shift = complex(0, exponents[state] - exponents[factors.later[slot]])
            down[slot], up[slot] = narrowed(factors.down[slot] + shift), narrowed(factors.up[slot] - shift)
    return down, up


@compiled
def _sum_series(factors: Factors, exponents: Floats, dying: Floats, weights: Floats, x: Floats, image: Floats) -> int:
    """Add the series to `image`, and use up x, whose entries are near 1. More terms than `weights` mean failure."""
    starts, later, _, diagonal, _ = factors
    (down, up), term, size = _scaled(factors, exponents), np.empty(len(x)), len(dying)
    for count in range(len(weights)):
        for state in range(len(x)):
            term[state] = x[state]
        for state in range(size):
            value = term[state]
            for slot in range(uint64(starts[state]), uint64(starts[state + 1])):
                term[later[slot]] = fused(down[slot], value, term[later[slot]])
        for place in range(size):
            state = uint64(size - 1 - place)
            value = term[state] * diagonal[state]
            for slot in range(uint64(starts[state]), uint64(starts[state + uint64(1)])):
                value = fused(up[slot], term[later[slot]], value)
            term[state] = value
        term[size] += dot(dying, term)
        unsettled = 0
        for state in range(len(x)):
            image[state] += weights[count] * term[state]
            x[state] -= term[state]
            unsettled += not (abs(term[state]) <= _LAST_TERM * image[state] < np.inf) & (abs(x[state]) <= _LEFT_OVER)
        if not unsettled:
            return count + 1
    return len(weights) + 1
