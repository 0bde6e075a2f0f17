"""The N_min–N_max rules, applied to the deaths and births of one step.

The events take place one at a time, in random order. Until its turn a particle is still there to be copied or removed,
and a copy inherits what is pending. This is the N_min–N_max system of a process that does nothing but carry out its
fate, so the usual weights keep the mean of every sum over the particles, however many events there are.

The particles with something pending are kept in front of the others.
"""

from typing import Any, NamedTuple

from numba import uint64

from yaglom.fast.diffusing.plans import DOOMED, inline_kernel, kernel
from yaglom.fast.randomness import Stream, below
from yaglom.models.entries import Floats

_EVENTS_BETWEEN_POLLS = 1 << 16


class Census(NamedTuple):
    size: int
    waiting: int
    resamplings: int
    selections: int


@inline_kernel
def swap(particles: Floats, first: int, second: int) -> None:
    (a, i), (b, j) = _locate(particles, first), _locate(particles, second)
    for row in range(particles.shape[1]):
        particles[a, row, i], particles[b, row, j] = particles[b, row, j], particles[a, row, i]


@kernel
def settle(
    particles: Floats, pending: Any, census: Census, n_min: int, n_max: int, stream: Stream
) -> tuple[Census, Stream]:
    """Carry out pending events, for a few milliseconds at most. At least one particle must not be doomed."""
    size, waiting, resamplings, selections = census
    for _ in range(_EVENTS_BETWEEN_POLLS):
        if not waiting:
            break
        actor, last, removed = waiting - 1, waiting - 1, -1
        if waiting > 1:
            actor, stream = below(stream, waiting)
            swap(particles, actor, last)
            pending[actor], pending[last] = pending[last], pending[actor]
        if pending[last] != DOOMED:
            _copy(particles, last, size)
            pending[last] -= 1
            size, waiting = size + 1, waiting - (pending[last] == 0)
            if size > n_max:
                removed, stream = below(stream, size)
                selections += 1
        elif size > n_min:
            removed = last
        else:
            parent, stream = below(stream, size - 1)
            parent += parent >= last
            _copy(particles, parent, last)
            pending[last] = pending[parent] if parent < waiting else 0
            waiting, resamplings = waiting - (parent >= waiting), resamplings + 1
        if 0 <= removed < waiting:
            waiting -= 1
            _copy(particles, waiting, removed)
            pending[removed], removed = pending[waiting], waiting
        if removed >= 0:
            size -= 1
            _copy(particles, size, removed)
    return Census(size, waiting, resamplings, selections), stream


@inline_kernel
def _copy(particles: Floats, source: int, target: int) -> None:
    (a, i), (b, j) = _locate(particles, source), _locate(particles, target)
    for row in range(particles.shape[1]):
        particles[b, row, j] = particles[a, row, i]


@inline_kernel
def _locate(particles: Floats, particle: int) -> tuple[int, int]:
    width = uint64(particles.shape[2])
    return uint64(particle) // width, uint64(particle) % width
