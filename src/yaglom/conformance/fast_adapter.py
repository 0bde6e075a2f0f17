"""`yaglom.fast` as an implementation. `python -m yaglom.conformance.fast_adapter` serves it over the protocol."""

import sys
from typing import Any

from yaglom import fast
from yaglom.conformance.implementations import serve
from yaglom.formats.chain_json import chain_from_object

Output = dict[str, Any]


def _texts(result: Any, name: Any) -> list[str]:
    """Strings, which keep the values that are outside the range of floats."""
    return result.quantity(name).texts(17)


def qsd(chain: Any) -> Output:
    found = fast.qsd(chain_from_object(chain))
    return {"decay_rate": _texts(found, "decay_rate")[0], "distribution": _texts(found, "distribution")}


def particles(chain: Any, start: Any, n_min: int, n_max: int, time: float, replicas: int, seed: int) -> Output:
    run = fast.particles(chain_from_object(chain), start, n_min, n_max, [time], replicas=replicas, seed=seed)
    return {"counts": run.counts[:, 0], "resamplings": run.resamplings[:, 0], "selections": run.selections[:, 0]}


if __name__ == "__main__":
    serve(sys.modules[__name__])
