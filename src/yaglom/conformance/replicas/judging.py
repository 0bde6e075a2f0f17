"""Judging a reply to `particles`: its form, its law, and whether its seed matters."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from yaglom.conformance.comparing import Mismatch, read_number
from yaglom.conformance.messages import encode
from yaglom.conformance.operation import Input
from yaglom.conformance.replicas.laws import DIGITS, TOTALS, ReplicaLaw, replica_laws
from yaglom.conformance.replicas.statistics import departures, telling_length
from yaglom.formats.chain_json import chain_from_object
from yaglom.formats.json_text import decode_json
from yaglom.models.rationals import brief
from yaglom.oracle.particle_systems.law import particle_law

# For each of `judge` and `judge_seed`, on one input. A run would need 50,000 inputs to spend 1e-6.
FALSE_ALARM = 1e-11
# An input with at most so many replicas is asked again with another seed.
FEW_REPLICAS = 200
SEEDS = 2**31
_MOST_EVENTS = 2**62
_MOST_SHOWN = 3


class _MalformedError(Exception):
    """No run of the particle system gives this output."""


def law_of(given: Input) -> ReplicaLaw:
    return _law(encode([given[key] for key in ("chain", "start", "n_min", "n_max", "time")]))


@lru_cache(maxsize=256)
def _law(text: str) -> ReplicaLaw:
    chain, *rest = decode_json(text)
    return replica_laws(particle_law(chain_from_object(chain), *rest, digits=DIGITS))[0]


def judge(given: Input, output: Any) -> Mismatch | None:
    law = law_of(given)
    try:
        counts, totals = _read(given, output, law.vectors.shape[1])
    except _MalformedError as error:
        return Mismatch(str(error))
    found = departures(law, counts, totals, FALSE_ALARM)
    if not found:
        return None
    others = f"; and {len(found) - _MOST_SHOWN} more" * (len(found) > _MOST_SHOWN)
    return Mismatch(f"in {len(counts):,} replicas, " + "; ".join(found[:_MOST_SHOWN]) + others)


def judge_seed(given: Input, output: Any, ask: Callable[[Input], Any]) -> Mismatch | None:
    """A seed need not repeat a run, but two seeds must give two runs. Else more runs would add nothing."""
    if not telling_length(law_of(given), FALSE_ALARM) <= given["replicas"] <= FEW_REPLICAS:
        return None
    other = (given["seed"] + SEEDS // 3) % SEEDS
    again = ask(given | {"seed": other})
    if not isinstance(again, dict) or any(again.get(key) != output[key] for key in ("counts", *TOTALS)):
        return None
    return Mismatch(f"the seeds {given['seed']} and {other} give the same {given['replicas']} replicas")


def _read(given: Input, output: Any, states: int) -> tuple[Any, dict[str, Any]]:
    if not isinstance(output, dict):
        raise _MalformedError('the output must be an object with "counts", "resamplings" and "selections"')
    for key in ("counts", *TOTALS):
        if key not in output:
            raise _MalformedError(f'the output has no "{key}"')
        _require_list(output[key], given["replicas"], key, "replica")
    for replica, row in enumerate(output["counts"]):
        _require_list(row, states, f"counts[{replica}]", "state")
    flat = [count for row in output["counts"] for count in row]
    counts = _whole_numbers(flat, lambda place: f"counts[{place // states}][{place % states}]").reshape(-1, states)
    sizes = counts.sum(axis=1, dtype=float)
    for replica in np.flatnonzero((sizes < given["n_min"]) | (sizes > given["n_max"]))[:1]:
        limits = f"n_min = {given['n_min']} to n_max = {given['n_max']}"
        raise _MalformedError(f"replica {replica} has a size of {sizes[replica]:.0f}, outside {limits}")
    return counts, {name: _whole_numbers(output[name], f"{name}[{{}}]".format) for name in TOTALS}


def _require_list(got: Any, length: int, place: str, each: str) -> None:
    if not isinstance(got, list) or len(got) != length:
        found = f"of {len(got):,}" if isinstance(got, list) else brief(got)
        raise _MalformedError(f"{place} must be a list of {length:,}, one for each {each}, not {found}")


def _whole_numbers(items: list[Any], place: Callable[[int], str]) -> Any:
    values = [item if type(item) is int else read_number(item) for item in items]
    for index, value in enumerate(values):
        if value is None or not 0 <= value < _MOST_EVENTS or value % 1:
            raise _MalformedError(f"{place(index)} is {items[index]!s:.40}, not a whole number of at least 0")
    return np.array(list(map(int, values)), dtype=np.int64)
