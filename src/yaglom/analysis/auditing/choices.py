"""Companions, fitness and the decision to clone."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from yaglom.analysis.auditing import scenes
from yaglom.analysis.auditing.claims import Cases, Claim, among, both_ways, claim, thinned
from yaglom.analysis.auditing.scenes import Scene
from yaglom.models.entries import Floats, Indices
from yaglom.models.gas_steps import are_candidates
from yaglom.oracle.euclidean_gas.cloning import softmax_weights, squared_distance

# A law that rounding can move by more than this is not tested.
_BLURRED = 0.05
# In coarser positions, a clone could seem to land exactly where it was.
_FINE_ENOUGH_TO_MATCH = 1e-9


class Softmax(NamedTuple):
    """Row r is the law of walker `walkers[r]` over its candidates. It chose the one in place `chosen[r]`."""

    walkers: Indices
    q: Floats
    law: Floats
    chosen: Indices
    slack: Floats


@lru_cache(maxsize=1)
def _distances(s: Scene) -> tuple[Indices, Floats]:
    """Some living walkers, each with its q to the other living. NumPy is far quicker a coordinate at a time."""
    living = np.flatnonzero(s.alive)
    walkers = thinned(living, len(living) * s.gas.d, s.step.number)[:, None]
    coordinates = zip(s.x.T[..., None], s.v.T[..., None], strict=True)
    q: Any = sum(squared_distance(s.gas, x, v, walkers, living) for x, v in coordinates)
    return walkers[:, 0], q[walkers != living].reshape(len(walkers), -1)


@lru_cache(maxsize=1)
def _softmax(s: Scene, purpose: str, scale: str) -> Softmax:
    living, companions, eps = np.flatnonzero(s.alive), getattr(s, f"companions_{purpose}"), getattr(s.gas, scale)
    walkers, q = _distances(s)
    is_valid = are_candidates(companions, s.alive)[walkers]
    walkers, q = walkers[is_valid], q[is_valid]
    law = softmax_weights(q, eps)
    law /= law.sum(axis=1, keepdims=True)
    reach = np.sqrt(np.vecdot(law, q)) + s.distance_slack
    chosen = np.searchsorted(living, companions[walkers]) - (companions[walkers] > walkers)
    return Softmax(walkers, q, law, chosen, s.rounding.relative + 2 * reach * s.distance_slack / eps**2)


def _companion_claims(purpose: str, scale: str, uniform: str) -> tuple[Claim, ...]:
    field = f"companions_{purpose}"

    @claim("step-companions", "rule", f"a {purpose} companion is another living walker", f"alive recorded.{field}")
    def valid(s: Scene) -> Cases:
        return among(s.alive if purpose == "diversity" else s.everybody, ~are_candidates(getattr(s, field), s.alive))

    needs = f"alive {scale} recorded.{field}"

    # A sampler that works by rejection has no such uniforms.
    @claim(
        "step-companions",
        "rule",
        f"{uniform} picks the {purpose} companion",
        f"{needs} draws.{uniform}",
        is_optional=True,
    )
    def picked(s: Scene) -> Cases:
        walkers, _, law, chosen, slack = _softmax(s, purpose, scale)
        u, at = s.step.draws[uniform][walkers], (np.arange(len(walkers)), chosen)
        top = law.cumsum(axis=1)[at]
        return Cases((u > top + slack) | (u < top - law[at] - slack), walkers)

    text = f"{purpose} companions follow the softmax law"

    @claim("prop-phase-space-pairing", "conclusion", text, needs, kind="expectation", unit="choices")
    def in_law(s: Scene) -> Floats:
        # A candidate that is drawn afresh is as likely to be nearer than the chosen one as to be farther.
        walkers, q, law, chosen, slack = _softmax(s, purpose, scale)
        nearer = np.vecdot(law, np.sign(q[np.arange(len(walkers)), chosen, None] - q))
        return both_ways(nearer[slack < _BLURRED])

    return valid, picked, in_law


@claim("step-revival", "rule", "every dead walker clones", "alive")
def revived(s: Scene) -> Cases | tuple[str]:
    if s.can("recorded.will_clone"):
        return among(~s.alive, ~s.will_clone)
    if s.can("recorded.after_cloning") and s.rounding.relative**s.gas.d <= _FINE_ENOUGH_TO_MATCH:
        return among(~s.alive, ((s.y == s.x) & (s.w == s.v)).all(axis=1))
    return ("recorded.will_clone",)


def _donor_places(s: Scene) -> Floats:
    """Where each walker's companion stands among the living, from 0 to 1."""
    return (np.searchsorted(np.flatnonzero(s.alive), s.companions_clone) + 0.5) / np.count_nonzero(s.alive)


