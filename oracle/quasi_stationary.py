"""QSDs, stationary laws and the right eigenfunction, enclosed to any number of digits."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from yaglom.models import dominance as graph
from yaglom.models.chain import Chain
from yaglom.models.continuous import questions
from yaglom.models.derived import keeping_every_state, require_no_branching, without_branching
from yaglom.models.errors import AccuracyError, InputError
from yaglom.models.queries import Start, read_chain, read_digits, read_start
from yaglom.models.rationals import ZERO, Rational
from yaglom.models.results import QSD, Eigenfunction
from yaglom.oracle.balls import Real, between, real
from yaglom.oracle.blocks import Vector, dot, normalised
from yaglom.oracle.refinement import enclosed, refine
from yaglom.oracle.spectrum import Spectrum


@questions.also_continuous(questions.qsd)
def qsd(chain: Chain, start: Any = None, *, digits: int = 30, guess: QSD | None = None) -> QSD:
    """The chain's only QSD, or the limit of the conditional law from `start`.

    A `guess`, such as the fast path's answer, can save time. It cannot change the result, which is certified anew.
    """
    dying, growth = without_branching(read_chain(chain))
    spectrum = _spectrum(dying, [] if guess is None else [guess])
    begin = None if start is None else read_start(chain, start)

    def attempt() -> QSD:
        if begin is not None:
            return _result(spectrum, *_limit(spectrum, begin), growth, digits)
        number = graph.only_carrier(dying, _carriers(spectrum))
        return _result(spectrum, [number], _extreme_law(spectrum, number), growth, digits)

    return refine(attempt, read_digits(digits))


@questions.also_continuous(questions.qsds, qsd)
def qsds(chain: Chain, most: int | None = None, *, digits: int = 30, guesses: Iterable[QSD] = ()) -> list[QSD]:
    """Every extreme QSD, slowest first, or the `most` slowest. Each QSD mixes extreme ones of one rate."""
    dying, growth = without_branching(read_chain(chain))
    spectrum = _spectrum(dying, guesses)

    def attempt() -> list[QSD]:
        numbers = graph.at_most(dying, _carriers(spectrum), most)
        return [_result(spectrum, [number], _extreme_law(spectrum, number), growth, digits) for number in numbers]

    return refine(attempt, read_digits(digits))


@questions.also_continuous(questions.stationary)
def stationary(chain: Chain, start: Any = None, *, digits: int = 30) -> QSD:
    """The only stationary law, over all states, or the long-run average from `start` given that it is never killed."""
    require_no_branching(read_chain(chain), "a stationary law")
    spectrum = Spectrum(keeping_every_state(chain))
    begin = None if start is None else read_start(chain, start)
    leading = graph.closed_dominance(spectrum.chain, None if begin is None else begin.support)

    def attempt() -> QSD:
        return _result(spectrum, leading.winners, _average_limit(spectrum, begin, leading), ZERO, digits)

    return refine(attempt, read_digits(digits))


@questions.also_continuous(questions.eigenfunction)
def eigenfunction(chain: Chain, *, digits: int = 30) -> Eigenfunction:
    """The right eigenfunction for the slowest decay rate, scaled to give the long-time probability of survival."""
    dying, growth = without_branching(read_chain(chain))
    spectrum, everything = Spectrum(dying), np.ones(len(dying.classes), dtype=bool)

    def attempt() -> Eigenfunction:
        leading = graph.dominance(dying, spectrum.ranks(everything), everything, spectrum.confirm_tie, forward=False)
        values = spectrum.leading_term(dict.fromkeys(range(len(chain)), Real(1)), leading, left=False)
        numbers = {
            "values": enclosed([values[state] for state in dying.live], digits),
            "decay_rate": enclosed(_rates(spectrum, leading.winners[0], growth)[0], digits),
        }
        return Eigenfunction(dying.live_states, numbers, digits, int(leading.orders.max()) - 1)

    return refine(attempt, read_digits(digits))


def average_qsd(chain: Chain, start: Any, digits: int) -> QSD:
    """The QSD that `start` reaches on average over a period. Unlike the limit, it exists whenever anyone survives."""
    dying, growth = without_branching(chain)
    spectrum, begin = Spectrum(dying), read_start(chain, start)

    def attempt() -> QSD:
        leading = _dominance(spectrum, begin)
        return _result(spectrum, leading.winners, _average_limit(spectrum, begin, leading), growth, digits)

    return refine(attempt, digits)


def _spectrum(chain: Chain, guesses: Iterable[QSD]) -> Spectrum:
    """Only the first class under a QSD has its own law there: those below it are fed from above."""
    hints = {}
    for guess in guesses:
        if not isinstance(guess, QSD):
            raise InputError(f"a guess must be the result of qsd or qsds, not {type(guess).__name__}")
        law = guess.quantity("distribution")
        held = law.rough_logs() > -np.inf
        if len(held) == len(chain.live) and held.any():
            number = int(chain.classes.of[chain.live[held]].min())
            places = np.searchsorted(chain.live, chain.classes.members(number))
            if held[places].all():
                hints[number] = [Real(pair) for pair in law[places].binary()]
    return Spectrum(chain, hints)


def _carriers(spectrum: Spectrum) -> list[int]:
    ranks = spectrum.ranks(np.ones(len(spectrum.classes), dtype=bool))
    found = graph.carriers(spectrum.chain, ranks, spectrum.confirm_tie)
    for one, other in pairwise(found):
        # Only the order hangs on these ties, so one that is too large to prove may stand.
        with suppress(AccuracyError):
            if ranks[one] == ranks[other]:
                spectrum.confirm_tie(one, other)
    return found


def _dominance(spectrum: Spectrum, start: Start) -> graph.Dominance:
    seeds = spectrum.classes.holding(start.support)
    ranks = spectrum.ranks(spectrum.classes.downstream(seeds))
    return graph.dominance(spectrum.chain, ranks, seeds, spectrum.confirm_tie)


def _extreme_law(spectrum: Spectrum, number: int) -> Vector:
    seed = dict(zip(spectrum.classes.members(number).tolist(), spectrum.principal(number).law, strict=True))
    if spectrum.classes.is_last(number):
        return [seed.get(state, Real(0)) for state in range(len(spectrum.chain))]
    return normalised(spectrum.leading_term(seed, graph.alone(spectrum.chain, number), True, settled=True))


def _average_limit(spectrum: Spectrum, start: Start | None, leading: graph.Dominance) -> Vector:
    if start is None or len(leading.winners) == 1:
        return _extreme_law(spectrum, leading.winners[0])
    seed = {state: real(weight) for state, weight in start.exact().items()}
    return normalised(spectrum.leading_term(seed, leading, left=True))


def _limit(spectrum: Spectrum, start: Start) -> tuple[list[int], Vector]:
    """With a period, the balls hold the limit along each residue of the time. If two differ, there is none."""
    chain, leading = spectrum.chain, _dominance(spectrum, start)
    law, period = _average_limit(spectrum, start, leading), graph.common_period(chain, leading.winners)
    if period == 1:
        return leading.winners, law
    if graph.starts_in_one_phase(chain, start.support, leading.winners):
        raise graph.no_limit(period)
    clocked, begin, on_clock = graph.with_clock(chain, start, leading, period)
    by_tick = _average_limit(Spectrum(clocked), begin, on_clock)
    for tick in range(period):
        along = normalised(by_tick[tick * len(chain) : (tick + 1) * len(chain)])
        if not all(map(Real.overlaps, law, along, strict=True)):
            raise graph.no_limit(period)
        law = list(map(between, law, along, strict=True))
    return leading.winners, law


def _rates(spectrum: Spectrum, number: int, growth: Rational) -> tuple[Real, Real, Real]:
    """The decay rate, the probability of survival and the mean lifetime."""
    law, decay = spectrum.principal(number)
    if spectrum.chain.is_discrete:
        survival = dot(law, [real(1 - leak) for leak in spectrum.block(number).leak]) if decay > 0.25 else 1 - decay
        rate = -survival.log() if decay > 0.25 else -(-decay).log1p()
    else:
        rate = decay = Real(0) if growth and spectrum.has_rate(number, growth) else decay - real(growth)
        survival = (-rate).exp()
    return rate, survival, Real("inf") if decay <= 0 else 1 / decay


def _result(spectrum: Spectrum, winners: list[int], law: Vector, growth: Rational, digits: int) -> QSD:
    chain = spectrum.chain
    values = dict(zip(("decay_rate", "survival", "mean_lifetime"), _rates(spectrum, winners[0], growth), strict=True))
    values["distribution"] = [law[state] for state in chain.live]
    numbers = {name: enclosed(value, digits) for name, value in values.items()}
    return QSD(chain.live_states, numbers, digits, chain.time, graph.common_period(chain, winners))
