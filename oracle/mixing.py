"""Certifying mixing bounds. Each function takes a proposal and derives exact constants that certainly hold for it.

Powers of the kernel are balls, so this serves long blocks and continuous time, where exact powers are out of reach.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from yaglom.models import mixing as names
from yaglom.models.chain import Chain
from yaglom.models.errors import AccuracyError
from yaglom.models.mixing import Bound, block_failure, harris_failure
from yaglom.models.rationals import ONE, ZERO, Rational, exact
from yaglom.oracle.balls import Real, RealMatrix, between, real, to_rational, working_bits
from yaglom.oracle.blocks import Block
from yaglom.oracle.chapter.coefficients import variation
from yaglom.oracle.chapter.harris import hairer_mattingly_rate, harris_rate
from yaglom.oracle.chapter.step_counts import geometric_steps, true_mixing_steps
from yaglom.oracle.checks.limits import MAX_ALGEBRAIC_STATES
from yaglom.oracle.quasi_stationary import qsd
from yaglom.oracle.refinement import ImpreciseError, refine

_DIGITS = 15
_TIE_BITS = 500
# Over a very long block, c can have too many bits to write down. The bound needs only C/c.
_LONGEST_CONSTANT = 100_000
# Four whole numbers of this many bits add up without overflow.
_WHOLE_BITS = 60


class Powers:
    """The kernel on the live states, over one step or in continuous time over `h`, at the working precision."""

    def __init__(self, chain: Chain, h: Rational | None) -> None:
        self.chain, self._h, self._rows = chain, h, Block(chain, chain.live).exact_matrix()
        self._squares: dict[int, list[RealMatrix]] = {}

    def square(self, doublings: int) -> RealMatrix:
        squares = self._squares.setdefault(working_bits(), [])
        if not squares and self._h is None:
            squares.append(
                RealMatrix([[real((i == j) - x) for j, x in enumerate(row)] for i, row in enumerate(self._rows)])
            )
        elif not squares:
            squares.append(RealMatrix([[real(-x * self._h) for x in row] for row in self._rows]).exp())
        while len(squares) <= doublings:
            squares.append(squares[-1] * squares[-1])
        return squares[doublings]

    def power(self, steps: int) -> RealMatrix:
        first, *others = (self.square(bit) for bit in range(steps.bit_length()) if steps >> bit & 1)
        for other in others:
            first *= other
        return first


def _balls(matrix: RealMatrix) -> np.ndarray:
    return np.array(matrix.tolist(), dtype=object)


def _ends(balls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rationals below and above each probability. One that is too small to matter lies between 0 and a floor."""
    floor = Real(2) ** (-8 * working_bits())
    low = np.frompyfunc(lambda ball: to_rational(ball.lower()) if ball > floor else ZERO, 1, 1)(balls)
    return low, np.frompyfunc(lambda ball: to_rational(max(ball.upper(), floor)), 1, 1)(balls)


def certify_bound(name: str, powers: Powers, proposal: Bound, tolerance: Rational) -> Bound:
    """The bound for the proposal's block length and free constants."""
    m = proposal.m
    if m is None:
        return proposal
    is_two_sided = name in (names.BLOCK, names.BIRKHOFF)
    if failure := (block_failure if is_two_sided else harris_failure)(powers.chain):
        return Bound(fails=failure)

    def attempt() -> Bound:
        T = _balls(powers.power(m))
        if is_two_sided:
            rho, B, constants = (_block if name == names.BLOCK else _birkhoff)(T)
        else:
            if not all(ball.rad() < 1e-25 for ball in T.flat):
                raise ImpreciseError("the kernel is too wide")
            rho, B, constants = _conservative(name, T, proposal.constants)
        if rho >= 1:
            return Bound(fails="the oracle does not confirm the constants that the search proposed")
        return Bound(m * geometric_steps(rho, tolerance, B), m, rho, B, constants)

    return refine(attempt, _DIGITS)


def _used_columns(T: np.ndarray) -> np.ndarray:
    """The columns that are not all zero, once each of their entries is known to many digits."""
    used = np.array([not all(ball == 0 for ball in column) for column in T.T])
    if not all(ball == 0 or ball.rel_accuracy_bits() > 80 for ball in T.flat):
        raise ImpreciseError("an entry of the kernel is too wide")
    return used


def _block(T: np.ndarray) -> tuple[Rational, Rational, dict[str, Any]]:
    used = _used_columns(T)
    if not all(ball > 0 for ball in T[:, used].flat):
        return ONE, ONE, {}
    lowest, highest = np.frompyfunc(Real.lower, 1, 1)(T).min(axis=0), np.frompyfunc(Real.upper, 1, 1)(T).max(axis=0)
    ratio = to_rational(max(spread.upper() for spread in highest[used] / lowest[used]))
    if not min(lowest[used]) > Real(2) ** -_LONGEST_CONSTANT:
        return 1 - 1 / ratio, ONE, {}
    floor = np.frompyfunc(to_rational, 1, 1)(lowest)
    return 1 - 1 / ratio, ONE, {"c": floor.sum(), "C": ratio * floor.sum(), "eta": floor / floor.sum()}


def _in_units(balls: np.ndarray, largest: Real) -> tuple[np.ndarray, Real, Real]:
    """Whole numbers, their unit, and the most by which they miss the balls, of which none exceeds `largest` in size.

    Comparing all pairs of rows takes n³ steps, and NumPy does those exactly in whole numbers.
    """
    unit = (largest / 2**_WHOLE_BITS).upper()
    whole = np.frompyfunc(lambda ball: int((ball / unit).mid().floor().unique_fmpz()), 1, 1)(balls)
    return whole.astype(np.int64), unit, max(miss.abs_upper() for miss in (balls - whole * unit).flat)


