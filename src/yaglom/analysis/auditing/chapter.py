"""The chapter's statements that a single run can bear on."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from yaglom.analysis.auditing import scenes
from yaglom.analysis.auditing.claims import Cases, among, claim, mean_at_most, whole_step
from yaglom.analysis.auditing.scenes import Scene
from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.gas import Gas
from yaglom.oracle.chapter.swarms import mean_energy, variance
from yaglom.oracle.euclidean_gas.motion import length

CAPPED = "lem-convergence-capped-displacement"
MOMENT = "cor-convergence-displacement-moment"
RESTITUTION = "prop-restitution-friction-coupling"
POSITION = "prop-position-rate-explicit"
INPUTS = "prop-complete-drift-summary"
_MEAN = {"kind": "expectation", "unit": "steps"}


def _uncapped(gas: Gas) -> str | None:
    return "there is no cap" if gas.cap == "none" else None


def _unbounded_moves(gas: Gas) -> str | None:
    is_noisy = gas.integrator == "euler" and gas.sigma_pos
    return _uncapped(gas) or ("position noise makes the Euler step unbounded" if is_noisy else None)


def _unbounded_box(gas: Gas) -> str | None:
    return None if np.isfinite(gas.D).all() else "the box is unbounded"


def _unbounded_swarm(gas: Gas) -> str | None:
    return _uncapped(gas) or _unbounded_box(gas)


def _variance(z: Floats, alive: Mask) -> float:
    return float(variance(z, alive))


def _movers(s: Scene) -> Mask:
    """Those that the trace has alive after cloning, which should be all. A clone is alive wherever it lands."""
    swarm = s.step.after_cloning
    return s.everybody if swarm is None or swarm.alive is None else swarm.alive | (swarm.x != s.x).any(axis=1)


def _moved_variance_bound(V_x: float, move: float) -> float:
    """(1 + theta) V_x + (1 + 1/theta) move^2, at the best theta."""
    return (math.sqrt(V_x) + move) ** 2


def _move_slack(s: Scene, y: Floats) -> Floats:
    return s.position_slack(y) + s.rounding.relative * s.gas.h * s.gas.v_max


@claim(
    CAPPED,
    "hypothesis",
    "a survivor moves at most h v_max",
    "alive_after h v_max",
    unit="surviving moves",
    excluded=_unbounded_moves,
)
def short_moves(s: Scene) -> Cases | tuple[str]:
    if s.y is None and s.will_clone is None:
        return ("y",)
    y, placed = (s.x, ~s.will_clone) if s.y is None else (s.y, s.everybody)
    moves, limit = length(s.after.x - y), s.gas.h * s.gas.v_max
    return among(s.alive_after & placed, moves > limit + _move_slack(s, y), moves / limit)


@claim(CAPPED, "hypothesis", "a survivor's speed is at most v_max", "alive_after v_max", excluded=_uncapped)
def low_speeds(s: Scene) -> Cases:
    speeds = length(s.after.v)
    return among(s.alive_after, speeds > s.gas.v_max * (1 + s.rounding.relative), speeds / s.gas.v_max)


@claim(CAPPED, "hypothesis", "motion revives nobody", "alive_after", excluded=_uncapped)
def no_revival(s: Scene) -> Cases:
    return among(~_movers(s), s.alive_after)


@claim(
    CAPPED,
    "conclusion",
    "V_x' <= (sqrt(V_x) + h v_max)^2",
    "y alive_after h v_max",
    unit="steps",
    excluded=_unbounded_moves,
)
def position_variance(s: Scene) -> Cases:
    move = s.gas.h * s.gas.v_max + 2 * _move_slack(s, s.y).max()
    return whole_step(_variance(s.after.x, s.alive_after) > _moved_variance_bound(_variance(s.y, _movers(s)), move))


@claim(CAPPED, "conclusion", "V_v', E_v' <= v_max^2", "alive_after v_max", unit="steps", excluded=_uncapped)
def velocity_moments(s: Scene) -> Cases:
    largest = max(_variance(s.after.v, s.alive_after), float(mean_energy(s.after.v, s.alive_after)))
    return whole_step(largest > (s.gas.v_max * (1 + 2 * s.rounding.relative)) ** 2)


def _root_mean_square_move(s: Scene) -> float:
    return math.sqrt(s.gas.D_h_squared(s.gas.d)) + s.rounding.relative * s.rounding.position


def _lacks_noise(s: Scene) -> tuple[str, ...]:
    return s.lacks(["sigma_pos"] * (s.gas.integrator == "euler"))


@claim(MOMENT, "hypothesis", "the mean squared move is at most D_h^2", "y h v_max", excluded=_uncapped, **_MEAN)
def mean_square_move(s: Scene) -> Floats | tuple[str, ...]:
    square = (length(s.after.x - s.y)[_movers(s)] ** 2).sum() / s.gas.N
    return _lacks_noise(s) or mean_at_most(square, _root_mean_square_move(s) ** 2)


@claim(MOMENT, "conclusion", "P_K V_x <= (sqrt(V_x) + D_h)^2", "y alive_after h v_max", excluded=_uncapped, **_MEAN)
def mean_position_variance(s: Scene) -> Floats | tuple[str, ...]:
    bound = _moved_variance_bound(_variance(s.y, _movers(s)), _root_mean_square_move(s))
    return _lacks_noise(s) or mean_at_most(_variance(s.after.x, s.alive_after), bound)


def _cloning_source(s: Scene) -> float:
    """Each position after cloning is a point of the box, plus centred noise or none."""
    (low, high), gas = s.gas.box(s.gas.d), s.gas
    return (((high - low) ** 2).sum() / 4 + (1 - 1 / gas.N) * gas.d * gas.sigma_x**2) * (1 + s.rounding.relative)


@claim(
    POSITION,
    "hypothesis",
    "P_C V_x <= b = rho^2 + (1 - 1/N) d sigma_x^2",
    "y D sigma_x",
    excluded=_unbounded_box,
    **_MEAN,
)
def cloned_variance(s: Scene) -> Floats:
    return mean_at_most(_variance(s.y, s.everybody), _cloning_source(s))


@claim(POSITION, "conclusion", "Q V_x <= (sqrt(b) + D_h)^2", "D sigma_x h v_max", excluded=_unbounded_swarm, **_MEAN)
def stepped_variance(s: Scene) -> Floats | tuple[str, ...]:
    bound = _moved_variance_bound(_cloning_source(s), _root_mean_square_move(s))
    return _lacks_noise(s) or mean_at_most(_variance(s.after.x, s.alive_after), bound)


@claim(INPUTS, "hypothesis", "cloning raises no speed above the largest", "w")
def cloned_speeds(s: Scene) -> Cases:
    return among(s.everybody, length(s.w) > length(s.v).max() + s.collision_slack)


def _no_barrier_bound(gas: Gas) -> str | None:
    return _unbounded_box(gas) or (None if gas.sigma_x else "the barrier's bound needs jitter")


@claim(INPUTS, "hypothesis", "P_C W_b <= W_b + M", "y D sigma_x", excluded=_no_barrier_bound, **_MEAN)
def cloned_barrier(s: Scene) -> Floats:
    """The barrier is the sum of -log(1 - u^2) over coordinates u scaled to [-1, 1]. Each term has mean 2 - 2 log 2."""
    (low, high), gas = s.gas.box(s.gas.d), s.gas

    def W_b(x: Floats) -> float:
        squares = ((2 * x[gas.contains(x)] - low - high) / (high - low)) ** 2
        return -np.log1p(-np.minimum(squares, 1 - 2.0**-53)).sum() / gas.N

    log_peak_times_volume = np.log((high - low) / (math.sqrt(2 * math.pi) * gas.sigma_x)).sum()
    M = math.exp(np.clip(log_peak_times_volume, -600, 600)) * gas.d * (2 - 2 * math.log(2))
    return mean_at_most(W_b(s.y), W_b(s.x) * (1 + s.rounding.relative) + M)


_COLLISIONS = f"recorded.after_cloning {scenes.VELOCITIES}"


class Collisions(NamedTuple):
    """The walkers that break the rule for one group, in groups that overlap and in those that do not."""

    overlapping: Indices
    isolated: Indices
    relative_energy: float


@lru_cache(maxsize=1)
def _collisions(s: Scene) -> Collisions:
    members = np.concatenate([np.zeros(0, dtype=int), *s.groups])
    sizes = np.array([len(group) for group in s.groups], dtype=int)
    starts, is_shared = np.cumsum(sizes) - sizes, np.bincount(members, minlength=s.gas.N) > 1
    means = np.repeat(np.add.reduceat(s.v[members], starts) / sizes[:, None], sizes, axis=0)
    relative = s.v[members] - means
    is_astray = length(s.w[members] - means - s.gas.alpha_rest * relative) > s.collision_slack
    # Even where both its groups agree on it, the change of a shared walker is counted in each and made once.
    is_astray |= (is_shared & (length(s.w - s.v) > s.collision_slack))[members]
    overlaps = np.repeat(np.logical_or.reduceat(is_shared[members], starts), sizes)
    return Collisions(members[is_astray & overlaps], members[is_astray & ~overlaps], (relative**2).sum())


def _any_of(walkers: Indices) -> Cases:
    return whole_step(len(walkers), int(walkers.min()) if len(walkers) else None)


@claim(
    RESTITUTION, "hypothesis", "groups that change velocities do not overlap", _COLLISIONS, unit="steps", may_fail=True
)
def no_overlap(s: Scene) -> Cases:
    return _any_of(_collisions(s).overlapping)


@claim(RESTITUTION, "hypothesis", "each isolated group follows the collision rule", _COLLISIONS, unit="steps")
def isolated_groups(s: Scene) -> Cases:
    return _any_of(_collisions(s).isolated)


@claim(RESTITUTION, "conclusion", "collisions keep the total momentum", _COLLISIONS, unit="steps")
def momentum(s: Scene) -> Cases:
    return whole_step(length((s.w - s.v).sum(axis=0)) > 3 * s.gas.N * s.collision_slack)


@claim(RESTITUTION, "conclusion", "relative energy shrinks by alpha_rest^2", _COLLISIONS, unit="steps")
def energy(s: Scene) -> Cases:
    error = (s.w**2).sum() - (s.v**2).sum() + (1 - s.gas.alpha_rest**2) * _collisions(s).relative_energy
    return whole_step(abs(error) > s.collision_slack * (length(s.v) + length(s.w) + s.collision_slack).sum() * 6)


CLAIMS = (
    short_moves,
    low_speeds,
    no_revival,
    position_variance,
    velocity_moments,
    mean_square_move,
    mean_position_variance,
    no_overlap,
    isolated_groups,
    momentum,
    energy,
    cloned_variance,
    stepped_variance,
    cloned_speeds,
    cloned_barrier,
)
