"""A tuning problem in floats, at many points at once. What it finds is only a proposal.

At the complex point p + i·STEP·d, the imaginary part of each result is STEP times its slope along d, to full accuracy.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from yaglom.fast.weights import spectral_radius
from yaglom.models.entries import Mask
from yaglom.models.expressions import OPERATIONS, Expression, Step
from yaglom.models.sensitivities import Array
from yaglom.models.tuning.bounds import STAGES
from yaglom.models.tuning.problems import CONTRACTS, Problem

STEP = 1e-30
# A margin this far below zero may be rounding, so the oracle is asked.
_ROUNDING = 1e-13
_LEAST_HAZARD = 1e-250
_KINKS = ("min", "max", "abs")
_FLAT = ("<", "<=", ">", ">=", "sign")
# Weights are tried for rates this far along the way from rho(M) to 1.
_SHARES = (1, 2.0**-2, 2.0**-6, 2.0**-12, 2.0**-24)


@dataclass(frozen=True, eq=False)
class Screened:
    """An entry for each point, and NaN where there is no value. A margin has the sign of its condition's residual."""

    quantities: dict[str, Array]
    margins: dict[str, Array]
    holds: dict[str, Mask]
    feasible: Mask


def _apply(operation: str, arguments: list[Any], is_flipped: Any) -> Any:
    if operation in _KINKS:
        a, b = arguments if len(arguments) == 2 else (arguments[0], -arguments[0])
        chosen = np.where(((a.real <= b.real) == (operation == "min")) != is_flipped, a, b)
        return np.where(np.isnan(a) | np.isnan(b), np.nan, chosen)
    value = np.asarray(OPERATIONS[operation](*(part.real for part in arguments)), dtype=float)
    if operation in _FLAT or not any(np.iscomplexobj(part) for part in arguments):
        return value
    return value + 1j * OPERATIONS[operation](*arguments).imag


def _resolvent(M: Array, shift: Array, b: Array) -> Array:
    """(shift I - M)^-1 b at each point."""
    return np.linalg.solve(shift[:, None, None] * np.eye(M.shape[-1]) - M, b[..., None])[..., 0]


def _radius(M: Array) -> Array:
    """rho(M), and its slope through vectors near Perron's."""
    real = np.abs(M.real)
    rho = spectral_radius(real)
    if not np.iscomplexobj(M):
        return rho
    shift, ones = rho * (1 + 1e-7) + 1e-12, np.ones(M.shape[:2])
    left, right = _resolvent(real.mT, shift, ones), _resolvent(real, shift, ones)
    return rho + 1j * np.einsum("ni,nij,nj->n", left, M.imag, right) / (left * right).sum(axis=1)


def _rates(M: Array, w: Array) -> Array:
    return 1 - np.einsum("ni,nij->nj", w, M) / w


