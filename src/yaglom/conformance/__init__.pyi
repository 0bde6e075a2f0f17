from . import strategies
from .assertions import assert_conforms, assert_correct, inputs
from .implementations import Unsupported, serve
from .messages import chain_arrays
from .reports import Conformance
from .runner import conform
from .suite import Suite
from .vectors import write_vectors

__all__ = [
    "Conformance",
    "Suite",
    "Unsupported",
    "assert_conforms",
    "assert_correct",
    "chain_arrays",
    "conform",
    "inputs",
    "serve",
    "strategies",
    "write_vectors",
]
