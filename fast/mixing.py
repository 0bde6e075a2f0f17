"""The fewest steps that each mixing bound can promise, and the true number. All are estimates until certified."""

import math
from typing import Any

import numpy as np

from yaglom.fast.blocks import Block
from yaglom.fast.coefficients import largest_cross_ratio
from yaglom.fast.harris_search import Proposal, search_harris, search_weighted
from yaglom.fast.powers import Powers, fastest_rate, logs
from yaglom.fast.quasi_stationary import qsd
from yaglom.fast.resolvents import Resolvent, Shifted
from yaglom.fast.squaring import Power, power_of_two_below
from yaglom.fast.wide import Scalar, Wide, scalar, scalars
from yaglom.models import mixing as names
from yaglom.models.arguments import require_time
from yaglom.models.chain import Chain
from yaglom.models.constants import MixingSteps
from yaglom.models.continuous.meshes import as_matrix
from yaglom.models.derived import keeping_every_state
from yaglom.models.entries import Floats
from yaglom.models.errors import InputError, NoLimitError
from yaglom.models.mixing import Bound, block_failure
from yaglom.models.queries import read_count
from yaglom.models.rationals import ONE, Rational, exact, exact_at
from yaglom.models.results import QSD

# A count that is whole up to rounding is taken as whole.
_NEAR_WHOLE = 1 - 1e-12
_CURVE_POINTS = 40
# With logarithms under this, floats hold a cross ratio, and are far quicker than `scalars`.
_FLOAT_LOGS = 150
_LEAST_GAP = scalars.mpf("1e-1000")


def block_mixing_steps(Q: Any, epsilon: Any, m: int | None = None, max_m: int = 500) -> MixingSteps | None:
    """Steps to TV ≤ epsilon by the chapter's rate 1 − c/C, for blocks of m or else of the best length up to `max_m`."""
    return _mixing_steps(names.BLOCK, Q, epsilon, m, max_m)


def birkhoff_mixing_steps(Q: Any, epsilon: Any, m: int | None = None, max_m: int = 500) -> MixingSteps | None:
    """The same by Birkhoff's coefficient, which is never worse."""
    return _mixing_steps(names.BIRKHOFF, Q, epsilon, m, max_m)


def true_mixing_steps(Q: Any, epsilon: Any) -> int:
    """The least n at which every start that can survive is within epsilon of the QSD, given survival."""
    chain = _read_kernel(Q)
    limit = qsd(chain)
    if limit.period > 1:
        raise NoLimitError(f"Q has period {limit.period}, so it does not mix")
    return Powers(chain, limit=limit).true_steps(float(names.read_tolerance(epsilon, "epsilon")))


def _read_kernel(given: Any) -> Chain:
    Q = as_matrix(given)
    if not isinstance(Q, Chain):
        return keeping_every_state(Chain.from_probabilities(Q))
    require_time(Q, "Q", "discrete")
    return Q


def _mixing_steps(name: str, Q: Any, epsilon: Any, m: int | None, max_m: int) -> MixingSteps | None:
    chain, tolerance = _read_kernel(Q), exact_at(epsilon, "epsilon")
    length, longest = None if m is None else read_count(m, "m"), read_count(max_m, "max_m")
    if tolerance <= 0:
        raise InputError("epsilon must be positive")
    if block_failure(chain):
        return None
    found = two_sided_bound(name, Powers(chain), tolerance, length, longest)
    return None if found.steps is None else MixingSteps(found.steps, found.m or 1, float(found.rho))


def two_sided_bound(name: str, powers: Powers, tolerance: Rational, m: int | None, longest: int) -> Bound:
    """The block bound or Birkhoff's, for blocks of m or of the best length."""

    def gap_of(power: Power) -> Scalar:
        gap = _block_gap(power) if name == names.BLOCK else _birkhoff_gap(power)
        return gap if gap > _LEAST_GAP else 0

    def blocks(power: Power) -> Scalar:
        return _whole_blocks(gap_of(power), tolerance)

    m = m or powers.best_block(blocks, longest, _tries(powers, 3_000))
    gap = gap_of(powers.power(m)) if m else 0
    if not (m and gap):
        return Bound(fails=f"c eta <= Q^m <= C eta fails, or needs C/c past 1e1000, for {_lengths(m, longest)}")
    return Bound(m * int(_whole_blocks(gap, tolerance)), m, 1 - exact(gap))


def _lengths(m: int | None, longest: int) -> str:
    return f"m = {m}" if m else f"m up to {longest:,}"


def _tries(powers: Powers, most: int) -> int:
    return int(max(12, min(most, 3e8 / len(powers.chain.live) ** 3)))


