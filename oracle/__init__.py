"""Slow, literal and rigorous: exact rationals, and enclosures at any precision."""

import lazy_loader

# The public names are in __init__.pyi. Each loads on first use, so a small job does not import everything.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
