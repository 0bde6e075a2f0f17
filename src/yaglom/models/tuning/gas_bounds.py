"""What can be proved of one step of the gas. The derivations are in docs/tune.md.

They hold from every state, for every potential. W_b averages the box's logarithmic barrier.
"""

import math
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.gas import NUMBERS, Gas
from yaglom.models.gas_requests import MOMENTS
from yaglom.models.rationals import Rational, exact
from yaglom.models.tuning.axes import Axis, as_typed, read_mapping, spell_exactly
from yaglom.models.tuning.bounds import STAGES, Condition, DriftBound, formula, hazard_from, sign_condition

TUNABLE = ("N", *NUMBERS)
THETA = Axis(Rational(1, 10**6), Rational(1000))
_NEEDS = {
    "V_x": "a bounded box",
    "V_v": "a cap",
    "E_v": "a cap",
    "W_b": "the Euler step with sigma_pos > 0",
    "lifetime": "the Euler step with a cap and sigma_pos > 0",
}


class Drift(NamedTuple):
    """P V <= rate V + source, for one moment and one stage."""

    rate: Any
    source: Any


class GasInequalities(NamedTuple):
    """Those whose hypotheses hold. `displacement` is a second bound on V_x under motion, for any theta > 0."""

    cloning: dict[str, Drift]
    motion: dict[str, Drift]
    displacement: Drift | None
    hazard: str | None


def _sides(gas: Gas) -> Counter[tuple[int, Rational]]:
    """How many coordinates have one face or two, by the length on which their barrier is positive."""
    sides: Counter[tuple[int, Rational]] = Counter()
    for ends in zip(*gas.box(gas.d), strict=True):
        if faces := [exact(as_typed(end)) for end in ends if math.isfinite(end)]:
            sides[len(faces), faces[1] - faces[0] if len(faces) == 2 else exact(1)] += 1
    return sides


def _barrier(gas: Gas, deviation: str) -> str:
    """The most that W_b can be on average, after independent normal noise in each coordinate."""
    terms = (f"{n}*(1 + log(max(1, {w}/(sqrt(2*pi)*{deviation}))))" for (_, w), n in _sides(gas).items())
    return " + ".join(terms)


def _hazard(gas: Gas) -> str:
    """Walkers survive independently with probability at least p, and the swarm dies if at most one does."""
    factors = []
    for (faces, width), count in _sides(gas).items():
        far_face = f" - exp(-max(0, {width} - h*v_max)^2/(2*(sigma_x^2 + h*sigma_pos^2)))/2" * (faces == 2)
        factors.append(f"max(0, 1/2 - sqrt(h/(2*pi))*v_max/sigma_pos{far_face})^{count}")
    p = "*".join(factors)
    return f"(1 - {p})^(N - 1)*(1 + (N - 1)*{p})"


def squared_move(gas: Gas) -> str:
    """D_h^2, under a cap."""
    return "h^2*v_max^2" + " + h*d*sigma_pos^2" * (gas.integrator == "euler")


def gas_inequalities(gas: Gas) -> GasInequalities:
    """Formulas in the gas's parameters."""
    sides, cloning, motion, displacement, hazard = _sides(gas), {}, {}, None, None
    is_noisy = gas.integrator == "euler" and gas.sigma_pos > 0
    if sum(count for (faces, _), count in sides.items() if faces == 2) == gas.d:
        rho_squared = spell_exactly(sum(count * width**2 for (_, width), count in sides.items()) / 4)
        cloning["V_x"], motion["V_x"] = Drift(0, f"{rho_squared} + (1 - 1/N)*d*sigma_x^2"), Drift(0, rho_squared)
    if gas.cap != "none":
        for stage in (cloning, motion):
            stage |= dict.fromkeys(("V_v", "E_v"), Drift(0, "v_max^2"))
        displacement = Drift("1 + theta", f"(1 + 1/theta)*({squared_move(gas)})")
    if sides and gas.sigma_x > 0:
        cloning["W_b"] = Drift(1, _barrier(gas, "sigma_x"))
    if sides and is_noisy:
        motion["W_b"] = Drift(0, _barrier(gas, "sqrt(h)*sigma_pos"))
        hazard = None if gas.cap == "none" else _hazard(gas)
    return GasInequalities(cloning, motion, displacement, hazard)


