"""The built-in potentials U and their forces -grad U.

Each takes one point, an array of length d. They use only loops over coordinates and NumPy's elementwise functions, so
numba can compile them, and they also work on a (d, n) array of n points.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from yaglom.models.entries import Floats


class Potential(NamedTuple):
    U: Callable[[Floats], Any]
    F: Callable[[Floats], Floats]


def flat(x: Floats) -> Any:
    return 0.0 * np.abs(x[0])


def flat_force(x: Floats) -> Floats:
    return np.zeros_like(x)


def quadratic(x: Floats) -> Any:
    total = 0.0
    for coordinate in x:
        total += coordinate**2 / 2
    return total


def quadratic_force(x: Floats) -> Floats:
    return -x


def double_well(x: Floats) -> Any:
    total = 0.0
    for coordinate in x:
        total += (coordinate**2 - 1) ** 2
    return total


def double_well_force(x: Floats) -> Floats:
    return 4 * x * (1 - x**2)


def rastrigin(x: Floats) -> Any:
    total = 0.0
    for coordinate in x:
        # 10 - 10 cos(2 pi x), without cancellation at the minimum.
        total += coordinate**2 + 20 * np.sin(np.pi * coordinate) ** 2
    return total


def rastrigin_force(x: Floats) -> Floats:
    return -2 * x - 20 * np.pi * np.sin(2 * np.pi * x)


def rosenbrock(x: Floats) -> Any:
    total = 0.0
    for axis in range(len(x) - 1):
        total += 100 * (x[axis + 1] - x[axis] ** 2) ** 2 + (1 - x[axis]) ** 2
    return total


def rosenbrock_force(x: Floats) -> Floats:
    force = np.zeros_like(x)
    for axis in range(len(x) - 1):
        gap = x[axis + 1] - x[axis] ** 2
        force[axis] += 400 * x[axis] * gap + 2 * (1 - x[axis])
        force[axis + 1] -= 200 * gap
    return force


def ackley(x: Floats) -> Any:
    square, dip = 0.0, 0.0
    for coordinate in x:
        square += coordinate**2 / len(x)
        dip += 2 * np.sin(np.pi * coordinate) ** 2 / len(x)
    return -20 * np.expm1(-0.2 * np.sqrt(square)) - np.e * np.expm1(-dip)


def ackley_force(x: Floats) -> Floats:
    """Zero at the origin, where the potential has the tip of a cone."""
    square, cosine = 0.0, 0.0
    for coordinate in x:
        square += coordinate**2 / len(x)
        cosine += np.cos(2 * np.pi * coordinate) / len(x)
    radius = np.sqrt(square)
    cone = 4 * np.exp(-0.2 * radius) * x / (radius + (radius == 0))
    return -(cone + 2 * np.pi * np.exp(cosine) * np.sin(2 * np.pi * x)) / len(x)


def styblinski_tang(x: Floats) -> Any:
    total = 0.0
    for coordinate in x:
        total += (coordinate**4 - 16 * coordinate**2 + 5 * coordinate) / 2
    return total


def styblinski_tang_force(x: Floats) -> Floats:
    return -2 * x**3 + 16 * x - 2.5


POTENTIALS = {
    "quadratic": Potential(quadratic, quadratic_force),
    "flat": Potential(flat, flat_force),
    "double_well": Potential(double_well, double_well_force),
    "rastrigin": Potential(rastrigin, rastrigin_force),
    "rosenbrock": Potential(rosenbrock, rosenbrock_force),
    "ackley": Potential(ackley, ackley_force),
    "styblinski_tang": Potential(styblinski_tang, styblinski_tang_force),
}


def built_in_name(given: Any) -> str | None:
    """The key that `given` spells, in any case and with any separator."""
    name = given.strip().lower().replace("-", "_").replace(" ", "_") if isinstance(given, str) else None
    return name if name in POTENTIALS else None
