"""One step of the gas, from given draws."""

import random
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from hypothesis import strategies as st

from yaglom import oracle
from yaglom.conformance.operation import Case, Input, Operation
from yaglom.conformance.strategies import arrays, eighths
from yaglom.models.entries import Floats
from yaglom.models.gas import Gas
from yaglom.models.gas_steps import Draws, GasStep
from yaglom.oracle.euclidean_gas.cloning import softmax_weights, squared_distance

# Every comparison in a step is decided by at least this much, so rounding cannot turn one.
MARGIN = 1e-5
_GRID = 2**12

# The first of each is the usual value, and the one that a generated case shrinks to.
_PARAMETERS: dict[str, list[Any]] = {
    "U": ["quadratic", "flat"],
    "lambda_vel": [0.0, 0.5],
    "lambda_alg": [0.0, 2.0],
    "eps_d": [1.0, 0.5],
    "eps_c": [2.0, 0.75],
    "eps_dist": [2.0**-10, 0.5],
    "sigma_min": [2.0**-10, 0.5],
    "L": [2.0, 3.0],
    "eta": [0.125, 0.5],
    "alpha_fit": [1.0, 2.0, 0.0],
    "beta_fit": [1.0, 0.5, 0.0],
    "p_max": [1.0, 4.0],
    "eps_clone": [2.0**-6, 0.5],
    "sigma_x": [0.125, 0.5],
    "alpha_rest": [0.25, 0.0, 1.0],
    "h": [0.25, 0.5],
    "gamma": [1.0, 0.5, 0.0],
    "T": [1.0, 0.25],
    "v_max": [1.0, 2.0],
    "cap": ["smooth", "hard", "none"],
    "integrator": ["baoab", "euler"],
    "sigma_pos": [0.125, 0.5],
}


def step_output(step: GasStep) -> dict[str, Any]:
    output = {"x": step.x, "v": step.v, "alive": step.alive}
    if step.cloning is None:
        return output
    diversity, clone = step.cloning.companions
    return output | {"diversity_companion": diversity, "clone_companion": clone, "cloned": step.cloning.will_clone}


def _step(gas: Input, x: Any, v: Any, draws: Input) -> GasStep:
    return oracle.gas_step(Gas(**gas), x, v, draws)


def _intervals(given: Input, step: GasStep) -> Iterator[tuple[str, int, float, float]]:
    """For each uniform that a living walker uses, the ends between which it makes the same choice."""
    if step.cloning is None:
        return
    gas, x, v = Gas(**given["gas"]), given["x"], given["v"]
    living = np.flatnonzero(gas.contains(x))
    for i in map(int, living):
        others = living[living != i]
        for name, eps, chosen in zip(Draws._fields, (gas.eps_d, gas.eps_c), step.cloning.companions, strict=False):
            sums = np.append(0, np.cumsum(softmax_weights(squared_distance(gas, x, v, i, others), eps)))
            place = int(np.searchsorted(others, chosen[i]))
            yield name, i, sums[place] / sums[-1], sums[place + 1] / sums[-1]
        p = step.cloning.clone_probability[i]
        yield ("u_gate", i, 0, p) if step.cloning.will_clone[i] else ("u_gate", i, p, 1)


def has_margins(given: Input) -> bool:
    """Whether each companion, each gate and each final position is clear of its threshold."""
    step = _step(**given)
    gaps = [
        min(given["draws"][name][i] - low, high - given["draws"][name][i])
        for name, i, low, high in _intervals(given, step)
    ]
    return bool(min(gaps, default=1) > MARGIN and abs(step.x[..., None] - given["gas"]["D"]).min() > MARGIN)


def _sharpened(given: Input) -> Input:
    """The same step, with its uniforms moved close to their thresholds, where a slightly wrong law changes a choice."""
    draws = {name: values.copy() for name, values in given["draws"].items()}
    for name, i, low, high in _intervals(given, _step(**given)):
        if high - low > 4 / _GRID and (low > 0 or high < 1):
            upward = low == 0 or (high < 1 and i % 2)
            # The tenth keeps a threshold that is itself a short double away from a tie in this rounding.
            draws[name][i] = (round(high * _GRID + 0.1) - 1 if upward else round(low * _GRID + 0.1) + 1) / _GRID
    return {**given, "draws": draws}


def _input(x: Any, v: Any, uniforms: Any, normals: Any, **parameters: Any) -> Input:
    x, v, uniforms, normals = (np.array(part, dtype=float) for part in (x, v, uniforms, normals))
    gas = {"D": [[-2.0, 2.0]] * x.shape[1], **{name: values[0] for name, values in _PARAMETERS.items()}, **parameters}
    return {"gas": gas, "x": x, "v": v, "draws": dict(zip(Draws._fields, (*uniforms, *normals), strict=True))}


def _crowd(seed: int, N: int, d: int, dead: int = 0, offset: float = 0, **parameters: Any) -> Input:
    """Walkers scattered over the box, of which the first `dead` are outside it."""
    uniform = random.Random(seed).random

    def grid(*shape: int) -> Floats:
        return np.reshape([int(uniform() * 16) + 0.5 for _ in range(np.prod(shape))], shape) / 16

    x = 4 * grid(N, d) - 2
    x[:dead, 0] += 4
    return _sharpened(_input(x + offset, grid(N, d) - 0.5, grid(3, N), 4 * grid(3, N, d) - 2, **parameters))