def gas_at(gas: Gas, P: dict[str, Any]) -> Gas:
    changes: dict[str, Any] = {name: (int if name == "N" else float)(P[name]) for name in TUNABLE if name in P}
    return replace(gas, **changes)


def gas_parameters(gas: Gas) -> dict[str, Any]:
    return {name: getattr(gas, name) for name in ("d", *TUNABLE) if math.isfinite(getattr(gas, name))}


def check_ranges(gas: Gas, axes: dict[str, Axis]) -> None:
    for name, axis in axes.items():
        for end in (axis.low, axis.high):
            try:
                gas_at(gas, {name: end})
            except InputError as error:
                raise type(error)(f"the range of {name} reaches {spell_exactly(end)}: {error}") from None


def _assumed(given: dict[str, Any], name: str, rate: str, source: str) -> Drift | None:
    if (rate in given) != (source in given):
        raise InputError(f"assume.{name}: {rate} and {source} go together")
    if rate not in given:
        return None
    return Drift(*(formula(given[key], f"assume.{name}.{key}") for key in (rate, source)))


def gas_bound(gas: Gas, axes: dict[str, Axis], assume: Any) -> DriftBound:
    """The proved inequalities, with the user's in place of some. A moment that lacks one is left out."""
    assume = read_mapping(assume, "assume", (*MOMENTS, "alpha"))
    # At a tuned noise of zero the formulas have no value, which makes that one point infeasible.
    proved = gas_inequalities(gas_at(gas, {name: axes[name].high for name in ("sigma_x", "sigma_pos") if name in axes}))
    entries, assumptions, missing = {}, {}, {}
    domain: dict[str, Condition] = {}
    for name in MOMENTS:
        given = read_mapping(assume.get(name), f"assume.{name}", STAGES)
        cloning, motion = _assumed(given, name, "A_C", "b_C"), _assumed(given, name, "A_K", "b_K")
        unproved = [f"{name} under {stage}" for stage, own in (("cloning", cloning), ("motion", motion)) if own]
        if name == "V_x" and cloning:
            motion = motion or proved.displacement
        cloning, motion = cloning or proved.cloning.get(name), motion or proved.motion.get(name)
        if motion and formula(motion.rate) == formula(0):
            # Motion forgets what cloning did, so no bound on cloning is needed.
            cloning, unproved = Drift(0, 0), [each for each in unproved if each.endswith("motion")]
        if cloning and motion:
            entries[name], assumptions[name] = [formula(entry) for entry in (*cloning, *motion)], tuple(unproved)
            for key, entry in zip(STAGES, entries[name], strict=True):
                domain |= sign_condition(f"{key}[{name}]", entry) if key in given else {}
        elif name != "W_b" or _sides(gas):
            need = "sigma_x > 0" if motion and name == "W_b" else _NEEDS[name]
            missing[name] = f"a bound on {name} under {'cloning' if motion else 'motion'}: a proof needs {need}"
    if any("theta" in entry.names for entry in entries.get("V_x", ())):
        domain["theta > 0"] = Condition(formula("theta"), is_strict=True)
    hazard = None if proved.hazard is None else formula(proved.hazard)
    if "alpha" in assume:
        hazard, domain["alpha <= 1"] = hazard_from(assume["alpha"], "assume.alpha")
        assumptions["alpha"] = ("survival eigenvalue",)
    elif hazard is None and _sides(gas):
        missing["lifetime"] = f"a bound on the survival alpha: a proof needs {_NEEDS['lifetime']}"
    stages, zero = {}, np.array(formula(0), dtype=object)
    for column, key in enumerate(STAGES):
        diagonal = np.array([row[column] for row in entries.values()], dtype=object)
        stages[key] = np.where(np.eye(len(entries), dtype=bool), diagonal, zero) if key[0] == "A" else diagonal
    return DriftBound(tuple(entries), stages, hazard, domain, assumptions, missing)
