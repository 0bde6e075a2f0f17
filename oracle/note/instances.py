"""The arguments that the note's statements share: a finite chain with its rates, and a population on it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Annotated, Any

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.entries import Row
from yaglom.models.errors import InputError
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.models.verdicts import Comparison
from yaglom.oracle.balls import Real, working_bits
from yaglom.oracle.checks.arguments import Array, Rates, Reading
from yaglom.oracle.checks.comparisons import all_of, at_most, equal
from yaglom.oracle.checks.enclosures import enclose
from yaglom.oracle.checks.limits import MAX_ALGEBRAIC_STATES
from yaglom.oracle.checks.premises import nonnegative
from yaglom.oracle.checks.statement import Claims
from yaglom.oracle.flows import carried, generator_rows
from yaglom.oracle.note.long_run import LongRun
from yaglom.oracle.particle_systems.counts import CountChain
from yaglom.oracle.particle_systems.law import mean_square_errors
from yaglom.oracle.refinement import enclosed, refine


class _Process(Rates):
    """A continuous `Chain`, or a matrix as `Chain.from_rates` reads it."""

    def read(self, value: Any, name: str, reading: Reading) -> Any:
        given = self.entries(value, name, reading)
        refuse_above(MAX_ALGEBRAIC_STATES, len(given), f"states in {name}")
        try:
            return value if isinstance(value, Chain) else Chain.from_rates(given)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None


type Process = Annotated[Chain, _Process("n", "n")]


class Model:
    """The process L, whose own killing is the hard one, with the rates b and kappa added to any that it has."""

    def __init__(self, L: Chain, b: Array | None = None, kappa: Array | None = None) -> None:
        self.size = len(L)
        b, kappa = (np.full(self.size, ZERO) if rate is None else rate for rate in (b, kappa))
        self.premises: Claims = {"b, kappa >= 0": nonnegative(b, kappa)}
        own = [L.row(state) for state in range(self.size)]
        self.hard = np.array([row.kill for row in own])
        self.b, self.kill = b + [row.branch for row in own], kappa + self.hard
        self.rows = [Row(row.jumps, ZERO, *rates) for row, *rates in zip(own, self.kill, self.b, strict=True)]

    @cached_property
    def A(self) -> Array:
        """Qₜ = exp(tA)."""
        return np.array([[row.get(to, ZERO) for to in range(self.size)] for row in generator_rows(self.rows)])

    @cached_property
    def long_run(self) -> LongRun:
        return LongRun(self.A)

    @cached_property
    def h(self) -> Array:
        """(3): the infimum over t ≥ 1 of Qₜ1(x)/‖Qₜ₋₁1‖, for each x."""
        return self.long_run.infima(lambda: self.Q(ONE))

    def alpha(self, f: Array, t: Rational, nu: Array | None = None) -> Real:
        """(4): how far Qₜf/Qₜ1 strays from nu(f). The best nu lies midway between the two extreme conditional laws."""

        def compute() -> Real:
            means = self.conditional(t) @ enclose(f - (f[0] if nu is None else nu @ f))
            top, bottom = reduce(Real.max, means), reduce(Real.min, means)
            return (top - bottom) / 2 if nu is None else top.max(-bottom)

        return accurate(compute)

    def Q(self, t: Rational) -> Array:
        """The matrix Qₜ as balls."""
        return np.array([carried(generator_rows(self.rows), {state: ONE}, [t])[0] for state in range(self.size)])

    def conditional(self, t: Rational) -> Array:
        """Row x is δₓQₜ/δₓQₜ1. A point mass is exact."""
        Q = self.Q(t)
        return np.array(
            [row / row.sum() if sum(row == 0) < self.size - 1 else enclose((row > 0).astype(int)) for row in Q]
        )


def within_limits(N_min: int, N_0: Any, N_max: int) -> Comparison:
    return all_of(at_most(2, N_min), at_most(N_min, N_0), at_most(N_0, N_max))


@dataclass(frozen=True, eq=False)
class Population:
    """The particle system on a model, from m_0 particles in each state."""

    model: Model
    m_0: Array
    N_min: int
    N_max: int

    @property
    def premises(self) -> Claims:
        return {
            **self.model.premises,
            "m_0 counts particles": all_of(nonnegative(self.m_0), equal(self.m_0 % 1, 0)),
            "2 <= N_min <= N_0 <= N_max": within_limits(self.N_min, self.m_0.sum(), self.N_max),
        }

    @cached_property
    def system(self) -> CountChain:
        return CountChain(self.model.rows, tuple(map(int, self.m_0)), self.N_min, self.N_max)

    def error(self, f: Array, T: Rational) -> Real:
        """The L² distance between m̂_T(f) and m₀Q_Tf/m₀Q_T1."""
        return accurate(lambda: mean_square_errors(self.system, self.system.laws([T]), [T], f)[0]).sqrt()


def accurate[Balls](compute: Callable[[], Balls]) -> Balls:
    """Balls that keep a fair share of the working precision, however much cancels. Any zero must be exact."""
    digits = working_bits() // 8

    def attempt() -> Balls:
        enclosed(balls := compute(), digits)
        return balls

    return refine(attempt, digits)


def smallest_constant(error: Any, scale: Any) -> Any:
    """The least C with error <= C·scale. Where a scale vanishes, so does its error."""
    return ZERO if error == 0 or isinstance(scale, float) else enclose(error) / enclose(scale)
