"""One recorded step, with what the definition of the step fills in where the trace is silent."""

from functools import cached_property
from itertools import filterfalse
from typing import Any

import numpy as np

from yaglom.analysis.auditing.rounding import DOUBLE, Rounding
from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.gas import require_finite
from yaglom.models.gas_steps import NOBODY, Companions
from yaglom.models.traces import RecordedStep, Trace
from yaglom.oracle.chapter.swarms import is_cemetery
from yaglom.oracle.euclidean_gas import cloning
from yaglom.oracle.euclidean_gas.motion import length

# What each stage is computed from.
REWARD = "alive U"
DISTANCE = "alive companions_diversity eps_dist"
FITNESS = "alive reward distance sigma_min L eta alpha_fit beta_fit"
PROBABILITY = "alive fitness companions_clone p_max eps_clone"
POSITIONS = "companions_clone will_clone sigma_x draws.zeta"
VELOCITIES = "companions_clone will_clone alpha_rest"
# In coarser numbers, a choice that is replayed from its uniform could come out the other way.
_FINE_ENOUGH_TO_REPLAY = 1e-9
# The share of a slack that writing one number down can take. The rest is for arithmetic.
_LAST_DIGIT = 1 / 20


class Scene:
    """Each stage is as recorded, so that one fault is reported once. If not, it is worked out, or else it is None.

    A `slack` is how far rounding can move a stage's values.
    """

    def __init__(self, trace: Trace, step: RecordedStep, previous: RecordedStep | None, rounding: Rounding) -> None:
        self.gas, self._known, self.step, self.rounding = trace.gas, trace.known, step, rounding
        self.x, self.v, self.after = step.before.x, step.before.v, step.after_kinetic
        self.previous_step = previous if previous and previous.number + 1 == step.number else None
        self.everybody = np.ones(len(self.x), dtype=bool)

    def lacks(self, needs: Any) -> tuple[str, ...]:
        """Of some parameters, draws, stages and, after "recorded.", fields of the trace, those that are not to hand."""
        return tuple(filterfalse(self._has, needs))

    def _has(self, need: str) -> bool:
        owner, _, name = need.rpartition(".")
        if owner:
            return name in self.step.draws if owner == "draws" else getattr(self.step, name) is not None
        return name in self._known if hasattr(self.gas, name) else getattr(self, name) is not None

    def can(self, needs: str) -> bool:
        return all(map(self._has, needs.split()))

    def position_slack(self, x: Floats) -> Floats:
        return self.rounding.relative * (self.rounding.position + length(x))

    def velocity_slack(self, v: Floats) -> Floats:
        return self.rounding.relative * (self.rounding.velocity + length(v))

    def depth(self, x: Floats) -> Floats:
        """How far each point is inside the box. Outside, it is negative."""
        low, high = self.gas.box(self.gas.d)
        return np.minimum(x - low, high - x).min(axis=1)

    @cached_property
    def _at_a_face(self) -> Mask:
        """Those whose written position could have been on either side of it."""
        is_coarse = self.rounding.relative > DOUBLE
        return is_coarse & (np.abs(self.depth(self.x)) <= _LAST_DIGIT * self.position_slack(self.x))

    @cached_property
    def alive(self) -> Any:
        if self.step.before.alive is not None:
            return self.step.before.alive
        if self.can("D") and not self._at_a_face.any():
            return self.gas.contains(self.x)
        return self.previous_step.after_kinetic.alive if self.previous_step else None

    @cached_property
    def alive_after(self) -> Any:
        return self.gas.contains(self.after.x) if self.after.alive is None and self.can("D") else self.after.alive

    @cached_property
    def may_be_cemetery(self) -> bool:
        if self.alive is None:
            return self.can("D") and is_cemetery(self.gas.contains(self.x) & ~self._at_a_face)
        return is_cemetery(self.alive)

    def _stage(self, name: str, needs: str) -> Any:
        recorded = getattr(self.step, name)
        if recorded is None:
            return getattr(self, f"expected_{name}") if self.can(needs) else None
        return recorded if self.alive is None else require_finite(np.where(self.alive, recorded, 0), name)

    @cached_property
    def _replayed_companions(self) -> Any:
        if self.rounding.relative > _FINE_ENOUGH_TO_REPLAY or not self.can(
            "alive eps_d eps_c draws.u_div draws.u_clone"
        ):
            return Companions(None, None)  # type: ignore[arg-type]
        uniforms = (self.step.draws[name] for name in ("u_div", "u_clone"))
        return cloning.choose_companions(self.gas, self.x, self.v, self.alive, *uniforms)

    @cached_property
    def companions_diversity(self) -> Indices:
        recorded = self.step.companions_diversity
        return self._replayed_companions.diversity if recorded is None else recorded

    @cached_property
    def companions_clone(self) -> Indices:
        recorded = self.step.companions_clone
        return self._replayed_companions.clone if recorded is None else recorded

    @cached_property
    def expected_reward(self) -> Floats:
        return cloning.reward(self.gas, self.x, self.v, self.alive)

    @cached_property
    def reward(self) -> Floats:
        return self._stage("reward", REWARD)

    @cached_property
    def reward_slack(self) -> Floats:
        slack = self.rounding.relative * (self.rounding.reward + np.abs(self.reward))
        slack += 2 * self.gas.lambda_vel * length(self.v) * self.velocity_slack(self.v)
        if self.can("U"):
            slope = length(self.gas.problem(self.gas.d)[1].unchecked(self.x)) * abs(self.gas.stiffness)
            slack += np.where(np.isfinite(slope), slope, 0) * self.position_slack(self.x)
        return slack

    @cached_property
    def expected_distance(self) -> Floats:
        return cloning.separation(self.gas, self.x, self.v, self.alive, self.companions_diversity)

    @cached_property
    def distance(self) -> Floats:
        return self._stage("distance", DISTANCE)

    @cached_property
    def distance_slack(self) -> float:
        x, v = self.x[self.alive], self.v[self.alive]
        return 2 * (self.position_slack(x) + np.sqrt(self.gas.lambda_alg) * self.velocity_slack(v)).max()

    @cached_property
    def expected_fitness(self) -> Floats:
        return cloning.fitness(self.gas, self.reward, self.distance, self.alive)

    @cached_property
    def fitness(self) -> Floats:
        return self._stage("fitness", FITNESS)

    @cached_property
    def expected_fitness_slack(self) -> Floats:
        """Standardising divides an error by the spread. The logarithm of the logistic has a slope under 1."""
        channels = (
            (self.gas.alpha_fit, self.reward[self.alive], self.reward_slack[self.alive].max()),
            (self.gas.beta_fit, self.distance[self.alive], self.distance_slack),
        )
        change = sum(power * 2 * slack / np.hypot(y.std(), self.gas.sigma_min) for power, y, slack in channels)
        return self.expected_fitness * np.expm1(min(change, 10)) + self.rounding.relative * self.expected_fitness.max()

    @cached_property
    def expected_clone_probability(self) -> Floats:
        return cloning.clone_probability(self.gas, self.fitness, self.alive, self.companions_clone)

    @cached_property
    def clone_probability(self) -> Floats:
        return self._stage("clone_probability", PROBABILITY)

    @cached_property
    def expected_probability_slack(self) -> Floats:
        f, c, gas = np.abs(self.fitness), self.companions_clone, self.gas
        is_recorded = self.step.fitness is not None
        slack = self.rounding.relative * (f + f.max()) if is_recorded else self.expected_fitness_slack
        return (slack[c] + (1 + gas.p_max) * slack) / (f + gas.eps_clone) / gas.p_max + self.rounding.relative

    @cached_property
    def probability_slack(self) -> Any:
        return self.expected_probability_slack if self.step.clone_probability is None else self.rounding.relative

    @cached_property
    def expected_will_clone(self) -> Mask:
        return (self.step.draws["u_gate"] < self.clone_probability) | ~self.alive

    @cached_property
    def will_clone(self) -> Any:
        if self.step.will_clone is None and self.can("alive clone_probability draws.u_gate"):
            is_clear = np.abs(self.step.draws["u_gate"] - self.clone_probability) > self.probability_slack
            return self.expected_will_clone if is_clear[self.alive].all() else None
        return self.step.will_clone

    @cached_property
    def groups(self) -> list[Indices]:
        # Cloning to nobody is a fault of its own, and makes no group.
        return cloning.collision_groups(self.companions_clone, self.will_clone & (self.companions_clone != NOBODY))

    @cached_property
    def expected_y(self) -> Floats:
        zeta = self.step.draws.get("zeta", np.zeros_like(self.x))
        return cloning.clone_positions(self.gas, self.x, self.companions_clone, self.will_clone, zeta)

    @cached_property
    def expected_w(self) -> Floats:
        return cloning.collide(self.gas, self.v, self.groups)

    @cached_property
    def y(self) -> Any:
        """The positions after cloning."""
        return swarm.x if (swarm := self.step.after_cloning) else self.expected_y if self.can(POSITIONS) else None

    @cached_property
    def w(self) -> Any:
        """The velocities after cloning."""
        return swarm.v if (swarm := self.step.after_cloning) else self.expected_w if self.can(VELOCITIES) else None

    @cached_property
    def collision_slack(self) -> float:
        return float(self.velocity_slack(self.v).max())
