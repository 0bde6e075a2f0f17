"""From the rows of the finished replicas to the estimates."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from yaglom.analysis.particles.blind_spots import has_bottleneck, hides_states, starved_well
from yaglom.analysis.particles.cells import StateCells
from yaglom.analysis.particles.estimates import Estimate, corrected, extrapolate, has_stalled
from yaglom.analysis.particles.ladders import LARGE, MIDDLE, Ladder, Rows, asked_rung
from yaglom.analysis.particles.lattices import lattice_around
from yaglom.analysis.particles.reports import Limits, Simulation
from yaglom.analysis.particles.settling import RECORDS, Settling, grouped, settle
from yaglom.analysis.particles.starts import Placement
from yaglom.analysis.particles.subjects import branches
from yaglom.models.chain import Chain
from yaglom.models.diffusions import Diffusion
from yaglom.models.entries import Floats
from yaglom.models.errors import AccuracyError, SizeError, YaglomError
from yaglom.models.fields import spell_point
from yaglom.models.particle_requests import Request
from yaglom.models.rationals import brief

_CELLS_AT_ONCE = 4096
_RUN_LONGER = "run for longer"
_UNCHECKED = "The model could not be searched for wells that no particle visited"


class _Blindness(NamedTuple):
    """What the particles missed, and the chain that shows it."""

    doubt: str
    chain: Chain


@dataclass(frozen=True, eq=False)
class Experiment:
    """`ranges` are those of the observables, and `skipped` is the user's burn-in in records."""

    request: Request
    start: Placement
    ladder: Ladder
    ranges: Floats
    skipped: int | None
    confidence: float
    is_step_coarse: bool
    notes: list[str]


def conclude(experiment: Experiment, rows: Rows) -> Simulation:
    return _Findings(experiment, rows).simulation()


def _roughly(point: Floats, points: Floats) -> str:
    return spell_point(point.round(3 - math.floor(math.log10(np.ptp(points, axis=0).max() or 1))) + 0.0)


