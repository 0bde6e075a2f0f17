"""Times so late that an irreducible continuous chain has surely forgotten its start, so no stepping is needed."""

from yaglom.fast.resolvents import Resolvent, Shifted
from yaglom.fast.spectrum import Spectrum
from yaglom.fast.wide import Scalar, Wide, scalars
from yaglom.models.results import FAST_TOLERANCE

# Generous beside the constants of the coupling argument, which are of order 10.
_MARGIN = 1e6


def lasting_weight(spectrum: Spectrum, number: int, start: Wide) -> Scalar | None:
    """In the end the mass from `start` is this weight times e^(−θt). None if floats do not give it."""
    own, right = spectrum.principal(number), spectrum.right_vector(number)
    if own.error + right.error > FAST_TOLERANCE / 2:
        return None
    return (start * right.vector).sum() / (own.law * right.vector).sum()


def mixing_bound(spectrum: Spectrum, number: int) -> Scalar:
    """A time after which the law from any start is the class's QSD.

    Let T be the longest mean time for the reversed chain to reach a pin, which it leaves at rate q. Two copies get
    there about T apart, and their exponential stays close that gap like a random walk, in about (qT)² returns.
    """
    block, own, right = spectrum.block(number), spectrum.principal(number), spectrum.right_vector(number)
    occupation = (own.law * right.vector).normalised()
    pin = Wide.unit(block.size, occupation.argmax())
    times = Resolvent(Shifted(block, pin * block.outflow, own.law, left=True)).solve(own.law, left=True) / own.law
    mixing_time = _MARGIN * times.max() * (1 + block.outflow.max() * times.max()) ** 2
    return mixing_time * (40 - scalars.log(occupation.min()))
