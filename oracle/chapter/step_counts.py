"""How many steps bring the total variation under a tolerance: by a bound, or in truth."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import count
from typing import Annotated

import numpy as np
from gmpy2 import mpz

from yaglom.models.constants import MixingSteps
from yaglom.models.errors import AccuracyError, NoLimitError, NoQSDError, SeveralQSDsError
from yaglom.models.rationals import Rational
from yaglom.oracle.balls import exact_matrix, precision, to_rational
from yaglom.oracle.chapter.coefficients import column_spread, hopf_coefficient, positive_columns
from yaglom.oracle.chapter.eigenmeasures import count_qsds, distances_to_qsd, find_qsd
from yaglom.oracle.checks.algebraic import Algebraic, Exact
from yaglom.oracle.checks.arguments import (
    Array,
    ExactScalar,
    Kernel,
    PositiveCount,
    Scalar,
    Whole,
    exact_arguments,
)
from yaglom.oracle.checks.comparisons import at_most
from yaglom.oracle.checks.enclosures import log
from yaglom.oracle.checks.limits import PRECISIONS
from yaglom.oracle.checks.matrices import matrix_power, refuse_long_power
from yaglom.oracle.checks.premises import contracting, nonnegative, positive, require, sub_markov


@exact_arguments
def geometric_steps(rho: ExactScalar, epsilon: Scalar, B: Scalar = 1) -> int:
    """The least k with B rho^k <= epsilon. A float logarithm would be off by one where the two are equal."""
    require({"0 <= rho < 1": contracting(rho), "epsilon > 0": positive(epsilon), "B >= 0": nonnegative(B)})
    if epsilon >= B or rho == 0:
        return int(epsilon < B)
    target = epsilon / B
    # A power that equals the target has the same denominator, so its exponent is at most this.
    largest_tie = target.denominator.bit_length() * (rho.root.polynomial.degree() if isinstance(rho, Algebraic) else 1)
    for doublings in count():
        with precision(128 << doublings):
            ratio = log(target) / log(rho)
            if not ratio.is_finite():
                continue
            low, high = (-int(-to_rational(end) // 1) for end in (ratio.lower(), ratio.upper()))
        if low == high or (high == low + 1 and low <= largest_tie and rho**low == target):
            break
    return low


def _best_block(
    rate: Callable[[Array], Exact], Q: Array, epsilon: Rational, m: int | None, max_m: int
) -> MixingSteps | None:
    require({"Q to be sub-Markov": sub_markov(Q), "epsilon > 0": positive(epsilon)})
    # Both rates ignore a common factor, so whole numbers will do.
    numerators = exact_matrix((Q if m is None else matrix_power(Q, m)).tolist()).numer_denom()[0]
    best, power = None, numerators
    for length in range(1, max_m + 1) if m is None else [m]:
        if best is not None and length >= best.steps:
            break
        refuse_long_power(Q, length, Q.size)
        columns = positive_columns(
            np.array([[mpz(int(entry)) for entry in row] for row in power.tolist()], dtype=object)
        )
        if columns is not None:
            rho = rate(columns)
            steps = length * geometric_steps(rho, epsilon)
            if best is None or steps < best.steps:
                best = MixingSteps(steps, length, rho)
        if m is None:
            power = power * numerators
    return best


@exact_arguments
def block_mixing_steps(
    Q: Kernel, epsilon: Scalar, m: PositiveCount | None = None, max_m: PositiveCount = 500
) -> MixingSteps | None:
    """Steps to TV <= epsilon by the chapter's rate 1 - c/C, for blocks of m or else of the best length up to `max_m`.

    None if no such block has two-sided bounds.
    """
    return _best_block(lambda columns: 1 - 1 / column_spread(columns), Q, epsilon, m, max_m)


@exact_arguments
def birkhoff_mixing_steps(
    Q: Kernel, epsilon: Scalar, m: PositiveCount | None = None, max_m: PositiveCount = 500
) -> MixingSteps | None:
    """The same by Birkhoff's coefficient, which is never worse."""
    return _best_block(hopf_coefficient, Q, epsilon, m, max_m)


@exact_arguments
def true_mixing_steps(Q: Kernel, epsilon: Scalar, max_steps: Annotated[int, Whole(1, 2**60)] = 2**30) -> int:
    """The least n at which every start that can survive is within epsilon of the QSD, given survival."""
    require({"Q to be sub-Markov": sub_markov(Q), "epsilon > 0": positive(epsilon)})
    if (qsds := count_qsds(Q)) != 1:
        raise SeveralQSDsError(f"Q has {qsds} extreme QSDs, so it does not mix") if qsds else NoQSDError("Q has no QSD")

    def is_close(n: int) -> bool:
        for bits in PRECISIONS:
            with precision(bits):
                close = at_most(distances_to_qsd(Q, find_qsd(Q, None), n), epsilon).holds
            if close is not None:
                return close
        raise AccuracyError(f"the distance after {n:,} steps cannot be told from epsilon")

    # The worst distance never rises, since a law after one step is itself a start.
    enough = 1
    while not is_close(enough):
        if enough >= max_steps:
            raise NoLimitError(f"the distance is above epsilon after {max_steps:,} steps; Q may be periodic")
        enough = min(2 * enough, max_steps)
    return bisect_left(range(enough), True, lo=enough // 2, key=is_close)
