"""Short ways to run a statement on an instance. Each asserts what it prints, so a wrong example fails."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from yaglom import fast, oracle
from yaglom.models.errors import InputError
from yaglom.models.numbers import Interval
from yaglom.models.rationals import brief, exact
from yaglom.models.verdicts import CheckResult, Comparison, approximate, spell
from yaglom.oracle.checks.registry import conclusions_regardless

__all__ = ["agree", "attained", "breaks", "holds", "number", "spell"]


def holds(label: str, /, *claims: str, **arguments: Any) -> CheckResult:
    """Assert the verdict `holds`. Print the conclusions that are named, or else all of them and the constants."""
    result = oracle.check(label, **arguments)
    assert result.verdict == "holds", result
    for name, claim in _chosen(result, claims).items():
        print("true:", name if claim.relation in ("", "=") else _with_sides(name, claim))
    if result.values and not claims:
        constants = [f"{name} = {spell(value)}" for name, value in result.values.items()]
        print(*constants, sep=",  " if len("".join(constants)) < 70 else "\n")
    return result


def attained(result: CheckResult, *claims: str) -> bool:
    """Whether the statement holds, with no slack in the conclusions that are named, or else in any."""
    return result.verdict == "holds" and all(claim.slack == 0 for claim in _chosen(result, claims).values())


def breaks(label: str, /, **arguments: Any) -> tuple[str, str]:
    """Assert that one hypothesis fails, and with it a conclusion. Return the sides of the first that does."""
    result = oracle.check(label, **arguments)
    assert result.verdict == "not_applicable", result
    assert len(result.failed) == 1, result
    conclusions = conclusions_regardless(label, **arguments)
    for name, claim in conclusions.items():
        if claim.holds is False:
            print(f"without: {result.failed[0]}\nFALSE: {_with_sides(name, claim)}")
            return spell(claim.left), spell(claim.right)
    raise AssertionError(f"no conclusion is false without: {result.failed[0]}")


def agree(compute: Callable[[ModuleType], Any]) -> None:
    """Run one computation on the oracle and on the fast path, and assert that they share nine digits."""
    reference, rounded = (number(compute(side)) for side in (oracle, fast))
    np.testing.assert_allclose(rounded, reference, rtol=1e-9, equal_nan=False, strict=True)
    for name, value in (("oracle:", reference), ("fast:  ", rounded)):
        print(name, *(f"{entry:.10g}" for entry in np.ravel(value)))


def number(value: Any) -> Any:
    """An exact or enclosed value as a float, or several as an array of floats."""
    if isinstance(value, Interval):
        return float(approximate(value))
    if isinstance(value, str):
        return float(exact(value))
    return np.array([number(entry) for entry in value]) if np.iterable(value) else float(value)


def _chosen(result: CheckResult, claims: tuple[str, ...]) -> dict[str, Comparison]:
    if unknown := [name for name in claims if name not in result.conclusions]:
        raise InputError(f"{result.label} has no conclusion {brief(unknown[0])} here, only {list(result.conclusions)}")
    return {name: result.conclusions[name] for name in claims or result.conclusions}


def _with_sides(name: str, claim: Comparison) -> str:
    return f"{name}   ({spell(claim.left)} {claim.relation} {spell(claim.right)})"
