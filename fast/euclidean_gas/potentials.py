"""The built-in potentials and the box's barrier, over many points at once. They are cached, unlike users' functions."""

import math

from yaglom.fast.euclidean_gas.columns import in_place
from yaglom.models.entries import Floats

BUILT_IN = ("flat", "quadratic", "double_well", "rastrigin", "styblinski_tang", "rosenbrock", "ackley")
_FLAT, _QUADRATIC, _DOUBLE_WELL, _RASTRIGIN, _STYBLINSKI_TANG, _ROSENBROCK, _ACKLEY = range(len(BUILT_IN))


@in_place
def built_in_potential(kind: int, points: Floats, d: int, count: int, values: Floats) -> None:
    for i in range(count):
        values[i] = 0.0
    if kind == _ACKLEY:
        for i in range(count):
            radius, dip = _ackley_terms(points, d, i)
            values[i] = -20 * math.expm1(-0.2 * radius) - math.e * math.expm1(-dip)
    for axis in range(d):
        x = points[axis]
        if kind == _QUADRATIC:
            for i in range(count):
                values[i] += x[i] * x[i] / 2
        elif kind == _DOUBLE_WELL:
            for i in range(count):
                values[i] += (x[i] * x[i] - 1) ** 2
        elif kind == _RASTRIGIN:
            for i in range(count):
                values[i] += x[i] * x[i] + 20 * math.sin(math.pi * x[i]) ** 2
        elif kind == _STYBLINSKI_TANG:
            for i in range(count):
                values[i] += x[i] * (x[i] * (x[i] * x[i] - 16) + 5) / 2
        elif kind == _ROSENBROCK and axis + 1 < d:
            for i in range(count):
                values[i] += 100 * (points[axis + 1, i] - x[i] * x[i]) ** 2 + (1 - x[i]) ** 2


@in_place
def built_in_force(kind: int, points: Floats, forces: Floats) -> None:
    d, count = points.shape
    if kind == _ACKLEY:
        for i in range(count):
            radius, dip = _ackley_terms(points, d, i)
            cone, ripple = 4 * math.exp(-0.2 * radius) / (radius + (radius == 0)), 2 * math.pi * math.exp(1 - dip)
            for axis in range(d):
                forces[axis, i] = -(cone * points[axis, i] + ripple * math.sin(2 * math.pi * points[axis, i])) / d
        return
    for axis in range(d):
        x, force = points[axis], forces[axis]
        if kind == _RASTRIGIN:
            for i in range(count):
                force[i] = -2 * x[i] - 20 * math.pi * math.sin(2 * math.pi * x[i])
        elif kind == _ROSENBROCK:
            for i in range(count):
                force[i] = -200 * (x[i] - points[axis - 1, i] ** 2) if axis else 0.0
                if axis + 1 < d:
                    force[i] += 400 * x[i] * (points[axis + 1, i] - x[i] * x[i]) + 2 * (1 - x[i])
        elif kind == _DOUBLE_WELL:
            for i in range(count):
                force[i] = 4 * x[i] * (1 - x[i] * x[i])
        elif kind == _STYBLINSKI_TANG:
            for i in range(count):
                force[i] = x[i] * (16 - 2 * x[i] * x[i]) - 2.5
        else:
            for i in range(count):
                force[i] = -x[i] if kind == _QUADRATIC else 0.0


@in_place
def _ackley_terms(points: Floats, d: int, i: int) -> tuple[float, float]:
    square = dip = 0.0
    for axis in range(d):
        square += points[axis, i] ** 2 / d
        dip += 2 * math.sin(math.pi * points[axis, i]) ** 2 / d
    return math.sqrt(square), dip


@in_place
def box_barrier(x: Floats, count: int, low: float, high: float) -> float:
    """One coordinate's logarithmic barrier, summed over the walkers. Factors are multiplied, to spare logarithms."""
    is_bounded = math.isfinite(low) and math.isfinite(high)
    middle, scale = low / 2 + high / 2, 1 / (high / 2 - low / 2)
    barrier, product = 0.0, 1.0
    for i in range(count):
        under, over = x[i] - low, high - x[i]
        factor = (under * scale) * (over * scale) if is_bounded else min(under, over, 1.0)
        square = ((x[i] - middle) * scale) ** 2 if is_bounded else 1.0
        # At the middle the factor is 1 - square, and would lose the square's digits.
        is_central = square < 1e-4
        barrier += square * (1 + square * (1 / 2 + square * (1 / 3 + square / 4))) if is_central else 0.0
        factor = 1.0 if is_central else factor
        if product * factor < 1e-300:
            barrier, product = barrier - math.log(product) - math.log(factor), 1.0
        else:
            product *= factor
    return barrier - math.log(product)
