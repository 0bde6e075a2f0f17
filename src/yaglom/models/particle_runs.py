"""What a simulation of the N_min–N_max particle system gives back."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from yaglom.models.display import MOST_ROWS, Displayed, Table
from yaglom.models.entries import Floats
from yaglom.models.labels import Labels
from yaglom.models.particle_requests import Records, Request


def _record(name: str, doc: str) -> Any:
    return property(lambda self: getattr(self.records, name), doc=doc)


@dataclass(frozen=True, eq=False, repr=False)
class ParticleRun(Displayed):
    """Arrays indexed by replica, then by the position in `times`. `states` are a chain's labels, or None.

    `seed` repeats the run. `replica_numbers` has gaps only if the run was interrupted.
    """

    records: Records
    times: Floats
    n_min: int
    n_max: int
    start_size: int
    dt: float | None
    seed: int
    states: Labels | None
    observable_names: tuple[str, ...]
    replica_numbers: Any

    sizes = _record("sizes", "The number of particles.")
    resamplings = _record("resamplings", "How often a death at `n_min` has been made good so far.")
    selections = _record("selections", "How often a birth at `n_max` has been undone so far.")
    log_weight = _record("log_weight", "The logarithm of the weight that makes sums over the particles unbiased.")

    @classmethod
    def of(cls, request: Request, records: Records, replica_numbers: Any = None) -> Self:
        numbers = range(request.replicas) if replica_numbers is None else replica_numbers
        settings = request.times, request.n_min, request.n_max, request.start_size, request.dt, request.seed
        return cls(records, *settings, request.states, tuple(request.observables), numbers)

    @property
    def replicas(self) -> int:
        return len(self.replica_numbers)

    @property
    def counts(self) -> Any:
        """The number of particles in each state of a chain: [replica, time, state]."""
        return self._kept("counts")

    @property
    def occupation(self) -> Floats:
        """The share of the particles in each state, averaged over the time since the previous record."""
        return self._kept("occupation")

    @property
    def positions(self) -> Any:
        """[replica, time, particle, coordinate]. If `n_min` < `n_max`, the places of absent particles are masked."""
        positions = self._kept("positions")
        if self.n_min == self.n_max:
            return positions
        is_absent = np.arange(self.n_max) >= self.sizes[..., None]
        return np.ma.masked_array(positions, np.broadcast_to(is_absent[..., None], positions.shape))

    def points(self, replica: int = 0, time: int = -1) -> Any:
        """The particles of one replica at `times[time]`: [particle, coordinate]."""
        return self._kept("positions")[replica, time, : self.sizes[replica, time]]

    @property
    def observables(self) -> dict[str, Floats]:
        """The mean of each observable over the particles: [replica, time]."""
        return self._by_name(self.records.observables)

    @property
    def averages(self) -> dict[str, Floats]:
        """The same means, averaged over the time since the previous record."""
        return self._by_name(self._kept("averages"))

    def _by_name(self, values: Floats) -> dict[str, Floats]:
        return {name: values[..., place] for place, name in enumerate(self.observable_names)}

    def _kept(self, name: str) -> Any:
        values = getattr(self.records, name)
        if values.shape[2]:
            return values
        if name != "averages" and (name == "positions") != (self.states is None):
            has = "positions" if self.states is None else "counts"
            raise AttributeError(f"a run of this kind of model has {has}, not {name}")
        raise AttributeError(f"this run did not keep {name}; ask for it with keep={name!r}")

    def _footnote(self) -> str:
        size = f"{self.n_min:,}" + f" to {self.n_max:,}" * (self.n_max > self.n_min)
        step = "" if self.dt is None else f", dt {self.dt:g}"
        return f"{self.replicas:,} replica{'s' * (self.replicas != 1)} of {size} particles{step}, seed {self.seed}"

    def _tables(self) -> list[Table]:
        if not self.replicas:
            return []
        columns = {name: getattr(self, name) for name in ("sizes", "resamplings", "selections", "log_weight")}
        series = [*columns.items(), *self.observables.items()]
        shown, caption = list(range(len(self.times))), ["means over the replicas"] * (self.replicas > 1)
        if len(shown) > MOST_ROWS:
            shown = shown[:3] + shown[-2:]
            caption.append(f"the first and last of {len(self.times):,} times")
        rows = [[f"{self.times[k]:.10g}", *(f"{values[:, k].mean():.6g}" for _, values in series)] for k in shown]
        return [Table(["time", *(name for name, _ in series)], rows, "; ".join(caption))]
