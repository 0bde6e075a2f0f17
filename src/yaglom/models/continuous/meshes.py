"""What a continuous model provides: finer and finer meshes, each a chain with a way back to the continuum."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.continuous.extrapolation import Scheme
from yaglom.models.entries import Floats, Mask, Time
from yaglom.models.errors import AccuracyError, InputError
from yaglom.models.expressions import read_float
from yaglom.models.fields import Field, spell_point
from yaglom.models.limits import MAX_STATES, refuse_above
from yaglom.models.rationals import brief
lazy from yaglom.models.continuous.results import ContinuousLaw

LEAST_TOLERANCE = 1e-12
_PIECE = 1 << 18


class Measure(NamedTuple):
    """Weights on the rows of `points`. Extrapolation may make some of them negative."""

    points: Floats
    weights: Floats


class Mesh(ABC):
    """A chain whose first states stand at the rows of `points`. Any others are absorbing, and named for an ending.

    A start enters the chain after `delay` steps: 1 where the kernel itself carries it there, and 0 where it is
    interpolated. Functions are compared between meshes at `probes`, which all meshes of a model share. `defect` is a
    relative error that the mesh knows itself to have. A result whose logarithm is under `floor` may have lost entries
    to underflow, and is found again on `widened()`.
    """

    chain: Chain
    points: Floats
    probes: Floats
    width: float
    scheme: Scheme
    delay: int
    can_die: bool = True
    defect: float = 0.0
    floor: float = -np.inf
    # Where branching cancels killing, the rate's error is held against this instead of against the rate.
    rate_scale: float = 0.0
    # No state leads back to itself, other than by a step that stays within its cell.
    is_one_way: bool = False
    # While a finer mesh is cheap, refinement goes on until small probabilities have this relative error.
    small_aim: float = np.inf

    @property
    def size(self) -> int:
        return len(self.points)

    @abstractmethod
    def enter(self, points: Floats) -> Any:
        """A dense or sparse row for each point: its weight on each state of the chain, and last on being killed."""

    @abstractmethod
    def density(self, before: Measure, points: Floats) -> Floats:
        """The density, given survival, `delay` steps after the law `before`. With no delay, that is on this mesh."""

    def carry(self, points: Floats, logs: Floats) -> Floats:
        """The logarithm of `enter(points)` times the vector with these logarithms."""
        top = logs.max(initial=-1e300, where=np.isfinite(logs))
        with np.errstate(divide="ignore", under="ignore"):
            return np.log(np.maximum(self.enter(points) @ np.exp(logs - top), 0)) + top

    def place(self, start: Measure) -> Floats:
        """The weights with which a start enters the chain."""
        return np.asarray(start.weights @ self.enter(start.points))

    def spread(self, law: ContinuousLaw | Any) -> Measure:
        """A result, or a distribution from scipy.stats, as weights on points."""
        if not hasattr(law, "measure"):
            raise InputError("start: a distribution from scipy.stats can start a one-dimensional kernel only")
        return law.measure()

    def resolving(self, law: Measure, before: Measure, function: Field) -> Measure:
        """`law`, which comes `delay` steps after `before`, on points that suit the function."""
        return law

    def atoms(self, before: Measure) -> dict[float, float]:
        """The places that have a probability of their own, beside `density`."""
        return {}

    def cdf(self, before: Measure, points: Floats) -> Floats:
        raise InputError("cdf is for one-dimensional kernels; use expectation")

    def with_starts(self, points: Floats) -> Chain:
        """The chain, with states at these points too if a start there can be worse than at any of its own."""
        return self.chain

    def widened(self) -> Mesh:
        raise AccuracyError(f"the answer rests on probabilities under e^{self.floor:.0f}, which is past the limit")


class Continuum(ABC):
    """A model on a continuous space. Its `tolerance` is relative, and None leaves it to the scheme."""

    dim: int
    time: Time
    tolerance: float | None
    notes: tuple[str, ...] = ()

    @abstractmethod
    def meshes(self, starts: Floats) -> Iterator[Mesh]:
        """Finer and finer meshes that serve these starting points, up to the limit on size."""

    @abstractmethod
    def holds(self, points: Floats) -> Mask:
        """Whether the process can start at each row of `points`."""

    @property
    def branches(self) -> bool:
        return False

    def matrices(self) -> Iterator[Chain]:
        """Finer and finer chains for bounds that hold from every start."""
        if self.time != "discrete":
            raise InputError("block bounds are for kernels; for a diffusion's matrix, give the .chain of a result")
        return (mesh.with_starts(mesh.probes[[0, -1]]) for mesh in self.meshes(np.empty((0, self.dim))))

    def answer(self, question: Callable[..., Any], solve: Any, *given: Any, **named: Any) -> Any:
        """One of `questions`, put to this model. One that has more structure can take a shorter way."""
        return question(solve, self, *given, **named)

    def with_tolerance(self, tolerance: float) -> Self:
        model = copy.copy(self)
        model.tolerance = tolerance
        return model

    def refuse_narrow_qsd(self) -> None:  # noqa: B027
        """Where the shape alone shows that no mesh can resolve the QSD."""

    def over_time(self) -> Continuum:
        """The model as `evolve` should mesh it."""
        return self

    def read_points(self, given: Any, name: str, *, must_hold: bool = True) -> tuple[Floats, tuple[int, ...]]:
        """Rows of coordinates, and the shape that an answer for them has."""
        try:
            array = np.array(read_float(given, name) if isinstance(given, str) else given, dtype=np.float64)
        except TypeError, ValueError:
            raise InputError(f"{name} must be a point or a list of points, not {brief(given)}") from None
        if self.dim > 1 and array.shape[-1:] != (self.dim,):
            raise InputError(f"{name}: a point has {self.dim} coordinates, but the shape given is {array.shape}")
        points = array.reshape(-1, self.dim)
        for point in points[~np.isfinite(points).all(axis=1)][:1]:
            raise InputError(f"{name}: {spell_point(point)} is not a finite point")
        for point in points[~self.holds(points)][:1] if must_hold else ():
            raise InputError(f"{name}: {spell_point(point)} is outside {self!r}")
        return points, array.shape[: -1 if self.dim > 1 else None]


def crossings(lines: Sequence[Floats]) -> Floats:
    """Rows of coordinates, the last axis fastest."""
    refuse_above(MAX_STATES, math.prod(map(len, lines)), "points in a product of meshes")
    return np.column_stack([axis.ravel() for axis in np.meshgrid(*lines, indexing="ij")])


def pieces(points: Floats, width: int) -> list[Floats]:
    """Runs of points whose rows, of this width, take little memory."""
    return np.array_split(points, max(1, min(len(points), len(points) * width // _PIECE)))


def as_matrix(given: Any) -> Any:
    """A continuous kernel's first discretisation. Anything else stays as it is."""
    return next(given.matrices()) if isinstance(given, Continuum) else given


def read_tolerance(tolerance: Any) -> float | None:
    value = None if tolerance is None else read_float(tolerance, "tolerance")
    if value is not None and not LEAST_TOLERANCE <= value < 1:
        raise InputError(f"tolerance must be at least {LEAST_TOLERANCE:g} and under 1, not {brief(tolerance)}")
    return value