@claim(
    "step-revival",
    "rule",
    "u_clone picks a dead walker's donor",
    "alive recorded.companions_clone draws.u_clone",
    is_optional=True,
)
def donor_picked(s: Scene) -> Cases:
    gap = np.abs(_donor_places(s) - s.step.draws["u_clone"])
    return among(~s.alive, gap > 0.5 / np.count_nonzero(s.alive) + s.rounding.relative)


@claim(
    "step-revival",
    "rule",
    "the dead choose uniformly among the living",
    "alive recorded.companions_clone",
    kind="expectation",
    unit="choices",
)
def donor_in_law(s: Scene) -> Floats:
    """By index, and by distance from the dead walker."""
    dead, living = np.flatnonzero(~s.alive & are_candidates(s.companions_clone, s.alive)), np.flatnonzero(s.alive)
    dead = thinned(dead, len(living) * s.gas.d, s.step.number)[:, None]
    to_donor, to_each = (squared_distance(s.gas, s.x, s.v, dead, j) for j in (s.companions_clone[dead], living))
    return both_ways(2 * _donor_places(s)[dead[:, 0]] - 1, np.sign(to_donor - to_each).mean(axis=1))


@claim("step-reward", "rule", "reward is -U - lambda_vel |v|^2", f"recorded.reward {scenes.REWARD}")
def reward(s: Scene) -> Cases:
    return among(s.alive, np.abs(s.reward - s.expected_reward) > s.reward_slack)


@claim("step-distance", "rule", "distance is to the diversity companion", f"recorded.distance {scenes.DISTANCE}")
def distance(s: Scene) -> Cases:
    slack = s.distance_slack + s.rounding.relative * s.expected_distance
    return among(s.alive, np.abs(s.distance - s.expected_distance) > slack)


@claim("step-fitness", "rule", "fitness follows from reward and distance", f"recorded.fitness {scenes.FITNESS}")
def fitness(s: Scene) -> Cases:
    return among(s.alive, np.abs(s.fitness - s.expected_fitness) > s.expected_fitness_slack)


@claim(
    "step-clone-probability",
    "rule",
    "the chance to clone follows from fitness",
    f"recorded.clone_probability {scenes.PROBABILITY}",
)
def probability(s: Scene) -> Cases:
    return among(s.alive, np.abs(s.clone_probability - s.expected_clone_probability) > s.expected_probability_slack)


_GATE = "alive recorded.will_clone clone_probability"


@claim("step-gate", "rule", "a walker clones if u_gate is under its chance", f"{_GATE} draws.u_gate")
def gate(s: Scene) -> Cases:
    is_clear = np.abs(s.step.draws["u_gate"] - s.clone_probability) > s.probability_slack
    return among(s.alive, is_clear & (s.will_clone != s.expected_will_clone))


@claim("step-gate", "rule", "walkers clone as often as their chances say", _GATE, kind="expectation", unit="choices")
def gate_in_law(s: Scene) -> Floats:
    surprise = s.will_clone - np.clip(s.clone_probability, 0, 1)
    return np.maximum(both_ways(surprise) - np.reshape(s.probability_slack, (-1, 1)), -1)[s.alive]


CLAIMS = (
    *_companion_claims("diversity", "eps_d", "u_div"),
    *_companion_claims("clone", "eps_c", "u_clone"),
    revived,
    donor_picked,
    donor_in_law,
    reward,
    distance,
    fitness,
    probability,
    gate,
    gate_in_law,
)
