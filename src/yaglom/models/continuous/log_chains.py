"""A chain from the logarithms of its probabilities, which may be under the range of floats."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy import sparse

from yaglom.models.chain import Chain, States
from yaglom.models.entries import FloatEntries, Floats, Row
from yaglom.models.rationals import ZERO
from yaglom.models.scaled import Scaled

LEAST_FLOAT_LOG = -690.0
# A logarithm is a float too, and past this it holds under ten digits of its number.
LEAST_LOG = -1e5
# Dropped entries are this many powers of e under the smallest result that is trusted.
MARGIN = 60


def log_sum(logs: Floats, weights: Floats | None = None) -> Any:
    """log Σ weight·e^log over the first axis, and −∞ if weights of both signs leave nothing.

    SciPy's logsumexp costs more than a whole small mesh.
    """
    logs, weights = (logs, np.ones(len(logs))) if weights is None else (logs[weights != 0], weights[weights != 0])
    top = logs.max(axis=0, initial=-np.inf)
    with np.errstate(divide="ignore", under="ignore", invalid="ignore"):
        total = np.log(np.maximum(weights @ np.exp(logs - top), 0)) + top
    return np.where(np.isfinite(top), total, top)


def chain_from_logs(logs: Floats, states: States, least: float = LEAST_FLOAT_LOG) -> Chain:
    """A row for each live state, and a column for each state and then for killing. Entries under `least` are dropped.

    Each row is divided by its sum, which keeps the relative accuracy of every entry. The other states are absorbing.
    """
    live, size = len(logs), logs.shape[1] - 1
    matrix, kill = np.eye(size), np.zeros(size)
    rows = np.exp(logs, out=np.zeros_like(logs), where=logs >= LEAST_FLOAT_LOG)
    totals = rows.sum(axis=1, keepdims=True)
    np.divide(rows[:, :-1], totals, out=matrix[:live])
    kill[:live] = rows[:, -1] / totals[:, 0]
    chain = Chain.from_probabilities(matrix, kill, states=states)
    if least >= LEAST_FLOAT_LOG:
        return chain

    full = np.full((size, size + 1), -np.inf)
    full[:live] = np.where(logs >= least, logs - np.log(totals), -np.inf)
    full[range(live, size), range(live, size)] = 0
    stay, killing = Scaled.from_logs(full.diagonal().copy()), Scaled.from_logs(full[:, -1])
    np.fill_diagonal(full, -np.inf)
    sources, targets = map(np.ascontiguousarray, np.nonzero(full[:, :-1] > -np.inf))
    jumps, counts = Scaled.from_logs(full[sources, targets]), np.bincount(sources, minlength=size)
    entries = _ScaledEntries(**{field.name: getattr(chain.entries, field.name) for field in fields(FloatEntries)})
    entries.jumps = sparse.csr_array((jumps.mantissa, targets, np.append(0, counts.cumsum())), shape=(size, size))
    entries.jump_exponents, entries.moves, entries.jump_sums = jumps.exponent.astype(np.int64), counts > 0, None
    entries.stay, entries.kill = (Scaled(each.mantissa, each.exponent.astype(np.int64)) for each in (stay, killing))
    return replace(chain, entries=entries, absorbing=~(entries.moves | killing.nonzero))


@dataclass(eq=False)
class _ScaledEntries(FloatEntries):
    """Rows of probabilities with exponents of their own, which are divided by their sums."""

    def row(self, state: int) -> Row:
        (found,) = self.jumps_from(np.array([state]))
        jumps = dict(zip(found.targets.tolist(), found.values.rationals(), strict=True))
        (stay,), (kill,) = self.stay[state].rationals(), self.kill[state].rationals()
        mass = sum(jumps.values(), stay + kill)
        return Row({target: value / mass for target, value in jumps.items()}, stay / mass, kill / mass, ZERO)
