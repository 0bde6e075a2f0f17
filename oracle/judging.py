"""Holding a QSD that was computed elsewhere against the enclosures of the true ones."""

import math
from typing import Any

import mpmath
import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.errors import InputError
from yaglom.models.exact_input import as_array, per_state
from yaglom.models.judgements import Judgement
from yaglom.models.numbers import Interval
from yaglom.models.queries import read_chain
from yaglom.models.rationals import Rational, brief, exact, exact_at
from yaglom.models.results import QSD
from yaglom.oracle.quasi_stationary import average_qsd, qsds

type Errors = tuple[Rational | float, Rational | float]


def judge(
    chain: Chain, answer: QSD | None = None, *, decay_rate: Any = None, distribution: Any = None, tolerance: Any = 1e-10
) -> Judgement:
    """Whether a claimed rate, law or both are within a relative `tolerance` of a true QSD's, in every entry.

    The law runs over the live states, or maps their labels. Of several QSDs, the nearest is the reference.
    """
    limit = exact_at(tolerance, "tolerance")
    if limit <= 0:
        raise InputError(f"tolerance must be positive, not {brief(tolerance)}")
    has_numbers = decay_rate is not None or distribution is not None
    if isinstance(answer, QSD) and not has_numbers:
        decay_rate = answer.decay_rate
        distribution = dict(zip(answer.states, answer.quantity("distribution").rationals(), strict=True))
    elif answer is not None or not has_numbers:
        raise InputError("give a QSD result to judge, or decay_rate=, distribution= or both")
    rate = None if decay_rate is None else _claim(decay_rate, "decay_rate")
    law = None if distribution is None else _claimed_law(read_chain(chain), distribution)

    digits = 12 + max(0, math.ceil(math.log10(int(1 / limit) + 1)))
    candidates = qsds(chain, digits=digits)
    if len(candidates) > 1 and law is not None and any(weights := [max(p, 0) if p == p else 0 for p in law]):
        # A mixture of equally slow QSDs is a QSD too, and it is the one that it reaches.
        held = chain.classes.downstream(chain.classes.holding(chain.live[np.flatnonzero(weights)]))
        if not chain.classes.fleeting[held].all():
            candidates.append(average_qsd(chain, np.array(weights, dtype=object), digits))
    if not candidates:
        return Judgement("violated", limit, None, None, None, None)
    return min((_compare(true, rate, law, limit) for true in candidates), key=lambda found: found.worst_error)


def _claim(value: Any, place: str) -> Rational | float:
    """A NaN, an infinity or a complex number is a wrong answer and not bad input. All become NaN."""
    if isinstance(value, complex | np.complexfloating):
        value = math.nan if value.imag else value.real
    if isinstance(value, float | np.floating) and not math.isfinite(value):
        return math.nan
    return exact_at(value, place)


def _claimed_law(chain: Chain, distribution: Any) -> list[Rational | float]:
    if hasattr(distribution, "keys"):
        distribution = per_state(distribution, chain.live_states, "distribution")
    values = as_array(np.array(distribution, dtype=object), "distribution")
    if values.shape != (len(chain.live),):
        raise InputError(
            f"distribution must have an entry for each of {len(chain.live)} live states, not shape {values.shape}"
        )
    return [_claim(value, f"distribution[{place}]") for place, value in enumerate(values)]


def _relative_errors(claim: Rational | float, truth: Interval) -> Errors:
    """The least and the greatest that |claim/truth − 1| can be."""
    low, high = exact(truth.low), exact(truth.high)
    if claim != claim or not low:
        return (0, 0) if claim == 0 else (math.inf, math.inf)
    at_ends = abs(claim / low - 1), abs(claim / high - 1)
    return 0 if low <= claim <= high else min(at_ends), max(at_ends)


def _compare(
    true: QSD, rate: Rational | float | None, law: list[Rational | float] | None, limit: Rational
) -> Judgement:
    enclosure = true.enclosure
    of_rate = [] if rate is None else [_relative_errors(rate, enclosure.decay_rate)]
    of_law = [] if law is None else list(map(_relative_errors, law, enclosure.distribution, strict=True))
    least, most = (max(errors) for errors in zip(*of_rate, *of_law, strict=True))
    worst = max(range(len(of_law)), key=of_law.__getitem__, default=None)
    return Judgement(
        verdict="violated" if least > limit else "holds" if most <= limit else "undecided",
        tolerance=limit,
        rate_error=_float(of_rate[0][1]) if of_rate else None,
        distribution_error=None if worst is None else _float(of_law[worst][1]),
        worst_state=None if worst is None else true.states[worst],
        reference=true,
    )


def _float(error: Rational | float) -> Any:
    """A float, or an `mpmath.mpf` for an error too large for one."""
    if error == math.inf or error < 1e300:
        return float(error)
    return mpmath.mpf(int(error))
