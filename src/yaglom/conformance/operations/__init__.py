"""Every operation of the protocol."""

from collections.abc import Iterable

from yaglom.conformance.operation import Operation
from yaglom.conformance.operations import chains, constants, drifts, gas
from yaglom.conformance.replicas.cases import PARTICLES
from yaglom.models.errors import InputError
from yaglom.models.rationals import brief

_ALL: list[Operation] = [*chains.OPERATIONS, *drifts.OPERATIONS, *constants.OPERATIONS, gas.GAS_STEP, PARTICLES]
OPERATIONS = {operation.name: operation for operation in _ALL}


def select(names: str | Iterable[str]) -> list[Operation]:
    """The operations with these names, or all if there are none."""
    chosen = [names] if isinstance(names, str) else list(names)
    for name in chosen:
        if name not in OPERATIONS:
            raise InputError(f"there is no operation {brief(name)}; the operations are {', '.join(OPERATIONS)}")
    return [operation for name, operation in OPERATIONS.items() if name in chosen or not chosen]
