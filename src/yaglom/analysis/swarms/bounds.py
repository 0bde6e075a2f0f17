"""The chapter's bounds on the swarm's QSD moments and lifetime, with what each rests on."""

import math
import sys
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any, Literal, NamedTuple

from yaglom.models.errors import InputError
from yaglom.models.expressions import read_float
from yaglom.models.gas import Gas
from yaglom.models.gas_requests import MOMENTS
from yaglom.models.rationals import ONE, Rational, brief, exact
from yaglom.models.tuning.axes import as_typed, read_mapping
from yaglom.models.tuning.bounds import formula
from yaglom.models.tuning.gas_bounds import gas_inequalities, gas_parameters, squared_move
from yaglom.oracle.checks.formula_values import enclose_formula

type Status = Literal["proved", "assumed", "measured"]

_EQUILIBRIUM, _SURVIVAL = "thm-equilibrium-variance-bounds", "prop-convergence-survival-bound"
# A hazard is never put under this, so that one which underflows still bounds the lifetime.
_LEAST_HAZARD = 1e-300


class Bound(NamedTuple):
    """An upper bound on a moment, or a lower one on "mean_lifetime". With no `value`, `reason` says what is lacking."""

    quantity: str
    value: float | None
    status: Status | None
    reason: str

    def text(self) -> str:
        """Rounded so that the bound stays true."""
        if self.value is None:
            return "no bound"
        relation, rounding = (">=", ROUND_FLOOR) if self.quantity == "mean_lifetime" else ("<=", ROUND_CEILING)
        return f"{relation} {float(Context(prec=4, rounding=rounding).create_decimal(f'{self.value:.15g}')):.4g}"


class Assumptions(NamedTuple):
    """`drifts[V]` is (r, b) in QV <= rV + b, and `failures` is the survival proposition's (m, p, a)."""

    drifts: dict[str, list[float]]
    failures: list[float] | None


def read_assumptions(drifts: Any, failures: Any) -> Assumptions:
    def numbers(given: Any, place: str, names: str) -> list[float]:
        if not isinstance(given, list | tuple) or len(given) != len(names):
            raise InputError(f"{place} must be the numbers ({', '.join(names)}), not {brief(given)}")
        return [read_float(part, f"{place}: {name}") for name, part in zip(names, given, strict=True)]

    pairs = {
        name: numbers(pair, f"the drift of {name}", "rb")
        for name, pair in read_mapping(drifts, "drifts", MOMENTS).items()
    }
    for name, (r, b) in pairs.items():
        if r < 0 or b < 0:
            raise InputError(f"the drift of {name} needs r and b of at least 0, not {r:g} and {b:g}")
    if failures is None:
        return Assumptions(pairs, None)
    m, p, a = numbers(failures, "failures", "mpa")
    if not (m >= 2 and m.is_integer() and 0 < p < 1 and 0 <= a <= 1):
        raise InputError(f"failures needs a whole m >= 2, 0 < p < 1 and 0 <= a <= 1, not {m:g}, {p:g} and {a:g}")
    return Assumptions(pairs, [m, p, a])


def never_dies(gas: Gas, d: int) -> bool:
    return all(math.isinf(end) for ends in gas.box(d) for end in ends)


def _float_beyond(value: Rational, towards: float) -> float:
    """The nearest float that keeps a bound true."""
    nearest = float(value) if value < sys.float_info.max else math.inf
    is_short = nearest < value if towards > 0 else nearest > value
    return math.nextafter(nearest, towards) if is_short else nearest


def chapter_bounds(gas: Gas, N: int, d: int, alpha: float, assumed: Assumptions, has_own_barrier: bool) -> list[Bound]:
    """`alpha` is the measured lower limit on the chance of surviving a step."""
    gas = replace(gas, N=N, d=d)
    proved = gas_inequalities(gas)

    point = {name: exact(as_typed(value)) for name, value in gas_parameters(gas).items()}

    def above(text: Any) -> Rational:
        return enclose_formula(formula(text), point)[1]

    def at_most(name: str, value: Rational, status: Status, reason: str) -> Bound:
        return Bound(name, _float_beyond(value, math.inf), status, reason)

    hazard = ONE if proved.hazard is None else max(above(proved.hazard), exact(_LEAST_HAZARD))
    alphas: dict[Status, Rational] = (
        {"proved": ONE} if never_dies(gas, d) else {"proved": 1 - hazard, "measured": exact(alpha)}
    )
    sure = {name: above(proved.motion[name].source) for name in MOMENTS[:3] if name in proved.motion}
    sources = {}
    if "V_x" in proved.cloning and gas.cap != "none":
        sources["V_x"] = above(f"(sqrt({proved.cloning['V_x'].source}) + sqrt({squared_move(gas)}))^2")
    if "W_b" in proved.motion and not has_own_barrier:
        sources["W_b"] = above(proved.motion["W_b"].source)
    bounds = []
    for name in MOMENTS:
        found = [at_most(name, sure[name], "proved", "holds in every state")] if name in sure else []
        for status, least in alphas.items() if name in sources else ():
            if least > 0:
                found.append(at_most(name, sources[name] / least, status, f"{_EQUILIBRIUM}, r = 0, {status} alpha"))
        if name in assumed.drifts:
            (r, b), least = assumed.drifts[name], float(max(alphas.values()))
            given = Bound(name, b / (least - r), "assumed", f"{_EQUILIBRIUM}, your drift") if r < least else None
            found.append(given or Bound(name, None, None, f"your r is not under the lower limit {least:.6g} on alpha"))
        bounds += found or [Bound(name, None, None, "needs a drift (r, b); none is proved for this gas")]
    if never_dies(gas, d):
        return [*bounds, Bound("mean_lifetime", math.inf, "proved", "the box has no face")]
    lifetime = _float_beyond(1 / hazard, -math.inf)
    found = [Bound("mean_lifetime", lifetime, "proved", f"{_SURVIVAL}, with the binomial tail")] * (lifetime > 1)
    if assumed.failures:
        m, p, a = assumed.failures
        lifetime = 1 / min(max(a + m * p ** (m - 1), _LEAST_HAZARD), 1)
        found.append(Bound("mean_lifetime", lifetime, "assumed", f"{_SURVIVAL}, your m, p and a"))
    return bounds + (
        found or [Bound("mean_lifetime", None, None, "needs failure bounds (m, p, a); none is proved here")]
    )
