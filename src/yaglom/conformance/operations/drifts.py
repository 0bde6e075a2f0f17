"""The moments of a swarm, and the drift bounds on them."""

from typing import Any

from hypothesis import strategies as st

from yaglom import oracle
from yaglom.conformance.messages import reals
from yaglom.conformance.operation import Case, Input, Operation
from yaglom.conformance.strategies import drift_inputs, swarms

_TOLERANCE = "1e-10"


def _swarm(x: Any, v: Any, alive: Any, phi: Any) -> Input:
    points = reals(x=[[place] for place in x], v=[[place] for place in v])
    return {**points, "alive": [bool(flag) for flag in alive], **reals(phi=phi)}


_FAR = 2**40
_SWARM_CASES = [
    Case("two-walkers", "dividing a variance by N − 1", _swarm([-1, 1], [1, 0], [1, 1], [1, 2])),
    Case(
        "one-dead",
        "dividing by the k alive where it should be N, or the reverse, or counting the dead",
        _swarm([-1, 5, 2], [1, -2, "1/2"], [1, 0, 1], [1, 7, 2]),
    ),
    Case("lone-survivor", "moments that are not 0 at the cemetery", _swarm([1, 2], [1, 3], [1, 0], [1, 2])),
    Case("all-dead", "dividing by k = 0", _swarm([1, 2], [1, 3], [0, 0], [1, 2])),
    Case(
        "plane",
        "averaging over the coordinates in place of summing",
        {**reals(x=[[0, 1], [2, -1], [1, 3]], v=[[1, 0], [0, 1], [1, 1]]), "alive": [True] * 3, **reals(phi=[0, 1, 0])},
    ),
    Case(
        "far-off",
        "a variance taken as the mean square minus the squared mean",
        _swarm([_FAR, _FAR + 1, _FAR + 5], [-_FAR, 2 - _FAR, 7 - _FAR], [1, 1, 1], [0, 0, 0]),
        extreme=True,
    ),
    Case(
        "far-dead",
        "masking the dead by multiplying with 0, after their squares have overflowed",
        _swarm([0, 1, "1e200"], [1, 2, "1e200"], [1, 1, 0], [1, 1, "1e200"]),
        extreme=True,
    ),
]


@st.composite
def _far_swarms(draw: st.DrawFn) -> Input:
    swarm, offset = draw(swarms()), 2 ** draw(st.integers(20, 30))
    return {**swarm, "x": [[coordinate + offset for coordinate in point] for point in swarm["x"]]}


_COMPOSITION_CASES = [
    Case(
        "scalars",
        "the source A_C b_K + b_C, or decrements that add where rates multiply",
        reals(A_C=[["1/2"]], b_C=["1/8"], A_K=[["1/4"]], b_K=["1/2"]),
    ),
    Case(
        "order",
        "A_C A_K for A_K A_C, which has the same spectrum",
        reals(A_C=[[0, 0], ["1/2", 0]], b_C=[0, 0], A_K=[[0, "1/2"], [0, 0]], b_K=[0, 0]),
    ),
    Case(
        "coupled",
        "a transpose, or a product taken entry by entry",
        reals(A_C=[["1/2", "1/4"], [0, 1]], b_C=[1, 2], A_K=[["3/4", "1/8"], ["1/2", "1/4"]], b_K=["1/2", 0]),
    ),
    Case(
        "small-rates",
        "working with the decrements 1 − r, which lose a small r",
        reals(A_C=[["1e-20"]], b_C=[1], A_K=[["3e-30"]], b_K=["1e-30"]),
        extreme=True,
    ),
]

_WEIGHT_CASES = [
    Case("triangular", "weights on the right for weights on the left", reals(M=[["1/2", 1], [0, "1/2"]])),
    Case("coupled", "the spectral radius for the rate of these weights", reals(M=[["1/2", "1/8"], ["1/4", "1/4"]])),
    Case("growing", "judging by the diagonal, or accepting negative weights", reals(M=[["1/2", 1], [1, "1/2"]])),
    Case("critical", "a spectral radius of exactly 1", reals(M=[["1/2", "1/2"], ["1/2", "1/2"]])),
    Case("unbalanced", "calling a badly scaled system singular", reals(M=[["1/2", "1e30"], ["1e-32", "1/2"]]), True),
]


def _drift_weights(M: Any) -> dict[str, Any]:
    found = oracle.drift_weights(M)
    return vars(found) if found else {"w": None, "r": None}


def _comparison_matrices(extreme: bool) -> st.SearchStrategy[Input] | None:
    halved = drift_inputs().map(lambda drift: {"M": [[entry / 2 for entry in row] for row in drift["A_C"]]})
    return None if extreme else halved.filter(lambda given: abs(float(oracle.spectral_radius(given["M"])) - 1) > 0.01)


OPERATIONS = [
    Operation(
        name="swarm_moments",
        summary="The four moments of a swarm. Sums and means run over the living. With fewer than two, all four are 0.",
        statement="def-tv-lyapunov",
        inputs={"x": "[N][d]", "v": "[N][d]", "alive": "[N]: true or false", "phi": "[N]: the barrier at each walker"},
        outputs={
            "V_x": "the sum of ‖x − mean x‖², over N",
            "V_v": "the sum of ‖v − mean v‖², over N",
            "E_v": "‖mean v‖²",
            "W_b": "the sum of phi, over N",
        },
        tolerance=_TOLERANCE,
        cases=lambda seed: _SWARM_CASES,
        strategy=lambda extreme: _far_swarms() if extreme else swarms(),
        expected=lambda **swarm: vars(oracle.swarm_moments(**swarm)),
    ),
    Operation(
        name="compose_drifts",
        summary="The drift bound of cloning (C) followed by motion (K).",
        statement="thm-foster-lyapunov-main",
        inputs={"A_C": "[q][q]", "b_C": "[q]", "A_K": "[q][q]", "b_K": "[q]"},
        outputs={"M": "[q][q]: A_K A_C", "b": "[q]: A_K b_C + b_K"},
        tolerance=_TOLERANCE,
        cases=lambda seed: _COMPOSITION_CASES,
        strategy=lambda extreme: None if extreme else drift_inputs(),
        expected=lambda **drifts: vars(oracle.compose_drifts(**drifts)),
    ),
    Operation(
        name="drift_weights",
        summary="Weights that give a comparison matrix one rate. Both are null if its spectral radius is 1 or more.",
        statement="thm-synergistic-rate-derivation",
        inputs={"M": "[q][q]: not negative"},
        outputs={"w": "[q]: the solution of w = 1 + wM", "r": "the least r with wM ≤ rw"},
        tolerance=_TOLERANCE,
        cases=lambda seed: _WEIGHT_CASES,
        strategy=_comparison_matrices,
        expected=_drift_weights,
    ),
]
