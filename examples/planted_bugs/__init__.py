"""Small implementations of every operation, each with bugs that can be switched on one at a time."""

from functools import partial

from examples.planted_bugs import chains, constants, gas, particles  # noqa: F401
from examples.planted_bugs.planting import CATALOGUE
from yaglom.conformance import conform
from yaglom.conformance.operations import OPERATIONS


def implementation(op, bug=None):
    return {op: partial(CATALOGUE[op].function, bug)}


def first_failure(op, bug, seed=0):
    """From the fixed cases, ordinary ones first, as in a whole run. None if the bug passes them all."""
    for case in sorted(OPERATIONS[op].cases(seed), key=lambda case: case.extreme):
        for failure in conform(implementation(op, bug), only=op, case=case.name, seed=seed).failures:
            return failure
    return None
