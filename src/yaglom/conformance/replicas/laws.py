"""The joint law of the counts and an event total, from the oracle's chain on vectors of counts."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from yaglom.models.entries import Floats
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.oracle.flows import carried
from yaglom.oracle.particle_systems.law import ParticleLaw
from yaglom.oracle.refinement import enclosed, refine

TOTALS = ("resamplings", "selections")
DIGITS = 15


class ReplicaLaw(NamedTuple):
    """`vectors` are the counts that can occur, and `joint[name][k, i]` is the chance of k such events and vector i.

    The last k stands for that many or more. Such a cap keeps every statistic bounded, and changes no probability.
    """

    vectors: Any
    joint: dict[str, Floats]

    @property
    def probability(self) -> Floats:
        return self.joint[TOTALS[0]].sum(axis=0)


def replica_laws(law: ParticleLaw) -> list[ReplicaLaw]:
    """One for each time of the law."""
    joint = {name: joint_laws(law, name, _cap(law, name)) for name in TOTALS}
    return [ReplicaLaw(law.counts, {name: joint[name][k] for name in TOTALS}) for k in range(len(law.times))]


def _cap(law: ParticleLaw, name: str) -> int:
    if not any(getattr(event, name) for events in law.system.events for event in events):
        return 1
    mean, square = (np.array(getattr(law, prefix + name), dtype=float) for prefix in ("mean_", "mean_square_"))
    return 1 + math.ceil(np.max(mean + 3 * np.sqrt(np.maximum(square - mean**2, 0))))


def joint_laws(law: ParticleLaw, name: str, cap: int) -> Floats:
    """By time, total and vector. Each total has its own copy of the chain, and an event leads to the next copy."""
    system, size = law.system, len(law.system.vectors)
    rows: list[dict[int, Rational]] = [defaultdict(lambda: ZERO) for _ in range((cap + 1) * size)]
    for place, row in enumerate(rows):
        total, vector = divmod(place, size)
        for event in system.events[vector]:
            row[min(total + getattr(event, name), cap) * size + system.places[event.counts]] += event.rate
            row[place] -= event.rate
    chances = refine(lambda: enclosed(carried(rows, {0: ONE}, law.times), DIGITS), DIGITS).values("")
    return np.array(chances, dtype=float).reshape(-1, cap + 1, size)
