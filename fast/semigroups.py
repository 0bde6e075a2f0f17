"""The Feynman–Kac semigroup Qₜf, however stiff the chain. The two signs of f are carried apart, so nothing cancels."""

from typing import Any

import numpy as np

from yaglom.fast.blocks import Block
from yaglom.fast.evolution import grown, moments_at
from yaglom.fast.marching import March, sparse_if_cheaper
from yaglom.fast.small_evolution import small_means
from yaglom.fast.squaring import refuse_past_range, squares
from yaglom.fast.wide import Wide, scalar
from yaglom.models.chain import Chain
from yaglom.models.derived import keeping_every_state, without_branching
from yaglom.models.numbers import Rounded
from yaglom.models.queries import Start, read_chain, read_start, read_times
from yaglom.models.rationals import Rational
from yaglom.models.results import FAST_DIGITS
from yaglom.models.scaled import Scaled
from yaglom.models.semigroups import Semigroup, read_function


def semigroup(chain: Chain, time: Any, f: Any = None, start: Any = None) -> Semigroup:
    """Qₜf on every state, absorbing ones included, or μQₜf for the measure μ = `start`, which is not normalised.

    f is 1 unless given, and `time` may be a list. The error is relative to Qₜ|f|, so a signed f can lose digits.
    """
    chain = keeping_every_state(read_chain(chain))
    (times, is_single), given = read_times(chain, time), read_function(chain.states, f)
    function = Scaled.from_rationals(given) if given.dtype == object else Scaled.from_floats(given)
    begin, small = None if start is None else read_start(chain, start), small_means(chain, function, times)
    if begin is not None:
        values = _from_start(chain, Wide.of(function), times, begin, small).rounded()
    elif small is not None:
        values = Rounded(Scaled.from_floats(small))
    else:
        values = _from_each_state(chain, Wide.of(function), times).rounded()
    numbers = {"values": values[0] if is_single else values}
    return Semigroup(chain.states, numbers, FAST_DIGITS, time if is_single else list(time), start is not None)


def _from_start(chain: Chain, function: Wide, times: list[Rational], start: Start, means: np.ndarray | None) -> Wide:
    """`means` holds Qₜf, if that is at hand."""
    weights = Wide.of(start.rounded())
    if means is not None:
        return Wide.listing([(Wide.of(row[start.positions]) * weights).sum() for row in means])
    moments = moments_at(chain, start, times)
    return Wide.listing([moment.mass * (moment.law * function).sum() for moment in moments]) * weights.sum()


def _from_each_state(chain: Chain, function: Wide, times: list[Rational]) -> Wide:
    dying, growth = without_branching(sparse_if_cheaper(chain))
    distinct = sorted(set(times))
    images = {time: Wide.full(len(chain), 0) for time in distinct}
    for sign in (1, -1):
        part = function * sign
        members = np.flatnonzero(dying.classes.reaching(part.positive))
        part[~part.positive] = 0
        if len(members):
            for time, image in zip(distinct, _images(Block(dying, members), part[members], distinct), strict=True):
                images[time][members] += _grown(image, growth * time) * sign
    return Wide(np.array([images[time].data for time in times]))


def _grown(masses: Wide, log_growth: Rational) -> Wide:
    """Growth cancels most closely in the entry that it brings nearest to 1, so that one vouches for the rest."""
    if not log_growth:
        return masses
    refuse_past_range(growth := scalar(log_growth))
    nearest = masses.at(int(np.abs(masses.data.imag + float(growth) / np.log(2)).argmin()))
    return masses * (grown(nearest, log_growth) / nearest)


def _images(block: Block, function: Wide, times: list[Rational]) -> list[Wide]:
    """Marches while that is cheaper than squaring would be, then squares. Every member can reach the support."""
    march = March(block, Wide(np.append(function.data, Wide.full(1, 0).data)), times[-1], backward=True)
    found: list[Wide] = []
    while len(found) < len(times):
        if march.now == times[len(found)]:
            found.append(march.vector)
        elif not march.move(times[len(found)]):
            for _, _, done in squares(march.stepper, march.vector, [time - march.now for time in times[len(found) :]]):
                squared = done
            found += squared
    return [vector[:-1] for vector in found]
