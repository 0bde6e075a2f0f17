"""Markov processes that can die: quasi-stationary distributions, extinction times and mixing bounds."""

import lazy_loader

__version__ = "0.2.0"
# The public names are in __init__.pyi. Each loads on first use, so a small job does not import everything.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
