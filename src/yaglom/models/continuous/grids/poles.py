"""Rates for a drift that is infinite on the boundary, as in Bessel's, Feller's and Wright and Fisher's diffusions.

The mean of such a drift along the last arm is infinite whether or not the boundary can be reached. What decides is the
scale function: the integral along the arm of e^(−Φ), where Φ is the integral of drift / diffusivity.
"""

import functools
from collections.abc import Callable

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from yaglom.models.entries import Floats

_ORDER = 8
# The last arm is cut in halves this many times. What is left of it is taken to follow a power.
_HALVINGS = 20
_LEAST_POWER = 1e-4


class Slopes:
    """Φ′ on arms that go from `points` along an axis to `ends`, per length of arm."""

    def __init__(self, pull: Callable[[Floats], Floats], points: Floats, axis: int, ends: Floats) -> None:
        self.pull, self.points, self.axis, self.ends = pull, points, axis, ends

    def at(self, left: float) -> Floats:
        """Where this share of each arm is left."""
        spots, steps = self.points.copy(), self.ends - self.points[:, self.axis]
        spots[:, self.axis] = self.ends - left * steps
        return self.pull(spots) * steps

    def have_pole(self) -> bool:
        far, near = np.abs(self.at(1e-2)), np.abs(self.at(1e-4))
        return bool(((near > 30 * far) & (near > 1e-2)).any())

    def log_scale(self, to_boundary: bool) -> Floats:
        """The logarithm of the mean of e^(−Φ) along each arm. It is ∞ for a boundary that is never reached."""
        cuts = 0.5 ** np.arange(_HALVINGS + 1) if to_boundary else np.array([1.0, 0.0])
        (nodes, weights, partial), climbed, logs = _rule(), np.zeros(len(self.points)), []
        for left, width in zip(cuts[:-1], -np.diff(cuts), strict=True):
            rises = width * np.array([self.at(left - width * node) for node in nodes])
            logs.append(special.logsumexp(-climbed - partial @ rises, axis=0, b=width * weights[:, None]))
            climbed = climbed + weights @ rises
        if to_boundary:
            powers = 1 + self.at(cuts[-1]) * cuts[-1]
            rest = np.log(cuts[-1] / powers.clip(_LEAST_POWER)) - climbed
            logs.append(np.where(powers > _LEAST_POWER, rest, np.inf))
        return np.logaddexp.reduce(logs)


@functools.cache
def _rule() -> tuple[Floats, Floats, Floats]:
    """Gauss's nodes and weights on (0, 1), and a row of weights for the integral up to each node."""
    nodes, weights = legendre.leggauss(_ORDER)
    integrals = legendre.legint(np.linalg.inv(legendre.legvander(nodes, _ORDER - 1)), lbnd=-1)
    return (nodes + 1) / 2, weights / 2, legendre.legvander(nodes, _ORDER) @ integrals / 2
