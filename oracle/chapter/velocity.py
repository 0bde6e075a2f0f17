"""Velocity moments under Langevin dynamics, on the family with constant forces, whose laws are Gaussian."""

from typing import Annotated, Any

import numpy as np

from yaglom.models.rationals import ONE, ZERO, Rational
from yaglom.models.verdicts import Comparison
from yaglom.oracle.chapter.displacement import no_longer_than
from yaglom.oracle.chapter.swarms import Walkers, indicators, mean_energy, variance
from yaglom.oracle.checks.arguments import Array, Scalar, Shape
from yaglom.oracle.checks.comparisons import all_of, at_most, below
from yaglom.oracle.checks.exponentials import Term, exponential_sum, sum_at_most
from yaglom.oracle.checks.matrices import identity, largest_real_eigenvalue
from yaglom.oracle.checks.premises import nonnegative, positive
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement


def langevin_moments(v: Array, F: Array, Sigma: Array, gamma: Rational) -> Array:
    """The means of V_v and of E_v at time t, each as the coefficients of 1, u and u^2, where u = exp(-gamma t).

    Walker i follows dv = (F[i] - gamma v) dt + Sigma[i] dW, independently of the others.
    """
    N, everybody = len(v), indicators(None, len(v))

    def at(u: int) -> Array:
        means = u * v + (1 - u) * F / gamma
        scatter = (Sigma * Sigma).sum() * (1 - u**2) / (2 * gamma)  # The traces of the covariances, summed.
        V_v = variance(means, everybody) + scatter * (N - 1) / N**2
        return np.array([V_v, mean_energy(means, everybody) + scatter / N**2])

    # Three values fix a quadratic.
    return np.array([at(0), (at(1) - at(-1)) / 2, (at(1) + at(-1)) / 2 - at(0)]).T


def _differential_bound(y: Array, gamma: Rational, a: Rational, B: Rational) -> Comparison:
    """y' <= -a y + B at all times. The gap is a quadratic in u, so it is least at an end or at its vertex."""
    degrees = np.array([0, 1, 2], dtype=object)
    slope = -gamma * degrees * y
    _, linear, square = slope + a * y
    vertex = min(max(-linear / (2 * square), ZERO), ONE) if square else ZERO
    powers = np.array([[ONE, u, u * u] for u in (ONE, vertex, ZERO)])
    return at_most(powers @ slope, -a * (powers @ y) + B)


def _integrated_bound(y: Array, gamma: Rational, a: Rational, B: Rational, h: Rational) -> Comparison:
    """y(h) <= exp(-ah) y(0) + (B/a)(1 - exp(-ah))."""
    at_h = [Term(coefficient, -degree * gamma * h) for degree, coefficient in enumerate(y)]
    return sum_at_most(at_h, [Term(y.sum(), -a * h), Term(B / a), Term(-B / a, -a * h)])


@statement("prop-velocity-rate-explicit", "proposition", "Velocity rates under friction")
def velocity_rate(
    v: Walkers,
    gamma: Scalar,
    epsilon: Scalar,
    h: Scalar,
    F_max: Scalar,
    sigma_max: Scalar,
    F: Walkers | None = None,
    Sigma: Annotated[Array, Shape("N", "d", "d")] | None = None,
    eta_v: Scalar | None = None,
) -> Statement:
    """Friction pulls the means of V_v and E_v down at the rates 2 gamma - epsilon and gamma.

    Each walker has a constant force F[i], zero unless given, and a diffusion matrix Sigma[i], sigma_max I unless
    given. With `eta_v`, the error of a split step, the values include that step's decrement.
    """
    N, d = v.shape
    forces = 0 * v if F is None else F
    diffusions = np.array([sigma_max * identity(d)] * N) if Sigma is None else Sigma

    def constants() -> dict[str, Any]:
        a_v = 2 * gamma - epsilon
        found = {
            "a_v": a_v,
            "B_v": F_max**2 / epsilon + d * sigma_max**2,
            "B_mu": F_max**2 / gamma + d * sigma_max**2 / N,
        }
        if eta_v is not None:
            found["split_decrement"] = exponential_sum([Term(1 - eta_v), Term(-ONE, -a_v * h)])
        return found

    def conclusions() -> Claims:
        V_v, E_v = langevin_moments(v, forces, diffusions, gamma)
        a_v, B_v, B_mu, *_ = constants().values()
        return {
            "d/dt V_v <= -a_v V_v + B_v": _differential_bound(V_v, gamma, a_v, B_v),
            "d/dt E_v <= -gamma E_v + B_mu": _differential_bound(E_v, gamma, gamma, B_mu),
            "V_v after time h": _integrated_bound(V_v, gamma, a_v, B_v, h),
            "E_v after time h": _integrated_bound(E_v, gamma, gamma, B_mu, h),
        }

    squared_operator_norms = [largest_real_eigenvalue(matrix @ matrix.T) for matrix in diffusions]
    hypotheses: Hypotheses = {
        "N >= 2": at_most(2, N),
        "h > 0": positive(h),
        "0 < epsilon < 2 gamma": all_of(positive(epsilon), below(epsilon, 2 * gamma)),
        "|F| <= F_max": no_longer_than(forces, F_max),
        "|Sigma| <= sigma_max": all_of(nonnegative(sigma_max), at_most(squared_operator_norms, sigma_max**2)),
    }
    return Statement(hypotheses, conclusions, constants)
