"""The systems on which a simulator is tried, and the operation `particles`."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from hypothesis import strategies as st

from yaglom import oracle
from yaglom.conformance.messages import chain_input, encode
from yaglom.conformance.operation import Case, Input, Operation
from yaglom.conformance.replicas.judging import FALSE_ALARM, FEW_REPLICAS, SEEDS, judge, judge_seed
from yaglom.conformance.replicas.laws import TOTALS
from yaglom.conformance.strategies import particle_models
from yaglom.formats.chain_json import chain_from_object
from yaglom.models.chain import Chain
from yaglom.models.errors import InputError
from yaglom.models.rationals import brief, exact_at

_GENERATED_REPLICAS = 1500


def _request(seed: int, chain: Chain, start: Any, limits: tuple[int, int], time: float, replicas: int) -> Input:
    """Each input has its own seed, so that its replicas are independent of those that led the shrinker to it."""
    given = {"chain": chain_input(chain), "start": start, "n_min": limits[0], "n_max": limits[1]}
    given |= {"time": float(time), "replicas": replicas}
    return given | {"seed": int(hashlib.sha256(encode([given, seed]).encode()).hexdigest(), 16) % SEEDS}


def _flipping(kill: Any = (0.5, 2), branch: Any = (2, 0.5), speed: float = 1) -> Chain:
    return Chain.from_rates(*(speed * np.array(rates) for rates in ([[0, 1], [2, 0]], kill, branch)))


def _systems() -> Iterator[tuple[Any, ...]]:
    """A name, the mistake that it exposes, and the arguments of `_request`. The cheapest come first."""
    band, still = _flipping(), np.zeros((3, 3))
    yield "no-time", "an event before the clock has run", band, [2, 1], (2, 4), 0, 20
    yield "two-seeds", "a seed that is ignored, or set for each replica", band, [2, 1], (2, 4), 1, FEW_REPLICAS
    alone = Chain.from_rates([[0]], [1], [2])
    yield "one-state", "not counting the events that change no count", alone, [2], (2, 2), 1, 500
    yield "short-time", "carrying out the first event past the end", band, [1, 2], (2, 4), 1 / 16, 1000
    trap = Chain.from_rates([[0, 2], [0, 0]], [0.5, 0], [0.5, 0])
    yield "absorbing", "taking an absorbing state for death, or a total rate of 0", trap, [3, 0], (2, 3), 1, 1000
    yield "slow-clock", "taking small rates for zero", _flipping(speed=2.0**-50), [1, 2], (2, 4), 2.0**49, 500
    yield "fast-clock", "a fixed step of time", _flipping(speed=2.0**40), [1, 2], (2, 4), 2.0**-41, 500
    dying, breeding = Chain.from_rates(still[1:, 1:], [1, 2]), Chain.from_rates(still[1:, 1:], [0, 0], [1, 2])
    yield "pair", "a dead particle that copies itself", dying, [1, 1], (2, 2), 0.5, 1000
    yield "fleming-viot", "copying a state, or a neighbour, in place of any survivor", dying, [6, 3], (9, 9), 0.5, 3000
    yield "moran", "sparing the parent or the newborn in a selection", breeding, [2, 1], (3, 3), 0.5, 3000
    yield "band", "limits that are off by one", band, [1, 2], (2, 4), 1, 10_000
    cycle = Chain.from_rates([[0, 2, 0.25], [0, 0, 1], [0.5, 0, 0]], [0, 2, 0.5], [1, 0, 0.25])
    yield "cycle", "transposed rates, or one rate for all states", cycle, [2, 0, 1], (2, 4), 1.5, 5000
    yield "crowd", "rates that do not scale with the size", _flipping(), [20, 4], (24, 24), 0.25, 2000

    # From here on, the replicas are as many as it takes to see one rate that is 5% off.
    deaths, births = Chain.from_rates([[0]], [1]), Chain.from_rates([[0]], [0], [1])
    yield "pure-death", "a rate of killing that is slightly off above n_min", deaths, [40], (2, 40), 1.5, 2500
    yield "pure-birth", "a rate of branching that is slightly off below n_max", births, [30], (2, 70), 0.5, 5500
    for state, start in enumerate(np.eye(3, dtype=int)):
        mistake = f"a rate of killing or branching that is slightly off in state {state}"
        yield f"events-in-{state}", mistake, Chain.from_rates(still, start, start), 4 * start, (4, 4), 5, 3200
    for state, start in enumerate(np.eye(3, dtype=int)):
        race = Chain.from_rates(np.outer(start, 1 - start))
        mistake = f"a jump from state {state} whose rate is slightly off"
        yield f"jumps-from-{state}", mistake, race, 12 * start, (12, 12), 0.625, 16_000


def _cases(seed: int) -> list[Case]:
    return [Case(name, exposes, _request(seed, *system)) for name, exposes, *system in _systems()]


def _generated(system: dict[str, Any], time: float) -> Input:
    return _request(0, system["model"], system["start"], (system["n_min"], system["n_max"]), time, _GENERATED_REPLICAS)


def _law(chain: Any, start: Any, n_min: int, n_max: int, time: Any, replicas: Any, seed: Any) -> dict[str, Any]:
    """A random operation has no one right output, so what is expected is the law of a replica."""
    for name, count, least in (("replicas", replicas, 1), ("seed", seed, 0)):
        if type(count) is not int or count < least:
            raise InputError(f"{name} must be a whole number of at least {least}, not {brief(count)}")
    law = oracle.particle_law(chain_from_object(chain), start, n_min, n_max, exact_at(time, "time"), digits=20)
    moments = [f"{mean}_{total}" for total in TOTALS for mean in ("mean", "mean_square")]
    return {name: getattr(law, name) for name in ("counts", "probability", *moments)}


PARTICLES = Operation(
    name="particles",
    summary="Independent runs of the particle system whose size stays between two limits.",
    statement="def-nmin-nmax-model",
    inputs={
        "chain": "a chain in continuous time, which may branch. A particle in an absorbing state stays there, alive",
        "start": "[n]: the number of particles in each state",
        "n_min": "a death at this size is a resampling: one of the other particles is copied",
        "n_max": "a birth at this size is a selection: one of the n_max + 1 particles is removed",
        "time": "when each run ends",
        "replicas": "the number of runs",
        "seed": "a whole number under 2^31. Any generator will do, if different seeds give different runs",
    },
    outputs={
        "counts": "[replicas][n]: the number of particles in each state at the end",
        "resamplings": "[replicas]: their number, with those that changed no count",
        "selections": "[replicas]: likewise",
    },
    tolerance=f"the exact law; a right answer is refused with probability at most {2 * FALSE_ALARM:g}",
    cases=_cases,
    strategy=lambda extreme: None if extreme else st.builds(_generated, particle_models(), st.sampled_from([1, 2])),
    expected=_law,
    digits=15,
    judge=judge,
    follow_up=judge_seed,
)
