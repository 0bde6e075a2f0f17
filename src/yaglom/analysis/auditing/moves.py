"""Where cloning and motion take each walker, and the law of the noise in them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import product

import numpy as np
from scipy.special import erf

from yaglom.analysis.auditing import scenes
from yaglom.analysis.auditing.claims import Cases, among, both_ways, claim, thinned
from yaglom.analysis.auditing.scenes import Scene
from yaglom.models.entries import Floats, Mask
from yaglom.oracle.euclidean_gas import motion
from yaglom.oracle.euclidean_gas.motion import length

_MOTION = "y w U h gamma T v_max"
_IN_LAW = {"kind": "expectation", "unit": "draws"}
# Noise is read off the states only where it is this many times what rounding may hide.
_CLEAR = 20
# A standard normal vector is longer than sqrt(d) plus this with a chance under exp(-800).
_LONGEST_NORMAL = 40
_KICKS = {
    1: "",
    2: "the kick is twice the specified one",
    0.5: "the kick is half the specified one",
    0: "there is no kick",
    -1: "the kick has the wrong sign",
}


class Motion:
    """The recorded motion beside the specified one, or beside a variant with another kick or uncapped half drifts."""

    def __init__(self, scene: Scene, kick: float = 1, caps_drifts: bool = True) -> None:
        self.s, self.is_baoab = scene, scene.gas.integrator == "baoab"
        self.gas = gas = scene.gas if kick == 1 else replace(scene.gas, stiffness=kick * scene.gas.stiffness)
        self.drifting = gas if caps_drifts else replace(gas, cap="none")
        self.spread = gas.c2 if self.is_baoab else gas.sigma_v * np.sqrt(gas.h)
        self.xi = scene.step.draws.get("xi", None if self.spread else np.zeros_like(scene.x))

    @cached_property
    def p1(self) -> Floats:
        return motion.half_kick(self.gas, self.s.w, self.s.y)

    @cached_property
    def mean_momentum(self) -> Floats:
        """What the last cap would be given without noise. BAOAB's second kick is at the recorded position."""
        if self.is_baoab:
            return motion.half_kick(self.gas, self.gas.c1 * self.p1, self.s.after.x)
        return motion.euler_momentum(self.gas, self.s.y, self.s.w, np.zeros_like(self.s.w))

    @cached_property
    def slack(self) -> Floats:
        """Of a momentum, noise apart."""
        s, gas = self.s, self.gas
        slack = (1 + gas.gamma * gas.h * (not self.is_baoab)) * s.collision_slack + s.velocity_slack(s.w)
        for x in (s.y, s.after.x)[: 1 + self.is_baoab]:
            force, nudged = gas.force(x), gas.force(x + s.position_slack(x)[:, None])
            slack += gas.h * (s.rounding.relative * length(force) + length(nudged - force))
        return slack

    @cached_property
    def implied_noise(self) -> tuple[Floats, Floats]:
        """The term in xi that leads to the recorded velocity, and how much the inverse of the cap magnifies errors."""
        v, gas = self.s.after.v, self.gas
        room = np.ones(len(v)) if gas.cap == "none" else 1 - (length(v) + self.s.velocity_slack(v)) / gas.v_max
        magnified = np.where(room > 0, np.maximum(room, 1e-100) ** -2.0 if gas.cap == "smooth" else 1, np.inf)
        return motion.uncap(gas, np.where(room[:, None] > 0, v, 0)) - self.mean_momentum, magnified

    def _given_noise(self, xi: Floats) -> tuple[Floats, Floats]:
        return self.spread * xi, self.slack + self.s.rounding.relative * self.spread * (1 + length(xi))

    def wrong_velocities(self) -> Mask:
        if self.xi is None:
            return ~self.s.everybody
        noise, slack = self._given_noise(self.xi)
        return length(motion.cap(self.gas, self.mean_momentum + noise) - self.s.after.v) > slack

    def wrong_positions(self) -> Cases:
        """Under BAOAB. One noise drives both coordinates, so without xi the velocity still fixes the position."""
        s = self.s
        if self.xi is None:
            noise, magnified = self.implied_noise
            slack = self.slack + magnified * (s.velocity_slack(s.after.v) + np.finfo(float).tiny)
        else:
            noise, slack = self._given_noise(self.xi)
        x = motion.half_drift(
            self.drifting, motion.half_drift(self.drifting, s.y, self.p1), self.gas.c1 * self.p1 + noise
        )
        return among(np.isfinite(slack), length(x - s.after.x) > s.position_slack(s.y) + self.gas.h * slack)


_motion = lru_cache(maxsize=1)(Motion)


def diagnosis(faulty: Sequence[Scene]) -> str | None:
    """A common mistake that accounts for all the motion in these steps, if there is one."""

    def fits(variant: Motion) -> bool:
        return not (variant.wrong_velocities().any() or (variant.is_baoab and variant.wrong_positions().failed.any()))

    faulty = [scene for scene in faulty if scene.can(_MOTION)]
    for kick, caps_drifts in product(_KICKS, (True, False)):
        if all(fits(Motion(scene, kick, caps_drifts)) for scene in faulty):
            mistakes = filter(None, [_KICKS[kick], "" if caps_drifts else "the half drifts are not capped"])
            said = " and ".join(mistakes)
            return f"{said}: that fits every move of the first {len(faulty)} faulty steps" if said else None
    return None


