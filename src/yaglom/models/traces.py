"""A recorded run of the gas, by any implementation. What was not recorded is None."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.gas import Gas


@dataclass(frozen=True, eq=False)
class Swarm:
    x: Floats
    v: Floats
    alive: Mask | None


@dataclass(frozen=True, eq=False)
class RecordedStep:
    number: int
    before: Swarm
    after_kinetic: Swarm
    after_cloning: Swarm | None
    companions_diversity: Indices | None
    companions_clone: Indices | None
    reward: Floats | None
    distance: Floats | None
    fitness: Floats | None
    clone_probability: Floats | None
    will_clone: Mask | None
    draws: Mapping[str, Floats]


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """`known` names the parameters of `gas` that the trace fixes. The others hold defaults, which mean nothing here."""

    gas: Gas
    known: frozenset[str]
    steps: tuple[RecordedStep, ...]
    source: Any
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Trace: {len(self.steps):,} steps of {self.gas.N:,} walkers, d = {self.gas.d}>"
