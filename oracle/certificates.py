"""The two inequalities behind every enclosure of a chain. They hold whatever guesses are put into them.

Both use that the inverse of a nonsingular M-matrix M is nonnegative: if |e·M| ≤ k·z·M, then |e| ≤ k·z.
"""

from collections.abc import Sequence

from yaglom.oracle.balls import Real, between, give_or_take
from yaglom.oracle.blocks import Block, Vector
from yaglom.oracle.elimination import Inverse
from yaglom.oracle.refinement import ImpreciseError


def collatz_wielandt(block: Block, x: Sequence[Real], left: bool) -> Real:
    """The decay rate of an irreducible block lies between the least and the greatest (xB)ᵢ/xᵢ, for any x > 0."""
    if not all(value > 0 for value in x):
        raise ImpreciseError("a guess at the eigenvector is not positive")
    ratios = [image / value for image, value in zip(block.image(x, left), x, strict=True)]
    return between(min(ratio.lower() for ratio in ratios), max(ratio.upper() for ratio in ratios))


def enclose_eigenvector(block: Block, x: Sequence[Real], z: Sequence[Real], pin: int, left: bool) -> Vector:
    """Balls around the eigenvector ν that agrees with the guess x at `pin`.

    Off the pin, e = x − ν solves e·(B − θ) = x·(B − θ), and θ is enclosed. If z vanishes at the pin, and z and
    z·(B − θ) are positive elsewhere, then B − θ without the pin is a nonsingular M-matrix: a multiple of z bounds e.
    """
    rate = collatz_wielandt(block, x, left)
    residual, image = block.image(x, left, rate), block.image(z, left, rate)
    others = [place for place in range(block.size) if place != pin]
    if not (z[pin] == 0 and all(z[place] > 0 and image[place] > 0 for place in others)):
        raise ImpreciseError("the eigenvector's certificate fails")
    multiple = max((residual[place] / image[place]).abs_upper() for place in others)
    return [give_or_take(value, multiple * bound) for value, bound in zip(x, z, strict=True)]


def enclose_solution(
    block: Block, shift: Real, inverse: Inverse, b: Sequence[Real], left: bool, support: Sequence[bool] | None = None
) -> Vector:
    """Balls around b·(B − shift)⁻¹ or (B − shift)⁻¹·b, for b ≥ 0 and a shift that is known to be below the decay rate.

    The solution is positive on `support`, by default everywhere, and is known to vanish elsewhere.
    """
    inside = [True] * block.size if support is None else support

    def restricted(vector: Vector) -> Vector:
        return [value if is_inside else Real(0) for value, is_inside in zip(vector, inside, strict=True)]

    x = restricted(inverse.solve(b, left))
    z = restricted(inverse.solve(x, left))
    residual = [wanted - got for wanted, got in zip(b, block.image(x, left, shift), strict=True)]
    image, places = block.image(z, left, shift), [place for place in range(block.size) if inside[place]]
    if not all(image[place] > 0 for place in places):
        raise ImpreciseError("a solution's certificate fails")
    multiple = max((residual[place] / image[place]).abs_upper() for place in places)
    return [give_or_take(value, multiple * bound) for value, bound in zip(x, z, strict=True)]
