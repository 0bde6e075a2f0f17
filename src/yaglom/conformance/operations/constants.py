"""The constants of Harris' theorem and of the two-sided block bound."""

from typing import Any

from hypothesis import strategies as st

from yaglom import oracle
from yaglom.conformance.messages import reals
from yaglom.conformance.operation import Case, Input, Operation
from yaglom.conformance.strategies import arrays, eighths, kernels

_TOLERANCE = "1e-10"
_CONSERVATIVE = "[n][n]: probabilities, with rows that sum to 1"
_KILLED = {"Q": "[n][n]: probabilities, with rows that sum to at most 1", "m": "the length of a block"}

# Harris' rate is attained on this kernel.
_TIGHT = [["1/2", 0, "1/2", 0], ["1/2", 0, 0, "1/2"]] * 2
_LOPSIDED = [["1/2", "3/8", "1/8"], ["1/4", "1/4", "1/2"], [0, "3/4", "1/4"]]
_PAIR = [["1/2", "1/4"], ["1/8", "3/8"]]
_WALK = [["1/2", "1/4", 0], ["1/4", "1/2", "1/4"], [0, "1/4", "1/2"]]

_SOURCE_CASES = [
    Case("tight", "the source of the wrong side of the bound", reals(P=_TIGHT, V=[0, 0, 2, 2], r=0)),
    Case("lopsided", "VP for PV", reals(P=_LOPSIDED, V=[0, 1, 4], r="1/2")),
    Case("killed", "a negative source", reals(P=[["1/2"]], V=[1], r="3/4")),
    Case("rare-jump", "dropping a small probability", reals(P=[["1/2", "1e-30"], [0, 0]], V=[0, 3], r="1/2"), True),
]

_MINORISATION_CASES = [
    Case("tight", "leaving eta unnormalised", {**reals(P=_TIGHT), "C": [0, 1, 2, 3], "m": 1}),
    Case("level-set", "minima over all states, or along the rows", {**reals(P=_LOPSIDED), "C": [0, 2], "m": 1}),
    Case("two-steps", "ignoring m, or raising each entry to it", {**reals(P=_LOPSIDED), "C": [0, 1, 2], "m": 2}),
    Case("disjoint", "dividing by an epsilon of 0", {**reals(P=[[0, 1], [1, 0]]), "C": [0, 1], "m": 3}),
    Case(
        "rare-meeting",
        "taking epsilon as 1 minus a distance",
        {**reals(P=[["0." + "9" * 20, "1e-20"], [0, 1]]), "C": [0, 1], "m": 2},
        extreme=True,
    ),
]

_COEFFICIENT_CASES = [
    Case("tight", "halving the norm, or its weights", reals(P=_TIGHT, V=[0, 0, 2, 2], beta="1/4")),
    Case("unweighted", "Dobrushin's coefficient off by a factor of 2", reals(P=_LOPSIDED, V=[0, 1, 4], beta=0)),
    Case(
        "expanding",
        "capping the coefficient at 1, or looking only inside a level set",
        reals(P=[[0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 1, 0], [0, 0, 1, 0]], V=[0, "7/4", 1, 1], beta=1),
    ),
    Case("one-state", "the largest of no pairs", reals(P=[[1]], V=[1], beta=1)),
    Case(
        "nearly-equal-rows",
        "taking the distance as 1 minus the overlap",
        reals(P=[["0." + "9" * 20, "1e-20"], [1, 0]], V=[0, "1e15"], beta=1),
        extreme=True,
    ),
]

_RATE_CASES = [
    Case("tight", "1 − epsilon for 1 − epsilon/2", reals(r=0, b=1, R=8, epsilon="1/2")),
    Case("far-pairs", "b for 2b, or only the branch of the level set", reals(r="1/2", b=1, R=5, epsilon="1/2")),
    Case("rank-one", "a rate under 1/2", reals(r=0, b="1/8", R=16, epsilon=1)),
    Case("no-source", "dividing by b", reals(r="3/4", b=0, R=1, epsilon=1)),
    Case("tiny-overlap", "holding epsilon as 1 − epsilon", reals(r="1/2", b=1, R=5, epsilon="1e-30"), True),
]

_BLOCK_CASES = [
    Case("two-states", "row sums for column minima, or rows normalised first", {**reals(Q=_PAIR), "m": 1}),
    Case("three-steps", "ignoring m", {**reals(Q=_PAIR), "m": 3}),
    Case("rank-one", "a bound that is not tight", {**reals(Q=[["1/4", "1/2"]] * 2), "m": 1}),
    Case("short-block", "skipping the zeros of a column", {**reals(Q=_WALK), "m": 1}),
    Case("long-block", "testing for zeros before taking the power", {**reals(Q=_WALK), "m": 2}),
    Case("empty-column", "0/0 on a state that nobody enters", {**reals(Q=[[0, "1/2"], [0, "1/4"]]), "m": 1}),
    Case("lower-bound-alone", "a lower bound taken for both", {**reals(Q=[["1/4", 0], ["1/4", "1/2"]]), "m": 1}),
    Case(
        "rare-survival",
        "treating small entries as 0, or products of them that underflow",
        {**reals(Q=[["4e-100", "2e-100"], ["1e-100", "3e-100"]]), "m": 2},
        extreme=True,
    ),
]