def _birkhoff(T: np.ndarray) -> tuple[Rational, Rational, dict[str, Any]]:
    """Cross ratios ignore a scaling of rows and of columns. After this one, no logarithm is larger than log X."""
    columns = T[:, _used_columns(T)]
    if not all(ball > 0 for ball in columns.flat):
        return ONE, ONE, {}
    logs = np.frompyfunc(Real.log, 1, 1)(columns / columns[:, :1] / (columns[0] / columns[0, 0]))
    whole, unit, error = _in_units(logs, max(Real(2) ** -80, *(log.abs_upper() for log in logs.flat)))
    widest = max(int(np.ptp(whole[x:] - whole[x], axis=1).max()) for x in range(len(T)))
    X = ((widest + 1) * unit + 4 * error).exp()
    return 1 - to_rational((2 / (X.sqrt() + 1)).lower()), ONE, {"X": to_rational(X.upper())}


def _weighted_coefficient(P: np.ndarray, weight: np.ndarray) -> Rational:
    """Whole numbers give each pair of rows a ceiling, and only the pairs that could be the worst are done in balls."""
    whole, unit, error = _in_units(P * weight, max((P * weight).sum(axis=1), key=Real.upper))
    ceilings = {
        (x, y): ((distance * unit + 2 * len(P) * error) / (weight[x] + weight[y])).upper()
        for x in range(len(P))
        for y, distance in enumerate(abs(whole[:x] - whole[x]).sum(axis=1).tolist())
    }
    worst = Real(2) ** -working_bits()
    for x, y in sorted(ceilings, key=ceilings.__getitem__, reverse=True):
        if ceilings[x, y] > worst:
            worst = max(worst, (variation(P[x] - P[y], weight) / (weight[x] + weight[y])).upper())
    return to_rational(worst)


def _conservative(name: str, P: np.ndarray, proposed: Mapping[str, Any]) -> tuple[Rational, Rational, dict[str, Any]]:
    """TV is at most half of Harris' norm, and from x that norm starts under 2 + βV(x) + β·πV."""
    V, beta = np.frompyfunc(exact, 1, 1)(proposed["V"]), exact(proposed["beta"])
    if V.min() < 0 or beta < 0:
        return ONE, ONE, {}
    if name == names.WEIGHTED:
        rho = _weighted_coefficient(P, np.frompyfunc(real, 1, 1)(1 + beta * V))
        return rho, 1 + beta * V.max(), {"beta": beta, "V": V}
    (low, high), r, R = _ends(P), exact(proposed["r"]), exact(proposed["R"])
    b = max(ZERO, *(high @ V - r * V))
    common = low[V <= R].min(axis=0) if (V <= R).any() else 0 * V
    epsilon = common.sum()
    if not (epsilon > 0 and 2 * b < (1 - r) * R):
        return ONE, ONE, {}
    if name == names.HARRIS and beta * (r * R + 2 * b) > epsilon:
        beta = epsilon / (r * R + 2 * b)
    rho = (harris_rate if name == names.HARRIS else hairer_mattingly_rate)(r, b, R, epsilon, beta).rho
    B = 1 + beta * (V.max() + min(b / (1 - r), V.max())) / 2
    return rho, B, {"r": r, "b": b, "R": R, "epsilon": epsilon, "beta": beta, "eta": common / epsilon, "V": V}


def certify_true_steps(powers: Powers, tolerance: Rational, proposal: int) -> int:
    """For a chain with one aperiodic QSD. The distance never rises, so two distances confirm a proposal.

    Failing that, the last step above the tolerance is built bit by bit.
    """
    chain = powers.chain

    def attempt() -> int:
        enclosure = qsd(chain, digits=working_bits() // 4).enclosure.distribution
        law = np.array([between(real(exact(low)), real(exact(high))) for low, high in enclosure], dtype=object)

        def is_far(rows: np.ndarray) -> bool:
            distances = [variation(row / row.sum() - law) / 2 for row in rows if not row.sum() == 0]  # noqa: SIM201
            if any(distance > real(tolerance) for distance in distances):
                return True
            if all(distance <= real(tolerance) for distance in distances):
                return False
            if all(distance.rad() < Real(2) ** -_TIE_BITS for distance in distances):
                raise AccuracyError("a distance cannot be told from the tolerance; change the tolerance a little")
            raise ImpreciseError("a distance cannot be told from the tolerance")

        if not is_far(np.where(np.eye(len(law)), Real(1), Real(0))):
            return 0
        if proposal > 1:
            last = powers.power(proposal - 1)
            if is_far(_balls(last)) and not is_far(_balls(last * powers.square(0))):
                return proposal
        bits = 0
        while is_far(_balls(powers.square(bits))):
            bits += 1
        steps, power = 0, None
        for bit in reversed(range(bits)):
            longer = powers.square(bit) if power is None else power * powers.square(bit)
            if is_far(_balls(longer)):
                steps, power = steps + 2**bit, longer
        return steps + 1

    try:
        return refine(attempt, _DIGITS)
    except AccuracyError:
        if not chain.is_discrete or len(chain.live) > MAX_ALGEBRAIC_STATES:
            raise
        return true_mixing_steps(chain, tolerance)
