"""The compiled mirror of the oracle: the same names and result types, in floats with no limit on range."""

from yaglom.fast.absorbing import absorption
from yaglom.fast.evolution import evolve
from yaglom.fast.quasi_stationary import eigenfunction, qsd, qsds, stationary

__all__ = ["absorption", "eigenfunction", "evolve", "qsd", "qsds", "stationary"]
