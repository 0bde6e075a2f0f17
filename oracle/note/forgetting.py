"""Examples 1 and 2: two conditions under which a chain forgets its start, so that the error is uniform in time."""

import math
from functools import cache, reduce
from itertools import combinations, permutations
from typing import Annotated, Any, NamedTuple

import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.models.verdicts import Comparison
from yaglom.oracle.balls import Real, real, to_rational
from yaglom.oracle.checks.algebraic import Exact
from yaglom.oracle.checks.arguments import Array, Grouped, Law, Matrix, Scalar, Shape, Vector, given_together
from yaglom.oracle.checks.comparisons import all_of, at_most, below, equal, is_true
from yaglom.oracle.checks.enclosures import enclose
from yaglom.oracle.checks.matrices import diagonal, identity, largest_real_eigenvalue, ones, reachable
from yaglom.oracle.checks.premises import nonnegative, positive, probability
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement
from yaglom.oracle.note.instances import Model, Process, accurate
from yaglom.oracle.note.long_run import INFIMUM_TOLERANCE

MAX_COUPLED_STATES = 8


def _uniform_in_time(model: Model) -> Claims:
    """What (10) needs. A simple top eigenvalue leaves Qₜf/Qₜ1 one limit, which it nears exponentially."""
    return {
        "inf h > 0": is_true(model.long_run.keeps_up),
        "alpha(f) is summable for every f": is_true(model.long_run.multiplicity == 1),
    }


def _qsd(model: Model) -> Array:
    """Exactly, for a simple top eigenvalue: the projector then has rank one."""
    return model.long_run.projector[0] / model.long_run.projector[0].sum()


class _Constant(NamedTuple):
    """c_1 or c_2: the one that the caller claims, if any, and the best that its condition allows."""

    claimed: Rational | None
    best: Real

    @property
    def value(self) -> Rational:
        """Unless claimed, it leaves some slack, since enclosures cannot confirm a bound that is attained."""
        if self.claimed is not None:
            return self.claimed
        lowest = to_rational(self.best.lower())
        return lowest if self.best.is_exact() else lowest * (1 - INFIMUM_TOLERANCE)

    def is_valid(self) -> Comparison:
        return all_of(positive(self.value), at_most(self.value, self.best))


def _uniform_on_shared_states(model: Model) -> Array:
    """On the states that all can reach. If there are none, no law meets (A1), and this one is uniform on all."""
    shared = reachable(model.A).all(axis=0)
    weights = np.where(shared, ONE, ZERO) if shared.any() else ones(model.size)
    return weights / weights.sum()


