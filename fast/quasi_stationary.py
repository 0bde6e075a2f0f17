"""QSDs, stationary laws and the right eigenfunction, to a relative error under 1e-10 in every entry."""

from typing import Any

import numpy as np

from yaglom.fast.principal import Principal
from yaglom.fast.small_chains import small_eigenfunction, small_qsd
from yaglom.fast.spectrum import Spectrum, spectrum_of
from yaglom.fast.wide import Scalar, Wide, rounded, scalar, scalars
from yaglom.models import dominance as graph
from yaglom.models.chain import Chain
from yaglom.models.continuous import questions
from yaglom.models.derived import keeping_every_state, require_no_branching
from yaglom.models.errors import AccuracyError
from yaglom.models.queries import Start, read_chain, read_start
from yaglom.models.rationals import ZERO, Rational
from yaglom.models.results import FAST_DIGITS, FAST_TOLERANCE, QSD, Eigenfunction


@questions.also_continuous(questions.qsd)
def qsd(chain: Chain, start: Any = None) -> QSD:
    """The chain's only QSD, or the limit of the conditional law from `start`."""
    read_chain(chain)
    if start is None and (small := small_qsd(chain)):
        return small
    spectrum, growth = spectrum_of(chain)
    if start is None:
        number = graph.only_carrier(spectrum.chain, _carriers(spectrum))
        return _result(spectrum, [number], _extreme_law(spectrum, number), growth)
    return _result(spectrum, *_limit(spectrum, read_start(chain, start)), growth)


@questions.also_continuous(questions.qsds, qsd)
def qsds(chain: Chain, most: int | None = None) -> list[QSD]:
    """Every extreme QSD, slowest first, or the `most` slowest. Each QSD mixes extreme ones of one rate."""
    if small := small_qsd(read_chain(chain)):
        return [small] * len(graph.at_most(chain, [0], most))
    spectrum, growth = spectrum_of(chain)
    found = _carriers(spectrum)
    if growth:
        # Rates that were too close to order may stand apart once the growth is taken off.
        found.sort(key=lambda number: _decay_rate(spectrum, number, growth))
    numbers = graph.at_most(chain, found, most)
    return [_result(spectrum, [number], _extreme_law(spectrum, number), growth) for number in numbers]


@questions.also_continuous(questions.stationary)
def stationary(chain: Chain, start: Any = None) -> QSD:
    """The only stationary law, over all states, or the long-run average from `start` given that it is never killed."""
    require_no_branching(read_chain(chain), "a stationary law")
    if start is None and (small := small_qsd(chain, closed=True)):
        return small
    spectrum = Spectrum(keeping_every_state(chain))
    begin = None if start is None else read_start(chain, start)
    leading = graph.closed_dominance(spectrum.chain, None if begin is None else begin.support)
    return _result(spectrum, leading.winners, _average_limit(spectrum, begin, leading), ZERO)


@questions.also_continuous(questions.eigenfunction)
def eigenfunction(chain: Chain) -> Eigenfunction:
    """The right eigenfunction for the slowest decay rate, scaled to give the long-time probability of survival."""
    if small := small_eigenfunction(read_chain(chain)):
        return small
    spectrum, growth = spectrum_of(chain)
    dying, everything = spectrum.chain, np.ones(len(spectrum.classes), dtype=bool)
    leading = graph.dominance(dying, spectrum.ranks(everything), everything, spectrum.confirm_tie, forward=False)
    values = _accurate(*spectrum.leading_term(Wide.full(len(chain), 1), leading, left=False))
    rate = _decay_rate(spectrum, leading.winners[0], growth)
    numbers = {"values": values[dying.live].rounded(), "decay_rate": rounded(rate)}
    return Eigenfunction(dying.live_states, numbers, FAST_DIGITS, int(leading.orders.max()) - 1)


def long_run(spectrum: Spectrum, start: Start) -> tuple[graph.Dominance, Wide]:
    """What `start` leads to, and its limit over all states, on average over a period."""
    seeds = spectrum.classes.holding(start.support)
    ranks = spectrum.ranks(spectrum.classes.downstream(seeds))
    leading = graph.dominance(spectrum.chain, ranks, seeds, spectrum.confirm_tie)
    return leading, _average_limit(spectrum, start, leading)


