"""From a request to compiled loops, and from their faults back to messages."""

import math

import numpy as np

from yaglom.fast.diffusing import plans
from yaglom.fast.diffusing.distances import has_unit_slope
from yaglom.fast.diffusing.plans import Functions, Plan, Work
from yaglom.fast.diffusing.simulation import simulate
from yaglom.fast.randomness import seed_key
from yaglom.fast.replicas import writable
from yaglom.fast.user_functions import UserFunction
from yaglom.models.diffusions import Diffusion
from yaglom.models.domains import Box, Domain, Ellipsoid, Region
from yaglom.models.entries import Floats
from yaglom.models.errors import AccuracyError, InputError, YaglomError
from yaglom.models.fields import Field, spell_point
from yaglom.models.particle_requests import Records, Request
from yaglom.models.time_steps import step_counts

_BLOCK_PARTICLES, _BLOCK_COORDINATES = 256, 1 << 14
_REACH_IN_DEVIATIONS = 5
_ASTRONOMICAL = 1e30


class DiffusionJob:
    def __init__(self, request: Request) -> None:
        model, dt = request.model, request.dt
        assert dt is not None
        self.layout, self.times, self.dt, self.key = request.layout, request.times, dt, seed_key(request.seed)
        self.step_counts = step_counts(request.times, dt, request.n_min)
        self.start = request.start if request.start.strides[0] else request.start[:1].copy()
        self.plan = _plan(model, dt, request.n_min, request.n_max)
        region = model.domain.function if isinstance(model.domain, Region) else Field.read(1, "level", model.dim)
        fields = model.drift, model.kill, model.branch, region, *request.observables.values()
        self.functions = [UserFunction(field) for field in fields]
        if self.plan.shape == plans.DISTANCE and not has_unit_slope(
            self.functions[plans.REGION], model.domain.bounds, self.start, self.plan.reach
        ):
            self.plan = self.plan._replace(shape=plans.LEVEL)

    def allocate(self, count: int) -> Records:
        return self.layout.allocate(count)

    def run(self, first: int, rows: Records, control: Floats) -> int:
        addresses, steps, numbers = zip(*(function.program for function in self.functions), strict=True)
        offsets = np.cumsum([0, *map(len, steps)])
        functions = Functions(np.array(addresses), offsets, np.concatenate(steps), np.concatenate(numbers))
        plan = self.plan._replace(geometry=writable(self.plan.geometry), drift=writable(self.plan.drift))
        work = self._work()
        arrays = map(writable, (self.start, self.times, self.step_counts, self.key))
        finished = simulate(plan, functions, work, *arrays, first, rows, control)
        if work.fault[0] > plans.STOPPED:
            raise self._error(int(work.fault[0]), int(work.fault[1]), work.fault[2:])
        return finished

    def _work(self) -> Work:
        plan, dim = self.plan, self.plan.dim
        rows = max(dim + (plan.shape != plans.BOX), plan.kill_row + 1, plan.branch_row + 1)
        width = min(_BLOCK_PARTICLES, plan.n_max + 1, max(8, _BLOCK_COORDINATES // dim))
        return Work(
            particles=np.empty((plan.n_max // width + 1, rows, width)),
            pending=np.empty(plan.n_max + 1, np.int32),
            moved=np.zeros((rows, width)),
            fates=np.empty(width, np.int32),
            values=np.zeros((max(function.rows for function in self.functions), width)),
            probes=np.empty((dim, width)),
            slopes=np.empty((dim, width)),
            scratch=np.empty((4, width)),
            chosen=np.empty(width, np.int64),
            pieces=np.empty(plans.MAX_HALVINGS + 1),
            means=np.zeros((2, len(self.functions) - plans.FIRST_OBSERVABLE)),
            fault=np.zeros(2 + dim),
        )

    def _error(self, kind: int, which: int, point: Floats) -> YaglomError:
        place, smaller = spell_point(point), f"a dt below {self.dt:g}"
        if kind == plans.TOO_FINE:
            effort = (
                f"halved {plans.MAX_HALVINGS} times"
                if which > plans.MAX_HALVINGS
                else f"cut in {plans.MAX_PIECES:,} pieces"
            )
            return AccuracyError(
                f"the particles near {place} die or branch too fast to follow, even with a step {effort}; "
                f"check the rates, the drift and the start, or use {smaller}"
            )
        if kind == plans.TOO_MANY_BIRTHS:
            return AccuracyError(
                f"branch times dt is above {plans.MAX_BRANCHING_IN_A_STEP:g} near {place}; use {smaller}"
            )
        if kind == plans.NOT_A_DISTANCE:
            return InputError(f"distance changes faster near {place} than a distance can; give it as level= instead")
        if kind == plans.FLAT_LEVEL:
            return InputError(
                f"level is flat at {place}, one step from the boundary, which therefore cannot be located; "
                f"give a level that falls continuously to 0, or {smaller}"
            )
        function = self.functions[which]
        value = function.on(point[None])[0]
        is_finite = np.isfinite(value).all()
        if which == plans.DRIFT and (is_finite or np.abs(point).max() > _ASTRONOMICAL):
            return AccuracyError(
                f"the drift threw a particle from {place} to infinity; unless it explodes, use {smaller}"
            )
        rule = "at least 0" if is_finite else "finite"
        return InputError(f"{function.name} is {spell_point(value)} at {place}; it must be {rule}")


def _plan(model: Diffusion, dt: float, n_min: int, n_max: int) -> Plan:
    shape, geometry = _geometry(model.domain)
    drift, free_row, rates = model.drift.constant, model.dim + (shape != plans.BOX), []
    for rate in (model.kill.constant, model.branch.constant):
        rates += [0.0, free_row] if rate is None else [float(rate), 0]
        free_row += rate is None
    reach = _REACH_IN_DEVIATIONS * model.sigma * math.sqrt(dt)
    drift = np.empty(0) if drift is None else drift
    return Plan._make((model.dim, model.sigma, shape, geometry, reach, drift, *rates, n_min, n_max))


def _geometry(domain: Domain) -> tuple[int, Floats]:
    if isinstance(domain, Ellipsoid):
        return plans.ELLIPSOID if np.ptp(domain.axes) else plans.BALL, np.array([domain.center, 1 / domain.axes])
    if isinstance(domain, Region):
        return plans.DISTANCE if domain.is_distance else plans.LEVEL, domain.bounds.T.copy()
    if isinstance(domain, Box):
        return plans.BOX, domain.bounds.T.copy()
    raise InputError(f"the domain must be a Ball, Box, Ellipsoid or Region, not {type(domain).__name__}")
