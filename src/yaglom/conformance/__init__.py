"""Testing another implementation against the oracle: strategies, vectors and a runner."""

lazy from yaglom.conformance import strategies
lazy from yaglom.conformance.assertions import assert_conforms, assert_correct, inputs
lazy from yaglom.conformance.implementations import Unsupported, serve
lazy from yaglom.conformance.messages import chain_arrays
lazy from yaglom.conformance.reports import Conformance
lazy from yaglom.conformance.runner import conform
lazy from yaglom.conformance.suite import Suite
lazy from yaglom.conformance.vectors import write_vectors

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
