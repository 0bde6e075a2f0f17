"""Composing the drift bounds of cloning and of motion."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from yaglom.models.constants import ComposedDrift
from yaglom.models.errors import InputError
from yaglom.models.rationals import ONE, Rational
from yaglom.oracle.chapter.weights import ComparisonMatrix, PerComponent, weight_hypotheses, weighted_rate
from yaglom.oracle.checks.arguments import Array, Scalar, Shape, Transitions, exact_arguments, given_together
from yaglom.oracle.checks.comparisons import at_most, below, equal
from yaglom.oracle.checks.enclosures import enclose, log
from yaglom.oracle.checks.matrices import diagonal
from yaglom.oracle.checks.premises import nonnegative, positive, sub_markov
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement

# Cloning goes from n states to the intermediate ones, and motion from those to the output. An observable has a row
# for each state and a column for each component.
type Cloning = Annotated[Array, Transitions("n", "middle")]
type Motion = Annotated[Array, Transitions("middle", "output")]
type Observables = Annotated[Array, Shape("n", "q")]
type MiddleObservables = Annotated[Array, Shape("middle", "q")]
type OutputObservables = Annotated[Array, Shape("output", "q")]


@exact_arguments
def compose_drifts(A_C: ComparisonMatrix, b_C: PerComponent, A_K: ComparisonMatrix, b_K: PerComponent) -> ComposedDrift:
    """The bound for cloning followed by motion. The matrices act on observables, so motion's comes first."""
    return ComposedDrift(A_K @ A_C, A_K @ b_C + b_K)


@exact_arguments
def diagonal_cloning_matrix(kappa_x: Scalar, r_mu: Scalar, kappa_b: Scalar) -> Array:
    """The usual A_C for (V_x, V_v, E_v, W_b), in which cloning does not contract V_v."""
    return diagonal([1 - kappa_x, ONE, r_mu, 1 - kappa_b])


def physical_rate(r: Rational, h: Rational) -> Any:
    """-log(r)/h as a ball, and infinity at r = 0."""
    return -log(r) / enclose(h) if r else math.inf


@dataclass
class _Components:
    """The inputs that the three statements share. V serves on any space that has no observables of its own."""

    P_C: Array
    P_K: Array
    V: Array
    A_C: Array
    b_C: Array
    A_K: Array
    b_K: Array
    V_middle: Any
    V_output: Any

    def __post_init__(self) -> None:
        for name, states in zip(("V_middle", "V_output"), self.P_K.shape, strict=True):
            if getattr(self, name) is None and states != len(self.V):
                raise InputError(f"missing argument {name}: that space has {states} states, and V has {len(self.V)}")
        self.V_middle = self.V if self.V_middle is None else self.V_middle
        self.V_output = self.V if self.V_output is None else self.V_output
        self.composed: ComposedDrift = compose_drifts(self.A_C, self.b_C, self.A_K, self.b_K)
        self.QV = self.P_C @ (self.P_K @ self.V_output)

    def hypotheses(self) -> Hypotheses:
        reached = (self.P_C != 0).any(axis=0)
        kinetic_bound = np.where(reached[:, None], self.V_middle @ self.A_K.T + self.b_K, math.inf)
        return {
            "P_C and P_K are sub-Markov": sub_markov(self.P_C, self.P_K),
            "V >= 0": nonnegative(self.V, self.V_middle, self.V_output),
            "A_C, A_K >= 0": nonnegative(self.A_C, self.A_K),
            "b_C, b_K >= 0": nonnegative(self.b_C, self.b_K),
            "P_C V <= A_C V + b_C": at_most(self.P_C @ self.V_middle, self.V @ self.A_C.T + self.b_C),
            "P_K V <= A_K V + b_K wherever cloning leads": at_most(self.P_K @ self.V_output, kinetic_bound),
        }


