"""The constants of drift and mixing bounds. The oracle fills them with exact numbers, and the fast path with floats."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

# A rational, an algebraic number, a float, or an array of floats for a batch.
type Number = Any


@dataclass(frozen=True, eq=False)
class SwarmMoments:
    """The position and velocity variances, the energy of the mean velocity, and the mean barrier."""

    V_x: Number
    V_v: Number
    E_v: Number
    W_b: Number

    def observable(self, c_V: Number, c_mu: Number, c_B: Number) -> Number:
        """The weighted sum that the chapter calls V_TV."""
        return c_V * (self.V_x + self.V_v) + c_mu * self.E_v + c_B * self.W_b


@dataclass(frozen=True, eq=False)
class ComposedDrift:
    """One full step obeys QV <= MV + b, for a vector V of observables."""

    M: NDArray[Any]
    b: NDArray[Any]


@dataclass(frozen=True, eq=False)
class DriftWeights:
    """Positive weights with wM <= rw."""

    w: NDArray[Any]
    r: Number


@dataclass(frozen=True, eq=False)
class Minorisation:
    """Each row of a set is at least epsilon times the probability eta."""

    epsilon: Number
    eta: NDArray[Any]


@dataclass(frozen=True, eq=False)
class HarrisRate:
    """One step contracts the variation norm with weight 1 + beta V by the factor rho."""

    beta: Number
    rho: Number


@dataclass(frozen=True, eq=False)
class BlockBounds:
    """Each row of the m-step kernel lies between c eta and C eta."""

    m: int
    c: Number
    C: Number
    eta: NDArray[Any]

    @property
    def rho(self) -> Number:
        """The factor by which each block of m steps lowers the bound on total variation."""
        return 1 - self.c / self.C


@dataclass(frozen=True, eq=False)
class MixingSteps:
    """So many steps are enough, by a bound that falls by the factor rho in each block of m."""

    steps: int
    m: int
    rho: Number
