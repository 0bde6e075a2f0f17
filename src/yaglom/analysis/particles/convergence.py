"""How the error of one run depends on the number of particles and on time."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from yaglom import fast
from yaglom.analysis.particles.estimates import mean_and_error
from yaglom.analysis.particles.starts import place
from yaglom.analysis.particles.subjects import killing_at_absorption, observables_for
from yaglom.models.chain import Chain
from yaglom.models.display import Displayed, Table
from yaglom.models.entries import Floats, Indices
from yaglom.models.errors import InputError
from yaglom.models.expressions import read_positive
from yaglom.models.particle_requests import read_floats, read_limits, read_record_times, read_request, read_seed
from yaglom.models.queries import read_count
lazy from yaglom.analysis.particles.plots import draw_error

_REFERENCE_FACTOR, _REFERENCE_REPLICAS = 16, 8


@dataclass(frozen=True, eq=False, repr=False)
class ParticleError(Displayed):
    """`rms[size, time]` is the root mean square error of one run, and `standard_error` that of this estimate of it."""

    sizes: Indices
    times: Floats
    rms: Floats
    standard_error: Floats
    reference: str
    replicas: int
    seed: int

    @property
    def slope(self) -> Floats:
        """At each time, the least-squares slope of log `rms` against log N."""
        if len(self.sizes) < 2 or not self.rms.all():
            raise InputError("a slope needs at least two sizes, and errors that are not 0")
        return np.polyfit(np.log(self.sizes), np.log(self.rms), 1)[0]

    def plot(self) -> Any:
        """A matplotlib figure of the error against time and against N."""
        return draw_error(self)

    def _footnote(self) -> str:
        return f"estimated from {self.replicas:,} replicas against {self.reference}, seed {self.seed}"

    def _tables(self) -> list[Table]:
        rows = [
            [f"{size:,}", *(f"{error:.3g}" for error in row)] for size, row in zip(self.sizes, self.rms, strict=True)
        ]
        return [Table(["N", *(f"T = {time:g}" for time in self.times)], rows)]


def particle_error(
    model: Any,
    observable: Any,
    *,
    sizes: Any,
    times: Any,
    start: Any = None,
    ratio: Any = 1,
    exact: Any = None,
    replicas: int = 200,
    seed: int | None = None,
    dt: float | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
) -> ParticleError:
    """The error of the mean of `observable` over the particles, for n_min = each of `sizes` and n_max = `ratio`·n_min.

    The truth is its mean under the normalised semigroup: `exact`, at each of `times`, if that is given. Otherwise it is
    computed for a chain, and for other models taken from much larger systems. The rest is as for `simulate`.
    """
    dying, _ = killing_at_absorption(model)
    times, seed, ratio = read_record_times(times), read_seed(seed), read_positive(ratio, "ratio")
    counts = sorted({read_count(size, "sizes") for size in np.ravel(sizes).tolist()})
    if not counts or read_count(replicas, "replicas") < 2:
        raise InputError("give at least one size, and at least 2 replicas")
    if exact is not None and (exact := read_floats(exact, "exact")).shape not in ((), times.shape):
        raise InputError(f"exact must hold a value for each of the {len(times)} times, not shape {exact.shape}")
    observables = observables_for(model, {"observable": observable})

    def system(size: int) -> tuple[Any, ...]:
        limits = read_limits(size, math.floor(ratio * size))
        return dying, place(model, dying, start, *limits).for_simulator(), *limits, times

    def means(size: int, count: int) -> Floats:
        options: dict[str, Any] = {"dt": dt, "keep": (), "threads": threads, "executor": executor}
        run = fast.particles(
            *system(size), replicas=count, seed=(seed << 32) + size, observables=observables, **options
        )
        return run.observables["observable"]

    def truth(size: int) -> Floats:
        if exact is not None:
            return exact
        request = read_request(*system(size), observables=observables, keep=())
        weights = dict(zip(request.model.states, request.start.tolist(), strict=True))
        return np.exp(fast.evolve(request.model, weights, times).log_distribution) @ request.observables["observable"]

    reference = "the semigroup" if exact is None else "the exact values given"
    if exact is None and not isinstance(dying, Chain):
        exact = means(_REFERENCE_FACTOR * counts[-1], _REFERENCE_REPLICAS).mean(axis=0)
        reference = f"{_REFERENCE_REPLICAS} runs of {_REFERENCE_FACTOR * counts[-1]:,} particles"
    squares, errors = mean_and_error(np.stack([(means(size, replicas) - truth(size)) ** 2 for size in counts], axis=1))
    rms = np.sqrt(squares)
    return ParticleError(
        np.array(counts), times, rms, errors / np.where(rms > 0, 2 * rms, 1), reference, replicas, seed
    )
