"""`yaglom.fast` as an implementation. `python -m yaglom.conformance.fast_adapter` serves it over the protocol."""

import sys
from typing import Any

from yaglom import fast
from yaglom.conformance.implementations import serve
from yaglom.conformance.operations.chains import over_all_states
from yaglom.conformance.operations.gas import step_output
from yaglom.formats.chain_json import chain_from_object
from yaglom.models.gas import Gas

type Output = dict[str, Any]


def _texts(result: Any, name: Any) -> list[str]:
    """Strings, which keep the values that are outside the range of floats."""
    return result.quantity(name).texts(17)


def qsd(chain: Any) -> Output:
    found = fast.qsd(chain_from_object(chain))
    return {"decay_rate": _texts(found, "decay_rate")[0], "distribution": _texts(found, "distribution")}


def qsds(chain: Any) -> Output:
    found = fast.qsds(chain_from_object(chain))
    return {"decay_rates": [one.decay_rate for one in found], "distributions": [one.distribution for one in found]}


def stationary(chain: Any) -> Output:
    return {"distribution": _texts(fast.stationary(chain_from_object(chain)), "distribution")}


def absorption(chain: Any, absorbing: list[int]) -> Output:
    found = fast.absorption(chain_from_object(chain))
    return over_all_states(found, chain["states"], lambda numbers: numbers.texts(17))


def evolve(chain: Any, start: Any, time: Any) -> Output:
    found = fast.evolve(chain_from_object(chain), start, time)
    return {"survival": _texts(found, "survival")[0], "distribution": _texts(found, "distribution")}


def semigroup(chain: Any, time: Any, f: Any) -> Output:
    return {"values": _texts(fast.semigroup(chain_from_object(chain), time, f), "values")}


def swarm_moments(**swarm: Any) -> Output:
    return vars(fast.swarm_moments(**swarm))


def compose_drifts(**drifts: Any) -> Output:
    return vars(fast.compose_drifts(**drifts))


def drift_weights(M: Any) -> Output:
    found = fast.drift_weights(M)
    return vars(found) if found else {"w": None, "r": None}


def least_drift_source(P: Any, V: Any, r: float) -> Output:
    return {"b": fast.least_drift_source(P, V, r)}


def best_minorisation(P: Any, C: Any, m: int) -> Output:
    found = fast.best_minorisation(P, C, m)
    return vars(found) if found else {"epsilon": 0, "eta": None}


def weighted_coefficient(P: Any, V: Any, beta: float) -> Output:
    return {"coefficient": fast.weighted_coefficient(P, V, beta)}


def best_block_bounds(Q: Any, m: int) -> Output:
    found = fast.best_block_bounds(Q, m)
    return vars(found) if found else dict.fromkeys(["c", "C", "eta"])


def birkhoff_coefficient(Q: Any, m: int) -> Output:
    return {"coefficient": fast.birkhoff_coefficient(Q, m)}


def gas_step(gas: Any, x: Any, v: Any, draws: Any) -> Output:
    return step_output(fast.gas_step(Gas(**gas), x, v, draws))


def particles(chain: Any, start: Any, n_min: int, n_max: int, time: float, replicas: int, seed: int) -> Output:
    run = fast.particles(chain_from_object(chain), start, n_min, n_max, [time], replicas=replicas, seed=seed)
    return {"counts": run.counts[:, 0], "resamplings": run.resamplings[:, 0], "selections": run.selections[:, 0]}


if __name__ == "__main__":
    serve(sys.modules[__name__])