def _normal_scores(z: Floats) -> Floats:
    """For a standard normal both are uniform on [-1, 1]. One moves with its mean, and the other with its scale."""
    centred = erf(z.ravel() / np.sqrt(2))
    return both_ways(centred, 2 * np.abs(centred) - 1)


@claim("step-jitter", "rule", "a walker that does not clone stays where it is", "recorded.after_cloning will_clone")
def stays(s: Scene) -> Cases:
    return among(~s.will_clone, length(s.y - s.x) > s.position_slack(s.x))


_JITTER = "companions_clone will_clone sigma_x"


@claim("step-jitter", "rule", "a cloner lands at its companion plus sigma_x zeta", f"recorded.after_cloning {_JITTER}")
def lands(s: Scene) -> Cases | tuple[str]:
    if s.gas.sigma_x and not s.can("draws.zeta"):
        return ("draws.zeta",)
    slack = s.position_slack(s.y) + s.position_slack(s.x[s.companions_clone]) + s.rounding.relative * s.gas.sigma_x
    return among(s.will_clone, length(s.y - s.expected_y) > slack)


@claim("step-jitter", "rule", "the jitter is normal with deviation sigma_x", f"y {_JITTER}", **_IN_LAW)
def jitter_in_law(s: Scene) -> Floats:
    donors = s.x[s.companions_clone]
    clear = s.will_clone & (s.gas.sigma_x > _CLEAR * s.position_slack(donors))
    return _normal_scores((s.y - donors)[clear] / s.gas.sigma_x)


@claim("step-collision", "rule", "groups collide, the last one winning", f"recorded.after_cloning {scenes.VELOCITIES}")
def collision(s: Scene) -> Cases:
    return among(s.everybody, length(s.w - s.expected_w) > s.collision_slack)


@claim("step-kick", "rule", "the new velocity follows from force, friction, noise and cap", _MOTION)
def kick(s: Scene) -> Cases | tuple[str]:
    return ("draws.xi",) if _motion(s).xi is None else among(s.everybody, _motion(s).wrong_velocities())


@claim("step-drift", "rule", "the new position follows from the velocities", "y h")
def drift(s: Scene) -> Cases | tuple[str, ...]:
    if s.gas.integrator == "baoab":
        return s.lacks(_MOTION.split()) or _motion(s).wrong_positions()
    if lacking := s.lacks(["sigma_pos", "draws.chi"][: 1 + bool(s.gas.sigma_pos)]):
        return lacking
    chi = s.step.draws.get("chi", np.zeros_like(s.y))
    slack = s.position_slack(s.y) + s.position_slack(s.after.x) + s.gas.h * s.velocity_slack(s.after.v)
    slack += s.rounding.relative * s.gas.sigma_pos * np.sqrt(s.gas.h)
    return among(s.everybody, length(motion.euler_drift(s.gas, s.y, s.after.v, chi) - s.after.x) > slack)


@claim(
    "step-drift",
    "rule",
    "a walker ends within reach of where it was, or of a possible donor",
    "h v_max sigma_x",
    is_optional=True,
)
def within_reach(s: Scene) -> Cases | tuple[str, ...]:
    """What can be said of a move when nothing tells who cloned."""
    gas, is_euler = s.gas, s.gas.integrator == "euler"
    if s.y is not None or gas.cap == "none" or (is_euler and not s.can("sigma_pos")):
        return ()
    longest = np.sqrt(gas.d) + _LONGEST_NORMAL
    reach = gas.h * gas.v_max * (1 + s.rounding.relative) + 2 * s.position_slack(s.after.x)
    reach += is_euler * longest * gas.sigma_pos * np.sqrt(gas.h)
    is_near = length(s.after.x - s.x) <= reach
    far = thinned(np.flatnonzero(~is_near), s.x.size, s.step.number)
    failed = np.zeros_like(is_near)
    failed[far] = length(s.after.x[far, None] - s.x).min(axis=1) > reach[far] + longest * gas.sigma_x
    return among(is_near | np.isin(np.arange(gas.N), far), failed)


@claim("step-noise", "rule", "the velocity noise is standard normal", "", **_IN_LAW)
def velocity_noise(s: Scene) -> Floats | tuple[str, ...]:
    if s.can("draws.xi"):
        return _normal_scores(s.step.draws["xi"][: None if s.gas.c2 else 0])
    # The hard cap hides large noise, and the rest alone is not normal.
    if s.gas.cap == "hard" or not s.can(_MOTION):
        return ("draws.xi",)
    moved = _motion(s)
    speed = length(moved.mean_momentum) + 3 * moved.spread
    clear = moved.spread > _CLEAR * moved.slack * ((1 + speed / s.gas.v_max) ** 2 if s.gas.cap == "smooth" else 1)
    return _normal_scores(moved.implied_noise[0][clear] / moved.spread)


@claim("step-noise", "rule", "the Euler step's position noise is standard normal", "", **_IN_LAW)
def position_noise(s: Scene) -> Floats | tuple[str, ...]:
    if s.gas.integrator == "baoab":
        return _normal_scores(np.zeros(0))
    if lacking := s.lacks(["y", "h", "sigma_pos"]):
        return lacking
    spread = s.gas.sigma_pos * np.sqrt(s.gas.h)
    clear = spread > _CLEAR * (s.position_slack(s.y) + s.gas.h * s.velocity_slack(s.after.v))
    return _normal_scores((s.after.x - s.y - s.gas.h * s.after.v)[clear] / spread)


CLAIMS = (stays, lands, jitter_in_law, collision, kick, drift, within_reach, velocity_noise, position_noise)
