"""The QSD of one walker's step, on meshes that are refined until its lifetime settles."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from yaglom import fast
from yaglom.analysis.kinetic.cells import Mesh, require_bounded_step, step_probabilities
from yaglom.analysis.kinetic.elements import Elements
from yaglom.models.chain import Chain
from yaglom.models.display import Displayed, Table
from yaglom.models.entries import Floats
from yaglom.models.errors import AccuracyError, SizeError
from yaglom.models.expressions import read_positive
from yaglom.models.gas import Gas
from yaglom.models.limits import refuse_above

MAX_STEPS_ACROSS = 100_000
MAX_ENTRIES = 40_000_000
_MOST_STEPS_FOR_CELLS, _MOST_CELLS = 12, 10_000
# Past this, the probabilities that a lifetime rests on are too near the end of the range of floats.
_LONGEST_LIFETIME = 1e230

type Attempts = Iterator[tuple[Mesh, tuple[Floats, float] | None]]


class Level(NamedTuple):
    """A mesh's mean lifetime. It is None if walkers stick in its cells, all but never die, or defeat the solver."""

    cells: tuple[int, int]
    mean_lifetime: float | None


@dataclass(frozen=True, eq=False, repr=False)
class KineticQSD(Displayed):
    """`distribution[i, j]` is the mass of the cell around (mesh.x[i], mesh.v[j]), on the finest of the `levels`.

    Both errors are estimates from refinement, and not bounds. `lifetime_error` is in steps, as `mean_lifetime` is.
    `distribution_error` is for the probabilities P(x <= a, v <= b).
    """

    mesh: Mesh
    distribution: Floats
    mean_lifetime: float
    lifetime_error: float
    distribution_error: float
    levels: tuple[Level, ...]

    @property
    def survival(self) -> float:
        return 1 - 1 / self.mean_lifetime

    @property
    def decay_rate(self) -> float:
        return -math.log1p(-1 / self.mean_lifetime)

    def _footnote(self) -> str:
        return "the discretisation errors are estimates, not bounds"

    def _tables(self) -> list[Table]:
        facts = [
            ["mean_lifetime", f"{self.mean_lifetime:.6g} steps, estimated error {self.lifetime_error:.2g}"],
            ["distribution", f"estimated error {self.distribution_error:.2g} in its distribution function"],
        ]
        rows = [[f"{x} × {v}", f"{life:.6g}" if life else "none"] for (x, v), life in self.levels]
        return [Table([], facts), Table(["cells", "mean lifetime"], rows)]


def kinetic_qsd(gas: Gas, tolerance: Any = 0.01) -> KineticQSD:
    """The QSD and lifetime of one walker under the capped BAOAB step in one dimension, killed outside D.

    Meshes are refined until the estimated relative error of the lifetime is under `tolerance`. If the limit on size
    comes first, this raises `AccuracyError`.
    """
    require_bounded_step(gas)
    wanted = read_positive(tolerance, "tolerance")
    steps = math.ceil(np.ptp(gas.D) / _step_length(gas))
    refuse_above(MAX_STEPS_ACROSS, steps, "steps of typical length across D")
    # Elements converge faster than cells, but less evenly.
    methods = [(_on_cells(gas), 1), (_on_elements(gas), 2)]
    found = []
    for attempts, safety in methods if steps <= _MOST_STEPS_FOR_CELLS else methods[::-1]:
        levels: list[Level] = []
        laws: list[tuple[Mesh, Floats]] = []
        for mesh, solution in attempts:
            shape, (law, lifetime) = (len(mesh.x), len(mesh.v)), solution or (None, None)
            laws = [] if law is None else [*laws[-2:], (mesh, law.reshape(shape))]
            levels.append(Level(shape, lifetime))
            if len(laws) < 3:
                continue
            lifetimes = np.array([level.mean_lifetime for level in levels[-3:]])
            if (error := safety * _estimate(*np.abs(np.diff(lifetimes)))) <= wanted * lifetimes[-1]:
                change = safety * _estimate(_distance(*laws[0], *laws[1]), _distance(*laws[1], *laws[2]))
                return KineticQSD(*laws[-1], float(lifetimes[-1]), error, change, tuple(levels))
        found += [f"{life:.6g}" if life else "none" for _, life in levels[-3:]]
    raise AccuracyError(
        f"the lifetime did not settle to {wanted:g} within the limit on size; the last meshes gave {', '.join(found)}. "
        "The force may be too strong beside the noise"
    )


def _on_cells(gas: Gas) -> Attempts:
    """They start as wide as a step is long, and as high as the noise is strong. In larger ones a walker sticks."""
    across, up = max(8, math.ceil(np.ptp(gas.D) / _step_length(gas))), max(4, math.ceil(gas.v_max / gas.c2))
    if 16 * across * up > _MOST_CELLS:
        return
    while across * up <= _MOST_CELLS:
        mesh = Mesh.of(gas, (across, up))
        yield mesh, _solved(gas, mesh)
        across, up = 2 * across, 2 * up


def _on_elements(gas: Gas) -> Attempts:
    for level in itertools.count():
        elements = Elements.of(gas, _step_length(gas), level)
        if elements.entries > MAX_ENTRIES:
            return
        yield elements.mesh, elements.solve()


def _step_length(gas: Gas) -> float:
    return gas.h * min(gas.v_max, math.sqrt(gas.T))


def _estimate(earlier: float, last: float) -> float:
    """At second order the last change is three times the error. The one before guards against a chance agreement."""
    return float(max(last, earlier / 4))


def _solved(gas: Gas, mesh: Mesh) -> tuple[Floats, float] | None:
    """The slowest QSD on the mesh and its lifetime."""
    chain = Chain.from_probabilities(*step_probabilities(gas, mesh, mesh.points))
    if chain.classes.closed.any() or chain.absorbing.any():
        return None
    try:
        found = fast.qsds(chain, 1)
    except AccuracyError, SizeError:
        return None
    if not found or found[0].mean_lifetime > _LONGEST_LIFETIME:
        return None
    return np.exp(found[0].log_distribution), float(found[0].mean_lifetime)


def _distance(coarse: Mesh, coarse_law: Floats, fine: Mesh, fine_law: Floats) -> float:
    """The largest difference between the two distribution functions, at the corners of the coarse cells."""
    below, fine_below = (np.pad(law, (1, 0)).cumsum(axis=0).cumsum(axis=1) for law in (coarse_law, fine_law))
    corners = tuple(np.meshgrid(coarse.x_edges, coarse.v_edges, indexing="ij"))
    return np.abs(RegularGridInterpolator((fine.x_edges, fine.v_edges), fine_below)(corners) - below).max()