def _line(x: Any, v: Any, u_clone: Any = 0.5, u_gate: Any = 0.5, zeta: float = 1, **parameters: Any) -> Input:
    uniforms = [np.broadcast_to(u, len(x)) for u in (0.375, u_clone, u_gate)]
    normals = np.multiply.outer([zeta, 0.5, -1], np.ones((len(x), 1)))
    return _input(np.c_[x], np.c_[v], uniforms, normals, **parameters)


@cache
def _cases() -> list[Case]:
    still: Input = {"U": "flat", "T": 0.0}
    chained = _line([1.5, 1, 0.25], [0, 1, 0.5], [0.125, 0.875, 0.5], 0.0625, beta_fit=0.0, alpha_rest=0.0)
    far = 2.0**30
    ordinary = [
        (
            "motion",
            "a whole kick for a half, a cap in the wrong place, or the wrong noise",
            _line([-1, 1], [0.5, 0.25]),
        ),
        ("one-clone", "a donor that keeps its velocity, or no jitter", _line([0.25, 1.5], [0.5, -0.25])),
        ("overlap", "the order of overlapping groups, or copying a position that was just updated", chained),
        (
            "revival",
            "a donor by softmax for the dead, or a lost velocity",
            _line([-1, 3, 1.5], [0.5, -0.75, 0.25], 0.375),
        ),
        (
            "overlap-downward",
            "copying the new position of a walker with a lower index",
            _line([0.25, 1, 1.5], [0.5, 1, 0], [0.5, 0.125, 0.875], 0.0625, beta_fit=0.0),
        ),
        ("dead-neighbour", "a dead companion", _line([2.125, 1.875, 0.25], [0.5, 0, -0.25], 0.25, beta_fit=0.0)),
        ("lone-survivor", "going on with one walker alive", _line([0.5, 3, -4], [0.5, 0.25, 0])),
        ("face", "an open box", _line([-2, 2, 0.5], [0.75, -0.75, 0], 0.375)),
        ("death", "clipping or reflecting at a face", _line([-1.9375, 1.9375], [0.5, 1], **still)),
        ("jitter-outside", "killing before the step has ended", _line([1.9375, 1, 3], [-1, -1, -1], 0.25, **still)),
        (
            "far-apart",
            "weights that all underflow",
            _line([-1.5, 1, 1.75], [0.5, 0, 0.25], eps_d=2.0**-8, eps_c=2.0**-8),
        ),
        ("crowd", "a wrong companion law or fitness", _crowd(1, 8, 2)),
        ("crowd-with-dead", "counting the dead in a mean or as companions", _crowd(2, 9, 2, dead=3, p_max=4.0)),
        ("velocities", "ignoring a weight on velocity", _crowd(3, 8, 2, lambda_vel=2.0, lambda_alg=4.0, p_max=4.0)),
        (
            "fitness",
            "swapped exponents, or a floor in the wrong place",
            _crowd(4, 10, 1, alpha_fit=2.0, beta_fit=0.5, eps_dist=0.5, sigma_min=0.5, eps_clone=0.5, p_max=4.0, L=3.0),
        ),
        ("hard-cap", "capping each coordinate by itself", _crowd(5, 5, 3, cap="hard", T=4.0, h=0.5)),
        ("no-cap", "a cap that is always on", _crowd(6, 4, 2, cap="none", T=4.0, gamma=0.5)),
        (
            "euler",
            "noise that scales with h, or a move by the old velocity",
            _crowd(7, 5, 2, integrator="euler", v_max=2.0),
        ),
    ]
    extreme = [
        ("weak-friction", "1 − c1² rounding to 0", _line([-1, 1], [0, 0], U="flat", gamma=2.0**-60)),
        ("far-off", "distances from expanded squares", _crowd(8, 6, 1, offset=far, U="flat", D=[[far - 2, far + 2]])),
    ]
    return [Case(*case) for case in ordinary] + [Case(*case, extreme=True) for case in extreme]


@st.composite
def _inputs(draw: st.DrawFn) -> Input:
    N, d = draw(st.integers(2, 5)), draw(st.integers(1, 2))
    x, v = draw(arrays(eighths(-18, 18), N, d)), draw(arrays(eighths(-5, 5), N, d))
    uniforms = draw(arrays(st.sampled_from([count / 16 for count in (7, 9, 3, 13, 1, 15)]), 3, N))
    parameters = {name: draw(st.sampled_from(values)) for name, values in _PARAMETERS.items()}
    return _sharpened(_input(x, v, uniforms, draw(arrays(eighths(-16, 16), 3, N, d)), **parameters))


GAS_STEP = Operation(
    name="gas_step",
    summary="One step of the Euclidean Gas. With fewer than two walkers in the box, nothing changes.",
    statement="def-cemetery-state",
    inputs={
        "gas": f"D as [d][2], and {', '.join(_PARAMETERS)}. U is quadratic (‖x‖²/2) or flat (0)",
        "x": "[N][d]",
        "v": "[N][d]",
        "draws": "u_div, u_clone and u_gate as [N]; zeta, xi and chi as [N][d]",
    },
    outputs={
        "x": "[N][d]: the dead too",
        "v": "[N][d]",
        "alive": "[N]: whether each new position is in the box",
        "diversity_companion": "[N]: −1 for a walker that was dead",
        "clone_companion": "[N]",
        "cloned": "[N]: true or false",
    },
    optional_outputs=("diversity_companion", "clone_companion", "cloned"),
    tolerance="1e-9",
    cases=lambda seed: _cases(),
    strategy=lambda extreme: None if extreme else _inputs().filter(has_margins),
    expected=lambda **given: step_output(_step(**given)),
    digits=12,
)
