"""The principal eigenvalue and vector of one communicating class."""

from dataclasses import dataclass

from yaglom.fast import krylov
from yaglom.fast.arithmetic import ROUNDOFF
from yaglom.fast.blocks import Block
from yaglom.fast.newton import principal_by_newton
from yaglom.fast.residuals import exact_image
from yaglom.fast.resolvents import Resolvent, Shifted
from yaglom.fast.shifts import Eigenvector, ShiftSearch
from yaglom.fast.sparse_products import product_budget
from yaglom.fast.wide import Scalar, Wide, scalars
from yaglom.models.ties import uniform_leak

_WANTED = 1e-11


@dataclass(frozen=True)
class Principal:
    """A class's own QSD, as if leaving the class were death.

    `decay` is the rate, or in discrete time the probability of dying in one step, and `survival` is then the rest.
    `rate_error` is absolute. `slack` is the part of the vector's error that a solve scaled by it inherits.
    """

    law: Wide
    error: float
    decay: Scalar
    survival: Scalar
    rate_error: Scalar
    slack: float


def principal(block: Block) -> Principal:
    estimate, slack = principal_vector(block, left=True)
    law = estimate.vector.normalised()
    decay = (law * block.leak).sum()
    survival = (law * (block.stay + block.inside)).sum() if block.chain.is_discrete else scalars.inf
    rate = min(decay, survival)
    rate_error = min(estimate.rate_error, min(estimate.error, 1e300) * rate) + 4 * ROUNDOFF * rate
    return Principal(law, estimate.error, decay, survival, rate_error, slack)


def principal_vector(block: Block, left: bool) -> tuple[Eigenvector, float]:
    """The left or right vector, and its slack."""
    least, most = block.leak.extremes()
    is_uniform = not most or (most - least <= 1e-12 * most and uniform_leak(block.chain, block.members) is not None)
    if block.size == 1 or (is_uniform and not left):
        return Eigenvector(Wide.full(block.size, 1), 0.0, scalars.zero), 0.0
    found = krylov.principal_by_products(block, left) if krylov.suits(block) else None
    if found:
        return Eigenvector(*found, scalars.inf), found[1]
    if (budget := product_budget(block)) and (estimate := principal_by_newton(block, left, budget)):
        return estimate, estimate.error
    if not is_uniform:
        return ShiftSearch(block, left).run(), 0.0
    stationary = _occupation_between_returns(block)
    return (stationary if stationary.error < _WANTED else ShiftSearch(block, left).run(stationary)), 0.0


def _occupation_between_returns(block: Block) -> Eigenvector:
    """Start at one state and die only there: the time spent in each state is a multiple of the stationary law."""
    pin = Wide.unit(block.size, block.size // 2)
    resolvent = Resolvent(Shifted(block, pin * block.inside))
    times, error = resolvent.solve(pin, left=True), ROUNDOFF * block.depth
    if error >= _WANTED and not block.leak.positive.any():
        error = 4 * ROUNDOFF + error * resolvent.refine(times, exact_image(block, times, True, 0) * -1, left=True)
    return Eigenvector(times, error, scalars.zero)
