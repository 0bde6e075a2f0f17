"""Companions by a rough look at every walker, for swarms in which a tree has little to skip.

Products in single precision give each weight a ceiling, a whole number that is certainly no less. A walker is
proposed by its ceiling, and accepted with its true weight over that. So rounding changes only the cost.

Points are centred and scaled so that the score p·q − |q|²/2 is, up to a constant for each p, the logarithm of the
weight of q, in units of which `_OCTAVE` make a factor of 2.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from llvmlite import ir
from numba import float32, int32, int64, types, uint64
from numba.core import cgutils
from numba.extending import intrinsic

from yaglom.fast.arithmetic import inlined
from yaglom.fast.euclidean_gas.columns import in_place, total
from yaglom.fast.randomness import Stream, below, uniform
from yaglom.models.entries import Floats, Indices

# So many walkers are scored at once, against a panel of so many others. That fills half of the vector registers.
TILE, _PANEL = 4, 16
_GROUP, _OCTAVE = 64, 256
# The best score has the ceiling 2^24 + 1, so that the sum over a group fits 32 bits.
_TOP_POWER = 24
_NO_SCORE = -(1 << 30)


class Sweep(NamedTuple):
    """`panels[panel, :, lane]` is a scaled point q, then −|q|²/2. `tile[:, row]` is the point of `scores[row]`."""

    panels: Any
    norms: Floats
    tile: Any
    scores: Any
    sums: Indices

    @classmethod
    def allocate(cls, N: int, dim: int) -> Self:
        groups = math.ceil(N / _GROUP)
        panels = np.zeros((groups * _GROUP // _PANEL, dim + 1, _PANEL), np.float32)
        tile, scores = np.zeros((dim, TILE), np.float32), np.empty((TILE, groups * _GROUP), np.int32)
        return cls(panels, np.empty(N), tile, scores, np.empty(groups, np.int64))


@in_place
def prepare(sweep: Sweep, points: Floats, k: int, rate: float) -> float:
    """Returns a bound on the error of any score, or infinity if single precision is too rough for this swarm."""
    panels, norms, dim = sweep.panels, sweep.norms, len(points)
    scale, largest = math.sqrt(2 * _OCTAVE / math.log(2) * rate), 0.0
    for i in range(k):
        norms[i] = 0.0
    for axis in range(dim):
        middle = total(points[axis], k) / k
        for i in range(k):
            value = scale * (points[axis, i] - middle)
            panels[uint64(i) // uint64(_PANEL), axis, uint64(i) % uint64(_PANEL)] = value
            norms[i] += value * value
    for i in range(k):
        largest = max(largest, norms[i] if norms[i] < np.inf else np.inf)
        panels[i // _PANEL, dim, i % _PANEL] = -norms[i] / 2
    for i in range(k, _groups(k) * _GROUP):
        for axis in range(dim + 1):
            panels[i // _PANEL, axis, i % _PANEL] = _NO_SCORE * (axis == dim)
    # The inputs cost 2.5 roundings of the largest norm, each of the sums 1.5, and the cut to a whole number under 1.
    slack = (2 * dim + 4) * 2.0**-24 * largest + 1
    return slack if slack <= _OCTAVE / 2 else np.inf


@in_place
def score(sweep: Sweep, k: int, walkers: Indices) -> None:
    """Fill a row of `scores` for each of at most `TILE` walkers."""
    panels, _, tile, scores, _ = sweep
    for row, walker in enumerate(walkers):
        for axis in range(len(tile)):
            tile[axis, row] = panels[walker // _PANEL, axis, walker % _PANEL]
    for panel in range(_groups(k) * _GROUP // _PANEL):
        _score_panel(tile, panels[panel], scores, panel * _PANEL)
    for row, walker in enumerate(walkers):
        scores[row, walker] = _NO_SCORE


@intrinsic
def _score_panel(_context: Any, tile: Any, panel: Any, scores: Any, _first: Any) -> Any:
    """The sums stay in vector registers across the axes, which the compiler does not manage for plain loops."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        tile, panel, scores = (context.make_array(signature.args[k])(context, builder, arguments[k]) for k in range(3))
        floats, wholes = ir.VectorType(ir.FloatType(), _PANEL), ir.VectorType(cgutils.int32_t, _PANEL)
        name = f"llvm.fmuladd.v{_PANEL}f32"
        fused = cgutils.get_or_insert_function(builder.module, ir.FunctionType(floats, [floats] * 3), name)
        dim, width = builder.extract_value(tile.shape, 0), builder.extract_value(scores.shape, 1)

        def at(array: Any, row: Any, length: Any, column: Any, kind: Any) -> Any:
            place = builder.add(builder.mul(row, length), column)
            return builder.bitcast(builder.gep(array.data, [place]), kind.as_pointer())

        def panel_row(axis: Any) -> Any:
            return builder.load(at(panel, axis, dim.type(_PANEL), dim.type(0), floats), align=4)

        sums = [cgutils.alloca_once_value(builder, panel_row(dim)) for _ in range(TILE)]
        with cgutils.for_range(builder, dim) as loop:
            others = panel_row(loop.index)
            for row, partial in enumerate(sums):
                own = builder.load(at(tile, loop.index, dim.type(TILE), dim.type(row), ir.FloatType()))
                own = builder.insert_element(floats(None), own, cgutils.int32_t(0))
                own = builder.shuffle_vector(own, own, wholes(None))
                builder.store(builder.call(fused, [own, others, builder.load(partial)]), partial)
        for row, partial in enumerate(sums):
            target = at(scores, dim.type(row), width, arguments[3], wholes)
            builder.store(builder.fptosi(builder.load(partial), wholes), target, align=4)

    return types.void(tile, panel, scores, types.intp), build


