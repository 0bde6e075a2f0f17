"""What a run of the gas gives back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from yaglom.models.display import Displayed, Table
from yaglom.models.entries import Floats, Indices, Mask
from yaglom.models.fields import spell_point
from yaglom.models.gas import Gas
from yaglom.models.gas_requests import ALIVE, BEST, CLONING, MOMENTS, SERIES, GasRecords

_SHOWN_STEPS = 6


def _series(name: str, doc: str) -> Any:
    return property(lambda self: self.records.series[..., SERIES.index(name)], doc=doc)


@dataclass(frozen=True, eq=False, repr=False)
class GasRun(Displayed):
    """Arrays indexed by replica, then by the number of steps taken, from 0. At the cemetery every observable is 0.

    `seed` repeats the run. `replica_numbers` has gaps only if the run was interrupted.
    """

    gas: Gas
    records: GasRecords
    seed: int
    replica_numbers: Any

    V_x = _series("V_x", "The living walkers' squared distances from their barycentre, summed and divided by N.")
    V_v = _series("V_v", "The same for their velocities.")
    E_v = _series("E_v", "The squared norm of their mean velocity.")
    W_b = _series("W_b", "The barrier, summed over the living and divided by N.")

    @property
    def replicas(self) -> int:
        return len(self.replica_numbers)

    @property
    def steps(self) -> int:
        return self.records.series.shape[1] - 1

    @property
    def x(self) -> Floats:
        """The last positions, [replica, walker, axis]: after all the steps, or as the swarm died."""
        return self.records.x

    @property
    def v(self) -> Floats:
        return self.records.v

    @property
    def alive(self) -> Indices:
        """The number of living walkers."""
        return self.records.series[..., ALIVE].astype(np.int64)

    @property
    def cloning_frequency(self) -> Floats:
        """The share of the living that cloned in each step. It has `steps` columns, and revivals do not count."""
        return self.records.series[:, :-1, CLONING]

    @property
    def best_so_far(self) -> Any:
        """The least U that a living walker has had."""
        return self._if_ever_alive(self.records.series[..., BEST])

    @property
    def best_U(self) -> Any:
        """The least U that each replica found."""
        return self.best_so_far[:, -1]

    @property
    def best_x(self) -> Any:
        """Where it found it: [replica, axis]."""
        return self._if_ever_alive(self.records.best_x)

    @property
    def died(self) -> Mask:
        """Whether each replica reached the cemetery."""
        return self.records.series[:, -1, ALIVE] == 0

    @property
    def lifetime(self) -> Any:
        """The number of steps after which each replica was at the cemetery. It is masked for those still alive."""
        return np.ma.masked_array(np.count_nonzero(self.records.series[..., ALIVE], axis=1), ~self.died)

    @property
    def survival(self) -> Floats:
        """The share of the replicas that are alive after each number of steps."""
        return np.count_nonzero(self.records.series[..., ALIVE], axis=0) / self.replicas

    def given_survival(self, name: str) -> Floats:
        """The mean of a series, such as "V_x", over the replicas that are alive, for as long as any is."""
        is_alive = self.records.series[..., ALIVE] > 0
        values = np.asarray(getattr(self, name))[:, : np.count_nonzero(is_alive.any(axis=0))]
        return values.mean(axis=0, where=is_alive[:, : values.shape[1]])

    def _if_ever_alive(self, values: Floats) -> Any:
        """A swarm that starts at the cemetery finds nothing, and is masked."""
        never = self.records.series[:, 0, ALIVE] == 0
        return np.ma.masked_array(values, np.broadcast_to(never[:, None], values.shape)) if never.any() else values

    def _footnote(self) -> str:
        _, N, d = self.x.shape
        replicas = f"{self.replicas:,} replica{'s' * (self.replicas != 1)}"
        return f"{replicas} of {N:,} walkers, d = {d}, {self.steps:,} step{'s' * (self.steps != 1)}, seed {self.seed}"

    def _tables(self) -> list[Table]:
        if not self.records.series[:, 0, ALIVE].any():
            return [Table([], [["lifetime", "0: fewer than two walkers start in the box"]])] * bool(self.replicas)
        means = {name: self.given_survival(name) for name in (*MOMENTS, "alive", "cloning_frequency")}
        best = self.best_U.argmin()
        facts = [["best U", f"{self.best_U[best]:.6g} at {spell_point(self.best_x[best])}"], ["lifetime", self._fate()]]
        rows = [
            [f"{step:,}", *(f"{values[step]:.4g}" if step < len(values) else "" for values in means.values())]
            for step in np.unique(np.linspace(0, len(means["alive"]) - 1, _SHOWN_STEPS).astype(int))
        ]
        caption = "means over the replicas that are alive" * (self.replicas > 1)
        return [Table([], facts), Table(["step", *MOMENTS, "alive", "cloning"], rows, caption)]

    def _fate(self) -> str:
        deaths = np.count_nonzero(self.died)
        if not deaths:
            return f"over {self.steps:,} steps: no swarm died"
        if deaths < self.replicas:
            return f"{deaths:,} of {self.replicas:,} swarms died within {self.steps:,} steps"
        if deaths == 1:
            return f"{self.lifetime[0]:,} steps"
        error = self.lifetime.std(ddof=1) / np.sqrt(deaths)
        return f"{self.lifetime.mean():.5g} steps on average, with standard error {error:.2g}"
