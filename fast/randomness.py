"""Random numbers for compiled loops: SFC64, inlined so that its state stays in registers.

A stream is a tuple of four words, and every draw gives back the next one:

    stream = replica_stream(key, replica)
    noise, stream = normal(stream)
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import int64, types, uint64
from numba.extending import intrinsic
from numpy.typing import NDArray

from yaglom.fast.arithmetic import inlined
from yaglom.models.entries import Floats

type Stream = tuple[Any, Any, Any, Any]
type Key = NDArray[np.uint64]

_WARM_UP_ROUNDS = 12
_LAYERS = 1024
# Where the tails must begin for that many layers of equal area to end at the density's peak.
_NORMAL_TAIL, _EXPONENTIAL_TAIL = 4.038849846109504, 9.256164544265543


def seed_key(seed: int) -> Key:
    """The three words from which all the streams of one run descend."""
    return np.random.SeedSequence(seed).generate_state(3, np.uint64).astype(np.uint64)


@inlined
def replica_stream(key: Key, replica: int) -> Stream:
    """Replica 0 has the bits of `numpy.random.SFC64(seed)`. The others start from the key under a hash of their number.

    The hash is one-to-one and the counter is part of the state, so no two streams meet within 2^64 draws.
    """
    first = _scrambled(uint64(replica))
    second = _scrambled(first)
    stream = (key[0] ^ first, key[1] ^ second, key[2] ^ _scrambled(second), uint64(1))
    for _ in range(_WARM_UP_ROUNDS):
        stream = bits(stream)[1]
    return stream


@inlined
def _scrambled(word: Any) -> Any:
    """The output function of SplitMix64, which leaves 0 alone."""
    word = (word ^ (word >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> uint64(27))) * uint64(0x94D049BB133111EB)
    return word ^ (word >> uint64(31))


@inlined
def bits(stream: Stream) -> tuple[Any, Stream]:
    """64 random bits."""
    a, b, c, counter = stream
    word = a + b + counter
    rotated = (c << uint64(24)) | (c >> uint64(40))
    return word, (b ^ (b >> uint64(11)), c + (c << uint64(3)), rotated + word, counter + uint64(1))


@inlined
def uniform(stream: Stream) -> tuple[float, Stream]:
    """A multiple of 2^-53 in [0, 1)."""
    word, stream = bits(stream)
    return fraction(word), stream


@inlined
def fraction(word: Any) -> float:
    return int64(word >> uint64(11)) * 2.0**-53


@intrinsic
def high_product(_context: Any, _a: Any, _b: Any) -> Any:
    """The upper half of the product of two unsigned words."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        double = ir.IntType(128)
        product = builder.mul(*(builder.zext(argument, double) for argument in arguments))
        return builder.trunc(builder.lshr(product, double(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), build


@inlined
def below(stream: Stream, count: int) -> tuple[int, Stream]:
    """One of 0, …, `count` − 1, all exactly as likely, by Lemire's multiplication."""
    span = uint64(count)
    word, stream = bits(stream)
    while word * span < span and word * span < (uint64(0) - span) % span:
        word, stream = bits(stream)
    return int64(high_product(word, span)), stream


def _ziggurat(
    density: Callable[[float], float], inverse: Callable[[float], float], tail: float, tail_area: float
) -> tuple[Floats, Floats]:
    """The widths of the layers, and the heights at which they begin. The lowest is wider, to stand for the tail."""
    area = tail * density(tail) + tail_area
    widths = [area / density(tail), tail]
    while len(widths) < _LAYERS:
        widths.append(inverse(density(widths[-1]) + area / widths[-1]))
    return np.array([*widths, 0.0]), np.array([0.0, *map(density, widths[1:]), 1.0])


NORMAL_WIDTHS, NORMAL_HEIGHTS = _ziggurat(
    lambda x: math.exp(-x * x / 2),
    lambda y: math.sqrt(-2 * math.log(y)),
    _NORMAL_TAIL,
    math.sqrt(math.pi / 2) * math.erfc(_NORMAL_TAIL / math.sqrt(2)),
)
EXPONENTIAL_WIDTHS, EXPONENTIAL_HEIGHTS = _ziggurat(
    lambda x: math.exp(-x), lambda y: -math.log(y), _EXPONENTIAL_TAIL, math.exp(-_EXPONENTIAL_TAIL)
)


@inlined
def exponential(stream: Stream) -> tuple[float, Stream]:
    """With mean 1."""
    passed = 0.0
    while True:
        word, stream = bits(stream)
        layer = word & uint64(_LAYERS - 1)
        above = layer + uint64(1)
        value = fraction(word) * EXPONENTIAL_WIDTHS[layer]
        if value < EXPONENTIAL_WIDTHS[above]:
            return passed + value, stream
        if layer == 0:
            passed += _EXPONENTIAL_TAIL
            continue
        share, stream = uniform(stream)
        floor = EXPONENTIAL_HEIGHTS[layer]
        if floor + share * (EXPONENTIAL_HEIGHTS[above] - floor) < math.exp(-value):
            return passed + value, stream


@inlined
def normal(stream: Stream) -> tuple[float, Stream]:
    """With mean 0 and variance 1."""
    while True:
        word, stream = bits(stream)
        layer = word & uint64(_LAYERS - 1)
        above = layer + uint64(1)
        value = (int64(word) >> 10) * 2.0**-53 * NORMAL_WIDTHS[layer]
        if abs(value) < NORMAL_WIDTHS[above]:
            return value, stream
        if layer == 0:
            size, stream = _normal_tail(stream)
            return math.copysign(size, value), stream
        share, stream = uniform(stream)
        floor = NORMAL_HEIGHTS[layer]
        if floor + share * (NORMAL_HEIGHTS[above] - floor) < math.exp(-0.5 * value * value):
            return value, stream


@inlined
def _normal_tail(stream: Stream) -> tuple[float, Stream]:
    while True:
        first, stream = uniform(stream)
        second, stream = uniform(stream)
        excess = -math.log(1.0 - first) / _NORMAL_TAIL
        if excess * excess < -2.0 * math.log(1.0 - second):
            return _NORMAL_TAIL + excess, stream


@inlined
def gamma(stream: Stream, shape: float) -> tuple[float, Stream]:
    """With scale 1 and a shape from 1 up, by Marsaglia and Tsang's cubed normal."""
    d = shape - 1 / 3
    spread = 1 / math.sqrt(9 * d)
    while True:
        x, stream = normal(stream)
        allowance, stream = exponential(stream)
        y = spread * x
        # The second test weighs what log(1 + y) has beyond three terms of its series; the first, a bound on that.
        if 0.75 * d * (y * y) ** 2 < allowance * min(1.0, 1 + y) or (
            y > -1 and 3 * d * (y - y * y / 2 + y**3 / 3 - math.log1p(y)) < allowance
        ):
            return d * (1 + y) ** 3, stream


@inlined
def poisson(stream: Stream, mean: float) -> tuple[int, Stream]:
    """By Hörmann's transformed rejection, whose last test loses about `mean` roundings: keep the mean under 10^6."""
    if mean < 10:
        count = 0
        while True:
            wait, stream = exponential(stream)
            if wait >= mean:
                return count, stream
            count, mean = count + 1, mean - wait
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = -0.059 + 0.02483 * b
    while True:
        u, stream = uniform(stream)
        v, stream = uniform(stream)
        margin = 0.5 - abs(u - 0.5)
        value = np.floor((2 * a / margin + b) * (u - 0.5) + mean + 0.43)
        if margin >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return int64(value), stream
        if value >= 0 and (margin >= 0.013 or v <= margin):
            height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b)
            if math.log(height) <= value * math.log(mean) - mean - math.lgamma(value + 1):
                return int64(value), stream
