"""The softmax law of a walker's companion, at a fixed state of the swarm."""

import math
from typing import Annotated, Any

import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.rationals import ONE, Rational
from yaglom.models.sensitivities import CompanionLaw, CompanionOdds, read_alive, read_companion_scales, read_triples
from yaglom.oracle.balls import precision
from yaglom.oracle.chapter.germs import line, slope
from yaglom.oracle.chapter.powers_of_e import e_to_the, logarithm
from yaglom.oracle.chapter.swarms import Walkers, WalkerSet
from yaglom.oracle.checks.arguments import Array, Scalar, Whole, exact_arguments
from yaglom.oracle.checks.comparisons import equal, is_true
from yaglom.oracle.checks.enclosures import enclose, log, reported
from yaglom.oracle.checks.limits import RESULT_BITS
from yaglom.oracle.checks.matrices import squared_norms
from yaglom.oracle.checks.premises import nonnegative, positive
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Statement

type Walker = Annotated[int, Whole(0, math.inf)]


def _log_weight(x: Array, v: Array, i: int, j: int, lambda_alg: Any, epsilon_c: Any) -> Any:
    return (squared_norms(x[i] - x[j]) + lambda_alg * squared_norms(v[i] - v[j])) / (-2 * epsilon_c**2)


@exact_arguments
def companion_law(x: Walkers, v: Walkers, lambda_alg: Any, epsilon_c: Any, alive: Any = None) -> CompanionLaw:
    """Enclosures of log P_i(j). The candidates of a living walker are the other living ones."""
    scales = read_companion_scales(lambda_alg, epsilon_c)
    living = np.flatnonzero(read_alive(alive, len(x))).tolist()
    logs = np.full((len(x), len(x)), -math.inf, dtype=object)
    with precision(RESULT_BITS):
        for i in living:
            exponents = {j: _log_weight(x, v, i, j, *scales) for j in living if j != i}
            largest = max(exponents.values())
            log_total = log(sum(enclose(exponent - largest).exp() for exponent in exponents.values()))
            for j, exponent in exponents.items():
                logs[i, j] = reported(enclose(exponent - largest) - log_total)
    return CompanionLaw(logs)


def _odds(x: Array, v: Array, triple: Any, lambda_alg: Rational, epsilon_c: Rational) -> list[Rational]:
    """The three displays."""
    walker, first, second = triple
    Delta_x, Delta_v = (squared_norms(z[walker] - z[first]) - squared_norms(z[walker] - z[second]) for z in (x, v))
    return [
        -(Delta_x + lambda_alg * Delta_v) / (2 * epsilon_c**2),
        -Delta_v / (2 * epsilon_c**2),
        (Delta_x + lambda_alg * Delta_v) / epsilon_c**2,
    ]


@exact_arguments
def companion_odds(x: Walkers, v: Walkers, triples: Any, lambda_alg: Any, epsilon_c: Any) -> CompanionOdds:
    """For each row (i, j, l), how walker i weighs j against l, and how the two scales change that."""
    scales = read_companion_scales(lambda_alg, epsilon_c)
    rows = [_odds(x, v, triple, *scales) for triple in read_triples(triples, len(x))]
    return CompanionOdds(*np.array(rows, dtype=object).T)


@statement("prop-phase-space-pairing", "proposition", "Companion odds at a fixed state", companion_law, companion_odds)
def companion_geometry(
    x: Walkers,
    v: Walkers,
    i: Walker,
    j: Walker,
    l: Walker,  # noqa: E741
    lambda_alg: Scalar,
    epsilon_c: Scalar,
    candidates: WalkerSet | None = None,
) -> Statement:
    """The log odds of companion j against l are linear in lambda_alg and in 1/epsilon_c^2.

    The candidates of walker i are all the others, unless they are listed.
    """
    for name, walker in (("i", i), ("j", j), ("l", l)):
        if walker >= len(x):
            raise InputError(f"{name} must be a position from 0 to {len(x) - 1}, not {walker}")
    chosen = [k for k in range(len(x)) if k != i] if candidates is None else candidates

    def log_odds(weight: Any, scale: Any) -> Any:
        return _log_weight(x, v, i, j, weight, scale) - _log_weight(x, v, i, l, weight, scale)

    def conclusions() -> Claims:
        weights = {k: e_to_the(_log_weight(x, v, i, k, lambda_alg, epsilon_c)) for k in chosen}
        total = sum(weights.values())
        odds, by_lambda, by_log_epsilon = _odds(x, v, (i, j, l), lambda_alg, epsilon_c)
        return {
            "log P_i(j)/P_i(l)": equal(logarithm((weights[j] / total) / (weights[l] / total)), odds),
            "its derivative in lambda_alg": equal(slope(log_odds(line(lambda_alg, ONE), epsilon_c)), by_lambda),
            "its derivative in log epsilon_c": equal(
                slope(log_odds(lambda_alg, line(epsilon_c, epsilon_c))), by_log_epsilon
            ),
        }

    hypotheses = {
        "lambda_alg >= 0": nonnegative(lambda_alg),
        "epsilon_c > 0": positive(epsilon_c),
        "j and l are candidates": is_true(j in chosen and l in chosen),
    }
    return Statement(hypotheses, conclusions)