def _whole_blocks(gap: Scalar, tolerance: Rational) -> Scalar:
    if not gap:
        return math.inf
    if gap >= 1 or tolerance >= 1:
        return int(tolerance < 1)
    if isinstance(gap, float) and 1e-300 < tolerance < 0.9:
        return math.ceil(math.log(tolerance) / math.log1p(-gap) * _NEAR_WHOLE)
    return scalars.ceil(scalars.log(scalar(tolerance)) / scalars.log1p(-gap) * _NEAR_WHOLE)


def _positive_columns(power: Power) -> Floats | None:
    """The logarithms of the columns that are not all zero, unless one of them holds a zero."""
    entries = logs(power)
    if entries.min() > -np.inf:
        return entries
    used = entries[:, entries.max(axis=0) > -np.inf]
    return used if used.size and used.min() > -np.inf else None


def _block_gap(power: Power) -> Scalar:
    """c/C."""
    columns = _positive_columns(power)
    if columns is None:
        return 0
    widest = (columns.max(axis=0) - columns.min(axis=0)).max()
    return (math if widest < _FLOAT_LOGS else scalars).exp(-widest)


def _birkhoff_gap(power: Power) -> Scalar:
    """1 − τ = 2/(√X + 1). Cross ratios ignore a scaling of rows and of columns."""
    columns = _positive_columns(power)
    if columns is None:
        return 0
    columns = columns - columns.max(axis=1, keepdims=True)
    columns -= columns.max(axis=0)
    if columns.min() > -_FLOAT_LOGS:
        return 2 / (math.sqrt(largest_cross_ratio(np.ascontiguousarray(np.exp(columns)))) + 1)
    widest = max(np.ptp(columns[row + 1 :] - columns[row], axis=1).max() for row in range(len(columns) - 1))
    return 2 / (scalars.exp(widest / 2) + 1)


def conservative_bound(
    name: str, powers: Powers, functions: list[Floats], tolerance: Rational, m: int | None, longest: int
) -> Bound:
    """Harris' bound or a sharper form of it, with the best of the Lyapunov `functions`."""

    def search(power: Power) -> Proposal:
        P = np.exp(logs(power))
        P /= P.sum(axis=1, keepdims=True)
        found = (
            search_weighted(P, V, float(tolerance))
            if name == names.WEIGHTED
            else search_harris(P, V, float(tolerance), is_sharp=name == names.HAIRER_MATTINGLY)
            for V in functions
        )
        return min(found, key=lambda proposal: proposal.blocks)

    def blocks(power: Power) -> Scalar:
        count = search(power).blocks
        return math.ceil(count) if count < math.inf else count

    m = m or powers.best_block(blocks, longest, _tries(powers, 24))
    best = search(powers.power(m)) if m else Proposal()
    if not m or best.blocks == math.inf:
        cause = (
            "the coefficient is not under 1"
            if name == names.WEIGHTED
            else "no level set with R > 2b/(1-r) is minorised"
        )
        return Bound(fails=f"{cause} for {_lengths(m, longest)}")
    return Bound(m * math.ceil(best.blocks), m, 1 - exact(best.gap), best.B, best.constants)


def lyapunov_functions(chain: Chain, limit: QSD) -> list[Floats]:
    """Proposals: the mean time to reach the likeliest state, scaled to at most 1, and 0, which is Doeblin's case."""
    zero = np.zeros(len(chain.live))
    if len(zero) == 1:
        return [zero]
    mode = int(np.argmax(limit.log_distribution))
    others = Block(chain, np.delete(chain.live, mode))
    times = Resolvent(Shifted(others, others.leak)).solve(Wide.full(others.size, 1), left=False)
    return [zero, np.insert((times / times.max()).floats(), mode, 0.0)]


def time_step(chain: Chain, limit: QSD, tolerance: Rational) -> Rational:
    """A power of ten in which the true mixing time of a continuous chain has three or four digits."""
    first = power_of_two_below(0.01 / fastest_rate(Block(chain, chain.live)))
    steps = Powers(chain, first, limit).doublings_to(float(tolerance))
    return (10 * ONE) ** int(scalars.floor(scalars.log10(scalar(first * 2**steps) / 200)))


def distance_curve(powers: Powers, last: int) -> tuple[list[int], list[float]]:
    stride = -(-last // _CURVE_POINTS)
    steps, distances, step, power = [0], [powers.distance(None)], powers.power(stride), None
    while steps[-1] < last:
        power = step if power is None else power.times(step)
        steps.append(steps[-1] + stride)
        distances.append(powers.distance(power))
    return steps, distances
