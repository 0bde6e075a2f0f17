"""Generated chains, from the public strategies."""

from yaglom.conformance.strategies import SHAPES, chains, random_chain, with_start

__all__ = ["SHAPES", "chains", "random_chain", "with_start"]
