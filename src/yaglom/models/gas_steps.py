"""What goes into one step of the gas, and what comes out."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.errors import InputError
from yaglom.models.exact_input import as_array
from yaglom.models.gas import Gas, read_gas, refuse_large_swarm, require_finite
from yaglom.models.rationals import brief

# The diversity companion of a dead walker.
NOBODY = -1
# A capped velocity can be longer than v_max by rounding, in single precision too.
_SPEED_ROUNDING = 1e-6


class Draws(NamedTuple):
    """One step's randomness, a row for each walker: three uniforms on [0, 1), then three standard normal vectors.

    They choose the diversity companion, the cloning companion and whether to clone; then come the jitter, the velocity
    noise and the Euler step's position noise. All are supplied, whether they are used or not.
    """

    u_div: Floats
    u_clone: Floats
    u_gate: Floats
    zeta: Floats
    xi: Floats
    chi: Floats

    @classmethod
    def sample(cls, N: int, d: int, seed: Any = None) -> Self:
        """Drawn in the order of the fields. Pass a NumPy `Generator` as `seed` to go on along one stream."""
        rng = np.random.default_rng(seed)
        return cls(*rng.random((3, N)), *rng.standard_normal((3, N, d)))


class Companions(NamedTuple):
    """Each walker's two companions, by index. A dead walker's diversity companion is -1."""

    diversity: Indices
    clone: Indices


@dataclass(frozen=True, eq=False)
class Cloning:
    """What a step measured and decided, and the swarm (y, w) after cloning. The dead have 0 for each measurement."""

    companions: Companions
    reward: Floats
    distance: Floats
    fitness: Floats
    clone_probability: Floats
    will_clone: Mask
    y: Floats
    w: Floats


@dataclass(frozen=True, eq=False)
class GasStep:
    """The state after a step. A step from the cemetery changes nothing, and its `cloning` is None."""

    x: Floats
    v: Floats
    alive: Mask
    cloning: Cloning | None

    @property
    def is_cemetery(self) -> bool:
        """Whether fewer than two walkers are alive."""
        return bool(np.count_nonzero(self.alive) < 2)


def read_state(gas: Gas, x: Any, v: Any) -> tuple[Floats, Floats]:
    """Copies of the positions and velocities, as floats of shape (N, d)."""
    read_gas(gas)
    x = _floats(x, "x")
    if x.ndim != 2 or len(x) < 2 or not x.shape[1]:
        raise InputError(f"x must have shape (N, d), a row for each of at least 2 walkers, not {x.shape}")
    refuse_large_swarm(*x.shape)
    gas.box(x.shape[1])
    gas.problem(x.shape[1])
    x, v = require_finite(x, "x"), _shaped(v, "v", x.shape)
    if gas.cap != "none":
        speeds = np.hypot.reduce(v, axis=1, initial=0.0)
        for walker in np.flatnonzero(speeds > gas.v_max * (1 + _SPEED_ROUNDING))[:1]:
            raise InputError(f"walker {walker}: the speed {speeds[walker]:.10g} is above v_max = {gas.v_max:.10g}")
    return x, v


def read_draws(draws: Any, N: int, d: int) -> Draws:
    """From `Draws`, or from a mapping with its six names."""
    given = draws._asdict() if isinstance(draws, Draws) else draws
    if not hasattr(given, "keys") or set(given.keys()) != set(Draws._fields):
        raise InputError(f"draws must be Draws, or a mapping with exactly the keys {', '.join(Draws._fields)}")
    uniforms = {name: _shaped(given[name], name, (N,)) for name in Draws._fields[:3]}
    for name, values in uniforms.items():
        for walker in np.flatnonzero((values < 0) | (values >= 1))[:1]:
            raise InputError(f"walker {walker}: {name} must be at least 0 and under 1, not {brief(values[walker])}")
    return Draws(**uniforms, **{name: _shaped(given[name], name, (N, d)) for name in Draws._fields[3:]})


def are_candidates(companions: Indices, alive: Mask) -> Mask:
    """Whether each walker's companion is a living walker other than itself."""
    exists = (companions >= 0) & (companions < len(alive))
    return exists & alive[np.where(exists, companions, 0)] & (companions != np.arange(len(alive)))


def read_companions(companions: Any, alive: Mask) -> Companions:
    """From a pair of index arrays. The diversity companions of the dead are ignored."""
    if not isinstance(companions, tuple | list) or len(companions) != 2:
        raise InputError("companions must be a pair of arrays: for diversity, and for cloning")
    read = []
    for name, given, needed in zip(Companions._fields, companions, (alive, np.ones_like(alive)), strict=True):
        chosen = as_array(given, f"the {name} companions")
        if chosen.shape != alive.shape or chosen.dtype.kind not in "iu":
            raise InputError(f"the {name} companions must be {len(alive)} whole numbers")
        for walker in np.flatnonzero(needed & ~are_candidates(chosen, alive))[:1]:
            raise InputError(f"walker {walker}: its {name} companion {chosen[walker]} is not another living walker")
        read.append(np.where(needed, chosen.astype(np.int64), NOBODY))
    return Companions(*read)


def _floats(given: Any, name: str) -> Floats:
    array = as_array(given, name)
    try:
        return np.array(array, dtype=np.float64, order="C")
    except TypeError, ValueError, OverflowError:
        raise InputError(f"{name} must hold real numbers") from None


def _shaped(given: Any, name: str, shape: tuple[int, ...]) -> Floats:
    values = _floats(given, name)
    if values.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {values.shape}")
    return require_finite(values, name)