def _limit(spectrum: Spectrum, start: Start) -> tuple[list[int], Wide]:
    chain, (leading, law) = spectrum.chain, long_run(spectrum, start)
    period = graph.common_period(chain, leading.winners)
    if period > 1 and (
        graph.starts_in_one_phase(chain, start.support, leading.winners) or _cycles(chain, start, leading, law, period)
    ):
        raise graph.no_limit(period)
    return leading.winners, law


def spread(start: Start) -> Wide:
    """The start as a probability vector."""
    vector = Wide.full(start.size, 0)
    vector[start.positions] = Wide.of(start.rounded())
    return vector.normalised()


def _carriers(spectrum: Spectrum) -> list[int]:
    ranks = spectrum.ranks(np.ones(len(spectrum.classes), dtype=bool))
    return graph.carriers(spectrum.chain, ranks, spectrum.confirm_tie)


def _extreme_law(spectrum: Spectrum, number: int) -> Wide:
    own, law = spectrum.principal(number), Wide.full(len(spectrum.chain), 0)
    law[spectrum.classes.members(number)] = _accurate(own.law, own.error)
    if spectrum.classes.is_last(number):
        return law
    return _accurate(*spectrum.leading_term(law, graph.alone(spectrum.chain, number), True, settled=True)).normalised()


def _average_limit(spectrum: Spectrum, start: Start | None, leading: graph.Dominance) -> Wide:
    if start is None or len(leading.winners) == 1:
        return _extreme_law(spectrum, leading.winners[0])
    return _accurate(*spectrum.leading_term(spread(start), leading, left=True)).normalised()


def _cycles(chain: Chain, start: Start, leading: graph.Dominance, average: Wide, period: int) -> bool:
    """Whether the limits along the ticks of a clock differ from their average."""
    clocked, begin, on_clock = graph.with_clock(chain, start, leading, period)
    by_tick = _average_limit(Spectrum(clocked), begin, on_clock) * period
    expected = Wide(np.tile(average.data, period))
    return bool((abs(by_tick - expected) - expected * FAST_TOLERANCE).positive.any())


def _accurate(vector: Wide, error: float) -> Wide:
    if not error <= FAST_TOLERANCE:
        size = f"about {error:.0e}" if error < 1 else "any amount"
        raise AccuracyError(
            f"rounding to floats could move this answer by {size}, relatively, which is more than {FAST_TOLERANCE:g}; "
            "use the oracle"
        )
    return vector


def decay_rate(own: Principal) -> Scalar:
    if own.survival == scalars.inf:
        return own.decay
    return -scalars.log1p(-own.decay) if own.decay < 0.5 else -scalars.log(own.survival)


def _decay_rate(spectrum: Spectrum, number: int, growth: Rational) -> Scalar:
    own = spectrum.principal(number)
    if not growth:
        return decay_rate(own)
    leak = spectrum.ties.uniform_leak(number)
    if leak is not None:
        return scalar(leak - growth)
    rate = own.decay - scalar(growth)
    if own.rate_error > FAST_TOLERANCE * abs(rate):
        raise AccuracyError("branching and killing cancel too closely for floats to give the rate; use the oracle")
    return rate


def _result(spectrum: Spectrum, winners: list[int], law: Wide, growth: Rational) -> QSD:
    chain, own, rate = spectrum.chain, spectrum.principal(winners[0]), _decay_rate(spectrum, winners[0], growth)
    dying = own.decay if chain.is_discrete else rate
    survival = own.survival if chain.is_discrete and own.decay > 0.5 else scalars.exp(-rate)
    numbers = {
        "decay_rate": rounded(rate),
        "survival": rounded(survival),
        "mean_lifetime": rounded(1 / dying if dying > 0 else scalars.inf),
        "distribution": law[chain.live].rounded(),
    }
    return QSD(chain.live_states, numbers, FAST_DIGITS, chain.time, graph.common_period(chain, winners))
