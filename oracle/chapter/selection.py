"""Choosing among listed parameter values by the bound that each one satisfies."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

from yaglom.models.errors import InputError
from yaglom.models.limits import refuse_above
from yaglom.models.numbers import Interval
from yaglom.models.rationals import ONE, Rational, brief, exact
from yaglom.oracle.balls import precision, to_rational
from yaglom.oracle.chapter.declarations import Choices, Function, differentiable, values_at
from yaglom.oracle.chapter.objectives import Assessment, Bound, DeclaredBound, assess_parameters, mixing_objective
from yaglom.oracle.chapter.weights import PerComponent, drift_weights, spectral_radius
from yaglom.oracle.checks.arguments import Array, PositiveCount, exact_arguments
from yaglom.oracle.checks.enclosures import enclose
from yaglom.oracle.checks.limits import MAX_COUNT
from yaglom.oracle.checks.matrices import ones
from yaglom.oracle.checks.premises import nonnegative, require
from yaglom.oracle.checks.registry import define

type Study = Literal["conservative", "qsd", "mean_field", "continuous_limit"]
type Target = Literal["decrement", "moment", "mixing"]

_COMPONENT_INPUTS = ("component inequalities", "alive normalisation", "metric", "integrability", "occupancy")
_MIXING_INPUTS = {"conservative": "minorisation", "qsd": "killed block"}
# Weights are tried for rates this far along the way from rho(M) to alpha.
_SHARES = tuple(Rational(1, 2**k) for k in (0, 1, 2, 4, 7, 12))


@dataclass(frozen=True, eq=False)
class Candidate:
    """A feasible choice. `score` is the target: a decrement, a bound on the observable, or a mixing rate per cost."""

    assessment: Assessment
    score: Any
    cost: Rational


@dataclass(frozen=True, eq=False)
class Selection:
    """The feasible choices, best first; the others with their reasons; and what the bound still rests on."""

    feasible: list[Candidate]
    rejected: list[tuple[dict[str, Rational], list[str]]]
    unverified: list[str]

    @property
    def best(self) -> Candidate | None:
        return self.feasible[0] if self.feasible else None


def analytic_inputs(study: Study, target: Target) -> list[str]:
    """What must be proved of the transition itself, because no arithmetic on the declared formulas can."""
    survival = ["survival eigenvalue", "QSD integrability"] if (study, target) == ("qsd", "moment") else []
    mixing = [_MIXING_INPUTS.get(study, "entropy dissipation")] if target == "mixing" else []
    return [*_COMPONENT_INPUTS, *survival, *mixing]


def _weights(M: Array, alpha: Rational) -> Iterator[Array]:
    """Positive weights with wM < alpha w, from even ones to those whose rate is nearly the least possible."""
    rho = spectral_radius(M)
    if rho < alpha:
        with precision(64):
            gap = min(alpha, to_rational(enclose(alpha - rho).lower()))
        for share in _SHARES:
            if found := drift_weights(M / (alpha - (1 - share) * gap)):
                yield found.w


def _assessments(bound: DeclaredBound, P: dict[str, Rational], w: Array | None) -> tuple[list[Assessment], list[str]]:
    """The feasible weightings of one point, or else why there is none."""
    domain = bound.domain()
    if not differentiable(P, domain).holds:
        return [], ["the bound has a value"]
    if outside := [name for name, condition in domain.items() if condition.at(P) < 0]:
        return [], outside
    weights = _weights(values_at(bound.M, P), bound.survival.at(P)) if w is None else [w]
    tried = [assess_parameters(bound, P, choice) for choice in weights]
    feasible = [assessment for assessment in tried if not assessment.failed]
    if feasible:
        return feasible, []
    return [], tried[0].failed if tried else ["rho(M) < alpha"]


@exact_arguments
def select_parameters(
    bound: Bound,
    ranges: Choices,
    study: Study = "conservative",
    target: Target = "moment",
    observable: PerComponent | None = None,
    w: PerComponent | None = None,
    rho_N: Function | None = None,
    m: PositiveCount = 1,
    cost: Function = 1,  # type: ignore[assignment]
    verified: Sequence[str] = (),
) -> Selection:
    """Compare every combination of the values in `ranges`. Of two with one score, the cheaper wins.

    The moment is that of `observable` times V, by default the sum of the components. A mixing target needs `rho_N`,
    the contraction of a block of m steps. Weights are sought unless `w` fixes them. `verified` lists the analytic
    inputs that the caller has proved.
    """
    inputs = analytic_inputs(study, target)
    if not isinstance(verified, list | tuple) or any(name not in inputs for name in verified):
        raise InputError(f"verified must list some of {', '.join(inputs)}; it is {brief(verified)}")
    if (target == "mixing") != (rho_N is not None):
        raise InputError("rho_N and the target 'mixing' go together")
    if (study, target) == ("qsd", "moment") and bound.alpha is None:
        raise InputError("a moment under a QSD needs a bound that declares alpha")
    if study != "qsd" and bound.alpha is not None:
        raise InputError(f"the bound declares alpha, so study must be 'qsd', not {brief(study)}")
    observable = ones(len(bound.b_C)) if observable is None else observable
    require({"observable >= 0": nonnegative(observable)})
    refuse_above(MAX_COUNT, math.prod(map(len, ranges.values())), "combinations in ranges")

    def candidate(found: Assessment) -> Candidate:
        price = cost.at(found.P)
        if rho_N is not None:
            return Candidate(found, mixing_objective(rho_N.at(found.P), m, price), price)
        score = max(observable / found.w) * found.moment if target == "moment" else found.objective
        return Candidate(found, score, price)

    def rank(choice: Candidate) -> tuple[Any, ...]:
        score = exact(choice.score.low) if isinstance(choice.score, Interval) else choice.score
        return score if target == "moment" else -score, choice.cost, choice.assessment.r

    def unpriced(P: dict[str, Rational]) -> list[str]:
        if not differentiable(P, cost).holds or cost.at(P) <= 0:
            return ["cost > 0"]
        mixes = rho_N is None or (differentiable(P, rho_N).holds and 0 <= rho_N.at(P) < ONE)
        return [] if mixes else ["0 <= rho_N < 1"]

    feasible, rejected = [], []
    for values in product(*ranges.values()):
        P = dict(zip(ranges, values, strict=True))
        weightings, reasons = _assessments(bound, P, w)
        if reasons := reasons + unpriced(P):
            rejected.append((P, reasons))
        else:
            feasible.append(min(map(candidate, weightings), key=rank))
    return Selection(sorted(feasible, key=rank), rejected, [name for name in inputs if name not in verified])


define("alg-param-selection", "algorithm", "Selecting parameters from bounds", select_parameters, analytic_inputs)
