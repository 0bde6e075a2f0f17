"""How far a vector is from an eigenvector of the exact chain, summed in twice the precision of a float."""

from typing import Literal

import numpy as np

from yaglom.fast.arithmetic import ZERO_EXPONENT, compiled, fused, inlined, normalised, power_of_two, widened
from yaglom.fast.blocks import Block
from yaglom.fast.wide import Packed, Scalar, Wide
from yaglom.models.entries import Floats, Indices
from yaglom.models.scaled import Scaled, two_sum

# The error of a sum, relative to its largest term.
PRECISION = 2.0**-103
_two_sum = inlined(two_sum)


def excess_rates(block: Block, vector: Wide, left: bool, shift: Scalar, from_one: bool = False) -> Wide:
    """The Collatz–Wielandt ratios of a positive vector, less λ."""
    return exact_image(block, vector, left, shift, from_one) / vector


def exact_image(block: Block, vector: Wide, left: bool, shift: Scalar, from_one: bool = False) -> Wide:
    """The image of `vector` under B − λ, where λ is `shift`, or `from_one` 1 + `shift` in discrete time."""
    entries, size = block.chain.entries, block.size
    sums = np.zeros((size, 3))
    sums[:, 2] = ZERO_EXPONENT
    everyone = np.arange(size)

    def add(into: Indices, rates: Scaled, errors: Floats, of: Indices, sign: float) -> None:
        exponents = np.empty(0) if rates.is_plain else rates.exponent.astype(np.float64)
        _accumulate(sums, into, rates.mantissa, exponents, errors, vector.data, of, sign)

    for jumps in entries.jumps_from(block.members):
        sources, targets, errors = block.places(jumps.sources), block.places(jumps.targets), entries.jump_errors(jumps)
        if not from_one:
            add(sources, jumps.values, errors, sources, 1.0)
        add(targets if left else sources, jumps.values, errors, sources if left else targets, -1.0)
    name: Literal["stay", "kill"] = "stay" if from_one else "kill"
    own_rates, own_errors = getattr(entries, name)[block.members], entries.vector_errors(name)[block.members]
    add(everyone, own_rates, own_errors, everyone, -1.0 if from_one else 1.0)
    add(everyone, Wide.full(size, shift).scaled(), np.zeros(size), everyone, -1.0)
    return Wide(_rounded(sums))


@compiled
def _accumulate(
    sums: Floats,
    into: Indices,
    rates: Floats,
    exponents: Floats,
    errors: Floats,
    vector: Packed,
    of: Indices,
    sign: float,
) -> None:
    """Add sign · rate · (1 + error) · vector[of] to sums[into]. A sum is a head, a tail and an exponent."""
    for term in range(len(rates)):
        if into[term] < 0 or of[term] < 0 or rates[term] == 0:
            continue
        rate, value, place = widened(rates[term]), vector[np.uint64(of[term])], np.uint64(into[term])
        rate += 1j * exponents[term] if len(exponents) else 0
        head = sign * rate.real * value.real
        tail = fused(sign * rate.real, value.real, -head) + head * errors[term]
        exponent = max(sums[place, 2], rate.imag + value.imag)
        old, new = power_of_two(sums[place, 2] - exponent), power_of_two(rate.imag + value.imag - exponent)
        total, lost = _two_sum(sums[place, 0] * old, head * new)
        sums[place, 0], sums[place, 1] = _two_sum(total, lost + sums[place, 1] * old + tail * new)
        sums[place, 2] = exponent


@compiled
def _rounded(sums: Floats) -> Packed:
    result = np.empty(len(sums), dtype=np.complex128)
    for place in range(len(sums)):
        result[place] = normalised(sums[place, 0] * 2.0**64, sums[place, 2] - 64)
    return result