@st.composite
def _with_function(draw: st.DrawFn, scalar: str, killing: bool) -> Input:
    P = draw(kernels(killing=killing))
    return {"P": P, "V": draw(arrays(eighths(0, 32), len(P))), scalar: draw(eighths(0, 7))}


@st.composite
def _minorisation_inputs(draw: st.DrawFn) -> Input:
    P = draw(kernels())
    return {"P": P, "C": sorted(draw(st.sets(st.integers(0, len(P) - 1), min_size=1))), "m": draw(st.integers(1, 3))}


@st.composite
def _rate_inputs(draw: st.DrawFn) -> Input:
    r, b = draw(eighths(0, 7)), draw(eighths(1, 16))
    return {"r": r, "b": b, "R": int(2 * b / (1 - r)) + draw(eighths(8, 80)), "epsilon": draw(eighths(1))}


def _block_inputs(extreme: bool) -> st.SearchStrategy[Input] | None:
    return None if extreme else st.builds(dict, Q=kernels(killing=True), m=st.integers(1, 3))


def _minorisation(**given: Any) -> dict[str, Any]:
    found = oracle.best_minorisation(**given)
    return vars(found) if found else {"epsilon": 0.0, "eta": None}


def _block_bounds(**given: Any) -> dict[str, Any]:
    found = oracle.best_block_bounds(**given)
    return {name: getattr(found, name) if found else None for name in ("c", "C", "eta")}


_HARRIS, _BLOCK = "thm-convergence-conservative-harris", "thm-main-convergence"

OPERATIONS = [
    Operation(
        name="least_drift_source",
        summary="The constant b of a drift condition.",
        statement=_HARRIS,
        inputs={"P": _KILLED["Q"], "V": "[n]: not negative", "r": "the rate"},
        outputs={"b": "the least b ≥ 0 with PV ≤ rV + b"},
        tolerance=_TOLERANCE,
        cases=lambda seed: _SOURCE_CASES,
        strategy=lambda extreme: None if extreme else _with_function("r", killing=True),
        expected=lambda **given: {"b": oracle.least_drift_source(**given)},
    ),
    Operation(
        name="best_minorisation",
        summary="The largest epsilon with Pᵐ(x, ·) ≥ epsilon·eta for all x in C.",
        statement=_HARRIS,
        inputs={"P": _CONSERVATIVE, "C": "the states of the set, ascending", "m": "the number of steps"},
        outputs={"epsilon": "the sum of the columns' minima over C", "eta": "[n]: a law, or null if epsilon is 0"},
        tolerance=_TOLERANCE,
        cases=lambda seed: _MINORISATION_CASES,
        strategy=lambda extreme: None if extreme else _minorisation_inputs(),
        expected=_minorisation,
    ),
    Operation(
        name="weighted_coefficient",
        summary="The exact contraction of Harris' norm, whose weight is w = 1 + beta·V.",
        statement=_HARRIS,
        inputs={"P": _CONSERVATIVE, "V": "[n]: not negative", "beta": "not negative"},
        outputs={"coefficient": "the largest Σ w(z)·abs(P(x, z) − P(y, z)) / (w(x) + w(y)) over x and y"},
        tolerance=_TOLERANCE,
        cases=lambda seed: _COEFFICIENT_CASES,
        strategy=lambda extreme: None if extreme else _with_function("beta", killing=False),
        expected=lambda **given: {"coefficient": oracle.weighted_coefficient(**given)},
    ),
    Operation(
        name="harris_rate",
        summary="Harris' rate, at the largest beta that the theorem allows.",
        statement=_HARRIS,
        inputs={
            "r": "in [0, 1)",
            "b": "not negative, and positive if r is 0",
            "R": "above 2b/(1 − r)",
            "epsilon": "in (0, 1]",
        },
        outputs={
            "beta": "epsilon/(rR + 2b)",
            "rho": "the larger of 1 − epsilon/2 and (2 + beta(rR + 2b))/(2 + beta·R)",
        },
        tolerance=_TOLERANCE,
        cases=lambda seed: _RATE_CASES,
        strategy=lambda extreme: None if extreme else _rate_inputs(),
        expected=lambda **given: vars(oracle.harris_rate(**given)),
    ),
    Operation(
        name="best_block_bounds",
        summary="c·eta ≤ Qᵐ(x, ·) ≤ C·eta with the least C/c, and then the largest c. All are null if there are none.",
        statement=_BLOCK,
        inputs=_KILLED,
        outputs={
            "c": "the sum of the columns' minima",
            "C": "c times the largest ratio of two entries of one column",
            "eta": "[n]: the minima, over c",
        },
        tolerance=_TOLERANCE,
        cases=lambda seed: _BLOCK_CASES,
        strategy=_block_inputs,
        expected=_block_bounds,
    ),
    Operation(
        name="birkhoff_coefficient",
        summary="Birkhoff's coefficient of T = Qᵐ, without its columns of zeros. It is 1 if there are no block bounds.",
        statement=_BLOCK,
        inputs=_KILLED,
        outputs={"coefficient": "(√X − 1)/(√X + 1), where X is the largest T(i, j)·T(k, l) / (T(i, l)·T(k, j))"},
        tolerance=_TOLERANCE,
        cases=lambda seed: _BLOCK_CASES,
        strategy=_block_inputs,
        expected=lambda **given: {"coefficient": float(oracle.birkhoff_coefficient(**given))},
        digits=15,
    ),
]
