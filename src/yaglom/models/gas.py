"""The Euclidean Gas: a problem, and the parameters of the swarm that explores it."""

import math
import numbers
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np

from yaglom.models.entries import Floats, Mask
from yaglom.models.errors import InputError
from yaglom.models.expressions import read_expression, read_float
from yaglom.models.fields import Field, coordinate_names, spell_point
from yaglom.models.limits import refuse_above
from yaglom.models.potentials import POTENTIALS, built_in_name
from yaglom.models.queries import read_count
from yaglom.models.rationals import brief

MAX_DIMENSION = 10_000
MAX_SWARM_COORDINATES = 100_000_000

_RANGES = ("eps_d", "eps_c")
_POSITIVE = (*_RANGES, "eps_dist", "sigma_min", "L", "eta", "p_max", "eps_clone", "h", "v_max")
_CHOICES = {"cap": ("smooth", "hard", "none"), "integrator": ("baoab", "euler")}


@dataclass(frozen=True, kw_only=True, repr=False)
class Gas:
    """A swarm of walkers that clone towards high reward -U, move under the force F, and die outside the box D.

    `D` is one pair (low, high) for all coordinates, or a pair for each. A side may be infinite. `U` is the name of a
    built-in potential, a formula in x, y, z or x1, x2, …, or a function of one point. A function needs its force `F`,
    which is minus its gradient. `stiffness` multiplies both. `N` and `d` size a swarm that is given no start: a state
    sets its own. `d` is 2 unless it is given, or `D` has a pair for each coordinate.
    """

    N: int = 50
    d: int = None  # type: ignore[assignment]
    D: Any = (-2.0, 2.0)
    U: Any = "quadratic"
    F: Any = None
    stiffness: float = 1.0
    lambda_vel: float = 0.0
    lambda_alg: float = 0.0
    eps_d: float = 0.1
    eps_c: float = 0.1
    eps_dist: float = 1e-8
    sigma_min: float = 1e-8
    L: float = 2.0
    eta: float = 0.1
    alpha_fit: float = 1.0
    beta_fit: float = 1.0
    p_max: float = 1.0
    eps_clone: float = 0.01
    sigma_x: float = 0.1
    alpha_rest: float = 0.5
    h: float = 0.01
    gamma: float = 1.0
    T: float = 1.0
    v_max: float = 1.0
    cap: Literal["smooth", "hard", "none"] = "smooth"
    integrator: Literal["baoab", "euler"] = "baoab"
    sigma_pos: float = 0.1
    _problems: dict[int, tuple[Field, Field]] = field(default_factory=dict, init=False, compare=False)

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {name: _read_number(name, getattr(self, name)) for name in NUMBERS}
        checked["D"] = box = _read_box(self.D)
        checked["U"] = built_in_name(self.U) or self.U
        checked["N"] = read_count(self.N, "N")
        checked["d"] = read_count(self.d, "d") if self.d is not None else len(box) if np.ndim(box) == 2 else 2
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        for name, choices in _CHOICES.items():
            if not isinstance(getattr(self, name), str) or getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {brief(getattr(self, name))}")
        if self.N < 2:
            raise InputError("N must be at least 2, since a swarm of fewer is the cemetery")
        refuse_large_swarm(self.N, self.d)
        self.box(self.d)
        _check_problem(self.U, self.F)
        _check_fitness_range(self)

    def __repr__(self) -> str:
        changed = (part for part in fields(self) if part.init and getattr(self, part.name) is not part.default)
        shown = {part.name: brief(getattr(self, part.name)) for part in changed}
        plain = {part.name: brief(2 if part.name == "d" else part.default) for part in fields(self)}
        return f"Gas({', '.join(f'{name}={text}' for name, text in shown.items() if text != plain[name])})"

    @property
    def c1(self) -> float:
        """What friction leaves of a velocity in one BAOAB step."""
        return math.exp(-self.gamma * self.h)

    @property
    def c2(self) -> float:
        """The standard deviation of BAOAB's velocity noise."""
        return math.sqrt(-self.T * math.expm1(-2 * self.gamma * self.h))

    @property
    def sigma_v(self) -> float:
        """The Euler step's velocity noise, per square root of time."""
        return math.sqrt(2 * self.gamma * self.T)

    def D_h_squared(self, d: int) -> float:
        """The bound on a walker's mean squared move in d dimensions. Without a cap it is infinite."""
        noise = self.h * d * self.sigma_pos**2 if self.integrator == "euler" else 0.0
        return math.inf if self.cap == "none" else (self.h * self.v_max) ** 2 + noise

    def box(self, d: int) -> tuple[Floats, Floats]:
        """The low and the high ends of D in d dimensions."""
        sides = np.array(self.D)
        if sides.ndim == 2 and len(sides) != d:
            raise InputError(f"D has {len(sides)} pairs of ends, but d is {d}")
        return np.full(d, sides[..., 0]), np.full(d, sides[..., 1])

    def contains(self, x: Floats) -> Mask:
        """Which rows of x are in D, faces included."""
        low, high = self.box(x.shape[-1])
        return np.asarray(((low <= x) & (x <= high)).all(axis=-1))

    def problem(self, d: int) -> tuple[Field, Field]:
        """U and F in d dimensions, before they are multiplied by `stiffness`."""
        if d not in self._problems:
            self._problems[d] = _read_problem(self.U, self.F, d)
        return self._problems[d]

    def potential(self, x: Floats) -> Floats:
        """U at each row of x. Where it has no value, it is NaN or infinite."""
        return self._scaled(self.problem(x.shape[1])[0], x)

    def force(self, x: Floats) -> Floats:
        """F at each row of x. A value that is not finite is an error that names the row as a walker."""
        return require_finite(self._scaled(self.problem(x.shape[1])[1], x), "the force", at=x)

    def _scaled(self, function: Field, x: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.stiffness * function.unchecked(x)


NUMBERS = tuple(part.name for part in fields(Gas) if part.type is float)


def read_gas(gas: Any) -> Gas:
    if not isinstance(gas, Gas):
        raise InputError(f"expected a Gas, not {type(gas).__name__}")
    return gas


def refuse_large_swarm(N: int, d: int) -> None:
    refuse_above(MAX_DIMENSION, d, "dimensions")
    refuse_above(MAX_SWARM_COORDINATES, N * d, "coordinates (N times d)")


def require_finite(values: Floats, what: str, at: Floats | None = None) -> Floats:
    """`values` has a row for each walker, and `at` the points where they were computed."""
    if not np.isfinite(values).all():
        walker = np.argwhere(~np.isfinite(values))[0, 0]
        where = "" if at is None else f" at {spell_point(at[walker])}"
        raise InputError(f"walker {walker}: {what} is {spell_point(values[walker])}{where}, which is not finite")
    return values


def _read_number(name: str, given: Any) -> float:
    value = read_float(float(given) if isinstance(given, np.floating) else given, name, may_be_infinite=name in _RANGES)
    if name in _POSITIVE and value <= 0:
        raise InputError(f"{name} must be positive, not {brief(given)}")
    if name == "alpha_rest" and not 0 <= value <= 1:
        raise InputError(f"alpha_rest must be from 0 to 1, not {brief(given)}")
    if value < 0 and name != "stiffness":
        raise InputError(f"{name} must be at least 0, not {brief(given)}")
    # The step squares these, and a square that overflows or vanishes would turn into NaN.
    if math.isfinite(value) and (abs(value) > 1e100 or (name in _POSITIVE and value < 1e-100)):
        raise InputError(f"{name} is {brief(given)}, outside the supported sizes of 1e-100 to 1e100")
    return value


def _check_fitness_range(gas: Gas) -> None:
    largest_log = max(abs(math.log10(gas.eta)), abs(math.log10(gas.L + gas.eta)))
    if (gas.alpha_fit + gas.beta_fit) * largest_log > 300:
        raise InputError("alpha_fit + beta_fit is so large for this L and eta that fitness leaves the range of floats")


def _read_box(D: Any) -> tuple[Any, ...]:
    def pair(given: Any, place: str) -> tuple[float, float]:
        if not isinstance(given, list | tuple | np.ndarray) or np.ndim(np.array(given, dtype=object)) != 1:
            raise InputError(f"{place} must be a pair (low, high), not {brief(given)}")
        ends = [read_float(end, place, may_be_infinite=True) for end in given]
        if len(ends) != 2 or not ends[0] < ends[1]:
            raise InputError(f"{place} must be a pair (low, high) with low < high, not {brief(given)}")
        return ends[0], ends[1]

    sides = D.tolist() if isinstance(D, np.ndarray) else D
    if isinstance(sides, list | tuple) and not all(isinstance(side, numbers.Number | str) for side in sides):
        return tuple(pair(side, f"D[{axis}]") for axis, side in enumerate(sides))
    return pair(sides, "D")


def _check_problem(U: Any, F: Any) -> None:
    """What can be told before a state sets the dimension."""
    if built_in_name(U):
        if F is not None:
            raise InputError(f"F is given, but U is the built-in {U}, which has its own force; give U too")
    elif callable(U):
        if F is None:
            raise InputError("U is a function, so give its force F too, or write U as a formula")
    else:
        for name in sorted(read_expression(U, "U").names - {"x", "y", "z"}):
            if not (name[0] == "x" and name[1:].isdigit()):
                raise InputError(
                    f"U: {brief(name)} is not a coordinate (x, y, z or x1, x2, …), "
                    f"nor one of the potentials {', '.join(POTENTIALS)}"
                )


def _read_problem(U: Any, F: Any, d: int) -> tuple[Field, Field]:
    if name := built_in_name(U):
        if name == "rosenbrock" and d < 2:
            raise InputError("U: rosenbrock needs d to be at least 2")
        U, F = POTENTIALS[name]
    potential = Field.read(U, "U", d)
    if F is None and potential.formulas:
        minus = read_expression("-slope", "F")
        F = [minus.given({"slope": potential.formulas[0].partial(axis)}) for axis in coordinate_names(d)]
    return potential, Field.read(F, "F", d, size=d)
