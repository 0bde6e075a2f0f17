"""Convergence given survival, from two-sided bounds on a block of steps."""

from yaglom.models.rationals import Rational
from yaglom.oracle.chapter.coefficients import best_block_bounds
from yaglom.oracle.chapter.eigenmeasures import count_qsds, distances_to_qsd, find_qsd, is_qsd
from yaglom.oracle.checks.arguments import Array, Count, Kernel, Law, PositiveCount, Scalar, Vector
from yaglom.oracle.checks.comparisons import all_of, at_most, equal
from yaglom.oracle.checks.matrices import matrix_power, refuse_long_power
from yaglom.oracle.checks.premises import positive, probability, sub_markov
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement


def block_hypotheses(Q: Array, m: int, c: Rational, C: Rational, eta: Vector) -> Hypotheses:
    block = matrix_power(Q, m)
    return {
        "Q is sub-Markov": sub_markov(Q),
        "eta is a probability": probability(eta),
        "c > 0": positive(c),
        "c eta <= Q^m": at_most(c * eta, block),
        "Q^m <= C eta": at_most(block, C * eta),
    }


@statement("thm-main-convergence", "theorem", "Convergence to the QSD from two-sided block bounds", best_block_bounds)
def block_convergence(
    Q: Kernel,
    m: PositiveCount,
    c: Scalar,
    C: Scalar,
    eta: Law,
    n: Count | None = None,
    mu: Law | None = None,
    nu: Law | None = None,
) -> Statement:
    """If c eta <= Q^m(x, .) <= C eta, Q has one QSD, and each block of m steps brings it closer by 1 - c/C.

    The distance is checked after n steps, 3m unless given, from `mu` or else from all starts.
    """
    steps = 3 * m if n is None else n

    def conclusions() -> Claims:
        qsd, rho = find_qsd(Q, nu), 1 - c / C
        refuse_long_power(rho, steps // m)
        return {
            "there is one QSD": equal(count_qsds(Q), 1),
            "every state can survive a step": positive(Q.sum(axis=1)),
            "TV <= rho^floor(n/m)": at_most(distances_to_qsd(Q, qsd, steps, mu), rho ** (steps // m)),
            "c <= alpha^m": at_most(c, qsd.alpha**m),
            "alpha <= 1 and alpha^m <= C": all_of(at_most(qsd.alpha, 1), at_most(qsd.alpha**m, C)),
        }

    hypotheses = block_hypotheses(Q, m, c, C, eta)
    if mu is not None:
        hypotheses["mu is a probability"] = probability(mu)
    if nu is not None:
        hypotheses["nu is a QSD"] = is_qsd(Q, nu)
    return Statement(hypotheses, conclusions, lambda: {"rho": 1 - c / C, "alpha": find_qsd(Q, nu).alpha})
