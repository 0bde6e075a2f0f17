"""What the compiled step reads and writes, and what its faults mean."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from yaglom.fast.euclidean_gas.potentials import BUILT_IN
from yaglom.fast.user_functions import Program, UserFunction
from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.errors import InputError
from yaglom.models.fields import Field, spell_point
from yaglom.models.gas import NUMBERS, Gas
from yaglom.models.gas_steps import NOBODY, Cloning, Companions, GasStep

FINE, STOPPED, U_FAILED, F_FAILED, BARRIER_FAILED, REWARD, FORCE, BARRIER, FITNESS, POSITION, VELOCITY, FAR = range(12)
SMOOTH, HARD, NONE = range(3)
USERS = -1
# Squares of smaller coordinates can be summed over any swarm.
LARGEST_COORDINATE = 1e149

_DERIVED = ("c1", "c2", "sigma_v")
_SETTINGS = np.dtype(
    [(name, np.float64) for name in (*NUMBERS, *_DERIVED, "rate_d", "rate_c")]
    + [(name, np.int64) for name in ("cap", "is_euler", "potential", "has_barrier")]
)
_NO_PROGRAM = Program(0, np.empty((0, 3), np.int64), np.empty(0))


class Swarm(NamedTuple):
    """One swarm and the stages of its step. `settings[0]` has the gas's numbers, and `culprit[0]` a fault's walker.

    `living` lists the k living walkers. `points`, `measures` and `chosen` have a column for each of those: their
    coordinates in the algorithmic distance; U, reward and separation; and their two companions among the k.
    """

    settings: Any
    box: Floats
    x: Floats
    v: Floats
    living: Indices
    points: Floats
    measures: Floats
    chosen: Indices
    companion: Indices
    fitness: Floats
    probability: Floats
    will_clone: Mask
    y: Floats
    w: Floats
    u_gate: Floats
    noise: Floats  # zeta, xi and chi
    values: Floats
    scratch: Floats
    culprit: Indices


@dataclass(frozen=True)
class Problem:
    """A gas in d dimensions, ready for compiled code. It pickles even where the gas's own functions do not."""

    settings: Any
    box: Floats
    U: UserFunction | None
    F: UserFunction | None
    barrier: UserFunction | None

    @classmethod
    def of(cls, gas: Gas, d: int, barrier: Field | None = None) -> Self:
        is_built_in = isinstance(gas.U, str) and gas.U in BUILT_IN
        numbers = [getattr(gas, name) for name in (*NUMBERS, *_DERIVED)]
        rates = [1 / (2 * eps**2) for eps in (gas.eps_d, gas.eps_c)]
        cap = {"smooth": SMOOTH, "hard": HARD, "none": NONE}[gas.cap]
        kinds = cap, gas.integrator == "euler", BUILT_IN.index(gas.U) if is_built_in else USERS, barrier is not None
        U, F = (None, None) if is_built_in else map(UserFunction, gas.problem(d))
        settings = np.array([(*numbers, *rates, *kinds)], _SETTINGS)
        return cls(settings, np.array(gas.box(d)), U, F, None if barrier is None else UserFunction(barrier))

    @property
    def programs(self) -> tuple[Program, ...]:
        return tuple(function.program if function else _NO_PROGRAM for function in (self.U, self.F, self.barrier))

    def allocate(self, N: int) -> Swarm:
        d = self.box.shape[1]
        rows = max([d, *(function.rows for function in (self.U, self.F, self.barrier) if function)])

        def room(*shape: int, dtype: type = np.float64) -> Any:
            return np.zeros((*shape, N), dtype)

        return Swarm(
            # Arrays that came from another process may be read-only, which numba would compile for anew.
            settings=self.settings.copy(),
            box=self.box.copy(),
            x=room(d),
            v=room(d),
            living=room(dtype=np.int64),
            points=room(2 * d if self.settings["lambda_alg"][0] else d),
            measures=room(3),
            chosen=room(2, dtype=np.int64),
            companion=room(dtype=np.int64),
            fitness=room(),
            probability=room(),
            will_clone=room(dtype=np.bool_),
            y=room(d),
            w=room(d),
            u_gate=room(),
            noise=room(3, d),
            values=room(rows),
            scratch=room(2),
            culprit=np.zeros(1, np.int64),
        )

    def error(self, fault: int, swarm: Swarm, place: str = "") -> InputError:
        """`place` names the replica and the step."""
        walker = int(swarm.culprit[0])
        x, v, column = swarm.x[:, walker], swarm.v[:, walker], np.argmax(swarm.living == walker)
        if function := {U_FAILED: self.U, F_FAILED: self.F, BARRIER_FAILED: self.barrier}.get(fault):
            return InputError(f"{place}walker {walker}: {function.failure(x)}")
        at, force = f"at {spell_point(x)}", swarm.values[: len(x), walker]
        cause = {
            REWARD: f"the reward is {spell_point(swarm.measures[1, column])} {at}, which is not finite",
            FORCE: f"the force is {spell_point(force)} {at}, which is not finite",
            BARRIER: f"the barrier is {spell_point(swarm.values[0, column])} {at}; it must be at least 0",
            FITNESS: f"the fitness is {math.nan}, which is not finite",
            POSITION: f"the position is {spell_point(x)}, which is not finite",
            VELOCITY: f"the velocity is {spell_point(v)}, which is not finite",
            FAR: f"{at} with velocity {spell_point(v)}, its squared distances leave the range of floats",
        }[fault]
        return InputError(f"{place}walker {walker}: {cause}")


def step_taken(gas: Gas, swarm: Swarm, alive: Mask) -> GasStep:
    """A copy of the step that has just been taken from a state where these walkers were alive."""
    living, k = np.flatnonzero(alive), np.count_nonzero(alive)
    diversity, measured = np.full(len(alive), NOBODY), np.zeros((2, len(alive)))
    diversity[living], measured[:, living] = living[swarm.chosen[0, :k]], swarm.measures[1:, :k]
    x, v, y, w = (columns.T.copy() for columns in (swarm.x, swarm.v, swarm.y, swarm.w))
    decided = swarm.fitness.copy(), swarm.probability.copy(), swarm.will_clone.copy()
    companions = Companions(diversity, swarm.companion.copy())
    return GasStep(x, v, gas.contains(x), Cloning(companions, measured[0], measured[1], *decided, y, w))
