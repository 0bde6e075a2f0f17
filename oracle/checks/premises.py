"""Hypotheses that many statements share."""

from typing import Any

from yaglom.models.errors import InputError
from yaglom.models.verdicts import Comparison
from yaglom.oracle.checks.arguments import Array
from yaglom.oracle.checks.comparisons import all_of, at_most, below, equal


def nonnegative(*values: Any) -> Comparison:
    return all_of(*(at_most(0, value) for value in values))


def positive(*values: Any) -> Comparison:
    return all_of(*(below(0, value) for value in values))


def probability(*laws: Array) -> Comparison:
    """Each is a probability vector, or a kernel whose rows are."""
    return all_of(nonnegative(*laws), *(equal(law.sum(axis=-1), 1) for law in laws))


def sub_markov(*kernels: Array) -> Comparison:
    """Each is nonnegative and creates no mass."""
    return all_of(nonnegative(*kernels), *(at_most(kernel.sum(axis=-1), 1) for kernel in kernels))


def contracting(rate: Any) -> Comparison:
    """0 <= rate < 1."""
    return all_of(at_most(0, rate), below(rate, 1))


def require(claims: dict[str, Comparison]) -> None:
    """For a plain function, which has no verdict to give: refuse arguments outside its domain."""
    for name, claim in claims.items():
        if not claim.holds:
            raise InputError(f"this needs {name}" + (f", which fails at {list(claim.place)}" if claim.place else ""))
