"""A guess at a class's eigenvector that works on any chain: inverse iteration, with shifts that rise to the rate."""

from typing import NamedTuple

from yaglom.oracle.balls import Real, real, working_bits
from yaglom.oracle.blocks import Block, Vector, midpoints, unit
from yaglom.oracle.elimination import Inverse, PivotError
from yaglom.oracle.refinement import ImpreciseError


class Guess(NamedTuple):
    """What `enclose_eigenvector` takes: z is about x times the mean time to reach the pin."""

    x: Vector
    z: Vector
    pin: int


class InverseIteration:
    """Keeps its pin and its best shift, so that the next, higher precision starts where this one stopped."""

    def __init__(self, block: Block, left: bool, pin: int = 0, near: Real | None = None) -> None:
        self.block, self.left, self.pin, self.near = block, left, pin, near

    def guess(self) -> Guess:
        block, unit_error = self.block, Real(2) ** -working_bits()
        noise = (real(max(block.diagonal)) * unit_error * 2**36).mid()
        ceiling = real(min(block.diagonal)).mid()
        lower, upper = (real(min(block.leak)) - noise).mid(), min(ceiling, real(max(block.leak)).mid())
        shift = lower if self.near is None else max(lower, (self.near - noise).mid())
        for _ in range(100 + working_bits()):
            try:
                inverse = Inverse(block.shifted(shift))
            except PivotError:
                if upper - lower < noise:
                    raise
                upper = shift
                shift = _midpoint(lower, upper, ceiling, noise)
                continue
            source, x = self._from_pin(inverse)
            x, low, high = self._iterate(inverse, source, x, unit_error * 2**24)
            meetings = _ratios(source, x)
            if high - low <= low * unit_error * 2**24 and min(meetings) > meetings[self.pin] * 0.75:
                self.near = shift
                later = inverse.solve(x, self.left)
                z = [(a - later[self.pin] / source[self.pin] * b).mid() for a, b in zip(later, source, strict=True)]
                z[self.pin] = Real(0)
                return Guess(x, z, self.pin)
            self.near = lower = max(shift, (shift + low - noise).mid())
            upper = min(upper, (shift + high + noise).mid())
            if low < 4 * noise:
                break
            creeps = 3 * low < upper - lower or ceiling - upper < (ceiling - lower) / 4
            shift = _midpoint(lower, upper, ceiling, noise) if creeps and upper - lower > 64 * noise else lower
        raise ImpreciseError("inverse iteration has not converged")

    def _from_pin(self, inverse: Inverse) -> tuple[Vector, Vector]:
        """One and two steps from the pin, after moving it to where the slowest path from it spends most time."""
        size = self.block.size
        for moves_left in range(4, -1, -1):
            source = inverse.solve(unit(size, self.pin), self.left)
            x = inverse.solve(source, self.left)
            times = _ratios(x, source)
            slowest = max(range(size), key=times.__getitem__)
            if not moves_left or times[slowest] < times[self.pin] * 1.1:
                break
            visits = midpoints(
                [a * b for a, b in zip(source, inverse.solve(unit(size, slowest), not self.left), strict=True)]
            )
            busiest = max(range(size), key=visits.__getitem__)
            if visits[busiest] < 2 * visits[self.pin]:
                break
            self.pin = busiest
        return source, x

    def _iterate(self, inverse: Inverse, before: Vector, x: Vector, enough: Real) -> tuple[Vector, Real, Real]:
        """Go on while each step gains three digits. The rate is then between shift + low and shift + high."""
        previous = Real(10) ** 4
        while True:
            ratios = _ratios(before, x)
            low, high = min(ratios), max(ratios)
            spread = (high / low - 1).mid()
            if not enough < spread < previous / 1000:
                return x, low, high
            before, x, previous = x, inverse.solve(x, self.left), spread


def _ratios(a: Vector, b: Vector) -> Vector:
    return [(x / y).mid() for x, y in zip(a, b, strict=True)]


def _midpoint(lower: Real, upper: Real, ceiling: Real, noise: Real) -> Real:
    """The rate may be many orders nearer than `lower` to the least diagonal entry, so bisect that logarithm."""
    far, close = (ceiling - lower).mid(), max((ceiling - upper).mid(), noise)
    return (ceiling - (far * close).sqrt() if far > 4 * close else (lower + upper) / 2).mid()
