from .implementations import Unsupported, serve
from .messages import chain_arrays
from .runner import conform

__all__ = [
    "Unsupported",
    "chain_arrays",
    "conform",
    "serve",
]