@statement("ex-uniform-convergence", "example", "Conditions (A1) and (A2) give an error that is uniform in time")
def uniform_convergence(
    L: Process,
    t_0: Scalar,
    t: Scalar,
    b: Vector | None = None,
    kappa: Vector | None = None,
    nu: Law | None = None,
    c_1: Scalar | None = None,
    c_2: Scalar | None = None,
) -> Statement:
    """(A1): each conditional law at t_0 is above c_1 nu. (A2): nu survives at least c_2 times as well as any state.

    Then each conditional law at t is within (1 - c_1 c_2)^floor(t/t_0) of the QSD in total variation. Unless given, nu
    is uniform on the states that all can reach, and c_1 and c_2 are the best for it, to ten digits.
    """
    model = Model(L, b, kappa)
    law = _uniform_on_shared_states(model) if nu is None else nu

    @cache
    def A1() -> _Constant:
        return _Constant(c_1, reduce(Real.min, (model.conditional(t_0)[:, law > 0] / enclose(law[law > 0])).flat))

    @cache
    def A2() -> _Constant:
        is_level = len(set(model.b - model.kill)) == 1
        return _Constant(c_2, Real(1) if is_level else model.long_run.infima(lambda: enclose(law[None]))[0])

    def conclusions() -> Claims:
        shared_mass = np.frompyfunc(Real.min, 2, 1)(model.conditional(t), enclose(_qsd(model))).sum(axis=1)
        blocks = int(t // t_0)
        bound = real(1 - A1().value * A2().value) ** blocks if blocks else 1
        return {"TV <= (1 - c_1 c_2)^floor(t/t_0)": at_most(1 - shared_mass, bound), **_uniform_in_time(model)}

    hypotheses: Hypotheses = {
        **model.premises,
        "t_0 > 0": positive(t_0),
        "t >= 0": nonnegative(t),
        "nu is a probability": probability(law),
        "(A1)": lambda: A1().is_valid(),
        "(A2)": lambda: A2().is_valid(),
    }
    return Statement(hypotheses, conclusions, lambda: {"nu": law, "c_1": A1().value, "c_2": A2().value, "h": model.h})


def _meeting_coupling(motion: Array) -> Array:
    """Two copies move independently until they meet, and then together. The pair (x, y) has the place x·n + y."""
    size = len(motion)
    coupling = np.kron(motion, identity(size)) + np.kron(identity(size), motion)
    together = np.arange(size) * (size + 1)
    coupling[together] = ZERO
    coupling[np.ix_(together, together)] = motion
    return coupling


def _has_marginals(coupling: Array, motion: Array) -> Comparison:
    one, column = identity(len(motion)), ones(len(motion))[:, None]
    marginals = (equal(coupling @ side, side @ motion) for side in (np.kron(one, column), np.kron(column, one)))
    return all_of(nonnegative(coupling - diagonal(coupling.diagonal())), *marginals)


def _growth_rates(model: Model, coupling: Array) -> list[tuple[Exact, Exact]]:
    """For each start (x, y), the rates of E[exp∫(b − κ)(X)·d(X, Y)] and of its normaliser Qₜ1(x)."""
    weighted = coupling + diagonal(np.repeat(model.b - model.kill, model.size))
    paths, apart = reachable(coupling), ~np.eye(model.size, dtype=bool).ravel()

    @cache
    def rate(is_coupled: bool, states: tuple[bool, ...]) -> Exact:
        return largest_real_eigenvalue((weighted if is_coupled else model.A)[np.ix_(states, states)])

    may_part, own = paths[:, apart].any(axis=1), reachable(model.A)
    pairs = permutations(range(model.size), 2)
    return [(rate(True, tuple(paths[x * model.size + y] & may_part)), rate(False, tuple(own[x]))) for x, y in pairs]


def _is_metric(d: Array) -> Comparison:
    triangles = at_most(d[:, None, :], d[:, :, None] + d[None, :, :])
    return all_of(equal(d, d.T), equal(d.diagonal(), 0), positive(d + identity(len(d))), triangles)


@statement("ex-wasserstein", "example", "A contracting weighted coupling gives an error that is uniform in time")
def weighted_coupling(
    L: Process,
    b: Vector | None = None,
    kappa: Vector | None = None,
    d: Matrix | None = None,
    coupling: Annotated[Array, Shape("pairs", "pairs")] | None = None,
    f: Grouped[Vector] = None,
    t: Grouped[Scalar] = None,
) -> Statement:
    """If E[G_t d(X_t, Y_t)] decays exponentially, with G proportional to exp of the integral of b - kappa, (10) holds.

    The note prints both exponents with the wrong sign. `coupling` is a generator on the pairs (x, y), in rows x n + y;
    without it two copies move independently until they meet. The metric d is discrete unless given. With f and t, the
    values hold the least factor C exp(-alpha t) for which (11) is true of every point mass.
    """
    model, has_function = Model(L, b, kappa), given_together(f=f, t=t)
    refuse_above(MAX_COUPLED_STATES, model.size, "states to couple")
    motion, metric = model.A - diagonal(model.b - model.kill), ONE - identity(model.size) if d is None else d
    joint = _meeting_coupling(motion) if coupling is None else coupling
    if len(joint) != model.size**2:
        raise InputError(f"coupling must have a row for each of the {model.size**2} pairs of states, not {len(joint)}")
    rates = cache(lambda: _growth_rates(model, joint))

    def values() -> dict[str, Any]:
        gaps = [enclose(own) - enclose(coupled) for coupled, own in rates()]
        found = {"supremum of gamma": reduce(Real.min, gaps) if gaps else math.inf, "h": model.h}
        if has_function:
            found["smallest C exp(-alpha t)"] = _lipschitz_factor(model, metric, f, t)
        return found

    hypotheses: Hypotheses = {
        **model.premises,
        "t >= 0": nonnegative(t or ZERO),
        "d is a metric": _is_metric(metric),
        "the coupling has the marginals of L": _has_marginals(joint, motion),
        "E[G d] decays exponentially": lambda: all_of(is_true(True), *(below(*pair) for pair in rates())),
    }
    return Statement(hypotheses, lambda: _uniform_in_time(model), values)


def _lipschitz_factor(model: Model, d: Array, f: Array, t: Rational) -> Any:
    """The largest |δₓQₜf/δₓQₜ1 − ν(f)| over W(δₓ, ν)·‖f‖_Lip. At δₓ = ν both are 0."""
    lipschitz = max((abs(f[x] - f[y]) / d[x, y] for x, y in combinations(range(model.size), 2)), default=ZERO)
    qsd = _qsd(model)
    away = d @ qsd != 0

    def compute() -> Real:
        gaps = model.conditional(t)[away] @ enclose(f) - enclose(qsd @ f)
        return reduce(Real.max, abs(gaps) / enclose(d[away] @ qsd * lipschitz))

    return accurate(compute) if lipschitz else ZERO