class _Findings:
    def __init__(self, experiment: Experiment, rows: Rows) -> None:
        self.experiment, self.rows, self.request = experiment, rows, experiment.request
        self.model, self.asked, self.notes = self.request.model, asked_rung(self.request.n_min), [*experiment.notes]
        self.gap = float(self.request.times[0])
        self.rates = -np.diff(rows.log_mass, axis=2, prepend=0) / self.gap
        # What one particle of the largest systems weighs, in a mean over all replicas.
        self.unit = 1 / float(rows.sizes[:, LARGE].mean(axis=1).sum())
        self.groups = grouped(rows.law[:, MIDDLE:])
        self.settling = self._settling()
        self.window = (RECORDS - self.settling.skipped) * self.gap
        cells = experiment.ladder.cells
        is_by_state = isinstance(cells, StateCells) and cells.width == 1
        self.law_by_state = self._in_window(rows.law[:, LARGE:]).mean(axis=(0, 1)) if is_by_state else None
        self.is_unbounded = self._is_unbounded()

    def simulation(self) -> Simulation:
        experiment, rows, names = self.experiment, self.rows, list(self.request.observables)
        rate, law = self._rate(self.is_unbounded), self._law()
        observables = self._limit(rows.averages, experiment.ranges * self.unit, self.is_unbounded)
        log_mass = self._extrapolate(rows.log_mass, self.unit, self.is_unbounded)
        means = self._extrapolate(rows.means, experiment.ranges * self.unit, self.is_unbounded)
        doubt = self._doubt()
        if blindness := self._blindness(is_settled=not doubt):
            doubt = doubt or blindness.doubt
            unseen = self._unseen_log_mass(blindness.chain, log_mass)
            log_mass = log_mass.widened("unvisited", unseen)
            means = means.widened("unvisited", np.outer(-np.expm1(-unseen), experiment.ranges))
        if doubt:
            self.notes.append(f"Not settled: {doubt}. There is no estimate of the rate or the QSD.")
        else:
            self._note_gaps(rate, law)
        return Simulation(
            request=self.request,
            start=experiment.start,
            rungs=experiment.ladder.rungs,
            cells=experiment.ladder.cells,
            confidence=experiment.confidence,
            burn_in=self.settling.skipped * self.gap,
            limits=doubt or Limits(rate, law, {name: observables[place] for place, name in enumerate(names)}),
            log_mass=log_mass if branches(self.model) else log_mass.within(-math.inf, 0),
            means={name: means[:, place] for place, name in enumerate(names)},
            running_rate=self.rates[:, self.asked].mean(axis=0),
            sizes=rows.sizes[:, self.asked].copy(),
            sample=np.concatenate(rows.sample)[:, :2],
            notes=tuple(self.notes),
        )

    def _settling(self) -> Settling:
        parts = self.rates[:, MIDDLE:, :, None], self.rows.averages[:, MIDDLE:], self.groups
        units = self.unit * np.concatenate([[1 / self.gap], self.experiment.ranges, np.ones(self.groups.shape[-1])])
        return settle(np.concatenate(parts, axis=-1), units, self.experiment.skipped)

    def _in_window(self, series: Any) -> Floats:
        return series[:, :, self.settling.skipped :].mean(axis=2, dtype=float)

    def _is_unbounded(self) -> bool:
        """A chain counts as unbounded if the particles never got to the end of it."""
        if isinstance(self.model, Diffusion):
            return not np.isfinite(self.model.domain.bounds).all()
        return self.law_by_state is None or not self.law_by_state.all()

    def _extrapolate(self, samples: Floats, unit: Any, is_unbounded: bool) -> Estimate:
        return extrapolate(samples, self.asked, self.experiment.confidence, unit, is_unbounded)

    def _limit(self, series: Any, unit: Any, is_unbounded: bool) -> Estimate:
        found = self._extrapolate(self._in_window(series), unit, is_unbounded)
        series = corrected(series.astype(float), self.asked)
        return found.widened("burn_in", self.settling.allowance(series, is_unbounded))

    def _rate(self, is_unbounded: bool) -> Estimate:
        rate = self._limit(self.rates, self.unit / self.window, is_unbounded)
        if branches(self.model):
            rate = rate.mapped(float)
        elif isinstance(self.model, Chain) and not self.model.entries.kill.nonzero.any():
            return rate.mapped(lambda _: 0.0)
        else:
            rate = rate.within(0, math.inf)
        has_events = self.rates[:, :, self.settling.skipped :].any()
        return rate if has_events and (rate.value or branches(self.model)) else replace(rate, value=None)

    def _law(self) -> Estimate:
        law = self.rows.law
        firsts = range(0, max(1, law.shape[-1]), _CELLS_AT_ONCE)
        pieces = [
            self._limit(law[..., first : first + _CELLS_AT_ONCE], self.unit, self.is_unbounded) for first in firsts
        ]
        found, counts = Estimate.joined(pieces).within(0, 1), self.experiment.ladder.cells.counts
        # Raising the corrections that overshot 0 has added a little mass.
        totals = [part.sum() for part in np.split(found.value, np.cumsum(counts))[:-1]]
        return replace(found, value=np.maximum(found.value / np.repeat(totals, counts), found.low))

    def _doubt(self) -> str | None:
        if self.experiment.is_step_coarse:
            return "the rate still changes much with the time step; give a smaller dt"
        if self.settling.doubt:
            return f"{self.settling.doubt}; {_RUN_LONGER}"
        if self.law_by_state is None and self._is_idle():
            return f"hardly anything happens in the second half of the run; {_RUN_LONGER}"
        if self.law_by_state is not None and has_bottleneck(self.model, self.law_by_state, RECORDS * self.gap):
            return f"the particles are in two sets of states, between which too few of them move; {_RUN_LONGER}"
        if has_stalled(self._in_window(self.rates), self.unit / self.window):
            return "the rate changes by about as much each time the particles are multiplied by four; use far more"
        return None

    def _is_idle(self) -> bool:
        late = slice(RECORDS // 2, None)
        is_active = self.rates[:, LARGE, late].any(axis=1)
        is_active |= np.ptp(self.groups[:, LARGE - MIDDLE, late], axis=1).max(axis=1, initial=0) > 1e-6
        is_active |= np.ptp(self.rows.means[:, LARGE, late], axis=1).any(axis=1)
        return bool(is_active.mean() < 0.5)

    def _blindness(self, is_settled: bool) -> _Blindness | None:
        try:
            return self._hidden_states() or (self._starved_well() if is_settled else None)
        except YaglomError as error:
            # The estimates stand without the search, which may go where the user's functions fail.
            self.notes.append(f"{_UNCHECKED}: {error}.")
            return None

    def _hidden_states(self) -> _Blindness | None:
        if not isinstance(self.model, Chain):
            return None
        if self.law_by_state is None:
            raise SizeError("it has too many states")
        # An allowance for a front would lower the rate, and so hide the very states that make the front.
        rate, start = self._rate(is_unbounded=False), self.experiment.start.counts > 0
        if not hides_states(self.model, start, self.law_by_state, rate.low, self.window, self.unit):
            return None
        doubt = "states that the particles seldom or never visited outlast the others, or take longer than the run to"
        return _Blindness(f"{doubt} fill; {_RUN_LONGER}, use more particles, or start there", self.model)

    def _starved_well(self) -> _Blindness | None:
        start = self.experiment.start
        if self.law_by_state is not None:
            chain, points, law, is_start = self.model, None, self.law_by_state, start.counts > 0
        else:
            chain, points, law = lattice_around(self.model, np.concatenate(self.rows.sample), start.points)
            is_start = np.ones(len(chain), dtype=bool)
        try:
            well = starved_well(chain, is_start, law, self._rate(is_unbounded=False).high, self.window, self.unit)
        except AccuracyError:
            doubt = "the model has wells so nearly tied that rounding its rates would move the QSD between them"
            return _Blindness(f"{doubt}; a run cannot weigh them", chain)
        if well is None:
            return None
        where = brief(chain.states[well.centre]) if points is None else _roughly(points[well.centre], points)
        doubt = f"a well around {where} holds about {well.mass:.1%} of the QSD but {well.seen:.1%} of the particles"
        return _Blindness(f"{doubt}; {_RUN_LONGER}, or start that share of them there", chain)

    def _unseen_log_mass(self, chain: Chain, log_mass: Estimate) -> Floats:
        """What a few particles would add that had gone where they grow fastest, at the start."""
        growth = (chain.entries.branch.floats() - chain.entries.kill.floats()).max()
        return np.logaddexp(0, math.log(4 * self.unit) + growth * self.request.times - log_mass.value)

    def _note_gaps(self, rate: Estimate, law: Estimate) -> None:
        if rate.value is None:
            seen = (
                "Too few deaths or births were" if self.rates[:, :, self.settling.skipped :].any() else "No death was"
            )
            advice = "; analyze gives it however small it is" if isinstance(self.model, Chain) else ""
            self.notes.append(f"{seen} seen after the burn-in, so the rate has an interval but no value{advice}.")
        unvisited = int((~self.rows.law[:, :, self.settling.skipped :].any(axis=(0, 1, 2))).sum())
        if unvisited and self.law_by_state is not None:
            self.notes.append(
                f"{unvisited:,} of {len(law.value):,} states were not visited after the burn-in. "
                "Their probabilities are given as 0, with an interval that reaches above it."
            )
        if isinstance(cells := self.experiment.ladder.cells, StateCells) and cells.width > 1:
            self.notes.append(f"Each entry of the QSD is the sum over {cells.width} states, from the one named.")
        if self.settling.is_tight:
            self.notes.append("The run settled late, so the intervals are widened. A longer one would narrow them.")
