"""The parameters of the analysis, and what one of them can change in a moment bound."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any

from yaglom.models.rationals import Rational
from yaglom.oracle.chapter.declarations import Function, Point, differentiable, gradients_at
from yaglom.oracle.chapter.germs import derivatives
from yaglom.oracle.checks.arguments import Scalar, Whole, exact_arguments
from yaglom.oracle.checks.comparisons import all_of, at_most, below, equal
from yaglom.oracle.checks.premises import nonnegative, positive, require
from yaglom.oracle.checks.registry import define, statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement


@dataclass(frozen=True)
class AnalysisParameters:
    """The vector P. `lambda_` is a derived cloning frequency, and the last two exist only in a model with a wall."""

    lambda_: Rational
    sigma_x: Rational
    alpha_rest: Rational
    lambda_alg: Rational
    epsilon_c: Rational
    epsilon_d: Rational
    gamma: Rational
    sigma_v: Rational
    h: Rational
    N: int
    kappa_wall: Rational | None = None
    d_safe: Rational | None = None

    def point(self) -> dict[str, Rational]:
        """The values under the names that formulas use."""
        values = {field.name.rstrip("_"): getattr(self, field.name) for field in dataclasses.fields(self)}
        return {name: Rational(value) for name, value in values.items() if value is not None}

    def log_coordinates(self, relax_N: bool = False) -> list[str]:
        """The positive continuous parameters. If N is relaxed, what follows must be checked again at integers."""
        return [name for name, value in self.point().items() if value > 0 and (relax_N or name != "N")]


@exact_arguments
def analysis_parameters(
    lambda_: Scalar,
    sigma_x: Scalar,
    alpha_rest: Scalar,
    lambda_alg: Scalar,
    epsilon_c: Scalar,
    epsilon_d: Scalar,
    gamma: Scalar,
    sigma_v: Scalar,
    h: Scalar,
    N: Annotated[int, Whole(2, 2**63)],
    kappa_wall: Scalar | None = None,
    d_safe: Scalar | None = None,
) -> AnalysisParameters:
    """The vector P, with each entry checked against its range."""
    P = AnalysisParameters(
        lambda_, sigma_x, alpha_rest, lambda_alg, epsilon_c, epsilon_d, gamma, sigma_v, h, N, kappa_wall, d_safe
    )
    point = P.point()
    require({"0 <= alpha_rest <= 1": all_of(nonnegative(alpha_rest), at_most(alpha_rest, 1))})
    require({f"{name} > 0": positive(point[name]) for name in ("epsilon_c", "epsilon_d", "gamma", "h")})
    require({f"{name} >= 0": nonnegative(value) for name, value in point.items()})
    return P


define("def-complete-parameter-space", "definition", "The parameter vector", analysis_parameters, AnalysisParameters)


def moment_bound(r: Any, b: Any, alpha: Any = 1) -> Any:
    """B = b/(1 - r) without killing, and B_Q = b/(alpha - r) under a QSD."""
    return b / (alpha - r)


@statement("prop-parameter-classification", "proposition", "What a parameter changes in a moment bound", moment_bound)
def parameter_effects(r: Function, b: Function, P: Point, alpha: Function | None = None) -> Statement:
    """A parameter moves the bound b/(1 - r) through damping and source, and with `alpha` through survival too."""
    channels = {"damping": r, "source": b} | ({} if alpha is None else {"survival": alpha})

    def conclusions() -> Claims:
        dr, db = gradients_at(r, P), gradients_at(b, P)
        dB = derivatives(lambda p: moment_bound(r.at(p), b.at(p)), P)
        claims = {"derivative of B": equal(dB, db / (1 - r.at(P)) + b.at(P) * dr / (1 - r.at(P)) ** 2)}
        if alpha is not None:
            gap, dalpha = alpha.at(P) - r.at(P), gradients_at(alpha, P)
            dB_Q = derivatives(lambda p: moment_bound(r.at(p), b.at(p), alpha.at(p)), P)
            claims["derivative of B_Q"] = equal(dB_Q, db / gap - b.at(P) * (dalpha - dr) / gap**2)
        return claims

    def effects() -> dict[str, Any]:
        return {f"{p} affects": [name for name, f in channels.items() if f.partial(p).at(P)] for p in P}

    hypotheses: Hypotheses = {
        "the coefficients are differentiable at P": differentiable(P, channels),
        "r < 1": lambda: below(r.at(P), 1),
        "b > 0": lambda: positive(b.at(P)),
    }
    if alpha is not None:
        hypotheses["r < alpha"] = lambda: below(r.at(P), alpha.at(P))
    return Statement(hypotheses, conclusions, effects)
