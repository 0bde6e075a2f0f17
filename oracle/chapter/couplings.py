"""Restitution against friction, and jitter against cloning."""

from typing import Any

from yaglom.models.rationals import Rational
from yaglom.oracle.chapter.eigenmeasures import find_qsd, is_qsd
from yaglom.oracle.chapter.parameters import moment_bound
from yaglom.oracle.chapter.quasi_stationarity import qsd_hypotheses
from yaglom.oracle.chapter.swarms import Walkers
from yaglom.oracle.checks.arguments import (
    Array,
    ConservativeKernel,
    Grouped,
    Kernel,
    Law,
    Scalar,
    Vector,
    exact_arguments,
    given_together,
)
from yaglom.oracle.checks.comparisons import all_of, at_most, below, equal
from yaglom.oracle.checks.matrices import squared_norms
from yaglom.oracle.checks.premises import nonnegative, positive, probability, require
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement


def _mean(v: Array) -> Array:
    return v.sum(axis=0) / len(v)


def _relative_energy(v: Array) -> Rational:
    return squared_norms(v - _mean(v)).sum()


@exact_arguments
def collide(v: Walkers, alpha_rest: Scalar) -> Array:
    """The velocities of one collision group after it has collided."""
    return _mean(v) + alpha_rest * (v - _mean(v))


@statement("prop-restitution-friction-coupling", "proposition", "Restitution scales the relative energy", collide)
def restitution(
    v: Walkers,
    alpha_rest: Scalar,
    v_after: Walkers | None = None,
    Q: Grouped[Kernel] = None,
    V_v: Grouped[Vector] = None,
    r_v: Grouped[Scalar] = None,
    b_v: Grouped[Scalar] = None,
    nu: Law | None = None,
) -> Statement:
    """A collision keeps the mean velocity of its group and multiplies the relative energy by alpha_rest^2.

    `v_after` holds recorded velocities to check. A drift QV_v <= r_v V_v + b_v for a whole step bounds the moment under
    the QSD, which without killing is the invariant law and has alpha_N = 1.
    """
    has_drift = given_together(Q=Q, V_v=V_v, r_v=r_v, b_v=b_v, **({} if nu is None else {"nu": nu}))
    after = collide(v, alpha_rest) if v_after is None else v_after

    def conclusions() -> Claims:
        relative = alpha_rest**2 * _relative_energy(v)
        claims = {
            "the mean velocity is conserved": equal(_mean(after), _mean(v)),
            "energy after the collision": equal(
                squared_norms(after).sum(), len(v) * squared_norms(_mean(v)) + relative
            ),
            "relative energy shrinks by alpha_rest^2": equal(_relative_energy(after), relative),
        }
        if has_drift:
            qsd = find_qsd(Q, nu)
            bound = moment_bound(qsd.lift(r_v), qsd.lift(b_v), qsd.alpha)
            claims["nu V_v <= b_v/(alpha_N - r_v)"] = at_most(qsd.nu @ qsd.lift(V_v), bound)
        return claims

    hypotheses: Hypotheses = {"0 <= alpha_rest <= 1": all_of(nonnegative(alpha_rest), at_most(alpha_rest, 1))}
    if v_after is not None:
        hypotheses["the group follows the collision rule"] = equal(v_after, collide(v, alpha_rest))
    if has_drift:
        hypotheses |= qsd_hypotheses(Q, nu)
        # Without killing this is r_v < 1, which the text leaves out.
        hypotheses["r_v < alpha_N"] = lambda: below(r_v, find_qsd(Q, nu).alpha)
        hypotheses["QV_v <= r_v V_v + b_v"] = at_most(Q @ V_v, r_v * V_v + b_v)
    return Statement(hypotheses, conclusions)


@exact_arguments
def least_cloning_frequency(c: Scalar, B_0: Scalar, B_1: Scalar, sigma_x: Scalar, V_star: Scalar) -> Rational:
    """The lambda from which the bound is at most V_*. It has c lambda <= 1 only if the source is at most V_*."""
    require({"c > 0": positive(c), "V_star > 0": positive(V_star), "B_0, B_1 >= 0": nonnegative(B_0, B_1)})
    return (B_0 + B_1 * sigma_x**2) / (c * V_star)


@statement("prop-jitter-cloning-coupling", "proposition", "Jitter against cloning", least_cloning_frequency)
def jitter_and_cloning(
    Q: ConservativeKernel,
    V_x: Vector,
    c: Scalar,
    lambda_: Scalar,
    B_0: Scalar,
    B_1: Scalar,
    sigma_x: Scalar,
    V_star: Scalar | None = None,
    nu: Law | None = None,
) -> Statement:
    """A drift with decrement c lambda and source B_0 + B_1 sigma_x^2 bounds the invariant moment by their ratio.

    With a target `V_star`, a large enough lambda brings that bound under it.
    """
    source = B_0 + B_1 * sigma_x**2

    def constants() -> dict[str, Any]:
        return {"bound": source / (c * lambda_)}

    def conclusions() -> Claims:
        invariant, bound = find_qsd(Q, nu), constants()["bound"]
        claims = {"nu V_x <= source/(c lambda)": at_most(invariant.nu @ invariant.lift(V_x), bound)}
        if V_star is not None:
            claims["the bound is at most V_*"] = at_most(bound, V_star)
            claims["the source is at most V_*"] = at_most(source, V_star)
        return claims

    hypotheses: Hypotheses = {
        "Q is conservative": probability(Q),
        "nu is invariant": lambda: is_qsd(Q, nu),
        "B_0, B_1 >= 0": nonnegative(B_0, B_1),
        "0 < c lambda <= 1": all_of(positive(c * lambda_), at_most(c * lambda_, 1)),
        "QV_x <= (1 - c lambda) V_x + source": at_most(Q @ V_x, (1 - c * lambda_) * V_x + source),
    }
    if V_star is not None:
        hypotheses["c, V_* > 0"] = positive(c, V_star)  # Tacit in the text; solving for lambda divides by both.
        hypotheses["lambda >= source/(c V_*)"] = lambda: at_most(
            least_cloning_frequency(c, B_0, B_1, sigma_x, V_star), lambda_
        )
    return Statement(hypotheses, conclusions, constants)