@inlined
def _groups(k: int) -> int:
    return (k + _GROUP - 1) // _GROUP


@inlined
def _ceiling(score: Any, lowest: Any) -> Any:
    """Over 2^t, for t octaves above `lowest`. Read as a float, t's bits give the chord of 2^t, which lies above it."""
    word = int32((max(score, lowest) - lowest + 127 * _OCTAVE) * (2**23 // _OCTAVE))
    return int32(int32(np.int32(word).view(float32)) + 1)


@in_place
def find_ceilings(scores: Any, k: int, sums: Indices, norm: float, slack: float) -> float:
    """Turn a walker's scores into ceilings, with their running sums by group. Returns the offset of its weights."""
    best, running = scores[0], 0
    for j in range(_groups(k) * _GROUP):
        best = max(best, scores[j])
    lowest = int32(best - _TOP_POWER * _OCTAVE)
    for group in range(_groups(k)):
        part = int32(0)
        for j in range(_GROUP):
            place = uint64(group * _GROUP + j)
            scores[place] = _ceiling(scores[place], lowest)
            part = int32(part + scores[place])
        running += part
        sums[group] = running
    return (norm / 2 - lowest - slack) * (math.log(2) / _OCTAVE)


@inlined
def draw_by_ceilings(
    ceilings: Any, sums: Indices, points: Floats, k: int, walker: int, rate: float, offset: float, stream: Stream
) -> tuple[int, Stream]:
    """The ceilings are those of the weights exp(`offset` − `rate`·distance²)."""
    while True:
        level, stream = below(stream, sums[uint64(_groups(k) - 1)])
        group = 0
        for passed in range(_groups(k)):
            group += sums[passed] <= level
        other = uint64(group * _GROUP)
        level -= sums[uint64(group - 1)] if group else 0
        while level >= ceilings[other]:
            level -= ceilings[other]
            other += uint64(1)
        if int64(other) < k and int64(other) != walker:
            square = 0.0
            for axis in range(len(points)):
                square += (points[axis, other] - points[axis, uint64(walker)]) ** 2
            share, stream = uniform(stream)
            if share * ceilings[other] < math.exp(offset - rate * square):
                return int64(other), stream
