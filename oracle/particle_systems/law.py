"""The exact law of the particle system on a small chain. Nothing is sampled."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.display import Displayed, Table, state_table
from yaglom.models.labels import Labels
from yaglom.models.limits import refuse_above
from yaglom.models.numbers import Enclosed
from yaglom.models.particle_requests import read_counts, read_limits
from yaglom.models.queries import read_chain, read_digits, read_times
from yaglom.models.rationals import ONE, Rational
from yaglom.models.semigroups import read_function
from yaglom.oracle.balls import Real, working_bits
from yaglom.oracle.checks.enclosures import enclose
from yaglom.oracle.flows import carried, generator_rows
from yaglom.oracle.particle_systems.counts import EVENT_POWERS, MAX_LAW_STATES, CountChain
from yaglom.oracle.refinement import enclosed, refine


def particle_law(chain: Chain, start: Any, n_min: int, n_max: int, time: Any, *, digits: int = 30) -> ParticleLaw:
    """The law of the particle system at a time or a list of times. `start` is the number of particles in each state."""
    n_min, n_max = read_limits(n_min, n_max)
    refuse_above(MAX_LAW_STATES, len(read_chain(chain)), "states for the exact law")
    counts = tuple(read_counts(chain, start, n_min, n_max).tolist())
    times, is_single = read_times(chain, time)
    system = CountChain([chain.row(state) for state in range(len(chain))], counts, n_min, n_max)
    return ParticleLaw(chain.states, system, times, is_single, read_digits(digits))


def conditional_laws(system: CountChain, times: list[Rational]) -> np.ndarray:
    """m₀Qₜ/m₀Qₜ1, which the particles estimate, as balls by time and state."""
    start = {state: ONE * count for state, count in enumerate(system.vectors[0])}
    masses = np.array(carried(generator_rows(system.rows), start, times), dtype=object)
    return masses / masses.sum(axis=1, keepdims=True)


def mean_square_errors(system: CountChain, laws: np.ndarray, times: list[Rational], f: np.ndarray) -> list[Real]:
    """E[(m̂ₜ(f) − m₀Qₜf/m₀Qₜ1)²] at each time, from `system.laws(times)`."""
    estimates = system.counts @ f / system.sizes
    # The weighted estimate is unbiased, so an estimate that is certain is right.
    is_certain = len(set(estimates)) == 1
    targets = conditional_laws(system, times) @ enclose(f)
    return [
        Real(0) if is_certain or not time else law @ np.square(enclose(estimates) - target)
        for law, target, time in zip(laws, targets, times, strict=True)
    ]


def _mean(power: int, of: Callable[[CountChain], Any], doc: str) -> Any:
    """The mean of W to a power, times a function of the counts."""
    return property(lambda self: self._shown(self._mean(power, of)), doc=doc)


def _second_moment(power: int, doc: str) -> Any:
    def balls(self: ParticleLaw) -> Any:
        counts = self.system.counts
        moments = np.full((len(self.times), counts.shape[1], counts.shape[1]), Real(0))
        for law, row in zip(self._laws(power).T, counts, strict=True):
            held = np.flatnonzero(row)
            moments[:, held[:, None], held] += np.multiply.outer(law, np.outer(row[held], row[held]))
        return moments

    return property(lambda self: self._shown(self._enclosed(lambda: balls(self))), doc=doc)


def _event_moment(powers: tuple[int, int], doc: str) -> Any:
    return property(lambda self: self._shown(self._event_moment(powers)), doc=doc)


@dataclass(frozen=True, eq=False, repr=False)
class ParticleLaw(Displayed):
    """Each field is worked out when it is first read. For a list of times, it has a first axis that runs over them.

    m holds the number of particles in each of `states`, N is their total, A counts resamplings and B selections.
    The weight is W = (1 − 1/n_min)^A·(1 + 1/n_max)^B.
    """

    states: Labels
    system: CountChain
    times: list[Rational]
    is_single: bool
    digits: int
    _as_intervals: bool = False
    _balls: dict[Any, Any] = field(default_factory=dict)

    mean = _mean(0, lambda s: s.counts, "E[m], by state.")
    mean_size = _mean(0, lambda s: s.sizes, "E[N].")
    mean_fraction = _mean(0, lambda s: ONE * s.counts / s.sizes[:, None], "E[m/N], by state.")
    second_moment = _second_moment(0, "E[m(x) m(y)], by pair of states.")
    mean_weight = _mean(1, lambda s: s.sizes**0, "E[W].")
    mean_square_weight = _mean(2, lambda s: s.sizes**0, "E[W²].")
    weighted_mean = _mean(1, lambda s: s.counts, "E[W m], by state. It equals m₀Qₜ.")
    weighted_second_moment = _second_moment(2, "E[W² m(x) m(y)], by pair of states.")
    mean_resamplings = _event_moment((1, 0), "E[A].")
    mean_selections = _event_moment((0, 1), "E[B].")
    mean_square_resamplings = _event_moment((2, 0), "E[A²].")
    mean_square_selections = _event_moment((0, 2), "E[B²].")
    mean_resamplings_by_selections = _event_moment((1, 1), "E[AB].")

    @property
    def counts(self) -> Any:
        """Every value that m can take: [vector, state]. The first is the start."""
        return self.system.counts.astype(np.int64)

    @property
    def probability(self) -> Any:
        """The probability of each row of `counts`."""
        return self._shown(self._enclosed(lambda: self._laws(0)))

    @property
    def target(self) -> Any:
        """m₀Qₜ/m₀Qₜ1, by state: the law that m/N estimates."""
        return self._shown(self._enclosed(lambda: conditional_laws(self.system, self.times)))

    def mean_square_error(self, f: Any) -> Any:
        """E[(m(f)/N − `target`(f))²]. f is a value for each state, a mapping from labels, or a function of them."""
        exact = np.frompyfunc(Rational, 1, 1)(read_function(self.states, f))
        return self._shown(self._enclosed(lambda: mean_square_errors(self.system, self._laws(0), self.times, exact)))

    @property
    def enclosure(self) -> ParticleLaw:
        """The same fields, with an `Interval` in place of each number."""
        return replace(self, _as_intervals=True)

    def _kept(self, name: Any, compute: Callable[[], Any]) -> Any:
        key = name, working_bits()
        if key not in self._balls:
            self._balls[key] = compute()
        return self._balls[key]

    def _laws(self, power: int) -> np.ndarray:
        return self._kept(power, lambda: self.system.laws(self.times, power))

    def _mean(self, power: int, of: Callable[[CountChain], Any]) -> Enclosed:
        return self._enclosed(lambda: self._laws(power) @ enclose(of(self.system)))

    def _event_moment(self, powers: tuple[int, int]) -> Enclosed:
        place = EVENT_POWERS.index(powers)
        return self._enclosed(lambda: self._kept("events", lambda: self.system.event_moments(self.times))[:, place])

    def _enclosed(self, by_time: Callable[[], Any]) -> Enclosed:
        return refine(lambda: enclosed(by_time()[0] if self.is_single else by_time(), self.digits), self.digits)

    def _shown(self, numbers: Enclosed) -> Any:
        return numbers.intervals() if self._as_intervals else numbers.values("")

    def _footnote(self) -> str:
        return f"certified to {self.digits} digits"

    def _tables(self) -> list[Table]:
        shown = min(self.digits, 15)
        means = self._mean(0, lambda system: system.counts)
        facts = [["time" if self.is_single else "last time", f"{float(self.times[-1]):.15g}"]]
        facts.append(["vectors of counts", f"{len(self.system.vectors):,}"])
        return [Table([], facts), state_table(self.states, {"mean": means if self.is_single else means[-1]}, shown)]