class Screen:
    """The problem's formulas as one program, in which equal parts are computed once."""

    def __init__(self, problem: Problem) -> None:
        self.problem, bound = problem, problem.bound
        self._nodes: dict[tuple[Any, ...], int] = {}
        self._stages = {name: np.frompyfunc(self._add, 1, 1)(bound.stages[name]) for name in STAGES}
        self._w = np.array([self._add(weight) for weight in problem.w])
        optional = {"hazard": bound.hazard, "rho_N": bound.rho_N, "cost": problem.cost}
        self._scalars = {name: self._add(entry) for name, entry in optional.items() if entry is not None}
        self._before_conditions = len(self._nodes)
        self._sides = {name: (self._add(a), self._add(b)) for name, (a, b, _) in problem.conditions.items()}
        self.kinks = [node for key, node in self._nodes.items() if key[0] in _KINKS]

    def _add(self, formula: Expression) -> int:
        def node(*key: Any) -> int:
            return self._nodes.setdefault(key, len(self._nodes))

        return formula.fold(lambda step: node(*step), node)

    def _run(self, values: list[Any], end: int, names: Mapping[str, Any], flips: Mapping[int, Any]) -> None:
        for operation, *parts in list(self._nodes)[len(values) : end]:
            if operation in OPERATIONS:
                values.append(_apply(operation, [values[part] for part in parts], flips.get(len(values), False)))
            else:
                values.append(np.asarray(Expression((Step(operation, *parts),)).at(names)))

    def _composed(self, values: list[Any], count: int) -> tuple[Array, Array, Mask]:
        """M and b, which are zero at the points that have none."""
        A_C, b_C, A_K, b_K = (_gathered(values, self._stages[name], count) for name in STAGES)
        M, b = A_K @ A_C, (A_K @ b_C[..., None])[..., 0] + b_K
        exists = (np.abs(M) < 1e100).all(axis=(1, 2)) & np.isfinite(b).all(axis=1)
        return np.where(exists[:, None, None] & (np.abs(M) > 1e-200), M, 0), np.where(exists[:, None], b, 0), exists

    @np.errstate(all="ignore")
    def weights(self, points: Mapping[str, Array], count: int) -> dict[str, Array]:
        """The free weights: the most even of a few choices that come nearest to the best rate."""
        if not self.problem.weight_axes:
            return {}
        values: list[Any] = []
        self._run(values, self._before_conditions, {**points, **dict.fromkeys(self.problem.weight_axes, 1.0)}, {})
        M = np.abs(self._composed(values, count)[0])
        rho, best, q = _radius(M), np.ones(M.shape[:2]), M.shape[1]
        floor = min(max(1.001 * float(self.problem.w_min), 1e-12), 1 / q)
        worthwhile = 0 if self.problem.needs_decrement else 0.1
        for share in _SHARES:
            w = np.abs(_resolvent(M.mT, rho + share * np.maximum(1 - rho, 1e-6 * rho), np.ones(M.shape[:2])))
            w = floor + (1 - q * floor) * w / w.sum(axis=1, keepdims=True)
            so_far = _rates(M, best).min(axis=1)
            is_better = _rates(M, w).min(axis=1) > so_far + worthwhile * np.abs(so_far) + 1e-14
            best = np.where(is_better[:, None], w, best)
        return dict(zip(self.problem.weight_axes, (best / best.max(axis=1, keepdims=True)).T, strict=True))

    @np.errstate(all="ignore")
    def at(self, points: Mapping[str, Array], count: int, flips: Any = None, branch: Any = -1) -> Screened:
        """Where `flips[k]` is true, kink k takes its other side. Where `branch` is i, rate i is the decrement."""
        problem, flipped = self.problem, {} if flips is None else dict(zip(self.kinks, flips, strict=True))
        values: list[Any] = []
        self._run(values, self._before_conditions, points, flipped)
        scalars = {name: np.broadcast_to(values[node], count) for name, node in self._scalars.items()}
        found, margins, holds = {}, {}, {}
        if problem.bound.components:
            M, b, exists = self._composed(values, count)
            alpha = 1 - scalars["hazard"] if problem.is_conditioned else np.ones(count)
            margins[CONTRACTS] = np.where(exists, alpha - _radius(M), np.nan)
            holds[CONTRACTS] = contracts = margins[CONTRACTS].real > 1e-14 * np.abs(alpha)
            moments = _resolvent(M * contracts[:, None, None], np.where(contracts, alpha, 1), b)
            moments[~contracts] = np.nan
            rates = _rates(M, _gathered(values, self._w, count))
            chosen = np.where(branch < 0, rates.real.argmin(axis=1), branch)
            found["decrement"] = np.where(exists, rates[np.arange(count), chosen], np.nan)
            found["moment"] = moments @ np.array(problem.observable, dtype=float)
            found |= dict(zip(problem.bound.components, moments.T, strict=True))
        if "hazard" in scalars:
            found["lifetime"] = 1 / np.where(scalars["hazard"].real < _LEAST_HAZARD, _LEAST_HAZARD, scalars["hazard"])
        if "rho_N" in scalars:
            found["mixing_rate"] = -_apply("log", [scalars["rho_N"]], False) / problem.bound.m
            found["mixing"] = found["mixing_rate"] / scalars.get("cost", 1)
        if "cost" in scalars:
            found["cost"] = scalars["cost"]
        self._run(values, len(self._nodes), {**points, **found}, flipped)
        for name, (larger, smaller) in self._sides.items():
            # Like a logarithm for large sides, so that a lifetime of 1e9 is still nearly linear in its parameters.
            margins[name] = margin = np.broadcast_to(np.arcsinh(values[larger]) - np.arcsinh(values[smaller]), count)
            holds[name] = margin.real > (0 if problem.conditions[name].is_strict else -_ROUNDING)
        feasible = np.all([np.ones(count, dtype=bool), *holds.values(), *map(np.isfinite, found.values())], axis=0)
        return Screened(found, margins, holds, feasible)


def _gathered(values: list[Any], nodes: Any, count: int) -> Array:
    columns = [np.broadcast_to(values[node], count) for node in nodes.flat]
    return np.stack(columns, axis=1).reshape(count, *nodes.shape)