@statement("prop-complete-drift-summary", "proposition", "The drift inputs of the two stages", diagonal_cloning_matrix)
def component_drifts(
    P_C: Cloning,
    P_K: Motion,
    V: Observables,
    A_C: ComparisonMatrix,
    b_C: PerComponent,
    A_K: ComparisonMatrix,
    b_K: PerComponent,
    V_middle: MiddleObservables | None = None,
    V_output: OutputObservables | None = None,
) -> Statement:
    """Comparison bounds for cloning and for motion fit together: the second can be averaged over the first."""
    parts = _Components(P_C, P_K, V, A_C, b_C, A_K, b_K, V_middle, V_output)

    def conclusions() -> Claims:
        return {"QV <= A_K P_C V + b_K": at_most(parts.QV, P_C @ parts.V_middle @ A_K.T + b_K)}

    return Statement(parts.hypotheses(), conclusions)


@statement("thm-foster-lyapunov-main", "theorem", "Drift of the composed kernel", compose_drifts)
def foster_lyapunov(
    P_C: Cloning,
    P_K: Motion,
    V: Observables,
    A_C: ComparisonMatrix,
    b_C: PerComponent,
    A_K: ComparisonMatrix,
    b_K: PerComponent,
    w: PerComponent | None = None,
    r: Scalar | None = None,
    V_middle: MiddleObservables | None = None,
    V_output: OutputObservables | None = None,
) -> Statement:
    """Q = P_C P_K obeys QV <= MV + b with M = A_K A_C. Weights with wM <= rw make that one scalar drift."""
    parts = _Components(P_C, P_K, V, A_C, b_C, A_K, b_K, V_middle, V_output)
    M, b = parts.composed.M, parts.composed.b
    weighted = given_together(w=w, r=r)

    def conclusions() -> Claims:
        claims = {"QV <= MV + b": at_most(parts.QV, V @ M.T + b)}
        if weighted:
            claims["Q(wV) <= r wV + wb"] = at_most(parts.QV @ w, r * (V @ w) + b @ w)
        return claims

    hypotheses = parts.hypotheses() | (weight_hypotheses(M, w, r) if weighted else {})
    return Statement(hypotheses, conclusions, lambda: {"M": M, "b": b})


@statement("thm-total-rate-explicit", "theorem", "The rate and source of a full step", weighted_rate)
def total_rate(
    P_C: Cloning,
    P_K: Motion,
    V: Observables,
    A_C: ComparisonMatrix,
    b_C: PerComponent,
    A_K: ComparisonMatrix,
    b_K: PerComponent,
    w: PerComponent,
    h: Scalar = 1,
    V_middle: MiddleObservables | None = None,
    V_output: OutputObservables | None = None,
) -> Statement:
    """Weights with r(w) < 1 give the observable wV the decrement 1 - r(w) and the source wb. A step takes time h."""
    parts = _Components(P_C, P_K, V, A_C, b_C, A_K, b_K, V_middle, V_output)

    def constants() -> dict[str, Any]:
        r = weighted_rate(parts.composed.M, w)
        return {"r": r, "kappa_drift": 1 - r, "b": w @ parts.composed.b, "physical_rate": physical_rate(r, h)}

    def conclusions() -> Claims:
        r, kappa_drift, b, _ = constants().values()
        claims = {"decrement and source": at_most(parts.QV @ w - V @ w, -kappa_drift * (V @ w) + b)}
        if all((diagonal(A.diagonal()) == A).all() for A in (A_C, A_K)):
            products = A_K.diagonal() * A_C.diagonal()
            claims["diagonal case: r is the largest r_K r_C"] = equal(r, max(products))
            claims["diagonal case: kappa is the least 1 - r_K r_C"] = equal(kappa_drift, min(1 - products))
        return claims

    hypotheses: Hypotheses = {
        **parts.hypotheses(),
        "h > 0": positive(h),
        "w > 0": positive(w),
        "r(w) < 1": lambda: below(weighted_rate(parts.composed.M, w), 1),
    }
    return Statement(hypotheses, conclusions, constants)
