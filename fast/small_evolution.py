"""A small chain at given times, from one compiled call on plain floats, since the general route is slow to set up.

The method is that of `squaring`. None means that the general route is needed.
"""

import numpy as np

from yaglom.fast.arithmetic import compiled
from yaglom.fast.small_chains import among_live, plain_jumps
from yaglom.fast.squaring import SERIES_JUMPS, SHARE_OF_A_JUMP
from yaglom.models.chain import Chain
from yaglom.models.entries import Floats, Indices
from yaglom.models.queries import Start
from yaglom.models.rationals import ONE, Rational
from yaglom.models.scaled import Scaled

_MOST_TIMES = 2_000
# No product of two numbers above this underflows.
_TINY = 1e-150
_SHORTEST, _LONGEST = ONE / 10**50, ONE * 10**50


def small_laws(chain: Chain, start: Start, times: list[Rational]) -> dict[str, Floats] | None:
    """The fields of an `Evolution`, with a first axis that runs over the times."""
    if (jumps := plain_jumps(chain)) is None or np.count_nonzero((weights := start.rounded()).exponent):
        return None
    law = _folded(start.positions, weights.mantissa, chain.live)
    if not law.size or (images := _images(chain, jumps, law, times, backward=False)) is None:
        return None
    alive = images[:, 0, :-1]
    masses = np.add.reduce(alive, axis=1)
    found = {"survival": masses, "extinction": images[:, 0, -1]}
    return found | {"distribution": alive / masses[:, None]} if np.count_nonzero(masses) == len(times) else found


def small_means(chain: Chain, function: Scaled, times: list[Rational]) -> Floats | None:
    """Qₜf at each time, for a chain that keeps every state."""
    if (jumps := plain_jumps(chain)) is None or np.count_nonzero(function.exponent):
        return None
    parts = np.zeros((2, len(chain) + 1))
    parts[0, :-1], parts[1, :-1] = function.mantissa, -function.mantissa
    images = _images(chain, jumps, np.maximum(parts, 0), times, backward=True)
    return None if images is None else images[:, 0, :-1] - images[:, 1, :-1]


def _images(chain: Chain, jumps: Floats, vectors: Floats, times: list[Rational], backward: bool) -> Floats | None:
    """For each time, the images of rows of laws or `backward` of functions, on the live states and the cemetery."""
    entries, is_discrete = chain.entries, chain.is_discrete
    longest = 2**53 if is_discrete else _LONGEST
    if len(times) > _MOST_TIMES or any(time and not _SHORTEST < time < longest for time in times):
        return None
    moments = np.array([*map(float, times)])
    jump, rate = _one_jump(jumps, entries.kill.mantissa, entries.stay.mantissa, chain.live, is_discrete)
    images = np.zeros((len(times), *vectors.shape))
    return images if _carry(jump, rate, is_discrete, backward, moments, vectors, images) else None


@compiled
def _folded(positions: Indices, weights: Floats, members: Indices) -> Floats:
    """The start as one row, with the mass outside the members last. Empty if floats will not do."""
    law, total = np.zeros((1, len(members) + 1)), 0.0
    for weight in weights:
        total += weight
    for place in range(len(weights)):
        column = 0
        while column < len(members) and members[column] != positions[place]:
            column += 1
        law[0, column] += weights[place] / total
        if not weights[place] / total > _TINY:
            return np.zeros((0, 0))
    return law


@compiled
def _one_jump(jumps: Floats, kill: Floats, stay: Floats, members: Indices, is_discrete: bool) -> tuple[Floats, float]:
    """The stochastic matrix I − B/rate with the cemetery last, and the rate, which is 0 if floats will not do."""
    (rates, leak), size, fastest, least = among_live(jumps, kill, members), len(members), 0.0, np.inf
    matrix, outflow = np.zeros((size + 1, size + 1)), leak.copy()
    for row in range(size):
        matrix[row, size] = leak[row]
        for column in range(size):
            matrix[row, column] = rates[row, column]
            outflow[row] += rates[row, column]
        fastest = max(fastest, outflow[row])
    rate = 1.0 if is_discrete or not fastest else 1.0625 * fastest
    for row in range(size):
        matrix[row, row] = stay[members[row]] if is_discrete else rate - outflow[row]
        for column in range(size + 1):
            least = min(least, matrix[row, column] if matrix[row, column] else np.inf)
            matrix[row, column] /= rate
    matrix[size, size] = 1
    return matrix, rate if 1e-50 < rate < 1e50 and least > _TINY * rate else 0.0


@compiled
def _carry(
    jump: Floats, rate: float, is_discrete: bool, backward: bool, times: Floats, vectors: Floats, images: Floats
) -> bool:
    """Fill `images`, and say whether nothing underflowed."""
    step, longest, size = 1.0, 0.0, len(jump)
    if not rate or not _is_safe(vectors):
        return False
    shortest = 1 / rate
    for time in times:
        longest, shortest = max(longest, time), min(shortest, time / size if time else np.inf)
    power, spare, image = jump.copy(), np.empty((size, size)), np.empty(vectors.shape)
    if not is_discrete:
        step = 2.0 ** np.floor(np.log2(SHARE_OF_A_JUMP * shortest))
        for place in range(size * size):
            spare[place // size, place % size] = place // size == place % size
        if not _series(spare, jump, rate * step, np.bool_(False), power):
            return False
    for place in range(len(times)):
        spare_time = times[place] - step * np.floor(times[place] / step)
        if not _series(vectors, jump, rate * spare_time, backward, images[place]):
            return False
    while step <= longest:
        for place in range(len(times)):
            count = np.floor(times[place] / step)
            if count != 2 * np.floor(count / 2):
                _multiply(images[place], power, backward, image)
                _add(images[place], 0.0, image, 1.0)
                if not _is_safe(image):
                    return False
        step *= 2
        if step <= longest:
            np.dot(power, power, spare)
            power, spare = spare, power
            _normalise(power)
            if not _is_safe(power):
                return False
    return True


@compiled
def _series(rows: Floats, jump: Floats, mean: float, backward: bool, total: Floats) -> bool:
    """Put in `total` the rows after a Poisson number of jumps with a small `mean`."""
    term, spare, weight, weight_sum = rows.copy(), np.empty(rows.shape), 1.0, 1.0
    _add(total, 0.0, term, 1.0)
    for count in range(1, SERIES_JUMPS + 1 if mean else 0):
        _multiply(term, jump, backward, spare)
        term, spare, weight = spare, term, weight * mean / count
        if weight < _TINY or not _is_safe(term):
            return False
        _add(total, 1.0, term, weight)
        weight_sum += weight
    _add(total, 0.0, total, 1 / weight_sum)
    return _is_safe(total)


@compiled
def _multiply(rows: Floats, matrix: Floats, backward: bool, product: Floats) -> None:
    if backward:
        np.dot(rows, matrix.T, product)
    else:
        np.dot(rows, matrix, product)


@compiled
def _add(total: Floats, kept: float, term: Floats, weight: float) -> None:
    for row in range(len(total)):
        for column in range(total.shape[1]):
            total[row, column] = kept * total[row, column] + weight * term[row, column]


@compiled
def _normalise(matrix: Floats) -> None:
    for row in range(len(matrix)):
        total = 0.0
        for column in range(len(matrix)):
            total += matrix[row, column]
        scale = 1 / total
        for column in range(len(matrix)):
            matrix[row, column] *= scale


@compiled
def _is_safe(matrix: Floats) -> bool:
    count = 0
    for value in matrix.ravel():
        count += ((value < _TINY) & (value != 0)) | (value > 1 / _TINY)
    return count == 0
